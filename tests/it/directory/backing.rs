//! The directory's order: backing, then seen customers, then all customers.

use alloy::primitives::Address;
use coldread::sim::{Transfer, wallet};
use serde_json::json;

use super::{Town, UNPROBED, listed, once_judged};
use crate::demand::{WHOLE_CHAIN, slow_chain};
use crate::model::assert_has;
use crate::pages::visit;

const USDC: u128 = 1_000_000;

#[test]
fn results_go_by_whole_dollars_of_backing_then_seen_customers_then_all() {
    // In the expected order: each shop's backing, its seen buyers and its other buyers.
    let shops = [
        ("richest", 4000 * USDC, 0, 0),
        ("two-dollars", 2 * USDC, 0, 0),
        ("one-dollar", USDC, 3, 0),
        ("nearly-two", 2 * USDC - 1, 2, 9),
        ("seen", 0, 5, 0),
        ("crowded", 0, 4, 31),
        ("less-crowded", 0, 4, 30),
        ("nearly-one", USDC - 1, 4, 0),
        ("new", 0, 0, 0),
    ];
    let (town, reference) = (Town::on(slow_chain(), &[]), wallet("reference"));
    let pay = |from, to, units| {
        town.chain
            .put(1950, &[Transfer::authorized(from, to, units)])
    };
    for (shop, backing, seen, others) in shops {
        for seller in [wallet(shop), reference] {
            pay(wallet(&format!("agent of {shop}")), seller, backing);
        }
        for number in 0..seen + others {
            let buyer = wallet(&format!("buyer {number} of {shop}"));
            let withdrawn = if number < seen { 1000 } else { 0 };
            town.chain
                .put(1900, &[Transfer::plain(Address::ZERO, buyer, withdrawn)]);
            pay(buyer, wallet(shop), 1000);
        }
    }
    let url = |shop| format!("https://{shop}.example/api");
    let items = shops.map(|(shop, ..)| listed(&url(shop), "Weather", wallet(shop)));
    let own = format!("payers.max_lag = '1h'\npayers.reference_sellers = ['{reference}']");
    town.configure(&[WHOLE_CHAIN, &own]);
    town.install.sync();
    let server = town.serve(&[&town.list(items.into()), UNPROBED, WHOLE_CHAIN, &own]);
    server.wait_for("/v1/directory", |answer| answer["listings"] == shops.len());
    once_judged(&server);

    let rows = shops.map(|(shop, backing, seen, _)| {
        json!({"url": url(shop), "backing_units": backing.to_string(), "seen_customers": seen})
    });
    assert_has(
        &server.get("/v1/directory?q=weather").json["results"],
        json!(rows),
    );
    let meaning = "faking a dollar of it costs a dollar";
    visit(&server, "/directory?q=weather").assert_shows(200, &["$4,000.00 of backing", meaning]);
    let page = visit(
        &server,
        &format!("/directory/endpoint?url={}", url("two-dollars")),
    );
    page.assert_shows(200, &["Backing", "$2.00", meaning]);
}
