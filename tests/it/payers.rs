//! The payer summary: its rules at their edges, its window, and what it says of unread blocks.

use coldread::sim::{Canned, Chain, Scripted, Transfer, wallet};
use serde_json::{Value, json};

use crate::harness::{HOUR, Install, base_chain, now, with_node};
use crate::model::{SWEEPER, assert_has, compare};

const SHORT: &str = "indexer.backfill = '3h'\npayers.window = '2h'";

fn summary(install: &Install, args: &[&str]) -> Value {
    let seller = wallet("seller").to_string();
    install.json(&[&["payers", &seller], args].concat())["summary"].take()
}

#[test]
fn each_rule_turns_exactly_at_its_threshold() {
    let (chain, node) = base_chain();
    let (seller, head) = (wallet("seller"), chain.head());
    let send =
        |ago: u64, from, to, units| chain.put(head - ago * 5, &[Transfer::plain(from, to, units)]);
    let pay = |ago, from: &str, units| send(ago, wallet(from), seller, units);
    for (ago, from, units) in [
        (2 * HOUR, "too early", 900),
        (2 * HOUR - 1, "single", 100),
        (10, "single", 99),
        (3610, "burst", 500),
        (10, "burst", 500),
        (3611, "returned", 700),
        (10, "returned", 700),
        (20, "dust", 0),
        (30, "seller", 400),
        (40, "broad", 300),
        (40, "narrow", 200),
    ] {
        pay(ago, from, units);
    }
    send(50, SWEEPER.parse().unwrap(), seller, 250);
    for shop in 0..19 {
        let shop_address = wallet(&format!("shop {shop}"));
        send(60, wallet("broad"), shop_address, 100);
        send(
            60,
            wallet("narrow"),
            shop_address,
            if shop == 0 { 99 } else { 100 },
        );
    }
    let install = Install::on(&node, SHORT);
    install.sync();

    let row =
        |name, pattern, label| json!({"address": wallet(name), "pattern": pattern, "label": label});
    assert_has(
        &summary(&install, &[]),
        json!({
            "status": "ok",
            "window": {"blocks": head - crate::model::window_start(&chain, 2 * HOUR) + 1, "approx_hours": 2},
            "inbound": {"transfers": 11, "units": "3749", "usdc": 0.003749, "distinct_payers": 8},
            "self_payments": {"transfers": 1, "units": "400"},
            "repeats": {"payers": 6, "with_2plus_transfers": 2, "burst_only": 1, "returned_after_1h": 1},
            "top_payer_share": 0.222,
            "payers": [
                row("returned", "returned_after_1h", "repeat_or_narrow"),
                row("burst", "burst_only", "repeat_or_narrow"),
                row("single", "single", "repeat_or_narrow"),
                row("seller", "single", "self"),
                row("broad", "single", "broad_payer"),
                {"address": SWEEPER, "label": "known_sweeper"},
                row("narrow", "single", "repeat_or_narrow"),
                row("dust", "dust", "dust"),
            ],
        }),
    );
    let page = summary(&install, &["--limit", "2", "--offset", "2"]);
    assert_has(
        &page,
        json!({"payers": [{"units": "199"}, {"label": "self"}], "payers_truncated": 4}),
    );
    let table = install.run(&["payers", &seller.to_string()]).stdout;
    let line = table
        .lines()
        .find(|line| line.contains("returned_after_1h"))
        .unwrap();
    assert!(line.contains(&format!("{:#x}", wallet("returned"))) && line.contains("0.0014"));
}

#[test]
fn sums_stay_exact_past_64_bits() {
    let (chain, node) = base_chain();
    let huge = Transfer::plain(wallet("whale"), wallet("seller"), u64::MAX.into());
    chain.mine(&[&[huge, huge, huge]]);
    let install = Install::on(&node, "indexer.backfill = '1m'");
    install.sync();
    assert_eq!(
        summary(&install, &[])["inbound"]["units"],
        "55340232221128654845"
    );
}

#[test]
fn unread_blocks_are_named_and_never_counted_as_zero() {
    let (chain, node) = base_chain();
    let head = chain.head();
    for ago in [100, 5000, 9000] {
        chain.put(
            head - ago,
            &[Transfer::plain(wallet("buyer"), wallet("seller"), 500)],
        );
    }
    let refusal = Canned::error(200, 4444, "that history is pruned");
    node.set(|faults| faults.refuses = Some((head - 5010..=head - 4990, refusal)));
    let install = Install::on(&node, SHORT);
    let server = install.serve();
    let hole = json!({"from_block": head - 5010, "to_block": head - 4990});
    server.wait_for("/v1/status", |status| {
        status["backfill"]["blocks_left"] == 21 && compare(&hole, &status["refused"][0]).is_ok()
    });
    assert_has(
        &summary(&install, &[]),
        json!({
            "status": "partial",
            "window": {"gaps": [hole], "failed_chunks": 1},
            "inbound": {"transfers": 2},
            "payers": [{"label": "unclassified"}],
        }),
    );
    assert!(
        summary(&install, &[])["window"]["coverage"]
            .as_f64()
            .unwrap()
            < 1.0
    );
    assert_eq!(server.get("/ready").status, 503);
    let unread = server.get(&format!(
        "/v1/payers/{}?to_block={}",
        wallet("seller"),
        head - 5000
    ));
    assert_eq!(
        (unread.status, &unread.json["error"]),
        (503, &json!("not_ready"))
    );

    node.set(|faults| faults.refuses = None);
    server.wait_for("/ready", |ready| ready["ready"] == true);
    assert_has(
        &summary(&install, &[]),
        json!({"status": "ok", "inbound": {"transfers": 3}}),
    );
    assert_eq!(summary(&install, &["--window", "4h"])["status"], "partial");
}

#[test]
fn a_stale_index_is_partial_unless_the_block_is_pinned() {
    let (chain, node) = with_node(Scripted::base(now() - HOUR));
    let install = Install::on(&node, SHORT);
    install.sync();
    let stale = summary(&install, &[]);
    assert_has(
        &stale,
        json!({"status": "partial", "window": {"coverage": 1}, "top_payer_share": null}),
    );
    assert!(stale["window"]["lag_seconds"].as_u64().unwrap() >= HOUR);
    let pinned = summary(&install, &["--to-block", &chain.head().to_string()]);
    assert_eq!(pinned["status"], "ok");
}

#[test]
fn a_chain_younger_than_the_window_is_whole() {
    for first in [0, 30_000_000] {
        let (chain, node) = with_node(Scripted::starting(first, now() - 100, 1, 1));
        chain.mine_to(first + 100);
        let install = Install::on(&node, "");
        install.sync();
        let expected = json!({"status": "ok", "window": {"from_block": first, "blocks": 101}});
        assert_has(&summary(&install, &[]), expected);
    }
}
