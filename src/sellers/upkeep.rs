//! The daemon's task that keeps the tables of the standard windows stored and fresh.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::basis::{Basis, STANDARD_WINDOWS};
use super::lookup::Tables;
use super::market::Market;
use super::table::Table;
use super::{payee_senders, scan, volume};
use crate::config::Scope;
use crate::db::{Disk, Writing};
use crate::indexer::{IndexStatus, SenderReader};
use crate::payers::{Context, InterruptOnDrop, QueryError};
use crate::store::Interrupt;

/// How often it looks whether a table is missing, or was overturned by a reorg.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// The rest after a scan is this many times its duration, so scans take a fifth of one core.
const REST_FACTOR: u32 = 4;
/// A backfill needs the processor, and soon outdates any table.
const REST_FACTOR_IN_A_BACKFILL: u32 = 10;
const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_TURN_MISSED: Duration = Duration::from_mins(4);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(30);
const REST_AFTER_FAILED_SENDERS: Duration = Duration::from_secs(60);

pub async fn run(tables: &Tables, senders: Arc<SenderReader>) {
    if tables.market.config.indexer.scope == Scope::All {
        tokio::join!(keep_scanning(tables), keep_confirming(tables, senders));
    }
}

async fn keep_scanning(tables: &Tables) {
    let guard = InterruptOnDrop::default();
    let mut rests_until = Instant::now();
    loop {
        let has_room = Disk::of(&tables.market.config).has_room_for(Writing::Refetchable);
        // Callers scan for themselves while nothing can be stored.
        tables.is_kept_up.store(has_room.is_ok(), Ordering::Relaxed);
        tokio::time::sleep(LOOK_EVERY).await;
        while has_room.is_ok() {
            let (market, interrupt) = (tables.market.clone(), guard.0.clone());
            let is_resting = Instant::now() < rests_until;
            let step = move || scan_one(&market, is_resting, &interrupt);
            let outcome = tokio::task::spawn_blocking(step).await;
            match outcome.unwrap_or(Err(QueryError::Crashed)) {
                Ok(None) => break,
                Ok(Some(rest)) => rests_until = Instant::now() + rest,
                // A reorg came during the scan.
                Err(QueryError::NotReady(_)) => break,
                Err(error) => {
                    tracing::warn!("judging the market failed, and will be tried again: {error}");
                    tables.is_kept_up.store(false, Ordering::Relaxed);
                    tables.stored.send_replace(());
                    tokio::time::sleep(REST_AFTER_FAILURE).await;
                    break;
                }
            }
            tables.stored.send_replace(());
        }
    }
}

/// Makes the table that is most due, and gives the rest that is to follow. `None` if none is due.
fn scan_one(
    market: &Market,
    is_resting: bool,
    interrupt: &Interrupt,
) -> Result<Option<Duration>, QueryError> {
    let workers = &market.workers;
    let Some(basis) = workers.read(interrupt, |context| most_due(market, context, is_resting))?
    else {
        return Ok(None);
    };
    let started = Instant::now();
    let mut db = workers.index.connect_to_write()?;
    let totals = scan::make_table(market, basis, &mut db, interrupt)?;
    let is_backfilling = workers.read(interrupt, |context| {
        let backfill = IndexStatus::read(context.index, context.now)?.backfill;
        Ok(backfill.is_some_and(|run| run.blocks_left > 0))
    })?;
    if basis.window_seconds.is_none() && !is_backfilling {
        volume::record_days(market, &totals.days, interrupt)?;
    }
    let factor = match is_backfilling {
        true => REST_FACTOR_IN_A_BACKFILL,
        false => REST_FACTOR,
    };
    Ok(Some((started.elapsed() * factor).max(SHORTEST_REST)))
}

/// A window with no valid table comes first, and does not wait for the rest to end.
fn most_due(
    market: &Market,
    context: &Context,
    is_resting: bool,
) -> Result<Option<Basis>, QueryError> {
    let (index, db) = (context.index, context.index.connection());
    if index.coverage().blocks() == 0 {
        return Ok(None);
    }
    let (stored, mut outdated) = (Table::all(db)?, Vec::new());
    for window in STANDARD_WINDOWS {
        let table = stored.iter().find(|table| table.is_of(window));
        let Some(table) = table else {
            return Ok(Some(Basis::newest(window)));
        };
        if !table.header.is_valid(market, index)? || (!is_resting && table.totals(db)?.is_none()) {
            return Ok(Some(Basis::newest(table.window_seconds)));
        }
        if !is_resting && !table.header.is_current(market, index)? {
            outdated.push(table);
        }
    }
    // Decisions use the default window, so it has every turn until another has waited long.
    let is_urgent = |table: &Table| {
        table.header.age() > (context.settings.max_lag.0 / 2).min(LONGEST_TURN_MISSED)
    };
    let urgency = |table: &&Table| {
        let is_default = table.window_seconds.is_none();
        (
            is_urgent(table),
            is_default && !is_urgent(table),
            table.header.age(),
        )
    };
    let most_urgent = outdated.into_iter().max_by_key(urgency);
    Ok(most_urgent.map(|table| Basis::newest(table.window_seconds)))
}

async fn keep_confirming(tables: &Tables, senders: Arc<SenderReader>) {
    let mut stored = tables.stored.subscribe();
    loop {
        if let Err(error) = payee_senders::read_senders(&tables.market, &senders).await {
            tracing::debug!("the senders of some payments were not read: {error:#}");
            tokio::time::sleep(REST_AFTER_FAILED_SENDERS).await;
            continue;
        }
        let _ = stored.changed().await;
    }
}
