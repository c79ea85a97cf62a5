//! Whether the x402 directories are likely to list the endpoint. Advice only: no signal reads it.

use hyper::Method;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::resource::MAX_DESCRIPTION_CHARS;
use crate::net::{host_of, is_within};
use crate::report::evidence::CheckEvidence;
use crate::x402::{Carrier, Challenge};

const SOURCE: &str = "its rules as the hosted ColdRead service recorded them in October 2026";
const TUNNELS: &[&str] = &[
    "ngrok.io",
    "ngrok.app",
    "ngrok-free.app",
    "ngrok-free.dev",
    "trycloudflare.com",
    "loca.lt",
];

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Directory)]
pub struct DirectoryAdvice {
    directory: &'static str,
    status: DirectoryStatus,
    checks: Vec<DirectoryCheck>,
    source: &'static str,
    note: &'static str,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum DirectoryStatus {
    Ready,
    NotReady,
    NeedsPayment,
}

#[derive(Debug, Serialize, ToSchema)]
struct DirectoryCheck {
    /// Null if it was not tried.
    ok: Option<bool>,
    text: &'static str,
}

fn check(ok: impl Into<Option<bool>>, text: &'static str) -> DirectoryCheck {
    DirectoryCheck {
        ok: ok.into(),
        text,
    }
}

fn directory(
    name: &'static str,
    at_best: DirectoryStatus,
    note: &'static str,
    checks: Vec<DirectoryCheck>,
) -> DirectoryAdvice {
    let passes = checks.iter().all(|check| check.ok == Some(true));
    let status = if passes {
        at_best
    } else {
        DirectoryStatus::NotReady
    };
    DirectoryAdvice {
        directory: name,
        status,
        checks,
        source: SOURCE,
        note,
    }
}

pub fn assess(evidence: &CheckEvidence, lint_errors: usize) -> Vec<DirectoryAdvice> {
    let (url, challenge) = (&evidence.request.url, evidence.challenge());
    let get_status = evidence
        .answers
        .by_method(&Method::GET)
        .map(|probe| probe.status());
    let has_terms = !evidence.entries().is_empty();
    let is_v2 = has_terms && challenge.and_then(Challenge::version) == Some(2);
    let bazaar = challenge.map_or(&Value::Null, |challenge| challenge.extension("bazaar"));
    let has_input = !bazaar["info"]["input"].is_null();
    let operation = evidence
        .site
        .operation(url.path(), &evidence.answers.chosen.method)
        .unwrap_or(&Value::Null);
    let is_listed = !operation["x-payment-info"].is_null();
    let description =
        challenge.and_then(|challenge| challenge.raw["resource"]["description"].as_str());

    vec![
        directory(
            "x402dash",
            DirectoryStatus::Ready,
            "It probes with GET, so a POST route must answer an unpaid GET with the same 402.",
            vec![
                check(
                    get_status.map(|status| status == Some(402)),
                    "an unpaid GET gets a 402",
                ),
                check(has_terms, "the 402 lists a way to pay"),
            ],
        ),
        DirectoryAdvice {
            source: "the specification in @agentcash/discovery 1.7.5",
            ..directory(
                "x402scan",
                DirectoryStatus::Ready,
                "It looks only in /openapi.json, and no longer reads /.well-known/x402.",
                vec![
                    check(is_v2, "the terms are version 2"),
                    check(is_listed, "the route has x-payment-info in /openapi.json"),
                    check(
                        has_input || !operation["requestBody"].is_null(),
                        "its input is described, in bazaar or OpenAPI",
                    ),
                ],
            )
        },
        directory(
            "the402",
            DirectoryStatus::Ready,
            "It runs a validator of its own, which may find more.",
            vec![
                check(is_v2, "the terms are version 2"),
                check(lint_errors == 0, "there is no lint error"),
                check(
                    challenge.is_some_and(|challenge| challenge.carrier == Carrier::Header),
                    "the terms are in the header",
                ),
            ],
        ),
        directory(
            "Bazaar (CDP / PayAI)",
            DirectoryStatus::NeedsPayment,
            "A route is listed once a payment to it has settled through that facilitator.",
            vec![
                check(
                    has_input && !bazaar["info"]["output"].is_null(),
                    "the bazaar extension has an example input and output",
                ),
                check(
                    !bazaar["schema"].is_null(),
                    "the bazaar extension has a schema",
                ),
                check(
                    description.is_some_and(|text| {
                        (1..=MAX_DESCRIPTION_CHARS).contains(&text.chars().count())
                    }),
                    "the description has 1 to 500 characters",
                ),
                check(
                    !TUNNELS.iter().any(|tunnel| is_within(host_of(url), tunnel)),
                    "the host is not a tunnel",
                ),
                check(url.scheme() == "https", "it is served over https"),
                check(
                    get_status.map(|status| matches!(status, Some(402 | 405))),
                    "a GET health probe gets 402 or 405",
                ),
            ],
        ),
    ]
}
