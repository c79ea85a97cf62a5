//! Payment terms in the form that is fingerprinted, and how far two sets of them differ.

use std::collections::BTreeMap;

use alloy::primitives::{U256, U512};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::chain::Units;
use crate::util::json;
use crate::x402::{Entry, SellerText, network};

/// Some sellers shave a few units off each invoice to tell payments apart.
pub const TOLERANCE_BPS: u64 = 100;

/// Asset and payTo are lowercase, base58 too: that is the published formula.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Term {
    scheme: String,
    network: String,
    asset: String,
    pay_to: String,
    amount: String,
}

/// One end of a seller's prices in one asset.
#[derive(Clone, Copy)]
pub enum Tier {
    Cheapest,
    Dearest,
}

impl Tier {
    /// The key under which its prices are stored.
    pub fn name(self, network: &str, asset: &str) -> String {
        let end = match self {
            Self::Cheapest => "cheapest",
            Self::Dearest => "dearest",
        };
        format!("{network} {} {end}", asset.to_lowercase())
    }
}

impl Term {
    pub fn of(entry: &Entry) -> Self {
        let text = |value| json::scalar_text(value).unwrap_or_default();
        Self {
            scheme: text(entry.field("scheme")),
            network: text(entry.field("network")),
            asset: text(entry.field("asset")).to_lowercase(),
            pay_to: text(entry.field("payTo")).to_lowercase(),
            amount: text(entry.amount()),
        }
    }

    pub fn without_payee(self) -> Self {
        Self {
            pay_to: String::new(),
            ..self
        }
    }

    /// The term as it may be shown. An honest term is unchanged.
    pub fn cleaned(&self) -> Self {
        let clean = |text: &str| SellerText::new(text).as_str().to_owned();
        Self {
            scheme: clean(&self.scheme),
            network: clean(&self.network),
            asset: clean(&self.asset),
            pay_to: clean(&self.pay_to),
            amount: clean(&self.amount),
        }
    }

    /// The cheapest and the dearest price in each asset, by a name that lasts.
    pub fn tiers(terms: &[Self]) -> BTreeMap<String, Units> {
        let mut tiers = BTreeMap::new();
        for term in terms {
            let Some(price) = Entry::whole_number(&term.amount.as_str().into()) else {
                continue;
            };
            let price = Units(price.saturating_to());
            let name = |tier: Tier| tier.name(network::normalise(&term.network), &term.asset);
            let cheapest = tiers.entry(name(Tier::Cheapest)).or_insert(price);
            *cheapest = price.min(*cheapest);
            let dearest = tiers.entry(name(Tier::Dearest)).or_insert(price);
            *dearest = price.max(*dearest);
        }
        tiers
    }

    fn payee(&self) -> [&str; 4] {
        [&self.scheme, &self.network, &self.asset, &self.pay_to]
    }

    fn payee_json(&self) -> Value {
        let [scheme, network, asset, pay_to] = self.payee();
        json!({ "scheme": scheme, "network": network, "asset": asset, "pay_to": pay_to })
    }
}

/// Terms in the order of their canonical JSON.
pub struct Terms(pub Vec<Term>);

#[derive(Debug, PartialEq)]
pub enum Drift {
    OtherPayees,
    /// An amount changed that was zero, or is no number.
    Incomparable,
    /// The largest change of an amount, in millionths of the old one.
    Millionths(u64),
}

impl Drift {
    pub fn is_tolerable(&self) -> bool {
        matches!(self, Self::Millionths(change) if *change <= TOLERANCE_BPS * 100)
    }
}

impl Terms {
    pub fn of(entries: &[Entry]) -> Self {
        Self::sorted(entries.iter().map(Term::of))
    }

    pub fn sorted(terms: impl IntoIterator<Item = Term>) -> Self {
        let mut terms: Vec<Term> = terms.into_iter().collect();
        terms.sort_by_cached_key(|term| javascript_order(&json!(term)));
        Self(terms)
    }

    pub fn fingerprint(&self) -> String {
        json::sha256_hex(json::canonical(&json!(self.0)))
    }

    pub fn payee_fingerprint(&self) -> String {
        let mut payees: Vec<Value> = self.0.iter().map(Term::payee_json).collect();
        payees.sort_by_cached_key(javascript_order);
        json::sha256_hex(json::canonical(&payees.into()))
    }

    pub fn drift_to(&self, new: &Self) -> Drift {
        let (old, new) = (self.by_payee(), new.by_payee());
        let pairs = || old.iter().zip(&new);
        if old.len() != new.len() || pairs().any(|(old, new)| old.payee() != new.payee()) {
            return Drift::OtherPayees;
        }
        let largest = pairs().try_fold(0, |largest: u64, (old, new)| {
            Some(largest.max(millionths(&old.amount, &new.amount)?))
        });
        largest.map_or(Drift::Incomparable, Drift::Millionths)
    }

    /// One payee's amounts go by size, so that 10000 still pairs with 9999.
    fn by_payee(&self) -> Vec<&Term> {
        let mut terms: Vec<&Term> = self.0.iter().collect();
        terms.sort_by_key(|&term| (term.payee(), term.amount.len()));
        terms
    }
}

/// JavaScript sorts strings by UTF-16 unit.
fn javascript_order(value: &Value) -> Vec<u16> {
    json::canonical(value).encode_utf16().collect()
}

fn millionths(old: &str, new: &str) -> Option<u64> {
    if old == new {
        return Some(0);
    }
    let (old, new) = (
        Entry::whole_number(&old.into())?,
        Entry::whole_number(&new.into())?,
    );
    let scaled: U512 = old.abs_diff(new).widening_mul(U256::from(1_000_000));
    Some(scaled.checked_div(U512::from(old))?.saturating_to())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(amounts: &[&str]) -> Terms {
        Terms::sorted(amounts.iter().map(|amount| {
            let raw = json!({
                "scheme": "exact", "network": "eip155:8453", "amount": amount,
                "asset": "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913",
                "payTo": "0x0881B857608f996e4c8dcfe09d55c6c188cf19b5",
            });
            Term::of(&Entry::new(raw, false))
        }))
    }

    #[test]
    fn the_published_fingerprint_vector_holds() {
        let expected = "68f2d6cad32dd388ec2dafe2f76fcd76c567553bba7115fab556c7c02e3db7c3";
        assert_eq!(terms(&["500000"]).fingerprint(), expected);
        assert_eq!(
            terms(&["1"]).payee_fingerprint(),
            terms(&["2"]).payee_fingerprint()
        );
    }

    #[test]
    fn drift_is_exact() {
        let drift = |old, new| terms(old).drift_to(&terms(new));
        assert!(drift(&["10000"], &["9900"]).is_tolerable());
        assert!(!drift(&["10000"], &["10101"]).is_tolerable());
        assert_eq!(
            drift(&["10000", "5000"], &["9999", "5000"]),
            Drift::Millionths(100)
        );
        assert_eq!(drift(&["0"], &["1"]), Drift::Incomparable);
        assert_eq!(drift(&["1"], &["1.0"]), Drift::Incomparable);
        assert_eq!(drift(&["1"], &["1", "1"]), Drift::OtherPayees);
    }
}
