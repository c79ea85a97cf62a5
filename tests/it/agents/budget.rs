//! One policy and one budget for each agent, whatever its requests say.

use coldread::sim::schemes::{self, Channel};
use coldread::sim::{Transfer, wallet};
use serde_json::json;

use super::{asking, holder, offering, open};
use crate::decide::{channel, on_polygon, on_solana, outcome};
use crate::harness::shop::{URL, pay_to};
use crate::model::assert_has;

const OVER: &str = "refuse daily_limit_exceeded";

#[test]
#[rustfmt::skip]
fn a_requests_policy_can_only_tighten_the_agents() {
    let (server, _shop) = open("{ maxAmountUsd = 2, allowedHosts = ['*.example'] }");
    let (scout, other) = (holder(&server, "scout"), holder(&server, "other"));
    let at = |host: &str, units| asking(&format!("https://{host}/"), pay_to(), units);
    let deposit = offering(pay_to(), channel(json!("3000000")));
    for (agent, mut request, policy, expected) in [
        (scout, at("a.example", 2_000_000), json!({}), "pay"),
        (scout, at("b.example", 2_000_001), json!({"maxAmountUsd": 9}), "refuse amount_over_policy"),
        (scout, at("c.example", 10_000), json!({"maxAmountUsd": 0.001}), "refuse amount_over_policy"),
        (scout, at("d.test", 10_000), json!({"allowedHosts": ["d.test"]}), "refuse host_not_allowed"),
        (scout, at("e.example", 10_000), json!({"blockedHosts": ["e.example"]}), "refuse host_blocked"),
        (scout, at("f.example", 10_000), json!({"maxDailyUsd": 2}), OVER),
        (scout, deposit, json!({"maxDepositUsd": 9}), "ask deposit_over_policy"),
        (other, at("g.example", 2_000_000), json!({"maxAmountUsd": 9}), "ask large_amount"),
    ] {
        request["policy"] = policy;
        assert_eq!(agent.is_told(&request), expected, "{request}");
    }
}

#[test]
fn holds_from_many_callers_on_many_networks_stay_within_the_budget_through_a_kill() {
    let (server, shop) = open("{ maxDailyUsd = 0.25 }");
    let requests = [json!({}), on_polygon(pay_to()), on_solana()].map(|entry| {
        let mut request = offering(pay_to(), entry.clone());
        request["url"] = format!("https://{}.example/", entry.to_string().len()).into();
        request["signed_units"] = "0".into();
        request
    });
    let paid_of = |server: &crate::harness::Server, each: usize| -> usize {
        let pay = |turn: usize| holder(server, "scout").is_told(&requests[turn % 3]) == "pay";
        std::thread::scope(|threads| {
            let callers =
                [(); 4].map(|()| threads.spawn(|| (0..each).filter(|&turn| pay(turn)).count()));
            callers
                .into_iter()
                .map(|caller| caller.join().unwrap())
                .sum()
        })
    };
    assert_eq!(paid_of(&server, 3), 12);
    // Dropping the server kills it.
    drop(server);
    let server = shop.install.serve();
    assert_eq!(paid_of(&server, 9), 13);
    assert_has(
        &holder(&server, "scout").decide(&requests[0]),
        json!({"decision": "refuse", "spent": {"units": "250000"}}),
    );
    assert_eq!(holder(&server, "other").is_told(&requests[0]), "pay");
}

#[test]
fn only_a_payment_that_was_never_signed_gives_its_hold_back() {
    let (server, _shop) = open("{ maxDailyUsd = 1.5 }");
    let (scout, dollar) = (holder(&server, "scout"), asking(URL, pay_to(), 1_000_000));
    let first = scout.decide(&dollar);
    assert_eq!(scout.is_told(&dollar), OVER);
    assert_eq!(holder(&server, "other").report(&first, "unsigned"), 404);
    assert_eq!(holder(&server, "sesame").report(&first, "unsigned"), 401);
    assert_eq!(scout.report(&first, "paid"), 400);
    assert_eq!(scout.report(&first, "unsigned"), 200);

    let mut again = dollar.clone();
    again["replaces"] = scout.decide(&dollar)["id"].take();
    let last = scout.decide(&again);
    assert_eq!(outcome(&last), "pay");
    for (reported, status) in [
        ("signed", 200),
        ("unsigned", 409),
        ("failed", 200),
        ("signed", 200),
    ] {
        assert_eq!(scout.report(&last, reported), status, "{reported}");
    }
    again["replaces"] = last["id"].clone();
    assert_eq!(scout.is_told(&again), OVER);
    let outcomes = Vec::from_iter(
        scout
            .rows("")
            .into_iter()
            .map(|mut row| row["outcome"].take()),
    );
    assert_eq!(
        json!(outcomes),
        json!(["unsigned", null, "unsigned", "failed", null])
    );
}

#[test]
fn an_ask_takes_its_hold_when_a_person_allows_it() {
    let (server, _shop) = open("{ maxDailyUsd = 3 }");
    let scout = holder(&server, "scout");
    let [first, second] = ["a", "b"].map(|host| {
        scout.decide(&asking(
            &format!("https://{host}.example/"),
            pay_to(),
            2_000_000,
        ))
    });
    assert_eq!([outcome(&first), outcome(&second)], ["ask large_amount"; 2]);
    assert_eq!(scout.report(&first, "allowed"), 200);
    assert_eq!(scout.report(&first, "allowed"), 200);
    assert_eq!(scout.report(&second, "allowed"), 409);
    let refused = scout.decide(&asking(URL, pay_to(), 9_000_000));
    assert_eq!(refused["spent"]["units"], "2000000");
    assert_eq!(scout.report(&refused, "allowed"), 409);
}

#[test]
fn a_payment_that_the_index_also_sees_counts_once() {
    let (server, shop) = open("{ maxDailyUsd = 9 }");
    let [buyer, router, stranger] = ["buyer", "router", "stranger"].map(wallet);
    let spent_before = |host: &str, mut request: serde_json::Value| {
        request["url"] = format!("https://{host}.example/").into();
        request["from"] = json!(buyer);
        let answer = holder(&server, "scout").decide(&request);
        assert_eq!(outcome(&answer), "pay");
        answer["spent"]["units"].as_str().unwrap().to_owned()
    };
    spent_before("direct", asking(URL, pay_to(), 100_000));
    spent_before("routed", asking(URL, router, 20_000));
    spent_before("channel", offering(pay_to(), channel(json!("300000"))));
    spent_before("unsettled", asking(URL, wallet("slow"), 4000));

    let opened = Channel::new(buyer, pay_to());
    shop.chain.mine(&[
        &[Transfer::authorized(buyer, pay_to(), 100_000)],
        // The wallet paid this one without asking the box.
        &[Transfer::authorized(buyer, stranger, 500)],
    ]);
    let routed = schemes::routed(buyer, &[router], wallet("behind"), 19_000, 1000);
    let head = (shop.chain).mine_logs(&[&routed, &opened.open(300_000), &opened.claim(1000)]);
    server.wait_until_indexed(head);
    assert_eq!(spent_before("last", asking(URL, pay_to(), 1000)), "424500");
}
