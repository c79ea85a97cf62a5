//! A market check as it is asked for.

use serde_json::{Value, json};

use super::market::MarketCheck;
use crate::util::json;

pub struct MarketOrder {
    pub check: MarketCheck,
    pub body: Value,
    /// The URL that is for sale.
    pub resource: String,
    /// The key is its holder's secret, so only its hash is kept.
    pub key_hash: Option<String>,
    /// An x402 `PaymentPayload`, not yet checked.
    pub payment: Option<Value>,
}

impl MarketOrder {
    /// Whether it comes with nothing that could get it past a paywall.
    pub fn is_bare(&self) -> bool {
        self.key_hash.is_none() && self.payment.is_none()
    }

    pub fn request_hash(&self) -> String {
        json::sha256_hex(json::canonical(
            &json!({ "route": self.check.path(), "body": self.body }),
        ))
    }
}
