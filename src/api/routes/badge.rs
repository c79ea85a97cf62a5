//! `/badge/{address}.svg`: a seller's verdict and its date, for a README.

use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

use super::route::Route;
use crate::api::error::ApiError;
use crate::api::extract::{InPath, Visit};
use crate::api::pages::widgets::{Tone, utc};
use crate::api::pages::wording;
use crate::app::ErrorKind;
use crate::chain;
use crate::payers::demand::Verdict;
use crate::util::json::name_of;
use crate::util::text::parse_address;

const LABEL: &str = "coldread";
/// The width of a letter, in tenths of a pixel. The text is stretched to it, so it fits in any font.
const LETTER_TENTHS: usize = 63;
const MARGIN: usize = 7;
const HEIGHT: usize = 20;

pub fn route() -> Route {
    Route::get("/badge/{file}", "badge")
        .summary("A badge with an address's verdict, and the day of the newest block behind it.")
        .success("The badge")
        .returns_text("image/svg+xml")
        .errors("400, 404, 429 or 503")
        .handler(badge)
}

async fn badge(Visit { app, caller }: Visit, file: InPath<String>) -> Result<Response, ApiError> {
    let file = file?.0;
    let unnamed = || ApiError::not_found("a badge is at /badge/ADDRESS.svg");
    let address = file.strip_suffix(".svg").ok_or_else(unnamed)?;
    let address = parse_address(address).map_err(ApiError::bad_request)?;
    let (verdict, time) = match app.dated_verdict(caller, address).await {
        Err(error) if error.kind == ErrorKind::NotReady => (Verdict::Incomplete, chain::now()),
        outcome => outcome?,
    };
    let (address, date) = (format!("{address:#x}"), utc(time, "%Y-%m-%d"));
    let evidence = format!("{}/address/{address}", app.config.api.base_url());
    let headers = [
        (CONTENT_TYPE, "image/svg+xml"),
        (CONTENT_SECURITY_POLICY, "default-src 'none'"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let svg = draw(&address, verdict, &date, &evidence);
    Ok((headers, svg.into_string()).into_response())
}

fn draw(address: &str, verdict: Verdict, date: &str, evidence: &str) -> Markup {
    let (tone, name) = wording::demand(verdict);
    let message = format!("{} · {date}", name.to_lowercase());
    let colour = match tone {
        Tone::Good | Tone::Plain => "#175fa3",
        Tone::Warn | Tone::Bad => "#9a5b00",
        Tone::Unknown => "#66717f",
    };
    let length = |text: &str| text.chars().count() * LETTER_TENTHS / 10;
    let (left, right) = (length(LABEL) + 2 * MARGIN, length(&message) + 2 * MARGIN);
    let summary = format!("{LABEL} on {address}: {message}");
    html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(left + right) height=(HEIGHT) role="img"
            aria-label=(summary) data-verdict=(name_of(verdict)) {
            title { (summary) }
            a href=(evidence) {
                rect width=(left + right) height=(HEIGHT) rx="3" fill="#2b3542" {}
                rect x=(left) width=(right) height=(HEIGHT) rx="3" fill=(colour) {}
                rect x=(left) width="4" height=(HEIGHT) fill=(colour) {}
                g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" {
                    text x=(MARGIN) y="14" textLength=(length(LABEL)) { (LABEL) }
                    text x=(left + MARGIN) y="14" textLength=(length(&message)) { (message) }
                }
            }
        }
    }
}
