//! A checksum for each packed row, most of which lies on overflow pages that `db` cannot check.

use rusqlite::Row;

use super::{Result, StoreError};

const SECTOR: usize = 512;

pub fn of(packed: &[u8]) -> u32 {
    crc32fast::hash(packed)
}

/// The packed bytes in `column`, verified against the checksum in the next column.
///
/// Rows from before release 0.3.0 have no checksum. They count as damaged if they contain a
/// sector's worth of zeros, which packed numbers never do. Bitmaps may, so they are exempt.
pub fn checked<'a>(row: &'a Row, column: usize, is_bitmap: bool) -> Result<&'a [u8]> {
    let packed = row.get_ref(column)?.as_blob();
    let packed = packed.map_err(|_| StoreError::Damaged)?;
    let is_intact = match row.get::<_, Option<i64>>(column + 1)? {
        Some(checksum) => checksum == i64::from(of(packed)),
        None => is_bitmap || memchr::memmem::find(packed, &[0; SECTOR]).is_none(),
    };
    is_intact.then_some(packed).ok_or(StoreError::Damaged)
}
