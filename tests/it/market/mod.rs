//! The stored table of the whole market: what counts as x402, how long it lasts, and its days.

mod days;
mod property;
mod stored;
mod x402_only;

use rusqlite::Connection;
use serde_json::Value;

use crate::harness::Install;

fn index_of(install: &Install) -> Connection {
    Connection::open(install.path().join("data/index.sqlite")).unwrap()
}

/// Each stored table's id, window and header.
fn stored_tables(index: &Connection) -> Vec<(i64, Option<u64>, Value)> {
    let sql = "SELECT id, window_seconds, header FROM seller_tables ORDER BY id";
    let mut select = index.prepare(sql).unwrap();
    let rows = select.query_map([], |row| {
        let header = serde_json::from_str(&row.get::<_, String>(2)?).unwrap();
        Ok((row.get(0)?, row.get(1)?, header))
    });
    rows.unwrap().map(Result::unwrap).collect()
}
