//! Real listings, the official Standard Webhooks library, and a feed reader.

use std::collections::BTreeMap;
use std::process::Command;

use coldread::sim::wallet;
use coldread::sim::web::Page;
use coldread::sim::web::seller::terms;
use serde_json::{Value, json};
use url::Url;

use super::alerts::{MONITOR, SECRET, URL, let_it_look, move_to, shop};
use super::lists::with_faults;
use super::{PROBED_FAST, Town, UNPROBED, column, found, history_path, once_walked};
use crate::harness::Ran;
use crate::model::assert_has;
use crate::outside::{rig, shared_json};

/// No real host is contacted: the one that is probed is mapped to loopback, and the name server
/// knows none of the others.
#[test]
#[ignore = "outside check: reads ../shared"]
fn real_listings_are_imported_through_faults_and_found() {
    let lines = std::fs::read_to_string("../shared/data/listings/bazaar.jsonl").unwrap();
    let items: Vec<Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    let town = Town::new(&["x402.browserbase.com"]);
    let list = town.list_by(with_faults(items.clone()));
    let server = town.serve(&[&list, UNPROBED]);
    let answer = once_walked(&server);
    assert_has(&answer["sources"][0], json!({"items": 2206, "skipped": 0}));

    super::once_judged(&server);
    let url_of = |item: &Value| {
        Url::parse(item["url"].as_str().unwrap())
            .unwrap()
            .to_string()
    };
    let mut expected = Vec::from_iter(items.iter().map(url_of));
    let page = |n| found(&server, &format!("limit=1000&offset={}", n * 1000));
    let mut all = Vec::from_iter((0..3).flat_map(page));
    for urls in [&mut expected, &mut all] {
        urls.sort();
    }
    assert_eq!(all, expected);
    for item in items.iter().step_by(7) {
        let words: String = url::form_urlencoded::byte_serialize(url_of(item).as_bytes()).collect();
        assert!(
            found(&server, &format!("q={words}&limit=1000")).contains(&url_of(item)),
            "{item}"
        );
    }
    let search = |query: &str| server.get(&format!("/v1/directory?{query}")).json;
    assert!(
        found(&server, "q=%E5%A4%A9%E6%B0%94").contains(&"https://xx402.vercel.app/weather".into())
    );
    assert_eq!(
        search("q=I+need+the+weather")["matches"],
        search("q=weather")["matches"]
    );
    let priced = search("max_price=1000000");
    // 14 of these have a price, but in a token other than USDC.
    assert_has(&priced, json!({"left_out_without_price": 524}));
    let session = "https://x402.browserbase.com/browser/session/create";
    let by_words = server
        .get("/v1/directory?q=prepaid+browser+sessions&max_price=0.002")
        .json;
    assert_has(
        &by_words["results"][0],
        json!({"url": session, "units": "2000", "method": "POST"}),
    );
    let hosts = column(
        &server.get("/v1/directory?limit=100").json["results"],
        "host",
    );
    assert!(
        hosts
            .iter()
            .filter(|host| *host == "lowpaymentfee.com")
            .count()
            <= 3
    );

    drop(server);
    let payai = shared_json("data/listings/payai-page.json");
    let other = town
        .web
        .handle_plain("/payai", move |_| Page::json(200, &payai));
    town.sell(session, &terms(session, wallet("live")));
    let server = town.serve(&[&list.replace(']', &format!(", '{other}']")), PROBED_FAST]);
    let both = server.wait_for("/v1/directory", |answer| {
        answer["sources"][1]["items"] == 40
    });
    assert_has(&both["sources"][1], json!({"skipped": 15, "problem": null}));
    server.wait_for(&history_path(session), |seen| {
        seen["listing"]["pay_to"] == format!("{:#x}", wallet("live"))
    });
}

#[test]
#[ignore = "outside check: needs standardwebhooks and feedparser"]
fn the_official_library_verifies_deliveries_and_a_reader_takes_the_feed() {
    let town = shop();
    let receiver = town.receiver("/hook");
    let newer = format!("whsec_{}", "A".repeat(43) + "=");
    let secrets = format!("alerts.secret = ['{SECRET}', '{newer}']");
    let server = town.serve(&[MONITOR, &receiver.setting, &secrets]);
    let_it_look(&server, URL, 1);
    move_to(&town, "second");
    receiver.wait_for(204, 1);
    town.install.run(&["doctor", "--webhook"]);

    let deliveries = receiver.wait_for(204, 2).into_iter().map(|hit| {
        let headers = hit.headers.iter();
        let headers = headers.map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
        json!({"headers": BTreeMap::from_iter(headers), "body": hit.body})
    });
    let text = |path: &str| String::from_utf8(server.get(path).bytes).unwrap();
    let input = json!({
        "secrets": [SECRET, newer],
        "deliveries": Vec::from_iter(deliveries),
        "feed": text("/v1/events.atom"),
        "badge": text(&format!("/badge/{}.svg", wallet("first"))),
    });
    let python = std::env::var("ALERTS_PYTHON").expect("ALERTS_PYTHON is not set; run .ci/run");
    let mut reader = Command::new(python);
    reader.arg(rig("alerts/read.py")).arg(input.to_string());
    let read = Ran::from(reader.output().unwrap()).json();
    assert_eq!(
        read["verified"],
        json!(["pay_to_changed", "test", "pay_to_changed", "test"])
    );
    assert_eq!(read["refused_when_altered"], 4);
    assert_eq!(
        read["feed"],
        json!({"version": "atom10", "kinds": ["pay_to_changed"]})
    );
    assert_eq!(read["badge"], "{http://www.w3.org/2000/svg}svg");
}
