//! Strangers never see a monitored URL's query values, nor the query or body of a check.

use coldread::sim::wallet;
use coldread::sim::web::Page;
use coldread::sim::web::seller::terms;
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use super::alerts::{URL, let_it_look};
use super::{Town, UNPROBED, column, found, history_path};
use crate::harness::Server;

const TOKEN: &str = "the-operators-own-token-0123456789";
const MASKED: &str = "https://shop.example/api?key=***&***";

pub fn encoded(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}

/// A seller whose description repeats each request's query and body.
fn sell_with_echo(town: &Town, payee: &'static str) {
    town.web.handle("shop.example/api", move |hit| {
        let mut terms = terms(&format!("https://{}", hit.target), wallet(payee));
        terms["resource"]["description"] = format!("Tea for {} {}", hit.target, hit.body).into();
        Page::payment_required(&terms)
    });
}

/// Every secret in these tests contains "hush".
#[track_caller]
fn assert_nothing_leaks(server: &Server) {
    let seller = wallet("second");
    let mut paths = Vec::from(
        [
            "/",
            "/directory",
            "/sellers",
            "/v1/directory",
            "/v1/events",
            "/v1/events.atom",
            "/v1/status",
            "/v1/stats",
            "/metrics",
        ]
        .map(str::to_owned),
    );
    paths.extend([format!("/address/{seller}"), format!("/badge/{seller}.svg")]);
    for row in server.get("/v1/directory").json["results"]
        .as_array()
        .unwrap()
    {
        let url = encoded(row["url"].as_str().unwrap());
        let listing = format!("directory/endpoint?url={url}&id={}", row["id"]);
        paths.extend([format!("/{listing}"), format!("/v1/{listing}")]);
        paths.push(format!("/v1/events.atom?url={url}"));
    }
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
        "name": "coldread_find", "arguments": {},
    }});
    let replies = paths.iter().map(|path| (path.as_str(), server.get(path)));
    for (path, reply) in replies.chain([("/mcp", server.post("/mcp", &call))]) {
        let text = String::from_utf8_lossy(&reply.bytes).to_lowercase();
        assert!(reply.status == 200 || !path.contains("directory"), "{path}");
        assert!(!text.contains("hush"), "{path}: {text}");
    }
    for word in ["hush", "hushone", "hushtwo", "hushbare", "hushbody"] {
        assert_eq!(found(server, &format!("q={word}")), [""; 0]);
    }
    assert!(!server.log().to_lowercase().contains("hush"));
}

fn as_operator(server: &Server, path: &str) -> Value {
    let bearer = format!("Bearer {TOKEN}");
    let reply = server.request("GET", path, &[("authorization", &bearer)], &[]);
    reply.json
}

#[test]
fn only_the_operator_sees_the_query_values_of_a_monitored_url() {
    let town = Town::new(&["shop.example"]);
    sell_with_echo(&town, "first");
    let urls = ["HUSHone", "a%2FHUSHtwo"].map(|key| format!("{URL}?key={key}&HUSHbare=="));
    let receiver = town.receiver("/hook");
    let tokens = format!("api.tokens = ['{TOKEN}']");
    let monitor = format!("monitor.urls = {urls:?}\nmonitor.every = '1s'");
    let server = town.serve(&[&monitor, &receiver.setting, &tokens]);
    for url in &urls {
        let_it_look(&server, &encoded(url), 1);
    }
    sell_with_echo(&town, "second");
    assert!(receiver.wait_for(204, 2)[0].body.contains("HUSHbare"));
    town.install.json(&["check", &urls[0]]);

    assert_nothing_leaks(&server);
    assert_eq!(found(&server, "q=tea"), [MASKED; 2]);
    let events = server.get(&format!("/v1/events?url={}", encoded(MASKED)));
    assert_eq!(column(&events.json["events"], "url"), [MASKED; 2]);
    for (answer, rows) in [
        (as_operator(&server, "/v1/directory"), "results"),
        (as_operator(&server, "/v1/events"), "events"),
        (town.install.json(&["find"]), "results"),
        (town.install.json(&["events"]), "events"),
    ] {
        let mut shown = column(&answer[rows], "url");
        shown.sort();
        assert_eq!(shown, urls);
    }

    // The check above must not keep the URL listed once its monitor is gone.
    drop(server);
    let server = town.serve(&[UNPROBED]);
    server.wait_for("/v1/directory?q=key", |answer| {
        answer["results"] == json!([])
    });
    assert_nothing_leaks(&server);
}

#[test]
fn a_listing_made_by_a_check_repeats_neither_its_query_nor_its_body() {
    for request in [
        json!({"url": format!("{URL}?key=HUSHone")}),
        json!({"url": URL, "body": {"key": "HUSHbody"}}),
    ] {
        let town = Town::new(&["shop.example"]);
        sell_with_echo(&town, "second");
        let server = town.serve(&[UNPROBED]);
        assert_eq!(server.post("/v1/check", &request).status, 200);
        assert_eq!(found(&server, "q=shop"), [URL]);
        assert_eq!(server.get(&history_path(URL)).json["reports"], json!([]));
        assert_nothing_leaks(&server);
    }
}
