//! Finds the transfers that belong to an account's logs, within one transaction.

use std::ops::Range;

use alloy::primitives::{Address, B256};

use super::account::{Action, Deposit, Leg, Step};
use super::{Scheme, account_of};
use crate::chain::Units;
use crate::store::contracts::{Contract, Contracts};
use crate::store::marker::{Fee, Marker, Notice, Terms};
use crate::store::transfer::Transfer;

/// A refund's longest path: from its funder to a collector, the escrow's store, and the payer.
const MOST_REFUND_LEGS: usize = 3;

/// What the markers of its transaction say about a transfer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Unmarked,
    Payment(Scheme),
    /// It is no payment. Its account decides whether it still counts as a transfer.
    Leg,
    /// It only takes money into or out of a contract that holds it.
    Dropped,
    PaidOut,
}

pub struct Transaction<'a> {
    pub transfers: &'a [Transfer],
    /// One for each transfer.
    pub parts: &'a mut [Part],
    pub contracts: &'a Contracts,
}

impl Transaction<'_> {
    /// The account steps of this transaction. `markers` must be all of its markers, ascending.
    pub fn steps(&mut self, markers: &[Marker]) -> Vec<Step> {
        let mut steps = Vec::new();
        for (place, marker) in markers.iter().enumerate() {
            let here = self.place_of(marker);
            let is_same_contract = |next: &&Marker| next.contract == marker.contract;
            let next = markers[place + 1..].iter().find(is_same_contract);
            let end = next.map_or(self.transfers.len(), |next| self.place_of(next));
            if let Some((id, actions)) = self.actions(marker, here..end) {
                steps.push(Step {
                    account: account_of(marker.contract, id),
                    position: marker.position,
                    tx: marker.tx,
                    actions,
                });
            }
        }
        steps
    }

    fn place_of(&self, marker: &Marker) -> usize {
        let is_earlier = |transfer: &Transfer| transfer.position < marker.position;
        self.transfers.partition_point(is_earlier)
    }

    /// `after` is the transfers between this marker and its contract's next. An escrow logs before
    /// it moves money; a channel does so only when it returns some.
    fn actions(&mut self, marker: &Marker, after: Range<usize>) -> Option<(B256, Vec<Action>)> {
        let (contract, before) = (marker.contract, 0..after.start);
        let (id, action) = match marker.notice {
            Notice::Settled(_) | Notice::Withdrawn { .. } => return None,
            Notice::OtherToken { id } => (id, Action::OpenInOtherToken),
            Notice::ChannelOpened { id, terms } => (id, Action::OpenChannel { terms, contract }),
            Notice::Deposited { id, units } => {
                (id, Action::Deposit(self.top_up(contract, units, before)))
            }
            Notice::Claimed { id, units } => {
                let (payout, fee) = (None, None);
                (
                    id,
                    Action::Pay {
                        units,
                        payout,
                        fee,
                        in_escrow: false,
                    },
                )
            }
            Notice::Returned { id, units } => {
                let rest = after.start..self.transfers.len();
                let leg = self.first(rest, |t| t.from == contract && t.units == units);
                self.take(leg, Part::Dropped);
                (id, Action::Return { units, leg: None })
            }
            Notice::PaidOut { receiver, units } => {
                let is_it = |t: &Transfer| (t.from, t.to, t.units) == (contract, receiver, units);
                self.take(self.last(before, is_it), Part::PaidOut);
                return None;
            }
            Notice::Collected {
                id,
                terms,
                units,
                collector,
                charge,
            } => {
                let deposit = self.collection(terms, collector, units, after.clone());
                let pay = charge.map(|fee| self.payout(units, fee, Some(terms.receiver), after));
                let open = Action::OpenEscrow { terms, contract };
                let actions = [open, Action::Deposit(confirmed(deposit, pay.as_ref()))];
                return Some((id, actions.into_iter().chain(pay).collect()));
            }
            Notice::Captured { id, units, fee } => (id, self.payout(units, fee, None, after)),
            Notice::Voided { id, units } => {
                let leg = self.first(first_few(after, 1), |t| t.units == units);
                let leg = self.take(leg, Part::Leg);
                (id, Action::Return { units, leg })
            }
            Notice::Refunded { id, units } => {
                let legs = self.refund(units, after);
                (id, Action::Refund { units, legs })
            }
        };
        Some((id, vec![action]))
    }

    fn top_up(&mut self, contract: Address, units: Units, before: Range<usize>) -> Deposit {
        let arrival = self.last(before, |t| t.to == contract && t.units == units);
        let collected = arrival.and_then(|at| {
            let sender = self.transfers[at].from;
            let brought = self.last(0..at, |t| t.to == sender && t.units.is_real())?;
            let is_enough = match self.is_collector(sender) {
                true => self.transfers[brought].units >= units,
                false => self.transfers[brought].units == units,
            };
            is_enough.then_some(brought)
        });
        Deposit {
            units,
            arrival: self.take(arrival, Part::Leg),
            collection: Vec::from_iter(self.take(collected, Part::Leg)),
            is_certain: true,
            collector: None,
        }
    }

    /// The escrow's store is not named in any log. It is where the collector sent the amount.
    fn collection(
        &mut self,
        terms: Terms,
        collector: Address,
        units: Units,
        after: Range<usize>,
    ) -> Deposit {
        let ends = [collector, terms.payer];
        let sent_by = |sender| {
            let is_it =
                |t: &Transfer| t.from == sender && t.units == units && !ends.contains(&t.to);
            self.first(after.clone(), is_it)
        };
        let by_collector = sent_by(collector);
        let arrival = by_collector.or_else(|| sent_by(terms.payer));
        let mut collection = Vec::new();
        if let Some(at) = by_collector {
            let brought = self.last(after.start..at, |t| t.to == collector && t.units >= units);
            collection.extend(self.take(brought, Part::Leg));
        }
        if let Some(&brought) = collection.first() {
            let change = (collector, brought.from, Units(brought.units.0 - units.0));
            let leg = self.first(after, |t| (t.from, t.to, t.units) == change);
            collection.extend(self.take(leg, Part::Leg));
        }
        Deposit {
            units,
            arrival: self.take(arrival, Part::Leg),
            collection,
            is_certain: by_collector.is_some() && self.is_collector(collector),
            collector: Some(collector),
        }
    }

    /// Finds the payout and fee transfers. A capture names no receiver, so only the two transfers
    /// right after its log are considered.
    fn payout(
        &mut self,
        units: Units,
        fee: Fee,
        receiver: Option<Address>,
        after: Range<usize>,
    ) -> Action {
        let near = match receiver {
            Some(_) => after,
            None => first_few(after, 2),
        };
        let is_fee = |t: &Transfer| (t.to, t.units) == (fee.receiver, fee.units);
        let fee_leg = self.first(near.clone(), |t| fee.units > Units(0) && is_fee(t));
        let fee_leg = self.take(fee_leg, Part::Leg);
        let rest = Units(units.0.saturating_sub(fee.units.0));
        let payout = self.first(near, |t| {
            let is_from_store = fee_leg.is_none_or(|leg| leg.from == t.from);
            t.units == rest && is_from_store && receiver.is_none_or(|receiver| receiver == t.to)
        });
        Action::Pay {
            units,
            payout: self.take(payout, Part::Leg),
            fee: fee_leg,
            in_escrow: true,
        }
    }

    fn refund(&mut self, units: Units, mut after: Range<usize>) -> Vec<Leg> {
        let mut legs = Vec::<Leg>::new();
        while legs.len() < MOST_REFUND_LEGS {
            let holder = legs.last().map(|leg| leg.to);
            let goes_on = |t: &Transfer| t.units == units && holder.is_none_or(|h| h == t.from);
            let Some(at) = self.first(after.clone(), goes_on) else {
                break;
            };
            legs.extend(self.take(Some(at), Part::Leg));
            after.start = at + 1;
        }
        legs
    }

    fn is_collector(&self, address: Address) -> bool {
        self.contracts.at(address) == Some(Contract::Collector)
    }

    fn first(&self, mut among: Range<usize>, is_it: impl Fn(&Transfer) -> bool) -> Option<usize> {
        among.find(|&at| self.parts[at] == Part::Unmarked && is_it(&self.transfers[at]))
    }

    fn last(&self, mut among: Range<usize>, is_it: impl Fn(&Transfer) -> bool) -> Option<usize> {
        among.rfind(|&at| self.parts[at] == Part::Unmarked && is_it(&self.transfers[at]))
    }

    /// Marks the transfer as used, since it can belong to only one marker.
    fn take(&mut self, at: Option<usize>, part: Part) -> Option<Leg> {
        let transfer = self.transfers[at?];
        self.parts[at?] = part;
        Some(Leg {
            log_index: transfer.position.log_index(),
            from: transfer.from,
            to: transfer.to,
            units: transfer.units,
        })
    }
}

fn first_few(places: Range<usize>, count: usize) -> Range<usize> {
    places.start..places.end.min(places.start + count)
}

/// A deposit is no decoy if the same transaction pays the receiver from where it went.
fn confirmed(mut deposit: Deposit, pay: Option<&Action>) -> Deposit {
    if let (Some(arrival), Some(Action::Pay { payout, .. })) = (deposit.arrival, pay) {
        let kept = deposit
            .collection
            .first()
            .map_or(deposit.units, |leg| leg.units);
        let change = deposit.collection.get(1).map_or(Units(0), |leg| leg.units);
        let is_all_passed_on = kept == deposit.units + change;
        deposit.is_certain |= is_all_passed_on && payout.is_some_and(|leg| leg.from == arrival.to);
    }
    deposit
}
