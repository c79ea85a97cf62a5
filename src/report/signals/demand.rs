//! P010 to P015: whether the payTo has buyers other than itself.

use super::Severity::{Amber, Info};
use super::{Signal, signal};
use crate::payers::demand::{Demand, Verdict};
use crate::report::payers::DemandPart;

/// With this many outside payments, and a tenth of the value, self-dealing is no longer amber.
const REDEEMING_PAYMENTS: u64 = 25;

pub fn signals(part: &DemandPart) -> Vec<Signal> {
    let incomplete = |why: &str| signal("P015", Info, format!("Demand was not judged: {why}."));
    let demand = match part {
        DemandPart::Demand(demand) => demand,
        DemandPart::Missing(none) => return Vec::from_iter(none.unread().map(incomplete)),
    };
    let found = |id, severity| {
        let hours = demand.window.approx_hours.0;
        let text = format!("The payTo's last {hours} hours: {}", demand.verdict_meaning);
        Some(signal(id, severity, text))
    };
    let mut signals = Vec::from_iter(match demand.verdict {
        Verdict::SelfDealt if has_real_trade(demand) => found("P010", Info),
        Verdict::SelfDealt => found("P010", Amber),
        Verdict::NoOutsideBuyers => found("P011", Info),
        Verdict::Concentrated => found("P012", Info),
        Verdict::OutsideDemand => found("P013", Info),
        Verdict::NoPayments | Verdict::TooLittleEvidence | Verdict::Incomplete => None,
    });
    if let Some(bait) = demand.figures.lookalikes.filter(|bait| bait.count > 0) {
        let text = format!(
            "{} sender(s) look like the payTo or an address that it deals with. \
             Never copy an address from its transfer history.",
            bait.senders
        );
        signals.push(signal("P014", Info, text));
    }
    signals.extend(demand.reason.as_deref().map(incomplete));
    signals
}

fn has_real_trade(demand: &Demand) -> bool {
    let figures = demand.figures.by_standing.zip(demand.figures.payments);
    figures.is_some_and(|(by_standing, all)| {
        let (payments, units) = by_standing.outside();
        payments >= REDEEMING_PAYMENTS && units.0.saturating_mul(10) >= all.units.0
    })
}
