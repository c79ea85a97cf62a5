//! Settings of the gate, the market checks and their paywall.

use std::collections::BTreeMap;

use alloy::primitives::Address;
use alloy::primitives::utils::parse_units;
use serde::Deserialize;

use super::values::url_or_blank;
use super::{ChainId, SecretUrl, Span, require};
use crate::util::text::parse_address;

/// The chains whose state the gate and the market checks read.
pub const TRADED_CHAINS: [u64; 3] = [1, 8453, 42161];
/// For a request that names no chain.
pub const DEFAULT_CHAIN: u64 = 1;
/// No legitimate token has more decimals, and the cap keeps amounts far from overflow.
pub const MOST_DECIMALS: u8 = 36;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct GateSettings {
    pub per_minute: u32,
    pub in_flight: u16,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct MarketSettings {
    pub per_minute: u32,
    pub in_flight: u16,
    #[serde(deserialize_with = "url_or_blank")]
    pub data_url: Option<SecretUrl>,
    #[serde(default)]
    pub chains: BTreeMap<ChainId, MarketChain>,
}

impl MarketSettings {
    pub(super) fn check(&self) -> Result<(), String> {
        for (ChainId(id), chain) in &self.chains {
            require(
                TRADED_CHAINS.contains(id),
                &format!("market.chains.{id}: the chain must be 1, 8453 or 42161"),
            )?;
            for (symbol, token) in &chain.tokens {
                let key = format!("market.chains.{id}.tokens.{symbol}.decimals");
                require(
                    token.decimals <= MOST_DECIMALS,
                    &format!("{key} must be 0 to {MOST_DECIMALS}"),
                )?;
            }
        }
        Ok(())
    }
}

/// Changes to one chain's built-in addresses.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct MarketChain {
    pub quoter: Option<AddressSetting>,
    /// By venue name. These replace every built-in router, Aerodrome's too.
    pub v2_routers: Option<BTreeMap<String, AddressSetting>>,
    /// Aerodrome's router.
    pub aerodrome: Option<AddressSetting>,
    /// By symbol. These join the built-in ones.
    pub tokens: BTreeMap<String, ListedToken>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct ListedToken {
    pub address: AddressSetting,
    pub decimals: u8,
    /// Whether one token counts as one dollar.
    pub stable: Option<bool>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct PaywallSettings {
    pub pay_to: Option<AddressSetting>,
    pub facilitator: Option<SecretUrl>,
    pub network: String,
    pub replay_window: Span,
    pub prices: Prices,
}

impl PaywallSettings {
    pub(super) fn check(&self) -> Result<(), String> {
        require(
            self.pay_to.is_some() == self.facilitator.is_some(),
            "paywall.pay_to and paywall.facilitator must be set together",
        )?;
        require(
            self.pay_to != Some(AddressSetting(Address::ZERO)),
            "paywall.pay_to cannot be the zero address",
        )?;
        require(
            (1..=6 * 3600).contains(&self.replay_window.seconds()),
            "paywall.replay_window must be 1s to 6h",
        )
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub verify: UsdcPrice,
    pub safety: UsdcPrice,
    pub route: UsdcPrice,
    pub quotecheck: UsdcPrice,
    pub depth: UsdcPrice,
}

/// Atomic units of USDC, written as whole USDC: `"0.05"`.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct UsdcPrice(pub u128);

impl TryFrom<String> for UsdcPrice {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim().trim_start_matches('$');
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let is_plain = whole.len() <= 9 && fraction.len() <= 6 && !text.starts_with('-');
        let units = is_plain.then(|| parse_units(text, 6).ok()).flatten();
        let units = units.map(|units| units.get_absolute().saturating_to());
        let price = units.filter(|units| *units > 0).map(Self);
        price.ok_or("expected USDC above zero with at most 6 decimals, such as \"0.05\"")
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct AddressSetting(pub Address);

impl TryFrom<String> for AddressSetting {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        parse_address(&text).map(Self)
    }
}
