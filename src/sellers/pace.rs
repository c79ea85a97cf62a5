//! When the daemon's next scan may start, so that scans take a fifth of one core.

use std::time::{Duration, Instant};

use super::newest_verdicts::VERDICT_LIFETIME;

/// The rest after a scan is this many times its duration.
const REST_FACTOR: u32 = 4;
/// A backfill needs the processor, and soon outdates any table.
const REST_FACTOR_IN_A_BACKFILL: u32 = 10;
const SHORTEST_REST: Duration = Duration::from_secs(1);
/// A longer scan, repeated within each [`VERDICT_LIFETIME`], would leave no time for other windows.
const LONGEST_SCAN_FOR_DECISIONS: Duration = Duration::from_secs(7);

#[derive(Clone, Copy)]
pub struct Pace {
    rests_until: Instant,
    /// How long the last scan of the default window took, unless a backfill was running.
    default_scan_took: Option<Duration>,
}

/// A scan that has just ended.
pub struct Finished {
    pub is_default_window: bool,
    pub was_backfilling: bool,
    pub started: Instant,
    pub took: Duration,
}

impl Pace {
    pub fn new() -> Self {
        Self {
            rests_until: Instant::now(),
            default_scan_took: None,
        }
    }

    pub fn is_resting(&self) -> bool {
        Instant::now() < self.rests_until
    }

    /// Whether the next default table must be begun now, rest or not, to be ready before decisions
    /// stop using the one of this age.
    pub fn is_due_for_decisions(&self, age: Duration) -> bool {
        let affordable = |took: &Duration| *took <= LONGEST_SCAN_FOR_DECISIONS;
        let with_margin = |took: Duration| took + took / 4 + SHORTEST_REST;
        let needed = self.default_scan_took.filter(affordable).map(with_margin);
        needed.is_some_and(|needed| age >= VERDICT_LIFETIME - needed)
    }

    /// What was left of a rest that the scan cut short is added to the next one.
    pub fn note(&mut self, scan: &Finished) {
        let factor = match scan.was_backfilling {
            true => REST_FACTOR_IN_A_BACKFILL,
            false => REST_FACTOR,
        };
        let rest = (scan.took * factor).max(SHORTEST_REST);
        let left = self.rests_until.saturating_duration_since(scan.started);
        self.rests_until = scan.started + scan.took + rest + left.min(VERDICT_LIFETIME);
        if scan.is_default_window {
            self.default_scan_took = (!scan.was_backfilling).then_some(scan.took);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_a_scan(is_default_window: bool, was_backfilling: bool, seconds: u64) -> Pace {
        let mut pace = Pace::new();
        pace.note(&Finished {
            is_default_window,
            was_backfilling,
            started: Instant::now(),
            took: Duration::from_secs(seconds),
        });
        pace
    }

    #[test]
    fn only_a_quick_default_scan_is_repeated_before_its_verdicts_expire() {
        let is_due = |pace: Pace, age| pace.is_due_for_decisions(Duration::from_secs(age));
        let quick = after_a_scan(true, false, 4);
        assert!(quick.is_resting());
        assert!(!is_due(quick, 43) && is_due(quick, 44));
        for other in [(true, false, 8), (true, true, 4), (false, false, 4)] {
            assert!(!is_due(after_a_scan(other.0, other.1, other.2), 1000));
        }
    }
}
