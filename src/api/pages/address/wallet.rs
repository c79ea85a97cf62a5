//! An address as a buyer and a funder: a part of its page, and `/address/{address}/wallet`.

use maud::{Markup, html};

use super::transaction;
use crate::api::extract::{InPath, InQuery, Visit};
use crate::api::pages::bars::{Bars, Scale};
use crate::api::pages::directory::KnownHosts;
use crate::api::pages::layout::{Page, PageError};
use crate::api::pages::listing::PageQuery;
use crate::api::pages::table::HtmlTable;
use crate::api::pages::widgets::{self, count, counted, day_and_time, usdc};
use crate::api::pages::wording;
use crate::payers::Figure;
use crate::payers::wallet::{Funded, Funding, SellerRow, Wallet};

pub async fn wallet(
    Visit { app, caller }: Visit,
    address: InPath<String>,
    options: InQuery<PageQuery>,
) -> Result<Page, PageError> {
    let (address, options) = (super::subject(address)?, options?.0);
    let asked = app.wallet(caller, options.input(Some(address))?).await?;
    let window = &asked.value.wallet.window;
    let first = match options.is_first_page() {
        true => asked.clone(),
        false => {
            let input = options.first_pages(window).input(Some(address))?;
            app.wallet(caller, input).await?
        }
    };
    let lists = options
        .pinned_to(window)
        .for_lists(["spending", "funders", "funded"]);
    let [spent, received, sent] = lists.each_ref().map(|list| match list.is_first_page() {
        true => &first.value.wallet,
        false => &asked.value.wallet,
    });
    let path = format!("/address/{address:#x}/wallet");
    let pager = |place: usize, shown, after| {
        let list = &lists[place];
        list.pager(&path, &format!("#{}", list.list), shown, after)
    };
    let hosts = KnownHosts::of(&app, caller, spent.sellers.iter().map(|row| row.address)).await;
    let whole = &first.value.wallet;
    let body = html! {
        (super::heading(address, "Spending and funding of", &options))
        (options.window_header(&path, window))
        (spending(spent, &hosts, html! {}, pager(0, spent.sellers.len(), spent.sellers_truncated)))
        (funders(whole, &received.funders, pager(1, received.funders.len(), received.funders_truncated)))
        (funded(whole, &sent.funded, pager(2, sent.funded.len(), sent.funded_truncated)))
        (widgets::limits(&whole.limits))
    };
    Ok(Page::new("/sellers", format!("Wallet {address:#x}"), body))
}

/// The first few rows of each list. Nothing, if there are none.
pub fn part(wallet: &Wallet, hosts: &KnownHosts, path: &str, options: &PageQuery) -> Markup {
    let all = options.link(&format!("{path}/wallet"), |options| {
        options.standing.clear()
    });
    let link = html! { a href=(all) { "All spending and funding →" } };
    html! {
        @if wallet.spent.count > 0 || !wallet.funded.is_empty() || !wallet.funders.is_empty() {
            (spending(wallet, hosts, link, more(wallet.sellers_truncated, "seller")))
            @if wallet.spent.count > 0 || !wallet.funders.is_empty() {
                (funders(wallet, &wallet.funders, more(wallet.funders_truncated, "funder")))
            }
            (funded(wallet, &wallet.funded, more(wallet.funded_truncated, "wallet")))
        }
    }
}

fn more(rows: u64, noun: &str) -> Markup {
    html! { @if rows > 0 { small { "And " (counted(rows, &format!("more {noun}"))) "." } } }
}

/// In this card and the next two, `rest` stands under the rows and says what follows them.
fn spending(wallet: &Wallet, hosts: &KnownHosts, link: Markup, rest: Markup) -> Markup {
    let spent = wallet.spent;
    let paid = format!(
        "{} USDC in {}",
        usdc(spent.units),
        counted(spent.count, "payment")
    );
    let days = wallet.days.iter();
    let days = days.map(|row| (row.day, row.units.map(|units| units.0)));
    html! {
        section.card #spending {
            div.spread { h2 { "What it spent" } (link) }
            @match wallet.window.figure(spent.count) {
                Figure::Unknown => p { "Unknown: no payment of its own was found, but not all of this window was read." },
                Figure::Known(0) => p { "It made no x402 payment that shows on chain in this window." },
                Figure::Known(_) => p { strong { (paid) } ". The bars show each day in UTC." },
                Figure::AtLeast(_) => p { strong { "At least " (paid) } ", in the part that was read." },
            }
            @if spent.count > 0 { (Bars::daily("USDC spent", Scale::Usdc, days).render()) }
            (sellers(&wallet.sellers, hosts))
            (rest)
        }
    }
}

fn sellers<'a>(rows: &'a [SellerRow], hosts: &KnownHosts) -> HtmlTable<'a, SellerRow> {
    let seller =
        |row: &SellerRow| html! { (widgets::address(row.address)) (hosts.under(row.address)) };
    HtmlTable::of(rows, "Seller", seller)
        .text("How it paid", |row| {
            let names = row.schemes.iter().map(|&scheme| wording::scheme(scheme).0);
            Vec::from_iter(names).join(", ")
        })
        .number("Payments", |row| count(row.payments))
        .number("USDC", |row| usdc(row.units))
        .number("Last paid (UTC)", |row| day_and_time(row.last_seen))
}

/// `wallet` holds the list's first page, and `rows` are those to show.
fn funders(wallet: &Wallet, rows: &[Funding], rest: Markup) -> Markup {
    let from = count(wallet.history_from_block);
    html! {
        section.card #funders {
            h2 { "Who funded it" }
            @if wallet.funders.is_empty() {
                p { "No funding was found in what was read since block " (from) "." }
            } @else {
                p.muted { "USDC that reached it since block " (from) ", other than as a payment." }
            }
            (fundings("Funder", rows.iter().map(|funding| (funding, html! {}))))
            (rest)
        }
    }
}

fn funded(wallet: &Wallet, rows: &[Funded], rest: Markup) -> Markup {
    html! {
        @if !wallet.funded.is_empty() {
            section.card #funded {
                h2 { "Whom it funded, and where they buy" }
                p.muted {
                    "USDC that it sent since block " (count(wallet.history_from_block))
                    ", other than as a payment. A wallet may also buy with money from elsewhere."
                }
                (fundings("Wallet", rows.iter().map(|row| (&row.funding, purchases(row)))))
                (rest)
            }
        }
    }
}

fn purchases(row: &Funded) -> Markup {
    html! {
        @for seller in &row.sellers {
            small { "Paid " (usdc(seller.units)) " USDC to " (widgets::address(seller.address)) }
        }
        (more(row.sellers_truncated, "seller"))
        @match row.spent {
            None => small { "Not all of its payments have been read." },
            Some(spent) if spent.count == 0 => small { "It bought nothing in this window." },
            Some(_) => {},
        }
    }
}

/// Each row comes with what goes under its address.
fn fundings<'a>(role: &str, rows: impl Iterator<Item = (&'a Funding, Markup)>) -> Markup {
    let rows = Vec::from_iter(rows);
    let table = HtmlTable::of(&rows, role, |(funding, note)| {
        html! { (widgets::address(funding.address)) (note) }
    });
    let table = table
        .number("Transfers", |(funding, _)| count(funding.transfers))
        .number("USDC", |(funding, _)| usdc(funding.units))
        .number("Last one (UTC)", |(funding, _)| {
            transaction(funding.tx, &day_and_time(funding.last_seen))
        });
    html! { (table) }
}
