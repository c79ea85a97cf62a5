//! The lists of digests that become files: each run's share of a date, and the date's union.

use alloy::primitives::B256;
use anyhow::{Result, ensure};
use rusqlite::params;

use super::{AnchorStore, DAMAGED};
use crate::anchor::ots::OtsProof;
use crate::anchor::tree::sha256;
use crate::db::all_rows;

pub const UNION: &str = "digests.txt";

#[derive(Clone)]
pub struct ListFile {
    pub date: String,
    pub name: String,
    /// Of the file's bytes.
    pub digest: B256,
    batch: u64,
}

impl AnchorStore {
    /// Every date that has a list, oldest first.
    pub fn dates(&self) -> Result<Vec<String>> {
        self.column("SELECT DISTINCT date FROM batch_days ORDER BY date", [])
    }

    /// A date's run lists in order, then its union as the last batch left it.
    pub fn lists(&self, date: &str) -> Result<Vec<ListFile>> {
        let sql = "SELECT batch, run_name, run_digest, union_digest FROM batch_days
                   WHERE date = ? ORDER BY batch";
        let (mut lists, mut union) = (Vec::new(), None);
        for row in all_rows(&self.db, sql, [date], |row| row.try_into())? {
            let (batch, name, run_digest, union_digest) = row;
            let run = ListFile {
                date: date.to_owned(),
                name,
                digest: B256::new(run_digest),
                batch,
            };
            union = Some(ListFile {
                name: UNION.into(),
                digest: B256::new(union_digest),
                ..run.clone()
            });
            lists.push(run);
        }
        lists.extend(union);
        Ok(lists)
    }

    pub fn list_text(&self, list: &ListFile) -> Result<Vec<u8>> {
        let batch = self.batch(list.batch)?;
        let first = match list.name == UNION {
            true => 0,
            false => batch.first_sequence,
        };
        let text = self.text(&list.date, first, batch.last_sequence)?;
        ensure!(sha256(&text) == list.digest, DAMAGED);
        Ok(text)
    }

    /// `None` until its batch is stamped.
    pub fn list_proof(&self, list: &ListFile) -> Result<Option<OtsProof>> {
        let batch = self.batch(list.batch)?;
        let leaf = batch.seed.file(&list.name, list.digest);
        self.through_top(&batch, list.digest, leaf.path(), leaf.hash())
    }

    /// A list or its `.ots` file, by name.
    pub fn file(&self, date: &str, name: &str) -> Result<Option<Vec<u8>>> {
        let proven = name.strip_suffix(".ots");
        let lists = self.lists(date)?;
        match lists
            .iter()
            .find(|list| list.name == proven.unwrap_or(name))
        {
            Some(list) if proven.is_some() => Ok(self.list_proof(list)?.map(OtsProof::into_file)),
            Some(list) => self.list_text(list).map(Some),
            None => Ok(None),
        }
    }

    /// A date's digests between two sequence numbers, sorted, one to a line.
    pub(super) fn text(&self, date: &str, first: u64, last: u64) -> Result<Vec<u8>> {
        let sql = "SELECT digest FROM digests INDEXED BY digests_by_date
                   WHERE date = ? AND sequence BETWEEN ? AND ? ORDER BY digest";
        let mut select = self.db.prepare_cached(sql)?;
        let mut text = Vec::new();
        for digest in select.query_map(params![date, first, last], |row| row.get(0))? {
            text.extend_from_slice(alloy::hex::encode::<[u8; 32]>(digest?).as_bytes());
            text.push(b'\n');
        }
        Ok(text)
    }
}
