//! The `watched` and `questions` tables of watchlist scope.

use std::ops::RangeInclusive;

use alloy::primitives::Address;
use rusqlite::{Connection, Row};

use super::Result;
use crate::chain::{BlockRange, RangeSet};
use crate::store::transfer::Side;

fn range_of(row: &Row) -> rusqlite::Result<BlockRange> {
    Ok(BlockRange {
        from: row.get("from_block")?,
        to: row.get("to_block")?,
    })
}

pub fn ranges(db: &Connection, address: Address, side: Side) -> Result<RangeSet> {
    let or_better = match side {
        Side::Received | Side::Paid => Side::Paid,
        Side::Sent | Side::Spent => Side::Spent,
    };
    let sql = "SELECT from_block, to_block FROM watched WHERE address = ? AND side IN (?, ?)";
    let mut select = db.prepare_cached(sql)?;
    let ranges = select.query_map((address.as_slice(), side as u8, or_better as u8), range_of)?;
    Ok(ranges.collect::<rusqlite::Result<_>>()?)
}

/// Joins `range` with those that it touches.
pub fn add(db: &Connection, address: Address, side: Side, mut range: BlockRange) -> Result<()> {
    let sql = "DELETE FROM watched WHERE address = ? AND side = ? AND from_block <= ? + 1 AND to_block + 1 >= ?
               RETURNING from_block, to_block";
    let mut delete = db.prepare_cached(sql)?;
    for old in delete.query_map(
        (address.as_slice(), side as u8, range.to, range.from),
        range_of,
    )? {
        let old = old?;
        (range.from, range.to) = (range.from.min(old.from), range.to.max(old.to));
    }
    insert(db, address.as_slice(), side as u8, range)
}

fn insert(db: &Connection, address: &[u8], side: u8, range: BlockRange) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO watched VALUES (?, ?, ?, ?)")?;
    insert.execute((address, side, range.from, range.to))?;
    Ok(())
}

pub fn remove(db: &Connection, cut: BlockRange) -> Result<()> {
    let sql = "DELETE FROM watched WHERE from_block <= ? AND to_block >= ? RETURNING *";
    let mut delete = db.prepare_cached(sql)?;
    let read = |row: &Row| Ok((row.get("address")?, row.get("side")?, range_of(row)?));
    let removed = delete.query_map((cut.to, cut.from), read)?;
    for (address, side, range) in removed.collect::<rusqlite::Result<Vec<(Vec<u8>, u8, _)>>>()? {
        range
            .without(cut)
            .try_for_each(|rest| insert(db, &address, side, rest))?;
    }
    Ok(())
}

/// The range of expiry times that count as live. A later expiry was set while the clock was ahead,
/// and counts as expired. The margin allows for small corrections of the clock.
pub fn live_expiries(now: u64, keep_seconds: u64) -> RangeInclusive<u64> {
    const MARGIN_SECONDS: u64 = 3600;
    now + 1..=now + keep_seconds + MARGIN_SECONDS
}

pub fn questions(db: &Connection, now: u64, keep_seconds: u64) -> Result<Vec<(String, u64)>> {
    let sql = "SELECT question, expires FROM questions WHERE expires BETWEEN ? AND ?
               ORDER BY expires DESC";
    let mut select = db.prepare_cached(sql)?;
    let live = live_expiries(now, keep_seconds).into_inner();
    let questions = select.query_map(live, |row| row.try_into())?;
    Ok(questions.collect::<rusqlite::Result<_>>()?)
}

/// A full list ignores new questions: evicting old ones would let strangers run up RPC costs.
pub fn note_question(
    db: &Connection,
    question: &str,
    now: u64,
    keep_seconds: u64,
    most: u64,
) -> Result<()> {
    let live = live_expiries(now, keep_seconds).into_inner();
    db.execute(
        "DELETE FROM questions WHERE expires NOT BETWEEN ? AND ?",
        live,
    )?;
    let sql = "REPLACE INTO questions SELECT ?1, ?2
               WHERE (SELECT count(*) FROM questions WHERE question != ?1) < ?3";
    db.execute(sql, (question, now + keep_seconds, most))?;
    Ok(())
}
