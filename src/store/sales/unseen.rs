//! Money that changed hands under a scheme, between parties that the index cannot show.

use alloy::primitives::Address;

use super::amendments::{Among, Change};
use super::{SalesReader, Scheme};
use crate::chain::Units;
use crate::store::transfer::{Position, PositionRange};
use crate::store::{AddressId, Direction, Result};

/// Revenue whose buyers the index cannot show.
#[derive(Clone, Copy, Default)]
pub struct NotVisible {
    /// Withdrawn from Circle Gateway.
    pub gateway: Units,
    /// From channels and escrows that were funded before the index starts.
    pub older_deposits: Units,
}

impl SalesReader<'_, '_> {
    /// Sums the part of `history` from `since` on. Earlier history is read so that a payout counts
    /// only as far as it exceeds the known claims before it.
    pub fn not_visible(
        &self,
        sellers: &[AddressId],
        history: PositionRange,
        since: Position,
    ) -> Result<NotVisible> {
        const BATCH: Scheme = Scheme::BatchSettlement;
        let mut found = NotVisible::default();
        for &seller in sellers {
            let mut claimed = Units(0);
            self.each_amendment(
                Among::Party(seller, Direction::Received),
                history,
                |amendment| {
                    let (sum, units) = match amendment.change {
                        Change::Sale(BATCH) | Change::Moved(BATCH) => {
                            claimed += amendment.units;
                            return Ok(());
                        }
                        Change::OlderBalance => {
                            claimed += amendment.units;
                            (&mut found.older_deposits, amendment.units)
                        }
                        Change::PaidOut => {
                            let known = std::mem::take(&mut claimed);
                            let rest = Units(amendment.units.0.saturating_sub(known.0));
                            (&mut found.older_deposits, rest)
                        }
                        Change::UnknownPayer => (&mut found.older_deposits, amendment.units),
                        Change::Gateway => (&mut found.gateway, amendment.units),
                        _ => return Ok(()),
                    };
                    if amendment.position >= since && units.is_real() {
                        *sum += units;
                    }
                    Ok(())
                },
            )?;
        }
        Ok(found)
    }

    /// What was claimed on channels whose parties are unknown. Any address may have sold it.
    pub fn unattributed_claims(&self, within: PositionRange) -> Result<Units> {
        let Some(nobody) = self.index.wallet_of(Address::ZERO)? else {
            return Ok(Units(0));
        };
        let among = Among::AccountsOf(nobody, Direction::Sent);
        self.sum_of(among, within, &[Change::UnknownChannel])
    }

    /// All claims and captures that are not counted as sales, for want of a buyer or a seller.
    pub fn unseen_sales(&self, within: PositionRange) -> Result<Units> {
        let unseen = [
            Change::UnknownChannel,
            Change::OlderBalance,
            Change::UnknownPayer,
        ];
        self.sum_of(Among::Accounts, within, &unseen)
    }

    /// An upper bound on `buyer`'s known but uncounted purchases: claims on its balance from before
    /// the index, and claims on unknown channels up to what it has deposited into such channels.
    pub fn unseen_purchases(&self, buyer: AddressId, within: PositionRange) -> Result<Units> {
        let among = Among::AccountsOf(buyer, Direction::Sent);
        let ever = PositionRange {
            start: Position::default(),
            ..within
        };
        let unknown = match self.sum_of(among, ever, &[Change::UnknownDeposit])? {
            Units(0) => Units(0),
            deposited => deposited.min(self.unattributed_claims(within)?),
        };
        Ok(unknown + self.sum_of(among, within, &[Change::OlderBalance])?)
    }

    fn sum_of(&self, among: Among, within: PositionRange, wanted: &[Change]) -> Result<Units> {
        let mut sum = Units(0);
        self.each_amendment(among, within, |amendment| {
            if wanted.contains(&amendment.change) && amendment.units.is_real() {
                sum += amendment.units;
            }
            Ok(())
        })?;
        Ok(sum)
    }
}
