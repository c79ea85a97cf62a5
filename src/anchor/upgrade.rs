//! Upgrading: a calendar's promise becomes a path to a block, and the block's header confirms it.

use anyhow::{Result, bail};
use futures_util::future::join_all;

use super::Anchorer;
use super::bitcoin::{self, ProofFinding};
use super::ots::OtsProof;
use super::run::{LockedStore, RunSummary};
use crate::config::SecretUrl;

impl Anchorer {
    /// Says whether any proof changed.
    pub(super) async fn upgrade_all(
        &self,
        turn: &LockedStore,
        outcome: &mut RunSummary,
    ) -> Result<bool> {
        let mut any_changed = false;
        for id in turn.with(|anchors| anchors.awaiting_a_block()).await? {
            let Some(before) = turn.with(move |anchors| anchors.batch(id)).await?.proof else {
                continue;
            };
            let proof = self.upgraded(before.clone(), outcome).await;
            let block = match bitcoin::judge(&proof, self.headers.as_ref()).await {
                ProofFinding::Confirmed(block) => Some(block),
                ProofFinding::Pending => None,
                ProofFinding::Uncheckable(cause) | ProofFinding::Wrong(cause) => {
                    outcome.note(format!("a proof is not confirmed: {cause}"));
                    None
                }
            };
            if block.is_some() || proof != before {
                turn.with(move |anchors| anchors.upgrade(id, &proof, block))
                    .await?;
                any_changed = true;
            }
            if let Some(block) = block {
                tracing::info!(batch = id, height = block.height, "confirmed in Bitcoin");
                outcome.confirmed_batches += 1;
            }
        }
        Ok(any_changed)
    }

    async fn upgraded(&self, mut proof: OtsProof, outcome: &mut RunSummary) -> OtsProof {
        // Without a source of headers no path can be checked, so the first path to a block is kept.
        if self.headers.is_none() && !proof.claims().is_empty() {
            return proof;
        }
        let promises = proof.promises();
        let mut sources: Vec<SecretUrl> = Vec::new();
        let mut asking = Vec::new();
        for promise in &promises {
            let Some(source) = self.calendars.source_of(promise) else {
                let named = crate::util::text::clean(&promise.calendar, 100);
                outcome.note(format!(
                    "{named} is not asked: anchor.upgrade_from lacks it"
                ));
                continue;
            };
            sources.push(source.clone());
            asking.push(async move {
                match self.calendars.redeem(&source, promise).await? {
                    Some(path) => self.vet(path).await,
                    None => Ok(None),
                }
            });
        }
        for (source, answer) in sources.iter().zip(join_all(asking).await) {
            let extend =
                |path: Option<OtsProof>| Ok(path.map(|path| proof.extended(&path)).transpose()?);
            match answer.and_then(extend) {
                Ok(Some(extended)) => proof = extended,
                Ok(None) => {}
                Err(error) => outcome.note(format!("the upgrade from {source}: {error:#}")),
            }
        }
        proof
    }

    /// Nothing is ever removed from a proof, so a path is checked before it is added.
    async fn vet(&self, path: OtsProof) -> Result<Option<OtsProof>> {
        match bitcoin::judge(&path, self.headers.as_ref()).await {
            ProofFinding::Pending => Ok(None),
            ProofFinding::Confirmed(_) => Ok(Some(path)),
            ProofFinding::Uncheckable(_) if self.headers.is_none() => Ok(Some(path)),
            ProofFinding::Uncheckable(cause) | ProofFinding::Wrong(cause) => bail!(cause),
        }
    }
}
