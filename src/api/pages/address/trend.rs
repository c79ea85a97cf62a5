//! A seller's revenue and customers by day, and its customers against the period before.

use maud::{Markup, html};

use crate::api::pages::bars::{Bars, Scale};
use crate::api::pages::table::HtmlTable;
use crate::api::pages::widgets::{count, duration, known, meter, sentence, usdc};
use crate::payers::demand::Demand;
use crate::payers::demand::trend::{Takings, Trend};

/// If there is a `shorter` trend, it is the one that is compared.
pub fn render(trend: &Trend, shorter: Option<&Trend>, demand: &Demand) -> Markup {
    let was_paid = |takings: &Takings| takings.payments.is_some_and(|payments| payments > 0);
    if !was_paid(&trend.current) && !trend.previous.as_ref().is_some_and(was_paid) {
        return html! {};
    }
    let has_customers = !demand.is_funding_unread();
    let days = || trend.days.iter();
    let revenue = Bars::daily_money(days().map(|row| (row.day, row.money)));
    let customers = days().map(|row| (row.day, row.customers.map(u128::from)));
    let customers = Bars::daily("Customers", Scale::Count, customers);
    html! {
        @if !revenue.is_empty() {
            div.columns #trend {
                section.card { h2 { "Revenue by day, in USDC" } (revenue.render()) }
                @if has_customers && trend.current.customers.is_some() && !customers.is_empty() {
                    section.card { h2 { "Customers by day" } (customers.render()) }
                }
            }
        }
        @if has_customers { (comparison(shorter.unwrap_or(trend))) }
    }
}

fn comparison(trend: &Trend) -> Markup {
    let length = duration(trend.current.window.seconds);
    html! {
        section.card #comparison {
            h2 { "The last " (length) " against the " (length) " before" }
            @if let Some(lack) = trend.lack() { p.muted { (sentence(lack)) } }
            @if let Some(previous) = &trend.previous {
                div.columns { (changes(trend)) (periods(&trend.current, previous)) }
            }
        }
    }
}

fn changes(trend: &Trend) -> Markup {
    let changes = [
        (
            "New customers",
            "paid now, but not before",
            trend.new_customers,
        ),
        (
            "Returning customers",
            "paid in both periods",
            trend.returning_customers,
        ),
        (
            "Lost customers",
            "paid before, but not now",
            trend.lost_customers,
        ),
    ];
    let most = changes.iter().filter_map(|change| change.2).max();
    html! {
        ul.funnel {
            @for (name, meaning, customers) in changes {
                li {
                    div.spread {
                        span { (name) span.muted { " · " (meaning) } }
                        strong { (known(customers.map(count))) }
                    }
                    @if let Some((customers, most)) = customers.zip(most) {
                        (meter(customers, most))
                    }
                }
            }
        }
    }
}

fn periods(current: &Takings, previous: &Takings) -> Markup {
    let figures = |takings: &Takings| {
        [
            takings.customers.map(count),
            takings.payments.map(count),
            takings.units.map(usdc),
        ]
    };
    let names = ["Customers", "Payments", "USDC"].into_iter();
    let rows = Vec::from_iter(names.zip(figures(previous).into_iter().zip(figures(current))));
    let table = HtmlTable::of(&rows, "Total", |(name, _)| *name)
        .number("Before", |(_, (before, _))| known(before.clone()))
        .number("Now", |(_, (_, now))| known(now.clone()));
    html! { (table) }
}
