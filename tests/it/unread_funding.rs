//! A first start reads too little to tell a ring from customers, and says so everywhere.

use alloy::primitives::Address;
use coldread::sim::{Chain, Transfer, wallet};
use serde_json::{Value, json};

use crate::harness::shop::{Shop, pay_to};
use crate::harness::{DAY, Install};
use crate::model::assert_has;
use crate::pages::visit;

const BLOCKS_A_SECOND: u64 = 5;

/// Forty wallets, each funded `seconds_ago`, have just paid the shop.
fn shop_with_buyers(funder: Address, seconds_ago: impl Fn(u64) -> u64) -> Shop {
    let shop = Shop::open("");
    let head = shop.chain.head();
    for number in 0..40 {
        let buyer = wallet(&format!("buyer {number}"));
        let funded_at = head - seconds_ago(number) * BLOCKS_A_SECOND;
        shop.chain
            .put(funded_at, &[Transfer::plain(funder, buyer, 50_000)]);
        shop.chain
            .put(head - 50, &[Transfer::authorized(buyer, pay_to(), 50_000)]);
    }
    shop.install.sync();
    shop
}

fn demand(install: &Install, flags: &[&str]) -> Value {
    install.json(&[&["demand", &pay_to().to_string()], flags].concat())["demand"].take()
}

#[test]
fn a_ring_funded_before_the_history_has_no_customers_anywhere() {
    let shop = shop_with_buyers(pay_to(), |_| 3 * DAY);
    let (install, seller) = (&shop.install, pay_to().to_string());
    let unknown = json!({"verdict": "incomplete", "customers": null, "returning_customers": null});
    let answer = demand(install, &[]);
    assert_has(&answer, unknown.clone());
    assert_has(
        &answer,
        json!({"status": "partial", "funding_seen_units": "0", "outside_units": null, "by_standing": null}),
    );
    let reason = answer["reason"].as_str().unwrap();
    for part in [
        "only 0 of the 2 USDC",
        "in about 14 days",
        "indexer.backfill = \"15d\"",
    ] {
        assert!(reason.contains(part), "{reason}");
    }
    assert_eq!(demand(install, &["--rules=demand/1"])["customers"], 40);
    let table = install.run(&["demand", &seller]).stdout;
    assert!(
        table.contains("Customers  unknown") && !table.contains("unlinked"),
        "{table}"
    );

    assert_has(
        &install.json(&["sellers"]),
        json!({"status": "partial", "sellers": [unknown]}),
    );
    assert_eq!(
        install.json(&["sellers", "--rules=demand/1"])["sellers"][0]["customers"],
        40
    );
    install.json(&[
        "export",
        "sellers",
        "--out=sellers.jsonl",
        "--allow-partial",
    ]);
    let row = std::fs::read(install.path().join("sellers.jsonl")).unwrap();
    assert_has(&serde_json::from_slice(&row).unwrap(), unknown.clone());

    let checked = shop.save_report();
    assert_has(
        &checked["report"],
        json!({"overall": "attention", "parts": {"demand": unknown}}),
    );
    let key = format!(
        "--key={}",
        checked["signature"]["public_key"].as_str().unwrap()
    );
    let verified = install
        .run(&["verify", "report.json", &key, "--recompute"])
        .json();
    assert_eq!(verified["recompute"]["result"], "match");

    let payment = json!({"scheme": "exact", "network": "base", "asset": crate::outside::anvil::USDC, "payTo": seller, "amount": "1000"});
    shop.write("payment.json", payment.to_string());
    let gate = install.run(&["preflight", "payment.json", "--json"]).json();
    assert_eq!(gate["verdict"], "CAUTION");
    assert!(gate["reasons"].to_string().contains("payee_funding_unread"));
    assert!(gate["notChecked"].to_string().contains("payee_demand"));

    let diagnosis = install.run(&["doctor"]).stdout;
    assert!(
        diagnosis.contains("set indexer.backfill = \"15d\""),
        "{diagnosis}"
    );
    let server = install.serve();
    let ready = server.wait_for("/ready", |ready| ready["ready"] == true);
    assert_has(
        &ready["verdicts"],
        json!({"whole": false, "outlook": {"backfill": "15d"}}),
    );
    let report = format!("/report/{}", checked["digest"]["hex"].as_str().unwrap());
    let address = format!("/address/{seller}");
    for path in [
        "/",
        "/sellers",
        &address,
        &format!("{address}/buyers"),
        &report,
    ] {
        let page = visit(&server, path);
        page.assert_shows(200, &["indexer.backfill"]);
        for claim in [
            "Up to date",
            "with outside money",
            "Unlinked",
            "Customers\">40",
        ] {
            assert!(!page.text.contains(claim), "{path} says {claim}");
        }
    }
    assert!(
        !server
            .get(&format!("{address}/buyers.csv"))
            .bytes
            .windows(8)
            .any(|w| w == b"unlinked")
    );
}

#[test]
fn a_verdict_is_given_once_five_customers_are_seen() {
    for (seen, verdict) in [(4, "incomplete"), (5, "outside_demand")] {
        let shop = shop_with_buyers(
            Address::ZERO,
            |number| if number < seen { 400 } else { DAY },
        );
        let units = (seen * 50_000).to_string();
        let expected =
            json!({"verdict": verdict, "history_complete": false, "funding_seen_units": units});
        assert_has(&demand(&shop.install, &[]), expected);
    }
    let ring = shop_with_buyers(pay_to(), |number| if number < 25 { 400 } else { DAY });
    let expected = json!({"status": "ok", "verdict": "self_dealt", "customers": null});
    assert_has(&demand(&ring.install, &[]), expected);
}

#[test]
fn the_setting_that_is_named_makes_verdicts_whole() {
    let (chain, node) = crate::harness::with_node(coldread::sim::Scripted::starting(
        0,
        crate::harness::now() - 20 * DAY,
        1,
        600,
    ));
    chain.mine_to(20 * DAY / 600);
    for buyer in (0..40).map(|number| wallet(&format!("buyer {number}"))) {
        chain.put(
            chain.head() - 3 * DAY / 600,
            &[Transfer::plain(pay_to(), buyer, 50_000)],
        );
        chain.put(
            chain.head(),
            &[Transfer::authorized(buyer, pay_to(), 50_000)],
        );
    }
    let install = Install::on(&node, "");
    install.sync();
    assert_eq!(demand(&install, &[])["verdict"], "incomplete");
    install.configure(&[node.url()], "indexer.backfill = '15d'");
    install.sync();
    assert_has(
        &demand(&install, &[]),
        json!({"verdict": "self_dealt", "history_complete": true}),
    );
    let server = install.serve();
    let ready = server.wait_for("/ready", |ready| ready["ready"] == true);
    assert_has(&ready["verdicts"], json!({"whole": true, "detail": null}));
    visit(&server, "/").assert_shows(200, &["Up to date"]);
}
