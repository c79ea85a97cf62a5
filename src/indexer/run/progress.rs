//! Tells others how indexing goes, and decides when a one-off sync is over.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::watch;
use tokio::time::Instant;

use super::{Goal, Indexer};
use crate::chain::rpc::today;
use crate::chain::{BlockRange, Quantity, RangeSet};
use crate::indexer::activity::{Activity, AuditState, Backfill};
use crate::indexer::cost;
use crate::indexer::endpoint_pool::Lane;
use crate::indexer::head::ONE_FETCH;
use crate::indexer::meter::{Meter, Sample};
use crate::indexer::reads::Reads;
use crate::indexer::write_queue::Task;

/// With blocks left and none served for this long, indexing has stalled.
const STALL: Duration = Duration::from_secs(30);
/// If every endpoint has failed meanwhile, the cause is named this soon.
const FAILING: Duration = Duration::from_secs(3);
const SAVE_INTERVAL: Duration = Duration::from_millis(500);
const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub(super) struct Progress {
    pub activity: watch::Sender<Activity>,
    /// What the index holds of it, and since when.
    pub saved: (Activity, Instant),
    whole_meter: Meter,
    filtered_meter: Meter,
    /// Where the next sample starts: a time, and the count of background calls then.
    sample_start: (Instant, u64),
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
            whole_meter: Meter::default(),
            filtered_meter: Meter::default(),
            sample_start: (Instant::now(), 0),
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

    /// Notes a finished job for old blocks. `calls` counts all background calls so far.
    pub fn measure(&mut self, reads: &Reads, blocks: u64, calls: u64) {
        let (since, earlier) = std::mem::replace(&mut self.sample_start, (Instant::now(), calls));
        let meter = match reads.is_filtered() {
            true => &mut self.filtered_meter,
            false => &mut self.whole_meter,
        };
        meter.record(Sample {
            seconds: since.elapsed().as_secs_f64(),
            calls: calls - earlier,
            blocks,
        });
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
            Some((began, _)) if blocks_left == 0 => {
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
        let (schemes, disputed) = (self.unread_schemes(), self.disputed());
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
        if problem.is_some() || !self.jobs.has_one_in(Lane::History) {
            self.progress.sample_start = (Instant::now(), self.pool.background_calls());
        }
        // The end of a wait for a budget is known. That of any other trouble is not.
        let is_moving = problem.is_none() || self.pool.waits_for_a_budget();
        let questions = self.watchlist.progress(|work| match work {
            0 => Some(0),
            _ => self.seconds_by_filter(work).filter(|_| is_moving),
        });
        let first = questions.iter().filter(|question| !question.is_too_large);
        let first = first.filter_map(|question| question.seconds_left).max();
        let backfill = self.backfill(&missing, first.unwrap_or(0), is_moving);
        let watchlist = Some(self.watchlist.state());
        if let Some(backfill) = backfill {
            self.progress.log_backfill(backfill, self.goal);
        }
        let activity = Activity {
            head_block: self.follower.head.map(|head| head.number),
            backfill,
            watchlist: watchlist.filter(|state| !self.reads_everything() || state.addresses > 0),
            reads_everything: self.reads_everything(),
            questions,
            seconds_a_new_question: self.seconds_a_new_question().filter(|_| is_moving),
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

    /// `questions` is how many seconds those take that are read first.
    fn backfill(&self, left: &RangeSet, questions: u64, is_moving: bool) -> Option<Backfill> {
        let (wanted, meter) = match self.reads_everything() {
            true => (self.wanted()?, &self.progress.whole_meter),
            false => (self.wanted_for_questions()?, &self.progress.filtered_meter),
        };
        let blocks_left = left.overlap(&[wanted].into_iter().collect()).blocks();
        let seconds = match self.reads_everything() {
            true => self
                .seconds_for_whole(blocks_left)
                .map(|own| own + questions),
            false => self
                .seconds_by_filter(blocks_left)
                .map(|own| own.max(questions)),
        };
        let recent = meter.recent().filter(|_| is_moving && blocks_left > 0);
        Some(Backfill {
            from_block: wanted.from,
            blocks_wanted: wanted.blocks(),
            blocks_left,
            blocks_per_second: recent.map_or(0, |r| (r.blocks as f64 / r.seconds) as u64),
            seconds_left: match blocks_left {
                0 => Some(0),
                _ => seconds.filter(|_| is_moving),
            },
        })
    }

    fn seconds_for_whole(&self, blocks: u64) -> Option<u64> {
        if let Some(recent) = self.progress.whole_meter.recent() {
            let calls = blocks as f64 * recent.calls as f64 / recent.blocks as f64;
            return self
                .pool
                .seconds_for(calls.ceil() as u64, recent.calls_a_second());
        }
        // Nothing has been measured, and nothing will be while a budget or a question comes first.
        let must_wait = self.pool.waits_for_a_budget() || self.watchlist.has_questions();
        let density = self.memory.landmarks().density().filter(|_| must_wait)?;
        let calls = cost::backfill_calls(blocks, self.pool.history_width(true), density);
        self.pool.seconds_for(calls.all, self.pace())
    }

    /// `work` counts each block once for every filtered pass over it.
    fn seconds_by_filter(&self, work: u64) -> Option<u64> {
        let calls = work.div_ceil(self.pool.history_width(true));
        self.pool.seconds_for(calls, self.pace())
    }

    /// Calls a second.
    fn pace(&self) -> f64 {
        let recent = self.progress.filtered_meter.recent();
        let recent = recent.or_else(|| self.progress.whole_meter.recent());
        recent.map_or(cost::USUAL_PACE, Sample::calls_a_second)
    }

    fn seconds_a_new_question(&self) -> Option<u64> {
        let wanted = self.wanted_for_questions()?;
        let mut unread = self.coverage.whole.gaps_in(wanted).blocks();
        if !self.knows_where_questions_start() {
            let earlier = self.settings.watch_backfill_seconds() * cost::BLOCKS_A_SECOND;
            unread += earlier.min(wanted.to).saturating_sub(wanted.blocks());
        }
        self.seconds_by_filter(unread * cost::PASSES_A_SELLER)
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
