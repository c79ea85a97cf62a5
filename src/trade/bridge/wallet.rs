//! The agent's wallet. The one thing that it signs is a USDC authorization within its limits.

use alloy::primitives::{Address, B256, Signature, U256};
use alloy::sol;
use alloy::sol_types::{SolStruct, eip712_domain};
use anyhow::{Context, Result, anyhow, ensure};
use chrono::Utc;
use k256::ecdsa::SigningKey;
use serde_json::{Value, json};
use url::Url;

use super::ledger::SpendLedger;
use crate::chain::{self, Units};
use crate::config::SecretUrl;
use crate::config::trade::UsdcPrice;
use crate::trade::market::MarketCheck;
use crate::util::environment::variable;
use crate::util::json;
use crate::util::text::parse_address;
use crate::x402::payment::{Authorization, Coin, DOMAIN_VERSION, SignedAuthorization};
use crate::x402::{Entry, network};

const LONGEST_TIMEOUT_SECONDS: u64 = 300;

sol! {
    struct TransferWithAuthorization {
        address from;
        address to;
        uint256 value;
        uint256 validAfter;
        uint256 validBefore;
        bytes32 nonce;
    }
}

pub struct BridgeWallet {
    key: SigningKey,
    coins: Vec<Coin>,
    payees: Vec<Address>,
    /// The URL that each tool's own is under.
    resources: SecretUrl,
    pub payment_cap: Units,
    ledger: SpendLedger,
}

/// An entry of `accepts` that is within the limits.
struct Approved {
    coin: Coin,
    payee: Address,
    price: Units,
    timeout_seconds: u64,
}

impl BridgeWallet {
    /// `None` without a key. No error shows the key.
    pub fn from_environment(server: &SecretUrl) -> Result<Option<Self>, String> {
        let Some(key) = variable("EVM_PRIVATE_KEY") else {
            return Ok(None);
        };
        let key = key
            .parse::<B256>()
            .ok()
            .and_then(|key| SigningKey::from_slice(key.as_slice()).ok());
        let coin = |name: &str| {
            Coin::on(network::normalise(name.trim()))
                .ok_or("expected EVM networks with USDC, such as eip155:8453")
        };
        let cap = |text: &str| UsdcPrice::try_from(text.to_owned()).map(|price| Units(price.0));
        Ok(Some(Self {
            key: key.ok_or("EVM_PRIVATE_KEY: expected a private key of 64 hex digits")?,
            coins: setting("VERIFY402_NETWORKS", network::BASE, |list| {
                list.split(',').map(coin).collect()
            })?,
            payees: setting("VERIFY402_PAY_TO", "", |list| match list {
                "" => Err("with a wallet, list the addresses that it may pay".into()),
                list => list.split(',').map(parse_address).collect(),
            })?,
            resources: setting(
                "VERIFY402_RESOURCE_PREFIX",
                server.expose().as_str(),
                str::parse,
            )?,
            payment_cap: setting("MAX_PAYMENT_USD", "0.25", cap)?,
            ledger: SpendLedger {
                path: setting("SPEND_LEDGER_PATH", ".spend-ledger.json", |path| {
                    std::path::absolute(path)
                })?,
                daily_cap: setting("MAX_DAILY_USD", "2", cap)?,
            },
        }))
    }

    /// The x402 payment for a 402's `terms`, if they are within every limit.
    pub async fn pay(&self, check: MarketCheck, terms: &Value) -> Result<Value> {
        ensure!(
            terms["x402Version"] == 2,
            "the server sent no x402 version 2 terms"
        );
        let resource = terms["resource"]["url"]
            .as_str()
            .and_then(|url| Url::parse(url).ok());
        ensure!(
            resource.as_ref() == Some(self.resources.join(&[check.name()]).expose()),
            "the terms are for another URL than this tool's; see VERIFY402_RESOURCE_PREFIX"
        );
        let (entry, approved) = self.choose(json::items(&terms["accepts"]))?;
        let (ledger, price) = (self.ledger.clone(), approved.price);
        tokio::task::spawn_blocking(move || ledger.spend(price, Utc::now().date_naive())).await??;
        let mut payment = json!({
            "x402Version": 2,
            "resource": terms["resource"],
            "accepted": entry,
            "payload": self.sign(&approved)?,
        });
        // A seller may insist on the echo, and a facilitator lists the route from it.
        if terms["extensions"].is_object() {
            payment["extensions"] = terms["extensions"].clone();
        }
        Ok(payment)
    }

    /// The first entry within the limits, or why the last is not.
    fn choose<'a>(&self, entries: &'a [Value]) -> Result<(&'a Value, Approved)> {
        let mut refusal = anyhow!("the terms list no way to pay");
        for entry in entries {
            match self.approve(&Entry::new(entry.clone(), false)) {
                Ok(approved) => return Ok((entry, approved)),
                Err(cause) => refusal = cause,
            }
        }
        Err(refusal)
    }

    fn approve(&self, entry: &Entry) -> Result<Approved> {
        let is_eip3009 = matches!(entry.extra("assetTransferMethod"), None | Some("eip3009"));
        ensure!(
            entry.scheme() == "exact" && is_eip3009 && !entry.settles_indirectly(),
            "the scheme is not exact with EIP-3009"
        );
        let coin = self
            .coins
            .iter()
            .find(|coin| coin.network == entry.network());
        let coin = *coin.context("the network is not in VERIFY402_NETWORKS")?;
        let price = entry
            .usdc_price()
            .filter(|price| price.0 > 0)
            .context("the price is not an amount of USDC")?;
        let domain = (entry.extra("name"), entry.extra("version"));
        ensure!(
            domain == (Some(coin.domain_name), Some(DOMAIN_VERSION)),
            "the EIP-712 domain is not USDC's"
        );
        let payee = entry
            .evm_pay_to()
            .filter(|payee| self.payees.contains(payee));
        let payee = payee.context("the payee is not in VERIFY402_PAY_TO")?;
        ensure!(
            price <= self.payment_cap,
            "the price, ${price}, is over MAX_PAYMENT_USD, ${}",
            self.payment_cap
        );
        let timeout = entry
            .field("maxTimeoutSeconds")
            .as_u64()
            .filter(|seconds| (1..=LONGEST_TIMEOUT_SECONDS).contains(seconds));
        let timeout_seconds = timeout
            .with_context(|| format!("maxTimeoutSeconds is not 1 to {LONGEST_TIMEOUT_SECONDS}"))?;
        Ok(Approved {
            coin,
            payee,
            price,
            timeout_seconds,
        })
    }

    fn sign(&self, approved: &Approved) -> Result<SignedAuthorization> {
        let mut nonce = B256::ZERO;
        getrandom::fill(nonce.as_mut_slice()).map_err(anyhow::Error::msg)?;
        let transfer = TransferWithAuthorization {
            from: Address::from_private_key(&self.key),
            to: approved.payee,
            value: U256::from(approved.price.0),
            validAfter: U256::ZERO,
            validBefore: U256::from(chain::now() + approved.timeout_seconds),
            nonce,
        };
        let coin = approved.coin;
        let domain = eip712_domain! {
            name: coin.domain_name,
            version: DOMAIN_VERSION,
            chain_id: coin.chain_id,
            verifying_contract: coin.address,
        };
        let signature = self
            .key
            .sign_prehash_recoverable(transfer.eip712_signing_hash(&domain).as_slice())?;
        Ok(SignedAuthorization {
            signature: Signature::from(signature).as_bytes().into(),
            authorization: Authorization {
                from: transfer.from,
                to: transfer.to,
                value: transfer.value,
                valid_after: transfer.validAfter,
                valid_before: transfer.validBefore,
                nonce,
            },
        })
    }
}

fn setting<T, E: std::fmt::Display>(
    name: &str,
    default: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<T, String> {
    parse(variable(name).as_deref().unwrap_or(default)).map_err(|cause| format!("{name}: {cause}"))
}
