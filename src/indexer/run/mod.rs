//! The indexer's loop. It alone decides; fetches, head checks and writes run beside it.

mod auditing;
mod follow;
mod identifying;
mod jobs;
mod progress;
mod watching;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use self::auditing::Auditor;
use self::follow::Follower;
use self::identifying::ChannelLookups;
use self::jobs::Jobs;
use self::writes::Writes;
use super::activity::Activity;
use super::audit::{AuditFinding, Round};
use super::cost;
use super::endpoint_pool::EndpointPool;
use super::prove::Memory;
use super::watch::{ListQuestions, Watchlist};
use super::write_queue::{BeforePruning, Report, Task, WriteQueue};
use crate::chain::rpc::{Period, Rpc};
use crate::chain::{BlockRange, RangeSet};
use crate::config::{self, Scope};
use crate::db::{Disk, Writing};
use crate::store::contracts::Contracts;
use crate::store::sales::ChannelLookup;
use crate::store::{Coverage, Index, Interrupt, Writer};

/// How often waits that have run out are noticed.
const TICK: Duration = Duration::from_millis(50);
/// To make a monthly budget last, the poll is lengthened by this factor at most.
const MOST_POLL_STRETCH: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Go on until stopped.
    Follow,
    /// Read up to the head that was seen first, then end.
    CatchUp,
}

pub struct Indexer {
    settings: config::IndexerSettings,
    goal: Goal,
    rpc: Arc<Rpc>,
    index: Arc<Index>,
    disk: Disk,
    follower: Follower,
    pool: EndpointPool,
    memory: Arc<Memory>,
    auditor: Auditor,
    channel_lookups: ChannelLookups,
    watchlist: Watchlist,
    /// As of the writer's last report.
    coverage: Coverage,
    jobs: Jobs,
    writes: Writes,
    progress: progress::Progress,
}

impl Indexer {
    /// Takes the index's lock, and fails at once if another process holds it.
    pub fn new(
        config: &config::Config,
        goal: Goal,
        rpc: Arc<Rpc>,
        index: Arc<Index>,
        list_questions: ListQuestions,
        before_pruning: BeforePruning,
    ) -> Result<Self> {
        let mut settings = config.indexer.clone();
        settings.poll.0 = affordable_poll(&rpc, settings.poll.0);
        let contracts = Arc::new(Contracts::from(&config.contracts));
        let mut writer = Writer::open(index.clone())?;
        writer.set_contracts(&contracts)?;
        let coverage = writer.coverage()?;
        let disk = Disk::of(config);
        let earlier = index.read(&Interrupt::default(), Activity::saved_in)?;
        earlier.resume_calls(&rpc);
        Ok(Self {
            goal,
            follower: Follower::new(settings.poll.0),
            pool: EndpointPool::new(&rpc, settings.chunk_blocks, &contracts),
            memory: Arc::default(),
            channel_lookups: ChannelLookups::default(),
            auditor: Auditor::resuming(earlier.audit, earlier.disputes),
            coverage,
            watchlist: Watchlist::new(list_questions, settings.poll.0, &earlier.questions),
            jobs: Jobs::new(),
            writes: Writes::new(WriteQueue::start(writer, disk.clone(), before_pruning)?),
            progress: progress::Progress::new(),
            settings,
            disk,
            rpc,
            index,
        })
    }

    pub fn activity(&self) -> watch::Receiver<Activity> {
        self.progress.activity.subscribe()
    }

    /// Ends when the goal is reached or `stop` fires, or with the reason that it cannot go on.
    pub async fn run(mut self, stop: CancellationToken) -> Result<()> {
        let outcome = stop.run_until_cancelled(self.work()).await;
        self.save_last_activity(outcome.as_ref().and_then(|outcome| outcome.as_ref().err()));
        let reached_goal = matches!(outcome, Some(Ok(())));
        self.jobs.running.abort_all();
        self.writes.queue.finish(!reached_goal).await;
        outcome.unwrap_or(Ok(()))
    }

    async fn work(&mut self) -> Result<()> {
        let mut tick = tokio::time::interval(TICK.min(self.settings.poll.0));
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            if self.goal == Goal::Follow {
                self.pool.keep_calls_for_head(self.settings.poll.0);
            }
            self.look_if_due();
            self.plan_if_due();
            self.audit_if_due();
            let disk_low = self.disk.has_room_for(Writing::Refetchable).err();
            let paused = disk_low
                .map(|low| format!("indexing is paused: {low}"))
                .or(self.progress.write_error.clone());
            if paused.is_none() {
                self.start_jobs();
            }
            self.look_up_channels_if_due();
            self.publish_activity(paused);
            if self.goal == Goal::CatchUp
                && self.has_caught_up()?
                && self.channel_lookups.are_done()
            {
                return Ok(());
            }
            tokio::select! {
                Some(news) = self.follower.looking.join_next() => {
                    self.on_news(news.context("the head check stopped")?)?;
                }
                Some(finished) = self.jobs.running.join_next() => {
                    self.on_finished(finished.context("a fetch stopped")?)?;
                }
                Some(finding) = self.auditor.running.join_next() => {
                    self.on_finding(finding.context("the audit stopped")??);
                }
                Some(lookups) = self.channel_lookups.running.join_next() => {
                    self.on_channel_lookups(lookups.context("the lookup of channels stopped")??);
                }
                Some(plan) = self.watchlist.planning.join_next() => {
                    self.on_plan(plan.context("planning stopped")??);
                }
                Some(read) = self.jobs.logs_read.1.recv() => self.jobs.note_logs_read(read),
                report = self.writes.queue.reports.recv() => self.on_report(report)?,
                _ = tick.tick() => {}
            }
        }
    }

    fn audit_if_due(&mut self) {
        let trusted_block = self.follower.trusted_block;
        let Some(trusted_block) = trusted_block.filter(|_| self.goal == Goal::Follow) else {
            return;
        };
        self.auditor
            .start_if_due(&self.coverage.timed, |among| Round {
                rpc: self.rpc.clone(),
                readers: self.pool.readers(),
                index: self.index.clone(),
                trusted_block,
                watch: self.settings.watch.clone(),
                among,
            });
    }

    fn on_finding(&mut self, finding: AuditFinding) {
        if let AuditFinding::Mismatch { blocks, .. } = &finding {
            for &range in blocks.ranges() {
                tracing::warn!(blocks = %range, "the audit found transfers amiss; reading them again");
                self.forget(range);
            }
        }
        self.auditor.record(finding);
    }

    /// It waits for a backfill, which may yet find the log that opened a channel.
    fn look_up_channels_if_due(&mut self) {
        if self.wanted().is_some() && self.jobs.is_empty() && self.writes.is_empty() {
            self.channel_lookups.start_if_due(&self.rpc, &self.index);
        }
    }

    fn on_channel_lookups(&mut self, lookups: Vec<ChannelLookup>) {
        if !lookups.is_empty() {
            self.progress.last_served = Instant::now();
            self.channel_lookups.mark_outdated();
            self.writes.send(Task::IdentifyChannels(lookups));
        }
    }

    /// Makes blocks count as unread.
    fn forget(&mut self, range: BlockRange) {
        self.drop_blocks(range, Task::Forget);
    }

    fn drop_blocks(&mut self, range: BlockRange, task: fn(BlockRange) -> Task) {
        self.memory.forget(range);
        self.auditor
            .disputes
            .retain(|d| d.blocks.overlap(range).is_none());
        self.writes.send(task(range));
        self.watchlist.start_over();
    }

    fn on_report(&mut self, report: Option<Report>) -> Result<()> {
        match report {
            Some(Report::Done { tasks, coverage }) => {
                // Time spent waiting for a slow disk is no endpoint's stall.
                if self.writes.note_done(tasks) > 0 {
                    self.channel_lookups.mark_outdated();
                    self.progress.last_served = Instant::now();
                }
                self.coverage = coverage;
                self.progress.write_error = None;
            }
            Some(Report::Stuck(error)) => {
                self.progress.saved.0.problem = Some(error.clone());
                self.progress.write_error = Some(error);
            }
            Some(Report::Failed(error)) => return Err(error.into()),
            None => bail!("the index writer stopped"),
        }
        Ok(())
    }

    fn reads_everything(&self) -> bool {
        self.settings.scope == Scope::All
    }

    /// The blocks that the scope has no more to read of, apart from what questions need.
    fn read_in_scope(&self) -> &RangeSet {
        match self.reads_everything() {
            true => &self.coverage.whole,
            false => &self.coverage.timed,
        }
    }

    /// The wanted blocks that are not stored yet.
    fn missing(&self) -> RangeSet {
        let gaps = self
            .wanted()
            .map(|wanted| self.read_in_scope().gaps_in(wanted));
        gaps.unwrap_or_default()
    }

    /// The wanted blocks that are stored without their scheme logs.
    fn unread_schemes(&self) -> RangeSet {
        let Coverage { timed, schemes, .. } = &self.coverage;
        let gaps = self
            .wanted_for_questions()
            .map(|wanted| schemes.gaps_in(wanted));
        gaps.unwrap_or_default().overlap(timed)
    }
}

/// A longer poll than `poll`, if the head alone would use up every endpoint's monthly budget.
fn affordable_poll(rpc: &Rpc, poll: Duration) -> Duration {
    let allowances = rpc
        .endpoints()
        .map(|endpoint| endpoint.budget().allowance());
    let monthly = allowances.map(|a| a.limit(Period::Month).and(a.sustained_calls_a_day()));
    let Some(allowed) = monthly.sum::<Option<u64>>() else {
        return poll;
    };
    if cost::head_calls_a_day(poll, cost::USUAL_WIDTH) <= allowed / 10 * 9 {
        return poll;
    }
    let longer = cost::poll_within(allowed, cost::USUAL_WIDTH);
    let longer = longer.filter(|longer| (poll..=poll * MOST_POLL_STRETCH).contains(longer));
    longer
        .inspect(|longer| tracing::info!("polling every {longer:?}, so that calls_per_month lasts"))
        .unwrap_or(poll)
}
