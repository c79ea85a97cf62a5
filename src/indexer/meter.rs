//! Measures how fast old blocks are being read.

use std::collections::VecDeque;

/// Samples that are older than this much working time are dropped.
const KEPT_SECONDS: f64 = 60.0;

/// What was done in some stretch of working time. Idle time and outages are in no sample.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub seconds: f64,
    pub calls: u64,
    pub blocks: u64,
}

impl Sample {
    pub fn calls_a_second(self) -> f64 {
        self.calls as f64 / self.seconds
    }
}

#[derive(Default)]
pub struct Meter(VecDeque<Sample>);

impl Meter {
    pub fn record(&mut self, sample: Sample) {
        self.0.push_front(sample);
        while self.0.len() > 2 && self.seconds() > KEPT_SECONDS {
            self.0.pop_back();
        }
    }

    fn seconds(&self) -> f64 {
        self.0.iter().map(|sample| sample.seconds).sum()
    }

    /// The newer half of the time that is kept, since the first requests are narrow and slow.
    pub fn recent(&self) -> Option<Sample> {
        let (half, mut total) = (self.seconds() / 2.0, Sample::default());
        for sample in &self.0 {
            total.seconds += sample.seconds;
            total.calls += sample.calls;
            total.blocks += sample.blocks;
            if total.seconds > half && total.calls > 0 {
                return Some(total);
            }
        }
        None
    }
}
