//! The `sales` table, which has the sales in chain order, each with its transaction's hash.

use alloy::primitives::B256;
use rusqlite::Connection;

use super::{Sale, Scheme};
use crate::chain::{BlockRange, Units};
use crate::store::packing::{Pack, Unpack};
use crate::store::transfer::Position;
use crate::store::{AddressId, Result, checksum};

const ROW_BYTES: usize = 12_000;

pub fn pack(packed: &mut Vec<u8>, sale: &Sale) {
    let has_more = sale.router.is_some() || sale.fee > Units(0);
    packed.put((sale.scheme as u64) << 1 | u64::from(has_more));
    packed.put(sale.buyer.0.into());
    packed.put(sale.seller.0.into());
    packed.put_units(sale.units);
    if has_more {
        // No address has the id zero.
        packed.put(sale.router.unwrap_or_default().0.into());
        packed.put_units(sale.fee);
    }
}

pub fn unpack(bytes: &mut Unpack, position: Position) -> Result<Sale> {
    let head = bytes.number()?;
    let mut sale = Sale {
        position,
        scheme: Scheme::stored_as(head >> 1)?,
        buyer: AddressId(bytes.number()? as u32),
        seller: AddressId(bytes.number()? as u32),
        units: bytes.units()?,
        router: None,
        fee: Units(0),
    };
    if head & 1 == 1 {
        sale.router = Some(AddressId(bytes.number()? as u32)).filter(|router| router.0 > 0);
        sale.fee = bytes.units()?;
    }
    Ok(sale)
}

/// `sales` must be ascending, and their blocks must have no stored sales yet.
pub fn insert(db: &Connection, sales: &[(Sale, B256)]) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO sales VALUES (?, ?, ?, ?)")?;
    let (mut packed, mut row_start) = (Vec::new(), None);
    for (place, (sale, tx)) in sales.iter().enumerate() {
        let block = sale.position.block();
        let first = *row_start.get_or_insert(block);
        packed.put(block - first);
        packed.put(sale.position.log_index());
        pack(&mut packed, sale);
        packed.extend_from_slice(tx.as_slice());
        let next = sales.get(place + 1).map(|(next, _)| next.position.block());
        if next.is_none_or(|next| next > block && packed.len() >= ROW_BYTES) {
            insert.execute((block, first, &packed, checksum::of(&packed)))?;
            packed.clear();
            row_start = None;
        }
    }
    Ok(())
}

/// The sales of the row that holds `block`, or else of the next one.
pub fn row_from(db: &Connection, block: u64) -> Result<Vec<(Sale, B256)>> {
    let sql = "SELECT from_block, packed, checksum FROM sales WHERE to_block >= ? ORDER BY to_block LIMIT 1";
    let mut select = db.prepare_cached(sql)?;
    let (mut rows, mut sales) = (select.query([block])?, Vec::new());
    if let Some(row) = rows.next()? {
        let first: u64 = row.get(0)?;
        let mut bytes = Unpack(checksum::checked(row, 1, false)?);
        while !bytes.is_empty() {
            let position = Position::new(first + bytes.number()?, bytes.number()?);
            sales.push((unpack(&mut bytes, position)?, bytes.hash()?));
        }
    }
    Ok(sales)
}

pub fn delete(db: &Connection, range: BlockRange) -> Result<()> {
    let (mut earlier, mut later) = (row_from(db, range.from)?, row_from(db, range.to)?);
    let block_of = |(sale, _): &(Sale, B256)| sale.position.block();
    if later
        .first()
        .is_some_and(|first| block_of(first) > range.to)
    {
        later.clear();
    }
    let last_row = later.last().map_or(range.to, block_of);
    let sql = "DELETE FROM sales WHERE to_block BETWEEN ? AND ?";
    db.prepare_cached(sql)?.execute((range.from, last_row))?;
    earlier.retain(|sale| block_of(sale) < range.from);
    later.retain(|sale| block_of(sale) > range.to);
    insert(db, &earlier)?;
    insert(db, &later)
}
