//! Kinds of value that settings hold. Those that can carry a secret never print it.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use alloy::primitives::Address;
use ipnet::IpNet;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};
use url::Url;

use crate::util::text::parse_address;

/// Reads a type from a settings string through its `FromStr`.
macro_rules! deserialize_from_str {
    ($($name:ty),*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(D::Error::custom)
            }
        }
    )*};
}

deserialize_from_str!(Span, Retain, ChainId, IpNetwork, SecretUrl, Socket);

pub const NOT_A_LIST: &str = "expected a list of strings";

/// A duration such as `200ms`, `90s`, `28h` or `30d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(pub Duration);

impl Span {
    /// A century. The cap keeps all arithmetic on times far from overflow.
    const LONGEST: Duration = Duration::from_secs(36_500 * 86_400);

    pub fn seconds(self) -> u64 {
        self.0.as_secs()
    }
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match humantime::parse_duration(text.trim()) {
            Ok(duration) if duration <= Self::LONGEST => Ok(Self(duration)),
            Ok(_) => Err("a duration can be 36500d at most"),
            Err(_) => Err("expected a duration with its unit, such as 90s, 28h or 30d"),
        }
    }
}

/// The time that one whole check may take.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "Span")]
pub struct Deadline(pub Duration);

impl TryFrom<Span> for Deadline {
    type Error = &'static str;

    fn try_from(Span(time): Span) -> Result<Self, Self::Error> {
        if time.is_zero() || time > Duration::from_secs(120) {
            return Err("a deadline must be above zero and at most 120s");
        }
        Ok(Self(time))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retain {
    For(Span),
    Forever,
}

impl FromStr for Retain {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().eq_ignore_ascii_case("forever") {
            return Ok(Self::Forever);
        }
        let span = text.parse().map(Self::For);
        span.map_err(|_| "expected a duration such as 40d, or \"forever\"")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChainId(pub u64);

impl FromStr for ChainId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let id = text.parse().map(Self);
        id.map_err(|_| "expected a chain id such as 8453")
    }
}

/// One IP address, or a network in CIDR form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IpNetwork(pub IpNet);

impl FromStr for IpNetwork {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let single = || text.parse::<IpAddr>().map(IpNet::from);
        let network = text.parse().or_else(|_| single()).map(Self);
        network.map_err(|_| "expected an IP address or a network such as 10.0.0.0/8")
    }
}

/// A URL that may hold a key. It prints as its host alone.
#[derive(Clone, PartialEq)]
pub struct SecretUrl(Url);

impl SecretUrl {
    pub fn expose(&self) -> &Url {
        &self.0
    }

    pub fn with_query(mut self, pairs: &[(&str, String)]) -> Self {
        self.0.query_pairs_mut().extend_pairs(pairs);
        self
    }

    /// The same URL with `segments` added to its path.
    pub fn join(&self, segments: &[&str]) -> Self {
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        Self(url)
    }

    /// Masks the URL's private parts in `text`, since servers echo them in errors.
    pub fn scrub(&self, text: &str) -> String {
        const SHORTEST_SECRET: usize = 6;
        let url = &self.0;
        let credentials = [url.username(), url.password().unwrap_or_default()];
        let query = url.query().unwrap_or_default().split(['&', '=']);
        let parts = url.path().split('/').chain(query).chain(credentials);
        parts
            .filter(|part| part.len() >= SHORTEST_SECRET)
            .fold(text.to_owned(), |text, part| text.replace(part, "***"))
    }
}

impl FromStr for SecretUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let authority = text.split('/').next().unwrap_or_default();
        let is_bare_local = parse_socket(authority).is_ok_and(|socket| socket.ip().is_loopback());
        let scheme = if is_bare_local { "http://" } else { "" };
        match Url::parse(&format!("{scheme}{text}")) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            _ => Err("expected a URL that starts with http:// or https://"),
        }
    }
}

impl fmt::Display for SecretUrl {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.0.host_str().unwrap_or_default())?;
        match self.0.port() {
            Some(port) => write!(out, ":{port}"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for SecretUrl {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// Bearer tokens, kept as hashes so that comparing them takes constant time.
#[derive(Clone, PartialEq)]
pub struct Tokens(Vec<[u8; 32]>);

impl Tokens {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().any(|hash| other.0.contains(hash))
    }

    pub fn accepts(&self, token: &str) -> bool {
        let offered = Sha256::digest(token);
        let mut found = Choice::from(0);
        for known in &self.0 {
            found |= known.as_slice().ct_eq(offered.as_slice());
        }
        found.into()
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} tokens", self.0.len())
    }
}

impl<'de> Deserialize<'de> for Tokens {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let texts = secret_list(input)?;
        if texts.iter().any(|token| token.trim().is_empty()) {
            return Err(D::Error::custom("a token cannot be empty"));
        }
        let hashes = texts.iter().map(|text| Sha256::digest(text.trim()).into());
        Ok(Self(hashes.collect()))
    }
}

/// One string or a list of them. Unlike serde's own errors, this one never quotes the value.
pub fn secret_list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum List {
        One(String),
        Many(Vec<String>),
    }
    Ok(
        match List::deserialize(input).map_err(|_| D::Error::custom(NOT_A_LIST))? {
            List::One(text) => vec![text],
            List::Many(texts) => texts,
        },
    )
}

pub fn urls<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<SecretUrl>, D::Error> {
    let urls: Result<_, _> = secret_list(input)?.iter().map(|url| url.parse()).collect();
    urls.map_err(D::Error::custom)
}

pub fn url_or_blank<'de, D: Deserializer<'de>>(input: D) -> Result<Option<SecretUrl>, D::Error> {
    match String::deserialize(input)?.trim() {
        "" => Ok(None),
        url => url.parse().map(Some).map_err(D::Error::custom),
    }
}

pub fn addresses<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Address>, D::Error> {
    let texts = Vec::<String>::deserialize(input)?;
    let parsed: Result<_, _> = texts.iter().map(|text| parse_address(text)).collect();
    parsed.map_err(D::Error::custom)
}

/// An IP address and a port, or `localhost:PORT`.
pub fn parse_socket(text: &str) -> Result<SocketAddr, &'static str> {
    let socket = match text.trim().to_ascii_lowercase().strip_prefix("localhost:") {
        Some(port) => port
            .parse()
            .ok()
            .map(|port: u16| (Ipv4Addr::LOCALHOST, port).into()),
        None => text.trim().parse().ok(),
    };
    socket.ok_or("expected an IP address or localhost, and a port, such as \"127.0.0.1:8402\"")
}

struct Socket(SocketAddr);

impl FromStr for Socket {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_socket(text).map(Self)
    }
}

pub fn socket<'de, D: Deserializer<'de>>(input: D) -> Result<SocketAddr, D::Error> {
    Ok(Socket::deserialize(input)?.0)
}

pub fn sockets<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<SocketAddr>, D::Error> {
    let sockets = Vec::<Socket>::deserialize(input)?;
    Ok(sockets.into_iter().map(|socket| socket.0).collect())
}

pub fn sockets_by_name<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, SocketAddr>, D::Error> {
    let sockets = BTreeMap::<String, Socket>::deserialize(input)?.into_iter();
    Ok(sockets.map(|(name, socket)| (name, socket.0)).collect())
}

/// Expands a leading `~` to the home directory.
pub fn with_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}
