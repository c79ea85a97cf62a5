//! Which wallets have a list in a segment, so that a question reads only segments that answer it.

use foldhash::HashMap;
use roaring::RoaringBitmap;
use rusqlite::Connection;

use super::{Part, SegmentId};
use crate::store::{AddressId, Direction, Result, StoreError};

/// A set of wallets. Those of one time have nearby ids, so it takes a few bits for each.
#[derive(Default)]
pub struct Members(RoaringBitmap);

impl Members {
    pub fn read(db: &Connection, segment: SegmentId, direction: Direction) -> Result<Self> {
        let packed = segment.read(db, Part::Members, direction as u32)?;
        let wallets = RoaringBitmap::deserialize_from(&*packed);
        wallets.map(Self).map_err(|_| StoreError::Damaged)
    }

    #[inline]
    pub fn contains(&self, wallet: AddressId) -> bool {
        self.0.contains(wallet.0)
    }

    /// Ascending.
    pub fn iter(&self) -> impl Iterator<Item = AddressId> {
        self.0.iter().map(AddressId)
    }

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl FromIterator<AddressId> for Members {
    fn from_iter<I: IntoIterator<Item = AddressId>>(wallets: I) -> Self {
        Self(wallets.into_iter().map(|wallet| wallet.0).collect())
    }
}

/// Takes the senders and the recipients, each ascending.
pub(super) fn write(
    db: &Connection,
    segment: SegmentId,
    wallets: [Vec<AddressId>; 2],
) -> Result<()> {
    let mut bytes = 0;
    for (direction, wallets) in Direction::BOTH.into_iter().zip(wallets) {
        let ids = wallets.into_iter().map(|wallet| wallet.0);
        let set = RoaringBitmap::from_sorted_iter(ids).map_err(|_| StoreError::Damaged)?;
        let mut packed = Vec::with_capacity(set.serialized_size());
        set.serialize_into(&mut packed)
            .map_err(|_| StoreError::Damaged)?;
        segment.write(db, Part::Members, direction as u32, &packed)?;
        bytes += packed.len();
    }
    let mut update = db.prepare_cached("UPDATE segments SET member_bytes = ? WHERE id = ?")?;
    update.execute((bytes, segment.0))?;
    Ok(())
}

/// The memory that each segment's members take once read.
pub fn member_bytes(db: &Connection) -> Result<HashMap<SegmentId, u64>> {
    let mut select = db.prepare_cached("SELECT id, member_bytes FROM segments")?;
    let sizes = select.query_map([], |row| Ok((SegmentId(row.get(0)?), row.get(1)?)))?;
    Ok(sizes.collect::<rusqlite::Result<_>>()?)
}
