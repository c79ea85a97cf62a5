//! `coldread demand` and `coldread sellers`

use std::process::ExitCode;

use anyhow::Result;

use super::fetch;
use super::flags::Flags;
use super::output::{Format, TextTable, facts, hex, known, more_rows, name_of, utc};
use super::payers::{NONE_SO_FAR, from_senders, heading};
use crate::app::{App, Caller, DemandInput, SellersInput};
use crate::config::Scope;
use crate::payers::demand::{BuyerRow, Demand, Figures, Share, TrailEntry};
use crate::sellers::SellersAnswer;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Flags<DemandInput>,
    /// First read what this verdict needs from the RPC endpoints; no server may be running
    #[arg(long)]
    fetch: bool,
}

/// The code that a shell gives a command that was ended by Ctrl-C.
const EXIT_INTERRUPTED: u8 = 130;

pub async fn run(args: Args, app: &App, format: Format) -> Result<ExitCode> {
    let input = args.input.read()?;
    if args.fetch && fetch::run(app, &input.query()?).await? == fetch::FetchEnd::Stopped {
        return Ok(EXIT_INTERRUPTED.into());
    }
    let answer = app.demand(Caller::OPERATOR, input).await?;
    format.print(&answer.value, |answer| render(&answer.demand))?;
    Ok(ExitCode::SUCCESS)
}

pub async fn sellers(input: Flags<SellersInput>, app: &App, format: Format) -> Result<()> {
    let answer = app.sellers(Caller::OPERATOR, input.read()?).await?;
    format.print(&answer, |answer| {
        render_sellers(answer, app.config.indexer.scope)
    })
}

fn render(demand: &Demand) -> String {
    let figures = &demand.figures;
    let mut rows = heading(&demand.pay_to, &demand.window, demand.reason.as_deref());
    let history = if demand.history_complete {
        "at least 7 days"
    } else {
        "under 7 days"
    };
    let from = demand.history_from_block;
    rows.push((
        "History",
        format!("from block {from}, {history} before the window"),
    ));
    let why = &demand.verdict_meaning;
    rows.push(("Rules", name_of(demand.rules)));
    rows.push(("Verdict", format!("{}: {why}", name_of(demand.verdict))));
    let window = &demand.window;
    let found_none = figures
        .payments
        .is_some_and(|paid| window.figure(paid.count).found().is_none());
    rows.push(("Customers", customers(demand)));
    if demand.support.is_some() {
        let seen = demand.seen_customers().filter(|_| window.is_whole());
        let seen = seen.map(|seen| {
            format!("{seen} paid with money that came from a hub, such as an exchange")
        });
        let backing = demand.backing().map(|units| {
            format!("{units} USDC, matched by its buyers' spending at reference sellers")
        });
        rows.push(("Seen", seen.unwrap_or("unknown".into())));
        rows.push(("Backing", backing.unwrap_or("unknown".into())));
    }
    rows.extend(schemes(demand).map(|text| ("Schemes", text)));
    let hidden = demand
        .schemes
        .as_ref()
        .and_then(|all| all.not_visible?.sentence());
    rows.extend(hidden.map(|text| ("Left out", text)));
    if let Some(bait) = figures.lookalikes.filter(|bait| bait.count > 0) {
        let text = from_senders(bait.count, bait.senders, "look-alike sender");
        rows.push(("Look-alikes", text));
    }
    // With funders unread, a buyer that the seller funded would be shown as unlinked.
    if window.lacks_others || found_none {
        return facts(rows);
    }
    let own = demand
        .money
        .as_ref()
        .and_then(|money| money.own_buyers.as_deref());
    let own = own.unwrap_or_default();
    let sections = [
        facts(rows),
        buyers("PAID WITH OWN MONEY", own, demand),
        funnel(figures),
        buyers(
            "BUYER",
            figures.buyers.as_deref().unwrap_or_default(),
            demand,
        ) + &more_rows(figures.buyers_truncated.unwrap_or(0)),
    ];
    let shown: Vec<_> = sections
        .into_iter()
        .filter(|section| !section.is_empty())
        .collect();
    shown.join("\n")
}

fn schemes(demand: &Demand) -> Option<String> {
    let shares = demand.schemes.as_ref()?.by_scheme.iter().flatten();
    let shares = shares.map(|share| format!("{} {}", share.payments, share.scheme));
    shares.reduce(|first, next| format!("{first}, {next}"))
}

fn customers(demand: &Demand) -> String {
    let (figures, window) = (&demand.figures, &demand.window);
    let found = |number| window.figure(number).found();
    match (
        found(figures.customers),
        found(demand.returning_customers()),
    ) {
        (Some(all), Some(back)) => format!("{all}, of which {back} came back after a day"),
        (Some(all), None) => all.to_string(),
        _ if figures.payments.is_none() => "unknown: too much to count".into(),
        _ if found(figures.payments.map(|paid| paid.count)).is_none() => NONE_SO_FAR.into(),
        _ => "unknown until payers and funders are read".into(),
    }
}

fn funnel(figures: &Figures) -> String {
    let Some((payments, other)) = figures.payments.zip(figures.other_inflows) else {
        return String::new();
    };
    let (count, units) = (payments.count, payments.units);
    let mut rows = vec![
        (
            "all inflows".to_owned(),
            None,
            count + other.count,
            units + other.units,
        ),
        ("  not payments".into(), None, other.count, other.units),
        ("  payments".into(), Some(payments.buyers), count, units),
    ];
    let shares = figures.by_standing.iter().flat_map(|all| {
        let is_known = |(_, share): &(_, Share)| share.buyers > 0 || !all.is_partial;
        all.each().into_iter().filter(is_known)
    });
    for (standing, share) in shares {
        let name = format!("    {}", name_of(standing));
        rows.push((name, Some(share.buyers), share.payments, share.units));
    }
    TextTable::of(&rows)
        .text("FUNNEL", |(name, ..)| name)
        .number("BUYERS", |(_, buyers, ..)| {
            buyers.map_or(String::new(), |buyers| buyers.to_string())
        })
        .number("COUNT", |(.., count, _)| count)
        .number("USDC", |(.., units)| units)
        .render()
}

/// A table, with each buyer's trail under its row.
fn buyers(title: &str, buyers: &[BuyerRow], demand: &Demand) -> String {
    if buyers.is_empty() {
        return String::new();
    }
    TextTable::of(buyers)
        .text(title, |buyer| hex(buyer.address))
        .text("STANDING", |buyer| {
            known(demand.standing_of(buyer).map(name_of))
        })
        .number("PAYMENTS", |buyer| buyer.payments)
        .number("USDC", |buyer| buyer.units)
        .number("OWN", |buyer| {
            known(demand.standing_of(buyer).and(buyer.own_units))
        })
        .text("LAST SEEN (UTC)", |buyer| utc(buyer.last_seen))
        .render_with_notes(|buyer| trail(&buyer.trail))
}

pub fn trail(entries: &[TrailEntry]) -> String {
    let line = |entry: &TrailEntry| {
        let through = entry.router.map(|router| format!(" through {router:#x}"));
        format!(
            "  <- {:#x} sent {} USDC, last{} in {}\n",
            entry.funder,
            entry.units,
            through.unwrap_or_default(),
            entry.tx
        )
    };
    entries.iter().map(line).collect()
}

fn render_sellers(answer: &SellersAnswer, scope: Scope) -> String {
    let people = |seller, number| known(answer.customers(seller, number).found());
    let sellers = TextTable::of(&answer.sellers)
        .text("SELLER", |row| hex(row.address))
        .text("VERDICT", |row| name_of(row.verdict))
        .number("BACKING", |row| known(row.backing_units))
        .number("SEEN", |row| people(row, row.seen_customers))
        .number("CUSTOMERS", |row| people(row, row.customers))
        .number("RETURNING", |row| people(row, row.returning_customers))
        .number("PAYMENTS", |row| known(row.payments))
        .number("USDC", |row| known(row.units))
        .number("OWN", |row| known(answer.own_money(row).found()))
        .text("", |row| if row.fee_wallet { "fee wallet" } else { "" })
        .render();
    let mut about = heading(&[], &answer.window, answer.reason.as_deref());
    if scope == Scope::Watchlist && !answer.window.is_whole() {
        about.push(("Scope", "a watchlist; the ranking needs full scope".into()));
    }
    for (who, number) in [
        ("payees that take no x402 payments", answer.unranked),
        ("routers, collectors and escrows", answer.intermediaries),
    ] {
        about.extend((number > 0).then(|| ("Left out", format!("{who}: {number}"))));
    }
    format!(
        "{}\n{sellers}{}",
        facts(about),
        more_rows(answer.sellers_truncated)
    )
}
