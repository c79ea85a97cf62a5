//! The simulated chains that the releases indexed. They end an hour after Base changed its pace.

use alloy::primitives::Address;
use coldread::sim::schemes::{self, Channel, Escrowed};
use coldread::sim::{Log, Scripted, Transfer, base_block_at, wallet};

use crate::harness::{DAY, HOUR};

const HEAD_TIME: u64 = 1_793_905_200;
const USDC: u128 = 1_000_000;
const PRICE: u128 = 10_000;

pub fn head() -> u64 {
    base_block_at(HEAD_TIME)
}

/// The chain of 0.1.0.
pub fn chain() -> Scripted {
    let chain = Scripted::base(HEAD_TIME);
    background(&chain);
    honest_seller(&chain);
    self_dealer(&chain);
    fleet_and_whale(&chain);
    long_ring(&chain);
    chain
}

/// The chain of 0.2.0: that of 0.1.0, and sellers under the other schemes.
pub fn chain_with_schemes() -> Scripted {
    let chain = chain();
    channel_seller(&chain);
    escrow_seller(&chain);
    routed_seller(&chain);
    ring_over_channels(&chain);
    sellers_with_older_deposits(&chain);
    chain
}

fn put_logs(chain: &Scripted, seconds_ago: u64, logs: Vec<Log>) {
    chain.put_logs(base_block_at(HEAD_TIME - seconds_ago), &logs);
}

fn put(chain: &Scripted, seconds_ago: u64, transfers: &[Transfer]) {
    chain.put(base_block_at(HEAD_TIME - seconds_ago), transfers);
}

fn fund(chain: &Scripted, seconds_ago: u64, from: &str, to: &str, units: u128) {
    let transfer = Transfer::plain(wallet(from), wallet(to), units);
    put(chain, seconds_ago, &[transfer]);
}

/// `count` payments, `step` seconds apart, of which the last is `seconds_ago`.
fn buy(chain: &Scripted, buyer: &str, seller: &str, count: u64, step: u64, seconds_ago: u64) {
    let payment = Transfer::authorized(wallet(buyer), wallet(seller), PRICE);
    for number in 0..count {
        put(chain, seconds_ago + number * step, &[payment]);
    }
}

/// An exchange whose withdrawals make it a hub, and leave no long run of empty blocks.
fn background(chain: &Scripted) {
    for number in 0..280 {
        let client = format!("client {number}");
        fund(chain, number * 5000, "exchange", &client, 20 * USDC);
    }
    for number in 0..200 {
        let client = format!("client {}", 280 + number);
        fund(chain, 2 * DAY, "exchange", &client, USDC);
    }
    for number in 0..6 {
        let client = format!("client {number}");
        fund(chain, 250 + number * 550, &client, "exchange", USDC);
    }
    let mint = Transfer::plain(Address::ZERO, wallet("exchange"), 1 << 70);
    let burn = Transfer::plain(wallet("exchange"), Address::ZERO, 5 * USDC);
    put(chain, 8 * DAY, &[mint, burn]);
}

fn honest_seller(chain: &Scripted) {
    let (seller, router) = (wallet("honest"), wallet("router"));
    for number in 0..6 {
        let customer = format!("customer {number}");
        fund(chain, 4 * DAY, "exchange", &customer, USDC);
        let step = if number < 4 { 7 * HOUR } else { 60 };
        buy(chain, &customer, "honest", 5, step, 600 + number);
    }
    let routed = [
        Transfer::authorized(wallet("routed buyer"), router, PRICE + 500),
        Transfer::plain(router, seller, PRICE),
        Transfer::plain(router, wallet("router's fees"), 500),
    ];
    put(chain, 3 * HOUR, &routed);
    put(chain, 40, &routed);
    for number in 0..20 {
        buy(chain, "scanner", &format!("stall {number}"), 1, 0, 5 * HOUR);
    }
    buy(chain, "scanner", "honest", 1, 0, 5 * HOUR);
    buy(chain, "honest", "honest", 1, 0, 6 * HOUR);
    fund(chain, 20 * HOUR, "honest", "trial user", 5 * PRICE);
    buy(chain, "trial user", "honest", 2, 60, 19 * HOUR);
    fund(chain, 9 * HOUR, "sponsor", "honest", 3 * USDC);

    let sweeper = crate::model::SWEEPER.parse().unwrap();
    put(chain, HOUR, &[Transfer::authorized(sweeper, seller, PRICE)]);
    let mut twin = wallet("customer 0");
    twin[9] ^= 1;
    let dust = [(twin, 0), (twin, 1), (wallet("duster"), 99)];
    let dust = dust.map(|(from, units)| Transfer::plain(from, seller, units));
    put(chain, 300, &dust);
}

/// It funds three buyers itself, and three through another wallet.
fn self_dealer(chain: &Scripted) {
    fund(chain, 60 * HOUR, "dealer", "go-between", 3 * USDC);
    for (number, funder) in (0..6).zip(["dealer", "go-between"].iter().cycle()) {
        let puppet = format!("puppet {number}");
        fund(chain, 50 * HOUR, funder, &puppet, USDC);
        buy(chain, &puppet, "dealer", 5, HOUR, 900 + number);
    }
    buy(chain, "customer 0", "dealer", 1, 0, 2 * HOUR);
}

fn fleet_and_whale(chain: &Scripted) {
    for number in 0..5 {
        let agent = format!("agent {number}");
        fund(chain, 5 * DAY, "fleet owner", &agent, USDC);
        buy(chain, &agent, "fleet's seller", 6, 600, 1200 + number);
    }
    buy(chain, "whale", "fleet's seller", 1, 0, 10 * DAY);
}

/// The seller's money reaches its buyers through five wallets, further than `demand/1` looks.
fn long_ring(chain: &Scripted) {
    for number in 0..5 {
        let mut holder = "ring".to_owned();
        for hop in 0..6 {
            let next = format!("ring {number}, hop {hop}");
            fund(chain, 30 * HOUR - hop * 600, &holder, &next, 6 * PRICE);
            holder = next;
        }
        buy(chain, &holder, "ring", 6, HOUR, 1500 + number);
    }
}

fn channel(payer: &str, seller: &str) -> Channel {
    Channel::new(wallet(payer), wallet(seller))
}

/// It still holds part of its deposit at the head.
pub fn open_channel() -> Channel {
    channel("subscriber 0", "channels")
}

/// It is authorized, and only partly captured at the head.
pub fn open_escrow() -> Escrowed {
    Escrowed::new(wallet("shopper 0"), wallet("escrows"), 100)
}

fn channel_seller(chain: &Scripted) {
    for number in 0..5 {
        let payer = format!("subscriber {number}");
        let channel = channel(&payer, "channels");
        // Opened before the window's history, inside that history, or inside the window.
        let opened = 15 * DAY + 12 * HOUR - number * 3 * DAY;
        fund(chain, opened + HOUR, "exchange", &payer, USDC);
        put_logs(chain, opened, channel.open(2 * PRICE));
        put_logs(chain, 30 * HOUR + number, channel.claim(2 * PRICE));
        put_logs(chain, 20 * HOUR + number, channel.deposit(10 * PRICE));
        put_logs(chain, 2 * HOUR + number, channel.claim(3 * PRICE));
    }
    let closed = channel("subscriber 4", "channels");
    put_logs(chain, HOUR, closed.refund(7 * PRICE));
    put_logs(chain, 500, schemes::payout(wallet("channels"), 25 * PRICE));

    let in_anothers_name = Channel {
        funder: wallet("impostor"),
        ..channel("customer 1", "channels")
    };
    let in_another_token = Channel {
        token: wallet("another token"),
        ..channel("customer 2", "channels")
    };
    for channel in [in_anothers_name, in_another_token] {
        put_logs(chain, 9 * HOUR, channel.open(PRICE));
        put_logs(chain, 8 * HOUR, channel.claim(PRICE));
    }
    put_logs(
        chain,
        7 * HOUR,
        schemes::forged(open_channel().claim(PRICE)),
    );
}

fn escrow_seller(chain: &Scripted) {
    for number in 0..6 {
        let payer = format!("shopper {number}");
        fund(chain, 6 * DAY, "exchange", &payer, USDC);
        let payment = |salt| Escrowed {
            minor_version: number as usize % 2,
            fee_rate: 150,
            change: 700 * u128::from(number % 3),
            ..Escrowed::new(wallet(&payer), wallet("escrows"), salt)
        };
        put_logs(chain, 3 * DAY + number, payment(0).charge(3 * PRICE));
        put_logs(chain, 40 * HOUR + number, payment(1).authorize(3 * PRICE));
        put_logs(chain, 26 * HOUR + number, payment(1).capture(2 * PRICE));
        put_logs(chain, 25 * HOUR + number, payment(1).void(PRICE));
        // A refund after the end of a pinned window must not change that window's answer.
        match number {
            0 => put_logs(chain, 2 * DAY, payment(0).refund(PRICE)),
            1 => put_logs(chain, 600, payment(1).refund(PRICE)),
            2 => put_logs(chain, 900, payment(0).refund(3 * PRICE)),
            _ => {}
        }
    }
    put_logs(chain, 5 * HOUR, open_escrow().authorize(4 * PRICE));
    put_logs(chain, 4 * HOUR, open_escrow().capture(PRICE));
}

/// It is paid over Permit2, and through one router or several.
fn routed_seller(chain: &Scripted) {
    let seller = wallet("routed");
    let routers = ["first router", "second router", "third router"].map(wallet);
    for number in 0..6 {
        let name = format!("caller {number}");
        fund(chain, 4 * DAY, "exchange", &name, USDC);
        let (buyer, hops) = (wallet(&name), &routers[..=number as usize % 3]);
        let passed_on = Transfer::plain(routers[0], seller, PRICE).into();
        let purchases = [
            schemes::upto(buyer, seller, PRICE / 2),
            schemes::permit2(buyer, seller, PRICE),
            schemes::routed(buyer, hops, seller, PRICE, 100 * u128::from(number % 2)),
            [schemes::upto(buyer, routers[0], PRICE), vec![passed_on]].concat(),
        ];
        for (turn, logs) in (1..).zip(purchases) {
            put_logs(chain, turn * 9 * HOUR + number, logs);
        }
    }
    let unmarked = schemes::forged(schemes::upto(wallet("caller 0"), seller, PRICE));
    put_logs(chain, HOUR, unmarked);
}

/// It funds its buyers, one of them through a router, and they pay by channel or by escrow.
fn ring_over_channels(chain: &Scripted) {
    let (seller, router) = (wallet("channel ring"), [wallet("first router")]);
    for number in 0..6 {
        let name = format!("member {number}");
        let (member, channel) = (wallet(&name), channel(&name, "channel ring"));
        match number {
            0 => put_logs(
                chain,
                3 * DAY,
                schemes::routed(seller, &router, member, USDC, 0),
            ),
            _ => fund(chain, 3 * DAY, "channel ring", &name, USDC),
        }
        put_logs(chain, 2 * DAY + number, channel.open(USDC / 2));
        for turn in 1..5 {
            put_logs(chain, turn * 5 * HOUR + number, channel.claim(10 * PRICE));
        }
        let payment = Escrowed::new(member, seller, number);
        put_logs(chain, 3 * HOUR + number, payment.charge(PRICE));
    }
    put_logs(chain, HOUR, schemes::payout(seller, 240 * PRICE));
}

/// Their takings come from before the 16 days of the index, or from Circle Gateway.
fn sellers_with_older_deposits(chain: &Scripted) {
    // The index that began at 22 days and was then pruned has read the first of these.
    for (payer, opened) in [("regular", 20 * DAY), ("founder", 30 * DAY)] {
        let channel = channel(payer, "old channels");
        put_logs(chain, opened, channel.open(USDC));
        put_logs(chain, 10 * HOUR, channel.claim(31 * PRICE));
        put_logs(chain, 8 * HOUR, channel.deposit(PRICE));
        let payment = Escrowed::new(wallet(payer), wallet("old channels"), 0);
        put_logs(chain, opened, payment.authorize(5 * PRICE));
        put_logs(chain, 7 * HOUR, payment.capture(5 * PRICE));
    }
    put_logs(
        chain,
        6 * HOUR,
        schemes::payout(wallet("old channels"), 62 * PRICE),
    );
    buy(chain, "customer 3", "old channels", 2, 2 * HOUR, HOUR);

    put_logs(
        chain,
        2 * DAY,
        schemes::gateway_deposit(wallet("customer 4"), USDC / 2),
    );
    put_logs(
        chain,
        DAY,
        schemes::gateway_withdrawal(wallet("gateway"), USDC / 4),
    );
}
