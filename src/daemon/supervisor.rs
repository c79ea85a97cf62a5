//! Restarts a task that fails or panics, and stops the daemon if one cannot recover.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::util::backoff::doubled;

#[derive(Clone, Copy)]
struct RestartTiming {
    /// The wait before the first restart. It doubles with each one.
    first_wait: Duration,
    /// A restarted task counts as healthy once it has run this long.
    healthy_after: Duration,
    /// A run that lasts this long resets the count of consecutive restarts.
    forgiven_after: Duration,
}

const TIMING: RestartTiming = RestartTiming {
    first_wait: Duration::from_secs(1),
    healthy_after: Duration::from_secs(3),
    forgiven_after: Duration::from_secs(60),
};
const MOST_RESTARTS_IN_A_ROW: u32 = 4;

pub struct Supervisor {
    app: Arc<App>,
    stop: CancellationToken,
    timing: RestartTiming,
    tasks: JoinSet<Result<()>>,
}

impl Supervisor {
    pub fn new(app: Arc<App>, stop: CancellationToken) -> Self {
        Self {
            app,
            stop,
            timing: TIMING,
            tasks: JoinSet::new(),
        }
    }

    /// `start` is called for each run. A run ends when its token fires, or with `Ok` if it has
    /// nothing to do.
    pub fn add<Run>(
        &mut self,
        name: &'static str,
        mut start: impl FnMut(Arc<App>, CancellationToken) -> Run + Send + 'static,
    ) where
        Run: Future<Output = Result<()>> + Send + 'static,
    {
        let (app, stop, timing) = (self.app.clone(), self.stop.clone(), self.timing);
        app.tasks.note_healthy(name);
        self.tasks.spawn(async move {
            let mut restarts = 0;
            loop {
                let started = Instant::now();
                let run = start(app.clone(), stop.clone());
                let Err(error) = watch(&app, name, run, timing).await else {
                    return Ok(());
                };
                tracing::error!("{name} has stopped: {error:#}");
                app.tasks.note_failure(name, format!("{error:#}"));
                if started.elapsed() >= timing.forgiven_after {
                    restarts = 0;
                }
                if restarts == MOST_RESTARTS_IN_A_ROW {
                    return Err(
                        error.context(format!("{name} still fails after {restarts} restarts"))
                    );
                }
                let wait = sleep(doubled(timing.first_wait, restarts));
                if stop.run_until_cancelled(wait).await.is_none() {
                    return Ok(());
                }
                restarts += 1;
                tracing::info!(restarts, "restarting {name}");
            }
        });
    }

    /// If one task gives up, the others are shut down cleanly before its error is returned.
    pub async fn run(mut self) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(ended) = self.tasks.join_next().await {
            outcome = outcome.and(ended.context("a supervisor crashed").flatten());
            if outcome.is_err() {
                self.stop.cancel();
            }
        }
        outcome
    }
}

async fn watch(
    app: &App,
    name: &'static str,
    run: impl Future<Output = Result<()>> + Send + 'static,
    timing: RestartTiming,
) -> Result<()> {
    let mut task = tokio::spawn(run);
    let ended = match timeout(timing.healthy_after, &mut task).await {
        Ok(ended) => ended,
        Err(_) => {
            app.tasks.note_healthy(name);
            task.await
        }
    };
    ended.context("it crashed").flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    /// Supervises a task that panics `panics` times and then recovers, and one that never fails.
    fn supervise(panics: u32) -> (Arc<App>, Supervisor) {
        let app = App::new(Config::default());
        let mut tasks = Supervisor::new(app.clone(), CancellationToken::new());
        tasks.timing.first_wait = Duration::from_millis(1);
        let mut runs = 0;
        tasks.add("shaky", move |_, stop| {
            runs += 1;
            async move {
                assert!(runs > panics, "a panic that the test asks for");
                sleep(TIMING.healthy_after + Duration::from_millis(200)).await;
                stop.cancel();
                Ok(())
            }
        });
        tasks.add("steady", |_, stop| async move {
            stop.cancelled().await;
            Ok(())
        });
        (app, tasks)
    }

    #[tokio::test]
    async fn a_task_that_panics_is_restarted_four_times_at_most() {
        for (panics, recovers) in [(4, true), (5, false)] {
            let (app, tasks) = supervise(panics);
            assert_eq!(tasks.run().await.is_ok(), recovers);
            let shaky = &app.tasks.states()[0];
            assert_eq!((shaky.healthy, shaky.failures), (recovers, panics.into()));
        }
    }
}
