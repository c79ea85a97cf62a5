//! The operator's facilitator, which checks a payment's signature and puts it on the chain.

use std::time::Duration;

use alloy::primitives::{Address, B256};
use hyper::header::AUTHORIZATION;
use hyper::{HeaderMap, Method};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::SaleError;
use super::api_key::ApiKey;
use crate::config::{ConfigError, SecretUrl};
use crate::net::{OperatorClient, Reply, ReplyLimits, host_of, is_within, site_of};
use crate::util::json;
use crate::util::text::clean;
use crate::x402::payment::SignedAuthorization;

const VERIFY: ReplyLimits = ReplyLimits::idle(Duration::from_secs(10), 64 << 10);
const SETTLE: ReplyLimits = ReplyLimits::idle(Duration::from_secs(40), 64 << 10);
/// This response lists every scheme on every network.
const SUPPORTED: ReplyLimits = ReplyLimits::idle(Duration::from_secs(10), 1 << 20);
const MAX_REDIRECTS: usize = 3;
const KEY_ADVICE: &str = "Coinbase's facilitator needs CDP_API_KEY_ID and CDP_API_KEY_SECRET, \
    and PayAI's PAYAI_API_KEY_ID and PAYAI_API_KEY_SECRET; each needs a right clock";

pub struct Facilitator {
    client: OperatorClient,
    url: SecretUrl,
    key: Option<ApiKey>,
}

/// A payment, with our own terms for it.
#[derive(Clone, Serialize, Deserialize)]
pub struct OfferedPayment {
    pub signed: SignedAuthorization,
    /// The `PaymentPayload` as the buyer sent it.
    pub payload: Value,
    pub requirements: Value,
}

pub enum Settling {
    Done(Option<B256>),
    /// It says that it sent nothing, for this reason.
    Refused(String),
    /// A transaction may be on its way.
    Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Verified {
    is_valid: bool,
    invalid_reason: Option<String>,
    payer: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settled {
    success: bool,
    error_reason: Option<String>,
    transaction: Option<String>,
}

impl Facilitator {
    pub fn new(client: OperatorClient, url: SecretUrl) -> Result<Self, ConfigError> {
        let key = ApiKey::from_environment(url.expose())?;
        Ok(Self { client, url, key })
    }

    /// Whether it says that it settles our kind of payment on `network`.
    pub async fn supports(&self, network: &str) -> Result<bool, String> {
        let reply = self.send("supported", None, SUPPORTED).await?;
        let answer = json::lenient(&reply.body).unwrap_or_default();
        let kinds = answer["kinds"].as_array().filter(|_| reply.is_ok());
        let kinds = kinds.ok_or_else(|| no_answer(&reply))?;
        Ok(kinds.iter().any(|kind| {
            kind["x402Version"] == 2
                && kind["scheme"] == "exact"
                && (kind["network"] == network || kind["network"] == "eip155:*")
        }))
    }

    /// Asks the facilitator to verify the payment, and gives its reason if the payment is invalid.
    pub(super) async fn objection(
        &self,
        payment: &OfferedPayment,
    ) -> Result<Option<String>, SaleError> {
        let (reply, verified): (_, Verified) = self
            .ask("verify", payment, VERIFY)
            .await
            .ok_or(SaleError::FacilitatorUnavailable)?;
        let is_other =
            |payer: &str| payer.parse::<Address>() != Ok(payment.signed.authorization.from);
        let is_good =
            reply.is_ok() && verified.is_valid && !verified.payer.as_deref().is_some_and(is_other);
        Ok((!is_good).then(|| self.reason(verified.invalid_reason)))
    }

    /// Safe to repeat: the token takes each authorization once.
    pub(super) async fn settle(&self, payment: &OfferedPayment) -> Settling {
        let Some((reply, settled)) = self.ask::<Settled>("settle", payment, SETTLE).await else {
            return Settling::Unknown;
        };
        let transaction = settled.transaction.filter(|hash| !hash.is_empty());
        let reason = self.reason(settled.error_reason);
        let sent_nothing = transaction.is_none() && !reason.contains("pending");
        match settled.success {
            true if reply.is_ok() => Settling::Done(transaction.and_then(|hash| hash.parse().ok())),
            false if sent_nothing && !reply.is_server_fault() => Settling::Refused(reason),
            _ => Settling::Unknown,
        }
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        step: &str,
        payment: &OfferedPayment,
        limits: ReplyLimits,
    ) -> Option<(Reply, T)> {
        let request = json!({
            "x402Version": 2,
            "paymentPayload": payment.payload,
            "paymentRequirements": payment.requirements,
        });
        let cause = match self.send(step, Some(&request), limits).await {
            Ok(reply) => match serde_json::from_slice(&reply.body) {
                Ok(answer) => return Some((reply, answer)),
                Err(_) => no_answer(&reply),
            },
            Err(cause) => cause,
        };
        tracing::warn!(host = %self.url, step, cause, "the facilitator failed");
        None
    }

    /// POSTs `body`, or GETs without one. Each hop gets a token of its own.
    async fn send(
        &self,
        step: &str,
        body: Option<&Value>,
        limits: ReplyLimits,
    ) -> Result<Reply, String> {
        let mut url = self.url.join(&[step]);
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.send_once(&url, body, limits).await;
            let reply = reply.map_err(|error| error.to_string())?;
            match reply.moved_to(&url) {
                None => return Ok(reply),
                Some(next) if is_same_site(self.url.expose(), next.expose()) => url = next,
                Some(_) => return Err("it redirects to another site".into()),
            }
        }
        Err("it redirects too often".into())
    }

    async fn send_once(
        &self,
        url: &SecretUrl,
        body: Option<&Value>,
        limits: ReplyLimits,
    ) -> anyhow::Result<Reply> {
        let mut headers = HeaderMap::new();
        if let Some(key) = &self.key {
            let method = body.map_or(Method::GET, |_| Method::POST);
            headers.insert(AUTHORIZATION, key.bearer(&method, url.expose())?);
        }
        let request = match body {
            Some(body) => self.client.post_json(url, body.to_string()),
            None => self.client.get(url),
        };
        Ok(request.headers(headers).send(limits).await?)
    }

    fn reason(&self, given: Option<String>) -> String {
        let given = given.as_deref().unwrap_or("invalid_payment");
        clean(&self.url.scrub(given), 120)
    }
}

fn no_answer(reply: &Reply) -> String {
    match reply.refuses_credentials() {
        true => format!("HTTP {}: {KEY_ADVICE}", reply.status),
        false => format!("HTTP {} with no x402 answer", reply.status),
    }
}

/// A redirect may take a payment and its token only within the site that the operator set, and
/// never from https to http.
fn is_same_site(chosen: &Url, next: &Url) -> bool {
    is_within(host_of(next), site_of(chosen))
        && next.port() == chosen.port()
        && (next.scheme() == "https" || chosen.scheme() == "http")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_may_not_leave_the_site_its_port_or_tls() {
        let chosen = "https://pay.example/x402".parse().unwrap();
        for (next, is_followed) in [
            ("https://www.pay.example/verify", true),
            ("https://pay.example/v2/verify", true),
            ("http://pay.example/verify", false),
            ("https://pay.example:8443/verify", false),
            ("https://repay.example/verify", false),
        ] {
            let is_same = is_same_site(&chosen, &next.parse().unwrap());
            assert_eq!(is_same, is_followed, "{next}");
        }
    }
}
