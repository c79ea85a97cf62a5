//! Digests that were made elsewhere, and how far each source has been read.

use std::collections::BTreeMap;

use alloy::primitives::B256;
use anyhow::Result;
use chrono::{DateTime, Days, NaiveDate, TimeDelta, Utc};
use rusqlite::params;
use serde::Serialize;
use utoipa::ToSchema;

use super::AnchorStore;
use crate::config::DigestSource;
use crate::util::json::sha256_hex;
use crate::util::time::timestamp;

const DAYS_BACK: u64 = 90;
/// A day is read again until this long after its end, since an edge's storage and caches lag.
const SETTLING_TIME: TimeDelta = TimeDelta::days(2);
/// A long list is written in parts, so that it holds up no report.
const DIGESTS_PER_TRANSACTION: usize = 10_000;

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = AnchorSource)]
pub struct SourceState {
    /// The host alone, since the URL may hold a key.
    pub host: String,
    /// When it last gave a whole list.
    pub last_read_at: Option<String>,
    /// How many of the last 90 days have not been read since they ended.
    pub unread_days: u64,
    /// Why the last request for some day failed. That day is asked for again.
    pub problem: Option<String>,
}

/// What is known of one source's list for one day.
#[derive(Default)]
struct SourceDay {
    tried_at: Option<DateTime<Utc>>,
    read_at: Option<DateTime<Utc>>,
    problem: Option<String>,
}

impl SourceDay {
    fn was_read_since(&self, time: DateTime<Utc>) -> bool {
        self.read_at.is_some_and(|read_at| read_at >= time)
    }
}

impl AnchorStore {
    /// Gives how many were new. A known digest keeps its date and its place, and so its proof.
    pub fn add(&mut self, date: NaiveDate, digests: &[B256], now: DateTime<Utc>) -> Result<u64> {
        // INSERT OR IGNORE would use up a sequence number for each known digest.
        let sql = "INSERT INTO digests (digest, date, added_at) SELECT ?1, ?2, ?3
                   WHERE NOT EXISTS (SELECT 1 FROM digests WHERE digest = ?1)";
        let (date, mut added) = (date.to_string(), 0);
        for part in digests.chunks(DIGESTS_PER_TRANSACTION) {
            let db = self.begin()?;
            for digest in part {
                let mut insert = db.prepare_cached(sql)?;
                added += insert.execute(params![digest.0, date, now.timestamp()])? as u64;
            }
            db.commit()?;
        }
        Ok(added)
    }

    /// The days to ask a source for. Those that may still gain digests come first, and then the
    /// missed ones that have waited longest, so that a day which always fails blocks no other.
    pub fn days_to_pull(
        &self,
        source: &DigestSource,
        now: DateTime<Utc>,
    ) -> Result<Vec<NaiveDate>> {
        let mut days = Vec::from_iter(self.source_days(source, now)?.into_iter().rev());
        days.retain(|(date, day)| !day.was_read_since(settled_at(*date)));
        days.sort_by_key(|(date, day)| (settled_at(*date) <= now, day.tried_at));
        Ok(days.into_iter().map(|(date, _)| date).collect())
    }

    /// Call it only after the digests are added, so that a crash in between repeats the request.
    pub fn note_pull(
        &self,
        source: &DigestSource,
        date: NaiveDate,
        asked_at: DateTime<Utc>,
        problem: Option<&str>,
    ) -> Result<()> {
        let sql = "INSERT INTO source_days VALUES (?1, ?2, ?3, iif(?4 IS NULL, ?3, NULL), ?4)
                   ON CONFLICT DO UPDATE SET tried_at = ?3, problem = ?4,
                       read_at = coalesce(excluded.read_at, read_at)";
        let row = params![
            key_of(source),
            date.to_string(),
            asked_at.timestamp(),
            problem
        ];
        self.db.execute(sql, row)?;
        Ok(())
    }

    pub(super) fn source_state(
        &self,
        source: &DigestSource,
        now: DateTime<Utc>,
    ) -> Result<SourceState> {
        let days = self.source_days(source, now)?;
        let is_unread = |(date, day): &(&NaiveDate, &SourceDay)| {
            end_of(**date) <= now && !day.was_read_since(end_of(**date))
        };
        let newest_problem = days.iter().rev().find_map(|(date, day)| {
            let problem = day.problem.as_ref()?;
            Some(format!("{date}: {problem}"))
        });
        Ok(SourceState {
            host: source.url.to_string(),
            last_read_at: days
                .values()
                .filter_map(|day| day.read_at)
                .max()
                .map(timestamp),
            unread_days: days.iter().filter(is_unread).count() as u64,
            problem: newest_problem,
        })
    }

    /// Today and the 90 days before it.
    fn source_days(
        &self,
        source: &DigestSource,
        now: DateTime<Utc>,
    ) -> Result<BTreeMap<NaiveDate, SourceDay>> {
        let today = now.date_naive();
        let first = today - Days::new(DAYS_BACK);
        let dates = first.iter_days().take_while(|date| *date <= today);
        let mut days = BTreeMap::from_iter(dates.map(|date| (date, SourceDay::default())));
        let sql = "SELECT date, tried_at, read_at, problem FROM source_days
                   WHERE source = ? AND date BETWEEN ? AND ?";
        let mut select = self.db.prepare_cached(sql)?;
        let mut rows = select.query([key_of(source), first.to_string(), today.to_string()])?;
        // A time in the future was written while the clock was wrong.
        let past_time = |seconds| {
            DateTime::from_timestamp_secs(seconds).filter(|at| *at <= now + TimeDelta::minutes(1))
        };
        while let Some(row) = rows.next()? {
            let (date, tried_at, read_at, problem): (String, _, Option<i64>, _) = row.try_into()?;
            let day = SourceDay {
                tried_at: past_time(tried_at),
                read_at: read_at.and_then(past_time),
                problem,
            };
            days.insert(date.parse()?, day);
        }
        Ok(days)
    }
}

fn end_of(date: NaiveDate) -> DateTime<Utc> {
    date.and_time(Default::default()).and_utc() + TimeDelta::days(1)
}

fn settled_at(date: NaiveDate) -> DateTime<Utc> {
    end_of(date) + SETTLING_TIME
}

/// Tells sources apart without storing a URL, which may hold a key.
fn key_of(source: &DigestSource) -> String {
    sha256_hex(source.url.expose().as_str())
}
