//! Sales under every x402 scheme, kept beside the transfers. `docs/schemes.md` states the rules.
//!
//! A commit follows each payment through its transaction (`routes`), decides who sold (`shares`),
//! and stores the sales `by_block` and `by_wallet`. Channels and escrows are replayed step by step
//! (`account`). Rules that trace money read the packed transfers through `amendments`, which say
//! where those do not show whose money moved. All of it is read through [`SalesReader`].

mod account;
mod ambiguous;
mod amendments;
mod balance;
mod by_block;
mod by_wallet;
mod joined;
mod legs;
mod older_channels;
mod payees;
mod queries;
mod reader;
mod replay;
mod routes;
mod shares;
pub(super) mod stage;
mod steps;
mod unseen;
pub(super) mod upgrade;

use serde::Serialize;
use utoipa::ToSchema;

pub use joined::Relayed;
pub use older_channels::{ChannelIdentity, ChannelLookup, account_of};
pub use reader::{Edition, SalesReader};

use super::transfer::Position;
use super::{AddressId, Scheme, Totals};
use crate::chain::Units;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sale {
    /// The buyer's own transfer; for a claim, a charge or a capture, the contract's log. When one
    /// payment buys from several shops, each sale after the first uses the transfer to its shop.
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
