//! One listed URL: its terms, uptime, changes and reports.

use maud::{Markup, html};

use super::{
    PATH, badges, feed_path, minute, name, ownership, payee_note, price, quote, readme_badge,
};
use crate::api::extract::{Params, Visit};
use crate::api::pages::layout::{Page, PageError};
use crate::api::pages::widgets::{
    self, badge, count, counted, dollars, duration, fact, foreign, known, sentence, tile,
};
use crate::api::pages::wording;
use crate::app::{ErrorKind, ListingInput};
use crate::directory::{DatedChange, Listing, ListingHistory, is_masked, network_name};
use crate::util::text::parse_address;

pub async fn endpoint(Visit { app, caller }: Visit, params: Params) -> Result<Page, PageError> {
    let input: ListingInput = params.read_ignoring_others()?;
    match app.listing(caller, input.clone()).await {
        Ok(history) => Ok(listed(&history, &app.config.api.base_url())),
        // A feed's entry links here, and stays in readers after its URL has left the directory.
        Err(error) if error.kind == ErrorKind::NotFound => {
            match &app.past_changes(caller, input.clone()).await?[..] {
                [] => Err(error.into()),
                past => Ok(formerly_monitored(&input.url, past)),
            }
        }
        Err(error) => Err(error.into()),
    }
}

fn formerly_monitored(url: &str, past: &[DatedChange]) -> Page {
    let body = html! {
        header {
            p.eyebrow { "No longer monitored" }
            h1 { (foreign(url)) }
        }
        p.lead {
            "This server no longer monitors this endpoint. These are the changes that it saw while "
            "it did, so they do not say whether it works now."
        }
        (check_button(url))
        (changes(past, None))
    };
    Page::new(PATH, url, body)
}

fn check_button(url: &str) -> Markup {
    html! {
        @if is_masked(url) {
            small { "Only this server's operator can see the query's values." }
        } @else {
            form method="post" action="/" {
                button name="q" value=(url) { "Check it now" }
            }
        }
    }
}

fn listed(history: &ListingHistory, base_url: &str) -> Page {
    let listing = &history.listing;
    let rated = listing.verdict.and(listing.weakest_pay_to.as_deref());
    let body = html! {
        header {
            p.eyebrow { @if history.monitored { "Monitored endpoint" } @else { "Listed endpoint" } }
            h1 { (name(listing)) }
        }
        (quote(listing.description.as_str()))
        div.spread {
            span.row { (badges(listing)) }
            (check_button(&listing.url))
        }
        (last_look(listing))
        (tiles(history))
        (terms(history))
        (reports(history))
        (changes(&history.changes, history.monitored.then_some(&listing.url)))
        @if let Some(address) = rated.and_then(|text| parse_address(text).ok()) {
            section.card {
                h2 { "Is this yours? A badge for your README" }
                (readme_badge(address, base_url))
            }
        }
    };
    Page::new(PATH, &listing.url, body)
}

fn last_look(listing: &Listing) -> Markup {
    html! {
        @match (&listing.not_probed, &listing.last_look) {
            (Some(why), _) => p.notice.plain { strong { "Not probed. " } (sentence(why)) },
            (None, Some(last)) if last.look.is_failure() => p.notice.warn {
                strong { "The last try failed, on " (minute(&last.at)) ". " } (sentence(&last.look.text))
            },
            (None, Some(last)) => p.muted {
                "Last tried on " (minute(&last.at)) ". " (sentence(&last.look.text))
            },
            (None, None) => {},
        }
    }
}

fn tiles(history: &ListingHistory) -> Markup {
    let (listing, uptime) = (&history.listing, &history.uptime);
    let period = match (listing.window_seconds, &listing.verdict_at) {
        (Some(seconds), Some(end)) => format!(" in the {} to {}", duration(seconds), minute(end)),
        _ => String::new(),
    };
    let customers = match (listing.customers, listing.verdict) {
        (Some(_), _) => format!("with no link found, who paid its address{period}"),
        (None, Some(_)) => "not all of their payments are read yet".to_owned(),
        (None, None) => "this server cannot see who pays it".to_owned(),
    };
    let permille = (uptime.answered * 1000).checked_div(uptime.probes);
    let share = permille.map(|share| format!("{}.{}%", share / 10, share % 10).replace(".0%", "%"));
    let tries = match &uptime.first_probed_at {
        Some(since) => {
            let (answered, asked) = (count(uptime.answered), counted(uptime.probes, "request"));
            format!("it answered {answered} of {asked} since {since:.10}")
        }
        None if listing.not_probed.is_some() => "it is not probed".to_owned(),
        None if listing.last_look.is_some() => {
            "only probes count, and one has not been tried yet".to_owned()
        }
        None => "it has not been tried yet".to_owned(),
    };
    html! {
        dl.tiles {
            (tile("Customers", listing.customers.map(count), &customers))
            (tile("Backing", listing.backing_units.map(dollars), "matched at reference sellers"))
            (tile("Uptime", share, &tries))
        }
        small { (wording::BACKING) }
    }
}

fn terms(history: &ListingHistory) -> Markup {
    let (listing, others) = (&history.listing, &history.same_address);
    let networks = listing.networks.iter().map(|id| network_name(id));
    let networks = Some(Vec::from_iter(networks).join(", ")).filter(|names| !names.is_empty());
    let pay_to = html! {
        @match listing.pay_to.as_deref().map(|text| (parse_address(text), text)) {
            Some((Ok(address), _)) if listing.verdict.is_some() => (widgets::address(address)),
            Some((_, text)) => (foreign(text)),
            None if listing.pay_to_rotates => {},
            None => (known(None)),
        }
        @if let Some((.., meaning)) = ownership(listing) { small { (meaning) } }
        (payee_note(listing))
    };
    let sharers = html! {
        @if others.listings == 0 { "No other listing names this address." } @else {
            a href={ (PATH) "?q=" (listing.weakest_pay_to.as_deref().unwrap_or_default()) } {
                (counted(others.listings, "other listing"))
            }
            @if others.other_hosts > 0 { ", including those of " (counted(others.other_hosts, "other host")) }
            small { "Customers are counted by address, so they may have bought any of these." }
        }
    };
    let source = match (&listing.terms_seen_at, &listing.network) {
        (Some(at), _) => format!("The endpoint itself, on {}", minute(at)),
        (None, Some(_)) => "A listing. The endpoint has not confirmed it.".to_owned(),
        (None, None) => "Nobody has named its terms yet.".to_owned(),
    };
    html! {
        section.card {
            h2 { "How it is paid" }
            dl.facts {
                (fact(if listing.failure.is_some() { "Last known price" } else { "Price" }, known(price(listing))))
                (fact("Paid to", pay_to))
                @if listing.weakest_pay_to.is_some() { (fact("Shared with", sharers)) }
                (fact("Networks", known(networks)))
                (fact("Who says so", html! { (source) }))
            }
        }
    }
}

/// `feed_of` is the URL whose feed to offer.
fn changes(changes: &[DatedChange], feed_of: Option<&str>) -> Markup {
    html! {
        section.card {
            div.spread {
                h2 { "Changes" }
                @if feed_of.is_some() { a href=(feed_path(feed_of)) { "Feed" } }
            }
            @if changes.is_empty() {
                p.muted { "None has been seen." }
            } @else {
                dl.facts {
                    @for dated in changes { (fact(&minute(&dated.at), html! { (dated.change.text) })) }
                }
            }
        }
    }
}

fn reports(history: &ListingHistory) -> Markup {
    html! {
        section.card {
            h2 { "Signed reports" }
            @if history.reports.is_empty() {
                p.muted { "None yet. A check makes one, and pays nothing." }
            }
            @for report in &history.reports {
                @let (tone, overall) = wording::overall(report.overall);
                p.spread {
                    a href={ "/report/" (report.digest) } { "Report of " (minute(&report.checked_at)) }
                    (badge(tone, overall))
                }
            }
        }
    }
}
