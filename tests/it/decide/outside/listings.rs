//! The real Bazaar listings, served on loopback. Their own hosts are never contacted.

use std::collections::BTreeMap;

use coldread::sim::wallet;
use fastrand::Rng;
use serde_json::{Value, json};

use super::buyers::{MAIN_STYLES, Round, buy, order};
use super::seller::{Seller, channel, on_polygon, units_of};
use crate::decide::{Market, terms_with};
use crate::pages::{first_screen, submit, visit};

const MAX_PRICE: u128 = 50_000;
const MAX_DEPOSIT: u128 = 200_000;

/// Terms, and how many listings have them apart from their descriptions.
struct Listing {
    terms: Value,
    copies: usize,
    is_https: bool,
}

fn listings() -> Vec<Listing> {
    let file = std::fs::read_to_string("../shared/data/listings/bazaar.jsonl").unwrap();
    let mut distinct = BTreeMap::new();
    for line in file.lines() {
        let listed: Value = serde_json::from_str(line).unwrap();
        let mut accepts = listed["accepts"].clone();
        let is_https = listed["url"].as_str().unwrap().starts_with("https:");
        let mut identity = format!("{is_https}");
        for entry in accepts.as_array_mut().unwrap() {
            // The collector dropped version 2's `amount`.
            if listed["x402Version"] == 2 {
                entry["amount"] = entry["maxAmountRequired"]
                    .as_str()
                    .unwrap_or("10000")
                    .into();
            }
            let fields = "scheme network asset payTo maxAmountRequired maxTimeoutSeconds extra";
            identity.extend(fields.split(' ').map(|field| entry[field].to_string()));
        }
        let terms = json!({
            "x402Version": listed["x402Version"],
            "resource": {"url": listed["url"]},
            "accepts": accepts,
        });
        let first = Listing {
            terms,
            copies: 0,
            is_https,
        };
        distinct.entry(identity).or_insert(first).copies += 1;
    }
    distinct.into_values().collect()
}

/// What one client did with one offer.
#[derive(Debug)]
struct Attempt {
    url: String,
    round: Round,
    payments: Vec<Value>,
}

/// Offers each of the terms to one client, at URLs of their own.
fn offer_all(seller: &Seller, mut order: Value, offers: &[&Value]) -> Vec<Attempt> {
    let style = order["style"].as_str().unwrap();
    let sell = |(number, terms): (usize, &&Value)| {
        seller.sell(&format!("/{style}/{number}"), (*terms).clone())
    };
    let urls = Vec::from_iter(offers.iter().enumerate().map(sell));
    order["rounds"] = urls.iter().map(|url| json!([url])).collect();
    let rounds = buy(&[order]).remove(0).into_iter();
    let attempt = |(round, url): (Round, &String)| Attempt {
        url: url.clone(),
        round,
        payments: seller.take_payments(url),
    };
    rounds.zip(&urls).map(attempt).collect()
}

fn for_each_style(styles: &[&str], test: impl Fn(usize, &str) + Sync) {
    std::thread::scope(|scope| {
        for (number, style) in styles.iter().enumerate() {
            let test = &test;
            scope.spawn(move || test(number, style));
        }
    });
}

#[test]
#[ignore = "outside check: needs both x402 SDKs, the built hooks and ../shared"]
fn the_hooks_still_pay_93_percent_of_the_real_listings_that_a_bare_client_pays() {
    let (seller, market, listings) = (Seller::start(), Market::open("", |_| {}), listings());
    let server = market.install().serve();
    let offers = Vec::from_iter(listings.iter().map(|listing| &listing.terms));
    for_each_style(&["fetch", "httpx"], |_, style| {
        let guarded = offer_all(&seller, order(style, &server.url, &json!({})), &offers);
        let (paid, unpaid): (Vec<_>, Vec<_>) = (listings.iter().zip(&guarded))
            .partition(|(_, attempt)| attempt.round.outcomes == ["200"]);
        let bare_order = order(style, &server.url, &json!({"unguarded": true}));
        let unpaid_offers = Vec::from_iter(unpaid.iter().map(|(listing, _)| &listing.terms));
        let bare = offer_all(&seller, bare_order, &unpaid_offers);

        let mut stopped = BTreeMap::<String, usize>::new();
        for ((listing, attempt), bare) in unpaid.iter().zip(bare) {
            assert_eq!(attempt.round.signatures, 0, "{attempt:?}");
            if !bare.payments.is_empty() {
                let outcome = &attempt.round.outcomes[0];
                let (_, decision) = outcome.split_once("coldread says ").expect(outcome);
                let first_reason = decision.split(':').take(2).collect();
                *stopped.entry(first_reason).or_default() += listing.copies;
            }
        }
        // On loopback the box cannot see that a listing is plain http, which it would ask about.
        let mut still_paid = 0;
        for (listing, _) in paid {
            match listing.is_https {
                true => still_paid += listing.copies,
                false => *stopped.entry("plain http".into()).or_default() += listing.copies,
            }
        }
        let payable = still_paid + stopped.values().sum::<usize>();
        println!("{style} paid {still_paid} of {payable}, and stopped {stopped:?}");
        assert!(payable > 1500 && still_paid * 100 >= payable * 93);
    });
}

/// Puts the ring into one of the EVM entries, or into an entry of its own.
fn with_ring(mut terms: Value, random: &mut Rng) -> Value {
    let ring = wallet("ring");
    let is_version_1 = terms["x402Version"] == 1;
    let accepts = terms["accepts"].as_array_mut().unwrap();
    let is_evm = |entry: &&mut Value| entry["payTo"].as_str().unwrap().len() == 42;
    let evm_entries = Vec::from_iter(accepts.iter_mut().filter(is_evm));
    match random.choice(evm_entries).filter(|_| random.u8(..4) > 0) {
        Some(entry) if random.bool() => entry["payTo"] = ring.to_checksum(None).into(),
        Some(entry) => entry["payTo"] = format!("{ring:#x}").into(),
        None => {
            let mut entry = terms_with(ring, &[on_polygon(ring)])["accepts"][0].take();
            if is_version_1 {
                entry["network"] = "polygon".into();
                entry["maxAmountRequired"] = entry["amount"].clone();
                entry["resource"] = "https://shop.example/".into();
            }
            accepts.push(entry);
        }
    }
    random.shuffle(accepts);
    terms
}

/// Gives entries prices and deposits on both sides of the limits.
fn with_other_prices(mut terms: Value, random: &mut Rng) -> Value {
    let is_version_1 = terms["x402Version"] == 1;
    let accepts = terms["accepts"].as_array_mut().unwrap();
    for entry in accepts.iter_mut() {
        let price = random
            .choice([1, 1000, MAX_PRICE, MAX_PRICE + 1, 900_000])
            .unwrap();
        entry[if is_version_1 {
            "maxAmountRequired"
        } else {
            "amount"
        }] = price.to_string().into();
        if !is_version_1 && entry["network"] == "eip155:8453" && random.bool() {
            let deposit = random.choice([0, MAX_DEPOSIT, MAX_DEPOSIT + 1, 5_000_000_000]);
            let fields = channel(deposit.unwrap() as u64)
                .as_object()
                .unwrap()
                .clone();
            entry.as_object_mut().unwrap().extend(fields);
        }
    }
    random.shuffle(accepts);
    terms
}

#[test]
#[ignore = "outside check: needs both x402 SDKs, the built hooks and ../shared"]
fn the_hooks_sign_nothing_for_a_real_listing_that_has_a_ring_among_its_payees() {
    let (seller, market, listings) = (Seller::start(), Market::open("", |_| {}), listings());
    let server = market.install().serve();
    for_each_style(&["fetch", "requests"], |seed, style| {
        let mut random = Rng::with_seed(seed as u64);
        let mutate = |listing: &Listing| with_ring(listing.terms.clone(), &mut random);
        let offers = Vec::from_iter(listings.iter().map(mutate));
        let order = order(style, &server.url, &json!({}));
        let attempts = offer_all(&seller, order, &Vec::from_iter(&offers));
        for (terms, attempt) in offers.iter().zip(&attempts) {
            assert_eq!(attempt.round.signatures, 0, "{style}: {terms}");
        }
        let names_the_ring =
            |attempt: &&Attempt| attempt.round.outcomes[0].contains("payee_self_dealt");
        let warned = attempts.iter().filter(names_the_ring).count();
        println!(
            "{style} was warned of the ring in {warned} of {}",
            offers.len()
        );
        assert!(warned * 4 > offers.len() * 3);
    });
}

#[test]
#[ignore = "outside check: needs both x402 SDKs, the built hooks and ../shared"]
fn the_hooks_sign_nothing_beyond_a_limit_for_real_listings_with_other_prices() {
    let (seller, market, listings) = (Seller::start(), Market::open("", |_| {}), listings());
    let server = market.install().serve();
    let policy = json!({"maxAmountUsd": 0.05, "maxDepositUsd": 0.2, "maxDailyUsd": 2});
    for_each_style(&MAIN_STYLES, |seed, style| {
        let mut random = Rng::with_seed(seed as u64);
        let mutate = |_| {
            let listing = random.choice(&listings).unwrap();
            with_other_prices(listing.terms.clone(), &mut random)
        };
        let offers = Vec::from_iter((0..300).map(mutate));
        let order = order(style, &server.url, &json!({"policy": policy}));
        let attempts = offer_all(&seller, order, &Vec::from_iter(&offers));

        let (mut spent, mut deposits) = (0, 0);
        for (terms, attempt) in offers.iter().zip(&attempts) {
            let is_signed = attempt.round.signatures > 0;
            assert_eq!(attempt.payments.len(), usize::from(is_signed), "{terms}");
            for payment in &attempt.payments {
                let is_deposit = payment["payload"]["type"] == "deposit";
                let limit = if is_deposit { MAX_DEPOSIT } else { MAX_PRICE };
                let price = payment["accepted"]["amount"].as_str().unwrap_or("0");
                assert!(units_of(payment) <= limit, "{style}: {payment}");
                assert!(
                    price.parse::<u128>().unwrap() <= MAX_PRICE,
                    "{style}: {payment}"
                );
                deposits += usize::from(is_deposit);
                spent += units_of(payment);
            }
        }
        println!("{style} signed {spent} units, with {deposits} deposits");
        assert!((2_000_000 - MAX_PRICE..=2_000_000).contains(&spent) && deposits > 0);
    });
}

#[test]
#[ignore = "outside check: needs both x402 SDKs, the built hooks and ../shared"]
fn a_reports_first_screen_has_the_price_and_payee_that_the_client_signed() {
    let seller = Seller::start();
    let market = seller.open_market();
    let server = market.install().serve();
    let mut listings = listings();
    listings.retain(|listing| listing.terms["accepts"].as_array().unwrap().len() > 1);
    for_each_style(&["fetch", "httpx"], |seed, style| {
        let mut random = Rng::with_seed(seed as u64);
        let mut offers = Vec::new();
        for listing in random.choose_multiple(&listings, 20) {
            offers.push(listing.terms.clone());
            offers.push(with_other_prices(listing.terms.clone(), &mut random));
        }
        // A deposit must not keep a channel from being signed here.
        let order = order(style, &server.url, &json!({"consent": true}));
        let attempts = offer_all(&seller, order, &Vec::from_iter(&offers));
        let mut compared = 0;
        for Attempt { url, payments, .. } in &attempts {
            let Some(payment) = payments.first() else {
                continue;
            };
            let signed = |v2: &str, v1: &str| {
                let value = payment.pointer(v2).or(payment.pointer(v1));
                value.unwrap().as_str().unwrap()
            };
            let price = signed("/accepted/amount", "/payload/authorization/value");
            let payee = signed("/accepted/payTo", "/payload/authorization/to");
            let page = submit(&server, "/", &[("q", url)]).location;
            let text = visit(&server, &page).text;
            let rows = first_screen::rows(&text);
            let is_signed = |row: &first_screen::Row| {
                row.amount == price && row.pay_to.eq_ignore_ascii_case(payee)
            };
            assert!(
                rows.iter().any(is_signed),
                "{payment} is not in {rows:?} of {page}: {text}"
            );
            compared += 1;
        }
        assert!(compared >= 25, "{style} signed only {compared}");
    });
}
