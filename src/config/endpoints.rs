//! One chain's entry in `[rpc]`: its endpoints, each a URL or a URL with a budget.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

use super::SecretUrl;

/// In order of preference.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoints(pub Vec<BudgetedUrl>);

/// An endpoint and its call limits. Each call in a batch counts, and zero means no limit.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct BudgetedUrl {
    pub url: SecretUrl,
    #[serde(default)]
    pub calls_per_second: u32,
    #[serde(default)]
    pub calls_per_day: u64,
    #[serde(default)]
    pub calls_per_month: u64,
}

impl From<SecretUrl> for BudgetedUrl {
    fn from(url: SecretUrl) -> Self {
        Self {
            url,
            calls_per_second: 0,
            calls_per_day: 0,
            calls_per_month: 0,
        }
    }
}

impl<'de> Deserialize<'de> for Endpoints {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match input.deserialize_any(EndpointReader::OneOrMany)? {
            urls if urls.is_empty() => Err(D::Error::custom("list at least one endpoint")),
            urls => Ok(Self(urls)),
        }
    }
}

/// Reads one endpoint, or a list of them. With an untagged enum, an error could not name the key
/// that is wrong.
enum EndpointReader {
    OneOrMany,
    ListItem,
}

impl<'de> DeserializeSeed<'de> for EndpointReader {
    type Value = Vec<BudgetedUrl>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for EndpointReader {
    type Value = Vec<BudgetedUrl>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let shape = match self {
            Self::OneOrMany => "a list of URLs, or of tables",
            Self::ListItem => "a URL, or a table",
        };
        write!(out, "{shape} with url and calls_per_second, _day or _month")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        let url: SecretUrl = text.parse().map_err(E::custom)?;
        Ok(vec![url.into()])
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        let one = BudgetedUrl::deserialize(MapAccessDeserializer::new(table))?;
        Ok(vec![one])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        if matches!(self, Self::ListItem) {
            return Err(A::Error::invalid_type(Unexpected::Seq, &self));
        }
        let mut urls = Vec::new();
        while let Some(url) = list.next_element_seed(Self::ListItem)? {
            urls.extend(url);
        }
        Ok(urls)
    }
}
