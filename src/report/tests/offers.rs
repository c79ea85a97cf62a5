use super::*;
use crate::sim::web::Agent;

const DID: &str = "did:web:shop.example";
const DID_PLACE: &str = "shop.example/.well-known/did.json";
const KEYS: [OfferKey; 3] = [
    OfferKey::Ed25519(2),
    OfferKey::P256(2),
    OfferKey::Secp256k1(2),
];

fn payload() -> Value {
    seller::offer_payload(&terms())
}

impl Rig {
    /// The verdict on one offer, then each method that strongly authorizes its signer.
    async fn judge(&self, offer: Value) -> String {
        let report = self
            .check_terms(&seller::with_offers(terms(), &[offer]))
            .await;
        let result = &report["parts"]["signed_offers"]["results"][0];
        let strong = items(&result["authorization"]["evidence"])
            .iter()
            .filter(|item| item["strength"] == "strong");
        let words = [&result["verdict"]]
            .into_iter()
            .chain(strong.map(|item| &item["method"]));
        words
            .map(|word| word.as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[tokio::test]
async fn each_algorithm_verifies_under_each_kind_of_did() {
    let rig = Rig::new().await;
    for key in KEYS {
        rig.web.serve(DID_PLACE, Page::status(404));
        for kid in [key.did_key(), format!("{}#0", key.did_jwk())] {
            assert_eq!(
                rig.judge(key.jws(&kid, &payload())).await,
                "valid_signer_unproven",
                "{kid}"
            );
        }
        rig.web
            .serve(DID_PLACE, Page::json(200, &key.document(DID)));
        for kid in [key.did_key(), DID.to_owned(), format!("{DID}#key-1")] {
            assert_eq!(
                rig.judge(key.jws(&kid, &payload())).await,
                "valid_authorized did_web",
                "{key:?} {kid}"
            );
        }
    }
    let pkh = format!("did:pkh:eip155:8453:{}", pay_to());
    assert_eq!(
        rig.judge(OfferKey::Secp256k1(WALLET).jws(&pkh, &payload()))
            .await,
        "valid_authorized payTo"
    );
    assert_eq!(
        rig.judge(OfferKey::Secp256k1(3).jws(&pkh, &payload()))
            .await,
        "invalid_signature"
    );
}

#[tokio::test]
async fn there_are_four_ways_to_authorize_a_signer() {
    let rig = Rig::new().await;
    assert_eq!(
        rig.judge(OfferKey::eip712(WALLET, &payload())).await,
        "valid_authorized payTo"
    );
    let (offer, signer) = (OfferKey::eip712(2, &payload()), OfferKey::address(2));
    assert_eq!(rig.judge(offer.clone()).await, "valid_signer_unproven");

    rig.web.list_agent(HOST, 0);
    rig.web
        .set_agents(vec![Agent::serving("https://myshop.example", signer)]);
    assert_eq!(rig.judge(offer.clone()).await, "valid_signer_unproven");
    rig.web.set_agents(vec![Agent::serving(URL, signer)]);
    assert_eq!(rig.judge(offer.clone()).await, "valid_authorized erc8004");

    rig.web.names.set_txt(
        "_controllers.shop.example",
        &format!("v=1; did:pkh:eip155:1:{signer},x"),
    );
    rig.web.serve(
        DID_PLACE,
        Page::json(200, &OfferKey::Secp256k1(2).document(DID)),
    );
    assert_eq!(
        rig.judge(offer).await,
        "valid_authorized did_web dns_controllers erc8004"
    );
}

#[tokio::test]
async fn a_did_authorizes_a_signer_only_for_its_own_host_and_until_revoked() {
    let (rig, key) = (Rig::new().await, KEYS[0]);
    let foreign = "did:web:other.example";
    rig.web.serve(
        "other.example/.well-known/did.json",
        Page::json(200, &key.document(foreign)),
    );
    assert_eq!(
        rig.judge(key.jws(foreign, &payload())).await,
        "valid_signer_unproven"
    );

    rig.web
        .serve(DID_PLACE, Page::json(200, &key.document(foreign)));
    assert_eq!(
        rig.judge(key.jws(DID, &payload())).await,
        "invalid_signature"
    );

    let mut document = key.document(DID);
    document["verificationMethod"][0]["revoked"] = "2026-01-01T00:00:00Z".into();
    rig.web.serve(DID_PLACE, Page::json(200, &document));
    assert_eq!(
        rig.judge(key.jws(DID, &payload())).await,
        "valid_signer_unproven"
    );
    assert_eq!(
        rig.judge(key.jws(&format!("{DID}#key-2"), &payload()))
            .await,
        "invalid_signature"
    );
}

#[tokio::test]
async fn an_offer_that_does_not_bind_these_terms_is_rejected() {
    let rig = Rig::new().await;
    for changes in [
        json!({ "version": 2 }),
        json!({ "validUntil": 1_700_000_000 }),
        json!({ "amount": "9999" }),
        json!({ "resourceUrl": "https://shop.example/cheaper" }),
        json!({ "resourceUrl": "https://shop.example/api?size=small" }),
    ] {
        let offer = OfferKey::eip712(WALLET, &edited(&payload(), &changes));
        assert_eq!(rig.judge(offer).await, "rejected payTo", "{changes}");
    }
}

#[tokio::test]
async fn a_402_copied_from_another_host_is_red() {
    let rig = Rig::new().await;
    let genuine = seller::with_offers(terms(), &[OfferKey::eip712(WALLET, &payload())]);
    let report = rig.check_terms(&genuine).await;
    assert_eq!(signals(&report, 'S'), "S002:good");
    assert_eq!(report["freshness"]["offer_signers"], json!([pay_to()]));

    rig.web
        .serve("other.example/api", Page::payment_required(&genuine));
    assert_eq!(
        signals(
            &rig.check(json!({ "url": "https://other.example/api" }))
                .await,
            'S'
        ),
        "S001:red"
    );
}

#[tokio::test]
async fn a_bad_offer_cannot_hide_behind_good_ones() {
    let (rig, key) = (Rig::new().await, KEYS[0]);
    rig.web
        .serve(DID_PLACE, Page::json(200, &key.document(DID)));
    let forged = OfferKey::Ed25519(3).jws(DID, &payload());
    for (good, expected) in [(31, "S001:red"), (32, "S003:amber")] {
        let mut offers = vec![key.jws(DID, &payload()); good];
        offers.push(forged.clone());
        assert_eq!(
            signals(
                &rig.check_terms(&seller::with_offers(terms(), &offers))
                    .await,
                'S'
            ),
            expected
        );
    }
}
