//! Runs a few jobs of a backfill and stores nothing, to measure what the whole will cost.
//!
//! Arithmetic alone would miss what only the chain and the endpoint can show: empty stretches that
//! must be proven empty, a cap on addresses, and block times that are off Base's schedule.

use std::time::Instant;

use futures_util::future::join_all;

use super::Inspector;
use crate::chain::BlockRange;
use crate::chain::rpc::in_background;
use crate::indexer::block_times::{self, Known, Times};
use crate::indexer::cost::{HEADERS_A_JOB, REQUESTS_A_JOB};
use crate::indexer::headers;
use crate::indexer::prove::{MOST_SCANNED_HEADERS, RangeReading};
use crate::indexer::width::Width;

/// If one job's block times take more headers than this, every block is taken to need its own.
const MOST_HEADERS_FOR_TIMES: usize = 100;

/// What the trial's jobs took together.
#[derive(Clone, Copy)]
pub struct Trial {
    blocks: u64,
    calls: u64,
    /// Without the waits that a budget caused.
    seconds: f64,
    /// Headers of empty stretches, of which a run reads only a limited number.
    headers_to_scan: u64,
}

impl Trial {
    pub fn calls_for(&self, blocks: u64) -> u64 {
        let scaled = |count: u64| (count as f64 * self.scale(blocks)).ceil() as u64;
        scaled(self.calls) + scaled(self.headers_to_scan).min(MOST_SCANNED_HEADERS)
    }

    /// If no budget holds the calls back.
    pub fn seconds_for(&self, blocks: u64) -> f64 {
        self.seconds * self.scale(blocks)
    }

    fn scale(&self, blocks: u64) -> f64 {
        blocks as f64 / self.blocks as f64
    }
}

impl Inspector {
    /// Runs `in_flight` jobs at once, spread evenly over `history`. `None` if any of them fails.
    pub async fn try_backfill(
        &self,
        history: BlockRange,
        head: u64,
        widest: u64,
        in_flight: u64,
    ) -> Option<Trial> {
        self.reader.learnt().width = Width::starting_at(widest);
        self.memory.forbid_header_scans();
        let budget = self.endpoint().budget();
        let jobs = if budget.is_slow() { 1 } else { in_flight };
        let part = (history.blocks() / jobs).max(1);
        let by_size = self.memory.landmarks().blocks_a_request();
        let job_blocks = by_size.min(widest * REQUESTS_A_JOB).min(part);
        let ranges = (0..jobs).filter_map(|job| {
            let middle = history.from + job * part + part / 2;
            let from = middle - job_blocks / 2;
            BlockRange::new(from, history.to.min(from + job_blocks - 1))
        });

        let (began, waited_before) = (Instant::now(), budget.time_waited());
        let (prover, calls_before) = (self.prover(head), budget.background_calls());
        let readings = in_background(join_all(ranges.map(|range| prover.read_all(range)))).await;
        let readings: Vec<RangeReading> = readings.into_iter().collect::<Result<_, _>>().ok()?;
        if readings.iter().any(|reading| !reading.failures.is_empty()) {
            return None;
        }
        let log_calls = budget.background_calls() - calls_before;
        let headers_a_job = self.headers_of_a_job(readings.first()?).await?;
        let waited = budget.time_waited() - waited_before;
        Some(Trial {
            blocks: readings.iter().map(|reading| reading.proven.blocks()).sum(),
            calls: log_calls + headers_a_job * readings.len() as u64,
            seconds: began.elapsed().saturating_sub(waited).as_secs_f64(),
            headers_to_scan: self.memory.headers_not_scanned(),
        })
    }

    /// How many headers a job takes for its blocks' times, and to tie it to the stored chain.
    async fn headers_of_a_job(&self, reading: &RangeReading) -> Option<u64> {
        let range = *reading.proven.ranges().first()?;
        let logged = reading.logged.values();
        let mut known: Known = logged
            .filter_map(|b| Some((b.id.number, b.time?)))
            .collect();
        known.extend(&reading.header_times);
        let mut headers_read = 0;
        while let Times::Need(blocks) = block_times::resolve(range, &known) {
            headers_read += blocks.len();
            if headers_read > MOST_HEADERS_FOR_TIMES {
                return Some(range.blocks() - known.range(range.from..=range.to).count() as u64);
            }
            let headers = headers::read(&self.rpc, &blocks).await.ok()?;
            known.extend(
                headers
                    .iter()
                    .map(|header| (header.number, header.timestamp)),
            );
        }
        Some(HEADERS_A_JOB + headers_read as u64)
    }
}
