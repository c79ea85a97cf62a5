//! Gasless swaps and payouts use the same authorized transfers as x402, and are not counted.

use coldread::sim::web::directory::{item, page_of};
use coldread::sim::web::{Page, seller};
use coldread::sim::{Chain, Transactions, Transfer, schemes, wallet};
use serde_json::{Value, json};

use crate::harness::shop::{Shop, URL, pay_to};
use crate::harness::{HOUR, wait_out_midnight};
use crate::model::assert_has;
use crate::pages::visit;
use crate::views::{Scene, hex, row_with, rows};

const SWAP: u128 = 500_000_000;

fn relayed(scene: &Scene, ago: u64, from: &str, to: &str, units: u128) {
    let transfer = Transfer::authorized(wallet(from), wallet(to), units);
    scene.chain.put_relayed(scene.block(ago), &[transfer]);
}

/// Thirty swaps of 500 USDC, beside 0.30 USDC of sales.
fn swaps_beside_sales() -> Scene {
    let scene = Scene::of_few_blocks();
    for number in 0..30 {
        relayed(
            &scene,
            HOUR + number,
            &format!("trader {number}"),
            "relay",
            SWAP + u128::from(number % 2),
        );
        scene.pay(2 * HOUR + number, "buyer", "shop", 10_000);
    }
    scene
}

fn addresses(ranking: &Value) -> Vec<&str> {
    let sellers = rows(&ranking["sellers"]).iter();
    sellers
        .map(|seller| seller["address"].as_str().unwrap())
        .collect()
}

#[test]
fn a_swap_relay_is_unconfirmed_until_its_senders_are_read_and_then_left_out() {
    let scene = swaps_beside_sales();
    let install = scene.synced("");
    assert_has(
        &install.json(&["volume", "--window=1d"])["volume"],
        json!({"payments": {"units": "15000300015"}, "unconfirmed_units": "15000300015", "other_units": "0"}),
    );
    assert_eq!(scene.node.traffic().transactions, 0);

    let server = install.serve();
    let volume = server.wait_for("/v1/volume?window=1d", |answer| {
        answer["volume"]["unconfirmed_units"] == "0"
    });
    assert_has(
        &volume["volume"],
        json!({"status": "ok", "payments": {"count": 30, "units": "300000"}, "other_units": "15000000015"}),
    );
    // One transaction confirms the shop, and it takes three to leave the relay out.
    assert_eq!(scene.node.traffic().transactions, 4);
    assert_has(
        &server.get("/v1/sellers?sort=value").json,
        json!({"sellers": [{"address": hex("shop"), "confirmed": true}], "sellers_truncated": 0, "unranked": 1}),
    );
    let demand = server.get(&format!("/v1/demand/{}", hex("relay"))).json;
    assert_eq!(demand["demand"]["payments"]["count"], 30);
    let by_facilitator = server.wait_for("/v1/volume?by=facilitator", |answer| {
        answer["volume"]["sample"]["read"] == 30
    });
    assert_eq!(by_facilitator["volume"]["sample"]["transactions"], 30);
    visit(&server, "/volume").assert_shows(200, &["no known facilitator sent it: 15,000.00 USDC"]);
    server.terminate();

    install.json(&["export", "sales", "--window=1d", "--out=sales.jsonl"]);
    let sales = std::fs::read_to_string(install.path().join("sales.jsonl")).unwrap();
    let count = |kind: &str| {
        sales
            .matches(&format!(r#""confirmation":"{kind}""#))
            .count()
    };
    assert_eq!([count("confirmed"), count("other")], [30, 30]);

    let ours = format!("volume.facilitators.ours = ['{}']", hex("relayer"));
    install.configure(
        &[scene.node.url()],
        &format!("payers.max_lag = '1h'\n{ours}"),
    );
    assert_eq!(
        addresses(&install.json(&["sellers", "--sort=value"])),
        [hex("relay"), hex("shop")]
    );
}

#[test]
fn the_largest_payee_is_read_first_and_no_call_goes_past_the_days_budget() {
    wait_out_midnight();
    let scene = swaps_beside_sales();
    let install = scene.synced("volume.calls_per_day = 3\nvolume.sample = 0");
    let server = install.serve();
    let volume = server.wait_for("/v1/volume", |answer| {
        answer["volume"]["other_units"] != "0"
    });
    assert_eq!(volume["volume"]["unconfirmed_units"], "300000");
    assert_eq!(scene.node.traffic().transactions, 3);
    visit(&server, "/volume").assert_shows(200, &["0.30 of it is not yet confirmed as x402"]);
    visit(&server, "/sellers").assert_shows(200, &["Not yet confirmed as x402"]);
}

#[test]
fn a_payee_whose_transactions_no_endpoint_has_stays_unconfirmed() {
    let scene = swaps_beside_sales();
    scene
        .node
        .set(|faults| faults.transactions = Transactions::Pruned);
    let install = scene.synced("");
    let server = install.serve();
    server.wait_for("/health", |_| scene.node.traffic().transactions >= 5);
    assert_has(
        &server.get("/v1/volume").json["volume"],
        json!({"unconfirmed_units": "15000300015", "other_units": "0"}),
    );
}

#[test]
fn a_listing_a_report_or_another_scheme_confirms_a_seller_that_settles_for_itself() {
    let shop = Shop::open("");
    let (block, buyer) = (shop.chain.head() - 50, wallet("buyer"));
    for payee in [
        pay_to(),
        wallet("listed"),
        wallet("metered"),
        wallet("unknown"),
    ] {
        shop.chain
            .put_relayed(block, &[Transfer::authorized(buyer, payee, 10_000)]);
    }
    // It is before the window.
    shop.chain
        .put_logs(block - 2000, &schemes::upto(buyer, wallet("metered"), 500));
    let url = "https://other.example/api";
    let items = vec![item(url, "Weather", &seller::terms(url, wallet("listed")))];
    let list = (shop.web).handle_plain("/list", move |hit| Page::json(200, &page_of(&items, hit)));
    shop.configure(
        &shop.node.url(),
        &format!("directory.sources = ['{list}']\ndirectory.probes_per_minute = 0"),
    );
    shop.install.sync();

    let server = shop.install.serve();
    let ranking = server.wait_for("/v1/sellers", |ranking| {
        ranking["unranked"] == 2 && rows(&ranking["sellers"]).len() == 2
    });
    for name in ["listed", "metered"] {
        assert_eq!(
            row_with(&ranking["sellers"], "address", &hex(name))["confirmed"],
            true
        );
    }
    assert_eq!(server.post("/v1/check", &json!({"url": URL})).status, 200);
    let ranking = server.get("/v1/sellers").json;
    assert_eq!(ranking["unranked"], 1);
    assert!(addresses(&ranking).contains(&format!("{:#x}", pay_to()).as_str()));
}
