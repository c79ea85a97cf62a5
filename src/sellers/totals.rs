//! What a scan adds up over all sellers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::sample::Sample;
use super::sum::Sum;
use crate::chain::{BlockRange, Units};
use crate::payers::demand::Verdict;
use crate::store::Scheme;

#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    /// Oldest first.
    pub days: Vec<DayTotals>,
    pub sample: Sample,
    /// The blocks of the window whose transfers, and whose scheme logs, were unread.
    pub gaps: Vec<BlockRange>,
    pub scheme_gaps: Vec<BlockRange>,
    /// How many sellers in the ranking have each verdict.
    pub verdicts: BTreeMap<Verdict, u64>,
    /// Routers, collectors and escrows that got payments.
    pub intermediaries: u64,
    /// Payees whose authorized transfers are not x402.
    pub other_payees: u64,
    /// Set if some sellers' customers are not counted, since their funding is unread.
    pub unread_funding: Option<String>,
    /// Why some of the money is unjudged.
    pub unjudged_reason: Option<String>,
}

/// One UTC day's sales. Days are also stored in this form, to be kept after pruning.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DayTotals {
    /// Days since the Unix epoch.
    pub day: u64,
    /// The blocks of the day that were counted.
    pub read: Vec<BlockRange>,
    /// Whether some of its blocks in the window were unread.
    pub has_gaps: bool,
    /// Whether the window began after the day did, and whether it ended before the day did.
    pub starts_late: bool,
    pub ends_early: bool,
    pub by_scheme: BTreeMap<Scheme, Sum>,
    pub fee_units: Units,
    pub unseen_units: Units,
    pub unconfirmed_units: Units,
    pub other_units: Units,
}

impl DayTotals {
    pub fn sum(&self) -> Sum {
        self.by_scheme.values().copied().sum()
    }

    pub fn blocks_read(&self) -> u64 {
        self.read.iter().map(|range| range.blocks()).sum()
    }
}
