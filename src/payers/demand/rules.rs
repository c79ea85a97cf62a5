//! Constants and helpers that all versions of the demand rules share. `demand/1` is frozen, so a
//! version that needs a different value must define its own.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::chain::Units;
use crate::store::transfer::Position;
use crate::store::{AddressId, Kind};

const DAY: u64 = 86_400;
pub const HISTORY_SECONDS: u64 = 7 * DAY;
pub const LONGEST_DEFAULT_WINDOW: u64 = 30 * DAY;
pub const SWEEPER_PAYMENTS: u64 = 3;
pub const SWEEPER_PAYEES: usize = 10;
pub const SMALLEST_CLUSTER: u64 = 3;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[serde(rename = "self")]
    Subject,
    SellerFunded,
    Sweeper,
    SameFunder,
    Unlinked,
}

impl Standing {
    /// Whether the buyer pays with the subjects' money.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Subject | Self::SellerFunded)
    }

    /// Whether the buyer is a customer, alone or as a member of a cluster.
    pub fn is_outside(self) -> bool {
        matches!(self, Self::SameFunder | Self::Unlinked)
    }
}

/// A funder, what it sent in all, and its last counted transfer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    pub funder: AddressId,
    pub units: Units,
    pub last: Position,
    /// The router that passed that transfer on.
    pub router: Option<AddressId>,
}

/// Who bought, if a transfer of this kind from `sender` to a subject is a payment.
#[inline]
pub fn buyer(kind: Kind, sender: AddressId, subjects: &[AddressId]) -> Option<AddressId> {
    match kind {
        Kind::Authorized => Some(sender),
        Kind::Forwarded { origin } if !subjects.contains(&sender) => Some(origin),
        _ => None,
    }
}

/// The default window's length. It leaves half of the indexed period, or seven days if that is
/// less, as history. With 10 days indexed it is 5 days, and with 37 it is 30.
pub fn default_window(unbroken_seconds: u64, shortest: u64) -> u64 {
    let history = (unbroken_seconds / 2).min(HISTORY_SECONDS);
    (unbroken_seconds - history)
        .min(LONGEST_DEFAULT_WINDOW)
        .max(shortest)
}

pub fn is_over_half(part: Units, whole: Units) -> bool {
    part + part > whole
}

pub fn is_returning(first_time: u64, last_time: u64) -> bool {
    last_time.saturating_sub(first_time) > DAY
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_window_leaves_history_before_it() {
        let windows = [1, 8, 20, 40].map(|days| default_window(days * DAY, 100_000));
        assert_eq!(windows, [100_000, 4 * DAY, 13 * DAY, 30 * DAY]);
    }
}
