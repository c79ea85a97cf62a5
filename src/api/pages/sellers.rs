//! `/sellers`: the ranking.

use std::iter::once;

use maud::{Markup, html};

use super::layout::{Page, PageError};
use super::listing::{self, PageQuery};
use super::widgets::{badge, cents, choices, count, counted, dollars, figure, known};
use super::{directory, wording};
use crate::api::extract::{InQuery, Visit};
use crate::app::SellersInput;
use crate::config::Scope;
use crate::sellers::{SellerOrder, SellersAnswer};
use crate::util::json::name_of;

const PATH: &str = "/sellers";
const MEASURES: [(SellerOrder, &str); 6] = [
    (SellerOrder::Backing, "Backing"),
    (SellerOrder::Customers, "Customers"),
    (SellerOrder::ReturningCustomers, "Returning"),
    (SellerOrder::Payments, "Payments"),
    (SellerOrder::Value, "USDC"),
    (SellerOrder::Own, "Own money"),
];

pub async fn show(
    Visit { app, caller }: Visit,
    options: InQuery<PageQuery>,
) -> Result<Page, PageError> {
    let options = options?.0;
    let mut input: SellersInput = options.input(None)?;
    let scope = app.config.indexer.scope;
    // Not in watchlist scope, where the whole window counts as unread and pinning it would hide
    // every row.
    if scope == Scope::All {
        input.pins = options.pins();
    }
    let answer = app.sellers(caller, input).await?;
    let addresses = answer.sellers.iter().map(|seller| seller.address);
    let hosts = directory::KnownHosts::of(&app, caller, addresses).await;
    // A stored ranking is soon replaced, and a link pinned to its block would then need a new scan.
    let later_pages = match answer.is_stored {
        true => options.clone(),
        false => options.pinned_to(&answer.window),
    };
    let body = html! {
        h1 { "Sellers" }
        p.lead {
            "Addresses that got x402 payments in USDC on Base. Wallets that a seller funded, "
            "and scanners, are not counted as customers. " (wording::BACKING)
        }
        div.spread {
            (options.window_choice(PATH))
            small { (listing::extent(&answer.window)) }
        }
        (options.pin_notice(PATH, &answer.window))
        (listing::shortfall(&answer.window))
        (listing::other_shortfall(answer.reason.as_deref(), &answer.window))
        section.card #ranking {
            (verdict_choice(&options))
            (table(&answer, &options, &hosts))
            (later_pages.pager(PATH, "#ranking", answer.sellers.len(), answer.sellers_truncated))
            @if answer.unranked > 0 {
                small {
                    "Left out: " (counted(answer.unranked, "payee")) " whose transfers no known "
                    "facilitator sends, such as relays for gasless swaps. "
                }
            }
            @if answer.intermediaries > 0 {
                small {
                    "Routers and escrows only pass payments on, and are not ranked. "
                    "Left out for that: " (count(answer.intermediaries)) "."
                }
            }
        }
        small {
            "Sellers with the same whole dollars of backing are ordered by their seen customers, "
            "whose money was followed back to an exchange or the like. "
            "A rank is no endorsement: outside demand means only that no link to the seller was "
            "found. A returning customer paid again more than a day later, so a shorter window "
            "cannot show one."
        }
    };
    Ok(Page::new(PATH, "Sellers", body))
}

fn verdict_choice(options: &PageQuery) -> Markup {
    let verdicts = once((String::new(), "All")).chain(wording::verdict_filters());
    let link = |verdict: &str| options.link(PATH, |options| options.verdict = verdict.into());
    choices("Verdict", verdicts, Some(&options.verdict), link)
}

/// Its headings sort the full ranking.
pub fn table(answer: &SellersAnswer, options: &PageQuery, hosts: &directory::KnownHosts) -> Markup {
    if answer.sellers.is_empty() {
        return html! {
            @if options.is_first_page() && !options.verdict.is_empty() {
                p { "No ranked seller has this verdict." }
            } @else if options.is_first_page() {
                p { "No payment was found in the blocks that were read. A longer window may have some." }
            }
        };
    }
    let sorted_by = |order| options.link(PATH, |options| options.sort = name_of(order));
    let page_of = |address| {
        options.link(&format!("/address/{address:#x}"), |options| {
            options.sort.clear();
            options.verdict.clear();
        })
    };
    let has_its_order = answer.has_its_order();
    html! {
        @if !has_its_order {
            p.muted {
                "The figure that this list would be ordered by is not known yet for these sellers, "
                "so their order says nothing about them."
            }
        }
        table.wide {
            thead.sorts { tr {
                th scope="col" { "Seller" }
                th scope="col" { "Verdict" }
                @for (order, name) in MEASURES {
                    @let is_sorted = has_its_order && order == answer.sort;
                    th.number scope="col" aria-sort=[is_sorted.then_some("descending")] {
                        a href=(sorted_by(order)) { (name) @if is_sorted { " ↓" } }
                    }
                }
            } }
            tbody {
                @for (rank, seller) in (options.rows_before() + 1..).zip(&answer.sellers) {
                    @let (tone, verdict) = wording::demand(seller.verdict);
                    @let people = |number| answer.customers(seller, number).map(count).found();
                    tr {
                        th scope="row" { span.ranked {
                            span.muted { @if has_its_order { (rank) } }
                            span {
                                a.hex href=(page_of(seller.address)) { (format!("{:#x}", seller.address)) }
                                (hosts.under(seller.address))
                            }
                        } }
                        td.whole {
                            (badge(tone, verdict))
                            @if seller.fee_wallet { small { "Fee wallet: a cut of others' sales" } }
                            @if !seller.confirmed { small { "Not yet confirmed as x402" } }
                        }
                        td.number data-name="Backing" { (known(seller.backing_units.map(dollars))) }
                        td.number data-name="Customers" { span {
                            (known(people(seller.customers)))
                            @if let Some(seen) = people(seller.seen_customers) { small { (seen) " seen" } }
                        } }
                        td.number data-name="Returning" { (known(people(seller.returning_customers))) }
                        td.number data-name="Payments" { (known(seller.payments.map(count))) }
                        td.number data-name="USDC" { (known(seller.units.map(cents))) }
                        td.number data-name="Own money" { (figure(answer.own_money(seller).map(cents))) }
                    }
                }
            }
        }
    }
}
