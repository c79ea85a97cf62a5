use alloy::primitives::{Signature, eip191_hash_message};
use coldread::sim::web::Page;
use coldread::sim::web::seller::OfferKey;
use serde_json::{Value, json};

use super::{Rig, Server, refused};

const CHALLENGE: &str = "/api/challenge";
const VERIFY: &str = "/api/verify-ownership";
const ENDPOINT: &str = "https://shop.example/api";
const RECORD: &str = "_endpoint-attest.shop.example";
const FILE: &str = "shop.example/.well-known/endpoint-attest.txt";

fn owner() -> String {
    OfferKey::address(7).to_string()
}

fn claim(method: &str) -> Value {
    json!({ "endpoint": ENDPOINT, "ownerAddress": owner(), "method": method })
}

fn with(mut body: Value, field: &str, value: impl Into<Value>) -> Value {
    body[field] = value.into();
    body
}

fn token(server: &Server, body: &Value) -> String {
    let answer = server.post(CHALLENGE, body).json;
    answer["dnsTxt"]["token"].as_str().unwrap().to_owned()
}

pub fn sign(seed: u8, message: &str) -> String {
    let key = k256::ecdsa::SigningKey::from_slice(&[seed; 32]).unwrap();
    let signed = key.sign_prehash_recoverable(&eip191_hash_message(message).0);
    Signature::from(signed.unwrap()).to_string()
}

#[test]
fn the_published_token_vector_holds() {
    let secret = "tokenizen-public-conformance-secret-not-for-production-0001";
    let expected = "tok_32b90809e22f023869625cd000e48813d92a6e759f1644d7934487df2cde3e81";
    let rig = Rig::new("");
    let env = [("TRUST_ATTEST_OWNERSHIP_SECRET", secret)];
    let server = rig.serve(&env);
    let address = format!("0x{}", "1".repeat(40));
    for endpoint in [
        "https://mcp.example.com/sse",
        "https://MCP.example.com:443/sse/?a#b",
    ] {
        let body = json!({ "endpoint": endpoint, "ownerAddress": address });
        let answer = server.post(CHALLENGE, &body).json;
        let (record, file) = (
            "_endpoint-attest.mcp.example.com",
            "https://mcp.example.com/.well-known/endpoint-attest.txt",
        );
        assert_eq!(
            answer["dnsTxt"],
            json!({ "location": record, "token": expected })
        );
        assert_eq!(
            answer["wellKnownFile"],
            json!({ "location": file, "token": expected })
        );
        assert_eq!(
            rig.run(&["challenge", endpoint, &address, "--json"], &env)
                .json(),
            answer
        );
    }
    let short = [("TRUST_ATTEST_OWNERSHIP_SECRET", "short")];
    rig.run(&["challenge", ENDPOINT, &address], &short)
        .assert_fails(2, "32 or more");
}

#[test]
fn a_dns_proof_outlives_a_restart_and_binds_endpoint_and_address() {
    let rig = Rig::new("");
    let body = claim("dns-txt");
    let token = token(&rig.serve(&[]), &body);
    let server = rig.serve(&[]);
    let before = server.post(VERIFY, &body);
    assert_eq!((before.status, &before.json["ok"]), (200, &json!(false)));
    assert!(before.json["reason"].is_string() && before.json["verifiedAt"].is_null());

    // The padding makes the token straddle two chunks of the record.
    rig.web
        .names
        .set_txt(RECORD, &format!("{}{token} ", " ".repeat(220)));
    let proof = server.post(VERIFY, &body).json;
    assert_eq!([&proof["ok"], &proof["addressProven"]], [true, false]);
    assert_eq!([&proof["token"], &proof["location"]], [&token, RECORD]);
    assert!(proof["verifiedAt"].is_string());
    for other in [
        with(body.clone(), "endpoint", "https://shop.example/other"),
        with(
            body.clone(),
            "ownerAddress",
            OfferKey::address(8).to_string(),
        ),
    ] {
        assert_eq!(server.post(VERIFY, &other).json["ok"], false);
    }
    assert!(rig.requests().is_empty());

    let command = |method| rig.run(&["ownership", ENDPOINT, &owner(), "--method", method], &[]);
    assert_eq!(
        [command("dns-txt").code, command("well-known-file").code],
        [0, 1]
    );
}

#[test]
fn the_file_may_hold_several_tokens_as_editors_save_them() {
    let rig = Rig::unlimited("");
    let server = rig.serve(&[]);
    let body = claim("well-known-file");
    let token = token(&server, &body);
    let file = |text: String| Page::status(200).body(text);
    let utf16 = format!("\u{feff}{token}\r\n");
    let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    rig.web.serve("shop.example/moved", file(token.clone()));
    for (page, reason) in [
        (file(token.clone()), ""),
        (file(format!("\u{feff}{token}\r\ntok_other\r\n")), ""),
        (file(format!("# ours\ntok_other\r\n\r\n  {token}\t\n")), ""),
        (Page::status(200).body(utf16), ""),
        (file(format!("<p>{token}</p>")), "no token"),
        (file(format!("{token}\n{}", " ".repeat(8192))), "over 8 KiB"),
        (Page::status(404).body(token.clone()), "HTTP 404"),
        (Page::status(302).header("location", "/moved"), "redirected"),
    ] {
        rig.web.serve(FILE, page);
        let proof = server.post(VERIFY, &body).json;
        assert_eq!(proof["ok"], reason.is_empty(), "{proof}");
        assert!(
            proof["reason"]
                .as_str()
                .unwrap_or_default()
                .contains(reason),
            "{proof}"
        );
    }
}

#[test]
fn only_the_addresss_own_signature_of_a_published_token_proves_it() {
    let rig = Rig::new("");
    let server = rig.serve(&[]);
    let body = claim("dns-txt");
    let dated = token(&server, &with(body.clone(), "validDays", 30));
    let signed = |signature: String| {
        let proof = server
            .post(VERIFY, &with(body.clone(), "signature", signature))
            .json;
        (proof["ok"] == true, proof["addressProven"] == true)
    };
    assert_eq!(signed(sign(7, &dated)), (false, false));
    rig.web.names.set_txt(RECORD, &dated);
    assert_eq!(signed(sign(7, &dated)), (true, true));
    assert_eq!(signed(sign(8, &dated)), (true, false));
    assert_eq!(signed(sign(7, "another message")), (true, false));
    assert!(server.post(VERIFY, &body).json["expiresAt"].is_string());
    refused(
        &server,
        VERIFY,
        &with(body, "signature", "0x12"),
        400,
        "signature",
    );
}

#[test]
fn bad_input_and_private_hosts_are_refused() {
    let rig = Rig::unlimited("");
    let server = rig.serve(&[]);
    let long = format!("{ENDPOINT}/{}", "a".repeat(2048));
    for (field, value) in [
        ("endpoint", json!("ftp://shop.example/")),
        ("endpoint", json!("https://a:b@shop.example/")),
        ("endpoint", json!(format!("http://{}/", rig.web.http))),
        ("endpoint", json!("http://printer.local/")),
        ("endpoint", json!(long)),
        ("endpoint", json!(7)),
        ("ownerAddress", json!("0x12")),
    ] {
        for path in [CHALLENGE, VERIFY] {
            refused(
                &server,
                path,
                &with(claim("dns-txt"), field, value.clone()),
                400,
                field,
            );
        }
    }
    refused(&server, VERIFY, &claim("pigeon"), 400, "method");
    refused(
        &server,
        CHALLENGE,
        &with(claim(""), "validDays", 0),
        400,
        "validDays",
    );
    refused(
        &server,
        CHALLENGE,
        &json!([ENDPOINT, owner(), 1]),
        400,
        "object",
    );
    refused(&server, CHALLENGE, &json!("a".repeat(17_000)), 413, "16384");

    rig.web
        .names
        .set_addresses("inside.example", &[rig.web.http.ip()]);
    for method in ["dns-txt", "well-known-file"] {
        let body = with(claim(method), "endpoint", "http://inside.example/");
        refused(&server, VERIFY, &body, 400, "not public (loopback)");
    }
    assert!(rig.requests().is_empty());
}

#[test]
fn each_caller_gets_30_challenges_and_10_proofs() {
    let rig = Rig::new("api.tokens = ['key']");
    let server = rig.serve(&[]);
    let body = claim("dns-txt");
    for (path, allowed) in [(CHALLENGE, 30), (VERIFY, 10)] {
        // The allowance refills meanwhile, so a slow machine gets a few more.
        let passes = (0..).take_while(|_| server.post(path, &body).status == 200);
        assert!((allowed..allowed + 8).contains(&passes.take(99).count()));
        let holder = [("authorization", "Bearer key")];
        let reply = server.request("POST", path, &holder, body.to_string().as_bytes());
        assert_eq!(reply.status, 200);
    }
}

#[test]
fn each_group_can_be_switched_off() {
    let rig = Rig::new("selfcheck = { ownership = false, x402 = false, repo = false }");
    let server = rig.serve(&[("CRA_CHECK_GITHUB_TOKEN", "token")]);
    let body = with(with(claim("dns-txt"), "url", ENDPOINT), "repo", "a/b");
    for (path, setting) in [
        (CHALLENGE, "selfcheck.ownership"),
        (VERIFY, "selfcheck.ownership"),
        ("/api/x402/check", "selfcheck.x402"),
        ("/api/cra/check", "selfcheck.repo"),
    ] {
        refused(&server, path, &body, 503, setting);
        assert!(server.get("/openapi.json").json["paths"][path]["post"].is_object());
    }
    rig.run(&["x402", ENDPOINT], &[])
        .assert_fails(2, "switched off");
    assert_eq!(server.get("/api/health").json, json!({ "ok": true }));
}
