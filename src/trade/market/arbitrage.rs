//! `/verify`: whether buying on one venue and selling on another pays after its costs.

use alloy::primitives::{B256, U256};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::book::{Book, Quote, QuoteCoverage, Quoter, Swap, VenueKind};
use super::decimal::{Decimal, Raw, human};
use super::input::{RequestFields, tradable};
use super::listing::Token;
use super::{ETHER_DECIMALS, MarketError};
use crate::chain::pinned::Outage;
use crate::chain::rpc::Call;
use crate::util::input::BadInput;

const DEFAULT_SIZE: u64 = 100_000;
const LARGEST_SIZE: u64 = 1_000_000_000_000;
const FLASH_LOAN_BPS: u64 = 5;
const GAS_UNITS: u64 = 320_000;
const CAVEATS: [&str; 3] = [
    "Quotes hold for this block only, and others see the same pools.",
    "Priority fees, bids to builders and a rollup's data fee are not counted.",
    "A transfer tax would not show in a quote.",
];

pub struct ArbitrageRequest<'a> {
    base: &'a Token,
    target: &'a Token,
    size: U256,
    least_net: U256,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ArbitrageAnswer {
    verdict: Edge,
    chain_id: u64,
    chain_name: &'static str,
    block_number: u64,
    block_timestamp: u64,
    #[schema(value_type = String)]
    block_hash: B256,
    base: Token,
    target: Token,
    size: TradeSize,
    buy: TradeLeg,
    sell: TradeLeg,
    gross: Gain,
    net: Gain,
    costs: Costs,
    venues: Sides,
    method: QuotingMethod,
    #[serde(flatten)]
    coverage: QuoteCoverage,
    caveats: Vec<&'static str>,
}

#[derive(Debug, PartialEq, Serialize, ToSchema)]
enum Edge {
    #[serde(rename = "edge")]
    Pays,
    #[serde(rename = "no_edge_costs_ate_it")]
    CostsAteIt,
    #[serde(rename = "no_edge")]
    Loses,
}

#[derive(Serialize, ToSchema)]
struct TradeSize {
    raw: Raw,
    human: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Leg)]
struct TradeLeg {
    venue: String,
    kind: VenueKind,
    fee_bps: u32,
    amount_out_raw: Raw,
    amount_out_human: String,
}

/// A loss has a minus sign.
#[derive(Serialize, ToSchema)]
struct Gain {
    raw: String,
    human: String,
    bps: f64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Costs {
    flash_loan_premium_raw: Raw,
    flash_loan_premium_bps: u64,
    gas_units: u64,
    gas_price_gwei: Decimal,
    gas_token_usd: Decimal,
    gas_usd: Decimal,
    gas_raw: Raw,
    total_raw: Raw,
    note: &'static str,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Sides {
    quoted: usize,
    buy_side: Vec<SideQuote>,
    sell_side: Vec<SideQuote>,
    unavailable: Vec<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct SideQuote {
    venue: String,
    out_raw: Raw,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct QuotingMethod {
    quoting: &'static str,
    block_pinned: bool,
    same_venue_round_trip: bool,
    assumption: &'static str,
}

impl<'a> ArbitrageRequest<'a> {
    pub fn parse(input: &RequestFields<'a>) -> Result<Self, BadInput> {
        let (base, target) = (input.listed_or_usdc("base")?, input.listed("target")?);
        input.token_besides("target", base.address)?;
        let size = input
            .positive("size", LARGEST_SIZE)?
            .unwrap_or(Decimal::whole(DEFAULT_SIZE));
        Ok(Self {
            base,
            target,
            size: tradable("size", size.to_raw(base.decimals))?,
            least_net: input
                .decimal("minNet")?
                .unwrap_or_default()
                .to_raw(base.decimals),
        })
    }

    pub async fn answer(&self, quoter: &Quoter<'_>) -> Result<ArbitrageAnswer, MarketError> {
        let (base, target) = (self.base, self.target);
        let buys = quoter
            .book(Swap::new(base.address, target.address, self.size).direct())
            .await?;
        let buy = buys.needed(base, target)?;
        let sales = quoter
            .book(Swap::new(target.address, base.address, buy.amount_out.0).direct())
            .await?;
        let sale = sales.needed(target, base)?;
        let costs = self.costs(quoter).await?;

        let (returned, outlay) = (
            sale.amount_out.0,
            self.size.saturating_add(costs.total_raw.0),
        );
        let block = quoter.chain.block;
        Ok(ArbitrageAnswer {
            verdict: self.judge(returned, outlay),
            chain_id: quoter.listing.chain_id,
            chain_name: quoter.listing.name,
            block_number: block.number,
            block_timestamp: block.timestamp,
            block_hash: block.hash,
            base: base.clone(),
            target: target.clone(),
            size: TradeSize {
                raw: Raw(self.size),
                human: human(self.size, base.decimals),
            },
            buy: TradeLeg::new(buy, target),
            sell: TradeLeg::new(sale, base),
            gross: self.gain(returned, self.size),
            net: self.gain(returned, outlay),
            costs,
            venues: Sides::new(&buys, &sales),
            method: QuotingMethod {
                quoting: "QuoterV2 and each v2 venue's own router",
                block_pinned: true,
                same_venue_round_trip: buy.venue == sale.venue,
                assumption: "Both legs are quoted on the same state: the buy does not move the pool that is sold to.",
            },
            coverage: buys.coverage(),
            caveats: CAVEATS.to_vec(),
        })
    }

    async fn costs(&self, quoter: &Quoter<'_>) -> Result<Costs, MarketError> {
        let gas_price = async {
            let price = quoter
                .chain
                .rpc
                .call(&Call::new("eth_gasPrice", json!([])))
                .await;
            Ok(price.map_err(Outage::from)?)
        };
        let (wei_per_gas, ether_usd, base_usd): (U256, _, _) = tokio::try_join!(
            gas_price,
            quoter.usd_price(&quoter.listing.weth),
            quoter.usd_price(self.base),
        )?;
        let gas_usd = Decimal::of_raw(wei_per_gas, ETHER_DECIMALS)
            .times(Decimal::whole(GAS_UNITS))
            .times(ether_usd);
        let gas = self.base.units_worth(gas_usd, base_usd);
        let premium = self.size * U256::from(FLASH_LOAN_BPS) / U256::from(10_000);
        Ok(Costs {
            flash_loan_premium_raw: Raw(premium),
            flash_loan_premium_bps: FLASH_LOAN_BPS,
            gas_units: GAS_UNITS,
            gas_price_gwei: Decimal::of_raw(wei_per_gas, 9),
            gas_token_usd: ether_usd,
            gas_usd,
            gas_raw: Raw(gas),
            total_raw: Raw(premium.saturating_add(gas)),
            note: "Raw costs are in the base token. The gas price is the node's current one.",
        })
    }

    fn judge(&self, returned: U256, outlay: U256) -> Edge {
        if returned > outlay.saturating_add(self.least_net) {
            Edge::Pays
        } else if returned > self.size {
            Edge::CostsAteIt
        } else {
            Edge::Loses
        }
    }

    fn gain(&self, returned: U256, outlay: U256) -> Gain {
        let (change, is_loss) = (returned.abs_diff(outlay), returned < outlay);
        let sign = if is_loss { "-" } else { "" };
        let share = Decimal::ratio(change, self.size).unwrap_or_default();
        let bps = share.times(Decimal::whole(10_000)).cut(2).approximate();
        Gain {
            raw: format!("{sign}{change}"),
            human: format!("{sign}{}", human(change, self.base.decimals)),
            bps: if is_loss { 0.0 - bps } else { bps },
        }
    }
}

impl TradeLeg {
    fn new(quote: &Quote, token_out: &Token) -> Self {
        Self {
            venue: quote.venue.clone(),
            kind: quote.kind,
            fee_bps: quote.way.fee_bps(),
            amount_out_raw: quote.amount_out,
            amount_out_human: human(quote.amount_out.0, token_out.decimals),
        }
    }
}

impl Sides {
    fn new(buys: &Book, sales: &Book) -> Self {
        let side = |book: &Book| {
            let quotes = book.quotes.iter();
            quotes
                .map(|quote| SideQuote {
                    venue: quote.venue.clone(),
                    out_raw: quote.amount_out,
                })
                .collect()
        };
        let mut unavailable = [&buys.unavailable[..], &sales.unavailable].concat();
        unavailable.sort();
        unavailable.dedup();
        Self {
            quoted: buys.quotes.len(),
            buy_side: side(buys),
            sell_side: side(sales),
            unavailable,
        }
    }
}
