//! `/address/{address}/buyers/{buyer}`: one buyer's payments and fundings, each with its hash.

use alloy::primitives::Address;
use maud::{Markup, html};

use super::{buyers, transaction};
use crate::api::error::ApiError;
use crate::api::extract::{InPath, InQuery, Visit};
use crate::api::pages::layout::{Page, PageError};
use crate::api::pages::listing::{self, PageQuery};
use crate::api::pages::table::HtmlTable;
use crate::api::pages::widgets::{self, count, counted, day_and_time, fact, usdc};
use crate::app::{BuyerInput, DemandInput};
use crate::payers::demand::statement::{Entry, Statement};
use crate::util::text::parse_address;

pub async fn buyer(
    Visit { app, caller }: Visit,
    addresses: InPath<(String, String)>,
    options: InQuery<PageQuery>,
) -> Result<Page, PageError> {
    let ((seller, buyer), options) = (addresses?.0, options?.0);
    let seller = parse_address(&seller).map_err(ApiError::bad_request)?;
    let read = async |options: &PageQuery| {
        let DemandInput { about, rules, .. } = options.about(seller)?;
        let input = BuyerInput {
            about,
            rules,
            buyer: buyer.clone(),
        };
        Ok::<_, PageError>(app.buyer(caller, input).await?)
    };
    let asked = read(&options).await?;
    let statement = &asked.value.buyer;
    let (window, address) = (&statement.window, statement.address);
    let first = match options.is_first_page() {
        true => asked.clone(),
        false => read(&options.first_pages(window)).await?,
    };
    let lists = options
        .pinned_to(window)
        .for_lists(["payments", "fundings"]);
    let [paid, funded] = lists.each_ref().map(|list| match list.is_first_page() {
        true => &first.value.buyer,
        false => statement,
    });
    let [payment_list, funding_list] = &lists;
    let path = format!("/address/{seller:#x}/buyers/{address:#x}");
    let body = html! {
        (super::heading(seller, "A buyer of", &options))
        (options.window_header(&path, window))
        (listing::other_shortfall(statement.reason.as_deref(), window))
        (summary(&first.value.buyer))
        section.card #payments {
            h2 { "Its payments" }
            @if first.value.buyer.payments.is_empty() { p { "None was found in the blocks that were read." } }
            (transfers(&paid.payments, "To", |entry| entry.to))
            (payment_list.pager(&path, "#payments", paid.payments.len(), paid.payments_truncated))
        }
        section.card #fundings {
            h2 { "Its fundings" }
            @if first.value.buyer.fundings.is_empty() {
                p { "None was found since block " (count(statement.history_from_block)) ", where the search ends." }
            }
            (transfers(&funded.fundings, "From", |entry| entry.from))
            (funding_list.pager(&path, "#fundings", funded.fundings.len(), funded.fundings_truncated))
        }
    };
    Ok(Page::new("/sellers", format!("Buyer {address:#x}"), body))
}

fn summary(statement: &Statement) -> Markup {
    html! {
        section.card {
            h2 { "Buyer" }
            dl.facts {
                (fact("Address", widgets::address(statement.address)))
                @if let Some(row) = &statement.summary {
                    (fact("Standing", buyers::standing(statement.standing)))
                    (fact("Paid", html! { (usdc(row.units)) " USDC in " (counted(row.payments, "payment")) }))
                    @if let Some(own) = statement.standing.and(row.own_units) {
                        (fact("The seller's own money", html! { (usdc(own)) " USDC" }))
                    }
                    @for (place, entry) in row.trail.iter().enumerate() {
                        (fact(if place == 0 { "Funded by" } else { "Which was funded by" }, html! {
                            (widgets::address(entry.funder)) " "
                            (transaction(entry.tx, &format!("{} USDC", usdc(entry.units))))
                        }))
                    }
                }
            }
        }
    }
}

fn transfers<'a>(
    entries: &'a [Entry],
    role: &str,
    party: fn(&Entry) -> Address,
) -> HtmlTable<'a, Entry> {
    let other_party = |entry: &Entry| {
        html! {
            (widgets::address(party(entry)))
            @if entry.router.is_some() { small { "through a router" } }
        }
    };
    HtmlTable::of(entries, role, other_party)
        .text("Transaction", |entry| {
            html! { span.hex { (transaction(entry.tx, &entry.tx.to_string())) } }
        })
        .number("USDC", |entry| usdc(entry.units))
        .number("Time (UTC)", |entry| day_and_time(entry.time))
}
