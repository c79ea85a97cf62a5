//! A seller's demand in one row, kept for a short while, for callers that ask about many or often.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use alloy::primitives::Address;
use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use serde::Serialize;
use tokio::time::timeout;
use utoipa::ToSchema;

use super::demand::{self, Demand, Outlook, Period, Verdict};
use super::watchlist::Interest;
use super::workers::Workers;
use super::{Completeness, Context, Figure, Lane, Query, QueryError};
use crate::chain::Units;
use crate::util::shares::Holder;
use crate::util::sync::Lock;

const MOST_KEPT: u64 = 30_000;
/// From the start of its computation, so that no row is ever a minute old.
const KEPT_FOR: Duration = Duration::from_secs(45);
/// The blocks that it lacks may come at any moment.
const KEPT_WHILE_UNREAD: Duration = Duration::from_millis(500);
const LONGEST_BATCH: Duration = Duration::from_secs(10);
/// A batch takes a new snapshot this often, so that it does not hold up the write-ahead log.
const SNAPSHOT_TIME: Duration = Duration::from_secs(1);

/// A figure is `null` if it rests on something that was not read.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SellerVerdict {
    #[schema(value_type = String)]
    pub address: Address,
    pub status: Completeness,
    pub verdict: Verdict,
    pub backing_units: Option<Units>,
    pub seen_customers: Option<u64>,
    pub customers: Option<u64>,
    pub returning_customers: Option<u64>,
    pub payments: Option<u64>,
    pub units: Option<Units>,
    /// Where its window ends. `null` if it was not judged in time.
    pub block: Option<u64>,
    /// The verdict on the payments that were read and are visible.
    #[serde(skip)]
    pub verdict_so_far: Verdict,
    /// What has yet to be read before the verdict can be trusted, and when it will be there.
    #[serde(skip)]
    pub unread: Option<Arc<str>>,
    /// The blocks of gaps that were too small to withhold the verdict for.
    #[serde(skip)]
    pub overlooked_blocks: u64,
    #[serde(skip)]
    pub awaits_funding: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Span {
    /// As for demand: this many seconds, or the default window.
    Window(Option<u64>),
    /// The default window, which a gap does not shorten.
    AcrossGaps,
}

type Key = (Address, Span);
type Judging = Shared<BoxFuture<'static, Result<SellerVerdict, QueryError>>>;

pub struct VerdictCache {
    workers: Arc<Workers>,
    kept: Cache<Key, (SellerVerdict, Instant)>,
    running: Mutex<HashMap<Address, Judging>>,
}

impl SellerVerdict {
    pub fn of(address: Address, demand: &Demand) -> Self {
        let (figures, is_ok) = (&demand.figures, demand.status == Completeness::Ok);
        let is_read = demand.window.shortfall().is_none();
        let paid = figures.payments;
        let paid = paid.filter(|paid| Figure::new(Some(paid.count), is_read) != Figure::Unknown);
        Self {
            address,
            status: demand.status,
            verdict: demand.verdict,
            backing_units: demand.backing().filter(|_| is_read),
            seen_customers: demand.seen_customers().filter(|_| is_ok),
            customers: figures.customers.filter(|_| is_ok),
            returning_customers: demand.returning_customers().filter(|_| is_ok),
            payments: paid.map(|paid| paid.count),
            units: paid.map(|paid| paid.units),
            block: Some(demand.window.to_block),
            verdict_so_far: demand.verdict_so_far,
            unread: demand.unread().map(Arc::from),
            overlooked_blocks: 0,
            awaits_funding: demand.awaits_funding(),
        }
    }

    /// Whether the verdict rests on all that it needs.
    pub fn is_whole(&self) -> bool {
        self.verdict != Verdict::Incomplete && self.unread.is_none() && self.overlooked_blocks == 0
    }

    pub fn unread(address: Address) -> Self {
        Self {
            address,
            status: Completeness::Partial,
            verdict: Verdict::Incomplete,
            backing_units: None,
            seen_customers: None,
            customers: None,
            returning_customers: None,
            payments: None,
            units: None,
            block: None,
            verdict_so_far: Verdict::Incomplete,
            unread: None,
            overlooked_blocks: 0,
            awaits_funding: false,
        }
    }
}

impl VerdictCache {
    pub fn new(workers: Arc<Workers>) -> Arc<Self> {
        let kept = Cache::builder()
            .max_capacity(MOST_KEPT)
            .eviction_policy(EvictionPolicy::lru());
        Arc::new(Self {
            workers,
            kept: kept.build(),
            running: Mutex::default(),
        })
    }

    /// The work goes on if its caller leaves, so that a busy seller's verdict is there next time.
    pub async fn one(
        self: &Arc<Self>,
        address: Address,
        holder: Holder,
    ) -> Result<SellerVerdict, QueryError> {
        if let Some(verdict) = self.fresh((address, Span::AcrossGaps)) {
            return Ok(verdict);
        }
        let mut is_own = false;
        let judging = {
            let mut running = self.running.locked();
            let started = running.entry(address).or_insert_with(|| {
                is_own = true;
                self.start(address, holder)
            });
            started.clone()
        };
        match judging.await {
            // Another caller's share is no reason to refuse this one.
            Err(error) if !is_own && error.is_about_a_share() => self.start(address, holder).await,
            outcome => outcome,
        }
    }

    /// In the order asked. Those that are not reached in time are `incomplete`.
    pub async fn many(
        self: &Arc<Self>,
        addresses: &[Address],
        window_seconds: Option<u64>,
        holder: Holder,
    ) -> Result<Vec<SellerVerdict>, QueryError> {
        let rows = addresses.iter().map(|&address| {
            let kept = self.fresh((address, Span::Window(window_seconds)));
            kept.unwrap_or_else(|| SellerVerdict::unread(address))
        });
        let rows = Arc::new(Mutex::new(Vec::from_iter(rows)));
        let filling = async {
            while rows.locked().iter().any(|row| row.block.is_none()) {
                let (cache, rows) = (self.clone(), rows.clone());
                let work = move |context: &Context| cache.fill(context, &rows, window_seconds);
                self.workers.run(Lane::Queries, holder, work).await?;
            }
            Ok::<_, QueryError>(())
        };
        timeout(LONGEST_BATCH, filling).await.unwrap_or(Ok(()))?;
        Ok(rows.locked().clone())
    }

    fn fresh(&self, key: Key) -> Option<SellerVerdict> {
        let (verdict, good_until) = self.kept.get(&key)?;
        (Instant::now() < good_until).then_some(verdict)
    }

    fn start(self: &Arc<Self>, address: Address, holder: Holder) -> Judging {
        let (cache, judge) = (self.clone(), self.clone());
        let work = move |context: &Context| judge.judge_across_gaps(context, address, holder);
        let task = tokio::spawn(async move {
            let outcome = cache.workers.run(Lane::Checks, holder, work).await;
            cache.running.locked().remove(&address);
            outcome
        });
        let outcome = task.map(|ended| ended.unwrap_or(Err(QueryError::Crashed)));
        outcome.boxed().shared()
    }

    /// Judges the rows that are still unread, for as long as one snapshot may last.
    fn fill(
        &self,
        context: &Context,
        rows: &Mutex<Vec<SellerVerdict>>,
        window_seconds: Option<u64>,
    ) -> Result<(), QueryError> {
        let (started, mut period) = (Instant::now(), None);
        let unread =
            |(at, row): (usize, &SellerVerdict)| row.block.is_none().then_some((at, row.address));
        let waiting = Vec::from_iter(rows.locked().iter().enumerate().filter_map(unread));
        for (at, address) in waiting {
            let verdict = match self.fresh((address, Span::Window(window_seconds))) {
                Some(kept) => kept,
                None => self.judge(context, address, window_seconds, &mut period)?,
            };
            rows.locked()[at] = verdict;
            if started.elapsed() > SNAPSHOT_TIME {
                break;
            }
        }
        Ok(())
    }

    /// `shared` carries the window from one address of a snapshot to the next.
    fn judge(
        &self,
        context: &Context,
        address: Address,
        window_seconds: Option<u64>,
        shared: &mut Option<Period>,
    ) -> Result<SellerVerdict, QueryError> {
        let started = Instant::now();
        let query = Query {
            window_seconds,
            limit: 1,
            ..Query::about([address])
        };
        let demand = match shared {
            // Where blocks were read by filter, each address has a window of its own.
            _ if context.index.has_filtered_blocks() => {
                let question = (&query, Interest::None, Holder::Exempt);
                let compute = |context: &Context| demand::compute(context, &query);
                self.workers.answer_about(context, question, compute)?
            }
            Some(period) => demand::compute_in(context, &query, period.clone())?,
            None => {
                let period = shared.insert(Period::read(context, &query)?);
                demand::compute_in(context, &query, period.clone())?
            }
        };
        let verdict = SellerVerdict::of(address, &demand);
        self.keep(Span::Window(window_seconds), &verdict, &demand, started);
        Ok(verdict)
    }

    fn judge_across_gaps(
        &self,
        context: &Context,
        address: Address,
        holder: Holder,
    ) -> Result<SellerVerdict, QueryError> {
        let started = Instant::now();
        let query = Query {
            limit: 1,
            ..Query::about([address])
        };
        let question = (&query, Interest::History, holder);
        let compute = |context: &Context| across_gaps(context, &query, address);
        let (verdict, demand) = self.workers.answer_about(context, question, compute)?;
        self.keep(Span::AcrossGaps, &verdict, &demand, started);
        Ok(verdict)
    }

    fn keep(&self, span: Span, verdict: &SellerVerdict, demand: &Demand, started: Instant) {
        let kept_for = match demand.window.shortfall() {
            None => KEPT_FOR,
            Some(_) => KEPT_WHILE_UNREAD,
        };
        let key = (verdict.address, span);
        self.kept.insert(key, (verdict.clone(), started + kept_for));
    }
}

fn across_gaps(
    context: &Context,
    query: &Query,
    address: Address,
) -> Result<(SellerVerdict, Demand), QueryError> {
    let (period, overlooked_blocks) = Period::across_gaps(context, query)?;
    let demand = demand::compute_in(context, query, period.clone())?;
    let mut verdict = SellerVerdict {
        overlooked_blocks,
        ..SellerVerdict::of(address, &demand)
    };
    if let Some(cause) = &verdict.unread
        && let Some(outlook) = Outlook::read(context, &period)?.map(|it| it.to_string())
        && !cause.contains(&outlook)
    {
        verdict.unread = Some(format!("{cause}; {outlook}").into());
    }
    Ok((verdict, demand))
}
