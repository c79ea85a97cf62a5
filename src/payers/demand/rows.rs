//! The buyers that an answer lists, each with its trail.

use alloy::primitives::Address;

use super::answer::{BuyerRow, TrailEntry};
use super::buyers::Buyer;
use super::provenance::Paths;
use super::rules::{Link, Standing};
use crate::chain::Units;
use crate::payers::ranking::Ranking;
use crate::payers::window::Clock;
use crate::payers::{Query, QueryError};
use crate::store::{Snapshot, StoreError};

const MOST_OWN_BUYERS: usize = 100;

pub struct Rows<'a> {
    pub index: &'a Snapshot<'a>,
    pub clock: &'a Clock,
    /// Sorted by wallet id.
    pub buyers: &'a [Buyer],
    /// `None` under `demand/1`.
    pub paths: Option<Paths>,
}

impl Rows<'_> {
    /// The page that the query asks for, and how many rows come after it.
    pub fn page(&self, query: &Query) -> Result<(Vec<BuyerRow>, u64), QueryError> {
        let only = query.buyer.map(|buyer| self.index.wallet_of(buyer));
        let only = only.transpose()?;
        let is_wanted = |buyer: &&Buyer| {
            query.standing.is_none_or(|wanted| wanted == buyer.standing)
                && only.is_none_or(|only| only == Some(buyer.wallet))
        };
        let mut ranking = Ranking::for_page(query);
        for buyer in self.buyers.iter().filter(is_wanted) {
            let score = (buyer.paid.count, buyer.paid.units);
            ranking.offer(score, || self.index.address_of(buyer.wallet), buyer)?;
        }
        let (page, after) = ranking.finish();
        // A cluster member's trail leads to the shared funder, not back to a subject.
        let rows = page.map(|(address, buyer)| {
            self.row(address, buyer, buyer.standing != Standing::SameFunder)
        });
        Ok((rows.collect::<Result<_, _>>()?, after))
    }

    /// The buyers that are the evidence for a `self_dealt` verdict.
    pub fn with_most_own_money(&self, limit: usize) -> Result<Vec<BuyerRow>, QueryError> {
        let mut ranking = Ranking::new(0, limit.min(MOST_OWN_BUYERS));
        for buyer in self.buyers.iter().filter(|buyer| buyer.own > Units(0)) {
            let score = (buyer.own, buyer.paid.count);
            ranking.offer(score, || self.index.address_of(buyer.wallet), buyer)?;
        }
        let (page, _) = ranking.finish();
        let rows = page.map(|(address, buyer)| self.row(address, buyer, true));
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn row(
        &self,
        address: Address,
        buyer: &Buyer,
        prefers_own_money: bool,
    ) -> Result<BuyerRow, StoreError> {
        let paths = self
            .paths
            .as_ref()
            .filter(|_| prefers_own_money && buyer.own > Units(0));
        let own_path = paths.map(|paths| paths.to(buyer.wallet));
        let trail = own_path.as_ref().unwrap_or(&buyer.trail).iter();
        let (first_seen, last_seen) = self.clock.span(buyer.paid.first, buyer.paid.last)?;
        Ok(BuyerRow {
            address,
            standing: buyer.standing,
            payments: buyer.paid.count,
            units: buyer.paid.units,
            own_units: self.paths.as_ref().map(|_| buyer.own),
            funding_seen: buyer.is_seen,
            first_seen,
            last_seen,
            trail: trail
                .map(|link| self.entry(link))
                .collect::<Result<_, _>>()?,
        })
    }

    fn entry(&self, link: &Link) -> Result<TrailEntry, StoreError> {
        let router = link.router.map(|router| self.index.address_of(router));
        Ok(TrailEntry {
            funder: self.index.address_of(link.funder)?,
            units: link.units,
            tx: self.index.transaction_at(link.last)?,
            router: router.transpose()?,
        })
    }
}
