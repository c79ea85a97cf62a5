//! Probes of listed URLs.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use coldread::sim::wallet;
use coldread::sim::web::Page;
use coldread::sim::web::seller::terms;
use serde_json::json;

use super::{PROBED_FAST, Town, column, history_path, listed};
use crate::harness::eventually;
use crate::model::assert_has;
use crate::pages::visit;

const URL: &str = "https://shop.example/api";

#[test]
fn what_the_endpoint_says_replaces_the_list_and_only_changes_are_kept() {
    let town = Town::new(&["shop.example"]);
    town.sell(URL, &terms(URL, wallet("real")));
    let list = town.list(vec![listed(URL, "Tea", wallet("claimed"))]);
    let limits =
        "directory.refresh = '1s'\napi.checks_per_minute = 1\napi.host_checks_per_minute = 1";
    let server = town.serve(&[&list, PROBED_FAST, limits]);
    let path = history_path(URL);
    let first = server.wait_for(&path, |seen| seen["uptime"]["probes"].as_u64() >= Some(3));
    let real = format!("{:#x}", wallet("real"));
    assert_has(
        &first["listing"],
        json!({"pay_to": real, "description": "Tea", "state": "up"}),
    );
    assert_eq!(first["changes"], json!([]));

    for (payee, is_a_change) in [("real", false), ("claimed", true)] {
        let request = json!({"url": URL, "payment_required": terms(URL, wallet(payee))});
        let reasons = column(&server.post("/v1/decide", &request).json["reasons"], "code");
        assert_eq!(reasons.contains(&"pay_to_changed".into()), is_a_change);
    }

    town.sell(URL, &terms(URL, wallet("moved")));
    server.wait_for(&path, |seen| seen["changes"][0]["old"] == real);
    town.answer(URL, Page::status(500));
    let last = server.wait_for(&path, |seen| seen["listing"]["state"] == "down");
    assert_eq!(column(&last["changes"], "kind"), ["down", "pay_to_changed"]);
    assert!(last["uptime"]["answered"].as_u64() < last["uptime"]["probes"].as_u64());
    let page = visit(&server, &format!("/directory/endpoint?url={URL}"));
    page.assert_shows(
        200,
        &["Down", "HTTP 500", "The address to pay changed from"],
    );

    assert_eq!(server.get("/v1/events").json["events"], json!([]));
    assert_eq!(server.get("/v1/stats").json["totals"]["checks"], 0);
    assert_eq!(server.post("/v1/check", &json!({"url": URL})).status, 200);
}

#[test]
fn a_host_rests_between_probes_and_holds_up_no_other() {
    let town = Town::new(&[
        "big.example",
        "mute.example",
        "tired.example",
        "post.example",
    ]);
    let mut items = Vec::new();
    for host in ["big", "mute", "tired"] {
        let item = |n| {
            listed(
                &format!("https://{host}.example/api?{n}"),
                host,
                wallet(host),
            )
        };
        items.extend((0..5).map(item));
    }
    let times = Arc::new(Mutex::new(Vec::new()));
    let own_times = times.clone();
    town.web.handle("big.example/api", move |_| {
        own_times.lock().unwrap().push(Instant::now());
        Page::payment_required(&terms(URL, wallet("big")))
    });
    town.answer("mute.example/api", Page::silence());
    town.answer("tired.example/api", Page::status(429));
    town.web
        .handle("post.example/api", |hit| match &*hit.method {
            "POST" => Page::payment_required(&terms(URL, wallet("post"))),
            _ => Page::status(405),
        });
    items.push(json!({"resource": "https://post.example/api", "method": "GET"}));
    let inside = town.web.handle_plain("/inside", |_| Page::status(402));
    items.push(listed(&inside, "", wallet("inside")));
    let pace = "directory.probes_per_minute = 6000\ndirectory.host_rest = '400ms'";
    let server = town.serve(&[&town.list(items), pace]);

    let times = eventually(|| match times.lock().unwrap().clone() {
        times if times.len() == 5 => Ok(times),
        _ => Err(server.log()),
    });
    assert!(
        times
            .windows(2)
            .all(|pair| pair[1] - pair[0] >= Duration::from_millis(400))
    );
    server.wait_for("/v1/directory?q=post", |answer| {
        answer["results"][0]["method"] == "POST"
    });
    let hits = town.web.take_hits();
    let of = |start: &str| {
        hits.iter()
            .filter(|hit| hit.target.starts_with(start))
            .count()
    };
    assert_eq!([of("tired."), of("big.example/.well-known")], [1, 1]);
    assert!(of("mute.") < 5 && !hits.iter().any(|hit| hit.target.ends_with("/inside")));
    for hit in &hits {
        assert!(["GET", "POST"].contains(&&*hit.method));
        assert!(
            hit.headers
                .keys()
                .all(|name| !name.as_str().contains("payment"))
        );
    }
}
