//! Reads and writes of one database file.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use rusqlite::{Connection, TransactionBehavior};
use tokio::task::spawn_blocking;

use crate::db::DatabaseFile;
use crate::util::sync::Lock;

/// Larger than the number of statements that the writer uses, so that none is prepared twice.
const STATEMENTS_KEPT: usize = 48;
const IDLE_READERS: usize = 4;

pub struct ConnectionPool {
    file: Arc<DatabaseFile>,
    /// Opening a connection and preparing its statements takes longer than most reads.
    idle_readers: Mutex<Vec<Connection>>,
    /// Opened by the first write.
    writer: Mutex<Option<Connection>>,
    /// Async writers wait here in order, so that they do not each block a thread.
    turn: tokio::sync::Mutex<()>,
}

impl ConnectionPool {
    pub fn new(file: Arc<DatabaseFile>) -> Arc<Self> {
        Arc::new(Self {
            file,
            idle_readers: Mutex::default(),
            writer: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        })
    }

    /// Reads one snapshot, and blocks. It makes no file.
    pub fn read_here<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.file.confirm()?;
        // Until the file exists, a connection is to an empty temporary database and must not be
        // reused.
        let is_to_the_file = self.file.is_held();
        let idle = self.idle_readers.locked().pop();
        let mut reader = idle.map_or_else(|| self.file.connect(), Ok)?;
        let outcome = work(&*reader.transaction()?)?;
        let mut idle = self.idle_readers.locked();
        if is_to_the_file && idle.len() < IDLE_READERS {
            idle.push(reader);
        }
        Ok(outcome)
    }

    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let tables = self.clone();
        spawn_blocking(move || tables.read_here(work)).await?
    }

    /// All of `work` commits, or none of it.
    pub async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (tables, _turn) = (self.clone(), self.turn.lock().await);
        spawn_blocking(move || tables.write_here(work)).await?
    }

    /// As [`Self::write`], but it blocks.
    pub fn write_here<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.file.confirm()?;
        let mut writer = self.writer.locked();
        let writer = match &mut *writer {
            Some(open) => open,
            closed => closed.insert(self.file.connect_to_write()?),
        };
        writer.set_prepared_statement_cache_capacity(STATEMENTS_KEPT);
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let outcome = work(&transaction)?;
        transaction.commit()?;
        Ok(outcome)
    }
}

pub fn counter(db: &Connection, name: &str) -> rusqlite::Result<u64> {
    let mut select = db.prepare_cached("SELECT value FROM counters WHERE name = ?")?;
    select.query_row([name], |row| row.get(0))
}
