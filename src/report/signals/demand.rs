//! P010 to P015, P018 and P019: whether the payTo has buyers other than itself.

use super::Severity::{Amber, Info};
use super::{Signal, signal};
use crate::payers::demand::Verdict;
use crate::report::payers::{DemandPart, PayToPart};
use crate::util::words::counted;

pub fn signals(part: &DemandPart) -> Vec<Signal> {
    let not_judged =
        |severity, why: &str| signal("P015", severity, format!("Demand was not judged: {why}."));
    let demand = match part {
        DemandPart::Demand(demand) => demand,
        DemandPart::Missing(none) => {
            return Vec::from_iter(none.unread().map(|why| not_judged(Info, why)));
        }
    };
    let found = |id, severity| {
        let hours = demand.window.approx_hours.0;
        let text = format!("The payTo's last {hours} hours: {}", demand.verdict_meaning);
        Some(signal(id, severity, text))
    };
    let mut signals = Vec::from_iter(match demand.verdict {
        Verdict::SelfDealt => found("P010", Amber),
        Verdict::Mixed => found("P018", Info),
        Verdict::FundingUnseen => found("P019", Info),
        Verdict::NoOutsideBuyers => found("P011", Info),
        Verdict::Concentrated => found("P012", Info),
        Verdict::OutsideDemand => found("P013", Info),
        Verdict::NoPayments | Verdict::TooLittleEvidence | Verdict::Incomplete => None,
    });
    if let Some(bait) = demand.figures.lookalikes.filter(|bait| bait.count > 0) {
        let text = format!(
            "The payTo got transfers from {} that {} like it, or like an address that it deals with. \
             Never copy an address from its transfer history.",
            counted(bait.senders, "sender"),
            if bait.senders == 1 { "looks" } else { "look" }
        );
        signals.push(signal("P014", Info, text));
    }
    signals.extend(match demand.reason.as_deref() {
        // A seller that funds its own buyers looks the same until the funding is read, so this is
        // amber.
        Some(why) if demand.awaits_funding() => Some(not_judged(Amber, why)),
        Some(why) => Some(not_judged(Info, why)),
        None => demand.unread().map(|why| not_judged(Info, why)),
    });
    signals
}

/// Such a payTo is in the report only if it is a ring's, or if the index could not rule that out.
pub fn of_other_pay_to(part: &PayToPart) -> Signal {
    let (id, finding) = match (&part.demand, part.unread()) {
        (DemandPart::Demand(demand), None) => ("P010", demand.verdict_meaning.to_string()),
        (_, why) => (
            "P015",
            format!("It was not judged: {}.", why.unwrap_or_default()),
        ),
    };
    let text = format!(
        "{:#x} is the same party on every EVM chain, so its demand on Base counts here. {finding}",
        part.address
    );
    signal(id, Amber, text)
}
