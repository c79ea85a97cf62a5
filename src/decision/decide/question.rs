//! A request for a decision.

use std::sync::Arc;

use alloy::primitives::{Address, U256};
use hyper::Method;
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::terms;
use crate::chain::Units;
use crate::config::Contracts;
use crate::decision::evidence::Inquiry;
use crate::payers::{QueryError, Signed};
use crate::report::Operation;
use crate::trade::field::Link;
use crate::trade::policy::{self, Policy, WhenUnread};
use crate::util::input::{self, InputError};
use crate::x402::Account;
use crate::x402::offer::{Offer, PaymentOption};

const MAX_URL_BYTES: usize = 8192;

#[derive(Deserialize, JsonSchema)]
pub struct DecideInput {
    /// The URL that you requested, not the one that the seller states
    #[schemars(length(max = MAX_URL_BYTES), example = &"https://shop.example/api")]
    url: String,
    /// The HTTP method of your request, so that the terms are compared with those seen for that method
    #[schemars(example = &"GET")]
    method: Option<String>,
    /// The URL that you asked for at first, if redirects led from it to url
    #[schemars(length(max = MAX_URL_BYTES))]
    redirected_from: Option<String>,
    /// The 402's terms, version 1 or 2: the object, or its PAYMENT-REQUIRED header as it came
    #[schemars(extend("type" = "object"))]
    payment_required: Value,
    /// The entry of accepts that your client chose; the others are still looked at for warnings
    accept_index: Option<usize>,
    /// If that entry is a channel, the deposit that you would sign: 0 for a voucher alone
    #[schemars(title = "units")]
    deposit_units: Option<String>,
    /// The address that would pay; look-alikes and maxDailyUsd need it
    #[schemars(title = "address")]
    from: Option<String>,
    #[schemars(extend("type" = "object"))]
    #[schemars(description = format!("Your own limits: {}", policy::payment_key_list()))]
    policy: Option<Value>,
    /// Atomic units of USDC that you have signed away lately, which maxDailyUsd then counts too
    #[schemars(title = "units")]
    signed_units: Option<String>,
    /// The spent.block from before you signed those, so that none is counted twice
    signed_after_block: Option<u64>,
    /// For a named agent: the id of an earlier decision that this one replaces, and that you did not use
    #[schemars(title = "id")]
    replaces: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum DecideError {
    #[error(transparent)]
    BadInput(#[from] InputError),
    #[error("{0}")]
    InvalidPolicy(String),
    /// The index is there, and load must not pass for a clean answer.
    #[error(transparent)]
    Crowded(QueryError),
    /// What was seen at the URL cannot be read, and could have shown a swapped payTo.
    #[error("{0}")]
    Damaged(String),
}

/// A request that has been read.
pub struct PayQuestion {
    pub url: Link,
    method: Option<Method>,
    pub(super) redirected_from: Option<Link>,
    pub(super) has_known_version: bool,
    pub offer: Offer,
    pub(super) accept_index: Option<usize>,
    deposit: Option<Units>,
    pub(super) from: Option<Account>,
    /// It alone can lift a default limit.
    first_policy: Arc<Policy>,
    /// The request's own, where the operator's comes first.
    second_policy: Option<Arc<Policy>>,
    pub(super) signed: Signed,
    pub replaces: Option<i64>,
}

impl PayQuestion {
    pub fn read(mut request: Value, contracts: &Contracts) -> Result<Self, DecideError> {
        policy::refuse_stray_keys(&request, &["payment_required"])
            .map_err(DecideError::InvalidPolicy)?;
        // The terms are most of it, and reading the rest would copy them.
        let terms = request.get_mut("payment_required");
        let terms = terms.map(|terms| std::mem::replace(terms, Value::Bool(true)));
        let mut input: DecideInput = input::read(request)?;
        input.payment_required = terms.unwrap_or_default();

        let url = read_url("url", &input.url)?;
        let terms = terms::read(input.payment_required).ok_or_else(|| {
            bad("payment_required: expected the 402's terms, as an object or in base64")
        })?;
        if (input.accept_index).is_some_and(|index| index >= terms.entries.len()) {
            return Err(bad("accept_index: accepts has no such entry").into());
        }
        if input.deposit_units.is_some() && input.accept_index.is_none() {
            return Err(bad("deposit_units: it needs accept_index").into());
        }
        let redirected_from = (input.redirected_from).map(|url| read_url("redirected_from", &url));
        let from = input.from.map(|text| {
            Account::parse(&text).ok_or_else(|| bad("from: not an address, or a bad checksum"))
        });
        let replaces =
            (input.replaces).map(|id| id.parse().map_err(|_| bad("replaces: not an id")));
        let method = input.method.map(|name| {
            let method = name.to_ascii_uppercase().parse();
            method.map_err(|_| bad("method: expected an HTTP method, such as GET or POST"))
        });
        let policy = Policy::parse(&input.policy.unwrap_or_default());
        Ok(Self {
            url,
            method: method.transpose()?,
            redirected_from: redirected_from.transpose()?,
            has_known_version: terms.version().is_some(),
            offer: Offer::read(&terms.entries, contracts),
            accept_index: input.accept_index,
            deposit: read_units("deposit_units", input.deposit_units)?,
            from: from.transpose()?,
            first_policy: policy.map_err(DecideError::InvalidPolicy)?.into(),
            second_policy: None,
            replaces: replaces.transpose()?,
            signed: Signed {
                units: read_units("signed_units", input.signed_units)?.unwrap_or_default(),
                after_block: input.signed_after_block,
            },
        })
    }

    /// Puts a named agent's policy before the request's own. The box keeps count of what that agent
    /// signs, and none of it is in `block_before_holds` or an earlier block.
    pub fn for_agent(&mut self, policy: Arc<Policy>, block_before_holds: u64) {
        self.second_policy = Some(std::mem::replace(&mut self.first_policy, policy));
        self.signed = Signed {
            units: Units(0),
            after_block: Some(block_before_holds),
        };
    }

    pub fn payer(&self) -> Option<Address> {
        self.from.as_ref().and_then(Account::evm)
    }

    pub fn urls(&self) -> impl Iterator<Item = &Link> {
        self.redirected_from.iter().chain([&self.url])
    }

    /// What the request says of the operation at one of its URLs. A fragment names an MCP tool.
    pub fn operation_at(&self, link: &Link) -> Operation {
        // A redirect can change the method, and a seller must not shed its history that way.
        let method = self
            .method
            .as_ref()
            .filter(|_| self.redirected_from.is_none());
        let tool = link.url().fragment();
        let tool = tool.map(|name| percent_decode_str(name).decode_utf8_lossy());
        Operation::new(method, tool.as_deref())
    }

    pub(super) fn first_policy(&self) -> &Policy {
        &self.first_policy
    }

    pub(super) fn policies(&self) -> impl Iterator<Item = &Policy> {
        let second = self.second_policy.as_deref();
        [self.first_policy()].into_iter().chain(second)
    }

    pub fn daily_cap(&self) -> Option<Units> {
        self.policies().filter_map(|policy| policy.max_daily).min()
    }

    pub(super) fn when_unread(&self) -> WhenUnread {
        let first = self.first_policy.when_unread.unwrap_or(WhenUnread::Ask);
        let chosen = self.policies().filter_map(|policy| policy.when_unread);
        chosen.fold(first, WhenUnread::max)
    }

    /// The entries that may be paid, with their places in `accepts`.
    pub(super) fn candidates(&self) -> impl Iterator<Item = (usize, &PaymentOption)> {
        let all = self.offer.options.iter().enumerate();
        all.filter(|(index, _)| self.accept_index.is_none_or(|chosen| chosen == *index))
    }

    /// For a channel, the caller's own figure, or else what the stock client would sign.
    pub(super) fn deposit_for(&self, option: &PaymentOption) -> Option<U256> {
        let usual = option.deposit?;
        Some(self.deposit.map_or(usual, |own| U256::from(own.0)))
    }

    /// What paying by an entry adds to the day's spending. `None` unless it is USDC.
    pub fn counted_units(&self, option: &PaymentOption) -> Option<Units> {
        option.in_usdc(self.deposit_for(option).or(option.price))
    }

    pub(super) fn inquiry(&self) -> Inquiry {
        let mut payees = self.offer.evm_payees();
        let chosen = self.candidates().find_map(|(_, option)| option.evm_payee());
        payees.sort_by_key(|payee| Some(*payee) != chosen);
        Inquiry {
            payees,
            payer: self.payer(),
            signed: self.daily_cap().map(|_| self.signed),
        }
    }
}

fn bad(problem: &str) -> InputError {
    InputError(problem.to_owned())
}

fn read_url(field: &str, text: &str) -> Result<Link, InputError> {
    if text.len() > MAX_URL_BYTES {
        return Err(InputError(format!(
            "{field}: the limit is {MAX_URL_BYTES} bytes"
        )));
    }
    let expected = || InputError(format!("{field}: expected an http, https or mcp URL"));
    Link::resource(text).ok_or_else(expected)
}

fn read_units(field: &str, digits: Option<String>) -> Result<Option<Units>, InputError> {
    let units = digits.map(Units::try_from).transpose();
    units.map_err(|_| InputError(format!("{field}: expected decimal digits")))
}
