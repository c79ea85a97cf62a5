//! Whether to pay a 402, and by which entry, from local data alone. `docs/decide.md` has the rules.

mod answer;
mod entry;
mod facts;
mod question;
mod seller;
mod terms;

pub use self::answer::{Decided, Decision, Why};
pub use self::facts::Facts;
pub use self::question::{DecideError, DecideInput, PayQuestion};
pub use self::seller::{warn_of_change, warn_of_lookalike};
use crate::trade::findings::{Code, Findings};
use crate::x402::offer::PaymentOption;

/// Pure. `review` may add to or take from the reasons of each entry, before the best is picked.
pub fn judge(
    question: &PayQuestion,
    facts: &Facts,
    review: impl Fn(&PaymentOption, &mut Findings),
) -> Decided {
    if !question.has_known_version {
        let text = "x402Version is not the number 1 or 2.";
        return Decided::without_terms(Code::Unpayable, text);
    }
    let about_seller = seller::judge(question, facts);
    let judged = question.candidates().map(|(index, option)| {
        let mut findings = entry::judge(question, facts, option, &about_seller);
        review(option, &mut findings);
        (index, option, findings)
    });
    // The safest first, then real money, then what the index can see, then the cheapest.
    let best = judged.min_by_key(|(_, option, findings)| {
        (
            Decision::of(findings),
            findings.reasons.len(),
            option.is_on_testnet(),
            !option.is_base_usdc(),
            option.indexed_payee().is_err(),
            question.deposit_for(option).or(option.price),
        )
    });
    match best {
        Some((index, option, findings)) => Decided::new(question, facts, index, option, findings),
        None => Decided::without_terms(Code::Unpayable, "The terms list no way to pay."),
    }
}
