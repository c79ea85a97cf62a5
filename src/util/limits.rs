//! Rate limits, shared by the API, MCP and the pages.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::num::NonZeroU32;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota};

use crate::util::sync::Lock;

/// Idle keys are dropped after this many calls, so that only recent callers take up memory.
const CALLS_PER_SWEEP: u32 = 4096;

/// How long a refused caller should wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RetryAfter(pub Duration);

impl RetryAfter {
    /// Whole seconds, rounded up, as the `Retry-After` header takes them.
    pub fn seconds(self) -> u64 {
        self.0.as_secs() + u64::from(self.0.subsec_nanos() > 0)
    }
}

/// Allows each key a burst of calls, which then refills evenly over the period.
pub struct RateLimit<K: Clone + Eq + Hash> {
    limiter: Option<DefaultKeyedRateLimiter<K>>,
    calls: AtomicU32,
}

impl<K: Clone + Eq + Hash> RateLimit<K> {
    /// A count of zero turns the limit off.
    pub fn per_minute(count: u32) -> Self {
        Self::per(count, Duration::from_secs(60))
    }

    pub fn per(count: u32, period: Duration) -> Self {
        let quota = NonZeroU32::new(count).and_then(|burst| {
            let refill = (period / count).max(Duration::from_nanos(1));
            Some(Quota::with_period(refill)?.allow_burst(burst))
        });
        Self {
            limiter: quota.map(DefaultKeyedRateLimiter::keyed),
            calls: AtomicU32::new(0),
        }
    }

    pub fn admit(&self, key: &K) -> Result<(), RetryAfter> {
        let Some(limiter) = &self.limiter else {
            return Ok(());
        };
        let calls = self.calls.fetch_add(1, Ordering::Relaxed);
        if calls.is_multiple_of(CALLS_PER_SWEEP) {
            limiter.retain_recent();
        }
        limiter
            .check_key(key)
            .map_err(|until| RetryAfter(until.wait_time_from(limiter.clock().now())))
    }
}

/// A hard cap on uses within any sliding period, for staying inside another service's quota.
///
/// A [`RateLimit`] would let up to twice its count through, as it refills during the period.
pub struct Budget<K> {
    count: usize,
    period: Duration,
    uses: Mutex<HashMap<K, VecDeque<Instant>>>,
}

impl<K: Eq + Hash> Budget<K> {
    /// A count of zero turns the cap off.
    pub fn new(count: u32, period: Duration) -> Self {
        Self {
            count: count as usize,
            period,
            uses: Mutex::default(),
        }
    }

    pub fn take(&self, key: K) -> Result<(), RetryAfter> {
        self.take_at(key, Instant::now())
    }

    /// Undoes the latest use.
    pub fn give_back(&self, key: &K) {
        if let Some(times) = self.uses.locked().get_mut(key) {
            times.pop_back();
        }
    }

    fn take_at(&self, key: K, now: Instant) -> Result<(), RetryAfter> {
        if self.count == 0 {
            return Ok(());
        }
        let mut uses = self.uses.locked();
        uses.retain(|_, times| {
            times.retain(|time| now - *time < self.period);
            !times.is_empty()
        });
        let times = uses.entry(key).or_default();
        if times.len() >= self.count {
            return Err(RetryAfter(self.period - (now - times[0])));
        }
        times.push_back(now);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_frees_a_use_only_after_the_whole_period() {
        let budget = Budget::new(2, Duration::from_secs(100));
        let start = Instant::now();
        let take = |key, second| budget.take_at(key, start + Duration::from_secs(second));
        let wait = |seconds| Err(RetryAfter(Duration::from_secs(seconds)));
        assert_eq!([take('a', 0), take('a', 10)], [Ok(()); 2]);
        assert_eq!([take('a', 99), take('b', 99)], [wait(1), Ok(())]);
        assert_eq!([take('a', 100), take('a', 100)], [Ok(()), wait(10)]);
        budget.give_back(&'a');
        assert_eq!(take('a', 101), Ok(()));
    }
}
