//! Funding trails as trees: each funder above the wallets that it funded, down to the buyers.

use std::cmp::Reverse;

use alloy::primitives::Address;
use maud::{Markup, html};

use super::{buyers, transaction};
use crate::api::pages::widgets::{self, count, counted, usdc};
use crate::chain::Units;
use crate::payers::demand::{BuyerRow, Demand, Standing, TrailEntry, Verdict};

/// Further branches at one level are folded away.
const OPEN_BRANCHES: usize = 6;

struct TrailNode<'a> {
    address: Address,
    /// What the wallet above sent it.
    funding: Option<&'a TrailEntry>,
    buyer: Option<&'a BuyerRow>,
    /// The payments of every buyer at or below it.
    payments: u64,
    funded: Vec<TrailNode<'a>>,
}

/// The wallets that a verdict of self-dealing would rest on. Nothing, if there are none.
pub fn own_money(subject: Address, demand: &Demand) -> Markup {
    let own = demand
        .money
        .as_ref()
        .and_then(|money| money.own_buyers.as_ref());
    let Some(own) = own.filter(|own| !own.is_empty()) else {
        return html! {};
    };
    html! {
        section.card #own-money {
            h2 { "Paid with its own money" }
            p.muted {
                "The " (counted(own.len() as u64, "buyer")) " with the most of this address's money, and how it "
                "reached them, before or after they paid. Each amount links to its last transfer on Basescan."
            }
            (forest(subject, own.iter(), demand))
        }
    }
}

/// The trails of the leading buyers that [`own_money`] does not show.
pub fn of_the_others(subject: Address, demand: &Demand) -> Markup {
    let buyers = demand.figures.buyers.as_deref().unwrap_or_default();
    let is_other = |buyer: &&BuyerRow| match buyer.own_units {
        Some(own) => own == Units(0) || buyer.standing == Standing::SameFunder,
        None => true,
    };
    let others = Vec::from_iter(buyers.iter().filter(is_other));
    if others.is_empty() {
        return html! {};
    }
    let with_trail = Vec::from_iter(others.iter().copied().filter(|b| !b.trail.is_empty()));
    let scope = match demand.figures.buyers_truncated {
        _ if others.len() < buyers.len() => "its other leading buyers".to_owned(),
        Some(1..) => format!("the {} buyers with the most payments", count(buyers.len())),
        _ => "its buyers".to_owned(),
    };
    html! {
        @if demand.window.lacks_others {
            section.card {
                h2 { "Funding trails" }
                p { "The transfers that would show a trail have not all been read yet." }
            }
        } @else if !with_trail.is_empty() {
            section.card {
                h2 { "Funding trails" }
                p.muted { "Where the money of " (scope) " came from. Each amount links to its last transfer on Basescan." }
                (forest(subject, with_trail.into_iter(), demand))
            }
        } @else if demand.verdict != Verdict::SelfDealt {
            section.card {
                h2 { "Funding trails" }
                p {
                    "No trail was found for " (scope) ". There is none if money came from a hub such as an exchange, "
                    "from many wallets, or from before block " (count(demand.history_from_block))
                    ", where the search ends."
                }
            }
        }
    }
}

fn forest<'a>(
    subject: Address,
    buyers: impl Iterator<Item = &'a BuyerRow>,
    demand: &Demand,
) -> Markup {
    let mut roots = Vec::new();
    buyers.for_each(|buyer| add(&mut roots, buyer));
    roots.sort_by_key(|root| Reverse((root.address == subject, root.payments)));
    html! { ul.graph { (branches(&roots, subject, demand)) } }
}

/// A trail runs from the buyer upward; the tree is entered from the top.
fn add<'a>(roots: &mut Vec<TrailNode<'a>>, buyer: &'a BuyerRow) {
    let downward = buyer.trail.iter().rev();
    let wallets = downward.clone().map(|entry| entry.funder);
    let fundings = [None].into_iter().chain(downward.map(Some));
    let mut level = roots;
    for (address, funding) in wallets.chain([buyer.address]).zip(fundings) {
        let known = level.iter().position(|node| node.address == address);
        let node = match known {
            Some(place) => &mut level[place],
            None => level.push_mut(TrailNode {
                address,
                funding,
                buyer: None,
                payments: 0,
                funded: Vec::new(),
            }),
        };
        node.payments += buyer.payments;
        if address == buyer.address {
            node.buyer = Some(buyer);
        }
        level = &mut node.funded;
    }
}

fn branches(nodes: &[TrailNode], subject: Address, demand: &Demand) -> Markup {
    let (open, folded) = nodes.split_at(nodes.len().min(OPEN_BRANCHES));
    html! {
        @for node in open { (branch(node, subject, demand)) }
        @if !folded.is_empty() {
            li { details {
                summary.node { (counted(folded.len() as u64, "more wallet")) }
                ul { @for node in folded { (branch(node, subject, demand)) } }
            } }
        }
    }
}

fn branch(node: &TrailNode, subject: Address, demand: &Demand) -> Markup {
    let is_subject = node.address == subject;
    html! {
        li {
            div.node.subject[is_subject] {
                (widgets::address(node.address))
                @if is_subject { strong { "This address" } }
                @if let Some(funding) = node.funding {
                    (transaction(funding.tx, &format!("got {} USDC", usdc(funding.units))))
                    @if funding.router.is_some() { span.muted { "through a router" } }
                }
                @if let Some(buyer) = node.buyer {
                    span { "paid " (usdc(buyer.units)) " here" }
                    span { (buyers::standing(demand.standing_of(buyer))) }
                }
            }
            @if !node.funded.is_empty() { ul { (branches(&node.funded, subject, demand)) } }
        }
    }
}
