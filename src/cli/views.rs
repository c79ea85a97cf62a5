//! `coldread wallet`, `coldread trend` and `coldread volume`

use std::fmt::Display;

use anyhow::Result;

use super::flags::Flags;
use super::output::{Format, TextTable, facts, hex, known, more_rows, name_of, utc};
use super::payers::{NONE_SO_FAR, heading};
use crate::app::{App, Caller, TrendInput, VolumeInput, WalletInput};
use crate::chain::Units;
use crate::payers::days::Day;
use crate::payers::demand::RowSplit;
use crate::payers::demand::trend::Trend;
use crate::payers::wallet::{Funded, Funding, Wallet};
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
    marked_if_partial(day.day, day.status)
}

fn marked_if_partial(period: impl Display, status: Completeness) -> String {
    match status {
        Completeness::Ok => period.to_string(),
        Completeness::Partial => format!("{period} (partial)"),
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
        let sellers = TextTable::of(&wallet.sellers)
            .text("SELLER", |seller| hex(seller.address))
            .number("PAYMENTS", |seller| seller.payments)
            .number("USDC", |seller| seller.units)
            .text("SCHEME", |seller| {
                Vec::from_iter(seller.schemes.iter().map(name_of)).join(", ")
            })
            .text("LAST SEEN (UTC)", |seller| utc(seller.last_seen));
        sections.push(sellers.render() + &more_rows(wallet.sellers_truncated));
        let days = TextTable::of(&wallet.days)
            .text("DAY (UTC)", |row| date(row.day))
            .number("PAYMENTS", |row| known(row.payments))
            .number("USDC", |row| known(row.units));
        sections.push(days.render());
    }
    if !wallet.funders.is_empty() {
        let funders = fundings("FUNDED BY", &wallet.funders, |funding| funding);
        sections.push(funders.render() + &more_rows(wallet.funders_truncated));
    }
    if !wallet.funded.is_empty() {
        let funded = fundings("IT FUNDED", &wallet.funded, |row| &row.funding);
        sections.push(funded.render_with_notes(purchases) + &more_rows(wallet.funded_truncated));
    }
    sections.join("\n")
}

fn fundings<'a, Row>(
    title: &str,
    rows: &'a [Row],
    funding: fn(&Row) -> &Funding,
) -> TextTable<'a, Row> {
    TextTable::of(rows)
        .text(title, |row| hex(funding(row).address))
        .number("TRANSFERS", |row| funding(row).transfers)
        .number("USDC", |row| funding(row).units)
        .text("LAST SEEN (UTC)", |row| utc(funding(row).last_seen))
}

/// Where a funded wallet buys.
fn purchases(row: &Funded) -> String {
    let mut text = String::new();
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
    let periods = [
        ("the one before", trend.previous.as_ref()),
        ("this window", Some(&trend.current)),
    ];
    let periods = TextTable::of(&periods)
        .text("PERIOD", |(name, _)| name)
        .number("CUSTOMERS", |(_, all)| {
            known(all.and_then(|all| all.customers))
        })
        .number("PAYMENTS", |(_, all)| {
            known(all.and_then(|all| all.payments))
        })
        .number("USDC", |(_, all)| known(all.and_then(|all| all.units)));
    let days = TextTable::of(&trend.days)
        .text("DAY (UTC)", |row| date(row.day))
        .number("CUSTOMERS", |row| known(row.customers))
        .number("PAYMENTS", |row| known(row.payments))
        .number("USDC", |row| known(row.units));
    let days = with_money_columns(days, |row| row.money.parts().map(known));
    [facts(about), periods.render(), days].join("\n")
}

/// Ends a table with each row's outside, own and unjudged money.
fn with_money_columns<Row>(table: TextTable<Row>, parts: impl Fn(&Row) -> [String; 3]) -> String {
    table
        .number("OUTSIDE", |row| parts(row)[0].clone())
        .number("OWN", |row| parts(row)[1].clone())
        .number("UNJUDGED", |row| parts(row)[2].clone())
        .render()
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
    let rows = TextTable::of(&volume.rows)
        .text(&name_of(volume.by).to_uppercase(), |row| {
            group_name(&row.group)
        })
        .number("PAYMENTS", |row| known(row.payments))
        .number("USDC", |row| known(row.units));
    let rows = with_money_columns(rows, |row| parts(row.money, volume.is_row_read(row)));
    format!("{}\n{rows}", facts(about))
}

fn group_name(group: &Group) -> String {
    match group {
        Group::Day(day) => date(*day),
        Group::Month { month, status } => marked_if_partial(month, *status),
        Group::Scheme { scheme } => name_of(scheme),
        Group::Facilitator { facilitator, .. } => {
            facilitator.clone().unwrap_or("(not read)".into())
        }
    }
}
