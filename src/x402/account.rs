//! An address on one of the networks whose USDC is known.

use std::fmt;

use alloy::primitives::Address;
use serde::Serialize;

use super::network::{checked_evm_address, evm_address, is_solana_address};
use crate::chain::is_burn;

/// The system, token and associated-token programs.
const SOLANA_PROGRAMS: [&str; 3] = [
    "11111111111111111111111111111111",
    "TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA",
    "ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL",
];

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Account {
    Evm(Address),
    Solana(String),
}

impl Account {
    /// An EVM address in mixed case must pass its checksum.
    pub fn parse(text: &str) -> Option<Self> {
        let solana = || is_solana_address(text).then(|| Self::Solana(text.to_owned()));
        checked_evm_address(text).map(Self::Evm).or_else(solana)
    }

    /// Like [`Self::parse`], but also accepts an EVM address with a wrong checksum.
    pub fn named_by(text: &str) -> Option<Self> {
        evm_address(text)
            .map(Self::Evm)
            .or_else(|| Self::parse(text))
    }

    pub fn evm(&self) -> Option<Address> {
        match self {
            Self::Evm(address) => Some(*address),
            Self::Solana(_) => None,
        }
    }

    /// Whether `text` is this address. Hex is compared ignoring case, and base58 exactly.
    pub fn is(&self, text: &str) -> bool {
        match self {
            Self::Evm(address) => evm_address(text) == Some(*address),
            Self::Solana(key) => key == text,
        }
    }

    pub fn is_burn(&self) -> bool {
        match self {
            Self::Evm(address) => is_burn(*address),
            Self::Solana(key) => SOLANA_PROGRAMS.contains(&key.as_str()),
        }
    }
}

impl fmt::Display for Account {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Evm(address) => write!(out, "{address:#x}"),
            Self::Solana(key) => out.write_str(key),
        }
    }
}
