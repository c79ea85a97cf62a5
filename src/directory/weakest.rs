//! Picks the payee that a listing is ranked and shown by: the weakest that a client might pay.
//!
//! Anyone can name a busy address in one entry, and their own in the entry that gets paid.

use std::cmp::Reverse;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension};

use super::proof::PayToProof;
use super::rank;
use super::way::{ListedWay, ListedWays, MOST_PAYEES};
use crate::chain::Units;
use crate::db::variant_in;
use crate::payers::demand::Verdict;

/// What the index last said of an address.
#[derive(Clone, Copy, Default)]
pub struct PayeeFigures {
    pub verdict: Option<Verdict>,
    backing: Option<Units>,
    seen_customers: Option<u64>,
    pub customers: Option<u64>,
}

pub struct RatedPayee<'a> {
    pub way: &'a ListedWay,
    /// `None` if the index cannot show who buys this way.
    pub figures: Option<PayeeFigures>,
}

impl PayeeFigures {
    fn read(db: &Connection, pay_to: &str) -> Result<Option<Self>> {
        let mut select = db.prepare_cached("SELECT * FROM payees WHERE payee = ?")?;
        let read = |row: &rusqlite::Row| {
            Ok(Self {
                verdict: variant_in(row, "verdict")?,
                backing: row.get("backing_units")?,
                seen_customers: row.get("seen_customers")?,
                customers: row.get("customers")?,
            })
        };
        Ok(select.query_row([pay_to], read).optional()?)
    }

    /// Lower is better.
    pub fn rank(self) -> u32 {
        rank::of(self.backing, self.seen_customers, self.customers)
    }

    fn warns(self) -> bool {
        self.verdict == Some(Verdict::SelfDealt)
    }
}

impl<'a> RatedPayee<'a> {
    /// `None` if the listing names no payee.
    pub fn weakest(db: &Connection, ways: &'a ListedWays) -> Result<Option<Self>> {
        let named = ways.payees();
        // Those past the limit were not stored, and one of them may be the weakest.
        let is_whole = named.len() <= MOST_PAYEES;
        let mut payees = Vec::new();
        for way in named {
            let figures = match way.has_an_evm_address() {
                true => PayeeFigures::read(db, &way.pay_to)?,
                false => None,
            };
            // An address is the same party on every EVM chain, so a warning about it holds
            // wherever it is paid. Its customers on Base say nothing of its sales elsewhere.
            let figures = figures.filter(|figures| (way.is_counted && is_whole) || figures.warns());
            payees.push(Self { way, figures });
        }
        Ok(payees.into_iter().min_by_key(Self::strength))
    }

    /// A sort key. A self-dealt payee is the weakest, and after that the one that ranks worst.
    fn strength(&self) -> (bool, Reverse<u32>, Option<u64>, PayToProof) {
        (
            !self.figures.is_some_and(PayeeFigures::warns),
            Reverse(self.figures.unwrap_or_default().rank()),
            self.figures.and_then(|figures| figures.customers),
            self.way.proof,
        )
    }
}
