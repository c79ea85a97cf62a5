//! Judges many sellers over one period, and shares between them what it reads.

use super::provenance::Memo;
use super::{Demand, Detail, Judgement, Period, Rules, compute_with};
use crate::chain::BlockRange;
use crate::payers::{Context, Query, QueryError};

#[derive(Default)]
pub struct Pass {
    /// The blocks that `memo` is about. A backfill or pruning can move them between snapshots.
    history: Option<BlockRange>,
    memo: Memo,
}

impl Pass {
    /// Since `demand/2`, the demand lists no buyers and counts no look-alikes. There is no judgement
    /// of a seller that is past the budget.
    pub fn judge(
        &mut self,
        context: &Context,
        query: &Query,
        period: &Period,
    ) -> Result<(Demand, Option<Judgement>), QueryError> {
        let history = period.history_blocks();
        if self.history.replace(history) != Some(history) {
            self.memo = Memo::default();
        }
        let read = [context.index.coverage(), context.index.schemes_read()];
        let is_whole = read.iter().all(|read| read.gaps_in(history).blocks() == 0);
        let detail = match query.rules {
            Rules::V1 => Detail::Whole,
            Rules::V2 | Rules::V3 => Detail::Figures(is_whole.then_some(&self.memo)),
        };
        let (demand, buyers) = compute_with(context, query, period.clone(), detail)?;
        let judgement = buyers.map(|buyers| Judgement::of(&demand, &buyers));
        Ok((demand, judgement))
    }
}
