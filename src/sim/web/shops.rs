//! The demo's x402 endpoints: sound ones for the market's sellers, and faulty ones.

use serde_json::{Value, json};

use super::seller::{OfferKey, offer_payload, terms, with_offers};
use super::{Agent, Page, Web};
use crate::sim::{market, wallet};

const KEY: OfferKey = OfferKey::Ed25519(7);

/// Each host that the demo points out, and what its report shows.
pub const SHOPS: [(&str, &str); 6] = [
    (
        "honest.example",
        "Sound terms, a signed offer and an identity",
    ),
    ("broken.example", "Terms that no client can pay"),
    (
        "copycat.example",
        "Another shop's offer beside its own payTo",
    ),
    ("rotating.example", "A new payTo for every request"),
    ("picky.example", "Needs --body '{\"city\":\"Oslo\"}'"),
    ("down.example", "Answers 503"),
];

/// A shop whose `payTo` changes soon after the demo starts.
pub const FICKLE: &str = "fickle.example";

pub fn url(host: &str) -> String {
    format!("https://{host}/api")
}

/// Starts the shops. Each seller of the market also gets one, at `NAME.example`.
pub async fn open() -> anyhow::Result<Web> {
    let sellers = market::SELLERS
        .iter()
        .chain(&market::DEMO_SELLERS)
        .map(|seller| (format!("{}.example", seller.name), seller.address()));
    let sellers: Vec<_> = sellers.collect();
    let mut hosts: Vec<&str> = sellers.iter().map(|(host, _)| host.as_str()).collect();
    hosts.extend(SHOPS.map(|(host, _)| host));
    hosts.extend(["borrower.example", FICKLE]);
    hosts.sort_unstable();
    hosts.dedup();

    let web = Web::start(&hosts).await?;
    for (host, pay_to) in &sellers {
        web.serve(
            &format!("{host}/api"),
            Page::payment_required(&terms(&url(host), *pay_to)),
        );
    }
    let honest_offer = open_honest(&web);
    open_faulty(&web, honest_offer);
    Ok(web)
}

fn open_honest(web: &Web) -> Value {
    let (host, pay_to) = ("honest.example", wallet("honest"));
    let (did, terms) = (format!("did:web:{host}"), terms(&url(host), pay_to));
    let offer = KEY.jws(&format!("{did}#key-1"), &offer_payload(&terms));
    web.serve(
        "honest.example/api",
        Page::payment_required(&with_offers(terms, std::slice::from_ref(&offer))),
    );
    web.serve(
        "honest.example/.well-known/did.json",
        Page::json(200, &KEY.document(&did)),
    );
    web.serve(
        "honest.example/.well-known/x402",
        Page::json(200, &json!({ "resources": [url(host)], "payTo": pay_to })),
    );
    web.names
        .set_txt("_controllers.honest.example", &KEY.did_key());
    web.set_agents(vec![Agent::serving(&url(host), pay_to)]);
    web.list_agent(host, 0);
    offer
}

fn open_faulty(web: &Web, honest_offer: Value) {
    let own_terms = |host: &str| terms(&url(host), wallet(host));

    let mut broken = own_terms("broken.example");
    broken["accepts"][0]["amount"] = "0.01".into();
    broken["accepts"][0]["extra"]["name"] = "USDC".into();
    web.serve(
        "broken.example/api",
        Page::payment_required(&broken).header("cache-control", "max-age=600"),
    );

    web.serve(
        "copycat.example/api",
        Page::payment_required(&with_offers(own_terms("copycat.example"), &[honest_offer])),
    );
    web.handle("rotating.example/api", |_| {
        let deposit = wallet(&format!("deposit {}", fastrand::u64(..)));
        Page::payment_required(&terms(&url("rotating.example"), deposit))
    });
    web.handle("picky.example/api", move |hit| {
        match hit.body.contains("city") {
            true => Page::payment_required(&own_terms("picky.example")),
            false => Page::json(400, &json!({ "error": "city is missing" })),
        }
    });
    web.serve("down.example/api", Page::status(503));
}
