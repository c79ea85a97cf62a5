//! One entry of `accepts` on its way to a decision. Pure.

use std::cmp::Reverse;

use alloy::primitives::U256;

use super::answer::{Decided, Decision, Seller, Spent, Why};
use crate::chain::Units;
use crate::payers::demand::Verdict;
use crate::payers::look_alike;
use crate::report::{PayToHistory, Payees};
use crate::trade::gate::field::Account;
use crate::trade::gate::findings::{Code, Findings};
use crate::trade::gate::payment::{Balance, History, Payment};
use crate::trade::market::Raw;
use crate::x402::Entry;
use crate::x402::offer::{Client, PaymentOption};

/// Without `maxAmountUsd`, anything dearer is for a person to allow.
const LARGEST_UNASKED: Units = Units(1_000_000);
/// The gate's checks that say nothing here: they need the chain, or a field that a 402 rarely has.
const NOT_LISTED: [&str; 4] = [
    "payer_balance",
    "authorization_window",
    "facilitator",
    "timeout",
];

pub struct Candidate {
    index: usize,
    pub payment: Payment,
    units: Option<U256>,
    findings: Findings,
}

impl Candidate {
    /// Applies every rule that needs no index.
    pub fn judge(index: usize, entry: &Entry, payment: Payment, seen: &Payees, now: i64) -> Self {
        let mut candidate = Self {
            index,
            payment,
            units: entry.units(),
            findings: Findings::default(),
        };
        let out = &mut candidate.findings;
        candidate
            .payment
            .judge(Balance::NotAsked, now.cast_unsigned(), out);
        candidate.judge_client(entry);
        candidate.judge_price(entry);
        candidate.judge_pay_to(seen.history_of(entry.network(), &entry.pay_to_key(), now));
        candidate
    }

    pub fn decision(&self) -> Decision {
        let each = self.findings.reasons.iter().map(Decision::called_for_by);
        each.max().unwrap_or(Decision::Pay)
    }

    /// The safest first, then those that the index can see, then the cheapest.
    pub fn rank(&self) -> (Decision, bool, bool, Option<U256>) {
        let is_elsewhere = self.payment.base_usdc_payee().is_none();
        let is_unseen = !self.payment.shows_demand;
        (self.decision(), is_elsewhere, is_unseen, self.units)
    }

    pub fn conclude(mut self, history: &History) -> Decided {
        history.judge(&self.payment, &mut self.findings);
        let policy = self.payment.policy();
        policy.judge_required(&mut self.findings);
        let decision = self.decision();

        let Findings {
            mut reasons,
            not_checked: mut unchecked,
            ..
        } = std::mem::take(&mut self.findings);
        reasons.retain(|reason| Decision::called_for_by(reason) != Decision::Pay);
        reasons.sort_by_key(|reason| Reverse(Decision::called_for_by(reason)));
        unchecked.retain(|check| !NOT_LISTED.contains(check) || policy.requires(check));
        Decided {
            decision,
            accept_index: (decision != Decision::Refuse).then_some(self.index),
            pay_to: self.payment.payee().map(Account::to_string),
            units: self.units.map(Raw),
            seller: self.seller(history),
            reasons: Vec::from_iter(reasons.into_iter().map(|reason| Why {
                code: reason.code,
                text: reason.message,
            })),
            unchecked,
            spent: history.spend.map(|spend| Spent {
                units: spend.units,
                block: spend.block,
            }),
        }
    }

    fn seller(&self, history: &History) -> Seller {
        match history.seller_for(&self.payment) {
            Some(seller) => Seller {
                verdict: Some(seller.verdict),
                customers: seller.customers,
                block: seller.block,
            },
            None => Seller {
                verdict: self.payment.shows_demand.then_some(Verdict::Incomplete),
                ..Seller::default()
            },
        }
    }

    fn judge_client(&mut self, entry: &Entry) {
        // The lint would only say the same in other words.
        if self.decision() == Decision::Refuse {
            return;
        }
        let option = PaymentOption::read(entry, &crate::config::Config::default().contracts);
        if let Some(fault) = option.faults.iter().find(|fault| fault.is_fatal()) {
            self.findings.block(Code::Unpayable, fault.to_string());
        } else if option.client == Client::Unknown {
            self.findings.caution(
                Code::NeedsOwnClient,
                "The official clients do not know this way to pay, so what it signs is not known.",
            );
        }
    }

    fn judge_price(&mut self, entry: &Entry) {
        let is_capped = self.payment.policy().max_amount_usd.is_some();
        if let Some(price) = entry.usdc_price()
            && price > LARGEST_UNASKED
            && !is_capped
        {
            let text =
                format!("{price} USDC is over {LARGEST_UNASKED}, and no maxAmountUsd is set.");
            self.findings.caution(Code::LargeAmount, text);
        }
    }

    fn judge_pay_to(&mut self, history: PayToHistory) {
        let out = &mut self.findings;
        let is_compared = matches!(history, PayToHistory::Same | PayToHistory::Differs(_));
        out.record("pay_to_history", is_compared);
        let (earlier, payee) = match (history, self.payment.payee()) {
            (PayToHistory::Differs(earlier), Some(payee)) => (earlier, payee),
            (PayToHistory::Rotates, _) => return self.payment.shows_demand = false,
            _ => return,
        };
        let earlier = Vec::from_iter(earlier.iter().filter_map(|text| Account::parse(text)));
        let is_imitated = |old: &Account| {
            let pair = old.evm().zip(payee.evm());
            pair.is_some_and(|(old, new)| look_alike(old, new))
        };
        if let Some(old) = earlier.iter().find(|old| is_imitated(old)) {
            let text = format!("payTo looks like {old}, which this URL named, and is another.");
            out.caution(Code::PayeeLookalike, text);
        }
        let is_same_kind = |old: &&Account| old.evm().is_some() == payee.evm().is_some();
        let old = earlier.iter().find(is_same_kind).or(earlier.first());
        let old = old.map_or("another payTo".to_owned(), Account::to_string);
        let text = format!("Within the last seven days this URL named {old}, and not {payee}.");
        out.caution(Code::PayToChanged, text);
    }
}
