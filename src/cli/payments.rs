//! `coldread payments`

use anyhow::Result;

use super::flags::Flags;
use super::output::{Format, name_of, print, table};
use crate::agents::{self, PaymentRecord, Payments};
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

fn render(found: &Payments) -> String {
    if found.payments.is_empty() {
        return "No decision is on record. Only those for an agent in [agents] are kept.".into();
    }
    let row = |row: &PaymentRecord| {
        [
            row.id.clone(),
            row.at.clone(),
            row.agent.clone(),
            name_of(row.decision),
            row.outcome.map(name_of).unwrap_or_default(),
            (row.counted_units).map_or("-".into(), |units| units.to_string()),
            row.url.clone(),
            row.reason_codes(),
        ]
    };
    let headings = [
        ">Id", "At", "Agent", "Decision", "Outcome", ">USDC", "URL", "Reasons",
    ];
    let mut text = table(headings, found.payments.iter().map(row));
    if found.truncated {
        text += "There are more. --after ID starts at another row, and --csv prints them all.";
    }
    text
}
