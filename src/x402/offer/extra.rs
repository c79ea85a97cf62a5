//! The fields that a client needs in `extra` to sign, for each scheme and network family.
//!
//! EVM and Solana follow `@x402/evm` 2.29 and `@x402/svm` 2.27, and a test compares them with those
//! packages. The other families follow the source of their official clients.

use std::fmt;

use alloy::primitives::Address;
use serde_json::Value;

use super::Fault;
use crate::config::Contracts;
use crate::x402::Entry;
use crate::x402::network::{self, Family, evm_address};

const TOKEN_PROGRAMS: [&str; 2] = [
    "TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA",
    "TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb",
];
const MAX_MEMO_BYTES: usize = 256;

/// What a member of `extra` must be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Text,
    Is(bool),
    /// A whole number in this range.
    Number(u64, u64),
    EvmAddress,
    /// An address that the client encodes without first normalising its letter case.
    StrictEvmAddress,
    SolanaAddress,
    Escrow,
    TokenProgram,
    Memo,
}

#[derive(Clone, Copy)]
pub enum ExtraField {
    Required(&'static str, Shape),
    Optional(&'static str, Shape),
}

use ExtraField::{Optional, Required};

const UINT16: Shape = Shape::Number(0, (1 << 16) - 1);
const UINT32: Shape = Shape::Number(0, (1 << 32) - 1);
const UINT40: Shape = Shape::Number(0, (1 << 40) - 1);
const UINT48: Shape = Shape::Number(0, (1 << 48) - 1);

/// The fields that this entry needs, or `None` if the official client does not support its scheme
/// on its network.
pub fn needs(entry: &Entry) -> Option<&'static [ExtraField]> {
    if entry.is_v1() && entry.scheme() != "exact" {
        return None;
    }
    Some(match (entry.family(), entry.scheme()) {
        (Family::Evm, "upto") => &[Required("facilitatorAddress", Shape::EvmAddress)],
        (Family::Evm, "batch-settlement") => &[
            Required("receiverAuthorizer", Shape::EvmAddress),
            Optional("withdrawDelay", UINT40),
        ],
        (Family::Evm, "auth-capture") => &[
            Required("captureAuthorizer", Shape::StrictEvmAddress),
            Required("feeRecipient", Shape::StrictEvmAddress),
            Required("captureDeadline", UINT48),
            Required("refundDeadline", UINT48),
            Required("minFeeBps", UINT16),
            Required("maxFeeBps", UINT16),
            Optional("authCaptureEscrow", Shape::Escrow),
        ],
        (Family::Solana, "exact") => &[
            Required("feePayer", Shape::SolanaAddress),
            Optional("memo", Shape::Memo),
        ],
        (Family::Solana, "upto") => &[
            Required("feePayer", Shape::SolanaAddress),
            Required("receiverAuthorizer", Shape::SolanaAddress),
            Required("withdrawDelay", Shape::Number(1, (1 << 32) - 1)),
            Optional("tokenProgram", Shape::TokenProgram),
            Optional("memo", Shape::Memo),
        ],
        (Family::Stellar | Family::Ton, "exact") => {
            &[Required("areFeesSponsored", Shape::Is(true))]
        }
        (Family::Hedera | Family::Concordium, "exact") => &[Required("feePayer", Shape::Text)],
        (Family::Xrpl, "exact") if entry.asset() == "XRP" => &[
            Required("areFeesSponsored", Shape::Is(false)),
            Optional("destinationTag", UINT32),
        ],
        (Family::Xrpl, "exact") => &[
            Required("areFeesSponsored", Shape::Is(false)),
            Required("issuer", Shape::Text),
            Optional("destinationTag", UINT32),
        ],
        (Family::Evm | Family::Other, "exact") => &[],
        _ => return None,
    })
}

impl ExtraField {
    pub fn fault(self, extra: &Value, contracts: &Contracts) -> Option<Fault> {
        let (Required(name, shape) | Optional(name, shape)) = self;
        let value = &extra[name];
        match self {
            _ if shape.fits(value, contracts) => None,
            Optional(..) if value.is_null() || value == "" => None,
            _ if value.is_null() => Some(Fault::ExtraMissing(name, shape)),
            _ => Some(Fault::ExtraMalformed(name, shape)),
        }
    }
}

impl Shape {
    pub(super) fn fits(self, value: &Value, contracts: &Contracts) -> bool {
        let text = value.as_str().unwrap_or_default();
        let is_tidy = |address: &Address| {
            text == text.to_ascii_lowercase() || text == address.to_checksum(None)
        };
        match self {
            Self::Text => !text.is_empty(),
            Self::Is(expected) => *value == expected,
            Self::Number(least, most) => value.as_f64().is_some_and(|number| {
                number.fract() == 0.0 && (least as f64..=most as f64).contains(&number)
            }),
            Self::EvmAddress => evm_address(text).is_some_and(|address| !address.is_zero()),
            Self::StrictEvmAddress => evm_address(text).as_ref().is_some_and(is_tidy),
            Self::SolanaAddress => network::is_solana_address(text),
            Self::Escrow => evm_address(text)
                .filter(is_tidy)
                .is_some_and(|address| contracts.auth_capture.contains(&address)),
            Self::TokenProgram => TOKEN_PROGRAMS.contains(&text),
            Self::Memo => text.len() <= MAX_MEMO_BYTES,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let text: &str = match self {
            Self::Text => "a string",
            Self::Is(expected) => &expected.to_string(),
            Self::Number(least, most) => &format!("a whole number from {least} to {most}"),
            Self::EvmAddress => "an EVM address other than zero",
            Self::StrictEvmAddress => "an EVM address in lowercase or with its checksum",
            Self::SolanaAddress => "a Solana address",
            Self::Escrow => "the address of a Commerce Payments escrow",
            Self::TokenProgram => "the address of a Solana token program",
            Self::Memo => &format!("a string of at most {MAX_MEMO_BYTES} bytes"),
        };
        out.write_str(text)
    }
}
