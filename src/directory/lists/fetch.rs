//! Requests one page of a discovery list, with retries.

use std::sync::Arc;
use std::time::Duration;

use super::page::ListPage;
use crate::config::{Contracts, SecretUrl};
use crate::net::{Guard, OperatorClient, ReplyLimits};
use crate::util::backoff::doubled;

/// What every known list allows. A list's URL may name another `limit`.
const PAGE_ITEMS: u64 = 100;
const LIMITS: ReplyLimits = ReplyLimits::idle(Duration::from_secs(10), 16 << 20);
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_mins(10);

pub struct ListClient<'a> {
    pub client: &'a OperatorClient,
    pub guard: &'a Arc<Guard>,
    pub contracts: &'a Contracts,
    pub url: &'a SecretUrl,
}

struct PageFailure {
    why: String,
    retry_after: Option<Duration>,
}

impl ListClient<'_> {
    /// How many items each request asks for.
    pub fn page_size(&self) -> u64 {
        let mut pairs = self.url.expose().query_pairs();
        let own = pairs.find(|(name, _)| name == "limit");
        own.and_then(|(_, size)| size.parse().ok())
            .unwrap_or(PAGE_ITEMS)
    }

    /// The wait doubles with each try, unless the list names a longer one.
    pub async fn page(&self, offset: u64, tries: u32) -> Result<ListPage, String> {
        let mut tried = 0;
        loop {
            let failure = match self.try_page(offset).await {
                Ok(page) => return Ok(page),
                Err(failure) => failure,
            };
            let asked = failure.retry_after.unwrap_or_default();
            let wait = asked.max(doubled(FIRST_WAIT, tried));
            tried += 1;
            if tried >= tries || wait > LONGEST_WAIT {
                return Err(failure.why);
            }
            tokio::time::sleep(wait).await;
        }
    }

    async fn try_page(&self, offset: u64) -> Result<ListPage, PageFailure> {
        let failed = |why: String| PageFailure {
            why,
            retry_after: None,
        };
        let url = self.url_at(offset).map_err(|why| failed(why.into()))?;
        let reply = self.client.get(&url).send(LIMITS).await;
        let reply = reply.map_err(|error| failed(self.url.scrub(&error.to_string())))?;
        if !reply.is_ok() {
            return Err(PageFailure {
                why: format!("it answered HTTP {}", reply.status),
                retry_after: reply.retry_after,
            });
        }
        let (guard, contracts) = (self.guard.clone(), self.contracts.clone());
        let read = move || ListPage::read(&reply.body, &contracts, |url| guard.vet(url).is_ok());
        let reading = tokio::task::spawn_blocking(read).await;
        let page = reading.unwrap_or(Err("a page could not be read"));
        page.map_err(|why| failed(why.into()))
    }

    fn url_at(&self, offset: u64) -> Result<SecretUrl, &'static str> {
        let (own, mut url) = (self.url.expose(), self.url.expose().clone());
        let has_limit = own.query_pairs().any(|(name, _)| name == "limit");
        url.query_pairs_mut()
            .clear()
            .extend_pairs(own.query_pairs().filter(|(name, _)| name != "offset"))
            .extend_pairs((!has_limit).then_some(("limit", PAGE_ITEMS.to_string())))
            .append_pair("offset", &offset.to_string());
        url.as_str().parse()
    }
}
