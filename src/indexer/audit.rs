//! Reads empty ranges again, in rounds, until a later log proves them or an hour has passed.

use std::time::Duration;

use tokio::time::Instant;

use crate::chain::{BlockRange, RangeSet};

/// No node is expected to hide for this long that it is behind.
const SETTLES_AFTER: Duration = Duration::from_secs(3600);
/// Rounds take up at most about one part in this many of the time.
const IDLE_PARTS: u32 = 10;

pub struct Audit {
    least_pause: Duration,
    /// What the current round has still to read.
    due: RangeSet,
    round_started: Option<Instant>,
    next_round: Instant,
    /// What was unproven at the last full hour, and at the one before.
    ageing: (RangeSet, Instant),
    aged: RangeSet,
}

impl Audit {
    pub fn new(least_pause: Duration) -> Self {
        Self {
            least_pause,
            due: RangeSet::default(),
            round_started: None,
            next_round: Instant::now() + least_pause,
            ageing: (RangeSet::default(), Instant::now()),
            aged: RangeSet::default(),
        }
    }

    pub fn due(&self) -> &RangeSet {
        &self.due
    }

    pub fn start_round(&mut self, unproven: &RangeSet) {
        self.due = unproven.clone();
        self.round_started = Some(Instant::now());
    }

    /// Ends a round that is done, and starts the next when its time has come.
    pub fn advance(&mut self, unproven: &RangeSet) {
        if self.ageing.1.elapsed() > SETTLES_AFTER {
            (self.aged, _) =
                std::mem::replace(&mut self.ageing, (unproven.clone(), Instant::now()));
        }
        self.due = self.due.overlap(unproven);
        if !self.due.ranges().is_empty() {
            return;
        }
        if let Some(started) = self.round_started.take() {
            let pause = (started.elapsed() * IDLE_PARTS).min(SETTLES_AFTER / IDLE_PARTS);
            self.next_round = Instant::now() + pause.max(self.least_pause);
        } else if self.next_round <= Instant::now() {
            self.start_round(unproven);
        }
    }

    /// Notes that `range` was read again, and gives the parts that have now been empty long enough.
    pub fn read_again(&mut self, range: BlockRange) -> RangeSet {
        self.due.remove(range);
        self.aged.overlap(&RangeSet::from_iter([range]))
    }
}
