//! What the hooks report of a named agent's payments.

use coldread::sim::wallet;
use serde_json::{Value, json};

use super::buyers::{Case, HTTP_STYLES, MAIN_STYLES, WATCHED_MCP_STYLES, assert_cases, order};
use super::clients::terms;
use super::seller::{Seller, as_version_1, channel};
use crate::decide::{Market, terms_with};
use crate::harness::Server;

/// The rows of the agent whose token this is, oldest first.
pub fn record_of(server: &Server, token: &str) -> Vec<Value> {
    let bearer = format!("Bearer {token}");
    let reply = server.request("GET", "/v1/payments", &[("authorization", &bearer)], &[]);
    reply.json["payments"].as_array().unwrap().clone()
}

/// Runs each case as an agent of its own, with a budget of 0.05 USDC, and compares the outcomes in
/// that agent's record. A `-` is a decision that held nothing.
fn assert_records(mut cases: Vec<(Case, &str)>) {
    let agent =
        |n| format!("agents.a{n} = {{ token = 't{n}', policy = {{ maxDailyUsd = 0.05 }} }}\n");
    let market = Market::open(&String::from_iter((0..cases.len()).map(agent)), |_| {});
    let server = market.install().serve();
    for (number, (case, _)) in cases.iter_mut().enumerate() {
        case.order["box"] = json!(server.url);
        case.order["token"] = json!(format!("t{number}"));
    }
    let (cases, records): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_cases(&cases);
    for (case, expected) in cases.iter().zip(records) {
        let rows = record_of(&server, case.order["token"].as_str().unwrap());
        let outcomes = rows
            .iter()
            .map(|row| row["outcome"].as_str().unwrap_or("-"));
        assert_eq!(
            Vec::from_iter(outcomes).join(" "),
            expected,
            "{}",
            case.order
        );
    }
}

fn case(style: &str, fields: Value, paid: usize, told: &'static str) -> Case {
    Case::new(order(style, "", &fields), paid, told)
}

#[test]
#[ignore = "outside check: needs both x402 SDKs, the MCP SDKs, mppx and the built hooks"]
fn every_client_reports_how_a_paid_call_ended_and_stops_after_three_failures() {
    let seller = Seller::start();
    let [works, fails, hangs_up, tool, failing_tool] =
        ["/works", "/fails", "/hangs-up", "/mcp/works", "/mcp/fails"]
            .map(|path| seller.sell(path, terms("honest")));
    let fails_v1 = seller.sell("/v1/fails", as_version_1(&terms("honest"), &fails));
    let mut unnamed_tool = terms("honest");
    unnamed_tool["resource"]["url"] = "mcp://tool/search".into();
    let unnamed_tool = seller.sell("/mcp/unnamed", unnamed_tool);

    let delivers =
        |style, url: &String, record| (case(style, json!({"rounds": [[url]]}), 1, ""), record);
    let fails_thrice = |style, urls: [&String; 4]| {
        let rounds = json!({"rounds": urls.map(|url| [url])});
        (
            case(style, rounds, 0, "").signing(3),
            "failed failed failed -",
        )
    };
    let mut cases = Vec::new();
    for style in HTTP_STYLES {
        cases.push(delivers(style, &works, "delivered"));
        cases.push(fails_thrice(style, [&fails, &fails_v1, &hangs_up, &works]));
    }
    for style in WATCHED_MCP_STYLES {
        cases.push(delivers(style, &tool, "delivered"));
        cases.push(fails_thrice(
            style,
            [&failing_tool, &failing_tool, &failing_tool, &tool],
        ));
    }
    cases.extend([
        delivers("mppx", &works, "delivered"),
        fails_thrice("mppx", [&fails, &fails, &hangs_up, &works]),
        delivers("mcp", &unnamed_tool, "delivered"),
        // The Python MCP clients call no hook after a paid call.
        delivers("python-mcp-session", &unnamed_tool, "signed"),
    ]);
    assert_records(cases);
}

#[test]
#[ignore = "outside check: needs both x402 SDKs and the built hooks"]
fn the_box_holds_what_was_signed_or_allowed_and_nothing_else() {
    let seller = Seller::start();
    let [honest, thief, ring] =
        ["honest", "thief", "ring"].map(|payee| seller.sell(&format!("/{payee}"), terms(payee)));
    let dear_ring = terms_with(wallet("ring"), &[json!({"amount": "30000"})]);
    let dear_ring = seller.sell("/dear-ring", dear_ring);
    let channel = seller.sell("/channel", terms_with(wallet("honest"), &[channel(30_000)]));
    let mut cases = Vec::new();
    for style in MAIN_STYLES {
        let depositing = |deposits| json!({"rounds": [[channel]], "deposits": deposits});
        let asking = |consent| json!({"rounds": [[ring]], "consent": consent});
        let changed_payee = json!({"rounds": [[honest], [thief]]});
        let over_budget = json!({"rounds": [[dear_ring], [dear_ring]], "consent": true});
        cases.extend([
            (
                case(style, changed_payee, 1, "pay_to_changed"),
                "delivered -",
            ),
            (case(style, asking(false), 0, "payee_self_dealt"), "-"),
            (case(style, asking(true), 1, ""), "delivered"),
            (
                case(style, over_budget, 1, "daily_limit_exceeded"),
                "delivered -",
            ),
            // The larger deposit fits only because the hold for the first one is released.
            (
                case(style, depositing([20_000, 50_000]), 1, "").signing(2),
                "unsigned delivered",
            ),
            (
                case(style, depositing([20_000, 60_000]), 0, "daily_limit").signing(2),
                "unsigned -",
            ),
            // The client itself fails after the box's `pay`: a deposit cannot be 0.
            (
                case(style, depositing([20_000, 0]), 0, "positive integer"),
                "unsigned",
            ),
        ]);
    }
    assert_records(cases);
}

#[test]
#[ignore = "outside check: needs both x402 SDKs, mppx and the built hooks"]
fn an_allowed_ask_is_not_signed_if_the_budget_was_spent_while_the_person_decided() {
    let seller = Seller::start();
    let priced = |payee, units: &str| terms_with(wallet(payee), &[json!({ "amount": units })]);
    let ring = seller.sell("/ring", priced("ring", "30000"));
    let honest = seller.sell("/honest", priced("honest", "20000"));
    let elsewhere =
        json!({"url": "https://other.example/api", "payment_required": priced("honest", "30000")});
    let mut cases = Vec::new();
    for style in MAIN_STYLES.into_iter().chain(["mppx"]) {
        // The box's 409 is an answer and no outage, so `fail_open` must not let the payment through.
        for fail_open in [false, true] {
            // The second purchase takes exactly what is left, so the first must hold nothing.
            let fields = json!({
                "rounds": [[ring], [honest]],
                "consent": true,
                "meanwhile": elsewhere,
                "fail_open": fail_open,
            });
            let told = "maxDailyUsd no longer has room";
            cases.push((case(style, fields, 1, told), "- held delivered"));
        }
    }
    assert_records(cases);
}
