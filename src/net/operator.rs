//! HTTP to URLs that the operator set. These may be private hosts, so there is no guard.

use std::error::Error;
use std::time::Duration;

use anyhow::Context;
use chrono::{DateTime, Utc};
use reqwest::header::{CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use tokio::time::timeout;

use crate::config::SecretUrl;

/// A download that keeps arriving may take this many idle timeouts in all.
const IDLE_TIMEOUTS_PER_REQUEST: u32 = 12;

const MOST_UNDRAINED_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct OperatorClient(reqwest::Client);

/// A request that is ready to be sent.
#[must_use]
pub struct OperatorRequest(reqwest::RequestBuilder);

/// The timeouts and the size limit for one response.
#[derive(Clone, Copy)]
pub struct ReplyLimits {
    idle: Duration,
    total: Duration,
    /// Counted after decompression.
    max_bytes: usize,
}

impl ReplyLimits {
    /// `timeout` is the longest wait for the next byte.
    pub const fn idle(timeout: Duration, max_bytes: usize) -> Self {
        Self {
            total: timeout.saturating_mul(IDLE_TIMEOUTS_PER_REQUEST),
            ..Self::total(timeout, max_bytes)
        }
    }

    /// `timeout` covers the whole response, so a server gains nothing by sending it slowly.
    pub const fn total(timeout: Duration, max_bytes: usize) -> Self {
        Self {
            idle: timeout,
            total: timeout,
            max_bytes,
        }
    }
}

pub struct Reply {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    fn of(mut response: reqwest::Response, body: Vec<u8>) -> Self {
        Self {
            status: response.status().as_u16(),
            retry_after: retry_after(response.headers()),
            headers: std::mem::take(response.headers_mut()),
            body,
        }
    }

    pub fn is_ok(&self) -> bool {
        self.status == 200
    }

    pub fn asks_for_payment(&self) -> bool {
        self.status == 402
    }

    /// Whether the server rejected the request as invalid (400) or rate-limited it (429).
    pub fn is_refusal_of_request(&self) -> bool {
        matches!(self.status, 400 | 429)
    }

    pub fn refuses_credentials(&self) -> bool {
        matches!(self.status, 401 | 403)
    }

    /// The target of a 307 or 308 redirect. Other redirects may change the method, so they give
    /// `None`.
    pub fn moved_to(&self, from: &SecretUrl) -> Option<SecretUrl> {
        let location = self.headers.get(LOCATION)?.to_str().ok()?;
        let next = from.expose().join(location).ok()?.as_str().parse().ok();
        next.filter(|_| matches!(self.status, 307 | 308))
    }

    pub fn is_server_fault(&self) -> bool {
        self.status >= 500
    }

    /// Whether this is a temporary gateway error, so that a retry may succeed.
    pub fn is_passing_fault(&self) -> bool {
        matches!(self.status, 502..=504)
    }
}

/// Why a request failed. No message includes the URL, which may hold an API key.
#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("cannot connect: {0}")]
    Connect(String),
    #[error("no answer in time")]
    Timeout,
    #[error("the answer is over {0} bytes")]
    TooLarge(usize),
    #[error("the answer broke off: {0}")]
    Broken(String),
}

impl OperatorClient {
    pub fn new() -> anyhow::Result<Self> {
        let builder = super::client_builder().connect_timeout(Duration::from_secs(5));
        let client = builder.build().context("cannot set up HTTPS")?;
        Ok(Self(client))
    }

    pub fn get(&self, url: &SecretUrl) -> OperatorRequest {
        OperatorRequest(self.0.get(url.expose().clone()))
    }

    pub fn post(&self, url: &SecretUrl, body: Vec<u8>) -> OperatorRequest {
        OperatorRequest(self.0.post(url.expose().clone()).body(body))
    }

    pub fn post_json(&self, url: &SecretUrl, body: String) -> OperatorRequest {
        let OperatorRequest(request) = self.post(url, body.into());
        OperatorRequest(request.header(CONTENT_TYPE, "application/json"))
    }
}

pub type Drain<'a> = Option<&'a mut (dyn FnMut(&mut Vec<u8>) + Send)>;

impl OperatorRequest {
    pub fn headers(self, headers: HeaderMap) -> Self {
        Self(self.0.headers(headers))
    }

    pub async fn send(self, limits: ReplyLimits) -> Result<Reply, HttpError> {
        self.send_draining(limits, None).await
    }

    /// Passes the body to `drain` as it arrives. `drain` may remove the part that it has parsed, so
    /// that a large response is never all in memory.
    pub async fn send_draining(
        self,
        limits: ReplyLimits,
        drain: Drain<'_>,
    ) -> Result<Reply, HttpError> {
        within(limits.total, exchange(self.0, limits, drain)).await?
    }

    /// Returns only the status and headers, without reading the response body.
    pub async fn send_for_status(self, timeout: Duration) -> Result<Reply, HttpError> {
        Ok(Reply::of(
            within(timeout, self.0.send()).await??,
            Vec::new(),
        ))
    }
}

async fn exchange(
    request: reqwest::RequestBuilder,
    limits: ReplyLimits,
    mut drain: Drain<'_>,
) -> Result<Reply, HttpError> {
    let mut response = within(limits.idle, request.send()).await??;
    let expected = response
        .content_length()
        .filter(|_| drain.is_none())
        .unwrap_or(0);
    if expected > limits.max_bytes as u64 {
        return Err(HttpError::TooLarge(limits.max_bytes));
    }
    let mut body = Vec::with_capacity(expected as usize);
    while let Some(piece) = within(limits.idle, response.chunk()).await?? {
        if body.len() + piece.len() > limits.max_bytes {
            return Err(HttpError::TooLarge(limits.max_bytes));
        }
        body.extend_from_slice(&piece);
        // Stop calling `drain` once it has left a large backlog, because it would only rescan the
        // same bytes for every new piece.
        if let Some(drain) = drain
            .as_mut()
            .filter(|_| body.len() < piece.len() + MOST_UNDRAINED_BYTES)
        {
            drain(&mut body);
            tokio::task::yield_now().await;
        }
    }
    Ok(Reply::of(response, body))
}

async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, HttpError> {
    timeout(limit, work).await.map_err(|_| HttpError::Timeout)
}

/// The header holds either seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = DateTime::parse_from_rfc2822(text).ok()?;
    (date.to_utc() - Utc::now()).to_std().ok()
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut cause: &dyn Error = &error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        if error.is_connect() {
            Self::Connect(cause.to_string())
        } else {
            Self::Broken(cause.to_string())
        }
    }
}
