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
pub enum Table {
    Transfers,
    Payments,
    Sales,
    Payers,
    Sellers,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    Time,
    Text,
    Flag,
    Units,
    Usdc,
}

pub type Column = (&'static str, Kind);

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

const TRANSFERS: [Column; 9] = [
    ("block", Kind::Number),
    ("log_index", Kind::Number),
    ("time", Kind::Time),
    ("tx", Kind::Text),
    ("sender", Kind::Text),
    ("recipient", Kind::Text),
    ("units", Kind::Units),
    ("authorized", Kind::Flag),
    ("usdc", Kind::Usdc),
];

const PAYMENTS: [Column; 12] = [
    ("block", Kind::Number),
    ("log_index", Kind::Number),
    ("time", Kind::Time),
    ("tx", Kind::Text),
    ("buyer", Kind::Text),
    ("seller", Kind::Text),
    ("units", Kind::Units),
    ("router", Kind::Text),
    ("usdc", Kind::Usdc),
    ("scheme", Kind::Text),
    ("standing", Kind::Text),
    ("sale", Kind::Flag),
];

const SALES: [Column; 16] = [
    ("block", Kind::Number),
    ("log_index", Kind::Number),
    ("time", Kind::Time),
    ("tx", Kind::Text),
    ("buyer", Kind::Text),
    ("seller", Kind::Text),
    ("units", Kind::Units),
    ("router", Kind::Text),
    ("usdc", Kind::Usdc),
    ("scheme", Kind::Text),
    ("standing", Kind::Text),
    ("fee_units", Kind::Units),
    ("outside_units", Kind::Units),
    ("own_units", Kind::Units),
    ("unjudged_units", Kind::Units),
    ("confirmation", Kind::Text),
];

const PAYERS: [Column; 13] = [
    ("recipient", Kind::Text),
    ("payer", Kind::Text),
    ("pattern", Kind::Text),
    ("label", Kind::Text),
    ("real_transfers", Kind::Number),
    ("transfers", Kind::Number),
    ("units", Kind::Units),
    ("usdc", Kind::Usdc),
    ("first_seen", Kind::Time),
    ("last_seen", Kind::Time),
    ("from_block", Kind::Number),
    ("to_block", Kind::Number),
    ("unread_blocks", Kind::Number),
];

const SELLERS: [Column; 16] = [
    ("seller", Kind::Text),
    ("verdict", Kind::Text),
    ("customers", Kind::Number),
    ("returning_customers", Kind::Number),
    ("buyers", Kind::Number),
    ("payments", Kind::Number),
    ("units", Kind::Units),
    ("usdc", Kind::Usdc),
    ("from_block", Kind::Number),
    ("to_block", Kind::Number),
    ("unread_blocks", Kind::Number),
    ("own_units", Kind::Units),
    ("rules", Kind::Text),
    ("role", Kind::Text),
    ("seen_customers", Kind::Number),
    ("backing_units", Kind::Units),
];

pub const BUYERS: [Column; 15] = [
    ("seller", Kind::Text),
    ("buyer", Kind::Text),
    ("standing", Kind::Text),
    ("payments", Kind::Number),
    ("units", Kind::Units),
    ("usdc", Kind::Usdc),
    ("own_units", Kind::Units),
    ("first_seen", Kind::Time),
    ("last_seen", Kind::Time),
    ("funder", Kind::Text),
    ("funding_tx", Kind::Text),
    ("from_block", Kind::Number),
    ("to_block", Kind::Number),
    ("unread_blocks", Kind::Number),
    ("rules", Kind::Text),
];

impl Table {
    pub fn columns(self) -> &'static [Column] {
        match self {
            Self::Transfers => &TRANSFERS,
            Self::Payments => &PAYMENTS,
            Self::Sales => &SALES,
            Self::Payers => &PAYERS,
            Self::Sellers => &SELLERS,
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
