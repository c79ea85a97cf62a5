//! Two million transfers through coldread, cryo and Envio. `benches/run` installs the peers.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use coldread::sim::{Busy, Chain, Node};

use crate::rig::{Finished, Install, block_now, measure, median};

const SECONDS: u64 = 36_364;
const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/index/peers");

struct Race {
    chain: Arc<Busy>,
    slow: bool,
}

impl Race {
    /// The median rate of three runs, each against a fresh node.
    fn rate(&self, name: &str, transfers: f64, run: impl Fn(&Node) -> Finished) -> (f64, u64) {
        let runs = [(); 3].map(|()| {
            let node = Node::start(self.chain.clone()).unwrap();
            if self.slow {
                node.set(|faults| {
                    (faults.delay, faults.result_cap) = (Duration::from_millis(100), Some(20_000))
                });
            }
            (run(&node), node.traffic().most_in_flight)
        });
        let rate = transfers / median(runs.iter().map(|(run, _)| run.seconds));
        let in_flight = runs.iter().map(|run| run.1).max().unwrap();
        println!("{name}: {rate:.0} a second, {in_flight} requests in flight");
        (rate, in_flight)
    }

    /// A peer's script checks that it got every transfer.
    fn peer(&self, script: &str, transfers: f64, node: &Node, options: [u64; 2]) -> Finished {
        let folder = tempfile::tempdir().unwrap();
        let (transfers, to) = (transfers as u64, self.chain.head());
        let from = to + 1 - transfers / Busy::TRANSFERS_A_BLOCK;
        let numbers = [from, to, transfers]
            .into_iter()
            .chain(options)
            .map(|number| number.to_string());
        let mut command = Command::new(format!("{SCRIPTS}/{script}"));
        let finished = measure(
            command
                .arg(node.url())
                .args(numbers)
                .current_dir(folder.path()),
        );
        let own = std::fs::read_to_string(folder.path().join("seconds")).unwrap();
        Finished {
            seconds: own.trim().parse().unwrap(),
            ..finished
        }
    }
}

/// 1,800 blocks is the widest request that stays under a cap of 20,000 logs.
const PEER_BLOCKS: u64 = 1800;

/// Races coldread against one peer, which gets as many requests in flight as coldread used.
pub fn run(peer: &str, script: &str, slow: bool) {
    let chain = Arc::new(Busy::ending_at(block_now()));
    let settings = format!("indexer.backfill = '{SECONDS}s'");
    let node = Node::start(chain.clone()).unwrap();
    let counting = Install::new(&node, &settings);
    counting.sync();
    let transfers = counting.transfers();
    let delay = if slow {
        "100 ms of delay and a cap of 20,000 logs"
    } else {
        "no delay"
    };
    println!("{transfers} transfers, {delay}");

    let race = Race { chain, slow };
    let (ours, in_flight) = race.rate("coldread", transfers, |node| {
        Install::new(node, &settings).sync()
    });
    let sync = |node: &Node| race.peer(script, transfers, node, [PEER_BLOCKS, in_flight]);
    println!(
        "coldread is {:.2}x {peer}",
        ours / race.rate(peer, transfers, sync).0
    );
}
