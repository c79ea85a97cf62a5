//! The demo's market: a few sellers, each with a distinct payment pattern, among unrelated traffic.

use alloy::primitives::Address;
use fastrand::Rng;

use super::chain::{Chain, Log, Transfer, base_block_at, wallet};
use super::schemes::{self, Channel, Escrowed};
use super::scripted::Scripted;
use crate::config;

/// How much history the demo has.
pub const DAYS: u64 = 8;
const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;
const CENT: u128 = 10_000;
const USDC: u128 = 100 * CENT;

pub struct Seller {
    pub name: &'static str,
    pub about: &'static str,
    trade: fn(&Market, Address),
}

impl Seller {
    pub fn address(&self) -> Address {
        wallet(self.name)
    }
}

pub const SELLERS: [Seller; 6] = [
    Seller {
        name: "mixed",
        about: "Every pattern and label",
        trade: Market::mixed,
    },
    Seller {
        name: "honest",
        about: "Outside buyers who come back",
        trade: Market::honest,
    },
    Seller {
        name: "ring",
        about: "Pays itself round a ring",
        trade: Market::ring,
    },
    Seller {
        name: "fleet",
        about: "One funder's fleet of wallets",
        trade: Market::fleet,
    },
    Seller {
        name: "routed",
        about: "Paid through a fee router",
        trade: Market::routed,
    },
    Seller {
        name: "scanned",
        about: "Paid only by scanners",
        trade: Market::scanned,
    },
];

/// The demo lists the first of these in `payers.reference_sellers`.
pub const DEMO_SELLERS: [Seller; 3] = [
    Seller {
        name: "reference",
        about: "Established, so it gives others backing",
        trade: Market::reference,
    },
    Seller {
        name: "generous",
        about: "Real customers, and many free trials",
        trade: Market::generous,
    },
    Seller {
        name: "metered",
        about: "Paid by meter, channel and escrow",
        trade: Market::metered,
    },
];

/// The same market every time, ending at `now`.
pub fn chain(now: u64) -> Scripted {
    Market::ending_at(now).chain
}

/// The same, with what only the demo shows: the other schemes, backing and a `mixed` verdict.
pub fn demo_chain(now: u64) -> Scripted {
    let market = Market::ending_at(now);
    for seller in &DEMO_SELLERS {
        (seller.trade)(&market, seller.address());
    }
    market.chain
}

/// Mines up to `now`, with a transfer between strangers.
pub fn carry_on(chain: &Scripted, now: u64) {
    let block = base_block_at(now);
    if block > chain.head() {
        chain.put(block, &[between_strangers(&mut Rng::with_seed(block))]);
        chain.mine_to(block);
    }
}

fn numbered(name: &str, number: u64) -> Address {
    wallet(&format!("{name} {number}"))
}

fn between_strangers(random: &mut Rng) -> Transfer {
    let from = numbered("stranger", random.u64(..400));
    Transfer::plain(
        from,
        numbered("stranger", random.u64(..400)),
        random.u128(CENT..90 * USDC),
    )
}

struct Market {
    chain: Scripted,
    now: u64,
}

impl Market {
    fn ending_at(now: u64) -> Self {
        let chain = Scripted::base(now);
        let market = Self { chain, now };
        market.background();
        for seller in &SELLERS {
            (seller.trade)(&market, seller.address());
        }
        market
    }

    fn transact(&self, ago: u64, transfers: &[Transfer]) {
        self.chain.put(base_block_at(self.now - ago), transfers);
    }

    fn send(&self, ago: u64, from: Address, to: Address, units: u128) {
        self.transact(ago, &[Transfer::plain(from, to, units)]);
    }

    fn pay(&self, ago: u64, from: Address, to: Address, units: u128) {
        self.transact(ago, &[Transfer::authorized(from, to, units)]);
    }

    /// A wallet that an exchange funded, which links it to nobody.
    fn outsider(&self, name: &str, number: u64) -> Address {
        let outsider = numbered(name, number);
        self.send(
            5 * DAY + number * 60,
            wallet("exchange"),
            outsider,
            25 * USDC,
        );
        outsider
    }

    fn background(&self) {
        let mut random = Rng::with_seed(8453);
        for ago in (0..=DAYS * DAY).step_by(120) {
            self.transact(ago, &[between_strangers(&mut random)]);
        }
        for number in 0..300 {
            self.outsider("stranger", number);
        }
        for (scanner, shop) in (0..3).flat_map(|scanner| (0..24).map(move |shop| (scanner, shop))) {
            let ago = 9 * HOUR + shop * 60;
            self.pay(
                ago,
                numbered("scanner", scanner),
                numbered("shop", shop),
                CENT,
            );
        }
    }

    fn mixed(&self, seller: Address) {
        let regular = self.outsider("regular", 0);
        for hours in [26, 20, 7, 2] {
            self.pay(hours * HOUR, regular, seller, 5 * CENT);
        }
        let hurried = self.outsider("hurried", 0);
        for minutes in [310, 309, 305] {
            self.pay(minutes * 60, hurried, seller, 5 * CENT);
        }
        self.pay(4 * HOUR, self.outsider("passer-by", 0), seller, 5 * CENT);
        self.pay(3 * HOUR, seller, seller, 5 * CENT);
        self.scanned(seller);
        // Address poisoning: a forged transfer from an address that looks like a real buyer's.
        let mut lookalike = regular;
        lookalike[2..18].reverse();
        self.send(HOUR, lookalike, seller, 0);
    }

    fn honest(&self, seller: Address) {
        for number in 0..12 {
            let buyer = self.outsider("customer", number);
            for visit in 0..=number % 5 {
                self.pay(
                    visit * 20 * HOUR + (number + 1) * 900,
                    buyer,
                    seller,
                    2 * CENT,
                );
            }
        }
    }

    fn ring(&self, seller: Address) {
        let relay = wallet("relay");
        self.send(3 * DAY, seller, relay, 12 * USDC);
        for number in 0..6 {
            let puppet = numbered("puppet", number);
            self.send(3 * DAY - HOUR, relay, puppet, 2 * USDC);
            for visit in 0..8 {
                self.pay(
                    visit * 6 * HOUR + (number + 1) * 600,
                    puppet,
                    seller,
                    25 * CENT,
                );
            }
        }
    }

    fn fleet(&self, seller: Address) {
        let owner = self.outsider("fleet owner", 0);
        for number in 0..15 {
            let agent = numbered("agent", number);
            self.send(3 * DAY, owner, agent, USDC);
            for visit in 0..3 {
                self.pay(
                    visit * 18 * HOUR + (number + 1) * 300,
                    agent,
                    seller,
                    10 * CENT,
                );
            }
        }
    }

    fn routed(&self, seller: Address) {
        let router = wallet("router");
        for number in 0..8 {
            let buyer = self.outsider("routed customer", number);
            for visit in 0..4 {
                let transfers = [
                    Transfer::authorized(buyer, router, 10 * CENT),
                    Transfer::plain(router, seller, 9 * CENT),
                    Transfer::plain(router, wallet("fee collector"), CENT),
                ];
                self.transact(visit * 15 * HOUR + (number + 1) * 700, &transfers);
            }
        }
    }

    /// The customers of two other sellers also buy here, which backs what they paid those sellers.
    fn reference(&self, seller: Address) {
        for (name, customers) in [("customer", 12), ("routed customer", 8)] {
            for number in 0..customers {
                for visit in 0..3 {
                    let ago = visit * 14 * HOUR + (number + 1) * 800;
                    self.pay(ago, numbered(name, number), seller, 10 * CENT);
                }
            }
        }
    }

    /// Its free trials are worth more than its sales to customers, so its verdict is `mixed`.
    fn generous(&self, seller: Address) {
        for number in 0..20 {
            let buyer = match number < 6 {
                true => self.outsider("paying user", number),
                false => {
                    let on_trial = numbered("trial user", number);
                    self.send(3 * DAY, seller, on_trial, 10 * CENT);
                    on_trial
                }
            };
            for visit in 0..5 {
                self.pay(
                    visit * 12 * HOUR + (number + 1) * 400,
                    buyer,
                    seller,
                    2 * CENT,
                );
            }
        }
    }

    fn metered(&self, seller: Address) {
        for number in 0..9 {
            let buyer = self.outsider("metered customer", number);
            let put = |hours: u64, logs: Vec<Log>| {
                let ago = hours * HOUR + (number + 1) * 500;
                self.chain.put_logs(base_block_at(self.now - ago), &logs);
            };
            let channel = Channel::new(buyer, seller);
            if number % 3 == 1 {
                put(100, channel.open(USDC));
            }
            for visit in 0..4 {
                let units = u128::from(number + visit + 1) * CENT;
                let sale = match number % 3 {
                    0 => schemes::upto(buyer, seller, units),
                    1 => channel.claim(units),
                    _ => Escrowed::new(buyer, seller, visit).charge(units),
                };
                put(visit * 23 + number, sale);
            }
        }
    }

    fn scanned(&self, seller: Address) {
        let known = config::Config::default()
            .payers
            .known_sweepers
            .into_iter()
            .take(1);
        for scanner in known.chain((0..3).map(|number| numbered("scanner", number))) {
            self.pay(8 * HOUR, scanner, seller, CENT);
        }
    }
}
