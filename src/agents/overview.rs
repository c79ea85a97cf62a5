//! The last 30 days of the record, added up for its page.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::{Connection, named_params};

use super::listing::{MATCHES_FILTER, PaymentFilter, PaymentRecord};
use super::record::{PaymentOutcome, outcome_in};
use crate::chain::Units;
use crate::util::time::DAY;

pub const OVERVIEW_DAYS: u64 = 30;
const ROWS_SHOWN: usize = 20;

#[derive(Default)]
pub struct PaymentOverview {
    pub total: PaymentTally,
    /// By the Unix time at which the UTC day starts.
    pub by_day: BTreeMap<u64, PaymentTally>,
    pub by_host: BTreeMap<String, PaymentTally>,
    pub by_agent: BTreeMap<String, PaymentTally>,
    /// What each agent's holds of the last 24 hours come to.
    pub held_by_agent: BTreeMap<String, Units>,
    /// The newest of each kind, the newest first.
    pub paid: Vec<PaymentRecord>,
    pub stopped: Vec<PaymentRecord>,
    pub undelivered: Vec<PaymentRecord>,
}

#[derive(Clone, Copy, Default)]
pub struct PaymentTally {
    pub payments: u64,
    pub units: Units,
    /// Refusals, and asks that nobody allowed.
    pub stopped: u64,
    pub undelivered: u64,
    pub undelivered_units: Units,
}

impl PaymentOverview {
    pub fn read(db: &Connection, filter: &PaymentFilter, now: i64) -> Result<Self> {
        let now = now.cast_unsigned();
        let first_day = (now / DAY).saturating_sub(OVERVIEW_DAYS - 1) * DAY;
        let mut select = db.prepare(&format!(
            "SELECT * FROM payments WHERE at >= :from AND {MATCHES_FILTER} ORDER BY id DESC"
        ))?;
        let mut rows = select.query(named_params! {
            ":from": first_day,
            ":agent": filter.agent,
            ":host": filter.host,
        })?;
        let mut all = Self::default();
        while let Some(row) = rows.next()? {
            let (at, held_at): (u64, Option<u64>) = (row.get("at")?, row.get("held_at")?);
            let (agent, outcome): (String, _) = (row.get("agent")?, outcome_in(row)?);
            let units = row
                .get::<_, Option<Units>>("counted_units")?
                .unwrap_or_default();
            if held_at.is_some_and(|held_at| held_at + DAY > now) {
                *all.held_by_agent.entry(agent.clone()).or_default() += units;
            }
            for tally in [
                &mut all.total,
                all.by_day.entry(at / DAY * DAY).or_default(),
                all.by_host.entry(row.get("host")?).or_default(),
                all.by_agent.entry(agent).or_default(),
            ] {
                tally.add(outcome, units);
            }
            let lists = [
                (&mut all.paid, outcome.is_some_and(PaymentOutcome::counts)),
                (&mut all.stopped, outcome.is_none()),
                (
                    &mut all.undelivered,
                    outcome == Some(PaymentOutcome::Failed),
                ),
            ];
            for (list, belongs) in lists {
                if belongs && list.len() < ROWS_SHOWN {
                    list.push(PaymentRecord::read(row)?);
                }
            }
        }
        Ok(all)
    }
}

impl PaymentTally {
    fn add(&mut self, outcome: Option<PaymentOutcome>, units: Units) {
        self.stopped += u64::from(outcome.is_none());
        if outcome.is_some_and(PaymentOutcome::counts) {
            self.payments += 1;
            self.units += units;
        }
        if outcome == Some(PaymentOutcome::Failed) {
            self.undelivered += 1;
            self.undelivered_units += units;
        }
    }
}
