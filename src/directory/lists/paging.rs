//! Works out which offset to ask a list for next. Pure.
//!
//! Some lists serve the page that an offset falls in, from that page's start. After a short page,
//! the next offset then gets the same page again, and the walk must step to the next page's start.

use foldhash::HashSet;

use super::page::ListPage;

/// A list that ignores the offset gives the same page for ever.
const MOST_REPEATS: u32 = 3;

pub struct ListPaging {
    /// The offset to ask for.
    pub offset: u64,
    /// Where the last page began, and which items it held.
    last_start: u64,
    last_items: HashSet<u64>,
    /// The offset just past the last item that was given.
    pub reached: u64,
    /// The page size that was asked for, the largest that was given, and the one the list states.
    sizes: [u64; 3],
    repeats: u32,
}

impl ListPaging {
    pub fn new(asked_size: u64) -> Self {
        Self {
            offset: 0,
            last_start: 0,
            last_items: HashSet::default(),
            reached: 0,
            sizes: [asked_size, 0, 0],
            repeats: 0,
        }
    }

    /// Moves on past `page`. Gives whether it was the last page over again, perhaps with more in it.
    pub fn advance(&mut self, page: &ListPage) -> bool {
        let items: HashSet<u64> = page.identities.iter().copied().collect();
        let shared = items.intersection(&self.last_items).count();
        let is_repeat = shared * 2 > self.last_items.len();
        let length = page.identities.len() as u64;
        self.sizes = [
            self.sizes[0],
            self.sizes[1].max(length),
            page.limit.unwrap_or(0),
        ];
        if !is_repeat {
            (self.last_start, self.repeats) = (self.offset, 0);
        }
        (self.last_items, self.reached) = (items, self.last_start + length);
        if self.reached > self.offset {
            self.offset = self.reached;
        } else {
            self.repeats += 1;
            let next_start = |size: &u64| (self.offset + 1).checked_next_multiple_of(*size);
            let nearest = self.sizes.iter().filter_map(next_start).min();
            self.offset = nearest.unwrap_or(self.offset);
        }
        is_repeat
    }

    pub fn is_stuck(&self) -> bool {
        self.repeats >= MOST_REPEATS
    }
}
