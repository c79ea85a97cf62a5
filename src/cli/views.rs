//! `coldread wallet`, `coldread trend` and `coldread volume`

use anyhow::Result;

use super::demand::known;
use super::flags::Flags;
use super::output::{Format, facts, name_of, table, utc};
use super::payers::{NONE_SO_FAR, heading, more_rows};
use crate::app::{App, Caller, TrendInput, VolumeInput, WalletInput};
use crate::chain::Units;
use crate::payers::days::Day;
use crate::payers::demand::RowSplit;
use crate::payers::demand::trend::{Takings, Trend};
use crate::payers::wallet::{Funding, Wallet};
use crate::payers::{Amount, Completeness, Figure, Window};
use crate::sellers::volume::{Group, Volume};
use crate::util::words::counted;

pub async fn wallet(input: Flags<WalletInput>, app: &App, format: Format) -> Result<()> {
    let answer = app.wallet(Caller::OPERATOR, input.read()?).await?;
    format.print(&answer.value, |answer| render_wallet(&answer.wallet))
}

pub async fn trend(input: Flags<TrendInput>, app: &App, format: Format) -> Result<()> {
    let answer = app.trend(Caller::OPERATOR, input.read()?).await?;
    format.print(&answer.value, |answer| render_trend(&answer.trend))
}

pub async fn volume(input: Flags<VolumeInput>, app: &App, format: Format) -> Result<()> {
    let answer = app.volume(Caller::OPERATOR, input.read()?).await?;
    format.print(&answer, |answer| render_volume(&answer.volume))
}

fn in_words(amount: Amount) -> String {
    let payments = counted(amount.count, "payment");
    format!("{} USDC in {payments}", amount.units)
}

fn as_far_as_read(window: &Window, amount: Amount) -> String {
    as_far_as_known(window.figure(amount.count), amount)
}

fn as_far_as_known(payments: Figure<u64>, amount: Amount) -> String {
    match payments {
        Figure::Known(_) => in_words(amount),
        Figure::AtLeast(_) => format!("at least {}", in_words(amount)),
        Figure::Unknown => NONE_SO_FAR.to_owned(),
    }
}

fn date(day: Day) -> String {
    match day.status {
        Completeness::Ok => day.day.to_string(),
        Completeness::Partial => format!("{} (partial)", day.day),
    }
}

fn render_wallet(wallet: &Wallet) -> String {
    let window = &wallet.window;
    let mut about = heading(&[wallet.address], window, wallet.reason.as_deref());
    about.push(("Spent", as_far_as_read(window, wallet.spent)));
    if wallet.earned.count > 0 {
        about.push(("Earned", as_far_as_read(window, wallet.earned)));
    }
    let from = wallet.history_from_block;
    about.push(("Funding", format!("sought from block {from}")));
    let mut sections = vec![facts(about)];
    if wallet.spent.count > 0 {
        let sellers = wallet.sellers.iter().map(|seller| {
            [
                format!("{:#x}", seller.address),
                seller.payments.to_string(),
                seller.units.to_string(),
                Vec::from_iter(seller.schemes.iter().map(name_of)).join(", "),
                utc(seller.last_seen),
            ]
        });
        let headings = ["SELLER", ">PAYMENTS", ">USDC", "SCHEME", "LAST SEEN (UTC)"];
        sections.push(table(headings, sellers) + &more_rows(wallet.sellers_truncated));
        let days = wallet.days.iter();
        let days = days.map(|row| [date(row.day), known(row.payments), known(row.units)]);
        sections.push(table(["DAY (UTC)", ">PAYMENTS", ">USDC"], days));
    }
    if !wallet.funders.is_empty() {
        let funders = fundings("FUNDED BY", wallet.funders.iter());
        sections.push(funders + &more_rows(wallet.funders_truncated));
    }
    if !wallet.funded.is_empty() {
        sections.push(funded(wallet) + &more_rows(wallet.funded_truncated));
    }
    sections.join("\n")
}

fn fundings<'a>(title: &str, rows: impl Iterator<Item = &'a Funding>) -> String {
    let row = |funding: &Funding| {
        [
            format!("{:#x}", funding.address),
            funding.transfers.to_string(),
            funding.units.to_string(),
            utc(funding.last_seen),
        ]
    };
    table(
        [title, ">TRANSFERS", ">USDC", "LAST SEEN (UTC)"],
        rows.map(row),
    )
}

/// A table, with where each wallet buys under its row.
fn funded(wallet: &Wallet) -> String {
    let table = fundings("IT FUNDED", wallet.funded.iter().map(|row| &row.funding));
    let mut lines = table.split_inclusive('\n');
    let mut text = lines.next().unwrap_or_default().to_owned();
    for (line, row) in lines.zip(&wallet.funded) {
        text += line;
        for seller in &row.sellers {
            let (count, units) = (seller.payments, seller.units);
            let paid = in_words(Amount { count, units });
            text += &format!("  -> {:#x} got {paid}\n", seller.address);
        }
        if row.sellers_truncated > 0 {
            text += &format!("  and {}\n", counted(row.sellers_truncated, "more seller"));
        }
        if row.spent.is_none() {
            text += "  not all of its payments have been read\n";
        }
    }
    text
}

fn render_trend(trend: &Trend) -> String {
    let mut about = heading(
        &[trend.address],
        &trend.current.window,
        trend.reason.as_deref(),
    );
    about.extend([
        ("New customers", known(trend.new_customers)),
        ("Returning", known(trend.returning_customers)),
        ("Lost", known(trend.lost_customers)),
    ]);
    let period = |name: &str, takings: Option<&Takings>| {
        [
            name.to_owned(),
            known(takings.and_then(|takings| takings.customers)),
            known(takings.and_then(|takings| takings.payments)),
            known(takings.and_then(|takings| takings.units)),
        ]
    };
    let periods = [
        period("the one before", trend.previous.as_ref()),
        period("this window", Some(&trend.current)),
    ];
    let days = trend.days.iter().map(|row| {
        let [outside, own, unjudged] = row.money.parts().map(known);
        let (customers, payments) = (known(row.customers), known(row.payments));
        [
            date(row.day),
            customers,
            payments,
            known(row.units),
            outside,
            own,
            unjudged,
        ]
    });
    let headings = [
        "DAY (UTC)",
        ">CUSTOMERS",
        ">PAYMENTS",
        ">USDC",
        ">OUTSIDE",
        ">OWN",
        ">UNJUDGED",
    ];
    [
        facts(about),
        table(["PERIOD", ">CUSTOMERS", ">PAYMENTS", ">USDC"], periods),
        table(headings, days),
    ]
    .join("\n")
}

fn parts(money: RowSplit, is_all_read: bool) -> [String; 3] {
    money.figures(is_all_read).map(|part| known(part.found()))
}

fn render_volume(volume: &Volume) -> String {
    let mut about = heading(&[], &volume.window, volume.reason.as_deref());
    let payments = Figure::new(Some(volume.payments.count), volume.is_all_read());
    about.push(("Volume", as_far_as_known(payments, volume.payments)));
    if volume.payments.count > 0 {
        let [outside, own, unjudged] = parts(Some(volume.money).into(), volume.is_all_read());
        let split = format!("{outside} outside, {own} sellers' own, {unjudged} unjudged");
        about.push(("Money", split));
    }
    if volume.unconfirmed_units > Units(0) {
        let units = volume.unconfirmed_units;
        about.push((
            "Unconfirmed",
            format!("{units} USDC of it is not yet known to be x402"),
        ));
    }
    if volume.other_units > Units(0) {
        let units = volume.other_units;
        about.push((
            "Left out",
            format!("{units} USDC of authorized transfers that are not x402"),
        ));
    }
    about.extend(volume.unjudged_reason.clone().map(|why| ("Unjudged", why)));
    if let Some(sample) = volume.sample {
        let (read, all) = (sample.read, counted(sample.transactions, "transaction"));
        about.push(("Rows", format!("estimates, from {read} of {all}")));
    }
    let rows = volume.rows.iter().map(|row| {
        let name = match &row.group {
            Group::Day(day) => date(*day),
            Group::Month {
                month,
                status: Completeness::Ok,
            } => month.clone(),
            Group::Month { month, .. } => format!("{month} (partial)"),
            Group::Scheme { scheme } => name_of(scheme),
            Group::Facilitator { facilitator, .. } => {
                facilitator.clone().unwrap_or("(not read)".into())
            }
        };
        let [outside, own, unjudged] = parts(row.money, volume.is_row_read(row));
        [
            name,
            known(row.payments),
            known(row.units),
            outside,
            own,
            unjudged,
        ]
    });
    let title = name_of(volume.by).to_uppercase();
    let headings = [
        &title,
        ">PAYMENTS",
        ">USDC",
        ">OUTSIDE",
        ">OWN",
        ">UNJUDGED",
    ];
    format!("{}\n{}", facts(about), table(headings, rows))
}
