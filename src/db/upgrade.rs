//! Gives a file today's schema: a new one from `schema.sql`, an older one by its migrations.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, TransactionBehavior};

use super::{Database, connect, is_busy, lock_file, stored_version};

const SCHEMA: &str = include_str!("../../schema.sql");
const SECTION_MARK: &str = "-- database: ";
/// Long enough for a short command of an older release to finish. A daemon must be stopped.
const WAIT_FOR_OTHERS: Duration = Duration::from_secs(5);

/// Waits for any other process that is doing the same. A newer file is left as it is.
pub fn bring_up_to_date(database: &Database, data_dir: &Path) -> Result<()> {
    let turn = lock_file(data_dir, "migrate")?;
    turn.lock()?;
    let path = database.path(data_dir);
    let (mut connection, found) = connect(&path)?;
    if found == 0 {
        return create_tables(database, &mut connection);
    }
    drop(connection);
    let wanted = database.version();
    if found < wanted {
        migrate(database, &path).with_context(|| {
            format!("it keeps schema version {found}, since migrating it to {wanted} failed")
        })?;
    }
    Ok(())
}

pub fn create_tables(database: &Database, connection: &mut Connection) -> Result<()> {
    let schema = SCHEMA
        .split(SECTION_MARK)
        .find_map(|section| section.strip_prefix(database.name.stem()))
        .with_context(|| format!("schema.sql has no section for {}", database.name.stem()))?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(schema)?;
    transaction.pragma_update(None, "user_version", database.version())?;
    Ok(transaction.commit()?)
}

/// Every step and the new version commit together, so a kill leaves the old file or the new.
fn migrate(database: &Database, path: &Path) -> Result<()> {
    let mut connection = open_alone(path)?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    connection.pragma_update(None, "foreign_keys", false)?;
    connection.pragma_update(None, "secure_delete", database.durable)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Exclusive)?;
    // A backup of a damaged file may already violate foreign keys, so only new violations count.
    let orphans_before = orphans(&transaction)?;
    let (from, to) = (stored_version(&transaction)?, database.version());
    tracing::info!(from, to, "migrating {}", path.display());
    for (version, step) in (2..).zip(database.migrations) {
        if version > from {
            transaction.execute_batch(step)?;
            transaction.pragma_update(None, "user_version", version)?;
        }
    }
    let adds_none = orphans(&transaction)? <= orphans_before;
    ensure!(adds_none, "a row would refer to one that is not there");
    transaction.commit()?;
    // Older releases left copies of reports in unused space, where deleting a report misses them.
    if database.durable
        && let Err(error) = connection.execute_batch("VACUUM")
    {
        tracing::warn!(
            "removed reports may stay readable in {}: {error}",
            path.display()
        );
    }
    Ok(())
}

fn orphans(db: &Connection) -> rusqlite::Result<u64> {
    db.query_row("SELECT count(*) FROM pragma_foreign_key_check", [], |row| {
        row.get(0)
    })
}

/// Fails while any other connection is open, even an idle one. An older release checks the
/// version only as it connects, and would go on writing by its own rules.
fn open_alone(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(WAIT_FOR_OTHERS)?;
    let locking = "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT";
    match connection.execute_batch(locking) {
        Ok(()) => Ok(connection),
        Err(error) if is_busy(&error) => bail!(
            "an older coldread or another program has it open; \
             stop that, or restart the daemon with this release"
        ),
        Err(error) => Err(error.into()),
    }
}
