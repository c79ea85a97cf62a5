//! Chooses which blocks are fetched next, and starts a job for them.

use std::time::Duration;

use super::auditor::Auditor;
use super::backlog::Backlog;
use super::follower::Follower;
use super::jobs::Jobs;
use super::setup::Setup;
use super::writes::Writes;
use crate::chain::{BlockRange, RangeSet};
use crate::db::Writing;
use crate::indexer::cost;
use crate::indexer::endpoint_pool::{Assignment, Lane};
use crate::indexer::watch::Watchlist;
use crate::indexer::write_queue::Task;

/// If an endpoint takes fewer blocks than this in a filtered request, the several passes of
/// filtered reading cost more calls than reading everything once.
const WORTH_FILTERING: u64 = 250;
/// In full scope, a gap with no more transfers than this is read whole, even for a question.
const FEW_TRANSFERS: f64 = 2000.0;
/// If nothing is read by filter for this long, the backfill stops waiting for the questions.
const LONGEST_WAIT_FOR_QUESTIONS: Duration = Duration::from_secs(20);

/// It lives for one turn of the loop, and has no state of its own.
pub(super) struct Scheduler<'a> {
    pub setup: &'a Setup,
    pub backlog: &'a Backlog,
    pub auditor: &'a Auditor,
    pub follower: &'a mut Follower,
    pub watchlist: &'a mut Watchlist,
    pub jobs: &'a mut Jobs,
    pub writes: &'a mut Writes,
}

impl Scheduler<'_> {
    pub fn start_jobs(mut self) {
        let Some((head, trusted_block)) = self.follower.head.zip(self.follower.trusted_block)
        else {
            return;
        };
        while let Some(claim) = self.next_claim() {
            let is_at_head = claim.lane == Lane::Head && claim.range.to == head.number;
            let waits = is_at_head && self.setup.follows() && self.follower.expects_more();
            if waits {
                self.follower.waiting = Some(claim.range);
            }
            self.jobs
                .start(claim, self.setup, head, trusted_block, waits);
        }
        let has_read_all = self.jobs.is_empty() && !self.writes.is_behind();
        if !self.setup.follows() && has_read_all && self.writes.ends_in_a_commit() {
            self.writes.send(Task::Flush);
        }
    }

    /// Newest first. New blocks are exempt from the limit on jobs, so a backfill never delays them.
    fn next_claim(&mut self) -> Option<Assignment> {
        if self.writes.is_behind() {
            return None;
        }
        let new_blocks = RangeSet::from(self.follower.new_blocks());
        let missing = &self.backlog.missing;
        // Two jobs past the trusted block could end on different forks.
        if !self.jobs.has_one_in(Lane::Head)
            && let Some(claim) = self.claim_in_scope(&missing.overlap(&new_blocks), Lane::Head)
        {
            return Some(claim);
        }
        if self.jobs.fill(self.setup.settings.requests_in_flight) {
            return None;
        }
        let history = missing.without(&new_blocks);
        // No address can be read in a block before the block's time and scheme logs are.
        let untimed = self.backlog.untimed_for_questions.without(&new_blocks);
        // Until a log has been seen, no wallet is known whose balance could confirm an empty answer.
        let knows_logs = self.jobs.memory.landmarks().density().is_some();
        if !knows_logs && self.jobs.fill(1) {
            let claim = self.claim_by_filter(&untimed, Lane::History);
            return claim.filter(|claim| claim.reads.is_filtered());
        }
        let must_backfill_wait = self.do_questions_come_first();
        let urgent = self
            .claim_dispute()
            .or_else(|| self.claim_scheme_logs(&self.backlog.unread_schemes, Lane::History))
            .or_else(|| self.claim_small_gap(&history))
            .or_else(|| self.claim_by_filter(&untimed, Lane::History))
            .or_else(|| self.claim_for_questions());
        if urgent.is_some() || must_backfill_wait {
            return urgent;
        }
        self.claim_in_scope(&history, Lane::History)
    }

    /// Otherwise the backfill's long jobs would fill every slot between two rounds of a question's.
    fn do_questions_come_first(&mut self) -> bool {
        // On a moving chain the newest blocks are always unread, and they have a lane of their own.
        let oldest_untimed = self.backlog.untimed_for_questions.oldest();
        let newest_timed = self.writes.coverage.timed.newest().unwrap_or(u64::MAX);
        let has_work = self.watchlist.is_busy()
            || self.backlog.lacks_question_start
            || oldest_untimed.is_some_and(|block| block < newest_timed);
        let busy_since = self
            .watchlist
            .note_busy(has_work && self.setup.reads_everything());
        busy_since.is_some_and(|since| since.elapsed() < LONGEST_WAIT_FOR_QUESTIONS)
    }

    /// Blocks that are not stored: all of their transfers or, in watchlist scope, only some.
    fn claim_in_scope(&self, missing: &RangeSet, lane: Lane) -> Option<Assignment> {
        match self.setup.reads_everything() {
            true => self.claim_whole(missing, lane),
            false => self.claim_by_filter(missing, lane),
        }
    }

    fn claim_dispute(&self) -> Option<Assignment> {
        let in_flight = self.in_flight();
        self.auditor.disputes.iter().find_map(|&dispute| {
            let claim = self.jobs.assign_dispute(dispute);
            claim.filter(|claim| !in_flight.touches(claim.range))
        })
    }

    fn claim_small_gap(&self, history: &RangeSet) -> Option<Assignment> {
        if !self.setup.reads_everything() || !self.watchlist.has_questions() {
            return None;
        }
        let density = self.jobs.memory.landmarks().density().unwrap_or(0.0);
        let is_small = |gap: &BlockRange| gap.blocks() as f64 * density <= FEW_TRANSFERS;
        let small = history.ranges().iter().copied().filter(is_small);
        self.claim_whole(&small.collect(), Lane::History)
    }

    fn claim_by_filter(&self, untimed: &RangeSet, lane: Lane) -> Option<Assignment> {
        let mut claim = self.claim_scheme_logs(untimed, lane)?;
        claim.reads = self.watchlist.reads_for_untimed(claim.range);
        Some(self.unfiltered_if_cheaper(claim))
    }

    fn claim_for_questions(&mut self) -> Option<Assignment> {
        if !self.backlog.knows_question_start {
            return None;
        }
        let unavailable = self.unavailable();
        let claim = self.watchlist.claim(|blocks, most_blocks| {
            let open = blocks.without(&unavailable);
            self.jobs.assign_filtered(&open, Lane::History, most_blocks)
        })?;
        Some(self.unfiltered_if_cheaper(claim))
    }

    /// Drops a claim's filter if that saves calls, and the disk has room for everything.
    fn unfiltered_if_cheaper(&self, claim: Assignment) -> Assignment {
        let cap = claim.reader.learnt().filtered_width.cap();
        if cap.is_none_or(|cap| cap >= WORTH_FILTERING.min(claim.range.blocks())) {
            return claim;
        }
        let (wanted, stored) = (
            self.backlog.wanted_for_questions,
            &self.writes.coverage.whole,
        );
        let bytes = cost::disk_bytes(wanted.map_or(0, |wanted| stored.gaps_in(wanted).blocks()));
        let room = self
            .setup
            .disk
            .has_room_for_bytes(Writing::Refetchable, bytes);
        let whole = self.claim_whole(&RangeSet::from(claim.range), claim.lane);
        whole.filter(|_| room.is_ok()).unwrap_or(claim)
    }

    fn claim_whole(&self, blocks: &RangeSet, lane: Lane) -> Option<Assignment> {
        let open = blocks.without(&self.unavailable());
        self.jobs.assign_whole(&open, lane)
    }

    fn claim_scheme_logs(&self, blocks: &RangeSet, lane: Lane) -> Option<Assignment> {
        let open = blocks.without(&self.unavailable());
        self.jobs.assign_filtered(&open, lane, u64::MAX)
    }

    /// The blocks that no new job may have.
    fn unavailable(&self) -> RangeSet {
        let waiting = self.follower.waiting.into_iter().collect();
        let disputed = self.auditor.disputed();
        self.in_flight().joined(&waiting).joined(&disputed)
    }

    /// The blocks that are being fetched or written.
    fn in_flight(&self) -> RangeSet {
        let being_written = self.writes.commits().map(|(range, _)| *range);
        self.jobs.ranges().chain(being_written).collect()
    }
}
