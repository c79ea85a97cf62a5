//! `coldread preflight`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::{Format, facts, name_of};
use super::{UsageError, input};
use crate::app::{App, Caller};
use crate::decision::gate::{Preflight, Verdict};

const EXIT_CAUTION: u8 = 3;
const EXIT_BLOCK: u8 = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The request as JSON, as POST /preflight takes it; - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Exit 0 on CAUTION too
    #[arg(long)]
    accept_caution: bool,
}

pub async fn run(args: Args, app: &App, format: Format) -> Result<ExitCode> {
    let request = input::read_request(&args.file)
        .map_err(|cause| UsageError(format!("{}: {cause}", args.file.display())))?;
    let preflight = app.preflight(Caller::OPERATOR, &request).await?;
    format.print(&preflight, render)?;
    Ok(match preflight.verdict {
        Verdict::Block => EXIT_BLOCK.into(),
        Verdict::Caution if !args.accept_caution => EXIT_CAUTION.into(),
        Verdict::Caution | Verdict::Pass => ExitCode::SUCCESS,
    })
}

fn render(preflight: &Preflight) -> String {
    let (findings, receipt) = (&preflight.findings, &preflight.receipt);
    let mut text = format!("{}: {}\n", name_of(preflight.verdict), preflight.summary);
    for reason in &findings.reasons {
        text += &format!(
            "  {:<7}  {}: {}\n",
            name_of(reason.severity),
            name_of(reason.code),
            reason.message
        );
    }
    let block = preflight
        .block
        .map(|block| format!("{}, {} s old", block.number, block.age_seconds));
    let details = facts([
        ("Block", block.unwrap_or_else(|| "none was read".into())),
        ("Checked", findings.checked.join(", ")),
        ("Not checked", findings.not_checked.join("; ")),
        ("Intent", preflight.intent_hash.clone()),
        (
            "Receipt",
            format!("{}, until {}", receipt.id, receipt.claim.expires_at),
        ),
    ]);
    format!("{text}\n{details}")
}
