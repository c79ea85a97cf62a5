//! The reasons that hold for a whole offer, whichever entry is paid. Pure.

use super::{Facts, PayQuestion};
use crate::decision::evidence::{MOST_PAYEES, NoAnswer, PayeeEvidence};
use crate::decision::limits;
use crate::net::is_loopback;
use crate::payers::look_alike;
use crate::report::{PayToHistory, REMEMBERED_ENTRIES};
use crate::trade::findings::{Code, Findings, Severity};
use crate::trade::policy::WhenUnread;
use crate::x402::Account;
use crate::x402::offer::PaymentOption;

pub fn judge(question: &PayQuestion, facts: &Facts) -> Findings {
    let mut out = Findings::default();
    judge_urls(question, &mut out);
    for (index, option) in question.offer.options.iter().enumerate() {
        if let Some(payee) = &option.payee {
            for policy in question.policies() {
                policy.judge_blocked(payee, &mut out);
            }
        }
        // The payTo of a later entry is not remembered, so it would always look new.
        if index < REMEMBERED_ENTRIES {
            judge_pay_to(option, facts, &mut out);
        }
    }
    for payee in &facts.index.payees {
        payee.judge_lookalike(Severity::Block, &mut out);
        judge_demand(payee, question.when_unread(), &mut out);
    }
    let named = question.offer.evm_payees().len();
    if named > MOST_PAYEES {
        // The seller chose this, so whenUnread cannot make it a payment.
        let text =
            format!("The terms name {named} payees, and {MOST_PAYEES} at most are looked up.");
        add_unread(text, question.when_unread().max(WhenUnread::Ask), &mut out);
    }
    out
}

fn judge_urls(question: &PayQuestion, out: &mut Findings) {
    out.record("resource", true);
    for policy in question.policies() {
        limits::judge_resource(policy, &question.url, out);
        if let Some(first) = &question.redirected_from {
            limits::judge_host(policy, first, out);
        }
    }
    if (question.urls()).any(|link| link.is_plain_http() && !is_loopback(link.url())) {
        let text = "The request went over plain http, so anyone on the way could have written these terms.";
        out.caution(Code::NonHttpsResource, text);
    }
}

fn judge_demand(payee: &PayeeEvidence, when_unread: WhenUnread, out: &mut Findings) {
    // Another caller can make the index slow, so that never leads to a payment.
    let when_late = when_unread.max(WhenUnread::Ask);
    let late = "the index gave no answer within 5 s; ask again shortly";
    let unread = match (&payee.seller, &payee.imitated) {
        (Err(NoAnswer::Late | NoAnswer::Crowded(_)), _) => Some((late, when_late)),
        (_, Some(Err(NoAnswer::Late))) => Some((late, when_late)),
        (Err(NoAnswer::Unusable), _) | (_, Some(Err(NoAnswer::Unusable))) => {
            let cause = "the index cannot be read, and `coldread doctor` says why";
            Some((cause, when_unread))
        }
        (Err(NoAnswer::Unread(cause)), _) => Some((cause.as_str(), when_unread)),
        (Ok(seller), _) => (seller.unread.as_deref()).map(|cause| (cause, when_unread)),
    };
    match unread {
        Some((cause, choice)) if choice != WhenUnread::Pay => {
            let text = format!("The payee {:#x} was not judged: {cause}.", payee.address);
            add_unread(text, choice, out);
        }
        // A caller who accepts the unknown has not accepted a ring that shows in what was read.
        _ if payee.is_self_dealt_so_far() => payee.warn_self_dealt(out),
        _ => {}
    }
}

fn add_unread(text: String, choice: WhenUnread, out: &mut Findings) {
    match choice {
        WhenUnread::Pay => {}
        WhenUnread::Ask => out.caution(Code::PayeeUnread, text),
        WhenUnread::Refuse => out.block(Code::PayeeUnread, text),
    }
}

/// Compares an entry's payTo with those that this box saw at the request's URLs.
pub fn judge_pay_to(option: &PaymentOption, facts: &Facts, out: &mut Findings) {
    let Some(payee) = &option.payee else {
        return;
    };
    let accounts = |pay_tos: Vec<String>| {
        Vec::from_iter(pay_tos.iter().filter_map(|text| Account::parse(text)))
    };
    for seen in &facts.seen {
        let others = accounts(seen.other_pay_tos(option, facts.now));
        warn_of_lookalike(payee, &others, "this URL named", out);
        if let PayToHistory::Differs(earlier) = seen.pay_to_history(option, facts.now) {
            warn_of_change(payee, &accounts(earlier), "this URL named", out);
        }
    }
}

/// `source` says where the `earlier` payees are known from, such as "this URL named".
pub fn warn_of_lookalike(payee: &Account, earlier: &[Account], source: &str, out: &mut Findings) {
    let is_imitated = |old: &&Account| {
        let pair = old.evm().zip(payee.evm());
        pair.is_some_and(|(old, new)| look_alike(old, new))
    };
    if let Some(old) = earlier.iter().find(is_imitated) {
        let text = format!("{payee} looks like {old}, which {source}, and is another address.");
        out.block(Code::PayeeLookalike, text);
    }
}

pub fn warn_of_change(payee: &Account, earlier: &[Account], source: &str, out: &mut Findings) {
    let is_same_kind = |old: &&Account| old.evm().is_some() == payee.evm().is_some();
    let old = earlier.iter().find(is_same_kind).or(earlier.first());
    let old = old.map_or("another payTo".to_owned(), Account::to_string);
    let text = format!("The payTo is {payee}, but until lately {source} {old}.");
    out.caution(Code::PayToChanged, text);
}
