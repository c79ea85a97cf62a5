use std::sync::atomic::{AtomicU8, Ordering};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE};

use super::*;
use crate::chain::BASE_USDC;

const SOLANA_PAY_TO: &str = "4Nd1mBQtrMJVYVfKf2PJy9NZUZdTAsp7D4xWLs4gDB4T";

fn v1_terms(network: &str) -> Value {
    let changes = json!({
        "network": network, "amount": null, "maxAmountRequired": "10000",
        "resource": URL, "description": "",
    });
    json!({ "x402Version": 1, "accepts": terms_with_entry(changes)["accepts"] })
}

#[tokio::test]
async fn an_entry_is_judged_by_whether_a_stock_client_could_pay_it() {
    let rig = Rig::new().await;
    let mistyped = pay_to().to_string().replacen('a', "A", 1);
    for (changes, expected) in [
        (json!({}), ""),
        (json!({ "payTo": null }), "X110:error"),
        (
            json!({ "amount": null, "maxAmountRequired": "10000" }),
            "X110:error",
        ),
        (json!({ "maxAmountRequired": "99999" }), "X208:error"),
        (json!({ "network": "base" }), "X111:error"),
        (json!({ "network": "eip155:84532" }), "X112:warn X116:warn"),
        (json!({ "payTo": mistyped }), "X113:error"),
        (json!({ "payTo": Address::ZERO }), "X113:error"),
        (json!({ "payTo": BASE_USDC }), "X114:error"),
        (json!({ "amount": "0.01" }), "X115:error"),
        (json!({ "amount": "-5" }), "X115:error"),
        (json!({ "amount": "9".repeat(90) }), "X115:error"),
        (json!({ "amount": 10000 }), "X115:error"),
        (json!({ "amount": "0" }), "X115:warn"),
        (json!({ "asset": "USDC" }), "X116:error"),
        (json!({ "scheme": "barter" }), "X117:warn"),
        (json!({ "extra": null }), "X118:error"),
        (
            json!({ "extra": { "name": "USDC", "version": "2" } }),
            "X118:error",
        ),
        (json!({ "extra": { "assetTransferMethod": "permit2" } }), ""),
        (json!({ "maxTimeoutSeconds": "60" }), "X119:error"),
        (json!({ "maxTimeoutSeconds": 5 }), "X119:warn"),
    ] {
        let report = rig.check_terms(&terms_with_entry(changes.clone())).await;
        assert_eq!(faults(&report), expected, "{changes}");
    }
}

#[tokio::test]
async fn a_bad_entry_beside_a_good_one_is_amber() {
    let accepts = json!([
        terms_with_entry(json!({ "amount": "1.5" }))["accepts"][0],
        terms()["accepts"][0]
    ]);
    let report = Rig::new()
        .await
        .check_terms(&edited(&terms(), &json!({ "accepts": accepts })))
        .await;
    assert_eq!(signals(&report, 'E'), "E002:amber");
    assert_eq!(finding(&report, "X115")["where"], "accepts[0]");
    assert_eq!(
        report["parts"]["live_challenge"]["accepts"][0]["amount"],
        "1.5"
    );
}

#[tokio::test]
async fn terms_are_read_however_they_are_sent() {
    let rig = Rig::new().await;
    // The run of ? puts a / in the base64, and the length leaves it padded.
    let mut text = edited(&terms(), &json!({ "error": "??????" })).to_string();
    text += &" ".repeat(4 - text.len() % 3);
    let in_header = |value: &str| Page::status(402).header("payment-required", value);
    let standard = || in_header(&STANDARD.encode(&text));
    let repeated_key = text.replacen('{', r#"{"x402Version":1,"#, 1);
    for (page, expected) in [
        (standard(), ""),
        (in_header(&STANDARD_NO_PAD.encode(&text)), "X201:warn"),
        (in_header(&URL_SAFE.encode(&text)), "X202:error"),
        (in_header(&text), "X202:error"),
        (in_header(&STANDARD.encode(repeated_key)), "X205:warn"),
        (
            in_header(&STANDARD.encode(format!("{text}{}", " ".repeat(90_000)))),
            "X203:warn",
        ),
        (standard().header("payment-required", "e30="), "X202:error"),
        (
            standard().header("cache-control", "max-age=60"),
            "X007:warn",
        ),
        (standard().body(vec![b' '; 300_000]), ""),
        (standard().body(v1_terms("base").to_string()), ""),
        (
            standard().body(terms_with_entry(json!({ "amount": "20000" })).to_string()),
            "X204:error",
        ),
        (
            standard().body(terms_with_entry(json!({ "payTo": OfferKey::address(9) })).to_string()),
            "X204:error",
        ),
        (Page::json(402, &terms()), "X103:error"),
        (Page::json(402, &v1_terms("base")), ""),
        (Page::json(402, &v1_terms("eip155:8453")), "X111:warn"),
        (
            in_header("!").body(format!("\u{feff}{}", v1_terms("base"))),
            "X101:warn X006:warn",
        ),
        (
            Page::payment_required(&edited(&terms(), &json!({ "x402Version": "2" }))),
            "X102:error",
        ),
        (
            Page::payment_required(&edited(
                &terms(),
                &json!({ "accepts": terms()["accepts"][0] }),
            )),
            "X110:error",
        ),
    ] {
        let report = rig.check_page(page).await;
        assert_eq!(faults(&report), expected);
        assert_eq!(
            report["parts"]["live_challenge"]["accepts"][0]["amount"],
            "10000"
        );
        assert_eq!(
            report["parts"]["payers"]["pay_to"],
            json!([pay_to()]),
            "{expected}"
        );
    }
}

#[tokio::test]
async fn an_answer_without_terms_gets_the_verdict_of_its_kind() {
    let rig = Rig::new().await;
    for (page, overall, expected) in [
        (Page::status(402).body("<html>"), "red_flags", "X101:error"),
        (
            Page::payment_required(&edited(&terms(), &json!({ "accepts": [] }))),
            "red_flags",
            "X110:error",
        ),
        (Page::status(422), "attention", "X200:warn"),
        (Page::status(200), "unreachable", "X002:error"),
        (Page::status(503), "unreachable", "X002:error"),
    ] {
        let report = rig.check_page(page).await;
        assert_eq!(
            (&report["overall"], faults(&report).as_str()),
            (&json!(overall), expected)
        );
        assert!(report["freshness"]["terms_fingerprint"].is_null());
    }
}

#[tokio::test]
async fn the_method_that_is_for_sale_is_found_and_gets_the_callers_body() {
    let rig = Rig::new().await;
    rig.web.handle(PLACE, |hit| {
        match (hit.method.as_str(), hit.body.as_str()) {
            ("POST", r#"{"port":7}"#) => Page::payment_required(&terms()),
            ("POST", _) => Page::status(400),
            _ => Page::status(405),
        }
    });
    assert_eq!(faults(&rig.check(json!({ "url": URL })).await), "X200:warn");
    let report = rig
        .check(json!({ "url": URL, "body": { "port": 7 } }))
        .await;
    assert_eq!(
        (faults(&report).as_str(), &report["subject"]["method"]),
        ("", &json!("POST"))
    );

    rig.web.handle(PLACE, |hit| {
        if hit.method == "POST" {
            Page::payment_required(&terms())
        } else {
            Page::status(200)
        }
    });
    assert_eq!(faults(&rig.check(json!({ "url": URL })).await), "X002:warn");
}

#[tokio::test]
async fn payers_that_cannot_be_measured_are_no_fault_and_never_none() {
    let rig = Rig::new().await;
    let mut reports = Vec::new();
    for changes in [
        super::schemes::sound("batch-settlement"),
        super::schemes::sound("gateway"),
        json!({ "network": "eip155:777", "asset": OfferKey::address(9) }),
    ] {
        reports.push(rig.check_terms(&terms_with_entry(changes)).await);
    }
    let requests = AtomicU8::new(1);
    rig.web.handle(PLACE, move |_| {
        Page::payment_required(&seller::terms(
            URL,
            OfferKey::address(requests.fetch_add(1, Ordering::Relaxed)),
        ))
    });
    reports.push(rig.check(json!({ "url": URL })).await);
    assert_eq!(reports[3]["freshness"]["pay_to_rotates"], true);
    // Last, since any price after it would be a steep rise.
    let dust = terms_with_entry(json!({ "amount": "99" }));
    reports.push(rig.check_terms(&dust).await);
    // A channel's demand can be judged, though not from this empty index.
    let unread = ("P005:info P004:amber P015:info", "attention");
    // Nor can that index rule out a ring at an address that stays the same.
    let unjudged = ("P005:info P015:amber", "attention");
    let rotating = ("P005:info", "no_red_flags");
    let expected = [unread, unjudged, unjudged, rotating, unjudged];
    for (report, (expected, overall)) in reports.into_iter().zip(expected) {
        assert_eq!(
            (signals(&report, 'P').as_str(), &report["overall"]),
            (expected, &json!(overall))
        );
    }
}

#[tokio::test]
async fn an_expected_pay_to_ignores_case_only_in_evm_hex() {
    let rig = Rig::new().await;
    let solana = json!({
        "network": "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp",
        "asset": "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v",
        "payTo": SOLANA_PAY_TO,
    });
    let accepts = json!([
        terms()["accepts"][0],
        terms_with_entry(solana)["accepts"][0]
    ]);
    rig.web.serve(
        PLACE,
        Page::payment_required(&edited(&terms(), &json!({ "accepts": accepts }))),
    );
    for (expected, is_red) in [
        (format!("0x{}", alloy::hex::encode_upper(pay_to())), false),
        (OfferKey::address(9).to_string(), true),
        (SOLANA_PAY_TO.to_owned(), false),
        (SOLANA_PAY_TO.replace('N', "n"), true),
    ] {
        let report = rig.check(json!({ "url": URL, "pay_to": expected })).await;
        assert_eq!(
            signals(&report, 'E').contains("E005:red"),
            is_red,
            "{expected}"
        );
        assert_eq!(report["parts"]["payers"]["pay_to"], json!([pay_to()]));
        assert_eq!(
            report["parts"]["live_challenge"]["accepts"][1]["pay_to"],
            SOLANA_PAY_TO
        );
    }
}

#[tokio::test]
async fn the_discovery_file_is_compared_with_the_live_pay_to() {
    let rig = Rig::new().await;
    let other = OfferKey::address(9);
    for (page, status, listed, expected) in [
        (Page::status(410), "absent", json!([]), "E003:good"),
        (Page::status(500), "unreadable", json!(null), "E003:good"),
        (
            Page::status(200).body("<html>"),
            "unreadable",
            json!(null),
            "E003:good",
        ),
        (
            Page::json(200, &json!({ "resources": ["GET /api"] })),
            "read",
            json!([]),
            "E003:good",
        ),
        (
            Page::json(200, &terms()),
            "read",
            json!([pay_to()]),
            "E003:good",
        ),
        (
            Page::json(200, &json!({ "payTo": other })),
            "read",
            json!([other]),
            "E002:amber E004:amber",
        ),
    ] {
        rig.web.serve("shop.example/.well-known/x402", page);
        let report = rig.check_terms(&terms()).await;
        assert_eq!(report["freshness"]["discovery_status"], status);
        assert_eq!(report["freshness"]["discovery_pay_tos"], listed);
        assert_eq!(signals(&report, 'E'), expected);
    }
}

#[tokio::test]
async fn directory_readiness_follows_what_the_seller_publishes() {
    let rig = Rig::new().await;
    let statuses = |report: Value| {
        json!(
            items(&report["parts"]["endpoint"]["directories"])
                .iter()
                .map(|entry| &entry["status"])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(
        statuses(rig.check_terms(&terms()).await),
        json!(["ready", "not_ready", "ready", "not_ready"])
    );

    rig.web.serve(
        "shop.example/.well-known/x402",
        Page::json(200, &json!({ "resources": [URL] })),
    );
    let bazaar = json!({ "info": { "input": { "method": "GET" }, "output": {} }, "schema": {} });
    let listed = edited(&terms(), &json!({ "extensions": { "bazaar": bazaar } }));
    assert_eq!(statuses(rig.check_terms(&listed).await)[1], "not_ready");

    let openapi = json!({ "paths": { "/api": { "get": { "x-payment-info": {} } } } });
    rig.web
        .serve("shop.example/openapi.json", Page::json(200, &openapi));
    assert_eq!(
        statuses(rig.check_terms(&listed).await),
        json!(["ready", "ready", "ready", "needs_payment"])
    );
}
