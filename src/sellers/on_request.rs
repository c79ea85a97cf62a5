//! Scans the windows that are not stored, within each caller's share, and keeps the last few.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use rusqlite::Connection;

use super::basis::Basis;
use super::market::Market;
use super::scan;
use crate::payers::{InterruptOnDrop, QueryError};
use crate::store::{self, Interrupt, StoreError};
use crate::util::shares::{Holder, Permit, Pool, Resource};
use crate::util::sync::Lock;

const TABLES_KEPT: usize = 4;
const SCANS_AT_ONCE: u32 = 2;
const SCANS_OF_ONE_CALLER: u32 = 1;
const LONGEST_WAIT_FOR_A_PLACE: Duration = Duration::from_secs(3);
/// A scan outlasts a request, so its callers get this long to come back.
const LONGEST_ABSENCE: Duration = Duration::from_secs(30);

/// One table, in a database of its own that is deleted when this is dropped.
pub struct Temporary {
    pub basis: Basis,
    pub db: Mutex<Connection>,
    pub started: Instant,
    pub took: Duration,
}

type Outcome = Result<Arc<Temporary>, QueryError>;

#[derive(Clone)]
struct Running {
    basis: Basis,
    outcome: Shared<BoxFuture<'static, Outcome>>,
    /// Each caller that waits for this table holds a clone.
    interest: Arc<()>,
}

pub struct OnRequest {
    market: Arc<Market>,
    places: Pool,
    running: Mutex<Vec<Running>>,
    /// The newest first.
    kept: Mutex<Vec<Arc<Temporary>>>,
}

impl OnRequest {
    pub fn new(market: Arc<Market>) -> Arc<Self> {
        Arc::new(Self {
            market,
            places: Pool::new(Resource::Rankings, SCANS_AT_ONCE, SCANS_OF_ONE_CALLER),
            running: Mutex::default(),
            kept: Mutex::default(),
        })
    }

    pub fn kept(&self) -> Vec<Arc<Temporary>> {
        self.kept.locked().clone()
    }

    /// Joins the scan of this window that is running, or else starts one.
    pub async fn scan(self: &Arc<Self>, basis: Basis, holder: Holder) -> Outcome {
        let find = |all: &[Running]| all.iter().find(|scan| scan.basis == basis).cloned();
        let running = find(&self.running.locked());
        let running = match running {
            Some(running) => running,
            None => {
                let place = self
                    .places
                    .take(holder, 1, LONGEST_WAIT_FOR_A_PLACE)
                    .await?;
                let mut all = self.running.locked();
                find(&all).unwrap_or_else(|| all.push_mut(self.start(basis, place)).clone())
            }
        };
        let _interest = running.interest;
        running.outcome.await
    }

    fn start(self: &Arc<Self>, basis: Basis, place: Permit) -> Running {
        let (this, interest) = (self.clone(), Arc::default());
        let callers = Arc::downgrade(&interest);
        let task = tokio::spawn(async move {
            let guard = InterruptOnDrop::default();
            let (market, interrupt) = (this.market.clone(), guard.0.clone());
            let scanning = tokio::task::spawn_blocking(move || {
                let _place = place;
                make_table(&market, basis, &interrupt)
            });
            let outcome = tokio::select! {
                outcome = scanning => outcome.unwrap_or(Err(QueryError::Crashed)),
                () = deserted(&callers, LONGEST_ABSENCE) => Err(QueryError::Busy),
            };
            if let Ok(table) = &outcome {
                let mut kept = this.kept.locked();
                kept.retain(|older| older.basis != basis);
                kept.truncate(TABLES_KEPT - 1);
                kept.insert(0, table.clone());
            }
            this.running.locked().retain(|scan| scan.basis != basis);
            outcome
        });
        let outcome = task.map(|ended| ended.unwrap_or(Err(QueryError::Crashed)));
        Running {
            basis,
            outcome: outcome.boxed().shared(),
            interest,
        }
    }
}

fn make_table(market: &Market, basis: Basis, interrupt: &Interrupt) -> Outcome {
    let started = Instant::now();
    let mut db = store::DATABASE.open_temporary().map_err(StoreError::Open)?;
    scan::make_table(market, basis, &mut db, interrupt)?;
    Ok(Arc::new(Temporary {
        basis,
        db: Mutex::new(db),
        started,
        took: started.elapsed(),
    }))
}

/// Ends once the list of running scans alone has held `interest` for this long.
async fn deserted(interest: &Weak<()>, absence: Duration) {
    let mut last_seen = Instant::now();
    while last_seen.elapsed() < absence {
        tokio::time::sleep(absence / 100).await;
        if interest.strong_count() > 1 {
            last_seen = Instant::now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_scan_is_deserted_only_after_its_last_caller_has_left() {
        let absence = Duration::from_millis(10);
        let running = Arc::new(());
        let (caller, interest) = (running.clone(), Arc::downgrade(&running));
        let ends_within = |wait| tokio::time::timeout(wait, deserted(&interest, absence));
        assert!(ends_within(absence * 10).await.is_err());
        drop(caller);
        assert!(ends_within(LONGEST_ABSENCE).await.is_ok());
    }
}
