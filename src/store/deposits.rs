//! What a wallet paid into payment channels.

use std::ops::ControlFlow;

use super::contracts::Contract;
use super::transfer::PositionRange;
use super::{AddressId, Direction, Result, Snapshot};
use crate::chain::Units;

impl Snapshot<'_> {
    /// Its own transfers to a channel contract, directly or through a collector.
    pub fn channel_deposits(&self, payer: AddressId, within: PositionRange) -> Result<Units> {
        let channels = self.wallets_of_contracts(|kind| kind == Contract::BatchSettlement)?;
        let collectors = self.wallets_of_contracts(|kind| kind == Contract::Collector)?;
        let mut deposited = Units(0);
        let mut flows = self.raw_flows(&[payer], Direction::Sent, within)?;
        while let Some(flow) = flows.advance()? {
            let is_deposit = channels.contains(&flow.peer)
                || (collectors.contains(&flow.peer) && self.pays(flow.peer, &channels, within)?);
            if is_deposit && flow.kind.is_real() {
                deposited += flow.totals.units;
            }
        }
        Ok(deposited)
    }

    fn wallets_of_contracts(&self, counts: fn(Contract) -> bool) -> Result<Vec<AddressId>> {
        let wallets = self.contracts().those(counts).map(|at| self.wallet_of(at));
        wallets.filter_map(Result::transpose).collect()
    }

    /// Whether `sender` paid one of `any`. This tells a channel's collector from an escrow's, since
    /// the settings list both together.
    fn pays(&self, sender: AddressId, any: &[AddressId], within: PositionRange) -> Result<bool> {
        let mut found = false;
        self.each_raw_recipient(sender, within, |recipient, kind| {
            found |= kind.is_real() && any.contains(&recipient);
            match found {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        })?;
        Ok(found)
    }
}
