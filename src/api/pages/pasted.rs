//! What someone pasted into the start page's field.

use alloy::primitives::{Address, B256};
use url::Url;

use crate::chain::BASE_USDC;
use crate::net::{host_of, is_within};
use crate::report::ReportLink;
use crate::util::text::{clean, parse_address, with_scheme};

/// Sites whose links are about an address. Any other site may be a seller with such a path.
const EXPLORERS: [&str; 18] = [
    "basescan.org",
    "etherscan.io",
    "polygonscan.com",
    "arbiscan.io",
    "bscscan.com",
    "blockscout.com",
    "sepolia-explorer.base.org",
    "solscan.io",
    "explorer.solana.com",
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
/// Words in an explorer's link that name a test network.
const TEST_NETWORKS: [&str; 8] = [
    "sepolia", "basesep", "testnet", "devnet", "goerli", "holesky", "hoodi", "amoy",
];
/// In an explorer's link, the query keys and the path segment that come before a token's address.
const TOKEN_LABELS: [&str; 4] = [
    "token",
    "tkn",
    "contractaddress",
    "token_contract_address_hashes_to_include",
];
/// The query key of the recipient in Basescan's filter, which may name a sender too.
const RECIPIENT_KEY: &str = "tadd";

const OPENING: &[char] = &['"', '\'', '`', '“', '‘', '„', '«', '<', '(', '[', ' '];
const CLOSING: &[char] = &['"', '\'', '`', '”', '’', '“', '»', '>', ' '];
const PUNCTUATION: &[char] = &['.', ',', ';'];

pub const TRANSACTION_HASH: &str = "that looks like a transaction's hash, and no report here has \
    it as its digest; open it in an explorer, and paste the address that was paid";
const ENS_NAME: &str = "that is an ENS name, which this server does not look up; \
    paste the address that it stands for";
const TEST_NETWORK: &str = "that link is to a test network, and this server reads only real \
    USDC on Base; paste the address alone to see it there";
const NO_ADDRESS: &str = "that explorer link names no address of a seller on Base; \
    paste the seller's address, or its link";
const UNRECOGNISED: &str = "expected a URL, an address (0x and 40 hex digits) or a report's link";

#[derive(Debug, PartialEq)]
pub enum Pasted {
    Address(Address),
    Report(ReportLink),
    /// `0x` and 64 hex digits: usually a transaction's hash, but it may be a report's digest.
    Hash(ReportLink),
    Endpoint(String),
}

impl Pasted {
    /// `own_host` is the name under which this server was reached.
    pub fn read(text: &str, own_host: &str) -> Result<Self, &'static str> {
        let text = clean(text, usize::MAX);
        let text = unwrapped(without_json_key(text.trim()));
        if let Some(address) = account(text) {
            return Ok(Self::Address(address));
        }
        match text.parse::<B256>() {
            Ok(hash) if text.starts_with("0x") => return Ok(Self::Hash(hash.into())),
            Ok(digest) => return Ok(Self::Report(digest.into())),
            Err(_) if !text.contains(['.', '/']) => return Err(UNRECOGNISED),
            Err(_) => {}
        }
        let link = with_scheme(text);
        match Url::parse(&link) {
            Ok(url) => Ok(linked(&url, own_host)?.unwrap_or(Self::Endpoint(link))),
            Err(_) => Ok(Self::Endpoint(link)),
        }
    }
}

/// The value of a line that was copied out of JSON, such as `"payTo": "0x…",`.
fn without_json_key(text: &str) -> &str {
    let is_in_key = |letter: char| letter.is_ascii_alphanumeric() || "_\"' ".contains(letter);
    match text.split_once(':') {
        Some((key, value)) if key.chars().all(is_in_key) && value.starts_with(OPENING) => value,
        _ => text,
    }
}

/// Strips the quotes and brackets around the text, and the punctuation after it.
fn unwrapped(text: &str) -> &str {
    let text = text.trim_start_matches(OPENING);
    // A URL may itself end in a bracket, as in `/wiki/Mercury_(planet)` or `?ids[]`, so only
    // as many closing brackets are stripped as have no opening one.
    let unmatched = |opening, closing| text.matches(opening).count()..text.matches(closing).count();
    let (mut round, mut square) = (unmatched('(', ')'), unmatched('[', ']'));
    text.trim_end_matches(|letter| match letter {
        ')' => round.next().is_some(),
        ']' => square.next().is_some(),
        _ => CLOSING.contains(&letter) || PUNCTUATION.contains(&letter),
    })
}

/// An address, perhaps with its chain: `base:0x…`, `eip155:8453:0x…` or `ethereum:0x…@8453`.
/// It may lack its `0x`, or be padded with zeros to 32 bytes as in a log's topic.
fn account(text: &str) -> Option<Address> {
    if text.contains('/') {
        return None;
    }
    let bare = text.rsplit(':').next()?.split('@').next()?;
    let padded = || {
        let word: B256 = bare.parse().ok()?;
        let address = Address::from_word(word);
        (address.into_word() == word).then_some(address)
    };
    parse_address(bare)
        .ok()
        .or_else(|| bare.parse().ok())
        .or_else(padded)
}

/// `None` if the link is neither a report's nor an explorer's.
fn linked(url: &Url, own_host: &str) -> Result<Option<Pasted>, &'static str> {
    let segments = Vec::from_iter(url.path().split('/').filter(|part| !part.is_empty()));
    if let ["report", ..] | ["v1", "report", ..] = segments[..]
        && let Some(link) = ReportLink::of_url(url)
    {
        return Ok(Some(Pasted::Report(link)));
    }
    let (host, address) = (host_of(url), address_in(url, &segments));
    if url.authority() == own_host {
        return Ok(address.map(Pasted::Address));
    }
    if is_within(host, "eth") {
        return Err(ENS_NAME);
    }
    let is_explorer = EXPLORERS.iter().any(|site| is_within(host, site));
    if !is_explorer || segments.first() == Some(&"api") {
        return Ok(None);
    }
    let mut words = url
        .as_str()
        .split(|letter: char| !letter.is_ascii_alphanumeric());
    if words.any(|word| TEST_NETWORKS.contains(&word)) {
        return Err(TEST_NETWORK);
    }
    Ok(Some(Pasted::Address(address.ok_or(NO_ADDRESS)?)))
}

/// The wallet that a link is about. A token's page or a filter names a token as well.
fn address_in(url: &Url, segments: &[&str]) -> Option<Address> {
    let mut labelled = Vec::from_iter(url.query_pairs());
    labelled.sort_by_key(|(key, _)| key != RECIPIENT_KEY);
    let labels = std::iter::once(&"").chain(segments);
    labelled.extend(
        labels
            .zip(segments)
            .map(|(&label, &value)| (label.into(), value.into())),
    );
    labelled
        .iter()
        .filter(|(label, _)| !TOKEN_LABELS.contains(&label.as_ref()))
        .filter_map(|(_, value)| account(value.split(',').next()?))
        .find(|address| *address != BASE_USDC)
}

#[cfg(test)]
mod tests {
    use super::unwrapped;

    #[test]
    fn any_number_of_unmatched_brackets_is_stripped_in_one_pass() {
        let link = "https://shop.example/Mercury_(planet)";
        let text = format!("({link}{}.", ")]".repeat(500_000));
        assert_eq!(unwrapped(&text), link);
    }
}
