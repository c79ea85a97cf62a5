//! Starts fetches for missing blocks, and acts on what they bring.

use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::{Goal, Indexer};
use crate::chain::rpc::in_background;
use crate::chain::{BlockRange, Quantity, RangeSet};
use crate::indexer::endpoint_pool::{Assignment, EndpointPool, Lane, Request};
use crate::indexer::fetch::{Fetched, Job};
use crate::indexer::fetch_error::FetchError;
use crate::indexer::prove::Memory;
use crate::indexer::reads::Reads;
use crate::indexer::write_queue::Task;
use crate::store::Chunk;
use crate::util::backoff::Backoff;

/// With its margin, this fits an endpoint's first request.
const FIRST_NEW_BLOCKS: u64 = 100;

type Finished = (Assignment, Result<Fetched, FetchError>);

/// The jobs that are running.
pub(super) struct Jobs {
    pub running: JoinSet<Finished>,
    claims: Vec<Assignment>,
    /// The claims that are still waiting for their logs.
    reading: Vec<BlockRange>,
    pub logs_read: (UnboundedSender<BlockRange>, UnboundedReceiver<BlockRange>),
    /// Holds back a lane's jobs while no endpoint serves headers.
    header_trouble: [Backoff; 2],
}

impl Jobs {
    pub fn new() -> Self {
        let backoff = || Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
        Self {
            running: JoinSet::new(),
            claims: Vec::new(),
            reading: Vec::new(),
            logs_read: unbounded_channel(),
            header_trouble: [backoff(), backoff()],
        }
    }

    pub fn is_empty(&self) -> bool {
        self.claims.is_empty()
    }

    pub fn has_one_in(&self, lane: Lane) -> bool {
        self.claims.iter().any(|claim| claim.lane == lane)
    }

    pub fn note_logs_read(&mut self, range: BlockRange) {
        self.reading.retain(|other| *other != range);
    }
}

/// Finds an endpoint for blocks that no other job has.
pub(super) struct Openings<'a> {
    held: RangeSet,
    pool: &'a EndpointPool,
    jobs: &'a Jobs,
    memory: &'a Memory,
}

impl<'a> Openings<'a> {
    pub fn new(held: RangeSet, pool: &'a EndpointPool, jobs: &'a Jobs, memory: &'a Memory) -> Self {
        Self {
            held,
            pool,
            jobs,
            memory,
        }
    }

    /// A job for every transfer of the newest of `blocks`.
    pub fn whole(&self, blocks: RangeSet, lane: Lane) -> Option<Assignment> {
        let most_blocks = self.memory.landmarks().blocks_a_request();
        self.assign(
            &blocks,
            Request {
                lane,
                is_filtered: false,
                most_blocks,
            },
        )
    }

    /// A job for their scheme logs, to which the caller may add addresses.
    pub fn filtered(&self, blocks: RangeSet, lane: Lane, most_blocks: u64) -> Option<Assignment> {
        let claim = self.assign(
            &blocks,
            Request {
                lane,
                is_filtered: true,
                most_blocks,
            },
        )?;
        Some(Assignment {
            reads: Reads::SchemeLogs,
            ..claim
        })
    }

    fn assign(&self, blocks: &RangeSet, request: Request) -> Option<Assignment> {
        if self.jobs.header_trouble[request.lane as usize].is_waiting() {
            return None;
        }
        self.pool
            .assign(&blocks.without(&self.held), request, &self.jobs.claims)
    }
}

impl Indexer {
    pub(super) fn start_jobs(&mut self) {
        let (Some(head), Some(trusted_block)) = (self.follower.head, self.follower.trusted_block)
        else {
            return;
        };
        while let Some(claim) = self.next_claim() {
            let is_at_head = claim.lane == Lane::Head && claim.range.to == head.number;
            let waits = is_at_head && self.goal == Goal::Follow && self.follower.expects_more();
            if waits {
                self.follower.waiting = Some(claim.range);
            }
            let job = Job {
                range: claim.range,
                reader: claim.reader.clone(),
                reads: claim.reads.clone(),
                dispute: claim.dispute,
                head,
                trusted_block,
                waits_for_next_log: waits,
                logs_read: self.jobs.logs_read.0.clone(),
                memory: self.memory.clone(),
                rpc: self.rpc.clone(),
                index: self.index.clone(),
            };
            self.jobs.reading.push(claim.range);
            self.jobs.claims.push(claim.clone());
            self.jobs.running.spawn(async move {
                let outcome = match claim.lane {
                    Lane::Head => job.run().await,
                    Lane::History => in_background(job.run()).await,
                };
                (claim, outcome)
            });
        }
        let has_read_all = self.jobs.is_empty() && !self.writes.is_behind();
        if self.goal == Goal::CatchUp && has_read_all && self.writes.ends_in_a_commit() {
            self.writes.send(Task::Flush);
        }
    }

    /// Newest first. New blocks get a place of their own, so a slow backfill never delays them.
    fn next_claim(&mut self) -> Option<Assignment> {
        if self.writes.is_behind() {
            return None;
        }
        let mut history = self.missing();
        let new = history.overlap(&RangeSet::from_iter([self.new_blocks()]));
        history.remove(self.new_blocks());
        // Two jobs past the trusted block could end on different forks.
        if !self.jobs.has_one_in(Lane::Head)
            && let Some(claim) = self.claim_in_scope(new, Lane::Head)
        {
            return Some(claim);
        }
        let limit = self.settings.requests_in_flight;
        if self.jobs.reading.len() >= limit || self.jobs.claims.len() >= 2 * limit {
            return None;
        }
        // Until a log has been seen, no wallet is known by which to check an empty answer.
        let knows_logs = self.memory.landmarks().density().is_some();
        if !knows_logs && (!self.jobs.reading.is_empty() || self.jobs.claims.len() >= 2) {
            return self
                .claim_untimed()
                .filter(|claim| claim.reads.is_filtered());
        }
        let must_backfill_wait = self.do_questions_come_first();
        let urgent = self
            .claim_dispute()
            .or_else(|| self.claim_schemes())
            .or_else(|| self.claim_small_gap(&history))
            .or_else(|| self.claim_untimed())
            .or_else(|| self.claim_for_questions());
        if urgent.is_some() || must_backfill_wait {
            return urgent;
        }
        self.claim_in_scope(history, Lane::History)
    }

    fn claim_dispute(&self) -> Option<Assignment> {
        let taken = self.taken();
        self.auditor.disputes.iter().find_map(|&dispute| {
            let claim = self.pool.assign_dispute(dispute, &self.jobs.claims);
            claim.filter(|claim| !taken.touches(claim.range))
        })
    }

    fn claim_schemes(&self) -> Option<Assignment> {
        let open = self.unread_schemes();
        self.openings().filtered(open, Lane::History, u64::MAX)
    }

    /// Blocks that are not stored: all of their transfers or, in watchlist scope, only some.
    fn claim_in_scope(&self, missing: RangeSet, lane: Lane) -> Option<Assignment> {
        match self.reads_everything() {
            true => self.openings().whole(missing, lane),
            false => self.claim_by_filter(missing, lane),
        }
    }

    /// The blocks after the trusted block. After a start or a jump, also the last few before it.
    pub(super) fn new_blocks(&self) -> BlockRange {
        let after_trusted_block = self
            .follower
            .trusted_block
            .map_or(0, |trusted_block| trusted_block.number + 1);
        BlockRange {
            from: match self.follower.has_read_head {
                true => after_trusted_block,
                false => after_trusted_block.saturating_sub(FIRST_NEW_BLOCKS),
            },
            to: Quantity::LARGEST,
        }
    }

    pub(super) fn openings(&self) -> Openings<'_> {
        Openings::new(self.held(), &self.pool, &self.jobs, &self.memory)
    }

    /// The blocks that no new job may have.
    pub(super) fn held(&self) -> RangeSet {
        let waiting = self.follower.waiting.into_iter().collect();
        self.taken()
            .joined(&waiting)
            .joined(&self.auditor.disputed())
    }

    /// The blocks that are being fetched or written.
    fn taken(&self) -> RangeSet {
        let fetching = self.jobs.claims.iter().map(|claim| claim.range);
        fetching
            .chain(self.writes.commits().map(|(range, _)| *range))
            .collect()
    }

    pub(super) fn abandon_jobs(&mut self) {
        self.jobs.running = JoinSet::new();
        self.jobs.claims.clear();
        self.jobs.reading.clear();
        self.auditor.running = JoinSet::new();
    }

    pub(super) fn on_finished(&mut self, (claim, outcome): Finished) -> Result<()> {
        self.jobs.reading.retain(|range| *range != claim.range);
        self.jobs.claims.retain(|other| other.range != claim.range);
        let is_sound = matches!(&outcome, Ok(fetched) if fetched.failures.is_empty());
        if claim.lane == Lane::Head {
            self.follower.has_read_head = true;
            self.follower.waiting.take_if(|_| !is_sound);
        }
        match outcome {
            Ok(fetched) => self.on_fetched(&claim, fetched),
            Err(FetchError::Store(error)) if !error.is_passing() => return Err(error.into()),
            Err(error) => {
                if let FetchError::Reorg(block) = error {
                    self.memory.forget(claim.range);
                    self.memory.forget(BlockRange::single(block.number));
                    self.follower.suspect = Some(block);
                    self.follower.next_look = Instant::now();
                }
                self.jobs.header_trouble[claim.lane as usize].fail(None);
                self.progress.last_error = Some(error.to_string());
            }
        }
        Ok(())
    }

    fn on_fetched(&mut self, claim: &Assignment, fetched: Fetched) {
        let head = self.follower.head.map_or(0, |head| head.number);
        self.pool
            .note(claim, &fetched, head.min(self.job_head(claim)));
        let blocks = fetched.chunks.iter().map(|c| c.range.blocks()).sum();
        for chunk in fetched.chunks {
            self.store(chunk, claim);
        }
        let is_for_a_question = self.reads_everything() && claim.reads.is_filtered();
        if claim.lane == Lane::History && blocks > 0 {
            let (calls, meter) = (
                self.pool.background_calls(),
                &mut self.progress.meters.backfill,
            );
            match is_for_a_question {
                true => meter.skip(calls),
                false => meter.record(blocks, calls),
            }
        }
        let discredited = self.pool.take_discredited();
        for &range in discredited.ranges() {
            self.forget(range);
        }
    }

    /// The head may have moved on since a job for the newest blocks began.
    fn job_head(&self, claim: &Assignment) -> u64 {
        match claim.lane {
            Lane::Head => claim.range.to,
            Lane::History => u64::MAX,
        }
    }

    fn store(&mut self, chunk: Chunk, claim: &Assignment) {
        // A job that began before the dispute did not have to settle it.
        if claim.dispute.is_none() && self.auditor.disputed().touches(chunk.range) {
            return;
        }
        let transfers = chunk.transfers.len();
        tracing::debug!(blocks = %chunk.range, transfers, "read");
        self.jobs.header_trouble[claim.lane as usize].succeed();
        self.progress.served(claim.lane);
        self.follower.note_stored(&chunk, claim.lane);
        self.auditor.disputes.retain(|d| Some(*d) != claim.dispute);
        self.watchlist
            .note_read((chunk.range, chunk.watched.clone()));
        self.writes.send(Task::Commit(chunk));
    }
}
