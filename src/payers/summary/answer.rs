//! The response types of the payer summary.

use alloy::primitives::Address;
use serde::Serialize;
use utoipa::ToSchema;

use super::rules::{Label, Pattern};
use crate::chain::Units;
use crate::payers::number::Number;
use crate::payers::{Completeness, Window};

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = PayerSummary)]
pub struct Summary {
    pub rules: &'static str,
    pub status: Completeness,
    pub chain: &'static str,
    #[schema(value_type = String)]
    pub asset: Address,
    #[schema(value_type = Vec<String>)]
    pub pay_to: Vec<Address>,
    #[schema(value_type = Vec<String>)]
    pub known_sweepers: Vec<Address>,
    pub method: &'static str,
    pub labels_meaning: ByLabel<String>,
    pub window: Window,
    pub lookback_blocks_for_classification: u64,
    pub inbound: Inbound,
    /// Real transfers from one of the addresses asked about.
    pub self_payments: Amount,
    pub repeats: Repeats,
    /// The first payer's share of all real transfers.
    pub top_payer_share: Option<Number>,
    pub by_label: ByLabel<Amount>,
    pub payers: Vec<PayerRow>,
    /// How many rows come after those shown.
    pub payers_truncated: u64,
    /// Why the summary is partial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// What to expect or do about the window's unread blocks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    pub limits: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Amount {
    pub transfers: u64,
    /// Rounded for display; `units` is exact.
    pub usdc: Number,
    pub units: Units,
}

impl Amount {
    pub fn new(transfers: u64, units: Units) -> Self {
        Self {
            transfers,
            usdc: Number(units.approximate_usdc()),
            units,
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Inbound {
    #[serde(flatten)]
    pub amount: Amount,
    pub real_transfers: u64,
    pub distinct_payers: u64,
}

/// Leaves out `dust` and `self` payers.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Repeats {
    pub payers: u64,
    pub with_2plus_transfers: u64,
    pub burst_only: u64,
    pub returned_after_1h: u64,
    pub definition: &'static str,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ByLabel<T> {
    #[serde(rename = "self")]
    pub subject: T,
    pub known_sweeper: T,
    pub broad_payer: T,
    pub repeat_or_narrow: T,
    pub unclassified: T,
    pub dust: T,
}

impl<T> ByLabel<T> {
    pub fn from_fn(value: impl Fn(Label) -> T) -> Self {
        Self {
            subject: value(Label::Subject),
            known_sweeper: value(Label::KnownSweeper),
            broad_payer: value(Label::BroadPayer),
            repeat_or_narrow: value(Label::RepeatOrNarrow),
            unclassified: value(Label::Unclassified),
            dust: value(Label::Dust),
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PayerRow {
    #[schema(value_type = String)]
    pub address: Address,
    #[serde(flatten)]
    pub amount: Amount,
    pub real_transfers: u64,
    pub pattern: Pattern,
    pub label: Label,
    pub evidence: String,
    /// Unix seconds: of its real transfers, if it has any.
    pub first_seen: u64,
    pub last_seen: u64,
}

pub(super) const METHOD: &str = "Every USDC Transfer to the address in the window, from a local \
    index of Base. Each payer is classified by its own transfers in that window.";

pub(super) const REPEATS: &str = "Payers other than self and dust. With two or more real \
    transfers, a payer is burst_only if they all lie within an hour, else returned_after_1h.";

pub(super) const LIMITS: [&str; 4] = [
    "Only USDC on Base is read, and only in the stated window.",
    "Labels describe an address's transfers, not a person: one operator can run many wallets.",
    "A transfer to an address does not show what it paid for, and any host can name any address.",
    "Payments that settle outside USDC's own logs are not seen.",
];

pub(super) fn meaning(label: Label) -> String {
    let text = match label {
        Label::Subject => "one of the addresses asked about; never demand",
        Label::KnownSweeper => "listed as a crawler that pays many sellers once each",
        Label::BroadPayer => "paid 20 or more addresses in the window, as crawlers and routers do",
        Label::RepeatOrNarrow => "paid under 20 addresses; not shown to be independent",
        Label::Unclassified => "its outgoing transfers were not all read",
        Label::Dust => "sent only transfers under 0.0001 USDC, which anyone can forge or afford",
    };
    text.to_owned()
}
