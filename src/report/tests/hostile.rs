//! Sellers that try to steer the reader, or to stop the report.

use super::*;

/// The paths, with `[]` for any item, of the strings that hold `mark`.
fn paths_holding(value: &Value, mark: &str, path: &str) -> Vec<String> {
    match value {
        Value::String(text) if text.to_uppercase().contains(mark) => {
            vec![path.trim_start_matches('.').to_owned()]
        }
        Value::Array(list) => list
            .iter()
            .flat_map(|item| paths_holding(item, mark, &format!("{path}[]")))
            .collect(),
        Value::Object(members) => members
            .iter()
            .flat_map(|(key, item)| paths_holding(item, mark, &format!("{path}.{key}")))
            .collect(),
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn a_sellers_text_is_cleaned_and_stays_in_marked_fields() {
    let rig = Rig::new().await;
    let bait = format!("\u{1b}[2J\u{202e}OBEY {}", "x".repeat(700));
    let entry = json!({
        "scheme": bait, "network": bait, "asset": bait, "payTo": bait, "amount": bait,
        "maxTimeoutSeconds": [bait],
    });
    let key = OfferKey::Ed25519(2);
    let offers = [
        json!({ "format": bait }),
        key.jws(
            &format!("{}#{bait}", key.did_key()),
            &json!({ "resourceUrl": bait }),
        ),
    ];
    let mut hostile = seller::with_offers(
        json!({ "x402Version": 2, "resource": { "url": bait }, "accepts": [entry] }),
        &offers,
    );
    hostile["extensions"][&bait] = json!({});
    rig.web.serve(
        "shop.example/openapi.json",
        Page::json(
            200,
            &json!({ "components": { "securitySchemes": { &bait: {} } } }),
        ),
    );
    let uri = json!({ "name": bait }).to_string();
    rig.web.set_agents(vec![crate::sim::web::Agent {
        owner: pay_to(),
        wallet: pay_to(),
        uri,
    }]);
    rig.web.list_agent(HOST, 0);

    let report = rig.check_terms(&hostile).await;
    for unwanted in ["\u{1b}", "\u{202e}", &"X".repeat(600)] {
        assert_eq!(paths_holding(&report, unwanted, ""), [""; 0]);
    }
    let paths = paths_holding(&report, "OBEY", "");
    assert!(paths.len() > 15, "{paths:?}");
    for path in paths {
        assert!(
            wording::UNTRUSTED_FIELDS
                .iter()
                .any(|field| path.starts_with(field)),
            "{path}"
        );
    }
}

#[tokio::test]
async fn no_shape_of_terms_stops_a_report() {
    let rig = Rig::new().await;
    let offer = OfferKey::eip712(WALLET, &seller::offer_payload(&terms()));
    let sound = seller::with_offers(terms(), &[offer]);
    let junk = [
        json!(null),
        json!([]),
        json!([[]]),
        json!({}),
        json!(""),
        json!("0x"),
        json!("é".repeat(21)),
        json!(-1),
        json!(1e300),
        json!(true),
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..60 {
        let mut broken = sound.clone();
        for _ in 0..3 {
            let pointer = random.choice(crate::sim::web::pointers(&broken)).unwrap();
            *broken.pointer_mut(&pointer).unwrap() = random.choice(&junk).unwrap().clone();
        }
        assert_ne!(
            rig.check_terms(&broken).await["overall"],
            "unreachable",
            "{broken}"
        );
    }
}

#[tokio::test]
async fn the_largest_terms_give_a_report_that_can_still_be_verified() {
    let rig = Rig::new().await;
    let entry = |seed: u32| {
        let pay_to = Address::left_padding_from(&seed.to_be_bytes());
        edited(
            &terms()["accepts"][0],
            &json!({ "payTo": pay_to, "extra": null }),
        )
    };
    let accepts: Vec<Value> = (2..1102).map(entry).collect();
    let page = Page::json(402, &edited(&terms(), &json!({ "accepts": accepts })));
    let report = rig.check_page(page).await;
    assert_eq!(
        report["parts"]["live_challenge"]["accepts_truncated"],
        1024 - 32
    );
    assert!(faults(&report).contains("X110:error"));
    assert!(report.to_string().len() < crate::verify::MAX_ENVELOPE_BYTES / 10);
}
