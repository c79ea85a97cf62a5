//! What someone pasted into the start page's field.

use alloy::primitives::{Address, B256};
use url::Url;

use crate::net::{host_of, is_within};
use crate::report::ReportLink;
use crate::util::text::{clean, parse_address, with_scheme};

/// Sites whose links are about an address. Any other site may be a seller with such a path.
const EXPLORERS: [&str; 12] = [
    "basescan.org",
    "etherscan.io",
    "blockscout.com",
    "x402scan.com",
    "routescan.io",
    "oklink.com",
    "blockchair.com",
    "debank.com",
    "zapper.xyz",
    "app.zerion.io",
    "intel.arkm.com",
    "app.safe.global",
];
const OPENING: &[char] = &['"', '\'', '`', '“', '‘', '„', '«', '<', '(', '[', ' '];
const CLOSING: &[char] = &['"', '\'', '`', '”', '’', '“', '»', '>', ')', ']', ' '];
const PUNCTUATION: &[char] = &['.', ',', ';', ' '];

#[derive(Debug, PartialEq)]
pub enum Pasted {
    Address(Address),
    Report(ReportLink),
    Endpoint(String),
}

impl Pasted {
    /// `own_host` is the name under which this server was reached.
    pub fn read(text: &str, own_host: &str) -> Result<Self, &'static str> {
        let text = clean(text, usize::MAX);
        let text = unwrapped(text.trim());
        if let Some(address) = account(text) {
            return Ok(Self::Address(address));
        }
        if let Ok(digest) = text.parse::<B256>() {
            return Ok(Self::Report(digest.into()));
        }
        if !text.contains('.') && !text.contains('/') {
            return Err("expected a URL, an address (0x and 40 hex digits) or a report's link");
        }
        let link = with_scheme(text);
        match Url::parse(&link) {
            Ok(url) => Ok(linked(&url, own_host)?.unwrap_or(Self::Endpoint(link))),
            Err(_) => Ok(Self::Endpoint(link)),
        }
    }
}

/// Without the quotes around it, or the end of the sentence that it stood in.
fn unwrapped(text: &str) -> &str {
    let text = text.trim_end_matches(PUNCTUATION);
    // A URL may itself end in a bracket or a quote.
    if !text.starts_with(OPENING) && text.contains('/') {
        return text;
    }
    let inner = text.trim_start_matches(OPENING).trim_end_matches(CLOSING);
    inner.trim_end_matches(PUNCTUATION)
}

/// An address, perhaps with its chain: `base:0x…`, `eip155:8453:0x…` or `ethereum:0x…@8453`.
fn account(text: &str) -> Option<Address> {
    if text.contains('/') {
        return None;
    }
    let after_prefix = text.rsplit(':').next()?;
    parse_address(after_prefix.split('@').next()?).ok()
}

/// `None` if the link is neither a report's nor an explorer's.
fn linked(url: &Url, own_host: &str) -> Result<Option<Pasted>, &'static str> {
    let segments = Vec::from_iter(url.path().split('/').filter(|part| !part.is_empty()));
    if let ["report", ..] | ["v1", "report", ..] = segments[..]
        && let Some(link) = ReportLink::of_url(url)
    {
        return Ok(Some(Pasted::Report(link)));
    }
    // A token's page names the token in its path, and the holder in its query.
    let in_query = url.query_pairs().find_map(|(_, value)| account(&value));
    let address = in_query.or_else(|| segments.iter().find_map(|part| account(part)));
    if url.authority() == own_host {
        return Ok(address.map(Pasted::Address));
    }
    let is_explorer = EXPLORERS.iter().any(|site| is_within(host_of(url), site));
    if !is_explorer || segments.first() == Some(&"api") {
        return Ok(None);
    }
    let no_address = "that explorer link names no address; paste the seller's address, or its link";
    Ok(Some(Pasted::Address(address.ok_or(no_address)?)))
}
