//! `coldread payers`

use alloy::primitives::Address;
use anyhow::Result;

use super::flags::Flags;
use super::output::{Format, TextTable, facts, hex, more_rows, name_of, utc};
use crate::app::{AddressInput, App, Caller};
use crate::payers::{Summary, Window};
use crate::util::words::counted;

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
    let mut rows = Vec::from_iter(subjects.iter().map(|&address| ("Address", hex(address))));
    let hours = window.approx_hours.0;
    rows.push(("Window", format!("{hours} h, blocks {}", window.range())));
    rows.push(status_row(shortfall));
    let advice = window.prospect.as_ref().map(ToString::to_string);
    let is_new = |advice: &String| shortfall.is_some_and(|why| !why.contains(advice));
    rows.extend(advice.filter(is_new).map(|advice| ("Advice", advice)));
    rows
}

pub fn status_row(shortfall: Option<&str>) -> (&'static str, String) {
    match shortfall {
        None => ("Status", "ok: every block was read".to_owned()),
        Some(why) => ("Status", format!("partial: {why}")),
    }
}

fn render(summary: &Summary) -> String {
    let (inbound, repeats) = (&summary.inbound, &summary.repeats);
    let window = &summary.window;
    let mut rows = heading(&summary.pay_to, window, window.shortfall().as_deref());
    if window.figure(inbound.amount.transfers).found().is_none() {
        rows.push(("Inbound", NONE_SO_FAR.to_owned()));
        return facts(rows);
    }
    let received = from_senders(inbound.amount.transfers, inbound.distinct_payers, "payer");
    rows.push((
        "Inbound",
        format!("{} USDC in {received}", inbound.amount.units),
    ));
    rows.push((
        "Repeats",
        format!(
            "{} returned after 1 h and {} paid in one burst, of {}",
            repeats.returned_after_1h,
            repeats.burst_only,
            counted(repeats.payers, "real outside payer")
        ),
    ));
    let mut text = facts(rows);
    if !summary.payers.is_empty() {
        text += "\n";
        text += &TextTable::of(&summary.payers)
            .text("PAYER", |payer| hex(payer.address))
            .text("PATTERN", |payer| name_of(payer.pattern))
            .text("LABEL", |payer| name_of(payer.label))
            .number("REAL", |payer| payer.real_transfers)
            .number("ALL", |payer| payer.amount.transfers)
            .number("USDC", |payer| payer.amount.units)
            .text("LAST SEEN (UTC)", |payer| utc(payer.last_seen))
            .render();
    }
    text + &more_rows(summary.payers_truncated)
}

/// Such as `3 transfers from 1 payer`.
pub fn from_senders(transfers: u64, senders: u64, noun: &str) -> String {
    let (transfers, senders) = (counted(transfers, "transfer"), counted(senders, noun));
    format!("{transfers} from {senders}")
}

#[cfg(test)]
mod tests {
    use super::from_senders;

    #[test]
    fn one_transfer_or_sender_is_singular() {
        assert_eq!(from_senders(1, 1, "payer"), "1 transfer from 1 payer");
        assert_eq!(from_senders(3, 2, "payer"), "3 transfers from 2 payers");
    }
}
