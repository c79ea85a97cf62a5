//! `/volume`: all x402 payments on Base.

use maud::{Markup, html};
use serde::Deserialize;

use super::bars::{self, Bars, Scale};
use super::layout::{Page, PageError};
use super::listing::{self, PageQuery};
use super::table::HtmlTable;
use super::widgets::{self, cents, count, counted, figure, foreign, known, meter, sentence};
use super::wording;
use crate::api::extract::{InQuery, Visit};
use crate::app::VolumeInput;
use crate::chain::Units;
use crate::payers::demand::{RowSplit, prorate};
use crate::payers::{Completeness, Figure};
use crate::sellers::volume::{Group, Grouping, Row, Volume};

const PATH: &str = "/volume";
const MOST_FACILITATORS: usize = 25;
/// With more days than this, their table starts closed.
const MOST_DAYS_SHOWN: usize = 32;

/// The part of the page's query that only the volume has.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Calendar {
    from: String,
    to: String,
    by: String,
}

pub async fn show(
    Visit { app, caller }: Visit,
    options: InQuery<PageQuery>,
    calendar: InQuery<Calendar>,
) -> Result<Page, PageError> {
    let (options, calendar) = (options?.0, calendar?.0);
    let given = |text: &String| (!text.is_empty()).then(|| text.clone());
    let input = VolumeInput {
        from: given(&calendar.from),
        to: given(&calendar.to),
        by: (calendar.by == "month").then_some(Grouping::Month),
        ..options.input(None)?
    };
    let is_by_calendar = input.from.is_some() || input.to.is_some() || input.by.is_some();
    let chosen_window =
        Some(options.window.as_str()).filter(|window| !is_by_calendar || !window.is_empty());
    let volumes = app.volumes(caller, input).await?;
    let (volume, by_month) = (&volumes.by_day.volume, &volumes.by_month.volume);
    let body = html! {
        (bars::textures())
        h1 { "Volume" }
        p.lead {
            "All x402 payments in USDC on Base. Each counts once, however many routers, "
            "channels or escrows it went through."
        }
        div.spread {
            (options.windows_marking(PATH, chosen_window))
            small { (listing::extent(&volume.window)) }
        }
        (calendar.form(is_by_calendar))
        (options.pin_notice(PATH, &volume.window))
        (listing::shortfall(&volume.window))
        (listing::other_shortfall(volume.reason.as_deref(), &volume.window))
        (tiles(volume))
        (not_x402(volume))
        @if let Some(reason) = &volume.unjudged_reason {
            p.notice.plain { strong { "Some money is not judged. " } (sentence(reason)) }
        }
        @if volume.payments.count > 0 {
            (charts(volume))
            @if is_by_calendar {
                section.card #months { h2 { "By month" } (table("Month", by_month, usize::MAX)) }
            }
            section.card #totals {
                h2 { "By day" }
                details open[volume.rows.len() <= MOST_DAYS_SHOWN] {
                    summary { (counted(volume.rows.len() as u64, "day")) }
                    (table("Day", volume, usize::MAX))
                }
            }
            section.card #schemes {
                h2 { "By scheme" }
                p.muted { "A scheme is the way in which the buyer's money reaches the seller." }
                (table("Scheme", &volumes.by_scheme.volume, usize::MAX))
            }
            @if let Some(answer) = &volumes.by_facilitator { (facilitators(&answer.volume)) }
        }
        (widgets::limits(&volume.limits))
    };
    Ok(Page::new(PATH, "Volume", body))
}

impl Calendar {
    fn form(&self, is_open: bool) -> Markup {
        html! {
            details open[is_open] {
                summary { "By month, or between dates" }
                form.card method="get" action=(PATH) {
                    input type="hidden" name="by" value="month";
                    div.filters {
                        label { "First day, UTC" input type="date" name="from" value=(self.from); }
                        label { "Last day, UTC" input type="date" name="to" value=(self.to); }
                    }
                    div.row { button { "Show" } a href={ (PATH) "?by=month" } { "Show every month" } }
                }
            }
        }
    }
}

fn tiles(volume: &Volume) -> Markup {
    let is_all_read = volume.is_all_read();
    let payments = Figure::new(Some(volume.payments.count), is_all_read).found();
    let extent = match is_all_read {
        true => "in this window",
        false => "in the part that was read",
    };
    let of_the_usdc = match volume.unconfirmed_units {
        Units(0) => extent.to_owned(),
        units => format!(
            "{extent}; {} of it is not yet confirmed as x402",
            cents(units)
        ),
    };
    let [outside, own, unjudged] = RowSplit::from(Some(volume.money)).figures(is_all_read);
    let own_note = match own_share(own, volume.payments.units) {
        Figure::Known(share) => format!("{share} of the USDC: sellers paying themselves"),
        Figure::AtLeast(share) => {
            format!("at least {share} of the USDC counted: sellers paying themselves")
        }
        Figure::Unknown => "sellers paying themselves".to_owned(),
    };
    let tile = |name: &str, amount: Figure<Units>, note: &str| {
        html! { div { dt { (name) } dd.figure { (figure(amount.map(cents))) } dd.muted { (note) } } }
    };
    html! {
        dl.tiles {
            (widgets::tile("Payments", payments.map(count), extent))
            (widgets::tile("USDC", payments.map(|_| cents(volume.payments.units)), &of_the_usdc))
            (tile("Outside money", outside, "no link to the seller was found"))
            (tile("Own money", own, &own_note))
            (tile("Not judged", unjudged, "it could be either"))
        }
    }
}

/// As a percentage of `all`, to a tenth.
fn own_share(own: Figure<Units>, all: Units) -> Figure<String> {
    if all == Units(0) {
        return Figure::Unknown;
    }
    own.map(|own| match prorate(Units(2000), own, all).0.div_ceil(2) {
        0 if own > Units(0) => "under 0.1%".to_owned(),
        tenths if tenths % 10 == 0 => format!("{}%", tenths / 10),
        tenths => format!("{}.{}%", tenths / 10, tenths % 10),
    })
}

fn not_x402(volume: &Volume) -> Markup {
    html! {
        @if volume.other_units > Units(0) || volume.unconfirmed_units > Units(0) {
            p.muted {
                "Gasless swaps and payouts look like x402 payments until their sender is read. "
                @if volume.unconfirmed_units > Units(0) {
                    "That is still to be done for " (cents(volume.unconfirmed_units))
                    " USDC, which is counted above. "
                }
                @if volume.other_units > Units(0) {
                    "Left out, since no known facilitator sent it: " (cents(volume.other_units)) " USDC."
                }
            }
        }
    }
}

fn charts(volume: &Volume) -> Markup {
    let days = || {
        volume.rows.iter().filter_map(|row| match row.group {
            Group::Day(day) => Some((day, row)),
            _ => None,
        })
    };
    let money = Bars {
        scale: Scale::Cents,
        ..Bars::daily_money(days().map(|(day, row)| (day, row.money)))
    };
    let payments = days().map(|(day, row)| (day, row.payments.map(u128::from)));
    html! {
        div.columns #days {
            section.card { h2 { "USDC by day" } (money.chart()) }
            section.card {
                h2 { "Payments by day" }
                (Bars::daily("Payments", Scale::Count, payments).chart())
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
    let if_partial = |status| {
        html! {
            @if status == Completeness::Partial { span.muted { " · not fully read" } }
        }
    };
    html! {
        @match &row.group {
            Group::Day(day) => { (day.day) (if_partial(day.status)) },
            Group::Month { month, status } => { (month) (if_partial(*status)) },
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
    let rows = &volume.rows[..most_rows.min(volume.rows.len())];
    let parts = |row: &Row| row.money.figures(volume.is_row_read(row));
    let part = |place: usize| move |row: &Row| figure(parts(row)[place].map(cents));
    let name_and_bar = |row: &Row| {
        html! { (name(row)) (meter(row.payments.unwrap_or(0), volume.payments.count)) }
    };
    let share = |row: &Row| match row.units {
        Some(Units(0)) => html! { "–" },
        all => figure(own_share(parts(row)[1], all.unwrap_or_default())),
    };
    let table = HtmlTable::of(rows, title, name_and_bar)
        .number("Payments", |row| known(row.payments.map(count)))
        .number("USDC", |row| known(row.units.map(cents)))
        .number("Outside", part(0))
        .number("Own", part(1))
        .number("Own share", share)
        .number("Not judged", part(2));
    html! { (table) small { "Each bar is that row's share of all payments." } }
}
