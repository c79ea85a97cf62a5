//! Starts the jobs that read, before all else, what the answers about some addresses need.

use std::time::Duration;

use super::Indexer;
use super::jobs::Openings;
use crate::chain::{BlockRange, RangeSet};
use crate::db::Writing;
use crate::indexer::cost;
use crate::indexer::endpoint_pool::{Assignment, Lane};

/// Under a cap of fewer blocks than this, the passes of a filtered reading take too many calls,
/// and reading everything once is better.
const WORTH_FILTERING: u64 = 250;
/// In full scope, a gap with no more transfers than this is simply read whole.
const FEW_TRANSFERS: f64 = 2000.0;
/// If nothing is read by filter for this long, the backfill stops waiting for the questions.
const PATIENCE: Duration = Duration::from_secs(20);

impl Indexer {
    pub(super) fn plan_if_due(&mut self) {
        let Some(wanted) = self.wanted_for_questions() else {
            return;
        };
        let is_writing = self.writes.commits().next().is_some();
        let is_idle = !self.jobs.has_one_in(Lane::History) && !is_writing;
        if self.watchlist.wants_a_plan(is_idle) {
            let unwritten = self.writes.commits().cloned().collect();
            let is_final = self.reads_everything() && self.knows_where_questions_start();
            let (index, passes) = (self.index.clone(), self.pool.passes());
            self.watchlist
                .start_planning(index, wanted, is_final, passes, unwritten);
        }
    }

    /// Between two rounds of a question's jobs, a backfill would take every place and hold it long.
    pub(super) fn do_questions_come_first(&mut self) -> bool {
        // On a moving chain the newest blocks are always unread, and they have a lane of their own.
        let oldest_untimed = self.untimed_for_questions().oldest();
        let newest_timed = self.coverage.timed.newest().unwrap_or(u64::MAX);
        let has_work = self.watchlist.is_busy()
            || self.lacks_question_start()
            || oldest_untimed.is_some_and(|block| block < newest_timed);
        let is_busy = has_work && self.reads_everything();
        self.watchlist
            .note_busy(is_busy)
            .is_some_and(|since| since.elapsed() < PATIENCE)
    }

    /// In full scope, filters would save nothing on so few transfers.
    pub(super) fn claim_small_gap(&self, history: &RangeSet) -> Option<Assignment> {
        if !self.reads_everything() || !self.watchlist.has_questions() {
            return None;
        }
        let density = self.memory.landmarks().density().unwrap_or(0.0);
        let is_small = |gap: &BlockRange| gap.blocks() as f64 * density <= FEW_TRANSFERS;
        let small = history.ranges().iter().copied().filter(is_small);
        self.openings().whole(small.collect(), Lane::History)
    }

    /// No address can be read in a block before the block's time and scheme logs are.
    pub(super) fn claim_untimed(&self) -> Option<Assignment> {
        let mut untimed = self.untimed_for_questions();
        untimed.remove(self.new_blocks());
        self.claim_by_filter(untimed, Lane::History)
    }

    pub(super) fn claim_by_filter(&self, untimed: RangeSet, lane: Lane) -> Option<Assignment> {
        let mut claim = self.openings().filtered(untimed, lane, u64::MAX)?;
        claim.reads = self.watchlist.reads_for_untimed(claim.range);
        Some(self.widen_if_cheaper(claim))
    }

    pub(super) fn claim_for_questions(&mut self) -> Option<Assignment> {
        if !self.knows_where_questions_start() {
            return None;
        }
        let openings = Openings::new(self.held(), &self.pool, &self.jobs, &self.memory);
        let assign = |blocks, most_blocks| openings.filtered(blocks, Lane::History, most_blocks);
        let claim = self.watchlist.claim(assign)?;
        Some(self.widen_if_cheaper(claim))
    }

    /// Drops a claim's filter if that saves calls, and the disk has room for everything.
    fn widen_if_cheaper(&self, claim: Assignment) -> Assignment {
        let cap = claim.reader.learnt().filtered_width.cap();
        if cap.is_none_or(|cap| cap >= WORTH_FILTERING.min(claim.range.blocks())) {
            return claim;
        }
        let wanted = self.wanted_for_questions();
        let unread = wanted.map_or(0, |wanted| self.coverage.whole.gaps_in(wanted).blocks());
        let blocks = [claim.range].into_iter().collect();
        let whole = self.openings().whole(blocks, claim.lane);
        let bytes = cost::disk_bytes(unread);
        let has_room = (self.disk.has_room_for_bytes(Writing::Refetchable, bytes)).is_ok();
        whole.filter(|_| has_room).unwrap_or(claim)
    }

    fn untimed_for_questions(&self) -> RangeSet {
        let is_wanted = self.watchlist.has_questions() && self.knows_where_questions_start();
        let wanted = self.wanted_for_questions().filter(|_| is_wanted);
        let untimed = wanted.map(|wanted| self.coverage.timed.gaps_in(wanted));
        untimed.unwrap_or_default()
    }

    /// The blocks that are missing for the scope, or for some question.
    pub(super) fn left_to_read(&self) -> RangeSet {
        let for_questions = self
            .watchlist
            .unread()
            .joined(&self.untimed_for_questions());
        self.missing().joined(&for_questions)
    }
}
