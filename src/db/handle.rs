//! Detects a database file being deleted, replaced or truncated while this process uses it.
//!
//! SQLite keeps writing to a deleted file, and creates an empty one for the next connection. Both
//! would silently lose data, so it is an error for a file to disappear once it has been opened.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rusqlite::Connection;

use super::{DIRECTORY, Database, upgrade};
use crate::util::sync::Lock;

/// Another process makes a new file's first page within this time.
const TIME_TO_CREATE: Duration = Duration::from_secs(2);

pub struct DatabaseFile {
    database: Database,
    data_dir: PathBuf,
    held: Mutex<Option<Held>>,
}

struct Held {
    /// While it is open, no other file can get the same inode.
    connection: Connection,
    device_and_inode: (u64, u64),
    longest: u64,
}

/// The message has no path, so it is safe to show to remote callers.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{name}.sqlite {fate}; {remedy}")]
pub struct Lost {
    name: &'static str,
    fate: &'static str,
    remedy: &'static str,
}

impl DatabaseFile {
    /// Does not open or create the file.
    pub fn new(database: Database, data_dir: &Path) -> Arc<Self> {
        Arc::new(Self {
            database,
            data_dir: data_dir.to_owned(),
            held: Mutex::default(),
        })
    }

    pub fn data_dir(&self) -> &Path {
        &self.data_dir
    }

    /// Whether this process has opened the file on disk, and not just empty in-memory tables.
    pub fn is_held(&self) -> bool {
        self.held.locked().is_some()
    }

    /// A connection to read from. If there never was a file, it is to empty tables in memory.
    pub fn connect(&self) -> Result<Connection> {
        if self.is_held() || self.is_on_disk()? {
            return self.connect_to_write();
        }
        let mut stand_in = Connection::open_in_memory()?;
        upgrade::create_tables(&self.database, &mut stand_in)?;
        Ok(stand_in)
    }

    /// Creates the file if needed, but fails if it has disappeared since this process opened it.
    pub fn connect_to_write(&self) -> Result<Connection> {
        self.hold()?;
        self.confirm()?;
        self.database.open(&self.data_dir)
    }

    /// Fails if the file that was opened has since been deleted, moved, replaced or truncated.
    pub fn confirm(&self) -> Result<(), Lost> {
        let mut held = self.held.locked();
        let Some(held) = held.as_mut() else {
            return Ok(());
        };
        let found = self.database.path(&self.data_dir).metadata().ok();
        let Some(found) = found.filter(|found| (found.dev(), found.ino()) == held.device_and_inode)
        else {
            return Err(self.lost("was deleted, moved or replaced while coldread was running"));
        };
        if found.len() < held.longest && !held.was_vacuumed_to(found.len()) {
            return Err(self.lost("was cut short while coldread was running"));
        }
        held.longest = found.len();
        Ok(())
    }

    fn hold(&self) -> Result<()> {
        let mut held = self.held.locked();
        if held.is_none() {
            let connection = self.database.open(&self.data_dir)?;
            let found = self.database.path(&self.data_dir).metadata()?;
            *held = Some(Held {
                connection,
                device_and_inode: (found.dev(), found.ino()),
                longest: found.len(),
            });
        }
        Ok(())
    }

    /// Fails for a file that stays empty: SQLite would mistake a truncated file for a new database.
    fn is_on_disk(&self) -> Result<bool> {
        let path = self.database.path(&self.data_dir);
        let length = || path.metadata().map(|found| found.len());
        match length() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            Ok(0) => std::thread::sleep(TIME_TO_CREATE),
            _ => {}
        }
        if length().with_context(|| format!("cannot open {}", path.display()))? == 0 {
            bail!(self.database.name.damaged_in(&self.data_dir));
        }
        Ok(true)
    }

    fn lost(&self, fate: &'static str) -> Lost {
        let remedy = match self.database.durable {
            true => "no report is stored until it is put back, or restored from a backup",
            false if self.database.name == DIRECTORY.name => "restart coldread to fill it again",
            false => "put it back, or have it read again with `coldread reindex` and a restart",
        };
        Lost {
            name: self.database.name.stem(),
            fate,
            remedy,
        }
    }
}

impl Held {
    /// Whether SQLite itself made the file shorter.
    fn was_vacuumed_to(&self, length: u64) -> bool {
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        let in_use = self
            .connection
            .query_row(sql, [], |row| row.get::<_, u64>(0));
        length > 0 && in_use.is_ok_and(|bytes| (length..self.longest).contains(&bytes))
    }
}
