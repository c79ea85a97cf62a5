//! A table that is being written. Readers do not see it until it is finished.

use rusqlite::{Connection, TransactionBehavior};
use serde_json::json;

use super::{Header, SellerRow, delete, row};
use crate::sellers::totals::Totals;
use crate::store::StoreError;

/// Rows are written, and so held in memory, this many at a time.
const ROWS_AT_ONCE: usize = 50_000;

pub struct Draft<'a> {
    db: &'a mut Connection,
    id: i64,
    unwritten: Vec<SellerRow>,
}

impl<'a> Draft<'a> {
    pub fn begin(db: &'a mut Connection) -> Result<Self, StoreError> {
        let sql = "SELECT coalesce(max(id), 0) + 1 FROM seller_tables";
        let id = db.query_row(sql, [], |row| row.get(0))?;
        // An interrupted scan may have left rows behind.
        db.execute("DELETE FROM sellers WHERE table_id >= ?", [id])?;
        let unwritten = Vec::new();
        Ok(Self { db, id, unwritten })
    }

    pub fn add(&mut self, row: SellerRow) -> Result<(), StoreError> {
        self.unwritten.push(row);
        if self.unwritten.len() == ROWS_AT_ONCE {
            let transaction = self
                .db
                .transaction_with_behavior(TransactionBehavior::Immediate)?;
            row::insert(&transaction, self.id, self.unwritten.drain(..))?;
            transaction.commit()?;
        }
        Ok(())
    }

    /// Publishes the table, replacing the previous one for this window.
    pub fn finish(
        self,
        window_seconds: Option<u64>,
        header: &Header,
        totals: &Totals,
    ) -> Result<(), StoreError> {
        let transaction = self
            .db
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        delete(&transaction, window_seconds)?;
        // The default window may have grown as long as a fixed one, whose table it then replaces.
        delete(&transaction, Some(header.seconds))?;
        row::insert(&transaction, self.id, self.unwritten.into_iter())?;
        let (header, totals) = (json!(header).to_string(), json!(totals).to_string());
        let sql = "INSERT INTO seller_tables VALUES (?, ?, ?, ?)";
        transaction.execute(sql, (self.id, window_seconds, header, totals))?;
        Ok(transaction.commit()?)
    }
}
