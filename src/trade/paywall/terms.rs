//! What is asked for each check, and whether a payment is for exactly that.

use alloy::primitives::U256;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Paywall;
use super::SaleError;
use super::facilitator::OfferedPayment;
use crate::chain::Units;
use crate::trade::catalogue;
use crate::trade::market::MarketCheck;
use crate::trade::order::MarketOrder;
use crate::x402::Entry;
use crate::x402::payment::{DOMAIN_VERSION, SignedAuthorization};

/// Room for the slowest check and its settling. A payment in doubt is also void after this.
const TIMEOUT_SECONDS: u64 = 120;

impl Paywall {
    fn price(&self, check: MarketCheck) -> u128 {
        let prices = &self.prices;
        match check {
            MarketCheck::Verify => prices.verify.0,
            MarketCheck::Safety => prices.safety.0,
            MarketCheck::Route => prices.route.0,
            MarketCheck::Quotecheck => prices.quotecheck.0,
            MarketCheck::Depth => prices.depth.0,
        }
    }

    /// Such as `$0.10`.
    pub fn price_tag(&self, check: MarketCheck) -> String {
        let usdc = Units(self.price(check)).to_string();
        let (dollars, cents) = usdc.split_once('.').unwrap_or((&usdc, ""));
        format!("${dollars}.{cents:0<2}")
    }

    pub fn requirements(&self, check: MarketCheck) -> Value {
        json!({
            "scheme": "exact",
            "network": self.coin.network,
            "amount": self.price(check).to_string(),
            "asset": self.coin.address.to_checksum(None),
            "payTo": self.pay_to.to_checksum(None),
            "maxTimeoutSeconds": TIMEOUT_SECONDS,
            "extra": { "name": self.coin.domain_name, "version": DOMAIN_VERSION },
        })
    }

    /// The 402, with `why` as its error.
    pub fn demand(&self, order: &MarketOrder, why: &str) -> SaleError {
        let offering = catalogue::market(order.check);
        let call = json!({
            "type": "object",
            "properties": {
                "type": { "const": "http" },
                "method": { "enum": ["POST"] },
                "bodyType": { "enum": ["json"] },
                "body": offering.input,
            },
            "required": ["type", "method", "bodyType", "body"],
        });
        let bazaar = json!({
            "info": {
                "input": { "type": "http", "method": "POST", "bodyType": "json", "body": offering.example },
                "output": { "type": "json", "example": { "ok": true } },
            },
            "schema": { "type": "object", "properties": { "input": call }, "required": ["input"] },
        });
        SaleError::PaymentRequired(json!({
            "x402Version": 2,
            "error": why,
            "resource": { "url": order.resource, "description": offering.description, "mimeType": "application/json" },
            "accepts": [self.requirements(order.check)],
            "extensions": { "bazaar": bazaar },
        }))
    }

    /// Reads the order's payment. Neither its terms nor its signature are checked yet.
    pub(super) fn read_payment(
        &self,
        order: &MarketOrder,
    ) -> Result<Option<OfferedPayment>, SaleError> {
        let Some(payload) = &order.payment else {
            return Ok(None);
        };
        let signed = SignedAuthorization::deserialize(&payload["payload"])
            .ok()
            .filter(|_| payload["x402Version"] == 2);
        let signed = signed.ok_or(SaleError::BadPayment)?;
        Ok(Some(OfferedPayment {
            signed,
            payload: payload.clone(),
            requirements: self.requirements(order.check),
        }))
    }

    pub(super) fn is_for_our_terms(&self, payment: &OfferedPayment, check: MarketCheck) -> bool {
        let accepted = Entry::new(payment.payload["accepted"].clone(), false);
        let authorization = &payment.signed.authorization;
        // A facilitator might settle a second authorization beside the one that is recorded.
        let has_nothing_else = payment.payload["payload"]
            .as_object()
            .is_some_and(|payload| payload.len() == 2);
        has_nothing_else
            && accepted.scheme() == "exact"
            && accepted
                .usdc()
                .is_some_and(|usdc| usdc.network == self.coin.network)
            && authorization.to == self.pay_to
            && authorization.value == U256::from(self.price(check))
    }
}
