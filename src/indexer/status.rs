//! The state of the index, as `GET /v1/status` gives it.

use serde::Serialize;
use utoipa::ToSchema;

use super::activity::{
    Activity, AuditState, Backfill, EndpointState, RefusedRange, WatchlistState,
};
use crate::chain::{BlockRange, clock};
use crate::store::{Snapshot, StoreError};

#[derive(Debug, Serialize, ToSchema)]
pub struct IndexStatus {
    /// The newest block that an endpoint last reported.
    pub head_block: Option<u64>,
    pub indexed_block: Option<u64>,
    /// How far the time of `indexed_block` is behind now.
    pub lag_seconds: Option<u64>,
    /// The blocks that were read for every address.
    pub coverage: Vec<BlockRange>,
    /// Always empty: blocks without proof are left out of `coverage`.
    pub unproven: Vec<BlockRange>,
    /// Stored blocks whose x402 scheme logs are still to be read, as after an upgrade.
    pub unread_schemes: Vec<BlockRange>,
    pub transfers: u64,
    pub disk_bytes: u64,
    pub backfill: Option<Backfill>,
    /// `null` in full scope, unless some addresses are being read first.
    pub watchlist: Option<WatchlistState>,
    pub refused: Vec<RefusedRange>,
    pub endpoints: Vec<EndpointState>,
    pub audit: AuditState,
    /// Why indexing is not going on, if it is not.
    pub problem: Option<String>,
    /// Whether some process is indexing now.
    pub indexing: bool,
}

impl IndexStatus {
    pub fn read(index: &Snapshot, now: u64) -> Result<Self, StoreError> {
        let activity = Activity::saved_in(index)?;
        let indexed_block = index.timed().newest();
        let indexed_time = match indexed_block {
            Some(block) => clock::time_of(&index.times(BlockRange::single(block))?, block),
            None => None,
        };
        let unread_schemes = index.unread_schemes(BlockRange {
            from: 0,
            to: indexed_block.unwrap_or(0),
        });
        let indexing = index.is_being_filled();
        // The last estimate of a process that has stopped would never come true.
        let backfill = activity.backfill.map(|backfill| Backfill {
            seconds_left: backfill.seconds_left.filter(|left| indexing || *left == 0),
            seconds_waiting: backfill.seconds_waiting.filter(|_| indexing),
            ..backfill
        });
        Ok(Self {
            head_block: activity.head_block.max(indexed_block),
            indexed_block,
            lag_seconds: indexed_time.map(|time| now.saturating_sub(time)),
            coverage: index.coverage().ranges().to_vec(),
            unproven: Vec::new(),
            unread_schemes: unread_schemes.ranges().to_vec(),
            transfers: index.transfers(),
            disk_bytes: index.disk_bytes()?,
            backfill,
            watchlist: activity.watchlist,
            refused: activity.refused,
            endpoints: activity.endpoints,
            indexing,
            audit: activity.audit,
            problem: activity.problem,
        })
    }
}
