//! ERC-8004: which agent the host says it is, and what the chain says of that agent.

mod listing;
mod part;
mod registration;
mod registry;

use std::sync::Arc;

use alloy::primitives::Address;
use futures_util::future::join_all;
use tokio::time::timeout_at;
use url::Url;

use super::request::{AgentId, CheckRequest};
use crate::chain::{self, pinned::Chains};
use crate::config::Config;
use crate::net::{Session, host_of};
use listing::{Listed, ListingError};
pub use part::{AgentSource, Binding, FoundAgent, IdentityPart};
pub use registration::ipfs_request;
use registration::{Registration, RegistrationError};
use registry::{RegistryError, RegistryRecord};

/// How many of the host's agents may vouch for an offer's signer.
const VOUCHING_AGENTS: usize = 2;
/// Chains that the hosted service takes. Naming one is never bad input, even if it is not in `[rpc]`.
const HOSTED_CHAINS: [u64; 11] = [
    1, 10, 56, 100, 137, 8453, 42161, 42220, 43114, 59144, 534352,
];

/// The chains of `[rpc]`.
pub struct Registries {
    chains: Arc<Chains>,
    ipfs_gateways: Vec<Url>,
}

struct RegisteredAgent {
    record: RegistryRecord,
    registration: Result<Registration, RegistrationError>,
}

struct AgentLookup {
    id: AgentId,
    /// `None` if the registry has no such agent.
    agent: Result<Option<RegisteredAgent>, RegistryError>,
}

/// What was read about identity.
pub struct Identities {
    listing: Result<Vec<Listed>, ListingError>,
    /// The agent that the caller named.
    supplied: Option<AgentLookup>,
    /// The host's first agents, those on Base before the rest.
    listed: Vec<AgentLookup>,
}

impl Registries {
    pub fn new(config: &Config, chains: Arc<Chains>) -> Self {
        Self {
            chains,
            ipfs_gateways: config.reports.gateways(),
        }
    }

    pub fn knows(&self, chain_id: u64) -> bool {
        self.chains.get(chain_id).is_some() || HOSTED_CHAINS.contains(&chain_id)
    }

    pub async fn read(&self, session: &Session<'_>, request: &CheckRequest) -> Identities {
        let look_up = |id: &AgentId| self.look_up(session, id.clone(), host_of(&request.url));
        let supplied = async { Some(look_up(request.agent.as_ref()?).await) };
        let from_host = async {
            let listing = listing::read(session, &request.url).await;
            let first = self.first_agents(listing.as_deref().unwrap_or_default());
            let listed = join_all(first.into_iter().map(look_up)).await;
            (listing, listed)
        };
        let (supplied, (listing, listed)) = tokio::join!(supplied, from_host);
        Identities {
            listing,
            supplied,
            listed,
        }
    }

    /// Base comes first, then the other chains that have an endpoint.
    fn first_agents<'a>(&self, listing: &'a [Listed]) -> Vec<&'a AgentId> {
        let standard = listing.iter().filter(|listed| listed.is_in_the_registry());
        let mut ids: Vec<&AgentId> = standard.map(|listed| &listed.id).collect();
        ids.retain(|id| self.knows(id.chain_id));
        let lacks_endpoint = |id: &AgentId| self.chains.get(id.chain_id).is_none();
        ids.sort_by_key(|id| (id.chain_id != chain::BASE, lacks_endpoint(id)));
        ids.truncate(VOUCHING_AGENTS);
        ids
    }

    async fn look_up(&self, session: &Session<'_>, id: AgentId, host: &str) -> AgentLookup {
        let agent = self.read_agent(session, &id, host).await;
        AgentLookup { id, agent }
    }

    async fn read_agent(
        &self,
        session: &Session<'_>,
        id: &AgentId,
        host: &str,
    ) -> Result<Option<RegisteredAgent>, RegistryError> {
        let rpc = self
            .chains
            .get(id.chain_id)
            .ok_or(RegistryError::NoEndpoint)?;
        let reading = registry::read(rpc, registry::address_on(id.chain_id), id.agent_id);
        let in_time = timeout_at(session.deadline(), reading).await;
        let Some(record) = in_time.unwrap_or(Err(RegistryError::TimedOut))? else {
            return Ok(None);
        };
        let registration = match &record.uri {
            Ok(uri) => {
                let uri = uri.as_deref().unwrap_or_default();
                Registration::read(session, &self.ipfs_gateways, uri, host).await
            }
            Err(unread) => Err((*unread).into()),
        };
        Ok(Some(RegisteredAgent {
            record,
            registration,
        }))
    }
}

impl AgentLookup {
    /// Whether the host serves this agent's own registration, and names the agent in it.
    /// ERC-8004 then asks for no well-known file.
    fn is_served_by_host(&self) -> bool {
        let Ok(Some(agent)) = &self.agent else {
            return false;
        };
        let mut named = agent
            .registration
            .iter()
            .flat_map(|file| &file.named_by_host);
        named.any(|listed| listed.names(&self.id))
    }
}

impl Identities {
    /// Owner and wallet of the host's first agent whose services name the host.
    /// `None` if there might be such an agent, and it could not be read.
    pub fn vouching_accounts(&self) -> Option<Vec<Address>> {
        let mut all_read = self.listing.is_ok();
        let served = self.supplied.iter().filter(|one| one.is_served_by_host());
        for lookup in self.listed.iter().chain(served) {
            let Ok(Some(agent)) = &lookup.agent else {
                all_read &= lookup.agent.is_ok();
                continue;
            };
            let RegistryRecord { owner, wallet, .. } = agent.record;
            match &agent.registration {
                Ok(file) if file.lists_host => {
                    return Some(wallet.into_iter().chain([owner]).collect());
                }
                other => all_read &= other.is_ok(),
            }
        }
        all_read.then(Vec::new)
    }
}
