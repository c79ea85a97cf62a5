//! A warning about one payee, URL or price holds whichever entry is paid.

use alloy::primitives::Address;
use coldread::sim::schemes::{self, Channel, Escrowed};
use coldread::sim::web::seller;
use coldread::sim::{Chain, wallet};
use serde_json::{Value, json};

use super::{
    Market, channel, decide, gateway, on_polygon, on_solana, outcome, request, terms_with, twin_of,
};
use crate::harness::shop::{Shop, URL};
use crate::model::assert_has;

fn offering(entries: &[Value]) -> Value {
    json!({"url": URL, "payment_required": terms_with(wallet("honest"), entries)})
}

fn paying(pay_to: Address) -> Value {
    json!({"payTo": pay_to})
}

#[test]
fn a_ring_in_any_entry_is_asked_about_on_every_network() {
    let [ring, fresh] = ["ring", "fresh"].map(wallet);
    let market = Market::open("", |_| {});
    let server = market.install().serve();
    let mistyped = format!("0x{}A", &format!("{ring:x}")[..39]);
    assert_eq!(
        outcome(&decide(&server, &offering(&[json!({"payTo": mistyped})]))),
        "refuse invalid_payee"
    );
    for entries in [
        vec![paying(ring), on_polygon(ring)],
        vec![on_polygon(ring)],
        vec![paying(ring), paying(fresh)],
        vec![paying(fresh), on_polygon(ring)],
        vec![on_solana(), json!({"payTo": ring, "scheme": "novel"})],
        vec![json!({}), json!({"payTo": ring, "network": "eip155:777"})],
    ] {
        let mut request = offering(&entries);
        for chosen in [json!(null), json!(0)] {
            request["accept_index"] = chosen;
            let answer = decide(&server, &request);
            assert_eq!(outcome(&answer), "ask payee_self_dealt", "{request}");
            assert!(
                answer["reasons"]
                    .to_string()
                    .contains(&format!("{ring:#x}"))
            );
        }
    }

    let many = Vec::from_iter((0..17).map(|number| paying(wallet(&number.to_string()))));
    assert_eq!(outcome(&decide(&server, &offering(&many[..16]))), "pay");
    let mut too_many = offering(&many);
    too_many["policy"] = json!({"whenUnread": "pay"});
    assert_eq!(outcome(&decide(&server, &too_many)), "ask payee_unread");

    let mut blocked = offering(&[json!({}), on_polygon(fresh)]);
    blocked["policy"] = json!({"blockedPayTo": [fresh]});
    assert_eq!(outcome(&decide(&server, &blocked)), "refuse payee_blocked");

    let mut payment = terms_with(ring, &[json!({"network": "base-sepolia", "asset": "USDC"})]);
    let request = json!({"payment": payment["accepts"][0].take(), "resource": URL});
    let at_the_gate = server.post("/preflight", &request).json;
    assert!(
        at_the_gate["reasons"]
            .to_string()
            .contains("payee_self_dealt")
    );
}

#[test]
fn the_entry_that_the_client_chose_is_the_one_that_is_judged() {
    let market = Market::open("", |_| {});
    let server = market.install().serve();
    let mut request = offering(&[json!({"amount": "900000"}), json!({}), on_solana()]);
    request["from"] = json!(wallet("buyer"));
    request["policy"] = json!({"maxAmountUsd": 0.5});
    for (chosen, expected) in [
        (json!(null), json!({"decision": "pay", "accept_index": 1})),
        (json!(0), json!({"decision": "refuse", "units": "900000"})),
        (json!(2), json!({"decision": "pay", "accept_index": 2})),
    ] {
        request["accept_index"] = chosen;
        assert_has(&decide(&server, &request), expected);
    }
    request["accept_index"] = json!(3);
    let refused = server.post("/v1/decide", &request);
    assert!(refused.status == 400 && refused.json.to_string().contains("accept_index"));
}

#[test]
#[rustfmt::skip]
fn a_channel_is_judged_by_its_deposit() {
    let market = Market::open("", |_| {});
    let server = market.install().serve();
    let (ask, refuse) = ("ask deposit_over_policy", "refuse deposit_over_policy");
    for (asked, signed, policy, deposit, expected) in [
        (json!(null), None, json!({}), "5000", "pay"),
        (json!("999"), None, json!({}), "5000", "pay"),
        (json!("1000000"), None, json!({}), "1000000", "pay"),
        (json!("1000001"), None, json!({}), "1000001", ask),
        (json!("5000000000"), None, json!({"maxAmountUsd": 5000}), "5000000000", ask),
        (json!("100000"), None, json!({"maxAmountUsd": 0.01}), "100000", "pay"),
        (json!("100001"), None, json!({"maxAmountUsd": 0.01}), "100001", ask),
        (json!("2000000"), None, json!({"maxDepositUsd": 2}), "2000000", "pay"),
        (json!("2000001"), None, json!({"maxDepositUsd": 2}), "2000001", refuse),
        (json!("5000000000"), Some("0"), json!({}), "0", "pay"),
        (json!(null), Some("3000000"), json!({}), "3000000", ask),
        (json!("900000"), None, json!({"maxDailyUsd": 0.5}), "900000", "refuse daily_limit_exceeded"),
    ] {
        let mut request = offering(&[channel(asked)]);
        request["from"] = json!(wallet("buyer"));
        request["policy"] = policy;
        request["accept_index"] = json!(0);
        request["deposit_units"] = json!(signed);
        let answer = decide(&server, &request);
        assert_eq!(outcome(&answer), expected, "{request}");
        assert_eq!(answer["deposit_units"], deposit, "{request}");
    }

    let greedy = terms_with(wallet("honest"), &[channel(json!("5000000000"))]);
    market.shop.sell(&greedy);
    let lint = market.shop.save_report()["report"]["parts"]["endpoint"].take();
    assert_has(&lint["findings"][0], json!({"id": "X215", "severity": "warn"}));
}

#[test]
fn a_settled_deposit_counts_in_the_day_once_and_its_claims_do_not() {
    let (buyer, shop) = (wallet("buyer"), wallet("shop"));
    let market = Market::open("", |chain| {
        let (old, new) = (
            Channel::new(buyer, shop),
            Channel::new(buyer, shop).salted(1),
        );
        chain.put_logs(chain.head() - 300, &old.open(5_000_000));
        chain.put_logs(chain.head() - 60, &old.claim(700_000));
        chain.put_logs(chain.head() - 50, &new.open(200_000));
        chain.put_logs(chain.head() - 45, &new.deposit(100_000));
        chain.put_logs(chain.head() - 40, &new.claim(50_000));
        chain.put_logs(
            chain.head() - 20,
            &Escrowed::new(buyer, shop, 1).charge(4000),
        );
    });
    let mut request = request(shop);
    request["from"] = json!(buyer);
    request["policy"] = json!({"maxDailyUsd": 1});
    // It signed the last 0.1 USDC after this block, and the index has it already.
    request["signed_units"] = json!("100000");
    request["signed_after_block"] = json!(1950);
    assert_has(
        &decide(&market.install().serve(), &request),
        json!({"decision": "pay", "spent": {"units": "304000"}, "counted_units": "10000"}),
    );
}

#[test]
fn a_lookalike_of_a_seller_paid_through_a_contract_is_refused() {
    let buyer = wallet("buyer");
    let [routed, escrowed, claimed] = ["routed", "escrowed", "claimed"].map(wallet);
    let market = Market::open("", |chain| {
        let through_router = schemes::routed(buyer, &[wallet("router")], routed, 9000, 1000);
        let channel = Channel::new(buyer, claimed);
        chain.put_logs(chain.head() - 90, &through_router);
        chain.put_logs(
            chain.head() - 80,
            &Escrowed::new(buyer, escrowed, 1).charge(9000),
        );
        chain.put_logs(chain.head() - 70, &channel.open(50_000));
        chain.put_logs(chain.head() - 60, &channel.claim(9000));
    });
    let server = market.install().serve();
    for seller in [routed, escrowed, claimed] {
        for (entries, expected) in [
            (vec![paying(seller)], "pay"),
            (vec![paying(twin_of(seller))], "refuse payee_lookalike"),
            (
                vec![json!({}), on_polygon(twin_of(seller))],
                "refuse payee_lookalike",
            ),
        ] {
            let mut request = offering(&entries);
            request["from"] = json!(buyer);
            assert_eq!(outcome(&decide(&server, &request)), expected, "{request}");
        }
    }
}

#[test]
fn a_price_over_ten_times_the_checked_one_is_asked_about() {
    let shop = Shop::open("");
    shop.install.sync();
    let (own, server) = (wallet("shop"), shop.install.serve());
    let at = |amount: &str| json!({"amount": amount});
    let judge = |entries: &[Value]| {
        let request = json!({"url": URL, "payment_required": terms_with(own, entries)});
        outcome(&decide(&server, &request))
    };
    assert_eq!(judge(&[at("950000")]), "pay");

    shop.sell(&terms_with(own, &[at("5000")]));
    shop.save_report();
    let mut moved = on_polygon(own);
    moved["amount"] = json!("950000");
    assert_eq!(judge(&[at("50000")]), "pay");
    assert_eq!(judge(&[at("50001")]), "ask price_rose");
    assert_eq!(judge(&[moved]), "ask price_rose");

    // Checking the URL again does not make the new price the known one.
    shop.sell(&terms_with(own, &[at("950000")]));
    shop.save_report();
    assert_eq!(judge(&[at("950000")]), "ask price_rose");
}

#[test]
#[rustfmt::skip]
fn both_urls_of_a_redirect_are_judged() {
    let shop = Shop::open("");
    shop.install.sync();
    shop.save_report();
    let (own, thief, server) = (wallet("shop"), wallet("thief"), shop.install.serve());
    let (other, plain) = ("https://other.example/api", "http://other.example/api");
    for (first, last, pay_to, policy, expected) in [
        (Some(URL), other, own, json!({}), "pay"),
        (Some(URL), other, thief, json!({}), "ask pay_to_changed"),
        (None, other, thief, json!({}), "pay"),
        (None, plain, own, json!({}), "ask non_https_resource"),
        (Some(plain), URL, own, json!({}), "ask non_https_resource"),
        (None, "http://127.0.0.1:9/api", own, json!({}), "pay"),
        (None, "http://localhost/api", own, json!({}), "pay"),
        (None, "http://localhost.example/api", own, json!({}), "ask non_https_resource"),
        (Some(URL), other, own, json!({"allowedHosts": ["*.example"]}), "pay"),
        (Some(URL), other, own, json!({"allowedHosts": ["Shop.Example"]}), "refuse host_not_allowed"),
        (Some(other), URL, own, json!({"allowedHosts": ["shop.example"]}), "refuse host_not_allowed"),
        (None, "https://notshop.example/", own, json!({"allowedHosts": ["*.shop.example"]}), "refuse host_not_allowed"),
        (None, "https://OTHER.example./", own, json!({"blockedHosts": ["other.example"]}), "refuse host_blocked"),
    ] {
        let terms = seller::terms(URL, pay_to);
        let request = json!({"url": last, "redirected_from": first, "payment_required": terms, "policy": policy});
        assert_eq!(outcome(&decide(&server, &request)), expected, "{request}");
    }

    let testnet = json!({
        "network": "eip155:84532", "asset": "0x036CbD53842c5426634e7929541eC2318f3dCF7e",
        "extra": {"name": "USDC", "version": "2"},
    });
    let request = json!({"url": URL, "payment_required": terms_with(own, &[testnet])});
    assert_has(&decide(&server, &request), json!({"decision": "pay", "notes": [{"code": "testnet"}]}));
}

#[test]
fn the_operators_contracts_say_what_can_be_paid_and_seen() {
    let (escrow, gateway_wallet) = (wallet("own escrow"), wallet("own gateway"));
    let through_escrow = json!({"scheme": "auth-capture", "extra": {
        "name": "USD Coin", "version": "2", "authCaptureEscrow": escrow,
        "captureAuthorizer": wallet("operator"), "feeRecipient": wallet("operator"),
        "captureDeadline": 1, "refundDeadline": 1, "minFeeBps": 0, "maxFeeBps": 0,
    }});
    let mut through_gateway = gateway();
    through_gateway["extra"]["verifyingContract"] = json!(gateway_wallet);
    let own = format!(
        "contracts.auth_capture = ['{escrow}']\ncontracts.gateway_wallet = ['{gateway_wallet}']"
    );
    for (settings, by_escrow, by_gateway, verdict) in [
        ("", "refuse unpayable", "ask domain_mismatch", json!(null)),
        (&own, "pay", "pay", json!("outside_demand")),
    ] {
        let market = Market::open(settings, |_| {});
        let server = market.install().serve();
        let request = offering(std::slice::from_ref(&through_escrow));
        let answer = decide(&server, &request);
        assert_eq!(outcome(&answer), by_escrow);
        assert_eq!(answer["seller"]["verdict"], verdict);
        let answer = decide(&server, &offering(std::slice::from_ref(&through_gateway)));
        assert_eq!(outcome(&answer), by_gateway);

        market.shop.sell(&request["payment_required"]);
        let report = market.shop.save_report();
        assert_eq!(report["report"]["parts"]["demand"]["verdict"], verdict);
    }
}
