//! A JSON-RPC endpoint of Ethereum that knows only the ERC-8004 identity registry.

use alloy::primitives::Address;
use alloy::sol_types::SolValue;
use serde_json::{Value, json};

use super::{Page, Web};

const REGISTRY: &str = "0x8004A169FB4a3325136EB29fA0ceB6D2e539a432";

#[derive(Clone)]
pub struct Agent {
    pub owner: Address,
    pub wallet: Address,
    pub uri: String,
}

impl Agent {
    /// An agent whose registration is in its URI, and names one service.
    pub fn serving(endpoint: &str, wallet: Address) -> Self {
        let file = json!({
            "name": "Simulated agent",
            "x402Support": true,
            "services": [{ "name": "web", "endpoint": endpoint }],
        });
        Self {
            owner: wallet,
            wallet,
            uri: format!("data:application/json,{file}"),
        }
    }
}

impl Web {
    /// The URL to list under chain 1 in `[rpc]`.
    pub fn registry_url(&self) -> String {
        format!("http://{}/rpc", self.http)
    }

    /// Serves these agents there. Ids count from 0.
    pub fn set_agents(&self, agents: Vec<Agent>) {
        self.handle(&format!("{}/rpc", self.http), move |hit| {
            let call: Value = serde_json::from_str(&hit.body).unwrap_or_default();
            let mut reply = json!({ "jsonrpc": "2.0", "id": call["id"] });
            match result(&call, &agents) {
                Some(result) => reply["result"] = result.into(),
                None => {
                    reply["error"] =
                        json!({ "code": 3, "message": "execution reverted", "data": "0x7e273289" })
                }
            }
            Page::json(200, &reply)
        });
    }

    /// Makes a host claim one of them.
    pub fn list_agent(&self, host: &str, agent_id: u64) {
        let agent = json!({ "agentRegistry": format!("eip155:1:{REGISTRY}"), "agentId": agent_id });
        let file = json!({ "registrations": [agent] });
        self.serve(
            &format!("{host}/.well-known/agent-registration.json"),
            Page::json(200, &file),
        );
    }
}

/// `None` is a revert.
fn result(call: &Value, agents: &[Agent]) -> Option<String> {
    if call["method"] == "eth_chainId" {
        return Some("0x1".into());
    }
    let target = &call["params"][0];
    if !target["to"].as_str()?.eq_ignore_ascii_case(REGISTRY) {
        return Some("0x".into());
    }
    let (selector, id) = target["data"].as_str()?.split_at_checked(10)?;
    let agent = usize::from_str_radix(id, 16)
        .ok()
        .and_then(|id| agents.get(id));
    let output = match selector {
        "0x6352211e" => agent?.owner.abi_encode(),
        "0xc87b56dd" => agent?.uri.abi_encode(),
        "0x00339509" => agent
            .map_or(Address::ZERO, |agent| agent.wallet)
            .abi_encode(),
        _ => return None,
    };
    Some(alloy::hex::encode_prefixed(output))
}
