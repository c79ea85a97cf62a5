//! Keeps the verdict, the backing and the customers of each listed payTo, which is what a search ranks by.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use alloy::primitives::Address;
use anyhow::Result;
use rusqlite::{Connection, params};

use super::{Directory, filing, keep_doing, now, stored_price};
use crate::db::{all_rows, first_column};
use crate::sellers::{SellerVerdict, Sellers};
use crate::util::json::name_of;

const BATCH: u32 = 200;
const BATCH_TIME: Duration = Duration::from_secs(1);
/// The pause after a batch, as a multiple of the time that the batch took. It is shorter while some
/// payTos have no verdict yet.
const REST_FACTOR_WHILE_NEW: u32 = 2;
const REST_FACTOR: u32 = 20;
const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(30);
/// How many listings are ranked again in one transaction.
const MOVED_AT_ONCE: usize = 500;

struct JudgedPayee {
    payee: String,
    row: SellerVerdict,
    at: Option<i64>,
}

impl Directory {
    /// Never ends.
    pub async fn keep_judging(&self, index: &Sellers) {
        keep_doing("judging listed payTos", || self.judge_some(index)).await;
    }

    /// Every address that a listing or a report names as its payee. It blocks.
    pub fn named_payees(&self) -> Result<BTreeSet<Address>> {
        let mut named = BTreeSet::new();
        for (tables, sql) in [
            (&self.listings, "SELECT DISTINCT pay_to FROM listing_payees"),
            (&self.records, "SELECT DISTINCT pay_to FROM host_payees"),
        ] {
            let pay_tos: Vec<String> = tables.read_here(|db| Ok(first_column(db, sql, [])?))?;
            // Payees on other chains do not parse as EVM addresses.
            named.extend(
                pay_tos
                    .iter()
                    .filter_map(|pay_to| pay_to.parse::<Address>().ok()),
            );
        }
        Ok(named)
    }

    /// For payTos that were just listed, so that they need not wait for their turn.
    pub(super) async fn judge_now(&self, payees: Vec<String>, index: &Sellers) -> Result<()> {
        let mut judged = Vec::new();
        for payee in payees {
            judged.push(judge(payee, index).await?);
        }
        self.store_verdicts(judged).await
    }

    async fn judge_some(&self, index: &Sellers) -> Result<Duration> {
        let waiting = self.listings.write(longest_waiting).await?;
        let (started, mut judged) = (Instant::now(), Vec::new());
        let mut has_more_new = false;
        let in_time = |_: &_| started.elapsed() < BATCH_TIME;
        for (payee, is_new) in waiting.into_iter().take_while(in_time) {
            judged.push(judge(payee, index).await?);
            has_more_new = is_new;
        }
        self.store_verdicts(judged).await?;
        Ok(match has_more_new {
            true => started.elapsed() * REST_FACTOR_WHILE_NEW,
            false => (started.elapsed() * REST_FACTOR).clamp(SHORTEST_REST, LONGEST_REST),
        })
    }

    async fn store_verdicts(&self, judged: Vec<JudgedPayee>) -> Result<()> {
        if !judged.is_empty() {
            self.listings.write(move |db| store(db, &judged)).await?;
        }
        while self.listings.write(refile_some).await? {}
        Ok(())
    }
}

/// The payees that were judged longest ago, each with whether it has never been judged.
fn longest_waiting(db: &Connection) -> Result<Vec<(String, bool)>> {
    let sql = "SELECT payee, turn_at = 0 FROM payees ORDER BY turn_at LIMIT ?";
    Ok(all_rows(db, sql, [BATCH], |row| row.try_into())?)
}

async fn judge(payee: String, index: &Sellers) -> Result<JudgedPayee> {
    let address: Address = payee.parse()?;
    let row = index.verdict_aside(address).await.ok();
    Ok(JudgedPayee {
        payee,
        at: row.is_some().then(now),
        row: row.unwrap_or_else(|| SellerVerdict::unread(address)),
    })
}

fn store(db: &Connection, judged: &[JudgedPayee]) -> Result<()> {
    let mut mark = db.prepare_cached(
        "UPDATE listings SET is_misfiled = 1
         WHERE id IN (SELECT listing FROM listing_payees WHERE pay_to = ?1) AND EXISTS
         (SELECT 1 FROM payees WHERE payee = ?1 AND (verdict != ?2 OR customers IS NOT ?3
          OR seen_customers IS NOT ?4 OR backing_units / 1000000 IS NOT ?5 / 1000000))",
    )?;
    let mut update = db.prepare_cached(
        "UPDATE payees SET verdict = ?2, customers = ?3, verdict_at = ?4, turn_at = ?5,
         window_seconds = ?6, seen_customers = ?7, backing_units = ?8 WHERE payee = ?1",
    )?;
    let mut forget = db.prepare_cached(
        "DELETE FROM payees WHERE payee = ?1
         AND NOT EXISTS (SELECT 1 FROM listing_payees WHERE pay_to = ?1)",
    )?;
    for JudgedPayee { payee, row, at } in judged {
        let (verdict, customers) = (name_of(row.verdict), row.customers);
        let (seen, backing) = (row.seen_customers, row.backing_units.map(stored_price));
        mark.execute(params![payee, verdict, customers, seen, backing])?;
        let window = row.window_seconds;
        update.execute((payee, verdict, customers, at, now(), window, seen, backing))?;
        forget.execute([payee])?;
    }
    Ok(())
}

/// Gives whether there may be more.
fn refile_some(db: &Connection) -> Result<bool> {
    let sql = "SELECT id FROM listings WHERE is_misfiled LIMIT ?";
    let ids = first_column(db, sql, [MOVED_AT_ONCE])?;
    filing::refile(db, &ids)?;
    Ok(ids.len() == MOVED_AT_ONCE)
}
