//! Turns a search's words and filters into the set of listings that match.

use std::ops::RangeInclusive;

use anyhow::Result;
use rusqlite::Connection;

use super::hash;
use super::postings::{Condition, Slots};
use super::words::{Word, stem};
use crate::chain::Units;
use crate::payers::demand::Verdict;
use crate::util::json::name_of;

#[derive(Default)]
pub struct SearchFilter {
    /// `None` matches every listing. A query that has no words in it matches none.
    pub words: Option<Vec<Word>>,
    /// On `network`, if that is given.
    pub max_price: Option<Units>,
    /// A CAIP-2 id.
    pub network: Option<String>,
    pub min_customers: Option<u64>,
    pub verdict: Option<Verdict>,
    pub offset: usize,
    pub limit: usize,
}

/// A fact that a search can filter by, as a term of the index.
pub enum Tag<'a> {
    /// Every listing has it.
    Listed,
    Network(&'a str),
    Verdict(Verdict),
    /// The USDC price, if it is known: on one network, or of the way that is shown.
    Price(Option<&'a str>, Option<Units>),
    Customers(u64),
}

impl Tag<'_> {
    /// No word of a seller's has an underscore in it, so none can pass for a tag.
    pub fn term(&self) -> String {
        // A network's id is the seller's text, and can be long.
        let short = |network: Option<&str>| format!("{:x}", network.map_or(0, hash));
        match *self {
            Self::Listed => "_".to_owned(),
            Self::Network(id) => format!("_n{}", short(Some(id))),
            Self::Verdict(verdict) => format!("_v{}", name_of(verdict)),
            Self::Price(network, None) => format!("_u{}", short(network)),
            Self::Price(network, Some(Units(price))) => {
                format!("_p{}={}", short(network), sortable(price))
            }
            Self::Customers(number) => format!("_c{}", sortable(number.into())),
        }
    }

    fn exactly(self) -> Condition {
        Condition::exactly(self.term())
    }

    fn up_to(self, last: Self) -> Condition {
        Condition(vec![self.term()..=last.term()])
    }
}

/// Text that sorts as the number does: its count of digits, and then the digits.
fn sortable(number: u128) -> String {
    let digits = number.to_string();
    format!("{:02}{digits}", digits.len())
}

pub struct Matches {
    pub slots: Slots,
    /// How many listings only the price filter left out, and only for having no known price.
    pub without_price: u64,
}

impl SearchFilter {
    pub(super) fn matches(&self, db: &Connection) -> Result<Matches> {
        let mut slots = Slots::all(db)?;
        for condition in self.conditions_besides_price() {
            slots.narrow(db, &condition)?;
        }
        let mut without_price = 0;
        if let Some(most) = self.max_price {
            let price = |units| Tag::Price(self.network.as_deref(), units);
            let mut unpriced = slots.clone();
            unpriced.narrow(db, &price(None).exactly())?;
            without_price = unpriced.count();
            slots.narrow(db, &price(Some(Units(0))).up_to(price(Some(most))))?;
        }
        Ok(Matches {
            slots,
            without_price,
        })
    }

    /// There is always one at least, so that no vacant slot matches.
    fn conditions_besides_price(&self) -> Vec<Condition> {
        let mut conditions = match self.words.as_deref() {
            None => vec![Tag::Listed.exactly()],
            Some([]) => vec![Condition(Vec::new())],
            Some(words) => words.iter().map(condition_for).collect(),
        };
        let network = self.network.as_deref().map(Tag::Network);
        let tags = network.into_iter().chain(self.verdict.map(Tag::Verdict));
        conditions.extend(tags.map(Tag::exactly));
        if let Some(least @ 1..) = self.min_customers {
            conditions.push(Tag::Customers(least).up_to(Tag::Customers(u64::MAX)));
        }
        conditions
    }
}

/// A word is found by its stem, and also as the start of other words if it is long enough.
fn condition_for(word: &Word) -> Condition {
    let stem = stem(&word.text);
    let mut ranges = Vec::from_iter(word.is_prefix.then(|| starting_with(&word.text)));
    if !ranges.iter().any(|range| range.contains(&stem)) {
        ranges.push(stem.clone()..=stem);
    }
    Condition(ranges)
}

fn starting_with(prefix: &str) -> RangeInclusive<String> {
    prefix.to_owned()..=format!("{prefix}{}", char::MAX)
}
