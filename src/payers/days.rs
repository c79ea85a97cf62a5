//! The UTC days of a window, for answers that go day by day.

use chrono::{DateTime, NaiveDate};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Completeness, Context, Window};
use crate::chain::clock::{self, Run};
use crate::store::StoreError;
use crate::store::transfer::Position;
use crate::util::time::DAY;

/// Of the days before the first block that was read, only the last few are listed.
const MOST_DAYS_BEFORE: u64 = 31;

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Day {
    /// In UTC. The window may cut into the first day and the last.
    #[schema(value_type = String, format = Date)]
    pub day: NaiveDate,
    /// `partial` if some of its blocks were not read. Its figures are then a floor, or `null`.
    pub status: Completeness,
}

impl Day {
    /// `value`, unless it rests on finding no payment where not everything was read.
    pub fn figure<T>(self, payments: u64, value: T) -> Option<T> {
        (payments > 0 || self.status == Completeness::Ok).then_some(value)
    }
}

pub struct Days {
    times: Vec<Run>,
    /// Counted from 1970.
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

    /// Which of the sums a transfer of the window belongs to.
    #[inline]
    pub fn place_of(&self, position: Position) -> usize {
        let time = clock::time_of(&self.times, position.block()).unwrap_or_default();
        ((time / DAY).clamp(self.first, self.last) - self.first) as usize
    }

    /// Oldest first, as the sums are.
    pub fn each(&self, window: &Window) -> impl Iterator<Item = Day> + use<> {
        // A gap may reach as far as the blocks on either side of it.
        let day_of = |block| clock::time_of(&self.times, block).map(|time| time / DAY);
        let gaps = window.gaps.iter().chain(&window.scheme_gaps);
        let gaps = gaps.filter_map(|gap| gap.overlap(window.range()));
        let mut unread = Vec::from_iter(gaps.map(|gap| {
            let from = day_of(gap.from).or(day_of(gap.from.saturating_sub(1)));
            let to = day_of(gap.to).or(day_of(gap.to + 1));
            from.unwrap_or(self.first)..=to.unwrap_or(self.last)
        }));
        unread.extend(window.unseen.map(|_| self.first..=self.last));
        (self.first..=self.last).map(move |number| {
            let start = DateTime::from_timestamp((number * DAY).cast_signed(), 0);
            Day {
                day: start.unwrap_or_default().date_naive(),
                status: match unread.iter().any(|days| days.contains(&number)) {
                    true => Completeness::Partial,
                    false => Completeness::Ok,
                },
            }
        })
    }
}
