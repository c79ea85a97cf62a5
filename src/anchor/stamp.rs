//! Stamping: each sealed root goes to all calendars side by side.

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::Anchorer;
use super::run::{LockedStore, RunSummary};
use crate::config::SecretUrl;
use crate::util::json;

impl Anchorer {
    pub(super) async fn stamp_all(
        &self,
        turn: &LockedStore,
        outcome: &mut RunSummary,
    ) -> Result<()> {
        // A calendar that fails once is not waited for again in this run.
        let mut working: Vec<&SecretUrl> = self.settings.calendars.iter().collect();
        let needed = self.settings.min_calendars;
        for batch in turn.with(|anchors| anchors.unstamped()).await? {
            let calendars = self.stamp(turn, batch, &mut working, outcome).await?;
            if calendars >= needed {
                turn.with(move |anchors| anchors.mark_stamped(batch))
                    .await?;
                tracing::info!(batch, calendars, "stamped");
                outcome.stamped_batches += 1;
            } else {
                outcome.unstamped_batches += 1;
            }
        }
        if outcome.unstamped_batches > 0 {
            outcome.note(format!(
                "a batch is left unstamped: fewer than {needed} calendars answered (anchor.min_calendars)"
            ));
        }
        Ok(())
    }

    /// Gives the number of calendars that have answered, in this run or an earlier one.
    /// Each answer is stored as it comes, since asking again would prove a later time.
    async fn stamp(
        &self,
        turn: &LockedStore,
        id: u64,
        working: &mut Vec<&SecretUrl>,
        outcome: &mut RunSummary,
    ) -> Result<usize> {
        let reading = turn.with(move |anchors| Ok((anchors.batch(id)?, anchors.calendars_of(id)?)));
        let (mut batch, mut answered) = reading.await?;
        let root = batch.root;
        let mut asking = FuturesUnordered::new();
        for &url in working.iter() {
            if !answered.contains(&name_of(url)) {
                asking.push(async move { (url, self.calendars.stamp(url, root).await) });
            }
        }
        while let Some((url, answer)) = asking.next().await {
            let extended = answer.and_then(|answer| match &batch.proof {
                Some(proof) => Ok(proof.extended(&answer)?),
                None => Ok(answer),
            });
            match extended {
                Ok(proof) => {
                    let name = name_of(url);
                    answered.push(name.clone());
                    batch.proof = Some(proof.clone());
                    turn.with(move |anchors| anchors.add_stamp(id, &name, &proof))
                        .await?;
                    tracing::debug!(batch = id, calendar = %url, "a calendar answered");
                }
                Err(error) => {
                    working.retain(|other| *other != url);
                    outcome.note(format!("calendar {url}: {error:#}"));
                }
            }
        }
        Ok(answered.len())
    }
}

/// Tells calendars apart without storing a URL, which may hold a key.
fn name_of(calendar: &SecretUrl) -> String {
    json::sha256_hex(calendar.expose().as_str())
}
