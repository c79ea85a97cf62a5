//! The pages in Chromium, and the export in DuckDB. `.ci/run` installs both.

use std::process::{Command, Stdio};

use coldread::sim::{Chain, Transfer, market, wallet};
use serde_json::{Value, json};

use super::demo_market;
use crate::harness::{Install, Ran, Server};
use crate::outside::rig;

/// `SCREENSHOTS` names a folder to keep the pictures in.
#[test]
#[ignore = "needs Chromium"]
fn a_person_checks_follows_and_verifies_in_a_browser() {
    let install = Install::new(&["http://127.0.0.1:1".into()], "");
    let mut demo = install.command(&["demo"]);
    demo.env("TMPDIR", install.path()).stdout(Stdio::null());
    let server = Server::start(demo);
    server.wait_for("/v1/status", |status| {
        status["backfill"]["blocks_left"] == 0
    });
    server.wait_for("/v1/sellers", |ranking| ranking["status"] == "ok");
    server.wait_for("/v1/directory?q=weather&min_customers=1", |answer| {
        answer["results"][1]["proven_by_another_host"] == true
    });
    let mut tour = Command::new("node");
    tour.arg(rig("pages/tour.mjs")).arg(&server.url);
    tour.args(["ring", "mixed", "honest", "customer 4"].map(|name| format!("{:#x}", wallet(name))));
    tour.arg(crate::demo::AGENT_TOKEN);
    tour.arg(std::env::var_os("SCREENSHOTS").unwrap_or(install.path().into()));
    let ran = Ran::from(tour.output().unwrap());
    assert_eq!(ran.code, 0, "{}", ran.stderr);
}

/// With `SQL_ENGINE=chdb`, it runs in ClickHouse instead.
#[test]
#[ignore = "needs DuckDB"]
fn the_documented_query_counts_bursts_and_returns_as_the_api_does() {
    let (chain, _node, install) = demo_market("2d");
    // One payer on each side of every edge in the rules.
    let edge = wallet("edge");
    for (payer, apart, units) in [
        ("a", 3600, 100),
        ("b", 3601, 100),
        ("c", 4000, 99),
        ("edge", 9, 100),
    ] {
        for block in [chain.head() - 50, chain.head() - 50 - apart * 5] {
            chain.put(block, &[Transfer::plain(wallet(payer), edge, units)]);
        }
    }
    install.sync();
    install.json(&["export", "transfers", "--out", "transfers.parquet"]);

    let docs = include_str!("../../../docs/export.md");
    let query = docs
        .split("```sql")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let python = std::env::var("SQL_PYTHON").expect("SQL_PYTHON is not set; run .ci/run");
    let mut sql = Command::new(python);
    sql.arg(rig("pages/query.py")).arg(query);
    let rows = Ran::from(sql.current_dir(install.path()).output().unwrap()).json();

    let server = install.serve();
    let rows = rows.as_array().unwrap();
    let sellers = market::SELLERS.iter().map(market::Seller::address);
    for seller in sellers.chain([edge]) {
        assert!(rows.iter().any(|row| row[0] == json!(seller)));
    }
    assert!(rows.contains(&json!([edge, 2, 1, 1])));
    let head = chain.head();
    for row in rows {
        let recipient = row[0].as_str().unwrap();
        let answer = server.get(&format!("/v1/payers/{recipient}?to_block={head}"));
        let repeats: &Value = &answer.json["summary"]["repeats"];
        let counts = ["payers", "burst_only", "returned_after_1h"].map(|key| &repeats[key]);
        assert_eq!(json!([recipient, counts[0], counts[1], counts[2]]), *row);
    }
    println!("{} recipients agree", rows.len());
}
