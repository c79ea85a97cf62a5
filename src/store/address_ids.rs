//! The look-up table from an address to its id.
//!
//! Inserts land at random keys, so they go to a small `recent` part of the table. Those rows move
//! to the main part one slice at a time, so a day's work touches few pages however large the table
//! is.

use alloy::primitives::Address;
use rusqlite::types::ValueRef::{Blob, Integer};
use rusqlite::{Connection, OptionalExtension};

use super::bulk::insert_rows;
use super::counters::Counter;
use super::{AddressId, Result};

/// A slice is all addresses with the same first byte. One slice is moved per this many new ids.
const IDS_A_SLICE: u64 = if cfg!(test) { 16 } else { 2048 };
const SLICES: usize = 256;

/// Finds only addresses that [`list`] has added to the look-up table.
pub fn find(db: &Connection, address: Address) -> Result<Option<AddressId>> {
    let sql = "SELECT id FROM address_ids WHERE recent IN (0, 1) AND address = ?";
    let mut select = db.prepare_cached(sql)?;
    let id = select.query_row([address.as_slice()], |row| row.get(0));
    Ok(id.optional()?.map(AddressId))
}

/// Adds every address that is not in the look-up table yet.
pub fn list(db: &Connection) -> Result<()> {
    let listed = Counter::Listed.get(db)?;
    let mut select = db.prepare_cached("SELECT coalesce(max(id), 0) FROM addresses")?;
    let newest: u64 = select.query_row([], |row| row.get(0))?;
    if newest <= listed {
        return Ok(());
    }
    let turns = listed / IDS_A_SLICE..newest / IDS_A_SLICE;
    let due: Vec<u8> = turns.take(SLICES).map(|turn| turn as u8).collect();
    for &first_byte in &due {
        settle_slice(db, first_byte)?;
    }
    // New rows of a slice that is due skip the recent part, as its pages are written anyway.
    let mut select = db.prepare_cached("SELECT address, id FROM addresses WHERE id > ?")?;
    let rows = select.query_map([listed], |row| {
        let address: [u8; 20] = row.get(0)?;
        Ok((!due.contains(&address[0]), address, row.get(1)?))
    })?;
    let mut rows = rows.collect::<rusqlite::Result<Vec<_>>>()?;
    // Comparing one number is much quicker than comparing bytes, and the order is only for speed.
    let start = |address: &[u8; 20]| address.first_chunk().copied().map(u64::from_be_bytes);
    rows.sort_unstable_by_key(|(is_recent, address, _)| (*is_recent, start(address)));
    insert_rows(db, "address_ids", &rows, |(is_recent, address, id)| {
        [Integer((*is_recent).into()), Blob(address), Integer(*id)]
    })?;
    Counter::Listed.set(db, newest)
}

fn settle_slice(db: &Connection, first_byte: u8) -> Result<()> {
    let mut last = [u8::MAX; 20];
    last[0] = first_byte;
    let sql = "UPDATE OR FAIL address_ids SET recent = 0
               WHERE recent = 1 AND address BETWEEN ? AND ?";
    db.prepare_cached(sql)?.execute(([first_byte], last))?;
    Ok(())
}

pub fn unlist(db: &Connection, wallet: AddressId) -> Result<()> {
    let sql = "DELETE FROM address_ids
               WHERE recent IN (0, 1) AND address = (SELECT address FROM addresses WHERE id = ?)";
    db.prepare_cached(sql)?.execute([wallet.0])?;
    Ok(())
}
