//! Cache headers, metrics and logs.

use coldread::sim::{Chain, Transfer, wallet};
use serde_json::{Value, json};

use crate::harness::notary::Notary;
use crate::harness::shop::{Shop, URL};
use crate::harness::{Server, eventually};

#[test]
fn an_unchanged_answer_is_304_and_a_tokens_answer_is_private() {
    let shop = Shop::open("api.tokens = ['sesame']");
    let server = shop.install.serve();
    server.wait_until_indexed(shop.chain.head());
    let path = format!("/v1/payers/{}", wallet("seller"));
    let first = server.get(&path);
    let tag = first.headers["etag"].to_str().unwrap();
    assert_eq!(first.headers["cache-control"], "public, max-age=2");
    server.wait_for(&path, |later| {
        later["computed_at"] != first.json["computed_at"]
    });

    let known = format!("\"other\", {tag}");
    let headers = [
        ("if-none-match", known.as_str()),
        ("authorization", "Bearer sesame"),
    ];
    let again = server.request("GET", &path, &headers, &[]);
    assert_eq!((again.status, again.bytes.len()), (304, 0));
    assert_eq!(again.headers["cache-control"], "private, max-age=2");

    let block = shop
        .chain
        .mine(&[&[Transfer::authorized(wallet("buyer"), wallet("seller"), 500)]]);
    server.wait_until_indexed(block);
    assert_eq!(server.request("GET", &path, &headers, &[]).status, 200);

    let check = format!("/v1/check?url={URL}");
    for (path, control) in [
        ("/.well-known/coldread-keys.json", "public, no-cache"),
        ("/v1/payers/0x12", "no-store"),
        ("/v1/status", "no-store"),
        (&check, "no-store"),
    ] {
        assert_eq!(server.get(path).headers["cache-control"], control, "{path}");
    }
}

#[test]
fn metrics_and_json_logs_tell_the_state_and_no_secret_or_caller() {
    let notary = Notary::start();
    let shop = Shop::open("");
    let settings = "api.tokens = ['SECRETTOKEN']\napi.trusted_proxies = ['127.0.0.1']\napi.checks_per_minute = 1";
    shop.configure(
        &format!("{}/SECRETKEY", shop.node.url()),
        &notary.settings(settings),
    );
    let mut command = shop.install.command(&["serve"]);
    command.envs([("COLDREAD_LOG_FORMAT", "json"), ("COLDREAD_LOG", "trace")]);
    let server = Server::start(command);
    server.wait_until_indexed(shop.chain.head());

    let caller = [
        ("x-forwarded-for", "203.0.113.77"),
        ("authorization", "Bearer SECRETGUESS"),
    ];
    let check = |url| {
        server
            .request(
                "POST",
                "/v1/check",
                &caller,
                json!({"url": url}).to_string().as_bytes(),
            )
            .status
    };
    assert_eq!(check(URL), 200);
    eventually(|| {
        (check(URL) == 429)
            .then_some(())
            .ok_or("not limited".into())
    });
    assert_eq!(check("http://127.0.0.1/"), 400);
    let subject = format!("{:#x}", wallet("seller"));
    server.request("GET", &format!("/v1/payers/{subject}"), &caller, &[]);
    server.get("/SECRETPATH");

    let metrics = || String::from_utf8(server.get("/metrics").bytes).unwrap();
    let value = |name: &str| -> f64 {
        let text = metrics();
        let found = text
            .lines()
            .find_map(|line| line.strip_prefix(&format!("coldread_{name} ")));
        found
            .unwrap_or_else(|| panic!("no {name}: {text}"))
            .parse()
            .unwrap()
    };
    let host = shop.node.url().replace("http://", "");
    assert_eq!(value("indexed_block"), shop.chain.head() as f64);
    for one in [
        "ready",
        r#"refusals_total{reason="rate_limited"}"#,
        "guard_refusals_total",
        r#"request_seconds_count{route="/v1/payers/{addresses}",status="200"}"#,
    ] {
        assert_eq!(value(one), 1.0, "{one}");
    }
    let answers = format!(r#"rpc_outcomes_total{{host="{host}",outcome="ok"}}"#);
    for positive in ["covered_blocks", "index_bytes", "disk_free_bytes", &answers] {
        assert!(value(positive) > 0.0, "{positive}");
    }
    let waiting = "anchor_oldest_unconfirmed_seconds";
    eventually(|| {
        (value(waiting) > 0.0 && value("lag_seconds") > 0.0)
            .then_some(())
            .ok_or("no age".into())
    });
    for _ in 0..2 {
        shop.install.json(&["anchor"]);
        notary.mine();
    }
    assert_eq!(value(waiting), 0.0);

    let Shop { node, .. } = shop;
    drop(node);
    eventually(|| {
        metrics()
            .contains(r#"outcome="unavailable""#)
            .then_some(())
            .ok_or("no fault".into())
    });
    let log = server.log();
    let lines: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(
        lines
            .iter()
            .any(|line| line["message"] == "checked" && line["host"] == "shop.example")
    );
    for private in ["SECRET", "203.0.113", &subject] {
        assert!(
            !log.contains(private) && !metrics().contains(private),
            "{private}"
        );
    }
}
