//! Whether a payee takes x402 payments. Gasless swaps and payouts use the same authorized
//! transfers, and only the sender of the transaction tells them apart.

use std::collections::BTreeSet;

use alloy::primitives::{Address, B256, Keccak256};
use foldhash::HashSet;
use serde::Serialize;

use crate::chain::BlockRange;
use crate::config;
use crate::store::{AddressId, Snapshot, StoreError};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Confirmation {
    Confirmed,
    /// There is no evidence yet, and the senders of its transactions have not been fetched.
    Unconfirmed,
    /// Its senders were read, and none is a known facilitator.
    Other,
}

/// Evidence from outside the index that a payee takes x402 payments.
pub struct Confirmations {
    named: BTreeSet<Address>,
    facilitators: BTreeSet<Address>,
}

pub(super) fn has_a_facilitator(senders: &[Address], facilitators: &BTreeSet<Address>) -> bool {
    senders.iter().any(|sender| facilitators.contains(sender))
}

impl Confirmations {
    /// `named` are the payees of listings and reports.
    pub(super) fn new(named: BTreeSet<Address>, settings: &config::VolumeSettings) -> Self {
        Self {
            named,
            facilitators: settings.names().into_keys().collect(),
        }
    }

    /// Payments after `to_block` do not count.
    pub fn of(
        &self,
        index: &Snapshot,
        (wallet, address): (AddressId, Address),
        to_block: u64,
    ) -> Result<Confirmation, StoreError> {
        let senders = index.senders_to(address)?;
        let blocks = BlockRange {
            from: 0,
            to: to_block,
        };
        let is_confirmed = self.named.contains(&address)
            || has_a_facilitator(&senders, &self.facilitators)
            || index
                .sales()
                .sold_under_another_scheme(wallet, blocks.into())?;
        Ok(match (is_confirmed, senders.is_empty()) {
            (true, _) => Confirmation::Confirmed,
            (false, true) => Confirmation::Unconfirmed,
            (false, false) => Confirmation::Other,
        })
    }

    /// Every payee that is [`Confirmation::Other`], and so takes no x402 payments.
    pub(super) fn others(
        &self,
        index: &Snapshot,
        to_block: u64,
    ) -> Result<HashSet<AddressId>, StoreError> {
        let mut others = HashSet::default();
        for address in index.payees_with_a_sender(|sender| !self.facilitators.contains(&sender))? {
            if let Some(wallet) = index.wallet_of(address)?
                && self.of(index, (wallet, address), to_block)? == Confirmation::Other
            {
                others.insert(wallet);
            }
        }
        Ok(others)
    }

    /// It changes whenever some payee's confirmation may have changed without a new block.
    pub(super) fn fingerprint(&self, index: &Snapshot) -> Result<B256, StoreError> {
        let mut hasher = Keccak256::new();
        hasher.update(index.payee_senders_stored()?.to_be_bytes());
        hasher.update(self.named.len().to_be_bytes());
        for address in self.named.iter().chain(&self.facilitators) {
            hasher.update(address);
        }
        Ok(hasher.finalize())
    }
}
