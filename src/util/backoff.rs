//! Exponential backoff between retries.

use std::time::{Duration, Instant};

/// Caps the wait that a provider asks for, so that an absurd value cannot stall us indefinitely.
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(3600);

/// The wait before a retry: `first`, doubled once for each earlier failure.
pub fn doubled(first: Duration, earlier_failures: u32) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(earlier_failures))
}

#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    failures: u32,
    until: Option<Instant>,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self {
            first,
            longest,
            failures: 0,
            until: None,
        }
    }

    /// Doubles the wait, with jitter so that installations do not retry in step.
    pub fn fail(&mut self, asked: Option<Duration>) {
        let own = doubled(self.first, self.failures)
            .min(self.longest)
            .mul_f64(0.5 + fastrand::f64() / 2.0);
        let asked = asked.unwrap_or_default().min(LONGEST_ASKED_WAIT);
        // Requests that were in flight together fail together, and count as one.
        if !self.is_waiting() {
            self.failures += 1;
        }
        self.until = self.until.max(Some(Instant::now() + own.max(asked)));
    }

    /// Forgets the failures. A wait that is already running still holds.
    pub fn succeed(&mut self) {
        self.failures = 0;
    }

    pub fn is_waiting(&self) -> bool {
        self.until.is_some_and(|until| until > Instant::now())
    }
}
