//! Demand in reports, a host's history, and one installation recomputing another's report.

use alloy::primitives::Address;
use coldread::sim::web::{Page, seller};
use coldread::sim::{Chain, Node, Scripted, Transfer, wallet};
use serde_json::{Value, json};

use crate::harness::Install;
use crate::harness::shop::{Shop, URL, pay_to, signal_ids, terms};
use crate::model::assert_has;

/// `count` wallets, funded by `funder` or else by a bridge, each pay the shop five times.
fn buy(chain: &Scripted, name: &str, funder: Option<Address>, count: u64, price: u128) {
    for number in 0..count {
        let buyer = wallet(&format!("{name} {number}"));
        let funder = funder.unwrap_or(Address::ZERO);
        chain.put(
            chain.head() - 2000,
            &[Transfer::plain(funder, buyer, 5 * price)],
        );
        chain.put(
            chain.head() - 100 - number,
            &[Transfer::authorized(buyer, pay_to(), price); 5],
        );
    }
}

fn signals(shop: &Shop) -> Vec<String> {
    shop.install.sync();
    let answer = shop.save_report();
    let signals = answer["report"]["signals"].as_array().unwrap().iter();
    let named =
        signals.map(|signal| format!("{}:{}", signal["id"], signal["severity"]).replace('"', ""));
    named.filter(|name| name.starts_with("P01")).collect()
}

#[test]
fn demand_raises_its_signals_and_dust_adds_none_above_info() {
    let scanner: Address = crate::model::SWEEPER.parse().unwrap();
    for (own, outside, fleet, expected) in [
        (6, 0, 0, "P010:amber"),
        (6, 5, 0, "P018:info"),
        (0, 0, 0, "P011:info"),
        (0, 0, 5, "P012:info"),
        (0, 5, 0, "P013:info"),
    ] {
        let shop = Shop::open("");
        shop.chain.put(
            shop.chain.head() - 50,
            &[Transfer::authorized(scanner, pay_to(), 1000)],
        );
        buy(&shop.chain, "own", Some(pay_to()), own, 1000);
        buy(&shop.chain, "outside", None, outside, 1000);
        let stock = Transfer::plain(Address::ZERO, wallet("owner"), 25_000);
        shop.chain.put(shop.chain.head() - 2001, &[stock]);
        buy(&shop.chain, "fleet", Some(wallet("owner")), fleet, 1000);
        assert_eq!(signals(&shop), [expected]);
        let overall = shop.save_report()["report"]["overall"].take();

        let mut twin = pay_to();
        twin[9] ^= 1;
        let forged = [twin, pay_to()].map(|from| Transfer::plain(from, pay_to(), 0));
        shop.chain.mine(&[&forged[..]; 40]);
        assert_eq!(signals(&shop), [expected, "P014:info"]);
        assert_eq!(shop.save_report()["report"]["overall"], overall);
    }
}

#[test]
fn a_stranger_who_makes_up_the_25_payments_raises_no_amber_over_small_own_money() {
    // The stranger's funding is not read, which P015 says. Own money of 100 USDC is enough by itself.
    for (price, after) in [(10_000, "P015:info"), (20_000_000, "P010:amber")] {
        let shop = Shop::open("");
        buy(&shop.chain, "own", Some(pay_to()), 1, price);
        assert_eq!(signals(&shop), ["P011:info"]);
        let smear = [Transfer::authorized(wallet("stranger"), pay_to(), 100)];
        shop.chain.mine(&[&smear[..]; 20]);
        assert_eq!(signals(&shop), [after]);
    }
}

#[test]
fn reports_remember_changes_of_terms_and_hosts_that_share_a_pay_to() {
    let shop = Shop::open("");
    let history = || shop.save_report()["report"].take();
    let first = history();
    assert_has(
        &first["parts"]["history"],
        json!({"first_checked_at": null, "other_hosts": []}),
    );

    let other = "https://other.example/api";
    shop.web.serve(
        "other.example/api",
        Page::payment_required(&seller::terms(other, pay_to())),
    );
    shop.install.json(&["check", other]);
    let mut dearer = terms();
    dearer["accepts"][0]["amount"] = json!("777777");
    shop.sell(&dearer);
    let repriced = history();
    assert_has(
        &repriced["parts"]["history"],
        json!({
            "first_checked_at": first["checked_at"],
            "pay_to_changed_at": null,
            "price_changed_at": repriced["checked_at"],
            "other_hosts": ["other.example"],
        }),
    );
    assert!(signal_ids(&json!({"report": repriced})).ends_with("E007 P016"));

    dearer["accepts"][0]["payTo"] = json!(wallet("new payee"));
    shop.sell(&dearer);
    let moved = history();
    assert_has(
        &history()["parts"]["history"],
        json!({
            "pay_to_changed_at": moved["checked_at"],
            "price_changed_at": repriced["checked_at"],
            "other_hosts": [],
        }),
    );
    assert!(signal_ids(&json!({"report": moved})).ends_with("E006 E007"));
}

pub fn recompute(stranger: &Install, issuer: &Install, answer: &Value) -> (i32, Value) {
    let file = issuer.path().join("shared.json");
    std::fs::write(&file, answer.to_string()).unwrap();
    let key = format!(
        "--key={}",
        answer["signature"]["public_key"].as_str().unwrap()
    );
    let ran = stranger.run(&["verify", file.to_str().unwrap(), &key, "--recompute"]);
    (ran.code, ran.json()["recompute"].take())
}

#[test]
fn installations_that_synced_differently_recompute_each_others_reports() {
    let shop = Shop::open("");
    buy(&shop.chain, "own", Some(pay_to()), 9, 1000);
    buy(&shop.chain, "fleet", Some(wallet("owner")), 9, 700);
    shop.install.sync();
    let first = shop.save_report();

    // Later, in narrow chunks, with more history and other settings.
    shop.chain.mine_to(shop.chain.head() + 40);
    let node = Node::start(shop.chain.clone()).unwrap();
    let own = format!(
        "indexer.chunk_blocks = 90\npayers.known_sweepers = ['{}']",
        wallet("fleet 0")
    );
    let outbound = shop.web.settings(shop.install.path()).unwrap();
    let settings = |backfill| {
        format!("indexer.backfill = '{backfill}'\npayers.window = '1m'\n{own}\n{outbound}")
    };
    let other = Install::on(&node, &settings("7m"));
    let (code, outcome) = recompute(&other, &shop.install, &first);
    assert_eq!((code, &outcome["result"]), (4, &json!("not_covered")));
    assert!(!other.path().join("data").exists());
    other.sync();
    assert!(
        recompute(&other, &shop.install, &first).1["reason"]
            .to_string()
            .contains("not in the local index")
    );

    let second = other.json(&["check", URL]);
    shop.install.sync();
    let matches = (0, json!({"result": "match", "end_block_checked": true}));
    assert_eq!(recompute(&shop.install, &other, &second), matches);
    other.configure(&[node.url()], &settings("15m"));
    other.sync();
    assert_eq!(recompute(&other, &shop.install, &first), matches);

    shop.chain.reorg(45, 50, &[]);
    other.sync();
    let (code, outcome) = recompute(&other, &shop.install, &first);
    assert!(
        code == 4 && outcome["reason"].to_string().contains("reorged"),
        "{outcome}"
    );
}

#[test]
fn a_report_from_a_wrong_index_differs_at_its_first_field() {
    let shop = Shop::open("");
    buy(&shop.chain, "outside", None, 5, 1000);
    shop.install.sync();
    let answer = shop.save_report();
    shop.chain.put(
        shop.chain.head() - 9,
        &[Transfer::plain(wallet("missed"), pay_to(), 500)],
    );
    let node = Node::start(shop.chain.clone()).unwrap();
    let other = Install::on(&node, "indexer.backfill = '11m'");
    other.sync();
    let difference = json!({"result": "differs", "field": "parts.payers.inbound.transfers", "reported": "25", "recomputed": "26"});
    assert_eq!(recompute(&other, &shop.install, &answer), (1, difference));
}
