//! The ways in which x402 settles a payment.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How a sale was settled.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Scheme {
    /// By an EIP-3009 authorization.
    Exact,
    ExactPermit2,
    Upto,
    BatchSettlement,
    AuthCapture,
}

impl Scheme {
    /// The index stores a scheme as its position in this array, so the order must not change.
    pub const ALL: [Self; 5] = [
        Self::Exact,
        Self::ExactPermit2,
        Self::Upto,
        Self::BatchSettlement,
        Self::AuthCapture,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::ExactPermit2 => "exact-permit2",
            Self::Upto => "upto",
            Self::BatchSettlement => "batch-settlement",
            Self::AuthCapture => "auth-capture",
        }
    }

    /// Whether the money waits in a contract between the buyer's deposit and the sale.
    pub fn is_prepaid(self) -> bool {
        matches!(self, Self::BatchSettlement | Self::AuthCapture)
    }

    pub(super) fn stored_as(code: u64) -> super::Result<Self> {
        let scheme = Self::ALL.get(code as usize).copied();
        scheme.ok_or(super::StoreError::Damaged)
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.name())
    }
}
