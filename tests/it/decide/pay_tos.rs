//! A payTo that changes, and one that stands beside another.

use std::sync::atomic::{AtomicU32, Ordering};

use alloy::primitives::Address;
use coldread::sim::web::{Page, seller};
use coldread::sim::{Chain, Transfer, wallet};
use serde_json::{Value, json};

use super::{Market, decide, gateway, on_polygon, outcome, request, terms_with, twin_of};
use crate::harness::eventually;
use crate::harness::shop::{PLACE, Shop, URL};
use crate::model::assert_has;
use crate::pages::visit;

/// The amber and red signals, each as its id and text.
fn warnings(answer: &Value) -> Vec<String> {
    let signals = answer["report"]["signals"].as_array().unwrap().iter();
    let bad = signals.filter(|signal| signal["severity"] == "amber" || signal["severity"] == "red");
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    bad.map(|signal| format!("{} {}", text(&signal["id"]), text(&signal["text"])))
        .collect()
}

fn ids(answer: &Value) -> String {
    Vec::from_iter(
        warnings(answer)
            .iter()
            .map(|warning| warning[..4].to_owned()),
    )
    .join(" ")
}

#[test]
fn a_swap_is_asked_about_and_amber_even_once_it_has_been_checked() {
    let shop = Shop::open("");
    shop.install.sync();
    let server = shop.install.serve();
    let (own, thief) = (wallet("shop"), wallet("thief"));
    let at = |url: &str, pay_to| {
        let mut request = request(pay_to);
        request["url"] = url.into();
        outcome(&decide(&server, &request))
    };
    // A caller's word is no sighting.
    assert_eq!([at(URL, thief), at(URL, own)], ["pay", "pay"]);

    assert_eq!(ids(&shop.save_report()), "");
    assert_eq!(at(URL, own), "pay");
    assert_eq!(at("https://shop.example/other", thief), "pay");
    for url in [
        URL,
        "https://SHOP.example:443/api/#x",
        "https://shop.example/api?q=1",
    ] {
        assert_eq!(at(url, thief), "ask pay_to_changed", "{url}");
    }
    assert_eq!(
        at(URL, twin_of(own)),
        "refuse payee_lookalike pay_to_changed"
    );

    shop.sell(&seller::terms(URL, thief));
    for _ in 0..2 {
        let report = shop.save_report();
        let said = format!("from {own:#x} to {thief:#x}");
        assert!(ids(&report) == "E006" && warnings(&report)[0].contains(&said));
        assert_eq!(at(URL, thief), "ask pay_to_changed");
    }
}

#[test]
fn a_rotating_pay_to_is_no_swap_and_a_tenfold_price_is_amber() {
    let shop = Shop::open("");
    shop.install.sync();
    for (amount, expected) in [("10000", ""), ("100000", ""), ("100001", "E007")] {
        shop.sell(&terms_with(wallet("shop"), &[json!({"amount": amount})]));
        let report = shop.save_report();
        assert_eq!(ids(&report), expected);
        assert!(
            warnings(&report)
                .iter()
                .all(|text| text.contains("from 10000 to 100001"))
        );
    }

    let served = AtomicU32::new(0);
    shop.web.handle(PLACE, move |_| {
        let fresh = wallet(&served.fetch_add(1, Ordering::Relaxed).to_string());
        Page::payment_required(&seller::terms(URL, fresh))
    });
    assert_eq!(ids(&shop.save_report()), "");
    shop.write("request.json", request(wallet("fresh")).to_string());
    assert_eq!(
        outcome(&shop.install.json(&["decide", "request.json"])),
        "pay"
    );
}

#[test]
fn each_pay_to_stands_alone() {
    let [honest, unpaid, left, right] = ["honest", "unpaid", "left", "right"].map(wallet);
    let market = Market::open("", |chain| {
        for number in 0..30 {
            let puppet = wallet(&format!("left's puppet {number}"));
            chain.put(chain.head() - 9, &[Transfer::plain(left, puppet, 50_000)]);
            chain.put(
                chain.head() - 8,
                &[Transfer::authorized(puppet, right, 50_000)],
            );
        }
    });
    let (shop, server) = (&market.shop, market.install().serve());
    // Each case has a URL of its own, so that none is a change of another.
    let check = |name: &str, pay_tos: [Address; 2], expected: Option<Address>| {
        let terms = terms_with(honest, &pay_tos.map(|pay_to| json!({"payTo": pay_to})));
        let page = Page::payment_required(&terms);
        shop.web.serve(&format!("shop.example/{name}"), page);
        let url = format!("https://shop.example/{name}");
        server
            .post("/v1/check", &json!({"url": url, "pay_to": expected}))
            .json
    };

    let decoy = check("decoy", [unpaid, honest], None);
    assert_eq!(ids(&decoy), "P017");
    assert_has(
        &decoy["report"]["parts"]["pay_tos"],
        json!([
            {"address": unpaid, "demand": {"verdict": "no_payments", "customers": 0}},
            {"address": honest, "demand": {"verdict": "outside_demand", "customers": 10}},
        ]),
    );
    let path = format!("/report/{}", decoy["digest"]["hex"].as_str().unwrap());
    let of_each_payee = ["<small>0 customers on Base", "<small>10 customers on Base"];
    visit(&server, &path).assert_shows(200, &of_each_payee);
    shop.write("report.json", decoy.to_string());
    let verified = shop.install.run(&["verify", "report.json", "--recompute"]);
    assert!(
        verified.code == 0 && verified.stdout.contains("\"match\""),
        "{verified:?}"
    );

    assert_eq!(ids(&check("spare", [honest, unpaid], None)), "");
    assert_eq!(ids(&check("spare", [honest, unpaid], Some(honest))), "E008");
    let hidden = check("hidden", [honest, wallet("ring")], None);
    assert!(warnings(&hidden)[0].starts_with(&format!("P010 {:#x}", wallet("ring"))));
    let pair = check("pair", [right, left], None);
    assert!(warnings(&pair)[0].starts_with("P010 All payTos together"));
}

#[test]
fn a_report_warns_of_a_ring_however_its_address_is_paid() {
    let market = Market::open("", |_| {});
    let (shop, server) = (&market.shop, market.install().serve());
    let (honest, ring) = (wallet("honest"), wallet("ring"));
    let check = |name: &str, pay_to, entries: &[Value]| {
        let page = Page::payment_required(&terms_with(pay_to, entries));
        shop.web.serve(&format!("{PLACE}/{name}"), page);
        let request = json!({"url": format!("{URL}/{name}")});
        server.post("/v1/check", &request).json
    };
    for (name, pay_to, entries) in [
        ("polygon", ring, vec![on_polygon(ring)]),
        ("beside", honest, vec![json!({}), on_polygon(ring)]),
        ("gateway", ring, vec![gateway()]),
        ("dust", ring, vec![json!({"amount": "99"})]),
    ] {
        let answer = check(name, pay_to, &entries);
        let warning = format!("P010 {ring:#x}");
        let is_warned = warnings(&answer)
            .iter()
            .any(|own| own.starts_with(&warning));
        assert!(is_warned, "{name}: {:?}", warnings(&answer));
        assert_eq!(answer["report"]["overall"], "attention", "{name}");

        let path = format!("/report/{}", answer["digest"]["hex"].as_str().unwrap());
        let page = visit(&server, &path);
        page.assert_shows(200, &["Self-dealt", "of backing", "<dt>Backing"]);
        assert!(!page.text.contains("Not measured"), "{name}");
        assert!(!page.text.contains("Cannot be measured"), "{name}");

        shop.write("report.json", answer.to_string());
        let verified = shop.install.run(&["verify", "report.json", "--recompute"]);
        assert!(verified.stdout.contains("\"match\""), "{verified:?}");
    }
    let listing = "/directory/endpoint?url=https://shop.example/api/polygon";
    let badge = format!("/badge/{ring:#x}.svg");
    eventually(|| match visit(&server, listing).text {
        page if page.contains("Self-dealt") && page.contains(&badge) => Ok(()),
        page => Err(page),
    });
    let drawn = String::from_utf8(server.get(&badge).bytes).unwrap();
    assert!(drawn.contains("data-verdict=\"self_dealt\""));

    let borrowed = check("honest", honest, &[on_polygon(honest)]);
    assert_eq!(ids(&borrowed), "");
    assert!(borrowed["report"]["parts"].get("other_pay_tos").is_none());
}

#[test]
fn a_pay_to_on_another_chain_is_not_cleared_by_an_empty_index() {
    let shop = Shop::open("");
    shop.sell(&terms_with(wallet("ring"), &[on_polygon(wallet("ring"))]));
    assert_eq!(ids(&shop.save_report()), "P015");
}

fn priced(payee: &str, amount: &str) -> Value {
    terms_with(wallet(payee), &[json!({"amount": amount})])
}

#[test]
fn each_method_at_a_url_is_compared_with_itself() {
    let shop = Shop::open("api.checks_per_minute = 0");
    shop.install.sync();
    let server = shop.install.serve();
    let sell = |get: Value, post: Value| {
        shop.web.handle(PLACE, move |request| {
            Page::payment_required(if request.method == "GET" { &get } else { &post })
        });
    };
    let check = |method| server.post("/v1/check", &json!({"url": URL, "method": method}));
    let at = |method: Option<&str>, terms: Value| {
        let request = json!({"url": URL, "method": method, "payment_required": terms});
        outcome(&decide(&server, &request))
    };
    let (reading, writing) = (priced("reads", "5000"), priced("writes", "500000"));
    sell(reading.clone(), writing.clone());
    for checked in ["auto", "POST", "GET"] {
        // Only the lint has something to say, when it sees both sets of terms at once.
        let warning = if checked == "auto" { "E002" } else { "" };
        assert_eq!(ids(&check(checked).json), warning);
        for (method, terms, expected) in [
            (None, &reading, "pay"),
            (None, &writing, "pay"),
            (Some("GET"), &reading, "pay"),
            (Some("post"), &writing, "pay"),
            (Some("GET"), &writing, "ask pay_to_changed price_rose"),
            (None, &priced("reads", "500000"), "ask price_rose"),
            (None, &priced("thief", "5000"), "ask pay_to_changed"),
            (Some("PUT"), &priced("other", "5000"), "pay"),
        ] {
            let mut words = Vec::from_iter(at(method, terms.clone()).split(' ').map(String::from));
            words.sort();
            assert_eq!(words.join(" "), expected, "{method:?} after {checked}");
        }
    }
    let twin = seller::terms(URL, twin_of(wallet("reads")));
    assert_eq!(at(Some("PUT"), twin), "refuse payee_lookalike");

    // A rise is still one after it has been checked, though another method costs as much.
    let dearer = priced("reads", "500000");
    sell(dearer.clone(), writing);
    check("auto");
    assert_eq!(at(None, dearer), "ask price_rose");

    let request = json!({"url": URL, "method": "G T", "payment_required": reading});
    assert_eq!(server.post("/v1/decide", &request).status, 400);
}

#[test]
fn each_mcp_tool_at_a_url_is_compared_with_itself() {
    let shop = Shop::open("api.checks_per_minute = 0");
    shop.install.sync();
    let server = shop.install.serve();
    let (cheap, dear) = (priced("shop", "5000"), priced("partner", "500000"));
    for (tool, terms) in [("look up", &cheap), ("render", &dear)] {
        shop.sell(terms);
        let call =
            json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}});
        let request = json!({"url": URL, "method": "POST", "body": call});
        assert_eq!(ids(&server.post("/v1/check", &request).json), "");
    }
    for (fragment, terms, expected) in [
        ("#look%20up", &cheap, "pay"),
        ("#render", &dear, "pay"),
        ("#unchecked", &priced("another", "900000"), "pay"),
        ("", &cheap, "pay"),
        ("", &dear, "pay"),
        ("#look%20up", &priced("shop", "500000"), "ask price_rose"),
        ("#render", &cheap, "ask pay_to_changed"),
        ("", &priced("thief", "5000"), "ask pay_to_changed"),
    ] {
        let request = json!({"url": format!("{URL}{fragment}"), "payment_required": terms});
        assert_eq!(outcome(&decide(&server, &request)), expected, "{fragment}");
    }
}
