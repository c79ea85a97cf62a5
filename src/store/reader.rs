//! The shared handle on the index: provides snapshots, and caches connections and the layout.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use alloy::primitives::{Address, B256};
use rusqlite::Connection;

use super::counters::Counter;
use super::layout::Layout;
use super::memory_permit::MemoryPermit;
use super::reliance::Reliance;
use super::{DATABASE, Result, Snapshot, StoreError};
use crate::db::DatabaseFile;
use crate::util::sync::Lock;

const IDLE_CONNECTIONS: usize = 8;
const READER_CACHE_KIB: i64 = 2 << 10;
/// Enough for the inner pages of a month's segments, so that a look-up reads only its leaf.
const LARGE_CACHE_KIB: i64 = 24 << 10;

pub struct Index {
    file: Arc<DatabaseFile>,
    idle: Mutex<Vec<Connection>>,
    layout: Mutex<Arc<Layout>>,
    memory_permit: MemoryPermit,
    /// Rises before and after each commit of this process, so it is odd during one.
    generation: AtomicU64,
    /// The last version in which blocks were taken back, as of this process's last commit.
    pub(super) last_replacement: AtomicU64,
}

/// Stops a long read or merge from another thread.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        match self.0.load(Ordering::Relaxed) {
            true => Err(StoreError::Interrupted),
            false => Ok(()),
        }
    }
}

impl Index {
    /// Makes the file if there is none.
    pub fn open(data_dir: &Path) -> Result<Arc<Self>> {
        let file = DatabaseFile::new(DATABASE, data_dir);
        file.connect_to_write().map_err(StoreError::Open)?;
        Ok(Self::in_file(file))
    }

    /// Until the file is made, it reads as empty.
    pub fn in_file(file: Arc<DatabaseFile>) -> Arc<Self> {
        Arc::new(Self {
            file,
            idle: Mutex::default(),
            layout: Mutex::default(),
            memory_permit: MemoryPermit::default(),
            generation: AtomicU64::new(0),
            last_replacement: AtomicU64::new(0),
        })
    }

    pub fn exists(data_dir: &Path) -> bool {
        DATABASE.path(data_dir).exists()
    }

    pub fn data_dir(&self) -> &Path {
        self.file.data_dir()
    }

    /// Runs `ask` on one unchanging view of the index. It blocks: keep it off the async threads.
    pub fn read<T, E: From<StoreError>>(
        &self,
        interrupt: &Interrupt,
        ask: impl FnOnce(&Snapshot) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        self.file
            .confirm()
            .map_err(|lost| StoreError::Open(lost.into()))?;
        let is_on_disk = self.file.is_held();
        let idle = self.idle.locked().pop();
        let db = idle.map_or_else(|| connect(&self.file), Ok)?;
        run(&db, "BEGIN")?;
        let layout = self.layout(&db)?;
        let (permit, reliance) = (&self.memory_permit, Reliance::default());
        let answer = ask(&Snapshot::new(&db, &layout, permit, interrupt, &reliance));
        run(&db, "ROLLBACK")?;
        let mut idle = self.idle.locked();
        if is_on_disk && idle.len() < IDLE_CONNECTIONS {
            idle.push(db);
        }
        answer
    }

    /// As [`Self::read`], on a blocking thread.
    pub async fn read_async<T: Send + 'static>(
        self: &Arc<Self>,
        ask: impl FnOnce(&Snapshot) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let index = self.clone();
        let task = tokio::task::spawn_blocking(move || index.read(&Interrupt::default(), ask));
        task.await.unwrap_or(Err(StoreError::Interrupted))
    }

    /// Records a query for the watchlist, unless it has `most` others already. Blocks the thread.
    pub fn note_question(
        &self,
        question: &str,
        now: u64,
        keep_seconds: u64,
        most: u64,
    ) -> Result<()> {
        super::watched::note_question(&connect(&self.file)?, question, now, keep_seconds, most)
    }

    /// Stores transaction senders. `None` records that no endpoint had it today. Blocks the thread.
    pub fn save_senders(&self, found: &[(B256, Option<Address>)], today: u64) -> Result<()> {
        super::senders::save(&mut connect(&self.file)?, found, today)
    }

    /// Stores (payee, transaction sender) pairs. Blocks the thread.
    pub fn save_payee_senders(&self, found: &[(Address, Address)], today: u64) -> Result<()> {
        super::senders::save_for_payees(&mut connect(&self.file)?, found, today)
    }

    /// For writing the seller tables. Transfers are written by the [`Writer`](super::Writer) alone.
    pub fn connect_to_write(&self) -> Result<Connection> {
        connect(&self.file)
    }

    /// A number that stays the same only while this process changes nothing. `None` mid-commit.
    pub fn generation(&self) -> Option<u64> {
        Some(self.generation.load(Ordering::SeqCst)).filter(|number| number.is_multiple_of(2))
    }

    /// Whether this process has taken back any block since `version`. It reads nothing from disk.
    pub fn took_blocks_back_since(&self, version: u64) -> bool {
        self.last_replacement.load(Ordering::SeqCst) > version
    }

    /// Invalidates every cached answer, after a change that the writer did not make.
    pub fn forget_what_was_read(&self) {
        self.publish(|| *self.layout.locked() = Arc::default());
    }

    pub(super) fn publish<T>(&self, commit: impl FnOnce() -> T) -> T {
        self.generation.fetch_add(1, Ordering::SeqCst);
        let outcome = commit();
        self.generation.fetch_add(1, Ordering::SeqCst);
        outcome
    }

    fn layout(&self, db: &Connection) -> Result<Arc<Layout>> {
        let version = Counter::Version.get(db)?;
        let known = self.layout.locked().clone();
        if known.version == version {
            return Ok(known);
        }
        let layout = Arc::new(known.next(db, version)?);
        *self.layout.locked() = layout.clone();
        Ok(layout)
    }
}

impl Snapshot<'_> {
    /// For work that looks up many wallets all over the index. The memory is given back after it.
    pub fn with_large_cache<T, E: From<StoreError>>(
        &self,
        work: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        set_cache(self.db, LARGE_CACHE_KIB)?;
        let outcome = work();
        set_cache(self.db, READER_CACHE_KIB)?;
        outcome
    }
}

fn set_cache(db: &Connection, kib: i64) -> Result<()> {
    Ok(db.pragma_update(None, "cache_size", -kib)?)
}

fn connect(file: &DatabaseFile) -> Result<Connection> {
    let db = file.connect().map_err(StoreError::Open)?;
    set_cache(&db, READER_CACHE_KIB)?;
    db.set_prepared_statement_cache_capacity(48);
    super::sales::upgrade::finish(&db, file.data_dir())?;
    Ok(db)
}

fn run(db: &Connection, sql: &str) -> Result<()> {
    db.prepare_cached(sql)?.execute([])?;
    Ok(())
}
