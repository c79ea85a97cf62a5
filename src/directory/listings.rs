//! Adding, changing and removing listings. Every call here is part of a transaction.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Row, params};
use url::Url;

use super::observation::{LiveTerms, Look, LookOutcome, Observation, is_probed};
use super::schedule::schedule_host;
use super::tables::counter;
use super::watch::{EndpointChange, EndpointStatus, Watch};
use super::way::ListedWays;
use super::{filing, hash};
use crate::db::{all_rows, first_column, json_in};
use crate::net::host_of;
use crate::util::text::clean;

/// The origins that are no discovery list.
pub const FROM_MONITOR: &str = "monitor";
pub const FROM_REPORT: &str = "report";
const MOST_LISTINGS: u64 = 100_000;
const CHANGES_KEPT: u32 = 50;
const CHANGE_BYTES_KEPT: u32 = 12_000;
const LONGEST_CHANGE_TEXT: usize = 500;
const DESCRIPTION_BYTES: usize = 1200;
const KEYWORD_BYTES: usize = 300;

/// What one listing is for. A URL has a listing for each method and for each MCP tool.
#[derive(Clone, Hash)]
pub struct ListedOperation {
    pub url: Url,
    pub method: ListedMethod,
    /// Empty unless it is an MCP tool.
    pub tool: String,
}

#[derive(Clone, Hash)]
pub enum ListedMethod {
    Unknown,
    /// A list says so.
    Declared(String),
    /// A request was made with it.
    Sent(String),
}

/// An unverified description of an operation, from a discovery list or a check. Anyone can get an
/// item onto a list.
pub struct ListingClaim {
    pub operation: ListedOperation,
    pub description: String,
    pub keywords: String,
    pub ways: ListedWays,
}

/// One listing, to be changed and saved.
#[derive(Clone, PartialEq)]
pub struct ListingRow {
    pub id: i64,
    pub url: String,
    pub host: String,
    tool: String,
    description: String,
    is_described_by_list: bool,
    keywords: String,
    declared_method: Option<String>,
    /// The method that got a 402 with terms or, failing that, the one that a list claims.
    pub method: Option<String>,
    pub ways: ListedWays,
    /// When the endpoint itself last named `ways`. `None`: they are only claimed.
    seen_at: Option<i64>,
    look: Option<Look>,
    pub looked_at: Option<i64>,
    pub watch: Watch,
    is_filed: bool,
}

impl ListedOperation {
    pub fn at(url: &Url, method: ListedMethod) -> Self {
        Self {
            url: url.clone(),
            method,
            tool: String::new(),
        }
    }

    fn method_name(&self) -> Option<&String> {
        match &self.method {
            ListedMethod::Unknown => None,
            ListedMethod::Declared(name) | ListedMethod::Sent(name) => Some(name),
        }
    }

    /// How well a listing of the same URL and tool fits, 0 being best. `None` if it is another's.
    fn fit(&self, record: &ListingRow) -> Option<u8> {
        let Some(wanted) = self.method_name() else {
            return Some(if record.is_probed() { 0 } else { 1 });
        };
        // A list's other item for this URL must not take over a listing that a list declared.
        let is_free =
            record.declared_method.is_none() || matches!(self.method, ListedMethod::Sent(_));
        match &record.method {
            _ if record.declared_method.as_ref() == Some(wanted) => Some(0),
            Some(method) if method == wanted && is_free => Some(1),
            Some(_) => None,
            None => Some(2),
        }
    }
}

impl ListingRow {
    fn of_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            url: row.get("url")?,
            host: row.get("host")?,
            tool: row.get("tool")?,
            description: row.get("description")?,
            is_described_by_list: row.get("is_described_by_list")?,
            keywords: row.get("keywords")?,
            declared_method: row.get("declared_method")?,
            method: row.get("method")?,
            ways: json_in(row, "ways")?,
            seen_at: row.get("seen_at")?,
            look: json_in(row, "look")?,
            looked_at: row.get("looked_at")?,
            watch: json_in(row, "watch")?,
            is_filed: row.get::<_, Option<i64>>("slot")?.is_some(),
        })
    }

    pub fn by_id(db: &Connection, id: i64) -> Result<Option<Self>> {
        let mut select = db.prepare_cached("SELECT * FROM listings WHERE id = ?")?;
        Ok(select.query_row([id], Self::of_row).optional()?)
    }

    /// One for each method.
    pub fn all_at(db: &Connection, url: &str, tool: &str) -> Result<Vec<Self>> {
        let sql = "SELECT * FROM listings WHERE url_hash = ? AND url = ? AND tool = ? ORDER BY id";
        Ok(all_rows(
            db,
            sql,
            params![hash(url), url, tool],
            Self::of_row,
        )?)
    }

    pub fn find(db: &Connection, operation: &ListedOperation) -> Result<Option<Self>> {
        let records = Self::all_at(db, operation.url.as_str(), &operation.tool)?.into_iter();
        let fitting = records.filter_map(|record| Some((operation.fit(&record)?, record)));
        Ok(fitting
            .min_by_key(|(fit, _)| *fit)
            .map(|(_, record)| record))
    }

    /// Adds a listing that is first probed at `due`. The caller must file it, and give it an origin.
    pub fn add(db: &Connection, operation: &ListedOperation, due: i64) -> Result<Self> {
        let (url, method, tool) = (&operation.url, operation.method_name(), &operation.tool);
        let due = is_probed(method.map(String::as_str), tool).then_some(due);
        let sql = "INSERT INTO listings (url, url_hash, host, method, tool, due)
                   VALUES (?, ?, ?, ?, ?, ?) RETURNING *";
        let values = params![
            url.as_str(),
            hash(url.as_str()),
            host_of(url),
            method,
            tool,
            due
        ];
        let record = db.prepare_cached(sql)?.query_row(values, Self::of_row)?;
        schedule_host(db, host_of(url), 0)?;
        Ok(record)
    }

    /// Notes that `origin` names this listing.
    pub fn name_by(&self, db: &Connection, origin: &str, at: i64) -> Result<()> {
        let sql = "INSERT INTO origins VALUES (?, ?, ?, 0) ON CONFLICT
                   DO UPDATE SET named_at = max(named_at, excluded.named_at), misses = 0";
        db.prepare_cached(sql)?
            .execute(params![origin, self.id, at])?;
        Ok(())
    }

    pub fn has_failed(&self) -> bool {
        self.look.as_ref().is_some_and(Look::is_failure)
    }

    pub fn is_probed(&self) -> bool {
        is_probed(self.method.as_deref(), &self.tool)
    }

    /// What the endpoint itself has said is never replaced by a claim.
    pub fn with_claim(&self, claim: ListingClaim) -> Self {
        let mut new = self.clone();
        if !claim.description.is_empty() {
            new.description = cut(&claim.description, DESCRIPTION_BYTES);
            new.is_described_by_list = true;
        }
        if !claim.keywords.is_empty() {
            new.keywords = cut(&claim.keywords, KEYWORD_BYTES);
        }
        if let ListedMethod::Declared(name) = &claim.operation.method {
            new.declared_method = Some(name.clone());
        }
        if self.seen_at.is_none() {
            new.method = claim.operation.method_name().cloned().or(new.method);
            if !claim.ways.is_empty() {
                new.ways = claim.ways.within_budget();
            }
        }
        if !new.is_probed() {
            // Any earlier probe used a method that the endpoint never offered.
            (new.watch, new.look, new.looked_at) = Default::default();
        }
        new
    }

    /// Also stores the changes that the observation confirms.
    pub fn with_observation(&self, db: &Connection, seen: &Observation, at: i64) -> Result<Self> {
        let (mut new, mut seen) = (self.clone(), self.watch.interpret(seen));
        if let Observation::Terms(terms) = &mut seen {
            terms.ways = std::mem::take(&mut terms.ways).within_budget();
            new.take_terms(terms, at);
        }
        for change in new.watch.see(&seen) {
            store_change(db, self.id, change, at)?;
        }
        if let Some(look) = seen.look() {
            (new.look, new.looked_at) = (Some(look), Some(at));
        }
        Ok(new)
    }

    fn take_terms(&mut self, terms: &LiveTerms, at: i64) {
        let mut ways = terms.ways.clone();
        for way in ways.0.iter_mut().filter(|_| !terms.is_proof_settled) {
            way.proof = way.proof.max(self.ways.proof_of(&way.pay_to));
        }
        if !self.is_described_by_list && !terms.description.is_empty() {
            self.description = cut(&terms.description, DESCRIPTION_BYTES);
        }
        self.method = Some(terms.method.to_string());
        self.ways = ways;
        self.seen_at = Some(at);
    }

    /// About how many bytes of a list's own text it holds.
    pub fn claimed_bytes(&self) -> usize {
        self.description.len() + self.keywords.len() + self.ways.stored_bytes()
    }

    /// Gives the id if the listing must now be filed again.
    pub fn save_over(&self, db: &Connection, old: &Self) -> Result<Option<i64>> {
        if self == old && self.is_filed {
            return Ok(None);
        }
        let sql = "UPDATE listings SET description = ?, is_described_by_list = ?, keywords = ?,
                   declared_method = ?, method = ?, ways = ?, seen_at = ?, look = ?, looked_at = ?,
                   watch = ? WHERE id = ?";
        db.prepare_cached(sql)?.execute(params![
            self.description,
            self.is_described_by_list,
            self.keywords,
            self.declared_method,
            self.method,
            serde_json::to_string(&self.ways)?,
            self.seen_at,
            serde_json::to_string(&self.look)?,
            self.looked_at,
            serde_json::to_string(&self.watch)?,
            self.id,
        ])?;
        if old.is_probed() && !self.is_probed() {
            let sql = "UPDATE listings SET due = NULL, probes = 0, answers = 0,
                       first_probed_at = NULL, probed_at = NULL WHERE id = ?";
            db.execute(sql, [self.id])?;
            db.execute("DELETE FROM changes WHERE listing = ?", [self.id])?;
            schedule_host(db, &self.host, 0)?;
        }
        let must_move = !self.is_filed || self.filed_part() != old.filed_part();
        Ok(must_move.then_some(self.id))
    }

    /// As [`Self::save_over`], for a listing that is changed alone.
    pub fn save_and_file(&self, db: &Connection, old: &Self) -> Result<()> {
        filing::refile(db, self.save_over(db, old)?.as_slice())
    }

    fn filed_part(&self) -> (&str, &str, &ListedWays, [bool; 3]) {
        let flags = [
            self.watch.state == Some(EndpointStatus::Down),
            self.has_failed(),
            self.watch.rotates(),
        ];
        (&self.description, &self.keywords, &self.ways, flags)
    }

    /// Stores the outcome of a probe or a monitor's look, and counts it towards the uptime.
    pub fn note_probe(&self, db: &Connection, seen: &Observation, at: i64) -> Result<Self> {
        let new = self.with_observation(db, seen, at)?;
        new.save_and_file(db, self)?;
        let has_answered = match self.watch.interpret(seen).look().map(|look| look.outcome) {
            None | Some(LookOutcome::Inconclusive) => return Ok(new),
            Some(LookOutcome::Failed) => false,
            Some(LookOutcome::Price | LookOutcome::NoPrice | LookOutcome::BrokenTerms) => true,
        };
        let sql = "UPDATE listings SET probes = probes + 1, answers = answers + ?1,
                   first_probed_at = coalesce(first_probed_at, ?2), probed_at = ?2 WHERE id = ?3";
        db.prepare_cached(sql)?
            .execute(params![has_answered, at, new.id])?;
        Ok(new)
    }
}

fn cut(text: &str, most_bytes: usize) -> String {
    let fitting = &text[..text.floor_char_boundary(most_bytes)];
    clean(text, fitting.chars().count())
}

/// Keeps the listing's newest changes, within a number and a size.
fn store_change(db: &Connection, listing: i64, mut change: EndpointChange, at: i64) -> Result<()> {
    for text in [&mut change.text, &mut change.new]
        .into_iter()
        .chain(&mut change.old)
    {
        *text = clean(text, LONGEST_CHANGE_TEXT);
    }
    db.prepare_cached("INSERT INTO changes (listing, at, change) VALUES (?, ?, ?)")?
        .execute(params![listing, at, serde_json::to_string(&change)?])?;
    let sql = "DELETE FROM changes WHERE id IN (
                   SELECT id FROM (
                       SELECT id, count(*) OVER newer AS number, sum(length(change)) OVER newer AS bytes
                       FROM changes WHERE listing = ? WINDOW newer AS (ORDER BY id DESC)
                   ) WHERE number > ? OR bytes > ?
               )";
    db.execute(sql, params![listing, CHANGES_KEPT, CHANGE_BYTES_KEPT])?;
    Ok(())
}

/// Whether lists and checks may add to the directory. Monitors always may.
#[derive(Clone, Copy)]
pub struct SpareCapacity {
    pub for_text: bool,
    pub for_listings: bool,
}

impl SpareCapacity {
    pub fn within(db: &Connection, max_mib: u64) -> Result<Self> {
        let sql = "SELECT (page_count - freelist_count) * page_size
                   FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let bytes: u64 = db.prepare_cached(sql)?.query_row([], |row| row.get(0))?;
        let for_text = bytes >> 20 < max_mib;
        Ok(Self {
            for_text,
            for_listings: for_text && counter(db, "listings")? < MOST_LISTINGS,
        })
    }
}

/// Takes `origin` from these listings, and removes those that then have none.
pub fn withdraw(db: &Connection, origin: &str, ids: &[i64]) -> Result<()> {
    let mut unnamed = Vec::new();
    for &id in ids {
        db.prepare_cached("DELETE FROM origins WHERE origin = ? AND listing = ?")?
            .execute(params![origin, id])?;
        let mut others = db.prepare_cached("SELECT 1 FROM origins WHERE listing = ?")?;
        if !others.exists([id])? {
            unnamed.push(id);
        }
    }
    filing::unfile(db, &unnamed)?;
    for id in unnamed {
        let mut delete = db.prepare_cached("DELETE FROM listings WHERE id = ? RETURNING host")?;
        let host: String = delete.query_row([id], |row| row.get(0))?;
        schedule_host(db, &host, 0)?;
    }
    Ok(())
}

/// Every listing of this URL.
pub fn ids_at(db: &Connection, url: &str) -> Result<Vec<i64>> {
    let sql = "SELECT id FROM listings WHERE url_hash = ? AND url = ?";
    Ok(first_column(db, sql, params![hash(url), url])?)
}
