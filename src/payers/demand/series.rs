//! Payments to one address over time, by the standing of their buyers.

use std::ops::Range;

use super::buyers::Buyer;
use super::rules;
use crate::chain::BlockRange;
use crate::payers::reach::wallets_of;
use crate::payers::window::{self, Window};
use crate::payers::{Context, Query, QueryError};
use crate::store::StoreError;
use crate::store::transfer::Position;
use crate::util::time::DAY;

const MOST_STEPS: u64 = 48;
const STEP_SECONDS: [u64; 9] = [60, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];

pub struct Series {
    pub step_seconds: u64,
    /// Oldest first. The window may cut into the first and the last.
    pub steps: Vec<Step>,
}

pub struct Step {
    /// Unix seconds, on a multiple of `step_seconds`.
    pub start: u64,
    /// Whether all of the step's blocks were read. If not, `payments` may be too low.
    pub is_read: bool,
    /// Indexed by `Standing`.
    pub payments: [u64; 5],
    blocks: Range<u64>,
}

/// `query` has one subject, and `buyers` are all of its buyers in the window.
pub(super) fn compute(
    context: &Context,
    query: &Query,
    window: &Window,
    buyers: &[Buyer],
) -> Result<Series, QueryError> {
    let mut series = Series::over(context, window)?;
    series.count(context, query, window, buyers)?;
    Ok(series)
}

fn step_seconds(window_seconds: u64) -> u64 {
    let least = window_seconds.div_ceil(MOST_STEPS);
    let round = STEP_SECONDS.into_iter().find(|step| *step >= least);
    round.unwrap_or(least.next_multiple_of(DAY))
}

impl Series {
    fn over(context: &Context, window: &Window) -> Result<Self, QueryError> {
        let end = window::moment(context, window.to_block)?;
        let first_second = (end.time + 1).saturating_sub(window.seconds);
        let step_seconds = step_seconds(end.time + 1 - first_second);
        let gaps = || window.gaps.iter().chain(&window.scheme_gaps);
        let (mut steps, mut from) = (Vec::new(), window.from_block);
        for number in first_second / step_seconds..=end.time / step_seconds {
            let start = number * step_seconds;
            let next = match (end.time + 1).saturating_sub(start + step_seconds) {
                0 => end.block + 1,
                later_seconds => window::first_block(context, end, later_seconds)?.max(from),
            };
            // Times in unread blocks are estimates, which may leave a step with no block.
            let blocks = BlockRange {
                from,
                to: next.saturating_sub(1).max(from),
            };
            steps.push(Step {
                start,
                is_read: gaps().all(|gap| gap.overlap(blocks).is_none()),
                payments: [0; 5],
                blocks: from..next,
            });
            from = next;
        }
        Ok(Self {
            step_seconds,
            steps,
        })
    }

    fn count(
        &mut self,
        context: &Context,
        query: &Query,
        window: &Window,
        buyers: &[Buyer],
    ) -> Result<(), StoreError> {
        let index = context.index;
        let subjects = wallets_of(index, &query.subjects)?;
        let mut flows = query
            .rules
            .inflows(index, &subjects, window.positions(), &subjects)?;
        while let Some(flow) = flows.advance()? {
            let Some(wallet) = rules::buyer(flow.kind, flow.peer, &subjects) else {
                continue;
            };
            let found = buyers.binary_search_by_key(&wallet, |buyer| buyer.wallet);
            let standing = buyers[found.map_err(|_| StoreError::Damaged)?].standing as usize;
            let first = self.step_of(flow.totals.first);
            if first == self.step_of(flow.totals.last) {
                self.steps[first].payments[standing] += flow.totals.count;
                continue;
            }
            flows.each_event(|event| {
                let step = self.step_of(event.position);
                self.steps[step].payments[standing] += 1;
            })?;
        }
        Ok(())
    }

    fn step_of(&self, position: Position) -> usize {
        let is_earlier = |step: &Step| step.blocks.end <= position.block();
        self.steps.partition_point(is_earlier)
    }
}
