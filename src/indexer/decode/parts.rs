//! Compares and joins the answers to one request that had to be split by contract.

use super::Decoded;
use crate::chain::BlockRange;
use crate::store::transfer::Position;

impl Decoded {
    /// Where USDC's authorizations in `blocks` lie and, if asked for, its transfers.
    fn usdc_logs(&self, blocks: BlockRange, with_transfers: bool) -> Vec<Position> {
        let mut logs = self.authorizations.clone();
        logs.retain(|at| blocks.contains(at.block()));
        if with_transfers {
            logs.extend(self.transfers_in(blocks).iter().map(|t| t.position));
        }
        logs
    }

    /// Whether it has every USDC log that `other` has in `blocks`, and is from the same fork.
    pub fn repeats(&self, other: &Self, blocks: BlockRange, with_transfers: bool) -> bool {
        let is_on_same_fork = self.blocks.iter().all(|own| {
            let place = (other.blocks).binary_search_by_key(&own.id.number, |b| b.id.number);
            !place.is_ok_and(|place| other.blocks[place].id != own.id)
        });
        let expected = other.usdc_logs(blocks, with_transfers);
        is_on_same_fork && expected.iter().all(|at| self.has_log_at(*at))
    }

    pub(super) fn has_log_at(&self, position: Position) -> bool {
        self.positions.binary_search(&position).is_ok()
    }

    /// Adds the markers that `part` has in `blocks`.
    ///
    /// If `part` has USDC logs that this answer lacks, this answer is short. Markers outside its
    /// own first and last log are then dropped, since they would make it look longer.
    pub fn add_markers_of(&mut self, part: &Self, blocks: BlockRange) {
        let theirs = part.usdc_logs(blocks, true);
        let is_short = !theirs.iter().all(|at| self.has_log_at(*at));
        let (first, last) = (self.positions.first(), self.positions.last());
        let is_within = |at: &Position| first.is_some_and(|first| first < at) && Some(at) < last;
        let mut added = part.markers.clone();
        added.retain(|marker| {
            let at = marker.position;
            blocks.contains(at.block()) && !self.has_log_at(at) && (!is_short || is_within(&at))
        });
        for marker in &added {
            let number = marker.position.block();
            let block = part.blocks.iter().find(|block| block.id.number == number);
            self.blocks.extend(block);
            self.positions.push(marker.position);
        }
        self.markers.append(&mut added);
        self.markers.sort_by_key(|marker| marker.position);
        self.positions.sort();
        self.blocks.sort_by_key(|block| block.id.number);
        self.blocks.dedup_by_key(|block| block.id.number);
    }
}
