//! A market that is too large to scan for each request is answered from its stored tables.

use coldread::sim::web::seller;
use coldread::sim::{Chain, Transfer, wallet};
use serde_json::{Value, json};

use super::{index_of, stored_tables};
use crate::harness::{DAY, HOUR, Install, Server, eventually};
use crate::model::assert_has;
use crate::pages::visit;
use crate::views::{Scene, hex, row_with};

const SETTINGS: &str = "volume.calls_per_day = 0";

/// 6,000 sales by one shop, and a ring that pays itself 30 times.
fn large_market() -> Scene {
    let scene = Scene::of_few_blocks();
    scene.fund("agent");
    for turn in 0..60 {
        let payments = vec![Transfer::authorized(wallet("agent"), wallet("shop"), 100); 100];
        scene.chain.put(scene.block(HOUR + turn), &payments);
    }
    scene.send(20 * HOUR, "ring", "puppet", 90_000);
    for turn in 0..30 {
        scene.pay(2 * HOUR + turn, "puppet", "ring", 3000);
    }
    scene
}

/// Waits until all four windows have a table that ends at the head, and no scan is due any more.
fn wait_for_tables(install: &Install, server: &Server, head: u64) -> Vec<i64> {
    server.wait_until_indexed(head);
    eventually(|| {
        let index = index_of(install);
        let tables = stored_tables(&index);
        let sql = "SELECT value FROM counters WHERE name = 'version'";
        let version: u64 = index.query_row(sql, [], |row| row.get(0)).unwrap();
        let is_current = |header: &Value| header["index_version"] == version;
        let is_ready = tables.len() == 4 && tables.iter().all(|table| is_current(&table.2));
        let ids = is_ready.then(|| tables.iter().map(|table| table.0).collect());
        ids.ok_or(format!("{tables:?}"))
    })
}

/// Changes a figure behind the daemon's back, so that an answer shows where it came from.
fn mark_the_shops_rows(install: &Install) {
    let sql = "UPDATE sellers SET customers = 777 WHERE payments = 6000";
    assert_eq!(index_of(install).execute(sql, []).unwrap(), 4);
}

fn customers_of_the_shop(ranking: &Value) -> &Value {
    &row_with(&ranking["sellers"], "address", &hex("shop"))["customers"]
}

fn seller_in_a_decision(server: &Server, name: &str) -> Value {
    let url = format!("https://{name}.example/api");
    let terms = json!({"url": url, "payment_required": seller::terms(&url, wallet(name))});
    server.post("/v1/decide", &terms).json["seller"].take()
}

#[test]
fn every_surface_reads_the_stored_table_which_outlasts_a_restart_and_odd_windows() {
    let scene = large_market();
    let (install, head) = (scene.synced(SETTINGS), scene.chain.head());
    let server = install.serve();
    let tables = wait_for_tables(&install, &server, head);
    mark_the_shops_rows(&install);

    for hours in 2..8 {
        let odd = server.wait_for(&format!("/v1/sellers?window={hours}h"), |answer| {
            answer["status"] == "ok"
        });
        assert_eq!(customers_of_the_shop(&odd), 1);
    }
    for window in ["", "window=24h", "window=7d", "window=30d"] {
        let ranking = server.get(&format!("/v1/sellers?{window}")).json;
        assert_eq!(customers_of_the_shop(&ranking), 777, "{window}");
        assert_eq!(ranking["as_of_block"], head);
    }
    assert_eq!(wait_for_tables(&install, &server, head), tables);

    let stored = json!({"customers": 777, "block": head});
    let verdicts = server.post(
        "/v1/verdicts",
        &json!({"addresses": [wallet("shop")], "window": "1d"}),
    );
    assert_has(&verdicts.json["verdicts"][0], stored.clone());
    assert_eq!(customers_of_the_shop(&install.json(&["sellers"])), 777);

    drop(server);
    let server = install.serve();
    let asked_at_once = server.get("/v1/sellers?window=7d").json;
    assert_eq!(customers_of_the_shop(&asked_at_once), 777);
    assert_has(&seller_in_a_decision(&server, "shop"), stored);
}

#[test]
fn a_decision_uses_the_newest_scan_without_reading_its_rows_again() {
    let scene = large_market();
    let (install, head) = (scene.synced(SETTINGS), scene.chain.head());
    let server = install.serve();
    wait_for_tables(&install, &server, head);
    mark_the_shops_rows(&install);
    let as_scanned = json!({"customers": 1, "block": head});
    assert_has(&seller_in_a_decision(&server, "shop"), as_scanned);
    assert_eq!(
        seller_in_a_decision(&server, "ring")["verdict"],
        "self_dealt"
    );
}

#[test]
fn a_decision_does_not_use_a_new_scan_of_blocks_that_the_index_has_left_behind() {
    let scene = large_market();
    let install = scene.synced(SETTINGS);
    let server = install.serve();
    wait_for_tables(&install, &server, scene.chain.head());
    let refund = Transfer::plain(wallet("shop"), wallet("agent"), 600_000);
    let two_minutes_later = scene.chain.mine(&[&[refund]]) + 60;
    scene.chain.mine_to(two_minutes_later);
    server.wait_until_indexed(two_minutes_later);
    let judged_at = seller_in_a_decision(&server, "shop")["block"].as_u64();
    assert!(judged_at >= Some(two_minutes_later - 30), "{judged_at:?}");
}

#[test]
fn a_stored_verdict_is_not_used_for_a_seller_that_has_moved_money_since() {
    let scene = large_market();
    let install = scene.synced(SETTINGS);
    let server = install.serve();
    wait_for_tables(&install, &server, scene.chain.head());
    let refund = Transfer::plain(wallet("shop"), wallet("agent"), 600_000);
    let block = scene.chain.mine(&[&[refund]]);
    server.wait_until_indexed(block);
    let verdicts = server.post("/v1/verdicts", &json!({"addresses": [wallet("shop")]}));
    assert_eq!(verdicts.json["verdicts"][0]["block"], block);
}

#[test]
fn a_ranking_is_never_ok_with_sales_that_a_reorg_took_back() {
    let scene = large_market();
    let orphaned = Transfer::authorized(wallet("agent"), wallet("orphan"), 5000);
    scene.chain.mine(&[&[orphaned]]);
    let install = scene.synced(SETTINGS);
    let server = install.serve();
    wait_for_tables(&install, &server, scene.chain.head());
    let paths = [
        "/v1/sellers",
        "/v1/sellers?window=1d",
        "/v1/sellers?window=5h",
    ];
    let has_the_orphan = |path| {
        let ranking = server.wait_for(path, |answer| answer["status"] == "ok");
        ranking.to_string().contains(&hex("orphan"))
    };
    assert_eq!(paths.map(has_the_orphan), [true; 3]);
    assert_eq!(seller_in_a_decision(&server, "orphan")["customers"], 1);
    let cached_customers = || {
        let answer = server.post("/v1/verdicts", &json!({"addresses": [wallet("orphan")]}));
        answer.json["verdicts"][0]["customers"].clone()
    };
    assert_eq!(cached_customers(), 1);

    let replacement = Transfer::plain(wallet("somebody"), wallet("else"), 5000);
    scene.chain.reorg(1, 3, &[replacement]);
    server.wait_until_indexed(scene.chain.head());
    assert_eq!(paths.map(has_the_orphan), [false; 3]);
    assert_eq!(seller_in_a_decision(&server, "orphan")["customers"], 0);
    assert_eq!(cached_customers(), 0);
    let volume = server.wait_for("/v1/volume", |answer| answer["volume"]["status"] == "ok");
    assert_eq!(volume["volume"]["payments"]["count"], 6030);
}

#[test]
fn other_settings_or_a_damaged_table_have_it_made_again() {
    let scene = large_market();
    let install = scene.synced(SETTINGS);
    let server = install.serve();
    wait_for_tables(&install, &server, scene.chain.head());
    index_of(&install)
        .execute("UPDATE seller_tables SET totals = 'x'", [])
        .unwrap();
    let ranking = server.wait_for("/v1/sellers", |answer| answer["status"] == "ok");
    assert_eq!(customers_of_the_shop(&ranking), 1);
    server.terminate();

    let sweeper = format!("payers.known_sweepers = ['{}']", hex("agent"));
    install.configure(
        &[scene.node.url()],
        &format!("payers.max_lag = '1h'\n{SETTINGS}\n{sweeper}"),
    );
    let ranking = install
        .serve()
        .wait_for("/v1/sellers", |answer| answer["status"] == "ok");
    assert_eq!(customers_of_the_shop(&ranking), 0);
}

#[test]
fn pages_show_no_unjudged_money_as_nothing_and_claim_no_order_that_they_lack() {
    let scene = Scene::of_few_blocks();
    scene.send(3 * DAY, "ring", "puppet", 9_000_000);
    for turn in 0..30 {
        scene.pay(HOUR + turn, "puppet", "ring", 300_001);
    }
    let install = Install::on(
        &scene.node,
        "indexer.backfill = '28h'\npayers.max_lag = '1h'",
    );
    install.sync();
    let server = install.serve();
    let page = visit(&server, "/volume");
    page.assert_shows(200, &["Some money is not judged", ">9.00<", "By day"]);
    let own_money = page.text.split("<dt>Own money</dt>").nth(1).unwrap();
    assert!(
        own_money.split("</dd>").next().unwrap().contains("unknown"),
        "{own_money}"
    );
    assert!(!page.text.contains("9.00003"));
    let page = visit(&server, "/sellers?sort=own");
    page.assert_shows(200, &["their order says nothing about them"]);
    assert!(!page.text.contains(r#"aria-sort="descending""#));

    let scene = Scene::market();
    let install = scene.synced("");
    visit(&install.serve(), "/volume?window=2d").assert_shows(200, &["at least 72.8% of the USDC"]);
}
