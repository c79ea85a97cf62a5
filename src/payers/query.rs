//! A question about addresses.

use alloy::primitives::Address;
use serde::{Deserialize, Serialize};

use super::demand::{Rules, Standing};

const DEFAULT_ROWS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    /// Distinct, and in the order given.
    pub subjects: Vec<Address>,
    pub window_seconds: Option<u64>,
    pub to_block: Option<u64>,
    pub limit: usize,
    pub offset: usize,
    pub pins: Pins,
    /// `None` for the summary and the demand.
    pub view: Option<View>,
    /// The rest are for demand alone.
    pub rules: Rules,
    /// List only the buyers of this standing.
    pub standing: Option<Standing>,
    /// List only this buyer.
    pub buyer: Option<Address>,
}

/// An answer that needs other transfers read than the summary and the demand do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum View {
    Wallet,
    Trend,
}

/// What fixes an answer besides its blocks, so that another installation can give the same one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pins {
    /// The window counts as lagging although its end is pinned.
    pub is_stale: bool,
    /// Older blocks of the window count as unread, as they were for a list's first page.
    pub read_from: u64,
    /// The window's length is the one that the default had on a list's first page.
    pub is_default_window: bool,
    /// Where the history starts, and whether that is said to be all seven days.
    pub history: Option<(u64, bool)>,
    /// In place of those in the settings.
    pub known_sweepers: Option<Vec<Address>>,
    pub reference_sellers: Option<Vec<Address>>,
}

impl Query {
    /// The window's length, unless that is the default's.
    pub fn chosen_window(&self) -> Option<u64> {
        self.window_seconds.filter(|_| !self.pins.is_default_window)
    }

    /// The default question about `subjects`.
    pub fn about(addresses: impl IntoIterator<Item = Address>) -> Self {
        let mut subjects = Vec::new();
        for address in addresses {
            if !subjects.contains(&address) {
                subjects.push(address);
            }
        }
        Self {
            subjects,
            window_seconds: None,
            to_block: None,
            limit: DEFAULT_ROWS,
            offset: 0,
            pins: Pins::default(),
            view: None,
            rules: Rules::default(),
            standing: None,
            buyer: None,
        }
    }
}
