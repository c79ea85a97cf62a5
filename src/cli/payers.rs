//! `coldread payers`

use alloy::primitives::Address;
use anyhow::Result;

use super::flags::Flags;
use super::output::{Format, facts, name_of, table, utc};
use crate::app::{AddressInput, App, Caller};
use crate::payers::{Summary, Window};

/// With blocks unread, finding none does not mean that there were none.
pub const NONE_SO_FAR: &str = "unknown: none in the part that was read";

pub async fn run(input: Flags<AddressInput>, app: &App, format: Format) -> Result<()> {
    let answer = app.payers(Caller::OPERATOR, input.read()?).await?;
    format.print(&answer.value, |answer| render(&answer.summary))
}

/// The lines that say what an answer is about, and whether all of it was read.
pub fn heading(
    subjects: &[Address],
    window: &Window,
    shortfall: Option<&str>,
) -> Vec<(&'static str, String)> {
    let mut rows: Vec<_> = subjects
        .iter()
        .map(|a| ("Address", format!("{a:#x}")))
        .collect();
    let hours = window.approx_hours.0;
    rows.push(("Window", format!("{hours} h, blocks {}", window.range())));
    rows.push(match shortfall {
        None => ("Status", "ok: every block was read".to_owned()),
        Some(why) => ("Status", format!("partial: {why}")),
    });
    let advice = window.prospect.as_ref().map(ToString::to_string);
    let is_new = |advice: &String| shortfall.is_some_and(|why| !why.contains(advice));
    rows.extend(advice.filter(is_new).map(|advice| ("Advice", advice)));
    rows
}

fn render(summary: &Summary) -> String {
    let (inbound, repeats) = (&summary.inbound, &summary.repeats);
    let window = &summary.window;
    let mut rows = heading(&summary.pay_to, window, window.shortfall().as_deref());
    if window.figure(inbound.amount.transfers).found().is_none() {
        rows.push(("Inbound", NONE_SO_FAR.to_owned()));
        return facts(rows);
    }
    rows.push((
        "Inbound",
        format!(
            "{} USDC in {} transfers from {} payers",
            inbound.amount.units, inbound.amount.transfers, inbound.distinct_payers
        ),
    ));
    rows.push((
        "Repeats",
        format!(
            "{} returned after 1 h and {} paid in one burst, of {} real outside payers",
            repeats.returned_after_1h, repeats.burst_only, repeats.payers
        ),
    ));
    let mut text = facts(rows);
    if !summary.payers.is_empty() {
        let headings = [
            "PAYER",
            "PATTERN",
            "LABEL",
            ">REAL",
            ">ALL",
            ">USDC",
            "LAST SEEN (UTC)",
        ];
        let rows = summary.payers.iter().map(|payer| {
            [
                format!("{:#x}", payer.address),
                name_of(payer.pattern),
                name_of(payer.label),
                payer.real_transfers.to_string(),
                payer.amount.transfers.to_string(),
                payer.amount.units.to_string(),
                utc(payer.last_seen),
            ]
        });
        text += &format!("\n{}", table(headings, rows));
    }
    text + &more_rows(summary.payers_truncated)
}

pub fn more_rows(count: u64) -> String {
    match count {
        0 => String::new(),
        _ => format!("and {count} more; see --limit and --offset\n"),
    }
}
