//! Picks the history and the end block that give the most complete answer about some addresses.
//!
//! In full scope, an answer normally uses only the blocks that were read for every address. If a
//! subject's older transfers were fetched with an address filter, it uses that longer history. The
//! answer ends at the newest block up to which nothing that it needs is missing.

use super::needs::{Asked, Listing, Needs};
use super::window;
use super::{Context, Query, QueryError};
use crate::chain::BlockRange;
use crate::store::transfer::Side;

/// How many earlier end blocks are tried when an answer lacks only recent transfers.
const EARLIER_ENDS: usize = 3;

pub(super) struct Attempt<T> {
    pub answer: Result<T, QueryError>,
    first_missing: Option<u64>,
    is_short: bool,
    /// The last end block at which the indexer found this answer complete.
    whole_to: Option<u64>,
    is_being_read: bool,
}

impl<T> Attempt<T> {
    /// Whether the answer needs transfers that an address-filtered fetch could supply.
    pub fn lacks_transfers(&self) -> bool {
        self.first_missing.is_some()
    }

    pub fn is_whole(&self) -> bool {
        self.answer.is_ok() && !self.lacks_transfers() && !self.is_short
    }
}

pub(super) struct Answering<'a, F> {
    pub context: &'a Context<'a>,
    pub query: &'a Query,
    pub listing: Listing,
    pub compute: F,
}

impl<T, F: Fn(&Context) -> Result<T, QueryError>> Answering<'_, F> {
    pub fn best(&self) -> Result<Attempt<T>, QueryError> {
        let index = self.context.index;
        if !index.has_filtered_blocks() {
            return self.attempt(None);
        }
        let is_full_scope = index.hide_filtered_blocks(false);
        let best = match is_full_scope {
            true => self.best_in_full_scope(),
            false => self.at_newest_whole_block(),
        };
        index.hide_filtered_blocks(is_full_scope);
        best
    }

    fn best_in_full_scope(&self) -> Result<Attempt<T>, QueryError> {
        let index = self.context.index;
        let mut was_read_by_filter = index.coverage().blocks() == 0;
        for &subject in &self.query.subjects {
            was_read_by_filter |= index.was_read_by_filter(subject)?;
        }
        let long = was_read_by_filter.then(|| self.at_newest_whole_block());
        let long = match long.transpose()? {
            Some(long) if long.answer.is_ok() && !long.lacks_transfers() => return Ok(long),
            long => long,
        };
        let is_short_one_older = index.coverage().newest() < index.timed().newest();
        let has_all_inflows =
            long.as_ref().is_some_and(|long| long.is_being_read) && self.has_all_inflows()?;
        index.hide_filtered_blocks(true);
        let short = self.attempt(None)?;
        let prefers_long = match short.is_whole() {
            // The shorter history could hide what an earlier answer has shown of this seller.
            true => has_all_inflows,
            false => short.answer.is_err() || is_short_one_older,
        };
        Ok(long.filter(|_| prefers_long).unwrap_or(short))
    }

    /// Whether the subjects' incoming transfers have all been read in the recent stored blocks.
    fn has_all_inflows(&self) -> Result<bool, QueryError> {
        let index = self.context.index;
        let (Some(stored), Some(newest)) = (index.timed().ranges().last(), index.timed().newest())
        else {
            return Ok(false);
        };
        // No answer needs the oldest blocks of a long index, so only its newer half is checked.
        let recent = BlockRange {
            from: stored.from.midpoint(newest),
            to: newest,
        };
        for &subject in &self.query.subjects {
            if index.unread(subject, Side::Paid, recent)?.blocks() > 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The answer at a recent block where it is complete, or else the partial one at the newest
    /// block.
    fn at_newest_whole_block(&self) -> Result<Attempt<T>, QueryError> {
        let newest = self.attempt(None)?;
        let (mut first_missing, mut whole_to) = (newest.first_missing, newest.whole_to);
        for _ in 0..EARLIER_ENDS {
            let Some(missing) = first_missing.filter(|_| self.query.to_block.is_none()) else {
                break;
            };
            // A new buyer's history is all unread, so the answer is complete only before it paid.
            let end = match self.recent_end(missing.checked_sub(1))? {
                Some(end) => Some(end),
                None => self.recent_end(whole_to.take())?,
            };
            if end.is_none() {
                break;
            }
            let earlier = self.attempt(end)?;
            if earlier.is_whole() {
                return Ok(earlier);
            }
            first_missing = earlier.first_missing.or(Some(0));
        }
        Ok(newest)
    }

    /// The newest block up to `block` whose hash is stored, unless an answer there would be stale.
    fn recent_end(&self, block: Option<u64>) -> Result<Option<u64>, QueryError> {
        let context = self.context;
        let stored = block.map(|block| context.index.last_hash_up_to(block));
        let Some(end) = stored.transpose()?.flatten() else {
            return Ok(None);
        };
        let is_stale = context.is_too_old(window::moment(context, end.number)?.time);
        Ok((!is_stale).then_some(end.number))
    }

    fn attempt(&self, end_block: Option<u64>) -> Result<Attempt<T>, QueryError> {
        let asked = Asked {
            subjects: self.query.subjects.clone(),
            listing: self.listing,
        };
        let context = Context {
            needs: Needs {
                end_block,
                asked: Some(asked),
                ..Needs::default()
            },
            ..*self.context
        };
        let answer = (self.compute)(&context);
        context.lacks_transfers()?;
        let first_missing = context.needs.first_missing.get();
        let progress = first_missing
            .map(|_| context.question_progress())
            .transpose()?;
        let progress = progress.flatten().filter(|question| !question.is_too_large);
        Ok(Attempt {
            answer,
            first_missing,
            is_short: context.needs.is_short.get(),
            whole_to: progress.and_then(|question| question.whole_to),
            is_being_read: progress.is_some(),
        })
    }
}
