//! The `[reports]` table.

use serde::Deserialize;
use url::Url;

use super::require;
use super::values::{Deadline, Retain, SecretUrl, urls};

const MOST_GATEWAYS: usize = 4;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Reports {
    pub deadline: Deadline,
    pub retain: Retain,
    pub stored_per_day: u64,
    pub operator: String,
    pub repo: String,
    pub own_domains: Vec<Domain>,
    #[serde(deserialize_with = "urls")]
    ipfs_gateways: Vec<SecretUrl>,
}

impl Reports {
    /// In the order to try.
    pub fn gateways(&self) -> Vec<Url> {
        let gateways = self.ipfs_gateways.iter();
        gateways.map(|url| url.expose().clone()).collect()
    }

    pub(super) fn check(&self) -> Result<(), String> {
        require(
            self.gateways().iter().all(|url| url.scheme() == "https"),
            "reports.ipfs_gateways must start with https://",
        )?;
        require(
            self.ipfs_gateways.len() <= MOST_GATEWAYS,
            &format!("reports.ipfs_gateways can list {MOST_GATEWAYS} at most"),
        )?;
        require(!self.repo.trim().is_empty(), "reports.repo cannot be blank")
    }
}

/// A DNS name as URLs spell it: lowercase ASCII, without a final dot.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Domain(pub String);

impl TryFrom<String> for Domain {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let name = text.trim().trim_start_matches("*.").trim_matches('.');
        let host = url::Host::parse(name).map_err(|_| "expected a domain such as shop.example")?;
        Ok(Self(host.to_string()))
    }
}
