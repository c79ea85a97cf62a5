//! The whole market: every seller with its verdict, and the volume. `docs/sellers.md` explains it.
//!
//! A `scan` judges every seller in one window, at one block, and writes a `table`. The daemon's
//! `upkeep` keeps the tables of the standard windows stored in the index. Any other window is
//! scanned `on_request`. The `ranking`, the `volume` and the `verdicts` read those tables.

mod basis;
mod confirmation;
mod lookup;
mod market;
mod newest_verdicts;
mod on_request;
mod pace;
mod payee_senders;
mod ranking;
mod sample;
mod scan;
mod sum;
mod table;
mod totals;
mod upkeep;
mod verdict;
mod verdicts;
pub mod volume;

use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::Address;

pub use confirmation::{Confirmation, Confirmations};
pub use market::NamedPayees;
pub use ranking::{SellerOrder, SellersAnswer, SellersQuery};
pub use verdict::SellerVerdict;

use self::basis::Basis;
use self::lookup::Tables;
use self::market::Market;
use self::verdicts::Verdicts;
use self::volume::{Counted, VolumeQuery};
use crate::chain;
use crate::config::Config;
use crate::db::DatabaseFile;
use crate::indexer::{BeforePruning, Goal, SenderReader};
use crate::payers::demand::Verdict;
use crate::payers::{Lane, Payers, Query, QueryError};
use crate::util::shares::Holder;

/// Answers questions about many sellers at once, and gives one seller's verdict quickly.
#[derive(Clone)]
pub struct Sellers {
    /// Answers all other queries about an address, within the same caller's share of the workers.
    pub payers: Payers,
    holder: Holder,
    tables: Arc<Tables>,
    verdicts: Arc<Verdicts>,
}

impl Sellers {
    pub fn new(
        payers: Payers,
        config: Arc<Config>,
        reports_file: Arc<DatabaseFile>,
        named_payees: NamedPayees,
    ) -> Self {
        let market = Market::new(payers.workers(), config, reports_file, named_payees);
        Self {
            payers,
            holder: Holder::Exempt,
            tables: Tables::new(market.clone()),
            verdicts: Verdicts::new(market),
        }
    }

    /// A handle whose queries count against `holder`'s share of the workers.
    pub fn on_behalf_of(&self, holder: Holder) -> Self {
        Self {
            payers: self.payers.on_behalf_of(holder),
            holder,
            tables: self.tables.clone(),
            verdicts: self.verdicts.clone(),
        }
    }

    /// Waits up to `patience` if this window has no table yet.
    pub async fn ranking(
        &self,
        query: SellersQuery,
        patience: Duration,
    ) -> Result<SellersAnswer, QueryError> {
        let basis = Basis::of(&query.page);
        let page = move |table: &lookup::Opened| ranking::page(table, &query);
        self.tables.read(basis, self.holder, patience, page).await
    }

    /// Waits up to `patience` if this window has no table yet.
    pub async fn volume(
        &self,
        query: VolumeQuery,
        patience: Duration,
    ) -> Result<Counted, QueryError> {
        volume::count(&self.tables, query, self.holder, patience).await
    }

    /// On the default window, and up to a minute old.
    pub async fn verdict(&self, address: Address) -> Result<SellerVerdict, QueryError> {
        self.verdicts.one(address, self.holder).await
    }

    /// In the order asked, and each up to a minute old.
    pub async fn verdicts(
        &self,
        addresses: &[Address],
        window_seconds: Option<u64>,
    ) -> Result<Vec<SellerVerdict>, QueryError> {
        let verdicts = &self.verdicts;
        verdicts.many(addresses, window_seconds, self.holder).await
    }

    /// For background tasks: uses no query worker, and does not add the address to the watchlist.
    pub async fn verdict_aside(&self, address: Address) -> Result<SellerVerdict, QueryError> {
        self.verdicts.aside(address).await
    }

    /// For a badge: the verdict on the default window, and the time of the block at which that ends.
    pub async fn dated_verdict(&self, address: Address) -> Result<(Verdict, u64), QueryError> {
        if let Some(stored) = self.verdicts.dated(address, self.holder).await? {
            return Ok(stored);
        }
        let query = Query {
            limit: 1,
            ..Query::about([address])
        };
        let demand = &self.payers.demand(query, Lane::Queries).await?.value.demand;
        Ok((
            demand.verdict,
            chain::now().saturating_sub(demand.window.lag_seconds),
        ))
    }

    /// Does blocking I/O.
    pub fn confirmations(&self) -> Result<Confirmations, QueryError> {
        self.tables.market.confirmations()
    }

    /// Keeps the stored tables fresh, and reads who sent the payments of unconfirmed payees.
    /// Returns only if the indexer's scope is not `all`, as there is then no market to scan.
    pub async fn keep_up(&self, senders: Arc<SenderReader>) {
        upkeep::run(&self.tables, &self.verdicts.newest, senders).await;
    }

    /// For the indexer: it records the totals of the days that are about to be pruned.
    pub fn before_pruning(&self, goal: Goal) -> BeforePruning {
        let market = self.tables.market.clone();
        Box::new(move |blocks, interrupt| {
            let outcome = match goal {
                Goal::Follow => volume::record_days_up_to(&market, blocks.to, interrupt),
                // No daemon will record the later days, and their history is being pruned.
                Goal::CatchUp => volume::record_finished_days(&market, blocks.to, interrupt),
            };
            if let Err(error) = outcome {
                tracing::warn!("the volume of the days being pruned was not recorded: {error}");
            }
        })
    }
}
