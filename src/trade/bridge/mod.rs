//! Calls a daemon for an agent, and pays from the agent's wallet.

mod ledger;
mod remote;
mod wallet;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use self::remote::RemoteServer;
use self::wallet::BridgeWallet;
use super::market::MarketCheck;
use crate::chain::Units;
use crate::config::ConfigError;
use crate::net::{OperatorClient, Reply};
use crate::util::environment::variable;
use crate::util::json;
use crate::util::text::clean;
use crate::x402::{TERMS_HEADER, payment};

const DEFAULT_URL: &str = "http://127.0.0.1:8402";

pub struct Bridge {
    remote: RemoteServer,
    wallet: Option<BridgeWallet>,
}

/// On what terms the agent can have the market checks.
pub enum MarketAccess {
    Free,
    PaidUpTo(Units),
    NoWallet,
}

/// The daemon's answer.
pub struct RelayedAnswer {
    pub answer: Value,
    /// The x402 `SettlementResponse`, if it was paid for.
    pub settlement: Option<Value>,
}

impl Bridge {
    pub fn from_environment(url: Option<String>, client: OperatorClient) -> Result<Self> {
        let url = url.or_else(|| variable("VERIFY402_URL"));
        let url = url.as_deref().unwrap_or(DEFAULT_URL);
        let remote = RemoteServer::new(url, variable("VERIFY402_TOKEN"), client)?;
        let wallet = BridgeWallet::from_environment(&remote.url).map_err(ConfigError)?;
        Ok(Self { remote, wallet })
    }

    pub async fn market_access(&self) -> MarketAccess {
        match (self.remote.is_free().await, &self.wallet) {
            (true, _) => MarketAccess::Free,
            (false, Some(wallet)) => MarketAccess::PaidUpTo(wallet.payment_cap),
            (false, None) => MarketAccess::NoWallet,
        }
    }

    pub async fn preflight(&self, request: &Value) -> Result<RelayedAnswer> {
        relay(self.remote.post("preflight", request, &[]).await?)
    }

    pub async fn decide(&self, request: &Value) -> Result<RelayedAnswer> {
        relay(self.remote.post("v1/decide", request, &[]).await?)
    }

    pub async fn check(&self, request: &Value) -> Result<RelayedAnswer> {
        relay(self.remote.post("v1/check", request, &[]).await?)
    }

    /// `request` has the address, and the route's parameters beside it.
    pub async fn demand(&self, request: &Value) -> Result<RelayedAnswer> {
        let address = request["address"]
            .as_str()
            .filter(|text| text.starts_with("0x"));
        let address = address.context("address: required, as 0x and 40 hex digits")?;
        let fields = request.as_object().into_iter().flatten();
        let query = fields.filter(|(name, _)| *name != "address");
        let query = query.filter_map(|(name, value)| Some((&**name, json::scalar_text(value)?)));
        let query = Vec::from_iter(query);
        relay(self.remote.get(&["v1", "demand", address], &query).await?)
    }

    /// Signs at most one payment. Every repeat of the request carries it, under one idempotency key.
    pub async fn buy(&self, check: MarketCheck, request: &Value) -> Result<RelayedAnswer> {
        let unpaid = self.remote.post(check.name(), request, &[]).await?;
        if !unpaid.asks_for_payment() {
            return relay(unpaid);
        }
        let Some(wallet) = &self.wallet else {
            bail!("this tool costs money, and the bridge has no wallet (EVM_PRIVATE_KEY)");
        };
        let terms = message_in(&unpaid, TERMS_HEADER).unwrap_or_default();
        let signed = wallet
            .pay(check, &terms)
            .await
            .context("nothing was paid")?;
        let key = uuid::Uuid::new_v4().to_string().try_into()?;
        let headers = [
            (payment::PAYMENT_HEADER, payment::encode(&signed)),
            (payment::IDEMPOTENCY_HEADERS[0], key),
        ];
        let paid = self.remote.post(check.name(), request, &headers).await;
        relay(paid.context("a payment was sent, and may have been settled")?)
    }
}

fn message_in(reply: &Reply, header: &str) -> Option<Value> {
    reply.headers.get(header).and_then(payment::decode)
}

fn relay(reply: Reply) -> Result<RelayedAnswer> {
    let body = json::lenient(&reply.body).unwrap_or_default();
    if reply.is_ok() && body.is_object() {
        return Ok(RelayedAnswer {
            answer: body,
            settlement: message_in(&reply, payment::SETTLEMENT_HEADER),
        });
    }
    let detail = body["detail"].as_str().or(body["message"].as_str());
    let said: Vec<&str> = body["error"].as_str().into_iter().chain(detail).collect();
    bail!("HTTP {}: {}", reply.status, clean(&said.join(": "), 400))
}
