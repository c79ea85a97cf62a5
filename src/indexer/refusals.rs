//! The blocks that one endpoint will not serve, found in few requests and given up for a while.
//!
//! A refused range is halved until one refused block is left. From there single blocks are
//! probed ever further down, and all between two refused probes counts as refused.

use std::time::Duration;

use crate::chain::rpc::Backoff;
use crate::chain::{BlockRange, RangeSet};

const FIRST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Refusals {
    refused: Vec<Refused>,
    /// The latest wide range that was refused. Some block in it is the cause.
    suspect: Option<BlockRange>,
}

pub struct Refused {
    pub range: BlockRange,
    pub reason: String,
    retry: Backoff,
}

impl Refusals {
    pub fn list(&self) -> &[Refused] {
        &self.refused
    }

    fn waiting(&self) -> impl Iterator<Item = BlockRange> {
        let waiting = self.refused.iter().filter(|r| r.retry.is_waiting());
        waiting.map(|refused| refused.range)
    }

    /// The newest part of `gap` that is worth asking for, up to `width` blocks.
    pub fn next_range(&self, gap: BlockRange, width: u64) -> Option<BlockRange> {
        let open = self.waiting().collect::<RangeSet>().gaps_in(gap);
        let open = *open.ranges().last()?;
        if let Some(above) = self.waiting().find(|range| range.from == open.to + 1) {
            let depth = above.blocks().min(open.blocks().div_ceil(2));
            return Some(BlockRange::single(open.newest(depth).from));
        }
        let width = match self.suspect.filter(|suspect| suspect.contains(open.to)) {
            Some(suspect) => width.min((open.to - suspect.from).div_ceil(2)),
            None => width,
        };
        Some(open.newest(width))
    }

    pub fn refuse(&mut self, mut range: BlockRange, reason: String) {
        if range.blocks() > 1 {
            self.suspect = Some(range);
            return;
        }
        let probed_from = |above: &BlockRange| {
            let depth = above.from.checked_sub(range.from);
            depth.is_some_and(|depth| depth <= above.blocks())
        };
        if let Some(above) = self.waiting().filter(probed_from).min() {
            range.to = above.to;
        }
        let mut retry = Backoff::new(FIRST_WAIT, LONGEST_WAIT);
        // Keep the count of failures, so that a range that stays refused is tried ever less often.
        for old in self
            .refused
            .extract_if(.., |old| old.range.overlap(range).is_some())
        {
            retry = old.retry;
        }
        retry.fail(None);
        self.refused.push(Refused {
            range,
            reason,
            retry,
        });
    }

    pub fn served(&mut self, range: BlockRange) {
        self.refused
            .retain(|old| old.range.overlap(range).is_none());
    }

    /// Drops what is no longer missing, as when another endpoint has served it.
    pub fn keep_only(&mut self, missing: &RangeSet) {
        let is_missing = |range: BlockRange| {
            let mut gaps = missing.ranges().iter();
            gaps.any(|gap| gap.overlap(range).is_some())
        };
        self.refused.retain(|refused| is_missing(refused.range));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads all that it can of a million blocks; gives what is left and the refusals met.
    fn read_around(hole: BlockRange) -> (RangeSet, u32) {
        let mut missing = RangeSet::from_iter(BlockRange::new(0, 999_999));
        let (mut refusals, mut count) = (Refusals::default(), 0);
        let next = |missing: &RangeSet, refusals: &Refusals| {
            let mut gaps = missing.ranges().iter().rev();
            gaps.find_map(|gap| refusals.next_range(*gap, 2000))
        };
        while let Some(range) = next(&missing, &refusals) {
            if range.overlap(hole).is_some() {
                refusals.refuse(range, String::new());
                count += 1;
            } else {
                missing.remove(range);
            }
        }
        (missing, count)
    }

    #[test]
    fn exactly_the_refused_blocks_stay_unread() {
        for (from, to) in [(0, 654_321), (500_000, 500_000), (123_456, 345_678)] {
            let hole = BlockRange { from, to };
            let (missing, refusals) = read_around(hole);
            assert_eq!(missing.ranges(), [hole]);
            assert!(refusals < 70, "{refusals}");
        }
    }
}
