//! Which wallets have a list in a segment, so that a query can skip the other segments.

use foldhash::HashMap;
use roaring::RoaringBitmap;
use rusqlite::Connection;

use super::{Part, Row, SegmentId};
use crate::store::{AddressId, Direction, Result, StoreError, WalletSet};

/// The segment's senders or its recipients.
pub fn read_members(
    db: &Connection,
    segment: SegmentId,
    direction: Direction,
) -> Result<WalletSet> {
    let packed = segment.read(db, Part::Members, direction as u32)?;
    let wallets = RoaringBitmap::deserialize_from(&*packed);
    wallets.map(WalletSet).map_err(|_| StoreError::Damaged)
}

/// Takes the senders or the recipients, ascending.
pub(super) fn encode(direction: Direction, wallets: Vec<AddressId>) -> Result<Row> {
    let ids = wallets.into_iter().map(|wallet| wallet.0);
    let set = RoaringBitmap::from_sorted_iter(ids).map_err(|_| StoreError::Damaged)?;
    let mut bytes = Vec::with_capacity(set.serialized_size());
    set.serialize_into(&mut bytes)
        .map_err(|_| StoreError::Damaged)?;
    Ok(Row {
        part: Part::Members,
        number: direction as u32,
        bytes,
    })
}

/// The memory that each segment's members take once read.
pub fn member_bytes(db: &Connection) -> Result<HashMap<SegmentId, u64>> {
    let mut select = db.prepare_cached("SELECT id, member_bytes FROM segments")?;
    let sizes = select.query_map([], |row| Ok((SegmentId(row.get(0)?), row.get(1)?)))?;
    Ok(sizes.collect::<rusqlite::Result<_>>()?)
}
