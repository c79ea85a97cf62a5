//! The `counters` table.

use rusqlite::{Connection, OptionalExtension};

use super::Result;

#[derive(Clone, Copy)]
pub enum Counter {
    Version,
    FirstBlock,
    Dropped,
    Listed,
    SalesOutdated,
}

impl Counter {
    fn name(self) -> &'static str {
        match self {
            Self::Version => "version",
            Self::FirstBlock => "first_block",
            Self::Dropped => "dropped",
            Self::Listed => "listed",
            Self::SalesOutdated => "sales_outdated",
        }
    }

    pub fn get(self, db: &Connection) -> Result<u64> {
        let mut select = db.prepare_cached("SELECT value FROM counters WHERE name = ?")?;
        let value = select.query_row([self.name()], |row| row.get(0));
        Ok(value.optional()?.unwrap_or(0))
    }

    pub fn set(self, db: &Connection, value: u64) -> Result<()> {
        let mut replace = db.prepare_cached("REPLACE INTO counters VALUES (?, ?)")?;
        replace.execute((self.name(), value))?;
        Ok(())
    }

    pub fn add(self, db: &Connection, amount: u64) -> Result<()> {
        self.set(db, self.get(db)? + amount)
    }
}
