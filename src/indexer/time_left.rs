//! Estimates how long the backfill, and the reading for questions, will still take.
//!
//! Both estimates scale up what the same work has cost so far, so they hold on any chain and
//! endpoint. Until enough has been measured, the calls come from the arithmetic in [`cost`].

use super::cost::{self, RequestShape};
use super::endpoint_pool::EndpointPool;
use super::meter::{Meter, Sample};

#[derive(Default)]
pub struct Meters {
    /// Its work is in blocks.
    pub backfill: Meter,
    /// Its work counts each block once for every pass by filter over it.
    pub questions: Meter,
}

pub struct TimeLeft<'a> {
    pub meters: &'a Meters,
    pub pool: &'a EndpointPool,
    pub shape: RequestShape,
}

impl TimeLeft<'_> {
    /// `None` until enough of the backfill has been measured.
    pub fn for_backfill(&self, blocks: u64) -> Option<u64> {
        let recent = self.meters.backfill.recent()?;
        let calls = recent.calls_for(blocks)?;
        self.pool.seconds_for(calls, recent.calls_a_second())
    }

    /// For a backfill that cannot be measured yet, because it has to wait.
    pub fn for_waiting_backfill(&self, blocks: u64, transfers_a_block: f64) -> Option<u64> {
        let calls = cost::backfill_calls(blocks, self.shape, transfers_a_block);
        self.pool.seconds_for(calls.all, self.calls_a_second())
    }

    pub fn for_questions(&self, work: u64) -> Option<u64> {
        let recent = self.meters.questions.recent();
        let measured = recent.and_then(|recent| recent.calls_for(work));
        let calls = measured.unwrap_or_else(|| work.div_ceil(self.shape.widest));
        self.pool.seconds_for(calls, self.calls_a_second())
    }

    fn calls_a_second(&self) -> f64 {
        let recent = self.meters.questions.recent();
        let recent = recent.or_else(|| self.meters.backfill.recent());
        recent.map_or(cost::USUAL_PACE, Sample::calls_a_second)
    }
}
