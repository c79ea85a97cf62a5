//! Repairs made from outside the indexer. They only delete data, which the indexer fetches again.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, ensure};
use rusqlite::TransactionBehavior;

use super::counters::Counter;
use super::{DATABASE, Result, StoreError, change};
use crate::chain::BlockRange;
use crate::db::lock_file;

/// Makes a range count as unread. The indexer may be running.
pub fn forget(data_dir: &Path, range: BlockRange) -> Result<()> {
    let mut db = DATABASE.open(data_dir).map_err(StoreError::Open)?;
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    change::forget(&transaction, range)?;
    Counter::Version.add(&transaction, 1)?;
    Ok(transaction.commit()?)
}

/// Deletes the index without opening it, so that it may be damaged or of any version.
pub fn delete(data_dir: &Path) -> anyhow::Result<()> {
    let lock = lock_file(data_dir, "indexer")?;
    ensure!(
        lock.try_lock().is_ok(),
        "coldread is indexing {}; stop it first",
        data_dir.display()
    );
    // Delete the write-ahead log first, or SQLite would replay it into a new index file.
    for ending in ["sqlite-wal", "sqlite-shm", "sqlite"] {
        let path = DATABASE.path(data_dir).with_extension(ending);
        match std::fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            outcome => outcome.with_context(|| format!("cannot delete {}", path.display()))?,
        }
    }
    Ok(())
}
