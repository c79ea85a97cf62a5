//! Asks listed URLs for their 402: slowly, and one at a time for each host.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::Method;
use moka::sync::Cache;
use rusqlite::Connection;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use url::Url;

use super::listings::ListingRow;
use super::observation::Observation;
use super::schedule::{AFTER_A_FAILURE, LONG_REST, probe_after};
use super::{Connectivity, Directory, keep_doing, now};
use crate::db::first_column;
use crate::report::Checker;
use crate::report::stored::Identity;
use crate::util::sync::Lock;

const IN_FLIGHT: usize = 16;
const LOOK_FOR_WORK: Duration = Duration::from_secs(1);
/// How long a host is reserved for a probe. No probe takes longer, so two never overlap.
const WHILE_PROBING: Duration = Duration::from_secs(90);
const TO_CONFIRM_A_CHANGE: Duration = Duration::from_mins(10);
const CONTACT_COUNTS_FOR: Duration = Duration::from_secs(30);
const IDENTITIES_KEPT: u64 = 10_000;

struct Prober {
    directory: Arc<Directory>,
    checker: Arc<Checker>,
    connectivity: Arc<Connectivity>,
    /// A host's identity is read once for all its listings.
    identities: Cache<String, Arc<Identity>>,
}

impl Directory {
    /// Never ends, unless probes are off.
    pub async fn keep_probing(
        self: Arc<Self>,
        checker: Arc<Checker>,
        connectivity: Arc<Connectivity>,
    ) {
        let settings = &self.config.directory;
        let Some(pace) = Duration::from_mins(1).checked_div(settings.probes_per_minute) else {
            return;
        };
        let refresh = settings.refresh.0;
        let prober = Arc::new(Prober {
            directory: self.clone(),
            checker,
            connectivity,
            identities: Cache::builder()
                .max_capacity(IDENTITIES_KEPT)
                .time_to_live(refresh)
                .build(),
        });
        let places = Arc::new(Semaphore::new(IN_FLIGHT));
        let running = std::sync::Mutex::new(JoinSet::new());
        keep_doing("probing listed URLs", || async {
            let place = places.clone().acquire_owned().await?;
            let next = self.listings.write(move |db| take_next(db, refresh));
            let Some((record, methods)) = next.await? else {
                return Ok(LOOK_FOR_WORK);
            };
            let (prober, mut running) = (prober.clone(), running.locked());
            while running.try_join_next().is_some() {}
            running.spawn(async move {
                if let Err(error) = prober.probe(record, methods).await {
                    tracing::warn!("a probe could not be stored: {error:#}");
                }
                drop(place);
            });
            Ok(pace)
        })
        .await;
    }
}

/// The most overdue listing of the most overdue host, so that hosts take turns.
fn take_next(
    db: &Connection,
    refresh: Duration,
) -> Result<Option<(ListingRow, &'static [Method])>> {
    let sql = "SELECT id FROM listings WHERE due <= ?1
               AND host = (SELECT host FROM hosts WHERE due <= ?1 ORDER BY due LIMIT 1)
               ORDER BY due LIMIT 1";
    let Some(&id) = first_column(db, sql, [now()])?.first() else {
        return Ok(None);
    };
    let record = ListingRow::by_id(db, id)?.context("a listing that is due is missing")?;
    probe_after(db, record.id, refresh, WHILE_PROBING)?;
    let is_alone = ListingRow::all_at(db, &record.url, "")?.len() == 1;
    let methods = methods(&record, is_alone);
    Ok(Some((record, methods)))
}

impl Prober {
    async fn probe(&self, record: ListingRow, methods: &[Method]) -> Result<()> {
        let url = Url::parse(&record.url)?;
        // A payTo that is not among these is asked for twice, which shows whether it rotates.
        let mut pay_tos = Vec::from_iter(record.ways.pay_tos());
        pay_tos.retain(|_| !record.watch.rotates());
        let mut survey = self.checker.glance(&url, methods, &pay_tos).await;
        if !survey.entries().is_empty() {
            survey.identity = self.identity(&url, &record.host).await;
        }
        let seen = (self.connectivity.weigh(&url, &survey, CONTACT_COUNTS_FOR)).await;
        metrics::counter!("coldread_probes_total").increment(1);

        let settings = &self.directory.config.directory;
        let (refresh, mut host_rest) = (settings.refresh.0, settings.host_rest.0);
        if survey.answer == Ok(429) {
            host_rest = host_rest.max(LONG_REST);
        }
        let was_offline = survey.answer.is_err() && matches!(seen, Observation::Nothing);
        let store = move |db: &Connection| {
            let current = ListingRow::by_id(db, record.id)?
                .filter(|now| now.url == record.url && now.is_probed());
            let noted = current.map(|current| current.note_probe(db, &seen, now()));
            let wait = match noted.transpose()? {
                Some(new) if new.watch.is_unsure() && !record.watch.is_unsure() => {
                    TO_CONFIRM_A_CHANGE
                }
                Some(new) if new.watch.is_failing() || was_offline => AFTER_A_FAILURE,
                _ => refresh,
            };
            probe_after(db, record.id, wait.min(refresh), host_rest)
        };
        self.directory.listings.write(store).await
    }

    async fn identity(&self, url: &Url, host: &str) -> Arc<Identity> {
        if let Some(known) = self.identities.get(host) {
            return known;
        }
        let identity = Arc::new(self.checker.identify(url).await);
        self.identities.insert(host.to_owned(), identity.clone());
        identity
    }
}

/// Lists often name the wrong method, so the other is tried too, unless it has its own listing.
fn methods(record: &ListingRow, is_alone_at_its_url: bool) -> &'static [Method] {
    static GET_FIRST: [Method; 2] = [Method::GET, Method::POST];
    static POST_FIRST: [Method; 2] = [Method::POST, Method::GET];
    let both = match record.method.as_deref() {
        Some("POST") => &POST_FIRST,
        _ => &GET_FIRST,
    };
    match is_alone_at_its_url || record.method.is_none() {
        true => both,
        false => &both[..1],
    }
}
