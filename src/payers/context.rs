//! What every rule is given: one snapshot of the index, the settings and the time.

use alloy::primitives::Address;
use chrono::DateTime;

use super::needs::Needs;
use super::query::Query;
use crate::config;
use crate::store::Snapshot;
use crate::util::time::timestamp;

pub struct Context<'a> {
    pub index: &'a Snapshot<'a>,
    pub settings: &'a config::PayersSettings,
    pub now: u64,
    pub needs: Needs,
}

impl Context<'_> {
    pub(super) fn known_sweepers(&self, query: &Query) -> Vec<Address> {
        let pinned = query.pins.known_sweepers.as_ref();
        pinned.unwrap_or(&self.settings.known_sweepers).clone()
    }

    pub(super) fn reference_sellers(&self, query: &Query) -> Vec<Address> {
        let pinned = query.pins.reference_sellers.as_ref();
        pinned.unwrap_or(&self.settings.reference_sellers).clone()
    }

    /// A context for an optional part of an answer, on the same snapshot. Transfers that this part
    /// lacks are not requested from the indexer.
    pub(super) fn aside(&self) -> Context<'_> {
        Context {
            needs: Needs {
                end_block: self.needs.end_block,
                ..Needs::default()
            },
            ..*self
        }
    }

    /// Whether an answer that ends at a block of this time is stale.
    pub fn is_too_old(&self, block_time: u64) -> bool {
        self.now.saturating_sub(block_time) > self.settings.max_lag.seconds()
    }

    pub fn timestamp(&self) -> String {
        let time = DateTime::from_timestamp(self.now.cast_signed(), 0).unwrap_or_default();
        timestamp(time)
    }
}
