//! What a browser needs that other callers do not: a way to give a token, and errors as pages.

use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::layout::PageError;
use crate::api::error::ApiError;
use crate::api::extract::{credentials, header_text};

/// The first path segment of every page.
const PAGES: &[&str] = &[
    "",
    "directory",
    "report",
    "address",
    "payments",
    "sellers",
    "volume",
    "verify-report",
    "self-check",
];

pub fn is_page(path: &str) -> bool {
    PAGES.contains(&path.split('/').nth(1).unwrap_or_default())
}

/// Runs before callers are identified. A browser resends a Basic password automatically, even on
/// cross-site requests, so a password is accepted as a token only on pages, where no GET changes
/// anything.
pub async fn adapt_for_browsers(mut request: Request, next: Next) -> Response {
    let segment = request.uri().path().split('/').nth(1).unwrap_or_default();
    let is_page = is_page(request.uri().path());
    let is_stray_visit = segment != "v1" && wants_html(request.headers());
    if is_page {
        if request.method() == Method::POST && is_from_another_site(request.headers()) {
            let detail = "this form was sent from another site; use the one on this server";
            let error = ApiError::new(StatusCode::FORBIDDEN, "cross_site", detail);
            return PageError(error).into_response();
        }
        if let Some(token) = password_as_token(request.headers()) {
            request.headers_mut().insert(header::AUTHORIZATION, token);
        }
    }
    let response = next.run(request).await;
    let content_type = response.headers().get(header::CONTENT_TYPE);
    if content_type.is_none_or(|kind| kind != "application/json") {
        return response;
    }
    match response.status() {
        StatusCode::UNAUTHORIZED if is_page => ask_for_password(),
        StatusCode::NOT_FOUND if is_stray_visit => {
            PageError(ApiError::not_found("there is no such page")).into_response()
        }
        _ => response,
    }
}

fn wants_html(headers: &HeaderMap) -> bool {
    let accept = headers.get(header::ACCEPT);
    accept.is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"))
}

/// Browsers send `Sec-Fetch-Site` only over HTTPS and to localhost; `Origin` covers the rest.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    let text = |name| header_text(headers, name);
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) != text("host"),
        (None, None) => false,
    }
}

fn password_as_token(headers: &HeaderMap) -> Option<HeaderValue> {
    let decoded = STANDARD.decode(credentials(headers, "basic")?).ok()?;
    let (_user, password) = str::from_utf8(&decoded).ok()?.split_once(':')?;
    format!("Bearer {password}").try_into().ok()
}

fn ask_for_password() -> Response {
    let error = ApiError {
        detail: "its pages need a token".into(),
        ..ApiError::unauthorized()
    };
    let challenge = r#"Basic realm="coldread", charset="UTF-8""#;
    ([(header::WWW_AUTHENTICATE, challenge)], PageError(error)).into_response()
}
