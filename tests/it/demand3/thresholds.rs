//! Each rule of `demand/3` on both sides of its threshold, with the worked examples of the docs.

use coldread::sim::{Transfer, schemes, wallet};
use serde_json::json;

use super::{IN_WINDOW, Story, USDC, demand};
use crate::demand::demand_under;
use crate::harness::{DAY, HOUR};
use crate::model::assert_has;

#[test]
fn a_short_window_remembers_all_the_funding_on_disk() {
    let story = Story::new();
    let gift = Transfer::plain(wallet("shop"), wallet("puppet"), 30_000);
    story.chain.put(5, &[gift]);
    let payment = Transfer::authorized(wallet("puppet"), wallet("shop"), 1000);
    story.chain.put(1999, &[payment; 30]);
    let install = story.synced();
    let verdict = |rules| demand_under(rules, &install, &[wallet("shop")], HOUR)["verdict"].take();
    assert_eq!(verdict("demand/3"), "self_dealt");
    assert_eq!(verdict("demand/2"), "concentrated");
}

#[test]
fn a_crawler_pays_fifty_sellers_and_under_five_usdc_here() {
    let story = Story::new();
    let cases = [
        ("crawler", 50, 5 * USDC - 4, "sweeper"),
        ("narrower", 49, 5 * USDC - 4, "unlinked"),
        ("customer", 50, 5 * USDC, "unlinked"),
    ];
    for (name, sellers, units, _) in cases {
        (1..sellers).for_each(|number| story.pay(name, &format!("stall {number}"), 100));
        (0..4).for_each(|_| story.pay(name, &format!("shop of {name}"), units / 4));
    }
    let install = story.synced();
    for (name, _, _, standing) in cases {
        let answer = demand(&install, &format!("shop of {name}"));
        assert_eq!(answer["buyers"][0]["standing"], standing, "{name}");
    }
}

#[test]
fn a_customer_is_seen_if_half_of_its_payments_lead_to_a_hub() {
    // Each case is the ways by which money reached a buyer, which then paid 1,000 units.
    // A way is the amount of each step, from the bridge down to the buyer.
    let cases: [(&str, &[&[u128]], u64); 8] = [
        ("half", &[&[500]], 1),
        ("under half", &[&[499]], 0),
        ("five steps", &[&[500; 5]], 1),
        ("six steps", &[&[500; 6]], 0),
        ("a narrow first step", &[&[499, 9000, 9000]], 0),
        ("a narrow last step", &[&[9000, 9000, 499]], 0),
        ("two ways", &[&[200], &[300, 800]], 1),
        ("two ways that fall short", &[&[199], &[300, 800]], 0),
    ];
    let story = Story::new();
    for (name, ways, _) in cases {
        for (way, steps) in ways.iter().enumerate() {
            let relays = (1..steps.len()).map(|step| format!("{name} relay {way} {step}"));
            let wallets = ["bridge".into()]
                .into_iter()
                .chain(relays)
                .chain([name.into()]);
            for (pair, units) in Vec::from_iter(wallets).windows(2).zip(*steps) {
                story.send(&pair[0], &pair[1], *units);
            }
        }
        story.pay(name, &format!("shop of {name}"), 1000);
    }
    story.send("bridge", "generous shop", 700);
    story.send("generous shop", "its buyer", 700);
    story.pay("its buyer", "generous shop", 1000);
    let install = story.synced();
    let shops = cases.map(|(name, _, seen)| (format!("shop of {name}"), seen));
    for (shop, seen) in shops.into_iter().chain([("generous shop".into(), 0)]) {
        let answer = demand(&install, &shop);
        assert_eq!(answer["customers"], 1, "{shop}");
        assert_eq!(answer["seen_customers"], seen, "{shop}");
        assert_eq!(answer["buyers"][0]["funding_seen"], seen == 1, "{shop}");
    }
}

/// Thirty shops each send one buyer `recycled` units. Each buyer pays every other shop 1,000.
fn mesh(story: &Story, name: &str, recycled: u128) {
    for own in 0..30 {
        let buyer = format!("{name} buyer {own}");
        story.send(&format!("{name} {own}"), &buyer, recycled);
        for other in (0..30).filter(|other| *other != own) {
            story.pay(&buyer, &format!("{name} {other}"), 1000);
        }
    }
}

#[test]
fn a_circle_counts_once_its_sales_are_three_times_its_new_money() {
    let story = Story::new();
    let cases = [
        ("closed", 29_000, "29000", "self_dealt"),
        ("mostly closed", 26_100, "26100", "self_dealt"),
        // Rounding down each buyer's part loses 20 units.
        ("just closed", 19_334, "19314", "self_dealt"),
        // The forward trace alone finds a thirtieth.
        ("open", 19_333, "0", "no_outside_buyers"),
    ];
    for (name, recycled, ..) in cases {
        mesh(&story, name, recycled);
    }
    let install = story.synced();
    for (name, _, own, verdict) in cases {
        let answer = demand(&install, &format!("{name} 0"));
        assert_has(&answer, json!({"own_units": own, "verdict": verdict}));
    }
    let frozen = demand_under("demand/2", &install, &[wallet("closed 0")], 3 * DAY);
    assert_eq!(frozen["own_units"], "0");
    assert!(frozen.get("backing_units").is_none() && frozen.get("seen_customers").is_none());
}

#[test]
fn a_ring_that_refills_in_lumps_gives_no_refunds_although_its_history_starts_with_payments() {
    let story = Story::new();
    for (shop, payments_a_refill) in [("call by call", 2), ("in lumps", 4)] {
        for number in 0..5 {
            let customer = format!("customer {number} of {shop}");
            story.send("bridge", &customer, USDC);
            (0..5).for_each(|_| story.pay(&customer, shop, 50_000));
        }
        let (puppet, shop) = (wallet(&format!("puppet of {shop}")), wallet(shop));
        let mut round = vec![Transfer::authorized(puppet, shop, USDC); payments_a_refill];
        round.push(Transfer::plain(
            shop,
            puppet,
            USDC * payments_a_refill as u128,
        ));
        for transfer in round.repeat(40 / payments_a_refill) {
            story.chain.put(IN_WINDOW, &[transfer]);
        }
    }
    let install = story.synced();
    assert_eq!(demand(&install, "call by call")["verdict"], "mixed");
    assert_eq!(demand(&install, "in lumps")["verdict"], "self_dealt");
}

#[test]
fn refunded_calls_do_not_accuse_a_seller_with_five_customers() {
    let story = Story::new();
    // The customers, who funds them, who pays the stranger back, and whether that comes first.
    let cases = [
        ("five seen", 5, "bridge", None, false, "mixed"),
        ("five unseen", 5, "", None, false, "funding_unseen"),
        ("four", 4, "bridge", None, false, "self_dealt"),
        ("in advance", 5, "bridge", None, true, "self_dealt"),
        (
            "by a relay",
            5,
            "bridge",
            Some("relay"),
            false,
            "self_dealt",
        ),
    ];
    for (shop, customers, funder, relay, is_in_advance, _) in cases {
        for number in 0..customers {
            let customer = format!("customer {number} of {shop}");
            if !funder.is_empty() {
                story.send(funder, &customer, USDC);
            }
            (0..5).for_each(|_| story.pay(&customer, shop, 50_000));
        }
        let (stranger, shop) = (wallet(&format!("stranger at {shop}")), wallet(shop));
        let mut round = vec![Transfer::authorized(stranger, shop, USDC)];
        let last_hop = relay.map_or(shop, wallet);
        round.extend(relay.map(|_| Transfer::plain(shop, last_hop, USDC)));
        round.push(Transfer::plain(last_hop, stranger, USDC));
        if is_in_advance {
            round.reverse();
        }
        for transfer in round.repeat(40) {
            story.chain.put(IN_WINDOW, &[transfer]);
        }
    }
    let install = story.synced();
    for (shop, .., verdict) in cases {
        let answer = demand(&install, shop);
        assert_eq!(answer["verdict"], verdict, "{shop}");
        assert_eq!(answer["own_units"], "40000000", "{shop}");
    }
    let frozen = demand_under("demand/2", &install, &[wallet("five seen")], 3 * DAY);
    assert_eq!(frozen["verdict"], "self_dealt");
}

#[test]
fn takings_that_cannot_be_seen_overturn_only_a_verdict_of_few_buyers() {
    let story = Story::new();
    story.send("ring", "puppet", 30_000);
    for number in 0..30 {
        let customer = format!("customer {number}");
        story.send("bridge", &customer, 1000);
        story.pay(&customer, "honest", 1000);
        story.pay("puppet", "ring", 1000);
    }
    story.pay("passer-by", "outweighed", 1000);
    story.pay("passer-by", "not outweighed", 1000);
    let cases = [
        ("ring", USDC, "self_dealt"),
        ("honest", USDC, "outside_demand"),
        ("outweighed", 1001, "incomplete"),
        ("not outweighed", 1000, "too_little_evidence"),
    ];
    for (seller, units, _) in cases {
        let withdrawal = schemes::gateway_withdrawal(wallet(seller), units);
        story.chain.put_logs(IN_WINDOW, &withdrawal);
    }
    let install = story.synced();
    for (seller, _, verdict) in cases {
        let answer = demand(&install, seller);
        assert_eq!(answer["verdict"], verdict, "{seller}");
        assert!(
            answer["limits"]
                .to_string()
                .contains("that it drew from Circle Gateway")
        );
    }
}

#[test]
fn the_sentence_gives_own_money_over_a_tenth_and_a_cluster_over_a_quarter() {
    let story = Story::new();
    for (shop, own, fleet) in [("at", 1000, 2500), ("over", 1001, 2501)] {
        story.pay(shop, shop, own);
        story.pay(&format!("stranger {shop}"), shop, 10_000 - own - fleet);
        for (number, units) in [1000, 1000, fleet - 2000].into_iter().enumerate() {
            let agent = format!("agent {number} {shop}");
            story.send(&format!("owner {shop}"), &agent, units);
            story.pay(&agent, shop, units);
        }
    }
    let install = story.synced();
    for (shop, is_said) in [("at", false), ("over", true)] {
        let sentence = demand(&install, shop)["verdict_meaning"].to_string();
        let owner = wallet(&format!("owner {shop}"));
        let cluster = format!("Wallets that {owner:#x} funded paid 25% of the value");
        assert_eq!(
            sentence.contains("was its own money (10%)"),
            is_said,
            "{sentence}"
        );
        assert_eq!(sentence.contains(&cluster), is_said, "{sentence}");
    }
}
