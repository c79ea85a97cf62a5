//! Who paid an address, and how. `docs/payers.md` states the rules.

mod asked;
mod daily_spend;
pub mod days;
pub mod demand;
mod figure;
mod lookalikes;
mod needs;
mod number;
mod payee_lists;
mod profile;
mod prospect;
mod query;
mod ranking;
mod reach;
mod runner;
pub mod summary;
pub mod wallet;
mod watchlist;
pub mod window;
mod workers;

use std::sync::Arc;

use alloy::primitives::Address;

use chrono::DateTime;
use serde::Serialize;
use utoipa::ToSchema;

pub use crate::util::input::BadInput;
pub use daily_spend::{DailySpend, PaidTo, Signed};
pub use figure::{Amount, Figure};
pub use lookalikes::look_alike;
pub use profile::Profile;
pub use prospect::{Prospect, Reading};
pub use query::{Pins, Query};
pub use runner::Answer;
pub use summary::Summary;
pub use watchlist::{Interest, list_own_questions, list_questions};
pub use window::{Completeness, Window, can_show_a_return, unseen_claims};
pub use workers::{InterruptOnDrop, Lane, Workers};

use self::query::View;
use self::runner::Runner;
use crate::config;
use crate::indexer::IndexStatus;
use crate::store::{Index, Snapshot, StoreError};
use crate::util::limits::RetryAfter;
use crate::util::shares::{Full, Holder};
use crate::util::time::timestamp;

#[derive(Clone, Debug, thiserror::Error)]
pub enum QueryError {
    #[error(transparent)]
    BadInput(#[from] BadInput),
    #[error("{0}")]
    NotReady(String),
    #[error("too many costly queries are running; try again shortly")]
    Busy,
    #[error("your share of costly queries is in use; try again when one has ended")]
    ShareUsed,
    #[error("your share of this server's watchlist is used up, so this will not be read")]
    WatchlistShareUsed(RetryAfter),
    #[error("the query crashed")]
    Crashed,
    #[error("the query took too long; ask for a shorter window")]
    TooSlow,
    #[error(transparent)]
    Store(Arc<StoreError>),
}

impl QueryError {
    pub fn is_about_a_share(&self) -> bool {
        matches!(self, Self::ShareUsed | Self::WatchlistShareUsed(_))
    }
}

impl From<Full> for QueryError {
    fn from(full: Full) -> Self {
        match full {
            Full::Share => Self::ShareUsed,
            Full::Total => Self::Busy,
        }
    }
}

impl From<StoreError> for QueryError {
    fn from(error: StoreError) -> Self {
        error.note_damage();
        Self::Store(Arc::new(error))
    }
}

impl From<rusqlite::Error> for QueryError {
    fn from(error: rusqlite::Error) -> Self {
        StoreError::from(error).into()
    }
}

/// What the rules need besides the index.
pub struct Context<'a> {
    pub index: &'a Snapshot<'a>,
    pub settings: &'a config::PayersSettings,
    pub now: u64,
    pub needs: needs::Needs,
}

impl Context<'_> {
    fn known_sweepers(&self, query: &Query) -> Vec<Address> {
        let pinned = query.pins.known_sweepers.as_ref();
        pinned.unwrap_or(&self.settings.known_sweepers).clone()
    }

    fn reference_sellers(&self, query: &Query) -> Vec<Address> {
        let pinned = query.pins.reference_sellers.as_ref();
        pinned.unwrap_or(&self.settings.reference_sellers).clone()
    }

    /// The same snapshot, for an extra that shows what is there. What it lacks is not read first.
    fn aside(&self) -> Context<'_> {
        Context {
            needs: needs::Needs {
                end_block: self.needs.end_block,
                ..needs::Needs::default()
            },
            ..*self
        }
    }

    pub fn timestamp(&self) -> String {
        let time = DateTime::from_timestamp(self.now.cast_signed(), 0).unwrap_or_default();
        timestamp(time)
    }
}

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
    payee_lists: Arc<payee_lists::PayeeLists>,
    spending: Arc<daily_spend::SpendCache>,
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
            payee_lists: payee_lists::PayeeLists::new(workers.clone()),
            spending: daily_spend::SpendCache::new(workers.clone()),
            workers,
        }
    }

    /// The same answers, from this caller's share of the workers and of the watchlist.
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

    pub async fn verdicts(&self) -> Result<demand::Verdicts, QueryError> {
        self.workers.run_now(demand::Verdicts::read).await
    }

    /// Whether the backfill has ended, or all but.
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
        self.spending.get(buyer, signed, self.holder).await
    }

    /// Why default answers are not whole, if they are not. In watchlist scope: those about watched addresses.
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
