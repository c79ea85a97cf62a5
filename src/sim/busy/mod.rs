//! The benchmark chain: as busy as Base, and computed block by block so that it needs no memory.

mod real_market;

use std::sync::atomic::{AtomicU64, Ordering};

use alloy::primitives::{Address, B256, keccak256};
use fastrand::Rng;

pub use real_market::RealMarket;

use super::chain::{
    Chain, Contents, Log, Logged, LoggedEvent, Transfer, base_time, block_hash, noise,
};
use super::schemes::{self, Channel, Escrowed};
use super::senders::sent_by_a_relayer;

const ADDRESSES_A_DAY: f64 = 400_000.0;
/// A quarter of the addresses are new each day, so each lasts four.
const ADDRESS_DAYS: u64 = 4;
const MONTH: u64 = 30 * Busy::BLOCKS_A_DAY;
const PAIR_TRANSFERS_A_MONTH: u64 = 4_410_000;
const PAYMENTS_A_SELLER: u64 = 10;
const BUYERS_A_SELLER: u64 = 5;
/// How many blocks per million hold such a sale. A million blocks have about 890,000 payments.
const ROUTED: u32 = 88_000;
const UPTO: u32 = 36_500;
const PERMIT2: u32 = 90;
/// A guess, since the real share of escrows is unknown.
const ESCROWED: u32 = 200;
/// A channel is opened, claimed from and paid out within this many blocks: 650 logs a day.
const CHANNEL_BLOCKS: u64 = 2660;
const SCHEME_BUYERS: f64 = 20_000.0;
const SCHEME_SELLERS: f64 = 500.0;
/// Of a hundred ordinary payments, how many go round in a ring.
const IN_RINGS: u32 = 48;
const RINGS: u64 = 300;
const BUYERS_OF_THE_LARGEST_RING: u64 = 2000;
const RING_PRICE: u128 = 20_000;
const PAYMENTS_A_REFILL: u32 = 10;
const CIRCLE: u64 = 6;
/// The `beat` of the last block. It is fixed, so the contents do not depend on the end block.
const LAST_BEAT: u64 = 1 << 40;

/// Eleven transfers a block, 5% of them authorized and 3.4% of no value, between addresses of
/// Zipf popularity. Among them are one very busy pair, and sellers with ten payments a month.
/// Rings, routers and the other schemes have their shares of Base's payments.
pub struct Busy {
    /// Days are counted back from this block.
    end: u64,
    head: AtomicU64,
    /// Without it, any address may pay any other, which is far harsher than the real market.
    market: Option<RealMarket>,
}

impl Busy {
    pub const TRANSFERS_A_BLOCK: u64 = 11;
    pub const BLOCKS_A_DAY: u64 = 432_000;
    pub const SMALL_SELLERS: u64 = 1000;

    pub fn ending_at(end: u64) -> Self {
        Self {
            end,
            head: AtomicU64::new(end),
            market: None,
        }
    }

    pub fn with(self, market: RealMarket) -> Self {
        let market = Some(market);
        Self { market, ..self }
    }

    pub fn set_head(&self, block: u64) {
        self.head.store(block, Ordering::Relaxed);
    }

    /// The address with this popularity rank in `block`. Rank 1 is constant over the last four
    /// days.
    pub fn ranked(&self, rank: u64, block: u64) -> Address {
        let days_ago = self.end.saturating_sub(block) / Self::BLOCKS_A_DAY;
        let generation = (days_ago + (rank - 1) % ADDRESS_DAYS) / ADDRESS_DAYS;
        noise(rank << 20 | generation).into()
    }

    /// The payer and the seller of the very busy pair.
    pub fn pair() -> (Address, Address) {
        (noise(1 << 60).into(), noise(2 << 60).into())
    }

    pub fn small_seller(number: u64) -> Address {
        noise(3 << 60 | number).into()
    }

    /// The busiest ring is number 1. Its other wallets are the members from 1 on.
    pub fn ring_seller(ring: u64) -> Address {
        Self::ring_member(ring, 0)
    }

    fn ring_member(ring: u64, member: u64) -> Address {
        noise(9 << 60 | ring << 32 | member).into()
    }

    /// The block's position relative to the chain's end, which seeds its contents.
    fn beat(&self, block: u64) -> u64 {
        LAST_BEAT + block - self.end
    }

    fn anyone(&self, random: &mut Rng, block: u64) -> Address {
        self.ranked(zipf(random, ADDRESSES_A_DAY), block)
    }

    fn ordinary(&self, random: &mut Rng, block: u64) -> Transfer {
        let in_the_market = |market: RealMarket| market.transfer(self, random, block);
        if let Some(transfer) = self.market.and_then(in_the_market) {
            return transfer;
        }
        let authorized = self.market.is_none() && random.u32(..100) < 5;
        if authorized && random.u32(..100) < IN_RINGS {
            return Self::in_a_ring(random, RINGS, BUYERS_OF_THE_LARGEST_RING);
        }
        let is_zero = random.u32(..1000) < 34;
        Transfer {
            from: self.anyone(random, block),
            to: self.anyone(random, block),
            units: if is_zero {
                0
            } else {
                (1e3 * log_uniform(random, 1e8)) as u128
            },
            authorized,
        }
    }

    /// A third of the rings are wallets that pay each other in a circle. In the rest a seller
    /// refills its buyers, by itself or through a relay.
    fn in_a_ring(random: &mut Rng, rings: u64, most_buyers: u64) -> Transfer {
        let ring = zipf(random, rings as f64);
        let member = |number| Self::ring_member(ring, number);
        if ring.is_multiple_of(3) {
            let payer = random.u64(..CIRCLE);
            return Transfer::authorized(member(payer), member((payer + 1) % CIRCLE), RING_PRICE);
        }
        let (seller, relay) = (member(0), member(1));
        let buyer = member(2 + random.u64(..(most_buyers / ring).max(1)));
        let refill = RING_PRICE * u128::from(PAYMENTS_A_REFILL);
        let has_relay = ring % 3 == 2;
        match random.u32(..PAYMENTS_A_REFILL + 1 + u32::from(has_relay)) {
            0 if has_relay => Transfer::plain(relay, buyer, refill),
            1 if has_relay => Transfer::plain(seller, relay, refill),
            0 => Transfer::plain(seller, buyer, refill),
            _ => Transfer::authorized(buyer, seller, RING_PRICE),
        }
    }

    /// The transaction that comes first in some blocks.
    fn scheme_sale(&self, beat: u64, block: u64) -> Option<Vec<Log>> {
        let party = |random: &mut Rng, among: f64, kind: u64| {
            Address::from(noise(kind << 60 | zipf(random, among)))
        };
        let ends = |random: &mut Rng, block| match self.market {
            Some(market) => market.agent_and_seller(self, random, block),
            None => {
                let buyer = party(random, SCHEME_BUYERS, 5);
                (buyer, party(random, SCHEME_SELLERS, 6))
            }
        };
        let seeded = |seed: u64| Rng::with_seed(u64::from_le_bytes(noise(7 << 60 | seed)));
        if let step @ (0 | 900 | 1800) = beat % CHANNEL_BLOCKS {
            let (payer, seller) = ends(&mut seeded(beat - step), block.saturating_sub(step));
            let channel = Channel::new(payer, seller).salted(beat - step);
            return Some(match step {
                0 => channel.open(1_000_000),
                900 => channel.claim(190_000),
                _ => schemes::payout(seller, 190_000),
            });
        }
        let random = &mut seeded(beat);
        let percent = self.market.map_or(100, |market| market.percent as u32);
        let draw = random.u32(..1_000_000) * 100 / percent;
        if draw >= ROUTED + UPTO + PERMIT2 + ESCROWED {
            return None;
        }
        let ((buyer, seller), units) = (ends(random, block), random.u128(100..9000));
        Some(match draw {
            _ if draw < ROUTED => {
                let router = Address::from_word(keccak256(seller));
                schemes::routed(buyer, &[router], seller, units, 0)
            }
            _ if draw < ROUTED + UPTO => schemes::upto(buyer, seller, units),
            _ if draw < ROUTED + UPTO + PERMIT2 => schemes::permit2(buyer, seller, units),
            _ => Escrowed::new(buyer, seller, beat).charge(units),
        })
    }

    fn opening(&self, block: u64) -> Contents {
        let mut contents = Contents::default();
        let beat = self.beat(block);
        if let Some(logs) = self.scheme_sale(beat, block) {
            contents.add(block, self.time(block), noise(8 << 60 | beat).into(), logs);
        }
        contents
    }

    /// Scripted transfers that come before a block's random ones. A buyer is funded just before
    /// paying.
    fn planted(&self, random: &mut Rng, block: u64) -> Vec<Transfer> {
        let (mut planted, beat) = (Vec::new(), self.beat(block));
        let (payer, seller) = Self::pair();
        let scaled = |count| self.market.map_or(count, |market| market.scaled(count));
        if random.u64(..MONTH) < scaled(PAIR_TRANSFERS_A_MONTH) {
            planted.push(Transfer::authorized(payer, seller, 1000));
        }
        if beat.is_multiple_of(Self::BLOCKS_A_DAY / 4) {
            planted.push(Transfer::plain(
                self.anyone(random, block),
                payer,
                50_000_000_000,
            ));
        }
        let spacing = MONTH / (Self::SMALL_SELLERS * PAYMENTS_A_SELLER);
        if beat.is_multiple_of(spacing) {
            let turn = beat / spacing;
            let buyer = noise(4 << 60 | (turn % (Self::SMALL_SELLERS * BUYERS_A_SELLER))).into();
            let seller = Self::small_seller(turn % Self::SMALL_SELLERS);
            planted.push(Transfer::plain(
                self.anyone(random, block),
                buyer,
                5_000_000,
            ));
            planted.push(Transfer::authorized(buyer, seller, 10_000));
        }
        planted
    }
}

/// From 1 up to `most`, with each power of ten as likely.
#[inline]
fn log_uniform(random: &mut Rng, most: f64) -> f64 {
    (random.f64() * most.log2()).exp2()
}

#[inline]
fn zipf(random: &mut Rng, ranks: f64) -> u64 {
    log_uniform(random, ranks) as u64
}

impl Chain for Busy {
    fn first(&self) -> u64 {
        0
    }

    /// Balances are summed from this block on each request, so it must be recent.
    fn first_state(&self) -> u64 {
        self.end.saturating_sub(128)
    }

    fn head(&self) -> u64 {
        self.head.load(Ordering::Relaxed)
    }

    fn time(&self, block: u64) -> u64 {
        base_time(block)
    }

    fn hash(&self, block: u64) -> B256 {
        block_hash(block, 0)
    }

    fn each_transfer(&self, from: u64, to: u64, visit: &mut dyn FnMut(&Logged, B256)) {
        for block in from..=to.min(self.head()) {
            let (hash, time) = (self.hash(block), self.time(block));
            let mut random = Rng::with_seed(u64::from_le_bytes(noise(!self.beat(block))));
            let mut planted = self.planted(&mut random, block).into_iter();
            let opening = self.opening(block);
            opening.transfers.iter().for_each(|log| visit(log, hash));
            let mut log_index = opening.next_index;
            for _ in opening.transfers.len() as u64..Self::TRANSFERS_A_BLOCK {
                let transfer = planted
                    .next()
                    .unwrap_or_else(|| self.ordinary(&mut random, block));
                // Other contracts' logs lie between USDC's.
                log_index += random.u64(2..12);
                let mut tx = noise(random.u64(..)).into();
                if self.market.is_some() && transfer.authorized && !RealMarket::is_x402(&transfer) {
                    tx = sent_by_a_relayer(tx);
                }
                let logged = Logged {
                    block,
                    time,
                    log_index,
                    tx,
                    transfer,
                };
                visit(&logged, hash);
            }
        }
    }

    fn each_event(&self, from: u64, to: u64, visit: &mut dyn FnMut(&LoggedEvent, B256)) {
        for block in from..=to.min(self.head()) {
            for event in &self.opening(block).events {
                visit(event, self.hash(block));
            }
        }
    }
}
