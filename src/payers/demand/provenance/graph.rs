//! The history's real transfers between different wallets, under every scheme and within the budget.

use std::ops::ControlFlow;

use alloy::primitives::Address;

use super::memo::Memo;
use crate::chain::Units;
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
            zero_address: match memo {
                Some(memo) => memo.wallets_of(index, &[Address::ZERO])?.pop(),
                None => index.wallet_of(Address::ZERO)?,
            },
        })
    }

    pub fn subjects(&self) -> &'a [AddressId] {
        self.inquiry.subjects
    }

    pub fn is_subject(&self, wallet: AddressId) -> bool {
        self.inquiry.is_subject(wallet)
    }

    /// What it sends is minted, and is not what was burnt.
    pub fn is_zero_address(&self, wallet: AddressId) -> bool {
        self.zero_address == Some(wallet)
    }

    /// Whether it holds money for many strangers, as the schemes' contracts do.
    pub fn is_contract(&self, wallet: AddressId) -> Result<bool, Stop> {
        Ok(self.sales.contract_at(wallet)?.is_some())
    }

    /// The legs of long routes that others passed on for `wallet`, and then those that it did.
    pub fn relayed(&self, wallet: AddressId) -> Result<Vec<Relayed>, Stop> {
        let legs = self.sales.relayed(wallet, self.history, self.subjects())?;
        self.steps.spend(legs.len() as u64)?;
        Ok(legs)
    }

    /// The memo, unless who funded a wallet depends on these subjects.
    pub fn memo_of_funding(&self) -> Result<Option<&'a Memo>, Stop> {
        let can_share = self.memo.is_some() && !self.has_a_routing_subject()?;
        Ok(self.memo.filter(|_| can_share))
    }

    /// Whether a subject passed on a payment. Whose money reached a wallet then depends on who asks.
    fn has_a_routing_subject(&self) -> Result<bool, Stop> {
        for &subject in self.subjects() {
            if self.sales.passes_on(subject, self.history)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What `buyer` bought in the window, by seller and scheme, and whether that is all of it.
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

    /// The amount of the payment here.
    pub fn payment_at(&self, position: Position) -> Result<Units, Stop> {
        self.steps.spend(STEPS_A_BLOCK)?;
        Ok(self.sales.amount_at(position)?)
    }

    /// To be called as pairs pile up in memory.
    pub fn hold(&self, pairs: usize) -> Result<(), Stop> {
        if pairs > MOST_PAIRS {
            return Err(Stop::TooManyPairs);
        }
        Ok(self.index.permit_rows(pairs)?)
    }

    /// Visits a wallet's flows in no order, and perhaps in pieces, for as long as `goes_on` says.
    /// Gives whether it saw them all.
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
