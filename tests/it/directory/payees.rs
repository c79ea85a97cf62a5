//! A listing is ranked and shown by its weakest payee, and priced on the network that is asked for.

use coldread::sim::web::directory::item;
use coldread::sim::web::seller::terms;
use coldread::sim::{market, wallet};
use serde_json::{Value, json};

use super::{Town, UNPROBED, found, history_path, listing, once_judged, once_walked};
use crate::harness::{now, with_node};
use crate::model::assert_has;
use crate::pages::visit;

const POLYGON_USDC: &str = "0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359";
const SOLANA_PAYEE: &str = "9xQeWvG816bUx9EPjHmaT23yvVM2ZWbrrpZb9PusVFin";

fn url(name: &str) -> String {
    format!("https://{name}.example/api")
}

fn hex(payee: &str) -> String {
    format!("{:#x}", wallet(payee))
}

/// An entry on Base, with some fields replaced.
fn entry(payee: &str, changes: Value) -> Value {
    let mut entry = terms("", wallet(payee))["accepts"][0].take();
    for (name, value) in changes.as_object().unwrap() {
        entry[name] = value.clone();
    }
    entry
}

fn on_base(payee: &str) -> Value {
    entry(payee, json!({}))
}

fn on_polygon(payee: &str, amount: &str) -> Value {
    entry(
        payee,
        json!({"network": "eip155:137", "asset": POLYGON_USDC, "amount": amount}),
    )
}

fn on_solana() -> Value {
    let fields = json!({
        "network": "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp",
        "asset": "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v",
        "payTo": SOLANA_PAYEE,
        "amount": "30000",
    });
    entry("", fields)
}

fn offering(name: &str, entries: &[Value]) -> Value {
    item(&url(name), "Tea", &json!({ "accepts": entries }))
}

#[test]
fn naming_a_busy_address_beside_ones_own_earns_nothing() {
    let town = Town::on(with_node(market::chain(now())), &["checked.example"]);
    let unknown_scheme = |payee| entry(payee, json!({"scheme": "of-its-own"}));
    let padded = [vec![on_base("honest"); 40], vec![on_base("ring")]].concat();
    let cases = [
        (
            "second",
            vec![on_base("honest"), on_base("nobody")],
            "nobody",
            json!("no_payments"),
        ),
        (
            "skipped",
            vec![unknown_scheme("honest"), on_base("nobody")],
            "nobody",
            json!("no_payments"),
        ),
        (
            "polygon-ring",
            vec![on_base("honest"), on_polygon("ring", "1")],
            "ring",
            json!("self_dealt"),
        ),
        (
            "polygon-fresh",
            vec![on_base("honest"), on_polygon("nobody", "1")],
            "nobody",
            json!(null),
        ),
        (
            "dust",
            vec![entry("nobody", json!({"amount": "99"})), on_base("honest")],
            "nobody",
            json!(null),
        ),
        ("padded", padded, "ring", json!("self_dealt")),
    ];
    let honest = [
        ("same", vec![on_polygon("honest", "1"), on_base("honest")]),
        ("solana", vec![on_solana(), on_base("honest")]),
        ("unpaid", vec![unknown_scheme("nobody"), on_base("honest")]),
    ];
    let cheats = cases
        .iter()
        .map(|(name, entries, ..)| offering(name, entries));
    let items = cheats.chain(honest.iter().map(|(name, entries)| offering(name, entries)));
    let history = "indexer.backfill = '8d'\npayers.max_lag = '1h'";
    town.configure(&[history]);
    town.install.sync();
    let mut live = terms(&url("checked"), wallet("honest"));
    live["accepts"] = json!([on_base("honest"), on_base("ring")]);
    town.sell(&url("checked"), &live);
    town.install.json(&["check", &url("checked")]);
    let checked = town.install.json(&["find", "checked"])["results"][0].take();
    assert_has(
        &checked,
        json!({"pay_to": hex("ring"), "verdict": "self_dealt"}),
    );

    let server = town.serve(&[&town.list(items.collect()), UNPROBED, history]);
    once_walked(&server);
    once_judged(&server);
    for (name, _, payee, verdict) in cases {
        let expected = json!({"pay_to": hex(payee), "verdict": verdict});
        assert_has(&listing(&server, &url(name)), expected);
    }
    for query in ["min_customers=2", "limit=3"] {
        let mut best = found(&server, query);
        best.sort();
        assert_eq!(best, ["same", "solana", "unpaid"].map(url), "{query}");
    }
    let page = |name| visit(&server, &history_path(&url(name)).replace("/v1", ""));
    page("second").assert_shows(200, &["the weakest one", &hex("nobody")]);
    let badge = format!("<img src=\"/badge/{}.svg\"", hex("honest"));
    let about_its_figures = [
        "On Solana it is paid at another address",
        "paid its address in the ",
        "8 other listings",
        &badge,
    ];
    page("solana").assert_shows(200, &about_its_figures);
}

#[test]
fn a_network_filter_uses_and_shows_that_networks_price() {
    let town = Town::new(&[]);
    let other_token = entry("c", json!({"network": "eip155:137", "asset": hex("token")}));
    let list = town.list(vec![
        offering(
            "dear",
            &[on_base("a"), on_polygon("a", "5000000"), on_solana()],
        ),
        offering(
            "cheap",
            &[
                entry("b", json!({"amount": "900000"})),
                on_polygon("b", "20000"),
            ],
        ),
        offering("token", &[on_base("c"), other_token]),
    ]);
    let server = town.serve(&[&list, UNPROBED]);
    once_walked(&server);
    for (query, names, left_out) in [
        ("network=polygon&max_price=0.02", &["cheap"][..], 1),
        ("network=polygon&max_price=0.019999", &[], 1),
        ("network=polygon&max_price=5", &["cheap", "dear"], 1),
        ("network=base&max_price=0.02", &["dear", "token"], 0),
        ("network=solana&max_price=0.02", &[], 0),
        ("max_price=0.02", &["dear", "token"], 0),
    ] {
        let mut urls = found(&server, query);
        urls.sort();
        assert_eq!(
            urls,
            Vec::from_iter(names.iter().map(|name| url(name))),
            "{query}"
        );
        let counts = json!({"matches": names.len(), "left_out_without_price": left_out});
        assert_has(&server.get(&format!("/v1/directory?{query}")).json, counts);
    }
    assert_has(
        &server.get("/v1/directory?network=solana").json["results"][0],
        json!({"units": "30000", "pay_to": SOLANA_PAYEE, "weakest_pay_to": hex("a")}),
    );
}

#[test]
fn an_escrow_that_the_operator_has_set_is_counted() {
    let escrow = json!({"scheme": "auth-capture", "extra": {"authCaptureEscrow": hex("escrow")}});
    let own = format!("contracts.auth_capture = ['{}']", hex("escrow"));
    for (contracts, is_counted) in [("", false), (&own, true)] {
        let town = Town::new(&[]);
        let list = town.list(vec![offering("shop", &[entry("shop", escrow.clone())])]);
        let answer = once_walked(&town.serve(&[&list, UNPROBED, contracts]));
        assert_eq!(answer["results"][0]["verdict"].is_string(), is_counted);
    }
}
