//! Works out the time of every block in a range from as few headers as it safely can.
//!
//! Times never fall, so blocks between two equal times need no header. Base's schedule is
//! accepted where every known time agrees with it. Any other steady pace must also predict a
//! spread of probes. What is left is halved, down to asking for each block.

use std::collections::BTreeMap;

use crate::chain::BlockRange;
use crate::chain::clock::{self, BASE_SCHEDULE, Run};

/// A range this short is asked for block by block.
const SHORT_RANGE: u64 = 12;
/// Over fewer blocks or seconds than these, an uneven pace could pass for a steady one.
const LEAST_PACED_BLOCKS: u64 = 128;
const LEAST_PACED_SECONDS: u64 = 16;
pub const PROBES: u64 = 12;
const MOST_BLOCKS_A_SECOND: u64 = 100;

/// Block number to time.
pub type Known = BTreeMap<u64, u64>;

#[derive(Debug, PartialEq)]
pub enum Times {
    Exact(Vec<Run>),
    /// Add these blocks' times and ask again.
    Need(Vec<u64>),
}

pub fn resolve(range: BlockRange, known: &Known) -> Times {
    let mut search = TimeSearch {
        known,
        runs: Vec::new(),
        needed: Vec::new(),
    };
    search.resolve(range);
    match search.needed.is_empty() {
        true => Times::Exact(search.runs),
        false => Times::Need(search.needed),
    }
}

struct TimeSearch<'a> {
    known: &'a Known,
    runs: Vec<Run>,
    needed: Vec<u64>,
}

impl TimeSearch<'_> {
    fn resolve(&mut self, range: BlockRange) {
        // Known times just outside the range bear out the schedule as well as its own ends do.
        let below = self.known.range(..=range.from).next_back();
        let above = self.known.range(range.to..).next();
        let around = below
            .zip(above)
            .map(|((&from, _), (&to, _))| BlockRange { from, to });
        if around.is_some_and(|around| self.fits(around, |n| clock::time_of(&BASE_SCHEDULE, n))) {
            let scheduled = BASE_SCHEDULE.iter().filter_map(|run| run.within(range));
            return scheduled.for_each(|run| self.accept(run));
        }
        if self.lacks([range.from, range.to]) {
            return;
        }
        let (first, last) = (self.known[&range.from], self.known[&range.to]);
        if first == last {
            return self.accept(Run::steady(range.from, range.to, first, 1, 0));
        }
        if range.blocks() <= SHORT_RANGE && self.lacks(range.from..=range.to) {
            return;
        }
        if range.blocks() < LEAST_PACED_BLOCKS || last < first + LEAST_PACED_SECONDS {
            return self.halve(range);
        }
        if self.lacks(probes(range)) {
            return;
        }
        let mut paces = candidates(range, first, last);
        paces.retain(|run| self.fits(range, |block| Some(run.time_of(block))));
        match paces.split_first() {
            None => self.halve(range),
            Some((&pace, rivals)) => match disputed_block(pace, rivals) {
                Some(block) => self.needed.push(block),
                None => self.accept(pace),
            },
        }
    }

    fn halve(&mut self, BlockRange { from, to }: BlockRange) {
        let middle = from.midpoint(to);
        self.resolve(BlockRange { from, to: middle });
        let from = middle + 1;
        self.resolve(BlockRange { from, to });
    }

    /// Notes which of `blocks` are unknown, and says whether any is.
    fn lacks(&mut self, blocks: impl IntoIterator<Item = u64>) -> bool {
        let before = self.needed.len();
        let unknown = |block: &u64| !self.known.contains_key(block);
        self.needed.extend(blocks.into_iter().filter(unknown));
        self.needed.len() > before
    }

    fn fits(&self, range: BlockRange, time_of: impl Fn(u64) -> Option<u64>) -> bool {
        let mut known = self.known.range(range.from..=range.to);
        known.all(|(&block, &time)| time_of(block) == Some(time))
    }

    fn accept(&mut self, run: Run) {
        let joined = self.runs.last().and_then(|last| last.joined(&run));
        if joined.is_some() {
            self.runs.pop();
        }
        self.runs.push(joined.unwrap_or(run));
    }
}

/// Blocks spread over the range, with offsets so that they do not all have the same position within
/// their second.
fn probes(range: BlockRange) -> impl Iterator<Item = u64> {
    let stride = (range.blocks() - PROBES) / (PROBES + 1);
    (1..=PROBES).map(move |probe| range.from + probe * stride + probe % 5)
}

/// Steady paces that might lead from the first time to the last.
fn candidates(range: BlockRange, first: u64, last: u64) -> Vec<Run> {
    let seconds = last.saturating_sub(first);
    let slow = Run::steady(
        range.from,
        range.to,
        first,
        1,
        seconds / (range.blocks() - 1),
    );
    let fast = (2..=MOST_BLOCKS_A_SECOND).flat_map(|step_blocks| {
        let run = Run::steady(range.from, range.to, first, step_blocks, 1);
        (0..step_blocks).map(move |phase| Run { phase, ..run })
    });
    let all = [slow].into_iter().chain(fast);
    all.filter(|run| run.time_of(range.to) == last).collect()
}

fn disputed_block(pace: Run, rivals: &[Run]) -> Option<u64> {
    rivals.iter().find_map(|rival| {
        let mut blocks = pace.blocks.from..=pace.blocks.to;
        blocks.find(|&block| rival.time_of(block) != pace.time_of(block))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Resolves `range` against the true times, and says how many headers that took.
    fn headers_needed(range: BlockRange, truth: impl Fn(u64) -> u64) -> usize {
        let mut known = Known::new();
        loop {
            match resolve(range, &known) {
                Times::Need(blocks) => known.extend(blocks.into_iter().map(|n| (n, truth(n)))),
                Times::Exact(runs) => {
                    for block in range.from..=range.to {
                        assert_eq!(clock::time_of(&runs, block), Some(truth(block)), "{block}");
                    }
                    return known.len();
                }
            }
        }
    }

    #[test]
    fn on_bases_schedule_only_the_first_and_last_header_are_needed() {
        let range = BlockRange::new(53_550_000, 53_559_999).unwrap();
        let truth = |block| clock::time_of(&BASE_SCHEDULE, block).unwrap();
        assert_eq!(headers_needed(range, truth), 2);
    }

    #[test]
    fn a_new_pace_is_learnt_from_a_few_headers() {
        let range = BlockRange::new(1003, 11_002).unwrap();
        assert!(headers_needed(range, |block| 5000 + block / 10) < 25);
        assert!(headers_needed(range, |block| 5000 + block * 12) < 25);
        let changing = |block: u64| 5000 + block.min(4321) / 5 + block.saturating_sub(4321) / 20;
        assert!(headers_needed(range, changing) < 400);
    }

    #[test]
    fn irregular_times_are_exact() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let mut times = vec![1000];
            for _ in 0..random.usize(0..300) {
                let step = [0, 0, 0, 1, 2, 4000][random.usize(..6)];
                times.push(times[times.len() - 1] + step);
            }
            let range = BlockRange::new(0, times.len() as u64 - 1).unwrap();
            assert!(headers_needed(range, |block| times[block as usize]) <= times.len());
        }
    }
}
