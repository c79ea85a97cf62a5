//! Finds the answer that a request has paid for already.

use chrono::DateTime;

use super::facilitator::{OfferedPayment, Settling};
use super::onchain::Fate;
use super::store::{PaidAnswer, SaleKey};
use super::{Conflict, SaleError};
use super::{MAX_REPLAYS, Paywall, now_ms};
use crate::trade::answer::{Recovery, Sold};
use crate::trade::order::MarketOrder;
use crate::util::time::timestamp;

/// One request's search.
pub struct ReplayLookup<'a> {
    paywall: &'a Paywall,
    order: &'a MarketOrder,
    payment: Option<&'a OfferedPayment>,
    arrived_at: i64,
    /// The hash of an earlier answer that can no longer be replayed, and when that ended.
    lapsed: Option<(String, i64)>,
}

impl<'a> ReplayLookup<'a> {
    pub fn new(
        paywall: &'a Paywall,
        order: &'a MarketOrder,
        payment: Option<&'a OfferedPayment>,
    ) -> Self {
        Self {
            paywall,
            order,
            payment,
            arrived_at: now_ms(),
            lapsed: None,
        }
    }

    /// `None` if nothing found this way can be given again.
    pub async fn replay(&mut self, by: SaleKey) -> Result<Option<Sold>, SaleError> {
        let (paywall, is_by_nonce) = (self.paywall, matches!(by, SaleKey::Nonce(..)));
        let Some(mut operation) = paywall.store.find(by, now_ms()).await? else {
            return Ok(None);
        };
        let spent = || paywall.demand(self.order, "this payment has been used");
        let conflict = self.conflict_with(&operation);
        // Without the idempotency key, only the exact payment that was verified earlier identifies
        // its payer.
        let is_same_payment = self
            .payment
            .is_some_and(|payment| payment.signed == operation.payment.signed);
        if is_by_nonce && (conflict.is_some() || !is_same_payment) {
            return Err(spent());
        }

        let ended_at = operation
            .settled
            .as_ref()
            .map(|(_, at)| at + paywall.window_ms);
        let is_live = ended_at.is_none_or(|end| self.arrived_at < end);
        match conflict {
            Some(conflict) if is_live => return Err(SaleError::Conflict(conflict)),
            Some(_) => return Ok(None),
            None => {}
        }
        if operation.settled.is_none() && !self.resolve(&mut operation).await? {
            return Ok(None);
        }
        if is_live && let Some(replays) = self.count_replay(&operation).await? {
            return Ok(Some(self.replayed(operation, replays)));
        }
        let ended_at = ended_at.unwrap_or_default().min(self.arrived_at);
        self.lapsed = Some((operation.answer.bundle.response_hash, ended_at));
        if is_by_nonce { Err(spent()) } else { Ok(None) }
    }

    fn conflict_with(&self, operation: &PaidAnswer) -> Option<Conflict> {
        let payer = |payment: &OfferedPayment| payment.signed.authorization.from;
        if operation.request_hash != self.order.request_hash() {
            return Some(Conflict::RequestMismatch);
        }
        let is_another = self
            .payment
            .is_some_and(|payment| payer(payment) != payer(&operation.payment));
        is_another.then_some(Conflict::ScopeMismatch)
    }

    /// Finishes an operation that was cut off around its settling. False if it was never paid.
    async fn resolve(&self, operation: &mut PaidAnswer) -> Result<bool, SaleError> {
        let paywall = self.paywall;
        let mut fate = paywall.fate(operation).await;
        if matches!(fate, Fate::Open) {
            if let Settling::Done(transaction) =
                paywall.facilitator.settle(&operation.payment).await
            {
                paywall.record_settled(operation, transaction).await;
                return Ok(true);
            }
            // A refusal may only mean that the first attempt has just landed.
            fate = paywall.fate(operation).await;
        }
        match fate {
            Fate::Paid(transaction) => paywall.record_settled(operation, Some(transaction)).await,
            Fate::Void => paywall.store.abandon(operation.id.clone()).await?,
            Fate::Open => return Err(SaleError::InDoubt),
        }
        Ok(operation.settled.is_some())
    }

    /// A request that came before the payment settled shares the first answer, and uses up no replay.
    async fn count_replay(&self, operation: &PaidAnswer) -> Result<Option<u32>, SaleError> {
        if matches!(operation.settled, Some((_, at)) if self.arrived_at < at) {
            return Ok(Some(operation.replays));
        }
        let (store, id) = (&self.paywall.store, operation.id.clone());
        Ok(store.count_replay(id, MAX_REPLAYS).await?)
    }

    fn replayed(&self, operation: PaidAnswer, replays: u32) -> Sold {
        let recovery = Recovery::Replayed {
            operation_id: operation.id.clone(),
            replayed: true,
            response_hash: operation.answer.bundle.response_hash.clone(),
            replays,
            ttl_minutes: self.paywall.window_minutes(),
            max_replays: MAX_REPLAYS,
        };
        sold(operation, recovery)
    }

    pub fn first_sale(self, operation: PaidAnswer) -> Sold {
        let operation_id = operation.id.clone();
        let recovery = match self.lapsed {
            None => Recovery::First { operation_id },
            Some((previous_response_hash, ended_at)) => Recovery::Remeasured {
                operation_id,
                remeasured: true,
                previous_response_hash,
                expired_at: timestamp(
                    DateTime::from_timestamp_millis(ended_at).unwrap_or_default(),
                ),
            },
        };
        sold(operation, recovery)
    }
}

fn sold(operation: PaidAnswer, recovery: Recovery) -> Sold {
    let mut answer = operation.answer;
    answer.recovery = Some(recovery);
    Sold {
        answer,
        settlement: operation.settled.map(|(settlement, _)| settlement),
    }
}
