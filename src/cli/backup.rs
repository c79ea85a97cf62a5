//! `coldread backup` and `coldread restore`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indicatif::HumanBytes;

use super::output::{Format, facts};
use crate::admin::backup::BackupSummary;
use crate::app::App;

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder. It will hold the private keys
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Copy the index too, which is large and can be fetched again
    #[arg(long)]
    index: bool,
}

pub fn run(args: &Args, app: &App, format: Format) -> Result<()> {
    let summary = app.backup(&args.folder, args.index)?;
    format.print(&summary, render)?;
    ensure!(
        summary.lost.is_empty(),
        "the data folder is damaged. The backup has all that could be read, and lacks {}",
        summary.lost.join("; ")
    );
    Ok(())
}

pub fn restore(folder: &Path, app: &App, format: Format) -> Result<()> {
    format.print(&app.restore(folder)?, render)
}

fn render(summary: &BackupSummary) -> String {
    let index = match summary.has_index {
        true => "included",
        false => "not included",
    };
    facts([
        ("Written to", summary.folder.clone()),
        ("State of", summary.created_at.clone()),
        (
            "Files",
            format!("{}, {}", summary.files, HumanBytes(summary.bytes)),
        ),
        ("Index", index.to_owned()),
    ])
}
