//! The files that let buyers and directories find an endpoint.

use serde_json::Value;

use super::finding::LintFindings;
use crate::net::FetchError;
use crate::report::discovery::{self, DiscoveryStatus, PayToListing};
use crate::report::endpoint::Probe;
use crate::report::evidence::{CheckEvidence, SiteFiles};
use crate::x402::SellerText;

const SHORTEST_FILE: usize = 21;
const SHOWN_ALTERNATIVES: usize = 6;
const ALTERNATIVE_KEYS: &[&str] = &[
    "auth",
    "authentication",
    "altauth",
    "apikey",
    "apikeys",
    "credits",
    "prepaid",
    "alternateauth",
    "alternateauths",
    "alternatepayment",
    "alternatepayments",
];

pub fn lint(evidence: &CheckEvidence, out: &mut LintFindings) {
    let site = &evidence.site;
    if !evidence.entries().is_empty() {
        lint_discovery(evidence, out);
    }
    if let Some(message) = lack_of("/llms.txt", &site.llms_txt) {
        out.info("X011", message)
            .fix("Describe the service there, in plain text, for agents.")
            .at("/llms.txt");
    }
    if let Some(message) = lack_of("/openapi.json", &site.openapi) {
        out.info("X012", message)
            .fix("Publish an OpenAPI document there.")
            .at("/openapi.json");
    }
    if !other_ways_in(site).is_empty() {
        out.info(
            "X014",
            "The host also takes keys or credit, so payments on the chain may understate its use.",
        )
        .fix("Nothing is wrong.");
    }
}

fn lint_discovery(evidence: &CheckEvidence, out: &mut LintFindings) {
    const LIST_THEM: &str = "List every live payTo in the discovery file.";
    let (file, entries) = (&evidence.site.discovery, evidence.entries());
    let is_live = |address| {
        entries
            .iter()
            .any(|entry| entry.evm_pay_to() == Some(address))
    };
    let finding = match file.listing(entries) {
        None if file.status == DiscoveryStatus::Absent => out
            .info("X010", "There is no discovery file.")
            .fix("List your payees there, for buyers to compare. Directories read /openapi.json."),
        None => out
            .info("X010", "The discovery file could not be read.")
            .fix("Serve it as JSON of at most 256 KiB, with status 200."),
        Some(PayToListing::NoAddress) => out
            .info(
                "X010",
                "The discovery file lists no payTo to compare with the live one.",
            )
            .fix(LIST_THEM),
        Some(PayToListing::Mismatch) => out
            .warn(
                "X010",
                "The discovery file lists addresses, and a live payTo is not among them.",
            )
            .fix(LIST_THEM),
        Some(PayToListing::Match) if file.pay_tos(entries).into_iter().all(is_live) => return,
        Some(PayToListing::Match) => out
            .info(
                "X010",
                "The discovery file lists more addresses than this route uses.",
            )
            .fix("Remove any that are no longer yours."),
    };
    finding.at(discovery::PATH);
}

/// What to say of a file that the host should serve, unless it does.
fn lack_of(path: &str, probe: &Probe) -> Option<String> {
    let missing = || Some(format!("No {path} was found."));
    let unread = |error: FetchError| Some(format!("{path} could not be read: {error}."));
    let response = match &probe.outcome {
        Ok(response) if response.is_absent() => return missing(),
        Ok(response) => response,
        Err(error) => return unread(*error),
    };
    match response.file() {
        Ok(body) if body.len() < SHORTEST_FILE => missing(),
        Ok(_) | Err(FetchError::BodyTooLarge(_)) if response.is_html() => missing(),
        Ok(_) | Err(FetchError::BodyTooLarge(_)) => None,
        Err(error) => unread(error),
    }
}

/// Names of the ways to get access without x402.
pub fn other_ways_in(site: &SiteFiles) -> Vec<SellerText> {
    let schemes =
        members(&site.openapi_json["components"]["securitySchemes"]).filter(|(name, scheme)| {
            let text = format!("{name} {scheme}").to_lowercase();
            !["x402", "payment-signature", "x-payment"]
                .iter()
                .any(|mark| text.contains(mark))
        });
    let keys = members(&site.discovery.json).filter(|(key, _)| {
        ALTERNATIVE_KEYS.contains(&key.to_lowercase().replace('_', "").as_str())
    });
    schemes
        .chain(keys)
        .take(SHOWN_ALTERNATIVES)
        .map(|(name, _)| SellerText::cut(name, 60))
        .collect()
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
