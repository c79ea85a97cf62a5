//! `coldread doctor`

use std::process::ExitCode;

use anyhow::Result;

use super::output::{Format, TextTable, name_of};
use crate::admin::doctor::{Depth, Diagnostic};
use crate::app::App;
use crate::chain::BlockRange;

#[derive(clap::Args)]
#[command(after_help = "Exit: 0, or 1 if any check fails.")]
pub struct Args {
    /// Audit all of these blocks, and not samples of the whole index
    #[arg(long, value_name = "FROM-TO")]
    blocks: Option<BlockRange>,
    /// How many ranges of 200 blocks to sample
    #[arg(
        long,
        value_name = "N",
        default_value_t = 16,
        value_parser = clap::value_parser!(u16).range(1..),
        conflicts_with = "blocks"
    )]
    samples: u16,
    /// Look for damage in the index file even if it is over 1 GiB
    #[arg(long)]
    deep: bool,
    /// Send a test event to alerts.webhook
    #[arg(long)]
    webhook: bool,
}

pub async fn run(args: Args, app: &App, format: Format) -> Result<ExitCode> {
    let depth = Depth {
        blocks: args.blocks,
        samples: args.samples,
        deep: args.deep,
        webhook: args.webhook,
    };
    let diagnosis = app.doctor(&depth).await?;
    format.print(&diagnosis, |diagnosis| check_table(&diagnosis.checks))?;
    Ok(match diagnosis.ok {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    })
}

pub fn check_table(checks: &[Diagnostic]) -> String {
    let mut rows = Vec::new();
    for check in checks {
        rows.push((name_of(check.status), check.name, check.detail.clone()));
        let fix = |fix| (String::new(), "", format!("-> {fix}"));
        rows.extend(check.fix.as_ref().map(fix));
    }
    TextTable::of(&rows)
        .text("", |(status, ..)| status)
        .text("", |(_, name, _)| name)
        .text("", |(.., detail)| detail)
        .render()
}
