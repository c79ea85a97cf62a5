//! The signals of a report, from its parts. Pure, and in our own words only.

mod demand;
mod each_pay_to;
mod endpoint;
mod history;
mod identity;
mod offers;
mod payers;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::offers::signals as offers_signal;
use super::evidence::CheckEvidence;
use super::parts::Parts;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = SignalSeverity)]
pub enum Severity {
    Good,
    Info,
    Amber,
    Red,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = ReportSignal)]
pub struct Signal {
    pub id: &'static str,
    pub severity: Severity,
    part: &'static str,
    pub text: String,
}

fn signal(id: &'static str, severity: Severity, text: impl Into<String>) -> Signal {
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

pub fn of(evidence: &CheckEvidence, parts: &Parts) -> Vec<Signal> {
    let mut signals = endpoint::signals(evidence, &parts.endpoint);
    if !evidence.entries().is_empty() {
        signals.extend(offers::signals(&parts.signed_offers));
    }
    signals.extend(identity::signals(&parts.erc8004));
    let mut together = payers::signals(&parts.payers, &parts.demand);
    together.extend(payers::unread_sales(&parts.payers.outcome, &parts.demand));
    together.extend(demand::signals(&parts.demand));
    signals.extend(each_pay_to::signals(&parts.pay_tos, together));
    signals.extend(parts.other_pay_tos.iter().map(demand::of_other_pay_to));
    signals.extend(parts.history.iter().flat_map(history::signals));
    signals
}
