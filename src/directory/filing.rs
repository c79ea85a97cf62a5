//! Works out what each listing is found and ranked by, and stores that as its card.
//!
//! A card has a slot, which stands for the listing in the search index, and a place, which is its
//! rank. A lower place is better. The card of a removed listing is emptied, and reused for the next
//! listing.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::matching::Tag;
use super::observation::Look;
use super::postings::{Changes, Slot};
use super::privacy::Audience;
use super::proof::PayToProof;
use super::shown::{SELECT_ONE, shown_text};
use super::watch::{EndpointStatus, Watch};
use super::way::{ListedWay, ListedWays};
use super::weakest::{PayeeFigures, RatedPayee};
use super::{hash, rank, words};
use crate::db::json_in;

// A place, from the lowest bits up: the text, the host, its proof, the payTo, its rank, and a
// failure. Hashes break the ties, so that the order does not depend on which was listed first.
const TEXT_BITS: u32 = 17;
const HOST_BITS: u32 = 7;
const PROOF_BITS: u32 = 2;
const PAY_TO_BITS: u32 = 11;
pub const FIRST_FAILING_PLACE: i64 =
    1 << (TEXT_BITS + HOST_BITS + PROOF_BITS + PAY_TO_BITS + rank::BITS);
/// A query cannot be longer than this, so indexing more of a URL would be useless.
const INDEXED_URL_CHARS: usize = 500;

/// Works out these listings' weakest payees, places and terms. Call it after any change to a
/// listing.
pub fn refile(db: &Connection, ids: &[i64]) -> Result<()> {
    change_each(db, ids, |filing, id| filing.file(id))
}

/// Takes these listings out of the index, before they are removed.
pub fn unfile(db: &Connection, ids: &[i64]) -> Result<()> {
    change_each(db, ids, |filing, id| filing.vacate(id))
}

pub fn listing_in(db: &Connection, slot: Slot) -> Result<i64> {
    let mut select = db.prepare_cached("SELECT listing FROM cards WHERE slot = ?")?;
    Ok(select.query_row([slot], |row| row.get(0))?)
}

fn change_each(
    db: &Connection,
    ids: &[i64],
    change: impl Fn(&mut Filing, i64) -> Result<()>,
) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let sql = "UPDATE counters SET value = value + 1 WHERE name = 'index_version' RETURNING value";
    let mut filing = Filing {
        db,
        version: db.prepare_cached(sql)?.query_row([], |row| row.get(0))?,
        postings: Changes::default(),
    };
    for &id in ids {
        db.prepare_cached("DELETE FROM listing_payees WHERE listing = ?")?
            .execute([id])?;
        change(&mut filing, id)?;
    }
    filing.postings.write(db)
}

/// One batch of changes to the cards.
struct Filing<'a> {
    db: &'a Connection,
    /// Marks the cards that it writes, so that the order kept in memory can find them.
    version: u64,
    postings: Changes,
}

impl Filing<'_> {
    fn file(&mut self, id: i64) -> Result<()> {
        let db = self.db;
        let listing = db
            .prepare_cached(SELECT_ONE)?
            .query_row([id], Searchable::of_row)?;
        let mut named = listing.ways.payees();
        named.retain(|way| !listing.rotates && !way.rotates());
        for way in &named {
            name_payee(db, id, way)?;
        }
        let weakest = RatedPayee::weakest(db, &listing.ways)?.filter(|_| !listing.rotates);
        let figures = weakest.as_ref().and_then(|payee| payee.figures);
        let weakest = weakest.map(|payee| payee.way).filter(|way| !way.rotates());
        let pay_to = weakest.map(|way| way.pay_to.as_str());

        let mut terms = words::index_terms(&listing.text);
        terms.extend(named.iter().flat_map(|way| words::index_terms(&way.pay_to)));
        terms.extend(listing.tags(pay_to, figures).iter().map(Tag::term));
        terms.sort_unstable();
        terms.dedup();
        let terms = Vec::from_iter(terms.iter().map(String::as_str));

        let slot = listing.slot.map_or_else(|| vacant_slot(db), Ok)?;
        self.replace_terms(slot, &terms)?;
        let (host_hash, pay_to_hash) = (hash(&listing.host), hash(pay_to.unwrap_or(&listing.host)));
        let proof = weakest.map_or(PayToProof::None, |way| way.proof);
        let parts = [
            (figures.unwrap_or_default().rank().into(), rank::BITS),
            (pay_to_hash, PAY_TO_BITS),
            (PayToProof::SignedOffer as i64 - proof as i64, PROOF_BITS),
            (host_hash, HOST_BITS),
            (hash(&listing.text), TEXT_BITS),
        ];
        let append = |place: i64, (part, bits)| (place << bits) | (part & ((1_i64 << bits) - 1));
        let place = parts.into_iter().fold(listing.is_failing.into(), append);
        db.prepare_cached("REPLACE INTO cards VALUES (?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![
                slot,
                id,
                self.version,
                place,
                host_hash,
                pay_to_hash,
                terms.join(" "),
            ])?;
        let sql =
            "UPDATE listings SET slot = ?, is_misfiled = 0, pay_to = ?, payee = ? WHERE id = ?";
        db.prepare_cached(sql)?
            .execute(params![slot, pay_to, figures.and(pay_to), id])?;
        Ok(())
    }

    fn vacate(&mut self, id: i64) -> Result<()> {
        let db = self.db;
        let mut select = db.prepare_cached("SELECT slot FROM listings WHERE id = ?")?;
        if let Some(slot) = select.query_row([id], |row| row.get(0))? {
            self.replace_terms(slot, &[])?;
            db.prepare_cached("UPDATE cards SET listing = NULL, terms = '' WHERE slot = ?")?
                .execute([slot])?;
        }
        Ok(())
    }

    /// `terms` must be sorted.
    fn replace_terms(&mut self, slot: Slot, terms: &[&str]) -> Result<()> {
        let mut select = (self.db).prepare_cached("SELECT terms FROM cards WHERE slot = ?")?;
        let old: Option<String> = select.query_row([slot], |row| row.get(0)).optional()?;
        let old = Vec::from_iter(old.iter().flat_map(|old| old.split_ascii_whitespace()));
        self.postings.replace(slot, &old, terms);
        Ok(())
    }
}

/// The lowest slot that no listing has.
fn vacant_slot(db: &Connection) -> Result<Slot> {
    let sql = "SELECT coalesce((SELECT min(slot) FROM cards WHERE listing IS NULL),
                               (SELECT max(slot) FROM cards) + 1, 0)";
    Ok(db.prepare_cached(sql)?.query_row([], |row| row.get(0))?)
}

/// The parts of a listing that its card is made from.
struct Searchable {
    slot: Option<Slot>,
    host: String,
    text: String,
    ways: ListedWays,
    rotates: bool,
    is_failing: bool,
}

impl Searchable {
    fn of_row(row: &Row) -> rusqlite::Result<Self> {
        // Whatever is indexed can be found out by searching for it.
        let (url, description) = shown_text(row, Audience::Public)?;
        let address = url.split_once("://").map_or(&*url, |(_, rest)| rest);
        let address = percent_encoding::percent_decode_str(address).decode_utf8_lossy();
        let address = String::from_iter(address.chars().take(INDEXED_URL_CHARS));
        let (watch, look): (Watch, Option<Look>) = (json_in(row, "watch")?, json_in(row, "look")?);
        Ok(Self {
            slot: row.get("slot")?,
            host: row.get("host")?,
            text: [address, row.get("tool")?, description, row.get("keywords")?].join(" "),
            ways: json_in(row, "ways")?,
            rotates: watch.rotates(),
            is_failing: watch.state == Some(EndpointStatus::Down)
                || look.is_some_and(|look| look.is_failure()),
        })
    }

    /// `pay_to` and `figures` are those of its weakest payee.
    fn tags(&self, pay_to: Option<&str>, figures: Option<PayeeFigures>) -> Vec<Tag<'_>> {
        let price_on = |network| {
            let shown = self.ways.to_show(pay_to, network);
            Tag::Price(network, shown.and_then(ListedWay::usdc))
        };
        let mut tags = vec![Tag::Listed, price_on(None)];
        for network in self.ways.networks() {
            tags.extend([Tag::Network(network), price_on(Some(network))]);
        }
        if let Some(figures) = figures {
            tags.extend(figures.verdict.map(Tag::Verdict));
            tags.extend(figures.customers.map(Tag::Customers));
        }
        tags
    }
}

/// Records that the listing names this payee, and queues the payee for a verdict.
fn name_payee(db: &Connection, id: i64, way: &ListedWay) -> Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO listing_payees VALUES (?, ?, ?)")?
        .execute(params![way.pay_to, way.proof as u8, id])?;
    if way.has_an_evm_address() {
        db.prepare_cached("INSERT OR IGNORE INTO payees (payee) VALUES (?)")?
            .execute([&way.pay_to])?;
    }
    Ok(())
}
