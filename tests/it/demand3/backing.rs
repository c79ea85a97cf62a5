//! Backing: its arithmetic, the order that it gives, and what neither a cheat nor a stranger can do to it.

use std::sync::atomic::{AtomicU32, Ordering};

use alloy::primitives::Address;
use coldread::sim::schemes::{self, Channel, Escrowed};
use coldread::sim::{Log, Transfer, wallet};
use fastrand::Rng;
use serde_json::json;

use super::{EARLY, IN_WINDOW, REFERENCES, Story, USDC, demand};
use crate::harness::Install;
use crate::model::{assert_has, units};
use crate::pages::visit;
use crate::property::for_each_seed;

#[test]
fn the_worked_example_gives_its_backing() {
    let story = Story::new();
    story.pay("agent", "reference 0", 4 * USDC);
    story.pay("agent", "shop", 7 * USDC);
    story.send("shop", "agent", USDC);
    story.pay("agent", "other shop", 2 * USDC);
    story.pay("newcomer", "shop", 50 * USDC);
    let install = story.synced();
    let references = REFERENCES.map(wallet);
    for (seller, backing) in [
        ("shop", "3000000"),
        ("other shop", "1000000"),
        ("reference 0", "0"),
    ] {
        let expected = json!({"backing_units": backing, "reference_sellers": references});
        assert_has(&demand(&install, seller), expected);
    }
}

#[test]
fn the_ranking_goes_by_whole_dollars_then_seen_customers_then_all() {
    let story = Story::new();
    let shops = [
        ("two dollars", 2 * USDC, 0, 0),
        ("a dollar and three seen", USDC, 3, 0),
        ("nearly two dollars", 2 * USDC - 1, 2, 9),
        ("seen", 0, 5, 0),
        ("fewer seen, and more others", 0, 4, 30),
        ("fewer seen", USDC - 1, 4, 0),
    ];
    for (shop, backing, seen, unseen) in shops {
        for seller in [shop, "reference 0"].into_iter().filter(|_| backing > 0) {
            story.pay(&format!("agent of {shop}"), seller, backing);
        }
        for number in 0..seen + unseen {
            let buyer = format!("buyer {number} of {shop}");
            if number < seen {
                story.send("bridge", &buyer, 1000);
            }
            story.pay(&buyer, shop, 1000);
        }
    }
    story.pay("seen", "seen", 700);
    let install = story.synced();
    let ranking = install.json(&["sellers", "--window=3d", "--limit=6"]);
    let rows = shops.map(|(shop, backing, seen, _)| {
        json!({"address": wallet(shop), "backing_units": backing.to_string(), "seen_customers": seen})
    });
    assert_has(
        &ranking,
        json!({"sort": "backing", "rules": "demand/3", "sellers": rows}),
    );
    for (flag, sort, first) in [
        ("--sort=own", "own", "seen"),
        (
            "--rules=demand/2",
            "customers",
            "fewer seen, and more others",
        ),
    ] {
        let ranking = install.json(&["sellers", "--window=3d", "--limit=1", flag]);
        assert_has(
            &ranking,
            json!({"sort": sort, "sellers": [{"address": wallet(first)}]}),
        );
    }
    let server = install.serve();
    let meaning = "faking a dollar of it costs a dollar";
    visit(&server, "/sellers?window=3d")
        .assert_shows(200, &["Backing ↓", "$2.00", "$1.99", meaning]);
    let page = format!("/address/{}?window=3d", wallet("two dollars"));
    visit(&server, &page).assert_shows(200, &["Backing", "$2.00", meaning]);
}

#[test]
fn a_policy_can_require_backing() {
    let story = Story::new();
    for seller in ["reference 0", "shop"] {
        story.pay("agent", seller, 1_500_000);
    }
    let install = story.synced();
    let server = install.serve();
    let url = "https://shop.example/api";
    for (seller, network, least, decision, reason) in [
        ("shop", "eip155:8453", 1.5, "pay", None),
        (
            "shop",
            "eip155:8453",
            1.51,
            "refuse",
            Some("too_little_backing"),
        ),
        ("new shop", "eip155:8453", 0.0, "pay", None),
        (
            "new shop",
            "eip155:8453",
            0.01,
            "refuse",
            Some("too_little_backing"),
        ),
        ("shop", "eip155:137", 1.0, "ask", Some("limit_not_applied")),
    ] {
        let mut terms = coldread::sim::web::seller::terms(url, wallet(seller));
        terms["accepts"][0]["network"] = json!(network);
        if network == "eip155:137" {
            terms["accepts"][0]["asset"] = json!("0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359");
        }
        let request =
            json!({"url": url, "payment_required": terms, "policy": {"minBackingUsd": least}});
        let reasons = Vec::from_iter(reason.map(|code| json!({"code": code})));
        let answer = server.post("/v1/decide", &request).json;
        assert_has(&answer, json!({"decision": decision, "reasons": reasons}));
    }
}

const SHOPS: [&str; 4] = ["shop 0", "shop 1", "shop 2", "shop 3"];
const BUYERS: [&str; 6] = [
    "buyer 0", "buyer 1", "buyer 2", "shop 0", "shop 1", "router",
];

fn one_of(names: &[&str], random: &mut Rng) -> Address {
    wallet(names[random.usize(..names.len())])
}

/// A purchase that brings `seller` exactly `units`, under a scheme chosen at random.
fn purchase(buyer: Address, seller: Address, units: u128, random: &mut Rng) -> Vec<Log> {
    let salt = random.u64(..);
    match random.u8(..7) {
        0 => schemes::upto(buyer, seller, units),
        1 => schemes::routed(buyer, &[wallet("public router")], seller, units, units / 50),
        2 => {
            let channel = Channel::new(buyer, seller).salted(salt);
            [channel.open(2 * units), channel.claim(units)].concat()
        }
        3 => Escrowed::new(buyer, seller, salt).charge(units),
        _ => vec![Transfer::authorized(buyer, seller, units).into()],
    }
}

/// One payment that a shop or the cheat's own router passes on, in parts or many times over.
fn forwarded(buyer: Address, units: u128, random: &mut Rng) -> Vec<Transfer> {
    let first = one_of(&["router", "shop 0", "shop 3"], random);
    let mut transfers = vec![Transfer::authorized(buyer, first, units)];
    for _ in 0..random.u8(1..5) {
        let from = transfers[random.usize(..transfers.len())].to;
        let part = units / random.u128(1..4);
        transfers.push(Transfer::plain(from, one_of(&SHOPS, random), part));
    }
    transfers
}

/// A cheat's wallets buy at reference sellers and at its shops. Gives what the references kept.
fn cheat(story: &Story, random: &mut Rng) -> u128 {
    let mut lost = 0;
    for _ in 0..random.u8(1..8) {
        let (buyer, reference) = (one_of(&BUYERS, random), one_of(&REFERENCES, random));
        let units = random.u128(10_000..5 * USDC);
        story
            .chain
            .put_logs(IN_WINDOW, &purchase(buyer, reference, units, random));
        let refund = [0, 0, units / 3, units][random.usize(..4)];
        story
            .chain
            .put(IN_WINDOW + 1, &[Transfer::plain(reference, buyer, refund)]);
        lost += units - refund;
    }
    for _ in 0..random.u8(10..60) {
        let (buyer, shop) = (one_of(&BUYERS, random), one_of(&SHOPS, random));
        let (block, units) = (random.u64(EARLY..2000), random.u128(10_000..20 * USDC));
        match random.u8(..8) {
            0 => story
                .chain
                .put(block, &[Transfer::plain(shop, buyer, units)]),
            1 | 2 => story.chain.put(block, &forwarded(buyer, units, random)),
            3 => {
                let legs = [(shop, units * 9), (one_of(&SHOPS, random), units)];
                story.chain.put(
                    block,
                    &legs.map(|(to, units)| Transfer::authorized(buyer, to, units)),
                );
            }
            _ => story
                .chain
                .put_logs(block, &purchase(buyer, shop, units, random)),
        }
    }
    lost
}

fn backing_of(install: &Install, sellers: &[&str]) -> Vec<u128> {
    let backing = |seller: &&str| units(&demand(install, seller)["backing_units"]);
    sellers.iter().map(backing).collect()
}

#[test]
fn a_cheats_shops_together_have_no_more_backing_than_it_lost() {
    static NEARLY_ALL_USED: AtomicU32 = AtomicU32::new(0);
    for_each_seed(0..16, |seed| {
        let story = Story::new();
        let lost = cheat(&story, &mut Rng::with_seed(seed));
        let its_wallets = [&SHOPS[..], &["router"]].concat();
        let backing: u128 = backing_of(&story.synced(), &its_wallets).iter().sum();
        assert!(
            backing <= lost,
            "seed {seed}: {backing} of backing for {lost}"
        );
        NEARLY_ALL_USED.fetch_add(
            u32::from(lost > 0 && backing * 10 > lost * 9),
            Ordering::Relaxed,
        );
    });
    let near_the_bound = NEARLY_ALL_USED.load(Ordering::Relaxed);
    assert!(
        near_the_bound >= 4,
        "only {near_the_bound} cheats came near the bound"
    );
}

/// Strangers send, pay, route and forge transfers to everyone involved.
fn meddle(story: &Story, random: &mut Rng) {
    let everyone = [&SHOPS[..], &BUYERS, &REFERENCES].concat();
    for _ in 0..60 {
        let (stranger, target) = (
            one_of(&["stranger", "supplier"], random),
            one_of(&everyone, random),
        );
        let (block, units) = (random.u64(EARLY..2000), random.u128(100..100 * USDC));
        match random.u8(..3) {
            0 => story
                .chain
                .put(block, &[Transfer::plain(stranger, target, units)]),
            1 => story
                .chain
                .put_logs(block, &purchase(stranger, target, units, random)),
            _ => {
                let forged = Transfer::authorized(target, wallet(&block.to_string()), 0);
                story.chain.put(block, &[forged]);
            }
        }
    }
}

#[test]
fn a_strangers_transfers_lower_no_backing() {
    // One stranger holds a shop's money. Another has a shop that passes a payment on many times over.
    for_each_seed(20..28, |seed| {
        let [before, after] = [false, true].map(|is_meddled_with| {
            let (story, mut random) = (Story::new(), Rng::with_seed(seed));
            cheat(&story, &mut random);
            story.send("shop 2", "supplier", 1000 * USDC);
            for seller in ["reference 0", "shop 2"] {
                story.pay("agent", seller, USDC);
            }
            let (agent, greedy) = (wallet("agent"), wallet("a stranger's shop"));
            let mut transfers = vec![Transfer::authorized(agent, greedy, USDC)];
            if is_meddled_with {
                meddle(&story, &mut random);
                story.send("supplier", "agent", 100 * USDC);
                let onward =
                    |number: u8| Transfer::plain(greedy, wallet(&format!("stall {number}")), USDC);
                transfers.extend((0..60).map(onward));
            }
            story.chain.put(IN_WINDOW, &transfers);
            backing_of(&story.synced(), &SHOPS)
        });
        assert!(before[2] > 0);
        let is_no_lower = after
            .iter()
            .zip(&before)
            .all(|(after, before)| after >= before);
        assert!(is_no_lower, "seed {seed}: {before:?} became {after:?}");
    });
}
