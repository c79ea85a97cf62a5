//! Whether and when the blocks that an answer lacks will be indexed, and what the user can do.

use std::fmt;

use serde::Serialize;
use utoipa::ToSchema;

use super::Context;
use super::needs::Listing;
use crate::indexer::{Activity, QuestionProgress};
use crate::store::StoreError;
use crate::util::words::duration;

/// How far the server is with the history of the addresses that were asked about.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[schema(as = HistoryReading)]
pub struct Reading {
    pub percent: u64,
    /// `null` while indexing fails.
    pub seconds_left: Option<u64>,
    /// Why indexing is held up, if it is.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Prospect {
    /// The indexer is fetching the missing blocks ahead of other work.
    ReadFirst(Reading),
    /// The backfill will reach the missing blocks.
    Backfill(Reading),
    /// Only the schemes' logs of stored blocks are missing, and they are being read.
    SchemeLogs,
    NoIndexer,
    /// The missing blocks are older than the configured backfill.
    TooOld,
    ListIsFull,
    TooLarge,
    /// The missing blocks are indexed only for watched addresses, and the answer is about others.
    NotWatched,
}

impl Context<'_> {
    /// The indexer's last saved status, whether or not it is still running.
    pub(super) fn saved_activity(&self) -> Result<&Activity, StoreError> {
        if let Some(activity) = self.needs.activity.get() {
            return Ok(activity);
        }
        let saved = Activity::saved_in(self.index)?;
        Ok(self.needs.activity.get_or_init(|| saved))
    }

    /// `None` if no process is indexing.
    fn indexer(&self) -> Result<Option<&Activity>, StoreError> {
        let is_running = self
            .needs
            .is_indexer_running
            .get_or_init(|| self.index.is_being_filled());
        is_running.then(|| self.saved_activity()).transpose()
    }

    /// The progress of the least advanced watchlist question about the same addresses.
    pub(super) fn question_progress(&self) -> Result<Option<&QuestionProgress>, StoreError> {
        let Some(asked) = &self.needs.asked else {
            return Ok(None);
        };
        let questions = self.indexer()?.into_iter().flat_map(|i| &i.questions);
        let same = questions.filter(|question| question.subjects == asked.subjects);
        Ok(same.min_by_key(|question| (question.is_too_large, question.percent)))
    }

    /// `None` unless the history of the addresses that were asked about is being read first.
    pub fn reading(&self) -> Result<Option<Reading>, StoreError> {
        let Some(asked) = self.needs.asked.as_ref() else {
            return Ok(None);
        };
        let Some(indexer) = self.indexer()? else {
            return Ok(None);
        };
        let (percent, seconds_left) = match self.question_progress()? {
            Some(question) if question.is_too_large || question.percent == 100 => return Ok(None),
            Some(question) => (question.percent, question.seconds_left),
            None if asked.listing == Listing::Listed => (0, indexer.seconds_a_new_question),
            None => return Ok(None),
        };
        Ok(Some(Reading {
            percent,
            seconds_left,
            problem: indexer.problem.clone(),
        }))
    }

    /// `oldest_gap` is the first block of the answer's window that was not read, if there is one.
    pub(super) fn prospect(&self, oldest_gap: Option<u64>) -> Result<Prospect, StoreError> {
        let saved = self.saved_activity()?;
        let backfill = saved.backfill;
        let is_older = |block: Option<u64>| {
            backfill
                .zip(block)
                .is_some_and(|(run, block)| block < run.from_block)
        };
        let reaches_gap = |from: u64| oldest_gap.is_none_or(|gap| from <= gap);
        let Some(indexer) = self.indexer()? else {
            let would_be_read = saved.questions_from_block.is_none_or(reaches_gap);
            return Ok(match would_be_read {
                true => Prospect::NoIndexer,
                false => Prospect::TooOld,
            });
        };
        if let Some(reading) = self.reading()?
            && indexer.questions_from_block.is_none_or(reaches_gap)
        {
            return Ok(Prospect::ReadFirst(reading));
        }
        let listing = self.needs.asked.as_ref().map(|asked| asked.listing);
        let is_too_large = self.question_progress()?.is_some_and(|q| q.is_too_large);
        let progress = |percent, seconds_left| Reading {
            percent,
            seconds_left,
            problem: indexer.problem.clone(),
        };
        Ok(match listing {
            _ if is_older(oldest_gap) => Prospect::TooOld,
            _ if indexer.reads_everything && !is_older(self.needs.first_missing.get()) => {
                let (percent, left) =
                    backfill.map_or((0, None), |run| (run.percent(), run.seconds_left));
                Prospect::Backfill(progress(percent, left))
            }
            _ if is_too_large => Prospect::TooLarge,
            Some(Listing::Refused) => Prospect::ListIsFull,
            // The question is listed, but the indexer has not yet planned for the newest blocks.
            Some(Listing::Listed) => Prospect::ReadFirst(progress(99, None)),
            Some(Listing::NotOffered) | None => Prospect::NotWatched,
        })
    }

    pub(super) fn prospect_of_scheme_logs(&self) -> Result<Prospect, StoreError> {
        Ok(match self.indexer()? {
            Some(_) => Prospect::SchemeLogs,
            None => Prospect::NoIndexer,
        })
    }
}

impl Prospect {
    /// Whether this concerns fetching the queried addresses on demand, not the index as a whole.
    pub(super) fn is_about_the_question(&self) -> bool {
        matches!(self, Self::ReadFirst(_) | Self::ListIsFull | Self::TooLarge)
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}% done", self.percent)?;
        if let Some(seconds) = self.seconds_left {
            write!(out, ", about {} left", duration(seconds.max(1)))?;
        }
        match &self.problem {
            Some(problem) => write!(out, ", but held up ({problem})"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Prospect {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ReadFirst(reading) => {
                write!(out, "this address's history is being read first: {reading}")
            }
            Self::Backfill(reading) => {
                write!(
                    out,
                    "the backfill will bring the rest, and as a whole it is {reading}"
                )
            }
            Self::SchemeLogs => out.write_str(
                "the indexer is reading them ahead of any older blocks, and `coldread status` \
                 shows which are left",
            ),
            Self::NoIndexer => out.write_str(
                "nothing is indexing now; run `coldread serve`, or for one seller \
                 `coldread demand ADDRESS --fetch`, with the same --window",
            ),
            Self::TooOld => out.write_str(
                "this server does not read that far back; choose a shorter window, or have its \
                 operator raise indexer.backfill (indexer.watch_backfill, for addresses that are \
                 read on request) or run `coldread demand ADDRESS --fetch` with this --window",
            ),
            Self::ListIsFull => out.write_str(
                "the list of addresses that are read on request is full, or your share of it is; \
                 ask again later, or have the operator add the address to indexer.watch",
            ),
            Self::TooLarge => out.write_str(
                "this address has too many transfers or counterparties to be read on request; \
                 the operator can add it to indexer.watch",
            ),
            Self::NotWatched => out.write_str(
                "this server reads only the addresses that it watches or is asked about; a whole \
                 answer here needs indexer.scope = \"all\"",
            ),
        }
    }
}
