//! Files each listing's words under a number that is also its rank.
//!
//! FTS5 gives matches in the order of that number. So a search reads only as far as its page
//! goes, however many listings match, and can jump over the rest of a host or of a payTo.

use anyhow::Result;
use rusqlite::{Connection, params};
use sha2::{Digest, Sha256};

use super::listings::{SELECT_ONE, shown_text};
use super::privacy::Audience;
use super::proof::Proof;
use super::tables::variant_in;
use super::way::Ways;
use crate::chain::Units;
use crate::db::json_in;
use crate::payers::demand::Verdict;
use crate::util::json::name_of;

// From the lowest bits up: a slot, the host, its standing, the payTo, and the customers.
const SLOT_BITS: u32 = 17;
const HOST_BITS: u32 = 12;
const STANDING_BITS: u32 = 3;
const PAY_TO_BITS: u32 = 14;
const CUSTOMER_BITS: u32 = 17;
const BELOW_PAY_TO: u32 = SLOT_BITS + HOST_BITS + STANDING_BITS;
const BELOW_CUSTOMERS: u32 = BELOW_PAY_TO + PAY_TO_BITS;
/// More than this all rank the same. The number after it stands for unknown.
const MOST_CUSTOMERS: u64 = (1 << CUSTOMER_BITS) - 2;
/// Prices are tagged with each power of ten, up to this one, that they do not exceed.
const HIGHEST_PRICE_POWER: u32 = 8;

pub const MOST_LISTINGS: u64 = 100_000;
// So one host with every listing still has a slot for each.
const _: () = assert!(MOST_LISTINGS < 1 << SLOT_BITS);

/// Lower is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(pub i64);

impl Place {
    pub fn last_of_host(self) -> Self {
        Self(self.0 | mask(SLOT_BITS))
    }

    pub fn last_of_pay_to(self) -> Self {
        Self(self.0 | mask(BELOW_PAY_TO))
    }

    /// The last place of a listing that has at least so many customers, or any listing's.
    pub fn last_with(customers: Option<u64>) -> Self {
        Self((by_customers(customers) << BELOW_CUSTOMERS) | mask(BELOW_CUSTOMERS))
    }
}

/// A filter, as a word of the `tags` column.
pub enum Tag<'a> {
    Network(&'a str),
    Verdict(Verdict),
    /// The price is at most this power of ten.
    Price(u32),
}

impl Tag<'_> {
    /// The narrowest tag that every price up to `most` has.
    pub fn covering(most: Units) -> Option<Self> {
        powers_above(most).next().map(Self::Price)
    }

    pub fn word(&self) -> String {
        let hex = |text: &str| alloy::hex::encode(text);
        // The last digit keeps the stemmer off it.
        match self {
            Self::Network(id) => format!("n{}0", hex(id)),
            Self::Verdict(verdict) => format!("v{}0", hex(&name_of(verdict))),
            Self::Price(power) => format!("p{power}"),
        }
    }
}

/// Brings these listings' places and words up to date. Any change to a listing ends with this.
pub fn refile(db: &Connection, ids: &[i64]) -> Result<()> {
    let mut cards = Vec::new();
    for &id in ids {
        unfile(db, id)?;
        let (first, card) = Card::read(db, id)?;
        let place = free_place(db, first)?;
        db.prepare_cached("UPDATE listings SET place = ?, is_misfiled = 0 WHERE id = ?")?
            .execute([place, id])?;
        cards.push((place, card));
    }
    // FTS5 starts a new segment whenever the number goes down.
    cards.sort_unstable_by_key(|(place, _)| *place);
    let mut insert = db.prepare_cached("INSERT INTO words (rowid, text, tags) VALUES (?, ?, ?)")?;
    for (place, card) in cards {
        insert.execute(params![place, card.text, card.tags])?;
    }
    Ok(())
}

pub fn unfile(db: &Connection, id: i64) -> Result<()> {
    let mut select = db.prepare_cached("SELECT place FROM listings WHERE id = ?")?;
    if let Some(place) = select.query_row([id], |row| row.get::<_, Option<i64>>(0))? {
        db.prepare_cached("DELETE FROM words WHERE rowid = ?")?
            .execute([place])?;
        db.prepare_cached("UPDATE listings SET place = NULL WHERE id = ?")?
            .execute([id])?;
    }
    Ok(())
}

/// What a listing is found by.
struct Card {
    text: String,
    tags: String,
}

impl Card {
    /// With the place that it takes if that is free.
    fn read(db: &Connection, id: i64) -> Result<(Place, Self)> {
        let read = |row: &rusqlite::Row| {
            let text = |column| row.get::<_, String>(column);
            // Whatever is indexed can be found out by searching for it.
            let (url, description) = shown_text(row, Audience::Public)?;
            let host = text("host")?;
            let pay_to: Option<String> = row.get("pay_to")?;
            let is_down = row.get::<_, bool>("is_down")?;
            let weakness = Proof::SignedOffer as i64 - Proof::from_number(row.get("proof")?) as i64;
            let parts = [
                (by_customers(row.get("customers")?), CUSTOMER_BITS),
                (hash(pay_to.as_ref().unwrap_or(&host)), PAY_TO_BITS),
                (weakness * 2 + i64::from(is_down), STANDING_BITS),
                (hash(&host), HOST_BITS),
                (hash(&url), SLOT_BITS),
            ];
            let append = |place: i64, (part, bits)| (place << bits) | (part & mask(bits));
            let address = url.split_once("://").map_or(&*url, |(_, rest)| rest);
            let address = percent_encoding::percent_decode_str(address).decode_utf8_lossy();
            let words = [
                address.into_owned(),
                description,
                text("keywords")?,
                pay_to.unwrap_or_default(),
            ];
            let card = Self {
                text: words.join(" "),
                tags: tags(&json_in(row, "ways")?, variant_in(row, "verdict")?),
            };
            Ok((Place(parts.into_iter().fold(0, append)), card))
        };
        Ok(db.prepare_cached(SELECT_ONE)?.query_row([id], read)?)
    }
}

fn tags(ways: &Ways, verdict: Option<Verdict>) -> String {
    let price = ways.main().and_then(|way| way.usdc());
    let prices = price.into_iter().flat_map(powers_above).map(Tag::Price);
    let networks = ways.networks().into_iter().map(Tag::Network);
    let all = networks.chain(verdict.map(Tag::Verdict)).chain(prices);
    Vec::from_iter(all.map(|tag| tag.word())).join(" ")
}

fn powers_above(price: Units) -> impl Iterator<Item = u32> {
    (0..=HIGHEST_PRICE_POWER).filter(move |power| price.0 <= 10_u128.pow(*power))
}

fn free_place(db: &Connection, Place(mut place): Place) -> Result<i64> {
    let mut taken = db.prepare_cached("SELECT 1 FROM listings WHERE place = ?")?;
    while taken.exists([place])? {
        place = (place & !mask(SLOT_BITS)) | (place.wrapping_add(1) & mask(SLOT_BITS));
    }
    Ok(place)
}

fn by_customers(customers: Option<u64>) -> i64 {
    let lacking = customers.map(|customers| MOST_CUSTOMERS.saturating_sub(customers));
    lacking.unwrap_or(MOST_CUSTOMERS + 1).cast_signed()
}

fn hash(text: &str) -> i64 {
    let digest = Sha256::digest(text);
    u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]).into()
}

fn mask(bits: u32) -> i64 {
    (1 << bits) - 1
}
