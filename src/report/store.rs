//! Signed reports and their digests, in `reports.sqlite`. Every call here blocks.

use std::sync::{Arc, Mutex};

use alloy::primitives::B256;
use anyhow::{Result, ensure};
use chrono::{DateTime, NaiveDate, Utc};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde::Serialize;
use url::Url;
use utoipa::ToSchema;

use super::access::{LinkSecret, ReportLink, ReportReader, has_caller_input};
use super::history::{self, History};
use super::packing;
use super::seen_terms::{Operation, SeenAtUrl};
use super::stored::Subject;
use super::usage::{self, Asker, Stats, Usage};
use super::{Envelope, Sighting};
use crate::config::{Config, Retain};
pub use crate::db::REPORTS as DATABASE;
use crate::db::{DatabaseFile, Disk, Writing, trusted_time};
use crate::util::shares::{Full, Resource, share_of};
use crate::util::sync::Lock;

/// Each new report clears out this many expired ones, so no single write is long.
const PRUNED_PER_WRITE: u32 = 100;

pub struct ReportStore {
    file: Arc<DatabaseFile>,
    /// Opened by the first write.
    writer: Mutex<Option<Connection>>,
    /// Kept for looking up payTos, which is done too often to open one each time.
    terms_reader: Mutex<Option<Connection>>,
    disk: Disk,
    retain: Retain,
    daily_cap: u64,
    daily_share: u64,
}

#[derive(Debug, PartialEq)]
pub enum Saved {
    Durably,
    OverDailyCap,
    OverCallersShare,
}

#[derive(Debug)]
pub enum ReportLookup {
    Found(Box<KeptReport>),
    /// It is stored, and this reader may not open it.
    Private,
    /// It expired or was deleted; its digest was recorded on this date.
    Removed(String),
    /// Only its digest was given to this installation, to be timestamped.
    MadeElsewhere,
    Unknown,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DayDigests {
    date: String,
    /// Sorted, as in the day's anchor file.
    pub digests: Vec<String>,
    /// Those of them that this installation only timestamps: it never held or signed their reports.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    made_elsewhere: Vec<String>,
}

#[derive(Debug)]
pub struct KeptReport {
    pub envelope: Envelope,
    /// It has a secret only if the report is private.
    pub link: ReportLink,
}

impl KeptReport {
    /// From the columns `envelope` and `link_secret` of `reports`.
    fn unpack(packed: &[u8], secret: Option<[u8; 16]>) -> Result<Self> {
        let damaged = || DATABASE.name.damaged_in("");
        let envelope = packing::unpack_envelope(packed).ok_or_else(damaged)?;
        // Reports of earlier releases all have a secret, whatever their request was.
        let secret = secret.filter(|_| {
            let subject = Subject::of(&envelope);
            has_caller_input(&subject.url, subject.body.as_deref())
        });
        let link = ReportLink {
            digest: envelope.digest.hex.parse().map_err(|_| damaged())?,
            secret: secret.map(|bytes| LinkSecret(bytes.into())),
        };
        Ok(Self { envelope, link })
    }

    pub fn is_private(&self) -> bool {
        self.link.secret.is_some()
    }
}

impl ReportStore {
    pub fn new(file: Arc<DatabaseFile>, config: &Config) -> Self {
        let daily_cap = config.reports.stored_per_day;
        Self {
            file,
            writer: Mutex::default(),
            terms_reader: Mutex::default(),
            disk: Disk::of(config),
            retain: config.reports.retain,
            daily_cap,
            daily_share: share_of(daily_cap, config.api.share_percent),
        }
    }

    /// Makes the file if there never was one.
    pub fn create(&self) -> Result<()> {
        self.file.connect_to_write().map(drop)
    }

    /// Returns only once the report is on disk. With a `secret`, it is private.
    pub fn save(
        &self,
        envelope: &Envelope,
        secret: Option<LinkSecret>,
        checked_at: DateTime<Utc>,
        usage: &Usage,
        sightings: &[Sighting],
    ) -> Result<Saved> {
        self.disk.has_room_for(Writing::Reports)?;
        let digest: B256 = envelope.digest.hex.parse()?;
        let date = checked_at.date_naive().to_string();
        let packed = packing::pack(&serde_json::to_string(envelope)?)?;

        let mut writer = self.writer.locked();
        let writer = self.open_writer(&mut writer)?;
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if let Some(refusal) = self.refusal(&transaction, &date, &usage.asker)? {
            return Ok(refusal);
        }
        transaction.execute(
            "INSERT INTO digests (digest, date) VALUES (?, ?)",
            params![digest.0, date],
        )?;
        transaction.execute(
            "INSERT INTO reports (sequence, checked_at, envelope, link_secret)
             VALUES (last_insert_rowid(), ?, ?, ?)",
            params![
                checked_at.timestamp(),
                packed,
                secret.map(|secret| secret.0.0)
            ],
        )?;
        usage::count(&transaction, &date, usage)?;

        let oldest_kept = self.oldest_kept_on_disk(&transaction, checked_at)?;
        for sighting in sightings {
            sighting.remember(&transaction, oldest_kept)?;
        }
        transaction.execute(
            "DELETE FROM reports WHERE sequence IN (SELECT sequence FROM reports WHERE checked_at < ? LIMIT ?)",
            params![oldest_kept, PRUNED_PER_WRITE],
        )?;
        usage::forget_before(
            &transaction,
            DateTime::from_timestamp(oldest_kept, 0).unwrap_or_default(),
        )?;
        transaction.commit()?;
        // The writer would not notice if its files had been taken away.
        let lookup = self.get(digest.into(), ReportReader::Operator, checked_at)?;
        ensure!(
            !matches!(lookup, ReportLookup::Unknown),
            "the report was written, and cannot be read back"
        );
        Ok(Saved::Durably)
    }

    /// Remembers terms that this installation fetched outside a check.
    pub fn note(&self, sightings: &[Sighting]) -> Result<()> {
        self.disk.has_room_for(Writing::Reports)?;
        let mut writer = self.writer.locked();
        let writer = self.open_writer(&mut writer)?;
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let oldest_kept = self.oldest_kept_on_disk(&transaction, Utc::now())?;
        for sighting in sightings {
            sighting.remember(&transaction, oldest_kept)?;
        }
        Ok(transaction.commit()?)
    }

    /// It reads a few rows by key, and no writer holds it up, so it is quick enough for an async thread.
    pub fn terms_seen_at(&self, url: &Url, asked: Operation) -> Result<SeenAtUrl> {
        match &mut *self.terms_reader.locked() {
            Some(open) => history::terms_seen_at(open, url, asked),
            closed if self.file.is_held() => {
                history::terms_seen_at(closed.insert(self.reader()?), url, asked)
            }
            _ => history::terms_seen_at(&self.reader()?, url, asked),
        }
    }

    fn open_writer<'a>(&self, writer: &'a mut Option<Connection>) -> Result<&'a mut Connection> {
        self.file.confirm()?;
        Ok(match writer {
            Some(open) => open,
            closed => {
                let db = self.file.connect_to_write()?;
                // Otherwise a removed report would stay readable in the file's free pages.
                db.pragma_update(None, "secure_delete", true)?;
                closed.insert(db)
            }
        })
    }

    fn refusal(&self, db: &Connection, date: &str, asker: &Asker) -> Result<Option<Saved>> {
        if self.daily_cap == 0 {
            return Ok(None);
        }
        let sql = "SELECT count(*) FROM digests WHERE date = ? AND added_at IS NULL";
        let today: u64 = db.query_row(sql, [date], |row| row.get(0))?;
        let (full, refusal) = if today >= self.daily_cap {
            (Full::Total, Saved::OverDailyCap)
        } else if today >= self.daily_share
            && !asker.is_exempt
            && usage::stored_by(db, date, asker)? >= self.daily_share
        {
            (Full::Share, Saved::OverCallersShare)
        } else {
            return Ok(None);
        };
        Resource::StoredReports.refusals(full).increment(1);
        Ok(Some(refusal))
    }

    /// The one way to a report by its digest, so that no route can forget who is reading.
    pub fn get(
        &self,
        link: ReportLink,
        reader: ReportReader,
        now: DateTime<Utc>,
    ) -> Result<ReportLookup> {
        Ok(
            match find(&self.reader()?, link.digest, self.oldest_kept(now))? {
                ReportLookup::Found(report)
                    if report.is_private()
                        && reader == ReportReader::Stranger
                        && report.link != link =>
                {
                    ReportLookup::Private
                }
                lookup => lookup,
            },
        )
    }

    /// The newest `limit` reports that pass `is_wanted`, private ones too.
    pub fn newest(
        &self,
        limit: usize,
        now: DateTime<Utc>,
        is_wanted: impl Fn(&KeptReport) -> bool,
    ) -> Result<Vec<KeptReport>> {
        let sql = "SELECT CAST(envelope AS BLOB), link_secret FROM reports
                   WHERE checked_at >= ? ORDER BY checked_at DESC, sequence DESC";
        let reader = self.reader()?;
        let mut select = reader.prepare(sql)?;
        let reports = select.query_and_then([self.oldest_kept(now)], |row| {
            KeptReport::unpack(&row.get::<_, Vec<u8>>(0)?, row.get(1)?)
        })?;
        let wanted = reports.filter(|report| report.as_ref().map_or(true, &is_wanted));
        wanted.take(limit).collect()
    }

    /// Finds a report even if it has expired, since its row stays until a later write prunes it.
    pub fn find_on_disk(&self, digest: B256) -> Result<ReportLookup> {
        find(&self.reader()?, digest, i64::MIN)
    }

    /// Erases a report from the file. Its digest stays, since proofs are built from the digests.
    pub fn delete(&self, digest: B256) -> Result<()> {
        let mut writer = self.writer.locked();
        let writer = self.open_writer(&mut writer)?;
        let sql =
            "DELETE FROM reports WHERE sequence = (SELECT sequence FROM digests WHERE digest = ?)";
        writer.execute(sql, [digest.0])?;
        // The write-ahead log may still hold the page as it was first written.
        Ok(writer.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    pub fn history(&self, sighting: &Sighting, now: DateTime<Utc>) -> Result<History> {
        sighting.history(&self.reader()?, self.oldest_kept(now))
    }

    /// Every digest of a UTC day, sorted, whether or not its report is still kept.
    pub fn digests(&self, date: NaiveDate) -> Result<DayDigests> {
        let mut day = DayDigests {
            date: date.to_string(),
            digests: Vec::new(),
            made_elsewhere: Vec::new(),
        };
        let sql = "SELECT lower(hex(digest)), added_at IS NOT NULL FROM digests
                   WHERE date = ? ORDER BY digest";
        let reader = self.reader()?;
        let mut select = reader.prepare(sql)?;
        for row in select.query_map([date.to_string()], |row| row.try_into())? {
            let (digest, is_made_elsewhere): (String, bool) = row?;
            if is_made_elsewhere {
                day.made_elsewhere.push(digest.clone());
            }
            day.digests.push(digest);
        }
        Ok(day)
    }

    /// Whether any report was ever stored.
    pub fn has_reports(&self) -> Result<bool> {
        Ok(self
            .reader()?
            .prepare("SELECT 1 FROM digests WHERE added_at IS NULL")?
            .exists([])?)
    }

    pub fn stats(&self, now: DateTime<Utc>) -> Result<Stats> {
        Ok(Stats::read(&mut self.reader()?, now)?)
    }

    /// A connection of its own, so that a long read never holds up a report.
    fn reader(&self) -> Result<Connection> {
        self.file.connect()
    }

    /// Nothing is deleted by a date to which the clock may have jumped.
    fn oldest_kept_on_disk(&self, db: &Connection, now: DateTime<Utc>) -> Result<i64> {
        let trusted = trusted_time(db, "reports", "checked_at", now.timestamp())?;
        Ok(self.oldest_kept(DateTime::from_timestamp(trusted, 0).unwrap_or(now)))
    }

    fn oldest_kept(&self, now: DateTime<Utc>) -> i64 {
        match self.retain {
            Retain::For(span) => now.timestamp().saturating_sub_unsigned(span.seconds()),
            Retain::Forever => 0,
        }
    }
}

fn find(db: &Connection, digest: B256, oldest_kept: i64) -> Result<ReportLookup> {
    let sql = "SELECT date, CAST(envelope AS BLOB), link_secret, added_at IS NOT NULL
               FROM digests
               LEFT JOIN reports ON reports.sequence = digests.sequence AND checked_at >= ?
               WHERE digest = ?";
    let read = |row: &rusqlite::Row| <(String, Option<Vec<u8>>, _, bool)>::try_from(row);
    let found = db.query_row(sql, params![oldest_kept, digest.0], read);
    Ok(match found.optional()? {
        Some((_, Some(packed), secret, _)) => {
            ReportLookup::Found(KeptReport::unpack(&packed, secret)?.into())
        }
        Some((_, None, _, true)) => ReportLookup::MadeElsewhere,
        Some((date, None, _, false)) => ReportLookup::Removed(date),
        None => ReportLookup::Unknown,
    })
}
