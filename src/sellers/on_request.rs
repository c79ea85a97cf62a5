//! Scans windows that have no stored table, limits scans per caller, and caches the last few.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use rusqlite::Connection;

use super::basis::Basis;
use super::market::Market;
use super::scan;
use crate::payers::demand::Pass;
use crate::payers::{InFlight, InterruptOnDrop, QueryError};
use crate::store::{self, Interrupt, StoreError};
use crate::util::shares::{Holder, Pool, Resource};
use crate::util::sync::Lock;

const TABLES_KEPT: usize = 4;
const SCANS_AT_ONCE: u32 = 2;
const SCANS_OF_ONE_CALLER: u32 = 1;
const LONGEST_WAIT_FOR_A_PLACE: Duration = Duration::from_secs(3);
/// A scan can outlast a request, so it continues this long after its last caller has left.
const LONGEST_ABSENCE: Duration = Duration::from_secs(30);

/// One table, in a database of its own that is deleted when this is dropped.
pub struct Temporary {
    pub basis: Basis,
    pub db: Mutex<Connection>,
    pub started: Instant,
    pub took: Duration,
}

type Outcome = Result<Arc<Temporary>, QueryError>;

pub struct OnRequest {
    market: Arc<Market>,
    places: Pool,
    running: Arc<InFlight<Basis, Arc<Temporary>>>,
    /// The newest first.
    kept: Mutex<Vec<Arc<Temporary>>>,
}

impl OnRequest {
    pub fn new(market: Arc<Market>) -> Arc<Self> {
        Arc::new(Self {
            market,
            places: Pool::new(Resource::Rankings, SCANS_AT_ONCE, SCANS_OF_ONE_CALLER),
            running: Arc::default(),
            kept: Mutex::default(),
        })
    }

    pub fn kept(&self) -> Vec<Arc<Temporary>> {
        self.kept.locked().clone()
    }

    /// Joins the scan of this window that is running, or else starts one.
    pub async fn scan(self: &Arc<Self>, basis: Basis, holder: Holder) -> Outcome {
        let this = self.clone();
        let start = move || this.clone().scan_and_keep(basis, holder).boxed();
        let running = &self.running;
        running.join_with_grace(basis, LONGEST_ABSENCE, start).await
    }

    async fn scan_and_keep(self: Arc<Self>, basis: Basis, holder: Holder) -> Outcome {
        let place = self.places.take(holder, 1, LONGEST_WAIT_FOR_A_PLACE);
        let (place, guard) = (place.await?, InterruptOnDrop::default());
        let (market, interrupt) = (self.market.clone(), guard.0.clone());
        let scanning = tokio::task::spawn_blocking(move || {
            let _place = place;
            make_table(&market, basis, &interrupt)
        });
        let table = scanning.await.unwrap_or(Err(QueryError::Crashed))?;
        let mut kept = self.kept.locked();
        kept.retain(|older| older.basis != basis);
        kept.truncate(TABLES_KEPT - 1);
        kept.insert(0, table.clone());
        Ok(table)
    }
}

fn make_table(market: &Market, basis: Basis, interrupt: &Interrupt) -> Outcome {
    let started = Instant::now();
    let mut db = store::DATABASE.open_temporary().map_err(StoreError::Open)?;
    scan::make_table(market, basis, &mut Pass::default(), &mut db, interrupt)?;
    Ok(Arc::new(Temporary {
        basis,
        db: Mutex::new(db),
        started,
        took: started.elapsed(),
    }))
}
