//! `coldread init`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::UsageError;
use super::output::Format;
use crate::admin::init::{self, BackfillLimit, BackfillPlan, WrittenSettings};
use crate::config::BudgetedUrl;

#[derive(clap::Args)]
#[command(after_help = "It writes the file that --config names, or ./config.toml.")]
pub struct Args {
    /// A Base endpoint, with its key if it has one
    #[arg(value_name = "RPC_URL")]
    url: String,
    #[command(flatten)]
    budget: BudgetArgs,
    /// Where the data is to live; a relative path is relative to the settings file
    #[arg(long, value_name = "DIR", default_value = "data")]
    data_dir: PathBuf,
    /// Fill the directory from the public lists of x402 endpoints, and probe those
    #[arg(long)]
    public_lists: bool,
    /// Replace the settings file if there is one
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub struct BudgetArgs {
    /// The most calls that your plan allows in a second [default: no limit]
    #[arg(long, value_name = "N")]
    calls_per_second: Option<u32>,
    /// The most calls that your plan allows in a day [default: no limit]
    #[arg(long, value_name = "N")]
    calls_per_day: Option<u64>,
    /// The most calls that your plan allows in a month [default: no limit]
    #[arg(long, value_name = "N")]
    calls_per_month: Option<u64>,
}

impl BudgetArgs {
    pub fn is_given(&self) -> bool {
        self.calls_per_second.is_some() || self.calls_per_day.or(self.calls_per_month).is_some()
    }

    /// The URL is parsed here, since clap would quote a bad one with its key.
    pub(super) fn for_url(&self, url: &str, source: &str) -> Result<BudgetedUrl, UsageError> {
        let url = url.trim().parse();
        Ok(BudgetedUrl {
            url: url.map_err(|cause| UsageError(format!("{source}: {cause}")))?,
            calls_per_second: self.calls_per_second.unwrap_or(0),
            calls_per_day: self.calls_per_day.unwrap_or(0),
            calls_per_month: self.calls_per_month.unwrap_or(0),
        })
    }
}

pub async fn run(args: Args, file: Option<&Path>, format: Format) -> Result<()> {
    let url = args.budget.for_url(&args.url, "RPC_URL")?;
    let file = file.unwrap_or(Path::new("config.toml"));
    if file.exists() && !args.force {
        let file = file.display();
        return Err(UsageError(format!("{file} exists; pass --force to replace it")).into());
    }
    let written = init::write(file, &args.data_dir, url, args.public_lists).await;
    format.print(&written.context("no settings were written")?, render)
}

/// Such as "reads 37d back, and keeps 40d.", with the reason if that is less than verdicts use.
pub fn reach(plan: &BackfillPlan) -> String {
    let limit = plan.limited_by.map(|limit| match limit {
        BackfillLimit::Endpoint => "The endpoint serves",
        BackfillLimit::Disk => "The disk holds",
        BackfillLimit::Time => "In a week, this plan can download",
    });
    let why =
        limit.map(|limit| format!(" {limit} no more of the 37 days that a full verdict needs."));
    let (backfill, retain) = (&plan.backfill, &plan.retain);
    format!(
        "reads {backfill} back, and keeps {retain}.{}",
        why.unwrap_or_default()
    )
}

fn render(written: &WrittenSettings) -> String {
    let (file, reach) = (&written.file, reach(&written.plan));
    let lists = match written.public_lists {
        true => "The directory will read the public lists of endpoints.",
        false => {
            "To search the public lists of endpoints, uncomment [directory] in it, or pass --public-lists."
        }
    };
    let checks = super::doctor::check_table(&written.plan.checks);
    format!(
        "{checks}\nWrote {file}: it {reach}\n{lists}\n\
         Start with `coldread serve --config {file}`."
    )
}
