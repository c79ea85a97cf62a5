//! P000 to P005: who sent to the payTo, or why that is not known.

use super::Severity::{Amber, Info};
use super::{Signal, signal};
use crate::payers::Summary;
use crate::report::payers::{DemandPart, PayersOutcome, PayersPart};

pub fn signals(part: &PayersPart, demand: &DemandPart) -> Vec<Signal> {
    let mut signals = match &part.outcome {
        _ if part.unread_pay_tos > 0 => {
            vec![unread("the terms name more payTos than one report takes")]
        }
        outcome => Vec::from_iter(traffic(outcome, demand)),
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

pub fn traffic(outcome: &PayersOutcome, demand: &DemandPart) -> Option<Signal> {
    match outcome {
        PayersOutcome::Missing(none) => none.unread().map(unread),
        PayersOutcome::Summary(summary) => Some(match summary.window.shortfall() {
            Some(cause) => unread(&cause),
            None => InboundTraffic::of(summary, demand).signal(),
        }),
    }
}

/// Payments through a channel or an escrow have no summary, so unread blocks are taken from the
/// demand part.
pub fn unread_sales(outcome: &PayersOutcome, demand: &DemandPart) -> Option<Signal> {
    match (traffic(outcome, demand), demand) {
        (Some(_), _) => None,
        (None, DemandPart::Missing(none)) => none.unread().map(unread),
        (None, DemandPart::Demand(demand)) => Some(unread(&demand.window.shortfall()?)),
    }
}

fn unread(cause: &str) -> Signal {
    let text = format!("Payers were not fully read, so little is known of them: {cause}.");
    signal("P004", Amber, text)
}

/// Real transfers only: a stranger can send dust, in anyone's name, for next to nothing.
struct InboundTraffic {
    transfers: u64,
    from_itself: u64,
    /// Payers that are not the payTo, a sweeper, a broad payer or dust.
    has_chosen_buyer: bool,
    /// Its demand has weighed its own money against real trade by value, which a count of
    /// transfers must not overrule.
    has_trade: bool,
    hours: f64,
}

impl InboundTraffic {
    fn of(summary: &Summary, demand: &DemandPart) -> Self {
        let by_label = &summary.by_label;
        Self {
            transfers: summary.inbound.real_transfers,
            from_itself: summary.self_payments.transfers,
            has_chosen_buyer: by_label.repeat_or_narrow.transfers + by_label.unclassified.transfers
                > 0,
            has_trade: matches!(demand, DemandPart::Demand(demand) if demand.verdict.finds_trade()),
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
        let severity = if self.has_trade { Info } else { Amber };
        if transfers == 0 {
            signal(
                "P000",
                Info,
                format!("The payTo got no real USDC transfer in the last {hours} hours."),
            )
        } else if !self.has_chosen_buyer && from_itself * 10 >= transfers {
            signal(
                "P001",
                severity,
                format!("The payTo got {counts}, and any others from addresses that pay everyone."),
            )
        } else if from_itself * 2 > transfers {
            signal(
                "P002",
                severity,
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
            let traffic = InboundTraffic {
                transfers,
                from_itself,
                has_chosen_buyer,
                has_trade: false,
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
