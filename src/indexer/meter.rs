//! Measures how many calls, and how much time, one kind of work takes.

use std::collections::VecDeque;

use tokio::time::Instant;

/// Samples that are older than this much working time are dropped.
const KEPT_SECONDS: f64 = 600.0;
/// Jobs end in bursts. So a measurement predicts the rest only once it spans this many seconds, or
/// has seen one part in this many of the work that is left.
const ENOUGH_SECONDS: f64 = 15.0;
const ENOUGH_ONE_IN: u64 = 20;

/// What was done in some stretch of working time. Idle time and outages are in no sample.
#[derive(Clone, Copy, Default)]
pub struct WorkSample {
    pub seconds: f64,
    pub calls: u64,
    /// In the caller's unit, such as blocks.
    pub work: u64,
}

impl WorkSample {
    pub fn calls_a_second(self) -> f64 {
        self.calls as f64 / self.seconds
    }

    /// The calls that `work` takes at this sample's rate. `None` if the sample is too small to say.
    pub fn calls_for(self, work: u64) -> Option<u64> {
        let is_enough = self.seconds >= ENOUGH_SECONDS || self.work * ENOUGH_ONE_IN >= work;
        let calls = || (work as f64 * self.calls as f64 / self.work as f64).ceil() as u64;
        (is_enough && self.work > 0).then(calls)
    }
}

pub struct Meter {
    /// The newest first.
    samples: VecDeque<WorkSample>,
    /// When the next sample began, and the count of all calls at that time.
    sample_start: (Instant, u64),
}

impl Default for Meter {
    fn default() -> Self {
        Self {
            samples: VecDeque::new(),
            sample_start: (Instant::now(), 0),
        }
    }
}

impl Meter {
    /// Leaves the time and the calls since the last sample out of the measurement.
    pub fn skip(&mut self, calls_so_far: u64) {
        self.sample_start = (Instant::now(), calls_so_far);
    }

    /// Notes that `work` was done since the last sample.
    pub fn record(&mut self, work: u64, calls_so_far: u64) {
        let (since, earlier_calls) = self.sample_start;
        self.skip(calls_so_far);
        self.samples.push_front(WorkSample {
            seconds: since.elapsed().as_secs_f64(),
            calls: calls_so_far - earlier_calls,
            work,
        });
        while self.samples.len() > 2 && self.seconds() > KEPT_SECONDS {
            self.samples.pop_back();
        }
    }

    fn seconds(&self) -> f64 {
        self.samples.iter().map(|sample| sample.seconds).sum()
    }

    /// The newer half of the time that is kept, since the first requests are narrow and slow.
    pub fn recent(&self) -> Option<WorkSample> {
        let (half, mut total) = (self.seconds() / 2.0, WorkSample::default());
        for sample in &self.samples {
            total.seconds += sample.seconds;
            total.calls += sample.calls;
            total.work += sample.work;
            if total.seconds > half && total.calls > 0 {
                return Some(total);
            }
        }
        None
    }
}
