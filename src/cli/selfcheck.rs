//! `coldread self-check`

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::Usage;
use super::output::{Format, facts, name_of, table};
use crate::config;
use crate::selfcheck::ownership::{Challenge, ChallengeInput, Proof, ProofInput};
use crate::selfcheck::repo::{self, Outcome, Readiness};
use crate::selfcheck::x402::{self, Measurement};
use crate::selfcheck::{CheckError, Checks};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check your own endpoint, its ownership or its repository
    #[command(subcommand)]
    SelfCheck(Check),
}

#[derive(clap::Subcommand)]
pub enum Check {
    /// Measure an endpoint against the buyer schema and the receipt ladder
    X402(x402::Input),
    /// Get the token that proves control of an endpoint's host
    Challenge(ChallengeInput),
    /// Look for the published token; exits 1 unless all that was asked is proven
    Ownership(ProofInput),
    /// Read eight signals of a public GitHub repository
    Repo(repo::Input),
}

pub async fn run(command: Command, settings: Option<&Path>, format: Format) -> Result<ExitCode> {
    let Command::SelfCheck(check) = command;
    let mut config = config::load(settings)?;
    // The other checks need no secret, and so leave no file behind.
    config.selfcheck.ownership &= matches!(check, Check::Challenge(_) | Check::Ownership(_));
    let checks = Checks::open(&config)?;
    let outcome = answer(check, &checks, format).await;
    outcome.map_err(|error| match error.downcast_ref() {
        Some(CheckError::BadInput(_) | CheckError::Off(_)) => Usage(error.to_string()).into(),
        _ => error,
    })
}

async fn answer(check: Check, checks: &Checks, format: Format) -> Result<ExitCode> {
    match check {
        Check::X402(input) => format.print(&checks.x402()?.check(&input).await?, measurement)?,
        Check::Repo(input) => format.print(&checks.repo()?.check(&input).await?, readiness)?,
        Check::Challenge(input) => {
            format.print(&checks.ownership()?.challenge(&input)?, challenge)?;
        }
        Check::Ownership(input) => {
            let answer = checks.ownership()?.verify(&input).await?;
            format.print(&answer, proof)?;
            if !answer.ok || (input.signature.is_some() && !answer.address_proven) {
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn challenge(answer: &Challenge) -> String {
    let mut rows = vec![
        ("Token", answer.dns_txt.token.clone()),
        ("TXT record", answer.dns_txt.location.clone()),
        ("File", answer.well_known_file.location.clone()),
    ];
    rows.extend(answer.expires_at.clone().map(|time| ("Expires", time)));
    format!("{}\n{}", facts(rows), answer.instructions)
}

fn proof(answer: &Proof) -> String {
    let mut rows = vec![
        ("Proves", answer.proves.to_owned()),
        ("Location", answer.location.clone()),
        ("Token", answer.token.clone()),
    ];
    rows.extend(answer.expires_at.clone().map(|time| ("Expires", time)));
    rows.extend(answer.reason.clone().map(|reason| ("Reason", reason)));
    facts(rows)
}

fn measurement(answer: &Measurement) -> String {
    let buyer = &answer.buyer_check;
    let mut rows = vec![
        ("Endpoint", format!("{} {}", answer.method, answer.url)),
        ("Summary", answer.summary.clone()),
    ];
    if let Some(retry) = &answer.ladder.method_retried {
        let why = format!("with {}, after HTTP {}", retry.to, retry.first_status);
        rows.push(("Retried", why));
    }
    rows.extend(buyer.problems.iter().map(|text| ("Problem", text.clone())));
    rows.extend(buyer.warnings.iter().map(|text| ("Warning", text.clone())));
    rows.extend(buyer.notes.iter().map(|text| ("Note", text.to_string())));
    let levels = answer.ladder.levels.iter().map(|level| {
        let name = format!("{} {}", level.level, level.name);
        [name, name_of(level.status), level.evidence.clone()]
    });
    let ladder = table(["Level", "Status", "Evidence"], levels);
    format!("{}\n{ladder}\n{}", facts(rows), answer.limits.join("\n"))
}

fn readiness(answer: &Readiness) -> String {
    let signals = answer.controls.iter().map(|control| {
        let detail = control.evidence.as_deref().or(control.fix);
        let detail = detail.unwrap_or(control.explanation).to_owned();
        [control.id.to_owned(), name_of(control.status), detail]
    });
    let mut text = table(["Signal", "Status", "Evidence, fix or reason"], signals) + "\n";
    for source in &answer.sources {
        if matches!(source.outcome, Outcome::Partial | Outcome::Failed) {
            text += &format!("{}: {}\n", name_of(source.outcome), source.url);
        }
    }
    format!("{text}{}\n{}", answer.advisories, answer.notice)
}
