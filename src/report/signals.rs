//! The signals of a report, from its parts. Pure, and in our own words only.

use serde::Serialize;
use utoipa::ToSchema;

use super::discovery::PayToListing;
use super::document::Parts;
use super::evidence::Evidence;
use super::identity::{Binding, FoundAgent, IdentityPart, Source};
use super::lint::{EndpointPart, LintVerdict};
use super::payers::{NoSummaryStatus, PayersOutcome, PayersPart};
use crate::payers::Summary;
use crate::x402::offers::{OfferVerdict, SignedOffers};
use crate::x402::same_account;
use Severity::{Amber, Good, Info, Red};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = SignalSeverity)]
pub enum Severity {
    Good,
    Info,
    Amber,
    Red,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = ReportSignal)]
pub struct Signal {
    pub id: &'static str,
    pub severity: Severity,
    part: &'static str,
    pub text: String,
}

pub(super) fn signal(id: &'static str, severity: Severity, text: impl Into<String>) -> Signal {
    let part = match id.chars().next() {
        Some('E') => "endpoint",
        Some('S') => "signed_offers",
        Some('I') => "erc8004",
        _ => "payers",
    };
    Signal {
        id,
        severity,
        part,
        text: text.into(),
    }
}

pub fn of(evidence: &Evidence, parts: &Parts) -> Vec<Signal> {
    let mut signals = endpoint(evidence, &parts.endpoint);
    if !evidence.entries().is_empty() {
        signals.extend(offers(&parts.signed_offers));
    }
    signals.extend(identity(&parts.erc8004));
    signals.extend(payers(&parts.payers));
    signals.extend(super::demand::signals(&parts.demand));
    signals.extend(parts.history.iter().flat_map(|history| history.signals()));
    signals
}

fn endpoint(evidence: &Evidence, part: &EndpointPart) -> Vec<Signal> {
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

fn offers(part: &SignedOffers) -> Option<Signal> {
    let with = |verdicts: &[OfferVerdict]| {
        part.results
            .iter()
            .find(|result| verdicts.contains(&result.verdict))
    };
    Some(
        if let Some(bad) = with(&[OfferVerdict::InvalidSignature, OfferVerdict::Rejected]) {
            signal(
                "S001",
                Red,
                format!("A signed offer does not hold. {}", bad.summary),
            )
        } else if with(&[OfferVerdict::ValidSignerUnproven]).is_some() {
            signal(
                "S003",
                Amber,
                "An offer is signed by a key that nothing ties to this host or its payTo.",
            )
        } else if part.offers_checked < part.offers_found {
            signal(
                "S003",
                Amber,
                format!(
                    "Only {} of {} offers were checked.",
                    part.offers_checked, part.offers_found
                ),
            )
        } else if part.offers_checked > 0 {
            signal(
                "S002",
                Good,
                "Every offer is signed by a key that speaks for this host or its payTo.",
            )
        } else if part.has_extension {
            return None;
        } else {
            signal("S000", Info, "The seller does not sign its offers.")
        },
    )
}

fn identity(part: &IdentityPart) -> Vec<Signal> {
    vec![match part {
        IdentityPart::Found(agent) => return found_agent(agent),
        IdentityPart::NonePublished { .. } => {
            signal("I000", Info, "The host publishes no ERC-8004 identity.")
        }
        IdentityPart::Error { detail } => {
            signal("I006", Info, format!("Identity was not checked: {detail}."))
        }
        IdentityPart::RpcError { row, detail } => {
            let severity = if row.source == Source::CallerSupplied {
                Amber
            } else {
                Info
            };
            signal(
                "I006",
                severity,
                format!("The registry could not be read for {}: {detail}.", row.id),
            )
        }
        IdentityPart::NotFound(row) => match row.source {
            Source::CallerSupplied => signal(
                "I004",
                Red,
                format!("You named {}, which does not exist.", row.id),
            ),
            Source::HostWellKnown => signal(
                "I005",
                Amber,
                format!("The host lists {}, which does not exist.", row.id),
            ),
        },
    }]
}

fn found_agent(agent: &FoundAgent) -> Vec<Signal> {
    let id = &agent.row.id;
    let (mismatch, unbound) = match agent.row.source {
        Source::CallerSupplied => (Red, Amber),
        Source::HostWellKnown => (Amber, Info),
    };
    let mut signals = Vec::new();
    if agent.wallet_matches_pay_to == Some(false) {
        signals.push(signal(
            "I001",
            mismatch,
            format!("Neither the wallet nor the owner of {id} is a live payTo."),
        ));
    }
    let meaning = agent.binding.meaning();
    if matches!(agent.binding, Binding::RegistrationOnly | Binding::None) {
        signals.push(signal(
            "I002",
            unbound,
            format!("The host does not vouch for {id}. {meaning}"),
        ));
    } else if agent.wallet_matches_pay_to == Some(true) {
        signals.push(signal(
            "I003",
            Good,
            format!("A live payTo is the wallet or owner of {id}. {meaning}"),
        ));
    }
    if let Some(cause) = &agent.registration_error {
        signals.push(signal(
            "I006",
            Info,
            format!("The registration of {id} was not read: {cause}."),
        ));
    }
    signals
}

fn payers(part: &PayersPart) -> Vec<Signal> {
    let unread = |cause: &str| {
        signal(
            "P004",
            Amber,
            format!("Payers were not fully read, so little is known of them: {cause}."),
        )
    };
    let mut signals = match &part.outcome {
        PayersOutcome::Missing(none) if none.status == NoSummaryStatus::Unread => {
            vec![unread(&none.detail)]
        }
        PayersOutcome::Missing(_) => Vec::new(),
        PayersOutcome::Summary(_) if part.unread_pay_tos > 0 => {
            vec![unread("the terms name more payTos than one summary takes")]
        }
        PayersOutcome::Summary(summary) => match summary.window.shortfall() {
            Some(cause) => vec![unread(&cause)],
            None => vec![Traffic::of(summary).signal()],
        },
    };
    if !part.not_measured.is_empty() {
        let scope = if signals.is_empty() {
            "this endpoint"
        } else {
            "some of the entries"
        };
        signals.push(signal(
            "P005",
            Info,
            format!(
                "Payers cannot be measured for {scope}: {}.",
                part.not_measured.join("; ")
            ),
        ));
    }
    signals
}

/// Real transfers only: a stranger can send dust, in anyone's name, for next to nothing.
struct Traffic {
    transfers: u64,
    from_itself: u64,
    /// Payers that are not the payTo, a sweeper, a broad payer or dust.
    has_chosen_buyer: bool,
    hours: f64,
}

impl Traffic {
    fn of(summary: &Summary) -> Self {
        let by_label = &summary.by_label;
        Self {
            transfers: summary.inbound.real_transfers,
            from_itself: summary.self_payments.transfers,
            has_chosen_buyer: by_label.repeat_or_narrow.transfers + by_label.unclassified.transfers
                > 0,
            hours: summary.window.approx_hours.0,
        }
    }

    fn signal(&self) -> Signal {
        let Self {
            transfers,
            from_itself,
            hours,
            ..
        } = *self;
        let counts = format!(
            "{transfers} real USDC transfers in {hours} hours, {from_itself} of them from itself"
        );
        if transfers == 0 {
            signal(
                "P000",
                Info,
                format!("The payTo got no real USDC transfer in the last {hours} hours."),
            )
        } else if !self.has_chosen_buyer && from_itself * 10 >= transfers {
            signal(
                "P001",
                Amber,
                format!("The payTo got {counts}, and any others from addresses that pay everyone."),
            )
        } else if from_itself * 2 > transfers {
            signal(
                "P002",
                Amber,
                format!("The payTo mostly pays itself: it got {counts}."),
            )
        } else {
            signal(
                "P003",
                Info,
                format!(
                    "The payTo got {counts}. They are the address's, and need not be for this endpoint."
                ),
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_seller_paying_itself_is_amber() {
        for (transfers, from_itself, has_chosen_buyer, expected) in [
            (0, 0, false, "P000"),
            (50, 0, false, "P003"),
            (11, 1, false, "P003"),
            (10, 1, false, "P001"),
            (10, 5, true, "P003"),
            (10, 6, true, "P002"),
        ] {
            let traffic = Traffic {
                transfers,
                from_itself,
                has_chosen_buyer,
                hours: 1.0,
            };
            assert_eq!(
                traffic.signal().id,
                expected,
                "{from_itself} of {transfers}"
            );
        }
    }
}
