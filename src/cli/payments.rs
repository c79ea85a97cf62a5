//! `coldread payments`

use anyhow::Result;

use super::flags::Flags;
use super::output::{Format, TextTable, name_of, print};
use crate::agents::{self, PaymentList, PaymentRecord};
use crate::app::{App, Caller, PaymentsInput};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Flags<PaymentsInput>,
    /// Print every matching row as CSV, oldest first
    #[arg(long, conflicts_with_all = ["json", "limit"])]
    csv: bool,
}

pub async fn run(args: Args, app: &App, format: Format) -> Result<()> {
    let mut input = args.input.read()?;
    if !args.csv {
        return format.print(&app.payments(Caller::OPERATOR, input).await?, render);
    }
    input.after.get_or_insert(0);
    let mut is_first_page = true;
    loop {
        let page = app.payments(Caller::OPERATOR, input.clone()).await?;
        print(&String::from_utf8(agents::csv(
            &page.payments,
            is_first_page,
        )?)?)?;
        match page.payments.last() {
            Some(last) if page.truncated => input.after = Some(last.id.parse()?),
            _ => return Ok(()),
        }
        is_first_page = false;
    }
}

fn render(found: &PaymentList) -> String {
    if found.payments.is_empty() {
        return "No decision is on record. Only those for an agent in [agents] are kept.".into();
    }
    let usdc = |row: &PaymentRecord| {
        row.counted_units
            .map_or("-".into(), |units| units.to_string())
    };
    let mut text = TextTable::of(&found.payments)
        .number("Id", |row| &row.id)
        .text("At", |row| &row.at)
        .text("Agent", |row| &row.agent)
        .text("Decision", |row| name_of(row.decision))
        .text("Outcome", |row| {
            row.outcome.map(name_of).unwrap_or_default()
        })
        .number("USDC", usdc)
        .text("URL", |row| &row.url)
        .text("Reasons", PaymentRecord::reason_codes)
        .render();
    if found.truncated {
        text += "There are more. --after ID starts at another row, and --csv prints them all.";
    }
    text
}
