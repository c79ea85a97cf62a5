//! Detects address poisoning: a sender whose first and last hex digits imitate a known address.

use alloy::primitives::Address;

/// The first three and last four hex digits: all that a shortened address shows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ends(u32);

impl From<Address> for Ends {
    fn from(address: Address) -> Self {
        Self(u32::from_be_bytes([
            address[0],
            address[1] & 0xf0,
            address[18],
            address[19],
        ]))
    }
}

/// Whether two different addresses look the same when shortened.
pub fn look_alike(one: Address, other: Address) -> bool {
    one != other && Ends::from(one) == Ends::from(other)
}
