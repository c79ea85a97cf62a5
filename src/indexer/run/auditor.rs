//! Starts the rounds of the standing audit, and keeps what they find.

use tokio::task::JoinSet;

use super::setup::Setup;
use crate::chain::rpc::in_background;
use crate::chain::{self, BlockRange, RangeSet};
use crate::indexer::activity::{AuditResult, AuditState};
use crate::indexer::audit::{AuditFinding, Dispute, Round};
use crate::indexer::endpoint_pool::EndpointPool;
use crate::store::StoreError;
use crate::store::transfer::BlockId;

/// A round makes eight calls, so this adds about a quarter of a call to each poll.
const HEAD_CHECKS_A_ROUND: u32 = 30;

#[derive(Default)]
pub(super) struct Auditor {
    pub running: JoinSet<Result<AuditFinding, StoreError>>,
    head_checks_since_round: u32,
    pub state: AuditState,
    pub disputes: Vec<Dispute>,
    /// The newest block when new blocks were last audited.
    audited_to: Option<u64>,
    is_turn_of_new: bool,
}

impl Auditor {
    /// Goes on from what an earlier process had found.
    pub fn resuming(state: AuditState, disputes: Vec<Dispute>) -> Self {
        Self {
            state,
            disputes,
            ..Self::default()
        }
    }

    /// Starts a round over some of the `stored` blocks, if one is due. Rounds take turns: the
    /// blocks since the last such round, then any that are stored.
    pub fn start_if_due(
        &mut self,
        setup: &Setup,
        pool: &EndpointPool,
        stored: &RangeSet,
        trusted_block: BlockId,
    ) {
        let is_due = self.head_checks_since_round >= HEAD_CHECKS_A_ROUND && self.running.is_empty();
        let Some(newest) = stored.newest().filter(|_| is_due) else {
            return;
        };
        self.head_checks_since_round = 0;
        // Disputed blocks stay in the coverage until the writer has forgotten them.
        let mut among = stored.without(&self.disputed());
        let since = *self.audited_to.get_or_insert(newest);
        if self.is_turn_of_new && since < newest {
            among.remove(BlockRange { from: 0, to: since });
            self.audited_to = Some(newest);
        }
        self.is_turn_of_new = !self.is_turn_of_new;
        let round = Round {
            rpc: setup.rpc.clone(),
            readers: pool.readers(),
            index: setup.index.clone(),
            trusted_block,
            watch: setup.settings.watch.clone(),
            among,
        };
        self.running.spawn(in_background(round.run()));
    }

    pub fn note_head_check(&mut self) {
        self.head_checks_since_round += 1;
    }

    pub fn abandon_round(&mut self) {
        self.running = JoinSet::new();
    }

    /// Whether a job's blocks may be stored. Disputed blocks may only if the job had to settle that
    /// dispute, which then ends.
    pub fn admit(&mut self, blocks: BlockRange, settled: Option<Dispute>) -> bool {
        self.disputes.retain(|dispute| Some(*dispute) != settled);
        settled.is_some() || !self.disputed().touches(blocks)
    }

    pub fn drop_disputes_in(&mut self, range: BlockRange) {
        self.disputes
            .retain(|dispute| dispute.blocks.overlap(range).is_none());
    }

    pub fn record(&mut self, finding: AuditFinding) {
        let (result, blocks) = match finding {
            AuditFinding::Matched(blocks) => (AuditResult::Matched, Some(blocks)),
            AuditFinding::Unchecked => (AuditResult::Unchecked, None),
            AuditFinding::Mismatch { blocks, disputes } => {
                self.disputes.extend(disputes);
                (AuditResult::Mismatch, blocks.span())
            }
        };
        self.state.record(result, blocks, chain::now());
    }

    pub fn disputed(&self) -> RangeSet {
        self.disputes.iter().map(|dispute| dispute.blocks).collect()
    }
}
