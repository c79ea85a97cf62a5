//! Nodes that leave logs out with no error. An answer is exact, or it is partial and says why.

use std::sync::Arc;

use coldread::sim::{Busy, Chain, Faults, Node, Scripted, Transfer, base_block_at, wallet};
use serde_json::{Value, json};

use crate::harness::{Install, Server, base_chain, eventually, now, with_node};
use crate::model::{assert_has, summary};
use crate::property::Forks;
use crate::providers::{assert_complete, filled};

pub const SCOPES: [&str; 2] = ["all", "watchlist"];

pub fn settings(scope: &str) -> String {
    let seller = wallet("seller");
    format!(
        "indexer.backfill = '20m'\npayers.window = '20m'\n\
         indexer.scope = '{scope}'\nindexer.watch = ['{seller}']"
    )
}

pub fn node_with(chain: &Arc<Scripted>, faults: impl FnOnce(&mut Faults)) -> Node {
    let node = Node::start(chain.clone()).unwrap();
    node.set(faults);
    node
}

/// A payment in every 29th block, among strangers who make filtered requests worth their while.
pub fn market() -> Arc<Scripted> {
    let (chain, _) = filled(29);
    for block in (chain.head() - 6010..=chain.head()).step_by(3) {
        let [from, to] = [block % 500, block % 499].map(|n| wallet(&format!("stranger {n}")));
        chain.put(block, &[Transfer::plain(from, to, 700)]);
    }
    chain
}

fn seller_summary(server: &Server) -> Value {
    let path = format!("/v1/payers/{}?limit=1000", wallet("seller"));
    server.get(&path).json["summary"].take()
}

/// Waits until the status names the cause, and gives the summary, which must be partial.
#[track_caller]
fn partial_because(server: &Server, cause: &str) -> Value {
    let status = server.wait_for("/v1/status", |status| {
        let (left, refused) = (&status["backfill"]["blocks_left"], &status["refused"]);
        let size = |r: &Value| Some(r["to_block"].as_u64()? - r["from_block"].as_u64()? + 1);
        let refused: Option<u64> = refused.as_array().unwrap().iter().map(size).sum();
        status["problem"].to_string().contains(cause) && left.as_u64() == refused
    });
    assert_eq!(status["backfill"]["seconds_left"], Value::Null);
    let answer = seller_summary(server);
    assert_eq!(answer["status"], "partial", "{answer}");
    answer
}

#[test]
fn pruned_logs_are_unread_until_an_endpoint_has_them() {
    for scope in SCOPES {
        let chain = market();
        let oldest = chain.head() - 2000;
        let node = node_with(&chain, |faults| faults.logs_start_at = oldest);
        let install = Install::on(&node, &settings(scope));
        let server = install.serve();
        let answer = partial_because(&server, "may be pruned");
        let gaps = answer["window"]["gaps"].as_array().unwrap();
        let last_unread = gaps.last().unwrap()["to_block"].as_u64().unwrap();
        assert!((oldest - 1..oldest + 3).contains(&last_unread), "{answer}");
        drop(server);

        let diagnosis = install.run(&["doctor"]);
        assert_eq!(diagnosis.code, 1);
        assert!(
            diagnosis
                .stdout
                .contains("leaves out older ones with no error")
        );

        let sound = node_with(&chain, |_| {});
        install.configure(&[node.url(), sound.url()], &settings(scope));
        install.sync();
        assert_complete(&install, &chain);
    }
}

/// Too few and too far apart for samples of headers to find, or for one request to span.
#[test]
fn a_few_pruned_transfers_on_a_quiet_chain_are_not_taken_for_none() {
    let all_evidence = |_: &mut Faults| {};
    let no_state = |faults: &mut Faults| faults.state_from = u64::MAX;
    let no_blooms = |faults: &mut Faults| faults.lacks_blooms = true;
    for lacking in [all_evidence, no_state, no_blooms] {
        let (chain, node) = base_chain();
        let (head, seller, puppet) = (chain.head(), wallet("seller"), wallet("puppet"));
        chain.put(head - 4321, &[Transfer::plain(seller, puppet, 9000)]);
        chain.put(head - 50, &[Transfer::authorized(puppet, seller, 500)]);
        node.set(lacking);
        node.set(|faults| faults.logs_start_at = head - 3000);
        let install = Install::on(&node, &settings("all"));
        let server = install.serve();
        let answer = partial_because(&server, "it has no logs for block");
        let holds_it = |gap: &Value| {
            let (from, to) = (gap["from_block"].as_u64(), gap["to_block"].as_u64());
            (from..=to).contains(&Some(head - 4321))
        };
        assert!(
            answer["window"]["gaps"]
                .as_array()
                .unwrap()
                .iter()
                .any(holds_it)
        );
    }
}

#[test]
fn with_neither_blooms_nor_state_an_empty_past_of_a_busy_chain_is_unread() {
    let chain = Arc::new(Busy::ending_at(base_block_at(now())));
    let node = Node::start(chain.clone()).unwrap();
    node.set(|faults| {
        (faults.lacks_blooms, faults.state_from) = (true, u64::MAX);
        faults.logs_start_at = chain.head() - 1200;
    });
    let install = Install::on(&node, &settings("all"));
    partial_because(&install.serve(), "neither logsBloom nor balances");
}

/// It also keeps Base's schedule, though it begins long after Base did.
#[test]
fn a_test_chain_with_neither_may_be_empty_before_a_burst() {
    let (chain, node) = with_node(Scripted::starting(40_880_917, 1_768_551_181, 1, 2));
    chain.mine_to(chain.head() + 3000);
    for _ in 0..200 {
        chain.mine(&[&[Transfer::authorized(wallet("buyer"), wallet("seller"), 500)]]);
    }
    node.set(|faults| (faults.lacks_blooms, faults.state_from) = (true, u64::MAX));
    let status = Install::on(&node, "indexer.backfill = '1d'").sync();
    assert_has(&status, json!({"transfers": 200, "refused": []}));
}

#[test]
fn one_bad_backend_in_three_and_cut_answers_lose_nothing() {
    let chain = market();
    let oldest = chain.head() - 2000;
    let faults: [&(dyn Fn(&mut Faults) + Sync); 4] = [
        &|faults| (faults.logs_start_at, faults.faulty_one_in) = (oldest, 3),
        &|faults| (faults.logs_lag, faults.faulty_one_in) = (20, 3),
        &|faults| (faults.logs_cut_at, faults.faulty_one_in) = (Some(25), 3),
        &|faults| faults.logs_cut_at = Some(37),
    ];
    for (fault, scope) in faults.iter().flat_map(|f| SCOPES.map(|scope| (f, scope))) {
        let node = node_with(&chain, fault);
        let install = Install::on(&node, &settings(scope));
        install.sync();
        assert_complete(&install, &chain);
    }
}

#[test]
fn a_block_with_more_logs_than_an_answer_holds_is_left_to_another_endpoint() {
    for (scope, depth) in [("all", 0), ("all", 900), ("watchlist", 900)] {
        let (chain, node) = filled(29);
        let large = chain.head() - depth;
        let pay = |n: u64| Transfer::authorized(wallet(&n.to_string()), wallet("seller"), 500);
        chain.put(large, &Vec::from_iter((0..30).map(pay)));
        node.set(|faults| faults.logs_cut_at = Some(40));
        let install = Install::on(&node, &settings(scope));
        let server = install.serve();
        server.wait_for("/v1/status", |status| {
            let refused = &status["refused"][0];
            refused["from_block"] == large && refused["reason"].to_string().contains("at 40 logs")
        });
        let answer = seller_summary(&server);
        assert!(answer["status"] != "ok" || answer["window"]["to_block"].as_u64() < Some(large));
        drop(server);

        let sound = node_with(&chain, |_| {});
        install.configure(&[node.url(), sound.url()], &settings(scope));
        install.sync();
        assert_complete(&install, &chain);
    }
}

#[test]
fn every_ok_answer_is_exact_while_a_backend_lags() {
    for scope in SCOPES {
        let chain = market();
        let node = node_with(&chain, |f| (f.logs_lag, f.faulty_one_in) = (20, 3));
        let install = Install::on(&node, &settings(scope));
        install.sync();
        let (server, forks) = (install.serve(), Forks::of(&chain));
        let (seller, mut ends) = ([wallet("seller")], std::collections::BTreeSet::new());
        eventually(|| {
            // The chain must not outrun a slow machine for good.
            let status = server.get("/v1/status").json;
            if status["backfill"]["blocks_left"].as_u64() < Some(100) {
                for _ in 0..150 {
                    let stranger = wallet(&format!("stranger {}", chain.head() % 500));
                    chain.mine(&[&[Transfer::plain(stranger, wallet("far"), 700)]]);
                }
                chain.mine(&[&[Transfer::authorized(wallet("buyer"), seller[0], 500)]]);
                chain.mine(&[&[Transfer::plain(wallet("near"), wallet("far"), 700)]]);
            }
            ends.extend(forks.hold_summary(&seller_summary(&server), &seller, 1200));
            (ends.len() > 8).then_some(()).ok_or(server.log())
        });
    }
}

#[test]
fn the_audit_finds_a_hole_in_an_answer_and_keeps_it_unread_until_it_is_filled() {
    for scope in SCOPES {
        let chain = market();
        let hole = chain.head() - 29 * 50;
        let node = node_with(&chain, |faults| faults.hides = Some(hole..=hole));
        let install = Install::on(&node, &format!("{}\nindexer.poll = '5ms'", settings(scope)));
        let server = install.serve();
        let answer = partial_because(&server, "do not explain the balance of");
        let gap = &answer["window"]["gaps"][0];
        let (from, to) = (gap["from_block"].as_u64(), gap["to_block"].as_u64());
        assert!((from..=to).contains(&Some(hole)) && to < from.map(|from| from + 32));
        let audit = server.get("/v1/status").json["audit"].take();
        assert_has(&audit, json!({"mismatches": 1, "disputed": [gap]}));
        let metrics = String::from_utf8(server.get("/metrics").bytes).unwrap();
        assert!(metrics.contains("\ncoldread_audit_mismatches 1\n"));
        drop(server);

        let server = install.serve();
        partial_because(&server, "do not explain the balance of");
        node.set(|faults| faults.hides = None);
        server.wait_for("/v1/status", |status| {
            let audit = &status["audit"];
            audit["disputed"] == json!([]) && audit["last"]["result"] == "matched"
        });
        eventually(|| {
            (seller_summary(&server)["status"] == "ok")
                .then_some(())
                .ok_or(server.log())
        });
        assert_has(
            &seller_summary(&server),
            summary(&chain, &[wallet("seller")], 1200),
        );
        assert!(
            install
                .run(&["status"])
                .stdout
                .contains("1 found transfers amiss")
        );
    }
}

#[test]
fn without_state_the_audit_asks_for_stored_blocks_again() {
    let (chain, node) = filled(1);
    let hole = chain.head() - 200..=chain.head() - 100;
    node.set(|faults| (faults.hides, faults.state_from) = (Some(hole), u64::MAX));
    let own = "indexer.backfill = '1m'\npayers.window = '1m'\nindexer.poll = '5ms'";
    let install = Install::on(&node, own);
    let short = install.sync()["transfers"].as_u64();
    node.set(|faults| faults.hides = None);
    install.serve().wait_for("/v1/status", |status| {
        status["audit"]["mismatches"].as_u64() > Some(0) && status["transfers"].as_u64() > short
    });
}
