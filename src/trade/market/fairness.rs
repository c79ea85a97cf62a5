//! `/quotecheck`: an offered quote against the book.

use alloy::primitives::U256;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::book::{Book, Quote, QuoteCoverage, Quoter};
use super::decimal::{Decimal, Raw};
use super::input::{RequestFields, bad};
use super::route;
use crate::chain::pinned::Outage;
use crate::util::input::BadInput;
use crate::util::json;
use crate::util::text::clean;
use crate::x402::Entry;

const SHOWN_QUOTES: usize = 8;
const FAIR_FROM_PCT: u64 = 98;
const TOO_GOOD_FROM_PCT: u64 = 115;

pub struct FairnessRequest {
    swap: route::RouteRequest,
    /// `None` if the offer is not a whole number. One below zero counts as zero.
    amount_out: Option<U256>,
    offered: Offered,
}

#[derive(Serialize, ToSchema)]
pub struct FairnessAnswer {
    verdict: Fairness,
    notes: Vec<&'static str>,
    evidence: FairnessEvidence,
    #[serde(flatten)]
    coverage: QuoteCoverage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Fairness {
    Fair,
    Overpaying,
    TooGoodToBeTrue,
    Unknown,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct FairnessEvidence {
    offered: Offered,
    block_number: u64,
    amount_in: Raw,
    book: Vec<Quote>,
    unavailable: Vec<String>,
    chain_best: Option<Quote>,
    ratio_vs_chain_best: Option<Decimal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shortfall_bps: Option<Decimal>,
}

/// The caller's own words.
#[derive(Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Offered {
    quoted_out: String,
    claimed_venue: Option<String>,
    claimed_chain: Option<String>,
}

impl FairnessRequest {
    pub fn parse(input: &RequestFields) -> Result<Self, BadInput> {
        let swap = route::RouteRequest::parse(input)?;
        let text =
            |field: &str| json::scalar_text(&input.body[field]).map(|text| clean(text.trim(), 100));
        let quoted_out =
            text("quotedOut").ok_or_else(|| bad("quotedOut", "required, as a string of digits"))?;
        if is_rounded(&input.body["quotedOut"]) {
            return Err(bad(
                "quotedOut",
                "a JSON number cannot hold this exactly; send a string of digits",
            ));
        }
        let amount_out = match quoted_out.strip_prefix('-').and_then(Decimal::parse) {
            Some(_) => Some(U256::ZERO),
            None => Entry::whole_number(&quoted_out.as_str().into()),
        };
        let offered = Offered {
            quoted_out,
            claimed_venue: text("venueClaimed"),
            claimed_chain: text("chainIn"),
        };
        Ok(Self {
            swap,
            amount_out,
            offered,
        })
    }

    pub async fn answer(&self, quoter: &Quoter<'_>) -> Result<FairnessAnswer, Outage> {
        let book = quoter.book(self.swap.swap()).await?;
        Ok(self.compare(book, quoter.chain.block.number))
    }

    fn compare(&self, mut book: Book, block_number: u64) -> FairnessAnswer {
        let best = book.best_out();
        let (verdict, note) = judge(self.swap.amount_in, self.amount_out, best);
        let shortfall = |offer| {
            Decimal::shortfall_pct(offer, best)
                .times(Decimal::whole(100))
                .cut(2)
        };
        book.quotes.truncate(SHOWN_QUOTES);
        FairnessAnswer {
            verdict,
            notes: vec![note],
            coverage: book.coverage(),
            evidence: FairnessEvidence {
                offered: self.offered.clone(),
                block_number,
                amount_in: Raw(self.swap.amount_in),
                chain_best: book.best().cloned(),
                ratio_vs_chain_best: self
                    .amount_out
                    .and_then(|offer| Decimal::ratio(offer, best)),
                shortfall_bps: self
                    .amount_out
                    .filter(|_| verdict == Fairness::Overpaying)
                    .map(shortfall),
                book: book.quotes,
                unavailable: book.unavailable,
            },
        }
    }
}

/// A whole number that arrived as a float has lost its last digits.
fn is_rounded(value: &Value) -> bool {
    value.is_f64()
        && value
            .as_f64()
            .is_some_and(|number| number > 0.0 && number.fract() == 0.0)
}

fn judge(amount_in: U256, offer: Option<U256>, best: U256) -> (Fairness, &'static str) {
    let Some(offer) = offer else {
        return (
            Fairness::TooGoodToBeTrue,
            "The offer is not a whole number of units, so no contract produced it.",
        );
    };
    match Decimal::ratio(offer, best) {
        _ if offer.is_zero() => (Fairness::Unknown, "The offer is not above zero."),
        _ if offer == amount_in => (
            Fairness::TooGoodToBeTrue,
            "The offer only repeats the input amount.",
        ),
        None => (
            Fairness::Unknown,
            "No venue quotes this swap, so there is nothing to compare with.",
        ),
        Some(ratio) if ratio < Decimal::scaled(FAIR_FROM_PCT, 2) => (
            Fairness::Overpaying,
            "The offer is over 2% below the best venue's quote.",
        ),
        Some(ratio) if ratio >= Decimal::scaled(TOO_GOOD_FROM_PCT, 2) => (
            Fairness::TooGoodToBeTrue,
            "The offer is 15% or more above the best venue's quote.",
        ),
        Some(_) => (
            Fairness::Fair,
            "The offer is in line with the best venue's quote.",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_thresholds_are_exact() {
        let best = U256::from(10).pow(U256::from(30));
        let pct = |pct: u64| best / U256::from(100) * U256::from(pct);
        for (offer, best, expected) in [
            (Some(pct(98) - U256::ONE), best, Fairness::Overpaying),
            (Some(pct(98)), best, Fairness::Fair),
            (Some(pct(115) - U256::ONE), best, Fairness::Fair),
            (Some(pct(115)), best, Fairness::TooGoodToBeTrue),
            (
                Some(U256::from(7)),
                U256::from(7),
                Fairness::TooGoodToBeTrue,
            ),
            (None, best, Fairness::TooGoodToBeTrue),
            (Some(U256::ZERO), best, Fairness::Unknown),
            (Some(best), U256::ZERO, Fairness::Unknown),
        ] {
            assert_eq!(judge(U256::from(7), offer, best).0, expected, "{offer:?}");
        }
    }
}
