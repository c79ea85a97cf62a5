//! Rate limits, shared by every way in.

use std::hash::Hash;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota};

/// Idle keys are dropped after this many calls, so that memory follows the recent callers.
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
        let quota = NonZeroU32::new(count).map(Quota::per_minute);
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
