//! Recomputes the sales of an index that release 0.2.0 wrote, from its stored blocks.
//!
//! The migration in `db` lists those blocks in `outdated_sales`. The schemes' logs were not kept,
//! but the amendments and the accounts' steps still say what they made of each transfer.

use std::path::Path;

use rusqlite::{Connection, TransactionBehavior};

use super::amendments::{self, Among, Change};
use super::legs::Part;
use super::replay::Replay;
use super::routes::Found;
use super::{Edition, steps};
use crate::chain::BlockRange;
use crate::db::lock_file;
use crate::store::counters::Counter;
use crate::store::interner::Interner;
use crate::store::range_table::OUTDATED_SALES;
use crate::store::spans::SALE_SPANS;
use crate::store::transfer::{Position, Transfer};
use crate::store::{AddressId, DATABASE, Interrupt, Result, StoreError, blocks, compact};

/// Does nothing unless `db`, a connection to the index in `data_dir`, shows outdated sales.
/// Other processes wait. It commits as it goes, so after a kill it resumes.
pub fn finish(db: &Connection, data_dir: &Path) -> Result<()> {
    if !is_pending(db)? {
        return Ok(());
    }
    let turn = lock_file(data_dir, "sales-upgrade").map_err(StoreError::Open)?;
    turn.lock()
        .map_err(|error| StoreError::Open(error.into()))?;
    if !is_pending(db)? {
        return Ok(());
    }
    tracing::info!("working out the sales of the stored blocks; nothing is downloaded");
    let mut db = DATABASE.open(data_dir).map_err(StoreError::Open)?;
    db.set_prepared_statement_cache_capacity(64);
    while is_pending(&db)? {
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        match OUTDATED_SALES.all(&transaction)?.ranges().first() {
            Some(&range) => rewrite_oldest(&transaction, range)?,
            None => replay_accounts(&transaction)?,
        }
        Counter::Version.add(&transaction, 1)?;
        transaction.commit()?;
    }
    Ok(())
}

fn is_pending(db: &Connection) -> Result<bool> {
    Ok(Counter::SalesOutdated.get(db)? > 0)
}

fn rewrite_oldest(db: &Connection, range: BlockRange) -> Result<()> {
    let (batch, transfers) = blocks::oldest_batch(db, range)?;
    let mut found = Found::default();
    found.read(&transfers, &parts_of(db, batch, &transfers)?);
    found.replace_sales(db, batch)?;
    while let Some(run) = compact::due(&SALE_SPANS.all(db)?) {
        compact::merge(db, &SALE_SPANS, run, &Interrupt::default())?;
    }
    OUTDATED_SALES.update(db, |outdated| outdated.remove(batch))
}

/// The last step, since it replaces the amendments that the earlier ones read.
fn replay_accounts(db: &Connection) -> Result<()> {
    let mut interner = Interner::default();
    Replay::new(db, &mut interner)?.every_account()?;
    interner.list(db)?;
    Counter::SalesOutdated.set(db, 0)
}

fn parts_of(
    db: &Connection,
    range: BlockRange,
    transfers: &[Transfer<AddressId>],
) -> Result<Vec<Part>> {
    let mut parts = vec![Part::Unmarked; transfers.len()];
    let mut mark = |position: Position, part| {
        if let Ok(place) = transfers.binary_search_by_key(&position, |t| t.position) {
            parts[place] = part;
        }
    };
    amendments::each(
        db,
        Edition::Demand2,
        Among::All,
        range.into(),
        |amendment| {
            match amendment.change {
                Change::Signed(scheme) => mark(amendment.position, Part::Payment(scheme)),
                Change::Plain | Change::Dropped | Change::PaidOut => {
                    mark(amendment.position, Part::Leg)
                }
                _ => {}
            }
            Ok(())
        },
    )?;
    for step in steps::within(db, range.into())? {
        for leg in step.legs() {
            mark(
                Position::new(step.position.block(), leg.log_index),
                Part::Leg,
            );
        }
    }
    Ok(parts)
}
