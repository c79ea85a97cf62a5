//! What a demand answer means for someone who is about to pay.

use super::rules::{self, ENOUGH_PAYMENTS};
use super::{BuyerRow, Demand, Standing, Verdict};
use crate::chain::Units;

/// This much own money counts however few payments carried it.
const ENOUGH_OWN_MONEY: Units = Units(100_000_000);
/// Real trade excuses up to this many times its value in own money.
const EXCUSED_MULTIPLE: u128 = 9;

impl Demand {
    /// Whether its own money is most of its trade, is enough by itself to speak of, and has no real
    /// trade beside it. The verdict alone will not do: anyone can make up its 25 payments.
    pub fn warrants_warning(&self) -> bool {
        self.verdict != Verdict::Incomplete && self.weigh_own_money() == Some(true)
    }

    /// `None` if what has not been read could make it so.
    pub fn is_self_dealt(&self) -> Option<bool> {
        let payments = self.figures.payments.map_or(0, |paid| paid.count);
        match self.verdict {
            Verdict::SelfDealt => Some(true),
            Verdict::Incomplete => None,
            _ if self.is_funding_unread() && payments >= ENOUGH_PAYMENTS => None,
            _ => Some(false),
        }
    }

    /// What has yet to be read before this answer can clear the seller.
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

    /// As in the figures, but `None` in a window that is too short to show one.
    pub fn returning_customers(&self) -> Option<u64> {
        let returning = self.figures.returning_customers;
        returning.filter(|_| self.window.can_show_a_return())
    }

    pub fn is_funding_unread(&self) -> bool {
        let money = self.money.as_ref();
        money.is_some_and(|money| money.funding_unread)
    }

    /// `None` where a buyer that the subjects funded would look the same.
    pub fn standing_of(&self, buyer: &BuyerRow) -> Option<Standing> {
        let is_outside = matches!(buyer.standing, Standing::Unlinked | Standing::SameFunder);
        let is_unsettled = self.window.lacks_others || (is_outside && self.is_funding_unread());
        (!is_unsettled).then_some(buyer.standing)
    }

    fn weigh_own_money(&self) -> Option<bool> {
        let money = self.money.as_ref()?;
        let (all, standings) = (self.figures.payments?, self.figures.by_standing?);
        let (own, outside) = (money.own_units?, money.outside_units?);
        let own_count = standings.subject.payments + standings.seller_funded.payments;
        let is_most = rules::is_mostly_own((own_count, own), (all.count, all.units));
        let is_enough = money.own_payments? >= ENOUGH_PAYMENTS || own >= ENOUGH_OWN_MONEY;
        let trade = match self.history_complete {
            true => outside,
            false => outside.min(money.funding_seen_units?),
        };
        let has_trade = standings.outside().0 >= ENOUGH_PAYMENTS
            && trade.0.saturating_mul(EXCUSED_MULTIPLE) >= own.0;
        Some(is_most && is_enough && !has_trade)
    }
}
