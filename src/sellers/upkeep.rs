//! The daemon's task that keeps the tables of the standard windows stored and fresh.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::basis::{Basis, STANDARD_WINDOWS};
use super::lookup::Tables;
use super::market::Market;
use super::newest_verdicts::NewestVerdicts;
use super::pace::{Finished, Pace};
use super::table::Table;
use super::{payee_senders, scan, volume};
use crate::config::Scope;
use crate::db::{Disk, Writing};
use crate::indexer::{IndexStatus, SenderReader};
use crate::payers::demand::Pass;
use crate::payers::{Context, InterruptOnDrop, QueryError};
use crate::store::Interrupt;
use crate::util::sync::Lock;

/// How often to check for a table that is missing, or was invalidated by a reorg.
const LOOK_EVERY: Duration = Duration::from_millis(500);
const LONGEST_TURN_MISSED: Duration = Duration::from_mins(4);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(30);
const REST_AFTER_FAILED_SENDERS: Duration = Duration::from_secs(60);

pub async fn run(tables: &Tables, newest: &Arc<NewestVerdicts>, senders: Arc<SenderReader>) {
    if tables.market.config.indexer.scope == Scope::All {
        tokio::join!(
            keep_scanning(tables, newest),
            keep_confirming(tables, senders)
        );
    }
}

async fn keep_scanning(tables: &Tables, newest: &Arc<NewestVerdicts>) {
    let guard = InterruptOnDrop::default();
    let mut pace = Pace::new();
    let pass = Arc::new(Mutex::new(Pass::default()));
    loop {
        let has_room = Disk::of(&tables.market.config).has_room_for(Writing::Refetchable);
        // Callers scan for themselves while nothing can be stored.
        tables.is_kept_up.store(has_room.is_ok(), Ordering::Relaxed);
        tokio::time::sleep(LOOK_EVERY).await;
        while has_room.is_ok() {
            let (market, interrupt) = (tables.market.clone(), guard.0.clone());
            let (newest, pass) = (newest.clone(), pass.clone());
            let step = move || scan_one(&market, &newest, &mut pass.locked(), pace, &interrupt);
            let outcome = tokio::task::spawn_blocking(step).await;
            match outcome.unwrap_or(Err(QueryError::Crashed)) {
                Ok(None) => break,
                Ok(Some(scan)) => pace.note(&scan),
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

/// Rescans the window that most needs it. `None` if no scan is due.
fn scan_one(
    market: &Market,
    newest: &NewestVerdicts,
    pass: &mut Pass,
    pace: Pace,
    interrupt: &Interrupt,
) -> Result<Option<Finished>, QueryError> {
    let workers = &market.workers;
    let Some(basis) = workers.read(interrupt, |context| most_due(market, context, pace))? else {
        return Ok(None);
    };
    let started = Instant::now();
    let mut db = workers.index.connect_to_write()?;
    let totals = scan::make_table(market, basis, pass, &mut db, interrupt)?;
    tracing::debug!(window = basis.window_seconds, took = ?started.elapsed(), "judged the market");
    let is_default_window = basis.window_seconds.is_none();
    if is_default_window {
        workers.read(interrupt, |context| newest.load(context))?;
    }
    let was_backfilling = workers.read(interrupt, |context| {
        let backfill = IndexStatus::read(context.index, context.now)?.backfill;
        Ok(backfill.is_some_and(|run| run.blocks_left > 0))
    })?;
    if is_default_window && !was_backfilling {
        volume::record_days(market, &totals.days, interrupt)?;
    }
    Ok(Some(Finished {
        is_default_window,
        was_backfilling,
        started,
        took: started.elapsed(),
    }))
}

/// A window with no valid table comes first, and is scanned even during the pause between scans.
fn most_due(market: &Market, context: &Context, pace: Pace) -> Result<Option<Basis>, QueryError> {
    let (index, db) = (context.index, context.index.connection());
    if index.coverage().blocks() == 0 {
        return Ok(None);
    }
    let (stored, mut outdated) = (Table::all(db)?, Vec::new());
    let is_resting = pace.is_resting();
    for window in STANDARD_WINDOWS {
        let table = stored.iter().find(|table| table.is_of(window));
        let Some(table) = table else {
            return Ok(Some(Basis::newest(window)));
        };
        if !table.header.is_valid(market, index)? || (!is_resting && table.totals(db)?.is_none()) {
            return Ok(Some(Basis::newest(table.window_seconds)));
        }
        let is_due = window.is_none() && pace.is_due_for_decisions(table.header.age());
        if (is_due || !is_resting) && !table.header.is_current(market, index)? {
            if is_due {
                return Ok(Some(Basis::newest(None)));
            }
            outdated.push(table);
        }
    }
    // Decisions use the default window, so it has priority until another table gets too old.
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
