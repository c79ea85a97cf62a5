//! The part of a migration that SQL cannot do: working out each listing's rank and words again.

use anyhow::Result;
use rusqlite::Connection;

use super::tables::counter;
use super::{Directory, filing, listings};

impl Directory {
    /// Reads one snapshot of the listings, never in an older release's form. Blocks.
    pub(super) fn read_listings<T>(&self, work: impl Fn(&Connection) -> Result<T>) -> Result<T> {
        let read_if_current = |db: &Connection| match is_outdated(db)? {
            true => Ok(None),
            false => work(db).map(Some),
        };
        if let Some(answer) = self.listings.read_here(read_if_current)? {
            return Ok(answer);
        }
        self.listings.write_here(finish_migration)?;
        self.listings.read_here(work)
    }
}

fn is_outdated(db: &Connection) -> Result<bool> {
    Ok(counter(db, "is_outdated")? != 0)
}

pub(super) fn finish_migration(db: &Connection) -> Result<()> {
    if is_outdated(db)? {
        filing::refile(db, &listings::ids(db, "SELECT id FROM listings", [])?)?;
        db.execute(
            "UPDATE counters SET value = 0 WHERE name = 'is_outdated'",
            [],
        )?;
    }
    Ok(())
}
