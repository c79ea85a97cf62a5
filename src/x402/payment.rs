//! The x402 version 2 messages of an `exact` USDC payment, for both its seller and its buyer.

use alloy::primitives::{Address, B256, Bytes, U256};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::HeaderValue;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::chain::as_digits;
use crate::util::json;
use crate::x402::network::{evm_address, usdc_on};

pub const PAYMENT_HEADER: &str = "payment-signature";
pub const SETTLEMENT_HEADER: &str = "payment-response";
pub const IDEMPOTENCY_HEADERS: [&str; 2] = ["x-idempotency-key", "idempotency-key"];
pub const DOMAIN_VERSION: &str = "2";

/// USDC on an EVM network where its EIP-712 domain is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coin {
    pub network: &'static str,
    pub chain_id: u64,
    pub address: Address,
    pub domain_name: &'static str,
}

impl Coin {
    pub fn on(network: &str) -> Option<Self> {
        let usdc = usdc_on(network)?;
        Some(Self {
            network: usdc.network,
            chain_id: super::network::chain_id(network)?,
            address: evm_address(usdc.address)?,
            domain_name: usdc.domain_name?,
        })
    }
}

/// The `payload` of a payment: an EIP-3009 authorization and its signature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignedAuthorization {
    pub signature: Bytes,
    pub authorization: Authorization,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Authorization {
    pub from: Address,
    pub to: Address,
    #[serde(serialize_with = "as_digits")]
    pub value: U256,
    #[serde(serialize_with = "as_digits")]
    pub valid_after: U256,
    #[serde(serialize_with = "as_digits")]
    pub valid_before: U256,
    pub nonce: B256,
}

pub fn encode(message: &Value) -> HeaderValue {
    HeaderValue::try_from(STANDARD.encode(message.to_string())).expect("base64 fits in a header")
}

pub fn decode(header: &HeaderValue) -> Option<Value> {
    json::strict(&STANDARD.decode(header.as_bytes()).ok()?).ok()
}
