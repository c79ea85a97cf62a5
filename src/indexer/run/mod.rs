//! The indexer's loop. It makes every decision, while fetches, head checks and writes run as tasks.
//! Each part keeps its own state, and the loop passes on what one part's results mean for another.

mod auditor;
mod backlog;
mod channel_lookups;
mod follower;
mod jobs;
mod progress;
mod scheduler;
mod setup;
mod time_left;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use self::auditor::Auditor;
use self::backlog::Backlog;
use self::channel_lookups::ChannelLookups;
use self::follower::{ChainEvent, Follower, HeadReport};
use self::jobs::{FinishedJob, Jobs};
use self::progress::{IndexerView, ProgressReporter};
use self::scheduler::Scheduler;
pub use self::setup::Goal;
use self::setup::Setup;
use self::writes::Writes;
use super::activity::Activity;
use super::audit::AuditFinding;
use super::endpoint_pool::{Assignment, EndpointPool, Lane};
use super::fetch::Fetched;
use super::fetch_error::ReadError;
use super::watch::{ListQuestions, ReadPlan, Watchlist};
use super::write_queue::{BeforePruning, Report, Task, WriteQueue};
use crate::chain::BlockRange;
use crate::chain::rpc::Rpc;
use crate::config::Config;
use crate::db::Writing;
use crate::store::contracts::Contracts;
use crate::store::sales::ChannelLookup;
use crate::store::{Index, Interrupt, Writer};

/// The loop runs at least this often, to notice timers and backoffs that have run out.
const TICK: Duration = Duration::from_millis(50);

pub struct Indexer {
    setup: Setup,
    follower: Follower,
    jobs: Jobs,
    watchlist: Watchlist,
    auditor: Auditor,
    channel_lookups: ChannelLookups,
    writes: Writes,
    progress: ProgressReporter,
}

impl Indexer {
    /// Takes the index's lock, and fails at once if another process holds it.
    pub fn new(
        config: &Config,
        goal: Goal,
        rpc: Arc<Rpc>,
        index: Arc<Index>,
        list_questions: ListQuestions,
        before_pruning: BeforePruning,
    ) -> Result<Self> {
        let setup = Setup::new(config, goal, rpc, index);
        let contracts = Arc::new(Contracts::from(&config.contracts));
        let mut writer = Writer::open(setup.index.clone())?;
        writer.set_contracts(&contracts)?;
        let coverage = writer.coverage()?;
        let earlier = setup
            .index
            .read(&Interrupt::default(), Activity::saved_in)?;
        earlier.resume_calls(&setup.rpc);
        let pool = EndpointPool::new(&setup.rpc, setup.settings.chunk_blocks, &contracts);
        let queue = WriteQueue::start(writer, setup.disk.clone(), before_pruning)?;
        Ok(Self {
            follower: Follower::new(setup.poll()),
            jobs: Jobs::new(pool),
            watchlist: Watchlist::new(list_questions, setup.poll(), &earlier.questions),
            auditor: Auditor::resuming(earlier.audit, earlier.disputes),
            channel_lookups: ChannelLookups::default(),
            writes: Writes::new(queue, coverage),
            progress: ProgressReporter::new(),
            setup,
        })
    }

    pub fn activity(&self) -> watch::Receiver<Activity> {
        self.progress.subscribe()
    }

    /// Ends when the goal is reached or `stop` fires, or with the reason that it cannot go on.
    pub async fn run(mut self, stop: CancellationToken) -> Result<()> {
        let outcome = stop.run_until_cancelled(self.work()).await;
        let error = outcome.as_ref().and_then(|outcome| outcome.as_ref().err());
        self.progress
            .save_last(error, &self.jobs.pool, &mut self.writes);
        let reached_goal = matches!(outcome, Some(Ok(())));
        self.jobs.running.abort_all();
        self.writes.queue.finish(!reached_goal).await;
        outcome.unwrap_or(Ok(()))
    }

    async fn work(&mut self) -> Result<()> {
        let mut tick = tokio::time::interval(TICK.min(self.setup.poll()));
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let coverage = &self.writes.coverage;
            let backlog = Backlog::of(&self.setup, &self.follower, &self.watchlist, coverage);
            let paused = self.reason_to_pause();

            self.follower
                .check_head_if_due(&self.setup, backlog.lacks_question_start);
            self.plan_if_due(&backlog);
            if self.setup.follows() {
                self.jobs.pool.keep_calls_for_head(self.setup.poll());
                self.audit_if_due();
            }
            if paused.is_none() {
                self.start_jobs(&backlog);
            }
            // Lookups wait for the backfill, which may yet find the log that opened a channel.
            if backlog.wanted.is_some() && self.is_idle() {
                self.channel_lookups.start_if_due(&self.setup);
            }
            self.publish_activity(&backlog, paused);
            if !self.setup.follows()
                && self.has_caught_up(&backlog)?
                && self.channel_lookups.are_done()
            {
                return Ok(());
            }

            tokio::select! {
                Some(report) = self.follower.running.join_next() => {
                    self.on_head_check(report.context("the head check stopped")?)?;
                }
                Some(job) = self.jobs.running.join_next() => {
                    self.on_finished_job(job.context("a fetch stopped")?)?;
                }
                Some(finding) = self.auditor.running.join_next() => {
                    self.on_audit_finding(finding.context("the audit stopped")??);
                }
                Some(lookups) = self.channel_lookups.running.join_next() => {
                    self.on_channel_lookups(lookups.context("the lookup of channels stopped")??);
                }
                Some(plan) = self.watchlist.planning.join_next() => {
                    self.on_plan(plan.context("planning stopped")??);
                }
                Some(range) = self.jobs.logs_read.1.recv() => self.jobs.note_logs_read(range),
                report = self.writes.queue.reports.recv() => self.on_writer_report(report)?,
                _ = tick.tick() => {}
            }
        }
    }

    fn reason_to_pause(&self) -> Option<String> {
        match self.setup.disk.has_room_for(Writing::Refetchable) {
            Err(low) => Some(format!("indexing is paused: {low}")),
            Ok(_) => self.writes.error.clone(),
        }
    }

    fn is_idle(&self) -> bool {
        self.jobs.is_empty() && self.writes.is_empty()
    }

    fn plan_if_due(&mut self, backlog: &Backlog) {
        let is_idle = !self.jobs.has_one_in(Lane::History) && !self.writes.has_commits();
        if let Some(wanted) = backlog.wanted_for_questions
            && self.watchlist.wants_a_plan(is_idle)
        {
            let unwritten = self.writes.commits().cloned().collect();
            let is_final = self.setup.reads_everything() && backlog.knows_question_start;
            let (index, passes) = (self.setup.index.clone(), self.jobs.pool.passes());
            self.watchlist
                .start_planning(index, wanted, is_final, passes, unwritten);
        }
    }

    fn audit_if_due(&mut self) {
        if let Some(trusted_block) = self.follower.trusted_block {
            let (pool, stored) = (&self.jobs.pool, &self.writes.coverage.timed);
            self.auditor
                .start_if_due(&self.setup, pool, stored, trusted_block);
        }
    }

    fn start_jobs(&mut self, backlog: &Backlog) {
        let scheduler = Scheduler {
            setup: &self.setup,
            backlog,
            auditor: &self.auditor,
            follower: &mut self.follower,
            watchlist: &mut self.watchlist,
            jobs: &mut self.jobs,
            writes: &mut self.writes,
        };
        scheduler.start_jobs();
    }

    fn publish_activity(&mut self, backlog: &Backlog, paused: Option<String>) {
        let to_read_again = backlog.unread_schemes.joined(&self.auditor.disputed());
        self.jobs
            .pool
            .keep_only(&backlog.left_to_read.joined(&to_read_again));
        let view = IndexerView {
            setup: &self.setup,
            backlog,
            follower: &self.follower,
            jobs: &self.jobs,
            watchlist: &self.watchlist,
            auditor: &self.auditor,
            writes: &self.writes,
        };
        self.progress.publish(&view, paused);
        self.progress.save_if_due(&mut self.writes);
    }

    /// True once every block is stored, and a later head check has found no reorg.
    fn has_caught_up(&mut self, backlog: &Backlog) -> Result<bool> {
        let pool = &self.jobs.pool;
        // Scheme logs that every endpoint refuses cost some answers, and not the whole sync.
        let refused = pool.unserved(&backlog.unread_schemes).blocks();
        let left = backlog.left_to_read.blocks() + backlog.unread_schemes.blocks() - refused;
        self.progress.fail_if_stalled(left, pool, &self.writes)?;

        let in_doubt = backlog.wanted.is_none() || self.follower.suspects_a_rollback();
        let is_planning = !self.watchlist.is_up_to_date() || backlog.lacks_question_start;
        if in_doubt || left > 0 || !self.is_idle() || is_planning {
            return Ok(false);
        }
        let is_confirmed = self
            .follower
            .confirm_since(self.progress.last_served, &self.setup);
        if is_confirmed && refused > 0 {
            let what = format!("the scheme logs of {refused} stored blocks");
            tracing::warn!("{}", self.progress.no_endpoint_serves(&what, pool));
        }
        Ok(is_confirmed)
    }

    fn on_head_check(&mut self, report: Result<HeadReport, ReadError>) -> Result<()> {
        let report = match report {
            Ok(report) => report,
            Err(error) => return self.follower.note_failed_check(error),
        };
        self.auditor.note_head_check();
        let is_reading_head = self.jobs.has_one_in(Lane::Head);
        for event in self
            .follower
            .accept(report, &self.setup, &self.writes, is_reading_head)
        {
            match event {
                ChainEvent::Reorg(blocks) => {
                    self.jobs.abandon();
                    self.auditor.abandon_round();
                    self.drop_blocks(blocks, Task::Forget);
                }
                ChainEvent::OtherFork(blocks) => self.drop_blocks(blocks, Task::Forget),
                ChainEvent::Expired(blocks) => self.drop_blocks(blocks, Task::Prune),
                ChainEvent::Genesis(block) => self.writes.send(Task::SetFirstBlock(block)),
                ChainEvent::QuestionStartFound => self.watchlist.start_over(),
            }
        }
        if self.writes.can_write() {
            self.writes.send(Task::Refresh);
        }
        Ok(())
    }

    fn on_finished_job(&mut self, (claim, outcome): FinishedJob) -> Result<()> {
        self.jobs.note_finished(&claim);
        if claim.lane == Lane::Head {
            let is_complete = matches!(&outcome, Ok(fetched) if fetched.failures.is_empty());
            self.follower.note_head_job(is_complete);
        }
        match outcome {
            Ok(fetched) => self.on_fetched(&claim, fetched),
            Err(ReadError::Store(error)) if !error.is_passing() => return Err(error.into()),
            Err(error) => {
                if let ReadError::Reorg(block) = error {
                    self.jobs.memory.forget(claim.range);
                    self.jobs.memory.forget(BlockRange::single(block.number));
                    self.follower.suspect_reorg_at(block);
                }
                self.jobs.header_backoff(claim.lane).fail(None);
                self.progress.last_error = Some(error.to_string());
            }
        }
        Ok(())
    }

    fn on_fetched(&mut self, claim: &Assignment, fetched: Fetched) {
        let head = self.follower.head.map_or(0, |head| head.number);
        self.jobs.pool.note(claim, &fetched, head);
        let blocks = fetched.chunks.iter().map(|c| c.range.blocks()).sum();
        for chunk in fetched.chunks {
            if self.auditor.admit(chunk.range, claim.dispute) {
                tracing::debug!(blocks = %chunk.range, transfers = chunk.transfers.len(), "read");
                self.jobs.header_backoff(claim.lane).succeed();
                self.progress.note_served(claim.lane);
                self.follower.note_stored(&chunk, claim.lane);
                self.watchlist
                    .note_read((chunk.range, chunk.watched.clone()));
                self.writes.send(Task::Commit(chunk));
            }
        }
        if claim.lane == Lane::History && blocks > 0 {
            let is_for_a_question = self.setup.reads_everything() && claim.reads.is_filtered();
            let calls = self.jobs.pool.background_calls();
            match is_for_a_question {
                true => self.progress.meters.backfill.skip(calls),
                false => self.progress.meters.backfill.record(blocks, calls),
            }
        }
        for &range in self.jobs.pool.take_discredited().ranges() {
            self.drop_blocks(range, Task::Forget);
        }
    }

    fn on_audit_finding(&mut self, finding: AuditFinding) {
        if let AuditFinding::Mismatch { blocks, .. } = &finding {
            for &range in blocks.ranges() {
                tracing::warn!(blocks = %range, "the audit found transfers amiss; reading them again");
                self.drop_blocks(range, Task::Forget);
            }
        }
        self.auditor.record(finding);
    }

    fn on_channel_lookups(&mut self, lookups: Vec<ChannelLookup>) {
        if !lookups.is_empty() {
            self.progress.last_served = Instant::now();
            self.channel_lookups.mark_outdated();
            self.writes.send(Task::IdentifyChannels(lookups));
        }
    }

    fn on_plan(&mut self, plan: ReadPlan) {
        let is_measured = self.watchlist.has_history_left();
        let work_done = self.watchlist.adopt(plan);
        if is_measured && work_done > 0 {
            let calls = self.jobs.pool.background_calls();
            self.progress.meters.questions.record(work_done, calls);
        }
    }

    fn on_writer_report(&mut self, report: Option<Report>) -> Result<()> {
        match report {
            Some(Report::Done { tasks, coverage }) => {
                if self.writes.note_done(tasks, coverage) > 0 {
                    self.channel_lookups.mark_outdated();
                    // Time spent waiting for a slow disk must not count as an endpoint's stall.
                    self.progress.last_served = Instant::now();
                }
            }
            Some(Report::Stuck(error)) => {
                self.progress.note_failed_write(&error);
                self.writes.error = Some(error);
            }
            Some(Report::Failed(error)) => return Err(error.into()),
            None => bail!("the index writer stopped"),
        }
        Ok(())
    }

    /// Removes blocks from the index, and from all that the parts remember about them.
    fn drop_blocks(&mut self, range: BlockRange, task: fn(BlockRange) -> Task) {
        self.jobs.memory.forget(range);
        self.auditor.drop_disputes_in(range);
        self.writes.send(task(range));
        self.watchlist.start_over();
    }
}
