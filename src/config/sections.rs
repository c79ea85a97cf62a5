//! The tables of the settings file, with their rules. `config.toml` holds the defaults.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use alloy::primitives::Address;
use serde::Deserialize;
use url::Url;

use super::require;
use super::values::{IpNetwork, Retain, Span, Tokens, addresses, socket, sockets, sockets_by_name};
use crate::util::time::DAY;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct IndexerSettings {
    pub chunk_blocks: u64,
    pub backfill: Span,
    pub retain: Retain,
    pub poll: Span,
    pub requests_in_flight: usize,
    pub request_timeout: Span,
    pub min_free_mib: u64,
    pub scope: Scope,
    #[serde(deserialize_with = "addresses")]
    pub watch: Vec<Address>,
    pub watch_questions: u64,
    pub watch_questions_for: Span,
    pub watch_backfill: Option<Span>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    All,
    Watchlist,
}

/// The shortest history that gives a complete verdict, plus one day.
pub const VERDICT_HISTORY: Span = Span(Duration::from_secs(15 * DAY));
/// The value of `indexer.backfill` in `config.toml`.
const DEFAULT_BACKFILL: Span = Span(Duration::from_secs(28 * 3600));

impl IndexerSettings {
    /// How far back the history of watched addresses, and of those asked about, is read.
    /// Defaults to `backfill` if the operator changed that, and otherwise to [`VERDICT_HISTORY`].
    pub fn watch_backfill_seconds(&self) -> u64 {
        let unset = match self.backfill == DEFAULT_BACKFILL {
            true => VERDICT_HISTORY,
            false => self.backfill,
        };
        let seconds = self.watch_backfill.unwrap_or(unset).seconds();
        let kept = match self.retain {
            Retain::For(retain) => seconds.min(retain.seconds()),
            Retain::Forever => seconds,
        };
        kept.max(self.backfill.seconds())
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let keeps_backfill = match self.retain {
            Retain::For(retain) => retain >= self.backfill,
            Retain::Forever => true,
        };
        require(
            (1..=10_000).contains(&self.chunk_blocks),
            "indexer.chunk_blocks must be 1 to 10000",
        )?;
        require(
            (1..=16).contains(&self.requests_in_flight),
            "indexer.requests_in_flight must be 1 to 16",
        )?;
        require(!self.poll.0.is_zero(), "indexer.poll must be above zero")?;
        require(
            !self.request_timeout.0.is_zero(),
            "indexer.request_timeout must be above zero",
        )?;
        require(
            keeps_backfill,
            "indexer.retain must be at least indexer.backfill, or \"forever\"",
        )
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct PayersSettings {
    pub window: Span,
    pub max_lag: Span,
    #[serde(deserialize_with = "addresses")]
    pub known_sweepers: Vec<Address>,
    #[serde(deserialize_with = "addresses")]
    pub reference_sellers: Vec<Address>,
}

impl PayersSettings {
    /// A report records these address lists, and is not recomputed if one is longer than this.
    pub const MOST_LISTED: usize = 1000;

    pub(super) fn check(&self) -> Result<(), String> {
        require(
            self.reference_sellers.len() <= Self::MOST_LISTED,
            "payers.reference_sellers must list at most 1000 addresses",
        )?;
        require(
            self.window.seconds() >= 1,
            "payers.window must be at least 1s",
        )
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Api {
    #[serde(deserialize_with = "socket")]
    pub listen: SocketAddr,
    pub checks_per_minute: u32,
    pub host_checks_per_minute: u32,
    pub checks_in_flight: u16,
    pub queries_per_minute: u32,
    pub share_percent: u8,
    pub tokens: Tokens,
    pub public: bool,
    pub trusted_proxies: Vec<IpNetwork>,
    pub public_url: Option<Url>,
}

impl Api {
    /// Where callers find the routes, without a final slash.
    pub fn base_url(&self) -> String {
        match &self.public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None if self.listen.ip().is_unspecified() => {
                format!("http://localhost:{}", self.listen.port())
            }
            None => format!("http://{}", self.listen),
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        require(
            (1..=100).contains(&self.share_percent),
            "api.share_percent must be 1 to 100",
        )?;
        require(
            self.public || !self.tokens.is_empty(),
            "api.public = false needs at least one entry in api.tokens",
        )?;
        require(
            self.public_url.as_ref().is_none_or(is_web),
            "api.public_url must start with http:// or https://",
        )
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Outbound {
    pub ca_file: Option<PathBuf>,
    #[serde(deserialize_with = "sockets")]
    pub dns_servers: Vec<SocketAddr>,
    /// `host:port` to the address that is dialled in its place.
    #[serde(deserialize_with = "sockets_by_name")]
    pub connect_to: BTreeMap<String, SocketAddr>,
}

impl Outbound {
    pub(super) fn check(&self) -> Result<(), String> {
        let is_host_and_port = |key: &String| {
            key.rsplit_once(':').is_some_and(|(host, port)| {
                host.is_ascii() && url::Host::parse(host).is_ok() && port.parse::<u16>().is_ok()
            })
        };
        require(
            self.connect_to.keys().all(is_host_and_port),
            "outbound.connect_to: each key must be host:port, such as \"shop.example:443\"",
        )
    }
}
