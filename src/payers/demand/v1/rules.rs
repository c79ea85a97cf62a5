//! The rules of `demand/1`. They do no I/O, and get their data through [`Funding`].

use crate::chain::Units;
use crate::payers::demand::rules::Link;
use crate::store::transfer::Position;
use crate::store::{AddressId, Totals};

const HUB_PAYEES: usize = 200;
const LONGEST_TRAIL: usize = 4;

/// The look-ups that building a buyer's trail needs.
pub trait Funding {
    type Error;
    fn is_subject(&self, wallet: AddressId) -> bool;
    /// Who, other than `wallet`, sent it the most in the history before `point`.
    fn funder(&mut self, wallet: AddressId, point: Position) -> Result<Option<Link>, Self::Error>;
    fn is_hub(&mut self, wallet: AddressId) -> Result<bool, Self::Error>;
}

/// Whether a sender's totals make it the funder in place of `leader`. A tie goes to the earlier.
pub fn outfunds(sender: &Totals, leader: &Totals) -> bool {
    sender.units > leader.units || (sender.units == leader.units && sender.first < leader.first)
}

/// `payees` wallets got real transfers from the wallet, and `buyers` of them are the seller's
/// buyers.
pub fn is_hub(payees: usize, buyers: usize) -> bool {
    payees > HUB_PAYEES && buyers * 2 < payees
}

/// Funding explains a payment if it is 80% of it or more.
pub fn explains(funding: Units, paid: Units) -> bool {
    funding.0.saturating_mul(5) >= paid.0.saturating_mul(4)
}

pub fn trail<F: Funding>(
    funding: &mut F,
    buyer: AddressId,
    paid: &Totals,
) -> Result<Vec<Link>, F::Error> {
    let mut trail: Vec<Link> = Vec::new();
    let (mut wallet, mut point) = (buyer, paid.last);
    while !funding.is_subject(wallet) && trail.len() < LONGEST_TRAIL {
        let Some(link) = funding.funder(wallet, point)? else {
            break;
        };
        let is_on_trail = link.funder == buyer || trail.iter().any(|l| l.funder == link.funder);
        if is_on_trail || !explains(link.units, paid.units) || funding.is_hub(link.funder)? {
            break;
        }
        trail.reserve_exact(1);
        trail.push(link);
        (wallet, point) = (link.funder, link.last);
    }
    Ok(trail)
}

/// The intermediary just before the subject, if the trail reaches a subject through one.
pub fn go_between(trail: &[Link], is_subject: impl Fn(AddressId) -> bool) -> Option<AddressId> {
    match trail {
        [.., before, last] if is_subject(last.funder) => Some(before.funder),
        _ => None,
    }
}
