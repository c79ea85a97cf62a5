//! One entry of `anchor.sources`: a URL, or a URL with its token.

use hyper::header::HeaderValue;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;

use super::SecretUrl;

const EXPECTED: &str = "expected a list of URLs, or of tables with url and token";

/// A service that answers `?date=YYYY-MM-DD` with that day's digests.
#[derive(Clone, Debug, PartialEq)]
pub struct DigestSource {
    pub url: SecretUrl,
    /// The value of the `Authorization` header. It prints masked.
    pub bearer: Option<HeaderValue>,
}

/// Unlike serde's own errors, these never quote a value, which may be the token.
pub fn sources<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<DigestSource>, D::Error> {
    let entries = match Value::deserialize(input)? {
        Value::Array(entries) => entries,
        only => vec![only],
    };
    let sources: Result<_, _> = entries.iter().map(DigestSource::read).collect();
    sources.map_err(D::Error::custom)
}

impl DigestSource {
    fn read(entry: &Value) -> Result<Self, &'static str> {
        let mut keys = entry.as_table().into_iter().flat_map(|table| table.keys());
        if keys.any(|key| key != "url" && key != "token") {
            return Err(EXPECTED);
        }
        let url = entry.get("url").unwrap_or(entry).as_str().ok_or(EXPECTED)?;
        let url: SecretUrl = url.parse()?;
        if url.expose().query_pairs().any(|(name, _)| name == "date") {
            return Err("leave date out of the URL, since each request adds its own");
        }
        let bearer = entry.get("token").map(bearer).transpose()?;
        Ok(Self { url, bearer })
    }
}

fn bearer(token: &Value) -> Result<HeaderValue, &'static str> {
    let token = token
        .as_str()
        .map(str::trim)
        .filter(|text| !text.is_empty());
    let value = token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
    let mut value = value.ok_or("a token must be one line of text, and not empty")?;
    value.set_sensitive(true);
    Ok(value)
}
