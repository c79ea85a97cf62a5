//! E000 to E005: the lint's verdict, and whether the payTo is the expected one.

use super::Severity::{Amber, Good, Info, Red};
use super::{Signal, signal};
use crate::report::discovery::PayToListing;
use crate::report::evidence::Evidence;
use crate::report::lint::{EndpointPart, LintVerdict};
use crate::x402::same_account;

pub fn signals(evidence: &Evidence, part: &EndpointPart) -> Vec<Signal> {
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
    signals
}
