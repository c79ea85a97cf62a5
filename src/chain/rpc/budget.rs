//! Keeps one endpoint's calls within the operator's budget and the provider's rate limit.
//!
//! Work that can wait runs [`in_background`]. It queues behind all other calls, and leaves
//! the share of the budget that following the head needs.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use super::allowance::{Allowance, Period, SECOND_MILLIS};
use crate::chain;
use crate::config::BudgetedUrl;
use crate::util::sync::Lock;
use crate::util::time::DAY;

const SECOND: Duration = Duration::from_millis(SECOND_MILLIS);
/// The pause between requests doubles with each rate limit, and shrinks with each answer.
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const PAUSE_KEPT: f64 = 0.9;
/// At this pace, more requests at once would only wait for each other.
const SLOW_CALLS_A_SECOND: u32 = 10;

tokio::task_local! {
    static BACKGROUND: ();
}

pub async fn in_background<T>(work: impl Future<Output = T>) -> T {
    BACKGROUND.scope((), work).await
}

pub(super) fn is_background() -> bool {
    BACKGROUND.try_with(|()| ()).is_ok()
}

/// The UTC day, counted from 1970.
pub fn today() -> u64 {
    chain::now() / DAY
}

pub struct CallBudget {
    allowance: Mutex<Allowance>,
    state: Mutex<Pacing>,
    queue: tokio::sync::Mutex<()>,
    /// Lets one background request at a time into `queue`.
    background_queue: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Pacing {
    /// Since the process started.
    background_calls: u64,
    time_waited: Duration,
    /// The requests of the last second, each with its number of calls.
    recent: VecDeque<(Instant, u32)>,
    pause: Duration,
    slowed_at: Option<Instant>,
}

impl CallBudget {
    pub(super) fn new(setting: &BudgetedUrl) -> Self {
        Self {
            allowance: Allowance::new(setting).into(),
            state: Mutex::default(),
            queue: Default::default(),
            background_queue: Default::default(),
        }
    }

    pub fn allowance(&self) -> Allowance {
        *self.allowance.locked()
    }

    pub fn per_second(&self) -> Option<u32> {
        self.allowance().per_second
    }

    pub fn background_calls(&self) -> u64 {
        self.state.locked().background_calls
    }

    /// How long requests have been held back in all, to keep to a rate.
    pub fn time_waited(&self) -> Duration {
        self.state.locked().time_waited
    }

    /// Counts the calls that an earlier process made in this period.
    pub fn add_earlier_calls(&self, period: Period, calls: u64) {
        self.allowance
            .locked()
            .count_in(period, calls, chain::now());
    }

    pub fn keep_for_head(&self, calls_a_day: u64) {
        self.allowance.locked().head_calls_a_day = calls_a_day;
    }

    pub fn is_slow(&self) -> bool {
        let slow_pause = Duration::from_secs(1) / SLOW_CALLS_A_SECOND;
        let is_set_slow = self.per_second().is_some_and(|n| n <= SLOW_CALLS_A_SECOND);
        is_set_slow || self.state.locked().pause >= slow_pause
    }

    /// Says why this many more calls may not be made now, if they may not.
    pub fn refusal(&self, calls: u64, is_background: bool) -> Option<String> {
        self.allowance().refusal(calls, is_background, chain::now())
    }

    /// Waits until a request with this many calls may be sent, and counts it.
    pub(super) async fn spend(&self, calls: u32) -> Result<(), String> {
        let _lane = match is_background() {
            true => Some(self.background_queue.lock().await),
            false => None,
        };
        let _turn = self.queue.lock().await;
        if let Some(refusal) = self.refusal(calls.into(), is_background()) {
            return Err(refusal);
        }
        let (per_second, now) = (self.per_second(), Instant::now());
        let free_at = self.state.locked().free_at(calls, per_second);
        if let Some(free_at) = free_at.filter(|at| *at > now) {
            self.state.locked().time_waited += free_at - now;
            tokio::time::sleep_until(free_at).await;
        }
        self.allowance.locked().count(calls.into(), chain::now());
        let mut state = self.state.locked();
        if is_background() {
            state.background_calls += u64::from(calls);
        }
        state.recent.push_back((Instant::now(), calls));
        Ok(())
    }

    pub(super) fn note_rate_limit(&self) {
        let mut state = self.state.locked();
        // Requests that were in flight together are refused together, and count as one.
        if state.slowed_at.is_none_or(|at| at.elapsed() >= state.pause) {
            state.pause = (state.pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            state.slowed_at = Some(Instant::now());
        }
    }

    pub(super) fn note_answer(&self) {
        let mut state = self.state.locked();
        state.pause = match state.pause < SHORTEST_PAUSE {
            true => Duration::ZERO,
            false => state.pause.mul_f64(PAUSE_KEPT),
        };
    }
}

impl Pacing {
    fn free_at(&mut self, calls: u32, per_second: Option<u32>) -> Option<Instant> {
        while self.recent.front().is_some_and(|r| r.0.elapsed() > SECOND) {
            self.recent.pop_front();
        }
        let paused_until = self.recent.back().map(|(at, _)| *at + self.pause);
        let mut total = calls;
        let crowding = per_second.and_then(|most| {
            self.recent.iter().rev().find(|(_, earlier)| {
                total += earlier;
                total > most
            })
        });
        paused_until.max(crowding.map(|(at, _)| *at + SECOND))
    }
}
