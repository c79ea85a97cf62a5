//! Brings an account's balances and amendments up to date with its steps.

use alloy::primitives::{Address, B256};
use rusqlite::Connection;

use super::account::{Step, Turn};
use super::amendments::{self, Amendment};
use super::balance::{Balance, Balances};
use super::{Edition, older_channels, steps};
use crate::chain::RangeSet;
use crate::store::Result;
use crate::store::contracts::Contracts;
use crate::store::interner::Interner;
use crate::store::range_table::SCHEME_RANGES;
use crate::store::transfer::{Position, PositionRange};

pub struct Replay<'a> {
    db: &'a Connection,
    interner: &'a mut Interner,
    contracts: Contracts,
    /// Only steps in these blocks have amendments.
    read: RangeSet,
}

impl<'a> Replay<'a> {
    pub fn new(db: &'a Connection, interner: &'a mut Interner) -> Result<Self> {
        Ok(Self {
            db,
            interner,
            contracts: Contracts::read(db)?,
            read: SCHEME_RANGES.all(db)?,
        })
    }

    pub fn every_account(&mut self) -> Result<()> {
        let mut last = B256::ZERO;
        while let Some(account) = steps::next_account(self.db, last)? {
            self.account(account, PositionRange::ALL)?;
            last = account;
        }
        Ok(())
    }

    /// Replays the account's steps in `changed`, then later steps until the balances stop changing.
    pub fn account(&mut self, account: B256, changed: PositionRange) -> Result<()> {
        let db = self.db;
        older_channels::track(db, account)?;
        let mut balances = match steps::balances_before(db, account, changed.start)? {
            Some(balances) => balances,
            None => self.opening_balances(account)?,
        };
        let mut next = changed.start;
        loop {
            let page = steps::page_from(db, account, next)?;
            let Some(last) = page.last() else {
                return Ok(());
            };
            next = PositionRange::from(last.position).end;
            for step in &page {
                self.apply(step, &mut balances)?;
                let has_changed = steps::save_balances(db, step.position, &balances)?;
                // Keep going while refunds are possible: one may reach an older, changed sale.
                let open = balances.of(Edition::Current).open;
                let can_refund = open.is_some_and(|open| open.refundable.is_some());
                if step.position >= changed.end && !has_changed && !can_refund {
                    return Ok(());
                }
            }
        }
    }

    /// `demand/2` knows a channel only from the log that opened it.
    fn opening_balances(&self, account: B256) -> Result<Balances> {
        let identified = older_channels::identity_of(self.db, account)?;
        let current = identified
            .map(Balance::of_older_channel)
            .unwrap_or_default();
        Ok(Balances([Balance::default(), current]))
    }

    fn apply(&mut self, step: &Step, balances: &mut Balances) -> Result<()> {
        let mut outcomes = Vec::new();
        for (edition, balance) in Edition::ALL.into_iter().zip(&mut balances.0) {
            let balance_before = |position: Position| {
                let balances = steps::balances_before(self.db, step.account, position)?;
                Ok(balances.unwrap_or_default().of(edition))
            };
            let turn = Turn::new(step.position, edition, &self.contracts, &balance_before);
            outcomes.push((Some(edition), balance.apply(step, turn)?));
        }
        if self.read.range_holding(step.position.block()).is_none() {
            return Ok(());
        }
        if outcomes[0].1 == outcomes[1].1 {
            outcomes.truncate(1);
            outcomes[0].0 = None;
        }
        let mut rows = Vec::new();
        for (edition, amendments) in outcomes {
            for named in amendments {
                rows.push((edition, intern(self.db, self.interner, named)?));
            }
        }
        amendments::replace_of_step(self.db, step.position, &rows)
    }
}

pub fn intern(
    db: &Connection,
    interner: &mut Interner,
    named: Amendment<Address>,
) -> Result<Amendment> {
    let ends = interner.intern(db, &[named.from, named.to])?;
    Ok(Amendment {
        position: named.position,
        from: ends[0],
        to: ends[1],
        units: named.units,
        change: named.change,
    })
}
