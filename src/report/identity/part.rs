//! `parts.erc8004`. Pure.

use alloy::primitives::Address;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::registration::Registration;
use super::{Identities, Listed, RegisteredAgent, registry};
use crate::report::request::AgentId;
use crate::x402::{Entry, SellerText};

const SHOWN_REGISTRIES: usize = 3;
const SHOWN_DATA_URI_CHARS: usize = 49;

#[derive(Debug, Serialize, ToSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum IdentityPart {
    /// The host's registration file could not be read.
    Error {
        detail: String,
    },
    NonePublished {
        source: AgentSource,
        host: String,
        detail: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        other_registries: Option<Vec<Listed>>,
    },
    NotFound(AgentRow),
    RpcError {
        #[serde(flatten)]
        row: AgentRow,
        detail: String,
    },
    Found(Box<FoundAgent>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentSource {
    CallerSupplied,
    HostWellKnown,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct AgentRow {
    pub source: AgentSource,
    host: String,
    #[serde(flatten)]
    pub id: AgentId,
    /// In EIP-55 case.
    registry: String,
    #[schema(value_type = Option<String>)]
    owner: Option<Address>,
    #[schema(value_type = Option<String>)]
    agent_wallet: Option<Address>,
    agent_uri: Option<SellerText>,
    /// Null if the host's registration file could not be read.
    pub host_lists_agent: Option<bool>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FoundAgent {
    #[serde(flatten)]
    pub row: AgentRow,
    /// Null if there is no EVM payTo.
    pub wallet_matches_pay_to: Option<bool>,
    /// `agentWallet` or `owner`.
    matched_by: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    registration: Option<Registration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    registration_lists_host: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registration_error: Option<String>,
    pub binding: Binding,
    binding_meaning: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Binding {
    TwoWay,
    HostOnly,
    RegistrationOnly,
    None,
}

impl Binding {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::TwoWay => {
                "The host lists the agent, and the agent's registration lists the host."
            }
            Self::HostOnly => {
                "The host lists the agent, but the agent's registration was not seen to list the host."
            }
            Self::RegistrationOnly => {
                "The agent's registration lists the host, as anyone's could; the host was not seen to list the agent."
            }
            Self::None => "Neither the host nor the agent was seen to name the other.",
        }
    }
}

impl IdentityPart {
    pub fn of(read: &Identities, host: &str, entries: &[Entry]) -> Self {
        let (source, lookup) = match (&read.supplied, read.listed.first(), &read.listing) {
            (Some(lookup), ..) => (AgentSource::CallerSupplied, lookup),
            (None, Some(lookup), _) => (AgentSource::HostWellKnown, lookup),
            (None, None, Err(error)) => {
                return Self::Error {
                    detail: format!("the host's registration file could not be read: {error}"),
                };
            }
            (None, None, Ok(others)) => {
                return Self::NonePublished {
                    source: AgentSource::HostWellKnown,
                    host: host.to_owned(),
                    detail: "/.well-known/agent-registration.json is missing, or names no agent in a known registry",
                    other_registries: (!others.is_empty())
                        .then(|| others.iter().take(SHOWN_REGISTRIES).cloned().collect()),
                };
            }
        };
        let is_this = |listed: &Listed| listed.names(&lookup.id);
        let host_lists_agent = match &read.listing {
            _ if lookup.is_served_by_host() => Some(true),
            Ok(listing) => Some(listing.iter().any(is_this)),
            Err(_) => None,
        };
        let record = lookup
            .agent
            .as_ref()
            .ok()
            .and_then(Option::as_ref)
            .map(|agent| &agent.record);
        let row = AgentRow {
            source,
            host: host.to_owned(),
            id: lookup.id.clone(),
            registry: registry::address_on(lookup.id.chain_id).to_checksum(None),
            owner: record.map(|record| record.owner),
            agent_wallet: record.and_then(|record| record.wallet),
            agent_uri: record
                .and_then(|record| record.uri.as_ref().ok()?.as_deref())
                .map(shown_uri),
            host_lists_agent,
        };
        match &lookup.agent {
            Err(unread) => Self::RpcError {
                row,
                detail: unread.to_string(),
            },
            Ok(None) => Self::NotFound(row),
            Ok(Some(agent)) => Self::Found(Box::new(found(row, agent, entries))),
        }
    }
}

fn found(row: AgentRow, agent: &RegisteredAgent, entries: &[Entry]) -> FoundAgent {
    let pay_tos: Vec<Address> = entries.iter().filter_map(Entry::evm_pay_to).collect();
    let accounts = [
        ("agentWallet", agent.record.wallet),
        ("owner", Some(agent.record.owner)),
    ];
    let matched = accounts
        .into_iter()
        .find(|(_, account)| account.is_some_and(|account| pay_tos.contains(&account)));
    let registration = agent.registration.as_ref().ok();
    let registration_lists_host = registration.map(|file| file.lists_host);
    let binding = match (row.host_lists_agent, registration_lists_host) {
        (Some(true), Some(true)) => Binding::TwoWay,
        (Some(true), _) => Binding::HostOnly,
        (_, Some(true)) => Binding::RegistrationOnly,
        _ => Binding::None,
    };
    FoundAgent {
        row,
        wallet_matches_pay_to: (!pay_tos.is_empty()).then_some(matched.is_some()),
        matched_by: matched.map(|(name, _)| name),
        registration: registration.cloned(),
        registration_lists_host,
        registration_error: agent.registration.as_ref().err().map(ToString::to_string),
        binding,
        binding_meaning: binding.meaning(),
    }
}

fn shown_uri(uri: &str) -> SellerText {
    match uri.starts_with("data:") {
        true => SellerText::cut(uri, SHOWN_DATA_URI_CHARS),
        false => SellerText::identifier(uri),
    }
}
