//! `coldread find` and `coldread events`

use anyhow::Result;

use super::flags::Flags;
use super::output::{Format, name_of, table};
use crate::app::{App, Caller, EventsInput, FindInput};
use crate::directory::alerts::{Event, Events};
use crate::directory::{Found, Listing, Outcome, State};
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

fn results(found: &Found) -> String {
    let headings = [
        ">BACKING",
        ">CUSTOMERS",
        "VERDICT",
        "PAYTO",
        ">USDC",
        "URL",
        "THE SELLER SAYS",
    ];
    let mut text = match (found.listings, found.results.is_empty()) {
        (0, _) => "Nothing is listed. Set directory.sources and run `coldread serve`.\n".to_owned(),
        (all, true) => format!("No match among {}.\n", counted(all, "listing")),
        (_, false) => table(headings, found.results.iter().map(row)),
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
        match (&list.problem, &list.read_at) {
            (Some(why), _) => {
                text += &format!("The list at {} was not read whole: {why}.\n", list.host)
            }
            (None, None) => {
                text += &format!(
                    "The list at {} has not been read to its end yet.\n",
                    list.host
                )
            }
            (None, Some(_)) => {}
        }
    }
    text
}

fn row(listing: &Listing) -> [String; 7] {
    let unknown = || "unknown".to_owned();
    let pay_to = match &listing.pay_to {
        _ if listing.pay_to_rotates => "rotates",
        None => "unknown",
        Some(_) if listing.proven => "proven",
        Some(_) if listing.proven_by_another_host => "another host's",
        Some(_) => "unproven",
    };
    let price = listing.units.filter(|_| listing.is_usdc);
    let condition = match listing.last_look.as_ref().map(|last| last.look.outcome) {
        _ if listing.not_probed.is_some() => " (not probed)",
        _ if listing.state == Some(State::Down) => " (down)",
        Some(Outcome::Failed) => " (last try failed)",
        Some(Outcome::BrokenTerms) => " (broken terms)",
        Some(Outcome::Inconclusive) => " (no clear answer)",
        Some(Outcome::Price | Outcome::NoPrice) => "",
        None => " (not tried yet)",
    };
    let operation = match (&listing.tool, listing.method.as_deref()) {
        (Some(tool), _) => format!("{} tool {tool}", listing.url),
        (None, None | Some("GET")) => listing.url.clone(),
        (None, Some(method)) => format!("{method} {}", listing.url),
    };
    [
        (listing.backing_units).map_or_else(unknown, |backing| backing.to_string()),
        (listing.customers).map_or_else(unknown, |customers| customers.to_string()),
        listing.verdict.map_or_else(unknown, name_of),
        pay_to.to_owned(),
        price.map_or_else(unknown, |price| price.to_string()),
        operation + condition,
        clean(listing.description.as_str(), DESCRIPTION_CHARS),
    ]
}

fn history(answer: &Events) -> String {
    if answer.events.is_empty() {
        return "No events. They are raised for the URLs in monitor.urls.".to_owned();
    }
    let row = |event: &Event| {
        let time = format!("{:.19}", event.at.replace('T', " "));
        [
            event.id.to_string(),
            time,
            event.url.clone(),
            match event.webhook_refused_with {
                Some(status) => format!(
                    "{} (Set aside: the webhook answered HTTP {status}.)",
                    event.change.text
                ),
                None => event.change.text.clone(),
            },
        ]
    };
    let rows = table(
        [">ID", "TIME (UTC)", "URL", "EVENT"],
        answer.events.iter().map(row),
    );
    match answer.more {
        true => rows + "There are more; use --after.",
        false => rows,
    }
}
