//! This machine's clock, which dates every report, against those of the endpoints.

use super::{Diagnostic, Grade};
use crate::util::words::duration;

const TOLERANCE_SECONDS: u64 = 30;

/// By how many seconds an endpoint's times were ahead of ours.
pub struct ClockReading {
    /// From its `Date` header.
    pub server_ahead: Option<i64>,
    pub block_ahead: i64,
}

pub fn check(clock_readings: &[ClockReading]) -> Diagnostic {
    // An old block may be a stuck node's, but one from the future shows a slow clock.
    let newest_block = clock_readings.iter().map(|seen| seen.block_ahead).max();
    let from_blocks = newest_block.filter(|ahead| *ahead > TOLERANCE_SECONDS.cast_signed());
    let servers = clock_readings.iter().filter_map(|seen| seen.server_ahead);
    let Some(ahead) = from_blocks.or(servers.min_by_key(|ahead| ahead.abs())) else {
        return Grade::Unchecked.of("clock", "no endpoint told the time");
    };
    if ahead.unsigned_abs() <= TOLERANCE_SECONDS {
        return Grade::Ok.of(
            "clock",
            format!("within {TOLERANCE_SECONDS} s of the endpoints"),
        );
    }
    let way = if ahead > 0 { "slow" } else { "fast" };
    let detail = format!("it is {} {way}", duration(ahead.unsigned_abs()));
    Grade::Fail
        .of("clock", detail)
        .fix("turn on time sync: timedatectl set-ntp true")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_clock_is_told_from_a_stuck_node() {
        for (server_ahead, block_ahead, status) in [
            (Some(1), -3600, Grade::Ok),
            (Some(-3600), -3600, Grade::Fail),
            (None, -3600, Grade::Unchecked),
            (None, 3600, Grade::Fail),
        ] {
            let seen = ClockReading {
                server_ahead,
                block_ahead,
            };
            assert!(
                check(&[seen]).status == status,
                "{server_ahead:?} {block_ahead}"
            );
        }
    }
}
