//! Sealing: the digests past the last batch become the next one.

use alloy::primitives::B256;
use anyhow::Result;
use chrono::{DateTime, Utc};
use rusqlite::params;

use super::progress::{Chore, add_chore};
use super::{AnchorStore, UNION};
use crate::anchor::tree::{self, GROUP_SIZE, Seed, sha256};

/// One report date's share of a batch.
struct BatchDay {
    date: String,
    run_name: String,
    run_digest: B256,
    union_digest: B256,
}

impl AnchorStore {
    /// The sequence number of the last sealed digest, or 0.
    pub(super) fn last_sealed(&self) -> Result<u64> {
        let sql = "SELECT coalesce(max(last_sequence), 0) FROM batches";
        Ok(self.db.query_row(sql, [], |row| row.get(0))?)
    }

    /// Whether a report from before `time` still waits for a batch. A report that was made
    /// elsewhere is no later than its digest's arrival, nor than the end of its day.
    pub fn has_unsealed_before(&self, time: DateTime<Utc>) -> Result<bool> {
        let sql = "SELECT 1 FROM digests LEFT JOIN reports USING (sequence)
                   WHERE sequence > ?
                   AND coalesce(checked_at, min(added_at, unixepoch(date, '+1 day') - 1), 0) < ?";
        let wanted = params![self.last_sealed()?, time.timestamp()];
        Ok(self.db.prepare(sql)?.exists(wanted)?)
    }

    /// Gives the number of digests sealed. `is_on_disk` says whether a date has a file of some name.
    ///
    /// Digests are only ever added, so the hashing needs no transaction and holds up no report.
    pub fn seal(
        &mut self,
        now: DateTime<Utc>,
        is_on_disk: impl Fn(&str, &str) -> bool,
    ) -> Result<u64> {
        let first = self.last_sealed()? + 1;
        let sql = "SELECT count(*), coalesce(max(sequence), 0) FROM digests WHERE sequence >= ?";
        let (count, last): (u64, u64) = self.db.query_row(sql, [first], |row| row.try_into())?;
        if count == 0 {
            return Ok(0);
        }
        let seed = Seed::random()?;
        let mut top = Vec::new();
        for start in (first..=last).step_by(GROUP_SIZE as usize) {
            top.push(tree::root(self.group(seed, start, last)?));
        }
        let mut days = Vec::new();
        let sql = "SELECT DISTINCT date FROM digests NOT INDEXED WHERE sequence BETWEEN ? AND ?";
        for date in self.column::<String>(sql, [first, last])? {
            let day = BatchDay {
                run_name: self.free_name(&date, now, &is_on_disk)?,
                run_digest: sha256(&self.text(&date, first, last)?),
                union_digest: sha256(&self.text(&date, 0, last)?),
                date,
            };
            top.push(seed.file(&day.run_name, day.run_digest).hash());
            top.push(seed.file(UNION, day.union_digest).hash());
            days.push(day);
        }

        let (packed, root) = (top.concat(), tree::root(top));
        let db = self.begin()?;
        db.execute(
            "INSERT INTO batches (first_sequence, last_sequence, digests, sealed_at, seed, root, top)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![first, last, count, now.timestamp(), seed.0.0, root.0, packed],
        )?;
        let id = db.last_insert_rowid().cast_unsigned();
        for day in days {
            db.execute(
                "INSERT INTO batch_days VALUES (?, ?, ?, ?, ?)",
                params![
                    id,
                    day.date,
                    day.run_name,
                    day.run_digest.0,
                    day.union_digest.0
                ],
            )?;
        }
        add_chore(&db, id, Chore::Write)?;
        db.commit()?;
        Ok(count)
    }

    fn free_name(
        &self,
        date: &str,
        now: DateTime<Utc>,
        is_on_disk: impl Fn(&str, &str) -> bool,
    ) -> Result<String> {
        let sql = "SELECT run_name FROM batch_days WHERE date = ?";
        let taken: Vec<String> = self.column(sql, [date])?;
        let stem = now.format("digests-%H%MZ");
        let (mut name, mut suffix) = (format!("{stem}.txt"), 1);
        while taken.contains(&name) || is_on_disk(date, &name) {
            suffix += 1;
            name = format!("{stem}-{suffix}.txt");
        }
        Ok(name)
    }
}
