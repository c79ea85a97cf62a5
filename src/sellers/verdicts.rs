//! Finds a seller's verdict for callers that ask about many sellers or ask often. It comes from
//! the stored table if that is recent. Otherwise it is computed, and cached for a short while.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use alloy::primitives::Address;
use futures_util::FutureExt;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tokio::time::timeout;

use super::market::Market;
use super::newest_verdicts::{NewestVerdicts, VERDICT_LIFETIME};
use super::table::Table;
use super::verdict::SellerVerdict;
use crate::payers::demand::{self, Demand, Outlook, Period, Verdict};
use crate::payers::{Context, InFlight, Interest, Lane, Query, QueryError, window};
use crate::util::shares::Holder;
use crate::util::sync::Lock;

const MOST_KEPT: u64 = 30_000;
/// The blocks that it lacks may come at any moment.
const KEPT_WHILE_UNREAD: Duration = Duration::from_millis(500);
const LONGEST_BATCH: Duration = Duration::from_secs(10);
/// A batch takes a new snapshot this often, so that it does not hold up the write-ahead log.
const SNAPSHOT_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Span {
    /// As for demand: this many seconds, or the default window.
    Window(Option<u64>),
    /// The default window, which a gap does not shorten.
    AcrossGaps,
}

type Key = (Address, Span);

/// A cached verdict. It is used until `good_until`, unless a reorg comes first.
#[derive(Clone)]
struct Kept {
    verdict: SellerVerdict,
    good_until: Instant,
    index_version: u64,
}

pub struct Verdicts {
    market: Arc<Market>,
    kept: Cache<Key, Kept>,
    running: Arc<InFlight<Address, SellerVerdict>>,
    pub newest: Arc<NewestVerdicts>,
}

impl Verdicts {
    pub fn new(market: Arc<Market>) -> Arc<Self> {
        let kept = Cache::builder()
            .max_capacity(MOST_KEPT)
            .eviction_policy(EvictionPolicy::lru());
        Arc::new(Self {
            newest: NewestVerdicts::new(market.clone()),
            market,
            kept: kept.build(),
            running: Arc::default(),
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
        if let Some(verdict) = self.newest.get(address, holder).await? {
            return Ok(verdict);
        }
        let this = self.clone();
        let start = move || {
            let (workers, this) = (this.market.workers.clone(), this.clone());
            let work = move |context: &Context| this.judge_across_gaps(context, address, holder);
            async move { workers.run(Lane::Checks, holder, work).await }.boxed()
        };
        let running = &self.running;
        running
            .join_with_grace(address, VERDICT_LIFETIME, start)
            .await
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
        let Some(table) = Table::fit_for_verdicts(context, &self.market, window_seconds)? else {
            return Ok(None);
        };
        let header = &table.header;
        let time_left = match header.is_of_version(index) {
            true => oldest,
            false => oldest.saturating_sub(header.age()),
        };
        if time_left.is_zero() {
            return Ok(None);
        }
        let Some(wallet) = index.wallet_of(address)? else {
            return Ok(None);
        };
        let seller = table.seller(db, wallet)?.filter(|seller| seller.is_whole);
        Ok(match seller {
            Some(seller) if !index.sales().was_active_after(wallet, header.to_block)? => {
                Some((SellerVerdict::of_stored(&seller, header), time_left))
            }
            _ => None,
        })
    }

    fn fresh(&self, key: Key) -> Option<SellerVerdict> {
        let kept = self.kept.get(&key)?;
        let index = &self.market.workers.index;
        let is_fresh =
            Instant::now() < kept.good_until && !index.took_blocks_back_since(kept.index_version);
        is_fresh.then_some(kept.verdict)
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
            self.stored(context, address, window_seconds, VERDICT_LIFETIME)?
        {
            return Ok(self.keep(context, span, verdict, started + time_left));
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
        Ok(self.keep(context, span, verdict, started + time_to_keep(&demand)))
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
        let compute =
            |context: &Context| match self.stored(context, address, None, VERDICT_LIFETIME)? {
                Some(stored) => Ok(stored),
                None => across_gaps(context, &query, address),
            };
        let (verdict, time_left) = self
            .market
            .workers
            .answer_about(context, question, compute)?;
        Ok(self.keep(context, Span::AcrossGaps, verdict, started + time_left))
    }

    fn keep(
        &self,
        context: &Context,
        span: Span,
        verdict: SellerVerdict,
        good_until: Instant,
    ) -> SellerVerdict {
        let kept = Kept {
            verdict: verdict.clone(),
            good_until,
            index_version: context.index.version(),
        };
        self.kept.insert((verdict.address, span), kept);
        verdict
    }
}

fn time_to_keep(demand: &Demand) -> Duration {
    match demand.window.shortfall() {
        None => VERDICT_LIFETIME,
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
