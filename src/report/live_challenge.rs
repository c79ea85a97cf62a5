//! `parts.live_challenge`: the terms as the seller sent them.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::endpoint::Probe;
use super::lint::extension_names;
use crate::chain::Units;
use crate::x402::offer::{Offer, PaymentOption, Unseen};
use crate::x402::{Challenge, SellerText};

const SHOWN_ENTRIES: usize = 32;
/// JavaScript, and so the canonical form, rounds larger integers.
const LARGEST_EXACT_NUMBER: u64 = 1 << 53;

#[derive(Debug, Serialize, ToSchema)]
pub struct LiveChallenge {
    http_status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    final_url: Option<SellerText>,
    x402_version: Option<u64>,
    pub accepts: Vec<LiveEntry>,
    /// How many entries follow those shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    accepts_truncated: Option<usize>,
    extensions: Vec<SellerText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// For the directory. It is no part of the report.
    #[serde(skip)]
    pub description: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct LiveEntry {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<SellerText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<SellerText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asset: Option<SellerText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pay_to: Option<SellerText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<NumberAsSent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_timeout_seconds: Option<NumberAsSent>,
    /// Our reading of `amount`, where the asset is a known USDC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub price: Option<String>,
    /// For a USDC channel, what a stock client deposits to open it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deposit_units: Option<Units>,
    /// Whether a stock client may pick this entry.
    #[schema(required = false)]
    pub pickable: bool,
    /// Why the index cannot show who buys by this entry. Left out if it can.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_indexed: Option<&'static str>,
}

/// A whole number if it was sent as one and JSON keeps it exact; otherwise its text.
#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
#[schema(as = Sent)]
pub enum NumberAsSent {
    Number(u64),
    Text(SellerText),
}

impl NumberAsSent {
    fn of(value: &Value) -> Option<Self> {
        let exact = value
            .as_u64()
            .filter(|number| *number <= LARGEST_EXACT_NUMBER);
        exact
            .map(Self::Number)
            .or_else(|| SellerText::of(value).map(Self::Text))
    }
}

impl LiveChallenge {
    pub fn of(probe: &Probe, offer: &Offer) -> Self {
        let entries = &offer.options;
        Self {
            http_status: probe.status(),
            final_url: probe
                .response()
                .map(|response| SellerText::identifier(response.url.as_str())),
            x402_version: probe.challenge().and_then(Challenge::version),
            accepts: entries
                .iter()
                .take(SHOWN_ENTRIES)
                .map(LiveEntry::of)
                .collect(),
            accepts_truncated: entries
                .len()
                .checked_sub(SHOWN_ENTRIES)
                .filter(|rest| *rest > 0),
            extensions: probe.challenge().map(extension_names).unwrap_or_default(),
            description: (probe.challenge().map(Challenge::description)).unwrap_or_default(),
            error: probe.outcome.as_ref().err().map(ToString::to_string),
        }
    }
}

impl LiveEntry {
    fn of(option: &PaymentOption) -> Self {
        let entry = &option.entry;
        let text = |name| SellerText::of(entry.field(name));
        Self {
            scheme: text("scheme"),
            network: text("network"),
            asset: text("asset"),
            pay_to: text("payTo"),
            amount: NumberAsSent::of(entry.amount()),
            max_timeout_seconds: NumberAsSent::of(entry.field("maxTimeoutSeconds")),
            price: option.usdc_price().map(|price| format!("{price} USDC")),
            deposit_units: option.in_usdc(option.deposit),
            pickable: option.is_pickable,
            not_indexed: option.indexed_payee().err().map(Unseen::explanation),
        }
    }
}
