//! The state of anchoring, as the API and the command line show it.

use alloy::primitives::B256;
use anyhow::Result;
use chrono::{DateTime, Utc};
use rusqlite::params;
use serde::Serialize;
use utoipa::ToSchema;

use super::{AnchorStore, Batch, SourceState, UNION};
use crate::config;
use crate::report::{Anchor, AnchorState, AnchorStatus};
use crate::util::time::iso_time;

#[derive(Debug, Serialize, ToSchema)]
pub struct Anchoring {
    /// `null` if anchoring is off.
    pub next_run: Option<String>,
    pub unsealed_digests: u64,
    pub pending_batches: u64,
    pub stamped_batches: u64,
    pub confirmed_batches: u64,
    /// The age of the oldest report that is not confirmed, whether or not it is sealed.
    pub oldest_unconfirmed_seconds: Option<u64>,
    /// The block of the newest confirmed batch.
    pub bitcoin_height: Option<u64>,
    pub bitcoin_time: Option<String>,
    /// What went wrong in the last run. It is tried again.
    pub problems: Vec<String>,
    /// One for each of `anchor.sources`, in that order.
    pub sources: Vec<SourceState>,
}

#[derive(Serialize, ToSchema)]
pub struct AnchorPage {
    /// Newest first.
    anchors: Vec<BatchView>,
    /// Pass it as `before` for the next page.
    next_before: Option<u64>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = AnchorBatch)]
struct BatchView {
    batch: u64,
    #[serde(flatten)]
    state: AnchorState,
    sealed_at: String,
    digests: u64,
    /// What the calendars were given.
    root: String,
    files: Vec<FileView>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = AnchorFile)]
struct FileView {
    date: String,
    name: String,
    sha256: String,
    url: String,
    /// `null` while the batch is pending.
    proof_url: Option<String>,
}

impl Batch {
    fn state(&self) -> AnchorState {
        AnchorState {
            status: match self.block {
                Some(_) => AnchorStatus::Confirmed,
                None if self.is_stamped => AnchorStatus::Stamped,
                None => AnchorStatus::Pending,
            },
            bitcoin_height: self.block.map(|block| block.height),
            bitcoin_time: self.block.map(|block| iso_time(block.time)),
        }
    }
}

impl AnchorStore {
    /// `None` until the digest is in a stamped batch.
    pub fn anchor_of(&self, digest: B256, base_url: &str) -> Result<Option<Anchor>> {
        let place = self.place_of(digest)?;
        let Some((batch, _, date)) = place.filter(|(batch, ..)| batch.is_stamped) else {
            return Ok(None);
        };
        let sql = "SELECT run_name FROM batch_days WHERE batch = ? AND date = ?";
        let name: String = self
            .db
            .query_row(sql, params![batch.id, date], |row| row.get(0))?;
        Ok(Some(Anchor::stamped(
            batch.state(),
            format!("{base_url}/v1/report/{digest:x}/proof"),
            format!("{base_url}/v1/anchors/{date}/{name}"),
        )))
    }

    /// The time of the block that confirms a digest, in Unix seconds.
    pub fn existed_by(&self, digest: B256) -> Result<Option<u64>> {
        let block = self.place_of(digest)?.and_then(|(batch, ..)| batch.block);
        Ok(block.map(|block| block.time))
    }

    pub fn anchoring(
        &self,
        settings: &config::AnchorSettings,
        now: DateTime<Utc>,
    ) -> Result<Anchoring> {
        let sql = "SELECT count(*), count(stamped_at), count(bitcoin_height),
                          min(first_sequence) FILTER (WHERE bitcoin_height IS NULL),
                          max(id) FILTER (WHERE bitcoin_height IS NOT NULL),
                          (SELECT count(*) FROM digests WHERE sequence > ?)
                   FROM batches";
        let last_sealed = self.last_sealed()?;
        let (all, stamped, confirmed, oldest, newest, unsealed): (u64, u64, _, Option<u64>, _, _) =
            self.db
                .query_row(sql, [last_sealed], |row| row.try_into())?;
        let block = match newest {
            Some(id) => self.batch(id)?.block,
            None => None,
        };
        let next_run = settings.schedule.next_due(now).filter(|_| settings.is_on());
        let age = |time: i64| u64::try_from(now.timestamp() - time).unwrap_or(0);
        let sources = settings
            .sources
            .iter()
            .map(|source| self.source_state(source, now));
        Ok(Anchoring {
            sources: sources.collect::<Result<_>>()?,
            next_run: next_run.map(|time| iso_time(time.timestamp().cast_unsigned())),
            unsealed_digests: unsealed,
            pending_batches: all - stamped,
            stamped_batches: stamped - confirmed,
            confirmed_batches: confirmed,
            oldest_unconfirmed_seconds: self.made_at(oldest.unwrap_or(last_sealed + 1))?.map(age),
            bitcoin_height: block.map(|block| block.height),
            bitcoin_time: block.map(|block| iso_time(block.time)),
            problems: self.problems()?,
        })
    }

    /// The time of the first report from `sequence` on, or of its digest's arrival if it was made
    /// elsewhere. For one that has expired, the start of its day.
    fn made_at(&self, sequence: u64) -> Result<Option<i64>> {
        let sql = "SELECT coalesce(checked_at, added_at, unixepoch(date))
                   FROM digests LEFT JOIN reports USING (sequence)
                   WHERE sequence >= ? ORDER BY sequence LIMIT 1";
        Ok(self.column(sql, [sequence])?.pop())
    }

    /// Batches with an id under `before`; with a `date`, only those that hold reports of it.
    pub fn page(
        &self,
        date: Option<&str>,
        before: u32,
        limit: u16,
        base_url: &str,
    ) -> Result<AnchorPage> {
        let sql =
            "SELECT DISTINCT batch FROM batch_days WHERE batch < ?1 AND (?2 IS NULL OR date = ?2)
                   ORDER BY batch DESC LIMIT ?3 + 1";
        let mut ids: Vec<u64> = self.column(sql, params![before, date, limit])?;
        let has_more = ids.len() > limit.into();
        ids.truncate(limit.into());
        let views = ids.iter().map(|&id| self.view(id, base_url));
        Ok(AnchorPage {
            anchors: views.collect::<Result<_>>()?,
            next_before: ids.last().copied().filter(|_| has_more),
        })
    }

    fn view(&self, id: u64, base_url: &str) -> Result<BatchView> {
        let batch = self.batch(id)?;
        // A union belongs to the last batch of its date.
        let sql = "SELECT date, run_name, lower(hex(run_digest)) FROM batch_days WHERE batch = ?1
                   UNION ALL
                   SELECT date, ?2, lower(hex(union_digest)) FROM batch_days AS own WHERE batch = ?1
                   AND batch = (SELECT max(batch) FROM batch_days WHERE date = own.date)";
        let mut select = self.db.prepare_cached(sql)?;
        let files = select.query_map(params![id, UNION], |row| {
            let (date, name, sha256) = row.try_into()?;
            let url = format!("{base_url}/v1/anchors/{date}/{name}");
            Ok(FileView {
                proof_url: batch.is_stamped.then(|| format!("{url}.ots")),
                date,
                name,
                sha256,
                url,
            })
        })?;
        let sql = "SELECT sealed_at, digests FROM batches WHERE id = ?";
        let (sealed_at, digests) = self.db.query_row(sql, [id], |row| row.try_into())?;
        Ok(BatchView {
            batch: id,
            state: batch.state(),
            sealed_at: iso_time(sealed_at),
            digests,
            root: format!("{:x}", batch.root),
            files: files.collect::<Result<_, _>>()?,
        })
    }
}
