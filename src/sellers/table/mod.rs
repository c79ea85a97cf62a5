//! The SQL of the seller tables. Those of the standard windows are in the index, and any other is
//! in a temporary database with the same schema.

mod draft;
mod header;
mod row;

use alloy::primitives::Address;
use foldhash::HashMap;
use rusqlite::{Connection, OptionalExtension};

pub use draft::Draft;
pub use header::Header;
pub use row::{PAYMENTS_TO_READ, Seller, SellerRow};

use super::market::Market;
use super::totals::Totals;
use crate::db::json_in;
use crate::payers::demand::Verdict;
use crate::payers::{Context, Query, QueryError, window};
use crate::store::transfer::Position;
use crate::store::{AddressId, StoreError};
use crate::util::json::name_of;

/// A payee, and the payments whose transaction senders would show whether it takes x402.
pub type PayeeToRead = (Address, Vec<Position>);

/// A finished table.
pub struct Table {
    id: i64,
    /// As it was asked for: `None` is the default window.
    pub window_seconds: Option<u64>,
    pub header: Header,
}

impl Table {
    /// The newest first. One whose header is damaged is left out, and so will be made again.
    pub fn all(db: &Connection) -> Result<Vec<Self>, StoreError> {
        let sql = "SELECT id, window_seconds, header FROM seller_tables ORDER BY id DESC";
        let (mut select, mut tables) = (db.prepare_cached(sql)?, Vec::new());
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            if let Ok(header) = json_in(row, "header") {
                tables.push(Self {
                    id: row.get(0)?,
                    window_seconds: row.get(1)?,
                    header,
                });
            }
        }
        Ok(tables)
    }

    /// This window's stored table, if it can stand in for freshly computed verdicts: only newer
    /// blocks may have been added since its scan. The caller must check its age.
    pub fn fit_for_verdicts(
        context: &Context,
        market: &Market,
        window_seconds: Option<u64>,
    ) -> Result<Option<Self>, QueryError> {
        let index = context.index;
        // With gaps, or blocks fetched for certain addresses only, the window varies by seller.
        if index.has_filtered_blocks() || index.coverage().ranges().len() != 1 {
            return Ok(None);
        }
        let mut tables = Self::all(index.connection())?.into_iter();
        let Some(table) = tables.find(|table| table.is_of(window_seconds)) else {
            return Ok(None);
        };
        let is_fit = !window::end(context, &Query::about([]))?.is_stale
            && table.header.has_the_same_history(index)
            && table.header.is_valid(market, index)?;
        Ok(is_fit.then_some(table))
    }

    /// Whether it covers this window. With 37 days indexed, the default window equals 30 days.
    pub fn is_of(&self, window_seconds: Option<u64>) -> bool {
        self.window_seconds == window_seconds || Some(self.header.seconds) == window_seconds
    }

    /// `None` if they are damaged.
    pub fn totals(&self, db: &Connection) -> Result<Option<Totals>, StoreError> {
        let mut select = db.prepare_cached("SELECT totals FROM seller_tables WHERE id = ?")?;
        Ok(select.query_row([self.id], |row| Ok(json_in(row, "totals").ok()))?)
    }

    pub fn seller(&self, db: &Connection, wallet: AddressId) -> Result<Option<Seller>, StoreError> {
        let sql = "SELECT * FROM sellers WHERE table_id = ? AND wallet = ?";
        let mut select = db.prepare_cached(sql)?;
        Ok(select
            .query_row((self.id, wallet), row::seller)
            .optional()?)
    }

    /// Every seller whose verdict was computed from complete data.
    pub fn whole_sellers(&self, db: &Connection) -> Result<HashMap<Address, Seller>, StoreError> {
        let mut select = db.prepare("SELECT * FROM sellers WHERE table_id = ? AND is_whole")?;
        let sellers = select.query_map([self.id], row::seller)?;
        let by_address = sellers.map(|seller| seller.map(|seller| (seller.address, seller)));
        Ok(by_address.collect::<Result<_, _>>()?)
    }

    /// One page of the ranked sellers. `order` is the columns of an `ORDER BY`.
    pub fn ranked(
        &self,
        db: &Connection,
        order: &'static str,
        verdict: Option<Verdict>,
        (offset, limit): (usize, usize),
    ) -> Result<Vec<Seller>, StoreError> {
        let mut select = db.prepare_cached(&format!(
            "SELECT * FROM sellers WHERE table_id = ?1 AND is_ranked AND (?2 IS NULL OR verdict = ?2)
             ORDER BY {order} LIMIT ?3 OFFSET ?4"
        ))?;
        let rows = select.query_map((self.id, verdict.map(name_of), limit, offset), row::seller)?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

fn delete(db: &Connection, window_seconds: Option<u64>) -> Result<(), StoreError> {
    let sql = "DELETE FROM sellers
               WHERE table_id IN (SELECT id FROM seller_tables WHERE window_seconds IS ?)";
    db.execute(sql, [window_seconds])?;
    let sql = "DELETE FROM seller_tables WHERE window_seconds IS ?";
    db.execute(sql, [window_seconds])?;
    Ok(())
}

/// The payees whose senders were never fetched, largest first. Then come those classified as not
/// x402 from senders that were fetched before the day `read_before`.
pub fn payees_to_read(
    db: &Connection,
    read_before: u64,
    most: u64,
) -> Result<Vec<PayeeToRead>, StoreError> {
    let mut select = db.prepare_cached(
        "SELECT address, payments_to_read, max(units) AS most_units,
                (SELECT max(day) FROM payee_senders WHERE payee = address) AS read_on
         FROM sellers WHERE payments_to_read IS NOT NULL AND coalesce(read_on, 0) < ?
         GROUP BY wallet ORDER BY read_on IS NOT NULL, most_units DESC LIMIT ?",
    )?;
    let rows = select.query_map((read_before, most), |row| {
        let positions: Vec<(u64, u64)> = json_in(row, "payments_to_read")?;
        let positions = positions.into_iter();
        let positions = positions.map(|(block, log_index)| Position::new(block, log_index));
        Ok((Address::new(row.get(0)?), positions.collect()))
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}
