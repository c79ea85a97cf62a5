//! A wallet's side, a seller's trend, the market's volume, and the sales in the ranking and the export.

mod export;
mod sellers;
mod trend;
mod volume;
mod wallet;

use std::sync::Arc;

use alloy::primitives::Address;
use coldread::sim::schemes::{self, Channel, Escrowed};
use coldread::sim::{Chain, Log, Node, Scripted, Transfer, base_block_at, wallet};
use serde_json::Value;

use crate::harness::{DAY, HOUR, Install, base_chain, now, with_node};

const SETTINGS: &str = "indexer.backfill = '3d'\npayers.max_lag = '1h'";
const SECONDS_A_BLOCK: u64 = 120;

/// Transactions are placed by how many seconds before the head they were.
pub struct Scene {
    pub chain: Arc<Scripted>,
    pub node: Node,
}

impl Scene {
    pub fn new() -> Self {
        let (chain, node) = base_chain();
        Self { chain, node }
    }

    /// With a block every two minutes, which is far quicker to sync.
    pub fn of_few_blocks() -> Self {
        let (chain, node) = with_node(Scripted::starting(0, now() - 10 * DAY, 1, SECONDS_A_BLOCK));
        chain.mine_to(10 * DAY / SECONDS_A_BLOCK);
        Self { chain, node }
    }

    pub fn time(&self, ago: u64) -> u64 {
        self.chain.time(self.chain.head()) - ago
    }

    pub fn block(&self, ago: u64) -> u64 {
        match self.chain.head() < DAY {
            true => self.chain.head() - ago.div_ceil(SECONDS_A_BLOCK),
            false => base_block_at(self.time(ago)),
        }
    }

    pub fn day(&self, ago: u64) -> String {
        let time = chrono::DateTime::from_timestamp(self.time(ago) as i64, 0).unwrap();
        time.date_naive().to_string()
    }

    pub fn put(&self, ago: u64, logs: &[Log]) {
        self.chain.put_logs(self.block(ago), logs);
    }

    pub fn send(&self, ago: u64, from: &str, to: &str, units: u128) {
        self.put(
            ago,
            &[Transfer::plain(wallet(from), wallet(to), units).into()],
        );
    }

    pub fn pay(&self, ago: u64, from: &str, to: &str, units: u128) {
        self.put(
            ago,
            &[Transfer::authorized(wallet(from), wallet(to), units).into()],
        );
    }

    /// By a funder of its own, which links it to nobody, with money from a bridge.
    pub fn fund(&self, name: &str) {
        let (ago, bank) = (2 * DAY + 20 * HOUR, format!("{name}'s bank"));
        let minted = Transfer::plain(Address::ZERO, wallet(&bank), 1_000_000);
        self.put(ago, &[minted.into()]);
        self.send(ago, &bank, name, 1_000_000);
    }

    pub fn synced(&self, settings: &str) -> Install {
        let install = Install::on(&self.node, &format!("{SETTINGS}\n{settings}"));
        install.sync();
        install
    }

    /// In its last two days, 42 sales bring sellers 125,003 units, and routers keep 1,000.
    pub fn market() -> Self {
        let scene = Self::of_few_blocks();
        let [agent, shop, other] = ["agent", "shop", "other shop"].map(wallet);
        scene.fund("agent");
        for hours in [30, 6, 5] {
            scene.pay(hours * HOUR, "agent", "shop", 1000);
        }
        scene.put(29 * HOUR, &schemes::upto(agent, shop, 2000));
        scene.put(28 * HOUR, &schemes::permit2(agent, other, 3000));
        let channel = Channel::new(agent, shop);
        scene.put(27 * HOUR, &channel.open(50_000));
        scene.put(4 * HOUR, &channel.claim(4000));
        scene.put(3 * HOUR, &schemes::payout(shop, 4000));
        let escrowed = Escrowed::new(agent, other, 1);
        scene.put(40 * HOUR, &escrowed.charge(5000));
        scene.put(HOUR, &escrowed.refund(1000));
        let routers = ["router", "second router"].map(wallet);
        scene.put(
            2 * HOUR,
            &schemes::routed(agent, &routers, shop, 9000, 1000),
        );

        scene.send(45 * HOUR, "ring", "puppet", 90_000);
        for visit in 1..=30 {
            scene.pay(visit * HOUR, "puppet", "ring", 3000);
        }
        // A third of what it pays is the seller's own money, which no payment's amount divides.
        scene.fund("friend");
        scene.send(45 * HOUR, "ring", "friend", 1000);
        for hours in [35, 20, 2] {
            scene.pay(hours * HOUR, "friend", "ring", 1001);
        }
        scene.pay(7 * HOUR, "stranger", "stall", 7000);
        scene.pay(7 * HOUR, "duster", "shop", 99);
        scene
    }
}

pub fn hex(name: &str) -> String {
    format!("{:#x}", wallet(name))
}

pub fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// Of a count or an amount. A `null` adds nothing.
pub fn sum(list: &Value, key: &str) -> u128 {
    let number = |cell: &Value| match cell {
        Value::String(digits) => digits.parse().unwrap(),
        Value::Null => 0,
        count => u128::from(count.as_u64().unwrap()),
    };
    rows(list).iter().map(|row| number(&row[key])).sum()
}

pub fn row_with<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = rows(list).iter().find(|row| row[key] == value);
    found.unwrap_or_else(|| panic!("no {value} in {list}"))
}
