//! The `amendments` table: corrections where the raw transfers do not show whose money moved, or
//! why.

use rusqlite::types::Null;
use rusqlite::{Connection, Row};

use super::{Edition, Scheme};
use crate::chain::Units;
use crate::store::packing::{Pack, Unpack};
use crate::store::transfer::{Position, PositionRange, Transfer};
use crate::store::{AddressId, Direction, Result, StoreError};

#[derive(Clone, Debug, PartialEq)]
pub struct Amendment<W = AddressId> {
    pub position: Position,
    pub from: W,
    pub to: W,
    pub units: Units,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// The transfer here is no payment, whatever authorized it.
    Plain,
    /// The transfer here only takes money into or out of a contract that holds it.
    Dropped,
    /// As `Dropped`, and it pays out a receiver's claims.
    PaidOut,
    /// The transfer here is a payment over Permit2.
    Signed(Scheme),
    /// The transfer here passes on a payment, further than the packed transfers follow it.
    Forwarded(Route),
    /// A sale that has no transfer of its own.
    Sale(Scheme),
    /// Money that changed hands inside a contract, and is no sale.
    Moved(Scheme),
    /// Takes back part of the sale at this position.
    Refund(Position),
    /// A capture of a payment that was authorized before the index starts.
    UnknownPayer,
    /// A withdrawal from Circle Gateway.
    Gateway,
    /// A claim on a channel's balance from before the index starts. Its sender is the payer that
    /// the channel names, whose own money it may not have been.
    OlderBalance,
    /// A deposit into a channel whose parties are unknown.
    UnknownDeposit,
    /// A claim on such a channel. The zero address stands for both parties.
    UnknownChannel,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub origin: AddressId,
    pub scheme: Scheme,
    /// How many logs earlier the payment lies.
    pub distance: u32,
    /// Every wallet that passed it on, this transfer's sender included.
    pub routers: Vec<AddressId>,
}

impl Amendment {
    pub fn of(transfer: &Transfer<AddressId>, change: Change) -> Self {
        Self {
            position: transfer.position,
            from: transfer.from,
            to: transfer.to,
            units: transfer.units,
            change,
        }
    }

    fn pack(&self) -> Vec<u8> {
        let (code, fields) = match &self.change {
            Change::Plain => (0, vec![]),
            Change::Dropped => (1, vec![]),
            Change::PaidOut => (2, vec![]),
            Change::Signed(scheme) => (3, vec![*scheme as u64]),
            Change::Forwarded(route) => {
                let head = [route.scheme as u64, route.distance.into()];
                let routers = route.routers.iter().map(|router| router.0.into());
                (4, head.into_iter().chain(routers).collect())
            }
            Change::Sale(scheme) => (5, vec![*scheme as u64]),
            Change::Moved(scheme) => (6, vec![*scheme as u64]),
            Change::Refund(sale) => (7, vec![sale.block(), sale.log_index()]),
            Change::UnknownPayer => (8, vec![]),
            Change::Gateway => (9, vec![]),
            Change::OlderBalance => (10, vec![]),
            Change::UnknownDeposit => (11, vec![]),
            Change::UnknownChannel => (12, vec![]),
        };
        let mut packed = Vec::new();
        packed.put_units(self.units);
        packed.put(code);
        fields.into_iter().for_each(|field| packed.put(field));
        packed
    }

    fn unpack(row: &Row) -> Result<Self> {
        let packed = row.get_ref(4)?.as_blob().map_err(|_| StoreError::Damaged)?;
        let mut bytes = Unpack(packed);
        let units = bytes.units()?;
        let change = match bytes.number()? {
            0 => Change::Plain,
            1 => Change::Dropped,
            2 => Change::PaidOut,
            3 => Change::Signed(Scheme::stored_as(bytes.number()?)?),
            4 => Change::Forwarded(Route::unpack(AddressId(row.get(3)?), bytes)?),
            5 => Change::Sale(Scheme::stored_as(bytes.number()?)?),
            6 => Change::Moved(Scheme::stored_as(bytes.number()?)?),
            7 => Change::Refund(Position::new(bytes.number()?, bytes.number()?)),
            8 => Change::UnknownPayer,
            9 => Change::Gateway,
            10 => Change::OlderBalance,
            11 => Change::UnknownDeposit,
            12 => Change::UnknownChannel,
            _ => return Err(StoreError::Damaged),
        };
        Ok(Self {
            position: row.get(0)?,
            from: AddressId(row.get(1)?),
            to: AddressId(row.get(2)?),
            units,
            change,
        })
    }
}

impl Route {
    fn unpack(origin: AddressId, mut bytes: Unpack) -> Result<Self> {
        let mut route = Self {
            origin,
            scheme: Scheme::stored_as(bytes.number()?)?,
            distance: bytes.number()? as u32,
            routers: Vec::new(),
        };
        while !bytes.is_empty() {
            route.routers.push(AddressId(bytes.number()? as u32));
        }
        Ok(route)
    }
}

/// Inserts amendments that depend only on their own transaction, not on an account's state.
pub fn insert(db: &Connection, amendments: &[Amendment]) -> Result<()> {
    let mut each = amendments.iter().enumerate();
    each.try_for_each(|(part, amendment)| insert_row(db, (0, part), None, amendment))
}

/// Replaces the amendments of one account step. An edition of `None` means both editions.
pub fn replace_of_step(
    db: &Connection,
    step: Position,
    amendments: &[(Option<Edition>, Amendment)],
) -> Result<()> {
    let sql = "DELETE FROM amendments INDEXED BY amendments_by_step
               WHERE source > 0 AND position >> 24 = ? AND source = ?";
    db.prepare_cached(sql)?
        .execute((step.block(), source_of(step)))?;
    for (part, (edition, amendment)) in amendments.iter().enumerate() {
        insert_row(db, (source_of(step), part), *edition, amendment)?;
    }
    Ok(())
}

fn insert_row(
    db: &Connection,
    (source, part): (u64, usize),
    edition: Option<Edition>,
    amendment: &Amendment,
) -> Result<()> {
    let (origin, refunded) = match &amendment.change {
        Change::Forwarded(route) => (Some(route.origin.0), None),
        Change::Refund(sale) => (None, Some(*sale)),
        _ => (None, None),
    };
    let sql = "INSERT OR FAIL INTO amendments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
    db.prepare_cached(sql)?.execute((
        amendment.position,
        source,
        part,
        amendment.from.0,
        amendment.to.0,
        origin,
        amendment.pack(),
        edition.map(|edition| edition as u8),
        refunded,
    ))?;
    Ok(())
}

fn source_of(step: Position) -> u64 {
    step.log_index() + 1
}

pub fn delete(db: &Connection, range: PositionRange) -> Result<()> {
    let sql = "DELETE FROM amendments WHERE position >= ? AND position < ?";
    db.prepare_cached(sql)?.execute((range.start, range.end))?;
    Ok(())
}

/// Which amendments are wanted.
#[derive(Clone, Copy)]
pub enum Among {
    Party(AddressId, Direction),
    /// Those that pass on this wallet's payments.
    Origin(AddressId),
    /// Those produced by replaying channels and escrows.
    Accounts,
    AccountsOf(AddressId, Direction),
    RefundsOf(Position),
    All,
}

macro_rules! select {
    ($filter:literal) => {
        concat!(
            "SELECT position, sender, recipient, origin, packed FROM amendments ",
            $filter,
            " AND position >= ?2 AND position < ?3 AND coalesce(edition, ?4) = ?4 ORDER BY position"
        )
    };
}

/// Streams the matching amendments in chain order.
pub fn each(
    db: &Connection,
    edition: Edition,
    among: Among,
    within: PositionRange,
    mut visit: impl FnMut(Amendment) -> Result<()>,
) -> Result<()> {
    use Direction::{Received, Sent};
    let sql = match among {
        Among::Party(_, Sent) => select!("INDEXED BY amendments_by_sender WHERE sender = ?1"),
        Among::Party(_, Received) => {
            select!("INDEXED BY amendments_by_recipient WHERE recipient = ?1")
        }
        Among::Origin(_) => select!("INDEXED BY amendments_by_origin WHERE origin = ?1"),
        Among::Accounts => select!("WHERE source > 0"),
        Among::AccountsOf(_, Sent) => {
            select!("INDEXED BY amendments_by_payer WHERE source > 0 AND sender = ?1")
        }
        Among::AccountsOf(_, Received) => {
            select!("INDEXED BY amendments_by_receiver WHERE source > 0 AND recipient = ?1")
        }
        Among::RefundsOf(_) => select!("INDEXED BY amendments_by_refunded WHERE refunded = ?1"),
        Among::All => select!("WHERE true"),
    };
    let mut select = db.prepare_cached(sql)?;
    let (start, end, edition) = (within.start, within.end, edition as u8);
    let mut rows = match among {
        Among::Party(wallet, _) | Among::Origin(wallet) | Among::AccountsOf(wallet, _) => {
            select.query((wallet.0, start, end, edition))?
        }
        Among::RefundsOf(sale) => select.query((sale, start, end, edition))?,
        Among::Accounts | Among::All => select.query((Null, start, end, edition))?,
    };
    while let Some(row) = rows.next()? {
        visit(Amendment::unpack(row)?)?;
    }
    Ok(())
}

/// Every wallet that an amendment names.
pub fn wallets(db: &Connection) -> Result<Vec<AddressId>> {
    let sql = "SELECT sender FROM amendments UNION SELECT recipient FROM amendments";
    let mut select = db.prepare(sql)?;
    let wallets = select.query_map([], |row| row.get(0).map(AddressId))?;
    Ok(wallets.collect::<rusqlite::Result<_>>()?)
}
