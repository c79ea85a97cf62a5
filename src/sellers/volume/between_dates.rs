//! The volume of whole UTC days, which may reach back before the oldest stored block.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::recorded::{self, DaysByNumber, Missing};
use super::{Counted, Grouping, Source, VolumeQuery};
use crate::chain::{BlockRange, RangeSet};
use crate::payers::days::{MOST_DAYS_BEFORE, UtcDay};
use crate::payers::{Context, Lane, Query, QueryError, Window, window};
use crate::sellers::basis::Basis;
use crate::sellers::lookup::{Opened, Tables};
use crate::sellers::market::Market;
use crate::sellers::totals::DayTotals;
use crate::util::shares::Holder;
use crate::util::time::DAY;
use crate::util::words;

/// Chooses daily totals for a date range or a window that includes pruned days, else a scan.
pub(super) fn choose(
    market: &Market,
    context: &Context,
    query: &VolumeQuery,
) -> Result<Source, QueryError> {
    let VolumeQuery { window, dates, by } = query;
    let is_for_all_time = *by == Grouping::Month && window.window_seconds.is_none();
    // A sample of transactions can be drawn only from stored blocks.
    let needs_blocks = *by == Grouping::Facilitator || window.to_block.is_some();
    if needs_blocks || (!dates.are_given() && !is_for_all_time && window.window_seconds.is_none()) {
        return Ok(Source::Window(Basis::of(
            &dates.narrow_query(context, window)?,
        )));
    }
    let end = window::end(context, window)?.at;
    let oldest = context.index.timed().oldest().unwrap_or(end.block);
    let oldest_time = window::moment(context, oldest)?.time;
    let last = dates.last_day().unwrap_or(u64::MAX).min(end.time / DAY);
    let end_time = (end.time + 1).min((last + 1) * DAY);
    let start_time = window
        .window_seconds
        .map(|seconds| end_time.saturating_sub(seconds));
    let is_a_window = !dates.are_given() && !is_for_all_time;
    if is_a_window && start_time >= Some(oldest_time) {
        return Ok(Source::Window(Basis::of(window)));
    }
    let asked_first = dates.first_day().or(start_time.map(|time| time / DAY));
    let oldest_day = oldest_time / DAY;
    let older = recorded::read(market, asked_first.unwrap_or(0)..=oldest_day)?;
    let mut recorded_blocks = older.values().flat_map(|day| &day.read);
    if is_a_window && recorded_blocks.all(|range| range.from >= oldest) {
        return Ok(Source::Window(Basis::of(window)));
    }
    let first_known = older.keys().next().copied().unwrap_or(oldest_day);
    let earliest_listed = first_known.saturating_sub(MOST_DAYS_BEFORE);
    let first = asked_first.map_or(first_known, |first| first.max(earliest_listed));
    Ok(Source::Days(first..=last))
}

pub(super) async fn count(
    tables: &Arc<Tables>,
    days: RangeInclusive<u64>,
    holder: Holder,
    patience: Duration,
) -> Result<Counted, QueryError> {
    let workers = &tables.market.workers;
    let days_of = |opened: &Opened| Ok(opened.totals.days.clone());
    // The newest days come from the default window's table. Without a daemon, it is used only if it
    // is already stored.
    let mut recent = match tables.is_kept_up() {
        true => {
            tables
                .read(Basis::default(), holder, patience, days_of)
                .await?
        }
        false => {
            let tables = tables.clone();
            let if_stored = move |context: &Context| {
                let opened = tables.open_stored(context, Basis::default())?;
                opened.as_ref().map_or(Ok(Vec::new()), days_of)
            };
            workers.run(Lane::Queries, holder, if_stored).await?
        }
    };
    recent.retain(|day| !day.starts_late && !day.has_gaps && days.contains(&day.day));

    let (market, wanted) = (tables.market.clone(), days.clone());
    let gather = move |context: &Context| {
        let mut known = recorded::read(&market, wanted.clone())?;
        for day in known.values_mut() {
            day.has_gaps |= day.ends_early;
        }
        known.extend(recent.iter().map(|day| (day.day, day.clone())));
        let older = wanted
            .clone()
            .filter(|&day| recent.iter().all(|recent| recent.day != day));
        let missing = Missing::among(context, older, &known)?;
        Ok((known, missing))
    };
    let (mut known, missing) = workers.run(Lane::Queries, holder, gather).await?;
    if let Some(missing) = missing {
        let mut scanned = tables
            .read(missing.basis, holder, patience, days_of)
            .await?;
        scanned.retain(|day| missing.days.contains(&day.day));
        known.extend(scanned.into_iter().map(|day| (day.day, day)));
    }
    let add_up = move |context: &Context| add_up(context, days.clone(), &known);
    workers.run(Lane::Queries, holder, add_up).await
}

fn add_up(
    context: &Context,
    wanted: RangeInclusive<u64>,
    known: &DaysByNumber,
) -> Result<Counted, QueryError> {
    let read = RangeSet::from_iter(known.values().flat_map(|day| &day.read).copied());
    let (Some(from), Some(to)) = (read.oldest(), read.newest()) else {
        return Err(QueryError::NotReady(
            "no block of those days has been read".into(),
        ));
    };
    let newest = window::end(context, &Query::about([]))?.at;
    let today = newest.time / DAY;
    let days = Vec::from_iter(wanted.clone().map(|day| {
        let mut totals = known.get(&day).cloned().unwrap_or_default();
        let is_cut_short = totals.ends_early && day != today;
        totals.has_gaps |= totals.read.is_empty() || is_cut_short;
        DayTotals { day, ..totals }
    }));

    let end_time = match window::moment(context, to) {
        Ok(last) => last.time,
        Err(_) => (wanted.end() + 1) * DAY - 1,
    };
    let seconds = (end_time + 1).saturating_sub(wanted.start() * DAY);
    let lag_seconds = context.now.saturating_sub(end_time);
    let blocks = BlockRange { from, to };
    let mut window = Window::of_blocks(blocks, read.gaps_in(blocks), seconds, lag_seconds);
    window.is_stale = *wanted.end() == today && context.is_too_old(end_time);

    let mut partial = days.iter().filter(|day| day.has_gaps);
    let unread_days = partial.next().map(|first| {
        let (some, all) = (
            words::count(partial.count() + 1),
            words::counted(days.len() as u64, "day"),
        );
        let first = UtcDay::numbered(first.day).date();
        format!("of these {all}, {some} could not be read whole, starting with {first}")
    });
    Ok(Counted::of_days(
        context.timestamp(),
        window,
        days,
        unread_days,
    ))
}
