//! The answers of the self-checks, as parts of a page.

use chrono::DateTime;
use maud::{Markup, html};

use crate::api::pages::directory::readme_badge;
use crate::api::pages::widgets::{Tone, badge, fact, foreign, sentence, verdict};
use crate::report::{Finding, Level};
use crate::selfcheck::ownership::{OwnershipChallenge, OwnershipProof};
use crate::selfcheck::repo::{RepoReadiness, RepoSourceOutcome, Visibility};
use crate::selfcheck::x402::{CheckStatus, Measurement, Payability};

/// Showing a badge costs a query of the index.
const MOST_BADGES: usize = 3;

pub fn challenge(answer: &OwnershipChallenge) -> Markup {
    html! {
        section.card {
            h2 { "Publish this token" }
            pre { (answer.dns_txt.token) }
            dl.facts {
                (fact("As a TXT record at", foreign(&answer.dns_txt.location)))
                (fact("Or as a line of", foreign(&answer.well_known_file.location)))
                @if let Some(time) = &answer.expires_at { (fact("Expires", html! { (time) })) }
            }
            p { (answer.instructions) }
        }
    }
}

pub fn proof(answer: &OwnershipProof) -> Markup {
    let (tone, title) = match (answer.ok, answer.address_proven) {
        (true, true) => (Tone::Good, "Host and address are proven"),
        _ if answer.has_wrong_signature => (
            Tone::Bad,
            "The signature is wrong, so the address is not proven",
        ),
        (true, false) => (Tone::Good, "The host is proven"),
        (false, _) => (Tone::Bad, "Not proven"),
    };
    let why = sentence(answer.reason.as_deref().unwrap_or(answer.proves));
    html! {
        (verdict(tone, title, html! { p { (why) } }))
        dl.card.facts {
            (fact("Location", foreign(&answer.location)))
            (fact("Token", html! { code { (answer.token) } }))
            @if let Some(time) = &answer.expires_at { (fact("Expires", html! { (time) })) }
        }
    }
}

pub fn measurement(answer: &Measurement, base_url: &str) -> Markup {
    let buyer = &answer.buyer_check;
    let standing = answer.standing();
    let tone = match standing {
        Payability::Payable => Tone::Good,
        Payability::SellsNothing => Tone::Plain,
        Payability::Doubtful | Payability::NeedsInput | Payability::UnprovenSignedOffer => {
            Tone::Warn
        }
        Payability::Unpayable | Payability::RefusedBySchema | Payability::BadSignedOffer => {
            Tone::Bad
        }
        Payability::NotMeasured => Tone::Unknown,
    };
    let when = when(&answer.measured_at, answer.cached, &answer.cached_until);
    let more = html! {
        @if let Some(signal) = &answer.offers_signal {
            p { (sentence(&signal.text)) " " code.muted { (signal.id) } }
        }
        @if standing == Payability::NeedsInput {
            p { "Put the query in the URL, or the JSON in the form below, and measure again." }
        }
        small { (answer.method) " " (foreign(&answer.url)) (when) }
        @if let Some(retry) = &answer.ladder.method_retried {
            small { (retry.from) " got HTTP " (retry.first_status) ", so " (retry.to) " was tried." }
        }
    };
    html! {
        (verdict(tone, standing.headline(), more))
        (lint(&answer.lint.findings))
        (list("What the official schema refuses", &buyer.problems))
        (list("Warnings", &buyer.warnings))
        (list("Notes", &buyer.notes))
        section.card {
            h2 { "Receipt ladder" }
            p { "How much of a sale a buyer could later prove. No level is needed to be paid." }
            p.muted { (answer.summary) }
            ul.findings {
                @for level in &answer.ladder.levels {
                    li {
                        (status_badge(level.status))
                        div {
                            h3 { (level.level) ". " (level.name) }
                            p { (level.evidence) }
                            small { (level.requirement) }
                        }
                    }
                }
            }
        }
        @if !answer.indexed_payees.is_empty() {
            section.card {
                h2 { "A badge for your README" }
                @for payee in answer.indexed_payees.iter().take(MOST_BADGES) { (readme_badge(*payee, base_url)) }
            }
        }
        (list("Limits", &answer.limits))
    }
}

pub fn readiness(answer: &RepoReadiness) -> Markup {
    let counts = &answer.summary;
    let title = format!(
        "{} visible, {} not visible, {} not measured",
        counts.visible, counts.not_visible, counts.not_measured
    );
    let more = html! {
        p { (answer.notice) }
        small { (foreign(&answer.repo)) (when(&answer.measured_at, answer.cached, &answer.cached_until)) }
    };
    html! {
        (verdict(Tone::Plain, &title, more))
        section.card {
            h2 { "Signals" }
            ul.findings {
                @for control in &answer.controls {
                    li {
                        (visibility_badge(control.status))
                        div {
                            h3 { (control.topic) }
                            @if let Some(evidence) = &control.evidence { p { (foreign(evidence)) } }
                            small { (control.explanation) }
                            @if let Some(fix) = control.fix { p.fix { (fix) } }
                        }
                    }
                }
            }
            p { (answer.advisories) }
            small { (answer.rules.basis) " Rules " (answer.rules.version) "." }
        }
        (list("What this does not measure", &answer.what_this_does_not_measure))
        details.card {
            summary { "What was asked of GitHub" }
            ul {
                @for source in &answer.sources {
                    li { (foreign(&source.url)) ": " (outcome_words(source.outcome)) }
                }
            }
        }
    }
}

fn lint(findings: &[Finding]) -> Markup {
    let level = |finding: &Finding| match finding.severity {
        Level::Error => badge(Tone::Bad, "Error"),
        Level::Warn => badge(Tone::Warn, "Warning"),
        Level::Info => badge(Tone::Plain, "Note"),
    };
    html! {
        @if !findings.is_empty() {
            section.card {
                h2 { "Findings" }
                ul.findings {
                    @for finding in findings {
                        li {
                            (level(finding))
                            div {
                                p { (finding.message) " " code.muted { (finding.id) } }
                                @if let Some(place) = &finding.place { small { "At " code { (place) } } }
                                p.fix { strong { "Fix: " } (finding.fix) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn when(measured_at: &str, is_cached: bool, cached_until: &str) -> Markup {
    let shown = |time: &str| {
        let time = DateTime::parse_from_rfc3339(time).unwrap_or_default();
        time.format("%Y-%m-%d %H:%M:%S UTC").to_string()
    };
    html! {
        ", measured at " (shown(measured_at)) ". "
        @if is_cached { strong { "This is that earlier result. " } }
        "It can be run again after " (shown(cached_until)) "."
    }
}

/// Nothing for an empty list.
fn list(title: &str, items: &[impl AsRef<str>]) -> Markup {
    html! {
        @if !items.is_empty() {
            section.card {
                h2 { (title) }
                ul { @for item in items { li { (item.as_ref()) } } }
            }
        }
    }
}

fn status_badge(status: CheckStatus) -> Markup {
    match status {
        CheckStatus::Pass => badge(Tone::Good, "Pass"),
        // A payable seller need not reach any level, so only the verdict above is ever red.
        CheckStatus::Fail => badge(Tone::Plain, "Not met"),
        CheckStatus::NotMeasured => badge(Tone::Unknown, "Unknown"),
        CheckStatus::NotEvaluated => badge(Tone::Unknown, "Skipped"),
    }
}

fn visibility_badge(status: Visibility) -> Markup {
    match status {
        Visibility::Visible => badge(Tone::Good, "Visible"),
        Visibility::NotVisible => badge(Tone::Warn, "Not visible"),
        Visibility::NotMeasured => badge(Tone::Unknown, "Unknown"),
    }
}

fn outcome_words(outcome: RepoSourceOutcome) -> &'static str {
    match outcome {
        RepoSourceOutcome::Read => "read",
        RepoSourceOutcome::Partial => "partly read",
        RepoSourceOutcome::NotFound => "not found",
        RepoSourceOutcome::Moved => "moved",
        RepoSourceOutcome::Failed => "failed",
    }
}
