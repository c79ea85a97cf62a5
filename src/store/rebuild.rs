//! Finds damage in the index, and drops the blocks that it touches so that they are read again.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};

use super::counters::Counter;
use super::segment::SegmentId;
use super::spans::{SALE_SPANS, SPANS, Span};
use super::{DATABASE, StoreError, change, checksum};
use crate::chain::{BlockRange, RangeSet};
use crate::db::{self, Loss, lock_file};

/// The tables of packed rows, and the column that is packed.
const PACKED: [(&str, &str); 4] = [
    ("pages", "packed"),
    ("blocks", "packed"),
    ("sales", "packed"),
    ("address_filter", "bits"),
];
const COPY: &str = "index-being-repaired";

/// Reads the whole index, and fails if it is damaged.
pub fn check(data_dir: &Path) -> Result<()> {
    DATABASE.check(data_dir)?;
    match failing_rows(&DATABASE.open(data_dir)?)?.is_empty() {
        true => Ok(()),
        false => bail!(DATABASE.name.damaged_in(data_dir)),
    }
}

/// Returns the blocks that now count as unread. The indexer must be stopped; readers may run.
///
/// SQLite cannot delete a row from a damaged page. So all that can be read is copied to another
/// file, the blocks are dropped there, and that copy replaces the index in one transaction.
pub fn repair(data_dir: &Path) -> Result<RangeSet> {
    let only_writer = lock_file(data_dir, "indexer")?;
    only_writer
        .try_lock()
        .context("another coldread is indexing")?;
    if check(data_dir).is_ok() {
        return Ok(RangeSet::default());
    }
    let (index, copy) = (DATABASE.path(data_dir), data_dir.join(COPY));
    // An earlier repair may have been killed.
    let _ = std::fs::remove_file(&copy);
    let needed = index.metadata()?.len().saturating_mul(2);
    let has_room = db::free_bytes(data_dir).is_none_or(|free| free > needed);
    ensure!(has_room, "that takes {} MiB of free disk", needed >> 20);
    let outcome = repair_through(data_dir, &copy);
    let _ = std::fs::remove_file(&copy);
    outcome
}

fn repair_through(data_dir: &Path, path_of_copy: &Path) -> Result<RangeSet> {
    let mut losses = db::salvage(&DATABASE.open(data_dir)?, path_of_copy)?;
    let mut copy = Connection::open(path_of_copy)?;
    let changing = copy.transaction()?;
    for loss in failing_rows(&changing)? {
        let delete = format!("DELETE FROM {} WHERE rowid = ?", loss.table);
        changing.execute(&delete, [loss.row_ids.start()])?;
        losses.push(loss);
    }
    let mut dropped = RangeSet::default();
    for loss in &losses {
        for span in spans_lost_with(&changing, loss)? {
            dropped.insert(span.blocks);
        }
    }
    for &blocks in dropped.ranges() {
        change::forget(&changing, blocks)?;
    }
    // Seller tables may have been computed from damaged data, and the daemon rebuilds them.
    changing.execute_batch("DELETE FROM seller_tables; DELETE FROM sellers")?;
    Counter::Version.add(&changing, 1)?;
    changing.commit()?;

    // This connection does not check pages, since it reads each damaged one to overwrite it.
    let mut index = Connection::open(DATABASE.path(data_dir))?;
    let replaced = Backup::new(&copy, &mut index)?.step(-1)?;
    ensure!(replaced == StepResult::Done, "the index is busy");
    index.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
    Ok(dropped)
}

/// The spans to fetch again because of `loss`. Fails for a table that all blocks depend on.
fn spans_lost_with(db: &Connection, loss: &Loss) -> Result<Vec<Span>> {
    let [first, last] = [loss.row_ids.start(), loss.row_ids.end()].map(|id| id.cast_unsigned());
    let mut spans = SPANS.all(db)?;
    let touched: Vec<BlockRange> = match loss.table.as_str() {
        "pages" => {
            let segments = SegmentId::of_key(first).0..=SegmentId::of_key(last).0;
            let all = spans.iter().copied().chain(SALE_SPANS.all(db)?);
            let lost = all.filter(|span| segments.contains(&span.segment.0));
            lost.map(|span| span.blocks).collect()
        }
        // A row's id is its last block, so a lost row starts after the one before it.
        table @ ("blocks" | "sales") => {
            let before = format!("SELECT coalesce(max(rowid) + 1, 0) FROM {table} WHERE rowid < ?");
            let from = db.query_row(&before, [first], |row| row.get(0))?;
            vec![BlockRange { from, to: last }]
        }
        "address_ids" => {
            db.execute("DELETE FROM address_ids", [])?;
            Counter::Listed.set(db, 0)?;
            Vec::new()
        }
        "address_filter" | "senders" | "payee_senders" | "activity" => Vec::new(),
        "seller_tables" | "sellers" | "replacements" => Vec::new(),
        table => bail!("its table {table} is not confined to some blocks"),
    };
    spans.retain(|span| {
        touched
            .iter()
            .any(|lost| lost.overlap(span.blocks).is_some())
    });
    Ok(spans)
}

/// Each packed row that fails its checksum.
fn failing_rows(db: &Connection) -> Result<Vec<Loss>> {
    let mut failing = Vec::new();
    for (table, column) in PACKED {
        let mut select = db.prepare(&format!("SELECT rowid, {column}, checksum FROM {table}"))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let id: i64 = row.get(0)?;
            let is_bitmap = table == "pages" && SegmentId::is_key_of_bitmap(id.cast_unsigned());
            if let Err(StoreError::Damaged) = checksum::checked(row, 1, is_bitmap) {
                let (table, row_ids) = (table.to_owned(), id..=id);
                failing.push(Loss { table, row_ids });
            }
        }
    }
    Ok(failing)
}
