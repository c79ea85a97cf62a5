//! Random economies under every scheme, against the model.
//!
//! The model knows no scheme. It judges a *twin* of the chain, on which each sale is what it truly
//! was, one payment from its buyer, and on which deposits, payouts and returns never happened.

use alloy::primitives::Address;
use coldread::sim::schemes::{self, Channel, Escrowed};
use coldread::sim::{Chain, Faults, Log, Scripted, Transfer, wallet};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{Market, WATCHLIST, plain, routers};
use crate::demand::{anyone, question, seller};
use crate::harness::{DAY, Server, eventually};
use crate::model::{self, assert_has, compare, joined};
use crate::property::{for_each_seed, random_faults, silent_faults};

/// A transaction, and its twin.
type Pair = (Vec<Log>, Vec<Log>);

fn paid(buyer: Address, seller: Address, units: u128) -> Vec<Log> {
    vec![Transfer::authorized(buyer, seller, units).into()]
}

/// The transactions of one piece of trade, in order.
fn trade(random: &mut Rng, salt: u64) -> Vec<Pair> {
    let (buyer, units) = (anyone(random), 1000 * random.u128(1..9));
    let shop = match random.u8(..4) {
        0 => anyone(random),
        _ => seller(random),
    };
    let sale = || paid(buyer, shop, units);
    let same = |logs: Vec<Log>| vec![(logs.clone(), logs)];
    match random.u8(..16) {
        _ if buyer == shop => same(sale()),
        0 => same(sale()),
        1..5 => same(plain(
            wallet(&format!("funder {}", random.u8(..5))),
            buyer,
            3 * units,
        )),
        5 => same(plain(shop, buyer, units)),
        6 => vec![(schemes::upto(buyer, shop, units), sale())],
        7 => vec![(schemes::permit2(buyer, shop, units), sale())],
        8 => vec![(
            schemes::forged(schemes::upto(buyer, shop, units)),
            plain(buyer, shop, units),
        )],
        9 | 10 => {
            let routers = routers(random.usize(1..5));
            let through = |routers| schemes::routed(buyer, routers, shop, units, 0);
            vec![(through(&routers), through(&routers[..1]))]
        }
        11 => {
            let router = wallet("router over Permit2");
            let passed_on = plain(router, shop, units);
            let real = [schemes::upto(buyer, router, units), passed_on.clone()];
            vec![(
                real.concat(),
                [paid(buyer, router, units), passed_on].concat(),
            )]
        }
        12 | 13 => {
            let channel = Channel::new(buyer, shop).salted(salt);
            vec![
                (channel.open(units), vec![]),
                (channel.claim(units), sale()),
                (channel.deposit(4 * units), vec![]),
                (
                    [channel.claim(units), schemes::payout(shop, 2 * units)].concat(),
                    sale(),
                ),
                (channel.refund(3 * units), vec![]),
            ]
        }
        turn => {
            let mut payment = Escrowed::new(buyer, shop, salt);
            (payment.minor_version, payment.change) = (random.usize(..2), 200 * random.u128(..2));
            match turn {
                14 => vec![(payment.charge(units), sale())],
                _ => vec![
                    (payment.authorize(3 * units), vec![]),
                    (payment.capture(units), sale()),
                    (payment.capture(units), sale()),
                    (payment.void(units), vec![]),
                ],
            }
        }
    }
}

struct Economy {
    market: Market,
    twin: Scripted,
    random: Rng,
    salt: u64,
}

impl Economy {
    /// Adds trade to the blocks from `from` to the head. Both chains hand out the same hashes.
    fn fill(&mut self, from: u64, trades: u64) {
        let head = self.twin.head();
        for _ in 0..trades {
            self.salt += 1;
            let mut block = self.random.u64(from..=head);
            for (real, twin) in trade(&mut self.random, self.salt) {
                self.market.chain.put_logs(block, &real);
                self.twin.put_logs(block, &twin);
                block = head.min(block + self.random.u64(..60));
            }
        }
    }

    /// The node is not to be read meanwhile.
    fn reorg(&mut self, depth: u64) {
        let fork = self.twin.head() + 1 - depth;
        self.market.chain.reorg(depth, depth + 1, &[]);
        self.twin.reorg(depth, depth + 1, &[]);
        self.fill(fork, 30);
    }

    fn assert_agrees(&mut self, server: &Server, seed: u64) {
        let (subjects, seconds) = question(&mut self.random);
        let expected = model::demand(&self.twin, &subjects, seconds);
        let path = format!(
            "/v1/demand/{}?window={seconds}s&limit=1000&rules=demand/2",
            joined(&subjects)
        );
        let head = Value::from(self.twin.hash(self.twin.head()).to_string());
        let answer = server.wait_for(&path, |answer| {
            let window = &answer["demand"]["window"];
            window["to_block_hash"] == head && answer["demand"]["status"] == expected["status"]
        });
        compare(&expected, &answer["demand"]).unwrap_or_else(|at| panic!("seed {seed}{at}"));
    }

    /// The sales of the last `seconds`, by everyone or by one buyer.
    fn sales(&self, seconds: u64, buyer: Option<Address>) -> Value {
        let (from, mut sales) = (
            model::window_start(&self.twin, seconds),
            self.twin.transfers(),
        );
        sales.retain(|logged| {
            let is_theirs = buyer.is_none_or(|buyer| buyer == logged.transfer.from);
            logged.block >= from && logged.transfer.authorized && is_theirs
        });
        let units: u128 = sales.iter().map(|logged| logged.transfer.units).sum();
        json!({"count": sales.len(), "units": units.to_string()})
    }

    fn assert_counts_each_sale_once(&mut self, server: &Server, has_everyone: bool) {
        let seconds = self.random.u64(DAY..13 * DAY);
        let buyer = wallet(&format!("funder {}", self.random.u8(..5)));
        let path = format!("/v1/wallet/{buyer}?window={seconds}s");
        let answer = server.wait_for(&path, |answer| answer["wallet"]["status"] == "ok");
        assert_has(&answer["wallet"]["spent"], self.sales(seconds, Some(buyer)));
        if has_everyone {
            let path = format!("/v1/volume?window={seconds}s");
            let answer = server.wait_for(&path, |answer| answer["volume"].is_object());
            assert_has(&answer["volume"]["payments"], self.sales(seconds, None));
        }
    }
}

#[test]
fn demand_and_sales_equal_the_model_in_both_scopes_through_faults_and_reorgs() {
    for_each_seed(0..4, |seed| {
        let is_watchlist = seed % 2 == 1;
        let market = Market::new(if is_watchlist { WATCHLIST } else { "" });
        let mut economy = Economy {
            twin: market.chain.up_to(u64::MAX),
            market,
            random: Rng::with_seed(seed),
            salt: 0,
        };
        economy.fill(1, 500);
        for round in 0..2 {
            let head = economy.twin.head();
            let faults = match is_watchlist {
                true => random_faults(&mut economy.random),
                false => silent_faults(&mut economy.random, head),
            };
            let (flakiness, next_head_ahead) = (0.001, 0);
            economy.market.node.set(|set| {
                *set = Faults {
                    flakiness,
                    next_head_ahead,
                    ..faults
                }
            });
            let server = economy.market.install.serve();
            eventually(|| {
                let status = server.get("/v1/status").json;
                let is_read =
                    status["indexed_block"] == head && status["backfill"]["blocks_left"] == 0;
                is_read.then_some(()).ok_or(status.to_string())
            });
            (0..2).for_each(|_| economy.assert_agrees(&server, seed));
            economy.assert_counts_each_sale_once(&server, !is_watchlist);
            drop(server);
            economy.reorg(40 << round);
        }
    });
}
