//! What indexing Base costs in calls, bytes and disk, by its figures of November 2026.

use std::time::Duration;

use super::block_times::PROBES;
use super::landmarks::TRANSFERS_A_REQUEST;
use crate::util::time::DAY;

/// A job's requests share its headers.
pub const REQUESTS_A_JOB: u64 = 8;
/// The range of the one default endpoint that has history.
pub const USUAL_WIDTH: u64 = 1000;
/// Calls a second, until an endpoint has been timed.
pub const USUAL_PACE: f64 = 20.0;
/// With a longer poll, answers would come close to counting as stale.
pub const LONGEST_POLL: Duration = Duration::from_secs(120);
pub const BLOCKS_A_SECOND: u64 = 5;
pub const TRANSFERS_A_BLOCK: u64 = 11;
/// This includes the authorization log that one transfer in twenty has.
const JSON_BYTES_A_TRANSFER: u64 = 667;
const DISK_BYTES_A_TRANSFER: u64 = 80;
/// A header, and a share of the audit. The log requests come on top.
const CALLS_A_POLL: f64 = 1.3;
/// One header checks for a fork, and one gives the last block's hash and time.
pub(super) const HEADERS_A_JOB: u64 = 2;

pub const fn disk_bytes(blocks: u64) -> u64 {
    blocks * TRANSFERS_A_BLOCK * DISK_BYTES_A_TRANSFER
}

/// Before compression.
pub fn download_bytes(blocks: u64) -> u64 {
    blocks * TRANSFERS_A_BLOCK * JSON_BYTES_A_TRANSFER
}

/// From an endpoint that serves `widest` blocks a request. Each request repeats one block.
pub fn head_calls_a_day(poll: Duration, widest: u64) -> u64 {
    let blocks = poll.as_secs_f64() * BLOCKS_A_SECOND as f64;
    let requests = (blocks / widest.saturating_sub(1).max(1) as f64).ceil();
    (DAY as f64 / poll.as_secs_f64() * (CALLS_A_POLL + requests)) as u64
}

/// The shortest poll, in whole seconds, at which the head takes half of `calls_a_day`. Failing
/// that, the one at which it takes least, if that is nine tenths at most.
pub fn poll_within(calls_a_day: u64, widest: u64) -> Option<Duration> {
    let polls = || (1..=LONGEST_POLL.as_secs()).map(Duration::from_secs);
    let calls = |poll: &Duration| head_calls_a_day(*poll, widest);
    let cheapest = polls().min_by_key(calls);
    let cheapest = cheapest.filter(|poll| calls(poll) <= calls_a_day / 10 * 9);
    polls()
        .find(|poll| calls(poll) <= calls_a_day / 2)
        .or(cheapest)
}

#[derive(Clone, Copy)]
pub struct BackfillCalls {
    pub log_requests: u64,
    pub all: u64,
}

/// What decides the number of calls that some blocks take, apart from their transfers.
#[derive(Clone, Copy)]
pub struct RequestShape {
    /// The most blocks of one request.
    pub widest: u64,
    /// How many requests it takes to name every contract. It is over 1 under a cap on addresses.
    pub parts: u64,
    /// Block times that do not follow Base's schedule take more headers to establish.
    pub is_on_base_schedule: bool,
}

impl RequestShape {
    /// Base, from an endpoint with no cap on addresses.
    pub const fn plain(widest: u64) -> Self {
        Self {
            widest,
            parts: 1,
            is_on_base_schedule: true,
        }
    }
}

/// For every transfer of `blocks`.
pub fn backfill_calls(blocks: u64, shape: RequestShape, transfers_a_block: f64) -> BackfillCalls {
    let by_size = (TRANSFERS_A_REQUEST / transfers_a_block.max(1.0)) as u64;
    let job = by_size.min(shape.widest * REQUESTS_A_JOB).max(1);
    let requests = (job + 1).div_ceil(shape.widest.saturating_sub(1).max(1)) * shape.parts;
    let probes = if shape.is_on_base_schedule { 0 } else { PROBES };
    let jobs = blocks.div_ceil(job);
    BackfillCalls {
        log_requests: jobs * requests,
        all: jobs * (requests + HEADERS_A_JOB + probes),
    }
}

/// How often reading a typical seller by filter goes over its history. A request that is split
/// into parts counts once for each part.
#[derive(Clone, Copy)]
pub struct Passes {
    /// For the blocks' times and the schemes' logs, which all sellers share.
    pub times: u64,
    /// For the known transfers by which filtered answers are proven.
    pub samples: u64,
}

impl Passes {
    /// For what some addresses sent, and for what they received. These name only USDC.
    pub const SWEEP: u64 = 2;

    pub const fn with_parts(parts: u64) -> Self {
        Self {
            times: 2 * parts,
            samples: parts,
        }
    }

    /// The samples, a sweep for the seller, and a sweep for its buyers.
    pub const fn after_times(self) -> u64 {
        self.samples + 2 * Self::SWEEP
    }

    pub const fn all(self) -> u64 {
        self.times + self.after_times()
    }
}
