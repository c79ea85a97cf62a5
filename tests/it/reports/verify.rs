//! `coldread verify`

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chrono::{TimeDelta, Utc};
use coldread::sim::web::Page;
use coldread::sim::web::seller::{self, OfferKey};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::Ran;
use crate::harness::shop::{PLACE, Shop, URL, pay_to, terms};

const DISCOVERY: &str = "shop.example/.well-known/x402";

impl Shop {
    fn verify(&self, flags: &[&str]) -> Ran {
        self.install
            .run(&[&["verify", "report.json"], flags].concat())
    }

    /// The exit code and the state of `--live`, then the exit code with `--warn-only`.
    fn live(&self, flags: &[&str]) -> Value {
        let ran = self.verify(&[&["--live"], flags].concat());
        let warned = self.verify(&[&["--live", "--warn-only"], flags].concat());
        json!([ran.code, ran.json()["state"], warned.code])
    }
}

/// Signs a report with a key of the test's own, and gives the envelope and that key.
fn sign(report: &Value) -> (Value, String) {
    let key = SigningKey::from_bytes(&[5; 32]);
    let hex = alloy::hex::encode(Sha256::digest(serde_jcs::to_vec(report).unwrap()));
    let value = URL_SAFE_NO_PAD.encode(
        key.sign(format!("coldread-report-v1:{hex}").as_bytes())
            .to_bytes(),
    );
    let public_key = URL_SAFE_NO_PAD.encode(key.verifying_key());
    let signature = json!({"alg": "Ed25519", "key_id": "coldread-2026-10-28", "public_key": public_key, "value": value});
    (
        json!({"report": report, "digest": {"hex": hex}, "signature": signature}),
        public_key,
    )
}

#[test]
fn a_stranger_needs_only_the_file_and_the_key_and_gets_no_new_file() {
    let shop = Shop::open("");
    let answer = shop.save_report();
    assert_eq!(shop.verify(&[]).code, 0);

    let (elsewhere, file) = (
        tempfile::tempdir().unwrap(),
        shop.install.path().join("report.json"),
    );
    let verify = |flags: &[&str]| -> Ran {
        let mut command = shop.install.command(&["verify", file.to_str().unwrap()]);
        command
            .args(flags)
            .current_dir(&elsewhere)
            .output()
            .unwrap()
            .into()
    };
    let untrusted = verify(&[]);
    assert_eq!(
        json!([
            untrusted.code,
            untrusted.json()["signature_ok"],
            untrusted.json()["key_ok"]
        ]),
        json!([1, true, false])
    );
    assert_eq!(
        verify(&["--key", answer["signature"]["public_key"].as_str().unwrap()]).code,
        0
    );
    assert_eq!(std::fs::read_dir(&elsewhere).unwrap().count(), 0);
}

#[test]
fn the_form_of_the_file_does_not_matter_and_its_meaning_does() {
    let shop = Shop::open("");
    let answer = shop.save_report();
    let text = answer.to_string();
    let with_member = |member: &str| {
        text.replacen(r#""overall":"#, &format!(r#"{member},"overall":"#), 1)
            .into_bytes()
    };
    let utf16 = format!("\u{feff}{answer:#}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let mut smuggled = answer.clone();
    smuggled["report"]["signals"] =
        json!({"$serde_json::private::RawValue": answer["report"]["signals"].to_string()});
    for (index, (bytes, code)) in [
        (
            format!("\u{feff}{answer:#}")
                .replace('\n', "\r\n")
                .into_bytes(),
            0,
        ),
        (serde_jcs::to_vec(&answer).unwrap(), 0),
        (utf16, 0),
        (with_member(r#""extra":1"#), 1),
        (with_member(r#""overall":"no_red_flags""#), 1),
        (with_member(r#""x":"\ud800""#), 1),
        (with_member(r#""x":1e400"#), 1),
        (smuggled.to_string().into_bytes(), 1),
        (sign(&answer["report"]).0.to_string().into_bytes(), 1),
        (b"{}".to_vec(), 1),
        (text.as_bytes()[..99].to_vec(), 2),
        (vec![b' '; 2 << 20], 2),
    ]
    .into_iter()
    .enumerate()
    {
        shop.write("report.json", bytes);
        let ran = shop.verify(&[]);
        assert_eq!(
            (ran.code, &ran.json()["valid"]),
            (code, &json!(code == 0)),
            "case {index}: {ran:?}"
        );
    }
}

#[test]
fn online_revokes_keys_and_never_adds_one() {
    let shop = Shop::open("");
    let answer = shop.save_report();
    let server = shop.install.serve();
    let report_url = format!(
        "{}/v1/report/{}",
        server.url,
        answer["digest"]["hex"].as_str().unwrap()
    );
    assert_eq!(
        shop.install
            .run(&["verify", &report_url, "--online", &server.url])
            .code,
        0
    );

    let (place, url) = (
        format!("{}/keys.json", shop.web.http),
        format!("http://{}/keys.json", shop.web.http),
    );
    shop.verify(&["--online", &url])
        .assert_fails(2, "keys file");
    let (forged, other_key) = sign(&answer["report"]);
    let revoked = json!({"public_key": answer["signature"]["public_key"], "revoked_at": "2999-01-01T00:00:00Z"});
    let added =
        json!({"kid": forged["signature"]["key_id"], "public_key": other_key, "revoked_at": null});
    shop.web
        .serve(&place, Page::json(200, &json!({"keys": [revoked, added]})));
    assert_eq!(shop.verify(&["--online", &url]).code, 1);

    shop.write("report.json", forged.to_string());
    shop.web.take_hits();
    assert_eq!(
        shop.verify(&["--online", &url, "--live", "--warn-only"])
            .code,
        1
    );
    assert_eq!(
        shop.web.take_hits().len(),
        1,
        "an invalid report is not checked live"
    );
}

#[test]
fn live_tells_fresh_from_stale_from_unknown_from_timeout() {
    let shop = Shop::open("");
    let (fresh, stale, unknown) = (
        json!([0, "fresh", 0]),
        json!([3, "stale", 0]),
        json!([4, "unknown", 0]),
    );
    let listing = |address| Page::json(200, &json!({"payTo": address}));
    let priced = |amount: &str| {
        let mut terms = terms();
        terms["accepts"][0]["amount"] = amount.into();
        Page::payment_required(&terms)
    };
    let other = OfferKey::address(9);
    shop.web.serve(DISCOVERY, listing(pay_to()));
    shop.save_report();
    for (page, discovery, expected) in [
        (priced("10000"), listing(pay_to()), &fresh),
        (priced("9900"), listing(pay_to()), &fresh),
        (priced("10101"), listing(pay_to()), &stale),
        (
            Page::payment_required(&seller::terms(URL, other)),
            listing(other),
            &stale,
        ),
        (priced("10000"), listing(other), &stale),
        (priced("10000"), Page::status(404), &unknown),
        (priced("10000"), Page::status(500), &unknown),
        (Page::status(200), listing(pay_to()), &unknown),
    ] {
        shop.web.serve(PLACE, page);
        shop.web.serve(DISCOVERY, discovery);
        assert_eq!(shop.live(&[]), *expected);
    }
    shop.web.serve(PLACE, Page::silence());
    assert_eq!(shop.live(&["--timeout", "0.5"]), json!([5, "timeout", 5]));
}

#[test]
fn live_compares_signers_and_age() {
    let shop = Shop::open("");
    let signed_by = |seed| {
        seller::with_offers(
            terms(),
            &[OfferKey::eip712(seed, &seller::offer_payload(&terms()))],
        )
    };
    shop.sell(&signed_by(1));
    let mut report = shop.save_report()["report"].take();
    assert_eq!(shop.live(&[])[1], "fresh");
    shop.sell(&signed_by(2));
    assert_eq!(shop.live(&[])[1], "stale");

    report["freshness"]["offer_signers"] = json!(["[object object]"]);
    for (hours_ago, state) in [(23, "fresh"), (25, "stale"), (-1, "unknown")] {
        report["checked_at"] = (Utc::now() - TimeDelta::hours(hours_ago))
            .to_rfc3339()
            .into();
        let (envelope, key) = sign(&report);
        shop.write("report.json", envelope.to_string());
        assert_eq!(shop.live(&["--key", &key])[1], state);
    }
}
