//! Sales under every x402 scheme, kept beside the transfers. `docs/schemes.md` states the rules.
//!
//! The packed transfers know only EIP-3009 and one router. What the schemes' logs and longer routes
//! add is kept as *amendments* to them, so a direct payment costs no row of its own.

mod account;
mod amendments;
mod joined;
mod ledger;
mod legs;
mod queries;
mod reader;
mod routes;
pub(super) mod stage;
mod steps;

use serde::Serialize;
use utoipa::ToSchema;

pub use joined::Relayed;
pub use reader::{Edition, SalesReader};

use super::transfer::Position;
use super::{AddressId, Scheme, Totals};
use crate::chain::Units;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sale {
    /// The buyer's own transfer; for a claim, a charge or a capture, the contract's log.
    pub position: Position,
    pub buyer: AddressId,
    pub seller: AddressId,
    /// What reached the seller. In an escrow: the charge or capture, less the refunds so far.
    pub units: Units,
    /// What routers and fee wallets kept besides.
    pub fee: Units,
    pub scheme: Scheme,
    /// The first router, which the buyer paid.
    pub router: Option<AddressId>,
}

impl Sale {
    fn direct(
        position: Position,
        ends: (AddressId, AddressId),
        units: Units,
        scheme: Scheme,
    ) -> Self {
        Self {
            position,
            buyer: ends.0,
            seller: ends.1,
            units,
            fee: Units(0),
            scheme,
            router: None,
        }
    }
}

/// All sales between one wallet and one peer under one scheme.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SaleTotals {
    pub peer: AddressId,
    pub scheme: Scheme,
    pub totals: Totals,
    pub fee: Units,
}

/// What an address is, if it gets payments and is no seller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = AddressRole)]
pub enum Role {
    Router,
    Collector,
    Escrow,
    FeeWallet,
}
