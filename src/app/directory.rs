//! Operations on the directory and its events, and the background work that keeps both current.

use std::collections::HashMap;
use std::sync::Arc;

use alloy::primitives::Address;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::caller::{Caller, Transport};
use super::error::{Error, Result};
use super::queries::RowRange;
use super::{App, blocking};
use crate::chain::{Quantity, Units};
use crate::config::trade::UsdcPrice;
use crate::directory::alerts::{EventFilter, MonitorEvents, Webhook};
use crate::directory::{
    Audience, Connectivity, DatedChange, Directory, KnownHost, ListingHistory, SearchFilter,
    SearchResults, WantedListing, Word, listed_form, query_words,
};
use crate::payers::demand::Verdict;
use crate::report::{Envelope, Report, ReportLink, ReportLookup};
use crate::util::text::given;
use crate::x402::network;

const MAX_QUERY_CHARS: usize = 500;
const MOST_WORDS: usize = 32;
const LAST_RESULT: usize = 100_000;
const DEFAULT_RESULTS: usize = 10;
const MOST_EVENTS: usize = 1000;

#[derive(Default, Deserialize, JsonSchema)]
pub struct FindInput {
    /// Words, or their starts, that must all be in the description, the URL or a payTo
    #[schemars(title = "words", length(max = MAX_QUERY_CHARS), example = &"weather forecast")]
    pub q: Option<String>,
    /// The highest price in USDC, such as 0.05; with network, the price on that network
    #[schemars(title = "usdc", example = &"0.05")]
    pub max_price: Option<String>,
    /// A network that it takes payment on, such as base or eip155:8453
    #[schemars(example = &"base")]
    pub network: Option<String>,
    /// The fewest outside customers of its payTo
    #[schemars(range(max = Quantity::LARGEST))]
    pub min_customers: Option<u64>,
    /// The verdict on its payTo, such as outside_demand
    pub verdict: Option<Verdict>,
    #[serde(flatten)]
    pub rows: RowRange,
}

#[derive(Clone, Deserialize, JsonSchema)]
pub struct ListingInput {
    /// A listed URL
    #[schemars(example = &"https://shop.example/api")]
    pub url: String,
    /// Its method, where the URL has a listing for each
    pub method: Option<String>,
    /// Its MCP tool, where the URL has a listing for each
    pub tool: Option<String>,
    /// The listing's id, where masked URLs look alike
    #[schemars(range(max = Quantity::LARGEST))]
    pub id: Option<u64>,
    /// The id of one of its events, to the same end
    #[schemars(range(max = Quantity::LARGEST))]
    pub event: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct EventsInput {
    /// Only the events of this URL
    #[schemars(example = &"https://shop.example/api")]
    pub url: Option<String>,
    /// Only events after the one with this id; without it, the newest are given
    #[schemars(title = "id", range(max = Quantity::LARGEST))]
    pub after: Option<u64>,
    /// Events to give, 1 to 1000; 1000 by default
    #[schemars(range(min = 1, max = MOST_EVENTS))]
    pub limit: Option<usize>,
}

impl App {
    pub async fn find(&self, caller: Caller, input: FindInput) -> Result<SearchResults> {
        let filter = input.filter()?;
        self.in_directory(caller, move |directory| {
            directory.search(&filter, audience(caller))
        })
        .await
    }

    pub async fn listing(&self, caller: Caller, input: ListingInput) -> Result<ListingHistory> {
        let wanted = input.wanted()?;
        let store = self.parts.reports.clone();
        let can_open = move |digest: &str| {
            let lookup = |link| store.get(link, caller.reader(), chrono::Utc::now());
            matches!(
                ReportLink::parse(digest).map(lookup),
                Some(Ok(ReportLookup::Found(_)))
            )
        };
        let history = self.in_directory(caller, move |directory| {
            let mut history = directory.history(&wanted, audience(caller))?;
            // An earlier release linked reports that are now private, each with its verdict.
            if let Some(history) = &mut history {
                history.reports.retain(|report| can_open(&report.digest));
            }
            Ok(history)
        });
        (history.await?).ok_or_else(|| Error::not_found("that URL is not in this directory"))
    }

    /// What a monitor saw at a URL, whether or not it is still listed.
    pub async fn past_changes(
        &self,
        caller: Caller,
        input: ListingInput,
    ) -> Result<Vec<DatedChange>> {
        let wanted = input.wanted()?;
        self.in_directory(caller, move |directory| directory.past_changes(&wanted))
            .await
    }

    pub async fn events(&self, caller: Caller, input: EventsInput) -> Result<MonitorEvents> {
        let selection = EventFilter {
            url: given(&input.url).map(parse_url).transpose()?,
            after: input.after,
            limit: input.limit.unwrap_or(MOST_EVENTS),
        };
        self.in_directory(caller, move |directory| {
            directory.events(&selection, audience(caller))
        })
        .await
    }

    /// For pages to show beside addresses. They do without if the directory cannot be read.
    pub async fn known_hosts(
        &self,
        caller: Caller,
        addresses: Vec<Address>,
    ) -> HashMap<Address, Vec<KnownHost>> {
        let directory = self.parts.directory.clone();
        // The page's own query has been counted against the caller's rate.
        let Ok(ticket) = self.admission.lookups.hold(caller, 1).await else {
            return HashMap::new();
        };
        let reading = blocking(ticket, move || directory.hosts_of(&addresses));
        reading.await.unwrap_or_default()
    }

    /// For the daemon. It ends only if a part cannot be built.
    pub async fn keep_directory(&self) -> anyhow::Result<()> {
        let (parts, directory) = (&self.parts, &self.parts.directory);
        let (client, guard, checker) = (parts.client()?, parts.guard()?, parts.checker()?);
        let connectivity = Connectivity::new(guard.clone(), parts.chains()?, &self.config);
        let connectivity = Arc::new(connectivity);
        let delivering = async {
            if let Some(webhook) = Webhook::of(&self.config.alerts, &client) {
                directory.keep_delivering(&webhook).await;
            }
        };
        tokio::join!(
            directory.keep_times_sound(),
            directory.keep_walking(&client, &guard),
            directory.keep_reading_reports(),
            directory.keep_judging(&parts.sellers),
            (directory.clone()).keep_probing(checker.clone(), connectivity.clone()),
            directory.keep_monitoring(&checker, &connectivity, &parts.payers),
            delivering,
        );
        Ok(())
    }

    /// Lists a checked URL in the directory. A failure is only logged: the check has succeeded, and
    /// the daemon lists stored reports again later.
    pub(super) async fn list_checked(&self, caller: Caller, report: &Report, envelope: &Envelope) {
        // A command cannot count on a daemon to judge the payTo later.
        let index = (caller.transport == Transport::Command).then_some(&self.parts.sellers);
        let description = report.parts.live_challenge.description.clone();
        let noting = self
            .parts
            .directory
            .note_report(envelope, description, index);
        if let Err(error) = noting.await {
            tracing::warn!("the checked URL was not listed: {error:#}");
        }
    }

    async fn in_directory<T: Send + 'static>(
        &self,
        caller: Caller,
        read: impl FnOnce(&Directory) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T> {
        let directory = self.parts.directory.clone();
        let ticket = self.admission.lookups.admit(caller).await?;
        blocking(ticket, move || read(&directory)).await
    }
}

impl ListingInput {
    fn wanted(&self) -> Result<WantedListing> {
        Ok(WantedListing {
            url: parse_url(&self.url)?,
            method: given(&self.method).map(str::to_owned),
            tool: given(&self.tool).map(str::to_owned),
            id: self.id.map(u64::cast_signed),
            event: self.event,
        })
    }
}

impl FindInput {
    fn filter(&self) -> Result<SearchFilter> {
        let offset = self.rows.offset.unwrap_or(0);
        if offset > LAST_RESULT {
            return Err(Error::bad_request(format!(
                "offset: the limit is {LAST_RESULT}"
            )));
        }
        Ok(SearchFilter {
            words: given(&self.q).map(words).transpose()?,
            max_price: given(&self.max_price).map(price).transpose()?,
            network: given(&self.network).map(network_id).transpose()?,
            min_customers: self.min_customers,
            verdict: self.verdict,
            limit: self.rows.limit.unwrap_or(DEFAULT_RESULTS),
            offset,
        })
    }
}

fn audience(caller: Caller) -> Audience {
    match caller.is_trusted {
        true => Audience::Operator,
        false => Audience::Public,
    }
}

fn words(query: &str) -> Result<Vec<Word>> {
    if query.chars().count() > MAX_QUERY_CHARS {
        let problem = format!("q: the limit is {MAX_QUERY_CHARS} characters");
        return Err(Error::bad_request(problem));
    }
    let words = query_words(query);
    match words.len() {
        ..=MOST_WORDS => Ok(words),
        _ => Err(Error::bad_request(format!(
            "q: the limit is {MOST_WORDS} words"
        ))),
    }
}

fn price(text: &str) -> Result<Units> {
    if text.parse() == Ok(0.0_f32) {
        return Ok(Units(0));
    }
    let price = UsdcPrice::try_from(text.to_owned()).map(|price| Units(price.0));
    price.map_err(|_| {
        Error::bad_request("max_price: expected USDC with at most 6 decimals, such as 0.05")
    })
}

fn network_id(text: &str) -> Result<String> {
    match network::id_of_name(&text.to_lowercase()) {
        Some(id) => Ok(id.to_owned()),
        None if network::is_caip2(text) => Ok(text.to_owned()),
        None => Err(Error::bad_request(
            "network: expected a name such as base, or an id such as eip155:8453",
        )),
    }
}

fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).map_err(|cause| Error::bad_request(format!("url: {cause}")))?;
    Ok(listed_form(&url))
}
