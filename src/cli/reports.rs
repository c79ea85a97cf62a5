//! `coldread reports`

use anyhow::Result;
use serde_json::json;

use super::flags::Flags;
use super::output::{self, Format, TextTable, facts};
use crate::app::{AnchoredReport, App, Caller, ListReportsInput, ReportInput, ReportList};
use crate::report::stored::StoredAnswer;
use crate::util::text::clean;

const LONGEST_URL: usize = 2048;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the stored reports, newest first
    List(Flags<ListReportsInput>),
    /// Show a stored report and its link, even if it is private
    Show(ReportArg),
    /// Remove a stored report for good; its digest and its proof stay
    Delete(ReportArg),
}

#[derive(clap::Args)]
pub struct ReportArg {
    /// The report's digest, or its link
    digest: String,
}

impl From<ReportArg> for ReportInput {
    fn from(ReportArg { digest }: ReportArg) -> Self {
        Self {
            digest,
            secret: None,
        }
    }
}

pub async fn run(command: Command, app: &App, format: Format) -> Result<()> {
    match command {
        Command::List(input) => format.print(&app.list_reports(input.read()?)?, render_list),
        Command::Show(named) => {
            let report = app.report(Caller::OPERATOR, named.into()).await?;
            format.print(&report, render_report)
        }
        Command::Delete(named) => {
            let digest = format!("{:x}", app.delete_report(named.into()).await?);
            format.print(&json!({ "deleted": digest }), |_| {
                format!(
                    "Deleted report {digest}. Its digest and proof stay, as do copies in backups."
                )
            })
        }
    }
}

fn visibility(is_private: bool) -> String {
    let word = if is_private { "private" } else { "public" };
    word.to_owned()
}

fn render_list(list: &ReportList) -> String {
    if list.reports.is_empty() {
        return "No such reports are stored.".into();
    }
    TextTable::of(&list.reports)
        .text("Checked", |report| &report.checked_at)
        .text("Digest", |report| &report.digest)
        .text("Visibility", |report| visibility(report.private))
        .text("URL", |report| clean(&report.url, LONGEST_URL))
        .render()
}

fn render_report(stored: &AnchoredReport) -> String {
    let report = StoredAnswer::of(&stored.envelope).report;
    let subject = report.subject;
    let endpoint = format!("{} {}", subject.method, subject.url);
    let mut rows = vec![("Endpoint", clean(&endpoint, LONGEST_URL))];
    rows.extend(subject.body.map(|body| ("Body", clean(&body, usize::MAX))));
    rows.extend([
        ("Checked", report.checked_at),
        ("Verdict", report.overall.text),
        ("Visibility", visibility(stored.private)),
        ("Link", stored.report_url.clone()),
        ("Anchor", output::name_of(stored.anchor.state.status)),
    ]);
    facts(rows) + "\n--json prints the signed report."
}
