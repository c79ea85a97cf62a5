//! `coldread sync`

use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::output::Format;
use crate::app::App;
use crate::daemon;
use crate::indexer::{Activity, Goal, Indexer};

const BAR_INTERVAL: Duration = Duration::from_millis(200);
const LOG_INTERVAL: Duration = Duration::from_secs(5);

pub async fn run(app: &App, format: Format) -> Result<()> {
    let stop = daemon::stop_signal()?;
    let progress = |activity: &Activity| {
        activity.backfill.map(|backfill| ProgressLine {
            percent: backfill.percent(),
            text: backfill.to_string(),
        })
    };
    run_with_progress(app.indexer(Goal::CatchUp)?, &stop, progress).await?;
    if stop.is_cancelled() {
        tracing::info!("stopped early; what was read is kept, and the next run goes on from there");
    }
    super::status::run(app, format).await
}

pub struct ProgressLine {
    pub percent: u64,
    pub text: String,
}

type ReadProgress = fn(&Activity) -> Option<ProgressLine>;

pub async fn run_with_progress(
    indexer: Indexer,
    stop: &CancellationToken,
    progress: ReadProgress,
) -> Result<()> {
    let bar =
        ProgressBar::new(100).with_style(ProgressStyle::with_template("{bar:30} {wide_msg}")?);
    let showing = tokio::spawn(show_progress(indexer.activity(), bar.clone(), progress));
    let outcome = indexer.run(stop.clone()).await;
    showing.abort();
    bar.finish_and_clear();
    outcome
}

/// A bar on a terminal, and a line now and then in a log.
async fn show_progress(
    activity: watch::Receiver<Activity>,
    bar: ProgressBar,
    progress: ReadProgress,
) {
    let on_terminal = super::stderr_is_terminal();
    let interval = match on_terminal {
        true => BAR_INTERVAL,
        false => LOG_INTERVAL,
    };
    loop {
        tokio::time::sleep(interval).await;
        let Some(ProgressLine { percent, text }) = progress(&activity.borrow()) else {
            continue;
        };
        if on_terminal {
            bar.set_position(percent);
            bar.set_message(text);
        } else {
            tracing::info!("{text}");
        }
    }
}
