//! What the scorecard's sellers are built from: wallets, times and amounts drawn from a seed.

use alloy::primitives::Address;
use coldread::sim::{Log, Scripted, Transfer, wallet};
use fastrand::Rng;

use super::market::references;

pub const USDC: u128 = 1_000_000;
pub const CENT: u128 = USDC / 100;
/// The chain has a block every ten minutes.
pub const DAY: u64 = 144;
pub const HEAD: u64 = 39 * DAY;
/// The 30 days that are asked about start after this block, and their history a week earlier.
pub const WINDOW: u64 = HEAD - 30 * DAY;
pub const HISTORY: u64 = WINDOW - 7 * DAY;

/// A buyer and what it will pay.
#[derive(Clone, Copy)]
pub struct Customer {
    pub wallet: Address,
    pub calls: u64,
    pub total: u128,
}

/// One seller's corner of a chain. Corners share only the background market.
pub struct Scene<'a> {
    chain: &'a Scripted,
    pub random: Rng,
    pub seller: Address,
    pub price: u128,
    /// What its buyers spent at reference sellers. Its backing can be no more than this.
    pub stake: u128,
}

pub fn exchange() -> Address {
    wallet("exchange")
}

pub fn router() -> Address {
    wallet("router")
}

pub fn revenue(buyers: &[Customer]) -> u128 {
    buyers.iter().map(|buyer| buyer.total).sum()
}

impl<'a> Scene<'a> {
    pub fn new(chain: &'a Scripted, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let price = [1000, 10_000, 50_000, 250_000, 2 * USDC][random.usize(..5)];
        let mut scene = Self {
            chain,
            random,
            seller: Address::ZERO,
            price,
            stake: 0,
        };
        scene.seller = scene.wallet();
        scene
    }

    pub fn wallet(&mut self) -> Address {
        wallet(&self.random.u64(..).to_string())
    }

    pub fn wallets(&mut self, count: std::ops::Range<usize>) -> Vec<Address> {
        (0..self.random.usize(count))
            .map(|_| self.wallet())
            .collect()
    }

    /// Six or more of them make over 25 payments.
    pub fn buyers(&mut self, count: std::ops::Range<usize>) -> Vec<Customer> {
        let wallets = self.wallets(count);
        let most_calls = if wallets.len() > 100 { 2 } else { 9 };
        let buyer = |wallet| {
            let calls = self.random.u64(most_calls / 2 + 1..=most_calls);
            Customer {
                wallet,
                calls,
                total: u128::from(calls) * self.price,
            }
        };
        wallets.into_iter().map(buyer).collect()
    }

    pub fn percent(&mut self, units: u128, percent: std::ops::Range<u128>) -> u128 {
        units * self.random.u128(percent) / 100
    }

    /// A block of the history at which a chain of up to 40 transfers, a block apart, can start.
    pub fn early(&mut self) -> u64 {
        self.random.u64(HISTORY + 1..WINDOW - 40)
    }

    pub fn before_history(&mut self) -> u64 {
        self.random.u64(HISTORY - DAY..HISTORY)
    }

    pub fn in_window(&mut self) -> u64 {
        self.random.u64(WINDOW + 1..HEAD - 10)
    }

    pub fn send(&self, block: u64, from: Address, to: Address, units: u128) {
        self.chain.put(block, &[Transfer::plain(from, to, units)]);
    }

    pub fn pay(&self, block: u64, from: Address, to: Address, units: u128) {
        self.chain
            .put(block, &[Transfer::authorized(from, to, units)]);
    }

    /// The router keeps one percent.
    pub fn route(&self, block: u64, from: Address, to: Address, units: u128) {
        let legs = [
            Transfer::authorized(from, router(), units),
            Transfer::plain(router(), to, units - units / 100),
        ];
        self.chain.put(block, &legs);
    }

    pub fn transact(&self, block: u64, transfers: &[Transfer]) {
        self.chain.put(block, transfers);
    }

    /// The logs of another scheme, from `coldread::sim::schemes`.
    pub fn emit(&self, block: u64, logs: &[Log]) {
        self.chain.put_logs(block, logs);
    }

    /// `to` withdraws from the exchange at the start of the history.
    pub fn withdraw(&self, to: Address, units: u128) {
        self.send(HISTORY + 1, exchange(), to, units);
    }

    /// `buyer` pays the seller `units`, so many times in the window.
    pub fn pay_often(&mut self, buyer: Address, times: u64, units: u128) {
        for _ in 0..times {
            let block = self.in_window();
            self.pay(block, buyer, self.seller, units);
        }
    }

    /// The seller funds a new wallet, which pays it `units` so many times.
    pub fn buy_from_itself(&mut self, times: u64, units: u128) {
        let (own_wallet, block) = (self.wallet(), self.early());
        self.send(block, self.seller, own_wallet, u128::from(times) * units);
        self.pay_often(own_wallet, times, units);
    }

    pub fn monitor_hourly(&mut self) {
        self.buy_from_itself(30 * 24, self.price);
    }

    pub fn spend_at_a_reference(&mut self, buyer: Address, units: u128) {
        let (block, reference) = (self.in_window(), references()[self.random.usize(..3)]);
        self.pay(block, buyer, reference, units);
        self.stake += units;
    }

    /// Each buyer makes its payments in the window. Gives their blocks and buyers.
    pub fn buy(&mut self, buyers: &[Customer]) -> Vec<(u64, Address)> {
        let mut made = Vec::new();
        for buyer in buyers {
            for _ in 0..buyer.calls {
                let block = self.in_window();
                self.pay(block, buyer.wallet, self.seller, self.price);
                made.push((block, buyer.wallet));
            }
        }
        made
    }

    /// `funder` gives each buyer what it will pay, and up to a third more. Gives the total.
    pub fn fund(&mut self, block: u64, funder: Address, buyers: &[Customer]) -> u128 {
        let mut total = 0;
        for buyer in buyers {
            let units = self.percent(buyer.total, 100..134);
            self.send(block, funder, buyer.wallet, units);
            total += units;
        }
        total
    }

    /// `source` funds the buyers through `layers` levels of relays, each up to `width` times the last.
    pub fn fund_through(
        &mut self,
        block: u64,
        source: Address,
        layers: u32,
        width: usize,
        buyers: &[Customer],
    ) -> u128 {
        if layers == 0 {
            return self.fund(block, source, buyers);
        }
        let share = buyers
            .len()
            .div_ceil(self.random.usize(width.div_ceil(2)..=width));
        let mut total = 0;
        for part in buyers.chunks(share) {
            let relay = self.wallet();
            let units = self.fund_through(block + 1, relay, layers - 1, width, part);
            self.send(block, source, relay, units);
            total += units;
        }
        total
    }

    /// Buyers who each withdrew from the exchange far more than they spend here, and their payments.
    pub fn outsiders(
        &mut self,
        count: std::ops::Range<usize>,
    ) -> (Vec<Customer>, Vec<(u64, Address)>) {
        let buyers = self.buyers(count);
        for buyer in &buyers {
            let (block, units) = (self.early(), buyer.total + self.random.u128(1..50) * USDC);
            self.send(block, exchange(), buyer.wallet, units);
        }
        let payments = self.buy(&buyers);
        (buyers, payments)
    }

    /// Real customers: as [`Self::outsiders`], and three in ten also use a reference seller.
    /// That share is invented, since nobody has published one.
    pub fn customers(
        &mut self,
        count: std::ops::Range<usize>,
    ) -> (Vec<Customer>, Vec<(u64, Address)>) {
        let (buyers, payments) = self.outsiders(count);
        for buyer in &buyers {
            if self.random.u8(..10) < 3 {
                let units = self.random.u128(10..500) * CENT;
                self.withdraw(buyer.wallet, units);
                self.spend_at_a_reference(buyer.wallet, units);
            }
        }
        (buyers, payments)
    }
}
