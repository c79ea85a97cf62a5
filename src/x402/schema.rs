//! The schema that a buyer's client applies to a 402: that of `parsePaymentRequired` in @x402/core
//! 2.29.
//!
//! The messages never quote the seller's values.

use serde_json::Value;

use super::MAX_ENTRIES;
use super::network::is_caip2;

/// What a value must be.
#[derive(Clone, Copy)]
enum Shape {
    Text,
    NonEmptyText,
    Network,
    Label,
    IconUrl,
    PositiveNumber,
    Object(&'static [Field]),
    List {
        of: &'static Shape,
        least: usize,
        most: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Required,
    /// May be left out, but may not be null.
    Optional,
    Nullable,
}

type Field = (&'static str, Presence, Shape);

use Presence::{Nullable, Optional, Required};

const ANY_OBJECT: Shape = Shape::Object(&[]);

const ENTRY_V1: Shape = Shape::Object(&[
    ("scheme", Required, Shape::NonEmptyText),
    ("network", Required, Shape::NonEmptyText),
    ("maxAmountRequired", Required, Shape::NonEmptyText),
    ("resource", Required, Shape::NonEmptyText),
    ("description", Required, Shape::Text),
    ("mimeType", Optional, Shape::Text),
    ("outputSchema", Nullable, ANY_OBJECT),
    ("payTo", Required, Shape::NonEmptyText),
    ("maxTimeoutSeconds", Required, Shape::PositiveNumber),
    ("asset", Required, Shape::NonEmptyText),
    ("extra", Nullable, ANY_OBJECT),
]);

const ENTRY_V2: Shape = Shape::Object(&[
    ("scheme", Required, Shape::NonEmptyText),
    ("network", Required, Shape::Network),
    ("amount", Required, Shape::NonEmptyText),
    ("asset", Required, Shape::NonEmptyText),
    ("payTo", Required, Shape::NonEmptyText),
    ("maxTimeoutSeconds", Required, Shape::PositiveNumber),
    ("extra", Nullable, ANY_OBJECT),
]);

const RESOURCE: Shape = Shape::Object(&[
    ("url", Required, Shape::NonEmptyText),
    ("description", Nullable, Shape::Text),
    ("mimeType", Nullable, Shape::Text),
    ("serviceName", Nullable, Shape::Label),
    ("tags", Nullable, list(&Shape::Label, 0, 5)),
    ("iconUrl", Nullable, Shape::IconUrl),
]);

const TERMS_V1: Shape = Shape::Object(&[
    ("error", Optional, Shape::Text),
    ("accepts", Required, list(&ENTRY_V1, 1, MAX_ENTRIES)),
]);

const TERMS_V2: Shape = Shape::Object(&[
    ("error", Nullable, Shape::Text),
    ("resource", Required, RESOURCE),
    ("accepts", Required, list(&ENTRY_V2, 1, MAX_ENTRIES)),
    ("extensions", Nullable, ANY_OBJECT),
]);

const fn list(of: &'static Shape, least: usize, most: usize) -> Shape {
    Shape::List { of, least, most }
}

/// JavaScript has one kind of number, so `2.0` is version 2.
pub fn version(terms: &Value) -> Option<u8> {
    let number = terms["x402Version"].as_f64()?;
    [1, 2].into_iter().find(|known| f64::from(*known) == number)
}

/// The ways in which the terms break the schema, each as `path: message`, in the schema's order.
pub fn problems(terms: &Value) -> Vec<String> {
    let shape = match version(terms) {
        Some(1) => TERMS_V1,
        Some(_) => TERMS_V2,
        None => return vec!["x402Version: expected the number 1 or 2".into()],
    };
    let mut found = Vec::new();
    shape.check(terms, "", &mut found);
    found
}

impl Shape {
    fn check(self, value: &Value, path: &str, found: &mut Vec<String>) {
        if let Some(expected) = self.unmet_by(value) {
            found.push(format!("{path}: expected {expected}"));
        }
        match (self, value) {
            (Self::Object(fields), Value::Object(members)) => {
                for &(name, presence, shape) in fields {
                    let path = format!("{path}.{name}");
                    let path = path.trim_start_matches('.');
                    match (members.get(name), presence) {
                        (None, Required) => found.push(format!("{path}: required")),
                        (None, _) | (Some(Value::Null), Nullable) => {}
                        (Some(member), _) => shape.check(member, path, found),
                    }
                }
            }
            // The items of a list that is too long are not looked at.
            (Self::List { of, most, .. }, Value::Array(items)) if items.len() <= most => {
                for (index, item) in items.iter().enumerate() {
                    of.check(item, &format!("{path}.{index}"), found);
                }
            }
            _ => {}
        }
    }

    /// A description of the expected value, if `value` does not match it.
    fn unmet_by(self, value: &Value) -> Option<String> {
        let is_text = |test: fn(&str) -> bool| value.as_str().is_some_and(test);
        let (holds, expected) = match self {
            Self::Text => (value.is_string(), "a string"),
            Self::NonEmptyText => (is_text(|text| !text.is_empty()), "a non-empty string"),
            Self::Network => (is_text(is_caip2), "a CAIP-2 id such as eip155:8453"),
            Self::Label => (is_text(is_label), "1 to 32 printable ASCII characters"),
            Self::IconUrl => (
                is_text(|text| text.chars().count() <= 2048),
                "a string of at most 2048 characters",
            ),
            Self::PositiveNumber => (
                value.as_f64().is_some_and(|number| number > 0.0),
                "a number above zero",
            ),
            Self::Object(_) => (value.is_object(), "an object"),
            Self::List { least, most, .. } => {
                return match value.as_array().map(Vec::len) {
                    None => Some("an array".into()),
                    Some(count) if count < least => Some(format!("at least {least} entry")),
                    Some(count) if count > most => Some(format!("at most {most} entries")),
                    Some(_) => None,
                };
            }
        };
        (!holds).then(|| expected.to_owned())
    }
}

fn is_label(text: &str) -> bool {
    (1..=32).contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}
