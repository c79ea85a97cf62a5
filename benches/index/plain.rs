//! Five million transfers, beside the plain layout: a row a transfer, with two indexes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alloy::primitives::Address;
use coldread::sim::{Busy, Chain, Logged, Node};
use rusqlite::{Connection, params};

use crate::rig::{Install, block_now, median, timed};

const SECONDS: u64 = 90_909;
const BLOCKS_A_COMMIT: u64 = 10_000;

pub struct Plain(PathBuf);

impl Plain {
    fn connect(&self) -> Connection {
        let db = Connection::open(&self.0).unwrap();
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -65536",
        )
        .unwrap();
        db
    }

    /// Gives the rows a second. Only inserting and committing are timed.
    pub fn load(
        folder: &Path,
        chain: &Busy,
        from: u64,
        keep: impl Fn(&Logged) -> bool,
    ) -> (Self, f64) {
        let plain = Self(folder.join("plain.sqlite"));
        let mut db = plain.connect();
        db.execute_batch(
            "CREATE TABLE transfers (block, log, time, tx, sender, recipient, units, authorized,
                                     PRIMARY KEY (block, log)) WITHOUT ROWID;
             CREATE INDEX by_recipient ON transfers (recipient, block);
             CREATE INDEX by_sender ON transfers (sender, block);",
        )
        .unwrap();
        let (mut rows, mut seconds) = (0, 0.0);
        for first in (from..=chain.head()).step_by(BLOCKS_A_COMMIT as usize) {
            let mut batch = Vec::new();
            chain.each_transfer(first, first + BLOCKS_A_COMMIT - 1, &mut |logged, _| {
                batch.extend(keep(logged).then_some(*logged));
            });
            rows += batch.len();
            seconds += timed(|| insert(&mut db, &batch)).1;
        }
        (plain, rows as f64 / seconds)
    }

    /// Each sender to `payee`, with its transfers and its real transfers.
    pub fn scan(&self, payee: Address) -> Vec<(Vec<u8>, u64, u64)> {
        let sql = "SELECT sender, count(*), sum(units >= 100), sum(units), sum(authorized), min(time), max(time)
                   FROM transfers WHERE recipient = ? GROUP BY sender";
        let db = self.connect();
        let mut select = db.prepare(sql).unwrap();
        let rows = select.query_map([payee.as_slice()], |row| {
            Ok((row.get(0)?, row.get(1)?, row.get(2)?))
        });
        rows.unwrap().map(Result::unwrap).collect()
    }

    /// The payers of `payee`, and the transfers of the broad ones. Counting stops at 20, as ours does.
    fn summary(&self, payee: Address) -> (usize, u64) {
        let sql = "SELECT count(*) FROM (SELECT DISTINCT recipient FROM transfers WHERE sender = ? AND units >= 100 LIMIT 20)";
        let (payers, db) = (self.scan(payee), self.connect());
        let mut breadth = db.prepare(sql).unwrap();
        let mut is_broad = |sender: &[u8]| {
            breadth
                .query_row([sender], |row| row.get::<_, u8>(0))
                .unwrap()
                == 20
        };
        let real = payers
            .iter()
            .filter(|(sender, _, real)| *real > 0 && sender != payee.as_slice());
        (
            payers.len(),
            real.filter(|(sender, ..)| is_broad(sender))
                .map(|payer| payer.1)
                .sum(),
        )
    }
}

fn insert(db: &mut Connection, batch: &[Logged]) {
    let transaction = db.transaction().unwrap();
    let mut insert = transaction
        .prepare_cached("INSERT INTO transfers VALUES (?, ?, ?, ?, ?, ?, ?, ?)")
        .unwrap();
    for Logged {
        block,
        time,
        log_index,
        tx,
        transfer,
    } in batch
    {
        let (from, to, units) = (
            transfer.from.as_slice(),
            transfer.to.as_slice(),
            transfer.units as u64,
        );
        insert
            .execute(params![
                block,
                log_index,
                time,
                tx.as_slice(),
                from,
                to,
                units,
                transfer.authorized
            ])
            .unwrap();
    }
    drop(insert);
    transaction.commit().unwrap();
}

pub fn run() {
    let chain = Arc::new(Busy::ending_at(block_now()));
    let node = Node::start(chain.clone()).unwrap();
    let synced = [(); 3].map(|()| {
        let install = Install::new(&node, &format!("indexer.backfill = '{SECONDS}s'"));
        let finished = install.sync();
        (install, finished)
    });
    let install = &synced[0].0;
    let transfers = install.transfers();
    let rate = transfers / median(synced.iter().map(|(_, run)| run.seconds));
    let mut peak_mib = synced
        .iter()
        .map(|(_, run)| run.peak_mib)
        .fold(0.0, f64::max);
    println!(
        "{transfers} transfers, {:.1} bytes each, {rate:.0} a second",
        install.bytes_a_transfer()
    );

    let busiest = chain.ranked(1, chain.head());
    let firsts = [(); 5].map(|()| {
        let daemon = install.serve();
        let first = daemon.get(&format!("/v1/payers/{busiest}"));
        peak_mib = peak_mib.max(daemon.peak_mib());
        first
    });
    let (summary, ours) = (
        &firsts[0].0["summary"],
        median(firsts.iter().map(|first| first.1)),
    );
    let inbound = &summary["inbound"];
    println!(
        "busiest payee: {} transfers from {} payers, in {:.1} ms",
        inbound["transfers"],
        inbound["distinct_payers"],
        ours * 1e3
    );
    println!("peak RSS: {peak_mib:.0} MiB");

    let from = chain.head() + 1 - transfers as u64 / Busy::TRANSFERS_A_BLOCK;
    let (plain, plain_rate) = Plain::load(install.path(), &chain, from, |_| true);
    let runs = [(); 3].map(|()| timed(|| plain.summary(busiest)));
    assert_eq!(inbound["distinct_payers"], runs[0].0.0);
    assert_eq!(summary["by_label"]["broad_payer"]["transfers"], runs[0].0.1);
    let theirs = median(runs.map(|run| run.1));
    println!(
        "ingest: {:.1}x the plain layout's {plain_rate:.0} inserts a second",
        rate / plain_rate
    );
    println!(
        "first summary: {:.1}x plain SQL's {:.0} ms",
        theirs / ours,
        theirs * 1e3
    );
}
