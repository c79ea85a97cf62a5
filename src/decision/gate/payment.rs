//! An x402 payment that is about to be signed, in the lenient form that the gate takes.

use alloy::primitives::{Address, U256};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::chain::pinned::{Outage, Pinned};
use crate::config::Contracts;
use crate::config::trade::TRADED_CHAINS;
use crate::decision::evidence::Inquiry;
use crate::payers::Signed;
use crate::report::ReportLink;
use crate::trade::field::{self, Field, Link, USDC_DECIMALS};
use crate::trade::market::{Decimal, Raw, erc20};
use crate::trade::policy::Policy;
use crate::trade::sent::RawRequest;
use crate::x402::network::{self, Usdc};
use crate::x402::offer::{PaymentOption, Settlement};
use crate::x402::{Account, Entry};

pub const EVM_CHAINS: [u64; 5] = [1, 8453, 42161, 84532, 11_155_111];
/// The fields that are read into the terms.
const READ: [&str; 13] = [
    "scheme",
    "network",
    "asset",
    "amount",
    "maxAmountRequired",
    "payTo",
    "resource",
    "maxTimeoutSeconds",
    "extra",
    "validAfter",
    "validBefore",
    "facilitator",
    "reportDigest",
];
/// These describe what is sold, and no signature covers them.
const DESCRIPTIVE: [&str; 4] = ["description", "mimeType", "outputSchema", "x402Version"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PaymentIntent {
    pub from: Field<Account>,
    pub policy: Policy,
    #[serde(rename = "payment")]
    pub terms: Terms,
    #[serde(skip_serializing_if = "Field::is_missing")]
    pub report_digest: Field<ReportLink>,
    /// Kept only if it contradicts the network, so that no receipt for the sound intent fits.
    #[serde(rename = "chainId", skip_serializing_if = "Field::is_missing")]
    pub stray_chain_id: Field<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    pub scheme: Field<String>,
    pub network: Field<Network>,
    pub asset: Field<Account>,
    pub amount: Field<Raw>,
    pub pay_to: Field<Account>,
    pub resource: Field<Link>,
    max_timeout_seconds: Field<u64>,
    pub extra: Extra,
    /// Such as a nonce or `extensions`. No rule reads them, but they may be signed.
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Extra {
    pub valid_after: Field<u64>,
    pub valid_before: Field<u64>,
    pub facilitator: Field<Link>,
    /// Such as the EIP-712 `name` and `version`, which change what is signed.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// A supported network. It is hashed as it was sent.
pub struct Network {
    as_sent: String,
    usdc: &'static Usdc,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PayerBalance {
    raw: Raw,
    usd: Decimal,
}

/// The payer's USDC at the pinned block.
#[derive(Clone, Copy)]
pub enum Balance {
    NotAsked,
    Unreadable,
    Is(U256),
}

impl Balance {
    pub fn shown(self) -> Option<PayerBalance> {
        let Self::Is(units) = self else {
            return None;
        };
        Some(PayerBalance {
            raw: Raw(units),
            usd: Decimal::of_raw(units, USDC_DECIMALS),
        })
    }
}

impl PaymentIntent {
    pub fn read(sent: RawRequest, policy: Policy) -> Self {
        let network = Field::text(sent.get("network"), Network::parse);
        let on = network.good();
        let account = |text: &str| {
            Account::parse(text).filter(|account| on.is_none_or(|network| network.holds(account)))
        };
        let asset = |text: &str| match on {
            Some(network) if text.eq_ignore_ascii_case("USDC") => account(network.usdc.address),
            _ => account(text),
        };
        // Version 2 describes the resource in an object.
        let resource = sent.get("resource");
        let resource = resource.get("url").unwrap_or(resource);
        let stray_chain_id = match (Field::read(sent.get("chainId"), field::count), on) {
            (Field::Good(id), Some(network)) if network.chain_id() == Some(id) => Field::Missing,
            (_, None) => Field::Missing,
            (stray, _) => stray,
        };
        Self {
            from: Field::text(sent.get("from"), account),
            policy,
            report_digest: Field::text(sent.get("reportDigest"), ReportLink::parse),
            stray_chain_id,
            terms: Terms {
                scheme: Field::text(sent.get("scheme"), |scheme| Some(scheme.to_lowercase())),
                asset: Field::text(sent.get("asset"), asset),
                amount: Field::read(&sent.either("amount", "maxAmountRequired"), field::amount),
                pay_to: Field::text(sent.get("payTo"), account),
                resource: Field::text(resource, Link::resource),
                max_timeout_seconds: Field::read(sent.get("maxTimeoutSeconds"), field::count),
                extra: Extra::read(sent),
                others: sent.others(|name| READ.contains(&name) || DESCRIPTIVE.contains(&name)),
                network,
            },
        }
    }

    /// The terms as a version 2 entry, so that they are judged as a seller's would be.
    pub fn as_option(&self, contracts: &Contracts) -> PaymentOption {
        let terms = &self.terms;
        let mut entry = json!(terms);
        if let Some(network) = terms.network.good() {
            entry["network"] = network.usdc.network.into();
        }
        PaymentOption::read(&Entry::new(entry, false), contracts)
    }

    pub fn inquiry(&self, option: &PaymentOption) -> Inquiry {
        Inquiry {
            payees: option.evm_payee().into_iter().collect(),
            payer: self.payer(),
            signed: self.policy.max_daily.map(|_| Signed::default()),
        }
    }

    /// The chain to pin, if it is one that is read.
    pub fn chain_to_read(&self) -> Option<u64> {
        self.terms
            .network
            .good()?
            .chain_id()
            .filter(|id| TRADED_CHAINS.contains(id))
    }

    fn payer(&self) -> Option<Address> {
        self.from.good()?.evm()
    }

    pub async fn balance(
        &self,
        option: &PaymentOption,
        chain: Option<&Pinned<'_>>,
    ) -> Result<Balance, Outage> {
        // These draw on a deposit, so the wallet may well be empty.
        let is_prepaid = matches!(option.settlement, Settlement::Channel | Settlement::Gateway);
        let token = option
            .usdc
            .filter(|_| !is_prepaid)
            .and_then(|usdc| network::evm_address(usdc.address));
        let (Some(chain), Some(token), Some(owner)) = (chain, token, self.payer()) else {
            return Ok(Balance::NotAsked);
        };
        let outcomes = chain
            .try_read(&[chain.view(token, &erc20::balanceOfCall { owner })])
            .await?;
        Ok(outcomes
            .first()
            .and_then(erc20::number)
            .map_or(Balance::Unreadable, Balance::Is))
    }
}

impl Extra {
    fn read(sent: RawRequest) -> Self {
        let mut rest = match sent.get("extra") {
            Value::Object(members) => members.clone(),
            Value::Null => Map::new(),
            other => Map::from_iter([("unreadable".to_owned(), other.clone())]),
        };
        let mut take = |name: &str| {
            let inside = rest.remove(name).filter(|value| !value.is_null());
            inside.unwrap_or_else(|| sent.get(name).clone())
        };
        Self {
            valid_after: Field::read(&take("validAfter"), field::count),
            valid_before: Field::read(&take("validBefore"), field::count),
            facilitator: Field::text(&take("facilitator"), Link::parse),
            rest,
        }
    }
}

impl Network {
    fn parse(text: &str) -> Option<Self> {
        let network = Self {
            as_sent: text.to_owned(),
            usdc: network::usdc_on(network::id_of_alias(text))?,
        };
        let is_known = network.chain_id().is_none_or(|id| EVM_CHAINS.contains(&id));
        is_known.then_some(network)
    }

    /// `None` on Solana.
    fn chain_id(&self) -> Option<u64> {
        network::chain_id(self.usdc.network)
    }

    fn holds(&self, account: &Account) -> bool {
        self.chain_id().is_some() == account.evm().is_some()
    }

    /// Under any of its names.
    pub fn is(&self, text: &str) -> bool {
        network::id_of_alias(text) == self.usdc.network
    }
}

impl Serialize for Network {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&self.as_sent)
    }
}
