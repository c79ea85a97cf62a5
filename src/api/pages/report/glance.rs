//! What a buyer must see first: each way to pay that a client might pick, and its payee's demand.

use maud::{Markup, html};

use super::card::account;
use crate::api::pages::widgets::{
    Tone, badge, counted, dollars, duration, fact, foreign, sentence, usdc,
};
use crate::api::pages::wording;
use crate::chain::Units;
use crate::report::overview::{PayeeDemand, WayToPay};
use crate::report::stored::{LiveEntry, StoredReport};
use crate::x402::{network, same_account};

/// The official clients pay no more than this unless they are told to.
const USUAL_LIMIT: Units = Units(1_000_000);

/// Nothing, if the endpoint gave no terms.
pub fn render(report: &StoredReport) -> Markup {
    let (live, ways) = (&report.parts.live_challenge, report.likely_ways_to_pay());
    let Some(first) = ways.first() else {
        return html! {};
    };
    let left_out = (live.accepts.len() - ways.len()) as u64;
    html! {
        section.card.glance aria-label="At a glance" {
            @if let Some(unlisted) = live.accepts_truncated {
                p.notice.warn {
                    "The seller has " (counted(unlisted, "more way")) " to pay than this report lists. "
                    "A client may pick one of those, with another price and payee."
                }
            }
            @if !first.is_pickable { small { "The official clients can pay none of these." } }
            @for alike in grouped(&ways) { (row(&alike)) }
            @if left_out > 0 {
                small { "Left out: " (counted(left_out, "way")) " to pay that no official client picks." }
            }
        }
    }
}

/// Sellers often repeat one price and payee on many networks. Those entries share a row.
fn grouped<'a>(ways: &'a [WayToPay<'a>]) -> Vec<Vec<&'a WayToPay<'a>>> {
    let mut groups: Vec<Vec<&WayToPay>> = Vec::new();
    for way in ways {
        match groups
            .iter_mut()
            .find(|group| are_alike(group[0].entry, way.entry))
        {
            Some(group) => group.push(way),
            None => groups.push(vec![way]),
        }
    }
    groups
}

fn are_alike(left: &LiveEntry, right: &LiveEntry) -> bool {
    same_account(left.pay_to.as_str(), right.pay_to.as_str())
        && left.amount.0 == right.amount.0
        && left.price == right.price
        && left.deposit_units == right.deposit_units
}

/// `docs/pages.md` promises the `data-` attributes to programs that read the page.
fn row(alike: &[&WayToPay]) -> Markup {
    let entry = alike[0].entry;
    let indexes = Vec::from_iter(alike.iter().map(|way| way.index.to_string()));
    let measured = alike
        .iter()
        .find(|way| !matches!(way.demand, PayeeDemand::NotMeasured(_)));
    html! {
        dl.way data-entries=(indexes.join(" ")) data-amount=(entry.amount.as_str()) data-pay-to=(entry.pay_to.as_str()) {
            (fact("Price", price(entry)))
            (fact("Network", networks(alike)))
            (account("Payee", &entry.pay_to))
            (fact("Demand", demand(measured.unwrap_or(&alike[0]).demand)))
        }
    }
}

/// Badges would crowd a list, so several networks are only named.
fn networks(alike: &[&WayToPay]) -> Markup {
    let mut ids = Vec::new();
    for way in alike {
        let id = network::normalise(way.entry.network.as_str());
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    if ids.len() == 1 {
        return network(alike[0].entry);
    }
    html! {
        @for (place, id) in ids.into_iter().enumerate() {
            @if place > 0 { ", " }
            @match network::title(id) { Some(title) => (title), None => (foreign(id)) }
            @if network::is_testnet(id) { " (test money)" }
        }
    }
}

fn demand(demand: PayeeDemand) -> Markup {
    html! {
        @match demand {
            PayeeDemand::Judged { verdict, customers } => {
                @let (tone, name) = wording::demand(verdict);
                (badge(tone, name))
                @if let Some(customers) = customers {
                    " " small {
                        (counted(customers.count, "customer")) " on Base in " (duration(customers.window_seconds))
                        @if let Some(backing) = customers.backing { ", with " (dollars(backing)) " of backing" }
                    }
                }
            },
            PayeeDemand::Unread => (badge(Tone::Warn, "Not read")),
            PayeeDemand::NotMeasured(why) => { (badge(Tone::Unknown, "Not measured")) " " small { (sentence(why)) } },
        }
    }
}

/// A report states a price only if the token is USDC.
fn units(entry: &LiveEntry) -> Option<Units> {
    entry.price.as_ref()?;
    entry.amount.0.clone()?.try_into().ok()
}

pub fn price(entry: &LiveEntry) -> Markup {
    html! {
        @match (&entry.price, &entry.amount.0) {
            (Some(price), _) => {
                @let units = units(entry);
                strong.figure { (units.map_or(price.clone(), |units| usdc(units) + " USDC")) }
                @if units.is_none_or(|units| units > USUAL_LIMIT) {
                    " " (badge(Tone::Warn, "High for one call"))
                }
                @if let Some(deposit) = entry.deposit_units {
                    small { "A client first deposits " strong { (usdc(deposit)) " USDC" } "." }
                }
            },
            (None, Some(amount)) => {
                (badge(Tone::Warn, "Not known in USDC"))
                small { "The seller asks for " (foreign(amount)) " units of its token." }
            },
            (None, None) => (badge(Tone::Bad, "None named")),
        }
    }
}

pub fn network(entry: &LiveEntry) -> Markup {
    let id = network::normalise(entry.network.as_str());
    html! {
        @match network::title(id) {
            Some(title) => (title),
            None => { (foreign(id)) " " (badge(Tone::Unknown, "Not known here")) },
        }
        @if network::is_testnet(id) { " " (badge(Tone::Warn, "Test money")) }
    }
}
