//! `maxDailyUsd`. Pure.

use super::evidence::{Lookup, NoAnswer};
use crate::chain::Units;
use crate::payers::DailySpend;
use crate::trade::findings::{Code, Findings};
use crate::x402::offer::PaymentOption;

/// What a payer has spent in the last 24 hours.
#[derive(Clone, Debug)]
pub struct Spending {
    /// A floor, if something is lacking.
    pub units: Units,
    /// The newest block that was counted, if the index was.
    pub block: Option<u64>,
    /// Why it may be more.
    pub lack: Option<&'static str>,
    /// Whether it has payments that the index cannot see, such as those on other networks.
    pub has_unindexed: bool,
}

impl Spending {
    /// `signed` is what the payer says it has signed, which the index's figure includes.
    pub fn from_index(spend: Option<&Lookup<DailySpend>>, signed: Units) -> Self {
        let lack = match spend {
            Some(Ok(spend)) if spend.is_whole => None,
            Some(Ok(spend)) if spend.has_unseen => {
                Some("the payer uses a channel from before the index, whose claims are unseen")
            }
            Some(Ok(_) | Err(NoAnswer::Unread(_))) => {
                Some("the index has not read all of the last 24 hours")
            }
            Some(Err(_)) => Some("the index gave no answer"),
            None => Some("it needs an EVM address as from"),
        };
        let spend = spend.and_then(|spend| spend.as_ref().ok());
        Self {
            units: spend.map_or(signed, |spend| spend.units),
            block: spend.map(|spend| spend.block),
            lack,
            has_unindexed: false,
        }
    }

    /// `amount` is what paying by `option` adds, and `None` if that is not USDC.
    pub fn judge(
        &self,
        cap: Units,
        option: &PaymentOption,
        amount: Option<Units>,
        out: &mut Findings,
    ) {
        // Otherwise earlier payments like this one were not counted.
        let counts_its_kind = self.has_unindexed || option.indexed_payee().is_ok();
        out.record("maxDailyUsd", self.lack.is_none() && counts_its_kind);
        let spent = self.units;
        if option.usdc.is_none() {
            let text = "maxDailyUsd cannot be applied to an asset that is not USDC.";
            out.block(Code::AmountUnitUnknown, text);
        } else if spent + amount.unwrap_or_default() > cap {
            let text =
                format!("With ${spent} spent in 24 hours, this is over maxDailyUsd, ${cap}.");
            out.block(Code::DailyLimitExceeded, text);
        } else if let Some(lack) = self.lack {
            let text = format!("maxDailyUsd was not applied in full: {lack}.");
            out.caution(Code::LimitNotApplied, text);
        }
    }
}
