//! A chain transaction that is about to be signed.

mod actions;
mod calldata;
mod rules;
mod state;

use alloy::primitives::{Address, Bytes, U256};
use serde::Serialize;
use serde_json::{Map, Value};

use self::calldata::CallAction;
use self::state::TokenFacts;
pub use self::state::{Simulation, TransactionState};
use super::field::{self, Field};
use super::policy::Policy;
use super::sent::RawRequest;
use crate::config::trade::{DEFAULT_CHAIN, TRADED_CHAINS};
use crate::trade::market::Raw;
use crate::x402::network::checked_evm_address;

const MAX_DATA_BYTES: usize = 32 << 10;
const READ: [&str; 4] = ["to", "data", "input", "value"];
/// What the libraries call an EIP-7702 authorization's delegate.
const DELEGATE_NAMES: [&str; 3] = ["address", "contractAddress", "delegate"];

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Transaction {
    chain_id: Field<u64>,
    from: Field<Address>,
    to: Field<Address>,
    data: Field<Bytes>,
    value: Field<Raw>,
    pub policy: Policy,
    /// Such as the nonce, the fees and `authorizationList`, as they were sent.
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Debug, Serialize)]
pub struct DecodedTransaction {
    #[serde(flatten)]
    action: CallAction,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<TokenFacts>,
}

impl Transaction {
    pub fn read(sent: RawRequest, policy: Policy) -> Self {
        let data = |text: &str| {
            let data: Bytes = text.starts_with("0x").then(|| text.parse().ok())??;
            (data.len() <= MAX_DATA_BYTES).then_some(data)
        };
        Self {
            chain_id: Field::read(sent.get("chainId"), field::count).or(DEFAULT_CHAIN),
            from: Field::text(sent.get("from"), checked_evm_address),
            to: Field::text(sent.get("to"), checked_evm_address),
            data: Field::text(&sent.either("data", "input"), data).or(Bytes::new()),
            value: Field::read(sent.get("value"), field::amount).or(Raw(U256::ZERO)),
            policy,
            others: sent.others(|name| READ.contains(&name)),
        }
    }

    pub fn chain_to_read(&self) -> Option<u64> {
        self.chain_id
            .good()
            .copied()
            .filter(|id| TRADED_CHAINS.contains(id))
    }

    fn wei(&self) -> U256 {
        self.value.good().map_or(U256::ZERO, |value| value.0)
    }

    fn has_data(&self) -> bool {
        self.data.good().is_none_or(|data| !data.is_empty())
    }

    fn action(&self) -> Option<CallAction> {
        CallAction::decode(self.target(), self.data.good()?, self.wei())
    }

    fn target(&self) -> Address {
        self.to.good().copied().unwrap_or_default()
    }

    /// The contracts that its EIP-7702 authorizations name. `None` stands for one that cannot be read.
    fn delegates(&self) -> Vec<Option<Address>> {
        let is_list = |name: &str| {
            let letters = name.to_lowercase().replace(['_', '-'], "");
            letters.starts_with("authorization") || letters.starts_with("authorisation")
        };
        let mut delegates = Vec::new();
        for (_, list) in self.others.iter().filter(|(name, _)| is_list(name)) {
            let Some(list) = list.as_array() else {
                delegates.push(None);
                continue;
            };
            for authorization in list {
                let named = DELEGATE_NAMES.iter().map(|name| &authorization[name]);
                let named = named.filter(|value| !value.is_null());
                let found = Vec::from_iter(named.map(|value| checked_evm_address(value.as_str()?)));
                delegates.extend(found.is_empty().then_some(None));
                delegates.extend(found);
            }
        }
        delegates
    }

    /// Whether it calls the sender's account, whose code it sets itself.
    fn calls_new_code(&self) -> bool {
        self.from.good() == self.to.good() && !self.delegates().is_empty()
    }

    pub fn decoded(&self, state: &TransactionState) -> Option<DecodedTransaction> {
        Some(DecodedTransaction {
            action: self.action()?,
            token: state.token.clone(),
        })
    }
}
