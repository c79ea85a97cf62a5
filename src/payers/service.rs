//! The async interface to the rules. Each query runs on a worker thread, against one snapshot.

use std::sync::Arc;

use alloy::primitives::Address;
use serde::Serialize;
use utoipa::ToSchema;

use super::daily_spend::{self, DailySpend, Signed};
use super::payee_lists::PayeeLists;
use super::profile::{self, Profile};
use super::query::View;
use super::recent::Recent;
use super::runner::{Answer, Runner};
use super::summary::{self, Summary};
use super::watchlist::Interest;
use super::window::{self, Window};
use super::workers::{Lane, Workers};
use super::{Context, Query, QueryError, Reading, demand, wallet};
use crate::config;
use crate::indexer::IndexStatus;
use crate::store::Index;
use crate::util::shares::Holder;

#[derive(Debug, Serialize, ToSchema)]
pub struct PayersAnswer {
    pub computed_at: String,
    pub summary: Summary,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DemandAnswer {
    pub computed_at: String,
    pub demand: demand::Demand,
    /// Present while the server reads this seller's history ahead of all else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reading: Option<Reading>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct BuyerAnswer {
    pub computed_at: String,
    pub buyer: demand::statement::Statement,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct WalletAnswer {
    pub computed_at: String,
    pub wallet: wallet::Wallet,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct TrendAnswer {
    pub computed_at: String,
    pub trend: demand::trend::Trend,
}

/// Answers questions about addresses, each from one snapshot and off the async threads.
#[derive(Clone)]
pub struct Payers {
    holder: Holder,
    workers: Arc<Workers>,
    summaries: Arc<Runner<PayersAnswer>>,
    demands: Arc<Runner<DemandAnswer>>,
    buyers: Arc<Runner<BuyerAnswer>>,
    profiles: Arc<Runner<Profile>>,
    wallets: Arc<Runner<WalletAnswer>>,
    trends: Arc<Runner<TrendAnswer>>,
    payee_lists: Arc<PayeeLists>,
    /// Cached, because an agent pays in bursts and repeats the same query.
    spending: Arc<Recent<(Address, Signed), DailySpend>>,
}

impl Payers {
    pub fn new(index: Arc<Index>, config: &config::Config) -> Self {
        let workers = Arc::new(Workers::new(index, config));
        Self {
            holder: Holder::Exempt,
            summaries: Runner::new(workers.clone(), Interest::Window, |context, query| {
                Ok(PayersAnswer {
                    computed_at: context.timestamp(),
                    summary: summary::compute(context, query)?,
                })
            }),
            demands: Runner::new(workers.clone(), Interest::History, |context, query| {
                Ok(DemandAnswer {
                    computed_at: context.timestamp(),
                    demand: demand::compute(context, query)?,
                    reading: context.reading()?,
                })
            }),
            buyers: Runner::new(workers.clone(), Interest::History, |context, query| {
                Ok(BuyerAnswer {
                    computed_at: context.timestamp(),
                    buyer: demand::statement::compute(context, query)?,
                })
            }),
            profiles: Runner::new(workers.clone(), Interest::History, profile::compute),
            wallets: Runner::new(workers.clone(), Interest::History, |context, query| {
                Ok(WalletAnswer {
                    computed_at: context.timestamp(),
                    wallet: wallet::compute(context, query)?,
                })
            }),
            trends: Runner::new(workers.clone(), Interest::History, |context, query| {
                Ok(TrendAnswer {
                    computed_at: context.timestamp(),
                    trend: demand::trend::compute(context, query)?,
                })
            }),
            payee_lists: PayeeLists::new(workers.clone()),
            spending: Arc::new(Recent::new(workers.clone(), DailySpend::bytes)),
            workers,
        }
    }

    /// A handle whose queries count against `holder`'s quotas of workers and watchlist entries.
    pub fn on_behalf_of(&self, holder: Holder) -> Self {
        Self {
            holder,
            ..self.clone()
        }
    }

    pub fn workers(&self) -> Arc<Workers> {
        self.workers.clone()
    }

    pub async fn summary(
        &self,
        query: Query,
        lane: Lane,
    ) -> Result<Arc<Answer<PayersAnswer>>, QueryError> {
        self.summaries.ask(query, lane, self.holder).await
    }

    pub async fn demand(
        &self,
        query: Query,
        lane: Lane,
    ) -> Result<Arc<Answer<DemandAnswer>>, QueryError> {
        self.demands.ask(query, lane, self.holder).await
    }

    /// `query` names the buyer.
    pub async fn buyer(&self, query: Query) -> Result<Arc<Answer<BuyerAnswer>>, QueryError> {
        self.buyers.ask(query, Lane::Queries, self.holder).await
    }

    /// `query` has one subject.
    pub async fn wallet(&self, mut query: Query) -> Result<Arc<Answer<WalletAnswer>>, QueryError> {
        query.view = Some(View::Wallet);
        self.wallets.ask(query, Lane::Queries, self.holder).await
    }

    /// `query` has one subject.
    pub async fn trend(&self, mut query: Query) -> Result<Arc<Answer<TrendAnswer>>, QueryError> {
        query.view = Some(View::Trend);
        self.trends.ask(query, Lane::Queries, self.holder).await
    }

    /// `query` has one subject.
    pub async fn profile(&self, query: Query) -> Result<Arc<Answer<Profile>>, QueryError> {
        self.profiles.ask(query, Lane::Queries, self.holder).await
    }

    pub async fn verdicts(&self) -> Result<demand::Verdicts, QueryError> {
        self.workers.run_now(demand::Verdicts::read).await
    }

    /// Whether the backfill is at least 99% done.
    pub async fn has_its_history(&self) -> bool {
        let read = |context: &Context| Ok(IndexStatus::read(context.index, context.now)?.backfill);
        let backfill = self.workers.run_now(read).await;
        backfill.is_ok_and(|run| run.is_none_or(|run| run.blocks_left * 100 <= run.blocks_wanted))
    }

    /// An address that `from` has paid and that `payee` looks like. An error means that the index cannot say.
    pub async fn paid_lookalike(
        &self,
        from: Address,
        payee: Address,
    ) -> Result<Option<Address>, QueryError> {
        self.payee_lists.imitated(from, payee, self.holder).await
    }

    pub async fn daily_spend(
        &self,
        buyer: Address,
        signed: Signed,
    ) -> Result<DailySpend, QueryError> {
        let count = move |context: &Context| daily_spend::compute(context, buyer, signed);
        let caller = (Lane::Checks, self.holder);
        let spend = self.spending.get((buyer, signed), caller, count).await?;
        Ok(Arc::unwrap_or_clone(spend))
    }

    /// Why answers for the default window are partial, if they are. In watchlist scope, only the
    /// watched addresses are considered.
    pub async fn shortfall(&self) -> Result<Option<String>, QueryError> {
        let watchlist = self.workers.watchlist.clone();
        let read = move |context: &Context| {
            let end = window::end(context, &Query::about([]))?;
            let seconds = context.settings.window.seconds();
            let window = match watchlist.scope {
                config::Scope::All => Window::read(context, &[], end, seconds)?,
                config::Scope::Watchlist => {
                    Window::read_for(context, &watchlist.watch, end, seconds)?
                }
            };
            Ok(window.what_is_missing())
        };
        self.workers.run_now(read).await
    }
}
