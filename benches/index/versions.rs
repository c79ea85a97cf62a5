//! What `demand/3` costs beside `demand/2`, and how its cost grows with buyers. All in CPU time.

use std::sync::Arc;

use alloy::primitives::Address;
use coldread::sim::{Busy, Node, Scripted, Transfer, wallet};
use fastrand::Rng;

use crate::harness::now;
use crate::rig::{Install, block_now, median};

const USDC: u128 = 1_000_000;
/// The market's chain has a block a minute, for seven days of history and a window of 30.
const WINDOW: u64 = 7 * 1440 + 10;
const HEAD: u64 = WINDOW + 30 * 1440;
const AGENTS: u64 = 20_000;
const SELLERS: u64 = 500;
const ROUNDS: usize = 5;

fn named(role: &str, number: u64) -> Address {
    wallet(&format!("{role} {number}"))
}

struct Market {
    chain: Scripted,
    random: Rng,
}

impl Market {
    fn send(&mut self, from: Address, to: Address, units: u128) {
        let block = self.random.u64(20..WINDOW);
        self.chain.put(block, &[Transfer::plain(from, to, units)]);
    }

    fn pay(&mut self, from: Address, to: Address, units: u128) {
        let block = self.random.u64(WINDOW + 1..=HEAD);
        self.chain
            .put(block, &[Transfer::authorized(from, to, units)]);
    }

    /// Half of the buyers withdrew from an exchange, a quarter got their money through a friend who
    /// did, and the rest from a wallet whose funding is unseen. Three in ten use a reference seller.
    fn add_buyer(&mut self, buyer: Address) {
        let exchange = named("exchange", self.random.u64(..5));
        let friend = named("friend", self.random.u64(..));
        match self.random.u8(..4) {
            0 => self.send(friend, buyer, 20 * USDC),
            1 => {
                self.send(exchange, friend, 50 * USDC);
                self.send(friend, buyer, 20 * USDC);
            }
            _ => self.send(exchange, buyer, 20 * USDC),
        }
        if self.random.u8(..10) < 3 {
            self.pay(buyer, wallet("reference"), USDC);
        }
    }

    /// Its takings go to an exchange, and to a supplier who is also an agent.
    fn add_seller(&mut self, seller: Address, buyers: u64) {
        for _ in 0..buyers {
            let buyer = named("agent", self.random.u64(..AGENTS));
            (0..2).for_each(|_| self.pay(buyer, seller, 10_000));
        }
        let (half, deposit) = (
            u128::from(buyers) * 10_000,
            named("deposit", self.random.u64(..)),
        );
        self.send(seller, deposit, half);
        self.send(deposit, named("exchange", 0), half);
        let supplier = named("agent", self.random.u64(..AGENTS));
        self.pay(seller, supplier, half);
    }
}

/// The CPU seconds that a new daemon takes to answer once about each seller.
fn cpu_seconds(install: &Install, sellers: &[Address], window: &str, rules: &str) -> f64 {
    let daemon = install.serve();
    daemon.cpu_seconds(|| {
        for seller in sellers {
            let (answer, _) = daemon.get(&format!(
                "/v1/demand/{seller}?window={window}&rules={rules}"
            ));
            assert!(answer["demand"]["buyers"].is_array(), "{answer}");
        }
    })
}

/// The two versions take turns, so that the machine's drift falls on both.
fn compare(install: &Install, about: &str, sellers: &[Address], window: &str) {
    let rounds = [(); ROUNDS].map(|()| {
        ["demand/2", "demand/3"].map(|rules| cpu_seconds(install, sellers, window, rules))
    });
    let each = median(rounds.map(|[_, new]| new)) / sellers.len() as f64;
    let ratio = median(rounds.map(|[old, new]| new / old));
    println!(
        "{about}: demand/3 {:.2} ms of CPU, {ratio:.2}x demand/2",
        each * 1e3
    );
}

/// `fewer_buyers` is the size of the smaller of two large sellers.
pub fn on_a_market(fewer_buyers: u64) {
    let mut market = Market {
        chain: Scripted::starting(0, now() - HEAD * 60, 1, 60),
        random: Rng::with_seed(0),
    };
    (0..AGENTS).for_each(|number| market.add_buyer(named("agent", number)));
    let groups = [5, 50].map(|buyers| {
        let sellers = (0..SELLERS).map(|number| named(&format!("seller of {buyers}"), number));
        let sellers = Vec::from_iter(sellers);
        sellers
            .iter()
            .for_each(|&seller| market.add_seller(seller, buyers));
        (buyers, sellers)
    });
    let sizes = [fewer_buyers, 10 * fewer_buyers];
    for size in sizes {
        for buyer in (0..size).map(|number| named(&format!("buyer of {size}"), number)) {
            market.add_buyer(buyer);
            market.pay(buyer, named("large seller", size), 10_000);
        }
    }
    // An exchange is a hub only while most of those that it pays are not this seller's buyers.
    for number in 0..10 * fewer_buyers {
        market.send(
            named("exchange", number % 5),
            named("user", number),
            20 * USDC,
        );
    }
    market.chain.mine_to(HEAD);
    let node = Node::start(Arc::new(market.chain)).unwrap();
    let references = format!("payers.reference_sellers = ['{}']", wallet("reference"));
    let settings = format!("indexer.backfill = '38d'\npayers.max_lag = '1d'\n{references}");
    let install = Install::new(&node, &settings);
    install.sync();

    for (buyers, sellers) in groups {
        compare(
            &install,
            &format!("30 days of a seller with {buyers} buyers"),
            &sellers,
            "30d",
        );
    }
    let cost = |size| cpu_seconds(&install, &[named("large seller", size)], "30d", "demand/3");
    let rounds = [(); ROUNDS].map(|()| sizes.map(cost));
    println!(
        "{fewer_buyers} buyers: {:.0} ms of CPU; ten times as many: {:.1}x that",
        median(rounds.map(|[few, _]| few)) * 1e3,
        median(rounds.map(|[few, many]| many / few))
    );
}

/// The benchmark chain's small sellers, whose buyers are funded by wallets that deal with everyone.
pub fn on_the_busy_chain(days: u64) {
    let node = Node::start(Arc::new(Busy::ending_at(block_now()))).unwrap();
    let install = Install::new(
        &node,
        &format!("indexer.backfill = '{days}d'\npayers.max_lag = '1d'"),
    );
    install.sync();
    let (daemon, window) = (install.serve(), format!("{days}d"));
    let was_paid = |seller: &Address| {
        let (answer, _) = daemon.get(&format!("/v1/demand/{seller}?window={window}"));
        answer["demand"]["payments"]["count"] != 0
    };
    let sellers = Vec::from_iter(
        (0..Busy::SMALL_SELLERS)
            .map(Busy::small_seller)
            .filter(was_paid),
    );
    drop(daemon);
    compare(
        &install,
        &format!("{} small sellers", sellers.len()),
        &sellers,
        &window,
    );
}
