//! The directory's search, and the events of monitored URLs.

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use maud::{Markup, PreEscaped, html};

use super::route::Route;
use crate::api::error::ApiError;
use crate::api::extract::{Params, Visit};
use crate::api::pages::{event_path, feed_path};
use crate::app::EventsInput;
use crate::directory::alerts::MonitorEvent;
use crate::util::json::name_of;

const FEED_ENTRIES: usize = 100;
/// The `updated` time of an empty feed. It is fixed, so that the feed's ETag does not change.
const NEVER: &str = "1970-01-01T00:00:00Z";

pub fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/directory", "find")
            .summary(
                "Listed endpoints, ranked by the backing and then the customers of their payTo.",
            )
            .success("One page of results")
            .errors("400, 429 or 503")
            .on_query(async |app, caller, input| app.find(caller, input).await),
        Route::get("/v1/directory/endpoint", "listing")
            .summary("One listed URL, with its uptime, changes and reports.")
            .success("What is known of it")
            .errors("400, 404, 429 or 503")
            .on_query(async |app, caller, input| app.listing(caller, input).await),
        Route::get("/v1/events", "events")
            .summary("The outages and changes of monitored URLs.")
            .success("The events, oldest first")
            .errors("400, 429 or 503")
            .on_query(async |app, caller, input| app.events(caller, input).await),
        Route::get("/v1/events.atom", "feed")
            .summary("The same events as an Atom feed, the newest 100 by default.")
            .query::<EventsInput>()
            .success("The feed")
            .returns_text("application/atom+xml")
            .errors("400, 429 or 503")
            .handler(feed),
    ]
}

async fn feed(Visit { app, caller }: Visit, params: Params) -> Result<Response, ApiError> {
    let mut input: EventsInput = params.read()?;
    input.limit.get_or_insert(FEED_ENTRIES);
    let base_url = app.config.api.base_url();
    let own_url = format!("{base_url}{}", feed_path(input.url.as_deref()));
    let events = app.events(caller, input).await?.events;
    let feed = html! {
        (PreEscaped(r#"<?xml version="1.0" encoding="utf-8"?>"#))
        feed xmlns="http://www.w3.org/2005/Atom" {
            id { (own_url) }
            title { "coldread: changes of monitored endpoints" }
            updated { (events.last().map_or(NEVER, |event| &event.at)) }
            author { name { "coldread" } }
            link rel="self" href=(own_url) {}
            @for event in events.iter().rev() { (entry(event, &base_url)) }
        }
    };
    let atom = [(CONTENT_TYPE, "application/atom+xml; charset=utf-8")];
    Ok((atom, feed.into_string()).into_response())
}

fn entry(event: &MonitorEvent, base_url: &str) -> Markup {
    html! {
        entry {
            id { "urn:uuid:" (event.uuid) }
            title { (event.url) ": " (event.change.text) }
            updated { (event.at) }
            category term=(name_of(event.change.kind)) {}
            link href={ (base_url) (event_path(event)) } {}
            content type="text" { (event.change.text) }
        }
    }
}
