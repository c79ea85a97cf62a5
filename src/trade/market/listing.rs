//! Each chain's tokens and venues: the built-in addresses, as changed by `[market.chains]`.

use alloy::primitives::{Address, U256, address};
use serde::Serialize;
use utoipa::ToSchema;

use super::Decimal;
use crate::config::ChainId;
use crate::config::trade::{MarketChain, MarketSettings};

/// Uniswap v3's fees, in millionths.
const FEE_TIERS: [u32; 4] = [100, 500, 3000, 10_000];
const STABLES: [&str; 3] = ["USDC", "USDT", "DAI"];

struct BuiltIn {
    chain_id: u64,
    name: &'static str,
    quoter: Address,
    v2_routers: &'static [(&'static str, Address)],
    aerodrome: Option<Address>,
    /// Beside USDC and WETH.
    tokens: &'static [(&'static str, u8, Address)],
    usdc: Address,
    weth: Address,
}

#[rustfmt::skip]
const BUILT_IN: [BuiltIn; 3] = [
    BuiltIn {
        chain_id: 1,
        name: "ethereum",
        quoter: address!("0x61fFE014bA17989E743c5F6cB21bF9697530B21e"),
        v2_routers: &[
            ("uniswap-v2", address!("0x7a250d5630B4cF539739dF2C5dAcb4c659F2488D")),
            ("sushiswap",  address!("0xd9e1cE17f2641f24aE83637ab66a2cca9C378B9F")),
        ],
        aerodrome: None,
        usdc: address!("0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"),
        weth: address!("0xC02aaA39b223FE8D0A0e5C4F27eAD9083C756Cc2"),
        tokens: &[
            ("WBTC", 8, address!("0x2260FAC5E5542a773Aa44fBCfeDf7C193bc2C599")),
            ("DAI", 18, address!("0x6B175474E89094C44Da98b954EedeAC495271d0F")),
            ("USDT", 6, address!("0xdAC17F958D2ee523a2206206994597C13D831ec7")),
        ],
    },
    BuiltIn {
        chain_id: 8453,
        name: "base",
        quoter: address!("0x3d4e44Eb1374240CE5F1B871ab261CD16335B76a"),
        v2_routers: &[("uniswap-v2", address!("0x4752ba5DBc23f44D87826276BF6Fd6b1C372aD24"))],
        aerodrome: Some(address!("0xcF77a3Ba9A5CA399B7c97c74d54e5b1Beb874E43")),
        usdc: crate::chain::BASE_USDC,
        weth: address!("0x4200000000000000000000000000000000000006"),
        tokens: &[
            ("cbBTC", 8, address!("0xcbB7C0000aB88B473b1f5aFd9ef808440eed33Bf")),
            ("DAI", 18,  address!("0x50c5725949A6F0c72E6C4a641F24049A917DB0Cb")),
        ],
    },
    BuiltIn {
        chain_id: 42161,
        name: "arbitrum",
        quoter: address!("0x61fFE014bA17989E743c5F6cB21bF9697530B21e"),
        v2_routers: &[
            ("uniswap-v2", address!("0x4752ba5DBc23f44D87826276BF6Fd6b1C372aD24")),
            ("sushiswap",  address!("0x1b02dA8Cb0d097eB8D57A175b88c7D8b47997506")),
        ],
        aerodrome: None,
        usdc: address!("0xaf88d065e77c8cC2239327C5EDb3A432268e5831"),
        weth: address!("0x82aF49447D8a07e3bd95BD0d56f35241523fBab1"),
        tokens: &[
            ("WBTC", 8, address!("0x2f2a2543B76A4166549F7aaB2e75Bef0aefC5B0f")),
            ("USDT", 6, address!("0xFd086bC7CD5C481DCC9C85ebE478A1C0b69FCbb9")),
            ("ARB", 18, address!("0x912CE59144191C1204E64559FE8253a0e49E6548")),
        ],
    },
];

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = ListedToken)]
pub struct Token {
    pub symbol: String,
    #[schema(value_type = String)]
    pub address: Address,
    pub decimals: u8,
    /// Whether one token counts as one dollar.
    #[serde(skip)]
    pub is_stable: bool,
}

#[derive(Clone, Debug)]
pub struct Venue {
    pub name: String,
    /// A router, or the v3 quoter.
    pub contract: Address,
    pub pools: Pools,
}

/// The kind of pool that a venue trades through.
#[derive(Clone, Copy, Debug)]
pub enum Pools {
    V2,
    V3 { fee: u32 },
    Aerodrome { is_stable: bool },
}

#[derive(Debug)]
pub struct ChainListing {
    pub chain_id: u64,
    pub name: &'static str,
    pub usdc: Token,
    pub weth: Token,
    others: Vec<Token>,
    pub venues: Vec<Venue>,
}

impl ChainListing {
    pub fn all(settings: &MarketSettings) -> Vec<Self> {
        let unchanged = MarketChain::default();
        let listing = |chain: &BuiltIn| {
            let changes = settings.chains.get(&ChainId(chain.chain_id));
            Self::new(chain, changes.unwrap_or(&unchanged))
        };
        BUILT_IN.iter().map(listing).collect()
    }

    fn new(chain: &BuiltIn, changes: &MarketChain) -> Self {
        let mut listing = Self {
            chain_id: chain.chain_id,
            name: chain.name,
            usdc: Token::new(&("USDC", 6, chain.usdc)),
            weth: Token::new(&("WETH", 18, chain.weth)),
            others: chain.tokens.iter().map(Token::new).collect(),
            venues: venues(chain, changes),
        };
        for (symbol, own) in &changes.tokens {
            let mut token = Token::new(&(symbol, own.decimals, own.address.0));
            token.is_stable = own.stable.unwrap_or(token.is_stable);
            listing.put(token);
        }
        listing
    }

    fn put(&mut self, token: Token) {
        let is_replaced = |known: &Token| known.symbol.eq_ignore_ascii_case(&token.symbol);
        if is_replaced(&self.usdc) {
            self.usdc = token;
        } else if is_replaced(&self.weth) {
            self.weth = token;
        } else {
            self.others.retain(|known| !is_replaced(known));
            self.others.push(token);
        }
    }

    pub fn tokens(&self) -> impl Iterator<Item = &Token> {
        [&self.usdc, &self.weth].into_iter().chain(&self.others)
    }

    /// By symbol, in any letter case.
    pub fn token(&self, symbol: &str) -> Option<&Token> {
        self.tokens()
            .find(|token| token.symbol.eq_ignore_ascii_case(symbol))
    }
}

impl Token {
    /// The units that `usd` buys when one token costs `price_usd`, which is above zero.
    pub fn units_worth(&self, usd: Decimal, price_usd: Decimal) -> U256 {
        usd.over(price_usd)
            .unwrap_or_default()
            .to_raw(self.decimals)
    }

    fn new(&(symbol, decimals, address): &(&str, u8, Address)) -> Self {
        Self {
            symbol: symbol.to_owned(),
            address,
            decimals,
            is_stable: STABLES
                .iter()
                .any(|stable| stable.eq_ignore_ascii_case(symbol)),
        }
    }
}

fn venues(chain: &BuiltIn, changes: &MarketChain) -> Vec<Venue> {
    let v3 = FEE_TIERS.map(|fee| Venue {
        name: format!("uni-v3-{}%", Decimal::scaled(fee.into(), 4)),
        contract: changes.quoter.map_or(chain.quoter, |quoter| quoter.0),
        pools: Pools::V3 { fee },
    });
    let v2 = |name: &str, contract| Venue {
        name: name.to_owned(),
        contract,
        pools: Pools::V2,
    };
    let routers: Vec<Venue> = match &changes.v2_routers {
        Some(own) => own
            .iter()
            .map(|(name, router)| v2(name, router.0))
            .collect(),
        None => chain
            .v2_routers
            .iter()
            .map(|(name, router)| v2(name, *router))
            .collect(),
    };
    let built_in = chain.aerodrome.filter(|_| changes.v2_routers.is_none());
    let aerodrome = changes.aerodrome.map(|router| router.0).or(built_in);
    let aerodrome = aerodrome.into_iter().flat_map(|contract| {
        [("aerodrome", false), ("aerodrome-stable", true)].map(|(name, is_stable)| Venue {
            name: name.to_owned(),
            contract,
            pools: Pools::Aerodrome { is_stable },
        })
    });
    v3.into_iter().chain(routers).chain(aerodrome).collect()
}
