//! `/report/{digest}`. What a report of another release lacks is left out.

mod again;
mod card;
pub mod glance;
pub mod headline;
mod parts;
mod payers;
mod seal;
mod signals;

use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{DateTime, Utc};
use maud::{Markup, html};
use serde_json::json;

use super::layout::{Page, PageError};
use super::widgets::{duration, sentence};
use super::wording;
use crate::api::body::{attachment, proof_file};
use crate::api::error::ApiError;
use crate::api::extract::{InPath, Params, Visit};
use crate::app::{App, EnvelopeInput, ReportInput};
use crate::report::stored::{StoredAnswer, StoredReport};
use crate::report::{Checked, MAX_AGE_HOURS};
use crate::verify::{Received, VerifyVerdict};

pub async fn show(
    Visit { app, caller }: Visit,
    digest: InPath<String>,
    params: Params,
) -> Result<Page, PageError> {
    let stored = app.report(caller, params.report(digest)?).await?;
    let json = json!(stored);
    let answer = StoredAnswer::read(&json);
    let holds = app
        .verify(
            caller,
            EnvelopeInput {
                envelope: Received::Readable(json),
            },
        )
        .await?;
    let copy = format!(
        "/report/{}/report.json{}",
        answer.digest.hex,
        stored.link.query()
    );
    Ok(page(&answer, &holds, &copy))
}

/// The page of a report that was not stored. It is the only copy, so nothing here may fail on a
/// rate limit or a database.
pub fn unstored(app: &App, checked: &Checked) -> Result<Page, ApiError> {
    let json = json!(checked);
    let copy = format!(
        "data:application/json;base64,{}",
        STANDARD.encode(json.to_string())
    );
    let answer = StoredAnswer::read(&json);
    Ok(page(
        &answer,
        &app.verify_own(&Received::Readable(json))?,
        &copy,
    ))
}

pub async fn download(
    Visit { app, caller }: Visit,
    digest: InPath<String>,
    params: Params,
) -> Result<Response, PageError> {
    let stored = app.report(caller, params.report(digest)?).await?;
    let name = format!("{}.json", stored.envelope.digest.hex);
    let json = serde_json::to_vec(&stored).map_err(ApiError::internal)?;
    Ok(attachment(&name, "application/json", json))
}

pub async fn proof(visit: Visit, input: InPath<ReportInput>) -> Result<Response, PageError> {
    Ok(proof_file(visit, input?.0).await?)
}

/// `copy` is the link to the report as a file.
fn page(answer: &StoredAnswer, holds: &VerifyVerdict, copy: &str) -> Page {
    let (report, subject) = (&answer.report, &answer.report.subject);
    let (_, overall) = headline::title(report);
    let body = html! {
        header {
            p.eyebrow { "Trust report" }
            h1 { (headline::address(&subject.url)) }
        }
        @if !holds.is_valid() {
            p.notice.bad { strong { "This report's signature does not hold. " } "Do not rely on it." }
        }
        (headline::render(report))
        (staleness(report))
        (glance::render(report))
        p.muted { "Checked " (checked_at(report)) "." }
        @for warning in [&report.conflict_of_interest, &answer.stored_note] {
            @if let Some(warning) = warning { p.notice.warn { (sentence(warning)) } }
        }
        @if answer.private && answer.report_url.is_some() { p.notice { (wording::PRIVATE_REPORT) } }
        (again::render(report))
        (signals::render(report))
        (parts::render(report))
        div.columns {
            section.card {
                h2 { "What was not checked" }
                ul { @for item in &report.cannot_check { li { (sentence(item)) } } }
                small { (sentence(&report.disclaimer)) }
            }
            (seal::render(answer, holds, copy))
        }
    };
    let title = format!("{overall}: {}", subject.host);
    Page::new("/", title, body)
}

/// A digest, with a line that says what a digest is.
pub fn digest(hex: &str) -> Markup {
    html! { span.hex { (hex) } small { "The hash of the report's contents, which names it." } }
}

/// When a report was made, and how many seconds ago.
fn made(report: &StoredReport) -> Option<(DateTime<Utc>, u64)> {
    let time = report.time()?;
    Some((time, u64::try_from((Utc::now() - time).num_seconds()).ok()?))
}

pub fn checked_at(report: &StoredReport) -> Markup {
    html! {
        @match made(report) {
            Some((time, age)) => {
                (duration(age)) " ago, at "
                time datetime=(time.to_rfc3339()) { (time.format("%Y-%m-%d %H:%M UTC")) }
            },
            None => "at a time that is unknown or in the future",
        }
    }
}

pub fn staleness(report: &StoredReport) -> Markup {
    let age = made(report).map(|(_, age)| age);
    html! {
        @if let Some(age) = age.filter(|age| *age > MAX_AGE_HOURS * 3600) {
            p.notice.warn {
                strong { "This report is " (duration(age)) " old. " }
                "The endpoint may have changed. Check it again before you pay."
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn a_report_is_stale_after_a_day() {
        let aged = |hours| StoredReport {
            checked_at: (Utc::now() - TimeDelta::hours(hours)).to_rfc3339(),
            ..StoredReport::default()
        };
        assert_eq!(staleness(&aged(23)).0, "");
        assert!(staleness(&aged(25)).0.contains("25 hours old"));
        assert!(checked_at(&aged(-1)).0.contains("in the future"));
    }
}
