//! Tells others how indexing goes, and decides when a one-off sync is over.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::watch;
use tokio::time::Instant;

use super::{Goal, Indexer};
use crate::chain::clock::{self, BASE_SCHEDULE};
use crate::chain::rpc::today;
use crate::chain::{BlockRange, Header, Quantity, RangeSet};
use crate::indexer::activity::{Activity, AuditState, Backfill, QuestionProgress};
use crate::indexer::cost::{self, RequestShape};
use crate::indexer::endpoint_pool::Lane;
use crate::indexer::head::ONE_FETCH;
use crate::indexer::time_left::{Meters, TimeLeft};
use crate::indexer::watch::Plan;
use crate::indexer::write_queue::Task;

/// With blocks left and none served for this long, indexing has stalled.
const STALL: Duration = Duration::from_secs(30);
/// If every endpoint has failed meanwhile, the cause is named this soon.
const FAILING: Duration = Duration::from_secs(3);
const SAVE_INTERVAL: Duration = Duration::from_millis(500);
/// With less work than this left for questions, only the newest blocks are being added to them.
const WORK_WORTH_MEASURING: u64 = 2000;
const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub(super) struct Progress {
    pub activity: watch::Sender<Activity>,
    /// What the index holds of it, and since when.
    pub saved: (Activity, Instant),
    pub meters: Meters,
    pub last_served: Instant,
    last_history_served: Instant,
    /// The last failure that was no single endpoint's.
    pub last_error: Option<String>,
    pub write_error: Option<String>,
    /// While a backfill runs: when it began, and when the log last told of it.
    backfill_logged: Option<(Instant, Instant)>,
    is_reading_schemes: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            activity: watch::Sender::default(),
            saved: (Activity::default(), Instant::now()),
            meters: Meters::default(),
            last_served: Instant::now(),
            last_history_served: Instant::now(),
            last_error: None,
            write_error: None,
            backfill_logged: None,
            is_reading_schemes: false,
        }
    }

    pub fn served(&mut self, lane: Lane) {
        self.last_served = Instant::now();
        if lane == Lane::History {
            self.last_history_served = Instant::now();
            self.last_error = None;
        }
    }

    fn log_schemes(&mut self, blocks: u64) {
        match (
            std::mem::replace(&mut self.is_reading_schemes, blocks > 0),
            blocks,
        ) {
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

impl Indexer {
    pub(super) fn publish_activity(&mut self, paused: Option<String>) {
        let mut missing = self.left_to_read();
        let (schemes, disputed) = (self.unread_schemes(), self.auditor.disputed());
        self.progress.log_schemes(schemes.blocks());
        let others = schemes.joined(&disputed);
        self.pool.keep_only(&missing.joined(&others));
        // On a chain that moves, the last few blocks are always still to come.
        if let Some(newest) = self.coverage.timed.newest()
            && self.goal == Goal::Follow
            && self.follower.is_keeping_up(newest)
        {
            missing.remove(BlockRange {
                from: newest + 1,
                to: Quantity::LARGEST,
            });
        }
        let unserved = self.pool.unserved(&missing);
        let problem = paused
            .or_else(|| self.follower.error.clone())
            .or_else(|| self.shortfall(&missing, &unserved));
        let (calls, meters) = (self.pool.background_calls(), &mut self.progress.meters);
        if problem.is_some() || !self.jobs.has_one_in(Lane::History) {
            meters.backfill.skip(calls);
        }
        if problem.is_some() || self.watchlist.work_left() < WORK_WORTH_MEASURING {
            meters.questions.skip(calls);
        }
        // The end of a wait for a budget is known. That of any other trouble is not.
        let is_moving = problem.is_none() || self.pool.waits_for_a_budget();
        let questions = self.watchlist.progress(|work| match work {
            0 => Some(0),
            _ => self.seconds_for_questions(work).filter(|_| is_moving),
        });
        let backfill = self.backfill(&missing, &questions, is_moving);
        let watchlist = Some(self.watchlist.state());
        // `--fetch` and a watchlist's `sync` show their own progress, which is not one of blocks.
        let is_logged = self.reads_everything() || self.goal == Goal::Follow;
        if let Some(backfill) = backfill.filter(|_| is_logged) {
            self.progress.log_backfill(backfill, self.goal);
        }
        let activity = Activity {
            head_block: self.follower.head.map(|head| head.number),
            backfill,
            watchlist: watchlist.filter(|state| !self.reads_everything() || state.addresses > 0),
            reads_everything: self.reads_everything(),
            questions,
            seconds_a_new_question: self.seconds_a_new_question().filter(|_| is_moving),
            questions_from_block: (self.wanted_for_questions())
                .filter(|_| self.knows_where_questions_start())
                .map(|wanted| wanted.from),
            refused: self.pool.refused(&missing),
            endpoints: self.pool.states(),
            day: today(),
            audit: AuditState {
                disputed: disputed.ranges().to_vec(),
                ..self.auditor.state.clone()
            },
            disputes: self.auditor.disputes.clone(),
            problem,
        };
        let (saved, saved_at) = &self.progress.saved;
        if *saved != activity && saved_at.elapsed() > SAVE_INTERVAL && self.can_write() {
            self.save(activity.clone());
        }
        let before = self.progress.activity.send_replace(activity.clone());
        match (before.problem, activity.problem) {
            (None, Some(problem)) => tracing::warn!("{problem}"),
            (Some(_), None) => tracing::info!("indexing goes on"),
            _ => {}
        }
    }

    pub(super) fn on_plan(&mut self, plan: Plan) {
        let is_measured = self.watchlist.work_left() >= WORK_WORTH_MEASURING;
        let work_done = self.watchlist.adopt(plan);
        if is_measured && work_done > 0 {
            let calls = self.pool.background_calls();
            self.progress.meters.questions.record(work_done, calls);
        }
    }

    fn backfill(
        &self,
        left: &RangeSet,
        questions: &[QuestionProgress],
        is_moving: bool,
    ) -> Option<Backfill> {
        let wanted = match self.reads_everything() {
            true => self.wanted()?,
            false => self.wanted_for_questions()?,
        };
        let blocks_left = left.overlap(&[wanted].into_iter().collect()).blocks();
        let being_read = || {
            let has_history_left = self.watchlist.work_left() >= WORK_WORTH_MEASURING;
            let questions = questions.iter();
            questions.filter(move |q| has_history_left && !q.is_too_large && q.percent < 100)
        };
        let for_addresses = being_read().filter_map(|q| q.seconds_left).max();
        let addresses_percent = being_read().map(|question| question.percent).min();
        let seconds_left = match (self.reads_everything(), addresses_percent) {
            // A watchlist's backfill is nothing but the reading for its addresses.
            (false, Some(_)) => for_addresses,
            _ if blocks_left == 0 => Some(0),
            _ => (self.seconds_for_backfill(blocks_left))
                .map(|own| own + for_addresses.unwrap_or(0))
                .filter(|_| is_moving),
        };
        let recent = self.progress.meters.backfill.recent();
        let recent = recent.filter(|_| is_moving && blocks_left > 0);
        Some(Backfill {
            from_block: wanted.from,
            blocks_wanted: wanted.blocks(),
            blocks_left,
            blocks_per_second: recent.map_or(0, |r| (r.work as f64 / r.seconds) as u64),
            seconds_left,
            seconds_waiting: for_addresses.filter(|_| self.reads_everything() && blocks_left > 0),
            watchlist_percent: addresses_percent.filter(|_| !self.reads_everything()),
        })
    }

    fn time_left(&self) -> TimeLeft<'_> {
        let is_on_schedule =
            |head: Header| clock::time_of(&BASE_SCHEDULE, head.number) == Some(head.timestamp);
        TimeLeft {
            meters: &self.progress.meters,
            pool: &self.pool,
            shape: RequestShape {
                is_on_base_schedule: self.follower.head.is_none_or(is_on_schedule),
                ..self.pool.history_shape()
            },
        }
    }

    fn seconds_for_backfill(&self, blocks: u64) -> Option<u64> {
        let time_left = self.time_left();
        time_left.for_backfill(blocks).or_else(|| {
            if !self.reads_everything() {
                return time_left.for_questions(blocks * self.pool.passes().times);
            }
            // Nothing more will be measured while a budget or a question comes first.
            let must_wait = self.pool.waits_for_a_budget() || self.watchlist.has_questions();
            let density = self.memory.landmarks().density().filter(|_| must_wait)?;
            time_left.for_waiting_backfill(blocks, density)
        })
    }

    /// Until the first block of the questions' history has been found, `work` leaves out the
    /// blocks before the backfill. They are then counted at Base's rate.
    fn seconds_for_questions(&self, work: u64) -> Option<u64> {
        let wanted = self.wanted_for_questions()?;
        let earlier_blocks = match self.knows_where_questions_start() {
            true => 0,
            false => {
                let all = self.settings.watch_backfill_seconds() * cost::BLOCKS_A_SECOND;
                all.min(wanted.to).saturating_sub(wanted.blocks())
            }
        };
        let time_left = self.time_left();
        time_left.for_questions(work + earlier_blocks * self.pool.passes().all())
    }

    fn seconds_a_new_question(&self) -> Option<u64> {
        let wanted = self.wanted_for_questions()?;
        let unread = self.coverage.whole.gaps_in(wanted).blocks();
        let untimed = self.coverage.timed.gaps_in(wanted).blocks();
        let passes = self.pool.passes();
        self.seconds_for_questions(untimed * passes.times + unread * passes.after_times())
    }

    /// Why some missing blocks are not being read, if they are not.
    fn shortfall(&mut self, missing: &RangeSet, unserved: &RangeSet) -> Option<String> {
        let has_history = missing.oldest().is_some_and(|oldest| {
            self.coverage
                .timed
                .newest()
                .is_some_and(|newest| oldest <= newest)
        });
        if !has_history {
            self.progress.last_history_served = Instant::now();
        }
        if missing.blocks() == 0 && self.goal == Goal::Follow {
            self.progress.last_served = Instant::now();
        }
        if let Some((from, to)) = unserved.oldest().zip(unserved.newest()) {
            let (blocks, span) = (unserved.blocks(), BlockRange { from, to });
            let what = match blocks == span.blocks() {
                true => format!("blocks {span}"),
                false => format!("{blocks} blocks within {span}"),
            };
            return Some(self.no_endpoint_serves(&what));
        }
        let (lane, waited) = match self.coverage.timed.newest() {
            Some(_) => (Lane::History, self.progress.last_history_served.elapsed()),
            None => (Lane::Head, self.progress.last_served.elapsed()),
        };
        let is_failing = self.pool.is_failing(lane) || self.progress.last_error.is_some();
        let is_stuck = waited > STALL && !self.is_writing() || waited > FAILING && is_failing;
        let is_stalled = self.is_stalled() || is_stuck;
        (missing.blocks() > 0 && is_stalled).then(|| self.no_endpoint_serves("the missing blocks"))
    }

    pub(super) fn save_last_activity(&mut self, error: Option<&anyhow::Error>) {
        let mut activity = self.progress.activity.borrow().clone();
        activity.endpoints = self.pool.states();
        if let Some(error) = error {
            activity.problem = Some(format!("the indexer has stopped: {error:#}"));
        }
        self.save(activity);
    }

    fn save(&mut self, activity: Activity) {
        let state = serde_json::to_string(&activity).unwrap_or_default();
        self.writes.send(Task::SaveActivity(state));
        self.progress.saved = (activity, Instant::now());
    }

    /// While the writer is stuck, tasks that come again by themselves would only pile up.
    pub(super) fn can_write(&self) -> bool {
        self.progress.write_error.is_none()
    }

    fn is_writing(&self) -> bool {
        self.writes.commits().next().is_some() && self.can_write()
    }

    fn is_stalled(&self) -> bool {
        !self.is_writing() && self.progress.last_served.elapsed() > STALL
    }

    fn no_endpoint_serves(&self, what: &str) -> String {
        let mut causes = self.pool.errors();
        causes.extend(self.progress.last_error.clone());
        causes.dedup();
        format!("no endpoint serves {what}: {}", causes.join("; "))
    }

    /// True once all is stored, and the chain still agrees.
    pub(super) fn has_caught_up(&mut self) -> Result<bool> {
        // Scheme logs that every endpoint refuses cost some answers, and not the whole sync.
        let schemes = self.unread_schemes();
        let refused = self.pool.unserved(&schemes).blocks();
        let left = self.left_to_read().blocks() + schemes.blocks() - refused;
        if self.is_stalled() {
            let problem = self.progress.activity.borrow().problem.clone();
            let cause = problem.unwrap_or_else(|| self.no_endpoint_serves("the missing blocks"));
            let seconds = STALL.as_secs();
            match left {
                0 => bail!("nothing was served for {seconds} s: {cause}"),
                _ => bail!("{left} blocks are left, and none was served for {seconds} s: {cause}"),
            }
        }
        let in_doubt = self.wanted().is_none() || self.follower.shorter_since.is_some();
        let is_planning = !self.watchlist.is_up_to_date() || self.lacks_question_start();
        let is_busy = !self.jobs.is_empty() || !self.writes.is_empty();
        if in_doubt || left > 0 || is_busy || is_planning {
            return Ok(false);
        }
        let checked_since = self.follower.last_sure > Some(self.progress.last_served);
        if !checked_since && self.follower.looking.is_empty() && self.follower.error.is_none() {
            self.follower.next_look = Instant::now();
            self.look_if_due();
        }
        if checked_since && refused > 0 {
            let what = format!("the scheme logs of {refused} stored blocks");
            tracing::warn!("{}", self.no_endpoint_serves(&what));
        }
        Ok(checked_since)
    }
}
