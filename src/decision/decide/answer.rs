//! The decision, as it goes out.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Facts, PayQuestion};
use crate::chain::Units;
use crate::decision::payees;
use crate::payers::demand::Verdict;
use crate::trade::findings::{self, Code, Findings, Severity};
use crate::trade::market::Raw;
use crate::util::words::counted;
use crate::x402::Account;
use crate::x402::offer::{Fault, PaymentOption};

/// Checks that are listed only if the policy requires them, since a 402 rarely has their field.
const RARELY_POSSIBLE: [&str; 2] = ["facilitator", "timeout"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Pay,
    /// A person should say.
    Ask,
    Refuse,
}

/// All of its text is coldread's own.
#[derive(Debug, Serialize, ToSchema)]
pub struct Decided {
    pub decision: Decision,
    /// For a named agent: the decision's id, under which its outcome is reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Which entry of `accepts` to pay. `null` on a refusal.
    pub accept_index: Option<usize>,
    /// Of that entry, or on a refusal of the one that came nearest.
    pub pay_to: Option<String>,
    pub units: Option<Raw>,
    /// For a channel, the deposit that was judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deposit_units: Option<Raw>,
    pub seller: Seller,
    /// Why it is not `pay`, the worst first.
    pub reasons: Vec<Why>,
    /// What is worth knowing, and does not change the decision.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub notes: Vec<Note>,
    /// The checks that could not be made, and policy keys that were not applied.
    pub unchecked: Vec<&'static str>,
    /// Given under `maxDailyUsd`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spent: Option<Spent>,
    /// Given under `maxDailyUsd`: the USDC that this payment adds to the day's spending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted_units: Option<Units>,
    /// The entry that the other fields describe, on a refusal too.
    #[serde(skip)]
    pub judged_index: Option<usize>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
#[schema(as = DecidedSeller)]
pub struct Seller {
    /// `null` if the index cannot see such payments.
    pub verdict: Option<Verdict>,
    pub customers: Option<u64>,
    /// The block that the verdict is of.
    pub block: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = DecidedReason)]
pub struct Why {
    pub code: Code,
    pub text: String,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = DecidedNote)]
pub struct Note {
    /// `testnet` or `index_gap`.
    pub code: &'static str,
    pub text: String,
}

/// The buyer's last 24 hours, without this payment.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = DecidedSpending)]
pub struct Spent {
    pub units: Units,
    /// The newest block that was counted. `null` if the index was not.
    pub block: Option<u64>,
}

impl Decision {
    pub fn of(findings: &Findings) -> Self {
        match findings.verdict() {
            findings::Verdict::Pass => Self::Pay,
            findings::Verdict::Caution => Self::Ask,
            findings::Verdict::Block => Self::Refuse,
        }
    }
}

impl Decided {
    pub(super) fn new(
        question: &PayQuestion,
        facts: &Facts,
        index: usize,
        option: &PaymentOption,
        findings: Findings,
    ) -> Self {
        let decision = Decision::of(&findings);
        let mut unchecked = findings.not_checked.clone();
        let is_required = |check: &str| question.policies().any(|policy| policy.requires(check));
        unchecked.retain(|check| !RARELY_POSSIBLE.contains(check) || is_required(check));
        let gap = gap_note(facts);
        unchecked.extend(gap.as_ref().map(|note| note.code));
        let testnet = option.is_on_testnet().then(|| Note {
            code: "testnet",
            text: Fault::Testnet.to_string(),
        });
        let (has_budget, spending) = (question.daily_cap().is_some(), &facts.spending);
        let is_counted = spending.block.is_some() || spending.lack.is_none();
        Self {
            decision,
            id: None,
            accept_index: (decision != Decision::Refuse).then_some(index),
            pay_to: option.payee.as_ref().map(Account::to_string),
            units: option.price.map(Raw),
            deposit_units: question.deposit_for(option).map(Raw),
            seller: Seller::of(option, facts),
            reasons: reasons_in(findings),
            notes: testnet.into_iter().chain(gap).collect(),
            unchecked,
            spent: (has_budget && is_counted).then_some(Spent {
                units: spending.units,
                block: spending.block,
            }),
            counted_units: question.counted_units(option).filter(|_| has_budget),
            judged_index: Some(index),
        }
    }

    pub(super) fn without_terms(code: Code, text: &str) -> Self {
        Self {
            decision: Decision::Refuse,
            id: None,
            accept_index: None,
            pay_to: None,
            units: None,
            deposit_units: None,
            seller: Seller::default(),
            reasons: vec![Why {
                code,
                text: text.to_owned(),
            }],
            notes: Vec::new(),
            unchecked: Vec::new(),
            spent: None,
            counted_units: None,
            judged_index: None,
        }
    }
}

impl Seller {
    fn of(option: &PaymentOption, facts: &Facts) -> Self {
        let is_visible = option.indexed_payee().is_ok() && !facts.has_rotating_payee(option);
        match payees::demand_behind(option, facts.payee_of(option)) {
            Some(demand) => Self {
                verdict: Some(demand.verdict),
                customers: demand.customers,
                block: demand.block,
            },
            None => Self {
                verdict: is_visible.then_some(Verdict::Incomplete),
                ..Self::default()
            },
        }
    }
}

/// The worst first, and the first of each code.
fn reasons_in(Findings { mut reasons, .. }: Findings) -> Vec<Why> {
    reasons.sort_by_key(|reason| Reverse(reason.severity));
    let is_refused = (reasons.first()).is_some_and(|worst| worst.severity == Severity::Block);
    let mut shown: Vec<Why> = Vec::new();
    for reason in reasons {
        // Waiting for the index would not change a refusal.
        let is_moot =
            is_refused && (reason.code, reason.severity) == (Code::PayeeUnread, Severity::Caution);
        if !is_moot && shown.iter().all(|why| why.code != reason.code) {
            shown.push(Why {
                code: reason.code,
                text: reason.message,
            });
        }
    }
    shown
}

fn gap_note(facts: &Facts) -> Option<Note> {
    let sellers = facts.index.payees.iter().flat_map(|payee| &payee.seller);
    let blocks = sellers.map(|seller| seller.overlooked_blocks).max()?;
    (blocks > 0).then(|| Note {
        code: "index_gap",
        text: format!(
            "The verdict rests on what was read. It leaves out {}, under 0.1% of its window.",
            counted(blocks, "unread block")
        ),
    })
}
