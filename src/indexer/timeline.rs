//! Turns a time into a block, by the times that are stored.

use crate::chain::clock;
use crate::store::{Snapshot, StoreError};

/// A block and its time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub block: u64,
    pub time: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boundary {
    Exact(u64),
    /// An estimate: it lies in a gap between blocks that were read. The block itself is unread.
    InGap(u64),
    /// An estimate: it lies before everything that was read.
    BeforeAll(u64),
}

impl Boundary {
    pub fn block(self) -> u64 {
        match self {
            Self::Exact(block) | Self::InGap(block) | Self::BeforeAll(block) => block,
        }
    }
}

/// The first block whose time is after `time`. `tip` is any block that is later than that.
pub fn first_block_after(index: &Snapshot, time: u64, tip: Moment) -> Result<Boundary, StoreError> {
    let (before, after) = index.runs_around(time)?;
    let next = after.map_or(tip, |run| Moment {
        block: run.blocks.from,
        time: run.time,
    });
    let Some(before) = before else {
        let first_block = index.first_block()?;
        if next.block <= first_block {
            return Ok(Boundary::Exact(next.block));
        }
        let estimate = extrapolate(next, tip, time).clamp(first_block, next.block - 1);
        return Ok(Boundary::BeforeAll(estimate));
    };
    if let Some(block) = before.first_block_after(time) {
        return Ok(Boundary::Exact(block));
    }
    let last = Moment {
        block: before.blocks.to,
        time: before.time_of(before.blocks.to),
    };
    if next.block <= last.block + 1 {
        return Ok(Boundary::Exact(last.block + 1));
    }
    let estimate = extrapolate(next, last, time).clamp(last.block + 1, next.block - 1);
    Ok(Boundary::InGap(estimate))
}

/// Goes back from `known` to `time`: by Base's schedule if that holds, else at the pace to `other`.
fn extrapolate(known: Moment, other: Moment, time: u64) -> u64 {
    if clock::is_on_base_schedule(known.block, known.time) {
        return clock::first_scheduled_after(time).unwrap_or(0);
    }
    let blocks = u128::from(known.block.abs_diff(other.block).max(1));
    let seconds = u128::from(known.time.abs_diff(other.time).max(1));
    let back = u128::from(known.time.saturating_sub(time)) * blocks / seconds;
    known
        .block
        .saturating_sub(back.try_into().unwrap_or(u64::MAX))
}
