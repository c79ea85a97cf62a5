//! What a caller asks to have checked.

use std::fmt;

use alloy::primitives::U256;
use hyper::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use utoipa::ToSchema;

use super::access::has_caller_input;
use crate::chain;
use crate::util::json;
use crate::util::text::{self, MAX_URL_CHARS};
use crate::x402::network::is_solana_address;

const MAX_BODY_BYTES: usize = 16 * 1024;
const MAX_AGENT_DIGITS: usize = 30;

#[derive(Default, Deserialize, JsonSchema)]
pub struct CheckInput {
    /// The x402 endpoint: http or https, on a public host and the default port
    #[schemars(length(max = MAX_URL_CHARS), example = &"https://shop.example/api")]
    pub url: String,
    /// auto (the default), GET or POST
    #[schemars(extend("enum" = ["auto", "GET", "POST"]))]
    pub method: Option<String>,
    /// The payTo that you expect; the report is red if the endpoint does not name it
    #[schemars(title = "address")]
    pub pay_to: Option<String>,
    /// An ERC-8004 agent that is said to be behind the endpoint, in decimal digits
    #[schemars(title = "n")]
    pub agent_id: Option<String>,
    /// That agent's chain; 8453 by default
    pub chain_id: Option<u64>,
    /// The same two fields as one object, which then counts in their place
    pub agent: Option<AgentInput>,
    /// JSON to POST to a seller that needs input first; the report holds it
    #[schemars(extend("type" = "object"))]
    pub body: Option<Value>,
    /// Let anyone read the report even if the request has a query or a body
    pub publish: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub struct AgentInput {
    /// Decimal digits
    agent_id: String,
    /// 8453 by default
    chain_id: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct CheckRequest {
    pub url: Url,
    /// `None` tries both GET and POST.
    pub method: Option<Method>,
    /// Lowercase if EVM; base58 as sent.
    pub pay_to: Option<String>,
    pub agent: Option<AgentId>,
    /// JSON text to POST.
    pub body: Option<String>,
    pub publish: bool,
}

/// An agent in a chain's ERC-8004 identity registry.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct AgentId {
    pub chain_id: u64,
    #[serde(serialize_with = "chain::as_digits")]
    #[schema(value_type = String)]
    pub agent_id: U256,
}

impl AgentId {
    pub fn new(chain_id: u64, agent_id: &Value) -> Option<Self> {
        let digits =
            json::scalar_text(agent_id).filter(|digits| digits.len() <= MAX_AGENT_DIGITS)?;
        let agent_id = crate::x402::Entry::whole_number(&digits.into())?;
        Some(Self { chain_id, agent_id })
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "agent {} on chain {}", self.agent_id, self.chain_id)
    }
}

impl CheckRequest {
    /// An error names the field.
    pub fn parse(input: CheckInput) -> Result<Self, String> {
        let chain_id = input.chain_id;
        let at_the_top = input
            .agent_id
            .map(|agent_id| AgentInput { agent_id, chain_id });
        let request = Self {
            url: text::parse_url(&input.url).map_err(|cause| format!("url: {cause}"))?,
            method: method(text::given(&input.method))?,
            pay_to: text::given(&input.pay_to).map(pay_to).transpose()?,
            agent: input.agent.or(at_the_top).map(agent).transpose()?,
            body: input.body.map(|body| body.to_string()),
            publish: input.publish.unwrap_or(false),
        };
        match &request.body {
            Some(_) if request.method == Some(Method::GET) => {
                Err("body: it is sent by POST, so method cannot be GET".into())
            }
            Some(body) if body.len() > MAX_BODY_BYTES => Err("body: the limit is 16 KiB".into()),
            _ => Ok(request),
        }
    }

    pub fn is_private(&self) -> bool {
        !self.publish && has_caller_input(self.url.as_str(), self.body.as_deref())
    }
}

fn method(text: Option<&str>) -> Result<Option<Method>, String> {
    match text.map(str::to_ascii_uppercase).as_deref() {
        None | Some("AUTO") => Ok(None),
        Some("GET") => Ok(Some(Method::GET)),
        Some("POST") => Ok(Some(Method::POST)),
        Some(_) => Err("method: expected auto, GET or POST".into()),
    }
}

fn pay_to(text: &str) -> Result<String, String> {
    match text::parse_address(text) {
        Ok(address) => Ok(format!("{address:#x}")),
        Err(_) if is_solana_address(text) => Ok(text.to_owned()),
        Err(cause) => Err(format!("pay_to: {cause}, nor a Solana address")),
    }
}

fn agent(input: AgentInput) -> Result<AgentId, String> {
    let agent = AgentId::new(
        input.chain_id.unwrap_or(chain::BASE),
        &input.agent_id.into(),
    );
    agent.ok_or_else(|| format!("agent_id: expected 1 to {MAX_AGENT_DIGITS} digits"))
}
