//! `coldread self-check`

use std::process::ExitCode;

use anyhow::Result;

use super::check::render_findings;
use super::fail_on::{FailOn, lint_faults};
use super::flags::Flags;
use super::output::{Format, TextTable, facts, name_of};
use crate::app::{App, Caller};
use crate::report::Severity;
use crate::selfcheck::ownership::{ChallengeInput, OwnershipChallenge, OwnershipProof, ProofInput};
use crate::selfcheck::repo::{RepoCheckInput, RepoReadiness, RepoSourceOutcome};
use crate::selfcheck::x402::{Measurement, Payability, X402CheckInput};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Lint an endpoint's 402, and measure it against the buyer schema and the receipt ladder
    X402 {
        #[command(flatten)]
        input: Flags<X402CheckInput>,
        #[command(flatten)]
        fail_on: FailOn,
    },
    /// Get the token that proves control of an endpoint's host
    Challenge(Flags<ChallengeInput>),
    /// Look for the published token; exits 1 unless all that was asked is proven
    Ownership(Flags<ProofInput>),
    /// Read eight signals of a public GitHub repository
    Repo(Flags<RepoCheckInput>),
}

pub async fn run(command: Command, app: &App, format: Format) -> Result<ExitCode> {
    let me = Caller::OPERATOR;
    match command {
        Command::X402 { input, fail_on } => {
            let answer = app.x402_self_check(me, input.read()?).await?;
            format.print(&answer, measurement)?;
            let unnamed = match answer.standing() {
                Payability::RefusedBySchema => Some((Severity::Red, "the buyer schema")),
                Payability::NotMeasured => Some((Severity::Red, "an answer that was not read")),
                _ => None,
            };
            let offers = answer
                .offers_signal
                .iter()
                .map(|signal| (signal.severity, signal.id));
            let faults = lint_faults(&answer.lint.levels)
                .chain(offers)
                .chain(unnamed);
            return Ok(fail_on.exit_code(faults));
        }
        Command::Repo(input) => {
            format.print(&app.repo_self_check(me, input.read()?).await?, readiness)?
        }
        Command::Challenge(input) => format.print(
            &app.ownership_challenge(me, input.read()?).await?,
            challenge,
        )?,
        Command::Ownership(input) => {
            let answer = app.ownership_proof(me, input.read()?).await?;
            format.print(&answer, proof)?;
            if !answer.ok || answer.has_wrong_signature {
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn challenge(answer: &OwnershipChallenge) -> String {
    let mut rows = vec![
        ("Token", answer.dns_txt.token.clone()),
        ("TXT record", answer.dns_txt.location.clone()),
        ("File", answer.well_known_file.location.clone()),
    ];
    rows.extend(answer.expires_at.clone().map(|time| ("Expires", time)));
    format!("{}\n{}", facts(rows), answer.instructions)
}

fn proof(answer: &OwnershipProof) -> String {
    let mut rows = vec![
        ("Proves", answer.proves.to_owned()),
        ("Location", answer.location.clone()),
        ("Token", answer.token.clone()),
    ];
    rows.extend(answer.expires_at.clone().map(|time| ("Expires", time)));
    rows.extend(answer.reason.clone().map(|reason| ("Reason", reason)));
    if !answer.ok && answer.expires_at.is_none() {
        let note = "This token never expires. One from --valid-days differs, and is as good; \
            pass it as --token to have it shown.";
        rows.push(("Note", note.to_owned()));
    }
    facts(rows)
}

fn measurement(answer: &Measurement) -> String {
    let buyer = &answer.buyer_check;
    let lint = facts([
        ("Endpoint", format!("{} {}", answer.method, answer.url)),
        ("Verdict", answer.standing().headline().to_owned()),
    ]) + &render_findings(&answer.lint.findings);
    let mut rows = vec![("Schema", answer.summary.clone())];
    if let Some(signal) = &answer.offers_signal {
        rows.push(("Offers", format!("{}  {}", signal.id, signal.text)));
    }
    if let Some(retry) = &answer.ladder.method_retried {
        let why = format!("with {}, after HTTP {}", retry.to, retry.first_status);
        rows.push(("Retried", why));
    }
    rows.extend(buyer.problems.iter().map(|text| ("Problem", text.clone())));
    rows.extend(buyer.warnings.iter().map(|text| ("Warning", text.clone())));
    rows.extend(buyer.notes.iter().map(|text| ("Note", text.to_string())));
    let ladder = TextTable::of(&answer.ladder.levels)
        .text("Level", |level| format!("{} {}", level.level, level.name))
        .text("Status", |level| name_of(level.status))
        .text("Evidence", |level| &level.evidence)
        .render();
    format!(
        "{lint}\n{}\n{ladder}\n{}",
        facts(rows),
        answer.limits.join("\n")
    )
}

fn readiness(answer: &RepoReadiness) -> String {
    let signals = TextTable::of(&answer.controls)
        .text("Signal", |control| control.id)
        .text("Status", |control| name_of(control.status))
        .text("Evidence, fix or reason", |control| {
            let detail = control.evidence.as_deref().or(control.fix);
            detail.unwrap_or(control.explanation)
        });
    let mut text = signals.render() + "\n";
    for source in &answer.sources {
        if matches!(
            source.outcome,
            RepoSourceOutcome::Partial | RepoSourceOutcome::Failed
        ) {
            text += &format!("{}: {}\n", name_of(source.outcome), source.url);
        }
    }
    format!("{text}{}\n{}", answer.advisories, answer.notice)
}
