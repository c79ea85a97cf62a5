//! Reads for exports: whole transfers in chain order, a row at a time.

use std::collections::BTreeSet;

use super::{AddressId, Direction, Kind, Result, Snapshot, StoreError, blocks, flow};
use crate::chain::BlockRange;
use crate::store::transfer::Transfer;

impl Snapshot<'_> {
    /// How many addresses the index knows.
    pub fn wallets(&self) -> Result<u64> {
        let sql = "SELECT count(*) FROM addresses";
        Ok(self.db.query_row(sql, [], |row| row.get(0))?)
    }

    /// Visits the transfers of `range`, or only those from or to `party`.
    pub fn each_transfer<E: From<StoreError>>(
        &self,
        range: BlockRange,
        party: Option<AddressId>,
        mut visit: impl FnMut(&Transfer<AddressId>, Kind) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let wanted = party.map(|party| self.blocks_of(party, range));
        let wanted = wanted.transpose()?;
        let first_wanted_from = |block: u64| match &wanted {
            Some(wanted) => wanted.range(block..).next().copied(),
            None => (block <= range.to).then_some(block),
        };
        let mut next = range.from;
        while let Some(start) = first_wanted_from(next) {
            let row = blocks::row_from(self.db, start)?;
            let Some(last) = row.last() else { break };
            next = last.id.number + 1;
            for block in row.iter().filter(|block| range.contains(block.id.number)) {
                let kinds = flow::classify(&block.transfers);
                for (transfer, (kind, _)) in block.transfers.iter().zip(kinds) {
                    if party.is_none_or(|party| [transfer.from, transfer.to].contains(&party)) {
                        visit(transfer, kind)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn blocks_of(&self, wallet: AddressId, range: BlockRange) -> Result<BTreeSet<u64>> {
        let mut blocks = BTreeSet::new();
        for way in Direction::BOTH {
            let mut flows = self.raw_flows(&[wallet], way, range.into())?;
            while flows.advance()?.is_some() {
                flows.each_event(|event| {
                    blocks.insert(event.position.block());
                })?;
            }
        }
        Ok(blocks)
    }
}
