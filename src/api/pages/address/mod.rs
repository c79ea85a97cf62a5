//! `/address/{address}`: who pays one address.

mod buyer;
mod buyers;
mod chart;
mod funnel;
mod lead;
mod payers;
mod tiles;
mod trails;
mod trend;
mod wallet;

use alloy::primitives::{Address, B256};
use axum::response::Response;
use maud::{Markup, html};

use self::lead::Lead;
use super::bars::textures;
use super::directory::KnownHosts;
use super::layout::{Page, PageError};
use super::listing::{self, PageQuery};
use super::widgets::{counted, limits};
use crate::api::body::attachment;
use crate::api::error::ApiError;
use crate::api::extract::{InPath, InQuery, Visit};
use crate::config::Config;
use crate::payers::demand::Demand;
use crate::payers::{Completeness, Profile};
use crate::util::text::parse_address;

pub use buyer::buyer;
pub use buyers::{buyers, buyers_csv};
pub use payers::payers_csv;
pub use wallet::wallet;

const EXPLORER: &str = "https://basescan.org";

pub async fn show(
    Visit { app, caller }: Visit,
    address: InPath<String>,
    options: InQuery<PageQuery>,
) -> Result<Page, PageError> {
    let (address, options) = (subject(address)?, options?.0);
    let profile = app.profile(caller, options.about(address)?).await?;
    let sellers = profile.value.wallet.sellers.iter().map(|row| row.address);
    let hosts = KnownHosts::of(&app, caller, sellers.chain([address])).await;
    let body = render(address, &profile.value, &hosts, &options, &app.config);
    Ok(Page::new("/sellers", format!("{address:#x}"), body))
}

/// The heading of an address's subpages, which links back to its main page.
fn heading(address: Address, title: &str, options: &PageQuery) -> Markup {
    let back = options.link(&format!("/address/{address:#x}"), |o| o.standing.clear());
    html! {
        header {
            (textures())
            p.eyebrow { (title) }
            h1.hex { a href=(back) { (format!("{address:#x}")) } }
        }
    }
}

fn transaction(tx: B256, text: &str) -> Markup {
    html! { a href=(format!("{EXPLORER}/tx/{tx}")) rel="noreferrer" { (text) " ↗" } }
}

fn csv_file(list: &str, address: Address, status: Completeness, csv: Vec<u8>) -> Response {
    let name = match status {
        Completeness::Ok => format!("{list}-{address:#x}.csv"),
        Completeness::Partial => format!("{list}-{address:#x}-partial.csv"),
    };
    attachment(&name, "text/csv; charset=utf-8", csv)
}

fn subject(path: InPath<String>) -> Result<Address, ApiError> {
    parse_address(&path?).map_err(ApiError::bad_request)
}

fn render(
    address: Address,
    profile: &Profile,
    hosts: &KnownHosts,
    options: &PageQuery,
    config: &Config,
) -> Markup {
    let demand = &profile.demand;
    let (path, hex) = (format!("/address/{address:#x}"), format!("{address:#x}"));
    let shortfall = html! {
        (listing::shortfall(&demand.window))
        @if let Some(reading) = profile.reading.as_ref().filter(|_| demand.window.is_whole()) {
            p.notice {
                strong { "More of this address's history is being read. " }
                "It is " (reading) ". The verdict may change then."
            }
        }
    };
    let wallet = wallet::part(&profile.wallet, hosts, &path, options);
    let payers = payers::render(&profile.summary, &path, options);
    let sales = || {
        html! {
            (sales(address, profile, &path, options))
            (payers)
        }
    };
    let where_it_sells = || {
        html! {
            (hosts.card(address, &config.api.base_url()))
            (limits(&demand.limits))
        }
    };
    html! {
        header {
            (textures())
            p.eyebrow { "Address on Base" }
            h1.hex { (hex) }
        }
        div.spread {
            (options.window_choice(&path))
            small {
                (listing::extent(&demand.window)) " · "
                a href=(format!("{EXPLORER}/address/{hex}")) rel="noreferrer" { "Basescan ↗" }
            }
        }
        (options.pin_notice(&path, &demand.window))
        @match Lead::of(profile) {
            Lead::Seller => {
                (lead::seller(profile)) (shortfall) (tiles::render(demand))
                (sales()) (wallet) (where_it_sells())
            }
            Lead::Buyer => {
                (lead::buyer(&profile.wallet)) (shortfall) (wallet)
                @if demand.figures.payments.is_none_or(|paid| paid.count > 0) {
                    p.eyebrow { "As a seller" }
                    (lead::seller(profile)) (tiles::render(demand))
                }
                (sales()) (where_it_sells())
            }
            Lead::Intermediary(role) => { (lead::intermediary(role)) (shortfall) (lookalikes(demand)) (payers) }
        }
    }
}

/// The evidence behind a seller's verdict.
fn sales(address: Address, profile: &Profile, path: &str, options: &PageQuery) -> Markup {
    let demand = &profile.demand;
    html! {
        (lookalikes(demand))
        (trails::own_money(address, demand))
        @if let Some(series) = profile.series.as_ref().filter(|_| !demand.window.lacks_others) { (chart::render(series, demand)) }
        @if let Some(trend) = &profile.trend { (trend::render(trend, profile.shorter_trend.as_ref(), demand)) }
        @if profile.summary.inbound.amount.transfers > 0 {
            (buyers::leading(demand, path, options))
            (trails::of_the_others(address, demand))
            (funnel::render(demand))
        }
    }
}

fn lookalikes(demand: &Demand) -> Markup {
    html! {
        @if let Some(bait) = demand.figures.lookalikes.filter(|bait| bait.count > 0) {
            p.notice.plain {
                strong { (counted(bait.count, "transfer")) " came from " (counted(bait.senders, "look-alike sender")) ". " }
                "Such a sender copies the ends of an address that this one deals with, hoping to be "
                "paid by mistake. Anyone can send these. Compare every digit before you pay."
            }
        }
    }
}
