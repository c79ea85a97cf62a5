//! I000 to I006. An agent that the caller named is judged harder than one that the host lists.

use super::Severity::{Amber, Good, Info, Red};
use super::{Signal, signal};
use crate::report::identity::{Binding, FoundAgent, IdentityPart, Source};

pub fn signals(part: &IdentityPart) -> Vec<Signal> {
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
