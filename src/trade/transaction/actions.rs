//! The rules for what a transaction's data does, at any depth. Pure.

use alloy::primitives::{Address, U256};

use super::Transaction;
use super::calldata::{CallAction, Grant, InnerCall, Protocol, SwapTerms};
use crate::chain::is_burn;
use crate::trade::findings::{Code, Findings, Severity};
use crate::trade::market::Raw;
use crate::x402::Account;
use crate::x402::network::{evm_address, usdc_on};

/// An allowance from here up is never used up, whatever the token.
const UNLIMITED: u128 = u128::MAX;
/// What tokens with 96-bit balances take for unlimited.
const UNLIMITED_IN_96_BITS: u128 = (1 << 96) - 1;
/// A trillion dollars: more USDC than there is.
const UNLIMITED_USDC: u128 = 1_000_000_000_000_000_000;
const THE_SENDER: Address = Address::with_last_byte(1);
const THE_ROUTER: Address = Address::with_last_byte(2);
const ALLOWANCE_KEYS: [&str; 2] = ["forbidUnlimitedApproval", "allowedSpenders"];
const PAYEE_KEYS: [&str; 2] = ["allowedPayTo", "blockedPayTo"];
const AMOUNT_KEY: &str = "maxAmountUsd";

/// A walk over a transaction's calls, and what they add up to.
pub struct Review<'a> {
    transaction: &'a Transaction,
    now: u64,
    out: &'a mut Findings,
    has_unread_call: bool,
    has_payee: bool,
    moves_other_token: bool,
    /// Value leaves in a way that `maxAmountUsd` does not measure.
    has_unpriced_call: bool,
    usdc_moved: Option<U256>,
    /// A swap's output that a router holds, and anyone could take.
    is_left_in_router: bool,
    relayed_wei: U256,
}

/// Where one call goes, and who makes it.
#[derive(Clone, Copy)]
struct Frame {
    target: Address,
    sender: Option<Address>,
    /// `None` inside a contract's own multicall, where all calls share it.
    wei: Option<U256>,
}

impl<'a> Review<'a> {
    /// Gives the ether that the calls inside it send.
    pub fn run(
        transaction: &'a Transaction,
        action: &CallAction,
        now: u64,
        out: &'a mut Findings,
    ) -> U256 {
        let mut review = Self {
            transaction,
            now,
            out,
            has_unread_call: false,
            has_payee: false,
            moves_other_token: false,
            has_unpriced_call: false,
            usdc_moved: None,
            is_left_in_router: false,
            relayed_wei: U256::ZERO,
        };
        let frame = Frame {
            target: transaction.target(),
            sender: transaction.from.good().copied(),
            wei: Some(transaction.wei()),
        };
        review.judge(action, frame);
        review.sum_up();
        review.relayed_wei
    }

    fn judge(&mut self, action: &CallAction, frame: Frame) {
        match action {
            CallAction::Transfer { recipient, amount } => {
                self.transfer(frame.target, *recipient, *amount)
            }
            CallAction::TransferFrom { from, to, amount } => {
                self.owner(*from, frame);
                self.transfer(frame.target, *to, *amount);
            }
            CallAction::Transfers { transfers } => {
                for each in transfers {
                    self.transfer(each.token, each.to, each.amount);
                }
            }
            &CallAction::Approve { spender, amount } => self.approval(&Grant {
                token: frame.target,
                spender,
                amount,
            }),
            CallAction::Allowance { grant } => grant.iter().for_each(|grant| self.approval(grant)),
            CallAction::Permit { grant, further } => {
                let risk = "A permit lets a spender move tokens later.";
                self.out.caution(Code::PermitRisk, risk);
                grant
                    .iter()
                    .chain(further)
                    .for_each(|grant| self.allowance(grant));
                if grant.is_none() {
                    self.unreadable_arguments();
                }
            }
            CallAction::Multicall {
                calls,
                deadline,
                is_relay,
            } => {
                deadline
                    .iter()
                    .for_each(|deadline| self.deadline(*deadline));
                self.batch(calls.as_deref(), *is_relay, frame);
            }
            CallAction::Swap {
                protocol,
                terms,
                steps,
            } => {
                self.swap(*protocol, terms.as_ref(), frame);
                steps.iter().for_each(|step| self.judge(step, frame));
            }
            CallAction::Payout { recipient } => {
                self.is_left_in_router = false;
                recipient.iter().for_each(|to| self.output(*to, frame));
            }
            CallAction::Refund => {}
            CallAction::Send if frame.wei.is_none_or(|wei| wei.is_zero()) => {}
            CallAction::Send => {
                self.has_unpriced_call = true;
                self.payee(frame.target);
            }
            CallAction::Unknown => {
                self.has_unread_call = true;
                let unknown = "The gate does not know this function.";
                self.out.caution(Code::UnrecognizedCalldata, unknown);
            }
        }
    }

    fn batch(&mut self, calls: Option<&[InnerCall]>, is_relay: bool, outer: Frame) {
        let is_trade = |call: &InnerCall| {
            matches!(
                call.action,
                CallAction::Swap { .. } | CallAction::Payout { .. } | CallAction::Refund
            )
        };
        if is_relay || !calls.is_some_and(|calls| !calls.is_empty() && calls.iter().all(is_trade)) {
            self.out.caution(
                Code::MulticallUnverified,
                "The calls inside are held against the policy, but their targets are not examined.",
            );
        }
        let Some(calls) = calls else {
            return self.unreadable_arguments();
        };
        for call in calls {
            let mut frame = Frame { wei: None, ..outer };
            if is_relay {
                self.transaction.judge_address(call.target, self.out);
                self.relayed_wei = self.relayed_wei.saturating_add(call.value.0);
                frame = Frame {
                    target: call.target,
                    sender: Some(outer.target),
                    wei: Some(call.value.0),
                };
            }
            self.judge(&call.action, frame);
        }
    }

    /// A contract may accept arguments that the gate cannot decode, so with any limit set they are
    /// blocked.
    fn unreadable_arguments(&mut self) {
        self.has_unread_call = true;
        let policy = &self.transaction.policy;
        let mut limits = ALLOWANCE_KEYS
            .iter()
            .chain(&PAYEE_KEYS)
            .chain([&AMOUNT_KEY]);
        if limits.any(|key| policy.has(key)) {
            self.out.block(
                Code::MalformedCalldata,
                "The arguments do not fit their selector, so the policy cannot be applied.",
            );
        }
    }

    fn owner(&mut self, owner: Address, frame: Frame) {
        match frame.sender {
            None => self.out.caution(
                Code::TransferFromUnverifiedOwner,
                "Without from, it is not known whose tokens these are.",
            ),
            Some(sender) if sender != owner => self.out.caution(
                Code::TransferFromThirdParty,
                format!("This moves the tokens of {owner:#x}, not the sender's."),
            ),
            Some(_) => {}
        }
    }

    fn transfer(&mut self, token: Address, recipient: Address, Raw(amount): Raw) {
        if amount.is_zero() {
            self.out
                .caution(Code::ZeroAmount, "The transfer moves nothing.");
        }
        if is_burn(recipient) || recipient == token {
            let lost = format!("Tokens sent to {recipient:#x} are lost.");
            self.out.caution(Code::BurnRecipient, lost);
        }
        self.payee(recipient);
        match self.is_usdc(token) {
            true => {
                self.usdc_moved = Some(self.usdc_moved.unwrap_or_default().saturating_add(amount))
            }
            false => self.moves_other_token = true,
        }
    }

    fn payee(&mut self, payee: Address) {
        self.has_payee = true;
        let policy = &self.transaction.policy;
        policy.judge_payee(&Account::Evm(payee), self.out);
    }

    fn approval(&mut self, grant: &Grant) {
        self.allowance(grant);
        if !self.transaction.policy.spenders.is_set() {
            self.out.caution(
                Code::ApprovalUnverifiedSpender,
                format!(
                    "Without allowedSpenders, nothing vouches for {:#x}.",
                    grant.spender
                ),
            );
        }
    }

    fn allowance(&mut self, grant: &Grant) {
        self.has_unpriced_call = true;
        let (policy, spender) = (&self.transaction.policy, grant.spender);
        let amount: u128 = grant.amount.0.saturating_to();
        let is_all_usdc = amount >= UNLIMITED_USDC && self.is_usdc(grant.token);
        if matches!(amount, UNLIMITED | UNLIMITED_IN_96_BITS) || is_all_usdc {
            let severity = match policy.forbids_unlimited_approval {
                true => Severity::Block,
                false => Severity::Caution,
            };
            let risk = format!("{spender:#x} could take every token, now and later.");
            self.out.add(severity, Code::UnlimitedApproval, risk);
        }
        if policy.spenders.bars_address(spender) {
            let why = format!("{spender:#x} is not in allowedSpenders.");
            self.out.block(Code::SpenderNotAllowed, why);
        }
    }

    fn swap(&mut self, protocol: Protocol, terms: Option<&SwapTerms>, frame: Frame) {
        self.has_unpriced_call = true;
        let takes_ether = protocol == Protocol::UniswapV2EthIn;
        match (takes_ether, frame.wei.map(|wei| wei.is_zero())) {
            (true, Some(true)) => self.out.block(
                Code::MissingValue,
                "This swap spends ether, and none is sent.",
            ),
            (false, Some(false)) => self.out.caution(
                Code::ValueWithTokenSwap,
                "Ether is sent with a swap that may not use it.",
            ),
            _ => {}
        }
        let Some(swap) = terms else {
            self.has_unread_call = true;
            return self.out.caution(
                Code::SwapRouteUnverified,
                "This kind of swap is not decoded, so its limits are not examined.",
            );
        };
        self.deadline(swap.deadline);
        match swap.amount_out_minimum.0 {
            U256::ZERO => self
                .out
                .caution(Code::ZeroMinOut, "The swap accepts any output, even none."),
            U256::ONE => self.out.caution(
                Code::MinimalMinOut,
                "The swap accepts an output of one unit.",
            ),
            _ => {}
        }
        if swap.amount_in.0.is_zero() && !takes_ether {
            self.out
                .caution(Code::ZeroAmountIn, "The swap's input is zero.");
        }
        match swap.recipient {
            THE_SENDER if swap.has_aliases => {}
            THE_ROUTER if swap.has_aliases => self.is_left_in_router = true,
            router if router == frame.target && frame.wei.is_none() => {
                self.is_left_in_router = true
            }
            recipient => self.output(recipient, frame),
        }
    }

    fn deadline(&mut self, Raw(deadline): Raw) {
        if !deadline.is_zero() && deadline <= U256::from(self.now) {
            self.out
                .block(Code::SwapDeadlineExpired, "The swap's deadline has passed.");
        }
    }

    /// An output that goes to someone else pays them.
    fn output(&mut self, recipient: Address, frame: Frame) {
        let is_signer = self.transaction.from.good() == Some(&recipient);
        if frame.sender.is_some_and(|sender| sender != recipient) && !is_signer {
            self.out.caution(
                Code::SwapRecipientMismatch,
                format!("The output goes to {recipient:#x}, not to the sender."),
            );
            self.payee(recipient);
        }
    }

    fn is_usdc(&self, token: Address) -> bool {
        let chain_id = self.transaction.chain_id.good();
        let usdc = chain_id.and_then(|id| usdc_on(&format!("eip155:{id}")));
        usdc.is_some_and(|usdc| evm_address(usdc.address) == Some(token))
    }

    fn sum_up(&mut self) {
        let policy = &self.transaction.policy;
        if self.is_left_in_router {
            let why = "The output stays in the router, where anyone can take it.";
            self.out.caution(Code::SwapRecipientMismatch, why);
        }
        if self.usdc_moved.is_some() {
            policy.judge_amount(self.usdc_moved, self.out);
        }
        if self.moves_other_token {
            policy.judge_amount(None, self.out);
        }
        let is_priced = self.usdc_moved.is_some() && !self.has_unpriced_call;
        let groups = [
            (&ALLOWANCE_KEYS[..], true),
            (&PAYEE_KEYS[..], self.has_payee),
            (&[AMOUNT_KEY][..], is_priced),
        ];
        for (keys, was_applied) in groups {
            if self.has_unread_call || !was_applied {
                let unapplied = keys.iter().filter(|key| policy.has(key));
                self.out.not_checked.extend(unapplied);
            }
        }
    }
}
