//! The top of a report's page: which URL it is about, its verdict, and the main reason.

use maud::{Markup, html};
use url::{Position, Url};

use crate::api::pages::widgets::{Tone, counted, foreign, sentence, verdict};
use crate::api::pages::wording;
use crate::net::FetchError;
use crate::report::Overall;
use crate::report::stored::{LiveChallenge, StoredReport};

/// A long path is shortened, but never the host, whose last labels show who owns it.
pub fn address(url: &str) -> Markup {
    html! {
        @match Url::parse(url) {
            Ok(url) => {
                (foreign(&url[..Position::BeforePath]))
                span.path { (foreign(&url[Position::BeforePath..])) }
            },
            Err(_) => (foreign(url)),
        }
    }
}

/// The verdict's colour and name.
pub fn title(report: &StoredReport) -> (Tone, &'static str) {
    let (tone, name) = wording::overall(report.overall.known);
    (tone, why_no_terms(report).map_or(name, |cause| cause.title))
}

pub fn render(report: &StoredReport) -> Markup {
    let (tone, title) = title(report);
    let other_warnings = report.warnings().skip(1).count() as u64;
    let explanation = html! {
        @match (report.main_reason(), why_no_terms(report)) {
            (reason, Some(cause)) => p { (reason.map(sentence).unwrap_or_default()) " " (cause.advice) },
            (Some(reason), None) => p {
                (sentence(reason))
                @if other_warnings > 0 { " " a href="#signals" { (counted(other_warnings, "more warning")) } }
            },
            (None, None) => p { (sentence(&report.overall_meaning)) },
        }
    };
    verdict(tone, title, explanation)
}

struct WhyNoTerms {
    title: &'static str,
    advice: &'static str,
}

/// The verdict `unreachable` also covers a host that answers, but not with terms.
fn why_no_terms(report: &StoredReport) -> Option<WhyNoTerms> {
    let is_unreachable = report.overall.known == Some(Overall::Unreachable);
    is_unreachable.then(|| WhyNoTerms::of(&report.parts.live_challenge))
}

impl WhyNoTerms {
    fn of(response: &LiveChallenge) -> Self {
        let (title, advice) = match response.http_status {
            None if response.error == Some(FetchError::Tls.to_string()) => (
                "No secure connection",
                "Do not pay it until the seller has a valid certificate for this host.",
            ),
            None => (
                "Unreachable",
                "Check the spelling of the host, or try again later.",
            ),
            Some(200..300) => (
                "Asks for no payment",
                "The page is free, or it is the seller's website and not its paid endpoint.",
            ),
            Some(404 | 410) => (
                "Nothing at this URL",
                "The host is up. Check the path against the seller's documentation.",
            ),
            Some(429 | 500..) => ("The server gave an error", "Try again later."),
            Some(_) => (
                "The request was refused",
                "The endpoint may need a login or another method, or a firewall may block this server.",
            ),
        };
        Self { title, advice }
    }
}
