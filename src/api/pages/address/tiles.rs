//! A seller's main figures.

use maud::{Markup, html};

use crate::api::pages::widgets::{count, counted, dollars, tile, usdc};
use crate::api::pages::wording;
use crate::payers::Figure;
use crate::payers::demand::Demand;

pub fn render(demand: &Demand) -> Markup {
    let (figures, paid) = (&demand.figures, demand.figures.payments);
    let measure = |name, figure: Figure<String>, note: &str, if_unknown: &str| match figure {
        Figure::Known(shown) => tile(name, Some(shown), note),
        Figure::AtLeast(shown) => tile(name, Some(shown), "in the part that was read"),
        Figure::Unknown => tile(name, None, if_unknown),
    };
    let none_found = match paid {
        Some(_) => "none in the part that was read",
        None => "too much to count",
    };
    let why_withheld = match figures.buyers {
        Some(_) => "until payers and funders are read",
        None => "too much to count",
    };
    let people = |name, number: Option<u64>, note| {
        let number = number.filter(|_| !demand.is_funding_unread());
        let why = if number.is_some() {
            none_found
        } else {
            why_withheld
        };
        measure(name, demand.window.figure(number).map(count), note, why)
    };
    let payments = demand.window.figure(paid.map(|paid| paid.count));
    let value = payments.map(|_| usdc(paid.map(|paid| paid.units).unwrap_or_default()));
    let buyers = format!(
        "from {}",
        counted(paid.map_or(0, |paid| paid.buyers), "buyer")
    );
    let backing_note = match demand.backing() {
        Some(_) => "matched at reference sellers",
        None => why_withheld,
    };
    html! {
        dl.tiles {
            (measure("Payments", payments.map(count), &buyers, none_found))
            (measure("USDC", value, "in those payments", none_found))
            (people("Customers", figures.customers, "with no link found"))
            @if demand.support.is_some() {
                (people("Seen customers", demand.seen_customers(), "funded from an exchange or the like"))
            }
            @if demand.window.can_show_a_return() {
                (people("Returning", figures.returning_customers, "after more than a day"))
            } @else {
                (tile("Returning", None, "in a window of a day or less"))
            }
            @if demand.support.is_some() { (tile("Backing", demand.backing().map(dollars), backing_note)) }
        }
        @if demand.support.is_some() { small { (wording::BACKING) } }
    }
}
