//! `coldread buyer`

use alloy::primitives::Address;
use anyhow::Result;

use super::demand;
use super::flags::Flags;
use super::output::{Format, TextTable, facts, hex, more_rows, name_of, utc};
use super::payers::heading;
use crate::app::{App, BuyerInput, Caller};
use crate::payers::Completeness;
use crate::payers::demand::statement::{Entry, Statement};

pub async fn run(input: Flags<BuyerInput>, app: &App, format: Format) -> Result<()> {
    let answer = app.buyer(Caller::OPERATOR, input.read()?).await?;
    format.print(&answer.value, |answer| render(&answer.buyer))
}

fn render(statement: &Statement) -> String {
    let (window, reason) = (&statement.window, statement.reason.as_deref());
    let mut rows = heading(&statement.pay_to, window, reason);
    rows.push(("Buyer", format!("{:#x}", statement.address)));
    let standing = match (statement.standing, statement.status) {
        (Some(standing), _) => name_of(standing),
        (None, Completeness::Ok) if statement.summary.is_none() => "it made no payment".into(),
        (None, _) => "unknown until payers and funders are read".into(),
    };
    rows.push(("Standing", standing));
    let trail = statement
        .summary
        .as_ref()
        .map(|row| demand::trail(&row.trail));
    format!(
        "{}{}{}{}",
        facts(rows),
        trail.unwrap_or_default(),
        list(
            "PAID TO",
            &statement.payments,
            statement.payments_truncated,
            |entry| entry.to
        ),
        list(
            "FUNDED BY",
            &statement.fundings,
            statement.fundings_truncated,
            |entry| entry.from
        ),
    )
}

fn list(title: &str, entries: &[Entry], after: u64, party: fn(&Entry) -> Address) -> String {
    if entries.is_empty() {
        return String::new();
    }
    let table = TextTable::of(entries)
        .text(title, |entry| hex(party(entry)))
        .number("USDC", |entry| entry.units)
        .text("TIME (UTC)", |entry| utc(entry.time))
        .text("TRANSACTION", |entry| entry.tx)
        .render();
    format!("\n{table}{}", more_rows(after))
}
