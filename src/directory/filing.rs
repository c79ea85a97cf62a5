//! Files each listing's words under a number that is also its rank: its place. Lower is better.
//!
//! FTS5 gives matches in the order of that number. So a search reads only as far as its page
//! goes, however many listings match, and can jump over the rest of a host or of a payTo.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use rusqlite::{Connection, Row, params};
use sha2::{Digest, Sha256};

use super::observation::Look;
use super::privacy::Audience;
use super::proof::Proof;
use super::shown::{SELECT_ONE, shown_text};
use super::watch::{State, Watch};
use super::way::{Way, Ways};
use super::weakest::{Figures, Payee};
use super::{rank, stored_price, words};
use crate::db::json_in;
use crate::payers::demand::Verdict;
use crate::util::json::name_of;

// From the lowest bits up: a slot, the host, its proof, the payTo, its rank, and a failure.
const SLOT_BITS: u32 = 17;
const HOST_BITS: u32 = 7;
const PROOF_BITS: u32 = 2;
const PAY_TO_BITS: u32 = 11;
const BELOW_PAY_TO: u32 = SLOT_BITS + HOST_BITS + PROOF_BITS;
const BELOW_FAILURE: u32 = BELOW_PAY_TO + PAY_TO_BITS + rank::BITS;
/// Prices and customers are tagged with their number of digits. More than this share one tag.
const MOST_DIGITS: u32 = 10;
/// A search is no longer than this, so it could not find more of a URL.
const INDEXED_URL_CHARS: usize = 500;

pub const MOST_LISTINGS: u64 = 100_000;
// So one host with every listing still has a slot for each.
const _: () = assert!(MOST_LISTINGS < 1 << SLOT_BITS);

pub type Places = RangeInclusive<i64>;
pub const WORKING: Places = 0..=mask(BELOW_FAILURE);
pub const FAILING: Places = 1 << BELOW_FAILURE..=i64::MAX;

pub fn last_place_of_host(place: i64) -> i64 {
    place | mask(SLOT_BITS)
}

pub fn last_place_of_pay_to(place: i64) -> i64 {
    place | mask(BELOW_PAY_TO)
}

/// A filter, as a term of the index.
pub enum Tag<'a> {
    Network(&'a str),
    Verdict(Verdict),
    /// The digits of the USDC price, if it is known: on one network, or of the way that is shown.
    Price(Option<&'a str>, Option<u32>),
    /// The digits of their number.
    Customers(u32),
}

impl<'a> Tag<'a> {
    /// The last of them also covers some higher prices.
    pub fn prices_up_to(network: Option<&'a str>, most: i64) -> Vec<Self> {
        let bands = 1..=digits(most.cast_unsigned());
        bands.map(|band| Self::Price(network, Some(band))).collect()
    }

    /// The first of them also covers some lower numbers.
    pub fn customers_from(least: u64) -> impl Iterator<Item = Self> {
        (digits(least)..=MOST_DIGITS).map(Self::Customers)
    }

    /// No word of a seller's has an underscore in it, so none can pass for a tag.
    pub fn term(&self) -> String {
        match self {
            Self::Network(id) => format!("_n{:x}", hash(id)),
            Self::Verdict(verdict) => format!("_v{}", name_of(verdict)),
            Self::Price(network, band) => {
                format!("_p{:x}_{}", network.map_or(0, hash), band.unwrap_or(0))
            }
            Self::Customers(band) => format!("_c{band}"),
        }
    }
}

/// Works out these listings' weakest payees, places and words. Any change to one ends with this.
pub fn refile(db: &Connection, ids: &[i64]) -> Result<()> {
    let mut filed = Vec::new();
    for &id in ids {
        unfile(db, id)?;
        let card = db
            .prepare_cached(SELECT_ONE)?
            .query_row([id], Card::of_row)?;
        filed.push(card.file(db, id)?);
    }
    // FTS5 starts a new segment whenever the number goes down.
    filed.sort_unstable();
    let mut insert = db.prepare_cached("INSERT INTO words (rowid, terms) VALUES (?, ?)")?;
    for place_and_terms in filed {
        insert.execute(place_and_terms)?;
    }
    if !ids.is_empty() {
        note_index_change(db)?;
    }
    Ok(())
}

pub fn unfile(db: &Connection, id: i64) -> Result<()> {
    let mut select = db.prepare_cached("SELECT place FROM listings WHERE id = ?")?;
    if let Some(place) = select.query_row([id], |row| row.get::<_, Option<i64>>(0))? {
        db.prepare_cached("DELETE FROM words WHERE rowid = ?")?
            .execute([place])?;
        db.prepare_cached("DELETE FROM listing_payees WHERE listing = ?")?
            .execute([id])?;
        db.prepare_cached("UPDATE listings SET place = NULL WHERE id = ?")?
            .execute([id])?;
        note_index_change(db)?;
    }
    Ok(())
}

fn note_index_change(db: &Connection) -> Result<()> {
    let sql = "UPDATE counters SET value = value + 1 WHERE name = 'index_version'";
    db.prepare_cached(sql)?.execute([])?;
    Ok(())
}

/// What a listing is found and ranked by.
struct Card {
    host: String,
    text: String,
    ways: Ways,
    rotates: bool,
    is_failing: bool,
}

impl Card {
    fn of_row(row: &Row) -> rusqlite::Result<Self> {
        // Whatever is indexed can be found out by searching for it.
        let (url, description) = shown_text(row, Audience::Public)?;
        let address = url.split_once("://").map_or(&*url, |(_, rest)| rest);
        let address = percent_encoding::percent_decode_str(address).decode_utf8_lossy();
        let address = String::from_iter(address.chars().take(INDEXED_URL_CHARS));
        let (watch, look): (Watch, Option<Look>) = (json_in(row, "watch")?, json_in(row, "look")?);
        Ok(Self {
            host: row.get("host")?,
            text: [address, row.get("tool")?, description, row.get("keywords")?].join(" "),
            ways: json_in(row, "ways")?,
            rotates: watch.rotates(),
            is_failing: watch.state == Some(State::Down)
                || look.is_some_and(|look| look.is_failure()),
        })
    }

    /// Gives the listing's place, and the terms to index under it.
    fn file(&self, db: &Connection, id: i64) -> Result<(i64, String)> {
        let mut named = self.ways.payees();
        named.retain(|way| !self.rotates && !way.rotates());
        for way in &named {
            name_payee(db, id, way)?;
        }
        let weakest = Payee::weakest(db, &self.ways)?.filter(|_| !self.rotates);
        let figures = weakest.as_ref().and_then(|payee| payee.figures);
        let weakest = weakest.map(|payee| payee.way).filter(|way| !way.rotates());
        let pay_to = weakest.map(|way| way.pay_to.as_str());
        let place = free_place(db, self.first_place(weakest, figures))?;

        let price_on = |network| self.ways.to_show(pay_to, network)?.usdc().map(stored_price);
        let price = price_on(None);
        let mut tags = vec![Tag::Price(None, band(price))];
        let mut other_prices = BTreeMap::new();
        for network in self.ways.networks() {
            let own = price_on(Some(network));
            tags.extend([Tag::Network(network), Tag::Price(Some(network), band(own))]);
            other_prices.extend(own.filter(|_| own != price).map(|own| (network, own)));
        }
        if let Some(figures) = figures {
            tags.extend(figures.verdict.map(Tag::Verdict));
            tags.extend(
                figures
                    .customers
                    .map(|number| Tag::Customers(digits(number))),
            );
        }
        let other_prices = Some(other_prices).filter(|prices| !prices.is_empty());
        db.prepare_cached(
            "UPDATE listings SET place = ?, is_misfiled = 0, pay_to = ?, payee = ?, price = ?,
             other_prices = ? WHERE id = ?",
        )?
        .execute(params![
            place,
            pay_to,
            figures.and(pay_to),
            price,
            other_prices
                .as_ref()
                .map(serde_json::to_string)
                .transpose()?,
            id,
        ])?;

        let mut terms = words::index_terms(&self.text);
        terms.extend(named.iter().flat_map(|way| words::index_terms(&way.pay_to)));
        terms.extend(tags.iter().map(Tag::term));
        Ok((place, terms.join(" ")))
    }

    /// The place that it takes if that is free.
    fn first_place(&self, weakest: Option<&Way>, figures: Option<Figures>) -> i64 {
        let proof = weakest.map_or(Proof::None, |way| way.proof);
        let parts = [
            (figures.unwrap_or_default().rank().into(), rank::BITS),
            (
                hash(weakest.map_or(&self.host, |way| &way.pay_to)),
                PAY_TO_BITS,
            ),
            (Proof::SignedOffer as i64 - proof as i64, PROOF_BITS),
            (hash(&self.host), HOST_BITS),
            (hash(&self.text), SLOT_BITS),
        ];
        let append = |place: i64, (part, bits)| (place << bits) | (part & mask(bits));
        parts.into_iter().fold(self.is_failing.into(), append)
    }
}

/// Notes that the listing names this payee, and has the index asked about it.
fn name_payee(db: &Connection, id: i64, way: &Way) -> Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO listing_payees VALUES (?, ?, ?)")?
        .execute(params![way.pay_to, way.proof as u8, id])?;
    if way.has_an_evm_address() {
        db.prepare_cached("INSERT OR IGNORE INTO payees (payee) VALUES (?)")?
            .execute([&way.pay_to])?;
    }
    Ok(())
}

fn band(price: Option<i64>) -> Option<u32> {
    price.map(|price| digits(price.cast_unsigned()))
}

fn digits(number: u64) -> u32 {
    (number.checked_ilog10().unwrap_or(0) + 1).min(MOST_DIGITS)
}

fn free_place(db: &Connection, mut place: i64) -> Result<i64> {
    let mut taken = db.prepare_cached("SELECT 1 FROM listings WHERE place = ?")?;
    while taken.exists([place])? {
        place = (place & !mask(SLOT_BITS)) | (place.wrapping_add(1) & mask(SLOT_BITS));
    }
    Ok(place)
}

fn hash(text: &str) -> i64 {
    let digest = Sha256::digest(text);
    u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]).into()
}

const fn mask(bits: u32) -> i64 {
    (1 << bits) - 1
}
