//! Listings, their search, probes of them, and alerts. `docs/directory.md` states the rules.
//!
//! Listings live in `directory.sqlite`, which can be filled again. What a monitor last saw, and
//! its events, live in `reports.sqlite`, which cannot.

pub mod alerts;
mod connectivity;
mod filing;
mod history;
mod listings;
mod lists;
mod matching;
mod monitor;
mod observation;
mod order;
mod postings;
mod privacy;
mod prober;
mod proof;
mod rank;
mod reports;
mod schedule;
mod search;
mod shown;
mod tables;
mod upgrade;
mod verdicts;
mod watch;
mod way;
mod weakest;
mod words;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use sha2::{Digest, Sha256};
use tokio::sync::Notify;
use url::Url;

pub use connectivity::Connectivity;
pub use history::{DatedChange, KnownHost, ListingHistory, WantedListing};
#[cfg(any(test, feature = "fuzz"))]
pub use lists::page::ListPage;
pub use lists::{ListState, PUBLIC_LISTS};
pub use matching::SearchFilter;
pub use observation::LookOutcome;
pub use order::{LEADING_PER_HOST, LEADING_PER_PAY_TO};
pub use privacy::{Audience, is_masked};
pub use proof::PayToProof;
pub use search::SearchResults;
pub use shown::{Listing, ResultGroup};
pub use watch::{EndpointChange, EndpointStatus};
pub use way::network_name;
pub use words::{Word, query_words};

use self::order::RankOrder;
use self::tables::ConnectionPool;
use crate::chain::Units;
use crate::config::Config;
use crate::db::{self, DatabaseFile};

/// How long a loop that failed waits before it goes on.
const REST_AFTER_FAILURE: Duration = Duration::from_secs(10);

/// Costs nothing to build, and touches no file until it is used.
pub struct Directory {
    config: Arc<Config>,
    listings: Arc<ConnectionPool>,
    records: Arc<ConnectionPool>,
    new_event: Notify,
    order: Mutex<RankOrder>,
}

impl Directory {
    pub fn new(config: Arc<Config>, reports_file: Arc<DatabaseFile>) -> Arc<Self> {
        Arc::new(Self {
            listings: ConnectionPool::new(DatabaseFile::new(db::DIRECTORY, &config.data_dir)),
            records: ConnectionPool::new(reports_file),
            new_event: Notify::new(),
            order: Mutex::default(),
            config,
        })
    }
}

/// The form in which a URL is stored and looked up.
pub fn listed_form(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_fragment(None);
    url
}

/// Runs `step` for ever, each time after the rest that it asks for. A failure is only logged,
/// since checks and the index do not depend on the directory.
async fn keep_doing<Step>(what: &str, step: impl Fn() -> Step)
where
    Step: Future<Output = Result<Duration>>,
{
    loop {
        let rest = step().await.unwrap_or_else(|error| {
            tracing::warn!("{what} failed, and will be tried again: {error:#}");
            REST_AFTER_FAILURE
        });
        tokio::time::sleep(rest).await;
    }
}

/// Both files hold times as Unix milliseconds.
fn now() -> i64 {
    Utc::now().timestamp_millis()
}

fn millis(span: Duration) -> i64 {
    span.as_millis() as i64
}

/// Stands for a text in an index. It is stored, so it must never change.
fn hash(text: &str) -> i64 {
    let digest = Sha256::digest(text);
    i64::from_le_bytes(digest.first_chunk().copied().unwrap_or_default())
}

/// SQLite's integers end here, far above any real price.
fn stored_price(price: Units) -> i64 {
    i64::try_from(price.0).unwrap_or(i64::MAX)
}

fn timestamp(millis: i64) -> String {
    crate::util::time::timestamp(DateTime::from_timestamp_millis(millis).unwrap_or_default())
}
