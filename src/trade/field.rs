//! The values in an intent. One that cannot be read is kept as sent, so that the hash still binds it.

use serde::{Serialize, Serializer};
use serde_json::Value;
use url::Url;

use crate::trade::market::Raw;
use crate::x402::Entry;

pub const USDC_DECIMALS: u8 = 6;

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Field<T> {
    Missing,
    Bad(Value),
    Good(T),
}

impl<T> Field<T> {
    pub fn read(value: &Value, parse: impl FnOnce(&Value) -> Option<T>) -> Self {
        match value.is_null() || value == "" {
            true => Self::Missing,
            false => parse(value).map_or_else(|| Self::Bad(value.clone()), Self::Good),
        }
    }

    pub fn text(value: &Value, parse: impl FnOnce(&str) -> Option<T>) -> Self {
        Self::read(value, |value| parse(value.as_str()?))
    }

    pub fn or(self, default: T) -> Self {
        match self {
            Self::Missing => Self::Good(default),
            given => given,
        }
    }

    pub fn good(&self) -> Option<&T> {
        match self {
            Self::Good(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Missing)
    }

    pub fn is_bad(&self) -> bool {
        matches!(self, Self::Bad(_))
    }
}

pub fn amount(value: &Value) -> Option<Raw> {
    Entry::whole_number(value).map(Raw)
}

pub fn count(value: &Value) -> Option<u64> {
    Entry::whole_number(value).map(|number| number.saturating_to())
}

/// A URL that is hashed as it was sent.
#[derive(Clone, Debug)]
pub struct Link {
    as_sent: String,
    url: Url,
}

impl Link {
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self {
            as_sent: text.to_owned(),
            url: text.parse().ok()?,
        })
    }

    /// What can be for sale: a page, or an MCP tool.
    pub fn resource(text: &str) -> Option<Self> {
        Self::parse(text).filter(|link| matches!(link.url.scheme(), "http" | "https" | "mcp"))
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn is_plain_http(&self) -> bool {
        self.url.scheme() == "http"
    }

    pub fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// The same URL, a final slash aside.
    pub fn is(&self, text: &str) -> bool {
        let trimmed = |url: &Url| url.as_str().trim_end_matches('/').to_owned();
        Url::parse(text).is_ok_and(|other| trimmed(&other) == trimmed(&self.url))
    }
}

impl Serialize for Link {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&self.as_sent)
    }
}
