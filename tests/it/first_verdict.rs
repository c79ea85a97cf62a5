//! A seller that is asked about has its history read first, by filter, in either scope.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::Address;
use coldread::sim::{Canned, Chain, Node, Scripted, Transfer, wallet};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::shop::{Shop, URL, pay_to};
use crate::harness::{DAY, Install, Ran, Server, eventually, now, with_node};
use crate::model::assert_has;
use crate::omissions::SCOPES;
use crate::property::Forks;

/// Twenty days, at a block every two minutes.
pub const BLOCKS: u64 = 14_400;
const BLOCKS_A_DAY: u64 = 720;
const BUYERS: u64 = 12;

/// A stranger's transfer in every block, and an exchange that is busy enough to be a hub.
pub fn crowded_chain() -> (Arc<Scripted>, Node) {
    let (chain, node) = with_node(Scripted::starting(0, now() - BLOCKS * 120, 1, 120));
    for block in 1..=BLOCKS {
        let payer = match block % 10 {
            0 => wallet("exchange"),
            _ => wallet(&format!("stranger {}", block % 997)),
        };
        let payee = wallet(&format!("stranger {}", 1000 + block % 991));
        chain.put(block, &[Transfer::plain(payer, payee, 2_000_000)]);
    }
    chain.mine_to(BLOCKS);
    let refusal = Canned::error(200, -32602, "the block range is limited to 1000");
    node.set(|faults| faults.range_cap = Some((1000, refusal)));
    (chain, node)
}

/// Its buyers were funded ten days ago, and have paid in the last six.
pub fn add_seller(chain: &Scripted, name: &str, funder: &str) -> Address {
    for number in 0..BUYERS {
        let buyer = wallet(&format!("buyer {number} of {name}"));
        let funding = Transfer::plain(
            wallet(funder),
            buyer,
            1_000_000 + u128::from(number) * 90_001,
        );
        chain.put(BLOCKS - 10 * BLOCKS_A_DAY + number * 50, &[funding]);
        for day in [6, 4, 2] {
            let payment = Transfer::authorized(buyer, wallet(name), 10_000);
            chain.put(BLOCKS - day * BLOCKS_A_DAY + number * 30, &[payment]);
        }
    }
    wallet(name)
}

pub fn in_scope(scope: &str) -> String {
    format!("indexer.scope = '{scope}'")
}

/// It must be the answer of an index that has read every transfer of the same 15 days.
#[track_caller]
fn assert_is_whole_and_right(mut demand: Value, node: &Node, seller: Address) {
    assert_has(&demand, json!({"status": "ok", "history_complete": true}));
    node.set(|faults| faults.delay = Duration::ZERO);
    let full = Install::on(node, "indexer.backfill = '15d'");
    full.sync();
    let mut expected = full.json(&["demand", &seller.to_string(), "--limit=1000"])["demand"].take();
    for answer in [&mut demand, &mut expected] {
        answer["window"]["lag_seconds"].take();
    }
    assert_eq!(demand, expected);
}

#[track_caller]
fn whole_verdict(server: &Server, seller: Address) -> Value {
    let is_whole = |answer: &Value| {
        let demand = &answer["demand"];
        demand["status"] == "ok"
            && demand["history_complete"] == true
            && answer["reading"].is_null()
    };
    server.wait_for(&format!("/v1/demand/{seller}?limit=1000"), is_whole)["demand"].take()
}

#[test]
fn with_default_settings_an_asked_seller_gets_a_whole_verdict_and_hears_how_far_it_is() {
    for scope in SCOPES {
        let (chain, node) = crowded_chain();
        let ring = add_seller(&chain, "ring", "ring");
        let install = Install::on(&node, &in_scope(scope));
        let before = install.sync();
        node.set(|faults| faults.delay = Duration::from_millis(20));
        let server = install.serve();
        let early = server.wait_for(&format!("/v1/demand/{ring}"), |answer| {
            answer["reading"]["seconds_left"].is_u64()
        });
        assert!(early["reading"]["percent"].as_u64() < Some(100), "{early}");

        let demand = whole_verdict(&server, ring);
        assert_is_whole_and_right(demand.clone(), &node, ring);
        assert_eq!(demand["verdict"], "self_dealt");
        let status = server.get("/v1/status").json;
        assert_eq!(status["coverage"], before["coverage"]);
        assert!(status["transfers"].as_u64() < Some(BLOCKS / 5), "{status}");
        if scope == "all" {
            // Answers about everyone else still rest on the blocks that were read for everyone.
            assert_eq!(server.get("/v1/sellers").json["status"], "ok");
            assert_eq!(server.get("/ready").status, 200);
        }
    }
}

#[test]
fn the_page_and_decide_ask_too_and_come_before_a_backfill() {
    let (chain, node) = crowded_chain();
    let [shown, paid] = ["shown", "paid"].map(|name| add_seller(&chain, name, "exchange"));
    let install = Install::on(&node, "");
    install.sync();
    // This server only takes the questions, since its endpoint answers nothing.
    node.set(|faults| faults.delay = Duration::from_secs(60));
    let server = install.serve();
    let page = server.get(&format!("/address/{shown:#x}")).bytes;
    assert!(
        String::from_utf8(page)
            .unwrap()
            .contains("history is being read")
    );
    let offer = json!({"x402Version": 2, "accepts": [{
        "scheme": "exact", "network": "eip155:8453", "amount": "10000", "maxTimeoutSeconds": 60,
        "asset": "0x833589fcd6edb6e08f4c7c32d4f71b54bda02913", "payTo": paid,
        "extra": {"name": "USD Coin", "version": "2"},
    }]});
    let question = json!({"url": "https://shop.example/api", "payment_required": offer});
    assert_eq!(server.post("/v1/decide", &question).status, 200);
    drop(server);

    let node = Node::start(chain.clone()).unwrap();
    install.configure(&[node.url()], "indexer.backfill = '16d'");
    assert_eq!(install.sync()["backfill"]["blocks_left"], 0);
    let answers = node.traffic().log_answers;
    let last_by_filter = answers.iter().rposition(|(is_filtered, _)| *is_filtered);
    let first_of_backfill = answers
        .iter()
        .position(|(is_filtered, logs)| !is_filtered && *logs > 1000);
    assert!(
        last_by_filter.is_some() && last_by_filter < first_of_backfill,
        "{answers:?}"
    );
    let index = rusqlite::Connection::open(install.path().join("data/index.sqlite")).unwrap();
    let sql = "SELECT group_concat(question) FROM questions";
    let questions: String = index.query_row(sql, [], |row| row.get(0)).unwrap();
    assert!(
        [shown, paid]
            .iter()
            .all(|seller| questions.contains(&format!("{seller:#x}")))
    );
}

#[test]
fn a_report_alone_has_an_unread_seller_read_first() {
    for scope in SCOPES {
        // The backfill is 10 minutes, and this payment is 15 minutes old.
        let shop = Shop::open(&format!(
            "{}\nindexer.watch_backfill = '20m'",
            in_scope(scope)
        ));
        let paid_at = shop.chain.head() - 4500;
        let payment = Transfer::authorized(wallet("buyer"), pay_to(), 10_000);
        shop.chain.put(paid_at, &[payment]);
        assert_eq!(shop.install.sync()["transfers"], 0);

        let server = shop.install.serve();
        let report = server.get(&format!("/v1/check?url={URL}")).json;
        let history_from = &report["report"]["parts"]["demand"]["history_from_block"];
        assert!(history_from.as_u64() > Some(paid_at), "{report}");
        // Status asks about no address, so only the report can have put the seller on the list.
        server.wait_for("/v1/status", |status| status["transfers"] == 1);
    }
}

#[test]
fn sellers_that_are_asked_about_together_share_their_requests() {
    let [alone, together] = [1, 4].map(|sellers| {
        let (chain, node) = crowded_chain();
        let add = |number| add_seller(&chain, &format!("seller {number}"), "exchange");
        let watch = Vec::from_iter((0..sellers).map(add).map(|seller| seller.to_string()));
        let settings = format!("{}\nindexer.watch = {watch:?}", in_scope("watchlist"));
        Install::on(&node, &settings).sync();
        let requests = node.traffic().log_requests;
        requests.iter().filter(|(_, blocks)| *blocks > 500).count()
    });
    assert!(together * 2 < alone * 3, "{together} and {alone}");
}

#[test]
fn a_full_list_reads_nothing_more_and_says_so() {
    let (chain, node) = crowded_chain();
    let seller = add_seller(&chain, "seller", "exchange");
    let install = Install::on(
        &node,
        &format!("{}\nindexer.watch_questions = 0", in_scope("watchlist")),
    );
    install.sync();
    let server = install.serve();
    let answer = server.get(&format!("/v1/demand/{seller}")).json;
    let reason = answer["demand"]["reason"].to_string();
    assert!(
        reason.contains("read on request is full") && answer["reading"].is_null(),
        "{answer}"
    );
    drop(server);
    let table = install.run(&["demand", &seller.to_string()]).stdout;
    assert!(table.contains("nothing is indexing now"), "{table}");
}

#[test]
fn fetch_says_its_cost_and_goes_on_where_it_was_stopped() {
    let (chain, node) = crowded_chain();
    let seller = add_seller(&chain, "seller", "exchange");
    let address = seller.to_string();
    let args = ["demand", &address, "--fetch", "--limit=1000", "--json"];
    let install = Install::on(&node, "");
    node.set(|faults| faults.delay = Duration::from_millis(40));
    let mut command = install.command(&args);
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    eventually(|| match install.json(&["status"]) {
        status if status["transfers"].as_u64() > Some(0) => Ok(()),
        status => Err(status.to_string()),
    });
    node.set(|faults| faults.delay = Duration::from_secs(5));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let stopped = Ran::from(child.wait_with_output().unwrap());
    stopped.assert_fails(130, "what was read is kept");
    assert!(!stopped.stderr.contains("error"), "{stopped:?}");
    let status = install.json(&["status"]);
    assert!(status["backfill"]["seconds_left"].is_null(), "{status}");
    assert!(stopped.stderr.starts_with("Reading 15 days") && stopped.stderr.contains(" calls "));

    node.set(|faults| faults.delay = Duration::ZERO);
    let demand = install.run(&args).json()["demand"].take();
    assert_is_whole_and_right(demand.clone(), &node, seller);
    assert_eq!(demand["verdict"], "outside_demand");
    let requests = node.traffic().log_requests.len();
    assert_has(
        &install.run(&args).json()["demand"],
        json!({"status": "ok"}),
    );
    assert_eq!(node.traffic().log_requests.len(), requests);

    let _server = install.serve();
    install.run(&args).assert_fails(1, "leave out --fetch");
}

#[test]
fn on_a_moving_chain_an_answer_ends_at_the_newest_block_that_is_whole_for_it() {
    let (chain, node) = crowded_chain();
    let seller = add_seller(&chain, "seller", "exchange");
    chain.change_pace(1, 5, 1);
    node.set(|faults| faults.delay = Duration::from_millis(150));
    let settings = format!("{}\nindexer.backfill = '2d'", in_scope("watchlist"));
    let install = Install::on(&node, &settings);
    let (server, forks) = (install.serve(), Forks::of(&chain));
    let (mut ends, mut newcomers) = (std::collections::BTreeSet::new(), 0);
    eventually(|| {
        let stranger = wallet(&format!("stranger {}", chain.head() % 997));
        chain.mine(&[&[Transfer::plain(stranger, wallet("far"), 700)]]);
        let answer = server
            .get(&format!(
                "/v1/demand/{seller}?window=1d&limit=1000&rules=demand/2"
            ))
            .json;
        let is_ok = forks
            .hold_demand(&answer["demand"], &[seller], DAY)
            .map(|end| ends.insert(end))
            .is_some();
        // Once whole, it stays so, even while a new buyer's history is being read.
        assert!(is_ok || ends.len() < 3, "{answer}");
        if ends.len() >= 3 && newcomers == 0 {
            newcomers = chain.mine(&[&[Transfer::authorized(wallet("newcomer"), seller, 10_000)]]);
        }
        let has_newcomer = newcomers > 0 && ends.last() >= Some(&newcomers);
        has_newcomer.then_some(()).ok_or(answer.to_string())
    });
}
