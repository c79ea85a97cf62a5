//! Captured answers from ../shared, served on loopback. They are here, and not
//! under tests/, because their offers must be judged at the time of capture.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use url::{Position, Url};

use super::*;

pub fn shared_text(name: &str) -> String {
    std::fs::read_to_string(format!("../shared/data/{name}")).unwrap()
}

pub fn shared_json(name: &str) -> Value {
    crate::util::json::lenient(shared_text(name).as_bytes()).unwrap()
}

fn place_of(url: &Value) -> String {
    Url::parse(url.as_str().unwrap()).unwrap()[Position::BeforeHost..Position::AfterPath].to_owned()
}

fn page_of(capture: &Value) -> Page {
    let page = Page::status(capture["status"].as_u64().unwrap() as u16)
        .body(capture["body"].as_str().unwrap());
    let headers = capture["headers"].as_object().unwrap().iter();
    headers.fold(page, |page, (name, value)| {
        page.header(name, value.as_str().unwrap())
    })
}

fn verdicts(report: &Value) -> Vec<&str> {
    let results = items(&report["parts"]["signed_offers"]["results"]);
    results
        .iter()
        .map(|result| result["verdict"].as_str().unwrap())
        .collect()
}

#[tokio::test]
#[ignore = "outside check: reads ../shared"]
async fn real_sellers_give_their_signers_and_verdicts() {
    let guild =
        "did:web:agent-guild-5d5r.onrender.com#z6MkkSis851QCeP153LUWrxgSKRkSgy91BpUv5geXN7z4P6R";
    for (name, url, method, signer, expected) in [
        (
            "mart402",
            "https://mart402.com/v1/extract",
            "POST",
            "did:web:mart402.com#key-1",
            &["valid_authorized"][..],
        ),
        (
            "guild",
            "https://agent-guild-5d5r.onrender.com/flags?min_suspicion=0.4",
            "GET",
            guild,
            &["valid_authorized"],
        ),
        // No DID document or DNS record was captured for this one.
        (
            "otto",
            "https://x402.ottoai.services/token-score",
            "GET",
            "0xe3e4dcee9d8a8e92817bc65620a520a3bc60b751",
            &["valid_signer_unproven"; 2],
        ),
    ] {
        let host = url.split('/').nth(2).unwrap();
        let rig = Rig::with(&[host], "").await;
        let head = shared_text(&format!("sellers/{name}.headers"));
        let page = Page::status(402).body(shared_text(&format!("sellers/{name}.body")));
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        rig.web.serve(
            &place_of(&url.into()),
            headers.fold(page, |page, (name, value)| page.header(name, value)),
        );
        if name != "otto" {
            rig.web.serve(
                &format!("{host}/.well-known/did.json"),
                Page::json(200, &shared_json(&format!("sellers/{name}.did.json"))),
            );
        }

        let report = rig
            .check_at(
                json!({ "url": url }),
                "2026-10-27T15:18:21Z".parse().unwrap(),
            )
            .await;
        assert_eq!(verdicts(&report), expected, "{name}");
        assert_eq!(report["freshness"]["offer_signers"], json!([signer]));
        assert_eq!(
            (faults(&report).as_str(), &report["subject"]["method"]),
            ("", &json!(method)),
            "{name}"
        );

        let later = rig
            .check_at(
                json!({ "url": url }),
                "2026-10-27T15:30:00Z".parse().unwrap(),
            )
            .await;
        assert_eq!(signals(&later, 'S'), "S001:red", "{name}");
    }
}

#[tokio::test]
#[ignore = "outside check: reads ../shared"]
async fn sdk_captures_give_their_signers_and_verdicts() {
    let seller = "0xec509bac9b9ef207592b6cc8556a965922fa17cb";
    for (name, signers, expected) in [
        ("plain", json!([]), "S000:info"),
        ("upto", json!([]), "S000:info"),
        ("bazaar", json!([]), "S000:info"),
        ("insufficient-balance", json!([]), "S000:info"),
        ("offer-eip712", json!([seller]), "S002:good"),
        ("nonce-reused", json!([seller]), "S002:good"),
        // The key verifies, and its DID is on another host than the resource.
        (
            "offer-jws",
            json!(["did:web:seller.example#key-1"]),
            "S003:amber",
        ),
    ] {
        let capture = shared_json(&format!("x402-sdk/402-v2-{name}.json"));
        let place = place_of(&capture["request"]["url"]);
        let rig = Rig::with(
            &["seller.example"],
            &format!("'{}' = 'WEB'", place.split('/').next().unwrap()),
        )
        .await;
        rig.web.serve(&place, page_of(&capture));
        rig.web.serve(
            "seller.example/.well-known/did.json",
            Page::json(200, &shared_json("x402-sdk/did-for-jws-offer.json")),
        );
        let time =
            DateTime::parse_from_rfc2822(capture["headers"]["date"].as_str().unwrap()).unwrap();

        let report = rig
            .check_at(capture["request"].clone(), time.to_utc())
            .await;
        assert_eq!(signals(&report, 'S'), expected, "{name}");
        assert_eq!(report["freshness"]["offer_signers"], signers, "{name}");
        assert_eq!(
            faults(&report),
            "X005:warn",
            "{name}: only plain http is wrong"
        );
        assert_eq!(report["parts"]["payers"]["pay_to"], json!([seller]));
    }
}

/// Serves a case's answers. Those for one method and URL come in turn, and the last repeats.
fn serve_case(web: &Web, responses: &[Value]) {
    let mut by_place: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for response in responses {
        by_place
            .entry(place_of(&response["url"]))
            .or_default()
            .push(response.clone());
    }
    for (place, responses) in by_place {
        let turn = AtomicUsize::new(0);
        web.handle(&place, move |hit| {
            let fits = |response: &&Value| {
                response["method"] == hit.method
                    && response["url"] == format!("https://{}", hit.target)
            };
            let fitting: Vec<&Value> = responses.iter().filter(fits).collect();
            match fitting.last() {
                Some(last) => page_of(
                    fitting
                        .get(turn.fetch_add(1, Ordering::Relaxed))
                        .unwrap_or(last),
                ),
                None => Page::status(404),
            }
        });
    }
}

/// A case's expected result: its lint faults, and values at JSON pointers.
fn expected(case: &str) -> (&'static str, Value) {
    const AMOUNT: &str = "/parts/live_challenge/accepts/0/amount";
    const PAYERS: &str = "/parts/payers/pay_to";
    const STATUS: &str = "/freshness/discovery_status";
    const LISTED: &str = "/freshness/discovery_pay_tos";
    const FIRST_FIX: &str = "/parts/endpoint/findings/0/fix";
    let payee = ["0xbf54cde2922eef1f5f8147d8502fbb31a9c960cb"];
    let terms_read = json!({ AMOUNT: "5000", PAYERS: payee });
    match case {
        "v2-header-only/reported"
        | "v2-header-only/own_zero_bytes_utf8"
        | "400-before-402/own_with_input" => ("", terms_read),
        "v1-body/reported" => (
            "X111:warn",
            json!({ AMOUNT: "5000", PAYERS: payee, FIRST_FIX: "Write \"base\", or move to version 2." }),
        ),
        "v1-body/own_plain_v1" => (
            "",
            json!({ PAYERS: payee, "/parts/endpoint/findings/0/id": "X102" }),
        ),
        "base64url-header/reported" => ("X202:error", terms_read),
        "base64url-header/own_unpadded" => ("X201:warn", terms_read),
        "post-only/reported" => ("", json!({ "/subject/method": "POST", AMOUNT: "5000" })),
        "400-before-402/reported" => (
            "X200:warn",
            json!({ "/overall": "attention", "/freshness/terms": null }),
        ),
        "bad-amount-in-one-option/reported" => (
            "X115:warn",
            json!({ "/overall": "attention", PAYERS: payee, "/parts/live_challenge/accepts/1/amount": "0.005" }),
        ),
        "bad-amount-in-one-option/own_json_number" => (
            "X115:error",
            json!({ AMOUNT: 5000, "/freshness/terms/0/amount": "5000" }),
        ),
        "wrong-eip712-name/reported" => ("X118:error", json!({ "/overall": "red_flags" })),
        "network-names/reported" => (
            "X111:warn",
            json!({ PAYERS: payee, "/parts/payers/not_measured": ["only USDC on Base is indexed"] }),
        ),
        "network-names/own_legacy_name_in_v2" => (
            "X111:error",
            json!({ PAYERS: payee, FIRST_FIX: "Write \"eip155:8453\"." }),
        ),
        "well-known-shapes/reported" => ("", json!({ STATUS: "read", LISTED: [] })),
        "well-known-shapes/own_verb_and_object" => ("", json!({ STATUS: "read", LISTED: payee })),
        "well-known-shapes/own_catch_all_html" => ("", json!({ STATUS: "unreadable" })),
        "rotating-payto/reported" => (
            "",
            json!({ "/overall": "no_red_flags", "/signals/3/id": "P005", "/freshness/pay_to_rotates": true }),
        ),
        _ => panic!("no expected result is written down for {case}"),
    }
}

#[tokio::test]
#[ignore = "outside check: reads ../shared"]
async fn every_later_endpoint_case_gets_a_right_verdict() {
    let mut checked = 0;
    for case in items(&shared_json("endpoint-cases-2.json")) {
        for (variant, input) in case["input"].as_object().unwrap() {
            let rig = Rig::with(&["tides.example"], "").await;
            serve_case(&rig.web, items(&input["responses"]));
            let report = rig.check(input["check"].clone()).await;
            // This rig has no index, which alone is amber.
            let grave = |label: &str| !label.starts_with("P004") && !label.starts_with("P015");
            let grave = labels(&report["signals"], grave);
            let overall = match report["overall"].as_str().unwrap() {
                "attention" if !grave.contains("amber") => "no_red_flags",
                overall => overall,
            };
            let right = items(&case["expected_overall"][variant]);
            let name = format!("{}/{variant}: {}", case["id"], faults(&report));
            assert!(right.contains(&json!(overall)), "{name} is {overall}");
            checked += 1;
        }
    }
    assert_eq!(checked, 23);
}

#[tokio::test]
#[ignore = "outside check: reads ../shared"]
async fn every_endpoint_case_gives_its_result() {
    let mut checked = 0;
    for case in items(&shared_json("endpoint-cases.json")) {
        for (variant, input) in case["input"].as_object().unwrap() {
            let name = format!("{}/{variant}", case["id"].as_str().unwrap());
            let rig = Rig::with(&["tides.example"], "").await;
            serve_case(&rig.web, items(&input["responses"]));
            let report = rig.check(input["check"].clone()).await;
            let (expected_faults, values) = expected(&name);
            assert_eq!(faults(&report), expected_faults, "{name}");
            for (pointer, value) in values.as_object().unwrap() {
                assert_eq!(report.pointer(pointer), Some(value), "{name} at {pointer}");
            }
            checked += 1;
        }
    }
    assert_eq!(checked, 18);
}
