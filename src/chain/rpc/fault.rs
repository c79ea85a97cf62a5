//! What a provider's refusal means. Codes are ambiguous, so the wording decides.

use std::time::Duration;

use alloy::primitives::Bytes;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// Too many blocks, logs or bytes. The hint is a width in blocks, and may be false.
    TooWide {
        hint: Option<u64>,
    },
    RateLimited,
    /// The operator's own budget allows no more. Nothing was sent.
    OverBudget,
    /// The node has not reached the block yet.
    Behind,
    /// The node no longer has the block, or wants payment for it.
    Pruned,
    /// It gave no error, but its logs are shown to be short.
    Incomplete,
    /// The logs that it gives for this block contradict each other.
    BadBlock(u64),
    BatchTooLarge,
    TooManyTopics,
    /// A log filter names more contracts than the endpoint takes at once.
    TooManyAddresses,
    /// No answer in time, at either end. A narrower range may get one.
    Timeout,
    /// No connection, or no permission: the request's size is not the cause.
    Unavailable,
    /// The provider says that it is in trouble, or its answer broke off.
    Transient,
    WrongChain,
    /// An `eth_call` ran and reverted with this data. The endpoint is fine.
    Reverted(Bytes),
    Unknown,
}

impl Fault {
    pub fn name(&self) -> &'static str {
        match self {
            Self::TooWide { .. } => "too_wide",
            Self::RateLimited => "rate_limited",
            Self::OverBudget => "over_budget",
            Self::Behind => "behind",
            Self::Pruned => "pruned",
            Self::Incomplete => "incomplete",
            Self::BadBlock(_) => "bad_block",
            Self::BatchTooLarge => "batch_too_large",
            Self::TooManyTopics => "too_many_topics",
            Self::TooManyAddresses => "too_many_addresses",
            Self::Timeout => "timeout",
            Self::Unavailable => "unavailable",
            Self::Transient => "transient",
            Self::WrongChain => "wrong_chain",
            Self::Reverted(_) => "reverted",
            Self::Unknown => "unknown",
        }
    }
}

/// An error answer, as far as it could be read.
#[derive(Debug, Default)]
pub struct RpcRefusal {
    pub http_status: u16,
    pub code: Option<i64>,
    pub message: String,
    pub data: Value,
}

/// This much of a message, and of its data, is read for its meaning.
pub const LONGEST_TEXT: usize = 2048;

const BATCH: &[&str] = &["batch"];
const TOPICS: &[&str] = &[
    "topics per",
    "filters. the current limit",
    "too many topics",
];
const ADDRESSES: &[&str] = &["params.0.address", "addresses", "address limit"];
const BEHIND: &[&str] = &[
    "beyond current head",
    "unknown block",
    "block not found",
    "hash not found",
    "resource not found",
    "header not found",
    "block is out of range",
    "after last accepted",
];
const PRUNED: &[&str] = &[
    "pruned",
    "archive",
    "missing trie node",
    "history unavailable",
];
const RATE: &[&str] = &[
    "rate limit",
    "rate-limit",
    "request limit",
    "rps limit",
    "too many requests",
    "per second",
    "compute units",
    "quota",
];
const TIMEOUT: &[&str] = &["timeout", "timed out", "deadline"];
const SIZE: &[&str] = &["range", "results", "too large", "too big", "response size"];
const TROUBLE: &[&str] = &[
    "unable to complete",
    "can't route",
    "no backend",
    "try again",
];

impl RpcRefusal {
    /// The message and its `data`, since some providers give the reason only there.
    pub fn text(&self) -> String {
        match &self.data {
            Value::Null => self.message.clone(),
            Value::String(data) => format!("{} ({data:.LONGEST_TEXT$})", self.message),
            data => format!("{} ({:.LONGEST_TEXT$})", self.message, data.to_string()),
        }
    }

    pub fn fault(&self) -> Fault {
        let text = self.text().to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        match self.http_status {
            _ if self.code == Some(3) || text.contains("revert") => {
                let data = self.data.as_str().and_then(|data| data.parse().ok());
                Fault::Reverted(data.unwrap_or_default())
            }
            _ if says(RATE) => Fault::RateLimited,
            _ if says(BATCH) => Fault::BatchTooLarge,
            429 => Fault::RateLimited,
            _ if says(TOPICS) => Fault::TooManyTopics,
            _ if says(ADDRESSES) && !says(SIZE) => Fault::TooManyAddresses,
            _ if says(BEHIND) => Fault::Behind,
            _ if says(PRUNED) || self.code == Some(4444) => Fault::Pruned,
            _ if says(TIMEOUT) => Fault::Timeout,
            _ if says(SIZE) => Fault::TooWide { hint: hint(&text) },
            413 => Fault::TooWide { hint: None },
            408 | 504 => Fault::Timeout,
            300..=399 | 401..=405 => Fault::Unavailable,
            _ if says(TROUBLE) => Fault::Transient,
            500.. => Fault::Transient,
            _ => Fault::Unknown,
        }
    }

    /// The wait that some providers put in `data` instead of a header.
    pub fn wait(&self) -> Option<Duration> {
        if let Some(seconds) = self.data["rate"]["backoff_seconds"].as_f64() {
            return Duration::try_from_secs_f64(seconds).ok();
        }
        humantime::parse_duration(self.data["try_again_in"].as_str()?).ok()
    }
}

/// The width of a suggested range, else the cap that the text names in blocks.
fn hint(text: &str) -> Option<u64> {
    let suggested = ["[", "with the range "].iter().find_map(|mark| {
        match numbers(text.split_once(mark)?.1)[..] {
            [from, to, ..] => to.checked_sub(from)?.checked_add(1),
            _ => None,
        }
    });
    if suggested.is_some() || !text.contains("range") || text.contains("results") {
        return suggested;
    }
    // A text may also quote the refused width, which is the larger number.
    numbers(text).into_iter().filter(|n| *n > 0).min()
}

fn numbers(text: &str) -> Vec<u64> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != ',');
    let number = |word: &str| {
        let word = word.replace(',', "");
        match word.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => word.parse().ok(),
        }
    };
    words.filter_map(number).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(http_status: u16, message: &str, data: Value) -> RpcRefusal {
        RpcRefusal {
            http_status,
            code: None,
            message: message.into(),
            data,
        }
    }

    #[test]
    fn wording_decides_the_fault() {
        let too_wide = |hint| Fault::TooWide { hint };
        for (status, message, expected) in [
            (200, "Range capped at 1,500 blocks", too_wide(Some(1500))),
            (200, "range 9000 is over 0 - 25", too_wide(Some(25))),
            (400, "narrow the range to [0x10, 0x19]", too_wide(Some(10))),
            (200, "over 5000 results", too_wide(None)),
            (413, "", too_wide(None)),
            (200, "range goes beyond current head", Fault::Behind),
            (403, "archive data is for members", Fault::Pruned),
            (403, "forbidden", Fault::Unavailable),
            (
                403,
                "blocked parameter: params.0.address.#",
                Fault::TooManyAddresses,
            ),
            (429, "", Fault::RateLimited),
            (200, "at most 4 calls a batch", Fault::BatchTooLarge),
            (502, "Bad Gateway", Fault::Transient),
            (200, "the goblins said no", Fault::Unknown),
        ] {
            let fault = refusal(status, message, Value::Null).fault();
            assert_eq!(fault, expected, "{message}");
        }
    }

    #[test]
    fn data_can_hold_the_reason_and_the_wait() {
        let capped = refusal(200, "invalid params", json!("range is over 700 blocks"));
        assert_eq!(capped.fault(), Fault::TooWide { hint: Some(700) });
        let slow = refusal(429, "", json!({"rate": {"backoff_seconds": 3}}));
        assert_eq!(slow.wait(), Some(Duration::from_secs(3)));
        let slow = refusal(429, "", json!({"try_again_in": "250ms"}));
        assert_eq!(slow.wait(), Some(Duration::from_millis(250)));
    }

    #[test]
    #[ignore = "outside check: reads ../shared"]
    fn real_provider_errors_get_their_meaning() {
        let file = std::fs::read("../shared/data/provider-errors.json").unwrap();
        let cases: Vec<Value> = serde_json::from_slice(&file).unwrap();
        assert_eq!(cases.len(), 41);
        for case in cases {
            let status = case["http_status"].as_u64().unwrap_or(200) as u16;
            let message = case["message"].as_str().unwrap();
            let mut answer = refusal(status, message, case["data"].clone());
            answer.code = case["code"].as_i64();
            let fault = answer.fault();
            let meanings: &[&str] = match fault {
                Fault::TooWide { .. } => {
                    &["range_too_wide", "too_many_results", "response_too_large"]
                }
                Fault::RateLimited => &["rate_limited"],
                Fault::Behind => &["behind_head"],
                Fault::Pruned => &["pruned"],
                Fault::BatchTooLarge | Fault::TooManyTopics => &["fatal"],
                Fault::Transient | Fault::Timeout => &["transient"],
                _ => &[],
            };
            let meaning = case["meaning"].as_str().unwrap();
            assert!(meanings.contains(&meaning), "{message}: {fault:?}");
            if let Some(range) = case.get("suggested_range") {
                let width = range["to"].as_u64().unwrap() - range["from"].as_u64().unwrap() + 1;
                assert_eq!(fault, Fault::TooWide { hint: Some(width) }, "{message}");
            }
        }
    }
}
