//! Reads an operation's input according to the JSON Schema of its type.
//!
//! A query string, a form, a tool call and a command line are each turned into one JSON object, in
//! which a number may be a string. So they all share one validation, the same error messages, and
//! documentation generated from the schema.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::Mutex;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::json::{items, scalar_text};
use super::sync::Lock;
use super::text::clean;

pub trait Input: DeserializeOwned + JsonSchema + 'static {}
impl<T: DeserializeOwned + JsonSchema + 'static> Input for T {}

/// A message about invalid input, which starts with the name of the field.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InputError(pub String);

/// A field that has the right type, but an unusable value.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct BadInput {
    pub field: &'static str,
    pub problem: String,
}

/// One property of an input.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub name: &'a str,
    pub is_required: bool,
    pub schema: &'a Value,
}

/// The type's JSON Schema, with references inlined. It is generated once for each type.
pub fn schema_of<T: JsonSchema + 'static>() -> &'static Value {
    static KNOWN: Mutex<BTreeMap<TypeId, &Value>> = Mutex::new(BTreeMap::new());
    let generate = || {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let generator = settings.with_transform(RecursiveTransform(simplify));
        let mut schema = generator.into_generator().into_root_schema_for::<T>();
        schema.remove("title");
        schema.remove("description");
        &*Box::leak(Box::new(schema.to_value()))
    };
    KNOWN
        .locked()
        .entry(TypeId::of::<T>())
        .or_insert_with(generate)
}

/// Removes `null` from optional fields' types, and drops Rust's number formats, because some
/// clients reject schemas that have either.
fn simplify(schema: &mut Schema) {
    // schemars describes an enum with documented variants as nested constants. Flatten those into a
    // plain `enum`.
    for combination in ["anyOf", "oneOf"] {
        let choices = schema.get(combination).map(names_in).unwrap_or_default();
        if !choices.is_empty() {
            schema.remove(combination);
            schema.insert("type".into(), "string".into());
            schema.insert("enum".into(), choices.into());
        }
    }
    if let Some(Value::Array(kinds)) = schema.get("type") {
        schema.insert("type".into(), kinds[0].clone());
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
    if schema.get("type").is_some_and(|kind| kind != "string") {
        schema.remove("format");
    }
}

fn names_in(alternatives: &Value) -> Vec<Value> {
    let mut names = Vec::new();
    for alternative in items(alternatives) {
        let own = items(&alternative["enum"])
            .iter()
            .chain([&alternative["const"]]);
        names.extend(own.filter(|name| name.is_string()).cloned());
        names.extend(names_in(&alternative["oneOf"]));
    }
    names
}

pub fn fields(schema: &Value) -> impl Iterator<Item = Field<'_>> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.map(|(name, own)| Field {
        name,
        is_required: items(&schema["required"])
            .iter()
            .any(|listed| listed == name),
        schema: own,
    })
}

/// Fields that the type does not have are dropped.
pub fn read<T: Input>(sent: Value) -> Result<T, InputError> {
    let schema = schema_of::<T>();
    serde_path_to_error::deserialize(fit_object(schema, sent)?).map_err(|cause| {
        let path = cause.path().to_string();
        let choices = fields(schema)
            .find(|field| field.name == path)
            .and_then(|field| field.choices_in_words());
        InputError(match choices {
            Some(choices) => format!("{path}: expected {choices}"),
            None => clean(&cause.to_string(), 200),
        })
    })
}

fn fit_object(schema: &Value, sent: Value) -> Result<Value, InputError> {
    let mut sent = match sent {
        Value::Object(members) => members,
        _ => Map::new(),
    };
    let mut fitted = Map::new();
    for field in fields(schema) {
        match sent
            .remove(field.name)
            .filter(|value| !field.is_omitted(value))
        {
            Some(value) => drop(fitted.insert(field.name.into(), field.fit(value)?)),
            None if field.is_required => {
                return Err(field.refuse(format!("required, as {}", field.kind_in_words())));
            }
            None => {}
        }
    }
    Ok(fitted.into())
}

impl Field<'_> {
    /// Its JSON Schema type.
    pub fn kind(&self) -> &str {
        self.schema["type"].as_str().unwrap_or_default()
    }

    /// Whether the value can be written as one string, as in a query parameter.
    pub fn is_scalar(&self) -> bool {
        matches!(self.kind(), "string" | "integer" | "boolean")
    }

    pub fn has_fields(&self) -> bool {
        self.schema.get("properties").is_some()
    }

    pub fn description(&self) -> &str {
        self.schema["description"].as_str().unwrap_or_default()
    }

    /// A form sends an empty string for a field that was left blank.
    fn is_omitted(&self, value: &Value) -> bool {
        let is_blank = value.as_str().is_some_and(|text| text.trim().is_empty());
        value.is_null() || (is_blank && self.is_scalar() && !self.is_required)
    }

    fn fit(&self, value: Value) -> Result<Value, InputError> {
        let wrong_kind = || self.refuse(format!("expected {}", self.kind_in_words()));
        match self.kind() {
            "integer" => self.whole_number(&value),
            "string" => scalar_text(&value).map(Value::from).ok_or_else(wrong_kind),
            "boolean" => {
                let spelt = || value.as_str()?.parse().ok();
                value
                    .as_bool()
                    .or_else(spelt)
                    .map(Value::from)
                    .ok_or_else(wrong_kind)
            }
            _ if self.has_fields() => fit_object(self.schema, value),
            _ => Ok(value),
        }
    }

    fn whole_number(&self, value: &Value) -> Result<Value, InputError> {
        let least = self.schema["minimum"].as_u64().unwrap_or(0);
        let most = self.schema["maximum"].as_u64().unwrap_or(u64::MAX);
        let text = scalar_text(value).unwrap_or_else(|| value.to_string());
        match text.trim().parse::<u64>() {
            Ok(number) if (least..=most).contains(&number) => Ok(number.into()),
            _ => Err(self.refuse(format!(
                "\"{}\" is not a whole number from {least} to {most}",
                clean(&text, 30)
            ))),
        }
    }

    fn choices_in_words(&self) -> Option<String> {
        let names: Vec<&str> = items(&self.schema["enum"])
            .iter()
            .filter_map(Value::as_str)
            .collect();
        let (last, others) = names.split_last()?;
        Some(format!("{} or {last}", others.join(", ")))
    }

    fn kind_in_words(&self) -> &'static str {
        match self.kind() {
            "integer" => "a whole number",
            "string" => "a string",
            "boolean" => "true or false",
            "array" => "a list",
            _ => "an object",
        }
    }

    fn refuse(&self, problem: String) -> InputError {
        InputError(format!("{}: {problem}", self.name))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize, JsonSchema)]
    struct Sample {
        name: String,
        #[schemars(range(min = 1, max = 9))]
        rows: Option<u8>,
    }

    #[test]
    fn text_and_numbers_are_read_alike_and_a_refusal_names_its_field() {
        let rows = |sent| {
            read::<Sample>(sent)
                .map(|sample| sample.rows)
                .map_err(|error| error.0)
        };
        assert_eq!(
            rows(json!({"name": "a", "rows": 3, "other": 1})),
            Ok(Some(3))
        );
        assert_eq!(rows(json!({"name": 7, "rows": " 3"})), Ok(Some(3)));
        assert_eq!(rows(json!({"name": "", "rows": ""})), Ok(None));
        for (sent, refusal) in [
            (json!([]), "name: required, as a string"),
            (json!({"name": []}), "name: expected a string"),
            (
                json!({"name": "a", "rows": 10}),
                "rows: \"10\" is not a whole number from 1 to 9",
            ),
            (
                json!({"name": "a", "rows": 1.5}),
                "rows: \"1.5\" is not a whole number from 1 to 9",
            ),
        ] {
            assert_eq!(rows(sent), Err(refusal.to_owned()));
        }
    }
}
