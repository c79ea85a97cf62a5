//! The schemes after an upgrade. The index of 0.1.0 has none of their logs, and fetches only those.
//! That of 0.2.0 has channels and escrowed payments that are still open.

use coldread::sim::schemes::{self, Channel};
use coldread::sim::{Canned, Chain, wallet};
use serde_json::{Value, json};

use super::answers::assert_answers_as_released;
use super::chain::{chain, chain_with_schemes, head, open_channel, open_escrow};
use super::{TIMELESS, V0_1_0, V0_2_0};
use crate::harness::{DAY, Install, with_node};
use crate::model::{self, assert_has};

fn demand(install: &Install, seller: &str) -> Value {
    let seller = wallet(seller).to_string();
    install.json(&[
        "demand",
        &seller,
        "--window=7d",
        "--limit=1000",
        "--rules=demand/2",
    ])["demand"]
        .take()
}

#[test]
fn until_the_scheme_logs_are_read_nobody_has_no_payments() {
    let install = V0_1_0.offline("full", "");
    let status = install.json(&["status"]);
    assert_eq!(status["unread_schemes"], status["coverage"]);
    let waiting = demand(&install, "client 0");
    assert_has(
        &waiting,
        json!({"status": "partial", "verdict": "incomplete"}),
    );
    assert_eq!(waiting["window"]["scheme_gaps"][0]["to_block"], head());
    assert_eq!(install.json(&["sellers"])["status"], "partial");
}

#[test]
fn an_upgrade_finds_the_sales_in_old_blocks_and_changes_no_released_answer() {
    let (chain, node) = with_node(chain());
    let is_sponsor = |logged: &coldread::sim::Logged| logged.transfer.from == wallet("sponsor");
    let gift = chain.transfers().into_iter().find(is_sponsor).unwrap();
    let (from, to, units) = (gift.transfer.from, gift.transfer.to, gift.transfer.units);
    let dealer = model::demand(&chain, &[wallet("dealer")], 7 * DAY);
    let honest = model::demand(&chain, &[to], 7 * DAY);
    chain.append_logs(gift.block, &schemes::upto(from, to, units)[1..]);
    chain.put_logs(
        chain.head() - 9,
        &schemes::forged(Channel::new(from, to).claim(units)),
    );

    let install = Install::on(&node, &format!("{TIMELESS}indexer.requests_in_flight = 2"));
    V0_1_0.add_data(&install, "full");
    // The endpoint has just the blocks that the index has.
    let oldest = install.json(&["status"])["coverage"][0]["from_block"]
        .as_u64()
        .unwrap();
    let pruned = Canned::error(403, -32602, "Archive data needs a personal token");
    node.set(|faults| faults.refuses = Some((0..=oldest - 1, pruned)));
    let status = install.sync();
    assert_eq!(status["unread_schemes"], json!([]));
    assert_has(&demand(&install, "dealer"), dealer);
    let by_scheme = json!([
        {"scheme": "exact", "payments": honest["payments"]["count"]},
        {"scheme": "upto", "payments": 1, "units": units.to_string()},
    ]);
    assert_has(
        &demand(&install, "honest"),
        json!({"status": "ok", "by_scheme": by_scheme}),
    );
    assert_answers_as_released(&V0_1_0, &install, "full");
}

#[test]
fn channels_and_escrows_that_were_open_at_the_upgrade_go_on_to_make_sales() {
    let (chain, node) = with_node(chain_with_schemes());
    let pruned = Canned::error(403, -32602, "Archive data needs a personal token");
    node.set(|faults| faults.refuses = Some((0..=head() - 20_000, pruned)));
    let install = Install::on(&node, TIMELESS);
    V0_2_0.add_data(&install, "full");
    let units_sold = |seller: &str| {
        let seller = wallet(seller).to_string();
        let answer = install.json(&["demand", &seller, "--window=7d", "--rules=demand/2"]);
        let units = answer["demand"]["payments"]["units"].as_str().unwrap();
        units.parse::<u64>().unwrap()
    };
    let before = ["channels", "escrows"].map(units_sold);

    chain.mine_logs(&[&open_channel().claim(700), &open_escrow().capture(900)]);
    assert_eq!(install.sync()["refused"], json!([]));
    let after = ["channels", "escrows"].map(units_sold);
    assert_eq!(after, [before[0] + 700, before[1] + 900]);
}

#[test]
fn the_sales_of_a_migrated_index_are_those_of_a_fresh_sync() {
    let (_, node) = with_node(chain_with_schemes());
    let (fresh, migrated) = (Install::on(&node, TIMELESS), V0_2_0.offline("full", ""));
    fresh.sync();
    let [fresh, migrated] = [fresh, migrated].map(|install| {
        install.json(&["export", "sales", "--window=7d", "--out=sales.csv"]);
        let sales = std::fs::read_to_string(install.path().join("sales.csv")).unwrap();
        // The last column says who is confirmed, and only the release's folder has reports that confirm.
        let sales = sales.lines().map(|sale| sale.rsplit_once(',').unwrap().0);
        let sales = Vec::from_iter(sales).join("\n");
        let wallets = ["caller 1", "shopper 1", "subscriber 1", "routed"].map(|name| {
            let address = wallet(name).to_string();
            let answer = install.json(&["wallet", &address, "--window=7d"])["wallet"].take();
            ["spent", "earned", "sellers", "funded"].map(|field| answer[field].clone())
        });
        (sales, wallets)
    });
    for scheme in ["upto", "batch-settlement", "auth-capture"] {
        assert!(migrated.0.contains(scheme));
    }
    assert_eq!(migrated, fresh);
}
