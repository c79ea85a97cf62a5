//! Requests to OpenTimestamps calendars. Whatever they answer is foreign input.

use alloy::primitives::B256;
use anyhow::{Context, Result, ensure};

use super::ots::{Limits, OtsProof, Promise};
use crate::config::{self, Origin, SecretUrl};
use crate::net::{OperatorClient, Reply, ReplyLimits};

pub struct Calendars {
    client: OperatorClient,
    limits: ReplyLimits,
    upgrade_from: Vec<Origin>,
}

impl Calendars {
    pub fn new(settings: &config::AnchorSettings, client: &OperatorClient) -> Self {
        Self {
            client: client.clone(),
            limits: ReplyLimits::total(settings.timeout.0, Limits::REPLY.bytes),
            upgrade_from: settings.upgrade_from.clone(),
        }
    }

    /// Gives the calendar's promise to put `root` into Bitcoin.
    pub async fn stamp(&self, calendar: &SecretUrl, root: B256) -> Result<OtsProof> {
        let url = calendar.join(&["digest"]);
        let reply = self.client.post(&url, root.to_vec()).send(self.limits);
        let proof = read(reply.await?, root.as_slice())?;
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
    pub async fn redeem(&self, source: &SecretUrl, promise: &Promise) -> Result<Option<OtsProof>> {
        let url = source.join(&["timestamp", &alloy::hex::encode(&promise.commitment)]);
        let reply = self.client.get(&url).send(self.limits).await?;
        match reply.status {
            404 => Ok(None),
            _ => read(reply, &promise.commitment).map(Some),
        }
    }
}

fn read(reply: Reply, message: &[u8]) -> Result<OtsProof> {
    ensure!(reply.is_ok(), "HTTP {}", reply.status);
    OtsProof::from_steps(message, &reply.body, Limits::REPLY).context("its answer was refused")
}
