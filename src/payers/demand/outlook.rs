//! When the index will hold the history that a verdict needs, and how to get there sooner.

use std::fmt;

use serde::Serialize;
use utoipa::ToSchema;

use super::Rules;
use super::period::Period;
use super::rules::HISTORY_SECONDS;
use crate::config;
use crate::indexer::Status;
use crate::payers::{Context, Query, QueryError, window};
use crate::util::time::DAY;
use crate::util::words::duration;

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = HistoryOutlook)]
pub struct Outlook {
    /// The unbroken span that the window and its seven days of history take.
    pub seconds_needed: u64,
    pub seconds_read: u64,
    /// Until that span is there. `null` while a backfill that will bring it is being served nothing.
    pub seconds_left: Option<u64>,
    /// The value of `indexer.backfill` that brings it sooner. `null` if a backfill already will.
    pub backfill: Option<String>,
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

    pub fn of_an_empty_index(settings: &config::Payers) -> Self {
        let seconds_needed = settings.window.seconds().max(HISTORY_SECONDS) + HISTORY_SECONDS;
        Self {
            seconds_needed,
            seconds_read: 0,
            seconds_left: Some(seconds_needed),
            backfill: Some(backfill_for(seconds_needed)),
        }
    }

    /// `None` if the history is whole.
    pub fn read(context: &Context, period: &Period) -> Result<Option<Self>, QueryError> {
        if period.history_complete {
            return Ok(None);
        }
        let end = window::moment(context, period.window.to_block)?;
        let start = window::moment(context, period.history_from.min(end.block));
        let seconds_read = start.map_or(0, |start| end.time.saturating_sub(start.time));
        let seconds_needed = period.settled_window_seconds + HISTORY_SECONDS;
        let needed_from = window::first_block(context, end, seconds_needed)?;
        let running = Status::read(context.index, context.now)?.backfill;
        let running = running.filter(|run| run.blocks_left > 0 && run.from_block <= needed_from);
        let by_following = Some(seconds_needed.saturating_sub(seconds_read));
        let read_first = context.reading()?.map(|reading| reading.seconds_left);
        let coming = read_first.or(running.map(|run| run.seconds_left));
        Ok(Some(Self {
            seconds_needed,
            seconds_read,
            seconds_left: coming.unwrap_or(by_following),
            backfill: coming.is_none().then(|| backfill_for(seconds_needed)),
        }))
    }
}

impl fmt::Display for Outlook {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (needed, read) = (duration(self.seconds_needed), duration(self.seconds_read));
        write!(
            out,
            "a whole verdict takes {needed} of unbroken history, and the index has {read}; "
        )?;
        let left = self.seconds_left.map(duration);
        match (&self.backfill, left) {
            (Some(backfill), Some(left)) => write!(
                out,
                "the newest block will have that in about {left} if indexer.retain keeps as much, \
                 or sooner with indexer.backfill = \"{backfill}\""
            ),
            (_, Some(left)) => write!(out, "the backfill brings the rest in about {left}"),
            (_, None) => write!(
                out,
                "the backfill brings the rest once an endpoint serves it"
            ),
        }
    }
}
