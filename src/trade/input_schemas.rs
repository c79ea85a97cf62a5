//! What the gate and the market checks take, as their schemas give it.
//!
//! Their own readers take more spellings than these, and to the gate a malformed field is a
//! finding, not a refusal. So these types describe, and are never filled in.

#![expect(dead_code, reason = "only their schemas are used")]

use schemars::JsonSchema;

use super::policy;
use crate::config::trade::TRADED_CHAINS;

#[derive(JsonSchema)]
struct Object {}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct GateInput {
    #[schemars(extend("enum" = ["payment", "transaction"]))]
    kind: Option<String>,
    /// The signer's address
    from: Option<String>,
    /// The entry of accepts that you would pay, with the resource's URL as resource
    payment: Option<Object>,
    /// A report of this server: its digest, or the report_url of a private one. The payment is blocked if its terms are not the report's
    report_digest: Option<String>,
    /// 1, 8453 or 42161
    chain_id: Option<u64>,
    /// A transaction's target
    to: Option<String>,
    /// A transaction's data, in hex
    data: Option<String>,
    /// A transaction's wei, in decimal digits
    value: Option<String>,
    /// A transaction's EIP-7702 authorizations; send every other field that is signed too
    authorization_list: Option<Vec<Object>>,
    #[schemars(description = format!("Your own limits: {}", policy::key_list()))]
    policy: Option<Object>,
    /// How long the receipt lasts: 15 to 300
    ttl_seconds: Option<u64>,
}

#[derive(JsonSchema)]
#[schemars(extend("enum" = TRADED_CHAINS))]
struct TradedChain(u64);

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct ArbitrageInput {
    chain_id: TradedChain,
    /// A listed symbol
    target: String,
    /// A listed symbol; USDC by default
    base: Option<String>,
    /// Whole base tokens; 100000 by default
    size: Option<f64>,
    /// The profit to beat, in whole base tokens
    min_net: Option<f64>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
struct TokenInput {
    chain_id: TradedChain,
    /// An address, or a listed symbol such as WETH
    token_address: String,
    /// A listed symbol; USDC by default
    base_symbol: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct SafetyInput {
    #[schemars(flatten)]
    token: TokenInput,
    /// The size of the buy; 500 by default
    intended_usd: Option<f64>,
    /// A price that you were offered for one token
    offered_price_usd: Option<f64>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct DepthInput {
    #[schemars(flatten)]
    token: TokenInput,
    sizes_usd: Option<Vec<f64>>,
    /// The cost that you would bear; 1 by default
    max_round_trip_pct: Option<f64>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct SwapInput {
    chain_id: TradedChain,
    /// An address, or a listed symbol such as WETH
    token_in: String,
    /// An address, or a listed symbol such as WETH
    token_out: String,
    /// In the smallest units of tokenIn, as digits
    amount_in: String,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct FairnessInput {
    #[schemars(flatten)]
    swap: SwapInput,
    /// In the smallest units of tokenOut, as digits
    quoted_out: String,
    /// Who made the offer
    venue_claimed: Option<String>,
}
