//! What was not read never leads to a payment, unless the caller says so.

use std::ops::RangeInclusive;

use alloy::primitives::Address;
use coldread::sim::schemes::{self, Channel};
use coldread::sim::{Canned, Chain, Node, Scripted, Transfer, wallet};
use serde_json::{Value, json};

use super::{decide, gateway, on_polygon, on_solana, outcome, request, terms_with, trade};
use crate::demand::WHOLE_CHAIN;
use crate::harness::shop::{Shop, URL};
use crate::harness::{Install, Server, base_chain, now, with_node};
use crate::model::assert_has;

const MINUTES: u64 = 21_000;

/// Two weeks and a half day at a block a minute, whose newest block is `age` seconds old.
fn chain_of_minutes(age: u64) -> (std::sync::Arc<Scripted>, Node) {
    let (chain, node) = with_node(Scripted::starting(0, now() - age - MINUTES * 60, 1, 60));
    chain.mine_to(MINUTES);
    trade(&chain);
    (chain, node)
}

fn decided(install: &Install, request: &Value) -> Value {
    std::fs::write(install.path().join("request.json"), request.to_string()).unwrap();
    install.run(&["decide", "request.json", "--json"]).json()
}

fn with_policy(pay_to: Address, policy: Value) -> Value {
    let mut request = request(pay_to);
    request["from"] = json!(wallet("buyer"));
    request["policy"] = policy;
    request
}

#[track_caller]
fn assert_unread(answer: &Value, naming: &str) {
    assert_eq!(outcome(answer), "ask payee_unread", "{answer}");
    let text = answer["reasons"][0]["text"].as_str().unwrap();
    assert!(text.contains(naming), "{text}");
}

#[test]
fn an_empty_or_damaged_index_is_asked_about_unless_the_caller_chose_otherwise() {
    let (shop, new) = (Shop::open(""), wallet("new"));
    let install = &shop.install;
    assert_unread(&decided(install, &request(new)), "the index is empty");
    for (choice, expected) in [("pay", "pay"), ("refuse", "refuse payee_unread")] {
        let request = with_policy(new, json!({"whenUnread": choice}));
        assert_eq!(outcome(&decided(install, &request)), expected);
    }
    // Its address may be a ring's on Base, but no index of ours could see a Solana payee.
    for (entry, expected) in [(on_polygon(new), "ask payee_unread"), (on_solana(), "pay")] {
        let request = json!({"url": URL, "payment_required": terms_with(new, &[entry])});
        assert_eq!(outcome(&decided(install, &request)), expected);
    }

    install.sync();
    assert_eq!(outcome(&decided(install, &request(new))), "pay");
    shop.write("data/index.sqlite", [0x55; 8192]);
    assert_unread(&decided(install, &request(new)), "cannot be read");
}

#[test]
fn a_node_that_stood_still_is_asked_about_and_still_shows_its_rings() {
    let (_chain, node) = chain_of_minutes(11 * 60);
    let install = Install::on(&node, WHOLE_CHAIN);
    install.sync();
    let [honest, ring] = ["honest", "ring"].map(wallet);
    for seller in [honest, ring] {
        assert_unread(&decided(&install, &request(seller)), "s old");
    }
    let anyway = |seller| decided(&install, &with_policy(seller, json!({"whenUnread": "pay"})));
    assert_eq!(outcome(&anyway(honest)), "pay");
    assert_eq!(outcome(&anyway(ring)), "ask payee_self_dealt");
}

#[test]
fn buyers_whose_funding_is_unread_are_asked_about() {
    let shop = Shop::open("");
    let head = shop.chain.head();
    // One buyer alone is no outside demand, and may be a ring all the same.
    for (seller, buyers) in [("many", 40), ("one", 1)] {
        for number in 0..40 {
            let buyer = wallet(&format!("{seller} {}", number % buyers));
            let payment = Transfer::authorized(buyer, wallet(seller), 50_000);
            shop.chain.put(head - 50, &[payment]);
        }
    }
    shop.install.sync();
    for seller in ["many", "one"] {
        let answer = decided(&shop.install, &request(wallet(seller)));
        assert_unread(&answer, "indexer.backfill");
    }
}

#[test]
fn takings_that_no_index_could_see_neither_stop_a_payment_nor_hide_a_ring() {
    let (chain, node) = chain_of_minutes(0);
    let [ring, unseen] = ["ring", "unseen"].map(wallet);
    // The channel was opened before the index starts, and outweighs the ring's 1.5 USDC.
    let older = Channel::new(wallet("old buyer"), ring);
    chain.put_logs(MINUTES - 20, &older.claim(1_810_000));
    chain.put_logs(MINUTES - 19, &schemes::payout(ring, 1_810_000));
    chain.put_logs(MINUTES - 18, &schemes::gateway_withdrawal(unseen, 900_000));
    let install = Install::on(&node, &format!("{WHOLE_CHAIN}\npayers.max_lag = '1h'"));
    install.sync();
    let answer = decided(&install, &request(ring));
    assert_eq!(outcome(&answer), "ask payee_self_dealt");
    for entry in [json!({}), gateway()] {
        let request = json!({"url": URL, "payment_required": terms_with(unseen, &[entry])});
        let answer = decided(&install, &request);
        assert_eq!(outcome(&answer), "pay");
        assert!(answer["unchecked"].to_string().contains("payee_demand"));
    }
}

fn serve_with_gap(gap: RangeInclusive<u64>) -> (Server, Install, Node) {
    let (_chain, node) = chain_of_minutes(0);
    let blocks = gap.clone().count();
    node.set(|faults| faults.refuses = Some((gap, Canned::error(200, 4444, "pruned"))));
    let install = Install::on(&node, &format!("{WHOLE_CHAIN}\npayers.max_lag = '1h'"));
    let server = install.serve();
    server.wait_for("/v1/status", |status| {
        status["backfill"]["blocks_left"] == blocks
    });
    (server, install, node)
}

#[test]
fn a_gap_under_a_thousandth_of_the_window_is_named_and_a_larger_one_is_asked_about() {
    let [honest, ring] = ["honest", "ring"].map(wallet);
    // The window has 10,920 blocks. The sellers' trade is older than the gap.
    let (server, _install, _node) = serve_with_gap(MINUTES - 20..=MINUTES - 11);
    let answer = decide(&server, &request(honest));
    assert_has(
        &answer,
        json!({"decision": "pay", "seller": {"customers": 10}, "notes": [{"code": "index_gap"}]}),
    );
    let unchecked = answer["unchecked"].to_string();
    assert!(unchecked.contains("index_gap") && unchecked.contains("payee_demand"));
    let answer = decide(&server, &request(ring));
    assert_eq!(outcome(&answer), "ask payee_self_dealt");
    let budgeted = with_policy(honest, json!({"maxDailyUsd": 1, "whenUnread": "pay"}));
    assert_eq!(
        outcome(&decide(&server, &budgeted)),
        "ask limit_not_applied"
    );

    let (server, _install, _node) = serve_with_gap(MINUTES - 5010..=MINUTES - 5000);
    assert_unread(&decide(&server, &request(honest)), "11 of the window's");
}

#[test]
#[ignore = "slow: it indexes a seller with over 250,000 buyers"]
fn a_seller_past_the_budget_is_asked_about_and_keeping_the_index_busy_gets_no_ring_paid() {
    let (chain, node) = base_chain();
    let giant = wallet("giant");
    trade(&chain);
    for block in 0..2510 {
        let pay = |n| Transfer::authorized(wallet(&format!("{block} {n}")), giant, 10_000);
        chain.put(
            chain.head() - 40 - block,
            &Vec::from_iter((0..100).map(pay)),
        );
    }
    let settings = "indexer.backfill = '1h'\npayers.window = '30m'\npayers.max_lag = '1h'";
    let install = Install::on(&node, settings);
    install.sync();
    let server = install.serve();
    crate::harness::eventually(|| {
        let answer = decide(&server, &request(giant));
        assert_eq!(outcome(&answer), "ask payee_unread");
        let text = answer["reasons"].to_string();
        text.contains("past the budget").then_some(()).ok_or(text)
    });

    std::thread::scope(|threads| {
        for number in 0..8 {
            let (server, window) = (&server, 1700 + number);
            threads.spawn(move || server.get(&format!("/v1/demand/{giant}?window={window}s")));
        }
        let answer = decide(&server, &request(wallet("ring")));
        assert_eq!(answer["decision"], "ask", "{answer}");
    });
}
