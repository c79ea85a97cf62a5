//! `parts.history`: what this installation saw earlier of a URL and its payTos.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use chrono::{DateTime, Utc};
use hyper::Method;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::endpoint::Rotation;
use super::seen_terms::{Operation, SeenAtUrl, SeenTerms};
use super::sightings::{Payees, PriceHistory};
use super::terms::{Term, Terms};
use crate::chain::Units;
use crate::db::{all_rows, first_column, json_in};
use crate::net::host_of;
use crate::util::json;
use crate::util::time::timestamp;
use crate::x402::network::is_address;
use crate::x402::{Entry, SellerText, tool_result};

/// Of an offer's entries, this many are remembered.
pub const REMEMBERED_ENTRIES: usize = 20;
const MOST_HOSTS_SHOWN: usize = 10;
/// A decision reads this many of the operations at one URL, besides the one that it names.
const MOST_OPERATIONS: u32 = 32;

/// A change is dated by when it was first seen.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[schema(as = ReportHistory)]
pub struct History {
    /// `null` if this URL's terms were not seen before.
    first_checked_at: Option<String>,
    pub pay_to_changed_at: Option<String>,
    pub price_changed_at: Option<String>,
    /// Set if a payTo that does not rotate is new in the last seven days.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pay_to_change: Option<PayToChange>,
    /// Set if a price is over ten times one of the last seven days.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price_rise: Option<PriceRise>,
    /// Other hosts that named one of these payTos. Any host can name any address.
    other_hosts: Vec<String>,
    pub other_hosts_count: usize,
}

/// Whatever is no address is left out.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PayToChange {
    pub old: Vec<String>,
    pub new: Vec<String>,
}

/// In the asset's atomic units.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PriceRise {
    pub old: Units,
    pub new: Units,
}

/// The terms that this installation got from a URL at one time.
#[derive(Clone)]
pub struct Sighting {
    /// Hashes of the method, URL and body, since the terms may depend on each. It is remembered
    /// under the first, and compared with the first that has a memory.
    requests: Vec<String>,
    /// The URLs under which it is remembered for decisions, which do not know the request's body.
    places: BTreeSet<String>,
    /// The operation at those URLs. It is stored under the first, and the others are only read, as
    /// with `requests`.
    operations: Vec<Operation>,
    host: String,
    at: DateTime<Utc>,
    /// The networks and payTos of the entries whose payTo does not rotate.
    steady: BTreeSet<(String, String)>,
    rotating_networks: BTreeSet<String>,
    prices: Vec<Term>,
}

/// What is remembered of one request. Times are as reports write them.
#[derive(Serialize, Deserialize)]
struct RememberedTerms {
    first_checked_at: String,
    pay_tos: BTreeSet<String>,
    pay_to_changed_at: Option<String>,
    /// As they were when they last changed, so that small steps add up.
    prices: Vec<Term>,
    price_changed_at: Option<String>,
    #[serde(default)]
    payees: Payees,
    #[serde(default)]
    tiers: BTreeMap<String, PriceHistory>,
}

impl Sighting {
    /// `again` is what a second request got right after, if one was made. `None` without entries.
    pub fn new(url: &Url, entries: &[Entry], again: &[Entry], at: DateTime<Utc>) -> Option<Self> {
        let rotation = Rotation::from_to(entries, again);
        let entries = &entries[..entries.len().min(REMEMBERED_ENTRIES)];
        let clean = |text: &str| SellerText::new(text).as_str().to_owned();
        let (rotating, steady): (Vec<_>, Vec<_>) =
            entries.iter().partition(|entry| rotation.replaces(entry));
        let steady = steady.iter().filter(|entry| !entry.pay_to().is_empty());
        (!entries.is_empty()).then(|| Self {
            requests: vec![request_key(url, "")],
            places: [place_key(url)].into(),
            operations: vec![Operation::default()],
            host: host_of(url).to_owned(),
            at,
            steady: steady
                .map(|entry| (clean(entry.network()), clean(&entry.pay_to_key())))
                .collect(),
            rotating_networks: rotating.iter().map(|e| clean(e.network())).collect(),
            prices: entries
                .iter()
                .map(|e| Term::of(e).without_payee().cleaned())
                .collect(),
        })
    }

    /// For a request that sent `body`, and that ended at `answered_at` after any redirects.
    /// `methods` are the one that got these terms, and then any that was tried and got none:
    /// a seller that moves from GET to POST keeps its history.
    pub(super) fn of_request(
        mut self,
        methods: &[&Method],
        url: &Url,
        body: &str,
        answered_at: &Url,
    ) -> Self {
        let key = |method| json::sha256_hex(format!("{method} {url}\n{body}"));
        // Releases up to 0.2.0 stored their memories without the method.
        self.requests = Vec::from_iter(methods.iter().map(key).chain([request_key(url, body)]));
        self.places.insert(place_key(answered_at));
        let tool = tool_result::tool_called_by(body).filter(|_| methods[0] == Method::POST);
        self.operations = match tool {
            // A tool never inherits the memory of its URL's POST, which could be about another
            // tool.
            Some(tool) => vec![Operation::new(Some(&Method::POST), Some(&tool))],
            None => {
                let methods = methods.iter().copied().map(Some).chain([None]);
                methods.map(|method| Operation::new(method, None)).collect()
            }
        };
        self
    }

    /// The history as it stands with this sighting. Rows last seen before `oldest` do not count.
    pub(super) fn history(&self, db: &Connection, oldest: i64) -> Result<History> {
        let sql = "SELECT host FROM host_payees WHERE pay_to = ? AND host != ? AND last_seen >= ?";
        let mut hosts = BTreeSet::new();
        for pay_to in self.pay_tos() {
            hosts.extend(first_column::<String>(
                db,
                sql,
                params![pay_to, self.host, oldest],
            )?);
        }
        let mut history = History {
            other_hosts_count: hosts.len(),
            other_hosts: hosts.into_iter().take(MOST_HOSTS_SHOWN).collect(),
            ..History::default()
        };
        if let Some((earlier, last_seen)) = recall_first(db, &self.requests, oldest)? {
            let memory = self.update(earlier, last_seen);
            history.pay_to_change = self.pay_to_change(&memory.payees);
            history.price_rise = memory.tiers.values().find_map(|price| {
                let (old, new) = (price.steep_rise_from(self.at.timestamp())?, price.current);
                Some(PriceRise { old, new })
            });
            history.first_checked_at = Some(memory.first_checked_at);
            history.pay_to_changed_at = memory.pay_to_changed_at;
            history.price_changed_at = memory.price_changed_at;
        }
        Ok(history)
    }

    pub(super) fn remember(&self, db: &Connection, oldest: i64) -> Result<()> {
        let now = self.at.timestamp();
        let keys_at = |place| Vec::from_iter(self.operations.iter().map(|one| one.key_at(place)));
        let places = self.places.iter().map(|place| keys_at(place));
        for keys in places.chain([self.requests.clone()]) {
            let (earlier, last_seen) =
                recall_first(db, &keys, oldest)?.unwrap_or((self.first(), now));
            let memory = serde_json::to_string(&self.update(earlier, last_seen))?;
            db.execute(
                "REPLACE INTO url_terms VALUES (?, ?, ?)",
                params![keys[0], now, memory],
            )?;
        }
        for pay_to in self.pay_tos() {
            db.execute(
                "REPLACE INTO host_payees VALUES (?, ?, ?)",
                params![pay_to, self.host, now],
            )?;
        }
        db.execute("DELETE FROM url_terms WHERE last_seen < ?", [oldest])?;
        db.execute("DELETE FROM host_payees WHERE last_seen < ?", [oldest])?;
        Ok(())
    }

    fn pay_tos(&self) -> BTreeSet<String> {
        self.steady.iter().map(|(_, key)| key.clone()).collect()
    }

    fn first(&self) -> RememberedTerms {
        RememberedTerms {
            first_checked_at: timestamp(self.at),
            pay_tos: self.pay_tos(),
            pay_to_changed_at: None,
            prices: self.prices.clone(),
            price_changed_at: None,
            payees: Payees::default(),
            tiers: BTreeMap::new(),
        }
    }

    fn update(&self, mut memory: RememberedTerms, last_seen: i64) -> RememberedTerms {
        let (now, pay_tos) = (self.at.timestamp(), self.pay_tos());
        // A new memory lacks these two, as does one that an earlier release wrote.
        if memory.payees.is_blank() {
            let none = BTreeSet::new();
            memory.payees.see(&memory.pay_tos, &none, last_seen);
        }
        let mut tiers = std::mem::take(&mut memory.tiers);
        for (tier, units) in Term::tiers(&memory.prices) {
            tiers.entry(tier).or_insert(PriceHistory::new(units));
        }

        memory.payees.see(&pay_tos, &self.rotating_networks, now);
        for (tier, units) in Term::tiers(&self.prices) {
            let mut price = tiers.remove(&tier).unwrap_or(PriceHistory::new(units));
            price.see(units, now);
            memory.tiers.insert(tier, price);
        }
        if memory.pay_tos != pay_tos {
            memory.pay_tos = pay_tos;
            memory.pay_to_changed_at = Some(timestamp(self.at));
        }
        let drift =
            Terms::sorted(memory.prices.clone()).drift_to(&Terms::sorted(self.prices.clone()));
        if !drift.is_tolerable() {
            memory.prices = self.prices.clone();
            memory.price_changed_at = Some(timestamp(self.at));
        }
        memory
    }

    fn pay_to_change(&self, payees: &Payees) -> Option<PayToChange> {
        let now = self.at.timestamp();
        let mut steady = self.steady.iter();
        let old = steady.find_map(|(network, key)| payees.lately_replaced(network, key, now))?;

        Some(PayToChange {
            old: old.iter().filter(|key| is_address(key)).cloned().collect(),
            new: self
                .pay_tos()
                .into_iter()
                .filter(|key| is_address(key))
                .collect(),
        })
    }
}

/// What was seen at `url`, or else at `url` without its query.
pub(super) fn terms_seen_at(db: &Connection, url: &Url, asked: Operation) -> Result<SeenAtUrl> {
    let mut found = operations_at(db, url, &asked)?;
    if found.is_empty() && url.query().is_some() {
        let mut bare = url.clone();
        bare.set_query(None);
        found = operations_at(db, &bare, &asked)?;
    }
    Ok(SeenAtUrl::new(found, &asked))
}

fn operations_at(
    db: &Connection,
    url: &Url,
    asked: &Operation,
) -> Result<Vec<(Operation, SeenTerms)>> {
    let sql = "SELECT * FROM (SELECT * FROM url_terms WHERE request >= ?1 AND request < ?1 || '!'
                        ORDER BY request LIMIT ?2)
         UNION ALL SELECT * FROM url_terms WHERE request = ?3";
    let place = place_key(url);
    let keys = params![place, MOST_OPERATIONS, asked.key_at(&place)];
    Ok(all_rows(db, sql, keys, |row| {
        let seen = SeenTerms {
            last_seen: row.get("last_seen")?,
            ..json_in(row, "memory")?
        };
        Ok((Operation::in_key(row.get_ref("request")?.as_str()?), seen))
    })?)
}

fn request_key(url: &Url, body: &str) -> String {
    json::sha256_hex(format!("{url}\n{body}"))
}

fn place_key(url: &Url) -> String {
    let without_fragment = &url[..url::Position::AfterQuery];
    json::sha256_hex(without_fragment.trim_end_matches('/'))
}

fn recall_first(
    db: &Connection,
    keys: &[String],
    oldest: i64,
) -> Result<Option<(RememberedTerms, i64)>> {
    let mut memories = keys
        .iter()
        .filter_map(|key| recall(db, key, oldest).transpose());
    memories.next().transpose()
}

/// A memory, and when it was last written.
fn recall(db: &Connection, key: &str, oldest: i64) -> Result<Option<(RememberedTerms, i64)>> {
    let sql = "SELECT memory, last_seen FROM url_terms WHERE request = ? AND last_seen >= ?";
    let read = |row: &rusqlite::Row| Ok((json_in(row, "memory")?, row.get("last_seen")?));
    let mut select = db.prepare_cached(sql)?;
    Ok(select.query_row(params![key, oldest], read).optional()?)
}
