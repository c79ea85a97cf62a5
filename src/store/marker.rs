//! What the schemes' contracts log.

use alloy::primitives::{Address, B256};
use serde::{Deserialize, Serialize};

use super::Scheme;
use crate::chain::{BlockRange, Units};
use crate::store::transfer::Position;

/// A log of one of the configured contracts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Marker {
    pub position: Position,
    pub tx: B256,
    pub contract: Address,
    pub notice: Notice,
}

/// A decoded log. An *account* is a channel or one escrowed payment, and `id` is its contract's
/// identifier for it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    /// The log just before is a payment over Permit2.
    Settled(Scheme),
    /// An account was opened in a token that is not USDC.
    OtherToken {
        id: B256,
    },
    ChannelOpened {
        id: B256,
        terms: Terms,
    },
    Deposited {
        id: B256,
        units: Units,
    },
    Claimed {
        id: B256,
        units: Units,
    },
    /// Unclaimed money goes back to a channel's payer.
    Returned {
        id: B256,
        units: Units,
    },
    /// All of a receiver's claims leave the contract at once.
    PaidOut {
        receiver: Address,
        units: Units,
    },
    /// An escrow takes the money in. With a `charge`, it pays it out at once, less that fee.
    Collected {
        id: B256,
        terms: Terms,
        units: Units,
        collector: Address,
        charge: Option<Fee>,
    },
    Captured {
        id: B256,
        units: Units,
        fee: Fee,
    },
    /// Uncaptured money goes back to the payer.
    Voided {
        id: B256,
        units: Units,
    },
    Refunded {
        id: B256,
        units: Units,
    },
    /// Circle Gateway minted this for someone who drew on a balance there.
    Withdrawn {
        recipient: Address,
        units: Units,
    },
}

/// The parties of an account. Unverified: anyone can name any payer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub payer: Address,
    pub receiver: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fee {
    pub units: Units,
    pub receiver: Address,
}

impl Marker {
    /// Those of ascending `markers` that lie in `range`.
    pub fn within(markers: &[Self], range: BlockRange) -> &[Self] {
        let before = |block| markers.partition_point(|marker| marker.position.block() < block);
        &markers[before(range.from)..before(range.to + 1)]
    }

    /// Whether interpreting it needs all the transfers of its transaction.
    pub fn needs_transfers(&self) -> bool {
        matches!(
            self.notice,
            Notice::Deposited { .. }
                | Notice::Returned { .. }
                | Notice::PaidOut { .. }
                | Notice::Collected { .. }
                | Notice::Captured { .. }
                | Notice::Voided { .. }
                | Notice::Refunded { .. }
        )
    }

    /// The position and scheme of the Permit2 payment that this log marks, if any.
    pub fn payment(&self) -> Option<(Position, Scheme)> {
        match self.notice {
            Notice::Settled(scheme) => Some((self.position.just_before(), scheme)),
            _ => None,
        }
    }
}
