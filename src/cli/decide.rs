//! `coldread decide`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::output::{Format, facts, name_of};
use super::{UsageError, input};
use crate::app::{App, Caller};
use crate::decision::decide::{Decided, Decision};
use crate::decision::gate::MAX_REQUEST_BYTES;
use crate::util::json;
use crate::util::words::counted;

const EXIT_ASK: u8 = 3;
const EXIT_REFUSE: u8 = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The request as POST /v1/decide takes it, or with --url the 402's terms alone; - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The URL that you requested
    #[arg(long)]
    url: Option<String>,
    /// The address that would pay
    #[arg(long, value_name = "ADDRESS", requires = "url")]
    from: Option<String>,
    /// The entry of accepts that your client chose; by default the best one
    #[arg(long, value_name = "N", requires = "url")]
    accept_index: Option<usize>,
    /// Your own limits, such as '{"maxAmountUsd": 0.25}'
    #[arg(long, value_name = "JSON", requires = "url")]
    #[arg(value_parser = |text: &str| json::strict(text.as_bytes()))]
    policy: Option<Value>,
}

pub async fn run(args: Args, app: &App, format: Format) -> Result<ExitCode> {
    let unusable = |cause: anyhow::Error| UsageError(format!("{}: {cause}", args.file.display()));
    let request = match &args.url {
        None => input::read_request(&args.file).map_err(unusable)?,
        Some(url) => {
            let terms = input::read(&args.file, MAX_REQUEST_BYTES).map_err(unusable)?;
            json!({
                "url": url,
                "payment_required": terms,
                "accept_index": args.accept_index,
                "from": args.from,
                "policy": args.policy,
            })
        }
    };
    let decided = app.decide(Caller::OPERATOR, request).await?;
    format.print(&decided, render)?;
    Ok(match decided.decision {
        Decision::Pay => ExitCode::SUCCESS,
        Decision::Ask => EXIT_ASK.into(),
        Decision::Refuse => EXIT_REFUSE.into(),
    })
}

fn render(decided: &Decided) -> String {
    let mut rows = vec![("Decision", name_of(decided.decision))];
    for reason in &decided.reasons {
        rows.push(("Why", format!("{}: {}", name_of(reason.code), reason.text)));
    }
    for note in &decided.notes {
        rows.push(("Note", note.text.clone()));
    }
    rows.extend((decided.accept_index).map(|index| ("Entry", format!("accepts[{index}]"))));
    if let (Some(units), Some(pay_to)) = (decided.units, &decided.pay_to) {
        rows.push(("Terms", format!("{} atomic units to {pay_to}", units.0)));
    }
    if let Some(deposit) = decided.deposit_units {
        rows.push(("Deposit", format!("{} atomic units", deposit.0)));
    }
    let seller = &decided.seller;
    if let Some(verdict) = seller.verdict {
        let known = [
            Some(name_of(verdict)),
            seller.customers.map(|count| counted(count, "customer")),
            seller.block.map(|block| format!("at block {block}")),
        ];
        rows.push((
            "Seller",
            Vec::from_iter(known.into_iter().flatten()).join(", "),
        ));
    }
    if let Some(spent) = &decided.spent {
        rows.push(("Spent", format!("{} USDC in 24 hours", spent.units)));
    }
    if !decided.unchecked.is_empty() {
        rows.push(("Unchecked", decided.unchecked.join(", ")));
    }
    facts(rows)
}
