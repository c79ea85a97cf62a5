//! The part of a migration that SQL cannot do: working out each listing's hash, rank and words.

use anyhow::Result;
use rusqlite::Connection;
use serde_json::json;

use super::listings::ListingRow;
use super::tables::counter;
use super::{Directory, filing, hash};
use crate::db::first_column;
use crate::x402::Entry;
use crate::x402::offer::is_pickable;

/// Bounds the memory that their words take.
const FILED_AT_ONCE: usize = 2000;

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

    /// For a write that may be the first after a migration.
    pub(super) async fn write_listings<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let write = move |db: &Connection| {
            finish_migration(db)?;
            work(db)
        };
        self.listings.write(write).await
    }
}

fn is_outdated(db: &Connection) -> Result<bool> {
    Ok(counter(db, "is_outdated")? != 0)
}

fn finish_migration(db: &Connection) -> Result<()> {
    if !is_outdated(db)? {
        return Ok(());
    }
    let all = first_column(db, "SELECT id FROM listings", [])?;
    // These come first, since filing a listing looks up the others of its URL.
    let mut select_url = db.prepare("SELECT url FROM listings WHERE id = ?")?;
    let mut set_hash = db.prepare("UPDATE listings SET url_hash = ? WHERE id = ?")?;
    for &id in &all {
        let url: String = select_url.query_row([id], |row| row.get(0))?;
        set_hash.execute([hash(&url), id])?;
    }
    for ids in all.chunks(FILED_AT_ONCE) {
        for &id in ids {
            if let Some(old) = ListingRow::by_id(db, id)? {
                with_skipped_ways_marked(&old).save_over(db, &old)?;
            }
        }
        filing::refile(db, ids)?;
    }
    db.execute(
        "UPDATE counters SET value = 0 WHERE name = 'is_outdated'",
        [],
    )?;
    Ok(())
}

/// Release 0.2.0 did not store which ways a stock client passes over.
fn with_skipped_ways_marked(old: &ListingRow) -> ListingRow {
    let mut new = old.clone();
    for way in &mut new.ways.0 {
        let fields = json!({"scheme": way.scheme, "network": way.network});
        way.is_skipped |= !is_pickable(&Entry::new(fields, false));
    }
    new
}
