//! ERC-8004: which agent the host says it is, and what the chain says of that agent.

mod part;
mod registration;
mod registry;

use std::collections::BTreeMap;
use std::time::Duration;

use alloy::primitives::Address;
use futures_util::future::join_all;
use serde::Serialize;
use serde_json::Value;
use tokio::time::timeout_at;
use url::Url;

use super::endpoint::site_file;
use super::request::{AgentId, CheckRequest};
use crate::chain::rpc::Rpc;
use crate::config::Config;
use crate::net::{FetchError, OperatorClient, Request, Session, host_of};
use crate::x402::network::evm_address;
use crate::{chain, json};
pub use part::{Binding, FoundAgent, IdentityPart, Source};
use registration::{Registration, RegistrationError};
use registry::{Record, Unread};

const LISTING_PATH: &str = "/.well-known/agent-registration.json";
const MAX_LISTING_BYTES: usize = 256 * 1024;
const RPC_SILENCE: Duration = Duration::from_secs(4);
/// How many of the host's agents may vouch for an offer's signer.
const VOUCHING_AGENTS: usize = 2;
/// Chains that the hosted service takes. Naming one is never bad input, even if it is not in `[rpc]`.
const HOSTED_CHAINS: [u64; 11] = [
    1, 10, 56, 100, 137, 8453, 42161, 42220, 43114, 59144, 534352,
];

/// The chains of `[rpc]`.
pub struct Registries {
    chains: BTreeMap<u64, Rpc>,
    ipfs_gateway: Url,
}

/// One entry of the host's `registrations`.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Listed {
    #[serde(flatten)]
    id: AgentId,
    #[schema(value_type = String)]
    registry: Address,
}

struct Agent {
    record: Record,
    registration: Result<Registration, RegistrationError>,
}

struct Lookup {
    id: AgentId,
    /// `None` if the registry has no such agent.
    agent: Result<Option<Agent>, Unread>,
}

/// What was read about identity.
pub struct Identities {
    listing: Result<Vec<Listed>, FetchError>,
    /// The agent that the caller named.
    supplied: Option<Lookup>,
    /// The host's first agents, those on Base before the rest.
    listed: Vec<Lookup>,
}

impl Registries {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        Ok(Self {
            chains: Rpc::by_chain(config, &OperatorClient::new()?, RPC_SILENCE),
            ipfs_gateway: config.reports.ipfs_gateway.expose().clone(),
        })
    }

    pub fn knows(&self, chain_id: u64) -> bool {
        self.chains.contains_key(&chain_id) || HOSTED_CHAINS.contains(&chain_id)
    }

    pub async fn read(&self, session: &Session<'_>, request: &CheckRequest) -> Identities {
        let look_up = |id: &AgentId| self.look_up(session, id.clone(), host_of(&request.url));
        let supplied = async { Some(look_up(request.agent.as_ref()?).await) };
        let from_host = async {
            let listing = read_listing(session, &request.url).await;
            let mut usable: Vec<&Listed> = listing
                .iter()
                .flatten()
                .filter(|listed| self.can_read(listed))
                .collect();
            usable.sort_by_key(|listed| {
                (
                    listed.id.chain_id != chain::BASE,
                    !self.chains.contains_key(&listed.id.chain_id),
                )
            });
            let listed = join_all(
                usable
                    .iter()
                    .take(VOUCHING_AGENTS)
                    .map(|listed| look_up(&listed.id)),
            )
            .await;
            (listing, listed)
        };
        let (supplied, (listing, listed)) = tokio::join!(supplied, from_host);
        Identities {
            listing,
            supplied,
            listed,
        }
    }

    fn can_read(&self, listed: &Listed) -> bool {
        listed.is_in_the_registry() && self.knows(listed.id.chain_id)
    }

    async fn look_up(&self, session: &Session<'_>, id: AgentId, host: &str) -> Lookup {
        let agent = self.read_agent(session, &id, host).await;
        Lookup { id, agent }
    }

    async fn read_agent(
        &self,
        session: &Session<'_>,
        id: &AgentId,
        host: &str,
    ) -> Result<Option<Agent>, Unread> {
        let rpc = self.chains.get(&id.chain_id).ok_or(Unread::NoEndpoint)?;
        let record = registry::read(rpc, registry::address_on(id.chain_id), id.agent_id);
        let Some(record) = timeout_at(session.deadline(), record)
            .await
            .map_err(|_| Unread::TimedOut)??
        else {
            return Ok(None);
        };
        let registration = match &record.uri {
            Ok(uri) => {
                Registration::read(
                    session,
                    &self.ipfs_gateway,
                    uri.as_deref().unwrap_or_default(),
                    host,
                )
                .await
            }
            Err(unread) => Err((*unread).into()),
        };
        Ok(Some(Agent {
            record,
            registration,
        }))
    }
}

impl Identities {
    /// Owner and wallet of the host's first agent whose services name the host.
    /// `None` if there might be such an agent, and it could not be read.
    pub fn vouching_accounts(&self) -> Option<Vec<Address>> {
        let mut all_read = self.listing.is_ok();
        for lookup in &self.listed {
            match &lookup.agent {
                Ok(Some(Agent {
                    record,
                    registration: Ok(file),
                })) if file.lists_host => {
                    return Some(record.wallet.into_iter().chain([record.owner]).collect());
                }
                Ok(
                    None
                    | Some(Agent {
                        registration: Ok(_),
                        ..
                    }),
                ) => {}
                _ => all_read = false,
            }
        }
        all_read.then(Vec::new)
    }
}

impl Listed {
    fn parse(entry: &Value) -> Option<Self> {
        let (chain_id, registry) = entry["agentRegistry"]
            .as_str()?
            .strip_prefix("eip155:")?
            .split_once(':')?;
        Some(Self {
            id: AgentId::new(chain_id.parse().ok()?, &entry["agentId"])?,
            registry: evm_address(registry)?,
        })
    }

    /// Anyone can deploy a registry that says anything, so only the standard one counts.
    fn is_in_the_registry(&self) -> bool {
        self.registry == registry::address_on(self.id.chain_id)
    }
}

async fn read_listing(session: &Session<'_>, checked_url: &Url) -> Result<Vec<Listed>, FetchError> {
    let mut url = site_file(checked_url, LISTING_PATH);
    url.set_scheme("https")
        .map_err(|()| crate::net::Refusal::NotHttps)?;
    let response = session
        .fetch(&Request::secure_file(url, MAX_LISTING_BYTES))
        .await?;
    if response.is_absent() {
        return Ok(Vec::new());
    }
    let file = json::lenient(response.file()?).unwrap_or_default();
    Ok(json::items(&file["registrations"])
        .iter()
        .filter_map(Listed::parse)
        .collect())
}
