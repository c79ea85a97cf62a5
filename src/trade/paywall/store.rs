//! Paid answers, in the durable database. Each write is on disk before it returns.

use std::sync::{Arc, Mutex};

use alloy::primitives::{Address, B256};
use anyhow::Result;
use rusqlite::types::Value as Sql;
use rusqlite::{Connection, OptionalExtension, Row, params, params_from_iter};
use serde_json::{Value, json};

use super::facilitator::OfferedPayment;
use crate::db::{DatabaseFile, json_in};
use crate::trade::answer::BundledAnswer;
use crate::util::sync::Lock;

const HOUR_MS: i64 = 3_600_000;
/// An answer is kept this long after its replay window, so that a new answer to the same request
/// can name its hash.
const KEPT_AFTER_WINDOW_MS: i64 = 6 * HOUR_MS;
/// An answer that may have been paid for, and was never delivered, is kept much longer.
const KEPT_IN_DOUBT_MS: i64 = 30 * 24 * HOUR_MS;

/// One answer and the payment for it.
pub struct PaidAnswer {
    pub id: String,
    pub request_hash: String,
    pub payment: OfferedPayment,
    pub from_block: u64,
    pub answer: BundledAnswer,
    /// The x402 `SettlementResponse` and its time; `None` while that is in doubt.
    pub settled: Option<(Value, i64)>,
    pub replays: u32,
}

pub enum SaleKey {
    Key(String),
    Nonce(Address, B256),
    Request(Address, String),
}

pub struct SaleStore {
    connection: Arc<Mutex<Connection>>,
    file: Arc<DatabaseFile>,
    window_ms: i64,
}

impl SaleStore {
    pub fn open(file: Arc<DatabaseFile>, window_ms: i64) -> Result<Self> {
        Ok(Self {
            connection: Arc::new(Mutex::new(file.connect_to_write()?)),
            file,
            window_ms,
        })
    }

    /// The newest operation that fits.
    pub async fn find(&self, by: SaleKey, now: i64) -> Result<Option<PaidAnswer>> {
        let (filter, mut values): (_, Vec<Sql>) = match by {
            SaleKey::Key(hash) => ("key_hash = ?", vec![hash.into()]),
            SaleKey::Nonce(payer, nonce) => (
                "payer = ? AND nonce = ?",
                vec![payer.to_vec().into(), nonce.to_vec().into()],
            ),
            SaleKey::Request(payer, hash) => (
                "payer = ? AND request_hash = ?",
                vec![payer.to_vec().into(), hash.into()],
            ),
        };
        values.push(self.oldest_kept(now).into());
        let sql = format!(
            "SELECT operation, request_hash, payment, from_block, answer, settlement, settled_at, replays
             FROM paid_answers WHERE {filter} AND (settled_at IS NULL OR settled_at >= ?)
             ORDER BY created_at DESC LIMIT 1"
        );
        self.run(move |db| {
            db.query_row(&sql, params_from_iter(values), PaidAnswer::read)
                .optional()
        })
        .await
    }

    /// Records an operation before its payment is settled.
    pub async fn begin(
        &self,
        operation: &PaidAnswer,
        key_hash: Option<String>,
        now: i64,
    ) -> Result<()> {
        let authorization = &operation.payment.signed.authorization;
        let row = (
            operation.id.clone(),
            key_hash,
            operation.request_hash.clone(),
            authorization.from.to_vec(),
            authorization.nonce.to_vec(),
            json!(operation.payment).to_string(),
            operation.from_block,
            json!(operation.answer).to_string(),
            now,
        );
        let oldest_kept = self.oldest_kept(now);
        self.run(move |db| {
            let transaction = db.transaction()?;
            transaction.execute(
                "DELETE FROM paid_answers WHERE created_at < ?1 AND (settled_at < ?1 OR (settled_at IS NULL AND created_at < ?2))",
                [oldest_kept, now - KEPT_IN_DOUBT_MS],
            )?;
            transaction.execute(
                "INSERT INTO paid_answers (operation, key_hash, request_hash, payer, nonce, payment, from_block, answer, created_at)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                row,
            )?;
            transaction.commit()
        })
        .await
    }

    pub async fn mark_settled(&self, id: String, settlement: String, now: i64) -> Result<()> {
        let sql = "UPDATE paid_answers SET settlement = ?, settled_at = ? WHERE operation = ? AND settled_at IS NULL";
        self.run(move |db| db.execute(sql, params![settlement, now, id]).map(drop))
            .await
    }

    /// Gives the count with this replay, or `None` if they are used up.
    pub async fn count_replay(&self, id: String, most: u32) -> Result<Option<u32>> {
        let sql = "UPDATE paid_answers SET replays = replays + 1 WHERE operation = ? AND replays < ? RETURNING replays";
        self.run(move |db| {
            db.query_row(sql, params![id, most], |row| row.get(0))
                .optional()
        })
        .await
    }

    /// Forgets an operation whose payment is known not to have been made.
    pub async fn abandon(&self, id: String) -> Result<()> {
        let sql = "DELETE FROM paid_answers WHERE operation = ? AND settled_at IS NULL";
        self.run(move |db| db.execute(sql, [id]).map(drop)).await
    }

    fn oldest_kept(&self, now: i64) -> i64 {
        now - self.window_ms - KEPT_AFTER_WINDOW_MS
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let connection = self.connection.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&mut connection.locked())).await;
        // Fail if the database file was removed, so that no payment is settled without a record.
        self.file.confirm()?;
        Ok(outcome??)
    }
}

impl PaidAnswer {
    fn read(row: &Row) -> rusqlite::Result<Self> {
        let settled = match row.get("settled_at")? {
            Some(at) => Some((json_in(row, "settlement")?, at)),
            None => None,
        };
        Ok(Self {
            id: row.get("operation")?,
            request_hash: row.get("request_hash")?,
            payment: json_in(row, "payment")?,
            from_block: row.get("from_block")?,
            answer: json_in(row, "answer")?,
            settled,
            replays: row.get("replays")?,
        })
    }
}
