//! UTC dates, and the blocks that they stand for.

use std::ops::Range;

use chrono::{DateTime, NaiveDate};

use crate::chain::BlockRange;
use crate::payers::{Context, Query, QueryError, window};
use crate::util::time::DAY;

/// A UTC day, as the number of days since 1970-01-01.
#[derive(Clone, Copy)]
pub struct UtcDay(u64);

/// Both days are included.
#[derive(Clone, Copy, Default)]
pub struct Dates {
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
}

impl UtcDay {
    pub fn numbered(number: u64) -> Self {
        Self(number)
    }

    pub fn date(self) -> NaiveDate {
        let start = DateTime::from_timestamp((self.0 * DAY).cast_signed(), 0);
        start.unwrap_or_default().date_naive()
    }

    /// The day's blocks, up to the newest stored one. A bound in unread blocks is an estimate.
    pub fn blocks(self, context: &Context) -> Result<Option<BlockRange>, QueryError> {
        let end = window::end(context, &Query::about([]))?.at;
        let first_block_from = |time: u64| match (end.time + 1).saturating_sub(time) {
            0 => Ok(end.block + 1),
            seconds => window::first_block(context, end, seconds),
        };
        let from = first_block_from(self.0 * DAY)?;
        let last = first_block_from((self.0 + 1) * DAY)?.checked_sub(1);
        Ok(last.and_then(|last| BlockRange::new(from, last)))
    }

    /// Whether the stored block times prove that this day ended at or before `block`.
    pub fn has_ended_by(self, context: &Context, block: u64) -> bool {
        let is_later =
            |block| window::moment(context, block).is_ok_and(|at| at.time / DAY > self.0);
        is_later(block) || is_later(block + 1)
    }
}

/// Days since 1970-01-01. An earlier date gives 0.
fn number_of(date: NaiveDate) -> u64 {
    u64::try_from(date.to_epoch_days()).unwrap_or(0)
}

impl Dates {
    pub fn are_given(self) -> bool {
        self.from.or(self.to).is_some()
    }

    pub fn first_day(self) -> Option<u64> {
        self.from.map(number_of)
    }

    pub fn last_day(self) -> Option<u64> {
        self.to.map(number_of)
    }

    /// The part of `days` that lies between these dates.
    pub fn narrow(self, days: Range<u64>) -> Range<u64> {
        let end = self.last_day().map_or(u64::MAX, |last| last + 1);
        days.start.max(self.first_day().unwrap_or(0))..days.end.min(end)
    }

    /// The same query, with the window and the last block that these dates give.
    pub fn narrow_query(self, context: &Context, query: &Query) -> Result<Query, QueryError> {
        let (mut query, mut end) = (query.clone(), window::end(context, query)?.at);
        if let Some(to) = self.to
            && let Some(later @ 1..) = (end.time + 1).checked_sub((number_of(to) + 1) * DAY)
        {
            let last = window::first_block(context, end, later)?.checked_sub(1);
            let last = last.filter(|last| context.index.timed().range_holding(*last).is_some());
            let unread = || QueryError::NotReady(format!("the end of {to} has not been read"));
            let last = last.ok_or_else(unread)?;
            (end, query.to_block) = (window::moment(context, last)?, Some(last));
        }
        if let Some(from) = self.from {
            let seconds = (end.time + 1).saturating_sub(number_of(from) * DAY);
            if seconds == 0 {
                let unread = format!("no block of {from} or later has been read");
                return Err(QueryError::NotReady(unread));
            }
            query.window_seconds = Some(seconds);
        }
        Ok(query)
    }
}
