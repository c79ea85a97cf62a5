//! The rules done the slow and obvious way, over a list of transfers. It shares no code with the product.

mod demand;
mod fleets;
mod funders;
mod summary;
mod value;

use alloy::primitives::Address;
use coldread::sim::{Chain, Logged, Scripted};
pub use demand::{demand, demand_1, demand_3_since, demand_since};
use serde_json::Value;
pub use summary::summary;

pub const SWEEPER: &str = "0xa1d1c0cf717402ff3651aa4873ccf96410b01978";

pub fn is_real(logged: &Logged) -> bool {
    logged.transfer.units >= 100
}

/// The first block of the `seconds` that end at the head.
pub fn window_start(chain: &Scripted, seconds: u64) -> u64 {
    let cutoff = chain.time(chain.head()).saturating_sub(seconds);
    // Times never fall, so the first block after the cutoff can be found by halving.
    let (mut low, mut high) = (chain.first(), chain.head());
    while low < high {
        let middle = low.midpoint(high);
        match chain.time(middle) > cutoff {
            true => high = middle,
            false => low = middle + 1,
        }
    }
    low
}

pub fn joined(addresses: &[Address]) -> String {
    let texts: Vec<_> = addresses.iter().map(Address::to_string).collect();
    texts.join(",")
}

/// The first place where `actual` lacks what `expected` has. It may have more fields.
pub fn compare(expected: &Value, actual: &Value) -> Result<(), String> {
    let at = |step: String| move |inner: String| format!("{step}{inner}");
    match (expected, actual) {
        (Value::Object(fields), _) => fields.iter().try_for_each(|(name, field)| {
            compare(field, &actual[name]).map_err(at(format!(".{name}")))
        }),
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => (0..ours.len())
            .try_for_each(|n| compare(&ours[n], &theirs[n]).map_err(at(format!("[{n}]")))),
        (Value::Number(ours), Value::Number(theirs)) if ours.as_f64() == theirs.as_f64() => Ok(()),
        _ if expected == actual => Ok(()),
        _ => Err(format!(": expected {expected}, got {actual}")),
    }
}

#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    compare(&expected, actual).unwrap_or_else(|difference| panic!("{difference}\nin {actual}"));
}

/// An amount, as answers give it.
#[track_caller]
pub fn units(amount: &Value) -> u128 {
    amount.as_str().unwrap().parse().unwrap()
}
