//! `/directory`: the search, one endpoint's page, and the pieces that show a listing.

mod endpoint;
mod hosts;
mod search;

use maud::{Markup, html};
use url::form_urlencoded::byte_serialize;

pub use endpoint::endpoint;
pub use hosts::Hosts;
pub use search::search;

use super::widgets::{Tone, badge, count, usdc};
use super::wording;
use crate::directory::{Listing, Proof, State, is_masked, network_name};

const PATH: &str = "/directory";

pub fn endpoint_path(url: &str) -> String {
    format!("{PATH}/endpoint?url={}", encoded(url))
}

/// Masked URLs can look alike, so their links also carry the listing's id.
fn listing_path(listing: &Listing) -> String {
    let path = endpoint_path(&listing.url);
    match is_masked(&listing.url) {
        true => format!("{path}&id={}", listing.id),
        false => path,
    }
}

pub fn feed_path(url: Option<&str>) -> String {
    let query = url.map(|url| format!("?url={}", encoded(url)));
    format!("/v1/events.atom{}", query.unwrap_or_default())
}

fn encoded(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}

/// The seller's own words.
fn quote(text: &str) -> Markup {
    html! { @if !text.is_empty() { p.quote { bdi { (text) } } } }
}

fn price(listing: &Listing) -> Option<String> {
    let network = network_name(listing.network.as_ref()?);
    Some(match listing.units {
        Some(units) if listing.is_usdc => format!("{} USDC on {network}", usdc(units)),
        Some(units) => format!("{} units of another token on {network}", count(units.0)),
        None => format!("Price unknown, on {network}"),
    })
}

fn badges(listing: &Listing) -> Markup {
    html! {
        @match (listing.state, &listing.failure) {
            (Some(State::Down), _) => (badge(Tone::Bad, "Down")),
            (_, Some(_)) => (badge(Tone::Warn, "Last try failed")),
            (None, None) => (badge(Tone::Unknown, "Not tried yet")),
            (Some(State::Up), None) => {},
        }
        @if let Some((tone, verdict)) = listing.verdict.map(wording::demand) { (badge(tone, verdict)) }
        @if let Some((tone, name, _)) = ownership(listing) { (badge(tone, name)) }
    }
}

/// Whether the address is the host's own: a name for that, and what it means.
fn ownership(listing: &Listing) -> Option<(Tone, &'static str, &'static str)> {
    if listing.pay_to_rotates {
        let why = "The endpoint names a new address each time, so its buyers cannot be counted.";
        return Some((Tone::Plain, "Address keeps changing", why));
    }
    listing.pay_to.as_ref()?;
    let (proven, unproven) = ("Address proven", "Address not proven");
    Some(match listing.proof {
        Proof::SignedOffer => (
            Tone::Good,
            proven,
            "The address's own key signed an offer for this endpoint.",
        ),
        Proof::Identity => (
            Tone::Good,
            proven,
            "The address is the wallet of an on-chain identity. That identity and this host name each other.",
        ),
        _ if listing.proven_by_another_host => (
            Tone::Warn,
            "Another host's address",
            "Another host has proven this address, and this one has not. The customers may all be that host's.",
        ),
        Proof::HostOnly => (
            Tone::Unknown,
            unproven,
            "The host vouches for the address, but the address has signed nothing for the host.",
        ),
        Proof::None => (
            Tone::Unknown,
            unproven,
            "Any host can name any address, so the customers may be someone else's.",
        ),
    })
}

/// A time of the API, to the minute.
fn minute(timestamp: &str) -> String {
    format!("{:.16} UTC", timestamp.replace('T', " "))
}
