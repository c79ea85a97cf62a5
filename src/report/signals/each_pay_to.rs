//! The payer signals of a seller with several payTos, and P017.

use super::Severity::Amber;
use super::{Signal, demand, payers, signal};
use crate::report::payers::{DemandPart, PayToPart};

/// `together` are the signals of all the payTos as one. None of their credit goes to each, but a
/// warning stands: only there does it show that one funds the buyers of another.
pub fn signals(parts: &[PayToPart], together: Vec<Signal>) -> Vec<Signal> {
    if parts.is_empty() {
        return together;
    }
    let mut signals = Vec::new();
    for part in parts {
        let own = payers::traffic(&part.payers, &part.demand).into_iter();
        let own = own.chain(payers::unread_sales(&part.payers, &part.demand));
        let own = own.chain(demand::signals(&part.demand));
        signals.extend(own.map(|found| Signal {
            text: format!("{:#x}: {}", part.address, found.text),
            ..found
        }));
    }
    for found in together {
        let is_said = |own: &Signal| (own.id, own.severity) == (found.id, found.severity);
        if found.id == "P005" {
            signals.push(found);
        } else if found.severity >= Amber && !signals.iter().any(is_said) {
            let text = format!("All payTos together: {}", found.text);
            signals.push(Signal { text, ..found });
        }
    }
    signals.extend(borrowed_customers(parts));
    signals
}

/// A stock client pays the first entry that it can.
fn borrowed_customers(parts: &[PayToPart]) -> Option<Signal> {
    let customers = |part: &PayToPart| match &part.demand {
        DemandPart::Demand(demand) => demand.figures.customers,
        DemandPart::Missing(_) => None,
    };
    let (first, later) = parts.split_first()?;
    let busy = later.iter().find(|part| customers(part) > Some(0))?;
    let text = format!(
        "The first payTo, {:#x}, which a stock client pays, has no outside customer that was \
         seen. Those of {:#x} are not its own: any seller can list any address.",
        first.address, busy.address
    );
    (customers(first) == Some(0)).then(|| signal("P017", Amber, text))
}
