//! The agents that a host lists as its own.

use alloy::primitives::Address;
use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::registry;
use crate::net::{FetchError, Refusal, Request, Session, site_file};
use crate::report::request::AgentId;
use crate::util::json;
use crate::x402::network::evm_address;

const PATH: &str = "/.well-known/agent-registration.json";
const MAX_BYTES: usize = 256 * 1024;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum ListingError {
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error("its JSON is broken, or nested over 127 deep")]
    BadJson,
}

/// One entry of the host's `registrations`.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Listed {
    #[serde(flatten)]
    pub id: AgentId,
    #[schema(value_type = String)]
    registry: Address,
}

impl Listed {
    fn parse(entry: &Value) -> Option<Self> {
        let account = entry["agentRegistry"].as_str()?.strip_prefix("eip155:")?;
        let (chain_id, registry) = account.split_once(':')?;
        Some(Self {
            id: AgentId::new(chain_id.parse().ok()?, &entry["agentId"])?,
            registry: evm_address(registry)?,
        })
    }

    pub fn all_in(file: &Value) -> Vec<Self> {
        let entries = json::items(&file["registrations"]);
        entries.iter().filter_map(Self::parse).collect()
    }

    pub fn names(&self, id: &AgentId) -> bool {
        self.id == *id && self.is_in_the_registry()
    }

    /// Anyone can deploy a registry that says anything, so only the standard one counts.
    pub fn is_in_the_registry(&self) -> bool {
        self.registry == registry::address_on(self.id.chain_id)
    }
}

pub async fn read(session: &Session<'_>, checked_url: &Url) -> Result<Vec<Listed>, ListingError> {
    let mut url = site_file(checked_url, PATH);
    let not_https = |()| FetchError::from(Refusal::NotHttps);
    url.set_scheme("https").map_err(not_https)?;
    let response = session.fetch(&Request::secure_file(url, MAX_BYTES)).await?;
    if response.is_absent() {
        return Ok(Vec::new());
    }
    let body = response.file()?;
    let file = match json::lenient(body) {
        Some(file) => file,
        None if body.trim_ascii_start().starts_with(b"{") => return Err(ListingError::BadJson),
        // A host that answers every path with some page of its own lists nothing.
        None => return Ok(Vec::new()),
    };
    Ok(Listed::all_in(&file))
}
