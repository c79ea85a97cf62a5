use coldread::sim::wallet;
use coldread::sim::web::Page;
use coldread::sim::web::seller::{self, OfferKey};
use serde_json::json;

use super::github::Repo;
use super::{Rig, Server};
use crate::harness::shop::{PLACE, URL};

fn submit(server: &Server, check: &str, fields: &[(&str, &str)]) -> (u16, String) {
    let form = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(fields)
        .finish();
    let headers = [("content-type", "application/x-www-form-urlencoded")];
    let reply = server.request(
        "POST",
        &format!("/self-check/{check}"),
        &headers,
        form.as_bytes(),
    );
    (reply.status, String::from_utf8(reply.bytes).unwrap())
}

#[test]
fn every_form_runs_its_check_and_foreign_text_stays_text() {
    let rig = Rig::new("selfcheck.repo_anonymous = true");
    let server = rig.serve(&[]);
    let home = String::from_utf8(server.get("/self-check").bytes).unwrap();
    assert_eq!(home.matches("<form").count(), 4);

    let (url, owner) = ("https://shop.example/api", wallet("shop"));
    rig.web.serve(
        "shop.example/api",
        Page::payment_required(&seller::terms(url, owner)),
    );
    let (status, page) = submit(&server, "x402", &[("url", url), ("method", "POST")]);
    assert!(status == 200 && page.contains("reaches level 0"), "{page}");
    assert!(page.contains(&format!("<img src=\"/badge/{owner:#x}.svg\"")));
    let (status, page) = submit(&server, "x402", &[("url", "\"><script>")]);
    assert!(
        status == 400 && page.contains("&quot;&gt;&lt;script&gt;") && !page.contains("<script")
    );

    let owner = owner.to_string();
    let claim = [
        ("endpoint", url),
        ("ownerAddress", &owner),
        ("method", "dns-txt"),
        ("validDays", ""),
    ];
    let (_, page) = submit(&server, "challenge", &claim);
    let token = &page[page.find("tok_").unwrap()..][..68];
    assert!(
        submit(&server, "ownership", &claim)
            .1
            .contains("Not proven")
    );
    rig.web
        .names
        .set_txt("_endpoint-attest.shop.example", token);
    assert!(
        submit(&server, "ownership", &claim)
            .1
            .contains("The host is proven")
    );

    Repo::new(&rig.web, "a/b", &[("<script>/Cargo.lock", "")]);
    let (status, page) = submit(&server, "repo", &[("repo", "a/b")]);
    assert!(
        status == 200 && page.contains("&lt;script&gt;/Cargo.lock") && !page.contains("<script")
    );
    assert!(page.contains("not a compliance check"));
}

#[test]
fn only_listed_origins_may_read_the_routes() {
    let rig = Rig::new("selfcheck.allowed_origins = ['https://shop.example']");
    let server = rig.serve(&[]);
    let (listed, other) = ("https://shop.example", "https://other.example");
    for (method, path, origin, allowed) in [
        ("GET", "/api/health", listed, Some(listed)),
        ("OPTIONS", "/api/challenge", listed, Some(listed)),
        ("POST", "/api/challenge", listed, Some(listed)),
        ("GET", "/api/health", other, None),
        ("OPTIONS", "/api/challenge", other, None),
        ("GET", "/api/health", "http://shop.example", None),
        ("GET", "/api/health", "null", None),
        ("GET", "/health", other, Some("*")),
    ] {
        let reply = server.request(method, path, &[("origin", origin)], &[]);
        let header = reply.headers.get("access-control-allow-origin");
        let header = header.map(|value| value.to_str().unwrap());
        assert_eq!(header, allowed, "{method} {path} from {origin}");
    }
}

#[test]
fn a_check_that_is_off_has_no_form() {
    let rig = Rig::new("selfcheck.ownership = false");
    let home = String::from_utf8(rig.serve(&[]).get("/self-check").bytes).unwrap();
    assert!(home.matches("<form").count() == 1 && home.contains("switched off"));
}

#[test]
fn terms_that_fit_the_schema_and_that_nobody_can_pay_are_no_pass() {
    let rig = Rig::new("");
    let url = "https://shop.example/api";
    let sell = |terms: &_| {
        rig.web
            .serve("shop.example/api", Page::payment_required(terms))
    };
    let run = |flags: &[&str]| rig.run(&[&["x402", url], flags].concat(), &[]);
    let mut terms = seller::terms(url, wallet("shop"));
    sell(&terms);
    assert_eq!(run(&["--fail-on", "amber"]).code, 0);

    let mut sign_in = terms.clone();
    (sign_in["accepts"], sign_in["extensions"]) = (json!([]), json!({ "sign-in-with-x": {} }));
    sell(&sign_in);
    assert_eq!(run(&["--fail-on", "red"]).code, 0);

    terms["error"] = 5.into();
    sell(&terms);
    run(&["--fail-on", "red"]).assert_fails(3, "the buyer schema");

    terms["error"] = "pay".into();
    terms["accepts"][0]["extra"]["name"] = "HIS WORDS".into();
    sell(&terms);
    let answer = run(&["--json"]);
    assert!(answer.code == 0 && !answer.stdout.contains("HIS WORDS"));
    assert_eq!(answer.json()["buyerCheck"]["status"], "pass");
    assert_eq!(answer.json()["lint"]["findings"][0]["id"], "X118");
    let failed = run(&["--fail-on", "red"]);
    failed.assert_fails(3, "X118");
    assert!(failed.stdout.lines().nth(1).unwrap().contains("cannot pay"));
    assert_eq!(run(&["--fail-on", "red", "--ignore", "X118"]).code, 0);

    let server = rig.serve(&[]);
    let [first, second] = [(); 2].map(|()| submit(&server, "x402", &[("url", url)]).1);
    assert!(
        first.contains("verdict bad") && first.contains("X118"),
        "{first}"
    );
    assert!(!first.contains("earlier result") && second.contains("earlier result"));
    let cached = server.post("/api/x402/check", &json!({ "url": url })).json;
    let until = &cached["cachedUntil"].as_str().unwrap()[..19];
    assert!(until > cached["measuredAt"].as_str().unwrap());
    assert!(second.contains(&format!("run again after {}", until.replace('T', " "))));
}

#[test]
fn a_failed_ownership_check_shows_the_token_that_was_issued() {
    let rig = Rig::new("");
    let (url, owner) = ("https://shop.example/api", wallet("shop").to_string());
    let claim = [
        ("endpoint", url),
        ("ownerAddress", &owner),
        ("method", "dns-txt"),
        ("validDays", "30"),
    ];
    let server = rig.serve(&[]);
    let (_, page) = submit(&server, "challenge", &claim);
    let token = page[page.find("tok_").unwrap()..]
        .split('<')
        .next()
        .unwrap();
    let (_, page) = submit(&server, "ownership", &claim);
    assert!(token.contains('.') && page.contains("Not proven") && page.contains(token));

    let args = [
        "ownership",
        url,
        &owner,
        "--method=dns-txt",
        "--token",
        token,
    ];
    let ran = rig.run(&args, &[]);
    assert!(ran.code == 1 && ran.stdout.contains(token), "{ran:?}");
}

/// The colour of a page's verdict: `good`, `warn`, `bad`, `plain` or `unknown`.
fn tone(page: &str) -> &str {
    let (_, rest) = page.split_once("class=\"verdict ").expect(page);
    rest.split('"').next().unwrap()
}

/// The colour that a full report on the same seller has.
fn tone_of_report(rig: &Rig) -> &'static str {
    let signals = rig.install.json(&["check", URL])["report"]["signals"].take();
    let of_seller = signals
        .as_array()
        .unwrap()
        .iter()
        .filter(|signal| signal["part"] != "payers");
    let severities = Vec::from_iter(of_seller.map(|signal| signal["severity"].as_str().unwrap()));
    match (severities.contains(&"red"), severities.contains(&"amber")) {
        (true, _) => "bad",
        (_, true) => "warn",
        _ => "good",
    }
}

/// A new daemon has no cached measurement.
fn measure(rig: &Rig, fields: &[(&str, &str)]) -> String {
    submit(&rig.serve(&[]), "x402", &[&[("url", URL)], fields].concat()).1
}

#[test]
fn a_get_only_seller_has_the_colour_of_its_report_whatever_a_post_gets() {
    let rig = Rig::new("");
    for (status, expected) in [
        (400, "good"),
        (401, "good"),
        (403, "good"),
        (501, "good"),
        (200, "warn"),
        (500, "warn"),
    ] {
        rig.web.handle(PLACE, move |hit| match hit.method == "GET" {
            true => Page::payment_required(&seller::terms(URL, wallet("shop"))),
            false => Page::status(status),
        });
        let page = measure(&rig, &[("method", "auto")]);
        assert_eq!(
            [tone(&page), tone_of_report(&rig)],
            [expected; 2],
            "{status}"
        );
        assert!(page.contains(&format!("POST got HTTP {status}, so GET was tried")));
        match status {
            403 => assert_eq!(tone(&measure(&rig, &[("method", "POST")])), "good"),
            // A seller who names POST must hear that it is served without payment.
            200 => assert_eq!(tone(&measure(&rig, &[("method", "POST")])), "bad"),
            _ => {}
        }
    }
}

#[test]
fn a_signed_offer_has_the_colour_that_it_has_in_a_report() {
    let rig = Rig::new("");
    let terms = seller::terms(URL, OfferKey::address(1));
    let payload = seller::offer_payload(&terms);
    let with = |field: &str, value| {
        let mut changed = payload.clone();
        changed[field] = value;
        OfferKey::eip712(1, &changed)
    };
    let by_did = |did: &str| OfferKey::Ed25519(3).jws(&format!("{did}#key-1"), &payload);
    rig.web
        .serve("other.example/.well-known/did.json", Page::status(500));
    let sell = |offer| {
        let offering = seller::with_offers(terms.clone(), &[offer]);
        rig.web.serve(PLACE, Page::payment_required(&offering));
    };
    for (offer, expected) in [
        (OfferKey::eip712(1, &payload), "good"),
        (OfferKey::eip712(2, &payload), "warn"),
        (by_did("did:web:other.example"), "bad"),
        (with("validUntil", json!(5)), "bad"),
        (with("amount", json!("1")), "bad"),
    ] {
        sell(offer);
        let page = measure(&rig, &[]);
        assert_eq!([tone(&page), tone_of_report(&rig)], [expected; 2], "{page}");
    }
    rig.run(&["x402", URL, "--fail-on=red"], &[])
        .assert_fails(3, "S001");
    assert_eq!(
        rig.run(&["x402", URL, "--fail-on=red", "--ignore=S001"], &[])
            .code,
        0
    );

    // A self-check does not fetch this document, which is no fault of the seller's.
    sell(by_did("did:web:other.example:keys"));
    assert_eq!(tone(&measure(&rig, &[])), "warn");
}

#[test]
fn a_seller_that_wants_input_is_measured_with_the_body_from_the_form() {
    let rig = Rig::new("");
    let terms = seller::terms(URL, wallet("shop"));
    let tool_result =
        json!({"jsonrpc": "2.0", "id": 1, "result": {"isError": true, "structuredContent": terms}});
    rig.web.handle(PLACE, move |hit| match &*hit.body {
        r#"{"city":"Oslo"}"# => Page::payment_required(&terms),
        body if body.contains("tools/call") => Page::json(200, &tool_result),
        _ => Page::status(422),
    });
    let server = rig.serve(&[]);
    let with_body = |body| submit(&server, "x402", &[("url", URL), ("body", body)]);
    let (_, page) = with_body("");
    assert!(
        tone(&page) == "warn" && page.contains("wants input"),
        "{page}"
    );
    assert!(page.contains("<textarea name=\"body\""));
    let (_, page) = with_body(r#"{ "city": "Oslo" }"#);
    assert!(
        tone(&page) == "good" && page.contains("&quot;Oslo&quot;"),
        "{page}"
    );
    let (_, page) = with_body(r#"{"jsonrpc":"2.0","id":1,"method":"tools/call"}"#);
    assert_eq!(tone(&page), "good", "{page}");
    let (status, page) = with_body("{city");
    assert!(status == 400 && page.contains("The JSON to send"), "{page}");

    let answer = rig.run(
        &["x402", URL, "--json", "--body", r#"{"city":"Oslo"}"#],
        &[],
    );
    assert_eq!(answer.json()["buyerCheck"]["status"], "pass");
}

#[test]
fn a_wrong_wallet_signature_is_red_though_the_host_is_proven() {
    let rig = Rig::new("");
    let server = rig.serve(&[]);
    let owner = OfferKey::address(1).to_string();
    let claim = [
        ("endpoint", URL),
        ("ownerAddress", &owner),
        ("method", "dns-txt"),
    ];
    let (_, page) = submit(&server, "challenge", &claim);
    let token = &page[page.find("tok_").unwrap()..][..68];
    rig.web
        .names
        .set_txt("_endpoint-attest.shop.example", token);
    for (signature, expected) in [
        (String::new(), "good"),
        (super::ownership::sign(1, token), "good"),
        (super::ownership::sign(2, token), "bad"),
        (super::ownership::sign(1, "another text"), "bad"),
    ] {
        let fields = [&claim[..], &[("signature", &*signature)]].concat();
        let (_, page) = submit(&server, "ownership", &fields);
        assert_eq!(tone(&page), expected, "{page}");
    }
}
