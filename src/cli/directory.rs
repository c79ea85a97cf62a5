//! `coldread find` and `coldread events`

use anyhow::Result;

use super::flags::Flags;
use super::output::{Format, TextTable, name_of, or_unknown};
use crate::api::listing_condition;
use crate::app::{App, Caller, EventsInput, FindInput};
use crate::directory::alerts::{MonitorEvent, MonitorEvents};
use crate::directory::{Listing, SearchResults};
use crate::util::text::clean;
use crate::util::words::{count, counted};

const DESCRIPTION_CHARS: usize = 60;

#[derive(clap::Args)]
pub struct FindArgs {
    /// What to look for; the same as --q
    #[arg(conflicts_with = "q")]
    words: Vec<String>,
    #[command(flatten)]
    flags: Flags<FindInput>,
}

pub async fn find(args: FindArgs, app: &App, format: Format) -> Result<()> {
    let flags = match args.words.is_empty() {
        true => args.flags,
        false => args.flags.with("q", args.words.join(" ")),
    };
    format.print(&app.find(Caller::OPERATOR, flags.read()?).await?, results)
}

pub async fn events(input: Flags<EventsInput>, app: &App, format: Format) -> Result<()> {
    format.print(&app.events(Caller::OPERATOR, input.read()?).await?, history)
}

fn results(found: &SearchResults) -> String {
    let mut text = match (found.listings, found.results.is_empty()) {
        (0, _) => "Nothing is listed. Set directory.sources and run `coldread serve`.\n".to_owned(),
        (all, true) => format!("No match among {}.\n", counted(all, "listing")),
        (_, false) => table(&found.results),
    };
    if found.more {
        text += &format!(
            "{} match; use --offset or --limit for more.\n",
            count(found.matches)
        );
    }
    if found.left_out_without_price > 0 {
        let left_out = counted(found.left_out_without_price, "listing");
        text += &format!("--max-price left out {left_out} with no known price in USDC.\n");
    }
    for list in &found.sources {
        let trouble = match (&list.problem, &list.read_at) {
            (Some(why), _) => format!("was not read whole: {why}"),
            (None, None) => "has not been read to its end yet".to_owned(),
            (None, Some(_)) => continue,
        };
        text += &format!("The list at {} {trouble}.\n", list.host);
    }
    text
}

fn table(listings: &[Listing]) -> String {
    let description = |row: &Listing| clean(row.description.as_str(), DESCRIPTION_CHARS);
    TextTable::of(listings)
        .number("BACKING", |row| or_unknown(row.backing_units))
        .number("CUSTOMERS", |row| or_unknown(row.customers))
        .text("VERDICT", |row| or_unknown(row.verdict.map(name_of)))
        .text("PAYTO", ownership)
        .number("USDC", |row| or_unknown(row.units.filter(|_| row.is_usdc)))
        .text("URL", endpoint)
        .text("THE SELLER SAYS", description)
        .render()
}

fn ownership(listing: &Listing) -> &'static str {
    match &listing.pay_to {
        _ if listing.pay_to_rotates => "rotates",
        None => "unknown",
        Some(_) if listing.proven => "proven",
        Some(_) if listing.proven_by_another_host => "another host's",
        Some(_) => "unproven",
    }
}

fn endpoint(listing: &Listing) -> String {
    let operation = match (&listing.tool, listing.method.as_deref()) {
        (Some(tool), _) => format!("{} tool {tool}", listing.url),
        (None, None | Some("GET")) => listing.url.clone(),
        (None, Some(method)) => format!("{method} {}", listing.url),
    };
    match listing_condition(listing) {
        Some((_, condition)) => format!("{operation} ({})", condition.to_lowercase()),
        None => operation,
    }
}

fn history(answer: &MonitorEvents) -> String {
    if answer.events.is_empty() {
        return "No events. They are raised for the URLs in monitor.urls.".to_owned();
    }
    let what = |event: &MonitorEvent| match (&event.change.text, event.webhook_refused_with) {
        (text, Some(status)) => format!("{text} (Set aside: the webhook answered HTTP {status}.)"),
        (text, None) => text.clone(),
    };
    let rows = TextTable::of(&answer.events)
        .number("ID", |event| event.id)
        .text("TIME (UTC)", |event| {
            format!("{:.19}", event.at.replace('T', " "))
        })
        .text("URL", |event| &event.url)
        .text("EVENT", what)
        .render();
    match answer.more {
        true => rows + "There are more; use --after.",
        false => rows,
    }
}
