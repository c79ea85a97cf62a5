//! What the hooks send, judge and count, with each way of using the official clients.

use coldread::sim::wallet;
use serde_json::{Value, json};

use super::buyers::{Case, HTTP_STYLES, MAIN_STYLES, WATCHED_MCP_STYLES, assert_cases, order};
use super::seller::{Seller, as_version_1, channel, on_polygon, units_of};
use crate::decide::{Market, terms_with};

const DEAD_BOX: &str = "http://127.0.0.1:1";

pub fn terms(payee: &str) -> Value {
    terms_with(wallet(payee), &[json!({})])
}

#[test]
#[ignore = "outside check: needs both x402 SDKs and the built hooks"]
fn every_http_client_is_judged_by_all_entries_and_by_the_url_that_it_asked_for() {
    let (seller, elsewhere) = (Seller::start(), Seller::start());
    let market = seller.open_market();
    // The box sees each URL name a payee of its own, so a payment judged by another URL is stopped.
    let checked = |path: &str, payee: &str, is_version_1: bool| {
        let url = seller.sell(path, terms(payee));
        if is_version_1 {
            seller.sell(path, as_version_1(&terms(payee), &url));
        }
        market.install().json(&["check", &url]);
        url
    };
    let shops = [0, 1, 2, 3].map(|n| checked(&format!("/shop{n}"), &format!("shop {n}"), n > 0));
    let [moved, hijacked, hijacked_v1, swapped] =
        ["/moved", "/hijacked", "/hijacked-v1", "/swapped"]
            .map(|path| checked(path, "honest", false));

    let thief = elsewhere.sell("/thief", terms("thief"));
    let thief_v1 = elsewhere.sell("/thief-v1", as_version_1(&terms("thief"), &shops[1]));
    seller.redirect("/moved", &elsewhere.sell("/new-home", terms("honest")));
    seller.redirect("/hijacked", &elsewhere.redirect("/hop", "/thief"));
    seller.redirect("/hijacked-v1", &thief_v1);
    seller.sell(
        "/swapped",
        as_version_1(&terms("thief"), "mcp://tool/search"),
    );
    let ring_second = terms_with(wallet("fresh"), &[json!({}), on_polygon(wallet("ring"))]);
    let ring_second = seller.sell("/ring-second", ring_second);
    // The client skips the entry that it has no scheme for, and takes the dearer of the other two.
    let prices = [
        json!({"scheme": "other", "amount": "1"}),
        json!({"amount": "90000"}),
        json!({}),
    ];
    let dear_choice = seller.sell("/dear-choice", terms_with(wallet("honest"), &prices));

    // The clients send GET, so a price that the box saw for POST does not excuse a rise.
    let by_method = seller.sell("/by-method", terms("honest"));
    market
        .install()
        .json(&["check", &by_method, "--method", "GET"]);
    let dearer = terms_with(wallet("honest"), &[json!({"amount": "200000"})]);
    seller.sell("/by-method", dearer);
    let by_post = ["check", &by_method, "--method", "POST"];
    market.install().json(&by_post);

    let server = market.install().serve();
    let mut cases = Vec::new();
    for style in HTTP_STYLES {
        let case = |fields, paid, told| Case::new(order(style, &server.url, &fields), paid, told);
        let cheap = json!({"maxAmountUsd": 0.05});
        cases.extend([
            case(json!({"rounds": [shops, shops]}), 8, ""),
            case(json!({"rounds": [[ring_second]]}), 0, "payee_self_dealt"),
            case(
                json!({"rounds": [[dear_choice]], "policy": cheap}),
                0,
                "amount_over_policy",
            ),
            case(json!({"rounds": [[by_method]]}), 0, "price_rose"),
            case(json!({"rounds": [[swapped]]}), 0, "pay_to_changed"),
            case(
                json!({"rounds": [[hijacked, moved, hijacked_v1]]}),
                1,
                "pay_to_changed",
            ),
            // Asked for directly, the thief is only a new seller.
            case(
                json!({"rounds": [[hijacked], [thief]]}),
                1,
                "pay_to_changed",
            ),
        ]);
    }
    assert_cases(&cases);
    assert_eq!(elsewhere.take_payments(&thief).len(), HTTP_STYLES.len());
    assert!(elsewhere.take_payments(&thief_v1).is_empty());
}

#[test]
#[ignore = "outside check: needs both x402 SDKs, the MCP SDKs and the built hooks"]
fn mcp_clients_pay_an_honest_tool_and_not_a_ring() {
    let (seller, market) = (Seller::start(), Market::open("", |_| {}));
    let [honest, ring] = ["honest", "ring"].map(|payee| {
        let mut terms = terms(payee);
        terms["resource"]["url"] = "mcp://tool/search".into();
        seller.sell(&format!("/mcp/{payee}"), terms)
    });
    let claims_a_host = seller.sell("/mcp/other", terms("honest"));
    let server = market.install().serve();
    let case =
        |style, fields, paid, told| Case::new(order(style, &server.url, &fields), paid, told);

    let (unwatched, watched) = (["mcp", "python-mcp-session"], WATCHED_MCP_STYLES);
    let mut cases = Vec::new();
    for style in unwatched.into_iter().chain(watched) {
        cases.push(case(
            style,
            json!({"rounds": [[honest, ring]]}),
            1,
            "payee_self_dealt",
        ));
    }
    for style in unwatched {
        cases.push(case(
            style,
            json!({"rounds": [[claims_a_host]]}),
            0,
            "cannot tell which URL",
        ));
    }
    for style in watched {
        let blocked = json!({"rounds": [[honest]], "policy": {"blockedHosts": ["127.0.0.1"]}});
        cases.push(case(style, json!({"rounds": [[claims_a_host]]}), 1, ""));
        cases.push(case(style, blocked, 0, "says refuse"));
    }
    assert_cases(&cases);
    assert_eq!(seller.take_payments(&honest).len(), 5);
}

#[test]
#[ignore = "outside check: needs both x402 SDKs and the built hooks"]
fn a_channel_is_judged_and_counted_by_the_deposit_that_is_really_signed() {
    let (seller, market) = (Seller::start(), Market::open("", |_| {}));
    let server = market.install().serve();
    let limits = json!({"maxAmountUsd": 0.01, "maxDailyUsd": 1});
    let too_large = "deposit_over_policy";
    // The seller's minDeposit, the order, its calls, the payments that the seller must get as
    // deposits (0 for a voucher), the signatures, and what the other calls must be told.
    type Row = (u64, Value, usize, &'static [u128], usize, &'static str);
    #[rustfmt::skip]
    let rows: [Row; 8] = [
        (5_000_000, json!({"policy": limits}), 4, &[], 0, too_large),
        (5_000_000, json!({"policy": limits, "box": DEAD_BOX, "fail_open": true}), 1, &[], 0, "the deposit is over"),
        // Vouchers go on after the first deposit has filled the budget, until a second is needed.
        (30_000, json!({"policy": {"maxDailyUsd": 0.03}}), 4, &[30_000, 0, 0], 4, "daily_limit_exceeded"),
        (5_000_000, json!({"policy": limits, "deposits": [20_000]}), 3, &[20_000, 0, 20_000], 5, ""),
        (30_000, json!({"policy": limits, "deposits": [900_000]}), 1, &[], 0, too_large),
        // The client's own cap lowers this deposit to 5 USDC.
        (5_000_000_000, json!({"policy": {"maxDepositUsd": 5}}), 1, &[5_000_000], 2, ""),
        // A strategy that changes its mind after the dry run is judged again.
        (30_000, json!({"policy": limits, "deposits": [20_000, 900_000]}), 1, &[], 2, too_large),
        (30_000, json!({"policy": {"maxDailyUsd": 0.05}, "deposits": [20_000, 50_000]}), 1, &[50_000], 2, ""),
    ];
    let (mut cases, mut expected) = (Vec::new(), Vec::new());
    for style in MAIN_STYLES {
        for (min_deposit, mut fields, calls, deposits, signatures, told) in rows.clone() {
            let terms = terms_with(wallet("honest"), &[channel(min_deposit)]);
            let url = seller.sell(&format!("/{}", cases.len()), terms);
            fields["rounds"] = json!(vec![[&url]; calls]);
            let case = Case::new(order(style, &server.url, &fields), deposits.len(), told);
            cases.push(case.signing(signatures));
            expected.push((url, deposits));
        }
    }
    assert_cases(&cases);
    for (url, deposits) in expected {
        let sent = Vec::from_iter(seller.take_payments(&url).iter().map(units_of));
        assert_eq!(sent, deposits, "{url}");
    }
}

#[test]
#[ignore = "outside check: needs both x402 SDKs and the built hooks"]
fn another_token_takes_no_room_in_a_budget() {
    let (seller, market) = (Seller::start(), Market::open("", |_| {}));
    let cent = json!({"asset": wallet("token"), "amount": "10000000000000000"});
    let token = seller.sell("/token", terms_with(wallet("honest"), &[cent]));
    let usdc = seller.sell("/usdc", terms("honest"));
    let server = market.install().serve();
    let fields = json!({
        "rounds": [[token, usdc, usdc]],
        "policy": {"maxDailyUsd": 0.02},
        "any_asset": true,
    });
    let case = |style| Case::new(order(style, &server.url, &fields), 2, "amount_unit_unknown");
    assert_cases(&MAIN_STYLES.map(case));
    assert!(seller.take_payments(&token).is_empty());
}

#[test]
#[ignore = "outside check: needs mppx and the built hook"]
fn mppx_is_judged_by_all_entries_and_pays_no_challenge_that_cannot_be_judged() {
    let seller = Seller::start();
    let market = seller.open_market();
    let honest = seller.sell("/honest", terms("honest"));
    let ring_second = terms_with(wallet("fresh"), &[json!({}), on_polygon(wallet("ring"))]);
    let ring_second = seller.sell("/ring-second", ring_second);
    let moved = seller.sell("/moved", terms("owner"));
    market.install().json(&["check", &moved]);
    seller.redirect("/moved", &honest);
    let mpp = seller.sell_over_mpp("/mpp", wallet("ring"));
    let server = market.install().serve();
    let case = |fields, paid, told| Case::new(order("mppx", &server.url, &fields), paid, told);
    let budget = json!({"rounds": [vec![&honest; 3]], "policy": {"maxDailyUsd": 0.02}});
    assert_cases(&[
        case(
            json!({"rounds": [[honest, ring_second]]}),
            1,
            "payee_self_dealt",
        ),
        case(json!({"rounds": [[moved]]}), 0, "pay_to_changed"),
        case(json!({"rounds": [[mpp]]}), 0, "judges only x402"),
        case(budget, 2, "daily_limit_exceeded"),
    ]);
}
