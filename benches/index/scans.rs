//! The ranking and the export of sellers, which judge the whole market.

use std::sync::Arc;

use coldread::sim::{Busy, Node};

use crate::rig::{Install, block_now, cpu_seconds_of_commands, median};

/// The processor time for `minutes` of the chain, and for ten times as much.
pub fn run(minutes: u64) {
    let node = Node::start(Arc::new(Busy::ending_at(block_now()))).unwrap();
    let sizes = [minutes, minutes * 10].map(|minutes| {
        let settings = format!("indexer.backfill = '{minutes}m'\npayers.max_lag = '1d'");
        let install = Install::new(&node, &settings);
        install.sync();
        (install, format!("--window={minutes}m"))
    });
    for command in [
        &["sellers"][..],
        &["export", "sellers", "--out=all.csv", "--allow-partial"],
    ] {
        let cost = |(install, window): &(Install, String)| {
            cpu_seconds_of_commands(|| _ = install.answer(&[command, &[window]].concat()))
        };
        let rounds = [(); 3].map(|()| sizes.each_ref().map(cost));
        let [small, large] = [0, 1].map(|size| median(rounds.map(|round| round[size])));
        println!(
            "{command:?}: {small:.1} s of CPU; {large:.1} s for ten times the data, {:.1}x",
            large / small
        );
    }
}

/// Ranks once, on the default window, and counts the sellers that got no verdict.
pub fn rank(install: &Install) {
    let (answer, run) = install.answer(&["sellers", "--verdict=incomplete", "--limit=1000"]);
    let shown = answer["sellers"].as_array().unwrap().len() as u64;
    println!(
        "ranking of {} hours: {:.0} s, {:.0} MiB; {} incomplete, {} unranked; status {}",
        answer["window"]["approx_hours"],
        run.seconds,
        run.peak_mib,
        shown + answer["sellers_truncated"].as_u64().unwrap(),
        answer["unranked"],
        answer["status"]
    );
}
