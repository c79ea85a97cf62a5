//! Summaries under `wrk`, while the daemon follows the head.

use std::path::Path;
use std::process::Command;

use std::time::Duration;

use coldread::sim::{Busy, Chain};

use crate::rig::{Daemon, block_now, meanwhile, median};

/// Addresses of about this rank get ten transfers a day.
pub const TYPICAL_RANK: u64 = 36_000;

fn wrk(daemon: &Daemon, folder: &Path, paths: &[String]) -> f64 {
    let requests = paths.iter().map(|path| format!("'GET', '{path}'"));
    rate(daemon, folder, &Vec::from_iter(requests))
}

/// Requests a second. Each request is the arguments of `wrk.format`, in Lua.
pub fn rate(daemon: &Daemon, folder: &Path, requests: &[String]) -> f64 {
    rate_with("", daemon, folder, requests)
}

/// As [`rate`], but no request is sent twice: `wrk` interrupts itself after the last one.
pub fn rate_of_one_round(daemon: &Daemon, folder: &Path, requests: &[String]) -> f64 {
    let stop = "local ffi = require('ffi')
        ffi.cdef('int getpid(); int kill(int, int);')
        wrk.thread:stop()
        ffi.C.kill(ffi.C.getpid(), 2)";
    rate_with(stop, daemon, folder, requests)
}

/// `at_the_end` is Lua code that runs each time the last request is reached.
fn rate_with(at_the_end: &str, daemon: &Daemon, folder: &Path, requests: &[String]) -> f64 {
    let script = format!(
        "local given, requests, at = {{{{{}}}}}, {{}}, 0
         init = function()
           for n, r in ipairs(given) do requests[n] = wrk.format(r[1], r[2], r[3], r[4]) end
         end
         request = function()
           at = at % #requests + 1
           if at == #requests then {at_the_end} end
           return requests[at]
         end",
        requests.join("},{")
    );
    std::fs::write(folder.join("paths.lua"), script).unwrap();
    let mut command = Command::new("wrk");
    command
        .args(["-t1", "-c32", "-d4s", "-s", "paths.lua", &daemon.server.url])
        .current_dir(folder);
    let report = String::from_utf8(command.output().expect("wrk is not installed").stdout).unwrap();
    assert!(
        !report.contains("Non-2xx") && !report.contains("Socket errors"),
        "{report}"
    );
    let rate = report
        .lines()
        .find_map(|line| line.strip_prefix("Requests/sec:"));
    rate.unwrap().trim().parse().unwrap()
}

pub fn run(daemon: &Daemon, chain: &Busy, folder: &Path) {
    let summaries = |count: u64| -> Vec<String> {
        let ranks = TYPICAL_RANK - count / 2..TYPICAL_RANK + count / 2;
        ranks
            .map(|rank| format!("/v1/payers/{}", chain.ranked(rank, chain.head())))
            .collect()
    };
    // 50,000 take longer to go round than an answer is kept. Every tenth is one of a few again.
    let mut mostly_new = summaries(50_000);
    for (place, again) in (0..50_000)
        .step_by(10)
        .zip(summaries(20).into_iter().cycle())
    {
        mostly_new[place] = again;
    }
    let workloads = [
        vec!["/health".to_owned()],
        summaries(1000),
        mostly_new,
        vec!["/openapi.json".to_owned()],
    ];
    let round = |()| {
        let rates = workloads.each_ref().map(|paths| wrk(daemon, folder, paths));
        (rates, daemon.blocks_behind())
    };
    let follow = || chain.set_head(block_now());
    let (rounds, lags): (Vec<_>, Vec<_>) = meanwhile(follow, || {
        std::thread::sleep(Duration::from_secs(5));
        [(); 3].map(round).into_iter().unzip()
    });
    let [health, typical, mostly_new, openapi] =
        [0, 1, 2, 3].map(|at| median(rounds.iter().map(|round| round[at])));
    println!(
        "wrk: /health {health:.0} a second; 1,000 sellers {:.2}x that; nine in ten new {:.3}x; \
         /openapi.json {:.2}x",
        typical / health,
        mostly_new / health,
        openapi / health
    );
    println!("blocks behind after each round: {lags:?}");
}
