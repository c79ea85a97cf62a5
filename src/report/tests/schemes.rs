//! Each scheme and network family, and sellers that are legal though unusual.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;
use crate::x402::Entry;
use crate::x402::offer::{Client, Fault, PaymentOption};

const SOLANA_ACCOUNT: &str = "4Nd1mBQtrMJVYVfKf2PJy9NZUZdTAsp7D4xWLs4gDB4T";
const SOLANA_HELPER: &str = "BYYG3mQji3zV3qmb7JAEv6HEptARoifLVthBqPb2gZyY";

/// What turns the shop's entry into a sound one of this kind.
pub fn sound(kind: &str) -> Value {
    let helper = OfferKey::address(9).to_string();
    let on_solana = |scheme, extra| {
        json!({
            "scheme": scheme, "network": "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp",
            "asset": "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v",
            "payTo": SOLANA_ACCOUNT, "extra": extra,
        })
    };
    match kind {
        "exact" => json!({}),
        "permit2" => json!({ "extra": { "assetTransferMethod": "permit2" } }),
        "upto" => json!({ "scheme": kind, "extra": { "facilitatorAddress": helper } }),
        "batch-settlement" => json!({ "scheme": kind, "extra": {
            "name": "USD Coin", "version": "2", "receiverAuthorizer": helper,
        } }),
        "auth-capture" => json!({ "scheme": kind, "extra": {
            "name": "USD Coin", "version": "2", "captureAuthorizer": helper, "feeRecipient": helper,
            "captureDeadline": 4e9, "refundDeadline": 5e9, "minFeeBps": 0, "maxFeeBps": 100,
        } }),
        "gateway" => json!({ "maxTimeoutSeconds": 604_900, "extra": {
            "name": "GatewayWalletBatched", "version": "1",
            "verifyingContract": "0x77777777Dcc4d5A8B6E418Fd04D8997ef11000eE",
        } }),
        "solana" => on_solana("exact", json!({ "feePayer": SOLANA_HELPER })),
        "solana-upto" => on_solana(
            "upto",
            json!({ "feePayer": SOLANA_HELPER, "receiverAuthorizer": SOLANA_HELPER, "withdrawDelay": 900 }),
        ),
        "xrpl" => json!({
            "network": "xrpl:0", "amount": "0.25", "asset": "USD", "payTo": "rShop",
            "extra": { "areFeesSponsored": false, "issuer": "rBank" },
        }),
        "stellar" => json!({
            "network": "stellar:pubnet", "extra": { "areFeesSponsored": true },
            "asset": format!("CA{}", "2".repeat(54)), "payTo": format!("GA{}", "3".repeat(54)),
        }),
        "hedera" => json!({
            "network": "hedera:mainnet", "asset": "0.0.0", "payTo": "0.0.7",
            "extra": { "feePayer": "0.0.8" },
        }),
        "testnet" => json!({
            "network": "eip155:10143", "asset": "0x534b2f3A21130d7a60830c2Df862319e593943A3",
            "extra": { "name": "USDC", "version": "2" },
        }),
        _ => panic!("no entry of the kind {kind}"),
    }
}

pub fn entry_of(kind: &str) -> Value {
    edited(&terms()["accepts"][0], &sound(kind))
}

fn offering(entries: &[Value]) -> Value {
    edited(&terms(), &json!({ "accepts": entries }))
}

#[test]
fn an_entry_is_payable_with_all_of_its_extra_and_not_without_any_one() {
    let contracts = Config::default().contracts;
    let judge = |raw: &Value| PaymentOption::read(&Entry::new(raw.clone(), false), &contracts);
    for kind in [
        "exact",
        "permit2",
        "upto",
        "batch-settlement",
        "auth-capture",
        "solana",
        "solana-upto",
        "xrpl",
        "stellar",
        "hedera",
        "testnet",
    ] {
        let entry = entry_of(kind);
        let option = judge(&entry);
        assert!(
            option.is_payable() && option.client == Client::Stock,
            "{kind}"
        );
        for name in entry["extra"].as_object().unwrap().keys() {
            let mut lacking = entry.clone();
            lacking["extra"] = edited(&entry["extra"], &json!({ name: null }));
            assert!(
                judge(&lacking).faults.iter().any(Fault::is_fatal),
                "{kind} {name}"
            );
        }
    }
    assert_eq!(judge(&entry_of("gateway")).client, Client::CircleGateway);
}

#[tokio::test]
async fn an_http_resource_and_nulls_in_version_1_are_warnings() {
    let rig = Rig::new().await;
    let mut behind_a_proxy = terms();
    behind_a_proxy["resource"]["url"] = URL.replace("https", "http").into();
    let as_version_1 = json!({
        "network": "base", "amount": null, "maxAmountRequired": "10000", "resource": URL,
        "description": "Weather", "mimeType": "application/json",
    });
    let mut entry = edited(&terms()["accepts"][0], &as_version_1);
    entry["outputSchema"] = Value::Null;
    let version_1 = json!({ "x402Version": 1, "accepts": [entry] });
    for (terms, id) in [(behind_a_proxy, "X130"), (version_1, "X214")] {
        let report = rig.check_terms(&terms).await;
        let findings = items(&report["parts"]["endpoint"]["findings"]);
        let is_expected = |found: &Value| found["id"] == id && found["severity"] == "warn";
        assert!(findings.iter().any(is_expected), "{findings:?}");
    }
}

#[tokio::test]
async fn what_no_stock_client_can_pay_is_never_clean() {
    let rig = Rig::new().await;
    let extra = |name: &str, value: &str| json!({ "extra": { "name": "USD Coin", "version": "2", name: value } });
    let shouted = format!("0x{}", alloy::hex::encode_upper(pay_to()));
    for (kind, changes, expected) in [
        (
            "exact",
            json!({ "network": "eip155:base" }),
            "X111:error X116:warn",
        ),
        ("exact", json!({ "maxTimeoutSeconds": 60.5 }), "X119:error"),
        (
            "exact",
            json!({ "extra": { "assetTransferMethod": "erc7710" } }),
            "X118:error X117:warn",
        ),
        ("exact", extra("paymentFlow", "later"), "X117:warn"),
        (
            "exact",
            extra("assetTransferMethod", "erc7710"),
            "X117:warn",
        ),
        (
            "batch-settlement",
            json!({ "payTo": shouted }),
            "X113:error",
        ),
        (
            "solana",
            json!({ "extra": { "feePayer": "me" } }),
            "X209:error",
        ),
        ("solana", json!({ "asset": "USDC" }), "X116:error"),
        ("solana", json!({ "amount": "9".repeat(20) }), "X115:error"),
        (
            "solana",
            json!({ "scheme": "batch-settlement" }),
            "X117:warn",
        ),
        ("xrpl", json!({ "asset": "XRP" }), "X115:error"),
        (
            "hedera",
            json!({ "network": "tron:728126428" }),
            "X207:warn",
        ),
        ("xrpl", json!({}), ""),
        ("gateway", json!({}), ""),
    ] {
        let entry = edited(&entry_of(kind), &changes);
        let report = rig.check_terms(&offering(&[entry])).await;
        assert_eq!(faults(&report), expected, "{kind} {changes}");
    }
    let short = edited(&entry_of("gateway"), &json!({ "maxTimeoutSeconds": 300 }));
    let report = rig.check_terms(&offering(&[short])).await;
    assert_eq!(finding(&report, "X119")["fix"], "Set it to 604900.");
}

#[tokio::test]
async fn a_testnet_or_unknown_entry_is_a_note_only_after_a_payable_one() {
    let rig = Rig::new().await;
    let good = entry_of("exact");
    for (spare, id) in [
        (entry_of("testnet"), "X112"),
        (edited(&good, &json!({ "scheme": "barter" })), "X117"),
        (
            edited(&entry_of("hedera"), &json!({ "network": "demo:main" })),
            "X207",
        ),
    ] {
        let after = offering(&[good.clone(), spare.clone()]);
        let report = rig.check_terms(&after).await;
        assert_eq!(faults(&report), "");
        assert_eq!(finding(&report, id)["severity"], "info");
        let report = rig.check_terms(&offering(&[spare, good.clone()])).await;
        assert_eq!(faults(&report), format!("{id}:warn"));
    }
    let unpayable = [json!({ "extra": null }), json!({ "scheme": "barter" })];
    let unpayable = unpayable.map(|changes| edited(&good, &changes));
    let report = rig.check_terms(&offering(&unpayable)).await;
    assert_eq!(faults(&report), "X118:error X117:warn");
}

#[tokio::test]
async fn the_resource_is_checked_in_both_versions() {
    let rig = Rig::new().await;
    for (url, description, expected) in [
        (json!(URL), "é".repeat(500), ""),
        (json!(URL), "é".repeat(501), "X210:warn"),
        (json!(null), "Tides".into(), "X130:warn"),
        (json!("/api"), "Tides".into(), "X130:warn"),
        (json!("https://other.example/"), "Tides".into(), "X130:warn"),
    ] {
        let resource = json!({ "url": url, "description": description });
        let v2 = edited(&terms(), &json!({ "resource": resource }));
        assert_eq!(faults(&rig.check_terms(&v2).await), expected, "{url}");
        let v1 = terms_with_entry(json!({
            "network": "base", "amount": null, "maxAmountRequired": "10000",
            "resource": url, "description": description,
        }));
        let v1 = Page::json(402, &json!({ "x402Version": 1, "accepts": v1["accepts"] }));
        assert_eq!(faults(&rig.check_page(v1).await), expected, "{url}");
    }
    let mut tagged = terms();
    tagged["resource"]["tags"] = json!(vec!["a"; 6]);
    assert_eq!(faults(&rig.check_terms(&tagged).await), "X130:warn");
}

#[tokio::test]
async fn a_sign_in_route_and_half_an_emoji_are_not_red() {
    let rig = Rig::new().await;
    let sign_in = json!({ "accepts": [], "extensions": { "sign-in-with-x": { "info": {} } } });
    let report = rig.check_terms(&edited(&terms(), &sign_in)).await;
    assert_eq!(faults(&report), "X211:warn");

    let cut = terms().to_string().replace("service", "\\ud83c");
    let page = Page::status(402).header("payment-required", &STANDARD.encode(cut));
    let report = rig.check_page(page).await;
    assert_eq!(faults(&report), "");
    assert_eq!(finding(&report, "X212")["severity"], "info");
}

#[tokio::test]
async fn a_paid_mcp_tool_gives_its_terms_in_its_result() {
    let rig = Rig::new().await;
    let terms = seller::terms("mcp://tool/height", pay_to());
    let reply = |result: Value| json!({ "jsonrpc": "2.0", "id": 1, "result": result });
    let structured = reply(json!({ "isError": true, "structuredContent": terms }));
    let as_text = reply(json!({ "isError": true, "content": [{ "text": terms.to_string() }] }));
    let stream = Page::status(200)
        .header("content-type", "text/event-stream")
        .body(format!(
            ": hello\r\n\r\nevent: message\r\ndata: {structured}\r\n\r\n"
        ));
    let free = Page::json(200, &reply(json!({ "structuredContent": terms })));
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call" });
    for (page, expected) in [
        (Page::json(200, &structured), ""),
        (Page::json(200, &as_text), ""),
        (stream, ""),
        (free, "X002:error"),
    ] {
        rig.web.handle(PLACE, move |hit| {
            match hit.headers["accept"] == "application/json, text/event-stream" {
                true => page.clone(),
                false => Page::json(406, &json!({ "jsonrpc": "2.0", "error": {} })),
            }
        });
        let report = rig.check(json!({ "url": URL, "body": call })).await;
        assert_eq!(faults(&report), expected);
        if expected.is_empty() {
            assert_eq!(report["parts"]["payers"]["pay_to"], json!([pay_to()]));
        }
    }
    assert_eq!(faults(&rig.check(json!({ "url": URL })).await), "X200:warn");
}
