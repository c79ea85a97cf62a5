//! The directory's search, and the events of monitored URLs.

use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use maud::{Markup, PreEscaped, html};
use utoipa_axum::routes;

use super::Routes;
use crate::api::error::ApiError;
use crate::api::extract::{Params, Visit};
use crate::api::pages::{event_path, feed_path};
use crate::app::{EventsInput, FindInput, ListingInput};
use crate::directory::alerts::{Event, Events};
use crate::directory::{Found, ListingHistory};
use crate::util::json::name_of;

const FEED_ENTRIES: usize = 100;
/// The time of a feed that has no entry, so that it stays the same until it has one.
const NEVER: &str = "1970-01-01T00:00:00Z";

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(find))
        .routes(routes!(listing))
        .routes(routes!(events))
        .routes(routes!(feed))
}

/// Listed endpoints, ranked by the backing and then the customers of their payTo.
#[utoipa::path(
    get,
    path = "/v1/directory",
    params(FindInput),
    responses(
        (status = 200, description = "One page of results", body = Found),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
async fn find(Visit { app, caller }: Visit, params: Params) -> Result<Json<Found>, ApiError> {
    Ok(Json(app.find(caller, params.read()?).await?))
}

/// One listed URL, with its uptime, changes and reports.
#[utoipa::path(
    get,
    path = "/v1/directory/endpoint",
    params(ListingInput),
    responses(
        (status = 200, description = "What is known of it", body = ListingHistory),
        (status = "default", description = "400, 404, 429 or 503", body = ApiError)
    )
)]
async fn listing(
    Visit { app, caller }: Visit,
    params: Params,
) -> Result<Json<ListingHistory>, ApiError> {
    Ok(Json(app.listing(caller, params.read()?).await?))
}

/// The outages and changes of monitored URLs.
#[utoipa::path(
    get,
    path = "/v1/events",
    params(EventsInput),
    responses(
        (status = 200, description = "The events, oldest first", body = Events),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
async fn events(Visit { app, caller }: Visit, params: Params) -> Result<Json<Events>, ApiError> {
    Ok(Json(app.events(caller, params.read()?).await?))
}

/// The same events as an Atom feed, the newest 100 by default.
#[utoipa::path(
    get,
    path = "/v1/events.atom",
    params(EventsInput),
    responses(
        (status = 200, description = "The feed", body = String, content_type = "application/atom+xml"),
        (status = "default", description = "400, 429 or 503", body = ApiError)
    )
)]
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

fn entry(event: &Event, base_url: &str) -> Markup {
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
