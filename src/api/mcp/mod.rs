//! MCP over stateless Streamable HTTP.
//!
//! rmcp implements the protocol. This layer adds our limits on request bodies, the JSON-RPC batches
//! of revision 2025-03-26, and support for plain HTTP clients, which the hosted ColdRead service
//! accepts too.

mod bridge;
mod catalogue;
mod subset;
mod tools;
mod trade;

use std::sync::{Arc, Mutex, OnceLock};

use axum::body::Body;
use axum::extract::{Query, Request};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use axum::{Extension, Json};
use rmcp::model::ErrorCode;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::{Value, json};

use super::body::Upload;
use super::extract::header_text;
use crate::app::{App, Caller, Transport};
use crate::config;
use crate::util::json::{self, Document};
use crate::verify::MAX_ENVELOPE_BYTES;
pub use bridge::serve_bridge;
use subset::Subset;
use tools::{ToolCall, Tools};

pub const TITLE: &str = "ColdRead";
const BATCHING_REVISION: &str = "2025-03-26";
const FIRST_REVISION_WITHOUT_HANDSHAKE: &str = "2026-07-28";
const MAX_BATCH: usize = 3;
/// In a batch, each message after the third gets its own error. A batch longer than this is refused
/// as a whole.
const MAX_BATCH_ANSWERED: usize = 30;

type McpService = StreamableHttpService<Tools, NeverSessionManager>;

pub fn route(app: Arc<App>) -> MethodRouter<Arc<App>> {
    let settings = transport_settings(&app.config.api);
    let is_private = !app.config.api.public;
    let service = McpService::new(move || Ok(Tools(app.clone())), Arc::default(), settings);
    post(
        async move |Extension(caller): Extension<Caller>, head: Parts, upload: Upload| {
            let (tools, rate_limit_as_result) = match UrlOptions::read(&head) {
                Ok(options) => options,
                Err(why) => {
                    return refusal(StatusCode::BAD_REQUEST, ErrorCode::INVALID_REQUEST, &why);
                }
            };
            // On a private server, an agent's token gives access to the decide tool only.
            let tools = match is_private && caller.agent.is_some() {
                true => Subset::only(catalogue::DECIDE),
                false => tools,
            };
            Exchange {
                service,
                caller: caller.by(Transport::Mcp),
                tools,
                rate_limit_as_result,
                head,
            }
            .answer(upload)
            .await
        },
    )
}

/// To prevent DNS rebinding, `Host` and `Origin` must name this server.
fn transport_settings(api: &config::Api) -> StreamableHttpServerConfig {
    let mut hosts = vec!["localhost".to_owned(), "127.0.0.1".into(), "[::1]".into()];
    hosts.extend(
        url::Url::parse(&api.base_url())
            .ok()
            .and_then(|url| url.host_str().map(str::to_owned)),
    );
    let origins: Vec<String> = hosts
        .iter()
        .flat_map(|host| [format!("http://{host}:*"), format!("https://{host}:*")])
        .collect();
    // A reverse proxy may send our listening address as the `Host`.
    hosts.push(api.listen.ip().to_string());
    StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_allowed_hosts(hosts)
        .with_allowed_origins(origins)
}

/// Options in the query of the MCP URL. Most MCP hosts let a user set only the URL.
#[derive(Deserialize)]
struct UrlOptions {
    tools: Option<String>,
    limits: Option<LimitStyle>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum LimitStyle {
    Result,
    Status,
}

impl UrlOptions {
    /// The tools to offer, and whether a rate limit is reported as a tool result and not as HTTP
    /// 429.
    fn read(head: &Parts) -> Result<(Subset, bool), String> {
        let Query(Self { tools, limits }) = Query::try_from_uri(&head.uri)
            .map_err(|_| "the URL takes tools=NAME,NAME and limits=result or status, once each")?;
        // The official clients send both of these, and throw on a 429 before any model sees it.
        let accepted = header_text(&head.headers, header::ACCEPT);
        let is_full_client = head.headers.contains_key("mcp-protocol-version")
            && accepted.is_some_and(|types| types.contains("text/event-stream"));
        let rate_limit_as_result =
            limits.map_or(is_full_client, |style| style == LimitStyle::Result);
        Ok((
            Subset::parse(tools.as_deref(), catalogue::tools)?,
            rate_limit_as_result,
        ))
    }
}

/// One HTTP request to `/mcp`.
struct Exchange {
    service: McpService,
    caller: Caller,
    tools: Subset,
    rate_limit_as_result: bool,
    head: Parts,
}

impl Exchange {
    /// Clients of the oldest revision send no `mcp-protocol-version` header.
    fn revision(&self) -> &str {
        let named = self.head.headers.get("mcp-protocol-version");
        named.map_or(BATCHING_REVISION, |value| {
            value.to_str().unwrap_or_default()
        })
    }

    async fn answer(&self, mut upload: Upload) -> Response {
        let bytes = match upload.bytes(MAX_ENVELOPE_BYTES).await {
            Ok(bytes) => bytes,
            Err(error) => {
                let response = refusal(error.status, ErrorCode::INVALID_REQUEST, &error.detail);
                return (error.retry_header(), response).into_response();
            }
        };
        let Document {
            value,
            repeated_key,
        } = match json::read(&bytes) {
            Ok(document) => document,
            Err(cause) => {
                let message = format!("the body is not JSON: {cause}");
                return refusal(StatusCode::BAD_REQUEST, ErrorCode::PARSE_ERROR, &message);
            }
        };
        let takes_batches = self.revision() == BATCHING_REVISION;
        match value {
            Value::Array(messages)
                if takes_batches && (1..=MAX_BATCH_ANSWERED).contains(&messages.len()) =>
            {
                self.batch(messages, repeated_key).await
            }
            Value::Array(_) => refusal(
                StatusCode::BAD_REQUEST,
                ErrorCode::INVALID_REQUEST,
                "a batch needs revision 2025-03-26, and 1 to 30 messages",
            ),
            message => self.single(message, repeated_key).await,
        }
    }

    async fn single(&self, mut message: Value, repeated_key: Option<String>) -> Response {
        if !is_json_rpc(&message) {
            let why = "this is not a JSON-RPC 2.0 message";
            return Json(failure(&message["id"], ErrorCode::INVALID_REQUEST, why)).into_response();
        }
        if self.revision() < FIRST_REVISION_WITHOUT_HANDSHAKE {
            complete_handshake(&mut message);
        }
        // The arguments bypass rmcp, which gets an empty object, so that it does not copy them.
        let value = match message.pointer_mut("/params/arguments") {
            Some(Value::Object(arguments)) => std::mem::take(arguments).into(),
            _ => Value::Null,
        };
        let call = Arc::new(ToolCall {
            caller: self.caller,
            arguments: Mutex::new(Some(Document {
                value,
                repeated_key,
            })),
            tools: self.tools.clone(),
            rate_limit_as_result: self.rate_limit_as_result,
            retry_after: OnceLock::new(),
        });
        let mut head = self.head.clone();
        head.extensions.insert(call.clone());
        // Every answer is plain JSON, so a client need not offer to take a stream.
        head.headers.insert(
            header::ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        head.headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        );
        head.headers.remove(header::CONTENT_LENGTH);

        let request = Request::from_parts(head, Body::from(message.to_string()));
        let mut response = self.service.handle(request).await.map(Body::new);
        if let Some(wait) = call.retry_after.get() {
            if !self.rate_limit_as_result {
                *response.status_mut() = StatusCode::TOO_MANY_REQUESTS;
            }
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, wait.seconds().into());
        }
        response
    }

    async fn batch(&self, messages: Vec<Value>, repeated_key: Option<String>) -> Response {
        let (mut replies, mut checks) = (Vec::new(), 0);
        for (index, message) in messages.into_iter().enumerate() {
            let is_check = message["params"]["name"] == catalogue::CHECK;
            checks += usize::from(is_check);
            let id = message.get("id").cloned();
            let refused = |why| {
                id.as_ref()
                    .map(|id| failure(id, ErrorCode::INVALID_REQUEST, why))
            };
            if index >= MAX_BATCH || (is_check && checks > 1) {
                replies.extend(refused(
                    "a batch runs its first 3 messages, and one check at most",
                ));
                continue;
            }
            let response = self.single(message, repeated_key.clone()).await;
            if response.status() == StatusCode::FORBIDDEN {
                return response;
            }
            let reply = axum::body::to_bytes(response.into_body(), usize::MAX)
                .await
                .unwrap_or_default();
            replies
                .extend(json::lenient(&reply).or_else(|| refused("this message is not valid MCP")));
        }
        match replies.is_empty() {
            true => StatusCode::ACCEPTED.into_response(),
            false => Json(replies).into_response(),
        }
    }
}

fn is_json_rpc(message: &Value) -> bool {
    let kinds = ["method", "result", "error"];
    message["jsonrpc"] == "2.0" && kinds.iter().any(|key| message.get(key).is_some())
}

/// Fills in the required parameters that an `initialize` request leaves out, since the hosted
/// ColdRead service accepts such requests.
fn complete_handshake(message: &mut Value) {
    if message["method"] != "initialize" {
        return;
    }
    let mut params = rmcp::model::object(json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": { "name": "unnamed", "version": "0" },
    }));
    params.extend(message["params"].as_object().cloned().unwrap_or_default());
    message["params"] = params.into();
}

fn failure(id: &Value, code: ErrorCode, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

fn refusal(status: StatusCode, code: ErrorCode, message: &str) -> Response {
    (status, Json(failure(&Value::Null, code, message))).into_response()
}
