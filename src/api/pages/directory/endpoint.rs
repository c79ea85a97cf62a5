//! One listed URL: its terms, uptime, changes and reports.

use maud::{Markup, html};

use super::{PATH, badges, feed_path, minute, ownership, price, quote};
use crate::api::extract::{Params, Visit};
use crate::api::pages::layout::{Page, PageError};
use crate::api::pages::widgets::{
    self, badge, count, counted, fact, foreign, known, sentence, tile,
};
use crate::api::pages::wording;
use crate::directory::{Listing, ListingHistory, is_masked, network_name};
use crate::util::text::parse_address;

pub async fn endpoint(Visit { app, caller }: Visit, params: Params) -> Result<Page, PageError> {
    let history = app.listing(caller, params.read_ignoring_others()?).await?;
    let listing = &history.listing;
    let body = html! {
        header {
            p.eyebrow { @if history.monitored { "Monitored endpoint" } @else { "Listed endpoint" } }
            h1 { (foreign(&listing.url)) }
        }
        (quote(listing.description.as_str()))
        div.spread {
            span.row { (badges(listing)) }
            @if is_masked(&listing.url) {
                small { "Only this server's operator can see the query's values." }
            } @else {
                form method="post" action="/" {
                    button name="q" value=(listing.url) { "Check it now" }
                }
            }
        }
        @if let (Some(why), Some(at)) = (&listing.failure, &history.uptime.last_probed_at) {
            p.notice.warn { strong { "The last try failed, on " (minute(at)) ". " } (sentence(why)) }
        }
        (tiles(&history))
        (terms(listing))
        (reports(&history))
        (changes(&history))
    };
    Ok(Page::new(PATH, &listing.url, body))
}

fn tiles(history: &ListingHistory) -> Markup {
    let (listing, uptime) = (&history.listing, &history.uptime);
    let customers = match (listing.customers, listing.verdict) {
        (Some(_), _) => "outside buyers who pay its address",
        (None, Some(_)) => "not all of their payments are read yet",
        (None, None) => "this server cannot see who pays it",
    };
    let permille = (uptime.answered * 1000).checked_div(uptime.probes);
    let share = permille.map(|share| format!("{}.{}%", share / 10, share % 10).replace(".0%", "%"));
    let tries = match &uptime.first_probed_at {
        Some(since) => {
            let (answered, asked) = (count(uptime.answered), counted(uptime.probes, "request"));
            format!("it answered {answered} of {asked} since {since:.10}")
        }
        None => "it has not been tried yet".to_owned(),
    };
    html! {
        dl.tiles {
            (tile("Customers", listing.customers.map(count), customers))
            (tile("Uptime", share, &tries))
        }
    }
}

fn terms(listing: &Listing) -> Markup {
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
                (fact("Price", known(price(listing))))
                (fact("Paid to", pay_to))
                (fact("Networks", known(networks)))
                (fact("Who says so", html! { (source) }))
            }
        }
    }
}

fn changes(history: &ListingHistory) -> Markup {
    html! {
        section.card {
            div.spread {
                h2 { "Changes" }
                @if history.monitored { a href=(feed_path(Some(&history.listing.url))) { "Feed" } }
            }
            @if history.changes.is_empty() {
                p.muted { "None has been seen." }
            } @else {
                dl.facts {
                    @for dated in &history.changes { (fact(&minute(&dated.at), html! { (dated.change.text) })) }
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
