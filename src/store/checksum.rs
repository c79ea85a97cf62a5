//! The checksum beside each packed row. Most of such a row lies on pages that `db` cannot check.

use rusqlite::Row;

use super::{Result, StoreError};

const SECTOR: usize = 512;

pub fn of(packed: &[u8]) -> u32 {
    crc32fast::hash(packed)
}

/// The packed bytes in `column`, held against the checksum in the next one.
///
/// A row from before release 0.3.0 has none. Packed numbers never have a sector's worth of zeros
/// in a row, so that stands in for it, except in a bitmap.
pub fn checked<'a>(row: &'a Row, column: usize, is_bitmap: bool) -> Result<&'a [u8]> {
    let packed = row.get_ref(column)?.as_blob();
    let packed = packed.map_err(|_| StoreError::Damaged)?;
    let is_intact = match row.get::<_, Option<i64>>(column + 1)? {
        Some(checksum) => checksum == i64::from(of(packed)),
        None => is_bitmap || memchr::memmem::find(packed, &[0; SECTOR]).is_none(),
    };
    is_intact.then_some(packed).ok_or(StoreError::Damaged)
}
