//! Watchlist scope gives full scope's answers from a small part of the chain.

use std::sync::Arc;

use coldread::sim::{Busy, Chain, Node, Transfer, base_block_at, wallet};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::demand::{WHOLE_CHAIN, economy, question, transaction};
use crate::harness::{Install, base_chain, eventually, now};
use crate::model::{self, assert_has, compare, joined};
use crate::property::{for_each_seed, random_faults};

const WATCHLIST: &str = "indexer.scope = 'watchlist'";

#[test]
fn answers_equal_the_model_through_faults_reorgs_and_kills() {
    for_each_seed(40..44, |seed| {
        let (chain, node) = economy(seed, true);
        let mut random = Rng::with_seed(seed);
        let watch = format!("indexer.watch = ['{}']", wallet("seller 0"));
        let install = Install::on(&node, &format!("{WHOLE_CHAIN}\n{WATCHLIST}\n{watch}"));
        for _ in 0..3 {
            let server = install.serve();
            node.set(|faults| {
                *faults = coldread::sim::Faults {
                    flakiness: 0.001,
                    ..random_faults(&mut random)
                }
            });
            let depth = 1 << random.u64(..8);
            chain.reorg(depth, depth + 1, &transaction(&mut random));
            let (subjects, seconds) = question(&mut random);
            let query = format!("{}?window={seconds}s&limit=1000", joined(&subjects));
            let mut summary = model::summary(&chain, &subjects, seconds);
            summary["status"] = json!("ok");
            let demand = model::demand(&chain, &subjects, seconds);
            for (path, part, expected) in [
                (format!("/v1/payers/{query}"), "summary", summary),
                (
                    format!("/v1/demand/{query}&rules=demand/2"),
                    "demand",
                    demand,
                ),
            ] {
                eventually(|| {
                    let answer = server.get(&path).json;
                    let state = || server.get("/v1/status").json;
                    compare(&expected, &answer[part])
                        .map_err(|at| format!("seed {seed}{at}\n{}\n{}", state(), server.log()))
                });
            }
        }
    });
}

/// Without what changes from second to second.
fn settled(mut answer: Value, part: &str) -> Value {
    answer[part]["window"]["lag_seconds"].take();
    answer[part].take()
}

#[test]
fn a_typical_seller_costs_under_a_tenth_of_the_download() {
    let chain = Arc::new(Busy::ending_at(base_block_at(now())));
    let mut seller = None;
    chain.each_transfer(chain.head() - 1300, chain.head(), &mut |logged, _| {
        let transfer = logged.transfer;
        seller = seller
            .or(Some(transfer.to).filter(|_| transfer.authorized && transfer.units == 10_000));
    });
    let seller = seller.unwrap().to_string();
    let [full, watching] = ["indexer.scope = 'all'", WATCHLIST].map(|scope| {
        let node = Node::start(chain.clone()).unwrap();
        let settings = format!(
            "indexer.backfill = '20m'\npayers.window = '10m'\nindexer.watch = ['{seller}']\n{scope}"
        );
        let install = Install::on(&node, &settings);
        install.sync();
        let summary = settled(install.json(&["payers", &seller]), "summary");
        (
            summary,
            settled(install.json(&["demand", &seller]), "demand"),
            node.traffic().bytes_sent,
        )
    });
    assert_has(&full.1, json!({"status": "ok", "payments": {"count": 1}}));
    assert_eq!((&watching.0, &watching.1), (&full.0, &full.1));
    println!("{} of {} bytes", watching.2, full.2);
    assert!(watching.2 * 10 < full.2);
}

#[test]
fn an_asked_address_joins_under_a_cap_and_changing_scope_keeps_what_is_stored() {
    let (chain, node) = base_chain();
    let [first, second] = ["first", "second"].map(wallet);
    let pay_both =
        || chain.mine(&[&[first, second].map(|to| Transfer::authorized(wallet("buyer"), to, 500))]);
    let summary = |install: &Install, seller: alloy::primitives::Address| {
        install.json(&["payers", &seller.to_string()])["summary"].take()
    };
    let short = "indexer.backfill = '10m'\npayers.window = '5m'";
    let read = pay_both().to_string();
    let install = Install::on(&node, short);
    let whole = install.sync()["coverage"].clone();

    let capped = format!("{short}\n{WATCHLIST}\nindexer.watch_questions = 1");
    install.configure(&[node.url()], &capped);
    let unread = pay_both();
    assert_eq!(install.sync()["coverage"], whole);
    // A pinned answer that is whole leaves the one place free.
    let pinned = install.json(&["payers", &second.to_string(), "--to-block", &read]);
    assert_eq!(pinned["summary"]["status"], "ok");
    let older =
        json!({"status": "ok", "inbound": {"transfers": 1}, "window": {"to_block": unread - 1}});
    assert_has(&summary(&install, first), older.clone());
    assert_has(&summary(&install, second), older.clone());
    install.sync();
    assert_has(
        &summary(&install, first),
        json!({"status": "ok", "inbound": {"transfers": 2}}),
    );
    assert_has(&summary(&install, second), older);
    assert_eq!(install.json(&["sellers"])["status"], "partial");

    install.configure(&[node.url()], short);
    // Were the stored block read again, its transfers would now be lost.
    let read = read.parse().unwrap();
    node.set(|faults| faults.hides = Some(read..=read));
    install.sync();
    assert_has(
        &summary(&install, second),
        json!({"status": "ok", "inbound": {"transfers": 2}}),
    );
}

#[test]
fn tables_show_no_count_that_rests_on_unread_blocks() {
    let (chain, node) = base_chain();
    let seller = wallet("seller");
    let pay = |to| Transfer::authorized(wallet("buyer"), to, 500);
    chain.mine(&[&[pay(seller), pay(wallet("neighbour"))]]);
    let settings = format!(
        "indexer.backfill = '10m'\npayers.window = '5m'\n{WATCHLIST}\nindexer.watch = ['{seller}']"
    );
    let install = Install::on(&node, &settings);
    install.sync();
    let stranger = wallet("stranger").to_string();
    for command in ["payers", "demand"] {
        let table = install.run(&[command, &stranger]).stdout;
        assert!(table.contains("unknown: none in the part"), "{table}");
        assert!(!table.contains("FUNNEL"), "{table}");
    }
    let ranking = install.run(&["sellers"]).stdout;
    assert!(ranking.contains("needs full scope"), "{ranking}");
    assert_eq!(ranking.matches('?').count(), 10, "{ranking}");
    let sellers = json!([{"address": seller, "customers": 1}, {"buyers": 1, "customers": null}]);
    assert_has(&install.json(&["sellers"])["sellers"], sellers);
}

#[test]
fn a_question_expires_and_a_very_busy_payer_is_read_only_until_it_is_broad() {
    let (chain, node) = base_chain();
    for block in chain.head() - 17_000..=chain.head() {
        chain.put(
            block,
            &[Transfer::plain(
                wallet("busy"),
                wallet(&block.to_string()),
                500,
            )],
        );
    }
    for block in (chain.head() - 17_980..=chain.head()).step_by(20) {
        let stranger = wallet(&format!("stranger {block}"));
        chain.put(block, &[Transfer::plain(stranger, stranger, 500)]);
    }
    chain.put(
        chain.head() - 9000,
        &[Transfer::plain(wallet("busy"), wallet("seller"), 500)],
    );
    let settings = format!(
        "indexer.backfill = '1h'\npayers.window = '50m'\n{WATCHLIST}\nindexer.watch_questions_for = '4s'"
    );
    let install = Install::on(&node, &settings);
    let server = install.serve();
    let answer = server.wait_for(&format!("/v1/payers/{}", wallet("seller")), |answer| {
        answer["summary"]["status"] == "ok"
    });
    assert_eq!(answer["summary"]["payers"][0]["label"], "broad_payer");
    assert!(node.traffic().logs_sent < 1000);
    server.wait_for("/v1/status", |status| status["watchlist"]["addresses"] == 0);
    assert_eq!(server.get("/ready").status, 200);
}

#[test]
fn a_question_asked_while_the_clock_was_ahead_does_not_keep_the_list_full() {
    let (chain, node) = base_chain();
    let [first, second] = ["first", "second"].map(wallet);
    let settings = format!(
        "indexer.backfill = '10m'\npayers.window = '5m'\n{WATCHLIST}\nindexer.watch_questions = 1"
    );
    chain.mine(&[&[first, second].map(|to| Transfer::authorized(wallet("buyer"), to, 500))]);
    let install = Install::on(&node, &settings);
    install.sync();
    let ask_about = |seller: alloy::primitives::Address| {
        install.run(&["payers", &seller.to_string(), "--json"])
    };
    ask_about(first);
    let db = rusqlite::Connection::open(install.path().join("data/index.sqlite")).unwrap();
    let a_month_on = "UPDATE questions SET expires = expires + 30 * 86400";
    assert_eq!(db.execute(a_month_on, []), Ok(1));

    ask_about(second);
    install.sync();
    assert_has(
        &ask_about(second).json()["summary"],
        json!({"status": "ok", "inbound": {"transfers": 1}}),
    );
}
