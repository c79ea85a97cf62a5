//! When the daemon runs: on the schedule, at start, for upgrades, and soon after a failure.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_cron_scheduler::{Job, JobScheduler};
use tokio_util::sync::CancellationToken;

use super::{Anchorer, Plan};
use crate::db::Lost;

const FIRST_RETRY: Duration = Duration::from_secs(2);
const SLOWEST_RETRY: Duration = Duration::from_secs(600);

impl Anchorer {
    /// Ends when `stop` fires, or at once if anchoring is off.
    pub async fn keep_running(self, stop: CancellationToken) -> Result<()> {
        if !self.settings.is_on() {
            tracing::info!("anchoring is off: anchor.calendars is empty");
            return Ok(());
        }
        // The scheduler would let runs overlap, so its job only rings a bell.
        let bell = Arc::new(Notify::new());
        let ringer = bell.clone();
        let job = Job::new(&self.settings.schedule.six_fields, move |_, _| {
            ringer.notify_one();
        });
        let mut scheduler = JobScheduler::new().await?;
        scheduler.add(job.context("anchor.schedule")?).await?;
        scheduler.start().await?;
        let failure = stop.run_until_cancelled(self.answer(&bell)).await;
        scheduler.shutdown().await?;
        failure.map_or(Ok(()), Err)
    }

    /// Ends only if the database is gone. Other trouble, such as a full disk, may pass.
    async fn answer(&self, bell: &Notify) -> anyhow::Error {
        let mut plan = Plan {
            seal: false,
            ..Plan::EVERYTHING
        };
        let (mut retry, mut next_upgrade) = (FIRST_RETRY, Instant::now());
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
                retry = FIRST_RETRY;
            } else {
                wake = wake.min(Instant::now() + retry);
                retry = SLOWEST_RETRY.min(retry * 2);
            }
            let has_rung = tokio::time::timeout_at(wake, bell.notified()).await.is_ok();
            plan = Plan {
                seal: has_rung,
                upgrade: has_rung || next_upgrade <= Instant::now(),
                check_files: plan.check_files && !is_done,
            };
        }
    }
}
