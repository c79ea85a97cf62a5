//! Reads of a chain's state, all at one block. A contract's failure, such as a revert, is kept
//! distinct from a node's failure, which says nothing about the contract.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::{Address, Bytes};
use alloy::sol_types::SolCall;
use serde_json::{Value, json};

use crate::chain::Header;
use crate::chain::rpc::{AllFailed, Call, Fault, Rpc, RpcError};
use crate::config::{ChainId, Config};
use crate::net::OperatorClient;

const DEADLINE: Duration = Duration::from_secs(30);
/// The wait before a retry. The nodes behind one load balancer do not all get the newest block at
/// the same moment.
const CATCH_UP: Duration = Duration::from_millis(400);
/// Phrases in nodes' error messages for an execution that failed without a `REVERT`.
const HALTS: &[&str] = &[
    "out of gas",
    "outofgas",
    "invalid opcode",
    "invalid jump",
    "stack underflow",
    "stack limit",
    "evm error",
    "vm execution error",
];
const NO_ETHER: &[&str] = &["insufficient funds", "insufficient balance", "outoffunds"];

/// The chain could not be read, so nothing is known.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Outage(pub String);

impl From<AllFailed> for Outage {
    fn from(errors: AllFailed) -> Self {
        Self(format!("the chain could not be read: {errors}"))
    }
}

/// Runs `reads`, and reports an outage if together they take longer than `DEADLINE`.
pub async fn in_time<T, E: From<Outage>>(
    reads: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let too_slow = |_| {
        Outage(format!(
            "the chain was not read within {} s",
            DEADLINE.as_secs()
        ))
    };
    tokio::time::timeout(DEADLINE, reads)
        .await
        .map_err(too_slow)?
}

/// The RPC endpoints of each chain in `[rpc]`. A process has one instance, so that all its calls
/// share what has been learned about each endpoint.
pub struct Chains(BTreeMap<u64, Arc<Rpc>>);

impl Chains {
    pub fn new(config: &Config, client: &OperatorClient) -> Self {
        let silence = config.indexer.request_timeout.0;
        let connect = |id, urls| (id, Rpc::new(id, urls, client, silence).into());
        let chains = config.rpc.iter();
        Self(
            chains
                .map(|(&ChainId(id), urls)| connect(id, urls))
                .collect(),
        )
    }

    pub fn get(&self, chain_id: u64) -> Option<&Arc<Rpc>> {
        self.0.get(&chain_id)
    }

    /// Fetches the chain's newest block, at which all later reads are then made.
    pub async fn pin(&self, chain_id: u64) -> Result<Pinned<'_>, Outage> {
        let unset = || {
            Outage(format!(
                "this server has no endpoint for chain {chain_id} (rpc.{chain_id})"
            ))
        };
        let rpc = self.get(chain_id).ok_or_else(unset)?;
        let head = Call::latest_header();
        Ok(Pinned {
            rpc,
            block: rpc.call(&head).await?,
        })
    }
}

pub struct Pinned<'a> {
    pub rpc: &'a Rpc,
    pub block: Header,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CallOutcome {
    Returned(Bytes),
    Reverted(Bytes),
    /// The code ran out of gas, or hit an invalid instruction.
    Halted(String),
    LacksEther,
    /// A working node would not run the call. This says nothing about the contract.
    Declined(String),
}

impl CallOutcome {
    fn of_refusal(error: &RpcError) -> Option<Self> {
        let message = error.message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        match &error.fault {
            Fault::Reverted(data) => Some(Self::Reverted(data.clone())),
            Fault::Unknown if says(NO_ETHER) => Some(Self::LacksEther),
            Fault::Unknown if says(HALTS) => Some(Self::Halted(error.message.clone())),
            Fault::Unknown => Some(Self::Declined(error.message.clone())),
            _ => None,
        }
    }

    pub fn bytes(&self) -> Option<&Bytes> {
        match self {
            Self::Returned(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// What a call of `C` returned.
    pub fn decode<C: SolCall>(&self) -> Option<C::Return> {
        C::abi_decode_returns(self.bytes()?).ok()
    }
}

impl Pinned<'_> {
    /// Names the block by hash, so that neither a reorg nor a failover can mix two states.
    fn at(&self) -> Value {
        json!({ "blockHash": self.block.hash })
    }

    pub fn code(&self, address: Address) -> Call {
        Call::new("eth_getCode", json!([address, self.at()]))
    }

    pub fn view(&self, to: Address, call: &impl SolCall) -> Call {
        self.simulate(json!({ "to": to, "data": Bytes::from(call.abi_encode()) }))
    }

    pub fn simulate(&self, transaction: Value) -> Call {
        Call::new("eth_call", json!([transaction, self.at()]))
    }

    pub fn simulate_with(&self, transaction: Value, overrides: Value) -> Call {
        Call::new("eth_call", json!([transaction, self.at(), overrides]))
    }

    /// Returns one outcome for each call. If every endpoint declines a call, that is an outage.
    pub async fn read(&self, calls: &[Call]) -> Result<Vec<CallOutcome>, Outage> {
        let ran = |error: &RpcError| {
            matches!(
                CallOutcome::of_refusal(error),
                Some(CallOutcome::Reverted(_) | CallOutcome::Halted(_))
            )
        };
        self.batch(calls, ran).await
    }

    /// Like [`Self::read`], but a declined call is returned as an outcome and is not an outage.
    pub async fn try_read(&self, calls: &[Call]) -> Result<Vec<CallOutcome>, Outage> {
        self.batch(calls, |error| CallOutcome::of_refusal(error).is_some())
            .await
    }

    async fn batch(
        &self,
        calls: &[Call],
        is_outcome: fn(&RpcError) -> bool,
    ) -> Result<Vec<CallOutcome>, Outage> {
        let ask = || {
            self.rpc.first_answer(|endpoint| async move {
                endpoint.batch_allowing(calls, is_outcome).await
            })
        };
        let results = match ask().await {
            Err(errors) if errors.are_about_the_block() => {
                tokio::time::sleep(CATCH_UP).await;
                ask().await?
            }
            results => results?,
        };
        let outcome = |result: Result<Bytes, RpcError>| match result {
            Ok(bytes) => Ok(CallOutcome::Returned(bytes)),
            Err(error) => {
                CallOutcome::of_refusal(&error).ok_or_else(|| AllFailed(vec![error]).into())
            }
        };
        results.into_iter().map(outcome).collect()
    }
}
