//! The history's real transfers between different wallets, under every scheme and within the budget.

use std::cell::Cell;
use std::ops::ControlFlow;

use alloy::primitives::Address;

use super::memo::Memo;
use crate::chain::Units;
use crate::payers::demand::Rules;
use crate::payers::demand::budget::{MOST_PAIRS, Steps, Stop};
use crate::payers::demand::buyers::Inquiry;
use crate::store::sales::Relayed;
use crate::store::transfer::{Position, PositionRange};
use crate::store::{AddressId, Direction, Flow, FlowStream, SaleTotals, SalesReader, Snapshot};

/// Looking into one block takes about as long as reading this many pairs.
pub const STEPS_A_BLOCK: u64 = 64;

pub struct Graph<'a> {
    pub index: &'a Snapshot<'a>,
    sales: SalesReader<'a, 'a>,
    pub history: PositionRange,
    pub steps: Steps,
    pub memo: Option<&'a Memo>,
    inquiry: &'a Inquiry<'a>,
    zero_address: Option<AddressId>,
    /// Computed on first use.
    has_a_routing_subject: Cell<Option<bool>>,
}

impl<'a> Graph<'a> {
    pub fn new(inquiry: &'a Inquiry<'a>, memo: Option<&'a Memo>) -> Result<Self, Stop> {
        let index = inquiry.context.index;
        Ok(Self {
            index,
            sales: inquiry.rules.sales(index),
            history: inquiry.period.history(),
            steps: Steps::default(),
            memo,
            inquiry,
            has_a_routing_subject: Cell::new(None),
            zero_address: match memo {
                Some(memo) => memo.wallets_of(index, &[Address::ZERO])?.pop(),
                None => index.wallet_of(Address::ZERO)?,
            },
        })
    }

    pub fn rules(&self) -> Rules {
        self.inquiry.rules
    }

    pub fn subjects(&self) -> &'a [AddressId] {
        self.inquiry.subjects
    }

    pub fn is_subject(&self, wallet: AddressId) -> bool {
        self.inquiry.is_subject(wallet)
    }

    /// Transfers from the zero address are mints, so burnt money must not be traced through it.
    pub fn is_zero_address(&self, wallet: AddressId) -> bool {
        self.zero_address == Some(wallet)
    }

    /// Whether `wallet` is a payment scheme's contract, which holds money for many unrelated users.
    pub fn is_contract(&self, wallet: AddressId) -> Result<bool, Stop> {
        Ok(self.sales.contract_at(wallet)?.is_some())
    }

    /// The legs of multi-router routes that `wallet` paid for, and then the legs that it forwarded.
    pub fn relayed(&self, wallet: AddressId) -> Result<Vec<Relayed>, Stop> {
        let legs = self.sales.relayed(wallet, self.history, self.subjects())?;
        self.steps.spend(legs.len() as u64)?;
        Ok(legs)
    }

    /// The shared cache, unless a subject is a router: funding then depends on who the subjects
    /// are.
    pub fn memo_of_funding(&self) -> Result<Option<&'a Memo>, Stop> {
        let can_share = self.memo.is_some() && !self.has_a_routing_subject()?;
        Ok(self.memo.filter(|_| can_share))
    }

    /// Whether a subject forwarded a payment. A subject is never treated as a router, so the
    /// recipient's funder then differs from the one that other queries see.
    fn has_a_routing_subject(&self) -> Result<bool, Stop> {
        if let Some(known) = self.has_a_routing_subject.get() {
            return Ok(known);
        }
        let mut is_found = false;
        for &subject in self.subjects() {
            is_found = is_found || self.sales.passes_on(subject, self.history)?;
        }
        self.has_a_routing_subject.set(Some(is_found));
        Ok(is_found)
    }

    /// What `buyer` bought in the window, by seller and scheme, and whether the list is complete.
    /// Reading stops after about `enough` rows.
    pub fn purchases_in_window(
        &self,
        buyer: AddressId,
        enough: usize,
    ) -> Result<(Vec<SaleTotals>, bool), Stop> {
        self.purchases(buyer, self.inquiry.period.window.positions(), enough)
    }

    pub fn purchases_in_history(&self, buyer: AddressId) -> Result<Vec<SaleTotals>, Stop> {
        Ok(self.purchases(buyer, self.history, usize::MAX)?.0)
    }

    /// The value of all that the subjects sold in the history.
    pub fn sold_by_subjects(&self) -> Result<Units, Stop> {
        let mut sold = Units(0);
        for &subject in self.subjects() {
            for sales in self
                .sales
                .totals(subject, Direction::Received, self.history)?
            {
                sold += sales.totals.units;
            }
        }
        Ok(sold)
    }

    fn purchases(
        &self,
        buyer: AddressId,
        within: PositionRange,
        enough: usize,
    ) -> Result<(Vec<SaleTotals>, bool), Stop> {
        let found = (self.sales).first_totals(buyer, Direction::Sent, within, enough)?;
        self.steps.spend(found.0.len() as u64)?;
        Ok(found)
    }

    /// The amount of the payment at `position`.
    pub fn payment_at(&self, position: Position) -> Result<Units, Stop> {
        self.steps.spend(STEPS_A_BLOCK)?;
        Ok(self.sales.amount_at(position)?)
    }

    /// Enforces the memory budget. Call it with the number of pairs held, as that number grows.
    pub fn hold(&self, pairs: usize) -> Result<(), Stop> {
        if pairs > MOST_PAIRS {
            return Err(Stop::TooManyPairs);
        }
        Ok(self.index.permit_rows(pairs)?)
    }

    /// Visits a wallet's flows until `goes_on` returns false, and returns whether all were visited.
    /// Flows are unordered, and one may arrive in several pieces.
    pub fn skim(
        &self,
        wallet: AddressId,
        way: Direction,
        mut goes_on: impl FnMut(Flow) -> bool,
    ) -> Result<bool, Stop> {
        let mut outcome = Ok(true);
        let (sales, subjects) = (self.sales, self.subjects());
        sales.each_flow(wallet, way, self.history, subjects, |flow| {
            if flow.kind.is_real() && flow.peer != wallet {
                outcome = self.steps.spend(1).map(|()| goes_on(flow));
            }
            match outcome {
                Ok(true) => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        })?;
        outcome
    }

    /// All that a wallet sent or received, but counted only until it is over `enough`.
    pub fn total(&self, wallet: AddressId, way: Direction, enough: Units) -> Result<Units, Stop> {
        let mut total = Units(0);
        self.skim(wallet, way, |flow| {
            total += flow.totals.units;
            total <= enough
        })?;
        Ok(total)
    }

    /// The legs of `block` in which `router` passed on a payment straight from `payer`.
    pub fn first_legs_in(
        &self,
        block: u64,
        payer: AddressId,
        router: AddressId,
    ) -> Result<Vec<Relayed>, Stop> {
        self.steps.spend(STEPS_A_BLOCK)?;
        Ok(self.sales.first_legs_in(block, payer, router)?)
    }

    /// Visits each of a wallet's flows once, in order of peer and kind.
    pub fn each_flow(
        &self,
        wallet: AddressId,
        way: Direction,
        within: PositionRange,
        mut visit: impl FnMut(Flow, &FlowStream) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut flows = self.sales.flows(&[wallet], way, within, self.subjects())?;
        while let Some(flow) = flows.advance()? {
            if flow.kind.is_real() && flow.peer != wallet {
                self.steps.spend(1)?;
                visit(flow, &flows)?;
            }
        }
        Ok(())
    }
}
