//! The dictionary that gives each address a small id.

use alloy::primitives::Address;
use rusqlite::types::ValueRef::{Blob, Integer};
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, ToSql};

use super::address_filter::AddressFilter;
use super::bulk::insert_rows;
use super::counters::Counter;
use super::transfer::Transfer;
use super::{Result, StoreError, WalletSet, address_ids};

/// An address, by its id in this index. Ids mean nothing elsewhere, and are never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AddressId(pub(super) u32);

impl AddressId {
    pub(super) fn after(self, distance: u64) -> Self {
        Self(self.0.wrapping_add(distance as u32))
    }
}

impl ToSql for AddressId {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(to)
    }
}

impl FromSql for AddressId {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        u32::column_result(value).map(Self)
    }
}

pub fn wallet_of(db: &Connection, address: Address) -> Result<Option<AddressId>> {
    if let Some(wallet) = address_ids::find(db, address)? {
        return Ok(Some(wallet));
    }
    let mut scan = db.prepare_cached("SELECT id FROM addresses WHERE id > ? AND address = ?")?;
    let id = scan.query_row((Counter::Listed.get(db)?, address.as_slice()), |row| {
        row.get(0)
    });
    Ok(id.optional()?.map(AddressId))
}

pub fn address_of(db: &Connection, wallet: AddressId) -> Result<Address> {
    let mut select = db.prepare_cached("SELECT address FROM addresses WHERE id = ?")?;
    let bytes = select.query_row([wallet.0], |row| row.get::<_, [u8; 20]>(0));
    let bytes = bytes.optional()?.ok_or(StoreError::Damaged)?;
    Ok(Address::from(bytes))
}

/// The transfer with its addresses in place of their ids.
pub fn named(db: &Connection, stored: &Transfer<AddressId>) -> Result<Transfer> {
    Ok(Transfer {
        position: stored.position,
        tx: stored.tx,
        from: address_of(db, stored.from)?,
        to: address_of(db, stored.to)?,
        units: stored.units,
        authorized: stored.authorized,
    })
}

pub fn wallets_after(db: &Connection, wallet: AddressId) -> Result<Vec<AddressId>> {
    let mut select =
        db.prepare_cached("SELECT id FROM addresses WHERE id > ? ORDER BY id LIMIT 256")?;
    let wallets = select.query_map([wallet.0], |row| row.get(0).map(AddressId))?;
    Ok(wallets.collect::<rusqlite::Result<_>>()?)
}

/// The highest id that was ever given out.
pub fn last_id(db: &Connection) -> Result<u64> {
    let sql = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'addresses'";
    Ok(db.prepare_cached(sql)?.query_row([], |row| row.get(0))?)
}

pub fn insert(db: &Connection, new: &[(AddressId, Address)]) -> Result<()> {
    insert_rows(db, "addresses", new, |(wallet, address)| {
        [Integer(wallet.0.into()), Blob(address.as_slice())]
    })
}

/// Garbage collection: deletes every address that is not in `in_use`.
pub fn sweep(db: &Connection, in_use: &WalletSet) -> Result<()> {
    let mut unused = Vec::new();
    let mut select = db.prepare("SELECT id FROM addresses")?;
    for wallet in select.query_map([], |row| row.get(0).map(AddressId))? {
        unused.extend(Some(wallet?).filter(|wallet| !in_use.contains(*wallet)));
    }
    let mut delete = db.prepare("DELETE FROM addresses WHERE id = ?")?;
    for wallet in unused {
        address_ids::unlist(db, wallet)?;
        delete.execute([wallet.0])?;
    }
    AddressFilter::discard(db)
}
