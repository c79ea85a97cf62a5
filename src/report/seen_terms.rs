//! Compares an offer with what was seen of the same operation at its URL. Pure.

use std::collections::BTreeMap;

use hyper::Method;
use serde::Deserialize;

use super::sightings::{PayToHistory, Payees, PriceHistory, WEEK, is_steep_rise};
use super::terms::Tier;
use crate::chain::Units;
use crate::util::json::sha256_hex;
use crate::x402::network::{self, USDC, Usdc};
use crate::x402::offer::{Offer, PaymentOption};

/// One thing that a URL sells. Each HTTP method, and each MCP tool, may have terms of its own.
#[derive(Clone, Default)]
pub struct Operation {
    /// `None` if the caller did not say, or in a memory from release 0.2.0 or earlier.
    method: Option<String>,
    /// The hash of its name, since a request's body may be private.
    tool: Option<String>,
}

/// The part of an operation's memory that a decision needs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SeenTerms {
    pub(super) payees: Payees,
    pub(super) tiers: BTreeMap<String, PriceHistory>,
    #[serde(skip)]
    pub(super) last_seen: i64,
}

/// The memories of one URL, sorted by whether a request could be for that operation.
pub struct SeenAtUrl {
    comparable: Vec<SeenTerms>,
    others: Vec<SeenTerms>,
}

impl Operation {
    pub fn new(method: Option<&Method>, tool: Option<&str>) -> Self {
        Self {
            method: method.map(Method::to_string),
            tool: tool.map(sha256_hex),
        }
    }

    /// As it is stored: a method, `tool` and a hash, or nothing if neither is known.
    pub fn name(&self) -> String {
        match &self.tool {
            Some(tool) => format!("tool {tool}"),
            None => self.method.clone().unwrap_or_default(),
        }
    }

    pub fn named(name: &str) -> Self {
        let tool = name.strip_prefix("tool ");
        let method = tool.map_or(name, |_| "POST");
        Self {
            method: (!method.is_empty()).then(|| method.to_owned()),
            tool: tool.map(str::to_owned),
        }
    }

    /// The key of its memory. The keys of one URL sort together, with the tools last.
    pub(super) fn key_at(&self, place: &str) -> String {
        match self.name().as_str() {
            "" => place.to_owned(),
            name => format!("{place} {name}"),
        }
    }

    pub(super) fn in_key(key: &str) -> Self {
        Self::named(key.split_once(' ').map_or("", |(_, name)| name))
    }

    /// Whether the two agree in all that is known of both.
    pub fn could_be(&self, other: &Self) -> bool {
        let agree = |own: &Option<String>, other: &Option<String>| {
            own.is_none() || other.is_none() || own == other
        };
        agree(&self.method, &other.method) && agree(&self.tool, &other.tool)
    }
}

impl SeenAtUrl {
    pub(super) fn new(memories: Vec<(Operation, SeenTerms)>, asked: &Operation) -> Self {
        let is_the_tool = |seen: &Operation| asked.tool.is_some() && seen.tool == asked.tool;
        let knows_the_tool = memories.iter().any(|(seen, _)| is_the_tool(seen));
        let (mut comparable, mut others) = (Vec::new(), Vec::new());
        for (seen, terms) in memories {
            match is_the_tool(&seen) || (!knows_the_tool && seen.could_be(asked)) {
                true => comparable.push(terms),
                false => others.push(terms),
            }
        }
        Self { comparable, others }
    }

    /// A request that could be for several operations is taken to be for those that name its payTo.
    fn likeliest(&self, option: &PaymentOption, now: i64) -> Vec<&SeenTerms> {
        let recent = self.comparable.iter();
        let mut recent = Vec::from_iter(recent.filter(|seen| now - seen.last_seen <= WEEK));
        let pay_to = option.entry.pay_to_key();
        if recent.iter().any(|seen| seen.payees.names(&pay_to)) {
            recent.retain(|seen| seen.payees.names(&pay_to));
        }
        recent
    }

    pub fn pay_to_history(&self, option: &PaymentOption, now: i64) -> PayToHistory {
        let likeliest = self.likeliest(option, now).into_iter();
        let histories = likeliest.map(|seen| seen.pay_to_history(option, now));
        // A changed payTo at one operation outranks another operation that has no history yet.
        let decisive = histories.min_by_key(|history| match history {
            PayToHistory::Rotates => 0,
            PayToHistory::Differs(_) => 1,
            PayToHistory::Same => 2,
            PayToHistory::NotSeen => 3,
        });
        decisive.unwrap_or(PayToHistory::NotSeen)
    }

    /// The other payTos that any operation named lately. No honest seller imitates one of them.
    pub fn other_pay_tos(&self, option: &PaymentOption, now: i64) -> Vec<String> {
        let mut pay_tos = Vec::new();
        for seen in self.comparable.iter().chain(&self.others) {
            if let PayToHistory::Differs(earlier) = seen.pay_to_history(option, now) {
                pay_tos.extend(earlier);
            }
        }
        pay_tos
    }

    /// A USDC price of the last seven days, if that of `option` is over ten times as much.
    pub fn steep_rise_to(&self, option: &PaymentOption, offer: &Offer, now: i64) -> Option<Units> {
        let price = option.usdc_price()?;
        let likeliest = self.likeliest(option, now).into_iter();
        let prices = Vec::from_iter(likeliest.filter_map(|seen| seen.price_of(option, offer, now)));
        // An operation that was last seen at this very price is the one. Failing that, the price
        // has risen only if it is steep for all of them.
        let same = prices.iter().filter(|seen| seen.current == price);
        let earlier = (same.map(|seen| seen.lowest(now)).min())
            .or_else(|| prices.iter().map(|seen| seen.lowest(now)).max())?;
        is_steep_rise(earlier, price).then_some(earlier)
    }
}

impl SeenTerms {
    fn pay_to_history(&self, option: &PaymentOption, now: i64) -> PayToHistory {
        let pay_to = option.entry.pay_to_key();
        self.payees.history_of(option.network(), &pay_to, now)
    }

    /// The remembered USDC price that corresponds to `option`.
    fn price_of(&self, option: &PaymentOption, offer: &Offer, now: i64) -> Option<&PriceHistory> {
        let (usdc, price) = option.usdc.zip(option.usdc_price())?;
        let same_network = |other: &&PaymentOption| other.network() == option.network();
        let prices = offer.options.iter().filter(same_network);
        let prices = Vec::from_iter(prices.filter_map(PaymentOption::usdc_price));
        let is_cheapest_of_several =
            prices.iter().all(|other| price <= *other) && prices.iter().any(|other| price < *other);
        let tier = match is_cheapest_of_several {
            true => Tier::Cheapest,
            false => Tier::Dearest,
        };
        let price_on = |usdc: &Usdc| self.tiers.get(&tier.name(usdc.network, usdc.address));
        // Moving to another network must not hide a rise.
        let mainnets = USDC
            .iter()
            .filter(|usdc| !network::is_testnet(usdc.network));
        let elsewhere = mainnets.filter_map(price_on);
        price_on(usdc).or_else(|| elsewhere.max_by_key(|seen| seen.lowest(now)))
    }
}
