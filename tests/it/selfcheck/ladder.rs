use std::sync::atomic::{AtomicUsize, Ordering};

use coldread::sim::web::Page;
use coldread::sim::web::seller::{self, OfferKey, offer_payload, with_offers};
use serde_json::{Value, json};

use super::{Rig, Server, column, refused};
use crate::harness::eventually;

const CHECK: &str = "/api/x402/check";
const URL: &str = "https://shop.example/api";
const PLACE: &str = "shop.example/api";
const DID_PLACE: &str = "shop.example/.well-known/did.json";
const DID: &str = "did:web:shop.example";
const KEY: OfferKey = OfferKey::Ed25519(3);

/// Their payTo is the address of key 1.
fn terms() -> Value {
    seller::terms(URL, OfferKey::address(1))
}

fn edited(mut value: Value, pointer: &str, new: Value) -> Value {
    *value.pointer_mut(pointer).unwrap() = new;
    value
}

/// A URL of the seller that is not in the cache.
fn fresh_url() -> String {
    static TURN: AtomicUsize = AtomicUsize::new(0);
    format!("{URL}?turn={}", TURN.fetch_add(1, Ordering::Relaxed))
}

fn measure(rig: &Rig, server: &Server, page: Page) -> Value {
    rig.web.serve(PLACE, page);
    rig.requests();
    let reply = server.post(CHECK, &json!({ "url": fresh_url() }));
    assert_eq!(reply.status, 200, "{}", reply.json);
    reply.json
}

fn offering(offers: &[Value]) -> Page {
    Page::payment_required(&with_offers(terms(), offers))
}

fn redirect(status: u16, to: &str) -> Page {
    Page::status(status).header("location", to)
}

#[track_caller]
fn assert_level(answer: &Value, level: usize, status: &str, naming: &str) {
    let found = &answer["ladder"]["levels"][level];
    let evidence = found["evidence"].as_str().unwrap();
    assert!(
        found["status"] == status && evidence.contains(naming),
        "{naming}: {found}"
    );
    let highest = if status == "pass" {
        level as i64
    } else {
        level as i64 - 1
    };
    assert_eq!(answer["ladder"]["highestLevel"], highest, "{naming}");
}

#[test]
fn a_sound_seller_is_measured_once_and_never_logged() {
    let rig = Rig::new("");
    let server = rig.serve(&[]);
    rig.web.serve(PLACE, Page::payment_required(&terms()));
    let answer = server
        .post(CHECK, &json!({ "url": "shop.example/api#top" }))
        .json;
    assert_eq!([&answer["url"], &answer["method"]], [URL, "POST"]);
    let expected = json!({
        "status": "pass", "httpStatus": 402, "source": "header", "x402Version": 2,
        "problems": [], "warnings": [], "notes": [],
    });
    assert_eq!(answer["buyerCheck"], expected);
    assert_eq!(
        column(&answer["ladder"]["levels"], "status"),
        "pass fail not_evaluated not_evaluated not_evaluated not_evaluated"
    );
    let again = server
        .post(CHECK, &json!({ "url": URL, "method": "post" }))
        .json;
    assert_eq!(again, edited(answer, "/cached", true.into()));
    let hits = rig.web.take_hits();
    assert_eq!((hits.len(), &*hits[0].body), (1, "{}"));

    let log = eventually(|| {
        Some(server.log())
            .filter(|log| log.contains("self-check"))
            .ok_or(String::new())
    });
    assert!(!log.contains("shop.example"), "{log}");
    let table = rig.run(&["x402", URL], &[]);
    assert!(
        table.code == 0 && table.stdout.contains("reaches level 0"),
        "{table:?}"
    );
}

#[test]
fn level_2_needs_current_matching_offers_from_the_hosts_signer() {
    let rig = Rig::unlimited("");
    let server = rig.serve(&[]);
    rig.web
        .serve(DID_PLACE, Page::json(200, &KEY.document(DID)));
    let payload = offer_payload(&terms());
    let signed = |pointer, new| OfferKey::eip712(1, &edited(payload.clone(), pointer, new));
    let sound = OfferKey::eip712(1, &payload);
    let kid = format!("{DID}#key-1");
    for (offers, status, naming) in [
        (
            vec![sound.clone(), KEY.jws(&kid, &payload)],
            "pass",
            "2 of 2",
        ),
        (vec![OfferKey::eip712(2, &payload)], "fail", "nothing ties"),
        (
            vec![edited(
                sound.clone(),
                "/payload/validUntil",
                json!(1_u64 << 40),
            )],
            "fail",
            "nothing ties",
        ),
        (vec![signed("/validUntil", json!(5))], "fail", "expired"),
        (vec![signed("/amount", json!("1"))], "fail", "no entry"),
        (
            vec![signed("/resourceUrl", json!("https://other.example/api"))],
            "fail",
            "another URL",
        ),
        (
            vec![sound.clone(), signed("/amount", json!("1"))],
            "fail",
            "Offer 2 of 2",
        ),
        (
            vec![OfferKey::Ed25519(4).jws(&kid, &payload)],
            "fail",
            "not that key's",
        ),
        (
            vec![KEY.jws("did:ethr:0x1#a", &payload)],
            "not_measured",
            "not supported",
        ),
        (vec![sound.clone(); 33], "not_measured", "first 32"),
    ] {
        let answer = measure(&rig, &server, offering(&offers));
        assert_level(&answer, 2, status, naming);
        assert_eq!(answer["ladder"]["levels"][5]["status"], "not_measured");
    }
    let empty = measure(&rig, &server, offering(&[]));
    assert_level(&empty, 2, "fail", "no offer");
    assert_eq!(empty["ladder"]["levels"][3]["status"], "not_evaluated");

    let mut aliased = terms();
    aliased["extensions"]["x-OfferReceipt"] = json!({ "info": { "offers": [sound] } });
    assert_level(
        &measure(&rig, &server, Page::payment_required(&aliased)),
        2,
        "pass",
        "1 of 1",
    );
}

#[test]
fn did_documents_are_fetched_within_narrow_limits() {
    let rig = Rig::unlimited("");
    let server = rig.serve(&[]);
    let payload = offer_payload(&terms());
    let by = |did: &str| KEY.jws(&format!("{did}#key-1"), &payload);
    let mut large = KEY.document(DID);
    large["padding"] = "a".repeat(8192).into();
    for page in [
        Page::json(200, &large),
        Page::status(500),
        redirect(307, "https://other.example/a"),
    ] {
        rig.web.serve(DID_PLACE, page);
        for offer in [by(DID), OfferKey::eip712(2, &payload)] {
            let answer = measure(&rig, &server, offering(&[offer]));
            assert_level(&answer, 2, "not_measured", "could not be read");
            assert_eq!(rig.requests().len(), 2);
        }
    }
    rig.web.serve(DID_PLACE, Page::status(404));

    let other = "did:web:other.example";
    rig.web.serve(
        "other.example/.well-known/did.json",
        Page::json(200, &KEY.document(other)),
    );
    assert_level(
        &measure(&rig, &server, offering(&[by(other)])),
        2,
        "fail",
        "nothing ties",
    );
    for did in ["did:web:other.example:admin", "did:web:other.example%3A80"] {
        let answer = measure(&rig, &server, offering(&[by(did)]));
        assert_level(&answer, 2, "not_measured", "only");
        assert!(!rig.requests().join(" ").contains("other.example"));
    }

    let many: Vec<_> = (0..20).map(|n| by(&format!("{DID}:{n}"))).collect();
    assert_eq!(measure(&rig, &server, offering(&many))["requestsMade"], 6);
    assert_eq!(rig.requests().len(), 6);
}

#[test]
fn the_buyer_check_tells_broken_from_unread_and_echoes_nothing() {
    let rig = Rig::unlimited("");
    let server = rig.serve(&[]);
    let marked = |pointer| Page::payment_required(&edited(terms(), pointer, json!("MARK")));
    let body = Page::json(402, &terms());
    let oversized = "MARK".repeat(17_000);
    for (page, status, naming) in [
        (marked("/x402Version"), "fail", "x402Version: expected"),
        (
            marked("/accepts/0/network"),
            "fail",
            "accepts.0.network: expected",
        ),
        (
            marked("/accepts/0/payTo"),
            "pass",
            "accepts.0.payTo: not an EVM address",
        ),
        (
            body.clone(),
            "pass",
            "only from the Payment-Required header",
        ),
        (
            body.header("payment-required", "MARK"),
            "fail",
            "holds no JSON",
        ),
        (
            Page::status(402).header("payment-required", &terms().to_string()),
            "pass",
            "base64",
        ),
        (Page::status(200).body("MARK"), "fail", "HTTP 200"),
        (
            Page::status(402).body(&*oversized),
            "not_measured",
            "over 64 KiB",
        ),
        (
            Page::payment_required(&terms()).body(&*oversized),
            "pass",
            "header",
        ),
    ] {
        let answer = measure(&rig, &server, page);
        let check = &answer["buyerCheck"];
        assert!(
            check["status"] == status && check.to_string().contains(naming),
            "{check}"
        );
        assert!(!answer.to_string().contains("MARK"), "{answer}");
    }
    let no_entries = edited(terms(), "/accepts", json!([{}, {}, {}]));
    let answer = measure(&rig, &server, Page::payment_required(&no_entries));
    assert_eq!(
        answer["buyerCheck"]["problems"].as_array().unwrap().len(),
        10
    );
    assert_level(&answer, 0, "fail", "scheme, network, payTo, amount");
}

#[test]
fn redirects_stay_on_the_site_and_a_wrong_method_is_retried_once() {
    let rig = Rig::unlimited("");
    let server = rig.serve(&[]);
    rig.web
        .serve("www.shop.example/new", Page::payment_required(&terms()));
    for (status, method) in [(308, "POST"), (302, "GET")] {
        let answer = measure(
            &rig,
            &server,
            redirect(status, "https://www.shop.example/new"),
        );
        assert_level(&answer, 0, "pass", "");
        assert_eq!(rig.requests()[1], format!("{method} www.shop.example/new"));
    }
    for (to, requests) in [
        ("https://other.example/", 1),
        ("http://shop.example/", 1),
        ("/api", 3),
    ] {
        assert_level(
            &measure(&rig, &server, redirect(307, to)),
            0,
            "not_measured",
            "redirect",
        );
        assert_eq!(rig.requests().len(), requests, "{to}");
    }

    for (asked, served) in [("POST", "GET"), ("GET", "POST")] {
        rig.web
            .handle(PLACE, move |hit| match hit.method == served {
                true => Page::payment_required(&terms()),
                false => Page::status(405).header("allow", &format!("HEAD, DELETE, {served}")),
            });
        let answer = server
            .post(CHECK, &json!({ "url": URL, "method": asked }))
            .json;
        let retried = json!({ "from": asked, "to": served, "firstStatus": 405 });
        assert_eq!(answer["ladder"]["methodRetried"], retried);
        assert_eq!(
            [&answer["ladder"]["highestLevel"], &answer["requestsMade"]],
            [0, 2]
        );
    }
}

#[test]
fn only_public_https_names_are_measured() {
    let rig = Rig::unlimited("");
    let server = rig.serve(&[]);
    rig.web
        .names
        .set_addresses("inside.example", &[rig.web.http.ip()]);
    for url in [
        "",
        "http://shop.example/api",
        "https://shop.example:80/api",
        "https://user@shop.example/api",
        &rig.web.http.to_string(),
        "shop",
        "shop.intranet",
        "shop.home.arpa",
        "inside.example",
    ] {
        refused(&server, CHECK, &json!({ "url": url }), 400, "url");
    }
    refused(
        &server,
        CHECK,
        &json!({ "url": URL, "method": "PUT" }),
        400,
        "method",
    );
    assert!(rig.requests().is_empty());
    let absent = server.post(CHECK, &json!({ "url": "absent.example" })).json;
    assert_level(&absent, 0, "not_measured", "no address");
}

#[test]
fn hourly_budgets_spare_the_cache_and_other_hosts() {
    let rig = Rig::unlimited("selfcheck.x402_per_host_per_hour = 2\nselfcheck.x402_per_hour = 3");
    let server = rig.serve(&[]);
    let body = |url: &str| json!({ "url": url });
    for url in ["shop.example/1", "www.shop.example/2", "shop.example/1"] {
        assert_eq!(server.post(CHECK, &body(url)).status, 200);
    }
    let wait = refused(&server, CHECK, &body("shop.example./3"), 429, "this host");
    assert!(wait > Some(3000));
    assert_eq!(server.post(CHECK, &body("other.example/1")).status, 200);
    refused(&server, CHECK, &body("other.example/2"), 429, "this server");

    let rig = Rig::unlimited("selfcheck.x402_per_10_minutes = 1");
    let server = rig.serve(&[]);
    assert_eq!(server.post(CHECK, &body(URL)).status, 200);
    refused(&server, CHECK, &body(URL), 429, "too many requests");
}

#[test]
fn a_hang_is_unmeasured_and_only_eight_checks_wait_at_once() {
    let rig = Rig::unlimited("selfcheck.x402_deadline = '1s'");
    rig.web.serve(PLACE, Page::silence());
    assert_level(
        &rig.run(&["x402", URL, "--json"], &[]).json(),
        0,
        "not_measured",
        "in time",
    );

    let rig = Rig::unlimited("selfcheck.x402_deadline = '120s'");
    rig.web.serve(PLACE, Page::silence());
    let server = rig.serve(&[]);
    for _ in 0..8 {
        let (url, body) = (
            format!("{}{CHECK}", server.url),
            json!({ "url": fresh_url() }),
        );
        std::thread::spawn(move || {
            crate::harness::agent()
                .post(url)
                .send(body.to_string())
                .is_ok()
        });
    }
    let mut waiting = 0;
    eventually(|| {
        waiting += rig.requests().len();
        (waiting == 8).then_some(()).ok_or(waiting.to_string())
    });
    refused(&server, CHECK, &json!({ "url": URL }), 429, "in progress");
}
