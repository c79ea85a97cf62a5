//! The `ambiguous_shares` table: payments whose transaction does not show who took a fee.
//!
//! Both interpretations of each payment are stored. A query picks one using only the rows up to its
//! window's end, so an answer about past blocks does not change when new ones arrive.

use std::collections::hash_map::Entry;
use std::ops::ControlFlow;

use alloy::primitives::B256;
use foldhash::HashMap;
use rusqlite::{Connection, OptionalExtension, Row};

use super::Role;
use super::by_block::{pack, unpack};
use super::by_wallet::Heading;
use super::shares::{Ambiguous, Share, SuspectedFee};
use crate::chain::Units;
use crate::store::packing::{Pack, Unpack};
use crate::store::snapshot::Shelf;
use crate::store::transfer::{Position, PositionRange};
use crate::store::{AddressId, Direction, Result, Snapshot, StoreError};

/// A suspect can be a fee wallet only once paid alongside this many shops, or larger payments.
const ENOUGH_EVIDENCE: u64 = 3;
/// At most this many suspected fees are counted when comparing them with a wallet's other sales.
const MOST_FEES_COUNTED: u64 = 1000;

pub fn insert(db: &Connection, payments: &[(Ambiguous, B256)]) -> Result<()> {
    let sql = "INSERT OR FAIL INTO ambiguous_shares VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let mut insert = db.prepare_cached(sql)?;
    for (payment, tx) in payments {
        let (router, flat_units, shop) = match payment.fee {
            SuspectedFee::Flat {
                router,
                units,
                shop,
            } => (Some(router.0), Some(units.0 as u64), Some(shop.0)),
            SuspectedFee::Separate => (None, None, None),
        };
        let readings = [(false, &payment.if_seller), (true, &payment.if_fee_wallet)];
        for (if_fee_wallet, shares) in readings {
            for (part, share) in shares.iter().enumerate() {
                insert.execute((
                    share.position(),
                    if_fee_wallet,
                    share.sale().map(|sale| sale.buyer.0),
                    share.recipient().0,
                    payment.suspect.0,
                    router,
                    flat_units,
                    shop,
                    tx.0,
                    pack_share(share),
                    part,
                ))?;
            }
        }
    }
    Ok(())
}

fn pack_share(share: &Share) -> Vec<u8> {
    let mut packed = Vec::new();
    match *share {
        Share::Sold(sale) => pack(&mut packed, &sale),
        Share::Handled { units, role, .. } => {
            packed.put_units(units);
            packed.put((role == Role::Router).into());
        }
    }
    packed
}

fn share_in(row: &Row) -> Result<Share> {
    let packed = row.get_ref(9)?.as_blob().map_err(|_| StoreError::Damaged)?;
    let (position, mut bytes) = (row.get(0)?, Unpack(packed));
    if row.get::<_, Option<u32>>(2)?.is_some() {
        return unpack(&mut bytes, position).map(Share::Sold);
    }
    Ok(Share::Handled {
        position,
        wallet: AddressId(row.get(3)?),
        units: bytes.units()?,
        role: match bytes.number()? {
            0 => Role::FeeWallet,
            _ => Role::Router,
        },
    })
}

fn suspicion_in(row: &Row) -> Result<(AddressId, SuspectedFee)> {
    let fee = match row.get::<_, Option<u32>>(5)? {
        Some(router) => SuspectedFee::Flat {
            router: AddressId(router),
            units: Units(row.get::<_, u64>(6)?.into()),
            shop: AddressId(row.get(7)?),
        },
        None => SuspectedFee::Separate,
    };
    Ok((AddressId(row.get(4)?), fee))
}

pub fn delete(db: &Connection, range: PositionRange) -> Result<()> {
    let sql = "DELETE FROM ambiguous_shares WHERE position >= ? AND position < ?";
    db.prepare_cached(sql)?.execute((range.start, range.end))?;
    Ok(())
}

/// Visits the shares of one wallet, or of all, in chain order. Only evidence before `known_to`
/// decides which interpretation applies.
pub fn each_share(
    index: &Snapshot,
    party: Option<(AddressId, Direction)>,
    within: PositionRange,
    known_to: Position,
    mut visit: impl FnMut(Share, B256),
) -> Result<()> {
    macro_rules! select {
        ($filter:literal) => {
            concat!(
                "SELECT * FROM ambiguous_shares ",
                $filter,
                " AND position >= ?2 AND position < ?3 ORDER BY position"
            )
        };
    }
    let mut select = index.db.prepare_cached(match party {
        Some((_, Direction::Sent)) => select!("INDEXED BY ambiguous_by_buyer WHERE buyer = ?1"),
        Some(_) => select!("INDEXED BY ambiguous_by_recipient WHERE recipient = ?1"),
        None => select!("WHERE ?1 IS NULL"),
    })?;
    let wallet = party.map(|(wallet, _)| wallet.0);
    let mut rows = select.query((wallet, within.start, within.end))?;
    let mut decided = HashMap::default();
    while let Some(row) = rows.next()? {
        index.check_interrupt()?;
        let (suspect, fee) = suspicion_in(row)?;
        let is_fee_wallet = match decided.entry((suspect, fee)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => *new.insert(takes_fees(index, suspect, fee, known_to)?),
        };
        if row.get::<_, bool>(1)? == is_fee_wallet {
            visit(share_in(row)?, B256::new(row.get(8)?));
        }
    }
    Ok(())
}

fn takes_fees(
    index: &Snapshot,
    suspect: AddressId,
    fee: SuspectedFee,
    known_to: Position,
) -> Result<bool> {
    match fee {
        SuspectedFee::Flat {
            router,
            units,
            shop,
        } => takes_flat_fees(index.db, suspect, (router, units), shop, known_to),
        SuspectedFee::Separate => takes_separate_fees(index, suspect, known_to),
    }
}

/// A flat fee goes to the same wallet while the shops vary. But if `shop` also appears with many
/// suspects, `shop` is the fee wallet, whatever a stranger has sent through the router.
fn takes_flat_fees(
    db: &Connection,
    suspect: AddressId,
    (router, units): (AddressId, Units),
    shop: AddressId,
    known_to: Position,
) -> Result<bool> {
    let mut next_shop = db.prepare_cached(
        "SELECT shop FROM ambiguous_shares INDEXED BY ambiguous_by_suspect
         WHERE suspect = ? AND router = ? AND flat_units = ? AND shop > ? AND position < ?
         ORDER BY shop LIMIT 1",
    )?;
    let mut next_suspect = db.prepare_cached(
        "SELECT suspect FROM ambiguous_shares INDEXED BY ambiguous_by_shop
         WHERE shop = ? AND router = ? AND suspect > ? AND position < ? ORDER BY suspect LIMIT 1",
    )?;
    let has_many_shops = has_enough(|after| {
        let key = (suspect.0, router.0, units.0 as u64, after, known_to);
        next_shop.query_row(key, |row| row.get(0))
    })?;
    let shop_is_shared = has_enough(|after| {
        next_suspect.query_row((shop.0, router.0, after, known_to), |row| row.get(0))
    })?;
    Ok(has_many_shops && !shop_is_shared)
}

/// Whether there are enough different wallets. `next` gives the lowest id above the one given.
fn has_enough(mut next: impl FnMut(u32) -> rusqlite::Result<u32>) -> Result<bool> {
    let mut last = 0;
    for _ in 0..ENOUGH_EVIDENCE {
        match next(last).optional()? {
            Some(wallet) => last = wallet,
            None => return Ok(false),
        }
    }
    Ok(true)
}

/// Most payments to a fee wallet come beside a larger one. A cheap seller is mostly paid alone.
fn takes_separate_fees(index: &Snapshot, suspect: AddressId, known_to: Position) -> Result<bool> {
    let mut count = index.db.prepare_cached(
        "SELECT count(*) FROM (SELECT 1 FROM ambiguous_shares INDEXED BY ambiguous_by_recipient
         WHERE recipient = ?1 AND position < ?2 AND suspect = ?1 AND router IS NULL
         AND if_fee_wallet LIMIT ?3)",
    )?;
    let fees: u64 = count.query_row((suspect.0, known_to, MOST_FEES_COUNTED), |row| row.get(0))?;
    if fees < ENOUGH_EVIDENCE {
        return Ok(false);
    }
    let before = PositionRange {
        start: Position::default(),
        end: known_to,
    };
    let mut sales = 0;
    index.skim_groups(
        Shelf::Sales,
        suspect,
        Direction::Received,
        before,
        |group| {
            if let Ok(Heading::Sales(_)) = Heading::of(group.label) {
                sales += group.totals.count;
            }
            match sales < fees {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            }
        },
    )?;
    Ok(sales < fees)
}
