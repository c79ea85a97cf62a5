//! The fields of a market request. A field that is null counts as missing.

use alloy::primitives::{Address, U256};
use serde_json::Value;

use super::decimal::Decimal;
use super::listing::{ChainListing, Token};
use crate::config::trade::DEFAULT_CHAIN;
use crate::util::input::BadInput;
use crate::util::text::clean;
use crate::x402::Entry;
use crate::x402::network::{evm_address, fails_checksum};

pub struct RequestFields<'a> {
    pub body: &'a Value,
    pub listing: &'a ChainListing,
}

pub fn bad(field: &'static str, problem: impl Into<String>) -> BadInput {
    BadInput {
        field,
        problem: problem.into(),
    }
}

/// No venue can be asked about zero units, so such a size would pass for one with no pool.
pub fn tradable(field: &'static str, units: U256) -> Result<U256, BadInput> {
    match units.is_zero() {
        true => Err(bad(field, "it is less than the base token's smallest unit")),
        false => Ok(units),
    }
}

impl<'a> RequestFields<'a> {
    pub fn new(body: &'a Value, listings: &'a [ChainListing]) -> Result<Self, BadInput> {
        if !body.is_object() {
            return Err(bad("body", "expected a JSON object"));
        }
        let chain_id = match &body["chainId"] {
            Value::Null => Some(U256::from(DEFAULT_CHAIN)),
            given => Entry::whole_number(given),
        };
        let listing = listings
            .iter()
            .find(|listing| Some(U256::from(listing.chain_id)) == chain_id);
        let listing = listing.ok_or_else(|| bad("chainId", "expected 1, 8453 or 42161"))?;
        Ok(Self { body, listing })
    }

    fn text(&self, field: &'static str) -> Result<Option<&'a str>, BadInput> {
        match &self.body[field] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.trim())),
            _ => Err(bad(field, "expected a string")),
        }
    }

    pub fn required_text(&self, field: &'static str) -> Result<&'a str, BadInput> {
        self.text(field)?.ok_or_else(|| bad(field, "required"))
    }

    pub fn listed(&self, field: &'static str) -> Result<&'a Token, BadInput> {
        let symbol = self.required_text(field)?;
        self.listing.token(symbol).ok_or_else(|| {
            let known: Vec<&str> = self
                .listing
                .tokens()
                .map(|token| token.symbol.as_str())
                .collect();
            let (symbol, chain) = (clean(symbol, 50), self.listing.name);
            bad(
                field,
                format!(
                    "\"{symbol}\" is not listed on {chain}, which has {}",
                    known.join(", ")
                ),
            )
        })
    }

    pub fn listed_or_usdc(&self, field: &'static str) -> Result<&'a Token, BadInput> {
        match self.body[field] {
            Value::Null => Ok(&self.listing.usdc),
            _ => self.listed(field),
        }
    }

    /// A listed symbol, or any address.
    pub fn token(&self, field: &'static str) -> Result<Address, BadInput> {
        let text = self.required_text(field)?;
        match evm_address(text) {
            Some(address) if fails_checksum(text, address) => {
                Err(bad(field, "the address fails its EIP-55 checksum"))
            }
            Some(address) => Ok(address),
            None if text.starts_with("0x") => Err(bad(field, "an address is 0x and 40 hex digits")),
            None => self.listed(field).map(|token| token.address),
        }
    }

    /// As [`Self::token`], for one that is traded against `other`.
    pub fn token_besides(&self, field: &'static str, other: Address) -> Result<Address, BadInput> {
        let token = Some(self.token(field)?).filter(|token| *token != other);
        token.ok_or_else(|| bad(field, "both sides of the trade are the same token"))
    }

    pub fn raw_amount(&self, field: &'static str) -> Result<U256, BadInput> {
        // The v3 quoter takes the amount as a signed integer.
        let amount = Entry::whole_number(&self.body[field])
            .filter(|amount| !amount.is_zero() && !amount.bit(255));
        amount.ok_or_else(|| {
            bad(
                field,
                "expected the token's smallest units, above zero, as a string of digits",
            )
        })
    }

    pub fn decimal(&self, field: &'static str) -> Result<Option<Decimal>, BadInput> {
        let given = Some(&self.body[field]).filter(|value| !value.is_null());
        let parse = |value| {
            Decimal::from_json(value).ok_or_else(|| bad(field, "expected a number, not below zero"))
        };
        given.map(parse).transpose()
    }

    /// A number above zero and at most `most`.
    pub fn positive(&self, field: &'static str, most: u64) -> Result<Option<Decimal>, BadInput> {
        match self.decimal(field)? {
            Some(number) if number == Decimal::ZERO || number > Decimal::whole(most) => Err(bad(
                field,
                format!("expected a number above 0 and at most {most}"),
            )),
            number => Ok(number),
        }
    }
}
