//! The ways to pay an endpoint, cut down to what the directory keeps.

use std::collections::BTreeSet;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::proof::PayToProof;
use crate::chain::Units;
use crate::report::terms::TOLERANCE_BPS;
use crate::x402::network::{self, Family};
use crate::x402::offer::{Offer, PaymentOption};

const MOST_WAYS: usize = 32;
/// What a listing stores of its ways, as JSON. The wordiest real one, with 23 ways, fits.
const MOST_STORED_BYTES: usize = 5000;
/// A listing that names more is not rated.
pub const MOST_PAYEES: usize = 8;
const LONGEST_NAME: usize = 100;
/// Stored in place of a payTo that is new for each request, if it is not the main way's.
pub const ROTATING: &str = "rotating";

/// Its names hold only letters, digits and `:_-`, so they are inert in any sentence or chat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListedWay {
    pub scheme: String,
    pub network: String,
    pub asset: String,
    pub units: Option<Units>,
    pub pay_to: String,
    pub is_usdc: bool,
    /// Whether the index shows who buys this way.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_counted: bool,
    /// Whether stock clients pass over it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_skipped: bool,
    #[serde(default, skip_serializing_if = "PayToProof::is_none")]
    pub proof: PayToProof,
}

/// In the seller's order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListedWays(pub Vec<ListedWay>);

impl ListedWay {
    /// `None` if it names no network or no payTo.
    pub fn of(option: &PaymentOption) -> Option<Self> {
        let entry = &option.entry;
        let asset = option.asset.as_ref().map(ToString::to_string);
        let way = Self {
            scheme: inert(entry.scheme()),
            network: inert(option.network()),
            asset: asset.unwrap_or_else(|| inert(entry.asset())),
            units: option.price.map(Units::saturating_from),
            pay_to: inert(&entry.pay_to_key()),
            is_usdc: option.usdc.is_some(),
            is_counted: option.indexed_payee().is_ok(),
            is_skipped: !option.is_pickable,
            proof: PayToProof::None,
        };
        (!way.network.is_empty() && !way.pay_to.is_empty()).then_some(way)
    }

    pub fn rotates(&self) -> bool {
        self.pay_to == ROTATING
    }

    pub fn is_on_an_evm_mainnet(&self) -> bool {
        Family::of(&self.network) == Family::Evm && !network::is_testnet(&self.network)
    }

    pub fn has_an_evm_address(&self) -> bool {
        network::evm_address(&self.pay_to).is_some()
    }

    /// A sort key. A stock client is likelier to pay real money by a way that sorts lower.
    fn remoteness(&self) -> (bool, bool) {
        (self.is_skipped, network::is_testnet(&self.network))
    }

    /// A sort key. A way sorts lower if more is known about it.
    fn obscurity(&self) -> (bool, bool, bool) {
        (
            !self.is_counted,
            !self.is_usdc,
            self.network != network::BASE,
        )
    }

    fn stored_bytes(&self) -> usize {
        serde_json::to_string(self).map_or(0, |text| text.len() + 1)
    }

    pub fn usdc(&self) -> Option<Units> {
        self.units.filter(|_| self.is_usdc)
    }

    /// Such as `0.01 USDC on Base`.
    fn price_in_words(&self) -> String {
        let amount = match (self.usdc(), self.units) {
            (Some(usdc), _) => format!("{usdc} USDC"),
            (None, Some(units)) => format!("{} units of {}", units.0, self.asset),
            (None, None) => "no readable price".to_owned(),
        };
        format!("{amount} on {}", network_name(&self.network))
    }

    fn costs_about_the_same(&self, other: &Self) -> bool {
        let is_close = match (self.units, other.units) {
            (Some(Units(old)), Some(Units(new))) => {
                old.abs_diff(new).saturating_mul(10_000) <= old.saturating_mul(TOLERANCE_BPS.into())
            }
            (old, new) => old == new,
        };
        is_close && (&self.network, &self.asset) == (&other.network, &other.asset)
    }
}

impl ListedWays {
    pub fn of(offer: &Offer) -> Self {
        Self::new(offer.options.iter().filter_map(ListedWay::of).collect())
    }

    pub fn new(ways: Vec<ListedWay>) -> Self {
        Self(ways).trimmed(|_| 1, MOST_WAYS)
    }

    /// As much as a listing may store.
    pub fn within_budget(self) -> Self {
        self.trimmed(ListedWay::stored_bytes, MOST_STORED_BYTES)
    }

    /// Keeps a way for each payee before any other, so that padding cannot hide one.
    fn trimmed(self, cost: fn(&ListedWay) -> usize, budget: usize) -> Self {
        let payees = self.payees();
        let mut left = budget.saturating_sub(payees.iter().map(|way| cost(way)).sum());
        let kept = self.0.iter().filter(|way| {
            if payees.iter().any(|payee| std::ptr::eq(*payee, *way)) {
                return true;
            }
            let rest = left.checked_sub(cost(way));
            left = rest.unwrap_or(0);
            rest.is_some()
        });
        Self(kept.cloned().collect())
    }

    pub fn stored_bytes(&self) -> usize {
        self.0.iter().map(ListedWay::stored_bytes).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that a stock client might pay real money by or, if there is none, the nearest to that.
    fn payable(&self) -> impl Iterator<Item = &ListedWay> {
        let nearest = self.0.iter().map(ListedWay::remoteness).min();
        self.0
            .iter()
            .filter(move |way| Some(way.remoteness()) == nearest)
    }

    /// The first payable way of those that most is known about.
    pub fn main(&self) -> Option<&ListedWay> {
        self.payable().min_by_key(|way| way.obscurity())
    }

    /// One way for each address that the listing is rated by, up to one more than [`MOST_PAYEES`].
    ///
    /// An address outside the EVM is left out if there is another. A seller cannot use its EVM
    /// address there, so naming a second one is no sign of weakness.
    pub fn payees(&self) -> Vec<&ListedWay> {
        let mut payable = Vec::from_iter(self.payable().filter(|way| way.is_on_an_evm_mainnet()));
        payable.sort_by_key(|way| way.obscurity());
        let mut seen = BTreeSet::new();
        payable.retain(|way| seen.insert(&way.pay_to));
        payable.truncate(MOST_PAYEES + 1);
        match payable.is_empty() {
            true => Vec::from_iter(self.main()),
            false => payable,
        }
    }

    /// The networks on which a client might pay an address that [`Self::payees`] leaves out.
    pub fn unrated_networks(&self) -> Vec<String> {
        let payees = self.payees();
        let is_unrated = |way: &&ListedWay| payees.iter().all(|payee| payee.pay_to != way.pay_to);
        let networks = self
            .payable()
            .filter(is_unrated)
            .map(|way| way.network.clone());
        Vec::from_iter(BTreeSet::from_iter(networks))
    }

    /// The way that a listing shows: one that pays its weakest payee, or one on `network`.
    pub fn to_show(&self, weakest: Option<&str>, network: Option<&str>) -> Option<&ListedWay> {
        let on_network = |way: &&ListedWay| network.is_none_or(|id| way.network == id);
        let pays_another = |way: &ListedWay| way.pay_to != weakest.unwrap_or(ROTATING);
        let ways = self.0.iter().filter(on_network);
        ways.min_by_key(|way| (way.remoteness(), pays_another(way), way.obscurity()))
    }

    pub fn proof_of(&self, pay_to: &str) -> PayToProof {
        let ways = self.0.iter().filter(|way| way.pay_to == pay_to);
        ways.map(|way| way.proof).max().unwrap_or_default()
    }

    pub fn networks(&self) -> BTreeSet<&str> {
        self.0.iter().map(|way| way.network.as_str()).collect()
    }

    pub fn pay_tos(&self) -> BTreeSet<String> {
        self.0.iter().map(|way| way.pay_to.clone()).collect()
    }

    pub fn cost_about_the_same(&self, other: &Self) -> bool {
        let (old, new) = (self.by_price(), other.by_price());
        let mut pairs = old.iter().zip(&new);
        old.len() == new.len() && pairs.all(|(old, new)| old.costs_about_the_same(new))
    }

    /// Each price in atomic units, with commas between them.
    pub fn units(&self) -> String {
        let units = |way: &ListedWay| way.units.map_or("unknown".into(), String::from);
        Vec::from_iter(self.by_price().into_iter().map(units)).join(",")
    }

    pub fn prices_in_words(&self) -> String {
        Vec::from_iter(self.by_price().into_iter().map(ListedWay::price_in_words)).join(" or ")
    }

    /// One way for each distinct price, in an order that the seller's own does not affect.
    fn by_price(&self) -> Vec<&ListedWay> {
        fn price(way: &ListedWay) -> (&str, &str, Option<Units>) {
            (&way.network, &way.asset, way.units)
        }
        let mut ways = Vec::from_iter(&self.0);
        ways.sort_by_key(|way| price(way));
        ways.dedup_by_key(|way| price(way));
        ways
    }
}

/// Such as `Base` for `eip155:8453`. An id without a name stays as it is.
pub fn network_name(id: &str) -> String {
    network::title(id).unwrap_or_else(|| id.to_owned())
}

/// Unsafe characters become `_` and are not dropped, so that a garbled address never turns valid.
fn inert(text: &str) -> String {
    let keep = |letter: char| match letter {
        'a'..='z' | 'A'..='Z' | '0'..='9' | ':' | '-' => letter,
        _ => '_',
    };
    text.chars().take(LONGEST_NAME).map(keep).collect()
}
