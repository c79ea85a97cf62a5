//! One entry of `accepts`, as the seller wrote it. The `offer` module interprets and validates it.

use std::sync::Arc;

use alloy::primitives::{Address, U256};
use serde_json::Value;

use super::network::{self, Family, Usdc, evm_address};
use crate::chain::Units;
use crate::util::json;

/// Circle Gateway refuses an authorization that ends within seven days.
const GATEWAY_SECONDS: u64 = 604_800;

#[derive(Clone, Debug)]
pub struct Entry {
    raw: Arc<Value>,
    is_v1: bool,
}

impl Entry {
    pub fn new(raw: Value, is_v1: bool) -> Self {
        Self {
            raw: raw.into(),
            is_v1,
        }
    }

    pub fn is_v1(&self) -> bool {
        self.is_v1
    }

    /// The name of the price field in this entry's x402 version.
    pub fn amount_field(&self) -> &'static str {
        if self.is_v1 {
            "maxAmountRequired"
        } else {
            "amount"
        }
    }

    /// A field as sent; null if missing.
    pub fn field(&self, name: &str) -> &Value {
        &self.raw[name]
    }

    /// Whether the field is there, as `null`.
    pub fn has_null(&self, name: &str) -> bool {
        self.raw.get(name).is_some_and(Value::is_null)
    }

    /// A string field; empty if it is missing or no string.
    pub fn text(&self, name: &str) -> &str {
        self.raw[name].as_str().unwrap_or_default()
    }

    pub fn extra(&self, name: &str) -> Option<&str> {
        self.raw["extra"][name]
            .as_str()
            .filter(|text| !text.is_empty())
    }

    pub fn scheme(&self) -> &str {
        self.text("scheme")
    }

    /// The network, as a CAIP-2 id if its name is known.
    pub fn network(&self) -> &str {
        network::normalise(self.text("network"))
    }

    pub fn family(&self) -> Family {
        Family::of(self.network())
    }

    pub fn asset(&self) -> &str {
        self.text("asset")
    }

    pub fn pay_to(&self) -> &str {
        self.text("payTo")
    }

    pub fn evm_pay_to(&self) -> Option<Address> {
        evm_address(self.pay_to())
    }

    /// The payTo, normalised for use as a map key: two keys are equal whenever [`same_account`] is
    /// true.
    pub fn pay_to_key(&self) -> String {
        match self.evm_pay_to() {
            Some(_) => self.pay_to().to_ascii_lowercase(),
            None => self.pay_to().to_owned(),
        }
    }

    /// The price as sent, from this version's price field or, failing that, the other version's.
    pub fn amount(&self) -> &Value {
        let fields =
            [self.amount_field(), "amount", "maxAmountRequired"].map(|name| self.field(name));
        fields
            .into_iter()
            .find(|value| !value.is_null())
            .unwrap_or(&Value::Null)
    }

    /// The price in atomic units, if it is a whole number. It is never rescaled.
    pub fn units(&self) -> Option<U256> {
        Self::whole_number(self.amount())
    }

    /// A JSON integer or a string of digits.
    pub fn whole_number(value: &Value) -> Option<U256> {
        let digits = json::scalar_text(value)?;
        let is_digits = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_digits
            .then(|| U256::from_str_radix(&digits, 10).ok())
            .flatten()
    }

    /// The asset, if it is this network's USDC.
    pub fn usdc(&self) -> Option<&'static Usdc> {
        network::usdc_on(self.network()).filter(|token| same_account(token.address, self.asset()))
    }

    /// The price, if it is in USDC.
    pub fn usdc_price(&self) -> Option<Units> {
        self.usdc().and(self.units()).map(Units::saturating_from)
    }

    /// The minimum time for which a payment must stay valid, if this entry requires one.
    pub fn least_timeout_seconds(&self) -> Option<u64> {
        let stated = self.raw["extra"]["minValiditySeconds"].as_f64();
        let stated = stated.map(|seconds| seconds.ceil() as u64);
        stated.max(self.is_gateway().then_some(GATEWAY_SECONDS))
    }

    /// Whether the buyer's money reaches the payTo later or in bulk (Gateway,
    /// batches, escrow), so that no USDC log shows who paid.
    pub fn settles_indirectly(&self) -> bool {
        matches!(
            self.scheme(),
            "batch-settlement" | "auth-capture" | "escrow" | "deferred"
        ) || self.extra("paymentFlow") == Some("escrow")
            || self.is_gateway()
            || self.names_another_contract()
    }

    /// Whether it is paid from a deposit at Circle Gateway.
    pub fn is_gateway(&self) -> bool {
        self.extra("name") == Some(super::GATEWAY_NAME)
    }

    /// Whether the signature is meant for another contract than the token.
    pub fn names_another_contract(&self) -> bool {
        self.extra("verifyingContract")
            .is_some_and(|contract| !same_account(contract, self.asset()))
    }
}

/// Whether two addresses are the same. EVM hex is compared ignoring case, and anything else, such
/// as base58, exactly.
pub fn same_account(left: &str, right: &str) -> bool {
    left == right || (evm_address(left).is_some() && left.eq_ignore_ascii_case(right))
}
