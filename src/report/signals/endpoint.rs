//! E000 to E005, and E008: the lint's verdict, and whether the payTo is the expected one.

use std::collections::HashSet;

use super::Severity::{Amber, Good, Info, Red};
use super::{Signal, signal};
use crate::report::discovery::PayToListing;
use crate::report::evidence::CheckEvidence;
use crate::report::lint::{EndpointPart, LintVerdict};
use crate::x402::{Entry, same_account};

pub fn signals(evidence: &CheckEvidence, part: &EndpointPart) -> Vec<Signal> {
    let mut signals = Vec::new();
    if !evidence.answers.is_reachable() {
        signals.push(signal(
            "E000",
            Info,
            "The URL gave no 402, so there are no terms to judge.",
        ));
    }
    let first = part.findings.first().map_or("", |finding| &finding.message);
    signals.push(match part.verdict {
        LintVerdict::Fail => signal(
            "E001",
            Red,
            format!("Lint errors: {}. {first}", part.counts.error),
        ),
        LintVerdict::Warn => signal(
            "E002",
            Amber,
            format!("Lint warnings: {}. {first}", part.counts.warn),
        ),
        LintVerdict::Ok => signal("E003", Good, "The unpaid 402 is well formed."),
    });
    if part.probes.well_known_payto == Some(PayToListing::Mismatch) {
        signals.push(signal(
            "E004",
            Amber,
            "A live payTo is not among the addresses in the host's discovery file.",
        ));
    }
    let entries = evidence.entries();
    if let Some(expected) = &evidence.request.pay_to
        && !entries.is_empty()
        && !entries
            .iter()
            .any(|entry| same_account(entry.pay_to(), expected))
    {
        signals.push(signal(
            "E005",
            Red,
            format!("The endpoint does not name the payTo that you expected, {expected}."),
        ));
    }
    let expected = evidence.request.pay_to.as_deref();
    signals.extend(expected.and_then(|expected| rival_entry(entries, expected)));
    signals
}

/// A client picks its entry by network and asset, and never by payee.
fn rival_entry(entries: &[Entry], expected: &str) -> Option<Signal> {
    let is_expected = |entry: &Entry| same_account(entry.pay_to(), expected);
    let market = |entry: &Entry| (entry.network().to_owned(), entry.asset().to_lowercase());
    let markets: HashSet<_> = entries
        .iter()
        .filter(|e| is_expected(e))
        .map(market)
        .collect();
    let is_rival = |entry| !is_expected(entry) && markets.contains(&market(entry));
    let index = entries.iter().position(is_rival)?;
    let text = format!(
        "accepts[{index}] pays another address than {expected}, on the same network and in \
         the same asset, so a client may not pay the one that you expected."
    );
    Some(signal("E008", Amber, text))
}
