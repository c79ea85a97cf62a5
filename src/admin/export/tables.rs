//! The columns of each table, and how its rows fill them.

use alloy::primitives::{Address, B256};
use serde::Serialize;

use crate::chain::Units;
use crate::payers::Window;
use crate::payers::demand::{BuyerRow, Demand};
use crate::payers::summary::PayerRow;
use crate::store::Role;
use crate::util::json::name_of;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExportTable {
    Transfers,
    Payments,
    Sales,
    Payers,
    Sellers,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ColumnType {
    Number,
    Time,
    Text,
    Flag,
    Units,
    Usdc,
}

pub type Column = (&'static str, ColumnType);

/// No cell holds text that someone else wrote, so none can be a spreadsheet formula.
#[derive(Clone)]
pub enum Cell {
    /// Not known, or not applicable. It is never zero.
    Null,
    Number(u64),
    /// Unix seconds.
    Time(u64),
    Address(Address),
    Hash(B256),
    Name(String),
    Flag(bool),
    Units(Units),
    Usdc(Units),
}

/// The first columns of every table that is in chain order.
const PLACE: [Column; 4] = [
    ("block", ColumnType::Number),
    ("log_index", ColumnType::Number),
    ("time", ColumnType::Time),
    ("tx", ColumnType::Text),
];

const TRANSFER: [Column; 5] = [
    ("sender", ColumnType::Text),
    ("recipient", ColumnType::Text),
    ("units", ColumnType::Units),
    ("authorized", ColumnType::Flag),
    ("usdc", ColumnType::Usdc),
];

/// What `payments` and `sales` share.
const PURCHASE: [Column; 7] = [
    ("buyer", ColumnType::Text),
    ("seller", ColumnType::Text),
    ("units", ColumnType::Units),
    ("router", ColumnType::Text),
    ("usdc", ColumnType::Usdc),
    ("scheme", ColumnType::Text),
    ("standing", ColumnType::Text),
];

const SALE: [Column; 5] = [
    ("fee_units", ColumnType::Units),
    ("outside_units", ColumnType::Units),
    ("own_units", ColumnType::Units),
    ("unjudged_units", ColumnType::Units),
    ("confirmation", ColumnType::Text),
];

const PAYERS: [Column; 13] = [
    ("recipient", ColumnType::Text),
    ("payer", ColumnType::Text),
    ("pattern", ColumnType::Text),
    ("label", ColumnType::Text),
    ("real_transfers", ColumnType::Number),
    ("transfers", ColumnType::Number),
    ("units", ColumnType::Units),
    ("usdc", ColumnType::Usdc),
    ("first_seen", ColumnType::Time),
    ("last_seen", ColumnType::Time),
    ("from_block", ColumnType::Number),
    ("to_block", ColumnType::Number),
    ("unread_blocks", ColumnType::Number),
];

const SELLERS: [Column; 16] = [
    ("seller", ColumnType::Text),
    ("verdict", ColumnType::Text),
    ("customers", ColumnType::Number),
    ("returning_customers", ColumnType::Number),
    ("buyers", ColumnType::Number),
    ("payments", ColumnType::Number),
    ("units", ColumnType::Units),
    ("usdc", ColumnType::Usdc),
    ("from_block", ColumnType::Number),
    ("to_block", ColumnType::Number),
    ("unread_blocks", ColumnType::Number),
    ("own_units", ColumnType::Units),
    ("rules", ColumnType::Text),
    ("role", ColumnType::Text),
    ("seen_customers", ColumnType::Number),
    ("backing_units", ColumnType::Units),
];

pub const BUYERS: [Column; 15] = [
    ("seller", ColumnType::Text),
    ("buyer", ColumnType::Text),
    ("standing", ColumnType::Text),
    ("payments", ColumnType::Number),
    ("units", ColumnType::Units),
    ("usdc", ColumnType::Usdc),
    ("own_units", ColumnType::Units),
    ("first_seen", ColumnType::Time),
    ("last_seen", ColumnType::Time),
    ("funder", ColumnType::Text),
    ("funding_tx", ColumnType::Text),
    ("from_block", ColumnType::Number),
    ("to_block", ColumnType::Number),
    ("unread_blocks", ColumnType::Number),
    ("rules", ColumnType::Text),
];

impl ExportTable {
    pub fn columns(self) -> Vec<Column> {
        match self {
            Self::Transfers => [&PLACE[..], &TRANSFER].concat(),
            Self::Payments => [&PLACE[..], &PURCHASE, &[("sale", ColumnType::Flag)]].concat(),
            Self::Sales => [&PLACE[..], &PURCHASE, &SALE].concat(),
            Self::Payers => PAYERS.into(),
            Self::Sellers => SELLERS.into(),
        }
    }

    pub fn rests_on_schemes(self) -> bool {
        matches!(self, Self::Payments | Self::Sales | Self::Sellers)
    }
}

impl Cell {
    pub fn name(value: Option<impl Serialize>) -> Self {
        value.map_or(Self::Null, |value| Self::Name(name_of(value)))
    }
}

pub fn payer(recipient: Address, payer: &PayerRow, window: &Window) -> [Cell; PAYERS.len()] {
    [
        Cell::Address(recipient),
        Cell::Address(payer.address),
        Cell::Name(name_of(payer.pattern)),
        Cell::Name(name_of(payer.label)),
        Cell::Number(payer.real_transfers),
        Cell::Number(payer.amount.transfers),
        Cell::Units(payer.amount.units),
        Cell::Usdc(payer.amount.units),
        Cell::Time(payer.first_seen),
        Cell::Time(payer.last_seen),
        Cell::Number(window.from_block),
        Cell::Number(window.to_block),
        Cell::Number(window.unread_blocks()),
    ]
}

pub fn seller(address: Address, role: Option<Role>, demand: &Demand) -> [Cell; SELLERS.len()] {
    let (figures, paid) = (&demand.figures, demand.figures.payments);
    let own = demand.money.as_ref().and_then(|money| money.own_units);
    let number = |figure: Option<u64>| figure.map_or(Cell::Null, Cell::Number);
    [
        Cell::Address(address),
        Cell::Name(name_of(demand.verdict)),
        number(figures.customers),
        number(demand.returning_customers()),
        number(paid.map(|paid| paid.buyers)),
        number(paid.map(|paid| paid.count)),
        paid.map_or(Cell::Null, |paid| Cell::Units(paid.units)),
        paid.map_or(Cell::Null, |paid| Cell::Usdc(paid.units)),
        Cell::Number(demand.window.from_block),
        Cell::Number(demand.window.to_block),
        Cell::Number(demand.window.unread_blocks()),
        own.map_or(Cell::Null, Cell::Units),
        Cell::Name(name_of(demand.rules)),
        Cell::name(role),
        number(demand.seen_customers()),
        demand.backing().map_or(Cell::Null, Cell::Units),
    ]
}

pub fn buyer(seller: Address, buyer: &BuyerRow, demand: &Demand) -> [Cell; BUYERS.len()] {
    let (standing, funding) = (demand.standing_of(buyer), buyer.trail.first());
    [
        Cell::Address(seller),
        Cell::Address(buyer.address),
        Cell::name(standing),
        Cell::Number(buyer.payments),
        Cell::Units(buyer.units),
        Cell::Usdc(buyer.units),
        standing
            .and(buyer.own_units)
            .map_or(Cell::Null, Cell::Units),
        Cell::Time(buyer.first_seen),
        Cell::Time(buyer.last_seen),
        funding.map_or(Cell::Null, |entry| Cell::Address(entry.funder)),
        funding.map_or(Cell::Null, |entry| Cell::Hash(entry.tx)),
        Cell::Number(demand.window.from_block),
        Cell::Number(demand.window.to_block),
        Cell::Number(demand.window.unread_blocks()),
        Cell::Name(name_of(demand.rules)),
    ]
}
