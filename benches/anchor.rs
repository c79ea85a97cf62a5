//! `coldread anchor` on 100,000 digests, beside 10,000.

#[path = "../tests/it/harness/mod.rs"]
#[allow(
    dead_code,
    unused_imports,
    reason = "the tests use the rest of the harness"
)]
mod harness;

use std::time::{Duration, Instant};

use harness::notary::{Notary, add_digests};

const ROUNDS: usize = 5;
const TARGET: f64 = 12.0;
/// Publishing comes last, so it can read the run's peak memory.
const RECORD_PEAK: &str = "anchor.publish = ['sh', '-c', 'grep VmHWM /proc/$PPID/status > peak']";

fn main() {
    // Sizes alternate, so that a busy moment on the machine falls on all of them.
    let rounds = [(); ROUNDS].map(|()| [1, 10_000, 100_000].map(measure));
    let seconds = |size: usize| median(rounds.map(|round| round[size].0)).as_secs_f64();
    let mib = |size: usize| median(rounds.map(|round| round[size].1)) as f64 / 1024.0;
    let ratios = [
        report("seconds", [0, 1, 2].map(seconds)),
        report("peak MiB", [0, 1, 2].map(mib)),
    ];
    assert!(
        ratios.iter().all(|ratio| *ratio <= TARGET),
        "the target is {TARGET}x"
    );
}

/// The whole command's time, and its peak memory in KiB.
fn measure(digests: usize) -> (Duration, u64) {
    let notary = Notary::start();
    let install = notary.install(RECORD_PEAK);
    add_digests(&install, "2026-11-01", digests);
    let started = Instant::now();
    let outcome = install.json(&["anchor"]);
    let time = started.elapsed();
    assert_eq!(outcome["sealed_digests"], digests);
    assert_eq!(notary.stamps(), [1, 1, 1], "one request for each calendar");
    let peak = std::fs::read_to_string(install.path().join("peak")).unwrap();
    let kib = peak.split_whitespace().nth(1).unwrap();
    (time, kib.parse().unwrap())
}

fn report(unit: &str, [one, small, large]: [f64; 3]) -> f64 {
    let (ratio, net) = (large / small, (large - one) / (small - one));
    println!(
        "{unit}: {one:.2} for 1, {small:.2} for 10,000, {large:.2} for 100,000: \
         {ratio:.1}x, or {net:.1}x without the cost of one"
    );
    ratio
}

fn median<T: Ord + Copy>(mut values: [T; ROUNDS]) -> T {
    values.sort();
    values[ROUNDS / 2]
}
