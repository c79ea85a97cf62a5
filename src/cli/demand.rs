//! `coldread demand` and `coldread sellers`

use std::fmt::Display;
use std::time::Duration;

use anyhow::Result;

use super::output::{Format, facts, name_of, table, utc};
use super::payers::{self, Args, NONE_SO_FAR, heading, more_rows};
use crate::chain::Units;
use crate::config::{Config, Scope};
use crate::payers::demand::{BuyerRow, Demand, Figures};
use crate::payers::{Lane, RawSellersQuery, SellersAnswer};

pub async fn run(args: Args, config: &Config, format: Format) -> Result<()> {
    let query = args.options.about(&args.addresses)?;
    let answer = payers::open(config)?.demand(query, Lane::Queries).await?;
    format.print(&answer.value, |answer| render(&answer.demand))
}

pub async fn sellers(query: RawSellersQuery, config: &Config, format: Format) -> Result<()> {
    let query = query.parse()?;
    let answer = payers::open(config)?.sellers(&query, Duration::MAX).await?;
    format.print(&answer, |answer| {
        render_sellers(answer, config.indexer.scope)
    })
}

fn render(demand: &Demand) -> String {
    let figures = &demand.figures;
    let mut rows = heading(&demand.pay_to, &demand.window);
    let history = if demand.history_complete {
        "all 7 days"
    } else {
        "under 7 days"
    };
    let from = demand.history_from_block;
    rows.push((
        "History",
        format!("from block {from}, {history} before the window"),
    ));
    let why = demand.reason.as_deref().unwrap_or(demand.verdict_meaning);
    rows.push(("Verdict", format!("{}: {why}", name_of(demand.verdict))));
    let (window, has_gaps) = (&demand.window, !demand.window.gaps.is_empty());
    let found_none = has_gaps && figures.payments.is_some_and(|paid| paid.count == 0);
    let customers = match figures.customers.zip(figures.returning_customers) {
        _ if found_none => Some(NONE_SO_FAR.to_owned()),
        Some((0, _)) if has_gaps => Some(NONE_SO_FAR.to_owned()),
        Some((all, back)) => Some(format!("{all}, of which {back} came back after a day")),
        None if window.lacks_others => Some("unknown until payers and funders are read".into()),
        None => None,
    };
    rows.extend(customers.map(|text| ("Customers", text)));
    if let Some(bait) = figures.lookalikes.filter(|bait| bait.count > 0) {
        let text = format!(
            "{} transfers from {} look-alike senders",
            bait.count, bait.senders
        );
        rows.push(("Look-alikes", text));
    }
    // With funders unread, a buyer that the seller funded would be shown as unlinked.
    if window.lacks_others || found_none {
        return facts(rows);
    }
    let sections = [facts(rows), funnel(figures), buyers(figures)];
    let shown: Vec<_> = sections
        .into_iter()
        .filter(|section| !section.is_empty())
        .collect();
    shown.join("\n")
}

fn funnel(figures: &Figures) -> String {
    let Some((payments, other)) = figures.payments.zip(figures.other_inflows) else {
        return String::new();
    };
    let row = |name: &str, buyers: Option<u64>, count: u64, units: Units| {
        let buyers = buyers.map(|buyers| buyers.to_string()).unwrap_or_default();
        [
            name.to_owned(),
            buyers,
            count.to_string(),
            units.to_string(),
        ]
    };
    let mut rows = vec![
        row(
            "all inflows",
            None,
            payments.count + other.count,
            payments.units + other.units,
        ),
        row("  not payments", None, other.count, other.units),
        row(
            "  payments",
            Some(payments.buyers),
            payments.count,
            payments.units,
        ),
    ];
    for (standing, share) in figures.by_standing.iter().flat_map(|all| all.each()) {
        let name = format!("    {}", name_of(standing));
        rows.push(row(&name, Some(share.buyers), share.payments, share.units));
    }
    table(["FUNNEL", ">BUYERS", ">COUNT", ">USDC"], rows)
}

/// A table, with each buyer's trail under its row.
fn buyers(figures: &Figures) -> String {
    let Some(buyers) = figures.buyers.as_ref().filter(|buyers| !buyers.is_empty()) else {
        return String::new();
    };
    let row = |buyer: &BuyerRow| {
        [
            format!("{:#x}", buyer.address),
            name_of(buyer.standing),
            buyer.payments.to_string(),
            buyer.units.to_string(),
            utc(buyer.last_seen),
        ]
    };
    let headings = ["BUYER", "STANDING", ">PAYMENTS", ">USDC", "LAST SEEN (UTC)"];
    let table = table(headings, buyers.iter().map(row));
    let mut lines = table.split_inclusive('\n');
    let mut text = lines.next().unwrap_or_default().to_owned();
    for (line, buyer) in lines.zip(buyers) {
        text += line;
        for entry in &buyer.trail {
            text += &format!(
                "  <- {:#x} sent {} USDC, last in {}\n",
                entry.funder, entry.units, entry.tx
            );
        }
    }
    text + &more_rows(figures.buyers_truncated.unwrap_or(0))
}

fn render_sellers(answer: &SellersAnswer, scope: Scope) -> String {
    fn known(figure: Option<impl Display>) -> String {
        figure.map_or("?".to_owned(), |figure| figure.to_string())
    }
    let funders_unread = scope == Scope::Watchlist && !answer.window.is_whole();
    let has_gaps = !answer.window.gaps.is_empty();
    let people = |number: Option<u64>| {
        known(number.filter(|number| !funders_unread && (*number > 0 || !has_gaps)))
    };
    let rows = answer.sellers.iter().map(|seller| {
        [
            format!("{:#x}", seller.address),
            name_of(seller.verdict),
            people(seller.customers),
            people(seller.returning_customers),
            known(seller.payments),
            known(seller.units),
        ]
    });
    let sellers = table(
        [
            "SELLER",
            "VERDICT",
            ">CUSTOMERS",
            ">RETURNING",
            ">PAYMENTS",
            ">USDC",
        ],
        rows,
    );
    let mut about = heading(&[], &answer.window);
    if funders_unread {
        about.push(("Scope", "a watchlist; the ranking needs full scope".into()));
    }
    if answer.unranked > 0 {
        about.push(("Left out", format!("{} smaller sellers", answer.unranked)));
    }
    format!(
        "{}\n{sellers}{}",
        facts(about),
        more_rows(answer.sellers_truncated)
    )
}
