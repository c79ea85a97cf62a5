//! `parts.endpoint`: would a stock x402 client be able to pay this? Pure.

mod directories;
mod entry;
mod files;
mod finding;
mod http;
mod resource;
mod terms;

use std::collections::BTreeSet;

use hyper::Method;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::discovery::PayToListing;
use super::endpoint::Probe;
use super::evidence::CheckEvidence;
use crate::net::FetchError;
use crate::x402::offer::Offer;
use crate::x402::{Carrier, Challenge, Entry, SellerText};
use finding::LintFindings;
pub use finding::{Finding, Level};

const SHOWN_FINDINGS: usize = 20;
const SHOWN_NAMES: usize = 16;
const MEANING: &str = "This judges the unpaid 402 and the discovery files only. It says \
    nothing of whether a payment settles or the goods arrive.";

#[derive(Debug, Serialize, ToSchema)]
pub struct EndpointPart {
    pub verdict: LintVerdict,
    verdict_meaning: &'static str,
    pub summary: Option<TermsSummary>,
    pub probes: Probes,
    pub counts: LintCounts,
    /// The first 20, worst first.
    pub findings: Vec<Finding>,
    directories: Vec<directories::DirectoryAdvice>,
    /// Of every finding, shown or not.
    #[serde(skip)]
    pub levels: BTreeSet<(Level, &'static str)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LintVerdict {
    Ok,
    Warn,
    Fail,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct LintCounts {
    pub error: usize,
    pub warn: usize,
    pub info: usize,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct TermsSummary {
    x402_version: Option<u64>,
    accepts: usize,
    prices: Vec<String>,
    extensions: Vec<SellerText>,
    method: String,
    challenge_in: Carrier,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Probes {
    #[serde(skip_serializing_if = "Option::is_none")]
    get: Option<ProbeResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    post: Option<ProbeResult>,
    well_known_x402: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    well_known_pay_tos: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub well_known_payto: Option<PayToListing>,
    llms_txt: Option<u16>,
    openapi_json: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    alt_auth: Option<Vec<SellerText>>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
enum ProbeResult {
    Answered {
        status: u16,
        ms: u64,
        redirects: usize,
    },
    Failed {
        error: String,
        ms: u64,
    },
}

/// The findings on one answer, without the host's files or a repeated request.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AnswerLint {
    pub verdict: LintVerdict,
    /// The first 20, worst first.
    pub findings: Vec<Finding>,
    /// Of every finding, shown or not.
    #[serde(skip)]
    pub levels: BTreeSet<(Level, &'static str)>,
}

impl AnswerLint {
    pub fn of(asked: &Url, probe: &Probe, other_method: Option<&Probe>, offer: &Offer) -> Self {
        let mut findings = lint_answer(asked, probe, offer);
        if let Some(other) = other_method {
            http::lint_unpaid_method(probe, other, false, &mut findings);
        }
        Self::sum_up(findings)
    }

    fn sum_up(LintFindings(mut findings): LintFindings) -> Self {
        let levels = findings.iter().map(|one| (one.severity, one.id)).collect();
        findings.sort_by_key(|finding| finding.severity);
        findings.truncate(SHOWN_FINDINGS);
        Self {
            verdict: match findings.first().map(|worst| worst.severity) {
                Some(Level::Error) => LintVerdict::Fail,
                Some(Level::Warn) => LintVerdict::Warn,
                _ => LintVerdict::Ok,
            },
            findings,
            levels,
        }
    }
}

fn lint_answer(asked: &Url, probe: &Probe, offer: &Offer) -> LintFindings {
    let mut findings = LintFindings::default();
    match &probe.outcome {
        Err(error) => {
            findings
                .error("X001", format!("There was no answer: {error}."))
                .fix(match error {
                    FetchError::Tls => "Serve a current certificate for this host name, with its intermediate certificates.",
                    _ => "Check the URL, and that the host is up and public.",
                });
        }
        Ok(response) => {
            http::lint(asked, probe, response, &mut findings);
            if probe.asks_for_payment() {
                terms::lint(asked, response, &probe.reading, offer, &mut findings);
            }
        }
    }
    findings
}

pub fn lint(evidence: &CheckEvidence) -> EndpointPart {
    let chosen = &evidence.answers.chosen;
    let mut findings = lint_answer(&evidence.request.url, chosen, &evidence.offer);
    if let Some(response) = chosen.response() {
        http::compare(evidence, response, &mut findings);
        files::lint(evidence, &mut findings);
    }
    let [error, warn, info] =
        [Level::Error, Level::Warn, Level::Info].map(|level| findings.count(level));
    let AnswerLint {
        verdict,
        findings,
        levels,
    } = AnswerLint::sum_up(findings);
    EndpointPart {
        verdict,
        levels,
        verdict_meaning: MEANING,
        summary: evidence
            .challenge()
            .map(|challenge| summarise(challenge, &evidence.answers.chosen.method)),
        probes: probes(evidence),
        counts: LintCounts { error, warn, info },
        findings,
        directories: directories::assess(evidence, error),
    }
}

pub fn extension_names(challenge: &Challenge) -> Vec<SellerText> {
    challenge
        .extension_names()
        .take(SHOWN_NAMES)
        .map(|name| SellerText::cut(name, 60))
        .collect()
}

fn summarise(challenge: &Challenge, method: &Method) -> TermsSummary {
    let prices = challenge
        .entries
        .iter()
        .filter_map(Entry::usdc_price)
        .take(SHOWN_NAMES);
    TermsSummary {
        x402_version: challenge.version(),
        accepts: challenge.entries.len(),
        prices: prices.map(|price| format!("{price} USDC")).collect(),
        extensions: extension_names(challenge),
        method: method.to_string(),
        challenge_in: challenge.carrier,
    }
}

fn probes(evidence: &CheckEvidence) -> Probes {
    let result = |probe: &Probe| match &probe.outcome {
        Ok(response) => ProbeResult::Answered {
            status: response.status.as_u16(),
            ms: probe.millis,
            redirects: response.redirects,
        },
        Err(error) => ProbeResult::Failed {
            error: error.to_string(),
            ms: probe.millis,
        },
    };
    let (site, entries) = (&evidence.site, evidence.entries());
    let listing = site.discovery.listing(entries);
    Probes {
        get: evidence.answers.by_method(&Method::GET).map(result),
        post: evidence.answers.by_method(&Method::POST).map(result),
        well_known_x402: site.discovery.probe.status(),
        well_known_pay_tos: listing.map(|_| site.discovery.shown_pay_tos(entries)),
        well_known_payto: listing,
        llms_txt: site.llms_txt.status(),
        openapi_json: site.openapi.status(),
        alt_auth: Some(files::other_ways_in(site)).filter(|names| !names.is_empty()),
    }
}
