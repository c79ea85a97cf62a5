//! The rules for a transaction's own fields: pure functions of it and its policy.

use alloy::primitives::{Address, U256};

use super::Transaction;
use super::actions::Review;
use super::calldata::{CallAction, MOST_CALLS, MOST_DEPTH};
use crate::chain::is_burn;
use crate::trade::field::Field::{Bad, Good, Missing};
use crate::trade::findings::{Code, Findings};
use crate::trade::market::{ETHER_DECIMALS, human};
use crate::trade::sent::IntentKind;

impl Transaction {
    pub fn judge(&self, now: u64, out: &mut Findings) {
        if self.from.is_bad() {
            out.block(
                Code::InvalidPayer,
                "from is not an address, or fails its checksum.",
            );
        }
        out.record("chain", true);
        if self.chain_to_read().is_none() {
            out.block(Code::UnsupportedChain, "chainId must be 1, 8453 or 42161.");
        }
        self.judge_target(out);
        self.judge_value(out);
        self.judge_delegates(out);
        out.record("calldata", true);
        let action = self.action().unwrap_or_else(|| self.without_action(out));
        let relayed_wei = Review::run(self, &action, now, out);
        if relayed_wei > self.wei() {
            self.judge_wei(relayed_wei, out);
        }
        out.not_checked
            .extend(self.policy.keys_unused_by(IntentKind::Transaction));
    }

    /// Says why the data is no call, and gives what is left to review.
    fn without_action(&self, out: &mut Findings) -> CallAction {
        let is_idle = !self.value.is_bad() && self.wei().is_zero() && self.delegates().is_empty();
        if self.has_data() {
            let why = format!(
                "The data is not hex of 4 bytes to 32 KiB, does not fit its selector, \
                 or holds over {MOST_CALLS} calls or {MOST_DEPTH} levels of them."
            );
            out.block(Code::MalformedCalldata, why);
        } else if is_idle {
            out.caution(
                Code::NoopTransaction,
                "The transaction has no data and no value.",
            );
        }
        CallAction::Send
    }

    fn judge_delegates(&self, out: &mut Findings) {
        let (delegates, allowed) = (self.delegates(), &self.policy.delegates);
        if !delegates.is_empty() {
            out.record("delegation", true);
        }
        let is_barred = |delegate: &Option<Address>| {
            delegate.is_none_or(|address| !allowed.is_set() || allowed.bars_address(address))
        };
        let Some(barred) = delegates.into_iter().find(is_barred) else {
            return;
        };
        let named = barred.map_or("a contract that cannot be read".into(), |at| {
            format!("{at:#x}")
        });
        out.block(
            Code::DelegateNotAllowed,
            format!("This hands an account to {named}, which is not in allowedDelegates."),
        );
    }

    fn judge_target(&self, out: &mut Findings) {
        out.record("recipient", true);
        let to = match self.to {
            Missing => return out.block(Code::MissingTo, "No to is given."),
            Bad(_) => {
                return out.block(
                    Code::InvalidTo,
                    "to is not an address, or fails its checksum.",
                );
            }
            Good(to) => to,
        };
        self.judge_address(to, out);
    }

    pub(super) fn judge_address(&self, to: Address, out: &mut Findings) {
        if is_burn(to) {
            out.block(
                Code::BurnAddress,
                format!("Anything sent to {to:#x} is lost."),
            );
        }
        if self.policy.targets.bars_address(to) {
            out.block(Code::ToNotAllowed, format!("{to:#x} is not in allowedTo."));
        }
    }

    fn judge_value(&self, out: &mut Findings) {
        out.record("value", true);
        if self.value.is_bad() {
            out.block(
                Code::InvalidValue,
                "value is not a whole number of wei in decimal digits.",
            );
        }
        self.judge_wei(self.wei(), out);
    }

    fn judge_wei(&self, wei: U256, out: &mut Findings) {
        if let Some(cap) = self.policy.max_value_wei.filter(|cap| wei > *cap) {
            let [value, cap] = [wei, cap].map(|wei| human(wei, ETHER_DECIMALS));
            out.block(
                Code::ValueOverPolicy,
                format!("{value} ether is over the policy's {cap}."),
            );
        }
    }
}
