//! The market around the scorecard's sellers: an exchange, reference sellers, small shops, agents
//! that use several sellers, and crawlers that try them all.

use alloy::primitives::Address;
use coldread::sim::{Scripted, wallet};

use super::Group;
use super::scene::{CENT, HEAD, HISTORY, Scene, USDC, exchange};

pub struct Market {
    agents: Vec<Address>,
}

/// What each agent spends at a reference seller.
const AGENTS_STAKE: u128 = 20 * USDC;

pub fn references() -> [Address; 3] {
    ["search", "prices", "browser"].map(|name| wallet(&format!("reference seller of {name}")))
}

pub fn crawlers() -> [Address; 8] {
    std::array::from_fn(|number| wallet(&format!("crawler {number}")))
}

pub fn small_shops() -> [Address; 50] {
    std::array::from_fn(|number| wallet(&format!("small shop {number}")))
}

pub fn settings() -> String {
    let addresses = references().map(|address| address.to_string());
    format!("payers.reference_sellers = {addresses:?}")
}

impl Market {
    pub fn open(chain: &Scripted, seed: u64) -> Self {
        let s = &mut Scene::new(chain, seed);
        // Most of the exchange's users buy nothing.
        for user in s.wallets(300..301) {
            let (block, units) = (
                s.random.u64(HISTORY + 1..=HEAD),
                s.random.u128(100..20_000) * USDC,
            );
            s.send(block, user, exchange(), units);
            s.send(block, exchange(), user, units);
        }
        let shops = small_shops();
        for crawler in crawlers() {
            s.withdraw(crawler, 50 * USDC);
            for shop in shops.into_iter().chain(references()) {
                let block = s.in_window();
                s.pay(block, crawler, shop, CENT);
            }
        }
        let agents = s.wallets(40..41);
        for &agent in &agents {
            s.withdraw(agent, 500 * USDC);
            s.spend_at_a_reference(agent, AGENTS_STAKE);
            for _ in 0..3 {
                let (block, shop) = (s.in_window(), shops[s.random.usize(..shops.len())]);
                s.pay(block, agent, shop, 20 * CENT);
            }
        }
        Self { agents }
    }

    /// Crawlers try any cheap seller. Agents also buy from those that have outside demand.
    pub fn visit(&self, s: &mut Scene, group: &Group) {
        if s.price <= 5 * CENT {
            for crawler in &crawlers()[..s.random.usize(..3)] {
                let block = s.in_window();
                s.pay(block, *crawler, s.seller, s.price);
            }
        }
        if group.is_honest && group.verdicts == ["outside_demand"] {
            for _ in 0..s.random.u8(..4) {
                let (block, agent) = (s.in_window(), s.random.usize(..self.agents.len()));
                s.pay(block, self.agents[agent], s.seller, s.price);
                s.stake += AGENTS_STAKE;
            }
        }
    }
}
