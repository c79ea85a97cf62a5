//! The gate's answer, its receipts, how it fails, and its command.

use alloy::primitives::{B256, U256};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;

use super::fake_chain::{FakeChain, PAYER, PERSON, REVERTER, USDC};
use super::reasons::{sound_payment, sound_transaction};
use super::{canonical_hash, codes, lists, merged, post};
use crate::harness::Server;
use crate::model::assert_has;

#[test]
fn the_intent_is_normalised_and_every_read_is_at_the_reported_block() {
    let chain = FakeChain::new("");
    let server = chain.install.serve();
    let terms = json!({
        "scheme": "EXACT", "network": "ethereum", "asset": USDC.to_checksum(None), "amount": 5, "payTo": PERSON,
        "resource": "https://Shop.example", "validBefore": "4000000000", "extra": {"name": "USD Coin"},
    });
    let answer = post(
        &server,
        "/preflight",
        &json!({"from": PAYER, "payment": terms, "policy": {"maxValueEth": 0.5}}),
    )
    .json;
    let intent = json!({
        "kind": "payment", "from": PAYER, "policy": {"maxValueWei": "500000000000000000"},
        "payment": {
            "scheme": "exact", "network": "ethereum", "asset": USDC, "amount": "5", "payTo": PERSON,
            "resource": "https://Shop.example", "maxTimeoutSeconds": null,
            "extra": {"validAfter": null, "validBefore": 4_000_000_000u64, "facilitator": null, "name": "USD Coin"},
        },
    });
    assert_eq!(answer["intent"], intent);
    assert_has(
        &answer,
        json!({"verdict": "PASS", "intentHash": canonical_hash(&intent), "payerBalance": {"raw": "1000000", "usd": 1}}),
    );
    assert!(lists(&answer["checked"], "payer_balance") && lists(&answer["notChecked"], "timeout"));

    let answer = post(&server, "/preflight", &sound_transaction()).json;
    let hash = B256::from(U256::from(1000));
    assert_has(
        &answer,
        json!({
            "block": {"number": 1000, "hash": hash},
            "intent": {"chainId": 1, "value": "0", "policy": {}},
            "decoded": {"action": "transfer", "recipient": PERSON, "amount": "5", "token": {"address": USDC, "symbol": "FAKE", "decimals": 6}},
            "simulation": {"status": "ok"},
        }),
    );
    assert_eq!(chain.conditions().pins, vec![json!({"blockHash": hash}); 5]);

    let reverted = post(
        &server,
        "/preflight",
        &merged(sound_transaction(), &json!({"to": REVERTER})),
    )
    .json;
    assert_eq!(
        reverted["simulation"],
        json!({"status": "revert", "reason": "nope"})
    );
    assert_has(
        &server.get("/usage").json,
        json!({
            "total": 3, "byVerdict": {"PASS": 2, "BLOCK": 1}, "byKind": {"payment": 1, "transaction": 2}, "byStatus": {"200": 3},
        }),
    );
}

#[test]
fn an_old_block_is_flagged_and_an_unreadable_chain_gives_no_receipt() {
    let chain = FakeChain::new("");
    let server = chain.install.serve();
    for (age, expected) in [(31, "stale_block"), (121, "stale_block!")] {
        chain.conditions().age_seconds = age;
        assert_eq!(
            codes(&post(&server, "/preflight", &sound_payment()).json),
            expected
        );
    }
    drop(server);

    chain.conditions().call_error = Some("rate limit exceeded");
    let unset_chain = json!({"to": PERSON, "chainId": 42161});
    for (is_down, request) in [
        (false, sound_payment()),
        (false, sound_transaction()),
        (true, sound_payment()),
        (false, unset_chain),
    ] {
        chain.conditions().is_down = is_down;
        let reply = post(&chain.install.serve(), "/preflight", &request);
        assert_eq!(
            (reply.status, &reply.json["error"]),
            (503, &json!("chain_unavailable"))
        );
        assert!(reply.json.get("receipt").is_none());
    }
}

#[test]
fn a_policy_that_would_not_be_enforced_is_refused() {
    let chain = FakeChain::new("gate.per_minute = 8");
    let server = chain.install.serve();
    for (changes, error, naming) in [
        (
            json!({"policy": {"maxAmountUSD": 1}}),
            "invalid_policy",
            "maxAmountUSD",
        ),
        (
            json!({"policy": {"allowedPayTo": PERSON}}),
            "invalid_policy",
            "allowedPayTo",
        ),
        (
            json!({"policy": {"maxAmountUsd": -1}}),
            "invalid_policy",
            "maxAmountUsd",
        ),
        (json!({"policy": []}), "invalid_policy", "object"),
        (
            json!({"polcy": {"maxAmountUsd": 1}}),
            "invalid_policy",
            "polcy",
        ),
        (json!({"maxAmountUsd": 1}), "invalid_policy", "maxAmountUsd"),
        (json!({"kind": "swap"}), "invalid_kind", "kind"),
        (json!({"kind": null, "to": PERSON}), "invalid_kind", "kind"),
    ] {
        let reply = post(&server, "/preflight", &merged(sound_payment(), &changes));
        assert_eq!(
            (reply.status, &reply.json["error"]),
            (400, &json!(error)),
            "{changes}"
        );
        assert!(
            reply.json["message"].as_str().unwrap().contains(naming),
            "{reply:?}"
        );
    }
    let limited = (0..50)
        .map(|_| post(&server, "/preflight", &json!({})))
        .find(|reply| reply.status == 429);
    assert!(limited.unwrap().headers.contains_key("retry-after"));
    assert_eq!(
        server
            .request("POST", "/preflight", &[], br#"{"to":"a","to":"b"}"#)
            .status,
        400
    );
}

#[test]
fn a_limit_on_the_other_kind_of_intent_is_named_as_not_checked() {
    let chain = FakeChain::new("");
    let server = chain.install.serve();
    let limits = json!({"policy": {"allowedNetworks": ["ethereum"], "allowedTo": [USDC]}});
    for (request, applied, unused) in [
        (sound_payment(), "allowedNetworks", "allowedTo"),
        (sound_transaction(), "allowedTo", "allowedNetworks"),
    ] {
        let answer = post(&server, "/preflight", &merged(request, &limits)).json;
        let unchecked = &answer["notChecked"];
        assert!(
            lists(unchecked, unused) && !lists(unchecked, applied),
            "{answer}"
        );
    }
}

#[test]
fn a_receipt_allows_only_its_own_intent_and_outlives_a_restart() {
    let chain = FakeChain::new("");
    let server = chain.install.serve();
    let request = merged(sound_payment(), &json!({"ttlSeconds": 9999}));
    let receipt = post(&server, "/preflight", &request).json["receipt"].take();
    assert_eq!(receipt["ttlSeconds"], 300);
    let blocked = post(
        &server,
        "/preflight",
        &merged(sound_payment(), &json!({"amount": "0"})),
    )
    .json;
    drop(server);

    let server = chain.install.serve();
    let with = |changes| json!({"receipt": receipt, "intent": merged(request.clone(), &changes)});
    let edited = |changes| merged(receipt.clone(), &changes);
    for (body, reason, sign_allowed) in [
        (with(json!({})), None, true),
        (receipt.clone(), None, false),
        (
            with(json!({"amount": "290001"})),
            Some("intent_mismatch"),
            false,
        ),
        (
            with(json!({"extra": {"version": "1"}})),
            Some("intent_mismatch"),
            false,
        ),
        (with(json!({"chainId": 1})), None, true),
        (
            with(json!({"chainId": 8453})),
            Some("intent_mismatch"),
            false,
        ),
        (blocked, Some("blocked"), false),
        (json!({}), Some("missing_receipt"), false),
        (
            edited(json!({"spec": "other"})),
            Some("unknown_spec"),
            false,
        ),
        (
            edited(json!({"signature": null})),
            Some("missing_signature"),
            false,
        ),
        (
            edited(json!({"expiresAt": "2999-01-01T00:00:00.000Z"})),
            Some("bad_signature"),
            false,
        ),
    ] {
        let standing = post(&server, "/preflight/verify", &body).json;
        assert_has(
            &standing,
            json!({"valid": reason.is_none(), "reason": reason, "sign_allowed": sign_allowed}),
        );
    }
    drop(server);

    let mut command = chain.install.command(&["serve"]);
    command.env("PREFLIGHT_SECRET", "our own");
    let server = Server::start(command);
    assert_eq!(
        post(&server, "/preflight/verify", &receipt).json["reason"],
        "bad_signature"
    );
    let receipt = post(&server, "/preflight", &request).json["receipt"].take();
    let signed = serde_jcs::to_vec(&merged(receipt.clone(), &json!({"signature": null}))).unwrap();
    let mac = Hmac::<sha2::Sha256>::new_from_slice(b"our own")
        .unwrap()
        .chain_update(signed);
    assert_eq!(
        receipt["signature"],
        alloy::hex::encode(mac.finalize().into_bytes())
    );
}

#[test]
fn the_command_exits_by_verdict_and_its_receipt_holds_at_the_daemon() {
    let chain = FakeChain::new("");
    let run = |changes, flags: &[&str]| {
        let text = format!("\u{feff}{:#}\r\n", merged(sound_payment(), &changes));
        std::fs::write(chain.install.path().join("request.json"), text).unwrap();
        chain
            .install
            .run(&[&["preflight", "request.json"], flags].concat())
    };
    let careful = run(json!({"scheme": "upto"}), &[]);
    assert!(
        careful.code == 3 && careful.stdout.contains("non_exact_scheme"),
        "{careful:?}"
    );
    assert_eq!(
        run(json!({"scheme": "upto"}), &["--accept-caution"]).code,
        0
    );
    assert_eq!(run(json!({"amount": "0"}), &["--accept-caution"]).code, 4);
    run(json!({"policy": {"cap": 1}}), &[]).assert_fails(2, "cap");

    let passed = run(json!({}), &["--json"]);
    assert_eq!(passed.code, 0);
    assert_eq!(
        post(&chain.install.serve(), "/preflight/verify", &passed.json()).json["sign_allowed"],
        true
    );
}
