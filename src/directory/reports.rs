//! Lists the URLs that stored reports found a valid 402 at, and links each listing to its reports.

use std::time::Duration;

use alloy::primitives::Address;
use anyhow::Result;
use rusqlite::{Connection, params};
use serde_json::{Value, json};
use url::Url;

use super::listings::{self, Claim, FROM_REPORT, Record};
use super::observation::{LiveTerms, Observation};
use super::proof::Proof;
use super::tables::counter;
use super::way::{Way, Ways};
use super::{Directory, keep_doing, millis, now};
use crate::net::host_of;
use crate::payers::Payers;
use crate::report::packing;
use crate::report::stored::{LiveEntry, StoredAnswer, StoredReport};
use crate::report::{Envelope, LintVerdict, has_caller_input};
use crate::x402::Entry;
use crate::x402::network::{evm_address, is_solana_address};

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
        index: Option<&Payers>,
    ) -> Result<()> {
        let answer = StoredAnswer::of(envelope);
        let refresh = self.config.directory.refresh.0;
        let note = move |db: &Connection| note(db, &answer, description, refresh);
        match (self.listings.write(note).await?, index) {
            (Some(payee), Some(index)) => self.judge_now(payee, index).await,
            _ => Ok(()),
        }
    }

    /// For a report that is being deleted: removes whatever only that report put here.
    pub async fn forget_report(&self, envelope: &Envelope) -> Result<()> {
        let answer = StoredAnswer::of(envelope);
        self.listings.write(move |db| forget(db, &answer)).await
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
        let (is_caught_up, refresh) = (reports.len() < BATCH, self.config.directory.refresh.0);
        let store = move |db: &Connection| {
            for (sequence, answer) in &reports {
                note(db, answer, String::new(), refresh)?;
                let sql = "UPDATE counters SET value = ? WHERE name = 'last_report'";
                db.execute(sql, [sequence])?;
            }
            let sql = "SELECT listing FROM origins WHERE origin = ? AND named_at < ?";
            let oldest = now() - millis(KEPT_AFTER_LAST_REPORT);
            let stale = listings::ids(db, sql, params![FROM_REPORT, oldest])?;
            listings::withdraw(db, FROM_REPORT, &stale)
        };
        self.listings.write(store).await?;
        Ok(match is_caught_up {
            true => WHEN_CAUGHT_UP,
            false => BETWEEN_BATCHES,
        })
    }
}

fn reports_after(db: &Connection, after: u64) -> Result<Vec<(u64, StoredAnswer)>> {
    let sql = "SELECT sequence, CAST(envelope AS BLOB) FROM reports
               WHERE sequence > ? ORDER BY sequence LIMIT ?";
    let mut select = db.prepare(sql)?;
    let rows = select.query_map(params![after, BATCH], |row| {
        let text = packing::unpack(&row.get::<_, Vec<u8>>(1)?).unwrap_or_default();
        let envelope: Value = serde_json::from_slice(&text).unwrap_or_default();
        Ok((row.get(0)?, StoredAnswer::read(&envelope)))
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// Doing it twice changes nothing. Gives the listing's payee if that has never been judged.
fn note(
    db: &Connection,
    answer: &StoredAnswer,
    description: String,
    refresh: Duration,
) -> Result<Option<String>> {
    let report = &answer.report;
    let (Ok(checked), Some(time)) = (Url::parse(&report.subject.url), report.time()) else {
        return Ok(None);
    };
    let at = time.timestamp_millis();
    let mut url = checked.clone();
    if Record::find(db, &url)?.is_none() {
        // A query is its caller's input, and may be private.
        url.set_query(None);
    }
    let has_input = has_caller_input(checked.as_str(), report.subject.body.as_deref());
    let mut terms = live_terms(report, description);
    let is_valid = !terms.ways.is_empty()
        && matches!(
            report.parts.endpoint.verdict,
            Some(LintVerdict::Ok | LintVerdict::Warn)
        );
    if has_input {
        // The seller may have repeated the query or the body in any text, and in any encoding.
        terms.description.clear();
        terms.ways.0.retain(holds_no_free_text);
    }
    let mut record = Record::find(db, &url)?;
    // A listing with a query must not outlive the list or the monitor that named it.
    if is_valid && url.query().is_none() && (record.is_some() || has_room(db, &url)?) {
        let due = at.max(now() - millis(refresh) / 2) + millis(refresh);
        record = Record::enter(db, &url, FROM_REPORT, at, due)?;
    }
    let Some(old) = record else {
        return Ok(None);
    };
    if url == checked && !has_input {
        link(db, old.id, answer, at)?;
    }
    // The caller chose the request, and another query, body or method may have other terms.
    let is_same_method = |method: &String| *method == report.subject.method;
    let is_usual_request = url == checked
        && !has_input
        && (old.seen_at.is_none() || old.method.as_ref().is_none_or(is_same_method));
    let new = if terms.ways.is_empty() || old.seen_at.is_some_and(|seen_at| seen_at >= at) {
        old.clone()
    } else if is_usual_request {
        old.with_observation(db, &Observation::Terms(terms.into()), at)?
    } else if old.ways.is_empty() && !terms.rotates {
        old.with_claim(Claim {
            description: terms.description,
            method: Some(terms.method),
            ways: terms.ways,
            ..Claim::bare(url)
        })
    } else {
        old.clone()
    };
    new.save_and_file(db, &old)?;
    let sql = "SELECT max(payee) FROM listings JOIN payees USING (payee)
               WHERE id = ? AND turn_at = 0";
    Ok(db.query_row(sql, [new.id], |row| row.get(0))?)
}

fn holds_no_free_text(way: &Way) -> bool {
    let is_address = evm_address(&way.pay_to).is_some() || is_solana_address(&way.pay_to);
    way.is_usdc && is_address && way.scheme == "exact"
}

/// The URL's path may hold a key, so its listing goes too, unless something else still names it.
fn forget(db: &Connection, answer: &StoredAnswer) -> Result<()> {
    let sql = "DELETE FROM listed_reports WHERE digest = ?";
    db.execute(sql, [&answer.digest.hex])?;
    let url = &answer.report.subject.url;
    let sql = "SELECT id FROM listings WHERE url = ?
               AND NOT EXISTS (SELECT 1 FROM listed_reports WHERE listing = id)";
    let unreported = listings::ids(db, sql, [url.split('?').next()])?;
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

fn live_terms(report: &StoredReport, description: String) -> LiveTerms {
    let parts = &report.parts;
    let entries = Vec::from_iter(parts.live_challenge.accepts.iter().map(entry_of));
    let mut ways = Ways::of(&entries);
    // A report leaves out how an entry settles, but says whose demand it could see.
    let counted = parts.demand.pay_to.iter();
    let counted: Vec<Address> = counted
        .filter_map(|one| one.as_str().parse().ok())
        .collect();
    for way in &mut ways.0 {
        way.is_counted &= way.pay_to.parse().is_ok_and(|own| counted.contains(&own));
    }
    let proof = ways
        .main()
        .map(|way| Proof::of(&way.pay_to, &parts.signed_offers, &parts.erc8004));
    LiveTerms {
        method: report.subject.method.parse().unwrap_or_default(),
        rotates: report.freshness.pay_to_rotates && counted.is_empty(),
        description,
        proof: proof.unwrap_or_default(),
        ways,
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
