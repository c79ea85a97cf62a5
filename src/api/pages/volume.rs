//! `/volume`: all x402 payments on Base.

use maud::{Markup, html};

use super::bars::{self, Bars, Scale};
use super::layout::{Page, PageError};
use super::listing::{self, Options};
use super::widgets::{self, count, counted, foreign, known, meter, sentence, tile, usdc};
use super::wording;
use crate::api::extract::{InQuery, Visit};
use crate::chain::Units;
use crate::payers::volume::{Group, Row, Volume};

const PATH: &str = "/volume";
const MOST_FACILITATORS: usize = 25;
const CENT: u128 = 10_000;

pub async fn show(
    Visit { app, caller }: Visit,
    options: InQuery<Options>,
) -> Result<Page, PageError> {
    let options = options?.0;
    let volumes = app.volumes(caller, options.input(None)?).await?;
    let volume = &volumes.by_day.volume;
    let body = html! {
        (bars::textures())
        h1 { "Volume" }
        p.lead {
            "All x402 payments in USDC on Base. Each counts once, however many routers, "
            "channels or escrows it went through."
        }
        div.spread {
            (options.window_choice(PATH))
            small { (listing::extent(&volume.window)) }
        }
        (options.pin_notice(PATH, &volume.window))
        (listing::shortfall(&volume.window))
        (tiles(volume))
        @if let Some(reason) = &volume.unjudged_reason {
            p.notice.plain { strong { "Some money is not judged. " } (sentence(reason)) }
        }
        @if volume.payments.count > 0 {
            (days(volume))
            section.card #schemes {
                h2 { "By scheme" }
                p.muted { "A scheme is the way in which the buyer's money reaches the seller." }
                (table("Scheme", &volumes.by_scheme.volume, usize::MAX))
            }
            (facilitators(&volumes.by_facilitator.volume))
        }
        (widgets::limits(&volume.limits))
    };
    Ok(Page::new(PATH, "Volume", body))
}

fn tiles(volume: &Volume) -> Markup {
    let payments = volume.window.figure(volume.payments.count).found();
    let amount = |units| payments.map(|_| usdc(units));
    let extent = match volume.window.is_whole() {
        true => "in this window",
        false => "in the part that was read",
    };
    let money = volume.money;
    html! {
        dl.tiles {
            (tile("Payments", payments.map(count), extent))
            (tile("USDC", amount(volume.payments.units), extent))
            (tile("Outside money", amount(money.outside_units), "no link to the seller was found"))
            (tile("Own money", amount(money.own_units), "sellers paying themselves"))
            (tile("Not judged", amount(money.unjudged_units), "it could be either"))
        }
    }
}

fn days(volume: &Volume) -> Markup {
    let days = || {
        volume.rows.iter().filter_map(|row| match row.group {
            Group::Day(day) => Some((day, row)),
            _ => None,
        })
    };
    let money = Bars::daily_money(days().map(|(day, row)| (day, row.money)));
    let payments = days().map(|(day, row)| (day, row.payments.map(u128::from)));
    html! {
        div.columns #days {
            section.card { h2 { "USDC by day" } (money.render()) }
            section.card {
                h2 { "Payments by day" }
                (Bars::daily("Payments", Scale::Count, payments).render())
            }
        }
        small { "Days are in UTC. The window may cut into the first and the last." }
    }
}

fn facilitators(volume: &Volume) -> Markup {
    let (read, all) = volume
        .sample
        .map_or((0, 0), |size| (size.read, size.transactions));
    let left_out = volume.rows.len().saturating_sub(MOST_FACILITATORS) as u64;
    html! {
        section.card #facilitators {
            h2 { "By facilitator, estimated" }
            p.muted {
                "A facilitator is the service that sends a payment to the chain. These are estimates, "
                "from " (count(read)) " of " (counted(all, "transaction")) "."
            }
            (listing::other_shortfall(volume.reason.as_deref(), &volume.window))
            @if read > 0 { (table("Facilitator", volume, MOST_FACILITATORS)) }
            @if left_out > 0 { small { "Left out: " (counted(left_out, "smaller sender")) "." } }
            small {
                "Names come from the list of "
                a href="https://github.com/Merit-Systems/x402scan" rel="noreferrer" { "x402scan ↗" }
                " and from this server's operator."
            }
        }
    }
}

fn name(row: &Row) -> Markup {
    html! {
        @match &row.group {
            Group::Day(day) => (day.day),
            Group::Scheme { scheme } => {
                @let (name, meaning) = wording::scheme(*scheme);
                (name) span.muted { " · " (meaning) }
            },
            Group::Facilitator { facilitator: Some(name), .. } => (foreign(name)),
            Group::Facilitator { facilitator: None, .. } => span.muted { "Not known" },
        }
    }
}

fn table(title: &str, volume: &Volume, most_rows: usize) -> Markup {
    // Six decimals would pass an estimate off as exact.
    let amount = |units: Option<Units>| {
        known(
            units.map(|units| match volume.estimated && units.0 >= CENT {
                true => usdc(Units((units.0 + CENT / 2) / CENT * CENT)),
                false => usdc(units),
            }),
        )
    };
    let columns = ["Payments", "USDC", "Outside", "Own", "Not judged"];
    html! {
        table.wide {
            thead { tr {
                th scope="col" { (title) }
                @for name in columns { th.number scope="col" { (name) } }
            } }
            tbody {
                @for row in volume.rows.iter().take(most_rows) {
                    @let figures = [
                        known(row.payments.map(count)),
                        amount(row.units),
                        amount(row.money.outside_units),
                        amount(row.money.own_units),
                        amount(row.money.unjudged_units),
                    ];
                    tr {
                        th scope="row" {
                            (name(row))
                            (meter(row.payments.unwrap_or(0), volume.payments.count))
                        }
                        @for (name, figure) in columns.iter().zip(figures) {
                            td.number data-name=(name) { (figure) }
                        }
                    }
                }
            }
        }
        small { "Each bar is that row's share of all payments." }
    }
}
