//! Writes and undoes what the schemes add to a range of blocks, inside a transaction.

use std::collections::BTreeSet;
use std::ops::Range;

use alloy::primitives::{Address, B256};
use rusqlite::{Connection, Row};

use super::account::Step;
use super::amendments::{self, Amendment, Change};
use super::legs::{Part, Transaction};
use super::older_channels::{self, ChannelLookup};
use super::replay::{self, Replay};
use super::routes::{self, Found};
use super::steps;
use crate::chain::{BlockRange, RangeSet};
use crate::store::addresses;
use crate::store::contracts::{Contract, Contracts};
use crate::store::interner::Interner;
use crate::store::marker::{Marker, Notice};
use crate::store::range_table::{OUTDATED_SALES, SCHEME_RANGES};
use crate::store::transfer::{Position, PositionRange, Transfer};
use crate::store::{AddressId, Result, StoreError, blocks, replacements};

pub struct Stage<'a> {
    pub db: &'a Connection,
    pub interner: &'a mut Interner,
}

impl Stage<'_> {
    /// Replaces the scheme data of `range`, given all of its markers and stored transfers.
    pub fn write(
        &mut self,
        range: BlockRange,
        transfers: &[Transfer<AddressId>],
        markers: &[Marker],
    ) -> Result<()> {
        let db = self.db;
        SCHEME_RANGES.update(db, |read| read.insert(range))?;
        amendments::delete(db, range.into())?;
        let mut accounts = BTreeSet::from_iter(steps::delete(db, range.into())?);
        let (found, new_steps) = self.read(transfers, markers)?;
        amendments::insert(db, &found.amendments)?;
        found.replace_sales(db, range)?;
        for step in &new_steps {
            steps::insert(db, step)?;
            accounts.insert(step.account);
        }
        if accounts.is_empty() {
            return Ok(());
        }
        let mut replay = Replay::new(db, self.interner)?;
        let mut each = accounts.into_iter();
        each.try_for_each(|account| replay.account(account, range.into()))
    }

    /// As [`Self::write`], for blocks whose transfers are stored already.
    pub fn write_stored(&mut self, range: BlockRange, markers: &[Marker]) -> Result<()> {
        let mut left = Some(range);
        while let Some(range) = left {
            let (batch, transfers) = blocks::oldest_batch(self.db, range)?;
            self.write(batch, &transfers, Marker::within(markers, batch))?;
            left = BlockRange::new(batch.to + 1, range.to);
        }
        Ok(())
    }

    /// Recomputes `range` from its stored markers, after transfers were added to it.
    pub fn write_again(&mut self, range: BlockRange) -> Result<()> {
        let read = SCHEME_RANGES.all(self.db)?;
        for &part in read.overlap(&RangeSet::from_iter([range])).ranges() {
            self.write_stored(part, &kept_markers(self.db, part.into())?)?;
        }
        Ok(())
    }

    fn read(
        &mut self,
        transfers: &[Transfer<AddressId>],
        markers: &[Marker],
    ) -> Result<(Found, Vec<Step>)> {
        let contracts = Contracts::read(self.db)?;
        let (mut found, mut steps) = (Found::default(), Vec::new());
        let mut parts = vec![Part::Unmarked; transfers.len()];
        for markers in markers.chunk_by(|a, b| a.tx == b.tx) {
            let own = transaction_of(transfers, &markers[0]);
            let (transfers, parts) = (&transfers[own.clone()], &mut parts[own]);
            let mut accounts_have_steps = false;
            for marker in markers {
                match marker.notice {
                    Notice::Settled(_) => mark_payment(marker, transfers, parts),
                    Notice::Withdrawn { recipient, units } => {
                        found.amendments.push(replay::intern(
                            self.db,
                            self.interner,
                            Amendment {
                                position: marker.position,
                                from: marker.contract,
                                to: recipient,
                                units,
                                change: Change::Gateway,
                            },
                        )?);
                    }
                    _ => accounts_have_steps = true,
                }
            }
            if accounts_have_steps {
                let named = transfers.iter().map(|t| addresses::named(self.db, t));
                let mut transaction = Transaction {
                    transfers: &named.collect::<Result<Vec<_>>>()?,
                    parts,
                    contracts: &contracts,
                };
                steps.extend(transaction.steps(markers));
            }
        }
        for gateway in contracts.those(|contract| contract == Contract::GatewayWallet) {
            if let Some(gateway) = self.interner.known(self.db, gateway)? {
                mark_gateway(gateway, transfers, &mut parts, &mut found);
            }
        }
        found.read(transfers, &parts);
        Ok((found, steps))
    }
}

/// Marks the scheme logs of `cut` as unread. Account steps stay: they produce no amendments in
/// unread blocks, and are replaced when those blocks are read again.
pub fn forget(db: &Connection, cut: BlockRange) -> Result<()> {
    let lost = SCHEME_RANGES.all(db)?.overlap(&RangeSet::from_iter([cut]));
    for &range in lost.ranges() {
        SCHEME_RANGES.update(db, |read| read.remove(range))?;
        amendments::delete(db, range.into())?;
        OUTDATED_SALES.update(db, |outdated| outdated.remove(range))?;
        routes::delete_sales(db, range)?;
        keep_markers(db, range, &[])?;
    }
    Ok(())
}

/// The logs that were read under other contracts become unread. No log depends on the allowance
/// collectors, so if only those differ, the accounts are replayed instead.
pub fn set_contracts(
    db: &Connection,
    interner: &mut Interner,
    contracts: &Contracts,
) -> Result<()> {
    if Contracts::read(db)?.of_demand_2() != contracts.of_demand_2() {
        for &range in SCHEME_RANGES.all(db)?.ranges() {
            forget(db, range)?;
        }
    }
    contracts.write(db)?;
    Replay::new(db, interner)?.every_account()?;
    interner.list_if_due(db)
}

pub fn identify_channels(
    db: &Connection,
    interner: &mut Interner,
    lookups: &[ChannelLookup],
) -> Result<()> {
    let mut replay = Replay::new(db, interner)?;
    for lookup in lookups {
        older_channels::save(db, lookup)?;
        if lookup.identity.is_some() {
            // Its claims become sales, so results computed from their blocks are stale.
            if let Some(first) = steps::first_of(db, lookup.account)? {
                replacements::note(db, first.position.block())?;
            }
            replay.account(lookup.account, PositionRange::ALL)?;
        }
    }
    interner.list_if_due(db)
}

/// The wallets that must keep their ids, although no segment may name them.
pub fn wallets_in_use(db: &Connection) -> Result<Vec<AddressId>> {
    amendments::wallets(db)
}

/// Replaces the stored markers of filtered blocks, which are needed if more transfers are added.
pub fn keep_markers(db: &Connection, range: BlockRange, markers: &[Marker]) -> Result<()> {
    let PositionRange { start, end } = range.into();
    let sql = "DELETE FROM markers WHERE position >= ? AND position < ?";
    db.prepare_cached(sql)?.execute((start, end))?;
    let mut insert = db.prepare_cached("INSERT INTO markers VALUES (?, ?, ?, ?)")?;
    for marker in Marker::within(markers, range) {
        let notice = serde_json::to_string(&marker.notice).map_err(|_| StoreError::Damaged)?;
        insert.execute((marker.position, marker.tx.0, marker.contract.0.0, notice))?;
    }
    Ok(())
}

pub fn kept_markers(db: &Connection, range: PositionRange) -> Result<Vec<Marker>> {
    let sql = "SELECT * FROM markers WHERE position >= ? AND position < ? ORDER BY position";
    let read = |row: &Row| {
        let notice = serde_json::from_str(&row.get::<_, String>(3)?);
        Ok(Marker {
            position: row.get(0)?,
            tx: B256::new(row.get(1)?),
            contract: Address::new(row.get(2)?),
            notice: notice.map_err(|_| StoreError::Damaged)?,
        })
    };
    let mut select = db.prepare_cached(sql)?;
    select
        .query_and_then((range.start, range.end), read)?
        .collect()
}

/// Where the transfers of a marker's transaction lie.
fn transaction_of(transfers: &[Transfer<AddressId>], marker: &Marker) -> Range<usize> {
    let here = transfers.partition_point(|t| t.position < marker.position);
    let is_in_it = |t: &&Transfer<AddressId>| {
        t.tx == marker.tx && t.position.block() == marker.position.block()
    };
    let before = transfers[..here].iter().rev().take_while(is_in_it).count();
    here - before..here + transfers[here..].iter().take_while(is_in_it).count()
}

/// If the log before is no USDC transfer, the payment was in another token.
fn mark_payment(marker: &Marker, transfers: &[Transfer<AddressId>], parts: &mut [Part]) {
    let place = |at: Position| transfers.binary_search_by_key(&at, |t| t.position).ok();
    if let Some((position, scheme)) = marker.payment()
        && let Some(place) = place(position)
    {
        parts[place] = Part::Payment(scheme);
    }
}

/// A transfer into Circle Gateway is a deposit, and one out of it may be a seller's revenue.
fn mark_gateway(
    gateway: AddressId,
    transfers: &[Transfer<AddressId>],
    parts: &mut [Part],
    found: &mut Found,
) {
    for (transfer, part) in transfers.iter().zip(parts) {
        if transfer.to == gateway {
            *part = Part::Dropped;
        } else if transfer.from == gateway {
            let withdrawal = Amendment::of(transfer, Change::Gateway);
            found.amendments.push(withdrawal);
        }
    }
}
