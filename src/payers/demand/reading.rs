//! What a demand answer means for someone who is about to pay.

use super::verdict::ENOUGH_PAYMENTS;
use super::{BuyerRow, Demand, Standing, Verdict};
use crate::chain::Units;

impl Demand {
    /// What must still be read before this answer can clear the seller of self-dealing.
    pub fn unread(&self) -> Option<&str> {
        let payments = self.figures.payments.map_or(0, |paid| paid.count);
        let could_be_a_ring = self.is_funding_unread() && payments >= ENOUGH_PAYMENTS;
        match self.verdict_so_far {
            _ if self.is_unread => self.reason.as_deref(),
            Verdict::SelfDealt => None,
            _ => could_be_a_ring.then_some("its buyers' funding has not been read"),
        }
    }

    /// Whether a verdict is held back only because the buyers' funding has not been read.
    pub fn awaits_funding(&self) -> bool {
        self.verdict == Verdict::Incomplete && self.is_funding_unread() && self.window.is_whole()
    }

    /// `None` if the window is too short to hold two payments a day apart.
    pub fn returning_customers(&self) -> Option<u64> {
        let returning = self.figures.returning_customers;
        returning.filter(|_| self.window.can_show_a_return())
    }

    pub fn is_funding_unread(&self) -> bool {
        let money = self.money.as_ref();
        money.is_some_and(|money| money.funding_unread)
    }

    /// Whether too little of the customers' funding was traced to call it outside money, because
    /// the history is short or for any other reason.
    pub fn is_funding_unseen(&self) -> bool {
        self.verdict == Verdict::FundingUnseen || self.is_funding_unread()
    }

    pub fn seen_customers(&self) -> Option<u64> {
        self.support.as_ref()?.seen_customers
    }

    pub fn backing(&self) -> Option<Units> {
        self.support.as_ref()?.backing_units
    }

    /// Whether a buyer that was given this standing would keep it once all funding is read.
    pub fn is_settled(&self, standing: Standing) -> bool {
        let may_be_funded = standing.is_outside() && self.is_funding_unread();
        !self.window.lacks_others && !may_be_funded
    }

    /// `None` if unread funding could still change the buyer's standing.
    pub fn standing_of(&self, buyer: &BuyerRow) -> Option<Standing> {
        self.is_settled(buyer.standing).then_some(buyer.standing)
    }
}
