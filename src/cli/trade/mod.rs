//! `coldread preflight` and `coldread bridge`

mod bridge;
mod preflight;

use std::path::Path;
use std::process::ExitCode;

use super::output::Format;
use crate::config;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say whether to sign a payment or transaction now; exits 3 on CAUTION and 4 on BLOCK
    Preflight(preflight::Args),
    /// Offer a server's gate and market checks to an agent, as MCP over stdio
    #[command(after_help = bridge::ENVIRONMENT_HELP)]
    Bridge(bridge::Args),
}

pub async fn run(
    command: Command,
    settings: Option<&Path>,
    format: Format,
) -> anyhow::Result<ExitCode> {
    match command {
        Command::Preflight(args) => preflight::run(args, &config::load(settings)?, format).await,
        Command::Bridge(args) => bridge::run(args).await.map(|()| ExitCode::SUCCESS),
    }
}
