//! A batch's steps after sealing. Each commits together with the file writes that it makes
//! necessary.

use anyhow::Result;
use chrono::Utc;
use rusqlite::{Connection, Transaction, TransactionBehavior, params};

use super::AnchorStore;
use crate::anchor::bitcoin::BitcoinBlock;
use crate::anchor::ots::OtsProof;

/// Work that is pending for a date's folder. It is stored, so that a crash does not lose it.
#[derive(Clone, Copy)]
pub enum Chore {
    Write,
    Publish,
}

impl Chore {
    fn name(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::Publish => "publish",
        }
    }
}

impl AnchorStore {
    pub fn unstamped(&self) -> Result<Vec<u64>> {
        self.column("SELECT id FROM batches WHERE stamped_at IS NULL", [])
    }

    pub fn awaiting_a_block(&self) -> Result<Vec<u64>> {
        let sql = "SELECT id FROM batches WHERE stamped_at IS NOT NULL AND bitcoin_height IS NULL";
        self.column(sql, [])
    }

    /// The calendars whose answer is in a batch's proof.
    pub fn calendars_of(&self, batch: u64) -> Result<Vec<String>> {
        self.column("SELECT calendar FROM stamps WHERE batch = ?", [batch])
    }

    /// `proof` now includes this calendar's answer.
    pub fn add_stamp(&mut self, batch: u64, calendar: &str, proof: &OtsProof) -> Result<()> {
        let db = self.begin()?;
        db.execute("INSERT INTO stamps VALUES (?, ?)", params![batch, calendar])?;
        set_proof(&db, batch, proof)?;
        Ok(db.commit()?)
    }

    pub fn mark_stamped(&mut self, batch: u64) -> Result<()> {
        let db = self.begin()?;
        let sql = "UPDATE batches SET stamped_at = ? WHERE id = ?";
        db.execute(sql, params![Utc::now().timestamp(), batch])?;
        announce(db, batch)
    }

    /// With a block, the batch is confirmed.
    pub fn upgrade(
        &mut self,
        batch: u64,
        proof: &OtsProof,
        block: Option<BitcoinBlock>,
    ) -> Result<()> {
        let db = self.begin()?;
        set_proof(&db, batch, proof)?;
        if let Some(BitcoinBlock { height, time }) = block {
            let sql = "UPDATE batches SET bitcoin_height = ?, bitcoin_time = ? WHERE id = ?";
            db.execute(sql, [height, time, batch])?;
        }
        announce(db, batch)
    }

    pub fn dates_owed(&self, chore: Chore) -> Result<Vec<String>> {
        let sql = "SELECT date FROM anchor_chores WHERE chore = ? ORDER BY date";
        self.column(sql, [chore.name()])
    }

    pub fn finish(&self, chore: Chore, date: &str) -> Result<()> {
        let sql = "DELETE FROM anchor_chores WHERE chore = ? AND date = ?";
        self.db.execute(sql, [chore.name(), date])?;
        Ok(())
    }

    /// Keeps what went wrong in the last run, for `status`.
    pub fn set_problems(&self, problems: &[String]) -> Result<()> {
        if problems != self.problems()? {
            let sql = "REPLACE INTO anchor_problems VALUES (1, ?)";
            self.db.execute(sql, [problems.join("\n")])?;
        }
        Ok(())
    }

    pub(super) fn problems(&self) -> Result<Vec<String>> {
        let saved: Vec<String> = self.column("SELECT lines FROM anchor_problems", [])?;
        Ok(saved.concat().lines().map(str::to_owned).collect())
    }

    pub(super) fn begin(&mut self) -> rusqlite::Result<Transaction<'_>> {
        self.db
            .transaction_with_behavior(TransactionBehavior::Immediate)
    }
}

fn set_proof(db: &Connection, batch: u64, proof: &OtsProof) -> Result<()> {
    let sql = "UPDATE batches SET proof = ? WHERE id = ?";
    db.execute(sql, params![proof.steps(), batch])?;
    Ok(())
}

fn announce(db: Transaction, batch: u64) -> Result<()> {
    add_chore(&db, batch, Chore::Write)?;
    add_chore(&db, batch, Chore::Publish)?;
    Ok(db.commit()?)
}

pub(super) fn add_chore(db: &Connection, batch: u64, chore: Chore) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO anchor_chores SELECT ?, date FROM batch_days WHERE batch = ?";
    db.execute(sql, params![chore.name(), batch])?;
    Ok(())
}
