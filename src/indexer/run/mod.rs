//! The indexer's loop. It alone decides; fetches, head checks and writes run beside it.

mod auditing;
mod follow;
mod identifying;
mod jobs;
mod progress;
mod watching;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use self::auditing::Auditor;
use self::follow::Follower;
use self::identifying::ChannelLookups;
use self::jobs::Finished;
use super::activity::Activity;
use super::cost;
use super::endpoint_pool::{Assignment, EndpointPool};
use super::prove::Memory;
use super::watch::{ListNeeds, OpenNeeds, Watchlist};
use super::write_queue::{MinFreeDisk, Report, Task, WriteQueue};
use crate::chain::rpc::{Backoff, Rpc};
use crate::chain::{BlockRange, RangeSet};
use crate::config;
use crate::store::contracts::Contracts;
use crate::store::{Coverage, Index, Interrupt, StoreError, Writer};

/// How often waits that have run out are noticed.
const TICK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Go on until stopped.
    Follow,
    /// Read up to the head that was seen first, then end.
    CatchUp,
}

pub struct Indexer {
    settings: config::Indexer,
    goal: Goal,
    rpc: Arc<Rpc>,
    index: Arc<Index>,
    min_free: MinFreeDisk,
    follower: Follower,
    pool: EndpointPool,
    memory: Arc<Memory>,
    auditor: Auditor,
    channel_lookups: ChannelLookups,
    /// `None` unless the scope is `watchlist`.
    watchlist: Option<Watchlist>,
    planning: JoinSet<Result<OpenNeeds, StoreError>>,
    /// As of the writer's last report.
    coverage: Coverage,
    /// What an earlier release stored as empty without proof.
    unproven: RangeSet,
    jobs: JoinSet<Finished>,
    claims: Vec<Assignment>,
    /// The claims that are still waiting for their logs.
    reading: Vec<BlockRange>,
    logs_read: (UnboundedSender<BlockRange>, UnboundedReceiver<BlockRange>),
    /// Holds back a lane's jobs while no endpoint serves headers.
    header_trouble: [Backoff; 2],
    write_queue: WriteQueue,
    /// One entry for each task that the writer has not reported, with a commit's range.
    unwritten: VecDeque<Option<BlockRange>>,
    progress: progress::Progress,
}

impl Indexer {
    /// Takes the index's lock, and fails at once if another process holds it.
    pub fn new(
        config: &config::Config,
        goal: Goal,
        rpc: Arc<Rpc>,
        index: Arc<Index>,
        list_needs: ListNeeds,
    ) -> Result<Self> {
        let (settings, contracts) = (
            &config.indexer,
            Arc::new(Contracts::from(&config.contracts)),
        );
        let mut writer = Writer::open(index.clone())?;
        writer.set_contracts(&contracts)?;
        let (coverage, unproven) = writer.coverage()?;
        let min_free = MinFreeDisk {
            folder: index.data_dir().to_owned(),
            mib: settings.min_free_mib,
        };
        let earlier = index.read(&Interrupt::default(), Activity::saved_in)?;
        resume_budgets(&rpc, &earlier, settings, goal);
        let header_trouble = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
        Ok(Self {
            settings: settings.clone(),
            goal,
            follower: Follower::new(settings.poll.0),
            pool: EndpointPool::new(&rpc, settings.chunk_blocks, &contracts),
            memory: Arc::default(),
            channel_lookups: ChannelLookups::default(),
            auditor: Auditor {
                state: earlier.audit,
                disputes: earlier.disputes,
                ..Auditor::default()
            },
            coverage,
            unproven,
            watchlist: (settings.scope == config::Scope::Watchlist)
                .then(|| Watchlist::new(list_needs, settings.poll.0)),
            planning: JoinSet::new(),
            jobs: JoinSet::new(),
            claims: Vec::new(),
            reading: Vec::new(),
            logs_read: unbounded_channel(),
            header_trouble: [header_trouble.clone(), header_trouble],
            write_queue: WriteQueue::start(writer, min_free.clone())?,
            unwritten: VecDeque::new(),
            progress: progress::Progress::new(),
            min_free,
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
        self.jobs.abort_all();
        self.write_queue.finish(!reached_goal).await;
        outcome.unwrap_or(Ok(()))
    }

    async fn work(&mut self) -> Result<()> {
        let mut tick = tokio::time::interval(TICK.min(self.settings.poll.0));
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            self.look_if_due();
            self.plan_if_due();
            self.audit_if_due();
            let paused = self
                .min_free
                .reached()
                .or(self.progress.write_error.clone());
            if paused.is_none() {
                self.start_jobs();
            }
            self.look_up_channels_if_due();
            self.publish_activity(paused);
            if self.goal == Goal::CatchUp && self.has_caught_up()? && self.are_channels_looked_up()
            {
                return Ok(());
            }
            tokio::select! {
                Some(news) = self.follower.looking.join_next() => {
                    self.on_news(news.context("the head check stopped")?)?;
                }
                Some(finished) = self.jobs.join_next() => {
                    self.on_finished(finished.context("a fetch stopped")?)?;
                }
                Some(finding) = self.auditor.running.join_next() => {
                    self.on_finding(finding.context("the audit stopped")??);
                }
                Some(lookups) = self.channel_lookups.running.join_next() => {
                    self.on_channel_lookups(lookups.context("the lookup of channels stopped")??);
                }
                Some(plan) = self.planning.join_next() => {
                    self.on_plan(plan.context("planning stopped")??);
                }
                Some(read) = self.logs_read.1.recv() => self.reading.retain(|range| *range != read),
                report = self.write_queue.reports.recv() => self.on_report(report)?,
                _ = tick.tick() => {}
            }
        }
    }

    fn write(&mut self, task: Task) {
        self.unwritten.push_back(match &task {
            Task::Commit(chunk) => Some(chunk.range),
            _ => None,
        });
        self.write_queue.send(task);
    }

    /// Makes blocks count as unread.
    fn forget(&mut self, range: BlockRange) {
        self.memory.forget(range);
        self.auditor
            .disputes
            .retain(|d| d.blocks.overlap(range).is_none());
        self.write(Task::Forget(range));
    }

    fn on_report(&mut self, report: Option<Report>) -> Result<()> {
        match report {
            Some(Report::Done {
                tasks,
                coverage,
                unproven,
            }) => {
                // Time spent waiting for a slow disk is no endpoint's stall.
                if self.unwritten.drain(..tasks).flatten().count() > 0 {
                    self.channel_lookups.is_up_to_date = false;
                    self.progress.last_served = Instant::now();
                }
                (self.coverage, self.unproven) = (coverage, unproven);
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

    /// The wanted blocks that are not stored yet.
    fn missing(&self) -> RangeSet {
        let read = match self.watchlist {
            None => &self.coverage.whole,
            Some(_) => &self.coverage.timed,
        };
        let gaps = self.wanted().map(|wanted| read.gaps_in(wanted));
        gaps.unwrap_or_default()
    }

    /// The wanted blocks that are stored without their scheme logs.
    fn unread_schemes(&self) -> RangeSet {
        let Coverage { timed, schemes, .. } = &self.coverage;
        let gaps = self.wanted().map(|wanted| schemes.gaps_in(wanted));
        gaps.unwrap_or_default().overlap(timed)
    }
}

/// A restart does not renew the day's budget. Only a daemon keeps some of it for the head.
fn resume_budgets(rpc: &Rpc, earlier: &Activity, settings: &config::Indexer, goal: Goal) {
    earlier.resume_calls(rpc);
    for endpoint in rpc.endpoints() {
        if goal == Goal::Follow {
            let calls = cost::head_calls_a_day(settings.poll.0);
            endpoint.budget().keep_for_head(calls);
        }
    }
}
