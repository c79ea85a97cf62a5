//! What the indexer last saw and did. It is saved in the index, so `status` needs no RPC.

use alloy::primitives::Address;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::audit::Dispute;
use crate::chain::rpc::{Period, Rpc};
use crate::chain::{self, BlockRange};
use crate::store::{Snapshot, StoreError};
use crate::util::time::DAY;
use crate::util::words::duration;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    pub head_block: Option<u64>,
    pub backfill: Option<Backfill>,
    pub watchlist: Option<WatchlistState>,
    /// Whether the scope is `all`.
    pub reads_everything: bool,
    /// The questions that are read first. No route shows this list, since callers asked them.
    pub questions: Vec<QuestionProgress>,
    /// How long a typical seller would take if it were asked about now.
    pub seconds_a_new_question: Option<u64>,
    /// The oldest block that is read for questions. `None` until a question has needed it.
    pub questions_from_block: Option<u64>,
    pub refused: Vec<RefusedRange>,
    pub endpoints: Vec<EndpointState>,
    /// The UTC day of the endpoints' counts of calls.
    pub day: u64,
    pub audit: AuditState,
    pub disputes: Vec<Dispute>,
    /// Why indexing is not going on, if it is not.
    pub problem: Option<String>,
}

impl Activity {
    pub fn saved_in(index: &Snapshot) -> Result<Self, StoreError> {
        let saved = index.activity()?.unwrap_or_default();
        Ok(serde_json::from_str(&saved).unwrap_or_default())
    }

    /// Counts the calls that it made today and this month against the budgets of a new process.
    pub fn resume_calls(&self, rpc: &Rpc) {
        let mut states = self.endpoints.clone();
        for endpoint in rpc.endpoints() {
            let Some(place) = states.iter().position(|s| s.host == endpoint.host()) else {
                continue;
            };
            let state = states.remove(place);
            for (period, calls) in [
                (Period::Day, state.calls_today),
                (Period::Month, state.calls_this_month),
            ] {
                if period.around(self.day * DAY) == period.around(chain::now()) {
                    endpoint.budget().add_earlier_calls(period, calls);
                }
            }
        }
    }
}

/// How far the reading for one question is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuestionProgress {
    pub subjects: Vec<Address>,
    /// It is past the limits on callers' questions, so nothing is read for it.
    pub is_too_large: bool,
    /// 100 only if nothing is left.
    pub percent: u64,
    pub seconds_left: Option<u64>,
    /// The newest block at which its answer was seen to be whole.
    pub whole_to: Option<u64>,
}

/// What the standing audit has found, in rounds, since the index was made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditState {
    pub matched: u64,
    /// Each had its blocks read again.
    pub mismatches: u64,
    pub unchecked: u64,
    pub last: Option<AuditRound>,
    /// Unread until some endpoint's logs explain the balances.
    pub disputed: Vec<BlockRange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditRound {
    pub result: AuditResult,
    /// Those that were compared, or that hold the mismatch.
    pub blocks: Option<BlockRange>,
    /// In Unix seconds.
    pub at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditResult {
    Matched,
    Mismatch,
    Unchecked,
}

impl AuditState {
    pub fn record(&mut self, result: AuditResult, blocks: Option<BlockRange>, at: u64) {
        *match result {
            AuditResult::Matched => &mut self.matched,
            AuditResult::Mismatch => &mut self.mismatches,
            AuditResult::Unchecked => &mut self.unchecked,
        } += 1;
        self.last = Some(AuditRound { result, blocks, at });
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Backfill {
    /// The oldest block that the settings ask for.
    pub from_block: u64,
    pub blocks_wanted: u64,
    pub blocks_left: u64,
    pub blocks_per_second: u64,
    /// Until the whole backfill is done, within the budgets. `null` during its first seconds, while
    /// indexing fails or is stopped, and while some blocks are refused.
    pub seconds_left: Option<u64>,
    /// The part of `seconds_left` for which it waits on addresses that are read first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds_waiting: Option<u64>,
    /// In watchlist scope, how far the reading for its addresses is. That goes over the same blocks
    /// several times, so `blocks_left` is no measure of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watchlist_percent: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WatchlistState {
    /// Those watched and asked about, and the payers and funders that their answers rest on.
    pub addresses: usize,
    /// How many of those still have blocks to be read.
    pub addresses_left: usize,
}

/// Blocks that an endpoint would not serve. They are tried again, ever less often.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RefusedRange {
    #[serde(flatten)]
    pub range: BlockRange,
    pub host: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EndpointState {
    pub host: String,
    /// The widest log request that it is sent now.
    pub blocks_per_request: u64,
    /// Since midnight UTC. Each call of a batch counts.
    #[serde(default)]
    pub calls_today: u64,
    /// Since the first of the month, UTC.
    #[serde(default)]
    pub calls_this_month: u64,
    /// Its last error, while it is failing.
    pub error: Option<String>,
}

impl Backfill {
    /// How much of it is read.
    pub fn percent(&self) -> u64 {
        let read = self.blocks_wanted.saturating_sub(self.blocks_left);
        let of_blocks = read * 100 / self.blocks_wanted.max(1);
        self.watchlist_percent.unwrap_or(of_blocks)
    }

    /// How long until it has read the newest `blocks` of those that are left.
    pub fn seconds_for(&self, blocks: u64) -> Option<u64> {
        let waiting = self.seconds_waiting.unwrap_or(0);
        let own = self.seconds_left?.saturating_sub(waiting);
        Some(waiting + own * blocks.min(self.blocks_left) / self.blocks_left.max(1))
    }
}

impl std::fmt::Display for Backfill {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}% read", self.percent())?;
        if self.watchlist_percent.is_none() {
            write!(out, ", {} blocks to go", self.blocks_left)?;
        }
        let Some(seconds) = self.seconds_left else {
            return write!(out, ", time left unknown");
        };
        write!(out, ", about {} left", duration(seconds))?;
        match self.seconds_waiting {
            Some(waiting) => write!(
                out,
                ", of which it waits {} for addresses that are read first",
                duration(waiting)
            ),
            None => Ok(()),
        }
    }
}
