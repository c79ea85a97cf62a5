//! Judges many sellers, and shares between them what it reads about their buyers and funders.
//!
//! A pass can go on from one scan of the market to the next. The history has then moved by some
//! blocks, and only the wallets that were active in those are read again.

use super::provenance::Memo;
use super::{Demand, Detail, Judgement, Period, Rules, compute_with};
use crate::chain::{BlockRange, RangeSet};
use crate::payers::{Context, Query, QueryError};
use crate::store::transfer::PositionRange;
use crate::store::{Snapshot, StoreError};

/// About an hour of Base. If the history moves by more blocks, clearing the cache is quicker.
const LONGEST_MOVE: u64 = 20_000;

#[derive(Default)]
pub struct Pass {
    /// The rules, blocks and index version for which `memo` is valid. `None` while it is empty.
    scope: Option<MemoScope>,
    memo: Memo,
    /// The blocks whose scheme logs had been read when `scope` was set.
    schemes_read: RangeSet,
}

#[derive(Clone, Copy, PartialEq)]
struct MemoScope {
    rules: Rules,
    history: BlockRange,
    window: PositionRange,
    index_version: u64,
}

impl Pass {
    /// Except under `demand/1`, the demand has no buyer rows and no look-alikes. The judgement is
    /// `None` if the seller exceeds the budget.
    pub fn judge(
        &mut self,
        context: &Context,
        query: &Query,
        period: &Period,
    ) -> Result<(Demand, Option<Judgement>), QueryError> {
        let (index, history) = (context.index, period.history_blocks());
        let detail = match query.rules {
            Rules::V1 => Detail::Whole,
            _ if !is_read(index, history) => Detail::Figures(None),
            rules => {
                let scope = MemoScope {
                    rules,
                    history,
                    window: period.window.positions(),
                    index_version: index.version(),
                };
                self.move_to(index, scope)?;
                Detail::Figures(Some(&self.memo))
            }
        };
        let (demand, buyers) = compute_with(context, query, period.clone(), detail)?;
        let judgement = buyers.map(|buyers| Judgement::of(&demand, &buyers));
        Ok((demand, judgement))
    }

    fn move_to(&mut self, index: &Snapshot, new: MemoScope) -> Result<(), StoreError> {
        // If a read fails half way, the next call finds no scope and starts over.
        match self.scope.take() {
            Some(old) if old == new => {}
            Some(old) if !self.was_backfilled(index, old) && old.can_move_to(index, new)? => {
                for blocks in moved_blocks(old.history, new.history) {
                    let sales = new.rules.sales(index);
                    sales.each_party_in(blocks, |wallet| self.memo.forget(wallet))?;
                }
                if (old.window, old.history) != (new.window, new.history) {
                    self.memo.forget_the_window();
                }
            }
            _ => self.memo = Memo::default(),
        }
        self.scope = Some(new);
        self.schemes_read.clone_from(index.schemes_read());
        Ok(())
    }

    /// Older logs can change later sales: a channel's opening tells whose its claims are.
    fn was_backfilled(&self, index: &Snapshot, old: MemoScope) -> bool {
        let newly_read = index.schemes_read().without(&self.schemes_read);
        newly_read
            .oldest()
            .is_some_and(|block| block <= old.history.to)
    }
}

impl MemoScope {
    /// Whether the cache can be updated in place: the shared blocks are unchanged, and the blocks
    /// that entered or left the history are few and still stored.
    fn can_move_to(self, index: &Snapshot, new: Self) -> Result<bool, StoreError> {
        let is_short = |blocks: BlockRange| blocks.blocks() <= LONGEST_MOVE;
        let mut moved = moved_blocks(self.history, new.history);
        Ok(self.rules == new.rules
            && self.index_version <= new.index_version
            && moved.all(|blocks| is_short(blocks) && is_read(index, blocks))
            && !index.was_replaced_since(self.index_version, self.history.to)?)
    }
}

/// The blocks that are in only one of the two ranges.
fn moved_blocks(old: BlockRange, new: BlockRange) -> impl Iterator<Item = BlockRange> {
    old.without(new).chain(new.without(old))
}

/// Whether both the transfers and the schemes' logs of these blocks are all stored.
fn is_read(index: &Snapshot, blocks: BlockRange) -> bool {
    let read = [index.coverage(), index.schemes_read()];
    read.iter().all(|read| read.gaps_in(blocks).blocks() == 0)
}
