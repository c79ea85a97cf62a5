//! `/depth`: what a round trip costs at each of several sizes.

use alloy::primitives::{Address, U256};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::book::{Book, QuoteCoverage, Quoter, Swap};
use super::decimal::Decimal;
use super::input::{RequestFields, bad, tradable};
use super::listing::Token;
use super::{MarketError, erc20};
use crate::util::input::BadInput;

const DEFAULT_SIZES: [u64; 4] = [100, 1000, 10_000, 100_000];
const LARGEST_SIZE: u64 = 1_000_000;
const MOST_RUNGS: usize = 6;
const NOTES: [&str; 2] = [
    "Every rung is quoted alone at this block, and its sale is quoted on the pools as they were before its buy.",
    "Quotes do not show a transfer tax or a blocked sale; /safety does.",
];

pub struct DepthRequest<'a> {
    token: Address,
    base: &'a Token,
    sizes_usd: Vec<Decimal>,
    tolerance_pct: Decimal,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DepthAnswer {
    token: DepthToken,
    block_number: u64,
    max_round_trip_pct: Decimal,
    capacity_usd: Decimal,
    ladder: Vec<Rung>,
    #[serde(flatten)]
    coverage: QuoteCoverage,
    checked: Vec<&'static str>,
    notes: Vec<&'static str>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct DepthToken {
    #[schema(value_type = String)]
    address: Address,
    decimals: u8,
    base: String,
    chain_id: u64,
}

#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Rung {
    size_usd: Decimal,
    fillable: bool,
    buy_venue: Option<String>,
    sell_venue: Option<String>,
    got_tokens: Option<Decimal>,
    implied_price_usd: Option<Decimal>,
    impact_pct: Option<Decimal>,
    round_trip_cost_pct: Option<Decimal>,
    under_tolerance: bool,
}

/// One size, bought and sold again.
struct RoundTrip<'a> {
    size_usd: Decimal,
    spent: U256,
    buys: &'a Book,
    sales: &'a Book,
}

impl<'a> DepthRequest<'a> {
    pub fn parse(input: &RequestFields<'a>) -> Result<Self, BadInput> {
        let base = input.listed_or_usdc("baseSymbol")?;
        Ok(Self {
            token: input.token_besides("tokenAddress", base.address)?,
            base,
            sizes_usd: sizes(&input.body["sizesUsd"])?,
            tolerance_pct: input
                .positive("maxRoundTripPct", 100)?
                .unwrap_or(Decimal::whole(1)),
        })
    }

    pub async fn answer(&self, quoter: &Quoter<'_>) -> Result<DepthAnswer, MarketError> {
        let (token, base) = (self.token, self.base);
        let base_usd = quoter.usd_price(base).await?;
        let in_base = |usd: &Decimal| tradable("sizesUsd", base.units_worth(*usd, base_usd));
        let spent: Vec<U256> = self
            .sizes_usd
            .iter()
            .map(in_base)
            .collect::<Result<_, _>>()?;

        let buys: Vec<Swap> = spent
            .iter()
            .map(|amount| Swap::new(base.address, token, *amount))
            .collect();
        let ask_decimals = quoter.chain.view(token, &erc20::decimalsCall {});
        let (buys, riders) = quoter.books(&buys, vec![ask_decimals]).await?;
        let decimals = riders.first().and_then(erc20::usable_decimals);
        let decimals = decimals.ok_or_else(|| {
            bad(
                "tokenAddress",
                "there is no token with usable decimals at this address",
            )
        })?;

        let sales: Vec<Swap> = buys
            .iter()
            .map(|book| Swap::new(token, base.address, book.best_out()))
            .collect();
        let (sales, _) = quoter.books(&sales, Vec::new()).await?;
        let trips = self
            .sizes_usd
            .iter()
            .zip(spent)
            .zip(buys.iter().zip(&sales));
        let trips = trips.map(|((&size_usd, spent), (buys, sales))| RoundTrip {
            size_usd,
            spent,
            buys,
            sales,
        });
        let ladder = self.ladder(trips, decimals);

        let fitting = ladder.iter().filter(|rung| rung.under_tolerance);
        let fullest = buys.iter().max_by_key(|book| book.quotes.len());
        Ok(DepthAnswer {
            token: DepthToken {
                address: token,
                decimals,
                base: base.symbol.clone(),
                chain_id: quoter.listing.chain_id,
            },
            block_number: quoter.chain.block.number,
            max_round_trip_pct: self.tolerance_pct,
            capacity_usd: fitting.map(|rung| rung.size_usd).max().unwrap_or_default(),
            coverage: fullest.unwrap_or(&Book::default()).coverage(),
            ladder,
            checked: vec!["entry", "exit", "impact"],
            notes: NOTES.to_vec(),
        })
    }

    fn ladder<'b>(&self, trips: impl Iterator<Item = RoundTrip<'b>>, decimals: u8) -> Vec<Rung> {
        let mut first_rate = None;
        let rung = |trip: RoundTrip| {
            let (Some(buy), Some(sale)) = (trip.buys.best(), trip.sales.best()) else {
                let buy_venue = trip.buys.best().map(|buy| buy.venue.clone());
                return Rung {
                    size_usd: trip.size_usd,
                    buy_venue,
                    ..Rung::default()
                };
            };
            let got = Decimal::of_raw(buy.amount_out.0, decimals);
            let rate = got.over(trip.size_usd).unwrap_or_default();
            let kept = rate.over(*first_rate.get_or_insert(rate));
            let cost = Decimal::shortfall_pct(sale.amount_out.0, trip.spent);
            Rung {
                size_usd: trip.size_usd,
                fillable: true,
                buy_venue: Some(buy.venue.clone()),
                sell_venue: Some(sale.venue.clone()),
                got_tokens: Some(got),
                implied_price_usd: trip.size_usd.over(got),
                impact_pct: kept.map(|kept| {
                    Decimal::whole(1)
                        .less(kept)
                        .times(Decimal::whole(100))
                        .cut(4)
                }),
                round_trip_cost_pct: Some(cost.cut(4)),
                under_tolerance: cost <= self.tolerance_pct,
            }
        };
        trips.map(rung).collect()
    }
}

/// The smallest few of the sizes that are in range.
fn sizes(given: &Value) -> Result<Vec<Decimal>, BadInput> {
    if given.is_null() {
        return Ok(DEFAULT_SIZES.map(Decimal::whole).to_vec());
    }
    let mut sizes: Vec<Decimal> = crate::util::json::items(given)
        .iter()
        .filter_map(Decimal::from_json)
        .collect();
    sizes.retain(|size| *size > Decimal::ZERO && *size <= Decimal::whole(LARGEST_SIZE));
    sizes.sort();
    sizes.dedup();
    sizes.truncate(MOST_RUNGS);
    match sizes.is_empty() {
        true => Err(bad(
            "sizesUsd",
            format!("expected a list of sizes above 0 and at most {LARGEST_SIZE}"),
        )),
        false => Ok(sizes),
    }
}
