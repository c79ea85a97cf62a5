//! The parameters that identify a table of sellers: its window, end block and rules.

use crate::payers::demand::Rules;
use crate::payers::{Pins, Query, Window};
use crate::util::time::DAY;

/// The windows whose tables the daemon keeps stored. `None` is demand's default window.
/// One day comes first: it is quick to scan, and shows which large payees need no judging.
pub const STANDARD_WINDOWS: [Option<u64>; 4] = [Some(DAY), None, Some(7 * DAY), Some(30 * DAY)];

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Basis {
    pub window_seconds: Option<u64>,
    pub to_block: Option<u64>,
    pub rules: Rules,
    /// `is_stale` and `read_from` mean the same as in [`Pins`].
    pub is_stale: bool,
    pub read_from: u64,
}

impl Basis {
    pub fn of(query: &Query) -> Self {
        Self {
            window_seconds: query.window_seconds,
            to_block: query.to_block,
            rules: query.rules,
            is_stale: query.pins.is_stale,
            read_from: query.pins.read_from,
        }
    }

    /// The window that ends at the newest block, under the current rules.
    pub fn newest(window_seconds: Option<u64>) -> Self {
        Self {
            window_seconds,
            ..Self::default()
        }
    }

    pub fn is_standard(self) -> bool {
        STANDARD_WINDOWS.map(Self::newest).contains(&self)
    }

    /// Fixes the basis to the blocks of `window`, so that newer blocks do not move it.
    pub fn pinned_to(self, window: &Window) -> Self {
        Self {
            window_seconds: Some(window.seconds),
            to_block: Some(window.to_block),
            is_stale: window.is_stale,
            ..self
        }
    }

    pub fn query(self) -> Query {
        Query {
            window_seconds: self.window_seconds,
            to_block: self.to_block,
            rules: self.rules,
            limit: 1,
            pins: Pins {
                is_stale: self.is_stale,
                read_from: self.read_from,
                ..Pins::default()
            },
            ..Query::about([])
        }
    }
}
