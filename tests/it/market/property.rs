//! Every stored row equals a live computation at its own block, through reorgs, kills and pruning.

use alloy::primitives::Address;
use coldread::sim::{Chain, Scripted, Transfer, schemes, wallet};
use fastrand::Rng;
use rusqlite::{Connection, Row};
use serde_json::{Value, json};

use super::{index_of, stored_tables};
use crate::harness::{DAY, Install, Server, eventually, with_node};
use crate::property::for_each_seed;

const BLOCKS_A_DAY: u64 = 48;
const SETTINGS: &str = "indexer.backfill = '9d'\nindexer.retain = '9d'\npayers.max_lag = '3000d'";

fn any(random: &mut Rng, kind: &str, among: u32) -> Address {
    wallet(&format!("{kind} {}", random.u32(..among)))
}

fn random_transfer(random: &mut Rng) -> Transfer {
    let (buyer, seller) = (any(random, "buyer", 20), any(random, "seller", 6));
    let units = random.u128(100..20_000);
    match random.u8(..12) {
        0 => Transfer::plain(any(random, "seller", 2), buyer, units * 6),
        1 => Transfer::plain(Address::ZERO, buyer, units * 9),
        2 => Transfer::plain(any(random, "funder", 2), buyer, units * 5),
        _ => Transfer::authorized(buyer, seller, units),
    }
}

fn grow(chain: &Scripted, random: &mut Rng, blocks: u64) {
    for _ in 0..blocks {
        let (buyer, seller) = (any(random, "buyer", 20), any(random, "seller", 8));
        match random.u8(..12) {
            0 => chain.mine_logs(&[&schemes::upto(buyer, seller, 900)]),
            1 => chain.mine_logs(&[&schemes::routed(
                buyer,
                &[wallet("router")],
                seller,
                5000,
                200,
            )]),
            _ => chain.mine(&[&[random_transfer(random)], &[random_transfer(random)]]),
        };
    }
}

fn figures_in(row: &Row) -> rusqlite::Result<(Address, Value)> {
    let count = |column: &str| row.get::<_, Option<u64>>(column);
    let units = |column: &str| {
        let bytes = row.get::<_, Option<[u8; 16]>>(column)?;
        rusqlite::Result::<_>::Ok(bytes.map(|bytes| u128::from_be_bytes(bytes).to_string()))
    };
    let figures = json!([
        row.get::<_, String>("verdict")?,
        count("customers")?,
        count("seen_customers")?,
        units("backing_units")?,
        units("own_units")?,
        {"count": count("payments")?, "units": units("units")?, "buyers": count("buyers")?},
    ]);
    Ok((Address::new(row.get("address")?), figures))
}

/// Holds each table that the index still stands behind against live answers. Gives the number of
/// rows compared, or `None` if the index changed meanwhile, so that a difference shows nothing.
fn compare_tables(index: &Connection, server: &Server, head: u64, windows: usize) -> Option<usize> {
    let number = |sql: &str| {
        index
            .query_row(sql, [], |row| row.get::<_, u64>(0))
            .unwrap()
    };
    let version = || number("SELECT value FROM counters WHERE name = 'version'");
    let (before, mut compared, mut differences) = (version(), 0, Vec::new());
    let snapshot = index.unchecked_transaction().unwrap();
    let tables = stored_tables(index);
    for (id, _, header) in &tables {
        let (seconds, block) = (&header["seconds"], &header["to_block"]);
        // The daemon has yet to follow the last reorg or pruning with this one.
        if header["index_version"] != before {
            return None;
        }
        assert_eq!(block, head);
        let mut select = index
            .prepare("SELECT * FROM sellers WHERE table_id = ?")
            .unwrap();
        let rows = select
            .query_map([id], figures_in)
            .unwrap()
            .map(Result::unwrap);
        let mut stored = std::collections::BTreeMap::from_iter(rows);
        let sellers = (0..8).map(|number| wallet(&format!("seller {number}")));
        for address in sellers.chain([schemes::fee_wallet()]) {
            let live = server.get(&format!(
                "/v1/demand/{address}?window={seconds}s&to_block={block}"
            ));
            let live = &live.json["demand"];
            let keys = [
                "verdict",
                "customers",
                "seen_customers",
                "backing_units",
                "own_units",
                "payments",
            ];
            let live = (live["payments"]["count"] != 0).then(|| json!(keys.map(|key| &live[key])));
            let row = stored.remove(&address);
            compared += usize::from(row.is_some());
            if row != live {
                differences.push(format!(
                    "{address} over {seconds} s: {row:?}, but live {live:?}"
                ));
            }
        }
        differences.extend(
            stored
                .keys()
                .map(|address| format!("{address} is no seller")),
        );
    }
    drop(snapshot);
    if version() != before || tables.len() < windows {
        return None;
    }
    assert!(differences.is_empty(), "{differences:#?}");
    Some(compared)
}

#[test]
fn every_stored_row_equals_a_live_computation_at_its_block() {
    for_each_seed(0..2, |seed| {
        let random = &mut Rng::with_seed(seed);
        let (chain, node) = with_node(Scripted::starting(0, 1_769_299_200, 1, DAY / BLOCKS_A_DAY));
        grow(&chain, random, 8 * BLOCKS_A_DAY);
        let install = Install::on(&node, SETTINGS);
        let mut server = install.serve();
        for _ in 0..4 {
            for _ in 0..3 {
                let blocks = random.u64(BLOCKS_A_DAY / 4..BLOCKS_A_DAY / 2);
                grow(&chain, random, blocks);
                server.wait_until_indexed(chain.head());
                let depth = random.u64(1..6);
                chain.reorg(depth, depth + 1, &[random_transfer(random)]);
                std::thread::sleep(std::time::Duration::from_millis(random.u64(..700)));
                if random.bool() {
                    // Dropping it kills it.
                    drop(server);
                    server = install.serve();
                }
            }
            server.wait_until_indexed(chain.head());
            let index = index_of(&install);
            let compare = || compare_tables(&index, &server, chain.head(), 4).ok_or(String::new());
            let compared = eventually(compare);
            assert!(compared >= 24, "{compared}");
        }
        let oldest = server.get(&format!("/v1/demand/{}?to_block=5", wallet("seller 0")));
        assert_eq!(oldest.status, 503, "nothing was pruned");
    });
}

/// With no reorg or restart between them, each scan reuses what the scan before it read.
#[test]
fn stored_rows_stay_right_as_funding_enters_and_leaves_the_history() {
    let random = &mut Rng::with_seed(7);
    let (chain, node) = with_node(Scripted::starting(0, 1_769_299_200, 1, DAY / BLOCKS_A_DAY));
    grow(&chain, random, 40 * BLOCKS_A_DAY);
    let settings = "indexer.backfill = '40d'\npayers.max_lag = '3000d'";
    let install = Install::on(&node, settings);
    let server = install.serve();
    for _ in 0..4 {
        grow(&chain, random, BLOCKS_A_DAY / 2);
        server.wait_until_indexed(chain.head());
        let index = index_of(&install);
        // With this much history, the default window is the one of 30 days.
        let compare = || compare_tables(&index, &server, chain.head(), 3).ok_or(String::new());
        let compared = eventually(compare);
        assert!(compared >= 3 * 6, "{compared}");
    }
}
