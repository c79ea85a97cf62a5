//! `coldread verify`. It needs no settings, database or daemon, and writes no file.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use ed25519_dalek::VerifyingKey;
use serde_json::json;

use super::{EXIT_USAGE, input, output};
use crate::anchor::read_proof_file;
use crate::app::{App, Verification, VerifyInput};
use crate::config::{self, SecretUrl};
use crate::util::text;
use crate::verify::live::LiveState;
use crate::verify::recompute::Recomputed;
use crate::verify::{MAX_ENVELOPE_BYTES, Received, parse_key};

const EXIT_INVALID: u8 = 1;
const EXIT_STALE: u8 = 3;
const EXIT_UNKNOWN: u8 = 4;
const EXIT_TIMEOUT: u8 = 5;
const LONGEST_TIMEOUT_SECONDS: f64 = 3600.0;

#[derive(clap::Args)]
#[command(
    after_help = "Exit: 0 valid (and fresh), 1 invalid, 2 bad usage or unreadable input, 3 stale, 4 unknown, 5 timeout."
)]
pub struct Args {
    /// The report: a file, a URL, or - for standard input
    #[arg(value_name = "FILE")]
    report: String,
    /// Also trust this Ed25519 public key; may be repeated
    #[arg(long, value_name = "BASE64URL", allow_hyphen_values = true, value_parser = parse_key)]
    key: Vec<VerifyingKey>,
    /// Honour the revocations in this installation's keys file; it adds no key
    #[arg(long, value_name = "URL")]
    online: Option<SecretUrl>,
    /// Repeat the unpaid request, and say whether the report still applies
    #[arg(long)]
    live: bool,
    /// Exit 0 on stale or unknown
    #[arg(long, requires = "live")]
    warn_only: bool,
    /// The report's .ots proof; says by when the report existed
    #[arg(long, value_name = "FILE")]
    proof: Option<PathBuf>,
    /// Work out the payer parts again from the local index, and compare
    #[arg(long)]
    recompute: bool,
    /// The longest wait for the network
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = parse_timeout)]
    timeout: Duration,
}

pub async fn run(args: Args, settings_file: Option<&Path>) -> Result<ExitCode> {
    let warn_only = args.warn_only;
    let (printed, code) = match verify(args, settings_file).await {
        Ok(outcome) => (json!(outcome), exit_code(&outcome, warn_only)),
        Err(error) => {
            let problem = text::clean(&format!("{error:#}"), 500);
            output::complain(&format!("error: {problem}"));
            (json!({ "valid": false, "problems": [problem] }), EXIT_USAGE)
        }
    };
    output::print(&format!("{printed:#}"))?;
    Ok(code.into())
}

async fn verify(args: Args, settings_file: Option<&Path>) -> Result<Verification> {
    let app = App::new(config::load(settings_file)?);
    let text = match args.report.parse::<SecretUrl>() {
        Ok(url) => app.fetch_report(&url, args.timeout).await?,
        Err(_) => input::read(Path::new(&args.report), MAX_ENVELOPE_BYTES)
            .with_context(|| format!("cannot read {}", args.report))?,
    };
    let envelope = Received::read(text.as_bytes()).context("the report is not JSON")?;
    let read_proof = |path: PathBuf| {
        read_proof_file(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let input = VerifyInput {
        envelope,
        keys: args.key,
        revocations_from: args.online,
        proof: args.proof.map(read_proof).transpose()?,
        live: args.live,
        recompute: args.recompute,
        timeout: args.timeout,
    };
    app.verify_fully(input).await
}

fn exit_code(outcome: &Verification, warn_only: bool) -> u8 {
    let is_unproven = outcome
        .proof
        .as_ref()
        .is_some_and(|proof| proof.time.is_none());
    match outcome.live.as_ref().map(|live| live.state) {
        _ if !outcome.valid => EXIT_INVALID,
        _ if matches!(outcome.recompute, Some(Recomputed::Differs { .. })) => EXIT_INVALID,
        Some(LiveState::Timeout) => EXIT_TIMEOUT,
        Some(LiveState::Stale) if !warn_only => EXIT_STALE,
        Some(LiveState::Unknown) if !warn_only => EXIT_UNKNOWN,
        _ if matches!(outcome.recompute, Some(Recomputed::NotCovered { .. })) => EXIT_UNKNOWN,
        _ if is_unproven => EXIT_UNKNOWN,
        _ => 0,
    }
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| *seconds > 0.0 && *seconds <= LONGEST_TIMEOUT_SECONDS);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected seconds, above 0 and at most 3600")
}
