//! The command line: arguments in, tables or JSON out.

mod anchor;
mod backup;
mod bridge;
mod buyer;
mod check;
mod decide;
mod demand;
mod demo;
mod directory;
mod doctor;
mod export;
mod fail_on;
mod fetch;
mod flags;
mod init;
mod input;
mod keys;
mod logging;
mod output;
mod payers;
mod payments;
mod preflight;
mod reindex;
mod reports;
mod selfcheck;
mod serve;
mod status;
mod sync;
mod verify;
mod views;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::flags::Flags;
use self::output::Format;
use crate::app::{self, AddressInput, App, BuyerInput, ErrorKind, SellersInput};
use crate::app::{TrendInput, VolumeInput, WalletInput};
use crate::config::{self, ConfigError};
use crate::payers::{BadInput, QueryError};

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
    /// Try an RPC URL, and write a settings file that fits it and the disk
    Init(init::Args),
    /// Follow Base and serve the API, until SIGINT or SIGTERM
    Serve(serve::Args),
    /// Serve a simulated chain, offline, from a throwaway folder
    Demo(demo::Args),
    /// Index up to the current head, then exit
    Sync,
    /// Show what has been indexed and anchored
    Status,
    /// Show who sent USDC to an address, and in what pattern
    Payers(Flags<AddressInput>),
    /// Show who bought from an address, and whether the money came from outside
    Demand(demand::Args),
    /// Show one buyer's payments to an address and its fundings, with their hashes
    Buyer(Flags<BuyerInput>),
    /// Rank the addresses that got payments
    Sellers(Flags<SellersInput>),
    /// Show what a wallet spent and with whom, who funded it, and whom it funded
    Wallet(Flags<WalletInput>),
    /// Show a seller's revenue and customers by day, and against the period before
    Trend(Flags<TrendInput>),
    /// Sum all x402 payments on Base by day, scheme or facilitator
    Volume(Flags<VolumeInput>),
    /// Say whether to pay a 402 that you hold; exits 3 on ask and 4 on refuse
    Decide(decide::Args),
    /// Show the named agents' decisions, and what became of them
    Payments(payments::Args),
    /// Search the listed endpoints, ranked by outside customers
    Find(directory::FindArgs),
    /// Show the outages and changes of monitored URLs
    Events(Flags<app::EventsInput>),
    /// Say whether to sign a payment or transaction now; exits 3 on CAUTION and 4 on BLOCK
    Preflight(preflight::Args),
    /// Offer a server's decisions, gate and market checks to an agent, as MCP over stdio
    Bridge(bridge::Args),
    /// Check an x402 endpoint without paying it, and sign a report
    Check(check::Args),
    /// List, show or delete stored reports
    #[command(subcommand)]
    Reports(reports::Command),
    /// Verify a signed report; always prints JSON
    Verify(verify::Args),
    /// Pull or add digests, seal the new ones, stamp them, and upgrade older proofs
    Anchor(anchor::Args),
    /// Try the endpoints, calendars, clock, keys and disk, and audit the index
    Doctor(doctor::Args),
    /// Have blocks, or the whole index, read again
    Reindex(reindex::Args),
    /// Show, replace or revoke the keys that sign reports
    #[command(subcommand)]
    Keys(keys::Command),
    /// Copy reports, anchors, events, payments and keys into a new folder; works while serving
    Backup(backup::Args),
    /// Check a backup, and copy it into an empty data_dir
    Restore {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write transfers, payments, sales, payers or sellers as CSV, JSON Lines or Parquet
    Export(export::Args),
    /// Check your own endpoint, its ownership or its repository
    #[command(subcommand)]
    SelfCheck(selfcheck::Command),
}

/// Bad input, which ends in exit code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct UsageError(String);

/// Runs the command line, and gives its exit code.
pub fn run() -> ExitCode {
    let cli = Cli::parse();
    let logs = logging::start();
    run_to_end(cli).unwrap_or_else(|error| {
        logs.report_failure(&error);
        ExitCode::from(exit_code(&error))
    })
}

fn run_to_end(cli: Cli) -> Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(cli.dispatch());
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

impl Cli {
    async fn dispatch(self) -> Result<ExitCode> {
        let settings = || config::load(self.config.as_deref());
        let app = || settings().map(App::new);
        let format = if self.json {
            Format::Json
        } else {
            Format::Table
        };
        match self.command {
            Command::Serve(args) => serve::run(args, settings()?).await?,
            Command::Init(args) => init::run(args, self.config.as_deref(), format).await?,
            Command::Demo(args) => demo::run(args, settings()?).await?,
            Command::Decide(args) => return decide::run(args, &*app()?, format).await,
            Command::Payments(args) => payments::run(args, &*app()?, format).await?,
            Command::Preflight(args) => return preflight::run(args, &*app()?, format).await,
            Command::Bridge(args) => bridge::run(args).await?,
            Command::SelfCheck(command) => return selfcheck::run(command, &*app()?, format).await,
            Command::Export(args) => return export::run(args, &*app()?, format).await,
            Command::Reports(command) => reports::run(command, &*app()?, format).await?,
            Command::Sync => sync::run(&*app()?, format).await?,
            Command::Demand(args) => return demand::run(args, &*app()?, format).await,
            Command::Buyer(args) => buyer::run(args, &*app()?, format).await?,
            Command::Sellers(query) => demand::sellers(query, &*app()?, format).await?,
            Command::Wallet(input) => views::wallet(input, &*app()?, format).await?,
            Command::Trend(input) => views::trend(input, &*app()?, format).await?,
            Command::Volume(input) => views::volume(input, &*app()?, format).await?,
            Command::Find(args) => directory::find(args, &*app()?, format).await?,
            Command::Events(args) => directory::events(args, &*app()?, format).await?,
            Command::Status => status::run(&*app()?, format).await?,
            Command::Payers(args) => payers::run(args, &*app()?, format).await?,
            Command::Check(args) => return check::run(args, settings()?, format).await,
            Command::Doctor(args) => return doctor::run(args, &*app()?, format).await,
            Command::Reindex(args) => reindex::run(&args, &*app()?, format)?,
            Command::Keys(command) => keys::run(command, &*app()?, format).await?,
            Command::Backup(args) => backup::run(&args, &*app()?, format)?,
            Command::Restore { folder } => backup::restore(&folder, &*app()?, format)?,
            Command::Completions { shell } => print_completions(shell)?,
            Command::Anchor(args) => return anchor::run(args, &*app()?, format).await,
            Command::Verify(args) => return verify::run(args, self.config.as_deref()).await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "coldread", &mut script);
    output::print(&String::from_utf8(script)?)
}

fn exit_code(error: &anyhow::Error) -> u8 {
    use ErrorKind::*;
    if let Some(app::Error { kind, .. }) = error.downcast_ref() {
        return match kind {
            BadRequest | NotPublic | InvalidKind | InvalidPolicy | TooLarge => EXIT_USAGE,
            SwitchedOff | Settings => EXIT_USAGE,
            _ => EXIT_FAILURE,
        };
    }
    let bad_query = matches!(error.downcast_ref(), Some(QueryError::BadInput(_)));
    match bad_query
        || error.is::<ConfigError>()
        || error.is::<BadInput>()
        || error.is::<UsageError>()
    {
        true => EXIT_USAGE,
        false => EXIT_FAILURE,
    }
}

fn stderr_is_terminal() -> bool {
    std::io::stderr().is_terminal()
}
