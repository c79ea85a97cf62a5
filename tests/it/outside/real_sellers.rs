//! Published Base data, replayed through the built binary. The graphs are real; their times are not.

use std::collections::BTreeMap;

use alloy::primitives::Address;
use coldread::sim::{Scripted, Transfer};
use fastrand::Rng;
use serde_json::{Value, json};

use super::shared_json;
use crate::harness::{Install, now, with_node};
use crate::model::assert_has;

const WEEK_BLOCKS: u64 = 7 * 43_200;

pub fn rows(path: &str) -> Vec<csv::StringRecord> {
    let reader = csv::Reader::from_path(format!("../shared/data/{path}"));
    reader.unwrap().records().map(Result::unwrap).collect()
}

/// Indexes a week of two-second blocks, over which `fill` has spread its transactions.
fn replay_a_week(fill: impl FnOnce(&mut dyn FnMut(&[Transfer]))) -> Install {
    let (chain, node) = with_node(Scripted::starting(0, now() - 2 * WEEK_BLOCKS, 1, 2));
    let mut random = Rng::with_seed(0);
    fill(&mut |transfers| chain.put(random.u64(1..=WEEK_BLOCKS), transfers));
    chain.mine_to(WEEK_BLOCKS);
    let install = Install::on(&node, "indexer.backfill = '8d'\npayers.max_lag = '1d'");
    install.sync();
    install
}

fn demand(install: &Install, seller: &str) -> Value {
    install.json(&["demand", seller, "--window=7d"])["demand"].take()
}

/// `count` amounts that add up to `total`.
pub fn amounts(total: u128, count: u128) -> impl Iterator<Item = u128> {
    (0..count).map(move |number| total / count + u128::from(number < total % count))
}

#[test]
#[ignore = "outside check: reads ../shared"]
fn each_wallet_of_the_real_ring_is_self_dealt() {
    let router = "0x8e7769d440b3460b92159dd9c6d17302b036e2d6"
        .parse()
        .unwrap();
    let edges = &rows("graphs/meridian-ring-w3.edges.csv")[..30];
    let install = replay_a_week(|put| {
        for edge in edges {
            let (from, to) = (edge[0].parse().unwrap(), edge[1].parse().unwrap());
            for units in amounts(edge[3].parse().unwrap(), edge[2].parse().unwrap()) {
                let paid = Transfer::authorized(from, router, units);
                put(&[paid, Transfer::plain(router, to, units * 99 / 100)]);
            }
        }
    });
    let mut payments = 0;
    for member in edges.chunks(5).map(|its| &its[0][0]) {
        let demand = demand(&install, member);
        let ring = json!({"verdict": "self_dealt", "customers": 0, "by_standing": {"seller_funded": {"buyers": 5}}});
        assert_has(&demand, ring);
        println!("{member}: {}", demand["verdict_meaning"]);
        payments += demand["payments"]["count"].as_u64().unwrap();
    }
    assert_eq!(payments, 766);
}

#[test]
#[ignore = "outside check: reads ../shared"]
fn the_real_seller_with_one_big_buyer_is_concentrated() {
    let published = shared_json("data/graphs/blockrun-payers.json")["sellers"][0].take();
    let address = |text: &Value| text.as_str().unwrap().parse::<Address>().unwrap();
    let seller = address(&published["seller"]);
    let install = replay_a_week(|put| {
        for payer in published["detail"].as_array().unwrap() {
            let total = (payer["usd"].as_f64().unwrap() * 1e6).round() as u128;
            for units in amounts(total, payer["n"].as_u64().unwrap().into()) {
                put(&[Transfer::authorized(
                    address(&payer["payer"]),
                    seller,
                    units,
                )]);
            }
        }
    });
    let demand = demand(&install, &seller.to_string());
    assert_has(
        &demand,
        json!({"verdict": "concentrated", "own_units": "0"}),
    );
    let inflows = ["payments", "other_inflows"].map(|kind| demand[kind]["count"].as_u64().unwrap());
    assert_eq!(published["receipts_n"], inflows.iter().sum::<u64>());
}

#[test]
#[ignore = "outside check: reads ../shared"]
fn real_payers_get_the_patterns_that_plain_sql_gives() {
    let payments = rows("coingecko-payments.csv");
    let number = |text: &str| text.parse::<u64>().unwrap();
    let (first, last) = (&payments[0], &payments[payments.len() - 1]);
    let (chain, node) = with_node(Scripted::starting(
        number(&first[0]),
        number(&first[1]),
        1,
        2,
    ));
    let db = rusqlite::Connection::open_in_memory().unwrap();
    db.execute("CREATE TABLE paid (payer TEXT, time INTEGER)", [])
        .unwrap();
    for row in &payments {
        let (from, to) = (row[3].parse().unwrap(), row[4].parse().unwrap());
        chain.put(
            number(&row[0]),
            &[Transfer::authorized(from, to, row[5].parse().unwrap())],
        );
        db.execute("INSERT INTO paid VALUES (?, ?)", (&row[3], number(&row[1])))
            .unwrap();
    }
    chain.mine_to(number(&last[0]));
    let install = Install::on(
        &node,
        "indexer.backfill = '120d'\nindexer.retain = 'forever'",
    );
    install.sync();

    let sql = "SELECT payer, json_object('real_transfers', count(*), 'first_seen', min(time),
                   'last_seen', max(time), 'pattern', CASE WHEN count(*) = 1 THEN 'single'
                   WHEN max(time) - min(time) <= 3600 THEN 'burst_only' ELSE 'returned_after_1h' END)
               FROM paid GROUP BY payer";
    let mut select = db.prepare(sql).unwrap();
    let expected = select.query_map([], |row| row.try_into()).unwrap();
    let mut expected: BTreeMap<String, String> = expected.map(Result::unwrap).collect();
    assert_eq!(expected.len(), 144);
    let args = [
        "payers",
        &first[4],
        "--window=120d",
        "--limit=1000",
        "--to-block",
        &last[0],
    ];
    let summary = install.json(&args)["summary"].take();
    assert_eq!(summary["status"], "ok");
    for payer in summary["payers"].as_array().unwrap() {
        let plain = expected.remove(payer["address"].as_str().unwrap()).unwrap();
        assert_has(payer, serde_json::from_str(&plain).unwrap());
    }
    assert!(expected.is_empty());
}
