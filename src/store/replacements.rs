//! The `replacements` table: when stored blocks were taken back, as by a reorg or the audit.
//! Whatever was worked out from those blocks before then no longer holds.

use rusqlite::Connection;

use super::counters::Counter;
use super::{Result, Snapshot};

/// To be called in the commit that takes back blocks, from `from_block` on.
pub fn note(db: &Connection, from_block: u64) -> Result<()> {
    let sql = "INSERT INTO replacements VALUES (?1, ?2)
               ON CONFLICT DO UPDATE SET from_block = min(from_block, ?2)";
    let version = Counter::Version.get(db)? + 1;
    db.prepare_cached(sql)?.execute((version, from_block))?;
    Ok(())
}

impl Snapshot<'_> {
    /// Whether a block up to `to_block` was taken back after the index had this version.
    pub fn was_replaced_since(&self, version: u64, to_block: u64) -> Result<bool> {
        let sql = "SELECT 1 FROM replacements WHERE version > ? AND from_block <= ?";
        Ok(self.db.prepare_cached(sql)?.exists((version, to_block))?)
    }
}
