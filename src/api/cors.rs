//! Which other sites' pages may read an answer: any, but under `/api` only those that are listed.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::Response;
use tower_http::cors::{Any, CorsLayer};
use url::Url;

use crate::app::App;

pub fn for_any_origin() -> CorsLayer {
    CorsLayer::new()
        .allow_origin(Any)
        .allow_methods([Method::GET, Method::POST, Method::OPTIONS])
        .allow_headers([
            header::CONTENT_TYPE,
            header::AUTHORIZATION,
            header::IF_NONE_MATCH,
            HeaderName::from_static("mcp-protocol-version"),
            HeaderName::from_static("mcp-session-id"),
            HeaderName::from_static("mcp-method"),
            HeaderName::from_static("mcp-name"),
            HeaderName::from_static("payment-signature"),
            HeaderName::from_static("x-idempotency-key"),
            HeaderName::from_static("idempotency-key"),
        ])
        .expose_headers([
            header::RETRY_AFTER,
            header::ETAG,
            HeaderName::from_static("payment-required"),
            HeaderName::from_static("payment-response"),
        ])
}

/// Wraps [`for_any_origin`], so that it also restricts the responses to CORS preflight requests.
pub async fn narrow_for_self_checks(
    State(app): State<Arc<App>>,
    request: Request,
    next: Next,
) -> Response {
    if !request.uri().path().starts_with("/api/") {
        return next.run(request).await;
    }
    let origin = request.headers().get(header::ORIGIN);
    let listed = origin.filter(|origin| is_listed(&app, origin)).cloned();
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    match listed {
        Some(origin) => headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
        None => headers.remove(header::ACCESS_CONTROL_ALLOW_ORIGIN),
    };
    headers.append(header::VARY, header::ORIGIN.into());
    response
}

fn is_listed(app: &App, origin: &HeaderValue) -> bool {
    let list = &app.config.selfcheck.allowed_origins;
    let url = Url::parse(origin.to_str().unwrap_or_default());
    url.is_ok_and(|url| list.iter().any(|listed| listed.allows(&url)))
}
