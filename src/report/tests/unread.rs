//! What could not be read is said to be unread, and never missing or fine.

use super::*;
use crate::sim::web::Agent;

const LISTING: &str = "shop.example/.well-known/agent-registration.json";
const DID: &str = "did:web:shop.example";
const DID_PLACE: &str = "shop.example/.well-known/did.json";

#[track_caller]
fn assert_says(part: &Value, words: &str) {
    assert!(part.to_string().contains(words), "{part}");
}

#[tokio::test]
async fn a_broken_list_of_agents_is_not_an_empty_one() {
    let rig = Rig::new().await;
    let too_deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    for (body, expected) in [
        (r#"{"registrations":["#, "I006:info"),
        (too_deep.as_str(), "I006:info"),
        ("<html>", "I000:info"),
    ] {
        rig.web.serve(LISTING, Page::status(200).body(body));
        assert_eq!(signals(&rig.check_terms(&terms()).await, 'I'), expected);
    }

    rig.web.set_agents(vec![Agent::serving(URL, pay_to())]);
    rig.web.serve(LISTING, Page::status(500));
    let named = json!({ "url": URL, "agent_id": 0, "chain_id": 1 });
    assert_eq!(
        signals(&rig.check(named).await, 'I'),
        "I002:amber I006:info"
    );
}

#[tokio::test]
async fn a_revocation_cannot_hide_at_the_end_of_a_long_did_document() {
    let (rig, key) = (Rig::new().await, OfferKey::Ed25519(2));
    let method = key.document(DID)["verificationMethod"][0].take();
    let mut methods = vec![method.clone(); 64];
    let serve = |methods: &[Value]| {
        let document = json!({ "id": DID, "verificationMethod": methods });
        rig.web.serve(DID_PLACE, Page::json(200, &document));
    };
    let signed_as = |kid: &str| {
        let offer = key.jws(kid, &seller::offer_payload(&terms()));
        seller::with_offers(terms(), &[offer])
    };
    serve(&methods);
    let report = rig.check_terms(&signed_as(DID)).await;
    assert_eq!(signals(&report, 'S'), "S002:good");

    methods.push(edited(&method, &json!({ "revoked": true })));
    serve(&methods);
    for (kid, expected) in [(DID, "S001:red"), (&key.did_key(), "S003:amber")] {
        let report = rig.check_terms(&signed_as(kid)).await;
        assert_eq!(signals(&report, 'S'), expected);
        assert_says(&report["signals"], "over 64 keys");
        assert_says(&report["cannot_check"], "who signed the offers");
    }
}

#[tokio::test]
async fn a_body_in_another_compression_is_not_read_as_text() {
    let rig = Rig::new().await;
    for (coding, status) in [
        ("br", "unreadable"),
        ("gzip, gzip", "unreadable"),
        ("identity", "read"),
    ] {
        let page = Page::status(200).header("content-encoding", coding);
        let place = "shop.example/.well-known/x402";
        rig.web.serve(place, page.body([0x1b; 30]));
        let report = rig.check_terms(&terms()).await;
        assert_eq!(report["freshness"]["discovery_status"], status, "{coding}");
    }
    let page = Page::payment_required(&terms()).header("content-encoding", "br");
    let report = rig.check_page(page).await;
    assert_says(&report["cannot_check"], "the body was not read");
}

#[tokio::test]
async fn a_file_that_fails_is_not_called_missing() {
    let rig = Rig::new().await;
    rig.web.serve("shop.example/llms.txt", Page::status(503));
    let report = rig.check_terms(&terms()).await;
    assert_finds(&report, "X011", "could not be read: HTTP 503");
    assert_finds(&report, "X012", "No /openapi.json");
}

#[tokio::test]
async fn earlier_reports_that_cannot_be_read_are_named() {
    let rig = Rig::new().await;
    rig.database()
        .execute("DROP TABLE host_payees", [])
        .unwrap();
    let report = rig.check_terms(&terms()).await;
    assert_says(&report["cannot_check"], "what earlier reports saw");
}
