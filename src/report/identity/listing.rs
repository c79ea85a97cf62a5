//! The agents that a host lists as its own.

use alloy::primitives::Address;
use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::registry;
use crate::json;
use crate::net::{FetchError, Refusal, Request, Session};
use crate::report::endpoint::site_file;
use crate::report::request::AgentId;
use crate::x402::network::evm_address;

const PATH: &str = "/.well-known/agent-registration.json";
const MAX_BYTES: usize = 256 * 1024;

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

    /// Anyone can deploy a registry that says anything, so only the standard one counts.
    pub fn is_in_the_registry(&self) -> bool {
        self.registry == registry::address_on(self.id.chain_id)
    }
}

pub async fn read(session: &Session<'_>, checked_url: &Url) -> Result<Vec<Listed>, FetchError> {
    let mut url = site_file(checked_url, PATH);
    url.set_scheme("https").map_err(|()| Refusal::NotHttps)?;
    let response = session.fetch(&Request::secure_file(url, MAX_BYTES)).await?;
    if response.is_absent() {
        return Ok(Vec::new());
    }
    let file = json::lenient(response.file()?).unwrap_or_default();
    let entries = json::items(&file["registrations"]);
    Ok(entries.iter().filter_map(Listed::parse).collect())
}
