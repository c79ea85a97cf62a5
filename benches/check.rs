//! A whole check through the daemon, beside its slowest chain of fetches alone.

#[path = "../tests/it/harness/mod.rs"]
#[allow(
    dead_code,
    unused_imports,
    reason = "the tests use the rest of the harness"
)]
mod harness;

use std::time::{Duration, Instant};

use coldread::sim::web::seller::{self, OfferKey};
use coldread::sim::web::{Agent, Page};
use harness::Server;
use harness::shop::{Shop, URL, pay_to, signal_ids, terms};
use serde_json::json;

const LATENCY: Duration = Duration::from_millis(50);
const ROUNDS: usize = 21;
const TARGET: f64 = 2.0;

fn main() {
    let shop = Shop::open("");
    let registry = shop.web.registry_url();
    let settings =
        format!("rpc.1 = '{registry}'\napi.checks_per_minute = 0\napi.host_checks_per_minute = 0");
    shop.configure(&shop.node.url(), &settings);
    let server = shop.install.serve();
    server.wait_for("/ready", |ready| ready["ready"] == true);
    shop.web.set_latency(LATENCY);

    // The 402, then its repeat.
    let plain = compare("plain seller", &shop, &server, 2, "E003 S000 I000 P000");
    add_offer_and_identity(&shop);
    // The host's agent list, the registry, then the agent's registration.
    let full = compare(
        "signed offer and identity",
        &shop,
        &server,
        3,
        "E003 S002 I003 P000",
    );
    assert!(plain.max(full) <= TARGET, "the target is {TARGET}x");
}

fn add_offer_and_identity(shop: &Shop) {
    let (key, did) = (OfferKey::Ed25519(1), "did:web:shop.example");
    let offer = key.jws(did, &seller::offer_payload(&terms()));
    shop.sell(&seller::with_offers(terms(), &[offer]));
    let serve = |place, file| shop.web.serve(place, Page::json(200, &file));
    serve("shop.example/.well-known/did.json", key.document(did));
    serve(
        "other.example/agent.json",
        json!({"services": [{"endpoint": URL}]}),
    );
    let uri = "https://other.example/agent.json".into();
    shop.web.set_agents(vec![Agent {
        owner: pay_to(),
        wallet: pay_to(),
        uri,
    }]);
    shop.web.list_agent("shop.example", 0);
}

/// Prints and gives the ratio. The chain is plain HTTP on one open connection: the least it could take.
fn compare(name: &str, shop: &Shop, server: &Server, chain_length: usize, signals: &str) -> f64 {
    let (client, url) = (harness::agent(), format!("http://{}/", shop.web.http));
    let chain = median(|| {
        for _ in 0..chain_length {
            client
                .get(&url)
                .call()
                .unwrap()
                .body_mut()
                .read_to_vec()
                .unwrap();
        }
    });
    let check = median(|| {
        let answer = server.post("/v1/check", &json!({"url": URL})).json;
        assert_eq!(
            (signal_ids(&answer).as_str(), &answer["stored"]),
            (signals, &json!(true))
        );
    });
    let ratio = check.div_duration_f64(chain);
    println!("{name}: check {check:.0?}, chain of {chain_length} fetches {chain:.0?}, {ratio:.2}x");
    ratio
}

fn median(work: impl Fn()) -> Duration {
    let mut times = [(); ROUNDS].map(|()| {
        let started = Instant::now();
        work();
        started.elapsed()
    });
    times.sort();
    times[ROUNDS / 2]
}
