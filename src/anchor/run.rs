//! One anchoring run: pull, seal, stamp, upgrade, write, publish. Any step may be the last before a crash.

use std::fs::{File, TryLockError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use chrono::Utc;
use serde::Serialize;

use super::store::{AnchorStore, Chore};
use super::{Anchorer, publish};
use crate::db::{self, DatabaseFile};
use crate::util::sync::Lock;

const LOCK_POLL: Duration = Duration::from_millis(50);

/// Which of its optional steps a run takes.
#[derive(Clone, Copy)]
pub struct RunSteps {
    /// Without this, it seals only if some report is older than the last scheduled run.
    pub seal: bool,
    pub upgrade: bool,
    /// Compares every file with the store, and not only those known to be out of date.
    pub check_files: bool,
}

impl RunSteps {
    pub const EVERYTHING: Self = Self {
        seal: true,
        upgrade: true,
        check_files: true,
    };
}

#[derive(Debug, Default, Serialize)]
pub struct RunSummary {
    /// New ones from `anchor.sources`.
    pub pulled_digests: u64,
    /// Sources with a day that could not be read.
    pub unfinished_sources: u64,
    pub sealed_digests: u64,
    pub stamped_batches: u64,
    pub confirmed_batches: u64,
    pub unstamped_batches: u64,
    /// Whether some folder is not yet written, or not yet published.
    #[serde(skip)]
    pub(super) chores_left: bool,
    pub problems: Vec<String>,
}

impl RunSummary {
    /// Whether the run left nothing to retry.
    pub fn is_complete(&self) -> bool {
        self.unfinished_sources == 0 && self.unstamped_batches == 0 && !self.chores_left
    }

    pub(super) fn note(&mut self, problem: String) {
        if !self.problems.contains(&problem) {
            tracing::warn!("anchoring: {problem}");
            self.problems.push(problem);
        }
    }
}

/// The store, under the lock that keeps runs apart.
#[derive(Clone)]
pub(super) struct LockedStore(Arc<(Mutex<AnchorStore>, File)>);

impl LockedStore {
    async fn wait(file: Arc<DatabaseFile>) -> Result<Self> {
        file.confirm()?;
        let lock = db::lock_file(file.data_dir(), "anchor")?;
        let mut has_waited = false;
        while let Err(refusal) = lock.try_lock() {
            if let TryLockError::Error(error) = refusal {
                return Err(error.into());
            }
            if !std::mem::replace(&mut has_waited, true) {
                tracing::info!("waiting for another anchoring run to end");
            }
            tokio::time::sleep(LOCK_POLL).await;
        }
        let open = move || AnchorStore::for_writing(&file);
        let anchors = tokio::task::spawn_blocking(open).await??;
        Ok(Self(Arc::new((Mutex::new(anchors), lock))))
    }

    /// The blocking thread shares the lock, so a cancelled run holds it until its last write ends.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut AnchorStore) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Self(shared) = self.clone();
        tokio::task::spawn_blocking(move || work(&mut shared.0.locked())).await?
    }
}

impl Anchorer {
    /// Waits for any other run first. Only trouble with the database is an error.
    pub async fn run(&self, plan: RunSteps) -> Result<RunSummary> {
        let turn = LockedStore::wait(self.file.clone()).await?;
        let mut outcome = RunSummary::default();
        self.pull_all(&turn, &mut outcome).await?;
        outcome.sealed_digests = self.seal(&turn, plan).await?;
        self.stamp_all(&turn, &mut outcome).await?;
        // Upgrades can be slow, and a new batch should not wait for them.
        self.do_chores(&turn, plan.check_files, &mut outcome)
            .await?;
        if plan.upgrade && self.upgrade_all(&turn, &mut outcome).await? {
            self.do_chores(&turn, false, &mut outcome).await?;
        }
        let problems = outcome.problems.clone();
        turn.with(move |anchors| anchors.set_problems(&problems))
            .await?;
        Ok(outcome)
    }

    async fn seal(&self, turn: &LockedStore, plan: RunSteps) -> Result<u64> {
        let (now, folder) = (Utc::now(), self.folder.clone());
        let last_due = self.settings.schedule.last_due(now).unwrap_or_default();
        let sealing = turn.with(move |anchors| {
            if !plan.seal && !anchors.has_unsealed_before(last_due)? {
                return Ok(0);
            }
            anchors.seal(now, |date, name| folder.day(date).join(name).exists())
        });
        let digests = sealing.await?;
        if digests > 0 {
            tracing::info!(digests, "sealed a batch");
        }
        Ok(digests)
    }

    async fn do_chores(
        &self,
        turn: &LockedStore,
        check_files: bool,
        outcome: &mut RunSummary,
    ) -> Result<()> {
        let listing = turn.with(move |anchors| match check_files {
            true => anchors.dates(),
            false => anchors.dates_owed(Chore::Write),
        });
        // One date that cannot be written must not hold back the dates after it.
        let mut unwritten = Vec::new();
        for date in listing.await? {
            let (folder, day) = (self.folder.clone(), date.clone());
            let writing = turn.with(move |anchors| {
                folder.write_day(anchors, &day)?;
                anchors.finish(Chore::Write, &day)
            });
            if let Err(error) = writing.await {
                outcome.chores_left = true;
                // A full disk fails every date alike.
                if unwritten.is_empty() {
                    outcome.note(format!("{error:#}"));
                }
                unwritten.push(date);
            }
        }
        if unwritten.len() > 1 {
            outcome.note(format!("{} dates are unwritten in all", unwritten.len()));
        }
        self.publish_all(turn, &unwritten, outcome).await
    }

    async fn publish_all(
        &self,
        turn: &LockedStore,
        unwritten: &[String],
        outcome: &mut RunSummary,
    ) -> Result<()> {
        let Some((program, arguments)) = self.settings.publish.split_first() else {
            return Ok(());
        };
        let mut owed = turn
            .with(|anchors| anchors.dates_owed(Chore::Publish))
            .await?;
        owed.retain(|date| !unwritten.contains(date));
        for date in owed {
            if let Err(error) = publish::run(program, arguments, &self.folder.day(&date)).await {
                outcome.chores_left = true;
                outcome.note(format!("anchor.publish failed for {date}: {error:#}"));
                break;
            }
            tracing::info!(date, "published");
            turn.with(move |anchors| anchors.finish(Chore::Publish, &date))
                .await?;
        }
        Ok(())
    }
}
