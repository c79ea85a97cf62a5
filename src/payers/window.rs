//! The blocks that an answer is about, and which of them were not read.

use alloy::primitives::Address;
use serde::Serialize;
use utoipa::ToSchema;

use super::number::Number;
use super::{Context, Figure, Prospect, Query, QueryError};
use crate::chain::clock::{self, Run};
use crate::chain::{BlockRange, RangeSet, Units};
use crate::indexer::timeline::{self, Moment};
use crate::store::transfer::{Position, PositionRange, Side};
use crate::store::{Snapshot, StoreError};
use crate::util::time::DAY;
use crate::util::words::count;

/// `ok` only if every block of the window was read, and its end is recent or was pinned.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Completeness {
    Ok,
    Partial,
}

impl Completeness {
    /// `Ok`, unless there is a reason why not.
    pub fn unless(reason: &Option<String>) -> Self {
        match reason {
            None => Self::Ok,
            Some(_) => Self::Partial,
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Window {
    /// An estimate if the window starts in blocks that were not read.
    pub from_block: u64,
    pub to_block: u64,
    /// `null` if the block was pinned and has no transfer, since then its hash is not kept.
    #[schema(value_type = Option<String>)]
    pub to_block_hash: Option<alloy::primitives::B256>,
    pub blocks: u64,
    pub seconds: u64,
    pub approx_hours: Number,
    /// The share of its blocks that were read: 1 only if all were.
    pub coverage: Number,
    pub gaps: Vec<BlockRange>,
    /// The number of gaps.
    pub failed_chunks: usize,
    /// How far the time of `to_block` is behind now.
    pub lag_seconds: u64,
    pub rpc: &'static str,
    #[serde(skip)]
    pub is_stale: bool,
    /// Nothing before this block is counted.
    #[serde(skip)]
    counted_from: u64,
    /// What will become of its unread blocks and transfers, if it has any.
    #[serde(skip)]
    pub prospect: Option<Prospect>,
    /// Some payer's or funder's transfers that a rule needs are not read yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub lacks_others: bool,
    /// Stored blocks that the answer rests on, and whose x402 scheme logs are not read yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub scheme_gaps: Vec<BlockRange>,
    /// Set if the figures leave out claims or captures whose buyer or seller the index cannot show.
    #[serde(skip)]
    pub unseen: Option<Units>,
}

#[derive(Clone, Copy)]
pub struct End {
    pub at: Moment,
    pub is_stale: bool,
    read_from: u64,
}

/// The block that a window ends at: the one that the caller pinned, or the newest.
pub fn end(context: &Context, query: &Query) -> Result<End, QueryError> {
    let newest = context.needs.end_block.or(context.index.timed().newest());
    let Some(block) = query.to_block.or(newest) else {
        let detail = match context.index.is_being_filled() {
            true => "the index is empty: the indexer is running, but has read no block yet",
            false => {
                "the index is empty; run `coldread sync` or `coldread serve` first, or for one seller `coldread demand ADDRESS --fetch`"
            }
        };
        return Err(QueryError::NotReady(detail.into()));
    };
    let at = moment(context, block)?;
    let lags = context.is_too_old(at.time);
    Ok(End {
        at,
        is_stale: query.pins.is_stale || (lags && query.to_block.is_none()),
        read_from: query.pins.read_from.min(block),
    })
}

pub fn moment(context: &Context, block: u64) -> Result<Moment, QueryError> {
    let times = context.index.times(BlockRange::single(block))?;
    let unread = || QueryError::NotReady(format!("to_block {block} has not been read"));
    let time = clock::time_of(&times, block).ok_or_else(unread)?;
    Ok(Moment { block, time })
}

/// The time of a stored transfer or sale.
pub fn time_at(index: &Snapshot, position: Position) -> Result<u64, StoreError> {
    let times = index.times(BlockRange::single(position.block()))?;
    clock::time_of(&times, position.block()).ok_or(StoreError::Damaged)
}

/// The first block of the `seconds` that end at `end`.
pub fn first_block(context: &Context, end: Moment, seconds: u64) -> Result<u64, StoreError> {
    let block = match end.time.checked_sub(seconds) {
        Some(time) => timeline::first_block_after(context.index, time, end)?.block(),
        None => context.index.first_block()?,
    };
    Ok(block.min(end.block))
}

/// Whether two payments in a window of `seconds` can be more than a day apart.
pub fn can_show_a_return(seconds: u64) -> bool {
    seconds > DAY + 1
}

/// The sentence that explains claims which an answer cannot attribute.
pub fn unseen_claims(units: Units) -> String {
    format!(
        "{} USDC claimed from channels or escrows that were funded before the index starts is \
         unseen, since its buyer or seller cannot be read",
        count(units)
    )
}

impl Window {
    /// With no subjects, a block counts as read only if it was read for every address.
    pub fn read(
        context: &Context,
        subjects: &[Address],
        end: End,
        seconds: u64,
    ) -> Result<Self, QueryError> {
        Self::with_gaps(context, end, seconds, |range| match subjects {
            [] => Ok(context.index.coverage().gaps_in(range)),
            _ => unread_of(context, subjects, range),
        })
    }

    /// As [`Self::read`], but with no subject only the blocks' times must be known.
    pub fn read_for(
        context: &Context,
        subjects: &[Address],
        end: End,
        seconds: u64,
    ) -> Result<Self, QueryError> {
        Self::with_gaps(context, end, seconds, |range| {
            unread_of(context, subjects, range)
        })
    }

    /// Rebuilds the window of an earlier result, with the `gaps` that it had at the time.
    pub fn as_it_was_read(
        context: &Context,
        end: End,
        seconds: u64,
        gaps: RangeSet,
    ) -> Result<Self, QueryError> {
        Self::with_gaps(context, end, seconds, |range| {
            Ok(gaps.overlap(&RangeSet::from_iter([range])))
        })
    }

    /// For blocks that the index may no longer hold.
    pub fn of_blocks(range: BlockRange, gaps: RangeSet, seconds: u64, lag_seconds: u64) -> Self {
        Self {
            from_block: range.from,
            to_block: range.to,
            to_block_hash: None,
            blocks: range.blocks(),
            seconds,
            approx_hours: Number::rounded(seconds, 3600, 1),
            coverage: Number::share(range.blocks() - gaps.blocks(), range.blocks()),
            failed_chunks: gaps.ranges().len(),
            gaps: gaps.ranges().to_vec(),
            lag_seconds,
            rpc: "local",
            is_stale: false,
            counted_from: range.from,
            lacks_others: false,
            prospect: None,
            scheme_gaps: Vec::new(),
            unseen: None,
        }
    }

    fn with_gaps(
        context: &Context,
        end: End,
        seconds: u64,
        gaps_in: impl FnOnce(BlockRange) -> Result<RangeSet, StoreError>,
    ) -> Result<Self, QueryError> {
        let range = BlockRange {
            from: first_block(context, end.at, seconds)?,
            to: end.at.block,
        };
        let mut gaps = gaps_in(range)?;
        if end.read_from > range.from {
            gaps.insert(BlockRange {
                from: range.from,
                to: end.read_from - 1,
            });
        }
        let end_hash = context.index.last_hash_up_to(range.to)?;
        let lag_seconds = context.now.saturating_sub(end.at.time);
        let mut window = Self {
            to_block_hash: end_hash
                .filter(|id| id.number == range.to)
                .map(|id| id.hash),
            is_stale: end.is_stale,
            counted_from: range.from.max(end.read_from),
            ..Self::of_blocks(range, gaps, seconds, lag_seconds)
        };
        if !window.gaps.is_empty() || window.is_stale {
            context.needs.is_short.set(true);
            window.add_prospect(context)?;
        }
        Ok(window)
    }

    pub(super) fn add_prospect(&mut self, context: &Context) -> Result<(), StoreError> {
        let prospect = context.prospect(self.gaps.first().map(|gap| gap.from))?;
        let is_only_stale = self.gaps.is_empty() && !self.lacks_others;
        self.prospect = (!is_only_stale || prospect == Prospect::NoIndexer).then_some(prospect);
        Ok(())
    }

    /// Records that the answer needs the scheme logs of `blocks`, so that unread ones make it
    /// partial.
    pub fn require_schemes(&mut self, index: &Snapshot, blocks: BlockRange) {
        self.scheme_gaps = index.unread_schemes(blocks).ranges().to_vec();
    }

    /// Records that the figures may be short by `units`, which makes them lower bounds.
    pub fn add_unseen(&mut self, units: Units) {
        if units > Units(0) {
            self.unseen = Some(self.unseen.unwrap_or_default() + units);
        }
    }

    /// Counts these blocks as unread too.
    pub fn add_gaps(&mut self, more: &RangeSet) {
        let gaps = RangeSet::from_iter(self.gaps.iter().chain(more.ranges()).copied());
        self.coverage = Number::share(self.blocks.saturating_sub(gaps.blocks()), self.blocks);
        self.failed_chunks = gaps.ranges().len();
        self.gaps = gaps.ranges().to_vec();
    }

    /// Treats the window as fully read, despite its gaps.
    pub fn overlook_gaps(&mut self) {
        self.gaps.clear();
        self.prospect = None;
        self.add_gaps(&RangeSet::default());
    }

    /// The first block after a gap at the window's start, which a backfill may be filling. Zero if
    /// there is no such gap.
    pub fn read_from(&self) -> u64 {
        let leading = self.gaps.first().filter(|gap| gap.from == self.from_block);
        leading.map_or(0, |gap| gap.to + 1)
    }

    pub fn can_show_a_return(&self) -> bool {
        can_show_a_return(self.seconds)
    }

    pub fn range(&self) -> BlockRange {
        BlockRange {
            from: self.from_block,
            to: self.to_block,
        }
    }

    pub fn positions(&self) -> PositionRange {
        let counted = BlockRange {
            from: self.counted_from,
            to: self.to_block,
        };
        counted.into()
    }

    pub fn is_whole(&self) -> bool {
        self.gaps.is_empty() && self.scheme_gaps.is_empty() && !self.lacks_others
    }

    /// Marks a count from this window as exact, a lower bound or unknown.
    pub fn figure(&self, number: impl Into<Option<u64>>) -> Figure<u64> {
        Figure::new(
            number.into(),
            self.gaps.is_empty() && self.scheme_gaps.is_empty() && self.unseen.is_none(),
        )
    }

    pub fn status(&self) -> Completeness {
        Completeness::unless(&self.shortfall())
    }

    pub fn unread_blocks(&self) -> u64 {
        self.gaps.iter().map(|gap| gap.blocks()).sum()
    }

    /// Why the window is partial, if it is, and what will become of the missing part.
    pub fn shortfall(&self) -> Option<String> {
        let missing = self.what_is_missing()?;
        Some(match &self.prospect {
            Some(prospect) => format!("{missing}; {prospect}"),
            None => missing,
        })
    }

    /// As [`Self::shortfall`], for the summary, `demand/1` and `demand/2`. Their wording is frozen,
    /// so advice about the index as a whole goes in a separate field.
    pub(super) fn shortfall_as_released(&self) -> Option<String> {
        match self
            .prospect
            .as_ref()
            .is_some_and(Prospect::is_about_the_question)
        {
            true => self.shortfall(),
            false => self.what_is_missing(),
        }
    }

    /// What to expect or do about the window's unread blocks, if it has any.
    pub(super) fn advice(&self) -> Option<String> {
        let prospect = self.prospect.as_ref().filter(|_| !self.gaps.is_empty());
        prospect.map(Prospect::to_string)
    }

    /// As [`Self::shortfall`], for a caller that adds its own advice.
    pub fn what_is_missing(&self) -> Option<String> {
        let causes = [
            self.shortfall_in_transfers(),
            self.shortfall_in_schemes(),
            self.unseen.map(unseen_claims),
        ];
        let causes = causes.into_iter().flatten();
        causes.reduce(|first, second| format!("{first}; {second}"))
    }

    pub fn shortfall_in_schemes(&self) -> Option<String> {
        let unread: u64 = self.scheme_gaps.iter().map(|gap| gap.blocks()).sum();
        (unread > 0).then(|| {
            format!(
                "the logs of x402's other schemes (upto, Permit2, batch settlement, auth-capture) \
                 have not been read yet for {unread} stored blocks"
            )
        })
    }

    fn shortfall_in_transfers(&self) -> Option<String> {
        let unread = self.unread_blocks();
        let gaps = format!(
            "{unread} of the window's {} blocks have not been read",
            self.blocks
        );
        let lag = format!("the newest indexed block is {} s old", self.lag_seconds);
        match (unread > 0, self.is_stale) {
            (true, true) => Some(format!("{gaps}, and {lag}")),
            (true, false) => Some(gaps),
            (false, true) => Some(lag),
            (false, false) => self.lacks_others.then(|| {
                "the transfers of some of its payers or funders have not been read yet".to_owned()
            }),
        }
    }
}

fn unread_of(
    context: &Context,
    subjects: &[Address],
    range: BlockRange,
) -> Result<RangeSet, StoreError> {
    let mut gaps = context.index.timed().gaps_in(range);
    for &subject in subjects {
        context.index.rely_on(subject, Side::Paid, range);
        let unread = context.index.unread(subject, Side::Paid, range)?;
        unread.ranges().iter().for_each(|&gap| gaps.insert(gap));
    }
    Ok(gaps)
}

/// The times of the blocks of a window that were read.
pub struct Clock(Vec<Run>);

impl Clock {
    pub fn of(context: &Context, window: &Window) -> Result<Self, StoreError> {
        context.index.times(window.range()).map(Self)
    }

    /// The first and last times of some stored transfers.
    pub fn span(&self, first: Position, last: Position) -> Result<(u64, u64), StoreError> {
        let time = |position: Position| clock::time_of(&self.0, position.block());
        time(first).zip(time(last)).ok_or(StoreError::Damaged)
    }
}
