//! Every x402 scheme: counted once, followed like any other money, and not to be forged.

mod counting;
mod economy;
mod fees;
mod forging;
mod older_channels;
mod reading;
mod reports;

use std::sync::Arc;

use alloy::primitives::Address;
use coldread::sim::schemes::{self, Channel, Escrowed};
use coldread::sim::{Log, Node, Scripted, Transfer, wallet};
use serde_json::Value;

use crate::demand::{self, WHOLE_CHAIN, slow_chain};
use crate::harness::{DAY, Install};

const PRICE: u128 = 10_000;
const WATCHLIST: &str = "indexer.scope = 'watchlist'";

/// The transactions that make one sale.
type Purchase = fn(Address, Address, u128) -> Vec<Vec<Log>>;

/// Each way to pay, with the scheme that it counts under.
const WAYS: [(&str, Purchase); 9] = [
    ("upto", |buyer, seller, units| {
        vec![schemes::upto(buyer, seller, units)]
    }),
    ("exact-permit2", |buyer, seller, units| {
        vec![schemes::permit2(buyer, seller, units)]
    }),
    ("exact", |buyer, seller, units| {
        vec![schemes::routed(buyer, &routers(2), seller, units, 100)]
    }),
    ("exact", |buyer, seller, units| {
        vec![schemes::routed(buyer, &routers(40), seller, units, 0)]
    }),
    ("upto", |buyer, seller, units| {
        let router = wallet("router over Permit2");
        vec![
            [
                schemes::upto(buyer, router, units),
                plain(router, seller, units),
            ]
            .concat(),
        ]
    }),
    ("batch-settlement", |buyer, seller, units| {
        let channel = Channel::new(buyer, seller);
        let (deposit, rest) = (channel.open(3 * units), channel.refund(2 * units));
        vec![
            deposit,
            channel.claim(units),
            schemes::payout(seller, units),
            rest,
        ]
    }),
    ("auth-capture", |buyer, seller, units| {
        let mut payment = Escrowed::new(buyer, seller, 0);
        (payment.minor_version, payment.fee_rate, payment.change) = (0, 150, 700);
        vec![payment.charge(units)]
    }),
    ("auth-capture", |buyer, seller, units| {
        let mut payment = Escrowed::new(buyer, seller, 1);
        payment.fee_rate = 150;
        vec![
            payment.authorize(2 * units),
            payment.capture(units),
            payment.void(units),
        ]
    }),
    ("auth-capture", |buyer, seller, units| {
        let payment = Escrowed::new(buyer, seller, 2);
        vec![payment.charge(3 * units), payment.refund(2 * units)]
    }),
];

fn routers(count: usize) -> Vec<Address> {
    Vec::from_iter((0..count).map(|place| wallet(&format!("router {place} of {count}"))))
}

fn plain(from: Address, to: Address, units: u128) -> Vec<Log> {
    vec![Transfer::plain(from, to, units).into()]
}

/// Fourteen days of chain, whose last three are the window.
struct Market {
    chain: Arc<Scripted>,
    node: Node,
    install: Install,
}

impl Market {
    const BEFORE_THE_WINDOW: u64 = 1200;
    const IN_THE_WINDOW: u64 = 1700;

    fn new(settings: &str) -> Self {
        let (chain, node) = slow_chain();
        let install = Install::on(&node, &format!("{WHOLE_CHAIN}\n{settings}"));
        Self {
            chain,
            node,
            install,
        }
    }

    /// One block for each transaction, from `block` on.
    fn put(&self, block: u64, transactions: &[Vec<Log>]) {
        for (block, logs) in (block..).zip(transactions) {
            self.chain.put_logs(block, logs);
        }
    }

    /// Thirty buyers, each funded by `funder` or else by a bridge, pay once.
    fn crowd(&self, name: &str, funder: Option<Address>, purchase: Purchase) -> Address {
        let seller = wallet(name);
        for number in 0..30 {
            let buyer = wallet(&format!("buyer {number} of {name}"));
            let funder = funder.unwrap_or(Address::ZERO);
            self.put(Self::BEFORE_THE_WINDOW, &[plain(funder, buyer, PRICE)]);
            self.put(
                Self::IN_THE_WINDOW + number * 5,
                &purchase(buyer, seller, PRICE),
            );
        }
        seller
    }

    fn wallet(&self, address: Address) -> Value {
        let address = address.to_string();
        self.install.json(&["wallet", &address, "--window=3d"])["wallet"].take()
    }

    fn volume(&self) -> Value {
        self.install.json(&["volume", "--window=3d"])["volume"].take()
    }

    fn demand(&self, subjects: &[Address]) -> Value {
        demand::demand_under("demand/3", &self.install, subjects, 3 * DAY)
    }
}
