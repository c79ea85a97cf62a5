//! The `blocks` table: every transfer in chain order, with block and transaction hashes.

use alloy::primitives::B256;
use rusqlite::Connection;

use super::packing::{Pack, Unpack};
use super::{AddressId, Result, checksum};
use crate::chain::BlockRange;
use crate::store::transfer::{BlockId, Position, Transfer};

/// Finding one transaction hash decodes one row, so rows stay small. A row of just over this size
/// fills three SQLite overflow pages, and its remainder is short enough to share a page.
const ROW_BYTES: usize = 12_800;
const AUTHORIZED: u64 = 1;
const SAME_TX: u64 = 2;
const ROW_FROM: &str =
    "SELECT from_block, packed, checksum FROM blocks WHERE to_block >= ? ORDER BY to_block LIMIT 1";

pub struct Block {
    pub id: BlockId,
    pub transfers: Vec<Transfer<AddressId>>,
}

/// Both lists ascend, and every transfer lies in one of the blocks.
pub fn insert(
    db: &Connection,
    ids: &[BlockId],
    mut transfers: &[Transfer<AddressId>],
) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO blocks VALUES (?, ?, ?, ?, ?)")?;
    let mut packed = Vec::new();
    let (mut row_start, mut row_transfers) = (None, 0);
    for (place, id) in (1..).zip(ids) {
        let first = *row_start.get_or_insert(id.number);
        let in_block = |transfer: &&Transfer<AddressId>| transfer.position.block() == id.number;
        let (own, later) = transfers.split_at(transfers.iter().take_while(in_block).count());
        transfers = later;
        row_transfers += own.len();
        packed.put(id.number - first);
        packed.extend_from_slice(id.hash.as_slice());
        pack_transfers(&mut packed, own);
        if packed.len() >= ROW_BYTES || place == ids.len() {
            insert.execute((
                id.number,
                first,
                row_transfers,
                &packed,
                checksum::of(&packed),
            ))?;
            packed.clear();
            (row_start, row_transfers) = (None, 0);
        }
    }
    Ok(())
}

fn pack_transfers(packed: &mut Vec<u8>, transfers: &[Transfer<AddressId>]) {
    packed.put(transfers.len() as u64);
    let mut last_tx = None;
    for transfer in transfers {
        let same_tx = last_tx.replace(&transfer.tx) == Some(&transfer.tx);
        let flags = u64::from(transfer.authorized) * AUTHORIZED + u64::from(same_tx) * SAME_TX;
        packed.put(transfer.position.log_index() << 2 | flags);
        if !same_tx {
            packed.extend_from_slice(transfer.tx.as_slice());
        }
        packed.put(transfer.from.0.into());
        packed.put(transfer.to.0.into());
        packed.put_units(transfer.units);
    }
}

/// Decodes up to `most` blocks of a row, starting at block `wanted`.
fn unpack_row(first: u64, packed: &[u8], wanted: u64, most: usize) -> Result<Vec<Block>> {
    let mut bytes = Unpack(packed);
    let mut blocks = Vec::new();
    while !bytes.is_empty() && blocks.len() < most {
        let number = first + bytes.number()?;
        let hash = bytes.hash()?;
        let mut transfers = Vec::new();
        let mut tx = B256::ZERO;
        for _ in 0..bytes.number()? {
            let transfer = unpack_transfer(&mut bytes, number, &mut tx)?;
            if number >= wanted {
                transfers.push(transfer);
            }
        }
        if number >= wanted {
            let id = BlockId { number, hash };
            blocks.push(Block { id, transfers });
        }
    }
    Ok(blocks)
}

#[inline]
fn unpack_transfer(bytes: &mut Unpack, block: u64, tx: &mut B256) -> Result<Transfer<AddressId>> {
    let head = bytes.number()?;
    if head & SAME_TX == 0 {
        *tx = bytes.hash()?;
    }
    Ok(Transfer {
        position: Position::new(block, head >> 2),
        tx: *tx,
        from: AddressId(bytes.number()? as u32),
        to: AddressId(bytes.number()? as u32),
        units: bytes.units()?,
        authorized: head & AUTHORIZED != 0,
    })
}

/// Gives the first row that `sql` finds for `block` to `unpack`.
fn read_row(
    db: &Connection,
    sql: &str,
    block: u64,
    unpack: impl FnOnce(u64, &[u8]) -> Result<Vec<Block>>,
) -> Result<Vec<Block>> {
    let mut select = db.prepare_cached(sql)?;
    let mut rows = select.query([block])?;
    let Some(row) = rows.next()? else {
        return Ok(Vec::new());
    };
    unpack(row.get(0)?, checksum::checked(row, 1, false)?)
}

fn whole_row(first: u64, packed: &[u8]) -> Result<Vec<Block>> {
    unpack_row(first, packed, first, usize::MAX)
}

/// The row that holds `block`, or else the next one.
pub fn row_from(db: &Connection, block: u64) -> Result<Vec<Block>> {
    read_row(db, ROW_FROM, block, whole_row)
}

/// The oldest stored block that is `block` or later.
pub fn first_from(db: &Connection, block: u64) -> Result<Option<Block>> {
    let only_that = |first, packed: &[u8]| unpack_row(first, packed, block, 1);
    Ok(read_row(db, ROW_FROM, block, only_that)?.pop())
}

/// The transaction of the transfer at each of `positions`, which ascend. Each row is read once.
pub fn transactions_at(db: &Connection, positions: &[Position]) -> Result<Vec<Option<B256>>> {
    let (mut row, mut found) = (Vec::<Block>::new(), Vec::new());
    for (place, &position) in positions.iter().enumerate() {
        let number = position.block();
        if row.last().is_none_or(|last| last.id.number < number) {
            let is_last = place + 1 == positions.len();
            let most = if is_last { 1 } else { usize::MAX };
            let unpack = |first, packed: &[u8]| unpack_row(first, packed, number, most);
            row = read_row(db, ROW_FROM, number, unpack)?;
        }
        let block = row.iter().find(|block| block.id.number == number);
        let mut transfers = block.into_iter().flat_map(|block| &block.transfers);
        let transfer = transfers.find(|transfer| transfer.position == position);
        found.push(transfer.map(|transfer| transfer.tx));
    }
    Ok(found)
}

/// The newest stored block that is `block` or earlier.
pub fn last_up_to(db: &Connection, block: u64) -> Result<Option<BlockId>> {
    let row = row_from(db, block)?;
    if let Some(found) = row.iter().rfind(|found| found.id.number <= block) {
        return Ok(Some(found.id));
    }
    let sql = "SELECT from_block, packed, checksum FROM blocks WHERE to_block < ?
               ORDER BY to_block DESC LIMIT 1";
    Ok(read_row(db, sql, block, whole_row)?
        .last()
        .map(|found| found.id))
}

/// Removes the blocks in `range`, and says how many transfers they held.
pub fn delete(db: &Connection, range: BlockRange) -> Result<u64> {
    let mut removed = 0;
    for edge in [range.from, range.to] {
        removed += trim_row(db, edge, range)?;
    }
    let sql = "DELETE FROM blocks WHERE to_block BETWEEN ? AND ? RETURNING transfers";
    let mut delete = db.prepare_cached(sql)?;
    for count in delete.query_map((range.from, range.to), |row| row.get::<_, u64>(0))? {
        removed += count?;
    }
    Ok(removed)
}

/// Writes the row at `edge` again without the blocks in `cut`.
fn trim_row(db: &Connection, edge: u64, cut: BlockRange) -> Result<u64> {
    let row = row_from(db, edge)?;
    let (Some(first), Some(last)) = (row.first(), row.last()) else {
        return Ok(0);
    };
    if first.id.number > cut.to {
        return Ok(0);
    }
    db.execute("DELETE FROM blocks WHERE to_block = ?", [last.id.number])?;
    let mut removed = 0;
    let side = |block: &Block| (block.id.number >= cut.from, block.id.number > cut.to);
    for part in row.chunk_by(|a, b| side(a) == side(b)) {
        let ids: Vec<_> = part.iter().map(|block| block.id).collect();
        let transfers: Vec<_> = part.iter().flat_map(|b| &b.transfers).copied().collect();
        if ids.iter().any(|id| cut.contains(id.number)) {
            removed += transfers.len() as u64;
        } else {
            insert(db, &ids, &transfers)?;
        }
    }
    Ok(removed)
}

/// How many transfers lie in `range`, whose ends must not cut through a row.
pub fn count(db: &Connection, range: BlockRange) -> Result<u64> {
    let sql = "SELECT coalesce(sum(transfers), 0) FROM blocks WHERE to_block BETWEEN ? AND ?";
    let mut select = db.prepare_cached(sql)?;
    Ok(select.query_row((range.from, range.to), |row| row.get(0))?)
}

/// The stored blocks of `range`, ascending.
pub fn within(db: &Connection, range: BlockRange) -> Result<Vec<Block>> {
    let (mut blocks, mut next) = (Vec::new(), range.from);
    while next <= range.to {
        let row = row_from(db, next)?;
        next = row.last().map_or(u64::MAX, |last| last.id.number + 1);
        blocks.extend(
            row.into_iter()
                .filter(|block| range.contains(block.id.number)),
        );
    }
    Ok(blocks)
}

/// The oldest part of `range` that holds about one batch of transfers, and those transfers.
pub fn oldest_batch(
    db: &Connection,
    range: BlockRange,
) -> Result<(BlockRange, Vec<Transfer<AddressId>>)> {
    const BATCH_TRANSFERS: usize = 250_000;
    let (mut transfers, mut next) = (Vec::new(), range.from);
    while next <= range.to && transfers.len() < BATCH_TRANSFERS {
        let row = row_from(db, next)?;
        next = row.last().map_or(u64::MAX, |last| last.id.number + 1);
        let wanted = row
            .into_iter()
            .filter(|block| range.contains(block.id.number));
        transfers.extend(wanted.flat_map(|block| block.transfers));
    }
    let to = range.to.min(next - 1);
    Ok((BlockRange { to, ..range }, transfers))
}
