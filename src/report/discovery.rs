//! The host's `/.well-known/x402`, and the addresses that it lists.

use std::collections::HashSet;

use alloy::primitives::Address;
use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::endpoint::Probe;
use crate::net::{Request, Response, Session, site_file};
use crate::util::json;
use crate::x402::Entry;
use crate::x402::network::{USDC, evm_address};

pub const PATH: &str = "/.well-known/x402";
const MAX_BYTES: usize = 256 * 1024;
const SHOWN_ADDRESSES: usize = 20;
const ADDRESS_CHARS: usize = 42;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DiscoveryStatus {
    Read,
    Absent,
    Unreadable,
    /// There were no terms to compare it with.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PayToListing {
    Match,
    Mismatch,
    NoAddress,
}

pub struct Discovery {
    pub probe: Probe,
    pub status: DiscoveryStatus,
    /// Null unless the file is JSON.
    pub json: Value,
    /// Empty unless the file was read.
    pub text: String,
    addresses: Vec<Address>,
}

impl Discovery {
    pub async fn fetch(session: &Session<'_>, checked_url: &Url) -> Self {
        let request = Request::file(site_file(checked_url, PATH), MAX_BYTES);
        let probe = Probe::send(session, request).await;
        let body = probe.response().and_then(|response| response.file().ok());
        let json = body.and_then(json::lenient);
        let is_home_page = json.is_none() && probe.response().is_some_and(Response::is_html);
        let body = body.filter(|_| !is_home_page);
        let text = body.map(|body| String::from_utf8_lossy(body).into_owned());
        let status = match probe.response() {
            _ if text.is_some() => DiscoveryStatus::Read,
            Some(response) if response.is_absent() => DiscoveryStatus::Absent,
            _ => DiscoveryStatus::Unreadable,
        };
        let text = text.unwrap_or_default();
        let mut addresses = json
            .as_ref()
            .map_or_else(|| addresses_in_text(&text), addresses_in_json);
        let mut seen = HashSet::new();
        addresses.retain(|address| seen.insert(*address));
        Self {
            probe,
            status,
            json: json.unwrap_or_default(),
            text,
            addresses,
        }
    }

    /// The listed addresses that are not tokens.
    pub fn pay_tos(&self, entries: &[Entry]) -> Vec<Address> {
        let assets = entries
            .iter()
            .map(Entry::asset)
            .chain(USDC.iter().map(|token| token.address));
        let assets: HashSet<Address> = assets.filter_map(evm_address).collect();
        self.addresses
            .iter()
            .filter(|address| !assets.contains(*address))
            .copied()
            .collect()
    }

    /// The first of those, as a report records them.
    pub fn shown_pay_tos(&self, entries: &[Entry]) -> Vec<String> {
        let shown = self.pay_tos(entries).into_iter().take(SHOWN_ADDRESSES);
        shown.map(|address| format!("{address:#x}")).collect()
    }

    /// Whether the file names every live payTo; `None` if it was not read.
    pub fn listing(&self, entries: &[Entry]) -> Option<PayToListing> {
        if self.status != DiscoveryStatus::Read || entries.is_empty() {
            return None;
        }
        let is_listed = |entry: &Entry| match entry.evm_pay_to() {
            Some(address) => self.addresses.contains(&address),
            None => !entry.pay_to().is_empty() && self.text.contains(entry.pay_to()),
        };
        Some(if entries.iter().all(is_listed) {
            PayToListing::Match
        } else if self.pay_tos(entries).is_empty() {
            PayToListing::NoAddress
        } else {
            PayToListing::Mismatch
        })
    }
}

fn addresses_in_json(value: &Value) -> Vec<Address> {
    match value {
        Value::String(text) => evm_address(text.trim()).into_iter().collect(),
        Value::Array(items) => items.iter().flat_map(addresses_in_json).collect(),
        Value::Object(object) => object.values().flat_map(addresses_in_json).collect(),
        _ => Vec::new(),
    }
}

/// Addresses that stand alone: not part of a longer word, nor of a link.
fn addresses_in_text(text: &str) -> Vec<Address> {
    let standing_alone = |(start, _): (usize, &str)| {
        let address = evm_address(text.get(start..start + ADDRESS_CHARS)?)?;
        let joined_before =
            text[..start].ends_with(|c: char| c.is_alphanumeric() || "=&/?#.".contains(c));
        let joined_after = text[start + ADDRESS_CHARS..].starts_with(char::is_alphanumeric);
        (!joined_before && !joined_after).then_some(address)
    };
    text.match_indices("0x")
        .filter_map(standing_alone)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_that_stand_alone_are_found_in_text() {
        let [a, b, c] = [1, 2, 3].map(Address::repeat_byte);
        let text = format!("pay {a}. See https://scan.example/address/{b} or {c}ff é0x");
        assert_eq!(addresses_in_text(&text), [a]);
    }
}
