//! The blocks that one endpoint will not serve, found in few requests and given up for a while.
//!
//! A refused range is halved until one refused block is left. From there single blocks are
//! probed ever further down, and all between two refused probes counts as refused.

use std::time::Duration;

use crate::chain::{BlockRange, RangeSet};
use crate::util::backoff::Backoff;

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
    /// Its logs were left out with no error. A single empty block would pass for served, so the
    /// probes below it are as wide as any request.
    is_silent: bool,
}

impl Refusals {
    pub fn list(&self) -> &[Refused] {
        &self.refused
    }

    pub fn waiting(&self) -> impl Iterator<Item = BlockRange> {
        let waiting = self.refused.iter().filter(|r| r.retry.is_waiting());
        waiting.map(|refused| refused.range)
    }

    /// The newest part of `gap` that is worth asking for, up to `width` blocks.
    pub fn next_range(&self, gap: BlockRange, width: u64) -> Option<BlockRange> {
        let open = self.waiting().collect::<RangeSet>().gaps_in(gap);
        let open = *open.ranges().last()?;
        let is_above = |r: &&Refused| r.retry.is_waiting() && r.range.from == open.to + 1;
        if let Some(above) = self.refused.iter().find(is_above) {
            let depth = above.range.blocks().min(open.blocks().div_ceil(2));
            let probe = if above.is_silent { width } else { 1 };
            return Some(open.newest(depth.max(probe)).oldest(probe));
        }
        let width = match self.suspect.filter(|suspect| suspect.contains(open.to)) {
            Some(suspect) => width.min((open.to - suspect.from).div_ceil(2)),
            None => width,
        };
        Some(open.newest(width))
    }

    /// Whether some of `range` is given up for now.
    pub fn bars(&self, range: BlockRange) -> bool {
        self.waiting()
            .any(|refused| refused.overlap(range).is_some())
    }

    /// Some block of `range` is refused.
    pub fn refuse(&mut self, range: BlockRange, reason: String) {
        match range.blocks() {
            1 => self.give_up(range, reason, false),
            _ => self.suspect = Some(range),
        }
    }

    /// None of `range` can be had.
    pub fn refuse_all(&mut self, range: BlockRange, reason: String) {
        self.give_up(range, reason, true);
    }

    fn give_up(&mut self, mut range: BlockRange, reason: String, is_silent: bool) {
        let probed_from = |above: &BlockRange| {
            let depth = above.from.checked_sub(range.to);
            depth.is_some_and(|depth| depth <= above.blocks())
        };
        if let Some(above) = self.waiting().filter(probed_from).min() {
            range.to = above.to;
        }
        let mut retry = Backoff::new(FIRST_WAIT, LONGEST_WAIT);
        let mut rest = Vec::new();
        // Keep the count of failures, so that a range that stays refused is tried ever less often.
        for old in self
            .refused
            .extract_if(.., |old| old.range.overlap(range).is_some())
        {
            // What lies below stays refused, and named as such, until its turn comes.
            let below = range
                .from
                .checked_sub(1)
                .and_then(|to| BlockRange::new(old.range.from, to));
            retry = old.retry.clone();
            rest.extend(below.map(|range| Refused { range, ..old }));
        }
        retry.fail(None);
        self.refused.push(Refused {
            range,
            reason,
            retry,
            is_silent,
        });
        self.refused.append(&mut rest);
    }

    pub fn served(&mut self, range: BlockRange) {
        self.refused
            .retain(|old| old.range.overlap(range).is_none());
    }

    /// Drops what is no longer missing, as when another endpoint has served it.
    pub fn keep_only(&mut self, missing: &RangeSet) {
        self.refused
            .retain(|refused| missing.touches(refused.range));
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
