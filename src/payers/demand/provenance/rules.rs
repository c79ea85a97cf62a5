//! The thresholds and the arithmetic of `demand/2` and `demand/3`. All of it is in integers and rounds down, so
//! that two installations agree exactly.

use alloy::primitives::U256;

use crate::chain::Units;
use crate::payers::demand::rules::{SWEEPER_PAYEES, SWEEPER_PAYMENTS};

/// Shares are in millionths.
pub type Share = u32;

pub const WHOLE: Share = 1_000_000;
/// A smaller share is followed no further.
pub const LEAST_SHARE: Share = WHOLE / 20;
/// A funder of this much of a wallet's money may be its owner.
pub const OWNERS_SHARE: Share = WHOLE / 4;

/// How many transfers away the subjects' money is followed.
pub const ROUNDS: u8 = 32;
/// How many funders up a buyer's owner is sought.
pub const LEVELS: u8 = 5;

pub const HUB_PAYEES: usize = 200;
/// A smaller total does not count towards `HUB_PAYEES`, so that a hub costs money to fake.
pub const HUB_PAYOUT: Units = Units(1_000_000);

pub const CRAWLER_SELLERS: usize = 50;
/// A crawler that pays one seller this much is that seller's customer after all.
const CRAWLER_SPENDING: Units = Units(5_000_000);

/// `amount × part / whole`, with `part` capped at `whole`.
pub fn prorate(amount: Units, part: Units, whole: Units) -> Units {
    if part >= whole {
        return amount;
    }
    let product = U256::from(amount.0) * U256::from(part.0);
    Units((product / U256::from(whole.0)).saturating_to())
}

pub fn share_of(part: Units, whole: Units) -> Share {
    prorate(Units(WHOLE.into()), part, whole).0 as Share
}

pub fn portion(amount: Units, share: Share) -> Units {
    prorate(amount, Units(share.into()), Units(WHOLE.into()))
}

/// Millionths of a unit, so that nothing is rounded away between one wallet and the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Traced(u128);

impl Traced {
    pub fn of(sent: Units, share: Share) -> Self {
        Self(sent.0.saturating_mul(share.into()))
    }

    pub fn add(&mut self, more: Self) {
        self.0 = self.0.saturating_add(more.0);
    }

    pub fn units(self) -> Units {
        Units(self.0 / u128::from(WHOLE))
    }

    pub fn share_of(self, turnover: Units) -> Share {
        (self.0 / turnover.0.max(1)).min(WHOLE.into()) as Share
    }

    /// The largest turnover in which this amount is still at least `LEAST_SHARE`.
    pub fn largest_turnover(self) -> Units {
        Units(self.0 / u128::from(LEAST_SHARE))
    }
}

pub fn is_seller_funded(own: Units, paid: Units) -> bool {
    own.0.saturating_mul(5) >= paid.0.saturating_mul(4)
}

pub fn is_over_a_tenth(part: Units, whole: Units) -> bool {
    part.0.saturating_mul(10) > whole.0
}

/// `paid_here` is what the buyer paid to the subjects.
pub fn is_crawler(sellers_paid: usize, paid_here: Units) -> bool {
    sellers_paid >= CRAWLER_SELLERS && paid_here < CRAWLER_SPENDING
}

pub fn tries_many(sellers_paid: usize, payments_here: u64) -> bool {
    sellers_paid >= SWEEPER_PAYEES && payments_here <= SWEEPER_PAYMENTS
}

/// `payees` wallets each received `HUB_PAYOUT` or more, and `buyers` of them are the seller's
/// buyers.
pub fn is_hub(payees: usize, buyers: usize) -> bool {
    payees > HUB_PAYEES && buyers * 2 < payees
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_rounds_down_and_never_overflows() {
        let most = Units(u128::MAX);
        assert_eq!(prorate(Units(10), Units(2), Units(3)), Units(6));
        assert_eq!(prorate(most, Units(u128::MAX - 1), most).0, u128::MAX - 1);
        assert_eq!(prorate(Units(7), Units(0), Units(0)), Units(7));
        assert_eq!(Traced::of(most, WHOLE).share_of(Units(0)), WHOLE);
    }

    #[test]
    fn largest_turnover_is_the_last_value_at_which_the_share_reaches_the_minimum() {
        let traced = Traced::of(Units(1001), 333_333);
        let largest = traced.largest_turnover();
        assert!(traced.share_of(largest) >= LEAST_SHARE);
        assert!(traced.share_of(largest + Units(1)) < LEAST_SHARE);
    }
}
