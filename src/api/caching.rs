//! `ETag` and `Cache-Control`, for edge workers and other caches.

use axum::body::{self, Body};
use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use sha2::{Digest, Sha256};

use super::error::ApiError;

/// JSON members that change with the clock alone. They are left out of the ETag.
const CLOCK_FIELDS: [&[u8]; 2] = [br#""computed_at":"#, br#""lag_seconds":"#];

/// The route's `Cache-Control` directive. `None` if its responses must not be stored.
fn freshness(route: &str) -> Option<&'static str> {
    match route {
        "/v1/payers/{addresses}" | "/v1/sellers" => Some("max-age=2"),
        "/v1/wallet/{address}" | "/v1/trend/{address}" | "/v1/volume" => Some("max-age=2"),
        _ if route.starts_with("/v1/demand/") => Some("max-age=2"),
        "/badge/{file}" => Some("max-age=300"),
        "/v1/events.atom" => Some("no-cache"),
        "/v1/digests" | "/.well-known/coldread-keys.json" => Some("no-cache"),
        _ if route.starts_with("/v1/report/") || route.starts_with("/v1/anchors") => {
            Some("no-cache")
        }
        _ => None,
    }
}

pub async fn add_headers(request: Request, next: Next) -> Result<Response, ApiError> {
    let route = request.extensions().get::<MatchedPath>();
    let freshness = route.and_then(|route| freshness(route.as_str()));
    let freshness = freshness.filter(|_| matches!(*request.method(), Method::GET | Method::HEAD));
    // The query of a report's link is the secret that opens it.
    let uri = request.uri();
    let has_secret = uri.path().starts_with("/v1/report/") && uri.query().is_some();
    let audience = match has_secret || request.headers().contains_key(header::AUTHORIZATION) {
        true => "private",
        false => "public",
    };
    let known_tags = known_tags(request.headers());

    let (mut head, body) = next.run(request).await.into_parts();
    let Some(freshness) = freshness.filter(|_| head.status == StatusCode::OK) else {
        let control = head.headers.entry(header::CACHE_CONTROL);
        control.or_insert(HeaderValue::from_static("no-store"));
        return Ok(Response::from_parts(head, body));
    };
    let bytes = body::to_bytes(body, usize::MAX)
        .await
        .map_err(ApiError::internal)?;
    let tag = format!("\"{:.32}\"", hash_without_clock_fields(&bytes));
    for (name, value) in [
        (header::ETAG, format!("W/{tag}")),
        (header::CACHE_CONTROL, format!("{audience}, {freshness}")),
    ] {
        head.headers
            .insert(name, value.try_into().map_err(ApiError::internal)?);
    }
    if known_tags.iter().any(|known| *known == tag || known == "*") {
        head.status = StatusCode::NOT_MODIFIED;
        head.headers.remove(header::CONTENT_LENGTH);
        return Ok(Response::from_parts(head, Body::empty()));
    }
    Ok(Response::from_parts(head, bytes.into()))
}

fn known_tags(headers: &HeaderMap) -> Vec<String> {
    let lines = headers.get_all(header::IF_NONE_MATCH).iter();
    let tags = lines.flat_map(|line| line.to_str().unwrap_or_default().split(','));
    tags.map(|tag| tag.trim().trim_start_matches("W/").to_owned())
        .collect()
}

fn hash_without_clock_fields(body: &[u8]) -> String {
    let mut hash = Sha256::new();
    // The bytes between clock fields are hashed in one call, since many short calls are slow.
    let (mut unhashed, mut start) = (0, 0);
    for end in memchr::memchr3_iter(b',', b'{', b'}', body).map(|at| at + 1) {
        if CLOCK_FIELDS
            .iter()
            .any(|name| body[start..end].starts_with(name))
        {
            hash.update(&body[unhashed..start]);
            unhashed = end;
        }
        start = end;
    }
    hash.update(&body[unhashed..]);
    alloy::hex::encode(hash.finalize())
}
