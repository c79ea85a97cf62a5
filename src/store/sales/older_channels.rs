//! The `older_channels` table: channels that were used in the stored blocks and opened before them.
//!
//! Their logs name no party. The indexer reads the parties from a transaction that used them.

use std::ops::RangeInclusive;

use alloy::primitives::{Address, B256, keccak256};
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use super::steps;
use crate::store::marker::Terms;
use crate::store::{Result, Snapshot, StoreError};

/// A channel whose parties are unknown, and transactions that may name them.
#[derive(Clone, Debug)]
pub struct UnknownChannel {
    pub account: B256,
    pub transactions: Vec<B256>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ChannelIdentity {
    Usdc { terms: Terms, contract: Address },
    OtherToken,
}

/// What the indexer found when it asked about a channel at `asked_at`, in Unix seconds.
#[derive(Clone, Copy, Debug)]
pub struct ChannelLookup {
    pub account: B256,
    pub identity: Option<ChannelIdentity>,
    pub asked_at: u64,
}

/// The index's key for the channel or escrowed payment that `contract` calls `id`.
pub fn account_of(contract: Address, id: B256) -> B256 {
    keccak256([contract.as_slice(), id.as_slice()].concat())
}

/// Keeps the account in the table only while its first stored step uses a channel without opening
/// it.
pub(super) fn track(db: &Connection, account: B256) -> Result<()> {
    let first = steps::first_of(db, account)?;
    let sql = match first.is_some_and(|step| step.needs_an_open_channel()) {
        true => "INSERT OR IGNORE INTO older_channels VALUES (?, NULL, 0)",
        false => "DELETE FROM older_channels WHERE account = ?",
    };
    db.prepare_cached(sql)?.execute([account.0])?;
    Ok(())
}

pub(super) fn identity_of(db: &Connection, account: B256) -> Result<Option<ChannelIdentity>> {
    let mut select = db.prepare_cached("SELECT identity FROM older_channels WHERE account = ?")?;
    let text = select.query_row([account.0], |row| row.get::<_, Option<String>>(0));
    let parse = |text: String| serde_json::from_str(&text).map_err(|_| StoreError::Damaged);
    text.optional()?.flatten().map(parse).transpose()
}

pub(super) fn save(db: &Connection, lookup: &ChannelLookup) -> Result<()> {
    let identity = lookup
        .identity
        .as_ref()
        .map(serde_json::to_string)
        .transpose();
    let identity = identity.map_err(|_| StoreError::Damaged)?;
    let sql = "UPDATE older_channels SET identity = coalesce(?, identity), asked_at = ? WHERE account = ?";
    db.prepare_cached(sql)?
        .execute((identity, lookup.asked_at, lookup.account.0))?;
    Ok(())
}

impl Snapshot<'_> {
    /// Up to `most` channels that are used in the stored blocks, have unknown parties, and were not
    /// looked up within `recently`. A time after that range means that the clock was ahead.
    pub fn unknown_channels(
        &self,
        recently: RangeInclusive<u64>,
        most: usize,
    ) -> Result<Vec<UnknownChannel>> {
        let mut select = self.db.prepare_cached(
            "SELECT account FROM older_channels
             WHERE identity IS NULL AND asked_at NOT BETWEEN ? AND ?",
        )?;
        let (oldest, mut found) = (self.schemes_read().oldest(), Vec::new());
        for account in select.query_map(recently.into_inner(), |row| row.get(0).map(B256::new))? {
            let account = account?;
            let ends = steps::last_of(self.db, account)?.zip(steps::first_of(self.db, account)?);
            if let Some((last, first)) = ends
                && oldest.is_some_and(|oldest| oldest <= last.position.block())
            {
                let mut transactions = vec![last.tx, first.tx];
                transactions.dedup();
                found.push(UnknownChannel {
                    account,
                    transactions,
                });
            }
            if found.len() == most {
                break;
            }
        }
        Ok(found)
    }
}
