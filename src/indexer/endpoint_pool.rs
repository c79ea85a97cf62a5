//! Decides which endpoint is asked for which blocks, and reacts to what it answers.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::activity::{EndpointState, RefusedRange};
use super::audit::Dispute;
use super::cost::{self, Passes, REQUESTS_A_JOB, RequestShape};
use super::fetch::Fetched;
use super::log_reader::LogReader;
use super::prove::RangeFailure;
use super::reads::Reads;
use super::refusals::Refusals;
use crate::chain::rpc::{Fault, Period, Rpc, RpcError};
use crate::chain::{self, BlockRange, RangeSet};
use crate::store::contracts::Contracts;
use crate::util::backoff::Backoff;

/// Filtered answers are small, so more of them can share one job's headers.
const WIDTHS_A_FILTERED_JOB: u64 = 32;
const BEHIND_PAUSE: Duration = Duration::from_millis(500);
/// After this many short answers in a row, a node is not just a few blocks behind.
const FAR_BEHIND: u32 = 8;
/// After this many failures in a row, an endpoint is not counted on for any block.
const HOPELESS: u32 = 3;
/// A job with less of the budget left could not finish.
const CALLS_A_JOB: u64 = 4;

pub struct EndpointPool {
    members: Vec<PooledEndpoint>,
}

struct PooledEndpoint {
    reader: Arc<LogReader>,
    /// By [`Lane`], so that trouble with old blocks never holds up new ones.
    lanes: [LaneHealth; 2],
    refusals: Refusals,
    /// Ranges that it lacked because it lags, each with the time at which to ask again.
    paused: Vec<(BlockRange, Instant)>,
    /// Blocks for which it returned no logs, and whose emptiness was checked only by sampling.
    sampled: RangeSet,
    last_error: Option<RpcError>,
}

struct LaneHealth {
    rest: Backoff,
    failures_in_a_row: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    /// Blocks after all that is stored.
    Head,
    History,
}

/// The kind of job that blocks are wanted for.
#[derive(Clone, Copy)]
pub struct JobKind {
    pub lane: Lane,
    pub is_filtered: bool,
    pub most_blocks: u64,
}

/// A range, and the endpoint that is to read it.
#[derive(Clone)]
pub struct Assignment {
    pub member: usize,
    pub reader: Arc<LogReader>,
    pub range: BlockRange,
    pub lane: Lane,
    pub reads: Reads,
    pub dispute: Option<Dispute>,
}

impl EndpointPool {
    pub fn new(rpc: &Rpc, chunk_blocks: u64, contracts: &Arc<Contracts>) -> Self {
        let health = || LaneHealth {
            rest: Backoff::new(Duration::from_millis(100), Duration::from_secs(20)),
            failures_in_a_row: 0,
        };
        let members = rpc.endpoints().map(|endpoint| PooledEndpoint {
            reader: LogReader::new(endpoint.clone(), chunk_blocks, contracts.clone()).into(),
            lanes: [health(), health()],
            refusals: Refusals::default(),
            paused: Vec::new(),
            sampled: RangeSet::default(),
            last_error: None,
        });
        Self {
            members: members.collect(),
        }
    }

    pub fn readers(&self) -> Vec<Arc<LogReader>> {
        let readers = self.members.iter().map(|member| member.reader.clone());
        readers.collect()
    }

    /// The newest blocks of `open` that some endpoint can be asked for now.
    pub fn assign(
        &self,
        open: &RangeSet,
        request: JobKind,
        claims: &[Assignment],
    ) -> Option<Assignment> {
        open.ranges().iter().rev().find_map(|&gap| {
            let mut free = self.free(request.lane, claims);
            free.find_map(|(index, member)| {
                let blocks = member.job_blocks(request);
                let may_lag = member.lanes[Lane::Head as usize].failures_in_a_row > 0;
                let range = match request.lane {
                    Lane::Head if may_lag => member.oldest_range(gap, blocks)?,
                    _ => member.next_range(gap, blocks)?,
                };
                Some(member.assignment(index, range, request.lane))
            })
        })
    }

    /// An endpoint for all of a disputed range at once.
    pub fn assign_dispute(&self, dispute: Dispute, claims: &[Assignment]) -> Option<Assignment> {
        let mut free = self.free(Lane::History, claims);
        let (index, member) = free.find(|(_, member)| !member.refusals.bars(dispute.blocks))?;
        Some(Assignment {
            dispute: Some(dispute),
            ..member.assignment(index, dispute.blocks, Lane::History)
        })
    }

    /// An endpoint that is failing or slow gets one job at a time.
    fn free(
        &self,
        lane: Lane,
        claims: &[Assignment],
    ) -> impl Iterator<Item = (usize, &PooledEndpoint)> {
        let members = self.members.iter().enumerate();
        members.filter(move |(index, member)| {
            let is_busy = claims.iter().any(|c| c.member == *index && c.lane == lane);
            let is_failing = member.lanes[lane as usize].failures_in_a_row > 0;
            let takes_one = is_failing || member.reader.endpoint.budget().is_slow();
            !(member.is_resting(lane) || takes_one && is_busy)
        })
    }

    pub fn note(&mut self, asked: &Assignment, fetched: &Fetched, head: u64) {
        // The head may have moved on since a job for the newest blocks began.
        let head = match asked.lane {
            Lane::Head => head.min(asked.range.to),
            Lane::History => head,
        };
        let member = &mut self.members[asked.member];
        for chunk in &fetched.chunks {
            member.refusals.served(chunk.range);
        }
        member.sampled.insert_all(&fetched.sampled);
        if !fetched.chunks.is_empty() {
            let health = &mut member.lanes[asked.lane as usize];
            health.rest.succeed();
            health.failures_in_a_row = 0;
        }
        for failure in &fetched.failures {
            member.failed(asked, failure, head);
        }
    }

    /// The blocks that were accepted as empty by sampling, from endpoints that have since been
    /// caught omitting old logs.
    pub fn take_discredited(&mut self) -> RangeSet {
        let mut discredited = RangeSet::default();
        for member in &mut self.members {
            if member.reader.learnt().omits_history {
                discredited.insert_all(&std::mem::take(&mut member.sampled));
            }
        }
        discredited
    }

    pub fn keep_only(&mut self, missing: &RangeSet) {
        for member in &mut self.members {
            member.refusals.keep_only(missing);
            member.paused.retain(|(_, until)| *until > Instant::now());
        }
    }

    /// What each endpoint that is failing said last, or why it is not asked.
    pub fn errors(&self) -> Vec<String> {
        let describe = |member: &PooledEndpoint| {
            let host = member.reader.endpoint.host();
            Some(format!("{host}: {}", member.current_error()?))
        };
        self.members.iter().filter_map(describe).collect()
    }

    pub fn states(&self) -> Vec<EndpointState> {
        let state = |member: &PooledEndpoint| {
            let blocks_per_request = member.reader.learnt().width.blocks();
            let (allowance, now) = (member.reader.endpoint.budget().allowance(), chain::now());
            EndpointState {
                host: member.reader.endpoint.host(),
                blocks_per_request,
                calls_today: allowance.used(Period::Day, now),
                calls_this_month: allowance.used(Period::Month, now),
                error: member.current_error(),
            }
        };
        self.members.iter().map(state).collect()
    }

    /// Whether every endpoint failed its last job of this lane, or cannot be asked at all.
    pub fn is_failing(&self, lane: Lane) -> bool {
        self.members.iter().all(|member| {
            let has_failed = member.lanes[lane as usize].failures_in_a_row > 0;
            has_failed || member.is_on_wrong_chain() || member.budget_refusal(lane).is_some()
        })
    }

    pub fn waits_for_a_budget(&self) -> bool {
        let mut members = self.members.iter();
        members.any(|member| member.budget_refusal(Lane::History).is_some())
    }

    pub fn background_calls(&self) -> u64 {
        let budgets = self.members.iter().map(|m| m.reader.endpoint.budget());
        budgets.map(|budget| budget.background_calls()).sum()
    }

    /// How long this many calls for old blocks take at `pace`, within the best budget on offer.
    pub fn seconds_for(&self, calls: u64, pace: f64) -> Option<u64> {
        let allowances = self
            .serving_history()
            .map(|m| m.reader.endpoint.budget().allowance());
        let each =
            allowances.filter_map(|allowance| allowance.seconds_for(calls, pace, chain::now()));
        each.min()
    }

    /// How the first endpoint with history has to be asked, as far as that is known.
    pub fn history_shape(&self) -> RequestShape {
        let Some(member) = self.serving_history().next() else {
            return RequestShape::plain(cost::USUAL_WIDTH);
        };
        let parts = member.reader.emitter_groups().len().max(1) as u64;
        let learnt = member.reader.learnt();
        let cap = learnt.filtered_width.cap().or(learnt.width.cap());
        let widest = cap.unwrap_or(learnt.width.blocks().max(cost::USUAL_WIDTH));
        RequestShape {
            parts,
            ..RequestShape::plain(widest)
        }
    }

    pub fn passes(&self) -> Passes {
        Passes::with_parts(self.history_shape().parts)
    }

    /// The endpoints that are not known to refuse old blocks or, if all are, every endpoint.
    fn serving_history(&self) -> impl Iterator<Item = &PooledEndpoint> {
        let serves = |member: &PooledEndpoint| {
            let failures = member.lanes[Lane::History as usize].failures_in_a_row;
            member.refusals.list().is_empty() && failures < HOPELESS && !member.is_on_wrong_chain()
        };
        let has_any = self.members.iter().any(serves);
        self.members
            .iter()
            .filter(move |member| !has_any || serves(member))
    }

    /// Has each budget keep what the head needs, which is more where requests must be narrow.
    pub fn keep_calls_for_head(&self, poll: Duration) {
        for member in &self.members {
            let widest = member.reader.learnt().width.cap().unwrap_or(u64::MAX);
            let budget = member.reader.endpoint.budget();
            budget.keep_for_head(cost::head_calls_a_day(poll, widest));
        }
    }

    pub fn refused(&self, missing: &RangeSet) -> Vec<RefusedRange> {
        let mut ranges = Vec::new();
        for member in &self.members {
            for refused in member.refusals.list() {
                let gaps = missing.ranges().iter();
                let parts = gaps.filter_map(|gap| gap.overlap(refused.range));
                ranges.extend(parts.map(|range| RefusedRange {
                    range,
                    host: member.reader.endpoint.host(),
                    reason: refused.reason.clone(),
                }));
            }
        }
        ranges
    }

    /// The part of `missing` that some endpoint refuses, or has no budget for, and none may serve.
    pub fn unserved(&self, missing: &RangeSet) -> RangeSet {
        let (mut unserved, mut has_cause) = (missing.clone(), false);
        for member in &self.members {
            let refused = member.refusals.list().iter().map(|refused| refused.range);
            let refused: RangeSet = refused.collect();
            let is_failing = member.lanes[Lane::History as usize].failures_in_a_row >= HOPELESS;
            if member.budget_refusal(Lane::History).is_some() {
                has_cause = true;
            } else if refused.blocks() > 0 || !(is_failing || member.is_on_wrong_chain()) {
                (unserved, has_cause) = (unserved.overlap(&refused), true);
            }
        }
        match has_cause {
            true => unserved,
            false => RangeSet::default(),
        }
    }
}

impl PooledEndpoint {
    fn assignment(&self, member: usize, range: BlockRange, lane: Lane) -> Assignment {
        Assignment {
            member,
            reader: self.reader.clone(),
            range,
            lane,
            reads: Reads::Everything,
            dispute: None,
        }
    }

    fn job_blocks(&self, request: JobKind) -> u64 {
        let learnt = self.reader.learnt();
        request.most_blocks.min(match request.is_filtered {
            true => learnt.filtered_width.blocks() * WIDTHS_A_FILTERED_JOB,
            false => learnt.width.blocks() * REQUESTS_A_JOB,
        })
    }

    fn budget_refusal(&self, lane: Lane) -> Option<String> {
        let budget = self.reader.endpoint.budget();
        budget.refusal(CALLS_A_JOB, lane == Lane::History)
    }

    fn current_error(&self) -> Option<String> {
        let is_failing = self.lanes.iter().any(|lane| lane.failures_in_a_row > 0);
        let is_current = is_failing || !self.refusals.list().is_empty();
        let last = self.last_error.as_ref().filter(|_| is_current);
        let budget = self.budget_refusal(Lane::History);
        budget.or_else(|| last.map(|error| error.message.clone()))
    }

    fn is_on_wrong_chain(&self) -> bool {
        let fault = self.last_error.as_ref().map(|error| &error.fault);
        fault == Some(&Fault::WrongChain)
    }

    fn is_resting(&self, lane: Lane) -> bool {
        self.lanes[lane as usize].rest.is_waiting()
            || self.is_on_wrong_chain()
            || self.budget_refusal(lane).is_some()
    }

    fn not_paused(&self, gap: BlockRange) -> RangeSet {
        let paused = self.paused.iter();
        let paused = paused.filter(|(_, until)| *until > Instant::now());
        let paused: RangeSet = paused.map(|(range, _)| *range).collect();
        paused.gaps_in(gap)
    }

    /// An endpoint that lags never has the newest blocks. Asking for those first, as they keep
    /// coming, would leave no turn for the older ones that it does have.
    fn oldest_range(&self, gap: BlockRange, blocks: u64) -> Option<BlockRange> {
        let open = self
            .not_paused(gap)
            .without(&self.refusals.waiting().collect());
        Some(open.ranges().first()?.oldest(blocks))
    }

    fn next_range(&self, gap: BlockRange, blocks: u64) -> Option<BlockRange> {
        let open = self.not_paused(gap);
        let mut parts = open.ranges().iter().rev();
        parts.find_map(|&part| self.refusals.next_range(part, blocks))
    }

    fn failed(&mut self, asked: &Assignment, failure: &RangeFailure, head: u64) {
        let RangeFailure { blocks, error, .. } = failure;
        let last_fault = self.last_error.as_ref().map(|last| &last.fault);
        let may_lag = blocks.to >= head && asked.dispute.is_none();
        let is_routine = match error.fault {
            Fault::TooWide { .. } | Fault::Behind => true,
            Fault::Incomplete => may_lag,
            _ => false,
        };
        match is_routine || last_fault == Some(&error.fault) {
            true => tracing::debug!(%blocks, %error, "a log request failed"),
            false => tracing::warn!(%blocks, %error, "a log request failed"),
        }
        self.lanes[asked.lane as usize].failures_in_a_row += 1;
        self.react(asked, failure, may_lag);
        if error.retry_after.is_some() {
            let lanes = self.lanes.iter_mut();
            lanes.for_each(|lane| lane.rest.fail(error.retry_after));
        }
        self.last_error = Some(error.clone());
    }

    fn react(&mut self, asked: &Assignment, failure: &RangeFailure, may_lag: bool) {
        let (blocks, error) = (failure.blocks, &failure.error);
        let failures = self.lanes[asked.lane as usize].failures_in_a_row;
        let mut rests = false;
        match error.fault {
            Fault::Incomplete if may_lag && failures < FAR_BEHIND => self.pause(blocks),
            Fault::Incomplete => self.refusals.refuse_all(blocks, error.message.clone()),
            Fault::BadBlock(block) => {
                let block = BlockRange::single(block.clamp(blocks.from, blocks.to));
                self.refusals.refuse(block, error.message.clone());
            }
            Fault::Behind | Fault::Pruned if asked.dispute.is_some() => {
                self.refusals.refuse_all(blocks, error.message.clone());
            }
            Fault::Behind if failures < FAR_BEHIND => {
                self.pause(blocks.newest(blocks.blocks().div_ceil(2)));
            }
            Fault::Behind | Fault::Pruned => self.refusals.refuse(blocks, error.message.clone()),
            Fault::TooWide { hint } => self.narrow(failure, hint),
            // An unrecognised error is most often a cap on the range, so narrow the request before
            // backing off.
            Fault::Unknown | Fault::Reverted(_) if failure.width > 1 => self.narrow(failure, None),
            Fault::Transient if failures == 1 => rests = true,
            Fault::Transient | Fault::Timeout | Fault::Unknown | Fault::Reverted(_) => {
                // Each hang costs a whole timeout, so go back to a width that has worked.
                let worked = self
                    .reader
                    .learnt()
                    .widest_with_logs
                    .max(super::width::FIRST_WIDTH);
                self.narrow(failure, Some(worked.min(failure.width / 4)));
                rests = true;
            }
            Fault::RateLimited
            | Fault::OverBudget
            | Fault::Unavailable
            | Fault::WrongChain
            | Fault::BatchTooLarge
            | Fault::TooManyAddresses
            | Fault::TooManyTopics => rests = true,
        }
        if rests {
            self.lanes[asked.lane as usize].rest.fail(None);
        }
        // When the head is rate-limited, the backfill backs off too. The reverse does not hold.
        if error.fault == Fault::RateLimited && asked.lane == Lane::Head {
            self.lanes[Lane::History as usize].rest.fail(None);
        }
    }

    fn pause(&mut self, blocks: BlockRange) {
        self.paused.push((blocks, Instant::now() + BEHIND_PAUSE));
    }

    /// A single block cannot be narrowed, so it is given up for now.
    fn narrow(&mut self, failure: &RangeFailure, hint: Option<u64>) {
        let mut learnt = self.reader.learnt();
        match (failure.width, failure.is_filtered) {
            (1, _) => {
                let block = BlockRange::single(failure.blocks.from);
                self.refusals.refuse(block, failure.error.message.clone());
            }
            (blocks, true) => learnt.filtered_width.refused(blocks, hint),
            (blocks, false) => learnt.width.refused(blocks, hint),
        }
    }
}
