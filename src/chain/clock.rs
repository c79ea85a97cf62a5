//! Block times, as runs of blocks that were made at a steady pace.

use super::BlockRange;

/// Block `n` has the time `time + (n - blocks.from + phase) / step_blocks * step_seconds`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub blocks: BlockRange,
    pub time: u64,
    pub step_blocks: u64,
    pub step_seconds: u64,
    /// When several blocks share each timestamp, how many of those that share the run's first
    /// timestamp come before the run.
    pub phase: u64,
}

/// The last block that Base made two seconds after its parent.
const DENIM: u64 = 53_556_127;

/// Base's published block times. They are used only between two headers that agree with them.
pub const BASE_SCHEDULE: [Run; 2] = [
    Run::steady(0, DENIM - 1, 1_686_789_347, 1, 2),
    Run::steady(DENIM, super::Quantity::LARGEST, 1_793_901_601, 5, 1),
];

impl Run {
    pub const fn steady(
        from: u64,
        to: u64,
        time: u64,
        step_blocks: u64,
        step_seconds: u64,
    ) -> Self {
        Self {
            blocks: BlockRange { from, to },
            time,
            step_blocks,
            step_seconds,
            phase: 0,
        }
    }

    /// The block's timestamp. It extrapolates past the run's end, but not before its start.
    pub fn time_of(&self, block: u64) -> u64 {
        let steps = (block.saturating_sub(self.blocks.from) + self.phase) / self.step_blocks;
        self.time
            .saturating_add(steps.saturating_mul(self.step_seconds))
    }

    pub fn first_block_after(&self, time: u64) -> Option<u64> {
        let Some(elapsed) = time.checked_sub(self.time) else {
            return Some(self.blocks.from);
        };
        let steps = elapsed.checked_div(self.step_seconds)? + 1;
        let block = self.blocks.from + steps * self.step_blocks - self.phase;
        self.blocks.contains(block).then_some(block)
    }

    /// The part of the run that lies in `range`.
    pub fn within(&self, range: BlockRange) -> Option<Self> {
        let blocks = self.blocks.overlap(range)?;
        Some(Self {
            blocks,
            time: self.time_of(blocks.from),
            phase: (blocks.from - self.blocks.from + self.phase) % self.step_blocks,
            ..*self
        })
    }

    /// Merges this run with `next`, if `next` starts right after it and keeps the same pace.
    pub fn joined(&self, next: &Self) -> Option<Self> {
        let blocks = BlockRange {
            from: self.blocks.from,
            to: next.blocks.to,
        };
        let both = Self { blocks, ..*self };
        let adjacent = self.blocks.to + 1 == next.blocks.from;
        (adjacent && both.within(next.blocks) == Some(*next)).then_some(both)
    }
}

pub fn is_on_base_schedule(block: u64, time: u64) -> bool {
    time_of(&BASE_SCHEDULE, block) == Some(time)
}

/// The first block that Base's schedule dates after `time`.
pub fn first_scheduled_after(time: u64) -> Option<u64> {
    BASE_SCHEDULE
        .iter()
        .find_map(|run| run.first_block_after(time))
}

/// The timestamp of `block`, if one of `runs` contains it. `runs` must be in ascending order.
pub fn time_of(runs: &[Run], block: u64) -> Option<u64> {
    let run = runs.get(runs.partition_point(|run| run.blocks.to < block))?;
    run.blocks.contains(block).then(|| run.time_of(block))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base_changes_pace_at_denim() {
        let times = [DENIM - 1, DENIM, DENIM + 4, DENIM + 5].map(|n| time_of(&BASE_SCHEDULE, n));
        let expected = [1_793_901_599, 1_793_901_601, 1_793_901_601, 1_793_901_602];
        assert_eq!(times, expected.map(Some));
    }

    #[test]
    fn splitting_and_joining_runs_keeps_every_block_time() {
        let run = Run::steady(100, 199, 1000, 5, 1);
        let low = run.within(BlockRange { from: 0, to: 132 }).unwrap();
        let high = run.within(BlockRange { from: 133, to: 999 }).unwrap();
        for block in 133..200 {
            assert_eq!(high.time_of(block), run.time_of(block));
        }
        assert_eq!(low.joined(&high), Some(run));
        assert_eq!(low.joined(&Run { phase: 0, ..high }), None);
        assert_eq!(high.first_block_after(1006), Some(135));
        assert_eq!(high.first_block_after(1019), None);
    }
}
