//! A request to the gate, as it was sent.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

/// The members of a request that every kind of intent reads, or that are no part of one.
const COMMON_FIELDS: [&str; 7] = [
    "kind",
    "from",
    "chainId",
    "policy",
    "ttlSeconds",
    "payment",
    "transaction",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum IntentKind {
    Payment,
    Transaction,
}

/// A request, whose fields sit under `payment` or `transaction`, or else at its top.
#[derive(Clone, Copy)]
pub struct RawRequest<'a> {
    top: &'a Value,
    inner: &'a Value,
}

impl<'a> RawRequest<'a> {
    pub fn under(top: &'a Value, name: &str) -> Self {
        let inner = &top[name];
        Self { top, inner }
    }

    /// Every field that `is_read` does not name. One that is given twice over keeps both values.
    pub fn others(self, is_read: impl Fn(&str) -> bool) -> Map<String, Value> {
        let objects = [self.inner, self.top].map(Value::as_object);
        let mut others = Map::new();
        for (name, value) in objects.into_iter().flatten().flatten() {
            if value.is_null() || COMMON_FIELDS.contains(&name.as_str()) || is_read(name) {
                continue;
            }
            let kept = others.entry(name).or_insert_with(|| value.clone());
            if kept != value {
                *kept = json!([kept.take(), value]);
            }
        }
        others
    }

    pub fn get(self, name: &str) -> &'a Value {
        match &self.inner[name] {
            Value::Null => &self.top[name],
            value => value,
        }
    }

    /// A field with two names. If they disagree, neither can be trusted.
    pub fn either(self, name: &str, alias: &str) -> Value {
        match (self.get(name), self.get(alias)) {
            (value, Value::Null) | (Value::Null, value) => value.clone(),
            (value, other) if value == other => value.clone(),
            (value, other) => json!([value, other]),
        }
    }
}
