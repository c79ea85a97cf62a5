//! The commands of the self-checks.

use std::path::Path;
use std::process::ExitCode;

use super::output::Format;

#[derive(clap::Subcommand)]
pub enum Command {}

pub async fn run(
    command: Command,
    _settings: Option<&Path>,
    _format: Format,
) -> anyhow::Result<ExitCode> {
    match command {}
}
