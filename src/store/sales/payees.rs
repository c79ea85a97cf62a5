//! Who was paid, for a scan of the whole market.

use std::ops::ControlFlow;

use super::amendments::{Among, Change};
use super::by_wallet::Heading;
use super::{SalesReader, Scheme};
use crate::chain::{BlockRange, Quantity};
use crate::store::snapshot::Shelf;
use crate::store::transfer::{PositionRange, Side};
use crate::store::{AddressId, Direction, Result, WalletSet};

impl SalesReader<'_, '_> {
    /// Every seller, router, fee wallet and scheme contract that got a payment in `blocks`, and
    /// some that were paid only shortly before or after.
    pub fn payees_in(&self, blocks: BlockRange) -> Result<WalletSet> {
        let (index, within) = (self.index, PositionRange::from(blocks));
        let mut payees = index.recipients_on(Shelf::Sales, within)?;
        let mut select = index.db.prepare(
            "SELECT DISTINCT recipient FROM ambiguous_shares WHERE position >= ?1 AND position < ?2
             UNION SELECT recipient FROM amendments INDEXED BY amendments_by_receiver
             WHERE source > 0 AND position >= ?1 AND position < ?2",
        )?;
        let revisable = select.query_map((within.start, within.end), |row| row.get(0))?;
        payees.add_all(revisable.collect::<rusqlite::Result<_>>()?);
        Ok(payees)
    }

    /// Like [`Self::payees_in`], plus every other recipient of a transfer. For blocks whose sales
    /// are not computed yet, and for older rules that define a payment differently.
    pub fn recipients_in(&self, blocks: BlockRange) -> Result<WalletSet> {
        let mut recipients = self.index.recipients_on(Shelf::Transfers, blocks.into())?;
        recipients.add_all(self.payees_in(blocks)?);
        Ok(recipients)
    }

    /// Whether `seller` has a sale under any scheme but a plain EIP-3009 authorization.
    pub fn sold_under_another_scheme(
        &self,
        seller: AddressId,
        within: PositionRange,
    ) -> Result<bool> {
        let mut is_found = false;
        self.index
            .each_group(Shelf::Sales, seller, Side::Paid, within, |group| {
                let heading = Heading::of(group.label);
                is_found =
                    matches!(heading, Ok(Heading::Sales(how)) if how.scheme != Scheme::Exact);
                match is_found {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            })?;
        if !is_found {
            let prepaid = Among::AccountsOf(seller, Direction::Received);
            self.each_amendment(prepaid, within, |amendment| {
                is_found |= matches!(amendment.change, Change::Sale(_));
                Ok(())
            })?;
        }
        Ok(is_found)
    }

    /// Visits every wallet whose flows have something in `blocks`. One may come more than once.
    pub fn each_party_in(
        &self,
        blocks: BlockRange,
        mut visit: impl FnMut(AddressId),
    ) -> Result<()> {
        let mut visit_both = |from, to| {
            visit(from);
            visit(to);
            Ok(())
        };
        (self.index).each_transfer(blocks, None, |it, _| visit_both(it.from, it.to))?;
        self.each_amendment(Among::All, blocks.into(), |it| visit_both(it.from, it.to))
    }

    /// Whether `wallet` got or sent any money in the stored blocks after `block`.
    pub fn was_active_after(&self, wallet: AddressId, block: u64) -> Result<bool> {
        let newest = self.index.timed().newest().unwrap_or(Quantity::LARGEST);
        let Some(later) = BlockRange::new(block + 1, newest) else {
            return Ok(false);
        };
        let mut is_active = false;
        for way in Direction::BOTH {
            self.each_flow(wallet, way, later.into(), &[], |flow| {
                is_active |= flow.kind.is_real();
                ControlFlow::Continue(())
            })?;
        }
        Ok(is_active)
    }
}
