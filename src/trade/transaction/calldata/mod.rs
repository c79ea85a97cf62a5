//! What a transaction's data asks for, as far as its selector is known.

mod batches;
mod swaps;
mod tokens;

use alloy::primitives::{Address, U256};
use alloy::sol_types::abi::TokenSeq;
use alloy::sol_types::{SolType, SolValue};
use serde::Serialize;

pub use self::batches::{InnerCall, MOST_CALLS, MOST_DEPTH};
pub use self::swaps::{Protocol, SwapTerms};
pub use self::tokens::{Grant, Movement};
use crate::trade::market::Raw;

#[derive(Debug, Serialize)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum CallAction {
    Transfer {
        recipient: Address,
        amount: Raw,
    },
    Approve {
        spender: Address,
        amount: Raw,
    },
    TransferFrom {
        from: Address,
        to: Address,
        amount: Raw,
    },
    /// Any other call that sets or raises an allowance. The grant is absent if it revokes one.
    Allowance {
        #[serde(flatten)]
        grant: Option<Grant>,
    },
    /// The grant is absent if the arguments cannot be read.
    Permit {
        #[serde(flatten)]
        grant: Option<Grant>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        further: Vec<Grant>,
    },
    /// Any other call that moves tokens.
    Transfers {
        transfers: Vec<Movement>,
    },
    Multicall {
        /// Absent if the arguments cannot be read.
        #[serde(skip_serializing_if = "Option::is_none")]
        calls: Option<Vec<InnerCall>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        deadline: Option<Raw>,
        /// The target calls others, as a smart wallet does, and not itself.
        #[serde(skip)]
        is_relay: bool,
    },
    Swap {
        protocol: Protocol,
        #[serde(flatten)]
        terms: Option<SwapTerms>,
        /// The Permit2 commands of a Universal Router call.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        steps: Vec<CallAction>,
    },
    /// A router hands over what it holds. Without a recipient, to the sender.
    Payout {
        recipient: Option<Address>,
    },
    /// A router gives back the ether that it did not use.
    Refund,
    /// A call that has no data.
    Send,
    Unknown,
}

/// One call's data, and where it goes.
#[derive(Clone, Copy)]
struct Data<'a> {
    target: Address,
    selector: u32,
    arguments: &'a [u8],
    /// The ether sent.
    value: U256,
}

impl CallAction {
    /// `None` if the data is too short, does not fit its selector, or holds too many calls.
    pub fn decode(target: Address, data: &[u8], value: U256) -> Option<Self> {
        Data::new(target, data, value)?.action(&mut batches::CallCount::default())
    }

    pub fn is_erc20(&self) -> bool {
        matches!(
            self,
            Self::Transfer { .. } | Self::Approve { .. } | Self::TransferFrom { .. }
        )
    }
}

impl<'a> Data<'a> {
    fn new(target: Address, data: &'a [u8], value: U256) -> Option<Self> {
        let (selector, arguments) = data.split_first_chunk()?;
        Some(Self {
            target,
            selector: u32::from_be_bytes(*selector),
            arguments,
            value,
        })
    }

    fn action(self, room: &mut batches::CallCount) -> Option<CallAction> {
        for decode in [
            tokens::allowance,
            tokens::permit,
            tokens::transfer,
            swaps::decode,
        ] {
            match decode(self)? {
                CallAction::Unknown => {}
                known => return Some(known),
            }
        }
        batches::decode(self, room)
    }

    /// The first arguments, as a tuple.
    fn read<T>(self) -> Option<T>
    where
        T: SolValue + From<<T::SolType as SolType>::RustType>,
        for<'t> <T::SolType as SolType>::Token<'t>: TokenSeq<'t>,
    {
        T::abi_decode_params(self.arguments).ok()
    }
}
