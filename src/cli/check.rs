//! `coldread check`

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use url::Url;

use super::fail_on::{FailOn, FiredRule, lint_faults};
use super::flags::Flags;
use super::output::{Format, facts, name_of};
use crate::app::{self, App, Caller, ErrorKind};
use crate::config::{Config, SecretUrl};
use crate::net::{host_of, is_loopback, listening_address};
use crate::report::overview::{LINT_SIGNALS, OWN_GAP_SIGNALS, PayeeDemand, WayToPay};
use crate::report::stored::StoredAnswer;
use crate::report::{CheckInput, Checked, Finding, Report, Severity};
use crate::util::words::{counted, duration};

const PLAIN_HTTP: &str = "X005";

#[derive(clap::Args)]
#[command(mut_arg("chain_id", |flag| flag.requires("agent_id")))]
pub struct Args {
    #[command(flatten)]
    input: Flags<CheckInput>,
    /// For CI: allow a URL on localhost, over plain http too, and leave no key or data folder
    #[arg(long)]
    local: bool,
    #[command(flatten)]
    fail_on: FailOn,
}

pub async fn run(args: Args, mut config: Config, format: Format) -> Result<ExitCode> {
    let (mut input, mut fail_on) = (args.input.read()?, args.fail_on);
    let throwaway = args.local.then(tempfile::tempdir).transpose()?;
    if let Some(folder) = &throwaway {
        config.data_dir = folder.path().join("data");
        if let Some(url) = local_url(&input.url) {
            let port = url.port_or_known_default().unwrap_or_default();
            let exception = format!("{}:{port}", host_of(&url));
            let address = listening_address(&url, port).await;
            config.outbound.connect_to.insert(exception, address);
            fail_on.ignore.push(PLAIN_HTTP.into());
            input.url = url.into();
        }
    }
    let outcome = App::new(config).check(Caller::OPERATOR, input).await;
    let (report, mut checked) = outcome.map_err(advise)?;
    if throwaway.is_some() {
        checked.discard();
    }
    format.print(&checked, |checked| render(&report, checked))?;
    Ok(fail_on.exit_code(faults(&report, &fail_on)))
}

/// As in the settings, `localhost:PORT` needs no scheme.
fn local_url(text: &str) -> Option<Url> {
    let url: SecretUrl = text.parse().ok()?;
    Some(url.expose().clone()).filter(is_loopback)
}

/// The lint's findings count one by one, so that each can be ignored by its own id.
fn faults(report: &Report, fail_on: &FailOn) -> impl Iterator<Item = FiredRule> {
    let signals = report
        .signals
        .iter()
        .map(|signal| (signal.severity, signal.id));
    let signals =
        signals.filter(|(_, id)| !LINT_SIGNALS.contains(id) && !OWN_GAP_SIGNALS.contains(id));
    let findings = lint_faults(&report.parts.endpoint.levels).filter(|(severity, _)| {
        let mut sums = [Severity::Red, Severity::Amber]
            .into_iter()
            .zip(LINT_SIGNALS);
        !sums.any(|(of, id)| of == *severity && fail_on.ignores(id))
    });
    signals.chain(findings)
}

fn advise(mut error: app::Error) -> app::Error {
    if error.kind == ErrorKind::NotPublic {
        error.detail += "; to check localhost add --local, \
            and list any other host of your own under [outbound.connect_to]";
    }
    error
}

fn render(report: &Report, checked: &Checked) -> String {
    let subject = &report.subject;
    let mut rows = vec![
        ("Endpoint", format!("{} {}", subject.method, subject.url)),
        (
            "Verdict",
            format!("{}: {}", report.overall.name(), report.overall_meaning),
        ),
    ];
    let stored = StoredAnswer::read(&json!(checked)).report;
    rows.extend(
        stored
            .main_reason()
            .map(|reason| ("Reason", reason.to_owned())),
    );
    let (pickable, others): (Vec<_>, Vec<_>) = stored
        .ways_to_pay()
        .into_iter()
        .partition(|way| way.is_pickable);
    for way in pickable {
        rows.extend([
            ("Terms", render_terms(&way)),
            ("  Demand", render_demand(way.demand)),
        ]);
    }
    for way in others {
        rows.push(("Also", render_terms(&way) + "; no stock client picks this"));
    }
    if let Some(count) = stored.parts.live_challenge.accepts_truncated {
        rows.push((
            "Also",
            format!("{count} more entries, which a client may pay too"),
        ));
    }
    if let Some(conflict) = report.conflict_of_interest {
        rows.push(("Conflict", conflict.to_owned()));
    }
    let mut text = facts(rows) + "\nSignals\n";
    for signal in &report.signals {
        text += &format!(
            "  {:<5}  {}  {}\n",
            name_of(signal.severity),
            signal.id,
            signal.text
        );
    }

    let lint = &report.parts.endpoint;
    text += &render_findings(&lint.findings);
    let unshown = lint.counts.error + lint.counts.warn + lint.counts.info - lint.findings.len();
    if unshown > 0 {
        text += &format!("  and {unshown} more\n");
    }

    text += "\nThis report cannot tell\n";
    for limit in &report.cannot_check {
        text += &format!("  - {limit}\n");
    }
    let kept = checked
        .stored_note
        .unwrap_or("Stored; --json prints the signed report.");
    let envelope = &checked.envelope;
    let signer = format!("{}. {kept}", envelope.signature.key_id);
    let mut seal = vec![
        ("Digest", envelope.digest.hex.clone()),
        ("Signed by", signer),
    ];
    let private_link = checked.report_url.clone().filter(|_| checked.private);
    seal.extend(private_link.map(|link| ("Private link", link)));
    format!("{text}\n{}", facts(seal))
}

/// A seller's text is always quoted, so that it cannot be mistaken for ours.
fn quoted(text: Option<&str>) -> String {
    text.map_or("(none)".to_owned(), |text| json!(text).to_string())
}

fn render_terms(way: &WayToPay) -> String {
    let entry = way.entry;
    let [amount, asset, pay_to, network, scheme] = [
        &entry.amount,
        &entry.asset,
        &entry.pay_to,
        &entry.network,
        &entry.scheme,
    ]
    .map(|text| quoted(text.0.as_deref()));
    let price = (entry.price.clone()).unwrap_or_else(|| format!("{amount} of {asset}"));
    let terms = format!("{price} to {pay_to} on {network}, scheme {scheme}");
    match entry.deposit_units {
        Some(deposit) => format!("{terms}, after a deposit of {deposit} USDC"),
        None => terms,
    }
}

fn render_demand(demand: PayeeDemand) -> String {
    match demand {
        PayeeDemand::Judged {
            verdict,
            customers: None,
        } => name_of(verdict),
        PayeeDemand::Judged {
            verdict,
            customers: Some(customers),
        } => format!(
            "{}: {} on Base in {}",
            name_of(verdict),
            counted(customers.count, "customer"),
            duration(customers.window_seconds)
        ),
        PayeeDemand::Unread => "not read".into(),
        PayeeDemand::NotMeasured(why) => format!("not measured: {why}"),
    }
}

/// Empty if there are none.
pub fn render_findings(findings: &[Finding]) -> String {
    match findings {
        [] => String::new(),
        _ => "\nFindings\n".to_owned() + &String::from_iter(findings.iter().map(render_finding)),
    }
}

fn render_finding(finding: &Finding) -> String {
    const UNDER: &str = "               ";
    let place = finding
        .place
        .as_ref()
        .map(|place| format!("{place}: "))
        .unwrap_or_default();
    let mut text = format!(
        "  {:<5}  {}  {place}{}\n",
        name_of(finding.severity),
        finding.id,
        finding.message
    );
    if let Some(sent) = &finding.seller_text {
        text += &format!("{UNDER}Seller sent: {}\n", quoted(Some(sent.as_str())));
    }
    text + &format!("{UNDER}Fix: {}\n", finding.fix)
}
