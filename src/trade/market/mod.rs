//! The five market checks, each from venues' own quotes at one block. `docs/market.md` has the rules.

mod arbitrage;
mod book;
mod decimal;
mod depth;
pub mod erc20;
mod fairness;
mod input;
mod listing;
mod route;
mod safety;

use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::{B256, keccak256};
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use serde::Serialize;
use serde_json::{Value, json};

pub use arbitrage::ArbitrageAnswer;
pub use decimal::{Decimal, Raw, human};
pub use depth::DepthAnswer;
pub use fairness::FairnessAnswer;
pub use listing::ChainListing;
pub use route::RouteAnswer;
pub use safety::SafetyAnswer;

use self::book::Quoter;
use self::input::RequestFields;
use self::safety::MarketData;
use crate::chain::pinned::{Chains, Outage, in_time};
use crate::config;
use crate::net::OperatorClient;
use crate::util::input::BadInput;

pub const ETHER_DECIMALS: u8 = 18;
const REMEMBERED_ANSWERS: u64 = 64;
/// The gas price and market data move even while the block does not.
const REMEMBERED_FOR: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MarketCheck {
    Verify,
    Safety,
    Route,
    Quotecheck,
    Depth,
}

impl MarketCheck {
    pub const ALL: [Self; 5] = [
        Self::Verify,
        Self::Safety,
        Self::Route,
        Self::Quotecheck,
        Self::Depth,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Verify => "verify",
            Self::Safety => "safety",
            Self::Route => "route",
            Self::Quotecheck => "quotecheck",
            Self::Depth => "depth",
        }
    }

    pub fn path(self) -> String {
        format!("/{}", self.name())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum MarketError {
    #[error(transparent)]
    BadInput(#[from] BadInput),
    #[error(transparent)]
    Outage(#[from] Outage),
    /// The chain was read, and lacks a pool that the check cannot do without.
    #[error("{0}")]
    Unmeasurable(String),
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum MarketFinding {
    Verify(Arc<ArbitrageAnswer>),
    Safety(Arc<SafetyAnswer>),
    Route(Arc<RouteAnswer>),
    Quotecheck(Arc<FairnessAnswer>),
    Depth(Arc<DepthAnswer>),
}

impl MarketFinding {
    /// Whether it could not look at what was asked about.
    pub fn is_out_of_reach(&self) -> bool {
        matches!(self, Self::Safety(answer) if answer.is_out_of_reach())
    }
}

pub struct Measured {
    pub finding: MarketFinding,
    pub block: u64,
    /// The same question was answered a moment ago, at the same block.
    pub is_repeat: bool,
}

enum MarketRequest<'a> {
    Verify(arbitrage::ArbitrageRequest<'a>),
    Safety(safety::SafetyRequest<'a>),
    Route(route::RouteRequest),
    Quotecheck(fairness::FairnessRequest),
    Depth(depth::DepthRequest<'a>),
}

pub struct MarketChecks {
    chains: Arc<Chains>,
    pub listings: Vec<ChainListing>,
    data: MarketData,
    recent: Cache<B256, MarketFinding>,
}

impl MarketChecks {
    pub fn new(
        settings: &config::trade::MarketSettings,
        chains: Arc<Chains>,
        client: OperatorClient,
    ) -> Self {
        Self {
            chains,
            listings: ChainListing::all(settings),
            data: MarketData {
                client,
                url: settings.data_url.clone(),
            },
            recent: Cache::builder()
                .max_capacity(REMEMBERED_ANSWERS)
                .eviction_policy(EvictionPolicy::lru())
                .time_to_live(REMEMBERED_FOR)
                .build(),
        }
    }

    pub async fn measure(&self, check: MarketCheck, body: &Value) -> Result<Measured, MarketError> {
        let input = RequestFields::new(body, &self.listings)?;
        let request = MarketRequest::parse(check, &input)?;
        in_time(async {
            let chain = self.chains.pin(input.listing.chain_id).await?;
            let block = chain.block;
            let key = keccak256(json!([check.name(), block.hash, body]).to_string());
            let (finding, is_repeat) = match self.recent.get(&key) {
                Some(finding) => (finding, true),
                None => {
                    let listing = input.listing;
                    let quoter = Quoter { listing, chain };
                    let finding = request.answer(&quoter, &self.data).await?;
                    self.recent.insert(key, finding.clone());
                    (finding, false)
                }
            };
            Ok(Measured {
                finding,
                block: block.number,
                is_repeat,
            })
        })
        .await
    }
}

impl<'a> MarketRequest<'a> {
    fn parse(check: MarketCheck, input: &RequestFields<'a>) -> Result<Self, BadInput> {
        match check {
            MarketCheck::Verify => arbitrage::ArbitrageRequest::parse(input).map(Self::Verify),
            MarketCheck::Safety => safety::SafetyRequest::parse(input).map(Self::Safety),
            MarketCheck::Route => route::RouteRequest::parse(input).map(Self::Route),
            MarketCheck::Quotecheck => {
                fairness::FairnessRequest::parse(input).map(Self::Quotecheck)
            }
            MarketCheck::Depth => depth::DepthRequest::parse(input).map(Self::Depth),
        }
    }

    async fn answer(
        &self,
        quoter: &Quoter<'_>,
        data: &MarketData,
    ) -> Result<MarketFinding, MarketError> {
        Ok(match self {
            Self::Verify(request) => MarketFinding::Verify(request.answer(quoter).await?.into()),
            Self::Safety(request) => {
                MarketFinding::Safety(request.answer(quoter, data).await?.into())
            }
            Self::Route(request) => MarketFinding::Route(request.answer(quoter).await?.into()),
            Self::Quotecheck(request) => {
                MarketFinding::Quotecheck(request.answer(quoter).await?.into())
            }
            Self::Depth(request) => MarketFinding::Depth(request.answer(quoter).await?.into()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trade::catalogue;
    use crate::util::input::fields;

    #[test]
    fn each_field_that_a_schema_describes_is_read() {
        let listings = ChainListing::all(&config::Config::default().market);
        for check in MarketCheck::ALL {
            let offering = catalogue::market(check);
            let refused_field = |body: &Value| {
                let request = RequestFields::new(body, &listings)
                    .and_then(|input| MarketRequest::parse(check, &input).map(drop));
                request.err().map(|error| error.field)
            };
            assert_eq!(refused_field(&offering.example), None);
            // The venue is only repeated in the answer, so no value of it is refused.
            for field in fields(&offering.input).filter(|field| field.name != "venueClaimed") {
                let mut body = offering.example.clone();
                body[field.name] = json!({});
                assert_eq!(refused_field(&body), Some(field.name));
            }
        }
    }
}
