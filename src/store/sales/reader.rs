//! The one reader that rules use, for sales and for the money that moves around them.

use alloy::primitives::{B64, B256};

use super::amendments::{self, Amendment, Among, Change};
use super::{Scheme, stage, steps};
use crate::chain::{BlockRange, RangeSet, Units};
use crate::store::contracts::Contract;
use crate::store::marker::Marker;
use crate::store::transfer::{Position, PositionRange};
use crate::store::{AddressId, Result, Snapshot, StoreError, blocks};

/// Which version of the channel and escrow logic a reader uses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edition {
    /// The logic of release 0.2.0. It is frozen, so that its signed reports can be recomputed.
    Demand2,
    Current,
}

impl Edition {
    pub(super) const ALL: [Self; 2] = [Self::Demand2, Self::Current];
}

/// Reads one snapshot under every x402 scheme.
#[derive(Clone, Copy)]
pub struct SalesReader<'s, 'a> {
    pub(super) index: &'s Snapshot<'a>,
    pub(super) edition: Edition,
}

impl<'a> Snapshot<'a> {
    pub fn sales(&self) -> SalesReader<'_, 'a> {
        self.sales_in(Edition::Current)
    }

    pub fn sales_in(&self, edition: Edition) -> SalesReader<'_, 'a> {
        SalesReader {
            index: self,
            edition,
        }
    }

    /// The transaction hash of the transfer at `position`, or of a sale there with no transfer.
    pub fn transaction_at(&self, position: Position) -> Result<B256> {
        (self.transaction_if_stored(position)?).ok_or(StoreError::Damaged)
    }

    pub fn transaction_if_stored(&self, position: Position) -> Result<Option<B256>> {
        Ok(self.transactions_if_stored(&[position])?.pop().flatten())
    }

    /// As [`Self::transaction_if_stored`], for `positions` that ascend.
    pub fn transactions_if_stored(&self, positions: &[Position]) -> Result<Vec<Option<B256>>> {
        let mut found = blocks::transactions_at(self.db, positions)?;
        for (tx, &position) in found.iter_mut().zip(positions) {
            if tx.is_none() {
                *tx = steps::transaction_at(self.db, position)?;
            }
        }
        Ok(found)
    }

    /// The stored blocks of `range` whose scheme logs have not been read yet.
    pub fn unread_schemes(&self, range: BlockRange) -> RangeSet {
        self.schemes_read().gaps_in(range).overlap(self.timed())
    }

    /// The markers of those blocks of `range` that were read only for some addresses.
    pub fn kept_markers(&self, range: BlockRange) -> Result<Vec<Marker>> {
        stage::kept_markers(self.db, range.into())
    }

    /// Whether some channel or escrowed payment was used in `range`, and opened before it.
    pub fn has_older_account(&self, range: BlockRange) -> Result<bool> {
        steps::has_older_account(self.db, range.into())
    }
}

impl SalesReader<'_, '_> {
    /// Which of the schemes' contracts `wallet` is, if any.
    pub fn contract_at(&self, wallet: AddressId) -> Result<Option<Contract>> {
        let contract = self.index.contracts().at(self.index.address_of(wallet)?);
        let is_known = |contract: &Contract| {
            self.edition == Edition::Current || *contract != Contract::AllowanceCollector
        };
        Ok(contract.filter(is_known))
    }

    /// Two installations with the same fingerprint trust the same contracts.
    pub fn contracts_fingerprint(&self) -> B64 {
        match self.edition {
            Edition::Demand2 => self.index.contracts().of_demand_2().fingerprint(),
            Edition::Current => self.index.contracts().fingerprint(),
        }
    }

    pub(super) fn each_amendment(
        &self,
        among: Among,
        within: PositionRange,
        mut visit: impl FnMut(Amendment) -> Result<()>,
    ) -> Result<()> {
        amendments::each(self.index.db, self.edition, among, within, |amendment| {
            self.index.check_interrupt()?;
            visit(amendment)
        })
    }

    /// What is left of a prepaid sale after the refunds before `end`.
    pub(super) fn less_refunds(&self, sale: &Amendment, end: Position) -> Result<Units> {
        let mut left = sale.units;
        if sale.change == Change::Sale(Scheme::AuthCapture) {
            let start = sale.position;
            self.each_amendment(
                Among::RefundsOf(start),
                PositionRange { start, end },
                |refund| {
                    left.0 = left.0.saturating_sub(refund.units.0);
                    Ok(())
                },
            )?;
        }
        Ok(left)
    }
}
