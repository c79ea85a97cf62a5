//! A seller can check a verdict: the wallets that it rests on, and every transfer's hash.

use coldread::sim::{Transfer, wallet};
use serde_json::json;

use crate::demand::{WHOLE_CHAIN, slow_chain};
use crate::harness::Install;
use crate::model::assert_has;
use crate::pages::visit;

const USDC: u128 = 1_000_000;

#[test]
fn a_funded_wallet_behind_110_busier_buyers_is_shown_first_with_its_hashes() {
    let (chain, node) = slow_chain();
    let [seller, relay, puppet, router] = ["seller", "relay", "puppet", "router"].map(wallet);
    let route = |block, from, to, units| {
        let legs = [
            Transfer::authorized(from, router, units),
            Transfer::plain(router, to, units),
        ];
        chain.put(block, &legs);
    };
    chain.put(1900, &[Transfer::plain(seller, relay, 5000 * USDC)]);
    route(1901, relay, puppet, 5000 * USDC);
    route(1902, puppet, seller, 5000 * USDC);
    for number in 0..110 {
        let price = if number < 10 { 50_000 } else { 5000 };
        (1950..1952).for_each(|at| route(at, wallet(&format!("buyer {number}")), seller, price));
    }
    let hashes = Vec::from_iter(chain.transfers().iter().map(|logged| logged.tx.to_string()));
    let [to_relay, to_puppet, paid] = [0, 1, 3].map(|at| hashes[at].as_str());
    let install = Install::on(&node, WHOLE_CHAIN);
    install.sync();
    let server = install.serve();
    let path = format!("/v1/demand/{seller}");
    let figures = "5,000 of 5,002 USDC was its own money (99%); it also has 110 customers with no link found.";

    let trail = json!([{"funder": relay, "tx": to_puppet, "router": router}, {"funder": seller, "tx": to_relay}]);
    let row = json!({"address": puppet, "standing": "seller_funded", "own_units": "5000000000", "trail": trail});
    let demand = server.get(&path).json["demand"].take();
    assert_has(
        &demand,
        json!({"verdict": "self_dealt", "outside_units": "2000000", "own_buyers": [row]}),
    );
    assert!(
        demand["verdict_meaning"]
            .as_str()
            .unwrap()
            .starts_with(figures)
    );
    let filtered = server.get(&format!("{path}?standing=seller_funded")).json;
    assert_has(
        &filtered["demand"],
        json!({"buyers": [row], "buyers_truncated": 0, "customers": 110}),
    );
    for (query, naming) in [
        ("standing=rich", "seller_funded"),
        ("rules=demand/9", "demand/2"),
        ("colour=red", "colour"),
    ] {
        let refusal = server.get(&format!("{path}?{query}"));
        assert!(
            refusal.status == 400 && refusal.json["detail"].to_string().contains(naming),
            "{}",
            refusal.json
        );
    }

    let statement = json!({
        "standing": "seller_funded",
        "summary": row,
        "payments": [{"tx": paid, "from": puppet, "to": seller, "router": router, "block": 1902}],
        "fundings": [{"tx": to_puppet, "from": relay, "units": "5000000000"}],
    });
    assert_has(
        &server.get(&format!("{path}/buyers/{puppet}")).json["buyer"],
        statement.clone(),
    );
    let (seller_text, puppet_text) = (format!("{seller:#x}"), format!("{puppet:#x}"));
    assert_has(
        &install.json(&["buyer", &seller_text, &puppet_text])["buyer"],
        statement,
    );
    let paged = server
        .get(&format!("{path}/buyers/{}?limit=1", wallet("buyer 0")))
        .json;
    assert_has(
        &paged["buyer"],
        json!({"payments": [{"block": 1951}], "payments_truncated": 1, "fundings": []}),
    );
    assert_has(
        &server.get(&format!("{path}/buyers/{router}")).json["buyer"],
        json!({"summary": null, "payments": []}),
    );
    for command in [
        &["demand", &seller_text][..],
        &["buyer", &seller_text, &puppet_text],
    ] {
        let table = install.run(command).stdout;
        assert!(
            table.contains(to_relay) && table.contains(to_puppet),
            "{table}"
        );
    }

    let page = |rest: &str| visit(&server, &format!("/address/{seller}{rest}"));
    let overview = page("");
    overview.assert_shows(
        200,
        &[
            figures,
            to_relay,
            to_puppet,
            "Seller-funded (1)",
            "All 111 buyers",
        ],
    );
    assert!(!overview.text.contains("No trail"));
    assert!(overview.text.find(&puppet_text) < overview.text.find("Payments over time"));
    page("/buyers?standing=unlinked&page=5").assert_shows(200, &["101 to 110 of 110"]);
    page(&format!("/buyers/{puppet}")).assert_shows(200, &[paid, to_puppet, to_relay]);
    assert_eq!(page("/buyers.csv").text.lines().count(), 112);
    let csv = page("/buyers.csv?standing=seller_funded").text;
    let row = format!("{puppet_text},seller_funded,1,5000000000,5000,5000000000,");
    assert!(
        csv.lines().count() == 2 && csv.contains(&row) && csv.contains(to_puppet),
        "{csv}"
    );
}

#[test]
fn a_seller_that_pays_itself_is_shown_doing_so() {
    let (chain, node) = slow_chain();
    let seller = wallet("seller");
    chain.put(1950, &[Transfer::authorized(seller, seller, USDC); 30]);
    let install = Install::on(&node, WHOLE_CHAIN);
    install.sync();
    let page = visit(&install.serve(), &format!("/address/{seller}"));
    page.assert_shows(
        200,
        &[
            "30 of 30 USDC was its own money (100%).",
            "Paid with its own money",
            "paid 30.00 here",
        ],
    );
    assert!(!page.text.contains("No trail"));
}
