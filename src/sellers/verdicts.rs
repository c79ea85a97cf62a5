//! A seller's demand in one row, for callers that ask about many sellers or ask often. It comes from
//! the stored table if that is recent. Otherwise it is computed, and kept for a short while.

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

use super::market::Market;
use super::table::{Seller, Table};
use crate::chain::Units;
use crate::payers::demand::{self, Demand, Outlook, Period, Verdict};
use crate::payers::{Completeness, Context, Figure, Interest, Lane, Query, QueryError, window};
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
    #[serde(skip)]
    pub window_seconds: Option<u64>,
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

pub struct Verdicts {
    market: Arc<Market>,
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
            window_seconds: Some(demand.window.seconds),
            verdict_so_far: demand.verdict_so_far,
            unread: demand.unread().map(Arc::from),
            overlooked_blocks: 0,
            awaits_funding: demand.awaits_funding(),
        }
    }

    /// `seller` is a whole row of `table`.
    fn of_stored(seller: Seller, table: &Table) -> Self {
        Self {
            status: Completeness::Ok,
            verdict: seller.verdict,
            backing_units: seller.backing_units,
            seen_customers: seller.seen_customers,
            customers: seller.customers,
            returning_customers: seller.returning_customers,
            payments: seller.payments,
            units: seller.units,
            block: Some(table.header.to_block),
            window_seconds: Some(table.header.seconds),
            verdict_so_far: seller.verdict,
            ..Self::unread(seller.address)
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
            window_seconds: None,
            verdict_so_far: Verdict::Incomplete,
            unread: None,
            overlooked_blocks: 0,
            awaits_funding: false,
        }
    }
}

impl Verdicts {
    pub fn new(market: Arc<Market>) -> Arc<Self> {
        let kept = Cache::builder()
            .max_capacity(MOST_KEPT)
            .eviction_policy(EvictionPolicy::lru());
        Arc::new(Self {
            market,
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
                self.market.workers.run(Lane::Queries, holder, work).await?;
            }
            Ok::<_, QueryError>(())
        };
        timeout(LONGEST_BATCH, filling).await.unwrap_or(Ok(()))?;
        Ok(rows.locked().clone())
    }

    /// From the stored table even if that is some minutes old, and otherwise computed.
    pub async fn aside(self: &Arc<Self>, address: Address) -> Result<SellerVerdict, QueryError> {
        let this = self.clone();
        let work = move |context: &Context| {
            let oldest = context.settings.max_lag.0;
            if let Some((verdict, _)) = this.stored(context, address, None, oldest)? {
                return Ok(verdict);
            }
            let demand = demand::compute(context, &Query::about([address]))?;
            Ok(SellerVerdict::of(address, &demand))
        };
        self.market.workers.run_now(work).await
    }

    /// The stored verdict even if it is some minutes old, with the time of its block.
    pub async fn dated(
        self: &Arc<Self>,
        address: Address,
        holder: Holder,
    ) -> Result<Option<(Verdict, u64)>, QueryError> {
        let this = self.clone();
        let work = move |context: &Context| {
            let stored = this.stored(context, address, None, context.settings.max_lag.0)?;
            let Some((verdict, block)) =
                stored.and_then(|(row, _)| Some((row.verdict, row.block?)))
            else {
                return Ok(None);
            };
            Ok(Some((verdict, window::moment(context, block)?.time)))
        };
        self.market.workers.run(Lane::Queries, holder, work).await
    }

    /// The seller's stored verdict, with how much longer it may be used. `None` unless it is whole,
    /// younger than `oldest`, and the seller has neither got nor sent a transfer since.
    fn stored(
        &self,
        context: &Context,
        address: Address,
        window_seconds: Option<u64>,
        oldest: Duration,
    ) -> Result<Option<(SellerVerdict, Duration)>, QueryError> {
        let (index, db) = (context.index, context.index.connection());
        // Gaps and blocks that were read by filter give a seller a window of its own.
        if index.has_filtered_blocks() || index.coverage().ranges().len() != 1 {
            return Ok(None);
        }
        let mut tables = Table::all(db)?.into_iter();
        let Some(table) = tables.find(|table| table.is_of(window_seconds)) else {
            return Ok(None);
        };
        let (header, end) = (&table.header, window::end(context, &Query::about([]))?);
        let time_left = match header.is_of_version(index) {
            true => oldest,
            false => oldest.saturating_sub(header.age()),
        };
        let is_usable = !time_left.is_zero() && !end.is_stale && header.has_the_same_history(index);
        if !is_usable || !header.is_valid(&self.market, index)? {
            return Ok(None);
        }
        let Some(wallet) = index.wallet_of(address)? else {
            return Ok(None);
        };
        let seller = table.seller(db, wallet)?.filter(|seller| seller.is_whole);
        Ok(match seller {
            Some(seller) if !index.sales().was_active_after(wallet, header.to_block)? => {
                Some((SellerVerdict::of_stored(seller, &table), time_left))
            }
            _ => None,
        })
    }

    fn fresh(&self, key: Key) -> Option<SellerVerdict> {
        let (verdict, good_until) = self.kept.get(&key)?;
        (Instant::now() < good_until).then_some(verdict)
    }

    fn start(self: &Arc<Self>, address: Address, holder: Holder) -> Judging {
        let (cache, judge) = (self.clone(), self.clone());
        let work = move |context: &Context| judge.judge_across_gaps(context, address, holder);
        let task = tokio::spawn(async move {
            let outcome = cache.market.workers.run(Lane::Checks, holder, work).await;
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
        let (started, span) = (Instant::now(), Span::Window(window_seconds));
        if let Some((verdict, time_left)) =
            self.stored(context, address, window_seconds, KEPT_FOR)?
        {
            return Ok(self.keep(span, verdict, started + time_left));
        }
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
                self.market
                    .workers
                    .answer_about(context, question, compute)?
            }
            Some(period) => demand::figures_in(context, &query, period.clone())?,
            None => {
                let period = shared.insert(Period::read(context, &query)?);
                demand::figures_in(context, &query, period.clone())?
            }
        };
        let verdict = SellerVerdict::of(address, &demand);
        Ok(self.keep(span, verdict, started + time_to_keep(&demand)))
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
        let compute = |context: &Context| match self.stored(context, address, None, KEPT_FOR)? {
            Some(stored) => Ok(stored),
            None => across_gaps(context, &query, address),
        };
        let (verdict, time_left) = self
            .market
            .workers
            .answer_about(context, question, compute)?;
        Ok(self.keep(Span::AcrossGaps, verdict, started + time_left))
    }

    fn keep(&self, span: Span, verdict: SellerVerdict, until: Instant) -> SellerVerdict {
        let key = (verdict.address, span);
        self.kept.insert(key, (verdict.clone(), until));
        verdict
    }
}

fn time_to_keep(demand: &Demand) -> Duration {
    match demand.window.shortfall() {
        None => KEPT_FOR,
        Some(_) => KEPT_WHILE_UNREAD,
    }
}

fn across_gaps(
    context: &Context,
    query: &Query,
    address: Address,
) -> Result<(SellerVerdict, Duration), QueryError> {
    let (period, overlooked_blocks) = Period::across_gaps(context, query)?;
    let demand = demand::figures_in(context, query, period.clone())?;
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
    Ok((verdict, time_to_keep(&demand)))
}
