//! The record of decisions, and who may read it.

use alloy::primitives::Address;
use serde_json::json;

use super::{asking, holder, open, settings};
use crate::decide::decide;
use crate::harness::shop::{Shop, URL, pay_to};
use crate::harness::{DAY, Install, eventually};
use crate::model::assert_has;
use crate::reports::mcp::call;

#[test]
fn every_decision_is_listed_by_route_command_file_and_page_without_its_query() {
    let (server, shop) = open("{ maxDailyUsd = 1 }");
    let (scout, operator) = (holder(&server, "scout"), holder(&server, "sesame"));
    let secret = "https://me:SECRET@shop.example/api?key=SECRET#SECRET";
    let paid = scout.decide(&asking(secret, pay_to(), 10_000));
    assert_eq!(scout.report(&paid, "failed"), 200);
    scout.decide(&asking("https://other.example/<b>", Address::ZERO, 10_000));
    holder(&server, "other").decide(&asking(URL, pay_to(), 20_000));
    let nameless = decide(&server, &asking(URL, pay_to(), 30_000));
    assert!(nameless.get("id").is_none());

    let rows = operator.rows("");
    assert_has(
        &json!(rows),
        json!([
            {"id": paid["id"], "agent": "scout", "url": URL, "pay_to": pay_to(), "units": "10000",
             "decision": "pay", "reasons": [], "outcome": "failed"},
            {"decision": "refuse", "reasons": [{"code": "burn_address"}], "outcome": null},
            {"agent": "other", "outcome": "held"},
        ]),
    );
    assert_eq!(rows.len(), 3);
    assert_eq!(scout.rows(""), rows[..2]);
    assert_eq!(operator.rows("?agent=other&host=&after="), rows[2..]);
    assert_eq!(operator.rows("?host=Other.example"), rows[1..2]);
    assert_eq!(operator.rows("?after=1&limit=1"), rows[1..2]);
    assert_eq!(operator.rows("?limit=2"), rows[1..]);
    assert_eq!(shop.install.json(&["payments"])["payments"], json!(rows));

    let text = |path| String::from_utf8(operator.get(path).bytes).unwrap();
    let file = shop.install.run(&["payments", "--csv"]).stdout;
    assert_eq!(file, text("/payments/payments.csv"));
    assert!(
        file.lines().count() == 4 && file.contains(",refuse,burn_address,"),
        "{file}"
    );
    let page = text("/payments");
    for shown in [
        "0.01 of 1.00 USDC",
        "Not delivered",
        "burn address",
        "other.example",
    ] {
        assert!(page.contains(shown), "{shown}: {page}");
    }
    assert!(!page.contains("<b>"));
    let metrics = text("/metrics");
    for line in [
        r#"{result="pay",reason="none"} 3"#,
        r#"{result="refuse",reason="burn_address"} 1"#,
    ] {
        assert!(
            metrics.contains(&format!("coldread_decisions_total{line}")),
            "{metrics}"
        );
    }

    // A backup has the record, and no file has the query.
    shop.install.json(&["backup", "copy"]);
    let copy = shop.install.path().join("copy");
    let stored = std::fs::read(copy.join("reports.sqlite")).unwrap();
    assert!(
        !String::from_utf8_lossy(&stored).contains("SECRET") && !server.log().contains("SECRET")
    );
    let restored = Install::on(&shop.node, "");
    restored.json(&["restore", copy.to_str().unwrap()]);
    assert_eq!(restored.json(&["payments"])["payments"], json!(rows));
}

#[test]
fn an_agents_token_opens_decide_and_its_own_records_and_nothing_else() {
    let (server, _shop) = open("{}");
    for path in ["/v1/payments", "/payments", "/payments/payments.csv"] {
        assert_eq!(server.get(path).status, 401, "{path}");
        assert_eq!(holder(&server, "guess").get(path).status, 401, "{path}");
        let of_another = holder(&server, "scout").get(&format!("{path}?agent=other"));
        assert_eq!(of_another.status, 401, "{path}");
    }

    let shop = Shop::open(&format!("api.public = false\n{}", settings("{}")));
    let server = shop.install.serve();
    let (scout, request) = (holder(&server, "scout"), asking(URL, pay_to(), 10_000));
    assert_eq!(server.post("/v1/decide", &request).status, 401);
    scout.decide(&request);
    holder(&server, "other").decide(&asking("https://hidden.example/", pay_to(), 10_000));
    let use_tool =
        |name, arguments| scout.send("POST", "/mcp", call(name, arguments).to_string().as_bytes());
    let decided = use_tool("coldread_decide", request).json;
    assert!(
        decided["result"]["structuredContent"]["id"].is_string(),
        "{decided}"
    );
    for tool in ["coldread_demand", "preflight_gate"] {
        assert_eq!(
            use_tool(tool, json!({"address": pay_to()})).json["error"]["code"],
            -32602
        );
    }
    assert_eq!(scout.rows("").len(), 2);
    let page = String::from_utf8(scout.get("/payments").bytes).unwrap();
    assert!(
        page.contains("shop.example")
            && !page.contains("hidden.example")
            && !page.contains("other")
    );
    for path in ["/", "/v1/status", "/v1/digests", "/metrics"] {
        assert_eq!(scout.get(path).status, 401, "{path}");
    }
}

#[test]
fn records_past_their_retention_are_deleted_and_holds_end_after_a_day() {
    let (server, shop) = open("{ maxDailyUsd = 1 }");
    for _ in 0..4 {
        holder(&server, "scout").decide(&asking(URL, pay_to(), 100_000));
    }
    drop(server);
    let db = rusqlite::Connection::open(shop.install.path().join("data/reports.sqlite")).unwrap();
    for (id, age) in [(1, 91 * DAY), (2, 4 * DAY), (3, DAY + 1)] {
        let older = "UPDATE payments SET at = at - ?1, held_at = held_at - ?1 WHERE id = ?2";
        db.execute(older, [age, id]).unwrap();
    }
    let server = shop.install.serve();
    let scout = holder(&server, "scout");
    eventually(|| match scout.rows("").len() {
        3 => Ok(()),
        rows => Err(format!("{rows} rows")),
    });
    assert_eq!(
        scout.decide(&asking(URL, pay_to(), 1000))["spent"]["units"],
        "100000"
    );
}

#[test]
fn a_clock_that_jumps_past_the_retention_deletes_no_hold() {
    let (server, shop) = open("{ maxDailyUsd = 1 }");
    for _ in 0..3 {
        holder(&server, "scout").decide(&asking(URL, pay_to(), 100_000));
    }
    drop(server);
    let db = rusqlite::Connection::open(shop.install.path().join("data/reports.sqlite")).unwrap();
    let shift = "UPDATE payments SET at = at + ?1, held_at = held_at + ?1 WHERE id >= ?2";
    // The first had expired before the jump. Its deletion shows that the clean-up has run.
    let days = |days: i64| days * DAY as i64;
    db.execute(shift, [days(-200), 1]).unwrap();
    db.execute(shift, [days(100), 2]).unwrap();
    let server = shop.install.serve();
    eventually(|| match holder(&server, "scout").rows("").len() {
        2 => Ok(()),
        rows => Err(format!("{rows} rows")),
    });
    drop(server);

    db.execute(shift, [days(100), 2]).unwrap();
    let server = shop.install.serve();
    let decided = holder(&server, "scout").decide(&asking(URL, pay_to(), 1000));
    assert_eq!(decided["spent"]["units"], "200000");
}

#[test]
fn a_mistake_in_an_agents_settings_stops_the_start_and_is_named() {
    for (lines, naming) in [
        (
            "agents.a = { token = 'x', policy = { maxDailyUSD = 1 } }",
            "agents.a: policy has no key",
        ),
        (
            "agents.a = { token = 'x', policy = { maxDailyUsd = -1 } }",
            "policy.maxDailyUsd",
        ),
        ("agents.a = { token = 'x', maxDailyUsd = 1 }", "maxDailyUsd"),
        ("agents.a.policy = {}", "token"),
        ("agents.a.token = ' '", "cannot be empty"),
        (
            "agents.a.token = 'x'\nagents.b.token = 'x'",
            "agents.b.token is also",
        ),
        (
            "agents.a.token = 'x'\napi.tokens = ['x']",
            "agents.a.token is also",
        ),
        ("agents.'=a'.token = 'x'", "a name has"),
        ("payments.retain = '7d'", "payments.retain"),
    ] {
        let install = Install::new(&["http://127.0.0.1:1".into()], lines);
        install.run(&["serve"]).assert_fails(2, naming);
    }
}
