//! `maxDailyUsd`, in a decision and at the gate.

use coldread::sim::{Chain, Transfer, schemes, wallet};
use serde_json::json;

use super::{Market, decide, outcome, request};
use crate::harness::shop::URL;

#[test]
fn a_budget_counts_the_last_day_and_what_is_in_flight_once() {
    let (buyer, shop) = (wallet("buyer"), wallet("shop"));
    let market = Market::open("", |chain| {
        for (blocks_ago, units) in [(200, 5_000_000), (100, 10_000), (5, 10_000)] {
            let payment = Transfer::authorized(buyer, shop, units);
            chain.put(chain.head() - blocks_ago, &[payment]);
        }
        let routed = schemes::routed(buyer, &[wallet("router")], shop, 9000, 1000);
        chain.put_logs(chain.head() - 90, &routed);
        chain.put_logs(chain.head() - 80, &schemes::upto(buyer, shop, 10_000));
        chain.put(
            chain.head() - 70,
            &[Transfer::plain(buyer, wallet("friend"), 900_000)],
        );
    });
    let server = market.install().serve();
    let over = "refuse daily_limit_exceeded";
    for (cap, signed, after_block, spent, expected) in [
        (0.05, None, None, "40000", "pay"),
        (0.049999, None, None, "40000", over),
        (0.05, Some("10000"), None, "50000", over),
        (0.05, Some("10000"), Some(1990), "40000", "pay"),
        (0.05, Some("10000"), Some(1995), "50000", over),
        (0.06, Some("20000"), Some(1990), "50000", "pay"),
        (0.06, Some("20000"), Some(u64::MAX), "60000", over),
    ] {
        let mut request = request(shop);
        request["from"] = json!(buyer);
        request["policy"] = json!({"maxDailyUsd": cap, "require": ["maxDailyUsd"]});
        request["signed_units"] = json!(signed);
        request["signed_after_block"] = json!(after_block);
        let answer = decide(&server, &request);
        assert_eq!(outcome(&answer), expected, "{request}");
        assert_eq!(answer["spent"], json!({"units": spent, "block": 2000}));
    }

    let mut nameless = request(shop);
    nameless["policy"] = json!({"maxDailyUsd": 1});
    assert_eq!(
        outcome(&decide(&server, &nameless)),
        "ask limit_not_applied"
    );

    let mut payment = request(shop)["payment_required"]["accepts"][0].take();
    payment["resource"] = URL.into();
    for (from, policy, code) in [
        (
            Some(buyer),
            json!({"maxDailyUsd": 0.04}),
            "daily_limit_exceeded",
        ),
        (None, json!({"maxDailyUsd": 1}), "limit_not_applied"),
        (None, json!({"minCustomers": 2}), "too_few_customers"),
    ] {
        let request = json!({"from": from, "payment": payment, "policy": policy});
        let answer = server.post("/preflight", &request).json;
        assert!(answer["reasons"].to_string().contains(code), "{answer}");
    }
}

#[test]
fn a_budget_is_unchecked_for_a_buyer_whose_channel_cannot_be_identified() {
    let (subscriber, shop) = (wallet("subscriber"), wallet("honest"));
    let market = Market::open("", |chain| {
        let channel = schemes::Channel::new(subscriber, shop);
        chain.put_logs(chain.head() - 200, &channel.deposit(4_000_000));
        chain.put_logs(chain.head() - 5, &channel.claim(4_000_000));
    });
    let server = market.install().serve();
    for (buyer, expected) in [
        (subscriber, "ask limit_not_applied"),
        (wallet("customer 0"), "pay"),
    ] {
        let mut request = request(shop);
        request["from"] = json!(buyer);
        request["policy"] = json!({"maxDailyUsd": 10});
        let answer = decide(&server, &request);
        assert_eq!(outcome(&answer), expected, "{answer}");
        let is_unchecked = answer["unchecked"].to_string().contains("maxDailyUsd");
        assert_eq!(is_unchecked, buyer == subscriber, "{answer}");
    }
}
