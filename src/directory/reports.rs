//! Lists the URLs at which checks found a valid 402, and tells listings what later checks found.

use std::time::Duration;

use anyhow::Result;
use rusqlite::{Connection, params};
use serde_json::{Value, json};
use url::Url;

use super::listings::{
    self, FROM_REPORT, ListedMethod, ListedOperation, ListingClaim, ListingRow, SpareCapacity,
};
use super::observation::{LiveTerms, Observation};
use super::proof::PayToProof;
use super::schedule::{AFTER_A_FAILURE, probe_within};
use super::tables::counter;
use super::way::{ListedWay, ListedWays};
use super::{Directory, keep_doing, millis, now};
use crate::config::{Config, Contracts};
use crate::db::{Disk, Writing, all_rows, first_column};
use crate::net::host_of;
use crate::report::packing;
use crate::report::stored::{LiveEntry, StoredAnswer, StoredReport};
use crate::report::{Envelope, LintVerdict, has_caller_input};
use crate::sellers::Sellers;
use crate::x402::network::is_address;
use crate::x402::offer::PaymentOption;
use crate::x402::{Entry, same_account};

/// Anyone can ask for a report, so these listings have caps of their own.
const MOST_FROM_REPORTS: u64 = 10_000;
const MOST_OF_A_HOST: u64 = 100;
const KEPT_AFTER_LAST_REPORT: Duration = Duration::from_hours(90 * 24);
const REPORTS_KEPT: u32 = 10;
const BATCH: usize = 50;
const BETWEEN_BATCHES: Duration = Duration::from_millis(200);
const WHEN_CAUGHT_UP: Duration = Duration::from_mins(10);

impl Directory {
    /// For a report that was stored just now. Its 402 has a description, which reports leave out.
    /// With `index`, a new payTo is judged at once.
    pub async fn note_report(
        &self,
        envelope: &Envelope,
        description: String,
        index: Option<&Sellers>,
    ) -> Result<()> {
        let answer = StoredAnswer::of(envelope);
        let config = self.config.clone();
        let note = move |db: &Connection| note(db, &answer, description, &config);
        match (self.write_listings(note).await?, index) {
            (payees, Some(index)) if !payees.is_empty() => self.judge_now(payees, index).await,
            _ => Ok(()),
        }
    }

    /// For a report that is being deleted: removes whatever only that report put here.
    pub async fn forget_report(&self, envelope: &Envelope) -> Result<()> {
        let answer = StoredAnswer::of(envelope);
        self.write_listings(move |db| forget(db, &answer)).await
    }

    /// Catches up with reports from an earlier release or a backup. Never ends.
    pub async fn keep_reading_reports(&self) {
        keep_doing("listing stored reports", || self.read_some_reports()).await;
    }

    async fn read_some_reports(&self) -> Result<Duration> {
        let last_read = |db: &Connection| Ok(counter(db, "last_report")?);
        let after = self.listings.read(last_read).await?;
        let reports = self
            .records
            .read(move |db| reports_after(db, after))
            .await?;
        let (is_caught_up, config) = (reports.len() < BATCH, self.config.clone());
        let store = move |db: &Connection| {
            for (sequence, answer) in &reports {
                note(db, answer, String::new(), &config)?;
                let sql = "UPDATE counters SET value = ? WHERE name = 'last_report'";
                db.execute(sql, [sequence])?;
            }
            let sql = "SELECT listing FROM origins WHERE origin = ? AND named_at < ?";
            let oldest = now() - millis(KEPT_AFTER_LAST_REPORT);
            let stale = first_column(db, sql, params![FROM_REPORT, oldest])?;
            listings::withdraw(db, FROM_REPORT, &stale)
        };
        self.write_listings(store).await?;
        Ok(match is_caught_up {
            true => WHEN_CAUGHT_UP,
            false => BETWEEN_BATCHES,
        })
    }
}

fn reports_after(db: &Connection, after: u64) -> Result<Vec<(u64, StoredAnswer)>> {
    let sql = "SELECT sequence, CAST(envelope AS BLOB) FROM reports
               WHERE sequence > ? ORDER BY sequence LIMIT ?";
    let read = |row: &rusqlite::Row| {
        let text = packing::unpack(&row.get::<_, Vec<u8>>(1)?).unwrap_or_default();
        let envelope: Value = serde_json::from_slice(&text).unwrap_or_default();
        Ok((row.get(0)?, StoredAnswer::read(&envelope)))
    };
    Ok(all_rows(db, sql, params![after, BATCH], read)?)
}

/// Doing it twice changes nothing. Gives the listing's payees that have never been judged.
fn note(
    db: &Connection,
    answer: &StoredAnswer,
    description: String,
    config: &Config,
) -> Result<Vec<String>> {
    let report = &answer.report;
    let (Ok(checked), Some(time)) = (Url::parse(&report.subject.url), report.time()) else {
        return Ok(Vec::new());
    };
    // The clock may have been ahead when the report was made.
    let at = time.timestamp_millis().min(now());
    let mut url = checked.clone();
    if ListingRow::all_at(db, url.as_str(), "")?.is_empty() {
        // A query is its caller's input, and may be private.
        url.set_query(None);
    }
    let body = report.subject.body.as_deref();
    let is_public = !has_caller_input(checked.as_str(), body);
    // The caller chose the request, and another query or body may have other terms.
    let is_listed_request = url == checked && body.is_none();
    let mut terms = live_terms(report, description, &config.contracts);
    let has_terms = !terms.ways.is_empty();
    if !is_public {
        // The seller may have repeated the query or the body in any text, and in any encoding.
        terms.description.clear();
        terms
            .ways
            .0
            .retain(|way| is_listed_request || holds_no_free_text(way));
    }
    let operation = ListedOperation::at(&url, ListedMethod::Sent(report.subject.method.clone()));
    let (records, seen) = match has_terms {
        true => (
            Vec::from_iter(enter(db, &operation, &terms, at, config)?),
            Observation::Terms(Box::new(terms)),
        ),
        false => (
            tried_in_vain(db, report, &operation)?,
            answer_without_terms(report, &url),
        ),
    };
    let mut unjudged = Vec::new();
    for old in records {
        if is_public {
            link(db, old.id, answer, at)?;
        }
        let new = match &seen {
            _ if is_listed_request && old.looked_at < Some(at) => {
                old.with_observation(db, &seen, at)?
            }
            Observation::Terms(terms) if old.ways.is_empty() && !terms.rotates => {
                old.with_claim(ListingClaim {
                    operation: operation.clone(),
                    description: terms.description.clone(),
                    keywords: String::new(),
                    ways: terms.ways.clone(),
                })
            }
            _ => old.clone(),
        };
        new.save_and_file(db, &old)?;
        if new != old && new.has_failed() {
            probe_within(db, new.id, AFTER_A_FAILURE)?;
        }
        let sql = "SELECT payee FROM listing_payees JOIN payees ON payee = pay_to
                   WHERE listing = ? AND turn_at = 0";
        unjudged.extend(first_column::<String>(db, sql, [new.id])?);
    }
    Ok(unjudged)
}

/// The listing that a check's terms are about. It is added if the terms have no errors and the
/// directory has room.
fn enter(
    db: &Connection,
    operation: &ListedOperation,
    terms: &LiveTerms,
    at: i64,
    config: &Config,
) -> Result<Option<ListingRow>> {
    let mut record = ListingRow::find(db, operation)?;
    // A listing with a query must not outlive the list or the monitor that named it.
    if terms.is_broken || operation.url.query().is_some() {
        return Ok(record);
    }
    let settings = &config.directory;
    if record.is_none()
        && has_room(db, &operation.url)?
        && Disk::of(config).has_room_for(Writing::Refetchable).is_ok()
        && SpareCapacity::within(db, settings.max_mib)?.for_listings
    {
        let refresh = millis(settings.refresh.0);
        let due = at.max(now() - refresh / 2) + refresh;
        record = Some(ListingRow::add(db, operation, due)?);
    }
    if let Some(record) = &record {
        record.name_by(db, FROM_REPORT, at)?;
    }
    Ok(record)
}

/// The listings whose own method a check tried, without getting terms. A caller who picks the
/// wrong method must not make a working endpoint look broken.
fn tried_in_vain(
    db: &Connection,
    report: &StoredReport,
    operation: &ListedOperation,
) -> Result<Vec<ListingRow>> {
    let tried_both = report.named_method().is_none();
    let mut records = ListingRow::all_at(db, operation.url.as_str(), "")?;
    records.retain(|record| {
        let is_own_method = record.method.as_ref() == Some(&report.subject.method);
        let is_silent = report.parts.live_challenge.http_status.is_none();
        record.is_probed() && (tried_both || is_own_method || is_silent)
    });
    Ok(records)
}

fn answer_without_terms(report: &StoredReport, url: &Url) -> Observation {
    let live = &report.parts.live_challenge;
    match live
        .http_status
        .and_then(|status| u16::try_from(status).ok())
    {
        // The lint fails any answer without terms, unless it asks for input or a sign-in.
        Some(status) => {
            Observation::without_terms(url, status, status != 429 && !has_errors(report))
        }
        None => live
            .error
            .clone()
            .map_or(Observation::Nothing, Observation::Failure),
    }
}

fn has_errors(report: &StoredReport) -> bool {
    !matches!(
        report.parts.endpoint.verdict,
        Some(LintVerdict::Ok | LintVerdict::Warn)
    )
}

fn holds_no_free_text(way: &ListedWay) -> bool {
    way.is_usdc && is_address(&way.pay_to) && way.scheme == "exact"
}

/// The URL's path may hold a key, so its listing goes too, unless something else still names it.
fn forget(db: &Connection, answer: &StoredAnswer) -> Result<()> {
    let sql = "DELETE FROM listed_reports WHERE digest = ?";
    db.execute(sql, [&answer.digest.hex])?;
    let url = &answer.report.subject.url;
    let without_query = url.split('?').next().unwrap_or_default();
    let mut reports = db.prepare("SELECT 1 FROM listed_reports WHERE listing = ?")?;
    let mut unreported = Vec::new();
    for id in listings::ids_at(db, without_query)? {
        if !reports.exists([id])? {
            unreported.push(id);
        }
    }
    listings::withdraw(db, FROM_REPORT, &unreported)
}

fn has_room(db: &Connection, url: &Url) -> Result<bool> {
    let sql = "SELECT (SELECT count(*) FROM origins WHERE origin = ?1),
                      (SELECT count(*) FROM listings CROSS JOIN origins ON listing = id
                       WHERE host = ?2 AND origin = ?1)";
    let counts = |row: &rusqlite::Row| <(u64, u64)>::try_from(row);
    let (all, of_host) = db.query_row(sql, [FROM_REPORT, host_of(url)], counts)?;
    Ok(all < MOST_FROM_REPORTS && of_host < MOST_OF_A_HOST)
}

fn link(db: &Connection, id: i64, answer: &StoredAnswer, at: i64) -> Result<()> {
    db.execute(
        "INSERT OR IGNORE INTO listed_reports VALUES (?, ?, ?, ?)",
        params![id, answer.digest.hex, at, answer.report.overall.text],
    )?;
    db.execute(
        "DELETE FROM listed_reports WHERE listing = ?1 AND digest IN
         (SELECT digest FROM listed_reports WHERE listing = ?1 ORDER BY at DESC LIMIT -1 OFFSET ?2)",
        params![id, REPORTS_KEPT],
    )?;
    Ok(())
}

fn live_terms(report: &StoredReport, description: String, contracts: &Contracts) -> LiveTerms {
    let parts = &report.parts;
    // A report leaves out how an entry settles, but says whose demand it could see.
    let counted = &parts.demand.pay_to;
    let way_of = |entry: &LiveEntry| {
        let mut way = ListedWay::of(&PaymentOption::read(&entry_of(entry), contracts))?;
        let is_among_counted = counted
            .iter()
            .any(|one| same_account(one.as_str(), &way.pay_to));
        way.is_counted &= is_among_counted && entry.not_indexed.is_none();
        way.is_skipped = entry.pickable.map_or(way.is_skipped, |pickable| !pickable);
        way.proof = PayToProof::of(&way.pay_to, &parts.signed_offers, &parts.erc8004);
        Some(way)
    };
    LiveTerms {
        method: report.subject.method.parse().unwrap_or_default(),
        rotates: report.freshness.pay_to_rotates && counted.is_empty(),
        description,
        is_broken: has_errors(report),
        ways: ListedWays::new(
            parts
                .live_challenge
                .accepts
                .iter()
                .filter_map(way_of)
                .collect(),
        ),
        ..LiveTerms::default()
    }
}

fn entry_of(entry: &LiveEntry) -> Entry {
    let fields = json!({
        "scheme": entry.scheme.0,
        "network": entry.network.0,
        "asset": entry.asset.0,
        "payTo": entry.pay_to.0,
        "amount": entry.amount.0,
    });
    Entry::new(fields, false)
}
