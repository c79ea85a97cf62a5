//! One agent's holds of the last 24 hours, summed in memory so that a decision need not read them.

use std::collections::{HashMap, VecDeque};

use alloy::primitives::Address;
use anyhow::Result;
use rusqlite::{Connection, params};

use super::record::Charge;
use super::roster::Agent;
use crate::chain::Units;
use crate::decision::Spending;
use crate::payers::{DailySpend, PaidTo};
use crate::util::time::DAY;

const DAY_SECONDS: i64 = DAY.cast_signed();

pub struct Hold {
    id: i64,
    at: i64,
    charge: Charge,
}

impl Hold {
    pub fn new(id: i64, at: i64, charge: Charge) -> Self {
        Self { id, at, charge }
    }
}

#[derive(Default)]
pub struct Holds {
    /// Oldest first.
    each: VecDeque<Hold>,
    total: Units,
    /// The holds in Base USDC, which the index may later show as transfers, by payer and recipient.
    on_base: HashMap<(Option<Address>, PaidTo), Units>,
    now: i64,
}

impl Holds {
    pub fn read(db: &Connection, agent: &Agent, now: i64) -> Result<Self> {
        let sql = "SELECT * FROM payments WHERE held_at > ? AND agent = ? ORDER BY held_at";
        let mut select = db.prepare(sql)?;
        let mut rows = select.query(params![now - DAY_SECONDS, agent.name])?;
        let mut holds = Self {
            now,
            ..Self::default()
        };
        while let Some(row) = rows.next()? {
            // A hold that was made while the clock was ahead must not last until that time.
            let at = now.min(row.get("held_at")?);
            holds.add(Hold::new(row.get("id")?, at, Charge::read(row)?));
        }
        Ok(holds)
    }

    /// Drops the holds that are a day old. `None` if the clock went back, since some that were
    /// dropped may then count again.
    pub fn moved_to(mut self, now: i64) -> Option<Self> {
        // Requests read the clock before they queue, so they can arrive a little out of order.
        const QUEUE_SECONDS: i64 = 60;
        if now < self.now - QUEUE_SECONDS {
            return None;
        }
        self.now = self.now.max(now);
        while let Some(old) = self.each.pop_front_if(|hold| hold.at <= now - DAY_SECONDS) {
            self.subtract(old.charge);
        }
        Some(self)
    }

    pub fn add(&mut self, hold: Hold) {
        let charge = hold.charge;
        self.total += charge.units;
        if let Some(paid_to) = charge.on_base {
            *self.on_base.entry((charge.payer, paid_to)).or_default() += charge.units;
        }
        self.each.push_back(hold);
    }

    pub fn release(&mut self, id: i64) {
        let place = self.each.iter().rposition(|hold| hold.id == id);
        if let Some(hold) = place.and_then(|place| self.each.remove(place)) {
            self.subtract(hold.charge);
        }
    }

    fn subtract(&mut self, charge: Charge) {
        self.total = self.total.saturating_sub(charge.units);
        let Some(key) = charge.on_base.map(|paid_to| (charge.payer, paid_to)) else {
            return;
        };
        let left = self.on_base.remove(&key).unwrap_or_default();
        if left > charge.units {
            self.on_base.insert(key, left.saturating_sub(charge.units));
        }
    }

    pub fn total(&self) -> Units {
        self.total
    }

    pub fn block_before(&self) -> u64 {
        let oldest = self.each.front();
        oldest.and_then(|hold| hold.charge.block).unwrap_or(0)
    }

    /// The holds, and whatever else the index shows that the payer's wallet spent.
    pub fn spending(&self, payer: Option<Address>, wallet: Option<&DailySpend>) -> Spending {
        let besides = wallet.map_or(Units(0), |wallet| {
            let held_too = wallet.landed.iter().map(|&(paid_to, landed)| {
                // A request need not name its payer.
                let held = [payer, None].map(|payer| self.on_base.get(&(payer, paid_to)).copied());
                landed.min(held.into_iter().flatten().sum())
            });
            wallet.units.saturating_sub(held_too.sum())
        });
        Spending {
            units: self.total + besides,
            block: wallet.map(|wallet| wallet.block),
            lack: None,
            has_unindexed: true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_lasts_a_day_and_holds_are_reloaded_if_the_clock_goes_back() {
        let mut holds = Holds::default();
        for (id, at) in [(1, 0), (2, 500)] {
            let charge = Charge {
                units: Units(10),
                payer: None,
                on_base: Some(PaidTo::Channels),
                block: None,
            };
            holds.add(Hold::new(id, at, charge));
        }
        for (now, total) in [
            (DAY_SECONDS - 1, 20),
            (DAY_SECONDS, 10),
            (30 * DAY_SECONDS, 0),
        ] {
            holds = holds.moved_to(now).unwrap();
            assert_eq!(holds.total(), Units(total));
        }
        assert!(holds.on_base.is_empty());
        assert!(holds.moved_to(DAY_SECONDS).is_none());
    }
}
