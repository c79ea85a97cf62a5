//! What `demand/3` adds: its thresholds, its backing, and agreement between installations.

mod agreement;
mod backing;
mod surfaces;
mod thresholds;

use std::sync::Arc;

use alloy::primitives::Address;
use coldread::sim::{Node, Scripted, Transfer, wallet};
use serde_json::Value;

use crate::demand::{WHOLE_CHAIN, demand_under, slow_chain};
use crate::harness::{DAY, Install};

const USDC: u128 = 1_000_000;
const REFERENCES: [&str; 2] = ["reference 0", "reference 1"];
/// A block of the history, and one of the three days that are asked about.
const EARLY: u64 = 900;
const IN_WINDOW: u64 = 1900;

fn reference_setting(names: &[&str]) -> String {
    let addresses = Vec::from_iter(names.iter().map(|name| wallet(name).to_string()));
    format!("payers.reference_sellers = {addresses:?}")
}

/// A chain of fourteen days, whose wallets are named. The name `bridge` is the zero address, a hub.
struct Story {
    chain: Arc<Scripted>,
    node: Node,
}

fn named(name: &str) -> Address {
    match name {
        "bridge" => Address::ZERO,
        _ => wallet(name),
    }
}

impl Story {
    fn new() -> Self {
        let (chain, node) = slow_chain();
        Self { chain, node }
    }

    fn send(&self, from: &str, to: &str, units: u128) {
        let transfer = Transfer::plain(named(from), named(to), units);
        self.chain.put(EARLY, &[transfer]);
    }

    fn pay(&self, from: &str, to: &str, units: u128) {
        let payment = Transfer::authorized(named(from), named(to), units);
        // The simulated node is slow to serve a block with thousands of transactions.
        let block = IN_WINDOW + u64::from(payment.from[0] % 64);
        self.chain.put(block, &[payment]);
    }

    fn synced(&self) -> Install {
        let settings = format!(
            "{WHOLE_CHAIN}\npayers.max_lag = '1h'\n{}",
            reference_setting(&REFERENCES)
        );
        let install = Install::on(&self.node, &settings);
        install.sync();
        install
    }
}

fn demand(install: &Install, seller: &str) -> Value {
    demand_under("demand/3", install, &[wallet(seller)], 3 * DAY)
}
