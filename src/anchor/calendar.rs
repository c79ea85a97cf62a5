//! Requests to OpenTimestamps calendars. Whatever they answer is foreign input.

use std::time::Duration;

use alloy::primitives::B256;
use anyhow::{Context, Result, bail, ensure};

use super::ots::{Limits, Promise, Proof};
use crate::config::{self, Origin, SecretUrl};
use crate::net::{HttpError, OperatorClient, Patience, Reply};

pub struct Calendars {
    client: OperatorClient,
    timeout: Duration,
    upgrade_from: Vec<Origin>,
}

impl Calendars {
    pub fn new(settings: &config::AnchorSettings, client: &OperatorClient) -> Self {
        Self {
            client: client.clone(),
            timeout: settings.timeout.0,
            upgrade_from: settings.upgrade_from.clone(),
        }
    }

    /// Gives the calendar's promise to put `root` into Bitcoin.
    pub async fn stamp(&self, calendar: &SecretUrl, root: B256) -> Result<Proof> {
        let url = calendar.join(&["digest"]);
        let asking = self.client.post_bytes(&url, root.to_vec(), self.patience());
        let proof = read(self.in_time(asking).await?, root.as_slice())?;
        ensure!(!proof.promises().is_empty(), "its answer promises nothing");
        Ok(proof)
    }

    /// Where a promise may be redeemed. A calendar wrote that URL, so the settings must allow it.
    pub fn source_of(&self, promise: &Promise) -> Option<SecretUrl> {
        let url: SecretUrl = promise.calendar.parse().ok()?;
        let mut origins = self.upgrade_from.iter();
        origins.any(|own| own.allows(url.expose())).then_some(url)
    }

    /// The steps from a promise's commitment to a block, or `None` if there are none yet.
    pub async fn redeem(&self, source: &SecretUrl, promise: &Promise) -> Result<Option<Proof>> {
        let url = source.join(&["timestamp", &alloy::hex::encode(&promise.commitment)]);
        let reply = self.in_time(self.client.get(&url, self.patience())).await?;
        match reply.status {
            404 => Ok(None),
            _ => read(reply, &promise.commitment).map(Some),
        }
    }

    /// A calendar that drips its answer gets no longer than a silent one.
    async fn in_time(
        &self,
        asking: impl Future<Output = Result<Reply, HttpError>>,
    ) -> Result<Reply> {
        let reply = tokio::time::timeout(self.timeout, asking).await;
        Ok(reply.unwrap_or(Err(HttpError::Timeout))?)
    }

    fn patience(&self) -> Patience {
        Patience {
            silence: self.timeout,
            max_bytes: Limits::REPLY.bytes,
        }
    }
}

fn read(reply: Reply, message: &[u8]) -> Result<Proof> {
    if reply.status != 200 {
        bail!("HTTP {}", reply.status);
    }
    Proof::from_steps(message, &reply.body, Limits::REPLY).context("its answer was refused")
}
