//! An address as a buyer and a funder: a part of its page, and `/address/{address}/wallet`.

use maud::{Markup, html};

use super::transaction;
use crate::api::extract::{InPath, InQuery, Visit};
use crate::api::pages::bars::{Bars, Scale};
use crate::api::pages::directory::Hosts;
use crate::api::pages::layout::{Page, PageError};
use crate::api::pages::listing::{self, Options};
use crate::api::pages::widgets::{self, count, counted, usdc, utc};
use crate::api::pages::wording;
use crate::payers::Figure;
use crate::payers::wallet::{Funded, Funding, SellerRow, Wallet};

pub async fn wallet(
    Visit { app, caller }: Visit,
    address: InPath<String>,
    options: InQuery<Options>,
) -> Result<Page, PageError> {
    let (address, options) = (super::subject(address)?, options?.0);
    let answer = app.wallet(caller, options.input(Some(address))?).await?;
    let (wallet, path) = (
        &answer.value.wallet,
        format!("/address/{address:#x}/wallet"),
    );
    let hosts = Hosts::of(&app, caller, wallet.sellers.iter().map(|row| row.address)).await;
    let shown = wallet
        .sellers
        .len()
        .max(wallet.funders.len())
        .max(wallet.funded.len());
    let body = html! {
        (super::heading(address, "Spending and funding of", &options))
        div.spread { (options.window_choice(&path)) small { (listing::extent(&wallet.window)) } }
        (options.pin_notice(&path, &wallet.window))
        (listing::shortfall(&wallet.window))
        (spending(wallet, &hosts, html! {}))
        (funders(wallet, options.is_first_page()))
        (funded(wallet))
        (options.pinned_to(&wallet.window).pager(&path, "#spending", shown, rows_after(wallet)))
        (widgets::limits(&wallet.limits))
    };
    Ok(Page::new("/sellers", format!("Wallet {address:#x}"), body))
}

/// The first few rows of each list. Nothing, if there are none.
pub fn part(wallet: &Wallet, hosts: &Hosts, path: &str, options: &Options) -> Markup {
    let all = options.link(&format!("{path}/wallet"), |options| {
        options.standing.clear()
    });
    let link = html! { a href=(all) { "All spending and funding →" } };
    html! {
        @if wallet.spent.count > 0 || !wallet.funded.is_empty() || !wallet.funders.is_empty() {
            (spending(wallet, hosts, link))
            (funders(wallet, wallet.spent.count > 0))
            (funded(wallet))
        }
    }
}

fn rows_after(wallet: &Wallet) -> u64 {
    let fundings = wallet.funders_truncated.max(wallet.funded_truncated);
    wallet.sellers_truncated.max(fundings)
}

fn more(rows: u64, noun: &str) -> Markup {
    html! { @if rows > 0 { small { "And " (counted(rows, &format!("more {noun}"))) "." } } }
}

fn spending(wallet: &Wallet, hosts: &Hosts, link: Markup) -> Markup {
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
            @if !wallet.sellers.is_empty() { (sellers(&wallet.sellers, hosts)) }
            (more(wallet.sellers_truncated, "seller"))
        }
    }
}

fn sellers(rows: &[SellerRow], hosts: &Hosts) -> Markup {
    let schemes = |row: &SellerRow| {
        let names = row.schemes.iter().map(|&scheme| wording::scheme(scheme).0);
        Vec::from_iter(names).join(", ")
    };
    html! {
        table.wide {
            thead { tr {
                @for name in ["Seller", "How it paid"] { th scope="col" { (name) } }
                @for name in ["Payments", "USDC", "Last paid (UTC)"] { th.number scope="col" { (name) } }
            } }
            tbody {
                @for row in rows {
                    tr {
                        th scope="row" { (widgets::address(row.address)) (hosts.under(row.address)) }
                        td data-name="How it paid" { (schemes(row)) }
                        td.number data-name="Payments" { (count(row.payments)) }
                        td.number data-name="USDC" { (usdc(row.units)) }
                        td.number data-name="Last paid (UTC)" { (utc(row.last_seen, "%-d %b %H:%M")) }
                    }
                }
            }
        }
    }
}

fn funders(wallet: &Wallet, is_shown_empty: bool) -> Markup {
    let from = count(wallet.history_from_block);
    html! {
        @if is_shown_empty || !wallet.funders.is_empty() {
            section.card #funders {
                h2 { "Who funded it" }
                @if wallet.funders.is_empty() {
                    p { "No funding was found in what was read since block " (from) "." }
                } @else {
                    p.muted { "USDC that reached it since block " (from) ", other than as a payment." }
                    (fundings("Funder", wallet.funders.iter().map(|funding| (funding, html! {}))))
                    (more(wallet.funders_truncated, "funder"))
                }
            }
        }
    }
}

fn funded(wallet: &Wallet) -> Markup {
    let rows = wallet
        .funded
        .iter()
        .map(|row| (&row.funding, purchases(row)));
    html! {
        @if !wallet.funded.is_empty() {
            section.card #funded {
                h2 { "Whom it funded, and where they buy" }
                p.muted {
                    "USDC that it sent since block " (count(wallet.history_from_block))
                    ", other than as a payment. A wallet may also buy with money from elsewhere."
                }
                (fundings("Wallet", rows))
                (more(wallet.funded_truncated, "wallet"))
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
    html! {
        table.wide {
            thead { tr {
                th scope="col" { (role) }
                @for name in ["Transfers", "USDC", "Last one (UTC)"] { th.number scope="col" { (name) } }
            } }
            tbody {
                @for (funding, note) in rows {
                    tr {
                        th scope="row" { (widgets::address(funding.address)) (note) }
                        td.number data-name="Transfers" { (count(funding.transfers)) }
                        td.number data-name="USDC" { (usdc(funding.units)) }
                        td.number data-name="Last one (UTC)" {
                            (transaction(funding.tx, &utc(funding.last_seen, "%-d %b %H:%M")))
                        }
                    }
                }
            }
        }
    }
}
