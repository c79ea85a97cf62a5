//! One JSON-RPC endpoint: its chain is checked once, and its batch limit is learnt.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::budget::{CallBudget, is_background};
use super::fault::{Fault, RpcRefusal};
use super::wire::{self, Call, RpcResponse};
use crate::chain::{Header, Quantity};
use crate::config::{BudgetedUrl, SecretUrl};
use crate::net::{Drain, HttpError, OperatorClient, Reply, ReplyLimits};
use crate::util::text::clean;

const MAX_ANSWER_BYTES: usize = 16 << 20;
const WIDEST_BATCH: usize = 50;
/// A temporary error can look like a refused batch, so the batch limit is reset this often.
const BATCHES_PER_REGROWTH: usize = 200;
const BATCHES_AT_ONCE: usize = 4;
const TRIES_WHEN_GARBLED: u32 = 3;
const TRIES_WHEN_LIMITED: u32 = 8;

/// Shows the endpoint's host, and never the rest of its URL.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{host}: {message}")]
pub struct RpcError {
    pub host: String,
    pub fault: Fault,
    pub message: String,
    /// How long the provider asked us to wait.
    pub retry_after: Option<Duration>,
}

pub struct Endpoint {
    url: SecretUrl,
    budget: CallBudget,
    chain_id: u64,
    client: OperatorClient,
    limits: ReplyLimits,
    served_chain: OnceCell<u64>,
    batch_limit: AtomicUsize,
    batches: AtomicUsize,
}

impl Endpoint {
    pub fn new(
        setting: &BudgetedUrl,
        chain_id: u64,
        client: OperatorClient,
        silence: Duration,
    ) -> Self {
        Self {
            url: setting.url.clone(),
            budget: CallBudget::new(setting),
            chain_id,
            client,
            limits: ReplyLimits::idle(silence, MAX_ANSWER_BYTES),
            served_chain: OnceCell::new(),
            batch_limit: AtomicUsize::new(WIDEST_BATCH),
            batches: AtomicUsize::new(0),
        }
    }

    pub fn host(&self) -> String {
        self.url.to_string()
    }

    pub fn budget(&self) -> &CallBudget {
        &self.budget
    }

    /// The headers of `blocks`, in the same order.
    pub async fn headers(&self, blocks: &[u64]) -> Result<Vec<Header>, RpcError> {
        let calls: Vec<Call> = blocks.iter().copied().map(Call::header).collect();
        let found: Vec<Option<Header>> = self.batch(&calls).await?;
        let check = |(header, &block): (Option<Header>, &u64)| {
            let lacking = || self.error(Fault::Behind, &format!("has no block {block}"));
            header.filter(|h| h.number == block).ok_or_else(lacking)
        };
        found.into_iter().zip(blocks).map(check).collect()
    }

    /// Retries at once after a truncated body or an error page, since neither says anything about
    /// the request. With `waits`, it also retries after a rate limit that names no wait.
    pub async fn with_retries<T, F>(&self, waits: bool, ask: impl Fn() -> F) -> Result<T, RpcError>
    where
        F: Future<Output = Result<T, RpcError>>,
    {
        let mut tries = 0;
        loop {
            tries += 1;
            let error = match ask().await {
                Err(error) if error.retry_after.is_none() => error,
                outcome => return outcome,
            };
            let most = match error.fault {
                Fault::Transient | Fault::Unknown | Fault::BadBlock(_) => TRIES_WHEN_GARBLED,
                Fault::RateLimited if waits => TRIES_WHEN_LIMITED,
                _ => 1,
            };
            if tries >= most {
                return Err(error);
            }
        }
    }

    pub async fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T, RpcError> {
        self.read(&self.send(call).await?)
    }

    /// Sends one call and leaves its answer unparsed, for [`Self::read`].
    pub async fn send(&self, call: &Call) -> Result<Reply, RpcError> {
        self.send_draining(call, None).await
    }

    /// As [`Self::send`], for an answer that `drain` reads while it arrives.
    pub async fn send_draining(&self, call: &Call, drain: Drain<'_>) -> Result<Reply, RpcError> {
        self.check_chain().await?;
        self.post(call.message(0), drain).await
    }

    pub fn read<'a, T: Deserialize<'a>>(&self, reply: &'a Reply) -> Result<T, RpcError> {
        let answer: RpcResponse<T> = self.parse(reply)?;
        self.outcome(answer, reply)
    }

    /// Makes calls of one kind in as few requests as the endpoint takes. Any failure fails all.
    pub async fn batch<T: DeserializeOwned>(&self, calls: &[Call]) -> Result<Vec<T>, RpcError> {
        let outcomes = self.batch_allowing(calls, |_| false).await?;
        outcomes.into_iter().collect()
    }

    /// As [`Self::batch`], but a call's refusal that passes `is_outcome` fails that call alone.
    pub async fn batch_allowing<T: DeserializeOwned>(
        &self,
        calls: &[Call],
        is_outcome: fn(&RpcError) -> bool,
    ) -> Result<Vec<Result<T, RpcError>>, RpcError> {
        self.check_chain().await?;
        if self
            .batches
            .fetch_add(1, Ordering::Relaxed)
            .is_multiple_of(BATCHES_PER_REGROWTH)
        {
            self.batch_limit.store(WIDEST_BATCH, Ordering::Relaxed);
        }
        loop {
            let per_second = self.budget.per_second().unwrap_or(u32::MAX) as usize;
            let limit = self.batch_limit.load(Ordering::Relaxed);
            let size = limit.min(per_second).min(calls.len());
            // A batch that is over a rate limit by itself would never pass, so it is split.
            let waits = size == 1 && is_background();
            let requests: Vec<_> = calls
                .chunks(size.max(1))
                .map(|calls| self.with_retries(waits, move || self.one_batch(calls, is_outcome)))
                .collect();
            let at_once = if self.budget.is_slow() {
                1
            } else {
                BATCHES_AT_ONCE
            };
            let answers = stream::iter(requests).buffered(at_once);
            match answers.try_concat().await {
                Err(error) if size > 1 && refuses_batch(&error) => {
                    self.batch_limit.fetch_min(size / 2, Ordering::Relaxed);
                }
                Err(error) if size > 1 && error.fault == Fault::RateLimited => {
                    self.batch_limit.fetch_min(size / 2, Ordering::Relaxed);
                    return Err(error);
                }
                outcome => return outcome,
            }
        }
    }

    async fn one_batch<T: DeserializeOwned>(
        &self,
        calls: &[Call],
        is_outcome: fn(&RpcError) -> bool,
    ) -> Result<Vec<Result<T, RpcError>>, RpcError> {
        let outcome = |answer: RpcResponse<T>, reply: &Reply| match self.outcome(answer, reply) {
            Err(error) if !is_outcome(&error) => Err(error),
            outcome => Ok(outcome),
        };
        if let [call] = calls {
            let reply = self.post(call.message(0), None).await?;
            return Ok(vec![outcome(self.parse(&reply)?, &reply)?]);
        }
        let messages = calls.iter().enumerate().map(|(id, call)| call.message(id));
        let reply = self.post(messages.collect(), None).await?;
        // Count the responses before parsing them, since a flood of tiny ones would take much
        // memory.
        if self.parse::<Vec<IgnoredAny>>(&reply)?.len() > calls.len() {
            return Err(self.error(Fault::Unknown, "a batch came back with answers to no call"));
        }
        let mut answers: Vec<RpcResponse<T>> = self.parse(&reply)?;
        answers.sort_by_key(|answer| answer.id.as_u64());
        let ids = answers.iter().map(|answer| answer.id.as_u64());
        let whole = ids.eq((0..calls.len() as u64).map(Some));
        match answers.into_iter().map(|a| outcome(a, &reply)).collect() {
            Ok(_) if !whole => Err(self.error(Fault::BatchTooLarge, "a batch came back short")),
            outcomes => outcomes,
        }
    }

    async fn check_chain(&self) -> Result<(), RpcError> {
        let ask = || async {
            let call = Call::new("eth_chainId", json!([]));
            let reply = self.post(call.message(0), None).await?;
            self.read(&reply).map(|Quantity(id)| id)
        };
        let served = *self.served_chain.get_or_try_init(ask).await?;
        if served != self.chain_id {
            let wanted = self.chain_id;
            let message =
                format!("serves chain {served}, not {wanted}; remove it from rpc.{wanted}");
            return Err(self.error(Fault::WrongChain, &message));
        }
        Ok(())
    }

    async fn post(&self, message: Value, drain: Drain<'_>) -> Result<Reply, RpcError> {
        let calls = message.as_array().map_or(1, Vec::len);
        let spending = self.budget.spend(calls as u32).await;
        spending.map_err(|refusal| self.error(Fault::OverBudget, &refusal))?;
        let request = self.client.post_json(&self.url, message.to_string());
        let reply = request.send_draining(self.limits, drain).await;
        reply.map_err(|error| {
            let fault = match error {
                HttpError::Connect(_) => Fault::Unavailable,
                HttpError::Timeout => Fault::Timeout,
                HttpError::TooLarge(_) => Fault::TooWide { hint: None },
                HttpError::Broken(_) => Fault::Transient,
            };
            self.error(fault, &error.to_string())
        })
    }

    fn parse<'a, T: Deserialize<'a>>(&self, reply: &'a Reply) -> Result<T, RpcError> {
        // Checking the whole body once is cheaper than checking each string in it.
        let parsed = match std::str::from_utf8(&reply.body) {
            Ok(text) => serde_json::from_str(text),
            Err(_) => serde_json::from_slice(&reply.body),
        };
        parsed.map_err(|cause| {
            let refusal = wire::unexpected(reply.status, &reply.body, &cause);
            self.refused(&refusal, reply)
        })
    }

    fn outcome<T>(&self, answer: RpcResponse<T>, reply: &Reply) -> Result<T, RpcError> {
        let result = answer.into_result(reply.status);
        let result = result.map_err(|refusal| self.refused(&refusal, reply));
        result.inspect(|_| {
            self.budget.note_answer();
            self.count("ok");
        })
    }

    fn count(&self, outcome: &'static str) {
        let labels = [("host", self.host()), ("outcome", outcome.to_owned())];
        metrics::counter!("coldread_rpc_outcomes_total", &labels).increment(1);
    }

    fn refused(&self, refusal: &RpcRefusal, reply: &Reply) -> RpcError {
        if refusal.fault() == Fault::RateLimited {
            self.budget.note_rate_limit();
        }
        RpcError {
            retry_after: reply.retry_after.or_else(|| refusal.wait()),
            ..self.error(refusal.fault(), &refusal.text())
        }
    }

    pub fn error(&self, fault: Fault, message: &str) -> RpcError {
        self.count(fault.name());
        RpcError {
            host: self.host(),
            fault,
            message: clean(&self.url.scrub(message), 240),
            retry_after: None,
        }
    }
}

/// Providers word this in too many ways to list, so an unknown refusal counts too.
fn refuses_batch(error: &RpcError) -> bool {
    match error.fault {
        Fault::BatchTooLarge | Fault::TooWide { .. } | Fault::Unknown => true,
        Fault::RateLimited => error.retry_after.is_none(),
        _ => false,
    }
}
