//! Reading untrusted JSON, and writing its canonical form (RFC 8785).
//!
//! serde_json's own `Value` silently drops repeated keys, and parses an object with one reserved
//! key as the JSON inside its string. Either could make two programs read the same bytes
//! differently, so all untrusted JSON is parsed here.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt;

use serde::Serialize;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

const BOM: &[u8] = b"\xef\xbb\xbf";
/// A two-byte JSON value can take a hundred bytes in memory, so limiting the size of the text is
/// not enough.
const MOST_VALUES: usize = 150_000;
const MOST_SMALL_VALUES: usize = 1000;

/// A document parsed as JavaScript would parse it: if a key is repeated, the last value wins.
pub struct Document {
    pub value: Value,
    pub repeated_key: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("not JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("the key {0:?} appears twice in one object")]
    RepeatedKey(String),
}

/// Reads one JSON value, after an optional BOM, nested at most 127 deep.
pub fn read(bytes: &[u8]) -> serde_json::Result<Document> {
    let bytes = bytes.strip_prefix(BOM).unwrap_or(bytes);
    let notes = Notes::up_to(MOST_VALUES);
    let mut input = serde_json::Deserializer::from_slice(bytes);
    let value = Reader(&notes).deserialize(&mut input)?;
    input.end()?;
    Ok(Document {
        value,
        repeated_key: notes.repeated_key.into_inner(),
    })
}

/// For `deserialize_with`: reads an untyped member of a typed document, with a lower limit on its
/// number of values.
pub fn small<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Value, D::Error> {
    Reader(&Notes::up_to(MOST_SMALL_VALUES)).deserialize(input)
}

/// Runs [`mend`] and then [`read`], for callers that need neither the error nor the repeated key.
pub fn lenient(bytes: &[u8]) -> Option<Value> {
    read(&mend(bytes)).ok().map(|document| document.value)
}

/// Replaces each lone surrogate escape with U+FFFD. JavaScript writes one when a string is cut
/// inside an emoji, and can read it back, but a Rust string cannot hold it.
pub fn mend(bytes: &[u8]) -> Cow<'_, [u8]> {
    const ESCAPE: usize = 6;
    let unit_at = |place: usize| {
        let digits = bytes.get(place..place + ESCAPE)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut mended = Cow::Borrowed(bytes);
    let mut place = 0;
    while place < bytes.len() {
        if bytes[place] != b'\\' {
            place += 1;
            continue;
        }
        place += match (unit_at(place), unit_at(place + ESCAPE)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 2 * ESCAPE,
            (Some(0xd800..=0xdfff), _) => {
                mended.to_mut()[place..place + ESCAPE].copy_from_slice(b"\\ufffd");
                ESCAPE
            }
            _ => 2,
        };
    }
    mended
}

/// As [`read`], but a repeated key is an error.
pub fn strict(bytes: &[u8]) -> Result<Value, JsonError> {
    let document = read(bytes)?;
    match document.repeated_key {
        Some(key) => Err(JsonError::RepeatedKey(crate::util::text::clean(&key, 60))),
        None => Ok(document.value),
    }
}

/// The items of an array; anything else has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string as it is, or a number as it prints.
pub fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// The name of an enum variant in JSON, so that pages, tables and the API all use the same word.
pub fn name_of(variant: impl Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}

/// The RFC 8785 text of a value.
pub fn canonical(value: &Value) -> String {
    serde_jcs::to_string(value).expect("a Value has only string keys and finite numbers")
}

/// SHA-256, in lowercase hex.
pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    alloy::hex::encode(Sha256::digest(bytes))
}

struct Notes {
    repeated_key: RefCell<Option<String>>,
    values: Cell<usize>,
    most_values: usize,
}

impl Notes {
    fn up_to(most_values: usize) -> Self {
        Self {
            repeated_key: RefCell::default(),
            values: Cell::default(),
            most_values,
        }
    }
}

/// Builds a `Value`, counts its parts, and notes the first repeated key.
#[derive(Clone, Copy)]
struct Reader<'a>(&'a Notes);

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: serde::Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        let Notes {
            values,
            most_values,
            ..
        } = self.0;
        values.set(values.get() + 1);
        if values.get() > *most_values {
            return Err(Error::custom(format!("it has over {most_values} values")));
        }
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = input.next_key::<String>()? {
            if object.contains_key(&key) {
                self.0
                    .repeated_key
                    .borrow_mut()
                    .get_or_insert_with(|| key.clone());
            }
            object.insert(key, input.next_value_seed(self)?);
        }
        Ok(Value::Object(object))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn canonical_form_follows_javascript() {
        let input = "\u{feff}{ \"a b\": 1.0, \"a\": [1e-6, 1e21, -0, 9007199254740993] }";
        let text = canonical(&strict(input.as_bytes()).unwrap());
        assert_eq!(text, r#"{"a":[0.000001,1e+21,0,9007199254740992],"a b":1}"#);
    }

    #[test]
    fn a_repeated_key_is_seen_at_any_depth_and_in_any_spelling() {
        let input = br#"[{"x":{"a":1,"\u0061":2}}]"#;
        assert_eq!(lenient(input).unwrap()[0]["x"]["a"], 2);
        assert!(matches!(strict(input), Err(JsonError::RepeatedKey(key)) if key == "a"));
    }

    #[test]
    fn the_reserved_key_of_serde_json_is_an_ordinary_key() {
        let input = r#"{"$serde_json::private::RawValue":"[1]"}"#;
        assert_eq!(canonical(&strict(input.as_bytes()).unwrap()), input);
    }

    #[test]
    fn lone_surrogates_are_replaced_only_in_lenient_mode() {
        let input = br#"["\ud83c", "\udf0a\ud83c\udf0a", "\\ud83c", "\ud83c\n"]"#;
        let expected = ["\u{fffd}", "\u{fffd}\u{1f30a}", "\\ud83c", "\u{fffd}\n"];
        assert_eq!(lenient(input).unwrap(), serde_json::json!(expected));
        assert!(strict(input).is_err());
    }

    #[test]
    fn deep_nesting_and_trailing_text_are_errors() {
        assert!(read("[".repeat(100_000).as_bytes()).is_err());
        assert!(read(b"{} {}").is_err());
    }

    #[test]
    fn values_are_counted_up_to_a_limit() {
        let list = |values: usize| format!("[{}0]", "0,".repeat(values - 2));
        assert!(read(list(MOST_VALUES).as_bytes()).is_ok());
        let error = strict(list(MOST_VALUES + 1).as_bytes()).unwrap_err();
        assert!(error.to_string().contains("over 150000 values"), "{error}");
    }

    #[test]
    #[ignore = "outside check: reads ../shared"]
    fn rfc_8785_vectors_pass() {
        let folder = std::path::Path::new("../shared/data/jcs");
        for name in [
            "arrays",
            "french",
            "structures",
            "unicode",
            "values",
            "weird",
        ] {
            let file =
                |side: &str| std::fs::read(folder.join(format!("{side}/{name}.json"))).unwrap();
            let text = canonical(&strict(&file("input")).unwrap());
            assert_eq!(text.as_bytes(), file("output"), "{name}");
        }
        let numbers = std::fs::read_to_string(folder.join("es6-numbers-10000.txt")).unwrap();
        assert_eq!(numbers.lines().count(), 10_000);
        for line in numbers.lines() {
            let (bits, expected) = line.split_once(',').unwrap();
            let number = f64::from_bits(u64::from_str_radix(bits, 16).unwrap());
            assert_eq!(canonical(&number.into()), expected);
            assert_eq!(canonical(&strict(expected.as_bytes()).unwrap()), expected);
        }
    }
}
