//! Endpoints that refuse, lie, hang or lag. Each sync must still end with every transfer.

use std::sync::Arc;
use std::time::Duration;

use coldread::sim::{Canned, Chain, Faults, LogTimes, Node, Scripted, Transfer, wallet};

use crate::harness::{Install, base_chain, now, with_node};
use crate::model::{assert_has, summary};

const SETTINGS: &str =
    "indexer.backfill = '20m'\npayers.window = '20m'\nindexer.request_timeout = '2s'";

/// A transfer in every `step`th block of the last 20 minutes.
fn fill(chain: &Scripted, step: usize) {
    for block in (chain.head().saturating_sub(6010)..=chain.head())
        .rev()
        .step_by(step)
    {
        let payer = wallet(&format!("payer {}", block % 17));
        chain.put(
            block,
            &[Transfer::authorized(payer, wallet("seller"), block.into())],
        );
    }
}

pub fn filled(step: usize) -> (Arc<Scripted>, Node) {
    let (chain, node) = base_chain();
    fill(&chain, step);
    (chain, node)
}

#[track_caller]
pub fn assert_complete(install: &Install, chain: &Scripted) {
    let seller = wallet("seller");
    let answer = install.json(&["payers", &seller.to_string(), "--limit", "1000"]);
    assert_has(&answer["summary"], summary(chain, &[seller], 1200));
}

/// Syncs against a node with a fault, which must have changed some answer. Gives the node.
#[track_caller]
pub fn survives(fault: impl FnOnce(&mut Faults)) -> Node {
    let node = synced_with(fault);
    assert!(!node.traffic().faults_fired.is_empty(), "no fault fired");
    node
}

#[track_caller]
pub fn assert_fired(node: &Node, fault: &str) {
    let fired = node.traffic().faults_fired;
    assert!(fired.contains(fault), "{fault} is not among {fired:?}");
}

#[track_caller]
fn synced_with(faults: impl FnOnce(&mut Faults)) -> Node {
    let (chain, node) = filled(7);
    node.set(faults);
    let install = Install::on(&node, SETTINGS);
    install.sync();
    assert_complete(&install, &chain);
    node
}

#[test]
fn a_cap_is_found_whatever_the_refusal_says() {
    for refusal in [
        Canned::error(200, -32000, "the kettle is too small for that"),
        Canned::error(400, 35, "ranges over 10000 blocks are not allowed"),
        Canned::error(200, -32602, "try the range [0x1, 0x1]"),
        Canned::text(413, "<html><body>Too big</body></html>"),
        Canned::text(200, r#"{"error":"no"}"#),
        Canned::text(200, r#"{"jsonrpc":"2.0","id":0,"result":[{"address":"0x83"#),
        Canned::text(200, r#"{"jsonrpc":"2.0","id":0,"result":null}"#),
    ] {
        let requests = survives(|faults| faults.range_cap = Some((100, refusal.clone())))
            .traffic()
            .log_requests;
        assert!(
            requests.len() < 500,
            "{} requests after {refusal:?}",
            requests.len()
        );
    }
}

#[test]
fn a_cap_on_results_narrows_the_range() {
    survives(|faults| faults.result_cap = Some(40));
}

#[test]
fn a_hang_on_wide_ranges_narrows_them() {
    survives(|faults| faults.hangs_over = Some(600));
}

#[test]
fn an_empty_answer_to_wide_ranges_is_not_believed() {
    survives(|faults| faults.empty_over = Some(300));
}

#[test]
fn shuffled_and_repeated_logs_count_once() {
    survives(|faults| faults.scrambles = true);
}

#[test]
fn a_refused_batch_is_split() {
    for refusal in [
        (2, Canned::error(200, -32014, "2 calls a batch")),
        (0, Canned::error(200, -32600, "invalid request")),
    ] {
        // Empty stretches are checked by their headers, which go in batches.
        let (chain, node) = filled(900);
        node.set(|faults| faults.batch_cap = Some(refusal));
        let install = Install::on(&node, SETTINGS);
        install.sync();
        assert_complete(&install, &chain);
        assert_fired(&node, "batch_cap");
    }
}

#[test]
fn the_range_regrows_after_a_refusal() {
    let refusal = Canned::error(200, -32602, "block range is capped at 5");
    let node = survives(|faults| faults.next_log_answers = vec![refusal; 4].into());
    let widths: Vec<u64> = node
        .traffic()
        .log_requests
        .iter()
        .map(|(_, width)| *width)
        .collect();
    let narrow = widths.iter().position(|width| *width == 5).unwrap();
    assert!(
        widths[narrow..].iter().any(|width| *width > 300),
        "{widths:?}"
    );
}

#[test]
fn retry_after_is_honoured() {
    let (_chain, node) = filled(7);
    let refusal = Canned {
        retry_after: Some(2),
        ..Canned::error(429, 429, "busy")
    };
    node.set(|faults| faults.next_log_answers.push_back(refusal));
    Install::on(
        &node,
        &format!("{SETTINGS}\nindexer.requests_in_flight = 1"),
    )
    .sync();
    assert_fired(&node, "next_log_answers");
    let requests = node.traffic().log_requests;
    assert!(requests[1].0 - requests[0].0 >= Duration::from_secs(2));
}

#[test]
fn base_needs_gzip_but_no_header_per_block_even_without_log_times() {
    let plain = synced_with(|_| {}).traffic();
    for log_times in [LogTimes::Absent, LogTimes::Zero] {
        let node = synced_with(|faults| (faults.log_times, faults.gzip) = (log_times, true));
        assert_fired(&node, "log_times");
        assert_fired(&node, "gzip");
        let traffic = node.traffic();
        // Polls go by the clock, not by the blocks.
        let headers = traffic.headers - traffic.polls;
        assert!(headers < 300, "{headers} headers for 6,000 blocks");
        assert!(traffic.bytes_sent < plain.bytes_sent / 2);
    }
}

#[test]
fn times_stay_exact_when_the_pace_changes_again() {
    let (chain, node) = with_node(Scripted::base(now() - 900));
    chain.change_pace(1, 10, 1);
    chain.mine_to(chain.head() + 3003);
    chain.change_pace(300, 1, 3);
    chain.mine_to(chain.head() + 100);
    fill(&chain, 7);
    node.set(|faults| faults.log_times = LogTimes::Absent);
    let install = Install::on(&node, SETTINGS);
    install.sync();
    assert_complete(&install, &chain);
    assert_fired(&node, "log_times");
}

#[test]
fn a_first_start_succeeds_on_endpoints_like_the_defaults() {
    let (chain, _) = base_chain();
    let crowd = [Transfer::plain(wallet("a"), wallet("b"), 500); 11];
    (chain.head() - 6010..=chain.head()).for_each(|block| chain.put(block, &crowd));
    fill(&chain, 7);
    let nodes = Faults::like_the_defaults(chain.head() - 3500).map(|own| {
        let node = Node::start(chain.clone()).unwrap();
        node.set(|faults| *faults = own);
        node
    });
    let install = Install::new(&nodes.each_ref().map(Node::url), SETTINGS);
    let server = install.serve();
    server.wait_for("/ready", |ready| ready["ready"] == true);
    assert_complete(&install, &chain);
    assert!(
        nodes[..2]
            .iter()
            .all(|node| node.traffic().logs_sent > 10_000)
    );
    assert_fired(&nodes[0], "address_cap");
    assert_fired(&nodes[0], "refuses");
}

#[test]
fn logs_from_a_backend_that_is_behind_are_never_lost() {
    // With neither blooms nor balances, only a request by hash shows that the backend lacks a block.
    for (step, has_evidence) in [(1, true), (7, true), (90, true), (90, false)] {
        let (chain, node) = filled(step);
        let stop = chain.head() - 400;
        node.set(|faults| {
            faults.logs_stop_at = Some(stop);
            if !has_evidence {
                (faults.lacks_blooms, faults.state_from) = (true, u64::MAX);
            }
        });
        let install = Install::on(&node, SETTINGS);
        let server = install.serve();
        let status = server.wait_for("/v1/status", |status| {
            status["transfers"].as_u64() >= Some(5500 / step as u64)
        });
        // Where transfers are sparse, a later block may rightly be stored as empty.
        if step == 1 {
            assert!(status["indexed_block"].as_u64() <= Some(stop), "{status}");
        }
        server.wait_for("/v1/status", |_| {
            has_evidence || node.traffic().faults_fired.contains("by_hash")
        });
        assert_fired(&node, "logs_lag");
        node.set(|faults| faults.logs_stop_at = None);
        let stored = |from: u64| {
            chain
                .transfers()
                .iter()
                .filter(|logged| logged.block >= from)
                .count()
        };
        server.wait_for("/v1/status", |status| {
            let from = status["backfill"]["from_block"].as_u64().unwrap_or(0);
            status["transfers"] == stored(from) && status["backfill"]["blocks_left"] == 0
        });
        assert_complete(&install, &chain);
    }
}

#[test]
fn an_endpoint_on_the_wrong_chain_is_refused_by_name_and_keys_stay_hidden() {
    let (chain, good) = filled(7);
    let wrong = Node::start(chain.clone()).unwrap();
    wrong.set(|faults| faults.chain_id = Some(1));
    let urls = [
        format!("{}/v2/SECRETKEY?apikey=SECRETKEY", wrong.url()),
        format!("{}/SECRETKEY", good.url()),
    ];
    let install = Install::new(&urls[..1], SETTINGS);
    let ran = install.run(&["sync"]);
    ran.assert_fails(
        1,
        &format!(
            "{}: serves chain 1, not 8453",
            &wrong.url()["http://".len()..]
        ),
    );
    let server = install.serve();
    let ready = server.wait_for("/ready", |ready| {
        ready["detail"].to_string().contains("indexer has stopped")
    });
    assert_eq!(
        (server.get("/ready").status, server.get("/health").status),
        (503, 200)
    );
    let mut shown = format!("{ran:?}{ready}{}", server.log());
    drop(server);

    good.set(|faults| {
        faults
            .next_log_answers
            .push_back(Canned::error(401, -1, "bad key SECRETKEY"))
    });
    install.configure(&urls, SETTINGS);
    shown += &format!("{:?}", install.run(&["sync"]));
    assert_complete(&install, &chain);
    assert!(
        shown.contains("bad key ***") && !shown.contains("SECRETKEY"),
        "{shown}"
    );
    assert_fired(&wrong, "chain_id");
    assert_fired(&good, "next_log_answers");
    assert_eq!(wrong.traffic().log_requests.len(), 0);
}

#[test]
fn sync_gives_up_with_the_cause_and_keeps_what_it_got() {
    let (chain, node) = filled(7);
    let oldest = chain.head() - 2500;
    let refusal = Canned::error(200, 4444, "history is pruned here");
    node.set(|faults| faults.refuses = Some((0..=oldest - 1, refusal)));
    let install = Install::on(&node, SETTINGS);
    install
        .run(&["sync"])
        .assert_fails(1, "history is pruned here");
    assert_eq!(
        install.json(&["status"])["coverage"][0]["from_block"],
        oldest
    );
    assert_fired(&node, "refuses");
    assert!(node.traffic().log_requests.len() < 400);
}
