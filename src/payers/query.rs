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
    /// This field and those below apply only to the demand analysis.
    pub rules: Rules,
    /// List only the buyers of this standing.
    pub standing: Option<Standing>,
    /// List only this buyer.
    pub buyer: Option<Address>,
}

/// A kind of answer that needs different transfers from those of the summary and the demand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum View {
    Wallet,
    Trend,
}

/// Inputs that normally come from the index or the settings. Pinning them reproduces an answer, for
/// a later page or on another installation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pins {
    /// Treats the window as stale, although its end block is pinned.
    pub is_stale: bool,
    /// Blocks before this one count as unread, as they were when the first page was served.
    pub read_from: u64,
    /// `window_seconds` is the default that the first page used, and not the caller's choice.
    pub is_default_window: bool,
    /// The history's first block, and whether the history was claimed to be complete.
    pub history: Option<(u64, bool)>,
    /// These two lists override the settings.
    pub known_sweepers: Option<Vec<Address>>,
    pub reference_sellers: Option<Vec<Address>>,
}

impl Query {
    /// The window's length, if the caller chose it.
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
