//! Every change to the index. Each is one transaction, so a kill never leaves one half applied.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::bail;
use rusqlite::{Connection, TransactionBehavior};

use super::addresses;
use super::change::{forget, insert_chunks, prune};
use super::checkpoint::{Checkpointer, LARGEST_LOG_BYTES};
use super::contracts::Contracts;
use super::counters::Counter;
use super::interner::Interner;
use super::sales::{ChannelLookup, stage, upgrade};
use super::segment::read_members;
use super::spans::{Coverage, SALE_SPANS, SPANS};
use super::{DATABASE, Direction, Index, Interrupt, Result, WalletSet, compact, replacements};
use crate::chain::BlockRange;
use crate::db::lock_file;
use crate::store::Chunk;

const CACHE_KIB: i64 = 20 << 10;

pub struct Writer {
    db: Connection,
    index: Arc<Index>,
    interner: Interner,
    checkpointer: Checkpointer,
    _only_writer: File,
}

impl Writer {
    /// Fails at once if another process is writing this index.
    pub fn open(index: Arc<Index>) -> anyhow::Result<Self> {
        let data_dir: &Path = index.data_dir();
        let lock = lock_file(data_dir, "indexer")?;
        // `is_running` holds the lock for an instant.
        let is_held = |pause| {
            std::thread::sleep(Duration::from_millis(pause));
            lock.try_lock().is_err()
        };
        if [0, 10, 100].into_iter().all(is_held) {
            let folder = data_dir.display();
            bail!(
                "another coldread is already indexing {folder}; stop it, or set another data_dir"
            );
        }
        let db = DATABASE.open(data_dir)?;
        db.pragma_update(None, "cache_size", -CACHE_KIB)?;
        db.pragma_update(None, "wal_autocheckpoint", 0)?;
        db.pragma_update(None, "journal_size_limit", LARGEST_LOG_BYTES / 2)?;
        db.set_prepared_statement_cache_capacity(96);
        upgrade::finish(&db, data_dir)?;
        Ok(Self {
            db,
            checkpointer: Checkpointer::start(data_dir)?,
            index,
            interner: Interner::default(),
            _only_writer: lock,
        })
    }

    pub fn is_running(data_dir: &Path) -> bool {
        let lock = File::open(data_dir.join("indexer.lock"));
        lock.is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    /// Stores chunks in place of whatever their ranges held.
    pub fn commit(&mut self, chunks: &[Chunk]) -> Result<()> {
        self.change(|db, interner| {
            interner.expect(db, chunks.iter().map(|chunk| chunk.transfers.len()).sum())?;
            insert_chunks(db, interner, chunks)?;
            interner.list_if_due(db)
        })
    }

    /// Adds to the look-up table the addresses that a backfill deferred.
    pub fn list_addresses(&mut self) -> Result<()> {
        self.change(|db, interner| interner.list(db))
    }

    /// Removes a range, so that it counts as unread.
    pub fn forget(&mut self, range: BlockRange) -> Result<()> {
        self.change(|db, _| forget(db, range))
    }

    /// Removes a range that has grown too old to keep.
    pub fn prune(&mut self, range: BlockRange) -> Result<()> {
        self.change(|db, _| prune(db, range))
    }

    /// The scheme logs that were read under other contracts become unread.
    pub fn set_contracts(&mut self, contracts: &Contracts) -> Result<()> {
        if Contracts::read(&self.db)? == *contracts {
            return Ok(());
        }
        self.change(|db, interner| stage::set_contracts(db, interner, contracts))
    }

    /// Stores the results of looking up older channels, and replays those that were identified.
    pub fn identify_channels(&mut self, lookups: &[ChannelLookup]) -> Result<()> {
        self.change(|db, interner| stage::identify_channels(db, interner, lookups))
    }

    pub fn set_first_block(&mut self, block: u64) -> Result<()> {
        self.change(|db, _| Counter::FirstBlock.set(db, block))
    }

    pub fn save_activity(&mut self, state: &str) -> Result<()> {
        self.checkpointer.before_write()?;
        self.db
            .execute("REPLACE INTO activity VALUES (1, ?)", [state])?;
        self.checkpointer.after_write();
        Ok(())
    }

    /// Records why indexing is blocked. It is attempted even when the write-ahead log is too large.
    pub fn save_problem(&mut self, problem: &str) -> Result<()> {
        let sql = "REPLACE INTO activity
                   SELECT 1, json_set(coalesce((SELECT state FROM activity), '{}'), '$.problem', ?)";
        self.db.execute(sql, [problem])?;
        Ok(())
    }

    /// Does one merge or sweep, if one is due, and says whether it did.
    pub fn tidy(&mut self, interrupt: &Interrupt) -> Result<bool> {
        for table in [SPANS, SALE_SPANS] {
            if compact::due(&table.all(&self.db)?).is_some() {
                self.change(|db, _| {
                    let spans = table.all(db)?;
                    let run = compact::due(&spans).unwrap_or_default();
                    compact::merge(db, &table, run, interrupt)
                })?;
                return Ok(true);
            }
        }
        let spans = SPANS.all(&self.db)?;
        // Sweeping reads every address, so it waits until enough transfers have been deleted.
        let stored: u64 = spans.iter().map(|span| span.transfers).sum();
        let sweep_is_due = Counter::Dropped.get(&self.db)? > stored / 16 + 1000;
        if sweep_is_due {
            self.interner = Interner::default();
            self.change(|db, _| sweep_addresses(db))?;
        }
        Ok(sweep_is_due)
    }

    pub fn coverage(&self) -> Result<Coverage> {
        Coverage::read(&self.db, &SPANS.all(&self.db)?)
    }

    fn change(
        &mut self,
        apply: impl FnOnce(&Connection, &mut Interner) -> Result<()>,
    ) -> Result<()> {
        self.checkpointer.before_write()?;
        let outcome = self.transact(apply);
        if outcome.is_err() {
            // The cache may hold ids that were rolled back.
            self.interner = Interner::default();
        }
        self.checkpointer.after_write();
        outcome
    }

    fn transact(
        &mut self,
        apply: impl FnOnce(&Connection, &mut Interner) -> Result<()>,
    ) -> Result<()> {
        let transaction = self
            .db
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        apply(&transaction, &mut self.interner)?;
        Counter::Version.add(&transaction, 1)?;
        let replaced_in = replacements::newest_version(&transaction)?;
        let last_replacement = &self.index.last_replacement;
        last_replacement.store(replaced_in, Ordering::SeqCst);
        Ok(self.index.publish(|| transaction.commit())?)
    }
}

fn sweep_addresses(db: &Connection) -> Result<()> {
    let mut in_use = WalletSet::from_iter(stage::wallets_in_use(db)?);
    for span in SPANS.all(db)? {
        for direction in Direction::BOTH {
            in_use.add_all(read_members(db, span.segment, direction)?);
        }
    }
    addresses::sweep(db, &in_use)?;
    Counter::Dropped.set(db, 0)
}
