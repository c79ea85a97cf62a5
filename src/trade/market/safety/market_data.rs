//! A token's deepest pair, from a service that speaks Dexscreener's API.

use std::time::Duration;

use alloy::primitives::Address;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::config::SecretUrl;
use crate::net::{OperatorClient, ReplyLimits};
use crate::trade::market::decimal::Decimal;
use crate::trade::market::listing::Venue;
use crate::util::json;
use crate::util::text::clean;
use crate::x402::network::evm_address;

const DRAINED_USD: u64 = 100;
const LIMITS: ReplyLimits = ReplyLimits::total(Duration::from_secs(6), 2 << 20);

pub struct MarketData {
    pub client: OperatorClient,
    pub url: Option<SecretUrl>,
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pair {
    dex: Option<String>,
    pair_address: Option<String>,
    pub price_usd: Option<Decimal>,
    pub liquidity_usd: Option<Decimal>,
    volume24h_usd: Option<Decimal>,
    pub buys24h: Option<u64>,
    pub sells24h: Option<u64>,
    pub price_change24h_pct: Option<f64>,
    fdv_usd: Option<Decimal>,
    /// In Unix milliseconds.
    pub pair_created_at: Option<u64>,
    #[serde(skip)]
    is_v4: bool,
}

impl MarketData {
    /// `Ok(None)` if the service knows no pair; `Err` with the cause if it was not read.
    pub async fn deepest_pair(&self, chain: &str, token: Address) -> Result<Option<Pair>, String> {
        let url = self.url.as_ref().ok_or("market.data_url is blank")?;
        let url = url.join(&["latest", "dex", "tokens", &token.to_checksum(None)]);
        let reply = self.client.get(&url).send(LIMITS).await;
        let reply = reply.map_err(|error| error.to_string())?;
        if reply.status != 200 {
            return Err(format!("HTTP {}", reply.status));
        }
        let answer = json::lenient(&reply.body).unwrap_or_default();
        match answer.get("pairs") {
            Some(pairs) if pairs.is_null() || pairs.is_array() => {
                Ok(deepest(json::items(pairs), chain, token))
            }
            _ => Err("the answer holds no list of pairs".into()),
        }
    }
}

/// A pair's price and its change are those of its base token, so pairs with ours as base come first.
fn deepest(pairs: &[Value], chain: &str, token: Address) -> Option<Pair> {
    let deepest_as = |side: &str| {
        let has_token =
            |pair: &&Value| pair[side]["address"].as_str().and_then(evm_address) == Some(token);
        let pairs = pairs
            .iter()
            .filter(|pair| pair["chainId"] == chain)
            .filter(has_token);
        pairs.map(Pair::read).max_by_key(|pair| pair.liquidity_usd)
    };
    let as_quote = || {
        let pair = deepest_as("quoteToken")?;
        Some(Pair {
            price_usd: None,
            price_change24h_pct: None,
            fdv_usd: None,
            ..pair
        })
    };
    deepest_as("baseToken").or_else(as_quote)
}

impl Pair {
    /// Whether its exchange is plainly none of these.
    pub fn is_outside(&self, venues: &[Venue]) -> bool {
        let is_listed = |dex: &str| {
            let name = if dex == "uniswap" { "uni" } else { dex };
            venues.iter().any(|venue| venue.name.starts_with(name))
        };
        self.is_v4 || self.dex.as_deref().is_some_and(|dex| !is_listed(dex))
    }

    /// Whether it is known to hold too little to fill a small sale.
    pub fn is_drained(&self) -> bool {
        self.liquidity_usd
            .is_some_and(|usd| usd < Decimal::whole(DRAINED_USD))
    }

    fn read(pair: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(|text| clean(text, 70));
        Self {
            dex: text(&pair["dexId"]),
            pair_address: text(&pair["pairAddress"]),
            price_usd: Decimal::from_json(&pair["priceUsd"]).filter(|price| *price > Decimal::ZERO),
            liquidity_usd: Decimal::from_json(&pair["liquidity"]["usd"]),
            volume24h_usd: Decimal::from_json(&pair["volume"]["h24"]),
            buys24h: pair["txns"]["h24"]["buys"].as_u64(),
            sells24h: pair["txns"]["h24"]["sells"].as_u64(),
            price_change24h_pct: pair["priceChange"]["h24"].as_f64(),
            fdv_usd: Decimal::from_json(&pair["fdv"]),
            pair_created_at: pair["pairCreatedAt"].as_u64(),
            is_v4: json::items(&pair["labels"]).contains(&"v4".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_this_token_on_this_chain_gives_the_price() {
        let token = Address::repeat_byte(1);
        let pair = |chain, side: &str, usd: u64| json!({"chainId": chain, side: {"address": token}, "priceUsd": usd.to_string(), "liquidity": {"usd": usd}});
        let pairs = [
            pair("base", "quoteToken", 9),
            pair("bsc", "baseToken", 8),
            pair("base", "baseToken", 2),
            pair("base", "baseToken", 3),
        ];
        assert_eq!(
            deepest(&pairs, "base", token).unwrap().price_usd,
            Some(Decimal::whole(3))
        );
        assert_eq!(deepest(&pairs[..2], "base", token).unwrap().price_usd, None);
        assert!(deepest(&pairs, "ethereum", token).is_none());
    }
}
