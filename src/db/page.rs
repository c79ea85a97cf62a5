//! Whether a page of a SQLite file is intact, going by the format in <https://sqlite.org/fileformat.html>.
//!
//! SQLite trusts the cells of a page that it only reads, so a sector of zeros there reads as missing
//! rows. But in an intact page the cells and the free space add up exactly, and that is checked here.
//! Unlike a checksum, this holds for pages that any other SQLite program wrote.

const SECTOR: usize = 512;
const FILE_HEADER: usize = 100;
const SMALLEST_CELL: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    IndexInterior,
    TableInterior,
    IndexLeaf,
    TableLeaf,
}

pub struct BtreePage<'a> {
    bytes: &'a [u8],
    header: usize,
    kind: Kind,
}

impl<'a> BtreePage<'a> {
    /// `None` for any other kind of page, such as one that continues a long row.
    pub fn read(bytes: &'a [u8], is_first: bool) -> Option<Self> {
        let header = if is_first { FILE_HEADER } else { 0 };
        let kind = match bytes.get(header)? {
            2 => Kind::IndexInterior,
            5 => Kind::TableInterior,
            10 => Kind::IndexLeaf,
            13 => Kind::TableLeaf,
            _ => return None,
        };
        Some(Self {
            bytes,
            header,
            kind,
        })
    }

    /// Unless `rows_may_hold_zeros`, a whole sector of zeros inside one long cell is damage too.
    pub fn is_intact(&self, rows_may_hold_zeros: bool) -> bool {
        self.unaccounted_bytes(rows_may_hold_zeros) == Some(0)
    }

    fn unaccounted_bytes(&self, rows_may_hold_zeros: bool) -> Option<usize> {
        let content_start = match self.u16_at(self.header + 5)? {
            0 => 1 << 16,
            start => start,
        };
        let fragments = usize::from(*self.bytes.get(self.header + 7)?);
        let content = self.bytes.len().checked_sub(content_start)?;
        let mut left = content.checked_sub(fragments)?;

        let mut free_block = self.u16_at(self.header + 1)?;
        while free_block != 0 {
            let size = self.u16_at(free_block + 2)?;
            left = left.checked_sub(size).filter(|_| size >= SMALLEST_CELL)?;
            free_block = self.u16_at(free_block)?;
        }

        let pointers = self.header + if self.is_interior() { 12 } else { 8 };
        for number in 0..self.u16_at(self.header + 3)? {
            let start = self.u16_at(pointers + 2 * number)?;
            let cell = self.bytes.get(start..).filter(|_| start >= content_start)?;
            let size = self.size_of(cell)?;
            left = left.checked_sub(size)?;
            if size >= SECTOR && !rows_may_hold_zeros && self.has_zeroed_sector(start, size)? {
                return None;
            }
        }
        Some(left)
    }

    fn size_of(&self, cell: &[u8]) -> Option<usize> {
        let mut size = 0;
        if self.is_interior() {
            cell.first_chunk::<4>().filter(|child| **child != [0; 4])?;
            size += 4;
        }
        let mut next_number = || {
            let (number, length) = varint(cell.get(size..)?)?;
            size += length;
            Some(number)
        };
        let payload = match self.kind {
            Kind::TableInterior => 0,
            _ => next_number().filter(|payload| *payload > 0)?,
        };
        if matches!(self.kind, Kind::TableInterior | Kind::TableLeaf) {
            let _row_id = next_number()?;
        }
        Some((size + self.stored_here(payload.try_into().ok()?)).max(SMALLEST_CELL))
    }

    /// The part of a payload that is on this page, with the link to the rest if there is one.
    fn stored_here(&self, payload: usize) -> usize {
        let page = self.bytes.len();
        let most = match self.kind {
            Kind::TableLeaf => page - 35,
            _ => (page - 12) * 64 / 255 - 23,
        };
        if payload <= most {
            return payload;
        }
        let least = (page - 12) * 32 / 255 - 23;
        let filling_the_last_page = least + (payload - least) % (page - 4);
        4 + Some(filling_the_last_page)
            .filter(|local| *local <= most)
            .unwrap_or(least)
    }

    fn has_zeroed_sector(&self, start: usize, size: usize) -> Option<bool> {
        let inside = self
            .bytes
            .get(start.next_multiple_of(SECTOR)..start + size)?;
        Some(inside.as_chunks().0.contains(&[0; SECTOR]))
    }

    fn is_interior(&self) -> bool {
        matches!(self.kind, Kind::IndexInterior | Kind::TableInterior)
    }

    fn u16_at(&self, at: usize) -> Option<usize> {
        let pair = self.bytes.get(at..)?.first_chunk()?;
        Some(u16::from_be_bytes(*pair).into())
    }
}

/// Decodes a SQLite varint to its value and length: seven bits per byte, and eight in the ninth.
fn varint(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut number = 0;
    for (length, &byte) in (1..).zip(bytes) {
        if length == 9 {
            return Some((number << 8 | u64::from(byte), length));
        }
        number = number << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some((number, length));
        }
    }
    None
}
