//! `coldread anchor`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::output::{Format, facts};
use super::{UsageError, input};
use crate::anchor::{DigestList, MAX_LIST_FILE_BYTES, RunSummary};
use crate::app::{AddedDigests, App, Caller, parse_day};

#[derive(clap::Args)]
pub struct Args {
    /// First add the digests in this file, one to a line; - for standard input
    #[arg(long, value_name = "FILE")]
    add: Option<PathBuf>,
    /// The UTC day of those digests' reports, as YYYY-MM-DD [default: today]
    #[arg(long, requires = "add")]
    date: Option<String>,
}

#[derive(Serialize)]
struct AnchorSummary {
    #[serde(flatten)]
    from_file: Option<AddedDigests>,
    #[serde(flatten)]
    run: RunSummary,
}

pub async fn run(args: Args, app: &App, format: Format) -> Result<ExitCode> {
    let mut from_file = None;
    if let Some(file) = &args.add {
        let list = read_list(file, args.date.as_deref())?;
        from_file = Some(app.add_digests(Caller::OPERATOR, list).await?);
    }
    let run = app.anchor_now().await?;
    let summary = AnchorSummary { from_file, run };
    format.print(&summary, render)?;
    Ok(match summary.run.is_complete() {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    })
}

fn read_list(file: &Path, date: Option<&str>) -> Result<DigestList> {
    let refuse = |problem| UsageError(format!("{}: {problem}; nothing was added", file.display()));
    let date = date.map(parse_day).transpose()?;
    let text = input::read(file, MAX_LIST_FILE_BYTES).map_err(|error| refuse(error.to_string()))?;
    let mut list = DigestList::read(&text).map_err(refuse)?;
    if let Some((in_file, given)) = list.date.zip(date)
        && in_file != given
    {
        return Err(refuse(format!("its date is {in_file}, and --date is {given}")).into());
    }
    list.date = list.date.or(date);
    Ok(list)
}

fn render(AnchorSummary { from_file, run }: &AnchorSummary) -> String {
    let mut rows = Vec::new();
    if let Some(file) = from_file {
        let (added, date, known) = (file.added, &file.date, file.already_known);
        rows.push((
            "Digests added",
            format!("{added} for {date}; {known} already known"),
        ));
    }
    let counts = [
        ("Digests pulled", run.pulled_digests),
        ("Digests sealed", run.sealed_digests),
        ("Batches stamped", run.stamped_batches),
        ("Batches confirmed", run.confirmed_batches),
        ("Left unstamped", run.unstamped_batches),
    ];
    rows.extend(counts.map(|(name, count)| (name, count.to_string())));
    facts(rows)
}
