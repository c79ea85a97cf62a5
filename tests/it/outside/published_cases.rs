//! Published cases that give only totals, replayed through the built binary. Their wallets and
//! times are invented.

use std::sync::Arc;

use alloy::primitives::Address;
use coldread::sim::{Node, Scripted, Transfer, wallet};
use fastrand::Rng;
use serde_json::{Value, json};

use super::real_sellers::{amounts, rows};
use crate::harness::{Install, now, with_node};
use crate::model::{assert_has, units};

const USDC: u128 = 1_000_000;
/// The chain has a block a minute, for seven days of history and then a window of 30.
const DAY: u64 = 1440;
const WINDOW: u64 = 7 * DAY + 10;
const HEAD: u64 = WINDOW + 30 * DAY;

struct Replay {
    chain: Arc<Scripted>,
    node: Node,
    random: Rng,
}

impl Replay {
    fn new() -> Self {
        let (chain, node) = with_node(Scripted::starting(0, now() - HEAD * 60, 1, 60));
        let random = Rng::with_seed(0);
        Self {
            chain,
            node,
            random,
        }
    }

    fn in_window(&mut self, transfers: &[Transfer]) {
        self.chain
            .put(self.random.u64(WINDOW + 1..=HEAD), transfers);
    }

    /// On the given day of the history, from 1 to 6.
    fn send_early(&self, day: u64, from: Address, to: Address, units: u128) {
        self.chain
            .put(day * DAY, &[Transfer::plain(from, to, units)]);
    }

    /// Makes `name` a hub, with 300 users who buy nothing.
    fn exchange(&self, name: &str) -> Address {
        for number in 0..300 {
            self.send_early(
                1,
                wallet(name),
                wallet(&format!("user {number}")),
                5000 * USDC,
            );
        }
        wallet(name)
    }

    fn synced(&self) -> Install {
        self.chain.mine_to(HEAD);
        let install = Install::on(
            &self.node,
            "indexer.backfill = '38d'\npayers.max_lag = '1d'",
        );
        install.sync();
        install
    }
}

fn demand(install: &Install, sellers: &[Address], rules: &str) -> Value {
    let sellers = crate::model::joined(sellers);
    let answer =
        install.json(&["demand", &sellers, "--window=30d", "--rules", rules])["demand"].take();
    println!(
        "{rules}: {}: {}",
        answer["verdict"], answer["verdict_meaning"]
    );
    answer
}

/// A row of the published totals.
struct Total {
    from: String,
    to: String,
    /// 1 where no number was published.
    transfers: u128,
    units: u128,
}

fn usdc(text: &str) -> u128 {
    let (whole, cents) = text.split_once('.').unwrap_or((text, ""));
    format!("{whole}{cents:0<6}").parse().unwrap()
}

fn totals(case: &str) -> Vec<Total> {
    let all = rows("graphs/central-city-and-ax1.csv").into_iter();
    let total = |row: csv::StringRecord| Total {
        from: row[2].to_owned(),
        to: row[3].to_owned(),
        transfers: row[4].parse().unwrap_or(1),
        units: usdc(&row[5]),
    };
    all.filter(|row| &row[0] == case).map(total).collect()
}

#[test]
#[ignore = "outside check: reads ../shared"]
fn central_citys_payout_wallet_and_its_treasury_are_self_dealt() {
    let mut replay = Replay::new();
    let totals = totals("central-city");
    let (payments, funding): (Vec<_>, Vec<_>) = totals.iter().partition(|row| row.from == "buyer");
    for row in funding {
        for units in amounts(row.units, row.transfers) {
            replay.in_window(&[Transfer::plain(wallet(&row.from), wallet(&row.to), units)]);
        }
    }
    for legs in payments.chunks(2) {
        let transfers = |leg: &Total| {
            let to = wallet(&leg.to);
            amounts(leg.units, leg.transfers)
                .map(move |units| Transfer::authorized(wallet("buyer"), to, units))
        };
        for (payout, treasury) in transfers(legs[0]).zip(transfers(legs[1])) {
            replay.in_window(&[payout, treasury]);
        }
    }
    let install = replay.synced();
    for seller in ["payout", "treasury"] {
        let expected = json!({"verdict": "self_dealt", "payments": {"count": 51_134}, "customers": 0, "backing_units": "0"});
        assert_has(&demand(&install, &[wallet(seller)], "demand/3"), expected);
    }
}

/// No such mesh was published. It is Central City's two days of sales, spread over 30 shops that
/// each fund one buyer, who pays all the others.
#[test]
#[ignore = "outside check: reads ../shared"]
fn central_city_spread_over_a_mesh_is_still_self_dealt() {
    let sales = totals("central-city")
        .into_iter()
        .filter(|row| row.from == "buyer");
    let each_shop = sales.map(|row| row.units).sum::<u128>() / 30;
    let (mut replay, shop) = (Replay::new(), |number: u8| {
        wallet(&format!("shop {number}"))
    });
    for own in 0..30 {
        let buyer = wallet(&format!("buyer {own}"));
        replay.in_window(&[Transfer::plain(shop(own), buyer, each_shop)]);
        let others = (0..30).filter(|other| *other != own).cycle();
        for (other, units) in others.zip(amounts(each_shop, 29 * 4)) {
            replay.in_window(&[Transfer::authorized(buyer, shop(other), units)]);
        }
    }
    let install = replay.synced();
    assert_eq!(
        demand(&install, &[shop(0)], "demand/2")["verdict"],
        "outside_demand"
    );
    let ranking = install.json(&["sellers", "--window=30d", "--limit=100"]);
    let rings = vec![json!({"verdict": "self_dealt", "backing_units": "0"}); 30];
    assert_has(&ranking["sellers"], json!(rings));
}

#[test]
#[ignore = "outside check: reads ../shared"]
fn ax1s_answer_names_the_wallet_that_paid_for_most_of_its_sales() {
    let totals = totals("ax1");
    let from = |name: &str| totals.iter().find(|row| row.from.ends_with(name)).unwrap();
    let [payee, root, funder, prize, credit] =
        ["payee", "root", "funder", "prize", "credit"].map(wallet);
    let payer = |number: usize| wallet(&format!("payer {number}"));
    let mut replay = Replay::new();
    replay.send_early(1, root, funder, from("root").units);
    replay.send_early(2, funder, prize, from("funder").units);
    replay.in_window(&[Transfer::plain(payee, root, from("payee").units)]);

    // 3,897 payers used a 0.10 credit for exactly five calls. Of the others, 1,340 also won prizes,
    // and 1,300 had no money from the prize wallet. 2,030 payers had outside money too.
    let (casual, winners, others) = (0..3897, 3897..5237, 5237..6537);
    let credits = 5237 * USDC / 10;
    (0..5237).for_each(|number| replay.send_early(3, prize, payer(number), USDC / 10));
    for (number, units) in winners
        .clone()
        .zip(amounts(from("prize").units - credits, 1340))
    {
        replay.send_early(4, prize, payer(number), units);
    }
    for (number, units) in others.clone().zip(amounts(from("credit").units, 1194)) {
        replay.send_early(3, credit, payer(number), units);
    }
    let exchanges = ["first exchange", "second exchange"].map(|name| replay.exchange(name));
    for (place, units) in amounts(from("outside").units, 2030).enumerate() {
        let source = match place {
            ..99 => exchanges[place % 2],
            99..1142 => wallet(&format!("large funder {}", place % 32)),
            _ => wallet(&format!("small funder {place}")),
        };
        replay.send_early(5, source, payer(others.end - 1 - place), units);
    }
    // The replay pays each payer's total in five transfers, where the real ones were 0.02 each.
    let sales = from("6537 payers").units;
    let spent = amounts(
        sales - 3897 * USDC / 10,
        (winners.len() + others.len()) as u128,
    );
    let spent = casual.map(|_| USDC / 10).chain(spent);
    for (number, total) in spent.enumerate() {
        for units in amounts(total, 5) {
            replay.in_window(&[Transfer::authorized(payer(number), payee, units)]);
        }
    }
    let answer = demand(&replay.synced(), &[payee], "demand/3");
    let paid = json!({"buyers": 6537, "units": sales.to_string()});
    assert_has(
        &answer,
        json!({"verdict": "outside_demand", "payments": paid}),
    );
    let largest = &answer["clusters"][0];
    assert_eq!(largest["funder"], json!(prize));
    let percent = units(&largest["units"]) * 100 / sales;
    assert!(
        (46..=61).contains(&percent),
        "the published share is 46 to 61%, not {percent}%"
    );
    let naming = format!("Wallets that {prize:#x} funded paid {percent}% of the value");
    assert!(
        answer["verdict_meaning"]
            .as_str()
            .unwrap()
            .contains(&naming)
    );
}

#[test]
#[ignore = "outside check: reads ../shared"]
fn the_real_funding_tree_is_self_dealt() {
    let node = |number: &str| wallet(&format!("node {number}"));
    let pay_tos = [node("0"), node("1")];
    let mut replay = Replay::new();
    let edges = rows("graphs/botpay-tree-w3.edges.csv");
    for edge in edges.iter().filter(|edge| &edge[4] == "in") {
        let (from, to) = (node(&edge[0]), node(&edge[1]));
        for units in amounts(edge[3].parse().unwrap(), edge[2].parse().unwrap()) {
            let authorized = pay_tos.contains(&to) && !pay_tos.contains(&from);
            replay.in_window(&[Transfer {
                from,
                to,
                units,
                authorized,
            }]);
        }
    }
    let install = replay.synced();
    for rules in ["demand/2", "demand/3"] {
        assert_eq!(demand(&install, &pay_tos, rules)["verdict"], "self_dealt");
        assert_eq!(
            demand(&install, &pay_tos[..1], rules)["verdict"],
            "self_dealt"
        );
    }
}

#[test]
#[ignore = "outside check: reads ../shared"]
fn the_real_crawlers_are_nobodys_customers() {
    let (mut replay, shop) = (Replay::new(), |number: usize| {
        wallet(&format!("shop {number}"))
    });
    let exchange = replay.exchange("exchange");
    for crawler in rows("crawler-wallets.csv") {
        let (address, total) = (crawler[0].parse().unwrap(), usdc(&crawler[3]));
        replay.send_early(2, exchange, address, total);
        let shops = (0..crawler[1].parse().unwrap()).cycle();
        for (number, units) in shops.zip(amounts(total, crawler[2].parse().unwrap())) {
            replay.in_window(&[Transfer::authorized(address, shop(number), units)]);
        }
    }
    let install = replay.synced();
    let expected =
        json!({"verdict": "no_outside_buyers", "by_standing": {"sweeper": {"buyers": 19}}});
    assert_has(&demand(&install, &[shop(0)], "demand/3"), expected);
    assert_ne!(demand(&install, &[shop(0)], "demand/2")["customers"], 0);
    let most_customers =
        install.json(&["sellers", "--window=30d", "--sort=customers", "--limit=1"]);
    assert_has(
        &most_customers,
        json!({"sellers": [{"customers": 0}], "sellers_truncated": 819}),
    );
}
