//! Sells the market checks over x402: verify, compute, record, settle, answer.
//!
//! The answer is on disk before its payment is settled. Whatever then goes wrong,
//! a retry finds it, and learns from the chain whether it was paid for.

mod api_key;
mod facilitator;
mod keyed_lock;
mod onchain;
mod recovery;
mod store;
mod terms;

use std::sync::Arc;

use alloy::primitives::{Address, B256};
use chrono::Utc;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::facilitator::Facilitator;
use self::facilitator::{OfferedPayment, Settling};
use self::keyed_lock::KeyedLock;
use self::onchain::Fate;
use self::recovery::ReplayLookup;
use self::store::{PaidAnswer, SaleKey, SaleStore};
use super::answer::{BundledAnswer, Sold};
use super::order::MarketOrder;
use crate::chain::pinned::{Chains, Outage, in_time};
use crate::config::trade::Prices;
use crate::config::{ChainId, Config, ConfigError};
use crate::db::DatabaseFile;
use crate::net::OperatorClient;
use crate::x402::network;
use crate::x402::payment::Coin;

pub const MAX_REPLAYS: u32 = 3;

/// Why an answer was not sold.
#[derive(Debug, thiserror::Error)]
pub enum SaleError {
    /// With the x402 terms.
    #[error("payment is required")]
    PaymentRequired(Value),
    #[error("the payment is not an x402 version 2 payload with an EIP-3009 authorization")]
    BadPayment,
    #[error("this idempotency key or payment was used for another request, or by another payer")]
    Conflict(Conflict),
    #[error("the payment could not be checked; nothing was charged")]
    FacilitatorUnavailable,
    #[error(
        "it is not known yet whether the payment settled; \
         repeat this request, and it will not be charged twice"
    )]
    InDoubt,
    #[error(transparent)]
    Outage(#[from] Outage),
    #[error(transparent)]
    Store(#[from] anyhow::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Conflict {
    RequestMismatch,
    ScopeMismatch,
}

pub struct Paywall {
    pay_to: Address,
    coin: Coin,
    prices: Prices,
    window_ms: i64,
    facilitator: Facilitator,
    chains: Arc<Chains>,
    store: SaleStore,
    locks: KeyedLock,
}

impl Paywall {
    /// `None` if the settings leave the checks free.
    pub fn open(
        config: &Config,
        chains: Arc<Chains>,
        client: OperatorClient,
        file: Arc<DatabaseFile>,
    ) -> anyhow::Result<Option<Self>> {
        let settings = &config.paywall;
        let (Some(pay_to), Some(url)) = (settings.pay_to, settings.facilitator.clone()) else {
            return Ok(None);
        };
        let coin = Coin::on(network::normalise(&settings.network))
            .filter(|coin| config.rpc.contains_key(&ChainId(coin.chain_id)));
        let rule = "settings: paywall.network must be an EVM network with USDC, such as eip155:8453, whose chain is in [rpc]";
        let window_ms = settings.replay_window.0.as_millis() as i64;
        Ok(Some(Self {
            pay_to: pay_to.0,
            coin: coin.ok_or_else(|| ConfigError(rule.into()))?,
            prices: settings.prices,
            window_ms,
            facilitator: Facilitator::new(client, url)?,
            chains,
            store: SaleStore::open(file, window_ms)?,
            locks: KeyedLock::default(),
        }))
    }

    pub fn window_minutes(&self) -> f64 {
        self.window_ms as f64 / 60_000.0
    }

    /// `measure` runs only for a good payment that has not bought this answer already.
    pub async fn sell<E: From<SaleError>>(
        &self,
        order: &MarketOrder,
        measure: impl Future<Output = Result<BundledAnswer, E>>,
    ) -> Result<Sold, E> {
        let payment = self.read_payment(order)?;
        let mut search = ReplayLookup::new(self, order, payment.as_ref());
        // Locks are always taken in this order, and held to the end: key, nonce, question.
        let mut held = Vec::new();
        if let Some(hash) = &order.key_hash {
            held.push(self.locks.lock(format!("key {hash}")).await);
            if let Some(sold) = search.replay(SaleKey::Key(hash.clone())).await? {
                return Ok(sold);
            }
        }

        let Some(offered) = &payment else {
            return Err(self.demand(order, "Payment required").into());
        };
        let authorization = &offered.signed.authorization;
        let (payer, nonce) = (authorization.from, authorization.nonce);
        held.push(self.locks.lock(format!("nonce {payer} {nonce}")).await);
        if let Some(sold) = search.replay(SaleKey::Nonce(payer, nonce)).await? {
            return Ok(sold);
        }
        if !self.is_for_our_terms(offered, order.check) {
            return Err(self
                .demand(order, "the payment is not for these terms")
                .into());
        }
        if let Some(reason) = self.facilitator.objection(offered).await? {
            return Err(self.demand(order, &reason).into());
        }

        // Only now is the payer known to be who the payment names.
        let request_hash = order.request_hash();
        let question = format!("question {payer} {request_hash}");
        held.push(self.locks.lock(question).await);
        if let Some(sold) = search.replay(SaleKey::Request(payer, request_hash)).await? {
            return Ok(sold);
        }
        let answer = measure.await?;
        if !answer.is_worth_paying_for() {
            return Ok(Sold::free(answer));
        }
        let operation = self.charge(order, offered.clone(), answer).await?;
        Ok(search.first_sale(operation))
    }

    async fn charge(
        &self,
        order: &MarketOrder,
        payment: OfferedPayment,
        mut answer: BundledAnswer,
    ) -> Result<PaidAnswer, SaleError> {
        answer.mark_paid(network::is_testnet(self.coin.network));
        let mut operation = PaidAnswer {
            id: uuid::Uuid::new_v4().to_string(),
            request_hash: order.request_hash(),
            payment,
            from_block: self.chains.pin(self.coin.chain_id).await?.block.number,
            answer,
            settled: None,
            replays: 0,
        };
        self.store
            .begin(&operation, order.key_hash.clone(), now_ms())
            .await?;
        let transaction = match self.facilitator.settle(&operation.payment).await {
            Settling::Done(transaction) => transaction,
            settling => match (self.fate(&operation).await, settling) {
                (Fate::Paid(transaction), _) => Some(transaction),
                (_, Settling::Refused(reason)) => {
                    return Err(self.refuse(order, operation, &reason).await);
                }
                (Fate::Void, _) => {
                    let reason = "the payment can no longer be settled";
                    return Err(self.refuse(order, operation, reason).await);
                }
                (Fate::Open, _) => return Err(SaleError::InDoubt),
            },
        };
        self.record_settled(&mut operation, transaction).await;
        Ok(operation)
    }

    async fn refuse(&self, order: &MarketOrder, operation: PaidAnswer, reason: &str) -> SaleError {
        match self.store.abandon(operation.id).await {
            Ok(()) => self.demand(order, reason),
            Err(error) => error.into(),
        }
    }

    /// A chain that cannot be read leaves the question open.
    async fn fate(&self, operation: &PaidAnswer) -> Fate {
        let authorization = &operation.payment.signed.authorization;
        let lookup = onchain::fate(&self.chains, self.coin, authorization, operation.from_block);
        in_time(lookup).await.unwrap_or_else(|outage| {
            tracing::warn!(operation = operation.id, %outage, "a payment could not be looked up");
            Fate::Open
        })
    }

    async fn record_settled(&self, operation: &mut PaidAnswer, transaction: Option<B256>) {
        let authorization = &operation.payment.signed.authorization;
        let transaction = transaction.map(|hash| hash.to_string()).unwrap_or_default();
        tracing::info!(operation = operation.id, payer = %authorization.from, units = %authorization.value, transaction, "paid");
        let settlement = json!({
            "success": true,
            "transaction": transaction,
            "network": self.coin.network,
            "payer": authorization.from.to_checksum(None),
        });
        let now = now_ms();
        // The money has moved, so the answer goes out even if this write fails; a retry repairs the row.
        let _ = self
            .store
            .mark_settled(operation.id.clone(), settlement.to_string(), now)
            .await;
        operation.settled = Some((settlement, now));
    }
}

fn now_ms() -> i64 {
    Utc::now().timestamp_millis()
}
