//! The lint against the newest official client, over real listings and mutations of them.
//! No host is asked: both sides are handed the same 402.

use std::collections::BTreeMap;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::outside::{shared_json, shared_text};
use super::schemes::entry_of;
use super::*;
use crate::report::lint::lint;
use crate::sim::web::pointers;
use crate::x402::offer::Offer;
use crate::x402::{TermsReading, network};

const MUTATIONS: usize = 5000;

/// Where the client signs and the lint is red all the same: the finding, and words of its message.
const LISTED_REASONS: &[(&str, &str)] = &[
    // The money would be lost, or may be.
    ("X113", "burn address"),
    ("X113", "EIP-55 checksum"),
    ("X114", "token's own contract"),
    ("X208", "differ"),
    // The client signs, and no facilitator could accept what it signed.
    ("X118", "EIP-712 domain"),
    ("X118", "extra.name or extra.version"),
    ("X117", "transfer method"),
    ("X111", "not a chain id"),
    ("X209", "other than zero"),
    ("X209", "not a Solana address"),
    // The client coerces a value that the official schema refuses, or that has no meaning.
    ("X115", "whole number of atomic units"),
    ("X115", "JSON number"),
    ("X119", "positive whole number"),
    ("X209", "withdrawDelay"),
];

#[derive(Deserialize)]
struct Outcomes {
    /// For each 402: whether the client pays it unaided, and whether it can sign any entry.
    signed: Vec<(bool, bool)>,
    /// The SDK's EVM networks, and whether each is a testnet.
    networks: Vec<(String, bool)>,
}

fn rebuilt(listing: &Value) -> Value {
    let mut accepts = items(&listing["accepts"]).to_vec();
    let is_v1 = listing["x402Version"] == 1;
    for entry in &mut accepts {
        if is_v1 {
            entry["resource"] = URL.into();
        } else if entry["amount"].is_null() {
            // The collector dropped it.
            let price = entry["maxAmountRequired"].as_str().unwrap_or("10000");
            entry["amount"] = json!(price);
        }
    }
    let changes = json!({ "x402Version": listing["x402Version"], "accepts": accepts });
    edited(&terms(), &changes)
}

fn listings() -> Vec<Value> {
    let bazaar = shared_text("listings/bazaar.jsonl");
    let bazaar = bazaar
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    let payai = items(&shared_json("listings/payai-page.json")["items"]).to_vec();
    bazaar.chain(payai).map(|item| rebuilt(&item)).collect()
}

/// One seed for each kind of entry, alone and as it was listed, so that rare kinds get their turn.
fn seeds(listings: &[Value]) -> Vec<Value> {
    let kind = |terms: &Value, entries: &[Value]| {
        let parts = entries.iter().map(|entry| {
            json!([
                entry["scheme"],
                entry["network"],
                entry["extra"]["assetTransferMethod"]
            ])
        });
        json!([terms["x402Version"], parts.collect::<Vec<_>>()]).to_string()
    };
    let unlisted = ["auth-capture", "solana-upto", "gateway"].map(entry_of);
    let unlisted = edited(&terms(), &json!({ "accepts": unlisted }));
    let mut seeds = BTreeMap::new();
    for terms in listings.iter().chain([&unlisted]) {
        let all = items(&terms["accepts"]);
        for entries in all.chunks(1).chain([all]) {
            seeds
                .entry(kind(terms, entries))
                .or_insert_with(|| edited(terms, &json!({ "accepts": entries })));
        }
    }
    // That client is not installed, so nothing could confirm a clean verdict.
    seeds.retain(|kind, _| !kind.contains("stellar"));
    seeds.into_values().collect()
}

fn mutated(seed: &Value, random: &mut fastrand::Rng) -> Value {
    let values = json!([
        null,
        true,
        0,
        -1,
        1,
        2,
        60.5,
        70_000,
        1e15,
        1e22,
        "",
        " ",
        "1",
        "2",
        "0",
        "0.5",
        "0x10",
        "9".repeat(25),
        "9".repeat(40),
        "9".repeat(80),
        "a".repeat(300),
        [],
        {},
        Address::ZERO,
        OfferKey::address(9).to_string(),
        OfferKey::address(9),
        format!("0x{}", alloy::hex::encode_upper(OfferKey::address(9))),
        "4Nd1mBQtrMJVYVfKf2PJy9NZUZdTAsp7D4xWLs4gDB4T",
        "permit2",
        "eip3009",
        "escrow",
    ]);
    let schemes = json!(["exact", "upto", "batch-settlement", "auth-capture", "Exact"]);
    let networks = json!([
        "base",
        "Base",
        "polygon",
        "solana",
        "monad-testnet",
        "eip155:8453",
        "eip155:777",
        "eip155:0x2105",
        "eip155:99999999999999999",
        "solana:mainnet",
        "demo:main",
        "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp",
    ]);
    let optional = "assetTransferMethod paymentFlow verifyingContract withdrawDelay memo \
        tokenProgram authCaptureEscrow receiverAuthorizer policy minDeposit";
    let mut terms = seed.clone();
    for _ in 0..*random.choice(&[1, 1, 1, 2, 3]).unwrap() {
        let mut places = pointers(&terms);
        places.retain(|place| {
            (1..=4).contains(&place.matches('/').count()) && !place.contains("/outputSchema/")
        });
        let name = random.choice(optional.split_whitespace().collect::<Vec<_>>());
        places.extend(vec![format!("/accepts/0/extra/{}", name.unwrap()); 3]);
        let place = random.choice(places).unwrap();
        let (parent, key) = place.rsplit_once('/').unwrap();
        let choices = match key {
            "scheme" if random.u8(..4) > 0 => &schemes,
            "network" if random.u8(..4) > 0 => &networks,
            _ => &values,
        };
        let value = random.choice(items(choices)).unwrap().clone();
        match terms.pointer_mut(parent) {
            Some(Value::Object(members)) if random.u8(..5) == 0 => drop(members.shift_remove(key)),
            Some(Value::Object(members)) => drop(members.insert(key.to_owned(), value)),
            Some(Value::Array(entries)) => entries.push(value),
            _ => {}
        }
    }
    terms
}

/// The header and the body, as a seller of that version sends them.
fn on_the_wire(terms: &Value) -> (Option<String>, String) {
    match terms["x402Version"] == 1 {
        true => (None, terms.to_string()),
        false => (Some(STANDARD.encode(terms.to_string())), "{}".into()),
    }
}

fn ask_the_client(answers: &[(Option<String>, String)], folder: &std::path::Path) -> Outcomes {
    let file = folder.join("answers.json");
    std::fs::write(&file, json!(answers).to_string()).unwrap();
    let mut node = Command::new("node");
    let output = node.arg("tests/rig/newest/stock-client.mjs").arg(file);
    let output = output.output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaint}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn replace_answer(
    evidence: &mut CheckEvidence,
    contracts: &config::Contracts,
    (header, body): &(Option<String>, String),
) {
    let chosen = &mut evidence.answers.chosen;
    let response = chosen.outcome.as_mut().unwrap();
    response.body = Ok(body.clone().into_bytes());
    response.headers.remove("payment-required");
    if let Some(header) = header {
        let header = header.parse().unwrap();
        response.headers.insert("payment-required", header);
    }
    chosen.reading = TermsReading::of(response);
    evidence.offer = Offer::read(chosen.entries(), contracts);
}

fn is_listed(finding: &Finding) -> bool {
    let mut reasons = LISTED_REASONS.iter();
    reasons.any(|(id, words)| finding.id == *id && finding.message.contains(words))
}

#[tokio::test]
#[ignore = "outside check: needs node and ../shared"]
async fn the_lint_agrees_with_the_newest_official_client() {
    let mut cases = listings();
    let (real, seeds) = (cases.len(), seeds(&cases));
    let mut random = fastrand::Rng::with_seed(402);
    let turns = seeds.iter().cycle().take(MUTATIONS);
    cases.extend(turns.map(|seed| mutated(seed, &mut random)));
    let answers: Vec<_> = cases.iter().map(on_the_wire).collect();

    let rig = Rig::new().await;
    rig.web.serve(PLACE, Page::payment_required(&terms()));
    let session = Session::new(&rig.checker.guard, Duration::from_secs(60));
    let input = request(json!({ "url": URL, "method": "GET" })).unwrap();
    let gathering = CheckEvidence::gather(
        &session,
        &rig.checker.registries,
        &rig.checker.contracts,
        None,
        input,
    );
    let (mut evidence, _) = gathering.await.unwrap();
    evidence.answers.chosen.millis = 0;

    let Outcomes { signed, networks } = ask_the_client(&answers, rig.folder.path());
    assert_eq!(signed.len(), cases.len());
    let mut tally = BTreeMap::<_, usize>::new();
    let mut wrong = Vec::new();
    for (number, (pays_unaided, signs_one)) in signed.into_iter().enumerate() {
        replace_answer(&mut evidence, &rig.checker.contracts, &answers[number]);
        let part = lint(&evidence);
        let is_right = match part.verdict {
            // Any other verdict raises an amber or a red signal.
            LintVerdict::Ok => pays_unaided,
            LintVerdict::Warn => true,
            LintVerdict::Fail => !signs_one || part.findings.iter().any(is_listed),
        };
        if !is_right {
            let first = part.findings.first().map(|finding| &finding.message);
            wrong.push(format!("{:?}, {first:?}: {}", part.verdict, cases[number]));
        }
        let source = if number < real { "listing" } else { "mutation" };
        let verdict = format!("{:?}", part.verdict);
        *tally.entry((source, signs_one, verdict)).or_default() += 1;
    }
    println!("(source, the client signs, lint): {tally:#?}");
    assert!(wrong.is_empty(), "{}:\n{}", wrong.len(), wrong.join("\n"));
    let count = |source, signs, verdict: &str| tally[&(source, signs, verdict.to_owned())];
    assert!(
        count("listing", true, "Ok") > 1900,
        "too many are marked down"
    );
    assert!(count("mutation", true, "Ok") > 500 && count("mutation", false, "Fail") > 500);

    assert!(networks.len() > 30);
    for (id, is_testnet) in networks {
        assert!(network::is_known(&id), "{id}");
        assert_eq!(network::is_testnet(&id), is_testnet, "{id}");
    }
}
