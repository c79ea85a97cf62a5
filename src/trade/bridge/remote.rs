//! The server that the bridge calls.

use std::time::Duration;

use anyhow::{Context, Result};
use hyper::header::{self, HeaderMap, HeaderValue};
use serde_json::Value;

use crate::config::{ConfigError, SecretUrl};
use crate::net::{OperatorClient, Reply, ReplyLimits};

const LIMITS: ReplyLimits = ReplyLimits::idle(Duration::from_secs(100), 1 << 20);
const PROBE_LIMITS: ReplyLimits = ReplyLimits::idle(Duration::from_secs(5), 1 << 20);
const RETRY_WAITS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

pub struct RemoteServer {
    client: OperatorClient,
    pub url: SecretUrl,
    headers: HeaderMap,
}

impl RemoteServer {
    pub fn new(url: &str, token: Option<String>, client: OperatorClient) -> Result<Self> {
        let url = url
            .parse()
            .map_err(|cause| ConfigError(format!("the server's URL: {cause}")))?;
        let mut headers = HeaderMap::new();
        if let Some(token) = token {
            let bearer = format!("Bearer {token}").try_into();
            let bearer = bearer
                .map_err(|_| ConfigError("VERIFY402_TOKEN cannot be sent in a header".into()))?;
            headers.insert(header::AUTHORIZATION, bearer);
        }
        Ok(Self {
            client,
            url,
            headers,
        })
    }

    /// Whether the market checks are free. A server that charges names its price before it
    /// reads the input or counts the request.
    pub async fn is_free(&self) -> bool {
        let url = self.url.join(&["route"]);
        let request = self.client.post_json(&url, "{}".into());
        let reply = request
            .headers(self.headers.clone())
            .send(PROBE_LIMITS)
            .await;
        reply.is_ok_and(|reply| reply.is_refusal_of_request())
    }

    pub async fn get(&self, path: &[&str], query: &[(&str, String)]) -> Result<Reply> {
        let url = self.url.join(path).with_query(query);
        let request = self.client.get(&url).headers(self.headers.clone());
        let reply = request.send(LIMITS).await;
        reply.with_context(|| format!("cannot reach {}", self.url))
    }

    /// Retries twice after a network error or a 502 to 504. It follows no redirect.
    pub async fn post(
        &self,
        route: &str,
        body: &Value,
        extra: &[(&'static str, HeaderValue)],
    ) -> Result<Reply> {
        let url = self.url.join(&Vec::from_iter(route.split('/')));
        let mut headers = self.headers.clone();
        for (name, value) in extra {
            headers.insert(*name, value.clone());
        }
        let send = || {
            let request = self.client.post_json(&url, body.to_string());
            request.headers(headers.clone()).send(LIMITS)
        };
        let mut outcome = send().await;
        for wait in RETRY_WAITS {
            if outcome
                .as_ref()
                .is_ok_and(|reply| !reply.is_passing_fault())
            {
                break;
            }
            tokio::time::sleep(wait).await;
            outcome = send().await;
        }
        outcome.with_context(|| format!("cannot reach {}", self.url))
    }
}
