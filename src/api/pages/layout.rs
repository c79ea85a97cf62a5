//! The frame of every page, its security headers, and the page for an error.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::widgets::sentence;
use crate::api::error::ApiError;

const STYLE: &str = include_str!("style.css");
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' \
    viewBox='0 0 16 16'%3E%3Ccircle cx='8' cy='8' r='6' fill='none' stroke='%231f6fb5' \
    stroke-width='3'/%3E%3C/svg%3E";

const NAVIGATION: &[(&str, &str)] = &[
    ("/", "Check"),
    ("/directory", "Find"),
    ("/sellers", "Sellers"),
    ("/volume", "Volume"),
    ("/verify-report", "Verify"),
    ("/self-check", "Self-checks"),
];

/// No script, no outside asset, and no style but the built-in sheet: `style` attributes do nothing.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = STANDARD.encode(Sha256::digest(STYLE));
    format!(
        "default-src 'none'; style-src 'sha256-{hash}'; img-src 'self' data:; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'"
    )
});

pub struct Page {
    title: String,
    /// The path of the navigation entry that the page belongs to, if any.
    section: &'static str,
    body: Markup,
}

impl Page {
    pub fn new(section: &'static str, title: impl Into<String>, body: Markup) -> Self {
        Self {
            title: title.into(),
            section,
            body,
        }
    }

    fn render(&self) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · coldread" }
                    link rel="icon" href=(ICON);
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    a.skip href="#main" { "Skip to content" }
                    header.top {
                        a.brand href="/" { "coldread" }
                        nav aria-label="Main" {
                            @for &(path, name) in NAVIGATION {
                                a href=(path) aria-current=[(path == self.section).then_some("page")] {
                                    (name)
                                }
                            }
                        }
                    }
                    main #main { (self.body) }
                    footer {
                        p { "What was not read is never reported as zero or as fine." }
                        p {
                            "coldread " (env!("CARGO_PKG_VERSION")) " · "
                            a href="/openapi.json" { "API" } " · "
                            a href="/payments" { "Agents' payments" } " · "
                            a href="/.well-known/coldread-keys.json" { "Signing keys" }
                        }
                    }
                }
            }
        }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let headers = [
            (header::CONTENT_SECURITY_POLICY, POLICY.as_str()),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "same-origin"),
            (header::CACHE_CONTROL, "private, no-cache"),
        ];
        (headers, Html(self.render().into_string())).into_response()
    }
}

/// Any error of the API, shown as a page with the same status.
pub struct PageError(pub ApiError);

impl<E: Into<ApiError>> From<E> for PageError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl PageError {
    /// What happened, and what to do.
    fn wording(&self) -> (&'static str, &'static str) {
        match self.0.error {
            "not_found" => (
                "Nothing is here",
                "Check the link. A report is kept only by the server that made it.",
            ),
            "not_stamped" => ("Nothing is here yet", "Come back after that run."),
            "not_ready" => (
                "The index is not ready",
                "The start page shows how far indexing has got. Try again in a moment.",
            ),
            "busy" | "rate_limited" => ("Please wait a moment", "Then load this page again."),
            "unauthorized" => (
                "This server is private",
                "Load the page again and give an API token as the password, with any user name.",
            ),
            "internal" | "storage_lost" => {
                ("Something went wrong", "Try again, or tell the operator.")
            }
            _ => (
                "That could not be used",
                "Go back, correct it and try again.",
            ),
        }
    }

    /// The error as a box, for a page that has more to show.
    pub fn notice(&self) -> Markup {
        html! {
            p.notice.bad role="alert" {
                strong { (self.wording().0) ". " } (sentence(&self.0.detail))
            }
        }
    }

    /// Gives `page` the error's status and `Retry-After`.
    pub fn respond_with(&self, page: Page) -> Response {
        (self.0.status, self.0.retry_header(), page).into_response()
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let (title, advice) = self.wording();
        let body = html! {
            div.hero {
                p.eyebrow { "Error " (self.0.status.as_u16()) }
                h1 { (title) }
                p.lead { (sentence(&self.0.detail)) }
                p { (advice) }
                p { a.button href="/" { "Go to the start page" } }
            }
        };
        self.respond_with(Page::new("", title, body))
    }
}
