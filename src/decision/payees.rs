//! What the index's evidence about a payee means for a payment. Pure.

use super::evidence::PayeeEvidence;
use crate::payers::demand::Verdict;
use crate::sellers::SellerVerdict;
use crate::trade::findings::{Code, Findings, Severity};
use crate::trade::policy::Policy;
use crate::x402::offer::PaymentOption;

impl PayeeEvidence {
    pub fn judge_lookalike(&self, severity: Severity, out: &mut Findings) {
        if let Some(Ok(Some(paid))) = self.imitated {
            let text = format!(
                "The payee {:#x} looks like {paid:#x}, which the payer has paid, and is another \
                 address.",
                self.address
            );
            out.add(severity, Code::PayeeLookalike, text);
        }
    }

    /// Whether the payments that were read are a ring's, whatever the rest may show.
    pub fn is_self_dealt_so_far(&self) -> bool {
        let seller = self.seller.as_ref();
        seller.is_ok_and(|seller| seller.verdict_so_far == Verdict::SelfDealt)
    }

    pub fn warn_self_dealt(&self, out: &mut Findings) {
        let text = format!(
            "The demand for {:#x} is self_dealt; /v1/demand has the evidence.",
            self.address
        );
        out.caution(Code::PayeeSelfDealt, text);
    }
}

/// The payee's demand, if it says anything about payments by `option`. Where those leave no trace
/// in the index, only the worst verdict does.
pub fn demand_behind<'a>(
    option: &PaymentOption,
    payee: Option<&'a PayeeEvidence>,
) -> Option<&'a SellerVerdict> {
    let seller = payee?.seller.as_ref().ok()?;
    (option.indexed_payee().is_ok() || seller.verdict == Verdict::SelfDealt).then_some(seller)
}

/// Records which of the index's checks were made in full for the payee of `option`.
pub fn record_checks(option: &PaymentOption, payee: Option<&PayeeEvidence>, out: &mut Findings) {
    // Whom the payer has paid on another network is not indexed.
    let is_compared = match payee.and_then(|payee| payee.imitated.as_ref()) {
        Some(Ok(imitated)) => imitated.is_some() || option.is_base_usdc(),
        _ => false,
    };
    out.record("payee_lookalike", is_compared);
    let demand = demand_behind(option, payee);
    out.record("payee_demand", demand.is_some_and(SellerVerdict::is_whole));
}

/// Applies the policy's minimums for a seller.
pub fn judge_minimums(policy: &Policy, demand: Option<&SellerVerdict>, out: &mut Findings) {
    if let Some(least) = policy.min_customers.filter(|least| *least > 0) {
        let customers = demand.and_then(|demand| demand.customers);
        if let Some(count) = under("minCustomers", customers, least, out) {
            let text =
                format!("The payee has {count} outside customers, and minCustomers is {least}.");
            out.block(Code::TooFewCustomers, text);
        }
    }
    if let Some(least) = policy.min_backing.filter(|least| least.0 > 0) {
        let backing = demand.and_then(|demand| demand.backing_units);
        if let Some(backing) = under("minBackingUsd", backing, least, out) {
            let text =
                format!("The payee has ${backing} of backing, and minBackingUsd is ${least}.");
            out.block(Code::TooLittleBacking, text);
        }
    }
}

/// The figure, if it is known and under the policy's minimum.
fn under<T: PartialOrd>(
    key: &'static str,
    figure: Option<T>,
    least: T,
    out: &mut Findings,
) -> Option<T> {
    out.record(key, figure.is_some());
    if figure.is_none() {
        let text =
            format!("The index has no such figure for this payee, so {key} was not applied.");
        out.caution(Code::LimitNotApplied, text);
    }
    figure.filter(|figure| *figure < least)
}
