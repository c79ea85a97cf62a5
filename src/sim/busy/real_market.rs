//! Payments in the shape of the real x402 market: about 300,000 a day from 7,000 buyers, with
//! 12,000 sellers in five days. Half of them are the busy pair's, which [`Busy`] adds by itself.

use alloy::primitives::Address;
use fastrand::Rng;

use super::{ADDRESSES_A_DAY, Busy, zipf};
use crate::sim::chain::{Transfer, noise};

const AGENTS: u64 = 8000;
const SELLERS: u64 = 9000;
/// One in this many agents or sellers stays for good. The others are replaced after some days.
const STAYING_ONE_IN: u64 = 5;
const DAYS_OF_A_NEWCOMER: u64 = 10;
const SELLERS_OF_AN_AGENT: u64 = 3;
const CRAWLERS: u64 = 30;
/// The most popular addresses of the chain stand in for exchanges.
const EXCHANGES: f64 = 20.0;
const SWAP_RELAYS: f64 = 20.0;
const PAYOUT_SERVICES: f64 = 5.0;
const BUYERS_OF_THE_LARGEST_RING: u64 = 200;

/// Of 100,000 transfers, how many are of each kind. There are 4,750,000 transfers a day.
const SHARES: [(Kind, u32); 7] = [
    (Kind::InRing, 1100),
    (Kind::Purchase, 950),
    (Kind::Crawl, 105),
    (Kind::TopUp, 100),
    (Kind::CashOut, 10),
    (Kind::Swap, 230),
    (Kind::Payout, 20),
];

#[derive(Clone, Copy)]
enum Kind {
    InRing,
    Purchase,
    Crawl,
    TopUp,
    CashOut,
    /// `Swap` and `Payout` are authorized transfers that are not x402 payments.
    Swap,
    Payout,
}

#[derive(Clone, Copy)]
pub struct RealMarket {
    /// Its size, as a percentage of the real market.
    pub percent: u64,
}

impl RealMarket {
    /// `None` if this place in the block goes to an ordinary transfer.
    pub(super) fn transfer(self, chain: &Busy, random: &mut Rng, block: u64) -> Option<Transfer> {
        let mut draw = random.u32(..100_000) * 100 / self.percent as u32;
        let mut shares = SHARES.into_iter();
        let (kind, _) = shares.find(|&(_, share)| {
            let is_drawn = draw < share;
            draw = draw.saturating_sub(share);
            is_drawn
        })?;
        let (agent, its_seller) = self.agent_and_seller(chain, random, block);
        let exchange = chain.ranked(zipf(random, EXCHANGES), block);
        let somebody = chain.ranked(random.u64(1..ADDRESSES_A_DAY as u64), block);
        let price = random.u128(1000..30_000);
        let large = random.u128(10_000_000..1_000_000_000);
        Some(match kind {
            Kind::InRing => Busy::in_a_ring(random, self.scaled(300), BUYERS_OF_THE_LARGEST_RING),
            Kind::Purchase => Transfer::authorized(agent, its_seller, price),
            Kind::Crawl => {
                let crawler = Self::wallet(1, random.u64(..CRAWLERS));
                let rank = random.u64(1..=self.scaled(SELLERS));
                Transfer::authorized(crawler, Self::member(chain, 2, rank, block), 1000)
            }
            Kind::TopUp if random.u32(..5) == 0 => Transfer::plain(somebody, agent, 5_000_000),
            Kind::TopUp => Transfer::plain(exchange, agent, 5_000_000),
            Kind::CashOut => Transfer::plain(its_seller, exchange, price * 50),
            Kind::Swap => {
                let relay = Self::wallet(3, zipf(random, SWAP_RELAYS));
                Transfer::authorized(somebody, relay, large)
            }
            Kind::Payout => {
                let service = Self::wallet(4, zipf(random, PAYOUT_SERVICES));
                Transfer::authorized(service, somebody, large)
            }
        })
    }

    /// An agent, and one of the few sellers that it buys from.
    pub(super) fn agent_and_seller(
        self,
        chain: &Busy,
        random: &mut Rng,
        block: u64,
    ) -> (Address, Address) {
        let rank = zipf(random, self.scaled(AGENTS) as f64);
        let habit = rank * SELLERS_OF_AN_AGENT + random.u64(..SELLERS_OF_AN_AGENT);
        let mut taste = Rng::with_seed(u64::from_le_bytes(noise(habit)));
        let seller = zipf(&mut taste, self.scaled(SELLERS) as f64);
        (
            Self::member(chain, 5, rank, block),
            Self::member(chain, 2, seller, block),
        )
    }

    /// Every seller that may have been paid in `block`.
    pub fn sellers(self, chain: &Busy, block: u64) -> Vec<Address> {
        let ranks = 1..=self.scaled(SELLERS);
        Vec::from_iter(ranks.map(|rank| Self::member(chain, 2, rank, block)))
    }

    /// Swaps and payouts are far larger than any purchase.
    pub(super) fn is_x402(transfer: &Transfer) -> bool {
        transfer.units < 10_000_000
    }

    pub(super) fn scaled(self, count: u64) -> u64 {
        count * self.percent / 100
    }

    fn member(chain: &Busy, kind: u64, rank: u64, block: u64) -> Address {
        let days_ago = chain.end.saturating_sub(block) / Busy::BLOCKS_A_DAY;
        let generation = match rank % STAYING_ONE_IN {
            1 => 0,
            _ => (days_ago + rank / STAYING_ONE_IN % DAYS_OF_A_NEWCOMER) / DAYS_OF_A_NEWCOMER,
        };
        Self::wallet(kind, rank << 16 | generation)
    }

    fn wallet(kind: u64, number: u64) -> Address {
        noise(10 << 60 | kind << 48 | number).into()
    }
}
