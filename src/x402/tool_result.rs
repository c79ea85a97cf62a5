//! x402 over MCP: a paid tool answers 200, and its terms are inside the result.

use serde_json::Value;

use crate::net::Response;
use crate::util::json;

/// An MCP server refuses a client that does not take both forms.
pub const ACCEPT: &[(&str, &str)] = &[("accept", "application/json, text/event-stream")];

pub fn is_json_rpc(body: &[u8]) -> bool {
    json::lenient(body).is_some_and(|message| message["jsonrpc"] == "2.0")
}

/// The name of the tool, if this request body is an MCP tool call.
pub fn tool_called_by(body: &str) -> Option<String> {
    let call = json::lenient(body.as_bytes()).filter(|call| call["method"] == "tools/call")?;
    call["params"]["name"].as_str().map(str::to_owned)
}

/// The terms in the answer to a tool call, sent whole or as a stream of events.
pub fn terms(response: &Response) -> Option<Value> {
    let body = String::from_utf8_lossy(response.body.as_deref().ok()?);
    if !body.contains("jsonrpc") {
        return None;
    }
    if !response.is_marked("event-stream") {
        return terms_in(&body);
    }
    let stream = body.replace("\r\n", "\n");
    stream.split("\n\n").find_map(|event| {
        let data = event.lines().filter_map(|line| line.strip_prefix("data:"));
        terms_in(&data.collect::<Vec<_>>().join("\n"))
    })
}

fn terms_in(message: &str) -> Option<Value> {
    let message = json::lenient(message.as_bytes())?;
    let result = &message["result"];
    if result["isError"] != true {
        return None;
    }
    let as_text = result["content"][0]["text"].as_str();
    let as_text = as_text.and_then(|text| json::lenient(text.as_bytes()));
    [Some(result["structuredContent"].clone()), as_text]
        .into_iter()
        .flatten()
        .find(|terms| terms.get("x402Version").is_some() && terms.get("accepts").is_some())
}
