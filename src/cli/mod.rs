//! The command line: arguments in, tables or JSON out.

mod anchor;
mod check;
mod demand;
mod demo;
mod export;
mod output;
mod payers;
mod selfcheck;
mod status;
mod sync;
mod trade;
mod verify;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use self::output::Format;
use crate::config::{self, ConfigError};
use crate::daemon::{self, Daemon};
use crate::payers::{BadInput, QueryError, RawSellersQuery};

const EXIT_FAILURE: u8 = 1;
const EXIT_USAGE: u8 = 2;

/// Tells a buyer, before paying an x402 endpoint, what the evidence says.
#[derive(Parser)]
#[command(name = "coldread", version)]
struct Cli {
    /// The settings file [default: ./config.toml if there is one]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print JSON, exactly as the HTTP API gives it
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Follow Base and serve the API, until SIGINT or SIGTERM
    Serve,
    /// Serve a simulated chain, offline, from a throwaway folder
    Demo(demo::Args),
    /// Index up to the current head, then exit
    Sync,
    /// Show what has been indexed and anchored
    Status,
    /// Show who sent USDC to an address, and in what pattern
    Payers(payers::Args),
    /// Show who bought from an address, and whether the money came from outside
    Demand(payers::Args),
    /// Rank the addresses that got payments
    Sellers(RawSellersQuery),
    #[command(flatten)]
    Trade(trade::Command),
    /// Check an x402 endpoint without paying it, and sign a report
    Check(check::Args),
    /// Verify a signed report; always prints JSON
    Verify(verify::Args),
    /// Seal new report digests, stamp them, and upgrade older proofs
    Anchor,
    /// Write transfers, payments, payers or sellers as CSV, JSON Lines or Parquet
    Export(export::Args),
    #[command(flatten)]
    SelfCheck(selfcheck::Command),
}

/// Bad input, which ends in exit code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Runs the command line, and gives its exit code.
pub fn run() -> ExitCode {
    let cli = Cli::parse();
    start_logging();
    let outcome = tokio::runtime::Runtime::new().map(|runtime| {
        let outcome = runtime.block_on(cli.dispatch());
        runtime.shutdown_timeout(Duration::from_secs(1));
        outcome
    });
    outcome
        .unwrap_or_else(|error| Err(error.into()))
        .unwrap_or_else(|error| {
            output::complain(&format!("error: {error:#}"));
            ExitCode::from(exit_code(&error))
        })
}

impl Cli {
    async fn dispatch(self) -> Result<ExitCode> {
        let settings = || config::load(self.config.as_deref());
        let format = if self.json {
            Format::Json
        } else {
            Format::Table
        };
        match self.command {
            Command::Serve => {
                let stop = daemon::stop_signal()?;
                Daemon::start(settings()?).await?.run(stop).await?;
            }
            Command::Demo(args) => demo::run(args, settings()?).await?,
            Command::Trade(command) => {
                return trade::run(command, self.config.as_deref(), format).await;
            }
            Command::SelfCheck(command) => {
                return selfcheck::run(command, self.config.as_deref(), format).await;
            }
            Command::Export(args) => export::run(args, &settings()?, format).await?,
            Command::Sync => sync::run(&settings()?, format).await?,
            Command::Demand(args) => demand::run(args, &settings()?, format).await?,
            Command::Sellers(query) => demand::sellers(query, &settings()?, format).await?,
            Command::Status => status::run(&settings()?, format).await?,
            Command::Payers(args) => payers::run(args, &settings()?, format).await?,
            Command::Check(args) => return check::run(args, &settings()?, format).await,
            Command::Anchor => return anchor::run(&settings()?, format).await,
            Command::Verify(args) => return verify::run(args, self.config.as_deref()).await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn exit_code(error: &anyhow::Error) -> u8 {
    let bad_query = matches!(error.downcast_ref(), Some(QueryError::BadInput(_)));
    match bad_query || error.is::<ConfigError>() || error.is::<BadInput>() || error.is::<Usage>() {
        true => EXIT_USAGE,
        false => EXIT_FAILURE,
    }
}

/// `COLDREAD_LOG` sets the level. Libraries stay silent, since their lines may hold whole URLs.
fn start_logging() {
    let level = std::env::var("COLDREAD_LOG")
        .ok()
        .and_then(|level| level.parse().ok());
    let ours = Targets::new().with_target("coldread", level.unwrap_or(LevelFilter::INFO));
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(ours)
        .try_init();
}

fn stderr_is_terminal() -> bool {
    std::io::stderr().is_terminal()
}
