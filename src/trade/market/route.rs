//! `/route`: the book for one swap.

use alloy::primitives::{Address, U256};
use serde::Serialize;
use utoipa::ToSchema;

use super::book::{Quote, QuoteCoverage, Quoter, Swap};
use super::decimal::Raw;
use super::input::RequestFields;
use crate::chain::pinned::Outage;
use crate::util::input::BadInput;

pub struct RouteRequest {
    token_in: Address,
    token_out: Address,
    pub amount_in: U256,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RouteAnswer {
    chain_id: u64,
    chain_name: &'static str,
    block_number: u64,
    amount_in: Raw,
    best: Option<Quote>,
    book: Vec<Quote>,
    unavailable: Vec<String>,
    #[serde(flatten)]
    coverage: QuoteCoverage,
    note: &'static str,
}

impl RouteRequest {
    pub fn parse(input: &RequestFields) -> Result<Self, BadInput> {
        let token_in = input.token("tokenIn")?;
        Ok(Self {
            token_in,
            token_out: input.token_besides("tokenOut", token_in)?,
            amount_in: input.raw_amount("amountIn")?,
        })
    }

    pub fn swap(&self) -> Swap {
        Swap::new(self.token_in, self.token_out, self.amount_in)
    }

    pub async fn answer(&self, quoter: &Quoter<'_>) -> Result<RouteAnswer, Outage> {
        let book = quoter.book(self.swap()).await?;
        Ok(RouteAnswer {
            chain_id: quoter.listing.chain_id,
            chain_name: quoter.listing.name,
            block_number: quoter.chain.block.number,
            amount_in: Raw(self.amount_in),
            best: book.best().cloned(),
            coverage: book.coverage(),
            book: book.quotes,
            unavailable: book.unavailable,
            note: "Each amount is the venue's own quote at this block, before gas and any transfer tax.",
        })
    }
}
