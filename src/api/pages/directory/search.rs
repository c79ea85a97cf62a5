//! The search form and its results.

use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use super::{PATH, badges, feed_path, listing_path, minute, name, payee_note, price, quote};
use crate::api::error::ApiError;
use crate::api::extract::{InQuery, Visit};
use crate::api::pages::layout::{Page, PageError};
use crate::api::pages::paging::{Paging, with_query};
use crate::api::pages::widgets::{count, counted, dollars, sentence};
use crate::api::pages::wording;
use crate::app::{App, Caller};
use crate::directory::{
    LEADING_PER_HOST, LEADING_PER_PAY_TO, ListState, Listing, ResultGroup, SearchResults,
};
use crate::util::input;
use crate::util::text::clean;

const TITLE: &str = "Find a seller with real customers";
const PAGE_ROWS: u64 = 20;
const DESCRIPTION_CHARS: usize = 240;
const NETWORKS: [(&str, &str); 4] = [
    ("base", "Base"),
    ("solana", "Solana"),
    ("polygon", "Polygon"),
    ("base-sepolia", "Base test network"),
];
/// The form's names for the fields that an error may start with.
const LABELS: [(&str, &str); 3] = [
    ("q", "Words"),
    ("max_price", "Top price"),
    ("min_customers", "Fewest customers"),
];

/// Unknown keys are ignored, since shared links often gain tracking parameters.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SearchForm {
    q: String,
    max_price: String,
    network: String,
    min_customers: String,
    verdict: String,
    page: String,
}

/// A refusal keeps what was typed.
pub async fn search(
    Visit { app, caller }: Visit,
    search: InQuery<SearchForm>,
) -> Result<Response, PageError> {
    let search = search?.0;
    let page = |answer: Markup| {
        let body = html! {
            h1 { (TITLE) }
            p.lead {
                "Paid x402 endpoints, with what is known of who pays their addresses. "
                (wording::BACKING) " Wallets that a seller funded, and scanners, are not counted."
            }
            (search.form())
            (answer)
        };
        Page::new(PATH, "Find a seller", body)
    };
    Ok(match search.run(&app, caller).await {
        Ok((found, paging)) => {
            let has_feed = !app.config.monitor.urls.is_empty();
            page(results(&found, &search, paging, has_feed)).into_response()
        }
        Err(error) => {
            let error = PageError(in_form_words(error));
            error.respond_with(page(error.notice()))
        }
    })
}

fn in_form_words(mut error: ApiError) -> ApiError {
    if error.detail.starts_with("offset:") {
        error.detail = "the list cannot be paged that far; narrow the search".into();
    }
    if let Some((field, problem)) = error.detail.split_once(':')
        && let Some((_, label)) = LABELS.iter().find(|(name, _)| *name == field)
    {
        error.detail = format!("{label}:{problem}");
    }
    error
}

impl SearchForm {
    fn fields(&self) -> [(&'static str, &str); 5] {
        [
            ("q", &self.q),
            ("max_price", &self.max_price),
            ("network", &self.network),
            ("min_customers", &self.min_customers),
            ("verdict", &self.verdict),
        ]
    }

    async fn run(&self, app: &App, caller: Caller) -> Result<(SearchResults, Paging), ApiError> {
        let paging = Paging::read(&self.page, PAGE_ROWS)?;
        let mut input = json!({ "limit": paging.rows, "offset": paging.rows_before() });
        for (name, value) in self.fields() {
            input[name] = value.into();
        }
        Ok((app.find(caller, input::read(input)?).await?, paging))
    }

    fn link(&self, page: u64) -> String {
        let page = page.to_string();
        with_query(PATH, self.fields().into_iter().chain([("page", &*page)]))
    }

    fn form(&self) -> Markup {
        let verdicts = wording::verdict_filters();
        let networks = NETWORKS.map(|(value, name)| (value.to_owned(), name));
        let is_filtered = self.fields()[1..]
            .iter()
            .any(|(_, value)| !value.is_empty());
        html! {
            form.card method="get" action=(PATH) role="search" {
                label for="q" { "What do you need?" }
                div.row {
                    input #q type="search" name="q" value=(self.q) maxlength="500"
                        placeholder="Words, a host or an address";
                    button { "Search" }
                }
                details open[is_filtered] {
                    summary { "Filters" }
                    div.filters {
                        label {
                            "Top price, USDC"
                            input name="max_price" value=(self.max_price) inputmode="decimal";
                        }
                        label {
                            "Fewest customers"
                            input name="min_customers" value=(self.min_customers) inputmode="numeric";
                        }
                        label { "Network" (choice("network", &self.network, &networks)) }
                        label { "Verdict" (choice("verdict", &self.verdict, &verdicts)) }
                    }
                }
            }
        }
    }
}

/// A `select` element. It keeps a value from the URL even if that is not one of the options.
fn choice(field: &str, chosen: &str, options: &[(String, &str)]) -> Markup {
    let is_offered = chosen.is_empty() || options.iter().any(|(value, _)| value == chosen);
    html! {
        select name=(field) {
            option value="" { "Any" }
            @for (value, name) in options { option value=(value) selected[value == chosen] { (name) } }
            @if !is_offered { option selected { (chosen) } }
        }
    }
}

fn results(found: &SearchResults, search: &SearchForm, paging: Paging, has_feed: bool) -> Markup {
    let shown = found.results.len();
    let after = found
        .matches
        .saturating_sub(paging.rows_before() + shown as u64);
    html! {
        @for list in &found.sources { (shortfall(list)) }
        section.card aria-label="Results" {
            @if found.listings == 0 {
                p {
                    "Nothing is listed here yet. An endpoint is added when someone "
                    a href="/" { "checks it" } ", or when the operator adds a public list."
                }
            } @else if found.matches == 0 {
                p { "No endpoint matches. Try fewer words, or fewer filters." }
            } @else {
                p { strong { (counted(found.matches, "endpoint")) " found." } }
            }
            @if found.left_out_without_price > 0 {
                p.muted {
                    "The top price left out " (count(found.left_out_without_price))
                    " more, for having no known price in USDC."
                }
            }
            @for group in found.results.chunk_by(|left, right| left.group == right.group) {
                (group_heading(group))
                ol.results { @for listing in group { (result(listing)) } }
            }
            (paging.links(shown, after, |page| search.link(page)))
        }
        small {
            (counted(found.listings, "endpoint")) " in all. A rank is no endorsement, and each "
            "description is the seller's own. An address is proven if its key has vouched for the "
            "host; otherwise the customers may be someone else's."
            @if has_feed { " " a href=(feed_path(None)) { "Follow changes in a feed reader." } }
        }
    }
}

/// Explains how a group of results is ordered, since the ranking starts again in each group.
fn group_heading(listings: &[Listing]) -> Markup {
    let is_judged =
        |listing: &Listing| listing.customers.is_some() || listing.backing_units.is_some();
    let order = match listings.iter().any(is_judged) {
        true => "Ranked by the backing of their address, and then by its customers.",
        false => "Their customers are not known yet, so this order is no ranking.",
    };
    html! {
        @match listings[0].group {
            Some(ResultGroup::Leading) | None => p.muted {
                (order) " So that no seller fills the page, each host shows up to "
                (LEADING_PER_HOST) " endpoints here and each address up to " (LEADING_PER_PAY_TO)
                ". Their others follow, and those that failed their last try come last."
            },
            Some(ResultGroup::Further) => p.notice.plain {
                strong { "More from the same sellers. " }
                "Each host and address has had its turn, so the ranking starts again from the top."
            },
            Some(ResultGroup::Failing) => p.notice.warn {
                strong { "These failed their last try. " }
                "They come after all working endpoints, however many customers they have."
            },
        }
    }
}

fn shortfall(list: &ListState) -> Markup {
    html! {
        @match (&list.problem, &list.read_at) {
            (Some(why), Some(at)) => p.notice.warn {
                strong { "Some endpoints may be missing. " }
                "The list at " (list.host) " was not read whole on " (minute(at)) ". " (sentence(why))
            },
            (_, None) => p.notice.plain { "The list at " (list.host) " is still being read." },
            (None, Some(_)) => {},
        }
    }
}

fn result(listing: &Listing) -> Markup {
    let customers = listing.customers.map(|number| counted(number, "customer"));
    html! {
        li {
            h2 { a href=(listing_path(listing)) { (name(listing)) } }
            (quote(&clean(listing.description.as_str(), DESCRIPTION_CHARS)))
            div.spread {
                span.row {
                    @match customers {
                        Some(customers) => strong { (customers) },
                        None => span.muted { "Customers unknown" },
                    }
                    @if let Some(backing) = listing.backing_units.filter(|backing| backing.0 > 0) {
                        span { (dollars(backing)) " of backing" }
                    }
                    (badges(listing))
                }
                span { (price(listing).unwrap_or("Price unknown".into())) }
            }
            (payee_note(listing))
        }
    }
}
