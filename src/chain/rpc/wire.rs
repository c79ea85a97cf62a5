//! JSON-RPC messages, read as leniently as real providers need.

use serde::Deserialize;
use serde::de::Deserializer;
use serde_json::{Value, json};

use super::fault::{LONGEST_TEXT, RpcRefusal};
use crate::util::json;

#[derive(Clone, Debug)]
pub struct Call {
    pub method: &'static str,
    pub params: Value,
}

impl Call {
    pub fn new(method: &'static str, params: Value) -> Self {
        Self { method, params }
    }

    pub fn header(block: u64) -> Self {
        let params = json!([format!("{block:#x}"), false]);
        Self::new("eth_getBlockByNumber", params)
    }

    pub fn latest_header() -> Self {
        Self::new("eth_getBlockByNumber", json!(["latest", false]))
    }

    pub(super) fn message(&self, id: usize) -> Value {
        json!({"jsonrpc": "2.0", "id": id, "method": self.method, "params": self.params})
    }
}

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub(super) struct RpcResponse<T> {
    #[serde(default, deserialize_with = "json::small")]
    pub id: Value,
    /// `Some` whenever the member is there, even as `null`.
    #[serde(default = "Option::default", deserialize_with = "present")]
    result: Option<T>,
    #[serde(default, deserialize_with = "json::small")]
    error: Value,
}

fn present<'de, D, T>(input: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    T::deserialize(input).map(Some)
}

impl<T> RpcResponse<T> {
    pub fn into_result(self, http_status: u16) -> Result<T, RpcRefusal> {
        match (self.result, self.error) {
            (Some(result), Value::Null) if http_status == 200 => Ok(result),
            (_, error) => Err(refusal(http_status, error)),
        }
    }
}

fn refusal(http_status: u16, mut error: Value) -> RpcRefusal {
    let message = match error.as_str().or(error["message"].as_str()) {
        Some(message) => message.chars().take(LONGEST_TEXT).collect(),
        None => format!("HTTP {http_status} with no result"),
    };
    RpcRefusal {
        http_status,
        code: error["code"].as_i64(),
        message,
        data: error.get_mut("data").map(Value::take).unwrap_or_default(),
    }
}

/// Reads what it can from a body that is not the expected answer.
pub(super) fn unexpected(http_status: u16, body: &[u8], cause: &serde_json::Error) -> RpcRefusal {
    let any = serde_json::from_slice::<RpcResponse<serde::de::IgnoredAny>>(body);
    if let Ok(RpcResponse { error, .. }) = any
        && !error.is_null()
    {
        return refusal(http_status, error);
    }
    let start = String::from_utf8_lossy(body.get(..LONGEST_TEXT).unwrap_or(body));
    let message = match start.trim_start().chars().next() {
        Some('<') => page_title(&start).unwrap_or("an HTML page").to_owned(),
        Some('{' | '[') if http_status == 200 => format!("unreadable answer: {cause}"),
        _ => start.into_owned(),
    };
    RpcRefusal {
        http_status,
        message: format!("HTTP {http_status}: {message}"),
        ..RpcRefusal::default()
    }
}

fn page_title(page: &str) -> Option<&str> {
    let (_, rest) = page.split_once("<title>")?;
    rest.split('<').next()
}
