//! Finds logs that an answer has lost, from other logs that never come without them.

use super::Decoded;
use crate::chain::BlockRange;
use crate::store::marker::{Marker, Notice};
use crate::store::transfer::Position;

impl Decoded {
    /// The first block that certainly lacks a transfer. Only for an answer that was asked for
    /// the transfers of every authorization and marker in it.
    pub fn block_with_lost_log(&self) -> Option<u64> {
        // USDC logs the transfer directly after its authorization.
        let is_followed = |authorization: Position| {
            let next = self
                .transfers
                .partition_point(|t| t.position < authorization);
            let transfer = self.transfers.get(next);
            transfer.is_some_and(|t| t.position.just_before() == authorization)
        };
        let unused = self.authorizations.iter().find(|at| !is_followed(**at));
        let mut markers = self.markers.iter();
        let unpaid = markers.find(|m| moves_usdc(m) && !self.has_transfer_beside(m));
        let positions = unused
            .copied()
            .into_iter()
            .chain(unpaid.map(|m| m.position));
        positions.min().map(|position| position.block())
    }

    /// The blocks with a marker that lacks its transfer unless it is about another token.
    pub fn blocks_in_doubt(&self) -> Vec<u64> {
        let is_unexplained = |marker: &&Marker| match marker.payment() {
            Some((payment, _)) => !self.has_log_at(payment),
            None => marker.needs_transfers() && !self.has_transfer_beside(marker),
        };
        let unexplained = self.markers.iter().filter(is_unexplained);
        let mut blocks = Vec::from_iter(unexplained.map(|marker| marker.position.block()));
        blocks.dedup();
        blocks
    }

    fn has_transfer_beside(&self, marker: &Marker) -> bool {
        let block = BlockRange::single(marker.position.block());
        self.transfers_in(block).iter().any(|t| t.tx == marker.tx)
    }
}

/// Whether the marker itself says that USDC changed hands in its transaction.
fn moves_usdc(marker: &Marker) -> bool {
    match marker.notice {
        Notice::PaidOut { units, .. }
        | Notice::Collected { units, .. }
        | Notice::Withdrawn { units, .. } => units.0 > 0,
        _ => false,
    }
}
