//! The 402 in a caller's hand, in each form that the official clients give it.

use hyper::header::HeaderValue;
use serde_json::{Value, json};

use crate::util::json;
use crate::x402::{Carrier, Challenge, payment};

/// Python's models, and the wire.
const SPELLINGS: [(&str, &str); 4] = [
    ("x402_version", "x402Version"),
    ("pay_to", "payTo"),
    ("max_amount_required", "maxAmountRequired"),
    ("max_timeout_seconds", "maxTimeoutSeconds"),
];

/// Takes the object, its JSON text, or the base64 of the header.
pub fn read(sent: Value) -> Option<Challenge> {
    let mut terms = match sent {
        Value::String(text) if text.trim_start().starts_with('{') => {
            json::strict(text.as_bytes()).ok()?
        }
        Value::String(text) => payment::decode(&HeaderValue::from_str(text.trim()).ok()?)?,
        object => object,
    };
    respell(&mut terms)?;
    if let Some(Value::Array(accepts)) = terms.get_mut("accepts") {
        for entry in accepts {
            respell(entry);
        }
    }
    Some(Challenge::new(terms, Carrier::Header))
}

/// `None` if it is no object. Two spellings that disagree become a value that no rule accepts.
fn respell(value: &mut Value) -> Option<()> {
    let members = value.as_object_mut()?;
    for (python, wire) in SPELLINGS {
        let Some(given) = members.remove(python).filter(|given| !given.is_null()) else {
            continue;
        };
        let own = members.entry(wire).or_insert(Value::Null);
        *own = match own.is_null() || *own == given {
            true => given,
            false => json!([own.take(), given]),
        };
    }
    Some(())
}
