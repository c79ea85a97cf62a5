//! Ranks the addresses that got payments, from a pass that is run on request and kept for a while.

mod pass;

use std::cmp::Reverse;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use alloy::primitives::Address;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::demand::Verdict;
use super::desk::{InterruptOnDrop, Workers};
use super::{BadInput, Completeness, Query, QueryError, RawQuery, Window};
use crate::chain::Units;
use crate::sync::Lock;

const KEPT_WINDOWS: usize = 4;
/// A pass is repeated only after this many times its own duration, so passes use little of a core.
const REST_FACTOR: u32 = 20;
/// With an older table at hand, a caller waits only this long for a newer one.
const BRIEF_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SellerOrder {
    #[default]
    Customers,
    ReturningCustomers,
    Payments,
    Value,
}

#[derive(Clone, Debug, Default, Deserialize, clap::Args, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RawSellersQuery {
    /// How far back to look, such as 7d; by default as for demand
    #[arg(long, value_name = "DURATION")]
    #[param(example = "7d")]
    pub window: Option<String>,
    /// customers (the default), returning_customers, payments or value
    #[arg(long, value_name = "FIELD")]
    #[param(inline, value_type = Option<SellerOrder>)]
    pub sort: Option<String>,
    /// Rows to show, 1 to 1000; 10 by default
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[param(value_type = Option<u64>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// Rows to skip
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[param(value_type = Option<u64>)]
    pub offset: Option<String>,
}

pub struct SellersQuery {
    pub page: Query,
    pub sort: SellerOrder,
}

impl RawSellersQuery {
    pub fn parse(self) -> Result<SellersQuery, BadInput> {
        let sort = match self.sort.as_deref().unwrap_or_default() {
            "" | "customers" => SellerOrder::Customers,
            "returning_customers" | "returning" => SellerOrder::ReturningCustomers,
            "payments" => SellerOrder::Payments,
            "value" => SellerOrder::Value,
            _ => {
                let problem = "expected customers, returning_customers, payments or value".into();
                return Err(BadInput {
                    field: "sort",
                    problem,
                });
            }
        };
        let options = RawQuery {
            window: self.window,
            to_block: None,
            limit: self.limit,
            offset: self.offset,
        };
        let page = options.apply(Query::about([]))?;
        Ok(SellersQuery { page, sort })
    }
}

/// A figure is `null` if the address ran past a budget.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Seller {
    #[schema(value_type = String)]
    pub address: Address,
    pub verdict: Verdict,
    pub customers: Option<u64>,
    pub returning_customers: Option<u64>,
    pub buyers: Option<u64>,
    pub payments: Option<u64>,
    pub units: Option<Units>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SellersAnswer {
    pub computed_at: String,
    pub as_of_block: u64,
    pub status: Completeness,
    pub window: Window,
    pub sort: SellerOrder,
    pub sellers: Vec<Seller>,
    /// How many rows come after those shown.
    pub sellers_truncated: u64,
    /// Addresses that got payments, but lead by no measure and so were left out.
    pub unranked: u64,
}

struct Table {
    computed_at: String,
    window: Window,
    sellers: Vec<Seller>,
    unranked: u64,
}

type Pass = Shared<BoxFuture<'static, Result<Arc<Table>, QueryError>>>;

struct Kept {
    window: Option<u64>,
    table: Arc<Table>,
    good_until: Instant,
}

#[derive(Default)]
struct State {
    kept: Vec<Kept>,
    /// One pass runs at a time, whether or not anyone still waits for it.
    running: Option<(Option<u64>, Pass)>,
}

pub struct Board {
    workers: Arc<Workers>,
    state: Arc<Mutex<State>>,
}

impl Board {
    pub fn new(workers: Arc<Workers>) -> Self {
        Self {
            workers,
            state: Arc::default(),
        }
    }

    /// Waits up to `patience` for a first table of this window.
    pub async fn ask(
        &self,
        query: &SellersQuery,
        patience: Duration,
    ) -> Result<SellersAnswer, QueryError> {
        let window = query.page.window_seconds;
        let older = {
            let state = self.state.locked();
            match state.kept.iter().find(|kept| kept.window == window) {
                Some(kept) if kept.good_until > Instant::now() => {
                    return Ok(kept.table.page(query));
                }
                kept => kept.map(|kept| kept.table.clone()),
            }
        };
        let wait = if older.is_some() {
            BRIEF_WAIT
        } else {
            patience
        };
        let table = match tokio::time::timeout(wait, self.fresh_table(window)).await {
            Ok(table) => table?,
            Err(_) => older.ok_or(QueryError::NotReady("the ranking is being computed".into()))?,
        };
        Ok(table.page(query))
    }

    async fn fresh_table(&self, window: Option<u64>) -> Result<Arc<Table>, QueryError> {
        loop {
            let (its_window, pass) = {
                let mut state = self.state.locked();
                state
                    .running
                    .get_or_insert_with(|| (window, self.start(window)))
                    .clone()
            };
            let table = pass.await;
            if its_window == window {
                return table;
            }
        }
    }

    fn start(&self, window: Option<u64>) -> Pass {
        let (workers, state) = (self.workers.clone(), self.state.clone());
        let task = tokio::spawn(async move {
            let (guard, started) = (InterruptOnDrop::default(), Instant::now());
            let interrupt = guard.0.clone();
            let pass = tokio::task::spawn_blocking(move || pass::run(&workers, &interrupt, window));
            let table = pass.await.unwrap_or(Err(QueryError::Busy)).map(Arc::new);
            let mut state = state.locked();
            state.running = None;
            state.keep(window, table.clone()?, started.elapsed());
            table
        });
        task.map(|ended| ended.unwrap_or(Err(QueryError::Busy)))
            .boxed()
            .shared()
    }
}

impl State {
    fn keep(&mut self, window: Option<u64>, table: Arc<Table>, took: Duration) {
        self.kept.retain(|kept| kept.window != window);
        self.kept.truncate(KEPT_WINDOWS - 1);
        let good_until = Instant::now() + took * REST_FACTOR;
        self.kept.insert(
            0,
            Kept {
                window,
                table,
                good_until,
            },
        );
    }
}

impl Table {
    fn page(&self, query: &SellersQuery) -> SellersAnswer {
        let mut ranked: Vec<&Seller> = self.sellers.iter().collect();
        ranked.sort_unstable_by_key(|seller| {
            let first = match query.sort {
                SellerOrder::Customers => seller.customers.map(u128::from),
                SellerOrder::ReturningCustomers => seller.returning_customers.map(u128::from),
                SellerOrder::Payments => seller.payments.map(u128::from),
                SellerOrder::Value => seller.units.map(|units| units.0),
            };
            (
                Reverse((first, seller.customers, seller.payments, seller.units)),
                seller.address,
            )
        });
        let Query { offset, limit, .. } = query.page;
        SellersAnswer {
            computed_at: self.computed_at.clone(),
            as_of_block: self.window.to_block,
            status: self.window.status(),
            window: self.window.clone(),
            sort: query.sort,
            sellers_truncated: ranked.len().saturating_sub(offset + limit) as u64,
            sellers: ranked
                .into_iter()
                .skip(offset)
                .take(limit)
                .cloned()
                .collect(),
            unranked: self.unranked,
        }
    }
}
