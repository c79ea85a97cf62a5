//! Cost against history: the chain is synced a day at a time, and asked about after each.

use std::sync::Arc;

use coldread::sim::{Busy, Chain, Node};

use crate::plain::Plain;
use crate::rig::{Install, block_now, median, timed};
use crate::typical::Typical;
use crate::{decide, load, rules, views};

const SETTINGS: &str = "indexer.backfill = '1d'\npayers.max_lag = '100d'";
/// A shared machine's speed drifts, so each of the last days is timed right beside a first day.
const PAIRED_DAYS: u64 = 5;

/// The transfers a second of a new installation that syncs the day up to `head`.
fn first_day_rate(end: u64, head: u64) -> f64 {
    let chain = Arc::new(Busy::ending_at(end));
    chain.set_head(head);
    let node = Node::start(chain).unwrap();
    let install = Install::new(&node, SETTINGS);
    let seconds = install.sync().seconds;
    install.transfers() / seconds
}

pub fn run(days: u64) {
    let end = block_now();
    let head_on = |day: u64| end - (days - day) * Busy::BLOCKS_A_DAY;
    let chain = Arc::new(Busy::ending_at(end));
    let node = Node::start(chain.clone()).unwrap();
    let install = Install::new(&node, SETTINGS);
    let (mut ratios, mut stored, mut peak_mib, mut at_three_days) = (Vec::new(), 0.0, 0f64, None);
    println!(
        "day,transfers a second,peak MiB,bytes a transfer,typical demand ms from disk,from memory"
    );
    for day in 1..=days {
        chain.set_head(head_on(day));
        let sync = install.sync();
        let before = std::mem::replace(&mut stored, install.transfers());
        let rate = (stored - before) / sync.seconds;
        if day + PAIRED_DAYS > days {
            ratios.push(rate / first_day_rate(end, head_on(1)));
        }
        let demand = Typical::of(&install, 0..200, day.min(30));
        println!(
            "{day},{rate:.0},{:.0},{:.1},{:.3},{:.3}",
            sync.peak_mib,
            install.bytes_a_transfer(),
            demand.from_disk * 1e3,
            demand.from_memory * 1e3
        );
        peak_mib = peak_mib.max(sync.peak_mib);
        if day == 3 {
            at_three_days = Some(demand);
        }
    }
    println!(
        "{stored} transfers; the last days' rates against a first day's: {ratios:.2?}, median {:.2}x",
        median(ratios.iter().copied())
    );

    let window = days.min(30);
    Typical::of(&install, 200..700, window).compare(&at_three_days.expect("3 days or more"));
    rules::compare_rules(&install, window);
    busy_pair(&install, &chain, window);
    views::run(&install, window);

    chain.set_head(block_now());
    install.sync();
    let daemon = install.serve();
    load::run(&daemon, &chain, install.path());
    println!(
        "peak RSS: {peak_mib:.0} MiB syncing, {:.0} MiB serving",
        daemon.peak_mib()
    );
    drop(daemon);
    decide::run(&install, &chain);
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
