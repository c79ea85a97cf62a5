//! The uncached demand of small sellers. It takes scattered reads, so it is timed both with the
//! index out of the system's page cache and with those pages in it.

use std::fs::File;
use std::ops::Range;

use coldread::sim::Busy;
use rustix::fs::{Advice, fadvise};

use crate::rig::{Daemon, Install, median};

const RULES: &str = "demand/3";

/// Medians, in seconds. Each seller is asked about once in a new process.
pub struct Typical {
    pub from_disk: f64,
    pub from_memory: f64,
    health: f64,
    payments: f64,
}

impl Typical {
    pub fn of(install: &Install, sellers: Range<u64>, days: u64) -> Self {
        let (from_disk, payments) = ask_from_disk(install, sellers.clone(), days, RULES);
        let daemon = install.serve();
        Self {
            from_disk,
            from_memory: ask(&daemon, sellers, days, RULES).0,
            health: median((0..2000).map(|_| daemon.get("/health").1)),
            payments,
        }
    }

    pub fn compare(&self, at_three_days: &Self) {
        println!(
            "typical demand, of {} payments; /health takes {:.0} us",
            self.payments,
            self.health * 1e6
        );
        for (source, now, then) in [
            ("disk", self.from_disk, at_three_days.from_disk),
            ("memory", self.from_memory, at_three_days.from_memory),
        ] {
            println!(
                "  from {source}: {:.2} ms, {:.1}x its 3-day time, {:.0}x /health",
                now * 1e3,
                now / then,
                now / self.health
            );
        }
    }
}

/// The median seconds from disk, and from memory.
pub fn times(install: &Install, sellers: Range<u64>, days: u64, rules: &str) -> [f64; 2] {
    let (from_disk, _) = ask_from_disk(install, sellers.clone(), days, rules);
    [from_disk, ask(&install.serve(), sellers, days, rules).0]
}

fn ask_from_disk(install: &Install, sellers: Range<u64>, days: u64, rules: &str) -> (f64, f64) {
    let index = File::open(install.path().join("data/index.sqlite")).unwrap();
    index.sync_all().unwrap();
    fadvise(&index, 0, None, Advice::DontNeed).unwrap();
    ask(&install.serve(), sellers, days, rules)
}

/// The median seconds, and the median number of payments.
fn ask(daemon: &Daemon, sellers: Range<u64>, days: u64, rules: &str) -> (f64, f64) {
    let ask = |seller| {
        let seller = Busy::small_seller(seller);
        let (answer, seconds) =
            daemon.get(&format!("/v1/demand/{seller}?window={days}d&rules={rules}"));
        let demand = &answer["demand"];
        assert_eq!(demand["status"], "ok");
        (seconds, demand["payments"]["count"].as_f64().unwrap())
    };
    let (seconds, payments): (Vec<_>, Vec<_>) = sellers.map(ask).unzip();
    (median(seconds), median(payments))
}
