//! Batches and their proofs, in `reports.sqlite`. Every file can be made from these rows.
//! Every call here blocks.

mod added;
mod lists;
mod progress;
mod seal;
mod views;

use std::path::Path;

use alloy::primitives::B256;
use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, Row};

use super::bitcoin::BitcoinBlock;
use super::ots::{Limits, Op, OtsProof};
use super::tree::{self, GROUP_SIZE, Leaf, Seed};
use crate::db::{DatabaseFile, all_rows, first_column};
use crate::report::DATABASE;
pub use added::SourceState;
pub use lists::{ListFile, UNION};
pub use progress::Chore;
pub use views::{AnchorPage, Anchoring};

const DAMAGED: &str = "a batch in reports.sqlite is damaged; restore it from a backup";

pub struct AnchorStore {
    db: Connection,
}

/// The digests from one sequence number to another, under one root.
pub struct Batch {
    pub id: u64,
    first_sequence: u64,
    last_sequence: u64,
    seed: Seed,
    pub root: B256,
    /// From the root on. `None` until a calendar has answered.
    pub proof: Option<OtsProof>,
    /// Whether enough calendars have.
    pub is_stamped: bool,
    block: Option<BitcoinBlock>,
}

impl AnchorStore {
    pub fn open(data_dir: &Path) -> Result<Self> {
        DATABASE.open(data_dir).map(|db| Self { db })
    }

    /// For reading: without a file, it is empty.
    pub fn of(file: &DatabaseFile) -> Result<Self> {
        file.connect().map(|db| Self { db })
    }

    /// Makes the file if there never was one.
    pub fn for_writing(file: &DatabaseFile) -> Result<Self> {
        file.connect_to_write().map(|db| Self { db })
    }

    pub fn batch(&self, id: u64) -> Result<Batch> {
        let sql = "SELECT * FROM batches WHERE id = ?";
        self.db.query_row_and_then(sql, [id], Batch::from_row)
    }

    pub fn knows(&self, digest: B256) -> Result<bool> {
        let sql = "SELECT 1 FROM digests WHERE digest = ?";
        Ok(self.db.prepare(sql)?.exists([digest.0])?)
    }

    /// The batch that holds a digest, with the digest's sequence number and date.
    fn place_of(&self, digest: B256) -> Result<Option<(Batch, u64, String)>> {
        let sql = "SELECT id, sequence, date FROM digests JOIN batches ON last_sequence >= sequence
                   WHERE digest = ? ORDER BY last_sequence LIMIT 1";
        let found = self.db.query_row(sql, [digest.0], |row| row.try_into());
        match found.optional()? {
            Some((id, sequence, date)) => Ok(Some((self.batch(id)?, sequence, date))),
            None => Ok(None),
        }
    }

    /// One report's `.ots` file, once its batch is stamped. The report itself may be long gone.
    pub fn report_proof(&self, digest: B256) -> Result<Option<Vec<u8>>> {
        let Some((batch, sequence, _)) = self.place_of(digest)? else {
            return Ok(None);
        };
        let start = sequence - (sequence - batch.first_sequence) % GROUP_SIZE;
        let group = self.group(batch.seed, start, batch.last_sequence)?;
        let leaf = batch.seed.report(digest);
        let mut path = leaf.path();
        path.extend(tree::path(group.clone(), leaf.hash()).context(DAMAGED)?);
        let proof = self.through_top(&batch, digest, path, tree::root(group))?;
        Ok(proof.map(OtsProof::into_file))
    }

    /// The leaves of the group that starts at sequence number `start`.
    fn group(&self, seed: Seed, start: u64, last_sequence: u64) -> Result<Vec<B256>> {
        let sql = "SELECT digest FROM digests WHERE sequence BETWEEN ? AND ? ORDER BY sequence";
        let end = last_sequence.min(start + GROUP_SIZE - 1);
        let leaf = |row: &Row| Ok(Leaf::hash(&seed.report(B256::new(row.get(0)?))));
        Ok(all_rows(&self.db, sql, [start, end], leaf)?)
    }

    /// Completes a `path` from `digest` to `node`, a leaf of the tree's top.
    fn through_top(
        &self,
        batch: &Batch,
        digest: B256,
        mut path: Vec<Op>,
        node: B256,
    ) -> Result<Option<OtsProof>> {
        let Some(from_root) = batch.proof.as_ref().filter(|_| batch.is_stamped) else {
            return Ok(None);
        };
        let sql = "SELECT top FROM batches WHERE id = ?";
        let top: Vec<u8> = self.db.query_row(sql, [batch.id], |row| row.get(0))?;
        let top = top.as_chunks().0.iter().map(B256::from).collect();
        path.extend(tree::path(top, node).context(DAMAGED)?);
        let proof = from_root.reached_from(digest, path).context(DAMAGED)?;
        Ok(Some(proof))
    }

    /// The first column of each row.
    fn column<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
    ) -> Result<Vec<T>> {
        Ok(first_column(&self.db, sql, params)?)
    }
}

impl Batch {
    fn from_row(row: &Row) -> Result<Self> {
        let root = B256::new(row.get("root")?);
        let steps: Option<Vec<u8>> = row.get("proof")?;
        let read =
            |steps: Vec<u8>| OtsProof::from_steps(root.as_slice(), &steps, Limits::FROM_ROOT);
        let height: Option<u64> = row.get("bitcoin_height")?;
        let block = height.zip(row.get("bitcoin_time")?);
        Ok(Self {
            id: row.get("id")?,
            first_sequence: row.get("first_sequence")?,
            last_sequence: row.get("last_sequence")?,
            seed: Seed(B256::new(row.get("seed")?)),
            root,
            proof: steps.map(read).transpose().context(DAMAGED)?,
            is_stamped: row.get::<_, Option<u64>>("stamped_at")?.is_some(),
            block: block.map(|(height, time)| BitcoinBlock { height, time }),
        })
    }
}
