//! Reorgs, kills, downtime, pruning and a full disk.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use coldread::sim::{Canned, Chain, LogTimes, Scripted, Transfer, wallet};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::harness::{DAY, Install, Server, base_chain, eventually, now, with_node};
use crate::model::{assert_has, compare, summary};
use crate::property::Forks;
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
fn a_reorg_after_the_newest_logs_does_not_give_them_the_new_forks_times() {
    let (chain, node) = with_node(Scripted::starting(0, now() - DAY, 1, 2));
    let mine = |chain: &Scripted| (0..10).for_each(|_| _ = chain.mine(&[&replacement()]));
    mine(&chain);
    node.set(|faults| faults.log_times = LogTimes::Absent);
    let settings = "indexer.backfill = '2d'\nindexer.poll = '500ms'\npayers.max_lag = '2d'";
    let install = Install::on(&node, settings);
    let server = install.serve();
    let forks = Arc::new(Mutex::new(Forks::of(&chain)));
    let seller = wallet("seller");
    for _ in 0..4 {
        server.wait_until_indexed(chain.head());
        let (forking, kept) = (chain.clone(), forks.clone());
        node.set(|faults| {
            mine(&chain);
            faults.during_next_logs = Some(Box::new(move || {
                let mut forks = kept.lock().unwrap();
                forks.reorg(6, 1, &replacement());
                forking.change_pace(100, 1, 2);
                mine(&forking);
            }));
        });
        let last = chain.head();
        eventually(|| {
            let path = format!("/v1/payers/{seller}?window=30s");
            let answer = server.get(&path).json["summary"].take();
            let end = forks.lock().unwrap().hold_summary(&answer, &[seller], 30);
            (end > Some(last)).then_some(()).ok_or(answer.to_string())
        });
    }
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

/// Freezes the daemon, and says whether it holds the index's write lock. If not, it goes on.
fn freeze_if_writing(server: &Server, index: &rusqlite::Connection) -> bool {
    let pid = Pid::from_child(&server.child);
    kill_process(pid, Signal::STOP).unwrap();
    waitpid(Some(pid), WaitOptions::UNTRACED).unwrap();
    let taking = index.execute_batch("BEGIN IMMEDIATE; ROLLBACK");
    let code = taking.err().and_then(|error| error.sqlite_error_code());
    let is_writing = code == Some(rusqlite::ErrorCode::DatabaseBusy);
    if !is_writing {
        kill_process(pid, Signal::CONT).unwrap();
    }
    is_writing
}

#[test]
fn kills_in_the_middle_of_writes_lose_and_double_nothing() {
    let (chain, node) = filled(1);
    let install = Install::on(&node, &format!("{SETTINGS}\nindexer.chunk_blocks = 20"));
    let oldest = chain.head() - 6010;
    let mut kills = 0;
    eventually(|| {
        let server = install.serve();
        let index = rusqlite::Connection::open(install.path().join("data/index.sqlite")).unwrap();
        index.busy_timeout(Duration::ZERO).unwrap();
        let sql = "SELECT coalesce(sum(transfers), 0) FROM spans";
        let stored = || index.query_row(sql, [], |row| row.get::<_, u64>(0));
        // Transfers are coming in by now, so the write is no mere start-up's.
        let at_start = stored().ok();
        let is_done = || stored().is_ok_and(|transfers| transfers >= 6000);
        while !is_done() {
            if stored().ok() > at_start && freeze_if_writing(&server, &index) {
                kills += 1;
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        drop(server);
        if is_done() {
            install.json(&["reindex", &format!("{oldest}-{}", oldest + 3000)]);
        }
        (kills >= 10).then_some(()).ok_or(format!("{kills} kills"))
    });
    install.sync();
    assert_complete(&install, &chain);
}

#[test]
fn after_days_down_the_head_is_followed_and_the_old_part_joins_when_it_can() {
    for is_forked in [false, true] {
        let (chain, node) = filled(7);
        let install = Install::on(&node, SETTINGS);
        let before = install.sync();
        if is_forked {
            chain.reorg(40, 40, &replacement());
        }
        let back_at = chain.head() + 20_000;
        (chain.head() + 1..=back_at)
            .step_by(50)
            .for_each(|n| chain.put(n, &replacement()));
        chain.mine_to(back_at);
        let (oldest, refusal) = (
            back_at - 7000,
            Canned::error(403, -32602, "archive is for members"),
        );
        node.set(|faults| {
            faults.refuses = Some((0..=oldest - 1, refusal.clone()));
            faults.headers_from = Some((oldest, refusal));
            // With old balances, the audit might find the fork first.
            faults.state_from = oldest;
        });
        let server = install.serve();
        let status = server.wait_for("/v1/status", |status| {
            let is_named = status["problem"]
                .to_string()
                .contains("archive is for members");
            is_named && status["coverage"][1]["from_block"] == oldest
        });
        assert_eq!(status["coverage"][0], before["coverage"][0]);
        let block = chain.mine(&[&replacement()]);
        server.wait_for("/v1/status", |status| status["indexed_block"] == block);
        assert_complete(&install, &chain);

        node.set(|faults| (faults.refuses, faults.headers_from) = (None, None));
        server.wait_until_indexed(block);
        let seller = wallet("seller");
        let answer = server
            .get(&format!("/v1/payers/{seller}?window=80m&limit=1000"))
            .json;
        assert_has(&answer["summary"], summary(&chain, &[seller], 4800));
        let log = server.log();
        assert!(log.contains("the backfill starts"), "{log}");
        eventually(|| {
            server
                .log()
                .contains("the backfill is done")
                .then_some(())
                .ok_or(server.log())
        });
    }
}

#[test]
fn one_head_dated_weeks_ahead_deletes_nothing() {
    let (chain, node) = filled(7);
    let install = Install::on(&node, SETTINGS);
    let oldest = install.sync()["coverage"][0]["from_block"].clone();
    node.set(|faults| faults.next_head_ahead = 41 * DAY);
    let server = install.serve();
    for _ in 0..3 {
        let status = server.wait_until_indexed(chain.mine(&[&replacement()]));
        assert_eq!(status["coverage"][0]["from_block"], oldest);
        node.set(|faults| faults.next_head_ahead = 41 * DAY);
    }
    assert_complete(&install, &chain);

    // Nor does one block that says so whenever it is asked.
    chain.change_pace(41 * DAY, 5, 1);
    let block = chain.mine(&[]);
    server.wait_until_indexed(block);
    let polls = node.traffic().polls;
    eventually(|| {
        (node.traffic().polls > polls + 5)
            .then_some(())
            .ok_or(server.log())
    });
    assert_eq!(
        server.get("/v1/status").json["coverage"][0]["from_block"],
        oldest
    );
}

#[test]
fn a_running_daemon_never_says_to_start_one() {
    let install = Install::new(&["http://127.0.0.1:1".into()], "");
    let ask = ["payers", "0x1111111111111111111111111111111111111111"];
    assert!(install.run(&["status"]).stdout.contains("coldread serve"));
    let server = install.serve();
    let said = [
        server.get("/ready").json.to_string(),
        server
            .get(&format!("/v1/payers/{}", ask[1]))
            .json
            .to_string(),
        String::from_utf8(server.get("/").bytes).unwrap(),
        install.run(&["status"]).stdout,
        install.run(&ask).stderr,
        install.run(&["reindex", "1-2"]).stdout,
    ];
    assert!(said[1].contains("the indexer is running"));
    assert!(!said.concat().contains("coldread serve"), "{said:?}");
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
