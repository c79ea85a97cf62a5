//! What an agent's own payments teach the box about a host.

use coldread::sim::wallet;
use serde_json::{Value, json};

use super::{asking, holder, open};
use crate::decide::{decide, outcome, twin_of};

const CHANGED: &str = "ask pay_to_changed";

fn at(place: &str, payee: &str, units: u64) -> Value {
    asking(&format!("https://{place}"), wallet(payee), units)
}

#[test]
fn a_new_payee_or_price_is_asked_about_on_any_path_until_a_person_allows_it() {
    let (server, _shop) = open("{}");
    let scout = holder(&server, "scout");
    for number in 0..20 {
        let request = at(&format!("shop.example/api?n={number}"), "shop", 5000);
        assert_eq!(scout.is_told(&request), "pay");
    }
    for (place, payee, units, expected) in [
        ("shop.example/api", "thief", 5000, CHANGED),
        ("shop.example/api", "thief", 5000, CHANGED),
        ("shop.example/api", "second thief", 5000, CHANGED),
        ("shop.example/api", "third thief", 5000, CHANGED),
        ("shop.example/new", "fourth thief", 5000, CHANGED),
        ("SHOP.example./newer", "fifth thief", 5000, CHANGED),
        ("shop.example/api", "shop", 50_001, "ask price_rose"),
        ("shop.example/dear", "shop", 50_001, "ask price_rose"),
        ("shop.example/api", "shop", 50_000, "pay"),
        // Small steps add up.
        ("shop.example/api", "shop", 60_000, "ask price_rose"),
        ("other.example/api", "thief", 900_000, "pay"),
    ] {
        assert_eq!(
            scout.is_told(&at(place, payee, units)),
            expected,
            "{place} {payee}"
        );
    }
    let swapped = at("shop.example/api", "thief", 5000);
    assert_eq!(holder(&server, "other").is_told(&swapped), "pay");
    assert_eq!(outcome(&decide(&server, &swapped)), "pay");

    let twin = asking("https://shop.example/api", twin_of(wallet("shop")), 5000);
    assert_eq!(
        scout.is_told(&twin),
        "refuse payee_lookalike pay_to_changed"
    );
    let mut redirected = at("elsewhere.example/api", "thief", 5000);
    redirected["redirected_from"] = json!("https://shop.example/api");
    assert_eq!(scout.is_told(&redirected), CHANGED);

    let moved = at("shop.example/api", "new wallet", 200_000);
    let asked = scout.decide(&moved);
    assert_eq!(outcome(&asked), "ask pay_to_changed price_rose");
    assert_eq!(scout.report(&asked, "allowed"), 200);
    assert_eq!(scout.is_told(&moved), "pay");
    let dearer = at("shop.example/api", "new wallet", 200_001);
    assert_eq!(scout.is_told(&dearer), "ask price_rose");
    assert_eq!(scout.is_told(&swapped), CHANGED);
}

#[test]
fn each_method_and_tool_at_a_url_has_its_own_price_and_payee() {
    let (server, _shop) = open("{}");
    let scout = holder(&server, "scout");
    let request = |method: &str, place, payee, units| {
        let mut request = at(place, payee, units);
        request["method"] = json!(method);
        request
    };
    for (method, place, units, expected) in [
        ("POST", "shop.example/api", 500_000, "pay"),
        ("GET", "shop.example/api", 1000, "pay"),
        ("POST", "shop.example/api", 500_000, "pay"),
        ("GET", "shop.example/api", 500_000, "ask price_rose"),
        ("POST", "shop.example/mcp#search", 1000, "pay"),
        ("POST", "shop.example/mcp#render", 500_000, "pay"),
        ("POST", "shop.example/mcp#search", 500_000, "ask price_rose"),
    ] {
        let told = scout.is_told(&request(method, place, "shop", units));
        assert_eq!(told, expected, "{method} {place} {units}");
    }
    // A redirect can change the method, so every method's history applies.
    let mut redirected = request("POST", "elsewhere.example/api", "shop", 500_000);
    redirected["redirected_from"] = json!("https://shop.example/api");
    assert_eq!(scout.is_told(&redirected), "ask price_rose");

    // Two steady payees that are paid in turn are not one payee that rotates.
    let pay = |method, payee| request(method, "two.example/api", payee, 1000);
    assert_eq!(scout.is_told(&pay("GET", "reader")), "pay");
    let asked = scout.decide(&pay("POST", "writer"));
    assert_eq!(scout.report(&asked, "allowed"), 200);
    for _ in 0..2 {
        assert_eq!(scout.is_told(&pay("GET", "reader")), "pay");
        assert_eq!(scout.is_told(&pay("POST", "writer")), "pay");
    }
    assert_eq!(scout.is_told(&pay("GET", "thief")), CHANGED);
}

#[test]
fn a_payment_that_was_not_signed_teaches_nothing() {
    let (server, _shop) = open("{}");
    let scout = holder(&server, "scout");
    let first = scout.decide(&at("shop.example/api", "first", 100));
    assert_eq!(scout.report(&first, "unsigned"), 200);
    assert_eq!(
        scout.is_told(&at("shop.example/api", "second", 9000)),
        "pay"
    );
}

#[test]
fn rotating_payees_and_hosts_of_many_sellers_are_asked_about_once() {
    let (server, _shop) = open("{}");
    let scout = holder(&server, "scout");
    let asks = |request: &dyn Fn(u64) -> Value| {
        let is_asked = |turn: &u64| scout.is_told(&request(*turn)) != "pay";
        Vec::from_iter((0..24).filter(is_asked))
    };
    let rotating = |turn| at("rotating.example/api", &format!("invoice {turn}"), 5000);
    assert_eq!(asks(&rotating), [1]);
    let market = |turn: u64| {
        let seller = turn % 6;
        let units = if seller == 4 { 900_000 } else { 5000 };
        at(
            &format!("market.example/{seller}"),
            &format!("seller {seller}"),
            units,
        )
    };
    assert_eq!(asks(&market), [1]);
    // There, each path still has its own payee.
    assert_eq!(
        scout.is_told(&at("market.example/2", "seller 3", 5000)),
        CHANGED
    );
}

#[test]
fn three_failed_calls_in_a_row_are_asked_about_until_one_is_delivered() {
    let (server, _shop) = open("{}");
    let (scout, request) = (
        holder(&server, "scout"),
        at("shop.example/api", "shop", 5000),
    );
    for ended in [
        "failed",
        "failed",
        "delivered",
        "failed",
        "signed",
        "failed",
        "failed",
    ] {
        let answer = scout.decide(&request);
        assert_eq!(
            (&*outcome(&answer), scout.report(&answer, ended)),
            ("pay", 200)
        );
    }
    assert_eq!(holder(&server, "other").is_told(&request), "pay");
    assert_eq!(scout.is_told(&at("other.example/api", "shop", 5000)), "pay");
    for ended in ["failed", "delivered"] {
        let answer = scout.decide(&at("shop.example/other", "shop", 5000));
        assert_eq!(outcome(&answer), "ask host_not_delivering");
        assert_eq!(
            [
                scout.report(&answer, "allowed"),
                scout.report(&answer, ended)
            ],
            [200; 2]
        );
    }
    assert_eq!(scout.is_told(&request), "pay");
}
