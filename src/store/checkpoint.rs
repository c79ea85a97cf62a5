//! Copies the write-ahead log into the index on a thread of its own, so that the writer
//! does not wait for the disk.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use rusqlite::Connection;

use super::{DATABASE, Result, StoreError};
use crate::util::sync::Lock;

/// Above this size, the writer waits for readers so that the log can be truncated.
pub const LARGEST_LOG_BYTES: u64 = if cfg!(test) { 4 << 20 } else { 256 << 20 };
const WAIT_FOR_READERS: Duration = Duration::from_secs(2);

pub struct Checkpointer {
    db: Arc<Mutex<Connection>>,
    log: PathBuf,
    worker: Option<(SyncSender<()>, JoinHandle<()>)>,
}

impl Checkpointer {
    pub fn start(data_dir: &Path) -> anyhow::Result<Self> {
        let db = DATABASE.open(data_dir)?;
        db.busy_timeout(WAIT_FOR_READERS)?;
        let db = Arc::new(Mutex::new(db));
        let (wake, woken) = sync_channel(1);
        let shared = db.clone();
        let thread = std::thread::Builder::new().name("index-checkpoint".into());
        let thread = thread.spawn(move || {
            while woken.recv().is_ok() {
                if let Err(error) = checkpoint(&shared, "PASSIVE") {
                    tracing::debug!(%error, "a checkpoint failed");
                }
            }
        })?;
        Ok(Self {
            db,
            log: DATABASE.path(data_dir).with_extension("sqlite-wal"),
            worker: Some((wake, thread)),
        })
    }

    /// Truncates an oversized log. SQLite resets the log only once it is fully checkpointed, which
    /// never happens under constant writes.
    pub fn before_write(&self) -> Result<()> {
        let bytes = self.log.metadata().map_or(0, |log| log.len());
        if bytes > LARGEST_LOG_BYTES && !checkpoint(&self.db, "TRUNCATE")? {
            return Err(StoreError::LogHeld);
        }
        Ok(())
    }

    pub fn after_write(&self) {
        if let Some((wake, _)) = &self.worker {
            let _ = wake.try_send(());
        }
    }
}

/// Waits for the last checkpoint, which makes every commit durable.
impl Drop for Checkpointer {
    fn drop(&mut self) {
        if let Some((wake, thread)) = self.worker.take() {
            drop(wake);
            let _ = thread.join();
        }
    }
}

/// False if a reader kept it from finishing.
fn checkpoint(db: &Mutex<Connection>, mode: &str) -> Result<bool> {
    let sql = format!("PRAGMA wal_checkpoint({mode})");
    let is_blocked: bool = db.locked().query_row(&sql, [], |row| row.get(0))?;
    Ok(!is_blocked)
}
