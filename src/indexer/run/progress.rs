//! Publishes how indexing is going, and notices when it has stalled.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::watch;
use tokio::time::Instant;

use super::auditor::Auditor;
use super::backlog::Backlog;
use super::follower::Follower;
use super::jobs::Jobs;
use super::setup::{Goal, Setup};
use super::time_left::{Meters, TimeLeft};
use super::writes::Writes;
use crate::chain::rpc::today;
use crate::chain::{BlockRange, Quantity, RangeSet};
use crate::indexer::activity::{Activity, AuditState, Backfill, QuestionProgress};
use crate::indexer::endpoint_pool::{EndpointPool, Lane};
use crate::indexer::head::ONE_FETCH;
use crate::indexer::watch::Watchlist;
use crate::indexer::write_queue::Task;

/// With blocks left and none served for this long, indexing has stalled.
const STALL: Duration = Duration::from_secs(30);
/// If every endpoint has failed meanwhile, the stall is reported this soon.
const FAILING: Duration = Duration::from_secs(3);
const SAVE_INTERVAL: Duration = Duration::from_millis(500);
const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub(super) struct ProgressReporter {
    activity: watch::Sender<Activity>,
    /// The activity that was last saved in the index, and when.
    saved: (Activity, Instant),
    pub meters: Meters,
    pub last_served: Instant,
    last_history_served: Instant,
    /// The last failure that no single endpoint was to blame for.
    pub last_error: Option<String>,
    /// While a backfill runs: when it began, and when its progress was last logged.
    backfill_logged: Option<(Instant, Instant)>,
    is_reading_schemes: bool,
}

/// The other parts of the indexer, which a report describes.
pub(super) struct IndexerView<'a> {
    pub setup: &'a Setup,
    pub backlog: &'a Backlog,
    pub follower: &'a Follower,
    pub jobs: &'a Jobs,
    pub watchlist: &'a Watchlist,
    pub auditor: &'a Auditor,
    pub writes: &'a Writes,
}

impl ProgressReporter {
    pub fn new() -> Self {
        Self {
            activity: watch::Sender::default(),
            saved: (Activity::default(), Instant::now()),
            meters: Meters::default(),
            last_served: Instant::now(),
            last_history_served: Instant::now(),
            last_error: None,
            backfill_logged: None,
            is_reading_schemes: false,
        }
    }

    pub fn subscribe(&self) -> watch::Receiver<Activity> {
        self.activity.subscribe()
    }

    pub fn note_served(&mut self, lane: Lane) {
        self.last_served = Instant::now();
        if lane == Lane::History {
            self.last_history_served = Instant::now();
            self.last_error = None;
        }
    }

    /// Makes the saved activity count as changed, so that it is saved again once writes succeed.
    pub fn note_failed_write(&mut self, error: &str) {
        self.saved.0.problem = Some(error.to_owned());
    }

    pub fn publish(&mut self, view: &IndexerView, paused: Option<String>) {
        let (setup, backlog, pool) = (view.setup, view.backlog, &view.jobs.pool);
        self.log_schemes(backlog.unread_schemes.blocks());
        let overdue = view.overdue();
        let problem = paused
            .or_else(|| view.follower.error.clone())
            .or_else(|| self.shortfall(view, &overdue));
        if problem.is_some() || !view.jobs.has_one_in(Lane::History) {
            self.meters.backfill.skip(pool.background_calls());
        }
        if problem.is_some() || !view.watchlist.has_history_left() {
            self.meters.questions.skip(pool.background_calls());
        }
        // A wait for a budget ends at a known time. With any other problem there is no estimate.
        let is_moving = problem.is_none() || pool.waits_for_a_budget();
        let time_left = is_moving.then_some(TimeLeft {
            meters: &self.meters,
            setup,
            backlog,
            jobs: view.jobs,
            head: view.follower.head,
        });
        let time_left = time_left.as_ref();
        let questions = view.watchlist.progress(|work| match work {
            0 => Some(0),
            _ => time_left?.for_question(work),
        });
        let watchlist = Some(view.watchlist.state());
        let activity = Activity {
            head_block: view.follower.head.map(|head| head.number),
            backfill: view.backfill(&overdue, &questions, time_left),
            watchlist: watchlist.filter(|state| !setup.reads_everything() || state.addresses > 0),
            reads_everything: setup.reads_everything(),
            questions,
            seconds_a_new_question: time_left
                .and_then(|left| left.for_a_new_question(&view.writes.coverage)),
            questions_from_block: (backlog.wanted_for_questions)
                .filter(|_| backlog.knows_question_start)
                .map(|wanted| wanted.from),
            refused: pool.refused(&overdue),
            endpoints: pool.states(),
            day: today(),
            audit: AuditState {
                disputed: view.auditor.disputed().ranges().to_vec(),
                ..view.auditor.state.clone()
            },
            disputes: view.auditor.disputes.clone(),
            problem: problem.clone(),
        };
        // `--fetch` and a watchlist's `sync` show their own progress, which is not one of blocks.
        let is_logged = setup.reads_everything() || setup.follows();
        if let Some(backfill) = activity.backfill.filter(|_| is_logged) {
            self.log_backfill(backfill, setup.goal);
        }
        match (self.activity.send_replace(activity).problem, problem) {
            (None, Some(problem)) => tracing::warn!("{problem}"),
            (Some(_), None) => tracing::info!("indexing goes on"),
            _ => {}
        }
    }

    pub fn save_if_due(&mut self, writes: &mut Writes) {
        let (saved, saved_at) = &self.saved;
        let has_changed = *saved != *self.activity.borrow();
        if has_changed && saved_at.elapsed() > SAVE_INTERVAL && writes.can_write() {
            let activity = self.activity.borrow().clone();
            self.save(activity, writes);
        }
    }

    /// `error` is what stopped the indexer.
    pub fn save_last(
        &mut self,
        error: Option<&anyhow::Error>,
        pool: &EndpointPool,
        writes: &mut Writes,
    ) {
        let mut activity = self.activity.borrow().clone();
        activity.endpoints = pool.states();
        if let Some(error) = error {
            activity.problem = Some(format!("the indexer has stopped: {error:#}"));
        }
        self.save(activity, writes);
    }

    fn save(&mut self, activity: Activity, writes: &mut Writes) {
        let state = serde_json::to_string(&activity).unwrap_or_default();
        writes.send(Task::SaveActivity(state));
        self.saved = (activity, Instant::now());
    }

    /// Why some missing blocks are not being read, if they are not.
    fn shortfall(&mut self, view: &IndexerView, missing: &RangeSet) -> Option<String> {
        let (pool, writes) = (&view.jobs.pool, view.writes);
        let newest_stored = writes.coverage.timed.newest();
        let lacks_history = missing
            .oldest()
            .is_some_and(|oldest| Some(oldest) <= newest_stored);
        if !lacks_history {
            self.last_history_served = Instant::now();
        }
        if missing.blocks() == 0 && view.setup.follows() {
            self.last_served = Instant::now();
        }
        let unserved = pool.unserved(missing);
        if let Some(span) = unserved.span() {
            let blocks = unserved.blocks();
            let what = match blocks == span.blocks() {
                true => format!("blocks {span}"),
                false => format!("{blocks} blocks within {span}"),
            };
            return Some(self.no_endpoint_serves(&what, pool));
        }
        let (lane, waited) = match newest_stored {
            Some(_) => (Lane::History, self.last_history_served.elapsed()),
            None => (Lane::Head, self.last_served.elapsed()),
        };
        let is_failing = pool.is_failing(lane) || self.last_error.is_some();
        let is_stuck = waited > STALL && !writes.is_writing() || waited > FAILING && is_failing;
        let is_stalled = self.is_stalled(writes) || is_stuck;
        (missing.blocks() > 0 && is_stalled)
            .then(|| self.no_endpoint_serves("the missing blocks", pool))
    }

    fn is_stalled(&self, writes: &Writes) -> bool {
        !writes.is_writing() && self.last_served.elapsed() > STALL
    }

    /// For a one-off sync, which has `left` blocks to go.
    pub fn fail_if_stalled(&self, left: u64, pool: &EndpointPool, writes: &Writes) -> Result<()> {
        if !self.is_stalled(writes) {
            return Ok(());
        }
        let problem = self.activity.borrow().problem.clone();
        let cause = problem.unwrap_or_else(|| self.no_endpoint_serves("the missing blocks", pool));
        let seconds = STALL.as_secs();
        match left {
            0 => bail!("nothing was served for {seconds} s: {cause}"),
            _ => bail!("{left} blocks are left, and none was served for {seconds} s: {cause}"),
        }
    }

    pub fn no_endpoint_serves(&self, what: &str, pool: &EndpointPool) -> String {
        let mut causes = pool.errors();
        causes.extend(self.last_error.clone());
        causes.dedup();
        format!("no endpoint serves {what}: {}", causes.join("; "))
    }

    fn log_schemes(&mut self, blocks: u64) {
        let was_reading = std::mem::replace(&mut self.is_reading_schemes, blocks > 0);
        match (was_reading, blocks) {
            (false, 1..) => tracing::info!(blocks, "reading the scheme logs of stored blocks"),
            (true, 0) => tracing::info!("the scheme logs of all stored blocks are read"),
            _ => {}
        }
    }

    fn log_backfill(&mut self, backfill: Backfill, goal: Goal) {
        let Backfill {
            from_block,
            blocks_left,
            ..
        } = backfill;
        match &mut self.backfill_logged {
            None if blocks_left > ONE_FETCH => {
                tracing::info!(from_block, blocks = blocks_left, "the backfill starts");
                self.backfill_logged = Some((Instant::now(), Instant::now()));
            }
            Some((began, _)) if backfill.percent() == 100 => {
                let seconds = began.elapsed().as_secs();
                tracing::info!(from_block, seconds, "the backfill is done");
                self.backfill_logged = None;
            }
            // A sync shows its progress itself.
            Some((_, logged)) if goal == Goal::Follow && logged.elapsed() > LOG_INTERVAL => {
                if backfill.seconds_left.is_some() {
                    tracing::info!("backfill: {backfill}");
                }
                *logged = Instant::now();
            }
            _ => {}
        }
    }
}

impl IndexerView<'_> {
    /// The blocks left to read, apart from the last few, which a moving chain always has.
    fn overdue(&self) -> RangeSet {
        let mut left = self.backlog.left_to_read.clone();
        if let Some(newest) = self.writes.coverage.timed.newest()
            && self.setup.follows()
            && self.follower.is_keeping_up(newest)
        {
            left.remove(BlockRange {
                from: newest + 1,
                to: Quantity::LARGEST,
            });
        }
        left
    }

    /// `time_left` is `None` while indexing is not moving.
    fn backfill(
        &self,
        left: &RangeSet,
        questions: &[QuestionProgress],
        time_left: Option<&TimeLeft>,
    ) -> Option<Backfill> {
        let reads_everything = self.setup.reads_everything();
        let wanted = match reads_everything {
            true => self.backlog.wanted?,
            false => self.backlog.wanted_for_questions?,
        };
        let blocks_left = left.overlap(&wanted.into()).blocks();
        let has_history_left = self.watchlist.has_history_left();
        let being_read = questions
            .iter()
            .filter(|q| has_history_left && !q.is_too_large && q.percent < 100);
        let for_addresses = being_read.clone().filter_map(|q| q.seconds_left).max();
        let addresses_percent = being_read.map(|question| question.percent).min();
        let seconds_left = match (reads_everything, addresses_percent) {
            // A watchlist's backfill is nothing but the reading for its addresses.
            (false, Some(_)) => for_addresses,
            _ if blocks_left == 0 => Some(0),
            _ => time_left
                .and_then(|left| left.for_backfill(blocks_left, self.watchlist.has_questions()))
                .map(|own| own + for_addresses.unwrap_or(0)),
        };
        let recent = time_left.and_then(|left| left.meters.backfill.recent());
        let recent = recent.filter(|_| blocks_left > 0);
        Some(Backfill {
            from_block: wanted.from,
            blocks_wanted: wanted.blocks(),
            blocks_left,
            blocks_per_second: recent.map_or(0, |r| (r.work as f64 / r.seconds) as u64),
            seconds_left,
            seconds_waiting: for_addresses.filter(|_| reads_everything && blocks_left > 0),
            watchlist_percent: addresses_percent.filter(|_| !reads_everything),
        })
    }
}
