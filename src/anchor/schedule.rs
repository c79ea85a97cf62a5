//! When the daemon runs: on the schedule, at start, for upgrades, and soon after a failure.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_cron_scheduler::{Job, JobScheduler};
use tokio_util::sync::CancellationToken;

use super::{Anchorer, RunSteps};
use crate::db::Lost;
use crate::util::backoff::doubled;
use crate::util::time::until_the_clock_goes_back;

const FIRST_RETRY: Duration = Duration::from_secs(2);
const SLOWEST_RETRY: Duration = Duration::from_secs(600);

impl Anchorer {
    /// Ends when `stop` fires, or at once if anchoring is off.
    pub async fn keep_running(self, stop: CancellationToken) -> Result<()> {
        if !self.settings.is_on() {
            tracing::info!("anchoring is off: anchor.calendars is empty");
            return Ok(());
        }
        // The scheduler would let runs overlap, so its job only notifies the loop that makes them.
        let bell = Arc::new(Notify::new());
        tokio::select! {
            () = stop.cancelled() => Ok(()),
            ringing = self.ring_on_schedule(&bell) => ringing,
            failure = self.answer(&bell) => Err(failure),
        }
    }

    /// A scheduler keeps its next due time, which a clock that was far ahead leaves in the future.
    /// So a new one takes over whenever the clock goes back.
    async fn ring_on_schedule(&self, bell: &Arc<Notify>) -> Result<()> {
        loop {
            let started_at = Utc::now();
            let ringer = bell.clone();
            let job = Job::new(&self.settings.schedule.six_fields, move |_, _| {
                ringer.notify_one();
            });
            let mut scheduler = JobScheduler::new().await?;
            scheduler.add(job.context("anchor.schedule")?).await?;
            scheduler.start().await?;
            until_the_clock_goes_back(started_at).await;
            scheduler.shutdown().await?;
        }
    }

    /// Ends only if the database is gone. Other trouble, such as a full disk, may pass.
    async fn answer(&self, bell: &Notify) -> anyhow::Error {
        let mut plan = RunSteps {
            seal: false,
            ..RunSteps::EVERYTHING
        };
        let (mut failures, mut next_upgrade) = (0, Instant::now());
        loop {
            if plan.upgrade {
                next_upgrade = Instant::now() + self.settings.upgrade_every.0;
            }
            let is_done = match self.run(plan).await {
                Ok(outcome) => outcome.is_complete(),
                Err(error) if error.is::<Lost>() => return error,
                Err(error) => {
                    tracing::error!("anchoring failed: {error:#}");
                    false
                }
            };
            let mut wake = next_upgrade;
            if is_done {
                failures = 0;
            } else {
                wake = wake.min(Instant::now() + doubled(FIRST_RETRY, failures).min(SLOWEST_RETRY));
                failures += 1;
            }
            let has_rung = tokio::time::timeout_at(wake, bell.notified()).await.is_ok();
            plan = RunSteps {
                seal: has_rung,
                upgrade: has_rung || next_upgrade <= Instant::now(),
                check_files: plan.check_files && !is_done,
            };
        }
    }
}
