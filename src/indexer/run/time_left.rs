//! Estimates how long the backfill, and the reading for questions, will still take.
//!
//! Both estimates scale up what the same work has cost so far, so they hold on any chain and
//! endpoint. Until enough has been measured, the calls come from the arithmetic in [`cost`].

use super::backlog::Backlog;
use super::jobs::Jobs;
use super::setup::Setup;
use crate::chain::Header;
use crate::chain::clock;
use crate::indexer::cost::{self, RequestShape};
use crate::indexer::meter::{Meter, WorkSample};
use crate::store::Coverage;

#[derive(Default)]
pub(super) struct Meters {
    /// Its work is in blocks.
    pub backfill: Meter,
    /// Its work counts each block once for every filtered pass over it.
    pub questions: Meter,
}

/// Each estimate is in seconds, and `None` if it cannot be made yet.
pub(super) struct TimeLeft<'a> {
    pub meters: &'a Meters,
    pub setup: &'a Setup,
    pub backlog: &'a Backlog,
    pub jobs: &'a Jobs,
    pub head: Option<Header>,
}

impl TimeLeft<'_> {
    pub fn for_backfill(&self, blocks: u64, has_questions: bool) -> Option<u64> {
        let pool = &self.jobs.pool;
        let measured = self.meters.backfill.recent().and_then(|recent| {
            pool.seconds_for(recent.calls_for(blocks)?, recent.calls_a_second())
        });
        measured.or_else(|| {
            if !self.setup.reads_everything() {
                return self.for_filtered_work(blocks * pool.passes().times);
            }
            // Nothing more will be measured while a budget or a question comes first.
            let must_wait = pool.waits_for_a_budget() || has_questions;
            let density = self
                .jobs
                .memory
                .landmarks()
                .density()
                .filter(|_| must_wait)?;
            let is_on_schedule =
                |head: Header| clock::is_on_base_schedule(head.number, head.timestamp);
            let shape = RequestShape {
                is_on_base_schedule: self.head.is_none_or(is_on_schedule),
                ..pool.history_shape()
            };
            self.for_calls(cost::backfill_calls(blocks, shape, density).all)
        })
    }

    /// Until the first block of the questions' history has been found, `work` leaves out the
    /// blocks before the backfill. They are then counted at Base's rate.
    pub fn for_question(&self, work: u64) -> Option<u64> {
        let wanted = self.backlog.wanted_for_questions?;
        let earlier_blocks = match self.backlog.knows_question_start {
            true => 0,
            false => {
                let all = self.setup.settings.watch_backfill_seconds() * cost::BLOCKS_A_SECOND;
                all.min(wanted.to).saturating_sub(wanted.blocks())
            }
        };
        self.for_filtered_work(work + earlier_blocks * self.jobs.pool.passes().all())
    }

    pub fn for_a_new_question(&self, coverage: &Coverage) -> Option<u64> {
        let wanted = self.backlog.wanted_for_questions?;
        let unread = coverage.whole.gaps_in(wanted).blocks();
        let untimed = coverage.timed.gaps_in(wanted).blocks();
        let passes = self.jobs.pool.passes();
        self.for_question(untimed * passes.times + unread * passes.after_times())
    }

    fn for_filtered_work(&self, work: u64) -> Option<u64> {
        let recent = self.meters.questions.recent();
        let measured = recent.and_then(|recent| recent.calls_for(work));
        self.for_calls(
            measured.unwrap_or_else(|| work.div_ceil(self.jobs.pool.history_shape().widest)),
        )
    }

    fn for_calls(&self, calls: u64) -> Option<u64> {
        let recent = self.meters.questions.recent();
        let recent = recent.or_else(|| self.meters.backfill.recent());
        let pace = recent.map_or(cost::USUAL_PACE, WorkSample::calls_a_second);
        self.jobs.pool.seconds_for(calls, pace)
    }
}
