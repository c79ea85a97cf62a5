//! Reorgs, kills, downtime, pruning and a full disk.

use coldread::sim::{Chain, Transfer, wallet};

use crate::harness::{Install, base_chain, eventually};
use crate::model::{compare, summary};
use crate::providers::{assert_complete, filled};

const SETTINGS: &str = "indexer.backfill = '20m'\npayers.window = '20m'";

fn replacement() -> [Transfer; 1] {
    [Transfer::plain(wallet("latecomer"), wallet("seller"), 777)]
}

#[test]
fn a_reorg_of_any_depth_while_stopped_ends_as_a_fresh_sync() {
    let (chain, node) = filled(3);
    let install = Install::on(&node, SETTINGS);
    install.sync();
    for (depth, length) in [(1, 1), (9, 12), (700, 690), (50_000, 50_000)] {
        chain.reorg(depth, length, &replacement());
        chain.put(chain.head(), &replacement());
        install.sync();
        assert_complete(&install, &chain);
    }
}

#[test]
fn a_reorg_during_a_fetch_leaves_nothing_of_the_old_fork() {
    let (chain, node) = filled(3);
    let forking = chain.clone();
    node.set(|faults| {
        faults.during_next_logs = Some(Box::new(move || forking.reorg(300, 300, &replacement())))
    });
    let install = Install::on(&node, SETTINGS);
    install.sync();
    assert_complete(&install, &chain);
}

#[test]
fn a_chain_that_is_cut_back_loses_its_blocks_here_too() {
    let (chain, node) = filled(1);
    let install = Install::on(&node, "indexer.backfill = '21m'\npayers.window = '20m'");
    install.sync();
    chain.reorg(8, 0, &[]);
    install.sync();
    assert_complete(&install, &chain);
}

#[test]
fn kills_at_any_moment_lose_and_double_nothing() {
    let (chain, node) = filled(1);
    let install = Install::on(&node, &format!("{SETTINGS}\nindexer.chunk_blocks = 20"));
    for round in 0..12 {
        let server = install.serve();
        std::thread::sleep(std::time::Duration::from_millis(round * 7));
        drop(server);
    }
    install.sync();
    assert_complete(&install, &chain);
}

#[test]
fn downtime_heals_and_a_longer_backfill_extends_the_history() {
    let (chain, node) = filled(7);
    let install = Install::on(&node, "indexer.backfill = '1m'");
    let first = install.sync()["coverage"][0]["from_block"].clone();
    chain.mine_to(chain.head() + 2000);
    let status = install.sync();
    assert_eq!(
        status["coverage"],
        serde_json::json!([{"from_block": first, "to_block": chain.head()}])
    );
    install.configure(&[node.url()], SETTINGS);
    install.sync();
    assert_complete(&install, &chain);
}

#[test]
fn old_blocks_are_pruned_and_a_window_of_retain_stays_whole() {
    let (chain, node) = filled(7);
    let install = Install::on(&node, &format!("{SETTINGS}\nindexer.retain = '20m'"));
    let server = install.serve();
    server.wait_until_indexed(chain.head());
    for jump in [3000, 50_000] {
        chain.put(chain.head() + jump, &replacement());
        chain.mine_to(chain.head() + jump);
        let oldest = crate::model::window_start(&chain, 1200) - 1;
        let kept = chain
            .transfers()
            .iter()
            .filter(|logged| logged.block >= oldest)
            .count();
        server.wait_for("/v1/status", |status| {
            let expected = serde_json::json!([{"from_block": oldest, "to_block": chain.head()}]);
            status["coverage"] == expected && status["transfers"] == kept
        });
        assert_complete(&install, &chain);
    }
}

#[test]
fn indexing_pauses_at_the_free_space_floor_and_reads_go_on() {
    let (chain, node) = filled(7);
    let install = Install::on(&node, SETTINGS);
    let indexed = install.sync()["indexed_block"].clone();
    chain.mine(&[&replacement()]);
    install.configure(
        &[node.url()],
        &format!("{SETTINGS}\nindexer.min_free_mib = 999999999999"),
    );
    let server = install.serve();
    let status = server.wait_for("/v1/status", |status| status["head_block"] == chain.head());
    assert!(
        status["problem"]
            .as_str()
            .unwrap()
            .contains("indexer.min_free_mib")
    );
    assert_eq!(status["indexed_block"], indexed);
    assert_eq!(
        server
            .get(&format!("/v1/payers/{}", wallet("seller")))
            .status,
        200
    );
}

#[test]
fn the_daemon_follows_the_head_refuses_a_twin_and_stops_cleanly() {
    let (chain, node) = base_chain();
    let install = Install::on(&node, SETTINGS);
    let server = install.serve();
    for depth in [0, 1] {
        chain.reorg(depth, 2, &replacement());
        let expected = summary(&chain, &[wallet("seller")], 1200);
        let path = format!("/v1/payers/{}", wallet("seller"));
        eventually(|| compare(&expected, &server.get(&path).json["summary"]));
    }
    install.run(&["sync"]).assert_fails(1, "already indexing");
    node.set(|faults| faults.hangs_over = Some(0));
    chain.mine(&[]);
    assert_eq!(server.terminate(), Some(0));
}

#[test]
fn an_empty_range_is_proven_by_a_log_beyond_other_empty_ones() {
    let (chain, node) = base_chain();
    let install = Install::on(&node, "indexer.backfill = '1s'");
    install.sync();
    // Each sync stores an empty chunk, and the longer backfill then ends just below them.
    for _ in 0..2 {
        chain.mine(&[]);
        install.sync();
    }
    chain.mine(&[&replacement()]);
    assert_eq!(install.sync()["unproven"], serde_json::json!([]));
    install.configure(&[node.url()], "indexer.backfill = '3s'");
    assert_eq!(install.sync()["unproven"], serde_json::json!([]));
}
