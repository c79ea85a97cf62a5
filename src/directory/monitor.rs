//! Surveys each monitored URL on its schedule, and records its events.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::join_all;
use rusqlite::{Connection, OptionalExtension, params};
use tokio::sync::Semaphore;
use url::Url;

use super::listings::{self, FROM_MONITOR, ListedMethod, ListedOperation, ListingRow};
use super::observation::Observation;
use super::schedule::skip_probe;
use super::watch::Watch;
use super::{Connectivity, Directory, alerts, filing, keep_doing, listed_form, now};
use crate::db::{first_column, json_in};
use crate::net::{FetchError, host_of};
use crate::payers::Payers;
use crate::report::Checker;

const IN_FLIGHT: usize = 32;
/// First looks are this far apart, if the schedule leaves room.
const STAGGER: Duration = Duration::from_millis(500);
const LONGEST_WAIT_TO_CONFIRM: Duration = Duration::from_secs(15);

struct UrlMonitor<'a> {
    directory: &'a Directory,
    checker: &'a Checker,
    connectivity: &'a Connectivity,
    index: &'a Payers,
    places: Semaphore,
}

impl Directory {
    /// Never ends, unless nothing is monitored.
    pub async fn keep_monitoring(
        &self,
        checker: &Checker,
        connectivity: &Connectivity,
        index: &Payers,
    ) {
        let mut urls = self.monitored();
        urls.retain(|url| {
            let refusal = checker.vet_url(url).err();
            refusal
                .inspect(|why| tracing::warn!(host = host_of(url), "it is not monitored: {why}"))
                .is_none()
        });
        let (listed, refresh) = (urls.clone(), self.config.directory.refresh.0);
        if let Err(error) = self
            .write_listings(move |db| list(db, &listed, refresh))
            .await
        {
            tracing::warn!("monitored URLs could not be listed: {error:#}");
        }
        let monitor = &UrlMonitor {
            directory: self,
            checker,
            connectivity,
            index,
            places: Semaphore::new(IN_FLIGHT),
        };
        let stagger = STAGGER.min(self.config.monitor.every.0 / urls.len().max(1) as u32);
        let watching = (0..).zip(&urls).map(|(turn, url)| async move {
            tokio::time::sleep(stagger * turn).await;
            keep_doing("monitoring a URL", || monitor.look(url)).await;
        });
        join_all(watching).await;
    }

    fn monitored(&self) -> BTreeSet<Url> {
        let urls = self.config.monitor.urls.iter();
        urls.map(|url| listed_form(url.expose())).collect()
    }
}

/// Lists the monitored URLs, and withdraws those that are no longer monitored.
fn list(db: &Connection, urls: &BTreeSet<Url>, refresh: Duration) -> Result<()> {
    let sql = "SELECT listing FROM origins WHERE origin = ?";
    let mut dropped: Vec<i64> = first_column(db, sql, [FROM_MONITOR])?;
    for url in urls {
        let operation = ListedOperation::at(url, ListedMethod::Unknown);
        let record = match ListingRow::find(db, &operation)?.filter(ListingRow::is_probed) {
            Some(record) => record,
            None => ListingRow::add(db, &operation, 0)?,
        };
        record.name_by(db, FROM_MONITOR, now())?;
        skip_probe(db, record.id, refresh)?;
        // Each listing of this URL must now be indexed without its query values.
        filing::refile(db, &listings::ids_at(db, url.as_str())?)?;
        dropped.retain(|id| *id != record.id);
    }
    listings::withdraw(db, FROM_MONITOR, &dropped)
}

/// A monitor tries GET and POST. Terms update the listing of the method that got them, if that
/// method has a listing.
fn update_listing(
    db: &Connection,
    url: &Url,
    seen: &Observation,
    at: i64,
    refresh: Duration,
) -> Result<()> {
    let mut record = None;
    if let Observation::Terms(terms) = seen {
        let method = ListedMethod::Sent(terms.method.to_string());
        record = ListingRow::find(db, &ListedOperation::at(url, method))?;
    }
    if record.is_none() {
        record = ListingRow::find(db, &ListedOperation::at(url, ListedMethod::Unknown))?;
    }
    if let Some(record) = record.filter(ListingRow::is_probed) {
        record.note_probe(db, seen, at)?;
        skip_probe(db, record.id, refresh)?;
    }
    Ok(())
}

impl UrlMonitor<'_> {
    /// Gives the wait until the next look.
    async fn look(&self, url: &Url) -> Result<Duration> {
        let every = self.directory.config.monitor.every.0;
        let (started, place) = (Instant::now(), self.places.acquire().await?);
        let seen = self.observe(url, every).await;
        drop(place);

        let (at, is_owed) = (now(), self.directory.config.alerts.webhook.is_some());
        let (own_url, own_seen) = (url.clone(), seen.clone());
        let record = move |db: &Connection| record(db, &own_url, &own_seen, at, is_owed);
        let is_newly_unsure = self.directory.records.write(record).await?;
        self.directory.new_event.notify_one();

        let (url, refresh) = (url.clone(), self.directory.config.directory.refresh.0);
        let note = move |db: &Connection| update_listing(db, &url, &seen, at, refresh);
        if let Err(error) = self.directory.listings.write(note).await {
            tracing::warn!("a monitored URL's listing was not updated: {error:#}");
        }
        Ok(match is_newly_unsure {
            true => (every / 4).min(LONGEST_WAIT_TO_CONFIRM),
            // Even after a slow look, wait at least half the interval before the next.
            false => every.saturating_sub(started.elapsed()).max(every / 2),
        })
    }

    async fn observe(&self, url: &Url, every: Duration) -> Observation {
        let mut survey = match self.checker.survey(url, Some(self.index)).await {
            Ok(survey) => survey,
            Err(refusal @ FetchError::Refused(_)) => {
                return Observation::Failure(refusal.to_string());
            }
            Err(_) => return Observation::Nothing,
        };
        // While older blocks come in, the window grows, and the verdict moves with it.
        if survey.verdict.is_some() && !self.index.has_its_history().await {
            survey.verdict = None;
        }
        self.connectivity.weigh(url, &survey, every * 3 / 2).await
    }
}

/// What was seen and the events that it raises commit together, so a kill loses neither alone.
/// Gives whether a change has just begun to wait for another look.
fn record(db: &Connection, url: &Url, seen: &Observation, at: i64, is_owed: bool) -> Result<bool> {
    let mut select = db.prepare_cached("SELECT watch FROM monitors WHERE url = ?")?;
    let old = select.query_row([url.as_str()], |row| json_in(row, "watch"));
    let old: Watch = old.optional()?.unwrap_or_default();
    let mut new = old.clone();
    for change in new.see(seen) {
        tracing::info!(host = host_of(url), "{}", change.text);
        alerts::raise(db, url, &change, at, is_owed)?;
    }
    if new != old {
        let row = params![url.as_str(), serde_json::to_string(&new)?];
        db.execute("REPLACE INTO monitors VALUES (?, ?)", row)?;
    }
    Ok(new.is_unsure() && !old.is_unsure())
}
