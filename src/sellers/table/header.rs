//! Which blocks and settings a table was made from, and whether it is still valid.

use std::time::Duration;

use alloy::primitives::B256;
use chrono::Utc;
use serde::{Deserialize, Serialize};

use crate::chain::BlockRange;
use crate::payers::{Context, QueryError, window};
use crate::sellers::Confirmations;
use crate::sellers::basis::Basis;
use crate::sellers::market::Market;
use crate::store::{Snapshot, StoreError};

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub seconds: u64,
    pub to_block: u64,
    pub computed_at: String,
    started_at_millis: i64,
    /// The window, and the history in which funding is sought.
    rests_on: BlockRange,
    /// The parts of `rests_on` whose transfers, and whose scheme logs, were unread.
    unread: [Vec<BlockRange>; 2],
    index_version: u64,
    settings: B256,
    confirmations: B256,
}

impl Header {
    /// The header for a scan that starts now. `basis` must be pinned to a window.
    pub fn new(
        context: &Context,
        market: &Market,
        confirmations: &Confirmations,
        basis: Basis,
    ) -> Result<Self, QueryError> {
        let end = window::end(context, &basis.query())?.at;
        let seconds = basis.window_seconds.unwrap_or_default();
        let rests_on = BlockRange {
            from: window::first_block(context, end, basis.rules.history_seconds(seconds))?,
            to: end.block,
        };
        Ok(Self {
            seconds,
            to_block: end.block,
            computed_at: context.timestamp(),
            started_at_millis: Utc::now().timestamp_millis(),
            rests_on,
            unread: unread_in(context.index, rests_on),
            index_version: context.index.version(),
            settings: market.settings_fingerprint,
            confirmations: confirmations.fingerprint(context.index)?,
        })
    }

    /// The time since its scan began. If the clock has been set back since, it counts as very old.
    pub fn age(&self) -> Duration {
        let millis = Utc::now().timestamp_millis() - self.started_at_millis;
        u64::try_from(millis).map_or(Duration::MAX, Duration::from_millis)
    }

    /// Whether the figures still hold: the settings are the same, and no reorg replaced its blocks.
    pub fn is_valid(&self, market: &Market, index: &Snapshot) -> Result<bool, StoreError> {
        Ok(self.settings == market.settings_fingerprint
            && index.timed().range_holding(self.to_block).is_some()
            && !index.was_replaced_since(self.index_version, self.to_block)?)
    }

    /// Whether backfill and pruning have left the coverage of its window and history unchanged.
    pub fn has_the_same_history(&self, index: &Snapshot) -> bool {
        self.unread == unread_in(index, self.rests_on)
    }

    /// Whether nothing at all was written to the index since its scan began.
    pub fn is_of_version(&self, index: &Snapshot) -> bool {
        self.index_version == index.version()
    }

    /// Whether a new scan would give the very same table.
    pub fn is_current(&self, market: &Market, index: &Snapshot) -> Result<bool, QueryError> {
        Ok(self.is_of_version(index)
            && self.confirmations == market.confirmations()?.fingerprint(index)?)
    }
}

fn unread_in(index: &Snapshot, blocks: BlockRange) -> [Vec<BlockRange>; 2] {
    [index.coverage(), index.schemes_read()].map(|read| read.gaps_in(blocks).ranges().to_vec())
}
