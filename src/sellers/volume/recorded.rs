//! The totals of each day. They are kept with the reports, and so outlive the day's blocks.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use rusqlite::TransactionBehavior;

use crate::chain::RangeSet;
use crate::db::json_in;
use crate::payers::days::UtcDay;
use crate::payers::demand::Pass;
use crate::payers::{Context, Query, QueryError, window};
use crate::sellers::basis::Basis;
use crate::sellers::market::Market;
use crate::sellers::scan;
use crate::sellers::totals::DayTotals;
use crate::store::{Interrupt, StoreError};
use crate::util::time::DAY;

/// Keyed by days since the Unix epoch.
pub type DaysByNumber = BTreeMap<u64, DayTotals>;

/// Does blocking I/O.
pub fn read(market: &Market, days: RangeInclusive<u64>) -> Result<DaysByNumber, QueryError> {
    let reading = || -> Result<DaysByNumber> {
        let db = market.reports_file.connect()?;
        let mut select = db.prepare("SELECT totals FROM market_days WHERE day BETWEEN ? AND ?")?;
        let rows = select.query_map((days.start(), days.end()), |row| {
            let totals: DayTotals = json_in(row, "totals")?;
            Ok((totals.day, totals))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    };
    Ok(reading().map_err(StoreError::Open)?)
}

/// A day's totals replace those that were recorded, unless they rest on fewer blocks.
fn write<'a>(market: &Market, days: impl Iterator<Item = &'a DayTotals>) -> Result<(), QueryError> {
    let mut days = Vec::from_iter(days.filter(|day| !day.read.is_empty()));
    let (Some(first), Some(last)) = (days.first(), days.last()) else {
        return Ok(());
    };
    let recorded = read(market, first.day..=last.day)?;
    days.retain(|day| {
        let earlier = recorded.get(&day.day);
        earlier.is_none_or(|earlier| earlier != *day && earlier.blocks_read() <= day.blocks_read())
    });
    let writing = || -> Result<()> {
        let mut db = market.reports_file.connect_to_write()?;
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for day in &days {
            let sql = "REPLACE INTO market_days VALUES (?, ?)";
            transaction.execute(sql, (day.day, serde_json::to_string(day)?))?;
        }
        Ok(transaction.commit()?)
    };
    match days.is_empty() {
        true => Ok(()),
        false => Ok(writing().map_err(StoreError::Open)?),
    }
}

/// Records the default window's complete days, and any stored day before them. Blocks the thread.
pub fn record_days(
    market: &Market,
    days: &[DayTotals],
    interrupt: &Interrupt,
) -> Result<(), QueryError> {
    write(
        market,
        days.iter()
            .filter(|day| !day.starts_late && !day.ends_early),
    )?;
    match days.iter().find_map(|day| day.read.first()) {
        Some(first) => record_days_up_to(market, first.from, interrupt),
        None => Ok(()),
    }
}

/// Scans and records the days up to that of `block` that have no record yet, or whose record lacks
/// blocks that have been read since. Blocks the thread.
pub fn record_days_up_to(
    market: &Market,
    block: u64,
    interrupt: &Interrupt,
) -> Result<(), QueryError> {
    let missing = market.workers.read(interrupt, |context| {
        let read = context.index.coverage();
        let (Some(oldest), Some(last)) = (read.oldest(), read.newest_up_to(block)) else {
            return Ok(None);
        };
        let day_of = |block| window::moment(context, block).map(|at| at.time / DAY);
        let days = day_of(oldest)?..=day_of(last)?;
        let recorded = self::read(market, days.clone())?;
        Missing::among(context, days, &recorded)
    })?;
    let Some(missing) = missing else {
        return Ok(());
    };
    let pass = &mut Pass::default();
    let (_, totals) = scan::run(market, missing.basis, pass, interrupt, |_| Ok(()))?;
    write(
        market,
        totals
            .days
            .iter()
            .filter(|day| missing.days.contains(&day.day)),
    )
}

/// As [`record_days_up_to`], and goes on to the last day that has ended.
pub fn record_finished_days(
    market: &Market,
    block: u64,
    interrupt: &Interrupt,
) -> Result<(), QueryError> {
    let today = market.workers.read(interrupt, |context| {
        let newest = window::end(context, &Query::about([]))?.at;
        UtcDay::numbered(newest.time / DAY).blocks(context)
    })?;
    let end_of_yesterday = today.map_or(0, |today| today.from.saturating_sub(1));
    record_days_up_to(market, block.max(end_of_yesterday), interrupt)
}

/// Days for which the index now holds more blocks than their known totals were computed from.
pub struct Missing {
    pub days: Vec<u64>,
    /// The window from the start of the first such day to the newest stored block of the last.
    pub basis: Basis,
}

impl Missing {
    pub fn among(
        context: &Context,
        days: impl Iterator<Item = u64>,
        known: &DaysByNumber,
    ) -> Result<Option<Self>, QueryError> {
        let index = context.index;
        let stored = index.coverage().overlap(index.schemes_read());
        let (mut missing, mut to_block) = (Vec::new(), None);
        for day in days {
            let blocks = RangeSet::from_iter(UtcDay::numbered(day).blocks(context)?);
            let stored = stored.overlap(&blocks);
            if stored.blocks() > known.get(&day).map_or(0, DayTotals::blocks_read) {
                missing.push(day);
                to_block = stored.newest();
            }
        }
        let (Some(&first), Some(last_block)) = (missing.first(), to_block) else {
            return Ok(None);
        };
        let end_time = window::moment(context, last_block)?.time;
        let basis = Basis {
            window_seconds: Some((end_time + 1).saturating_sub(first * DAY)),
            to_block,
            ..Basis::default()
        };
        Ok(Some(Self {
            days: missing,
            basis,
        }))
    }
}
