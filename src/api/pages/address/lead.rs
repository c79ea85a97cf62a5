//! What an address's page says first: a seller's verdict, a buyer's spending, or that it is no seller.

use maud::{Markup, html};

use crate::api::pages::widgets::{Tone, counted, sentence, usdc, verdict};
use crate::api::pages::wording;
use crate::payers::Profile;
use crate::payers::demand::Verdict;
use crate::payers::wallet::Wallet;
use crate::store::Role;

#[derive(Clone, Copy, PartialEq)]
pub enum Lead {
    Seller,
    Buyer,
    /// A router, a collector or an escrow. It handles other sellers' payments.
    Intermediary(Role),
}

impl Lead {
    pub fn of(profile: &Profile) -> Self {
        let (spent, earned) = (profile.wallet.spent, profile.wallet.earned);
        let mostly_buys = spent.count > earned.count && spent.units > earned.units;
        match profile.role {
            Some(role) if role != Role::FeeWallet => Self::Intermediary(role),
            // A ring's members buy from each other, and that must not push the warning down the page.
            _ if mostly_buys && profile.demand.verdict != Verdict::SelfDealt => Self::Buyer,
            _ => Self::Seller,
        }
    }
}

pub fn seller(profile: &Profile) -> Markup {
    let demand = &profile.demand;
    let (tone, title) = wording::demand(demand.verdict);
    // The window's own shortfall has a notice of its own.
    let reason = demand.reason.as_ref();
    let reason = reason.filter(|_| demand.window.shortfall().is_none());
    let meaning = html! {
        p { (sentence(&demand.verdict_meaning)) }
        @if profile.role == Some(Role::FeeWallet) {
            p { "This is a fee wallet: most of what it gets is a cut of other sellers' sales." }
        }
        @if let Some(reason) = reason {
            p { (sentence(reason)) @if profile.series.is_none() { " Choose a shorter window." } }
        }
    };
    verdict(tone, title, meaning)
}

pub fn buyer(wallet: &Wallet) -> Markup {
    let spent = wallet.spent;
    let meaning = html! {
        p {
            "It spent " @if !wallet.window.is_whole() { "at least " }
            (usdc(spent.units)) " USDC in " (counted(spent.count, "payment")) "."
        }
    };
    verdict(Tone::Plain, "Mostly a buyer", meaning)
}

pub fn intermediary(role: Role) -> Markup {
    let (title, job) = match role {
        Role::Collector => (
            "A collector",
            "moves buyers' deposits into a channel or an escrow",
        ),
        Role::Escrow => ("An escrow", "holds buyers' money until sellers claim it"),
        Role::Router | Role::FeeWallet => (
            "A router",
            "passes most payments on to other addresses at once",
        ),
    };
    let meaning = html! {
        p { "This address " (job) ". Those payments count for the sellers that receive them, so it has no seller's verdict here." }
        p { "That is no endorsement. If an endpoint asks you to pay this address, " a href="/" { "check the endpoint" } "." }
    };
    verdict(Tone::Plain, title, meaning)
}
