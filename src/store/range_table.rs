//! The tables that each hold one set of blocks.

use rusqlite::Connection;

use super::Result;
use crate::chain::{BlockRange, RangeSet};

pub struct RangeTable(&'static str);

/// The blocks whose scheme logs were read.
pub const SCHEME_RANGES: RangeTable = RangeTable("scheme_ranges");
/// The blocks whose sales are still stored as release 0.2.0 computed them.
pub const OUTDATED_SALES: RangeTable = RangeTable("outdated_sales");

impl RangeTable {
    pub fn all(&self, db: &Connection) -> Result<RangeSet> {
        let sql = format!("SELECT * FROM {} ORDER BY from_block", self.0);
        let mut select = db.prepare_cached(&sql)?;
        let ranges = select.query_map([], |row| {
            Ok(BlockRange {
                from: row.get(0)?,
                to: row.get(1)?,
            })
        })?;
        Ok(ranges.collect::<rusqlite::Result<_>>()?)
    }

    /// Applies `change` to the set, and writes the ranges that differ.
    pub fn update(&self, db: &Connection, change: impl FnOnce(&mut RangeSet)) -> Result<()> {
        let (table, old) = (self.0, self.all(db)?);
        let mut new = old.clone();
        change(&mut new);
        let lacks = |set: &RangeSet, range: &BlockRange| set.ranges().binary_search(range).is_err();
        for gone in old.ranges().iter().filter(|range| lacks(&new, range)) {
            let sql = format!("DELETE FROM {table} WHERE from_block = ?");
            db.prepare_cached(&sql)?.execute([gone.from])?;
        }
        for added in new.ranges().iter().filter(|range| lacks(&old, range)) {
            let sql = format!("INSERT INTO {table} VALUES (?, ?)");
            db.prepare_cached(&sql)?.execute((added.from, added.to))?;
        }
        Ok(())
    }
}
