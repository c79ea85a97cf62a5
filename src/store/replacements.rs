//! The `replacements` table: the index versions at which stored blocks were invalidated, as by a
//! reorg or the audit, or gained sales because an older channel was identified. Results computed
//! from those blocks at an earlier version are stale.

use rusqlite::Connection;

use super::counters::Counter;
use super::{Result, Snapshot};

/// Call this in the commit that invalidates blocks, from `from_block` on.
pub fn note(db: &Connection, from_block: u64) -> Result<()> {
    let sql = "INSERT INTO replacements VALUES (?1, ?2)
               ON CONFLICT DO UPDATE SET from_block = min(from_block, ?2)";
    let version = Counter::Version.get(db)? + 1;
    db.prepare_cached(sql)?.execute((version, from_block))?;
    Ok(())
}

/// The last version of the index in which any block was taken back, or 0.
pub fn newest_version(db: &Connection) -> Result<u64> {
    let mut select = db.prepare_cached("SELECT coalesce(max(version), 0) FROM replacements")?;
    Ok(select.query_row([], |row| row.get(0))?)
}

impl Snapshot<'_> {
    /// Whether a block up to `to_block` was invalidated after this version of the index.
    pub fn was_replaced_since(&self, version: u64, to_block: u64) -> Result<bool> {
        let sql = "SELECT 1 FROM replacements WHERE version > ? AND from_block <= ?";
        Ok(self.db.prepare_cached(sql)?.exists((version, to_block))?)
    }
}
