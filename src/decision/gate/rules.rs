//! The gate's rules for a payment: pure functions of its terms, its policy and the evidence.

use super::payment::{Balance, PaymentIntent};
use crate::chain::Units;
use crate::decision::budget::Spending;
use crate::decision::evidence::Evidence;
use crate::decision::faults::{Stage, reason_for};
use crate::decision::{limits, payees};
use crate::trade::field::Field::{Bad, Good, Missing};
use crate::trade::findings::{Code, Findings, Severity};
use crate::x402::offer::PaymentOption;

const LONG_TIMEOUT_SECONDS: u64 = 900;

impl PaymentIntent {
    /// `option` is this payment's own.
    pub fn judge(&self, option: &PaymentOption, balance: Balance, now: u64, out: &mut Findings) {
        if self.from.is_bad() {
            let text = "from is not an address on this network, or fails its checksum.";
            out.block(Code::InvalidPayer, text);
        }
        self.judge_scheme_and_network(out);
        self.judge_faults(option, out);
        limits::record_checks(option, out);
        limits::judge_terms(&self.policy, option, out);
        limits::judge_deposit(&[&self.policy], option, option.deposit, out);
        self.judge_resource(out);
        if let Some(seconds) = option.timeout_seconds
            && seconds > LONG_TIMEOUT_SECONDS
        {
            let text = format!("The signature could be used for {seconds} s.");
            out.caution(Code::LongTimeout, text);
        }
        self.judge_window(now, out);
        self.judge_facilitator(out);
        judge_balance(option, balance, out);
    }

    pub fn judge_evidence(&self, option: &PaymentOption, evidence: &Evidence, out: &mut Findings) {
        let payee = evidence.about(option.evm_payee());
        payees::record_checks(option, payee, out);
        if let Some(payee) = payee {
            payee.judge_lookalike(Severity::Caution, out);
            if payee.is_self_dealt_so_far() {
                payee.warn_self_dealt(out);
            } else if (payee.seller.as_ref()).is_ok_and(|seller| seller.awaits_funding) {
                let text = "Where this payee's buyers got their money has not been read, so it may be its own.";
                out.caution(Code::PayeeFundingUnread, text);
            }
        }
        payees::judge_minimums(&self.policy, payees::demand_behind(option, payee), out);
        if let Some(cap) = self.policy.max_daily {
            let amount = option.in_usdc(option.deposit.or(option.price));
            Spending::from_index(evidence.spend.as_ref(), Units(0)).judge(cap, option, amount, out);
        }
    }

    fn judge_scheme_and_network(&self, out: &mut Findings) {
        let scheme = &self.terms.scheme;
        if !scheme.is_missing() && scheme.good().is_none_or(|scheme| scheme != "exact") {
            let text = "The scheme is not exact, so what is charged may differ from the amount.";
            out.caution(Code::NonExactScheme, text);
        }
        if self.terms.network.is_bad() {
            let text = "The network is not one that the gate knows.";
            out.block(Code::UnsupportedNetwork, text);
        }
        if !self.stray_chain_id.is_missing() {
            out.block(Code::ChainMismatch, "chainId contradicts the network.");
        }
    }

    fn judge_faults(&self, option: &PaymentOption, out: &mut Findings) {
        let has_network = self.terms.network.good().is_some();
        for fault in &option.faults {
            let Some((severity, code)) = reason_for(fault, Stage::BuiltPayment) else {
                continue;
            };
            let needs_network = matches!(code, Code::NonCanonicalAsset | Code::DomainMismatch);
            if (has_network || !needs_network) && !out.has(code) {
                out.add(severity, code, fault.to_string());
            }
        }
    }

    fn judge_resource(&self, out: &mut Findings) {
        out.record("resource", !self.terms.resource.is_missing());
        match &self.terms.resource {
            Missing => {
                for key in ["expectedResource", "allowedHosts", "blockedHosts"] {
                    self.policy.leave_unapplied(key, out);
                }
                let text = "No resource is given, so it is not known what this pays for.";
                out.caution(Code::ResourceMissing, text);
            }
            Bad(_) => {
                let text = "The resource is not an http, https or mcp URL.";
                out.block(Code::InvalidResource, text);
            }
            Good(resource) => {
                if resource.is_plain_http() {
                    let text = "The resource is plain http, so its terms could have been changed on the way.";
                    out.caution(Code::NonHttpsResource, text);
                }
                limits::judge_resource(&self.policy, resource, out);
            }
        }
    }

    fn judge_window(&self, now: u64, out: &mut Findings) {
        let (after, before) = (
            &self.terms.extra.valid_after,
            &self.terms.extra.valid_before,
        );
        let is_given = !after.is_missing() || !before.is_missing();
        out.record("authorization_window", is_given);
        if after.is_bad() || before.is_bad() {
            let text = "validAfter and validBefore must be Unix times in seconds.";
            out.block(Code::InvalidAuthorization, text);
        }
        if before.good().is_some_and(|before| *before <= now) {
            out.block(Code::AuthorizationExpired, "validBefore has passed.");
        }
        if after.good().is_some_and(|after| *after > now) {
            let text = "validAfter is in the future.";
            out.caution(Code::AuthorizationNotYetValid, text);
        }
    }

    fn judge_facilitator(&self, out: &mut Findings) {
        match &self.terms.extra.facilitator {
            Bad(_) => out.caution(Code::InvalidFacilitator, "The facilitator is not a URL."),
            Good(facilitator) if !facilitator.is_https() => {
                let text = "The facilitator is not reached over https.";
                out.caution(Code::NonHttpsFacilitator, text);
            }
            Good(_) | Missing => {}
        }
    }
}

fn judge_balance(option: &PaymentOption, balance: Balance, out: &mut Findings) {
    out.record("payer_balance", matches!(balance, Balance::Is(_)));
    match (balance, option.price) {
        (Balance::Unreadable, _) => {
            let text = "The payer's USDC balance could not be read.";
            out.caution(Code::BalanceUnavailable, text);
        }
        (Balance::Is(held), Some(price)) if held < price => {
            let text = format!(
                "The payer holds only {} USDC.",
                Units::saturating_from(held)
            );
            out.block(Code::InsufficientBalance, text);
        }
        _ => {}
    }
}
