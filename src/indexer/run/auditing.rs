//! Starts the rounds of the standing audit, and acts on what they find.

use tokio::task::JoinSet;

use super::{Goal, Indexer};
use crate::chain::rpc::in_background;
use crate::chain::{self, BlockRange, RangeSet};
use crate::indexer::activity::{AuditResult, AuditState};
use crate::indexer::audit::{AuditFinding, Dispute, Round};
use crate::store::StoreError;

/// A round makes eight calls, so this adds about a quarter of a call to each poll.
const LOOKS_A_ROUND: u32 = 30;

#[derive(Default)]
pub(super) struct Auditor {
    pub running: JoinSet<Result<AuditFinding, StoreError>>,
    pub looks_since_round: u32,
    pub state: AuditState,
    pub disputes: Vec<Dispute>,
    /// The newest block when new blocks were last audited.
    pub audited_to: Option<u64>,
    pub is_turn_of_new: bool,
}

impl Indexer {
    /// Rounds take turns: the blocks since the last such round, then any that are stored.
    pub(super) fn audit_if_due(&mut self) {
        let disputed = self.disputed();
        let auditor = &mut self.auditor;
        let is_due = auditor.looks_since_round >= LOOKS_A_ROUND && auditor.running.is_empty();
        let (Some(anchor), Some(newest)) = (self.follower.anchor, self.coverage.timed.newest())
        else {
            return;
        };
        if !is_due || self.goal != Goal::Follow {
            return;
        }
        auditor.looks_since_round = 0;
        // Disputed blocks stay in the coverage until the writer has forgotten them.
        let mut among = self.coverage.timed.without(&disputed);
        let since = *auditor.audited_to.get_or_insert(newest);
        if auditor.is_turn_of_new && since < newest {
            among.remove(BlockRange { from: 0, to: since });
            auditor.audited_to = Some(newest);
        }
        auditor.is_turn_of_new = !auditor.is_turn_of_new;
        let round = Round {
            rpc: self.rpc.clone(),
            readers: self.pool.readers(),
            index: self.index.clone(),
            anchor,
            watch: self.settings.watch.clone(),
            among,
        };
        auditor.running.spawn(in_background(round.run()));
    }

    pub(super) fn on_finding(&mut self, finding: AuditFinding) {
        let (result, blocks) = match finding {
            AuditFinding::Matched(blocks) => (AuditResult::Matched, Some(blocks)),
            AuditFinding::Unchecked => (AuditResult::Unchecked, None),
            AuditFinding::Mismatch { blocks, disputes } => {
                for &range in blocks.ranges() {
                    tracing::warn!(blocks = %range, "the audit found transfers amiss; reading them again");
                    self.forget(range);
                }
                self.auditor.disputes.extend(disputes);
                let ends = blocks.oldest().zip(blocks.newest());
                (
                    AuditResult::Mismatch,
                    ends.map(|(from, to)| BlockRange { from, to }),
                )
            }
        };
        self.auditor.state.record(result, blocks, chain::now());
    }

    pub(super) fn disputed(&self) -> RangeSet {
        let disputes = self.auditor.disputes.iter();
        disputes.map(|dispute| dispute.blocks).collect()
    }
}
