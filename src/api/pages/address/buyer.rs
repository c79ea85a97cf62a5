//! `/address/{address}/buyers/{buyer}`: one buyer's payments and fundings, each with its hash.

use alloy::primitives::Address;
use maud::{Markup, html};

use super::{buyers, transaction};
use crate::api::error::ApiError;
use crate::api::extract::{InPath, InQuery, Visit};
use crate::api::pages::layout::{Page, PageError};
use crate::api::pages::listing::{self, Options};
use crate::api::pages::widgets::{self, count, counted, fact, usdc, utc};
use crate::app::{BuyerInput, DemandInput};
use crate::payers::demand::statement::{Entry, Statement};
use crate::util::text::parse_address;

pub async fn buyer(
    Visit { app, caller }: Visit,
    addresses: InPath<(String, String)>,
    options: InQuery<Options>,
) -> Result<Page, PageError> {
    let ((seller, buyer), options) = (addresses?.0, options?.0);
    let seller = parse_address(&seller).map_err(ApiError::bad_request)?;
    let DemandInput { about, rules, .. } = options.about(seller)?;
    let input = BuyerInput {
        about,
        rules,
        buyer,
    };
    let answer = app.buyer(caller, input).await?;
    let statement = &answer.value.buyer;
    let (window, buyer) = (&statement.window, statement.address);
    let path = format!("/address/{seller:#x}/buyers/{buyer:#x}");
    let shown = statement.payments.len().max(statement.fundings.len());
    let after = statement
        .payments_truncated
        .max(statement.fundings_truncated);
    let no_funding = format!(
        "None was found since block {}, where the search ends.",
        count(statement.history_from_block)
    );
    let body = html! {
        (super::heading(seller, "A buyer of", &options))
        div.spread { (options.window_choice(&path)) small { (listing::extent(window)) } }
        (options.pin_notice(&path, window))
        (listing::shortfall(window))
        (listing::other_shortfall(statement.reason.as_deref(), window))
        (summary(statement))
        section.card #payments {
            h2 { "Its payments" }
            @if statement.payments.is_empty() && options.is_first_page() {
                p { "None was found in the blocks that were read." }
            }
            (transfers(&statement.payments, "To", |entry| entry.to))
        }
        section.card #fundings {
            h2 { "Its fundings" }
            @if statement.fundings.is_empty() && options.is_first_page() { p { (no_funding) } }
            (transfers(&statement.fundings, "From", |entry| entry.from))
        }
        (options.pinned_to(window).pager(&path, "#payments", shown, after))
    };
    Ok(Page::new("/sellers", format!("Buyer {buyer:#x}"), body))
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

fn transfers(entries: &[Entry], role: &str, party: fn(&Entry) -> Address) -> Markup {
    html! {
        @if !entries.is_empty() {
            table.wide {
                thead { tr {
                    @for name in [role, "Transaction"] { th scope="col" { (name) } }
                    @for name in ["USDC", "Time (UTC)"] { th.number scope="col" { (name) } }
                } }
                tbody {
                    @for entry in entries {
                        tr {
                            th scope="row" {
                                (widgets::address(party(entry)))
                                @if entry.router.is_some() { small { "through a router" } }
                            }
                            td.whole.hex { (transaction(entry.tx, &entry.tx.to_string())) }
                            td.number data-name="USDC" { (usdc(entry.units)) }
                            td.number data-name="Time (UTC)" { (utc(entry.time, "%-d %b %H:%M")) }
                        }
                    }
                }
            }
        }
    }
}
