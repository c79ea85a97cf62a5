//! The UTC days of a window, for answers that go day by day.

mod dates;

use chrono::NaiveDate;
use serde::Serialize;
use utoipa::ToSchema;

pub use dates::{Dates, UtcDay};

use super::{Completeness, Context, Window};
use crate::chain::clock::{self, Run};
use crate::store::StoreError;
use crate::store::transfer::Position;
use crate::util::time::DAY;

/// At most this many days before the first indexed block are listed.
pub const MOST_DAYS_BEFORE: u64 = 31;

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Day {
    /// In UTC. The window may cut into the first day and the last.
    #[schema(value_type = String, format = Date)]
    pub day: NaiveDate,
    /// `partial` if some of its blocks were not read. Its figures are then a floor, or `null`.
    pub status: Completeness,
}

impl Day {
    /// `value`, or `None` if no payment was found on a day that was only partly read.
    pub fn figure<T>(self, payments: u64, value: T) -> Option<T> {
        (payments > 0 || self.status == Completeness::Ok).then_some(value)
    }
}

pub struct Days {
    times: Vec<Run>,
    /// Days since 1970-01-01.
    first: u64,
    last: u64,
}

impl Days {
    pub fn of(context: &Context, window: &Window) -> Result<Self, StoreError> {
        let mut times = context.index.times(window.range())?;
        times = Vec::from_iter(times.iter().filter_map(|run| run.within(window.range())));
        let end = clock::time_of(&times, window.to_block).ok_or(StoreError::Damaged)?;
        let oldest = times.first().ok_or(StoreError::Damaged)?;
        let first_read = oldest.time / DAY;
        let first = match oldest.blocks.from > window.from_block {
            true => ((end + 1).saturating_sub(window.seconds) / DAY)
                .clamp(first_read.saturating_sub(MOST_DAYS_BEFORE), first_read),
            false => first_read,
        };
        Ok(Self {
            times,
            first,
            last: (end / DAY).max(first),
        })
    }

    /// One empty sum for each day.
    pub fn sums<T: Clone + Default>(&self) -> Vec<T> {
        vec![T::default(); (self.last - self.first + 1) as usize]
    }

    /// The index into [`Self::sums`] of the day on which a transfer happened.
    #[inline]
    pub fn place_of(&self, position: Position) -> usize {
        let time = clock::time_of(&self.times, position.block()).unwrap_or_default();
        ((time / DAY).clamp(self.first, self.last) - self.first) as usize
    }

    /// The days, oldest first, in the same order as [`Self::sums`].
    pub fn each(&self, window: &Window) -> impl Iterator<Item = Day> + use<> {
        let lacks_some = window.unseen.is_some();
        self.with_gaps(window).map(move |(number, has_gaps)| Day {
            day: UtcDay::numbered(number).date(),
            status: match has_gaps || lacks_some {
                true => Completeness::Partial,
                false => Completeness::Ok,
            },
        })
    }

    /// Each day's number, counted from 1970, and whether some of its blocks are unread.
    pub fn with_gaps(&self, window: &Window) -> impl Iterator<Item = (u64, bool)> + use<> {
        // Unread blocks may have no stored time, so the neighbouring blocks bound a gap's days.
        let day_of = |block| clock::time_of(&self.times, block).map(|time| time / DAY);
        let gaps = window.gaps.iter().chain(&window.scheme_gaps);
        let gaps = gaps.filter_map(|gap| gap.overlap(window.range()));
        let unread = Vec::from_iter(gaps.map(|gap| {
            let from = day_of(gap.from).or(day_of(gap.from.saturating_sub(1)));
            let to = day_of(gap.to).or(day_of(gap.to + 1));
            from.unwrap_or(self.first)..=to.unwrap_or(self.last)
        }));
        let has_gaps = move |number| unread.iter().any(|days| days.contains(&number));
        (self.first..=self.last).map(move |number| (number, has_gaps(number)))
    }
}
