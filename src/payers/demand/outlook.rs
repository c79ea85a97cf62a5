//! When the index will hold the history that a verdict needs, and how to get there sooner.

use std::fmt;

use serde::Serialize;
use utoipa::ToSchema;

use super::Rules;
use super::period::Period;
use super::rules::HISTORY_SECONDS;
use crate::chain::BlockRange;
use crate::config;
use crate::indexer::IndexStatus;
use crate::payers::{Context, Query, QueryError, window};
use crate::util::time::DAY;
use crate::util::words::duration;

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = HistoryOutlook)]
pub struct Outlook {
    /// The unbroken span that the window and its seven days of history take.
    pub seconds_needed: u64,
    pub seconds_read: u64,
    /// Until that span is there, which may be before the whole backfill is done. `null` if it is
    /// unknown, as while indexing fails or in watchlist scope.
    pub seconds_left: Option<u64>,
    /// The value of `indexer.backfill` that brings it sooner. `null` if a backfill already will.
    pub backfill: Option<String>,
    #[serde(skip)]
    pub source: Source,
}

/// How the missing history will get into the index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// No backfill reaches that far back, so the history only grows as new blocks arrive.
    NewBlocks,
    Backfill,
    /// The indexer is fetching the history of these addresses ahead of other work.
    ReadFirst,
    /// In watchlist scope, an address's history is fetched once the address is on the list.
    Watchlist,
}

/// Whether verdicts on the default window have all their history.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = VerdictReadiness)]
pub struct Verdicts {
    pub whole: bool,
    /// What they lack, when it will be there, and which setting brings it sooner.
    pub detail: Option<String>,
    pub outlook: Option<Outlook>,
}

impl Verdicts {
    pub fn read(context: &Context) -> Result<Self, QueryError> {
        let (outlook, schemes) = match context.index.timed().newest() {
            Some(_) => {
                let mut period = Period::read(context, &Query::about([]))?;
                period.require_schemes(context.index, Rules::default());
                let schemes = period.window.shortfall_in_schemes();
                (Outlook::read(context, &period)?, schemes)
            }
            None => (Some(Outlook::of_an_empty_index(context.settings)), None),
        };
        let causes = outlook.iter().map(Outlook::to_string).chain(schemes);
        let detail = causes.reduce(|first, second| format!("{first}; {second}"));
        Ok(Self {
            whole: detail.is_none(),
            detail,
            outlook,
        })
    }
}

fn backfill_for(seconds: u64) -> String {
    format!("{}d", seconds / DAY + 1)
}

impl Outlook {
    /// A value for `indexer.backfill` that reads all that is needed.
    pub fn enough_backfill(&self) -> String {
        backfill_for(self.seconds_needed)
    }

    pub fn of_an_empty_index(settings: &config::PayersSettings) -> Self {
        let seconds_needed = settings.window.seconds().max(HISTORY_SECONDS) + HISTORY_SECONDS;
        Self {
            seconds_needed,
            seconds_read: 0,
            seconds_left: Some(seconds_needed),
            backfill: Some(backfill_for(seconds_needed)),
            source: Source::NewBlocks,
        }
    }

    /// `None` if the history is whole.
    pub fn read(context: &Context, period: &Period) -> Result<Option<Self>, QueryError> {
        if period.history_complete {
            return Ok(None);
        }
        let end = window::moment(context, period.window.to_block)?;
        // A block's time may be stored while the subjects' transfers in it are still unread.
        let after_gaps = period.window.gaps.last().map_or(0, |gap| gap.to + 1);
        let read_from = period.history_from.max(after_gaps).min(end.block);
        let start = window::moment(context, read_from);
        let seconds_read = start.map_or(0, |start| end.time.saturating_sub(start.time));
        let seconds_needed = period.settled_window_seconds + HISTORY_SECONDS;
        let needed_from = window::first_block(context, end, seconds_needed)?;

        let activity = context.saved_activity()?;
        let reads_enough = (activity.questions_from_block).is_none_or(|from| from <= needed_from);
        let is_watchlist = activity.watchlist.is_some() && !activity.reads_everything;
        let backfill = IndexStatus::read(context.index, context.now)?.backfill;
        let backfill = backfill.filter(|run| run.blocks_left > 0 && run.from_block <= needed_from);
        let (source, seconds_left) = match (context.reading()?, backfill) {
            (Some(reading), _) if reads_enough => (Source::ReadFirst, reading.seconds_left),
            _ if is_watchlist && reads_enough => (Source::Watchlist, None),
            (_, Some(backfill)) => {
                let needed = BlockRange::new(needed_from, end.block);
                let unread = needed.map(|needed| context.index.coverage().gaps_in(needed));
                let unread = unread.unwrap_or_default().blocks();
                (Source::Backfill, backfill.seconds_for(unread))
            }
            _ => (
                Source::NewBlocks,
                Some(seconds_needed.saturating_sub(seconds_read)),
            ),
        };
        Ok(Some(Self {
            seconds_needed,
            seconds_read,
            seconds_left,
            backfill: (source == Source::NewBlocks).then(|| backfill_for(seconds_needed)),
            source,
        }))
    }
}

impl fmt::Display for Outlook {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (needed, read) = (duration(self.seconds_needed), duration(self.seconds_read));
        let read = match read == needed {
            true => "almost that".to_owned(),
            false => read,
        };
        write!(out, "a whole verdict takes {needed} of unbroken history")?;
        match (
            self.source,
            self.seconds_left.map(|left| duration(left.max(1))),
        ) {
            (Source::ReadFirst, Some(left)) => {
                write!(out, ", which will be read for this address in about {left}")
            }
            (Source::ReadFirst, None) => {
                write!(
                    out,
                    ", which is read for this address once an endpoint serves it"
                )
            }
            (Source::Watchlist, _) => write!(
                out,
                ", which this server reads only for addresses that it watches or is asked about"
            ),
            (Source::Backfill, Some(left)) => write!(
                out,
                ", and the index has {read}; the backfill gets that far back in about {left}"
            ),
            (Source::Backfill, None) => write!(
                out,
                ", and the index has {read}; the backfill brings the rest, but its time left is \
                 unknown, and `coldread status` says if it is stopped or held up"
            ),
            (Source::NewBlocks, left) => write!(
                out,
                ", and the index has {read}; the newest block will have that in about {} if \
                 indexer.retain keeps as much, or sooner with indexer.backfill = \"{}\"",
                left.unwrap_or_default(),
                self.enough_backfill()
            ),
        }
    }
}
