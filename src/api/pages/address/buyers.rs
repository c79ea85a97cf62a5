//! An address's buyers with their standings: the leading few, a page of them, and all as CSV.

use alloy::primitives::Address;
use axum::response::Response;
use maud::{Markup, html};

use crate::api::extract::{InPath, InQuery, Visit};
use crate::api::pages::bars::swatch;
use crate::api::pages::layout::{Page, PageError};
use crate::api::pages::listing::{self, PageQuery};
use crate::api::pages::table::HtmlTable;
use crate::api::pages::widgets::{choices, count, day_and_time, known, usdc};
use crate::api::pages::wording;
use crate::app::DemandInput;
use crate::payers::demand::{BuyerRow, Demand, Standing};
use crate::util::json::name_of;

const LEADING: usize = 10;

/// For the address's own page, at `path`.
pub fn leading(demand: &Demand, path: &str, options: &PageQuery) -> Markup {
    let Some(buyers) = demand.figures.buyers.as_ref().filter(|all| !all.is_empty()) else {
        return html! {};
    };
    let all = demand.figures.payments.map_or(0, |paid| paid.buyers);
    let path = format!("{path}/buyers");
    html! {
        section.card #buyers {
            (head(demand, &path, options))
            (table(&buyers[..buyers.len().min(LEADING)], demand, &path, options))
            @if all > LEADING as u64 {
                p { a.onward href=(options.link(&path, |_| ())) { "All " (count(all)) " buyers →" } }
            }
        }
    }
}

pub async fn buyers(
    Visit { app, caller }: Visit,
    address: InPath<String>,
    options: InQuery<PageQuery>,
) -> Result<Page, PageError> {
    let (address, options) = (super::subject(address)?, options?.0);
    let query: DemandInput = options.about(address)?;
    let only = query.standing;
    let answer = app.demand(caller, query).await?;
    let (demand, path) = (
        &answer.value.demand,
        format!("/address/{address:#x}/buyers"),
    );
    let (window, figures) = (&demand.window, &demand.figures);
    let rows = figures.buyers.as_deref().unwrap_or_default();
    let after = figures.buyers_truncated.unwrap_or(0);
    // With funding unread, the outside buyers may be the seller's, and its own may not all be found.
    let is_funding_unread = demand.is_funding_unread() || window.lacks_others;
    let is_filter_unanswerable = only.is_some_and(|standing| {
        let may_be_missing = standing == Standing::SellerFunded && is_funding_unread;
        !demand.is_settled(standing) || (may_be_missing && rows.is_empty())
    });
    let body = html! {
        (super::heading(address, "Buyers of", &options))
        (options.window_header(&path, window))
        (listing::other_shortfall(demand.reason.as_deref(), window))
        section.card #buyers {
            (head(demand, &path, &options))
            @if is_filter_unanswerable {
                p { "Unknown: buyers cannot be listed by this standing until their funding has been read." }
            } @else if !rows.is_empty() {
                (table(rows, demand, &path, &options))
            } @else if options.is_first_page() && figures.buyers.is_some() {
                p { "No such buyer was found in the blocks that were read." }
            }
            @if !is_filter_unanswerable { (options.pinned_to(window).pager(&path, "#buyers", rows.len(), after)) }
        }
    };
    Ok(Page::new(
        "/sellers",
        format!("Buyers of {address:#x}"),
        body,
    ))
}

/// The title, the download, and a filter for each standing that occurs.
fn head(demand: &Demand, path: &str, options: &PageQuery) -> Markup {
    let csv = options.pinned_to(&demand.window);
    let shares = demand.figures.by_standing.iter().flat_map(|all| all.each());
    let occurring = shares
        .filter(|(_, share)| share.buyers > 0)
        .filter(|(standing, _)| demand.is_settled(*standing))
        .map(|(standing, share)| {
            let name = wording::standing(standing).0;
            (
                name_of(standing),
                format!("{name} ({})", count(share.buyers)),
            )
        });
    let mut filters = vec![(String::new(), "All".to_owned())];
    filters.extend(occurring);
    let link = |standing: &str| options.link(path, |options| options.standing = standing.into());
    html! {
        div.spread {
            h2 { "Buyers" }
            a.button.quiet href=(csv.link(&format!("{path}.csv"), |_| ())) { "Download buyers" }
        }
        @if filters.len() > 1 { (choices("Standing", filters, Some(&options.standing), link)) }
    }
}

fn table(buyers: &[BuyerRow], demand: &Demand, path: &str, options: &PageQuery) -> Markup {
    let page_of =
        |buyer: Address| options.link(&format!("{path}/{buyer:#x}"), |o| o.standing.clear());
    let link = |buyer: &BuyerRow| {
        html! { a.hex href=(page_of(buyer.address)) { (format!("{:#x}", buyer.address)) } }
    };
    let standing_of = |buyer: &BuyerRow| {
        let settled = demand.standing_of(buyer);
        html! { span {
            (standing(settled))
            @if settled.is_some() && buyer.funding_seen == Some(false) { small { "Its funding was not seen" } }
        } }
    };
    let mut table = HtmlTable::of(buyers, "Buyer", link)
        .text("Standing", standing_of)
        .number("Payments", |buyer| count(buyer.payments))
        .number("USDC", |buyer| usdc(buyer.units));
    if demand.money.is_some() {
        table = table.number("Own money", |buyer| {
            known(demand.standing_of(buyer).and(buyer.own_units).map(usdc))
        });
    }
    html! {
        (table.number("Last paid (UTC)", |buyer| day_and_time(buyer.last_seen)))
        small { "A buyer that paid through a router is listed, and not the router. Open one for its payments and fundings." }
    }
}

/// `None` is a standing that rests on unread funding.
pub fn standing(standing: Option<Standing>) -> Markup {
    html! {
        @match standing {
            Some(standing) => { (swatch(&name_of(standing))) (wording::standing(standing).0) },
            None => span.muted { (wording::FUNDING_NOT_READ) },
        }
    }
}

pub async fn buyers_csv(
    Visit { app, caller }: Visit,
    address: InPath<String>,
    options: InQuery<PageQuery>,
) -> Result<Response, PageError> {
    let address = super::subject(address)?;
    let file = app.buyers_file(caller, options?.about(address)?).await?;
    Ok(super::csv_file("buyers", address, file.status, file.csv))
}
