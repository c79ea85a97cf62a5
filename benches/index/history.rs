//! Cost against history: the chain is synced a day at a time, and asked about after each.

use std::sync::Arc;

use coldread::sim::{Busy, Chain, Node};

use crate::load;
use crate::plain::Plain;
use crate::rig::{Install, block_now, median, timed};
use crate::typical::Typical;

pub fn run(days: u64) {
    let end = block_now();
    let chain = Arc::new(Busy::ending_at(end));
    let node = Node::start(chain.clone()).unwrap();
    let fresh = || Install::new(&node, "indexer.backfill = '1d'\npayers.max_lag = '100d'");
    chain.set_head(end - (days - 1) * Busy::BLOCKS_A_DAY);
    let first_days = [fresh(), fresh()].map(|install| {
        let seconds = install.sync().seconds;
        install.transfers() / seconds
    });
    let install = fresh();
    let (mut rates, mut stored, mut peak_mib, mut at_three_days) = (Vec::new(), 0.0, 0f64, None);
    println!(
        "day,transfers a second,peak MiB,bytes a transfer,typical demand ms from disk,from memory"
    );
    for day in 1..=days {
        chain.set_head(end - (days - day) * Busy::BLOCKS_A_DAY);
        let sync = install.sync();
        let (before, bytes) = (
            std::mem::replace(&mut stored, install.transfers()),
            install.bytes_a_transfer(),
        );
        let rate = (stored - before) / sync.seconds;
        let demand = Typical::of(&install, 0..200, day.min(30));
        println!(
            "{day},{rate:.0},{:.0},{bytes:.1},{:.3},{:.3}",
            sync.peak_mib,
            demand.from_disk * 1e3,
            demand.from_memory * 1e3
        );
        rates.push(rate);
        peak_mib = peak_mib.max(sync.peak_mib);
        if day == 3 {
            at_three_days = Some(demand);
        }
    }
    let first = median(first_days.into_iter().chain([rates[0]]));
    let last = median(rates.iter().rev().take(3).copied());
    println!(
        "{stored} transfers; the last three days' median rate is {:.2}x the first day's {first:.0}",
        last / first
    );

    let window = days.min(30);
    Typical::of(&install, 200..700, window).compare(&at_three_days.expect("3 days or more"));
    busy_pair(&install, &chain, window);

    let daemon = install.serve();
    load::run(&daemon, &chain, install.path());
    println!(
        "peak RSS: {peak_mib:.0} MiB syncing, {:.0} MiB serving",
        daemon.peak_mib()
    );
}

/// The plain table holds only the pair's rows, side by side, which flatters it.
fn busy_pair(install: &Install, chain: &Busy, days: u64) {
    let (_, seller) = Busy::pair();
    let firsts = [(); 5].map(|()| {
        install
            .serve()
            .get(&format!("/v1/demand/{seller}?window={days}d"))
    });
    let (demand, ours) = (
        &firsts[0].0["demand"],
        median(firsts.iter().map(|first| first.1)),
    );
    let from = demand["window"]["from_block"].as_u64().unwrap();
    assert_eq!(demand["window"]["to_block"], chain.head());
    let (plain, _) = Plain::load(install.path(), chain, from, |logged| {
        logged.transfer.to == seller
    });
    let scans = [(); 3].map(|()| timed(|| plain.scan(seller)));
    assert_eq!(demand["payments"]["count"], scans[0].0[0].1);
    let theirs = median(scans.map(|scan| scan.1));
    println!(
        "first demand of the pair with {} payments: {:.1} ms, {:.0}x a plain scan's {:.0} ms",
        demand["payments"]["count"],
        ours * 1e3,
        theirs / ours,
        theirs * 1e3
    );
}
