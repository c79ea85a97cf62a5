//! A policy's limits on the terms of one payment. Pure.

use alloy::primitives::U256;

use crate::chain::Units;
use crate::net::host_of;
use crate::trade::field::Link;
use crate::trade::findings::{Code, Findings};
use crate::trade::policy::Policy;
use crate::trade::sent::IntentKind;
use crate::x402::network;
use crate::x402::offer::PaymentOption;

/// Without `maxDepositUsd`, a larger deposit is for a person to allow.
const LARGEST_UNASKED_DEPOSIT: Units = Units(1_000_000);
/// So is one of over this many times `maxAmountUsd`.
const DEPOSIT_MULTIPLE: u128 = 10;

/// Records the checks that every payment gets.
pub fn record_checks(option: &PaymentOption, out: &mut Findings) {
    out.checked
        .extend(["scheme", "network", "asset", "amount", "payee"]);
    let entry = &option.entry;
    out.record("timeout", !entry.field("maxTimeoutSeconds").is_null());
    out.record(
        "facilitator",
        !entry.field("extra")["facilitator"].is_null(),
    );
}

pub fn judge_terms(policy: &Policy, option: &PaymentOption, out: &mut Findings) {
    judge_network(policy, option, out);
    judge_asset(policy, option, out);
    if let Some(price) = option.price.filter(|price| !price.is_zero()) {
        policy.judge_amount(option.usdc.map(|_| price), out);
    }
    if let Some(payee) = &option.payee {
        policy.judge_payee(payee, out);
    }
    judge_timeout(policy, option, out);
    judge_facilitator(policy, option, out);
    out.not_checked
        .extend(policy.keys_unused_by(IntentKind::Payment));
}

fn judge_network(policy: &Policy, option: &PaymentOption, out: &mut Findings) {
    let Some(id) = option.known_network() else {
        return;
    };
    if (policy.networks).bars(|allowed| network::id_of_alias(allowed) == id) {
        let text = format!("{id} is not in allowedNetworks.");
        out.block(Code::NetworkNotAllowed, text);
    }
}

fn judge_asset(policy: &Policy, option: &PaymentOption, out: &mut Findings) {
    let Some(asset) = &option.asset else {
        return;
    };
    let is_allowed = |allowed: &str| {
        asset.is(allowed) || (option.usdc.is_some() && allowed.eq_ignore_ascii_case("USDC"))
    };
    if policy.assets.bars(is_allowed) {
        let text = format!("{asset} is not in allowedAssets.");
        out.block(Code::AssetNotAllowed, text);
    }
}

fn judge_timeout(policy: &Policy, option: &PaymentOption, out: &mut Findings) {
    match (option.timeout_seconds, policy.max_timeout_seconds) {
        (None, _) => policy.leave_unapplied("maxTimeoutSeconds", out),
        (Some(seconds), Some(cap)) if seconds > cap => {
            let text = format!("The timeout of {seconds} s is over the policy's {cap} s.");
            out.caution(Code::TimeoutOverPolicy, text);
        }
        _ => {}
    }
}

fn judge_facilitator(policy: &Policy, option: &PaymentOption, out: &mut Findings) {
    match option.entry.extra("facilitator").and_then(Link::parse) {
        None => policy.leave_unapplied("allowedFacilitators", out),
        Some(named) if policy.facilitators.bars(|allowed| named.is(allowed)) => {
            let text = "The facilitator is not in allowedFacilitators.";
            out.caution(Code::FacilitatorNotAllowed, text);
        }
        Some(_) => {}
    }
}

pub fn judge_resource(policy: &Policy, resource: &Link, out: &mut Findings) {
    let expected = policy.expected_resource.as_ref();
    if expected.is_some_and(|expected| !resource.is(expected)) {
        let text = "The resource is not expectedResource.";
        out.block(Code::ResourceMismatch, text);
    }
    judge_host(policy, resource, out);
}

pub fn judge_host(policy: &Policy, resource: &Link, out: &mut Findings) {
    let host = host_of(resource.url());
    if (policy.allowed_hosts.as_ref()).is_some_and(|allowed| !allowed.has(host)) {
        out.block(Code::HostNotAllowed, "The host is not in allowedHosts.");
    }
    if policy.blocked_hosts.has(host) {
        out.block(Code::HostBlocked, "The host is in blockedHosts.");
    }
}

/// `deposit` is what would be signed for a channel. Only the first of `policies` can lift the
/// default limit, so that the others can only tighten it.
pub fn judge_deposit(
    policies: &[&Policy],
    option: &PaymentOption,
    deposit: Option<U256>,
    out: &mut Findings,
) {
    let Some(deposit) = deposit.filter(|deposit| !deposit.is_zero()) else {
        return;
    };
    let cap = policies.iter().filter_map(|one| one.max_deposit).min();
    let Some(deposit) = option.in_usdc(Some(deposit)) else {
        if cap.is_some() {
            let text = "maxDepositUsd cannot be applied to an asset that is not USDC.";
            out.block(Code::AmountUnitUnknown, text);
        }
        return;
    };
    if let Some(cap) = cap.filter(|cap| deposit > *cap) {
        let text = format!("The deposit, ${deposit}, is over maxDepositUsd, ${cap}.");
        return out.block(Code::DepositOverPolicy, text);
    }
    let by_price = policies.iter().filter_map(|one| one.max_amount);
    let by_price = by_price.map(|cap| Units(cap.0.saturating_mul(DEPOSIT_MULTIPLE)));
    let unasked = by_price.fold(LARGEST_UNASKED_DEPOSIT, Units::min);
    let is_lifted = policies
        .first()
        .is_some_and(|own| own.max_deposit.is_some());
    if deposit > unasked && !is_lifted {
        let text = format!(
            "The client would deposit ${deposit} in a channel. That is over ${unasked}, \
             and no maxDepositUsd is set."
        );
        out.caution(Code::DepositOverPolicy, text);
    }
}
