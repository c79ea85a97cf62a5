//! Requests to GitHub's API and raw-file hosts, and a record of the outcome of each.

use std::sync::Mutex;
use std::time::Duration;

use chrono::Utc;
use hyper::header::HeaderValue;
use serde::Serialize;
use serde_json::Value;
use url::Url;
use utoipa::ToSchema;

use super::name::RepoName;
use crate::net::{FetchError, Request, Response, Session};
use crate::selfcheck::decode;
use crate::util::json;
use crate::util::limits::RetryAfter;
use crate::util::sync::Lock;

const API: &str = "https://api.github.com/repos";
const RAW: &str = "https://raw.githubusercontent.com";
const API_HEADERS: &[(&str, &str)] = &[("x-github-api-version", "2022-11-28")];
const MAX_URL_CHARS: usize = 1000;

#[derive(Clone, Serialize, ToSchema)]
pub struct RepoSource {
    pub url: String,
    pub outcome: RepoSourceOutcome,
}

#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RepoSourceOutcome {
    Read,
    Partial,
    NotFound,
    Moved,
    Failed,
}

/// Why a request gave no content.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Miss {
    #[error("it was not found")]
    NotFound,
    #[error("it has moved")]
    Moved,
    #[error("the repository is empty")]
    Empty,
    #[error("the answer is not what GitHub documents")]
    Malformed,
    #[error("the answer has too many values")]
    TooManyValues,
    #[error(transparent)]
    Failed(#[from] FetchError),
}

/// Content that was read, and whether it is complete. Only complete content can show that something
/// is absent.
#[derive(Default)]
pub struct Seen<T> {
    pub content: T,
    pub is_whole: bool,
}

impl<T> Seen<T> {
    pub fn whole(content: T) -> Self {
        Self {
            content,
            is_whole: true,
        }
    }
}

pub struct GitHub<'a> {
    session: Session<'a>,
    token: Option<&'a HeaderValue>,
    sources: Mutex<Vec<RepoSource>>,
    slow_down: Mutex<Option<RetryAfter>>,
}

impl<'a> GitHub<'a> {
    pub fn new(session: Session<'a>, token: Option<&'a HeaderValue>) -> Self {
        Self {
            session,
            token,
            sources: Mutex::default(),
            slow_down: Mutex::default(),
        }
    }

    /// Calls the API path `rest` under the repository. `rest` is not escaped, so it must never come
    /// from a caller.
    pub async fn api<T>(
        &self,
        repo: &RepoName,
        rest: &str,
        max_bytes: usize,
        read: impl FnOnce(&Value) -> Option<Seen<T>>,
    ) -> Result<Seen<T>, Miss> {
        let url = Url::parse(&format!("{API}/{repo}{rest}")).map_err(|_| Miss::Malformed)?;
        let request = Request {
            headers: API_HEADERS,
            authorization: self.token.cloned(),
            ..Request::secure_file(url, max_bytes)
        };
        let parse = |body: &[u8]| match json::read(body) {
            Ok(document) => read(&document.value).ok_or(Miss::Malformed),
            // The parser accepts any JSON value, so a data error can only mean that there were too
            // many values.
            Err(error) if error.is_data() => Err(Miss::TooManyValues),
            Err(_) => Err(Miss::Malformed),
        };
        self.fetch(&request, parse).await
    }

    /// Reads up to `max_bytes` of a file at HEAD. `examine` reports whether it could process all of
    /// that text.
    pub async fn file<T>(
        &self,
        repo: &RepoName,
        path: &str,
        max_bytes: usize,
        examine: impl FnOnce(&str) -> Seen<T>,
    ) -> Result<Seen<T>, Miss> {
        let url = raw_url(repo, path).ok_or(Miss::Malformed)?;
        let request = Request {
            cut_long_body: true,
            ..Request::secure_file(url, max_bytes + 1)
        };
        let read = |body: &[u8]| {
            let mut seen = examine(&decode(&body[..body.len().min(max_bytes)]));
            seen.is_whole &= body.len() <= max_bytes;
            Ok(seen)
        };
        self.fetch(&request, read).await
    }

    /// How long GitHub has asked us to wait before the next request, if it has.
    pub fn slow_down(&self) -> Option<RetryAfter> {
        *self.slow_down.locked()
    }

    pub fn sources(&self) -> Vec<RepoSource> {
        let mut sources = self.sources.locked().clone();
        sources.sort_by(|left, right| left.url.cmp(&right.url));
        sources
    }

    async fn fetch<T>(
        &self,
        request: &Request,
        read: impl FnOnce(&[u8]) -> Result<Seen<T>, Miss>,
    ) -> Result<Seen<T>, Miss> {
        let result = self.body(request).await.and_then(|body| read(&body));
        let outcome = match &result {
            Ok(Seen { is_whole: true, .. }) | Err(Miss::Empty) => RepoSourceOutcome::Read,
            Ok(_) | Err(Miss::TooManyValues | Miss::Failed(FetchError::BodyTooLarge(_))) => {
                RepoSourceOutcome::Partial
            }
            Err(Miss::NotFound) => RepoSourceOutcome::NotFound,
            Err(Miss::Moved) => RepoSourceOutcome::Moved,
            Err(_) => RepoSourceOutcome::Failed,
        };
        let url = request.url.to_string();
        self.sources.locked().push(RepoSource { url, outcome });
        result
    }

    async fn body(&self, request: &Request) -> Result<Vec<u8>, Miss> {
        if self.slow_down().is_some() {
            return Err(FetchError::BudgetSpent.into());
        }
        let response = self.session.fetch_once(request).await?;
        if let Some(wait) = asked_wait(&response) {
            *self.slow_down.locked() = Some(wait);
        }
        match response.status.as_u16() {
            200 => Ok(response.body?),
            301 | 302 | 307 | 308 => Err(Miss::Moved),
            404 => Err(Miss::NotFound),
            409 => Err(Miss::Empty),
            status => Err(FetchError::Status(status).into()),
        }
    }
}

/// The repository's owner chose the path, so each of its segments is encoded.
fn raw_url(repo: &RepoName, path: &str) -> Option<Url> {
    let mut url = Url::parse(&format!("{RAW}/{repo}/HEAD")).ok()?;
    url.path_segments_mut().ok()?.extend(path.split('/'));
    (url.as_str().len() <= MAX_URL_CHARS).then_some(url)
}

/// How long to wait after a rate limit, by GitHub's documented rule: `retry-after` if present, else
/// until the quota resets if it is used up, else a minute. A secondary rate limit can be a 403 that
/// only its message distinguishes from other refusals.
fn asked_wait(response: &Response) -> Option<RetryAfter> {
    let number = |name| response.header(name)?.trim().parse::<i64>().ok();
    let is_spent = number("x-ratelimit-remaining") == Some(0);
    let says_so = || {
        let body = String::from_utf8_lossy(response.body.as_deref().unwrap_or_default());
        body.to_lowercase().contains("rate limit")
    };
    let is_limit = match response.status.as_u16() {
        429 => true,
        403 => is_spent || response.header("retry-after").is_some() || says_so(),
        _ => false,
    };
    let reset = number("x-ratelimit-reset").filter(|_| is_spent);
    let until_reset = reset.map(|reset| reset.saturating_sub(Utc::now().timestamp()));
    let seconds = number("retry-after").or(until_reset).unwrap_or(60);
    let wait = Duration::from_secs(seconds.clamp(1, 3600).cast_unsigned());
    is_limit.then_some(RetryAfter(wait))
}
