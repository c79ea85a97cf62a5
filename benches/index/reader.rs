//! The write-ahead log while another program holds a read of the index open through a backfill,
//! and memory while that backfill goes on beside costly queries.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use coldread::sim::{Busy, Chain, Node};
use rusqlite::Connection;

use crate::rig::{Install, block_now, meanwhile};

pub fn run() {
    let chain = Arc::new(Busy::ending_at(block_now()));
    let node = Node::start(chain.clone()).unwrap();
    let install = Install::new(&node, "indexer.backfill = '2d'");
    let daemon = install.serve();
    let data = install.path().join("data");
    let reader = Connection::open(data.join("index.sqlite")).unwrap();
    reader
        .execute_batch("BEGIN; SELECT count(*) FROM spans")
        .unwrap();

    let largest = AtomicU64::new(0);
    let watch = || {
        let log = data.join("index.sqlite-wal").metadata().unwrap();
        largest.fetch_max(log.len(), Relaxed);
    };
    let (busiest, answered) = (chain.ranked(1, chain.head()), AtomicU64::new(0));
    let ask = |route: &str, offset: u64| {
        daemon.get(&format!("/v1/{route}/{busiest}?window=2d&offset={offset}"));
        answered.fetch_add(1, Relaxed);
    };
    meanwhile(watch, || {
        let is_paused = |status: &serde_json::Value| status.to_string().contains("a long read");
        daemon.server.wait_for("/v1/status", is_paused);
        std::thread::sleep(Duration::from_secs(20));
        drop(reader);
        let backfill = || daemon.server.wait_until_indexed(chain.head());
        meanwhile(
            || ask("demand", 0),
            || meanwhile(|| ask("payers", 200_000), backfill),
        );
    });
    println!(
        "{} transfers; indexing paused and went on beside {} queries; the log reached {} MiB; peak RSS {:.0} MiB",
        install.transfers(),
        answered.into_inner(),
        largest.into_inner() >> 20,
        daemon.peak_mib()
    );
}
