//! Reads request bodies within limits on size and time, and builds file downloads.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::error::ApiError;
use super::extract::Visit;
use crate::app::{App, ReportInput, Ticket};
use crate::util::json;

pub const BINARY: &str = "application/octet-stream";
pub const MAX_SELF_CHECK_BYTES: usize = 16 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("the body must be sent uncompressed, with no Content-Encoding")]
struct Encoded;

/// Makes an encoded body fail when it is read, so that each route refuses it in its own format.
pub async fn refuse_encoded(request: Request, next: Next) -> Response {
    let mut codings = request.headers().get_all(header::CONTENT_ENCODING).iter();
    if codings.all(|coding| coding.as_bytes().eq_ignore_ascii_case(b"identity")) {
        return next.run(request).await;
    }
    let barred = request.map(|_| Body::from_stream(stream::iter([Err::<Bytes, _>(Encoded)])));
    // The body is never read, so the connection cannot be reused.
    ([(header::CONNECTION, "close")], next.run(barred).await).into_response()
}

/// A request's body. What was read of it counts towards the caller's share until this is dropped.
pub struct Upload {
    visit: Visit,
    body: Body,
    ticket: Ticket,
}

impl FromRequest<Arc<App>> for Upload {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, ApiError> {
        let (mut head, body) = request.into_parts();
        let visit = Visit::from_request_parts(&mut head, app).await?;
        Ok(Self {
            visit,
            body,
            ticket: Ticket::default(),
        })
    }
}

impl Upload {
    pub async fn bytes(&mut self, max_bytes: usize) -> Result<Vec<u8>, ApiError> {
        let Visit { app, caller } = &self.visit;
        let declared = self.body.size_hint().exact().unwrap_or(max_bytes as u64);
        if declared > max_bytes as u64 {
            return Err(too_large(max_bytes));
        }
        let _arriving = app.admission.upload(*caller, declared as usize).await?;
        let bytes = collect(std::mem::take(&mut self.body), max_bytes).await?;
        self.ticket = app.admission.parsing(*caller, bytes.len()).await?;
        Ok(bytes)
    }

    /// A repeated key is refused.
    pub async fn json(&mut self, max_bytes: usize) -> Result<Value, ApiError> {
        json::strict(&self.bytes(max_bytes).await?).map_err(bad_json)
    }
}

fn too_large(max_bytes: usize) -> ApiError {
    let detail = format!("the body is over {max_bytes} bytes");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail)
}

async fn collect(body: Body, max_bytes: usize) -> Result<Vec<u8>, ApiError> {
    let collect = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            bytes.extend(chunk.map_err(unreadable)?);
            if bytes.len() > max_bytes {
                return Err(too_large(max_bytes));
            }
        }
        Ok(bytes)
    };
    let too_slow = |_| {
        ApiError::new(
            StatusCode::REQUEST_TIMEOUT,
            "too_slow",
            "the body took over 10 s to arrive",
        )
    };
    tokio::time::timeout(BODY_TIMEOUT, collect)
        .await
        .map_err(too_slow)?
}

fn unreadable(error: axum::Error) -> ApiError {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    if causes.any(|cause| cause.is::<Encoded>()) {
        return ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "bad_encoding", Encoded);
    }
    ApiError::bad_request("the body broke off")
}

pub fn bad_json(cause: impl std::fmt::Display) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, "bad_json", cause)
}

/// `name` is not escaped, so it must not hold a caller's text.
pub fn attachment(name: &str, media_type: &str, bytes: Vec<u8>) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_DISPOSITION, &disposition),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, bytes).into_response()
}

/// A report's `.ots` proof as a download, for both the route and the page.
pub async fn proof_file(visit: Visit, input: ReportInput) -> Result<Response, ApiError> {
    let name = format!("{:x}.ots", input.link()?.digest);
    let proof = visit.app.proof(visit.caller, input).await?;
    Ok(attachment(&name, BINARY, proof))
}
