//! The gate, and the market checks behind their paywall.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::App;
use super::caller::Caller;
use super::error::{Error, ErrorKind, Result};
use super::gate_usage::GateCalls;
use crate::decision::gate::{GateError, MAX_REQUEST_BYTES, Preflight, ReceiptStanding};
use crate::trade::answer::{BundledAnswer, Sold};
use crate::trade::bridge::Bridge;
use crate::trade::market::{MarketCheck, MarketChecks, MarketError};
use crate::trade::order::MarketOrder;
use crate::trade::paywall::{Paywall, SaleError};
use crate::util::json;

pub const MAX_MARKET_BYTES: usize = 16 << 10;
/// A payment is stored and sent to the facilitator as it came.
const MAX_PAYMENT_BYTES: usize = 16 << 10;
const LONGEST_KEY: usize = 256;

pub struct MarketInput {
    pub check: MarketCheck,
    pub body: Value,
    /// An x402 `PaymentPayload`, not yet checked.
    pub payment: Option<Value>,
    pub idempotency_key: Option<Vec<u8>>,
    /// The name by which the caller reached this server.
    pub dialled_host: Option<String>,
}

impl App {
    pub async fn preflight(&self, caller: Caller, request: &Value) -> Result<Preflight> {
        limit_size("the arguments", request, MAX_REQUEST_BYTES)?;
        let run = async {
            let _ticket = self.admission.gate.admit(caller).await?;
            let (gate, index) = (self.parts.gate()?, self.index_if_sound(caller));
            Ok(gate.preflight(request, index, caller.reader()).await?)
        };
        let outcome = run.await;
        self.gate_usage.count(caller.transport, &outcome);
        outcome
    }

    pub async fn verify_receipt(&self, caller: Caller, request: &Value) -> Result<ReceiptStanding> {
        let _ticket = self.admission.receipts.admit(caller).await?;
        Ok(self.parts.gate()?.verify(request))
    }

    pub fn gate_calls(&self) -> GateCalls {
        self.gate_usage.read()
    }

    /// The only way to a market check.
    pub async fn market_check(self: Arc<Self>, caller: Caller, input: MarketInput) -> Result<Sold> {
        let order = self.order(input)?;
        // It runs as its own task, so that a client's disconnect cannot cancel it between settling
        // a payment and recording it.
        let sale = tokio::spawn(async move {
            let paywall = self.paywall()?;
            if let Some(paywall) = paywall.as_ref().filter(|_| order.is_bare()) {
                return Err(paywall.demand(&order, "Payment required").into());
            }
            self.admission.market.count(caller)?;
            match paywall {
                Some(paywall) => paywall.sell(&order, self.measure(caller, &order)).await,
                None => self.measure(caller, &order).await.map(Sold::free),
            }
        });
        sale.await.map_err(Error::internal)?
    }

    /// `None` if the market checks are free.
    pub fn paywall(&self) -> Result<Option<Arc<Paywall>>> {
        Ok(self.parts.paywall()?)
    }

    pub fn market(&self) -> Result<Arc<MarketChecks>> {
        Ok(self.parts.market()?)
    }

    /// The buyer's side, for another installation at `url`.
    pub fn bridge(&self, url: Option<String>) -> Result<Bridge> {
        Ok(Bridge::from_environment(url, self.parts.client()?)?)
    }

    fn order(&self, input: MarketInput) -> Result<MarketOrder> {
        limit_size("the arguments", &input.body, MAX_MARKET_BYTES)?;
        let key = input.idempotency_key.filter(|key| !key.is_empty());
        if key.as_ref().is_some_and(|key| key.len() > LONGEST_KEY) {
            let rule = format!("an idempotency key can have {LONGEST_KEY} characters at most");
            return Err(Error::bad_request(rule));
        }
        if let Some(payment) = &input.payment {
            limit_size("a payment", payment, MAX_PAYMENT_BYTES)?;
        }
        let api = &self.config.api;
        let origin = match input.dialled_host.filter(|_| api.public_url.is_none()) {
            Some(host) => format!("http://{host}"),
            None => api.base_url(),
        };
        Ok(MarketOrder {
            check: input.check,
            body: input.body,
            resource: origin + &input.check.path(),
            key_hash: key.map(json::sha256_hex),
            payment: input.payment,
        })
    }

    async fn measure(&self, caller: Caller, order: &MarketOrder) -> Result<BundledAnswer> {
        let _ticket = self.admission.market.hold(caller, 1).await?;
        let started = Instant::now();
        let measured = match self.market()?.measure(order.check, &order.body).await {
            Ok(measured) => Ok(measured),
            Err(MarketError::Unmeasurable(reason)) => Err(reason),
            Err(MarketError::BadInput(problem)) => return Err(problem.into()),
            Err(MarketError::Outage(outage)) => {
                return Err(Error::temporary(ErrorKind::Unquoted, outage));
            }
        };
        Ok(BundledAnswer::new(order, measured, started.elapsed()))
    }
}

/// Applies a body's size limit to JSON that may have arrived inside a larger message, such as an
/// MCP call.
pub(super) fn limit_size(what: &str, value: &Value, max_bytes: usize) -> Result<()> {
    if value.to_string().len() <= max_bytes {
        return Ok(());
    }
    let rule = format!("{what} can have {max_bytes} bytes at most");
    Err(Error::new(ErrorKind::TooLarge, rule))
}

impl From<GateError> for Error {
    fn from(error: GateError) -> Self {
        match error {
            GateError::InvalidKind(problem) => Self::new(ErrorKind::InvalidKind, problem),
            GateError::InvalidPolicy(problem) => Self::new(ErrorKind::InvalidPolicy, problem),
            GateError::Outage(outage) => Self::temporary(ErrorKind::ChainUnavailable, outage),
            GateError::Internal(cause) => {
                let Self { detail, cause, .. } = cause.into();
                Self {
                    cause,
                    ..Self::temporary(ErrorKind::GateUnavailable, detail)
                }
            }
        }
    }
}

impl From<SaleError> for Error {
    fn from(error: SaleError) -> Self {
        let detail = error.to_string();
        match error {
            SaleError::PaymentRequired(terms) => Self {
                terms: Some(terms.into()),
                ..Self::new(ErrorKind::PaymentRequired, detail)
            },
            SaleError::BadPayment => Self::bad_request(detail),
            SaleError::Conflict(conflict) => Self::new(ErrorKind::Conflict(conflict), detail),
            SaleError::FacilitatorUnavailable => {
                Self::temporary(ErrorKind::FacilitatorUnavailable, detail)
            }
            SaleError::InDoubt => Self::temporary(ErrorKind::SettlementPending, detail),
            SaleError::Outage(_) => Self::temporary(ErrorKind::ChainUnavailable, detail),
            SaleError::Store(cause) => cause.into(),
        }
    }
}
