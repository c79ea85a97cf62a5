//! The tables `senders` and `payee_senders`: who sent some transactions.
//! A transaction's hash determines its sender, so a reorg never invalidates these rows.

use alloy::primitives::{Address, B256};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::{Result, Snapshot};

/// Rows older than this are deleted, and fetched again if needed.
const KEPT_DAYS: u64 = 40;
const DAYS_KEPT_FOR_A_PAYEE: u64 = 365;

impl Snapshot<'_> {
    /// `Some(None)` if the endpoints were asked on `today`, and did not have the transaction.
    pub fn sender_of(&self, tx: B256, today: u64) -> Result<Option<Option<Address>>> {
        let sql = "SELECT sender FROM senders WHERE tx = ? AND (sender IS NOT NULL OR day = ?)";
        let mut select = self.db.prepare_cached(sql)?;
        let found = select.query_row((tx.as_slice(), today), |row| row.get(0));
        let found: Option<Option<[u8; 20]>> = found.optional()?;
        Ok(found.map(|sender| sender.map(Address::from)))
    }

    /// How many transaction senders were requested on this day, by any process.
    pub fn senders_asked_on(&self, day: u64) -> Result<u64> {
        let sql = "SELECT count(*) FROM senders WHERE day = ?";
        Ok(self.db.query_row(sql, [day], |row| row.get(0))?)
    }

    /// Who sent those of `payee`'s payments that were read to confirm it.
    pub fn senders_to(&self, payee: Address) -> Result<Vec<Address>> {
        let sql = "SELECT sender FROM payee_senders WHERE payee = ?";
        let mut select = self.db.prepare_cached(sql)?;
        let senders = select.query_map([payee.as_slice()], |row| row.get(0).map(Address::new))?;
        Ok(senders.collect::<rusqlite::Result<_>>()?)
    }

    /// The payees for which some stored sender `is_wanted`. One may come more than once.
    pub fn payees_with_a_sender(
        &self,
        is_wanted: impl Fn(Address) -> bool,
    ) -> Result<Vec<Address>> {
        let mut select = self.db.prepare("SELECT payee, sender FROM payee_senders")?;
        let (mut rows, mut payees) = (select.query([])?, Vec::new());
        while let Some(row) = rows.next()? {
            if is_wanted(Address::new(row.get(1)?)) {
                payees.push(Address::new(row.get(0)?));
            }
        }
        Ok(payees)
    }

    pub fn payee_senders_stored(&self) -> Result<u64> {
        let mut select = self
            .db
            .prepare_cached("SELECT count(*) FROM payee_senders")?;
        Ok(select.query_row([], |row| row.get(0))?)
    }
}

pub fn save(db: &mut Connection, found: &[(B256, Option<Address>)], today: u64) -> Result<()> {
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let oldest = today.saturating_sub(KEPT_DAYS);
    transaction.execute("DELETE FROM senders WHERE day < ?", [oldest])?;
    for (tx, sender) in found {
        let sender = sender.as_ref().map(|sender| sender.as_slice());
        let mut replace = transaction.prepare_cached("REPLACE INTO senders VALUES (?, ?, ?)")?;
        replace.execute((tx.as_slice(), sender, today))?;
    }
    Ok(transaction.commit()?)
}

/// Stores (payee, transaction sender) pairs.
pub fn save_for_payees(
    db: &mut Connection,
    found: &[(Address, Address)],
    today: u64,
) -> Result<()> {
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let oldest = today.saturating_sub(DAYS_KEPT_FOR_A_PAYEE);
    transaction.execute("DELETE FROM payee_senders WHERE day < ?", [oldest])?;
    for (payee, sender) in found {
        let sql = "REPLACE INTO payee_senders VALUES (?, ?, ?)";
        transaction.execute(sql, (payee.as_slice(), sender.as_slice(), today))?;
    }
    Ok(transaction.commit()?)
}
