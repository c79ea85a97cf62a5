//! Reads an agent from a chain's ERC-8004 identity registry.

use alloy::primitives::{Address, Bytes, U256, address};
use alloy::sol_types::SolCall;
use serde_json::json;

use crate::chain::rpc::{Call, Fault, Rpc};
use crate::x402::network;

const MAINNET_REGISTRY: Address = address!("0x8004A169FB4a3325136EB29fA0ceB6D2e539a432");
const TESTNET_REGISTRY: Address = address!("0x8004A818BFB912233c491871b3d84c89A494BD9e");

alloy::sol! {
    function ownerOf(uint256 agentId) returns (address);
    function tokenURI(uint256 agentId) returns (string);
    function getAgentWallet(uint256 agentId) returns (address);
}

/// Why the registry gave no answer. None of these means that the agent is missing.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum RegistryError {
    #[error("this installation has no RPC endpoint for that chain")]
    NoEndpoint,
    #[error("no RPC endpoint of that chain answered")]
    RpcFailed,
    #[error("the registry's address gave no registry's answer on that chain")]
    NoRegistry,
    #[error("the check ran out of time")]
    TimedOut,
}

pub struct RegistryRecord {
    pub owner: Address,
    pub wallet: Option<Address>,
    pub uri: Result<Option<String>, RegistryError>,
}

pub fn address_on(chain_id: u64) -> Address {
    match network::is_testnet(&format!("eip155:{chain_id}")) {
        true => TESTNET_REGISTRY,
        false => MAINNET_REGISTRY,
    }
}

/// `None` if the registry says that there is no such agent.
pub async fn read(
    rpc: &Rpc,
    registry: Address,
    id: U256,
) -> Result<Option<RegistryRecord>, RegistryError> {
    let (owner, wallet, uri) = tokio::join!(
        call(rpc, registry, ownerOfCall { agentId: id }),
        call(rpc, registry, getAgentWalletCall { agentId: id }),
        call(rpc, registry, tokenURICall { agentId: id }),
    );
    let is_set = |address: &Address| !address.is_zero();
    match owner?.filter(is_set) {
        Some(owner) => Ok(Some(RegistryRecord {
            owner,
            wallet: wallet?.filter(is_set),
            uri,
        })),
        None => Ok(None),
    }
}

/// `None` if the call reverts.
async fn call<C: SolCall>(
    rpc: &Rpc,
    to: Address,
    call: C,
) -> Result<Option<C::Return>, RegistryError> {
    let request = Call::new(
        "eth_call",
        json!([{ "to": to, "data": Bytes::from(call.abi_encode()) }, "latest"]),
    );
    match rpc.call::<Bytes>(&request).await {
        Ok(output) => C::abi_decode_returns(&output)
            .map(Some)
            .map_err(|_| RegistryError::NoRegistry),
        Err(failed)
            if failed
                .0
                .iter()
                .any(|error| matches!(error.fault, Fault::Reverted(_))) =>
        {
            Ok(None)
        }
        Err(_) => Err(RegistryError::RpcFailed),
    }
}
