//! The reasons against paying by one entry of `accepts`. Pure.

use super::{Facts, PayQuestion, seller};
use crate::chain::Units;
use crate::decision::faults::{Stage, reason_for};
use crate::decision::{limits, payees};
use crate::report::PayToHistory;
use crate::trade::findings::{Code, Findings};
use crate::x402::network::Family;
use crate::x402::offer::{Fault, Field, PaymentOption};

/// Without `maxAmountUsd`, anything dearer is for a person to allow.
const LARGEST_UNASKED: Units = Units(1_000_000);

/// The entry's own reasons, and then those that hold for the whole offer.
pub fn judge(
    question: &PayQuestion,
    facts: &Facts,
    option: &PaymentOption,
    about_seller: &Findings,
) -> Findings {
    let mut out = Findings::default();
    let policies = Vec::from_iter(question.policies());
    judge_payer(question, option, &mut out);
    judge_faults(option, &mut out);
    limits::record_checks(option, &mut out);
    for policy in &policies {
        limits::judge_terms(policy, option, &mut out);
    }
    limits::judge_deposit(&policies, option, question.deposit_for(option), &mut out);
    judge_price(question, facts, option, &mut out);
    out.extend(about_seller);

    seller::judge_pay_to(option, facts, &mut out);
    let was_compared = facts
        .pay_to_history(option)
        .iter()
        .any(|history| matches!(history, PayToHistory::Same | PayToHistory::Differs(_)));
    out.record("pay_to_history", was_compared);

    let payee = facts.payee_of(option);
    payees::record_checks(option, payee, &mut out);
    for policy in &policies {
        payees::judge_minimums(policy, payees::demand_behind(option, payee), &mut out);
    }
    if let Some(cap) = question.daily_cap() {
        let amount = question.counted_units(option);
        facts.spending.judge(cap, option, amount, &mut out);
    }
    for policy in &policies {
        policy.judge_required(&mut out);
    }
    out
}

/// A client that chose the entry has a wallet for its network, whichever address it gave.
fn judge_payer(question: &PayQuestion, option: &PaymentOption, out: &mut Findings) {
    let Some(from) = question.from.as_ref() else {
        return;
    };
    let fits = from.evm().is_some() == (option.entry.family() == Family::Evm);
    let is_known = option.known_network().is_some();
    if is_known && !fits && question.accept_index.is_none() {
        out.block(
            Code::InvalidPayer,
            "from is not an address on this network.",
        );
    }
}

fn judge_faults(option: &PaymentOption, out: &mut Findings) {
    let is_named = !option.faults.contains(&Fault::Missing(Field::Network));
    if is_named && option.known_network().is_none() {
        let text = "coldread knows no USDC on this network.";
        return out.block(Code::UnsupportedNetwork, text);
    }
    for fault in &option.faults {
        if let Some((severity, code)) = reason_for(fault, Stage::Offer) {
            out.add(severity, code, fault.to_string());
        }
    }
}

fn judge_price(question: &PayQuestion, facts: &Facts, option: &PaymentOption, out: &mut Findings) {
    let Some(price) = option.usdc_price() else {
        return;
    };
    if price > LARGEST_UNASKED && question.first_policy().max_amount.is_none() {
        let text = format!("{price} USDC is over {LARGEST_UNASKED}, and no maxAmountUsd is set.");
        out.caution(Code::LargeAmount, text);
    }
    let mut seen = facts.seen.iter();
    let rise = seen.find_map(|seen| seen.steep_rise_to(option, &question.offer, facts.now));
    if let Some(earlier) = rise {
        let text = format!(
            "The price is {price} USDC, over ten times the {earlier} that this URL asked within \
             the last seven days."
        );
        out.caution(Code::PriceRose, text);
    }
}
