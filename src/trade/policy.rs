//! The signer's own limits. One that cannot be understood is refused, never dropped.

use alloy::primitives::{Address, U256};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::field::{self, Link, USDC_DECIMALS};
use super::findings::{CHECKS, Code, Findings, NEVER_CHECKED};
use super::hosts::{HostPattern, Hosts};
use super::sent::IntentKind;
use crate::chain::Units;
use crate::trade::market::{Decimal, ETHER_DECIMALS, human};
use crate::util::text::clean;
use crate::x402::Account;
use crate::x402::network::evm_address;

const PAYMENT: Option<IntentKind> = Some(IntentKind::Payment);
const TRANSACTION: Option<IntentKind> = Some(IntentKind::Transaction);
/// Each key, and the kind of intent that it limits, if it is not both.
const KEYS: [(&str, Option<IntentKind>); 22] = [
    ("maxAmountUsd", None),
    ("maxDailyUsd", PAYMENT),
    ("maxDepositUsd", PAYMENT),
    ("minCustomers", PAYMENT),
    ("minBackingUsd", PAYMENT),
    ("whenUnread", PAYMENT),
    ("maxValueWei", TRANSACTION),
    ("maxValueEth", TRANSACTION),
    ("maxTimeoutSeconds", PAYMENT),
    ("expectedResource", PAYMENT),
    ("forbidUnlimitedApproval", TRANSACTION),
    ("allowedNetworks", PAYMENT),
    ("allowedAssets", PAYMENT),
    ("allowedPayTo", None),
    ("blockedPayTo", None),
    ("allowedHosts", PAYMENT),
    ("blockedHosts", PAYMENT),
    ("allowedFacilitators", PAYMENT),
    ("allowedTo", TRANSACTION),
    ("allowedSpenders", TRANSACTION),
    ("allowedDelegates", TRANSACTION),
    ("require", None),
];

pub fn is_key(name: &str) -> bool {
    KEYS.iter().any(|(key, _)| *key == name)
}

/// Every key, with commas between them.
pub fn key_list() -> String {
    KEYS.map(|(key, _)| key).join(", ")
}

pub fn payment_key_list() -> String {
    let keys = KEYS.into_iter().filter(|(_, kind)| *kind != TRANSACTION);
    Vec::from_iter(keys.map(|(key, _)| key)).join(", ")
}

/// Finds limits that would go unenforced: at the top, or under a misspelt or misplaced `policy`.
/// `foreign` names the members that a seller wrote.
pub fn refuse_stray_keys(request: &Value, foreign: &[&str]) -> Result<(), String> {
    // This one is also a field of a payment.
    let is_limit = |key: &String| key != "maxTimeoutSeconds" && is_key(key);
    let holds_limits = |value: &Value| {
        let mut keys = value
            .as_object()
            .into_iter()
            .flat_map(|object| object.keys());
        keys.any(|key| is_limit(key) || key == "policy")
    };
    let members = request.as_object().into_iter().flatten();
    let mut own = members.filter(|(key, _)| *key != "policy" && !foreign.contains(&key.as_str()));
    match own.find(|(key, value)| is_limit(key) || holds_limits(value)) {
        Some((key, _)) => Err(format!(
            "\"{}\" holds or is a policy key; put those under \"policy\"",
            clean(key, 60)
        )),
        None => Ok(()),
    }
}

#[derive(Debug, Default)]
pub struct Policy {
    pub max_amount: Option<Units>,
    pub max_daily: Option<Units>,
    pub max_deposit: Option<Units>,
    pub when_unread: Option<WhenUnread>,
    pub min_customers: Option<u64>,
    pub min_backing: Option<Units>,
    pub max_value_wei: Option<U256>,
    pub max_timeout_seconds: Option<u64>,
    pub expected_resource: Option<String>,
    pub forbids_unlimited_approval: bool,
    pub networks: AllowList,
    pub assets: AllowList,
    payees: AllowList,
    blocked_payees: Vec<Account>,
    pub allowed_hosts: Option<Hosts>,
    pub blocked_hosts: Hosts,
    pub facilitators: AllowList,
    pub targets: AllowList,
    pub spenders: AllowList,
    pub delegates: AllowList,
    /// Checks that may not go unchecked.
    required: Vec<&'static str>,
    /// As it goes into the intent.
    normalised: Map<String, Value>,
}

/// What to decide about a payee that the index has not read enough to judge. The strictest is last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WhenUnread {
    Pay,
    Ask,
    Refuse,
}

/// No list allows everything, and an empty list nothing.
#[derive(Debug, Default)]
pub struct AllowList(Option<Vec<String>>);

impl AllowList {
    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub fn bars(&self, matches: impl Fn(&str) -> bool) -> bool {
        self.0
            .as_ref()
            .is_some_and(|list| !list.iter().any(|item| matches(item)))
    }

    pub fn bars_address(&self, address: Address) -> bool {
        self.bars(|allowed| evm_address(allowed) == Some(address))
    }
}

impl Policy {
    pub fn parse(policy: &Value) -> Result<Self, String> {
        let mut given = match policy {
            Value::Null => return Ok(Self::default()),
            Value::Object(given) => given.clone(),
            _ => return Err("policy must be an object".into()),
        };
        if let Some(key) = given.keys().find(|key| !is_key(key)) {
            return Err(format!(
                "policy has no key \"{}\"; its keys are {}",
                clean(key, 60),
                key_list()
            ));
        }
        given.retain(|_, value| !value.is_null());

        let list = |key| {
            read(&given, key, "a list of strings", |value| {
                serde_json::from_value(value.clone()).ok()
            })
            .map(AllowList)
        };
        let number = |key| read(&given, key, "a number, not below zero", Decimal::from_json);
        let usd = |key| {
            let in_units = |usd: Decimal| Units::saturating_from(usd.to_raw(USDC_DECIMALS));
            number(key).map(|usd| usd.map(in_units))
        };
        let hosts = |key| {
            let expected = "a list of host names, such as shop.example or *.example";
            read(&given, key, expected, |value| {
                each(value, HostPattern::parse).map(Hosts)
            })
        };
        let choice = |value: &Value| WhenUnread::deserialize(value).ok();
        let wei = read(&given, "maxValueWei", "a string of digits", field::amount)?;
        let web_url = |value: &Value| {
            value
                .as_str()
                .filter(|url| Link::resource(url).is_some())
                .map(str::to_owned)
        };
        // A mistyped address would block nothing, and say so nowhere.
        let blocked = read(&given, "blockedPayTo", "a list of addresses", |value| {
            each(value, Account::named_by)
        })?;
        let checks = format!("a list of policy keys or checks: {}", CHECKS.join(", "));
        let required = read(&given, "require", &checks, |value| each(value, check_named))?;
        let mut policy = Self {
            blocked_payees: blocked.unwrap_or_default(),
            required: required.unwrap_or_default(),
            max_amount: usd("maxAmountUsd")?,
            max_daily: usd("maxDailyUsd")?,
            max_deposit: usd("maxDepositUsd")?,
            when_unread: read(&given, "whenUnread", "ask, pay or refuse", choice)?,
            allowed_hosts: hosts("allowedHosts")?,
            blocked_hosts: hosts("blockedHosts")?.unwrap_or_default(),
            min_customers: read(&given, "minCustomers", "a whole number", field::count)?,
            min_backing: usd("minBackingUsd")?,
            max_value_wei: number("maxValueEth")?
                .map(|ether| ether.to_raw(ETHER_DECIMALS))
                .or(wei.map(|wei| wei.0)),
            max_timeout_seconds: read(&given, "maxTimeoutSeconds", "a whole number", field::count)?,
            expected_resource: read(
                &given,
                "expectedResource",
                "an http, https or mcp URL",
                web_url,
            )?,
            forbids_unlimited_approval: read(
                &given,
                "forbidUnlimitedApproval",
                "true or false",
                Value::as_bool,
            )?
            .unwrap_or(false),
            networks: list("allowedNetworks")?,
            assets: list("allowedAssets")?,
            payees: list("allowedPayTo")?,
            facilitators: list("allowedFacilitators")?,
            targets: list("allowedTo")?,
            spenders: list("allowedSpenders")?,
            delegates: list("allowedDelegates")?,
            normalised: Map::new(),
        };
        given.remove("maxValueEth");
        if let Some(wei) = policy.max_value_wei {
            given.insert("maxValueWei".into(), wei.to_string().into());
        }
        if let Some(seconds) = policy.max_timeout_seconds {
            given.insert("maxTimeoutSeconds".into(), seconds.into());
        }
        policy.normalised = given;
        Ok(policy)
    }

    /// The keys that are set, and limit only the other kind of intent.
    pub fn keys_unused_by(&self, kind: IntentKind) -> impl Iterator<Item = &'static str> {
        KEYS.into_iter()
            .filter(move |(key, only)| only.is_some_and(|only| only != kind) && self.has(key))
            .map(|(key, _)| key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.normalised.contains_key(key)
    }

    /// Notes that the terms lack what `key` limits, if it is set.
    pub fn leave_unapplied(&self, key: &'static str, out: &mut Findings) {
        if self.has(key) {
            out.record(key, false);
        }
    }

    pub fn requires(&self, check: &str) -> bool {
        self.required.contains(&check)
    }

    pub fn judge_payee(&self, payee: &Account, out: &mut Findings) {
        if self.payees.bars(|allowed| payee.is(allowed)) {
            out.block(
                Code::PayeeNotAllowed,
                format!("{payee} is not in allowedPayTo."),
            );
        }
        self.judge_blocked(payee, out);
    }

    pub fn judge_blocked(&self, payee: &Account, out: &mut Findings) {
        if self.blocked_payees.contains(payee) {
            out.block(Code::PayeeBlocked, format!("{payee} is in blockedPayTo."));
        }
    }

    /// `usdc` is in atomic units, and `None` if another asset is paid.
    pub fn judge_amount(&self, usdc: Option<U256>, out: &mut Findings) {
        match (self.max_amount, usdc) {
            (Some(_), None) => out.block(
                Code::AmountUnitUnknown,
                "maxAmountUsd cannot be applied to an asset that is not USDC.",
            ),
            (Some(cap), Some(units)) if Units::saturating_from(units) > cap => {
                let usd = human(units, USDC_DECIMALS);
                out.block(
                    Code::AmountOverPolicy,
                    format!("${usd} is over maxAmountUsd, ${cap}."),
                );
            }
            _ => {}
        }
    }

    /// Comes last, once it is known what was checked.
    pub fn judge_required(&self, out: &mut Findings) {
        let was_made = |check: &&str| match is_key(check) {
            true => self.has(check) && !out.not_checked.contains(check),
            false => out.checked.contains(check),
        };
        let mut missing = Vec::from_iter(self.required.iter().copied());
        missing.retain(|check| !was_made(check));
        missing.sort_unstable();
        missing.dedup();
        for check in missing {
            out.block(
                Code::RequiredCheckMissing,
                format!("The policy requires {check}, which was not checked."),
            );
            if !out.not_checked.contains(&check) {
                out.not_checked.push(check);
            }
        }
    }
}

/// `None` unless it is a list of strings that all parse.
fn each<T>(list: &Value, parse: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
    let items = list.as_array()?.iter();
    items.map(|item| parse(item.as_str()?)).collect()
}

fn check_named(name: &str) -> Option<&'static str> {
    let keys = KEYS.map(|(key, _)| key);
    let mut known = CHECKS.into_iter().chain(keys).chain(NEVER_CHECKED);
    // A limit in ether is applied as one in wei.
    let name = name.replace("maxValueEth", "maxValueWei");
    known.find(|check| *check == name)
}

fn read<T>(
    policy: &Map<String, Value>,
    key: &str,
    expected: &str,
    parse: impl Fn(&Value) -> Option<T>,
) -> Result<Option<T>, String> {
    let parse = |value| parse(value).ok_or_else(|| format!("policy.{key} must be {expected}"));
    policy.get(key).map(parse).transpose()
}

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.normalised.serialize(out)
    }
}
