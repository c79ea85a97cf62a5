//! One seller's figures, and its row in the `sellers` table.

use alloy::primitives::Address;
use rusqlite::{Connection, Row, params};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::chain::Units;
use crate::payers::Completeness;
use crate::payers::demand::{Demand, Verdict};
use crate::store::transfer::Position;
use crate::store::{AddressId, StoreError};
use crate::util::json::name_of;

/// The senders of this many of a payee's payments are read, at most.
pub const PAYMENTS_TO_READ: usize = 3;

/// A figure is `null` if it rests on something that was not read.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Seller {
    #[schema(value_type = String)]
    pub address: Address,
    /// Whether it is known to take x402 payments. If not, it may yet turn out to be a relay for
    /// gasless swaps, or the like.
    pub confirmed: bool,
    /// Most of what it got was the fee on sales to others.
    pub fee_wallet: bool,
    pub verdict: Verdict,
    /// `null` before `demand/3`, as is `seen_customers`.
    pub backing_units: Option<Units>,
    pub seen_customers: Option<u64>,
    pub customers: Option<u64>,
    /// Also `null` in a window of a day or less, which can show none.
    pub returning_customers: Option<u64>,
    pub buyers: Option<u64>,
    pub payments: Option<u64>,
    pub units: Option<Units>,
    /// The part of `units` that was its own money. `null` under `demand/1`.
    pub own_units: Option<Units>,
    #[serde(skip)]
    pub is_funding_unread: bool,
    /// Whether the verdict rests on all that it needs, so that a decision can use it.
    #[serde(skip)]
    pub is_whole: bool,
}

pub struct SellerRow {
    pub wallet: AddressId,
    pub seller: Seller,
    /// False for a router, and for a payee that takes no x402 payments.
    pub is_ranked: bool,
    /// Empty for a confirmed payee. The last one is read first.
    pub payments_to_read: Vec<Position>,
}

impl Seller {
    pub fn unjudged(address: Address) -> Self {
        Self {
            address,
            confirmed: false,
            fee_wallet: false,
            verdict: Verdict::Incomplete,
            backing_units: None,
            seen_customers: None,
            customers: None,
            returning_customers: None,
            buyers: None,
            payments: None,
            units: None,
            own_units: None,
            is_funding_unread: false,
            is_whole: false,
        }
    }

    pub fn of(address: Address, demand: &Demand) -> Self {
        let paid = demand.figures.payments;
        Self {
            verdict: demand.verdict,
            backing_units: demand.backing(),
            seen_customers: demand.seen_customers(),
            customers: demand.figures.customers,
            returning_customers: demand.returning_customers(),
            buyers: paid.map(|paid| paid.buyers),
            payments: paid.map(|paid| paid.count),
            units: paid.map(|paid| paid.units),
            own_units: demand.money.as_ref().and_then(|money| money.own_units),
            is_funding_unread: demand.is_funding_unread(),
            is_whole: demand.status == Completeness::Ok && demand.unread().is_none(),
            ..Self::unjudged(address)
        }
    }
}

/// SQLite's integers are too small for an amount. Big-endian bytes sort in the same order.
fn bytes_of(units: Option<Units>) -> Option<[u8; 16]> {
    units.map(|units| units.0.to_be_bytes())
}

pub fn insert(
    db: &Connection,
    table_id: i64,
    rows: impl Iterator<Item = SellerRow>,
) -> Result<(), StoreError> {
    let sql =
        "INSERT INTO sellers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let mut insert = db.prepare_cached(sql)?;
    for row in rows {
        let seller = row.seller;
        let whole_usdc = |units: Units| i64::try_from(units.whole_usdc()).unwrap_or(i64::MAX);
        let positions = row.payments_to_read.iter();
        let positions = Vec::from_iter(positions.map(|at| (at.block(), at.log_index())));
        insert.execute(params![
            table_id,
            row.wallet,
            seller.address.as_slice(),
            row.is_ranked,
            seller.confirmed,
            seller.fee_wallet,
            name_of(seller.verdict),
            seller.is_whole,
            seller.is_funding_unread,
            seller.backing_units.map(whole_usdc),
            bytes_of(seller.backing_units),
            seller.seen_customers,
            seller.customers,
            seller.returning_customers,
            seller.buyers,
            seller.payments,
            bytes_of(seller.units),
            bytes_of(seller.own_units),
            (!positions.is_empty()).then(|| json!(positions).to_string()),
        ])?;
    }
    Ok(())
}

pub fn seller(row: &Row) -> rusqlite::Result<Seller> {
    let units = |column: &str| {
        let bytes: Option<[u8; 16]> = row.get(column)?;
        rusqlite::Result::<_>::Ok(bytes.map(|bytes| Units(u128::from_be_bytes(bytes))))
    };
    Ok(Seller {
        address: Address::new(row.get("address")?),
        confirmed: row.get("is_confirmed")?,
        fee_wallet: row.get("is_fee_wallet")?,
        verdict: crate::db::variant_in(row, "verdict")?.unwrap_or(Verdict::Incomplete),
        backing_units: units("backing_units")?,
        seen_customers: row.get("seen_customers")?,
        customers: row.get("customers")?,
        returning_customers: row.get("returning_customers")?,
        buyers: row.get("buyers")?,
        payments: row.get("payments")?,
        units: units("units")?,
        own_units: units("own_units")?,
        is_funding_unread: row.get("is_funding_unread")?,
        is_whole: row.get("is_whole")?,
    })
}
