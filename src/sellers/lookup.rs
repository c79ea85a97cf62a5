//! Finds the table for a query: a stored one, a cached temporary one, or a newly scanned one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::watch;

use super::basis::Basis;
use super::market::Market;
use super::on_request::{OnRequest, Temporary};
use super::table::{Header, Table};
use super::totals::Totals;
use crate::chain::RangeSet;
use crate::config::Scope;
use crate::payers::demand::Rules;
use crate::payers::{Context, Lane, QueryError, Window, window};
use crate::util::shares::Holder;
use crate::util::sync::Lock;

/// With at most this many stored sales, a scan is so quick that an outdated table is never served.
const SALES_OF_A_SMALL_MARKET: u64 = 5000;
/// A table that was made on request is used again for this many times the duration of its scan.
const REUSE_FACTOR: u32 = 20;

pub struct Tables {
    pub market: Arc<Market>,
    on_request: Arc<OnRequest>,
    /// Whether this process keeps the tables of the standard windows up to date.
    pub is_kept_up: AtomicBool,
    /// Notifies waiting readers each time the daemon stores a table, or fails to.
    pub stored: watch::Sender<()>,
}

/// A table, ready to be read.
pub struct Opened<'a> {
    pub db: &'a Connection,
    pub table: Table,
    pub totals: Totals,
    /// The table's window, with its lag measured at the time of opening.
    pub window: Window,
    /// Whether it is stored, and so will be replaced by a newer one within minutes.
    pub is_stored: bool,
}

pub trait Reader<T>: Fn(&Opened) -> Result<T, QueryError> + Send + Sync + 'static {}
impl<T, F: Fn(&Opened) -> Result<T, QueryError> + Send + Sync + 'static> Reader<T> for F {}

enum Found<T> {
    Answer(T),
    /// The daemon's background task will store this table, so the caller should wait.
    Coming,
    Nothing,
}

impl Tables {
    pub fn new(market: Arc<Market>) -> Arc<Self> {
        Arc::new(Self {
            on_request: OnRequest::new(market.clone()),
            market,
            is_kept_up: AtomicBool::new(false),
            stored: watch::Sender::new(()),
        })
    }

    pub fn is_kept_up(&self) -> bool {
        self.is_kept_up.load(Ordering::Relaxed)
    }

    /// Waits up to `patience` for a table. A scan that has started continues after the timeout.
    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        basis: Basis,
        holder: Holder,
        patience: Duration,
        reader: impl Reader<T>,
    ) -> Result<T, QueryError> {
        let (reader, asked_at) = (Arc::new(reader), Instant::now());
        let mut stored = self.stored.subscribe();
        let reading = async {
            loop {
                let (this, reader) = (self.clone(), reader.clone());
                let look = move |context: &Context| this.find(context, basis, asked_at, &*reader);
                match self.market.workers.run(Lane::Queries, holder, look).await? {
                    Found::Answer(answer) => return Ok(answer),
                    Found::Coming => _ = stored.changed().await,
                    Found::Nothing => _ = self.on_request.scan(basis, holder).await?,
                }
            }
        };
        let not_ready =
            || QueryError::NotReady("the market is being judged; ask again shortly".into());
        let outcome = tokio::time::timeout(patience, reading).await;
        outcome.unwrap_or_else(|_| Err(not_ready()))
    }

    fn find<T>(
        &self,
        context: &Context,
        basis: Basis,
        asked_at: Instant,
        reader: &impl Reader<T>,
    ) -> Result<Found<T>, QueryError> {
        // This fails if the index is empty, or lacks the block that was asked for.
        window::end(context, &basis.query())?;
        if let Some(opened) = self.open_stored(context, basis)? {
            return reader(&opened).map(Found::Answer);
        }
        if self.is_kept_up() && basis.is_standard() && !is_small(context) {
            return Ok(Found::Coming);
        }
        for kept in self.on_request.kept() {
            let db = kept.db.locked();
            if let Some(opened) = self.open_temporary(context, basis, asked_at, (&kept, &db))? {
                return reader(&opened).map(Found::Answer);
            }
        }
        Ok(Found::Nothing)
    }

    /// `None` if no stored table matches `basis` and is still valid and recent enough.
    pub fn open_stored<'a>(
        &self,
        context: &Context<'a>,
        basis: Basis,
    ) -> Result<Option<Opened<'a>>, QueryError> {
        let (index, db) = (context.index, context.index.connection());
        if basis.rules != Rules::default() || basis.read_from > 0 {
            return Ok(None);
        }
        for table in Table::all(db)? {
            let header = &table.header;
            let is_pinned_to_it = basis.to_block == Some(header.to_block);
            let is_wanted = table.is_of(basis.window_seconds)
                && (basis.to_block.is_none() || is_pinned_to_it)
                && header.is_valid(&self.market, index)?;
            // A running daemon keeps rescanning, so its table is the newest available.
            let is_kept_fresh = self.market.config.indexer.scope == Scope::All;
            let is_newest = || is_kept_fresh && !is_small(context) && index.is_being_filled();
            if is_wanted && (is_newest() || header.is_current(&self.market, index)?) {
                return open(context, basis, db, table, true);
            }
        }
        Ok(None)
    }

    fn open_temporary<'a>(
        &self,
        context: &Context,
        basis: Basis,
        asked_at: Instant,
        (kept, db): (&Temporary, &'a Connection),
    ) -> Result<Option<Opened<'a>>, QueryError> {
        let Some(table) = Table::all(db)?.pop() else {
            return Ok(None);
        };
        let (index, header) = (context.index, &table.header);
        if !is_made_for(kept.basis, header, basis) || !header.is_valid(&self.market, index)? {
            return Ok(None);
        }
        let is_recent =
            !is_small(context) && kept.started.elapsed() < kept.took * (REUSE_FACTOR + 1);
        match kept.started >= asked_at || is_recent || header.is_current(&self.market, index)? {
            true => open(context, basis, db, table, false),
            false => Ok(None),
        }
    }
}

pub fn is_small(context: &Context) -> bool {
    context.index.stored_sales() <= SALES_OF_A_SMALL_MARKET
}

/// Whether `asked` equals `made`, or is `made` pinned to this table's blocks, as in a request for a
/// later page.
fn is_made_for(made: Basis, header: &Header, asked: Basis) -> bool {
    let pinned = Basis {
        window_seconds: Some(header.seconds),
        to_block: Some(header.to_block),
        is_stale: asked.is_stale,
        ..made
    };
    asked == made || asked == pinned
}

/// `None` if the table's totals are damaged.
fn open<'a>(
    context: &Context,
    asked: Basis,
    db: &'a Connection,
    table: Table,
    is_stored: bool,
) -> Result<Option<Opened<'a>>, QueryError> {
    let Some(totals) = table.totals(db)? else {
        return Ok(None);
    };
    let header = &table.header;
    let lags = context.is_too_old(window::moment(context, header.to_block)?.time);
    let pinned = Basis {
        to_block: Some(header.to_block),
        is_stale: asked.is_stale || (lags && asked.to_block.is_none()),
        ..asked
    };
    let end = window::end(context, &pinned.query())?;
    let gaps = RangeSet::from_iter(totals.gaps.iter().copied());
    let mut window = Window::as_it_was_read(context, end, header.seconds, gaps)?;
    window.scheme_gaps.clone_from(&totals.scheme_gaps);
    Ok(Some(Opened {
        db,
        table,
        totals,
        window,
        is_stored,
    }))
}
