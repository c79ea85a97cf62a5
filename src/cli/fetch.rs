//! `coldread demand --fetch`: reads what one verdict needs, with no daemon.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::output;
use super::sync::{ProgressLine, run_with_progress};
use crate::app::App;
use crate::chain::rpc::Allowance;
use crate::chain::{self, BASE};
use crate::config::{ChainId, Config};
use crate::daemon;
use crate::indexer::Activity;
use crate::indexer::cost::{BLOCKS_A_SECOND, Passes, USUAL_PACE, USUAL_WIDTH};
use crate::payers::{Query, Reading};
use crate::util::words::{count, duration};

/// A run stops at the block that was the head when it began. If it took longer than this, another
/// run reads the blocks made since.
const SHORT_RUN: Duration = Duration::from_secs(30);
const MOST_RUNS: usize = 4;

#[derive(PartialEq)]
pub enum FetchEnd {
    Done,
    /// By Ctrl-C or another signal.
    Stopped,
}

pub async fn run(app: &App, query: &Query) -> Result<FetchEnd> {
    let stop = daemon::stop_signal()?;
    for run in 0..MOST_RUNS {
        let indexer = app.fetcher(query).context(
            "cannot fetch; if a server is running, leave out --fetch, and it reads this seller first",
        )?;
        if run == 0 {
            output::complain(&cost(&app.fetch_settings(query)));
        }
        let began = Instant::now();
        run_with_progress(indexer, &stop, progress).await?;
        if stop.is_cancelled() {
            output::complain(
                "Stopped: what was read is kept, and the same command goes on from there.",
            );
            return Ok(FetchEnd::Stopped);
        }
        if began.elapsed() < SHORT_RUN {
            break;
        }
    }
    Ok(FetchEnd::Done)
}

/// An estimate that is printed before any request is made, so it assumes a typical endpoint.
fn cost(config: &Config) -> String {
    let seconds = config.indexer.watch_backfill_seconds();
    let calls = seconds * BLOCKS_A_SECOND * Passes::with_parts(1).all() / USUAL_WIDTH;
    let endpoints = config
        .rpc
        .get(&ChainId(BASE))
        .into_iter()
        .flat_map(|urls| &urls.0);
    let times = endpoints
        .filter_map(|url| Allowance::new(url).seconds_for(calls, USUAL_PACE, chain::now()));
    let time = times
        .min()
        .map_or("longer than the budget allows".to_owned(), duration);
    format!(
        "Reading {} of history for this seller, its buyers and their funders, less what is stored.\n\
         On Base, a small seller costs about {} calls of {} blocks each, which is {time} at up to \
         {USUAL_PACE} calls a second.\n\
         The progress below is measured on your endpoints. Ctrl-C stops it, and the same command \
         goes on from there.",
        duration(seconds),
        count(calls.next_multiple_of(1000)),
        count(USUAL_WIDTH),
    )
}

fn progress(activity: &Activity) -> Option<ProgressLine> {
    let question = activity.questions.first()?;
    let reading = Reading {
        percent: question.percent,
        seconds_left: question.seconds_left,
        problem: activity.problem.clone(),
    };
    Some(ProgressLine {
        percent: question.percent,
        text: reading.to_string(),
    })
}
