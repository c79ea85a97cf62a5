//! `/directory`: the search, one endpoint's page, and the pieces that show a listing.

mod endpoint;
mod hosts;
mod readme_badge;
mod search;

use maud::{Markup, html};
use url::form_urlencoded::byte_serialize;

pub use endpoint::endpoint;
pub use hosts::KnownHosts;
pub use readme_badge::readme_badge;
pub use search::search;

use super::widgets::{Tone, badge, count, foreign, usdc};
use super::wording;
use crate::directory::alerts::MonitorEvent;
use crate::directory::{EndpointStatus, Listing, LookOutcome, PayToProof, is_masked, network_name};

const PATH: &str = "/directory";

fn endpoint_path(url: &str) -> String {
    format!("{PATH}/endpoint?url={}", encoded(url))
}

/// Masked URLs can look alike, so their links also say which event is meant.
pub fn event_path(event: &MonitorEvent) -> String {
    let path = endpoint_path(&event.url);
    match is_masked(&event.url) {
        true => format!("{path}&event={}", event.id),
        false => path,
    }
}

/// Identifies a listing by its URL and tool or method, which are stable. Only a masked URL needs
/// the id.
fn listing_path(listing: &Listing) -> String {
    let path = endpoint_path(&listing.url);
    match (&listing.tool, &listing.method) {
        _ if is_masked(&listing.url) => format!("{path}&id={}", listing.id),
        (Some(tool), _) => format!("{path}&tool={}", encoded(tool)),
        (None, Some(method)) => format!("{path}&method={method}"),
        (None, None) => path,
    }
}

/// The URL, with the method or tool that distinguishes this listing from others at that URL.
fn name(listing: &Listing) -> Markup {
    let method = listing.method.as_ref().filter(|method| *method != "GET");
    html! {
        @if let (Some(method), None) = (method, &listing.tool) { code { (method) } " " }
        (foreign(&listing.url))
        @if let Some(tool) = &listing.tool { " · tool " (foreign(tool)) }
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

/// Why the endpoint may not work. `None` if it answered its last probe.
pub fn listing_condition(listing: &Listing) -> Option<(Tone, &'static str)> {
    let outcome = listing.last_look.as_ref().map(|last| last.look.outcome);
    Some(match outcome {
        _ if listing.not_probed.is_some() => (Tone::Unknown, "Not probed"),
        _ if listing.state == Some(EndpointStatus::Down) => (Tone::Bad, "Down"),
        Some(LookOutcome::Failed) => (Tone::Warn, "Last try failed"),
        Some(LookOutcome::BrokenTerms) => (Tone::Bad, "Broken terms"),
        Some(LookOutcome::Inconclusive) => (Tone::Unknown, "No clear answer"),
        Some(LookOutcome::Price | LookOutcome::NoPrice) => return None,
        None => (Tone::Unknown, "Not tried yet"),
    })
}

fn badges(listing: &Listing) -> Markup {
    html! {
        @if let Some((tone, condition)) = listing_condition(listing) { (badge(tone, condition)) }
        @if let Some((tone, verdict)) = listing.verdict.map(wording::demand) { (badge(tone, verdict)) }
        @if let Some((tone, name, _)) = ownership(listing) { (badge(tone, name)) }
    }
}

/// Whether the address is the host's own: a name for that, and what it means.
fn ownership(listing: &Listing) -> Option<(Tone, &'static str, &'static str)> {
    if listing.pay_to_rotates && listing.weakest_pay_to.is_none() {
        let why = "The endpoint names a new address each time, so its buyers cannot be counted.";
        return Some((Tone::Plain, "Address keeps changing", why));
    }
    listing.weakest_pay_to.as_ref()?;
    let (proven, unproven) = ("Address proven", "Address not proven");
    Some(match listing.proof {
        PayToProof::SignedOffer => (
            Tone::Good,
            proven,
            "The address's own key signed an offer for this endpoint.",
        ),
        PayToProof::Identity => (
            Tone::Good,
            proven,
            "The address is the wallet of an on-chain identity. That identity and this host name each other.",
        ),
        _ if listing.proven_by_another_host => (
            Tone::Warn,
            "Another host's address",
            "Another host has proven this address, and this one has not. The customers may all be that host's.",
        ),
        PayToProof::HostOnly => (
            Tone::Unknown,
            unproven,
            "The host vouches for the address, but the address has signed nothing for the host.",
        ),
        PayToProof::None => (
            Tone::Unknown,
            unproven,
            "Any host can name any address, so the customers may be someone else's.",
        ),
    })
}

/// What the figures do not cover, where a listing has several addresses.
fn payee_note(listing: &Listing) -> Markup {
    let unrated = Vec::from_iter(listing.unrated_networks.iter().map(|id| network_name(id)));
    html! {
        @if listing.payees > 1 {
            small { "A client might pay any of several addresses. These figures are the weakest one's." }
        }
        @if !unrated.is_empty() && listing.verdict.is_some() {
            small { "On " (unrated.join(", ")) " it is paid at another address, which these figures do not cover." }
        }
    }
}

/// An RFC 3339 time, shown to the minute.
fn minute(timestamp: &str) -> String {
    format!("{:.16} UTC", timestamp.replace('T', " "))
}
