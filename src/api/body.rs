//! Request bodies, cut off when they are too large or too slow.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;

use super::error::ApiError;

const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn read(body: Body, max_bytes: usize) -> Result<Vec<u8>, ApiError> {
    let too_large = || {
        ApiError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too_large",
            format!("the body is over {max_bytes} bytes"),
        )
    };
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(too_large());
    }
    let collect = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            bytes.extend(chunk.map_err(|_| ApiError::bad_request("the body broke off"))?);
            if bytes.len() > max_bytes {
                return Err(too_large());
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

pub fn bad_json(cause: impl std::fmt::Display) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, "bad_json", cause)
}
