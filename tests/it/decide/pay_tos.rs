//! A payTo that changes, and one that stands beside another.

use std::sync::atomic::{AtomicU32, Ordering};

use alloy::primitives::Address;
use coldread::sim::web::{Page, seller};
use coldread::sim::{Chain, Transfer, wallet};
use serde_json::{Value, json};

use super::{Market, decide, outcome, request, terms_with, twin_of};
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
