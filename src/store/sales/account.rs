//! Replays an account, a channel or an escrowed payment, to tell whose money each of its sales was.
//!
//! Anyone can open an account in another's name. So only money from the payer's own transfers
//! counts as its purchases. The rest is tracked as money of the contract that held it.

use alloy::primitives::{Address, B256};
use serde::{Deserialize, Serialize};

use super::amendments::{Amendment, Change};
use super::balance::{Balance, Open};
use super::{ChannelIdentity, Edition, Scheme};
use crate::chain::Units;
use crate::store::Result;
use crate::store::contracts::{Contract, Contracts};
use crate::store::marker::Terms;
use crate::store::transfer::Position;

/// What one log did to an account.
#[derive(Clone, Debug)]
pub struct Step {
    pub account: B256,
    pub position: Position,
    pub tx: B256,
    pub actions: Vec<Action>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    OpenChannel {
        terms: Terms,
        contract: Address,
    },
    OpenEscrow {
        terms: Terms,
        contract: Address,
    },
    OpenInOtherToken,
    Deposit(Deposit),
    /// A claim has no legs: its money leaves with the receiver's next payout.
    Pay {
        units: Units,
        payout: Option<Leg>,
        fee: Option<Leg>,
        /// Release 0.2.0 did not store this.
        #[serde(default)]
        in_escrow: bool,
    },
    Return {
        units: Units,
        leg: Option<Leg>,
    },
    Refund {
        units: Units,
        legs: Vec<Leg>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deposit {
    pub units: Units,
    /// The transfer into the contract that holds the money.
    pub arrival: Option<Leg>,
    /// The transfer that funded the sender of `arrival`, and any change that was returned.
    pub collection: Vec<Leg>,
    /// Whether `arrival` is known to be no decoy, made to hide a transfer to someone else.
    pub is_certain: bool,
    /// The collector that an escrow's log names. Release 0.2.0 did not store it.
    #[serde(default)]
    pub collector: Option<Address>,
}

/// A transfer in its step's transaction.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Leg {
    pub log_index: u64,
    pub from: Address,
    pub to: Address,
    pub units: Units,
}

/// Gives the account's balance from before the step at a position.
type BalanceBefore<'a> = &'a dyn Fn(Position) -> Result<Balance>;

/// The context for applying one step under one edition. It collects the resulting amendments.
pub struct Turn<'a> {
    at: Position,
    edition: Edition,
    contracts: &'a Contracts,
    balance_before: BalanceBefore<'a>,
    amendments: Vec<Amendment<Address>>,
}

impl Step {
    /// Whether it uses a channel that an earlier step must have opened.
    pub fn needs_an_open_channel(&self) -> bool {
        match self.actions[..] {
            [Action::Deposit(_)] => true,
            [ref only] => only.is_claim(),
            _ => false,
        }
    }

    /// The transfers that belong to it.
    pub fn legs(&self) -> Vec<Leg> {
        let mut all = Vec::new();
        for action in &self.actions {
            match action {
                Action::Deposit(deposit) => {
                    all.extend(deposit.collection.iter().chain(&deposit.arrival))
                }
                Action::Pay { payout, fee, .. } => all.extend(payout.iter().chain(fee)),
                Action::Return { leg, .. } => all.extend(leg),
                Action::Refund { legs, .. } => all.extend(legs),
                Action::OpenChannel { .. }
                | Action::OpenEscrow { .. }
                | Action::OpenInOtherToken => {}
            }
        }
        all
    }
}

impl Action {
    fn is_claim(&self) -> bool {
        matches!(
            self,
            Self::Pay {
                payout: None,
                fee: None,
                in_escrow: false,
                ..
            }
        )
    }
}

impl<'a> Turn<'a> {
    pub fn new(
        at: Position,
        edition: Edition,
        contracts: &'a Contracts,
        balance_before: BalanceBefore<'a>,
    ) -> Self {
        Self {
            at,
            edition,
            contracts,
            balance_before,
            amendments: Vec::new(),
        }
    }

    /// Whether a known collector made the deposit, so that its transfer cannot be a decoy.
    fn trusts(&self, deposit: &Deposit) -> bool {
        let collector = deposit.collector.or(deposit.arrival.map(|leg| leg.from));
        let contract = collector.and_then(|collector| self.contracts.at(collector));
        let by_allowance = contract == Some(Contract::AllowanceCollector);
        deposit.is_certain || by_allowance && self.edition == Edition::Current
    }

    /// Notes what happened on an account whose parties are unknown.
    fn note_unknown(&mut self, action: &Action) {
        match action {
            Action::Pay {
                payout: Some(leg), ..
            } => self.add(leg.from, leg.to, leg.units, Change::UnknownPayer),
            _ if self.edition == Edition::Demand2 => {}
            Action::Pay { units, .. } if action.is_claim() => {
                self.add(Address::ZERO, Address::ZERO, *units, Change::UnknownChannel);
            }
            Action::Deposit(deposit) => {
                if let Some(arrival) = &deposit.arrival {
                    let funder = deposit.collection.first().unwrap_or(arrival).from;
                    self.add(funder, arrival.to, deposit.units, Change::UnknownDeposit);
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, from: Address, to: Address, units: Units, change: Change) {
        let goes_nowhere = from == to && matches!(change, Change::Moved(_));
        if units > Units(0) && !goes_nowhere {
            self.amendments.push(Amendment {
                position: self.at,
                from,
                to,
                units,
                change,
            });
        }
    }

    fn drop_legs<'l>(&mut self, legs: impl IntoIterator<Item = &'l Leg>) {
        for leg in legs {
            self.amendments.push(Amendment {
                position: Position::new(self.at.block(), leg.log_index),
                from: leg.from,
                to: leg.to,
                units: leg.units,
                change: Change::Dropped,
            });
        }
    }
}

fn take(from: &mut Units, most: Units) -> Units {
    let taken = most.min(*from);
    from.0 -= taken.0;
    taken
}

impl Balance {
    /// The balance that a channel from before the index starts with.
    pub fn of_older_channel(identity: ChannelIdentity) -> Self {
        match identity {
            ChannelIdentity::Usdc { terms, contract } => Self {
                open: Some(Open::new(terms, Scheme::BatchSettlement, contract, None)),
                is_in_other_token: false,
            },
            ChannelIdentity::OtherToken => Self {
                open: None,
                is_in_other_token: true,
            },
        }
    }

    /// Steps come in chain order.
    pub fn apply(&mut self, step: &Step, mut turn: Turn) -> Result<Vec<Amendment<Address>>> {
        for action in &step.actions {
            self.act(action, &mut turn)?;
        }
        Ok(turn.amendments)
    }

    fn act(&mut self, action: &Action, out: &mut Turn) -> Result<()> {
        let here = Some(out.at);
        match (action, &mut self.open) {
            (Action::OpenInOtherToken, _) => self.is_in_other_token = true,
            (Action::OpenChannel { terms, contract }, _) => {
                self.open = Some(Open::new(*terms, Scheme::BatchSettlement, *contract, here));
            }
            (Action::OpenEscrow { terms, contract }, _) => {
                self.open = Some(Open::new(*terms, Scheme::AuthCapture, *contract, here));
            }
            (Action::Deposit(deposit), Some(open)) => open.deposit(deposit, out),
            (
                Action::Pay {
                    units, payout, fee, ..
                },
                Some(open),
            ) => open.pay(*units, *payout, *fee, out),
            (Action::Return { units, leg }, Some(open)) => open.give_back(*units, *leg, out),
            (Action::Refund { units, legs }, Some(open)) => open.refund(*units, legs, out)?,
            (_, None) if self.is_in_other_token => {}
            (_, None) => out.note_unknown(action),
        }
        Ok(())
    }
}

impl Open {
    fn new(terms: Terms, scheme: Scheme, contract: Address, opened_at: Option<Position>) -> Self {
        Self {
            terms,
            scheme,
            opened_at,
            holder: contract,
            own: Units(0),
            foreign: Units(0),
            hides_deposit: false,
            refundable: None,
        }
    }

    fn deposit(&mut self, deposit: &Deposit, out: &mut Turn) {
        let is_payers = |leg: &Leg| leg.from == self.terms.payer;
        let collection = match &deposit.arrival {
            Some(arrival) if is_payers(arrival) => Some(&[][..]),
            Some(_) if deposit.collection.first().is_some_and(is_payers) => {
                Some(&deposit.collection[..])
            }
            _ => None,
        };
        self.holder = deposit.arrival.map_or(self.holder, |arrival| arrival.to);
        let Some(collection) = collection else {
            self.foreign += deposit.units;
            return;
        };
        self.own += deposit.units;
        self.hides_deposit = out.trusts(deposit);
        if self.hides_deposit {
            out.drop_legs(collection.iter().chain(&deposit.arrival));
        }
    }

    fn pay(&mut self, units: Units, payout: Option<Leg>, fee: Option<Leg>, out: &mut Turn) {
        let Terms { payer, receiver } = self.terms;
        let payout = payout.filter(|leg| leg.to == receiver);
        // The payout is not from where the deposit went, so the deposit's transfer was a decoy.
        if let Some(leg) = payout.or(fee).filter(|leg| leg.from != self.holder) {
            self.foreign += std::mem::take(&mut self.own);
            self.holder = leg.from;
        }
        let own = take(&mut self.own, units);
        let foreign = take(&mut self.foreign, Units(units.0 - own.0));
        if self.scheme == Scheme::AuthCapture && own > Units(0) {
            self.refundable = Some((out.at, own));
        }
        if self.opened_at.is_none() {
            let older = Units(units.0 - own.0 - foreign.0);
            out.add(payer, receiver, older, Change::OlderBalance);
        }
        out.add(payer, receiver, own, Change::Sale(self.scheme));
        out.add(self.holder, receiver, foreign, Change::Moved(self.scheme));
        out.drop_legs(payout.iter().chain(&fee));
        if let Some(fee) = fee {
            out.add(receiver, fee.to, fee.units, Change::Moved(self.scheme));
        }
    }

    fn give_back(&mut self, units: Units, leg: Option<Leg>, out: &mut Turn) {
        let own = take(&mut self.own, units);
        let foreign = take(&mut self.foreign, Units(units.0 - own.0));
        match self.scheme {
            Scheme::BatchSettlement => {
                let moved = Change::Moved(self.scheme);
                out.add(self.holder, self.terms.payer, foreign, moved);
            }
            _ if own == units && self.hides_deposit => {
                out.drop_legs(leg.iter().filter(|leg| leg.to == self.terms.payer));
            }
            _ => {}
        }
    }

    /// Whoever supplies a refund pays it on the receiver's behalf.
    fn refund(&mut self, units: Units, legs: &[Leg], out: &mut Turn) -> Result<()> {
        let (Terms { payer, receiver }, mut left) = (self.terms, units);
        while left > Units(0)
            && let Some((sale, mut kept)) = self.refundable
        {
            let back = take(&mut kept, left);
            left.0 -= back.0;
            out.add(payer, receiver, back, Change::Refund(sale));
            self.refundable = match kept {
                Units(0) if self.opened_at == Some(sale) => None,
                Units(0) => (out.balance_before)(sale)?
                    .open
                    .and_then(|open| open.refundable),
                kept => Some((sale, kept)),
            };
        }
        let last = legs.iter().position(|leg| leg.to == payer);
        if let Some(last) = last.filter(|_| left == Units(0)) {
            out.drop_legs(&legs[..=last]);
            out.add(legs[0].from, receiver, units, Change::Moved(self.scheme));
        }
        Ok(())
    }
}
