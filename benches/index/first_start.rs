//! What a first whole verdict costs: for one seller with no key, and for the whole chain on a free
//! plan. Calls and bytes are counted at the node, and the time is projected from the calls.

use std::sync::Arc;
use std::time::{Duration, Instant};

use coldread::sim::{Busy, Chain, Faults, Node, Transfer, wallet};

use crate::calls::range_cap;
use crate::crowded::{CUSTOMERS, Crowded};
use crate::harness::{DAY, HOUR, Install, base_chain};
use crate::rig::{DEFAULT_POLL, block_now, measure};

const CALLS_A_SECOND: f64 = 20.0;
const BLOCKS_A_SECOND: u64 = 5;
/// How far back PublicNode is reported to serve logs, at most.
const RECENT_BLOCKS: u64 = 200_000;
const FULL_BACKFILL: u64 = 37 * DAY;
/// Each plan's name, its widest request, and its calls a month. Chainstack charges two units for
/// an old block, and all calls are counted so.
const PLANS: [(&str, u64, u64); 2] = [("Chainstack", 100, 1_500_000), ("dRPC", 101, 10_500_000)];

/// Asks about one seller, and then about three together, with this many hours of history.
pub fn sellers(hours: u64) {
    let chain = Arc::new(Crowded::new(hours * HOUR * BLOCKS_A_SECOND));
    let all = ["first seller", "second seller", "third seller"].map(|name| chain.add_seller(name));
    for asked in [&all[..1], &all[..]] {
        let nodes =
            Faults::like_the_defaults(chain.head() - RECENT_BLOCKS.min(hours * 600)).map(|own| {
                let node = Node::start(chain.clone()).unwrap();
                node.set(|faults| *faults = own);
                node
            });
        // The chain stands still, so its head grows old while a slow build reads it.
        let mut settings =
            format!("{DEFAULT_POLL}\npayers.max_lag = '1d'\nindexer.scope = 'watchlist'");
        if hours * HOUR < 15 * DAY {
            settings += &format!(
                "\nindexer.backfill = '{hours}h'\npayers.window = '{}h'",
                hours / 2
            );
        }
        let install = Install::new(&nodes.each_ref().map(Node::url), &settings);
        let server = install.serve();
        for seller in asked {
            server.get(&format!("/v1/demand/{seller}"));
        }
        for seller in asked {
            let demand = loop {
                let mut answer = server.get(&format!("/v1/demand/{seller}")).json;
                if answer["demand"]["status"] == "ok" && answer["reading"].is_null() {
                    break answer["demand"].take();
                }
                std::thread::sleep(Duration::from_secs(2));
            };
            assert_eq!(demand["customers"], CUSTOMERS, "{demand}");
            assert_eq!(demand["verdict"], "outside_demand", "{demand}");
        }
        let traffic = nodes.each_ref().map(Node::traffic);
        let calls: u64 = traffic.iter().map(|traffic| traffic.calls).sum();
        let headers: u64 = traffic.iter().map(|traffic| traffic.headers).sum();
        let bytes: u64 = traffic.iter().map(|traffic| traffic.bytes_sent).sum();
        println!(
            "{} seller(s) over {hours} h: {calls} calls, {headers} of them headers; {} MB; \
             {:.0} minutes at {CALLS_A_SECOND} calls a second",
            asked.len(),
            bytes / 1_000_000,
            calls as f64 / CALLS_A_SECOND / 60.0
        );
    }
}

/// Reads two stretches of the busy chain under each plan. The difference is free of what a start
/// costs, and is scaled to 37 days.
pub fn chain() {
    const MINUTES: [u64; 2] = [20, 100];
    for (plan, widest, calls_a_month) in PLANS {
        let [short, long] = MINUTES.map(|minutes| {
            let node = Node::start(Arc::new(Busy::ending_at(block_now()))).unwrap();
            node.set(|faults| faults.range_cap = range_cap(widest));
            let install = Install::on(
                &node,
                &format!("indexer.poll = '60s'\nindexer.backfill = '{minutes}m'"),
            );
            measure(install.command(&["sync"]).env("COLDREAD_LOG", "warn"));
            node.traffic()
        });
        let scale = FULL_BACKFILL / ((MINUTES[1] - MINUTES[0]) * 60);
        let (calls, bytes) = (
            (long.calls - short.calls) * scale,
            (long.bytes_sent - short.bytes_sent) * scale,
        );
        println!(
            "{plan}, 37 days: {calls} calls, {}% of a month's; {} GB; {:.1} hours at {CALLS_A_SECOND} calls a second",
            calls * 100 / calls_a_month,
            bytes / 1_000_000_000,
            calls as f64 / CALLS_A_SECOND / HOUR as f64
        );
    }
}

/// Holds the time that `serve --rpc` and `/ready` predict against the time that a backfill takes.
pub fn estimates() {
    const BACKFILL: u64 = 4 * HOUR;
    for (name, delay_ms, budget) in [
        ("20 calls a second", 5, "--calls-per-second=20"),
        ("150 ms a request", 150, "--calls-per-month=3000000"),
    ] {
        let (chain, node) = base_chain();
        let crowd = [Transfer::plain(wallet("a"), wallet("b"), 500)];
        let blocks = chain.head() - BACKFILL * BLOCKS_A_SECOND - 100..=chain.head();
        blocks.step_by(2).for_each(|block| chain.put(block, &crowd));
        node.set(|faults| {
            (faults.range_cap, faults.delay) = (range_cap(100), Duration::from_millis(delay_ms))
        });
        let install = Install::on(
            &node,
            &format!("{DEFAULT_POLL}\nindexer.backfill = '{BACKFILL}s'"),
        );
        let server = crate::harness::Server::start(install.command(&[
            "serve",
            "--rpc",
            &node.url(),
            budget,
        ]));
        let began = Instant::now();
        let log = server.log();
        let (_, cost) = log.split_once("backfill cost").unwrap();
        let (_, time) = cost.split_once("; about ").unwrap();
        let (at_start, _) = time.split_once(" from ").unwrap();
        let left = |ready: &serde_json::Value| ready["backfill"]["blocks_left"].as_u64();
        let early = server.wait_for("/ready", |ready| {
            left(ready).is_some_and(|left| left < BACKFILL * BLOCKS_A_SECOND / 4 * 3)
        });
        let a_quarter_in = Instant::now();
        server.wait_for("/ready", |ready| left(ready) == Some(0));
        println!(
            "{name}: at its start it says {at_start}, and it takes {:.0} s; a quarter in, /ready says {} s, and it takes {:.0} s",
            began.elapsed().as_secs_f64(),
            early["backfill"]["seconds_left"],
            a_quarter_in.elapsed().as_secs_f64()
        );
    }
}
