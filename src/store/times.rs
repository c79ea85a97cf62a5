//! The `clock` table: the time of every block that was read.

use rusqlite::{Connection, OptionalExtension, Row};

use super::Result;
use crate::chain::BlockRange;
use crate::chain::clock::Run;

fn run_of(row: &Row) -> rusqlite::Result<Run> {
    let step_blocks = row.get::<_, u64>(3)?.max(1);
    Ok(Run {
        blocks: BlockRange {
            from: row.get(0)?,
            to: row.get(1)?,
        },
        time: row.get(2)?,
        step_blocks,
        step_seconds: row.get(4)?,
        phase: row.get::<_, u64>(5)? % step_blocks,
    })
}

fn one_run(db: &Connection, sql: &str, bound: u64) -> Result<Option<Run>> {
    let mut select = db.prepare_cached(sql)?;
    Ok(select.query_row([bound], run_of).optional()?)
}

/// The last run that starts at or before `block`.
pub fn last_up_to(db: &Connection, block: u64) -> Result<Option<Run>> {
    let sql = "SELECT * FROM clock WHERE from_block <= ? ORDER BY from_block DESC LIMIT 1";
    one_run(db, sql, block)
}

/// The first run that starts at or after `block`.
pub fn first_from(db: &Connection, block: u64) -> Result<Option<Run>> {
    let sql = "SELECT * FROM clock WHERE from_block >= ? ORDER BY from_block LIMIT 1";
    one_run(db, sql, block)
}

/// The last run that starts at or before `time`.
pub fn last_started_by(db: &Connection, time: u64) -> Result<Option<Run>> {
    let sql = "SELECT * FROM clock WHERE time <= ? ORDER BY time DESC, from_block DESC LIMIT 1";
    one_run(db, sql, time)
}

/// The whole runs that overlap `range`, ascending.
pub fn overlapping(db: &Connection, range: BlockRange) -> Result<Vec<Run>> {
    let first = last_up_to(db, range.from)?.filter(|run| run.blocks.to >= range.from);
    let sql = "SELECT * FROM clock WHERE from_block > ? AND from_block <= ? ORDER BY from_block";
    let mut select = db.prepare_cached(sql)?;
    let later = select.query_map((range.from, range.to), run_of)?;
    let runs = first.map(Ok).into_iter().chain(later);
    Ok(runs.collect::<rusqlite::Result<_>>()?)
}

/// Adds a run, merged with its neighbours if their block interval continues unchanged.
pub fn insert(db: &Connection, mut run: Run) -> Result<()> {
    let before = last_up_to(db, run.blocks.from)?;
    if let Some(both) = before.and_then(|before| before.joined(&run)) {
        run = both;
    }
    let after = first_from(db, run.blocks.to + 1)?;
    if let Some(both) = after.and_then(|after| run.joined(&after)) {
        db.execute(
            "DELETE FROM clock WHERE from_block = ?",
            [run.blocks.to + 1],
        )?;
        run = both;
    }
    let mut replace = db.prepare_cached("REPLACE INTO clock VALUES (?, ?, ?, ?, ?, ?)")?;
    let BlockRange { from, to } = run.blocks;
    replace.execute((
        from,
        to,
        run.time,
        run.step_blocks,
        run.step_seconds,
        run.phase,
    ))?;
    Ok(())
}

pub fn delete(db: &Connection, cut: BlockRange) -> Result<()> {
    for run in overlapping(db, cut)? {
        db.execute("DELETE FROM clock WHERE from_block = ?", [run.blocks.from])?;
        for rest in run.blocks.without(cut).filter_map(|part| run.within(part)) {
            insert(db, rest)?;
        }
    }
    Ok(())
}
