//! What an answer says about blocks that were not read: no zeros, fitting advice, honest progress.

use alloy::primitives::Address;
use coldread::sim::{Canned, Node, Scripted, Transfer, wallet};
use serde_json::{Value, json};

use crate::decide::{decide, request};
use crate::first_verdict::{BLOCKS, add_seller, crowded_chain, in_scope};
use crate::harness::{Install, eventually, now, with_node};
use crate::model::assert_has;
use crate::omissions::SCOPES;

#[track_caller]
fn assert_says(text: &Value, words: &str) {
    assert!(text.as_str().unwrap_or("").contains(words), "{text}");
}

/// Syncs the default 28 hours, and has the node refuse every older block.
fn with_only_recent_blocks(node: &Node, scope: &str) -> Install {
    let install = Install::on(node, &in_scope(scope));
    let oldest = install.sync()["backfill"]["from_block"].as_u64().unwrap();
    let refusal = Canned::error(200, 4444, "pruned history unavailable");
    node.set(|faults| faults.refuses = Some((0..=oldest - 100, refusal)));
    install
}

fn demand_of(install: &Install, seller: Address, options: &[&str]) -> Value {
    install.json(&[&["demand", &seller.to_string()], options].concat())["demand"].take()
}

#[test]
fn a_partial_demand_gives_null_and_never_zero_for_what_it_could_not_judge() {
    for scope in SCOPES {
        let (chain, node) = crowded_chain();
        // Every payment to the first is older than the 28 hours that are read.
        let [old, recent] = [add_seller(&chain, "old", "old"), wallet("recent")];
        chain.put(
            BLOCKS - 5,
            &[Transfer::authorized(wallet("buyer"), recent, 10_000)],
        );
        let install = with_only_recent_blocks(&node, scope);
        for rules in ["--rules=demand/1", "--rules=demand/2", "--rules=demand/3"] {
            let demand = demand_of(&install, old, &["--window=7d", rules]);
            assert_eq!(demand["status"], "partial");
            for figure in [
                "customers",
                "returning_customers",
                "seen_customers",
                "by_standing",
                "clusters",
                "own_units",
                "own_payments",
                "outside_units",
                "funding_seen_units",
                "backing_units",
            ] {
                assert!(demand[figure].is_null(), "{figure} in {demand}");
            }
            assert_says(&demand["advice"], "nothing is indexing now");
        }
        if scope == "all" {
            let found = json!({"customers": 1, "returning_customers": null, "by_standing": null});
            assert_has(&demand_of(&install, recent, &["--window=7d"]), found);
        }
    }
}

#[test]
fn a_window_beyond_what_is_ever_read_is_told_what_to_change() {
    for scope in SCOPES {
        let (chain, node) = crowded_chain();
        let seller = add_seller(&chain, "seller", "exchange");
        let install = with_only_recent_blocks(&node, scope);
        let server = install.serve();
        // The seller's own history is being read too, but that will never reach so far back.
        let is_told = |text: &Value| {
            let advice = "does not read that far back; choose a shorter window";
            text.as_str().is_some_and(|text| text.contains(advice))
        };
        server.wait_for(&format!("/v1/demand/{seller}?window=18d"), |answer| {
            answer["reading"].is_object() && is_told(&answer["demand"]["reason"])
        });
        server.wait_for(&format!("/v1/payers/{seller}?window=18d"), |answer| {
            is_told(&answer["summary"]["advice"])
        });
    }
}

#[test]
fn while_only_block_times_are_being_read_a_seller_counts_as_being_read() {
    for scope in SCOPES {
        let (chain, node) = crowded_chain();
        let seller = add_seller(&chain, "seller", "exchange");
        let install = with_only_recent_blocks(&node, scope);
        let server = install.serve();
        let path = format!("/v1/demand/{seller}");
        server.wait_for(&path, |answer| {
            answer["demand"]["window"]["gaps"] == json!([])
                && answer["reading"]["problem"].is_string()
        });
        let watchlist = json!({"addresses": 1, "addresses_left": 1});
        server.wait_for("/v1/status", |status| status["watchlist"] == watchlist);
    }
}

#[test]
fn a_watchlist_does_not_claim_to_have_the_history_of_a_seller_that_it_has_not_read() {
    let (chain, node) = crowded_chain();
    let seller = add_seller(&chain, "seller", "exchange");
    let install = with_only_recent_blocks(&node, "watchlist");
    node.set(|faults| faults.delay = std::time::Duration::from_secs(60));
    let server = install.serve();
    let answer = decide(&server, &request(seller));
    let text = &answer["reasons"][0]["text"];
    assert_says(text, "this address's history is being read first");
    assert!(!text.to_string().contains("the index has"), "{text}");
    assert!(!text.to_string().contains("backfill"), "{text}");
}

#[test]
fn progress_never_falls_when_more_work_or_a_second_question_turns_up() {
    let (chain, node) = crowded_chain();
    // Each funder that is not a hub adds a sweep, which is found only at the end of the last.
    let seller = add_seller(&chain, "seller", "friend");
    for (block, funder, funded) in [(5000, "uncle", "friend"), (4000, "exchange", "uncle")] {
        chain.put(
            block,
            &[Transfer::plain(wallet(funder), wallet(funded), 30_000_000)],
        );
    }
    let install = Install::on(&node, &in_scope("watchlist"));
    install.sync();
    node.set(|faults| faults.delay = std::time::Duration::from_millis(15));
    let (server, mut percents) = (install.serve(), Vec::new());
    eventually(|| {
        let answer = server.get(&format!("/v1/demand/{seller}")).json;
        percents.extend(answer["reading"]["percent"].as_u64());
        if percents.last() > Some(&30) {
            server.get(&format!("/v1/demand/{seller}?window=3d"));
        }
        let is_whole = answer["demand"]["status"] == "ok" && answer["reading"].is_null();
        is_whole.then_some(()).ok_or(answer.to_string())
    });
    assert!(percents.len() > 1 && percents.is_sorted(), "{percents:?}");
}

/// Time follows from calls, so comparing calls keeps this independent of the machine's speed.
#[test]
fn init_predicts_the_calls_of_a_sparse_chain_within_a_factor_of_one_and_a_half() {
    const BLOCKS: u64 = 160_000;
    for (blocks_a_transfer, address_cap) in [(40, Some(5)), (3000, None)] {
        let (chain, node) = with_node(Scripted::starting(0, now() - BLOCKS * 2, 1, 2));
        for block in (1..=BLOCKS).rev().step_by(blocks_a_transfer) {
            chain.put(
                block,
                &[Transfer::plain(wallet("near"), wallet("far"), 700)],
            );
        }
        chain.mine_to(BLOCKS);
        node.set(|faults| {
            let refusal = |text| Canned::error(200, -32602, text);
            faults.range_cap = Some((1000, refusal("the block range is limited to 1000")));
            faults.address_cap = address_cap.map(|cap| (cap, refusal("too many addresses")));
        });
        let install = Install::on(&node, "indexer.backfill = '5d'\nindexer.poll = '2s'");
        let plan = install.json(&["init", &node.url(), "--config", "unused.toml"]);
        let checks = plan["checks"].as_array().unwrap();
        let cost = checks.iter().find(|check| check["name"] == "backfill cost");
        let detail = cost.unwrap()["detail"].as_str().unwrap();
        let predicted = detail
            .split([' '])
            .skip_while(|word| *word != "about")
            .nth(1);
        let predicted: f64 = predicted.unwrap().replace(',', "").parse().unwrap();

        let before = node.traffic().calls;
        install.sync();
        let ratio = (node.traffic().calls - before) as f64 / predicted;
        println!("{detail}: {ratio}");
        assert!(
            (1.0 / 1.5..1.5).contains(&ratio),
            "{detail}: {ratio} times as many"
        );
    }
}
