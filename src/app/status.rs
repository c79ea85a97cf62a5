//! The state of an installation, and the indexer that changes it.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use serde::Serialize;
use utoipa::ToSchema;

use super::caller::Caller;
use super::error::Result;
use super::{App, blocking};
use crate::anchor::{AnchorStore, Anchoring};
use crate::chain::{self, BASE};
use crate::config::{Config, ConfigError, Scope, Span, VERDICT_HISTORY};
use crate::indexer::{Goal, IndexStatus, Indexer, ListQuestions};
use crate::payers::demand::{HISTORY_SECONDS, Verdicts};
use crate::payers::{self, Query, QueryError};
use crate::store::Interrupt;
use crate::util::time::DAY;

/// The week before a window in which its buyers' funding is sought, with a day to spare.
const FUNDING_SECONDS: u64 = HISTORY_SECONDS + DAY;

#[derive(Serialize, ToSchema)]
#[schema(as = Overview)]
pub struct ServerStatus {
    #[serde(flatten)]
    pub index: IndexStatus,
    pub anchor: Anchoring,
}

pub struct Readiness {
    pub index: IndexStatus,
    /// Why the server cannot be relied on yet, if it cannot.
    pub reason: Option<String>,
    /// Whether verdicts have all their history, and if not, when they will.
    pub verdicts: Verdicts,
}

impl App {
    pub async fn status(&self, caller: Caller) -> Result<ServerStatus> {
        let index = self.index_status(caller).await?;
        let (file, config) = (self.parts.reports_file.clone(), self.config.clone());
        let read = move || AnchorStore::of(&file)?.anchoring(&config.anchor, Utc::now());
        let anchor = blocking(self.admission.status.admit(caller).await?, read).await?;
        Ok(ServerStatus { index, anchor })
    }

    pub async fn readiness(&self, caller: Caller) -> Result<Readiness> {
        let index = self.index_status(caller).await?;
        let _ticket = self.admission.status.admit(caller).await?;
        let shortfall = match self.parts.payers.shortfall().await {
            Err(QueryError::NotReady(_)) => Some("no block has been indexed yet".into()),
            shortfall => shortfall?,
        };
        Ok(Readiness {
            index,
            reason: self
                .storage_trouble()
                .or(self.tasks.trouble())
                .or(shortfall),
            verdicts: self.parts.payers.verdicts().await?,
        })
    }

    /// Makes the index if there never was one, and takes its lock.
    pub fn indexer(&self, goal: Goal) -> anyhow::Result<Indexer> {
        self.indexer_for(&self.config, goal, payers::list_questions(&self.config))
    }

    /// The settings under which [`Self::fetcher`] reads: by filter, and as far back as a verdict
    /// on `query` needs.
    pub fn fetch_settings(&self, query: &Query) -> Config {
        let mut config = Config::clone(&self.config);
        let needed = query
            .window_seconds
            .map_or(0, |window| window + FUNDING_SECONDS);
        let seconds = config.indexer.watch_backfill_seconds().max(needed);
        config.indexer.scope = Scope::Watchlist;
        config.indexer.watch_backfill =
            Some(Span(Duration::from_secs(seconds).max(VERDICT_HISTORY.0)));
        config
    }

    /// An indexer that reads what one verdict needs, and nothing else.
    pub fn fetcher(&self, query: &Query) -> anyhow::Result<Indexer> {
        let config = self.fetch_settings(query);
        let questions = payers::list_own_questions(&config, vec![query.clone()]);
        self.indexer_for(&config, Goal::CatchUp, questions)
    }

    fn indexer_for(
        &self,
        config: &Config,
        goal: Goal,
        questions: ListQuestions,
    ) -> anyhow::Result<Indexer> {
        let missing = || {
            ConfigError(format!(
                "settings: rpc.{BASE} is missing; indexing needs a Base endpoint"
            ))
        };
        let rpc = self
            .parts
            .chains()?
            .get(BASE)
            .map(Arc::clone)
            .ok_or_else(missing)?;
        self.parts.index_file.connect_to_write()?;
        if goal == Goal::CatchUp {
            // So that `backup` and `doctor` find a whole installation, as they do after `serve`.
            self.parts.reports.create()?;
        }
        let (index, before_pruning) = (
            self.parts.index.clone(),
            self.parts.sellers.before_pruning(goal),
        );
        Indexer::new(config, goal, rpc, index, questions, before_pruning)
    }

    /// Fails if the index file was deleted or replaced, which an open connection would never
    /// notice.
    pub fn confirm_index(&self) -> Result<()> {
        Ok(self.parts.index_file.confirm()?)
    }

    /// A message if an indexer has run in this folder but the index file is missing.
    pub(super) fn absence_of_index(&self) -> Option<&'static str> {
        let has_run = || self.config.data_dir.join("indexer.lock").exists();
        let is_absent = !self.parts.index_file.is_held() && has_run();
        is_absent.then_some(
            "index.sqlite is missing; `coldread serve` or `coldread sync` reads it again",
        )
    }

    async fn index_status(&self, caller: Caller) -> Result<IndexStatus> {
        let index = self.parts.index.clone();
        let read = move || {
            Ok(index.read(&Interrupt::default(), |index| {
                IndexStatus::read(index, chain::now())
            })?)
        };
        let mut status = blocking(self.admission.status.admit(caller).await?, read).await?;
        let absence = self.absence_of_index().map(str::to_owned);
        status.problem = self.tasks.trouble().or(status.problem).or(absence);
        Ok(status)
    }
}
