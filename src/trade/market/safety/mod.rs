//! `/safety`: whether a token that is bought can be sold again, and at a real price.

mod judge;
mod market_data;
mod simulation;

use alloy::primitives::{Address, U256};
use serde::Serialize;
use utoipa::ToSchema;

use self::judge::SafetyJudgement;
pub use self::market_data::MarketData;
use self::market_data::Pair;
use self::simulation::TradeSimulation;
use super::book::{Book, QuoteCoverage, Quoter, Swap};
use super::decimal::{Decimal, Raw};
use super::input::{RequestFields, tradable};
use super::listing::{Token, Venue};
use super::{MarketError, erc20};
use crate::chain;
use crate::chain::pinned::{CallOutcome, Outage, Pinned};
use crate::util::input::BadInput;

const DEFAULT_INTENDED_USD: u64 = 500;
const LARGEST_USD: u64 = 1_000_000_000;
const PROBE_USD: u64 = 25;

pub struct SafetyRequest<'a> {
    as_sent: &'a str,
    token: Address,
    base: &'a Token,
    intended_usd: Decimal,
    offered_price: Option<Decimal>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SafetyAnswer {
    #[serde(flatten)]
    judgement: SafetyJudgement,
    token: SafetyToken,
    block_number: u64,
    evidence: SafetyEvidence,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct SafetyToken {
    input: String,
    #[schema(value_type = String)]
    address: Address,
    chain_id: u64,
    chain_name: &'static str,
    name: Option<String>,
    symbol: Option<String>,
    decimals: Option<u8>,
}

#[derive(Serialize, ToSchema)]
struct SafetyEvidence {
    contract: TokenContract,
    market: Option<Pair>,
    /// Why the market data was not read.
    #[serde(rename = "marketError", skip_serializing_if = "Option::is_none")]
    market_error: Option<String>,
    /// Absent if the address holds no usable token.
    #[serde(flatten)]
    trading: Option<Trading>,
}

/// The name and symbol are the token's own words.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TokenContract {
    #[schema(value_type = String)]
    address: Address,
    has_code: bool,
    name: Option<String>,
    symbol: Option<String>,
    decimals: Option<u8>,
    total_supply: Option<Raw>,
}

#[derive(Serialize, ToSchema)]
struct Trading {
    sellability: Sellability,
    liquidity: Liquidity,
    price: PriceComparison,
    simulation: TradeSimulation,
    #[serde(skip)]
    elsewhere: Elsewhere,
}

/// What is known of trading outside the venues that are quoted here.
#[derive(Clone, Copy, PartialEq)]
enum Elsewhere {
    /// No sign of any.
    Nothing,
    /// Nothing is quoted here, and the market data was not read.
    Unknown,
    /// A sale is quoted here, and the deepest pair is not.
    Deeper,
    /// The token has a market, and no sale into it can be quoted here.
    Only,
}

impl Elsewhere {
    fn of(
        market: &Result<Option<Pair>, String>,
        venues: &[Venue],
        buys: &Book,
        sale: &Book,
    ) -> Self {
        let (can_buy, can_sell) = (buys.best().is_some(), sale.best().is_some());
        match market {
            Err(_) if !can_buy && !can_sell => Self::Unknown,
            Ok(Some(pair)) if !pair.is_drained() => match (can_sell, pair.is_outside(venues)) {
                (true, true) => Self::Deeper,
                (false, true) => Self::Only,
                // A pool of a kind, or against a token, that no way here goes through.
                (false, false) if !can_buy => Self::Only,
                _ => Self::Nothing,
            },
            _ => Self::Nothing,
        }
    }
}

impl SafetyAnswer {
    /// Whether the token may well trade only where it could not be tried.
    pub fn is_out_of_reach(&self) -> bool {
        let mut trading = self.evidence.trading.iter();
        trading.any(|trading| matches!(trading.elsewhere, Elsewhere::Only | Elsewhere::Unknown))
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Sellability {
    /// Null if its market is on a venue that is not quoted here.
    can_sell: Option<bool>,
    /// Null if the token has no price to size the sale by.
    probed_in_usd: Option<u64>,
    probed_units: Raw,
    venues_that_quote: Vec<String>,
    probe_realized_usd: Decimal,
    #[serde(flatten)]
    coverage: QuoteCoverage,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Liquidity {
    intended_usd: Decimal,
    buy_venue: Option<String>,
    sell_venue: Option<String>,
    round_trip_cost_pct: Option<Decimal>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct PriceComparison {
    offered: Option<Decimal>,
    /// What the probe's sale paid for each token, in dollars.
    chain_consensus_per_token: Option<Decimal>,
}

impl<'a> SafetyRequest<'a> {
    pub fn parse(input: &RequestFields<'a>) -> Result<Self, BadInput> {
        let base = input.listed_or_usdc("baseSymbol")?;
        Ok(Self {
            as_sent: input.required_text("tokenAddress")?,
            token: input.token_besides("tokenAddress", base.address)?,
            base,
            intended_usd: input
                .positive("intendedUsd", LARGEST_USD)?
                .unwrap_or(Decimal::whole(DEFAULT_INTENDED_USD)),
            offered_price: input.positive("offeredPriceUsd", LARGEST_USD)?,
        })
    }

    pub async fn answer(
        &self,
        quoter: &Quoter<'_>,
        data: &MarketData,
    ) -> Result<SafetyAnswer, MarketError> {
        let listing = quoter.listing;
        let (contract, pair) = tokio::join!(
            TokenContract::read(&quoter.chain, self.token),
            data.deepest_pair(listing.name, self.token)
        );
        let contract = contract?;
        let trading = match contract.decimals {
            Some(decimals) => Some(self.trade(quoter, decimals, &pair).await?),
            None => None,
        };
        let (market, market_error) = match pair {
            Ok(pair) => (pair, None),
            Err(cause) => (None, Some(cause)),
        };
        let token = SafetyToken {
            input: self.as_sent.to_owned(),
            address: self.token,
            chain_id: listing.chain_id,
            chain_name: listing.name,
            name: contract.name.clone(),
            symbol: contract.symbol.clone(),
            decimals: contract.decimals,
        };
        let evidence = SafetyEvidence {
            contract,
            market,
            market_error,
            trading,
        };
        Ok(SafetyAnswer {
            judgement: SafetyJudgement::of(&evidence, chain::now()),
            token,
            block_number: quoter.chain.block.number,
            evidence,
        })
    }

    async fn trade(
        &self,
        quoter: &Quoter<'_>,
        decimals: u8,
        market: &Result<Option<Pair>, String>,
    ) -> Result<Trading, MarketError> {
        let market_price = market.iter().flatten().find_map(|pair| pair.price_usd);
        let (token, base) = (self.token, self.base);
        let base_usd = quoter.usd_price(base).await?;
        let spent = tradable("intendedUsd", base.units_worth(self.intended_usd, base_usd))?;
        let buys = quoter.book(Swap::new(base.address, token, spent)).await?;

        let entry_price = || {
            self.intended_usd
                .over(Decimal::of_raw(buys.best_out(), decimals))
        };
        let worth_probe = market_price
            .or_else(entry_price)
            .and_then(|price| Decimal::whole(PROBE_USD).over(price));
        let a_tenth = Decimal::scaled(1, 1);
        let probed = worth_probe
            .unwrap_or(a_tenth)
            .to_raw(decimals)
            .max(U256::ONE);
        let sale_of = |amount| quoter.book(Swap::new(token, base.address, amount));
        let (sales, probe) = tokio::try_join!(sale_of(buys.best_out()), sale_of(probed))?;
        probe.ensure_conclusive()?;
        let simulation =
            TradeSimulation::run(&quoter.chain, base.address, spent, &buys, &sales).await?;

        let realized = Decimal::of_raw(probe.best_out(), base.decimals).times(base_usd);
        let venue = |book: &Book| book.best().map(|quote| quote.venue.clone());
        let is_blocked = matches!(simulation, TradeSimulation::SaleFailed);
        let elsewhere = Elsewhere::of(market, &quoter.listing.venues, &buys, &probe);
        let can_sell = probe.best().is_some() && !is_blocked;
        Ok(Trading {
            elsewhere,
            sellability: Sellability {
                can_sell: (elsewhere != Elsewhere::Only).then_some(can_sell),
                probed_in_usd: worth_probe.map(|_| PROBE_USD),
                probed_units: Raw(probed),
                venues_that_quote: probe
                    .quotes
                    .iter()
                    .map(|quote| quote.venue.clone())
                    .collect(),
                probe_realized_usd: realized,
                coverage: probe.coverage(),
            },
            liquidity: Liquidity {
                intended_usd: self.intended_usd,
                buy_venue: venue(&buys),
                sell_venue: venue(&sales),
                round_trip_cost_pct: sales
                    .best()
                    .map(|sale| Decimal::shortfall_pct(sale.amount_out.0, spent).cut(4)),
            },
            price: PriceComparison {
                offered: self.offered_price,
                chain_consensus_per_token: probe
                    .best()
                    .and(realized.over(Decimal::of_raw(probed, decimals))),
            },
            simulation,
        })
    }
}

impl TokenContract {
    async fn read(chain: &Pinned<'_>, address: Address) -> Result<Self, Outage> {
        let calls = [
            chain.code(address),
            chain.view(address, &erc20::nameCall {}),
            chain.view(address, &erc20::symbolCall {}),
            chain.view(address, &erc20::decimalsCall {}),
            chain.view(address, &erc20::totalSupplyCall {}),
        ];
        let outcomes = chain.read(&calls).await?;
        let [CallOutcome::Returned(code), name, symbol, decimals, supply] = &outcomes[..] else {
            return Err(Outage("the token's code could not be read".into()));
        };
        Ok(Self {
            address,
            has_code: !code.is_empty(),
            name: erc20::text(name),
            symbol: erc20::text(symbol),
            decimals: erc20::usable_decimals(decimals),
            total_supply: erc20::number(supply).map(Raw),
        })
    }
}
