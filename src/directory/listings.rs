//! Adding, changing and removing listings. Every call here is part of a transaction.

use anyhow::Result;
use hyper::Method;
use rusqlite::{Connection, OptionalExtension, params};
use url::Url;

use super::filing::{self, MOST_LISTINGS};
use super::observation::{LiveTerms, Observation};
use super::privacy::Audience;
use super::proof::Proof;
use super::tables::counter;
use super::watch::{State, Watch};
use super::way::Ways;
use crate::db::json_in;
use crate::net::host_of;

/// The origins that are no discovery list.
pub const FROM_MONITOR: &str = "monitor";
pub const FROM_REPORT: &str = "report";
/// One listing by its id, with what the index said of its payee.
pub const SELECT_ONE: &str = "
    SELECT *, EXISTS (SELECT 1 FROM origins WHERE origin = 'monitor' AND listing = id) AS is_monitored
    FROM listings LEFT JOIN payees USING (payee) WHERE id = ?";
const CHANGES_KEPT: u32 = 50;

/// What somebody says of a URL. Anyone can get an item onto a list.
pub struct Claim {
    pub url: Url,
    pub description: String,
    pub keywords: String,
    pub method: Option<Method>,
    pub ways: Ways,
}

impl Claim {
    pub fn bare(url: Url) -> Self {
        Self {
            url,
            description: String::new(),
            keywords: String::new(),
            method: None,
            ways: Ways::default(),
        }
    }
}

/// One listing, to be changed and saved.
#[derive(Clone, PartialEq)]
pub struct Record {
    pub id: i64,
    pub host: String,
    description: String,
    is_described_by_list: bool,
    keywords: String,
    pub method: Option<String>,
    pub ways: Ways,
    /// When the endpoint itself last named `ways`. `None`: they are only claimed.
    pub seen_at: Option<i64>,
    proof: Proof,
    pub watch: Watch,
    is_filed: bool,
}

impl Record {
    pub fn find(db: &Connection, url: &Url) -> Result<Option<Self>> {
        let read = |row: &rusqlite::Row| {
            Ok(Self {
                id: row.get("id")?,
                host: row.get("host")?,
                description: row.get("description")?,
                is_described_by_list: row.get("is_described_by_list")?,
                keywords: row.get("keywords")?,
                method: row.get("method")?,
                ways: json_in(row, "ways")?,
                seen_at: row.get("seen_at")?,
                proof: Proof::from_number(row.get("proof")?),
                watch: json_in(row, "watch")?,
                is_filed: row.get::<_, Option<i64>>("place")?.is_some(),
            })
        };
        let mut select = db.prepare_cached("SELECT * FROM listings WHERE url = ?")?;
        Ok(select.query_row([url.as_str()], read).optional()?)
    }

    /// Notes that `origin` names the URL. A new listing is first probed at `due`.
    /// `None` if there is no room for it.
    pub fn enter(
        db: &Connection,
        url: &Url,
        origin: &str,
        at: i64,
        due: i64,
    ) -> Result<Option<Self>> {
        let mut record = Self::find(db, url)?;
        if record.is_none() && (origin == FROM_MONITOR || counter(db, "listings")? < MOST_LISTINGS)
        {
            db.prepare_cached("INSERT INTO listings (url, host, due) VALUES (?, ?, ?)")?
                .execute(params![url.as_str(), host_of(url), due])?;
            schedule_host(db, host_of(url), 0)?;
            record = Self::find(db, url)?;
        }
        if let Some(record) = &record {
            let sql = "INSERT INTO origins VALUES (?, ?, ?, 0) ON CONFLICT
                       DO UPDATE SET named_at = max(named_at, excluded.named_at), misses = 0";
            db.prepare_cached(sql)?
                .execute(params![origin, record.id, at])?;
        }
        Ok(record)
    }

    /// What the endpoint itself has said is never replaced by a claim.
    pub fn with_claim(&self, claim: Claim) -> Self {
        let mut new = self.clone();
        if !claim.description.is_empty() {
            (new.description, new.is_described_by_list) = (claim.description, true);
        }
        if !claim.keywords.is_empty() {
            new.keywords = claim.keywords;
        }
        if self.seen_at.is_none() {
            new.method = claim.method.map(|method| method.to_string()).or(new.method);
            if !claim.ways.is_empty() {
                new.ways = claim.ways;
            }
        }
        new
    }

    /// Also stores the changes that the observation confirms.
    pub fn with_observation(&self, db: &Connection, seen: &Observation, at: i64) -> Result<Self> {
        let mut new = self.clone();
        for change in new.watch.see(seen) {
            db.prepare_cached("INSERT INTO changes (listing, at, change) VALUES (?, ?, ?)")?
                .execute(params![self.id, at, serde_json::to_string(&change)?])?;
            let sql = "DELETE FROM changes WHERE id IN
                       (SELECT id FROM changes WHERE listing = ? ORDER BY id DESC LIMIT -1 OFFSET ?)";
            db.execute(sql, params![self.id, CHANGES_KEPT])?;
        }
        if let Observation::Terms(terms) = seen
            && !terms.ways.is_empty()
        {
            new.take_terms(terms, at);
        }
        Ok(new)
    }

    fn take_terms(&mut self, terms: &LiveTerms, at: i64) {
        let pay_to = |ways: &Ways| ways.main().map(|way| way.pay_to.clone());
        let may_still_hold = !terms.is_proof_settled && pay_to(&self.ways) == pay_to(&terms.ways);
        self.proof = match may_still_hold {
            true => self.proof.max(terms.proof),
            false => terms.proof,
        };
        if !self.is_described_by_list && !terms.description.is_empty() {
            self.description = terms.description.clone();
        }
        self.method = Some(terms.method.to_string());
        self.ways = terms.ways.clone();
        self.seen_at = Some(at);
    }

    /// Gives the id if the listing must now be filed again.
    pub fn save_over(&self, db: &Connection, old: &Self) -> Result<Option<i64>> {
        if self == old && self.is_filed {
            return Ok(None);
        }
        let main = self.ways.main().filter(|_| !self.watch.rotates());
        let payee = main.filter(|way| way.is_counted).map(|way| &way.pay_to);
        if let Some(payee) = payee {
            db.prepare_cached("INSERT OR IGNORE INTO payees (payee) VALUES (?)")?
                .execute([payee])?;
        }
        let price = self.ways.main().and_then(|way| way.usdc());
        let sql = "UPDATE listings SET description = ?, is_described_by_list = ?, keywords = ?,
                   method = ?, ways = ?, seen_at = ?, proof = ?, watch = ?, is_down = ?,
                   pay_to = ?, payee = ?, price = ?, failure = iif(probed_at < ?6, NULL, failure)
                   WHERE id = ?";
        db.prepare_cached(sql)?.execute(params![
            self.description,
            self.is_described_by_list,
            self.keywords,
            self.method,
            serde_json::to_string(&self.ways)?,
            self.seen_at,
            self.proof as u8,
            serde_json::to_string(&self.watch)?,
            self.watch.state == Some(State::Down),
            main.map(|way| &way.pay_to),
            payee,
            price.map(|price| i64::try_from(price.0).unwrap_or(i64::MAX)),
            self.id,
        ])?;
        let must_move = !self.is_filed || self.filed_part() != old.filed_part();
        Ok(must_move.then_some(self.id))
    }

    /// As [`Self::save_over`], for a listing that is changed alone.
    pub fn save_and_file(&self, db: &Connection, old: &Self) -> Result<()> {
        filing::refile(db, self.save_over(db, old)?.as_slice())
    }

    fn filed_part(&self) -> (&str, &str, &Ways, Proof, bool, bool) {
        (
            &self.description,
            &self.keywords,
            &self.ways,
            self.proof,
            self.watch.state == Some(State::Down),
            self.watch.rotates(),
        )
    }
}

/// Stores a probe's outcome, and counts it towards the uptime. `None` if the listing is gone.
pub fn note_probe(
    db: &Connection,
    url: &Url,
    seen: &Observation,
    at: i64,
) -> Result<Option<Record>> {
    let Some(old) = Record::find(db, url)? else {
        return Ok(None);
    };
    let new = old.with_observation(db, seen, at)?;
    new.save_and_file(db, &old)?;
    let failure = match seen {
        Observation::Nothing => return Ok(Some(new)),
        Observation::Failure(why) => Some(why),
        Observation::WantsInput | Observation::Terms(_) => None,
    };
    let sql = "UPDATE listings SET probes = probes + 1, answers = answers + (?1 IS NULL),
               failure = ?1, first_probed_at = coalesce(first_probed_at, ?2), probed_at = ?2
               WHERE id = ?3";
    db.prepare_cached(sql)?
        .execute(params![failure, at, new.id])?;
    Ok(Some(new))
}

/// Sets when the host is next asked: once it has rested, and one of its listings is due.
pub fn schedule_host(db: &Connection, host: &str, rests_until: i64) -> Result<()> {
    let sql = "INSERT INTO hosts (host, rests_until, first_due)
               VALUES (?1, ?2, (SELECT min(due) FROM listings WHERE host = ?1))
               ON CONFLICT DO UPDATE SET first_due = excluded.first_due,
                   rests_until = iif(?2 > 0, ?2, rests_until)";
    db.prepare_cached(sql)?
        .execute(params![host, rests_until])?;
    Ok(())
}

/// Takes `origin` from these listings, and removes those that then have none.
pub fn withdraw(db: &Connection, origin: &str, ids: &[i64]) -> Result<()> {
    for &id in ids {
        db.prepare_cached("DELETE FROM origins WHERE origin = ? AND listing = ?")?
            .execute(params![origin, id])?;
        let mut others = db.prepare_cached("SELECT 1 FROM origins WHERE listing = ?")?;
        if others.exists([id])? {
            continue;
        }
        filing::unfile(db, id)?;
        let mut delete = db.prepare_cached("DELETE FROM listings WHERE id = ? RETURNING host")?;
        let host: String = delete.query_row([id], |row| row.get(0))?;
        schedule_host(db, &host, 0)?;
    }
    Ok(())
}

/// A listing's URL and description, from a row of [`SELECT_ONE`], as `audience` may see them.
pub fn shown_text(row: &rusqlite::Row, audience: Audience) -> rusqlite::Result<(String, String)> {
    let (url, description): (String, String) = (row.get("url")?, row.get("description")?);
    Ok(match row.get("is_monitored")? {
        true => (
            audience.monitored_url(&url),
            audience.monitored_text(&url, &description),
        ),
        false => (url, description),
    })
}

/// The first column of every row.
pub fn ids(db: &Connection, sql: &str, params: impl rusqlite::Params) -> Result<Vec<i64>> {
    let mut select = db.prepare_cached(sql)?;
    let rows = select.query_map(params, |row| row.get(0))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// After a change to the times of many listings.
pub fn schedule_every_host(db: &Connection) -> Result<()> {
    db.execute_batch(
        "DELETE FROM hosts WHERE host NOT IN (SELECT host FROM listings);
         UPDATE hosts SET first_due = (SELECT min(due) FROM listings WHERE host = hosts.host)",
    )?;
    Ok(())
}
