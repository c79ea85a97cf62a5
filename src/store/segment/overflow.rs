//! Numbers a segment's overflow rows so that they fill SQLite's pages.
//!
//! SQLite stores rows in the order of their keys, and starts a new page when the next does not fit.
//! Rows of mixed sizes would leave a fifth of each page empty, so each row instead gets a number
//! beside earlier rows whose page still has room for it.

use std::collections::VecDeque;

use super::{Part, Row};

const MOST_OPEN_PAGES: usize = 32;
const NUMBERS_A_PAGE: usize = 32;

/// These follow from SQLite's file format, for pages of 4,096 bytes.
const ROOM_IN_A_PAGE: usize = 4088;
const LARGEST_WHOLE_ROW: usize = 4061;
const SMALLEST_HEAD: usize = 489;
const ROOM_IN_A_CHAINED_PAGE: usize = 4092;
/// The record's header and the checksum; then the cell's pointer, length and key.
const RECORD_OVERHEAD: usize = 11;
const CELL_OVERHEAD: usize = 11;

#[derive(Default)]
pub struct Overflow {
    /// The oldest first.
    open: VecDeque<OpenPage>,
    pages: usize,
}

struct OpenPage {
    first_number: usize,
    rows: Vec<Row>,
    room: usize,
}

impl Overflow {
    /// Returns the new row's number. Rows of a page that is closed move to `finished`, in key
    /// order.
    pub fn add(&mut self, bytes: Vec<u8>, finished: &mut Vec<Row>) -> u32 {
        let size = size_in_its_page(bytes.len());
        let has_room = |page: &OpenPage| page.room >= size && page.rows.len() < NUMBERS_A_PAGE;
        let place = self.open.iter().position(has_room);
        let place = place.unwrap_or_else(|| self.open_a_page(finished));
        let page = &mut self.open[place];
        let number = (page.first_number + page.rows.len()) as u32;
        page.room = page.room.saturating_sub(size);
        page.rows.push(Row {
            part: Part::Overflow,
            number,
            bytes,
        });
        number
    }

    fn open_a_page(&mut self, finished: &mut Vec<Row>) -> usize {
        if self.open.len() == MOST_OPEN_PAGES {
            finished.extend(self.open.pop_front().into_iter().flat_map(|page| page.rows));
        }
        self.open.push_back(OpenPage {
            first_number: self.pages * NUMBERS_A_PAGE,
            rows: Vec::new(),
            room: ROOM_IN_A_PAGE,
        });
        self.pages += 1;
        self.open.len() - 1
    }

    pub fn finish(self) -> impl Iterator<Item = Row> {
        self.open.into_iter().flat_map(|page| page.rows)
    }
}

/// Of a long row only the head is in the page, and the rest fills a chain of other pages.
fn size_in_its_page(bytes: usize) -> usize {
    let record = bytes + RECORD_OVERHEAD;
    if record <= LARGEST_WHOLE_ROW {
        return record + CELL_OVERHEAD;
    }
    let head = SMALLEST_HEAD + (record - SMALLEST_HEAD) % ROOM_IN_A_CHAINED_PAGE;
    let head = Some(head).filter(|head| *head <= LARGEST_WHOLE_ROW);
    head.unwrap_or(SMALLEST_HEAD) + CELL_OVERHEAD + size_of::<u32>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::DATABASE;
    use crate::store::segment::SegmentId;

    #[test]
    fn rows_of_mixed_sizes_read_back_and_leave_little_of_the_file_empty() {
        let db = DATABASE.open_temporary().unwrap();
        let count = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        let file_bytes = || db.query_row(count, [], |row| row.get::<_, usize>(0));
        let (segment, before) = (SegmentId::create(&db).unwrap(), file_bytes().unwrap());
        let mut random = fastrand::Rng::with_seed(3);
        let (mut overflow, mut rows, mut added) = (Overflow::default(), Vec::new(), Vec::new());
        for _ in 0..3000 {
            let longest = [400, 1500, 4030, 9000][random.usize(..4)];
            let bytes = vec![random.u8(1..); random.usize(100..longest)];
            added.push((overflow.add(bytes.clone(), &mut rows), bytes));
        }
        rows.extend(overflow.finish());
        segment.store(&db, rows).unwrap();
        for (number, bytes) in &added {
            assert_eq!(
                *segment.read(&db, Part::Overflow, *number).unwrap(),
                **bytes
            );
        }
        let payload: usize = added.iter().map(|(_, bytes)| bytes.len()).sum();
        let used = file_bytes().unwrap() - before;
        assert!(used < payload + payload / 16, "{used} for {payload}");
    }
}
