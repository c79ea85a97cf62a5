//! A book: what each venue's own contract says that a swap pays. No pool mathematics is done here.

use std::cmp::Reverse;

use alloy::primitives::aliases::{U24, U160};
use alloy::primitives::{Address, U256};
use alloy::sol;
use serde::Serialize;
use utoipa::ToSchema;

use super::MarketError;
use super::decimal::{Decimal, Raw};
use super::listing::{ChainListing, Pools, Token, Venue};
use crate::chain::pinned::{CallOutcome, Outage, Pinned};
use crate::chain::rpc::Call;

/// Also Aerodrome's default for a pool that is not stable.
const V2_FEE_BPS: u32 = 30;
const STABLE_FEE_BPS: u32 = 5;

sol! {
    struct SingleHop {
        address tokenIn;
        address tokenOut;
        uint256 amountIn;
        uint24 fee;
        uint160 sqrtPriceLimitX96;
    }
    function quoteExactInputSingle(SingleHop hop) returns (uint256 amountOut);
    function quoteExactInput(bytes path, uint256 amountIn) returns (uint256 amountOut);
    function getAmountsOut(uint256 amountIn, address[] path) returns (uint256[] amounts);

    interface Aerodrome {
        struct Route { address from; address to; bool stable; address factory; }
        function getAmountsOut(uint256 amountIn, Route[] routes) returns (uint256[] amounts);
    }
}

#[derive(Clone, Copy)]
pub struct Swap {
    from: Address,
    to: Address,
    amount: U256,
    may_hop: bool,
}

impl Swap {
    /// Directly, or through WETH.
    pub fn new(from: Address, to: Address, amount: U256) -> Self {
        Self {
            from,
            to,
            amount,
            may_hop: true,
        }
    }

    pub fn direct(self) -> Self {
        Self {
            may_hop: false,
            ..self
        }
    }
}

/// One venue and one path through it.
#[derive(Clone, Debug)]
pub struct VenuePath {
    pub venue: Venue,
    pub path: Vec<Address>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum VenueKind {
    V2,
    V3,
    V3Path,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Quote {
    pub venue: String,
    pub kind: VenueKind,
    pub amount_out: Raw,
    #[serde(skip)]
    pub way: VenuePath,
}

#[derive(Debug, Default)]
pub struct Book {
    /// Best first.
    pub quotes: Vec<Quote>,
    /// Every venue without a quote.
    pub unavailable: Vec<String>,
    /// Those of them whose contract did not answer as a venue does.
    broken: Vec<String>,
}

/// How whole the books behind an answer are.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Coverage)]
pub struct QuoteCoverage {
    quote_status: QuoteStatus,
    unavailable_reason: Option<String>,
}

impl QuoteCoverage {
    /// Whether some venue did not answer.
    pub fn is_partial(&self) -> bool {
        matches!(self.quote_status, QuoteStatus::Partial)
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum QuoteStatus {
    Ok,
    Partial,
    NoPool,
}

impl VenuePath {
    fn label(&self) -> String {
        match self.path.len() {
            2 => self.venue.name.clone(),
            _ => format!("{} via hop", self.venue.name),
        }
    }

    fn kind(&self) -> VenueKind {
        match (self.venue.pools, self.path.len()) {
            (Pools::V2 | Pools::Aerodrome { .. }, _) => VenueKind::V2,
            (Pools::V3 { .. }, 2) => VenueKind::V3,
            (Pools::V3 { .. }, _) => VenueKind::V3Path,
        }
    }

    pub fn fee_bps(&self) -> u32 {
        match self.venue.pools {
            Pools::V3 { fee } => fee / 100,
            Pools::Aerodrome { is_stable: true } => STABLE_FEE_BPS,
            _ => V2_FEE_BPS,
        }
    }

    fn call(&self, chain: &Pinned, amount: U256) -> Call {
        let contract = self.venue.contract;
        match (self.venue.pools, &self.path[..]) {
            (Pools::Aerodrome { is_stable }, path) => {
                let routes = path.windows(2).map(|hop| Aerodrome::Route {
                    from: hop[0],
                    to: hop[1],
                    stable: is_stable,
                    // The router's default.
                    factory: Address::ZERO,
                });
                let call = Aerodrome::getAmountsOutCall {
                    amountIn: amount,
                    routes: routes.collect(),
                };
                chain.view(contract, &call)
            }
            (Pools::V2, path) => chain.view(
                contract,
                &getAmountsOutCall {
                    amountIn: amount,
                    path: path.to_vec(),
                },
            ),
            (Pools::V3 { fee }, &[from, to]) => {
                let hop = SingleHop {
                    tokenIn: from,
                    tokenOut: to,
                    amountIn: amount,
                    fee: U24::from(fee),
                    sqrtPriceLimitX96: U160::ZERO,
                };
                chain.view(contract, &quoteExactInputSingleCall { hop })
            }
            (Pools::V3 { fee }, path) => {
                let tokens: Vec<&[u8]> = path.iter().map(|token| token.as_slice()).collect();
                let path = tokens.join(&U24::from(fee).to_be_bytes::<3>()[..]).into();
                chain.view(
                    contract,
                    &quoteExactInputCall {
                        path,
                        amountIn: amount,
                    },
                )
            }
        }
    }

    /// Zero if there is no pool; `None` if the answer is not a quote at all.
    fn amount_out(&self, outcome: &CallOutcome) -> Option<U256> {
        match self.venue.pools {
            _ if outcome.bytes().is_none() => Some(U256::ZERO),
            Pools::V3 { .. } => outcome.decode::<quoteExactInputCall>(),
            _ => outcome.decode::<getAmountsOutCall>()?.pop(),
        }
    }
}

impl Book {
    fn new(answers: impl Iterator<Item = (VenuePath, CallOutcome)>) -> Result<Self, Outage> {
        let mut book = Self::default();
        for (way, outcome) in answers {
            let (venue, amount_out) = (way.label(), way.amount_out(&outcome));
            if amount_out.is_none() {
                book.broken.push(venue.clone());
            }
            match amount_out.filter(|amount| !amount.is_zero()) {
                Some(amount) => book.quotes.push(Quote {
                    venue,
                    kind: way.kind(),
                    amount_out: Raw(amount),
                    way,
                }),
                None => book.unavailable.push(venue),
            }
        }
        if book.quotes.is_empty() && !book.broken.is_empty() && book.broken == book.unavailable {
            return Err(Outage(
                "no venue's address holds a working contract; see market.chains".into(),
            ));
        }
        book.quotes.sort_by_key(|quote| Reverse(quote.amount_out.0));
        Ok(book)
    }

    pub fn best(&self) -> Option<&Quote> {
        self.quotes.first()
    }

    /// What the best venue pays; zero if none quotes.
    pub fn best_out(&self) -> U256 {
        self.best().map_or(U256::ZERO, |quote| quote.amount_out.0)
    }

    /// Fails if there is no quote while a venue is broken, since that one may have had the pool.
    pub fn ensure_conclusive(&self) -> Result<(), Outage> {
        match self.breakage() {
            Some(breakage) if self.quotes.is_empty() => Err(Outage(breakage)),
            _ => Ok(()),
        }
    }

    /// The best quote, where a check cannot do without one.
    pub fn needed(&self, from: &Token, to: &Token) -> Result<&Quote, MarketError> {
        self.ensure_conclusive()?;
        let (from, to) = (&from.symbol, &to.symbol);
        let reason = || format!("no venue quotes {from} to {to} at this size");
        self.best()
            .ok_or_else(|| MarketError::Unmeasurable(reason()))
    }

    fn breakage(&self) -> Option<String> {
        let venues = self.broken.join(", ");
        (!self.broken.is_empty()).then(|| format!("no working contract answered for {venues}"))
    }

    pub fn coverage(&self) -> QuoteCoverage {
        let (quote_status, unavailable_reason) = if let Some(breakage) = self.breakage() {
            (QuoteStatus::Partial, Some(breakage))
        } else if self.quotes.is_empty() {
            (
                QuoteStatus::NoPool,
                Some("no venue has a pool that takes this size".into()),
            )
        } else {
            (QuoteStatus::Ok, None)
        };
        QuoteCoverage {
            quote_status,
            unavailable_reason,
        }
    }
}

/// One chain's venues, at one block.
pub struct Quoter<'a> {
    pub listing: &'a ChainListing,
    pub chain: Pinned<'a>,
}

impl Quoter<'_> {
    pub async fn book(&self, swap: Swap) -> Result<Book, Outage> {
        let (mut books, _) = self.books(&[swap], Vec::new()).await?;
        Ok(books.pop().unwrap_or_default())
    }

    /// A book for each swap, and the outcomes of the extra calls in `riders`, all from one batch.
    pub async fn books(
        &self,
        swaps: &[Swap],
        riders: Vec<Call>,
    ) -> Result<(Vec<Book>, Vec<CallOutcome>), Outage> {
        let ways: Vec<Vec<VenuePath>> = swaps.iter().map(|swap| self.ways(swap)).collect();
        let mut calls = Vec::new();
        for (swap, ways) in swaps.iter().zip(&ways) {
            calls.extend(ways.iter().map(|way| way.call(&self.chain, swap.amount)));
        }
        calls.extend(riders);
        let mut outcomes = self.chain.read(&calls).await?.into_iter();
        let books = ways
            .into_iter()
            .map(|ways| Book::new(ways.into_iter().zip(outcomes.by_ref())));
        Ok((books.collect::<Result<_, _>>()?, outcomes.collect()))
    }

    fn ways(&self, swap: &Swap) -> Vec<VenuePath> {
        if swap.amount.is_zero() {
            return Vec::new();
        }
        let weth = self.listing.weth.address;
        let mut paths = vec![vec![swap.from, swap.to]];
        if swap.may_hop && swap.from != weth && swap.to != weth {
            paths.push(vec![swap.from, weth, swap.to]);
        }
        let through = |path: Vec<Address>| {
            let venues = self.listing.venues.iter();
            venues.map(move |venue| VenuePath {
                venue: venue.clone(),
                path: path.clone(),
            })
        };
        paths.into_iter().flat_map(through).collect()
    }

    /// A listed token's price in dollars: what one sells for, unless it is a stablecoin.
    pub async fn usd_price(&self, token: &Token) -> Result<Decimal, MarketError> {
        if token.is_stable {
            return Ok(Decimal::whole(1));
        }
        let (one, usdc) = (Decimal::whole(1).to_raw(token.decimals), &self.listing.usdc);
        let book = self
            .book(Swap::new(token.address, usdc.address, one))
            .await?;
        let on_v3 = book.quotes.iter().find(|quote| quote.kind != VenueKind::V2);
        let quote = on_v3.unwrap_or(book.needed(token, usdc)?);
        Ok(Decimal::of_raw(quote.amount_out.0, usdc.decimals))
    }
}
