//! The SQLite files: opening, checking and copying them.

mod clock;
mod damage;
mod disk;
mod files;
mod handle;
mod migrations;
mod page;
mod rows;
mod salvage;
#[cfg(test)]
mod tests;
mod upgrade;
mod vfs;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rusqlite::config::DbConfig;
use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row};
use serde::de::DeserializeOwned;

pub use clock::trusted_time;
pub use damage::{DatabaseName, damage_in, is_damage, take_suspicion};
pub use disk::{Disk, DiskLow, Writing};
pub use files::{free_bytes, kept_secret, lock_file, write_private};
pub use handle::{DatabaseFile, Lost};
#[cfg(any(test, feature = "fuzz"))]
pub use page::BtreePage;
pub use rows::{all_rows, first_column};
pub use salvage::{Loss, salvage};

const BUSY_TIMEOUT: Duration = Duration::from_secs(20);

pub const INDEX: Database = Database {
    name: DatabaseName::Index,
    durable: false,
    migrations: migrations::INDEX,
};

pub const REPORTS: Database = Database {
    name: DatabaseName::Reports,
    durable: true,
    migrations: migrations::REPORTS,
};

pub const DIRECTORY: Database = Database {
    name: DatabaseName::Directory,
    durable: false,
    migrations: migrations::DIRECTORY,
};

#[derive(Clone, Copy)]
pub struct Database {
    pub name: DatabaseName,
    /// Whether every commit must survive a power cut. False for data that can be fetched again.
    pub durable: bool,
    migrations: &'static [&'static str],
}

impl Database {
    pub fn path(&self, data_dir: &Path) -> PathBuf {
        data_dir.join(format!("{}.sqlite", self.name.stem()))
    }

    /// Opens the file, first making it or migrating it if need be.
    pub fn open(&self, data_dir: &Path) -> Result<Connection> {
        self.open_from_version(self.version(), data_dir)
    }

    /// Empty tables in a file that SQLite deletes when the connection is closed.
    pub fn open_temporary(&self) -> Result<Connection> {
        let mut db = Connection::open("")?;
        upgrade::create_tables(self, &mut db)?;
        Ok(db)
    }

    /// Reads the whole file, and fails if it is damaged.
    pub fn check(&self, data_dir: &Path) -> Result<()> {
        let db = self.open(data_dir)?;
        let finding = db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0));
        match finding.map_err(|error| self.explain(error.into(), data_dir))? == "ok" {
            true => Ok(()),
            false => bail!(self.name.damaged_in(data_dir)),
        }
    }

    /// Writes a consistent snapshot into `folder`, without blocking writers.
    ///
    /// An older schema is not migrated, so this works while an older release is running. From a
    /// damaged file, every readable row is copied, and the losses are returned.
    pub fn copy(&self, data_dir: &Path, folder: &Path) -> Result<Vec<Loss>> {
        // SQLite takes a name that starts with `file:` for a URI.
        let target = std::path::absolute(self.path(folder))?;
        let name = target.to_str().context("the folder's name is not UTF-8")?;
        let source = self.open_from_version(1, data_dir)?;
        let losses = match source.execute("VACUUM INTO ?", [name]) {
            Err(error) if is_damage(&error) => {
                let _ = std::fs::remove_file(&target);
                salvage(&source, &target).map_err(|error| self.explain(error, data_dir))?
            }
            copied => copied
                .map(|_| Vec::new())
                .with_context(|| format!("cannot write {name}"))?,
        };
        Connection::open(target)?.pragma_update(None, "journal_mode", "WAL")?;
        Ok(losses)
    }

    fn version(&self) -> u32 {
        self.migrations.len() as u32 + 1
    }

    /// A file from before version `oldest` is first brought up to date.
    fn open_from_version(&self, oldest: u32, data_dir: &Path) -> Result<Connection> {
        let path = self.path(data_dir);
        let opening = || {
            std::fs::create_dir_all(data_dir)?;
            let (connection, found) = match connect(&path) {
                Ok((connection, found)) if found >= oldest => (connection, found),
                // Another process's long migration shows as a busy file.
                Err(error) if !is_busy(&error) => return Err(error.into()),
                outdated => {
                    // Close the connection first, since a migration needs exclusive access.
                    drop(outdated);
                    upgrade::bring_up_to_date(self, data_dir)?;
                    connect(&path)?
                }
            };
            if found > self.version() {
                bail!(
                    "it has schema version {found}, and this coldread reads version {}; \
                     run the release that wrote it, or a newer one",
                    self.version()
                );
            }
            let synchronous = if self.durable { "FULL" } else { "NORMAL" };
            connection.pragma_update(None, "synchronous", synchronous)?;
            Ok(connection)
        };
        opening().map_err(|error| self.explain(error, data_dir))
    }

    fn explain(&self, error: anyhow::Error, data_dir: &Path) -> anyhow::Error {
        match error.downcast_ref().is_some_and(is_damage) {
            true => self.name.damaged_in(data_dir).into(),
            false => error.context(format!("cannot open {}", self.path(data_dir).display())),
        }
    }
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

/// A connection, and the file's schema version: 0 if it has no tables yet.
fn connect(path: &Path) -> rusqlite::Result<(Connection, u32)> {
    let connection = Connection::open_with_flags_and_vfs(path, OpenFlags::default(), vfs::name())?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // Otherwise SQLite compiles a cached statement again whenever its LIMIT is bound anew.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    let version = stored_version(&connection)?;
    Ok((connection, version))
}

fn stored_version(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// A column that holds JSON.
pub fn json_in<T: DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<T> {
    let text: String = row.get(column)?;
    serde_json::from_str(&text)
        .map_err(|cause| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, cause.into()))
}

/// A column that holds a variant's name. `None` if it is null, or a name of a later release.
pub fn variant_in<T: DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<Option<T>> {
    let name: Option<String> = row.get(column)?;
    Ok(name.and_then(|name| serde_json::from_value(name.into()).ok()))
}
