//! `[contracts]`: where the x402 schemes live on Base.

use std::collections::BTreeSet;

use alloy::primitives::Address;
use serde::Deserialize;

use super::require;
use super::values::addresses;

/// Endpoints limit how many contracts one log request may name.
const MOST_CONTRACTS: usize = 64;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Contracts {
    #[serde(deserialize_with = "addresses")]
    pub exact_permit2: Vec<Address>,
    #[serde(deserialize_with = "addresses")]
    pub upto: Vec<Address>,
    #[serde(deserialize_with = "addresses")]
    pub batch_settlement: Vec<Address>,
    #[serde(deserialize_with = "addresses")]
    pub auth_capture: Vec<Address>,
    #[serde(deserialize_with = "addresses")]
    pub collectors: Vec<Address>,
    /// May overlap `collectors`, where an operator of release 0.2.0 would have listed these.
    #[serde(deserialize_with = "addresses")]
    pub allowance_collectors: Vec<Address>,
    #[serde(deserialize_with = "addresses")]
    pub gateway_wallet: Vec<Address>,
    #[serde(deserialize_with = "addresses")]
    pub gateway_minter: Vec<Address>,
}

impl Contracts {
    /// Whether it is one of the contracts that keep channels or escrows.
    pub fn holds_deposits(&self, address: Address) -> bool {
        self.batch_settlement.contains(&address) || self.auth_capture.contains(&address)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let lists = [
            &self.exact_permit2,
            &self.upto,
            &self.batch_settlement,
            &self.auth_capture,
            &self.collectors,
            &self.gateway_wallet,
            &self.gateway_minter,
        ];
        let mut seen = BTreeSet::new();
        for address in lists.into_iter().flatten() {
            let rule = format!("contracts: {address:#x} is listed twice");
            require(seen.insert(address), &rule)?;
        }
        let rule = format!("contracts: there may be {MOST_CONTRACTS} addresses at most");
        require(seen.len() <= MOST_CONTRACTS, &rule)
    }
}
