//! The verdicts, and the evidence that decides between them. Nothing here reads the index.

use alloy::primitives::Address;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Rules;
use super::rules::is_over_half;
use crate::chain::Units;
use crate::store::Totals;

pub const ENOUGH_PAYMENTS: u64 = 25;
pub const ENOUGH_CUSTOMERS: u64 = 5;
/// This much own money, given to buyers in advance, counts however few payments carried it.
const LARGE_ADVANCE: Units = Units(100_000_000);
/// Seen customers rule out `self_dealt` if they paid at least 1/9 as much as the own money.
const REAL_TRADE_PARTS: u128 = 9;
/// A seller with this many seen customers is excused one refunded order and an hourly monitor.
const ESTABLISHED_CUSTOMERS: u64 = 20;
/// A buyer with no more payments than this placed a single order.
pub const PAYMENTS_IN_ONE_ORDER: u64 = 3;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schema(as = DemandVerdict)]
pub enum Verdict {
    Incomplete,
    NoPayments,
    SelfDealt,
    /// Since `demand/3`.
    Mixed,
    NoOutsideBuyers,
    TooLittleEvidence,
    Concentrated,
    /// Since `demand/3`.
    FundingUnseen,
    OutsideDemand,
}

impl Verdict {
    /// Whether the verdict reports a meaningful number of customer payments, and no ring.
    pub fn finds_trade(self) -> bool {
        matches!(
            self,
            Self::Mixed | Self::Concentrated | Self::FundingUnseen | Self::OutsideDemand
        )
    }

    /// Whether the verdict reports few or no buyers.
    pub(super) fn finds_few_buyers(self) -> bool {
        matches!(
            self,
            Self::NoPayments | Self::NoOutsideBuyers | Self::TooLittleEvidence | Self::Concentrated
        )
    }
}

#[derive(Default)]
pub struct Evidence {
    pub window_seconds: u64,
    pub payments: Totals,
    /// The payments of `self` and `seller_funded` buyers, and the value of all own money.
    pub own: Totals,
    /// The payments of buyers whose money was over half own.
    pub mostly_own_payments: u64,
    /// The own money that is refunds.
    pub refunded: Units,
    /// As `mostly_own_payments`, but with refunds not counted as own money.
    pub unrefunded_own_payments: u64,
    /// The own money of buyers that had it before they first paid.
    pub advanced: Units,
    /// The largest own money of any buyer that placed a single order and got the money afterwards.
    /// `refunded` is excluded, so this is an order that was paid back through another wallet.
    pub largest_refunded_order: Units,
    /// The largest own money of any other buyer, excluding `refunded`.
    pub largest_own_regular: Units,
    pub customers: u64,
    pub by_customers: Totals,
    pub top_customer: Units,
    pub seen_customers: u64,
    pub by_seen_customers: Totals,
    /// The funder of the cluster that paid the most, and that amount.
    pub largest_cluster: Option<(Address, Units)>,
}

impl Evidence {
    /// Assumes that the whole window was read.
    pub fn verdict(&self, rules: Rules) -> Verdict {
        if self.payments.count == 0 {
            return Verdict::NoPayments;
        }
        let is_third_version = rules == Rules::V3;
        let by_own_money = match is_third_version {
            true => self.judge_own_value(),
            false => self.judge_own_value_and_count(),
        };
        let (top, outside) = (self.top_customer.0, self.by_customers.units.0);
        let is_concentrated = top.saturating_mul(20) >= outside.saturating_mul(19);
        let is_unseen = is_third_version && self.seen_customers < ENOUGH_CUSTOMERS;
        by_own_money.unwrap_or(match () {
            () if self.customers == 0 => Verdict::NoOutsideBuyers,
            () if self.by_customers.count < ENOUGH_PAYMENTS => Verdict::TooLittleEvidence,
            () if is_concentrated => Verdict::Concentrated,
            () if self.customers < ENOUGH_CUSTOMERS => Verdict::TooLittleEvidence,
            () if is_unseen => Verdict::FundingUnseen,
            () => Verdict::OutsideDemand,
        })
    }

    /// The frozen rule of `demand/1` and `demand/2`.
    fn judge_own_value_and_count(&self) -> Option<Verdict> {
        let (own, all) = (self.own, self.payments);
        let is_mostly_own = own.count * 2 > all.count || is_over_half(own.units, all.units);
        (all.count >= ENOUGH_PAYMENTS && is_mostly_own).then_some(Verdict::SelfDealt)
    }

    fn judge_own_value(&self) -> Option<Verdict> {
        if !is_over_half(self.own.units, self.payments.units) {
            return None;
        }
        // Anyone can make calls that a seller refunds. A seller that has customers is therefore
        // judged as if the refunded payments had not been made.
        let (refunded, own_payments) = match self.customers >= ENOUGH_CUSTOMERS {
            true => (self.refunded, self.unrefunded_own_payments),
            false => (Units(0), self.mostly_own_payments),
        };
        let own = self.own.units.saturating_sub(refunded);
        let is_mostly_own = is_over_half(own, self.payments.units.saturating_sub(refunded));
        let is_large = self.advanced >= LARGE_ADVANCE && self.payments.count >= ENOUGH_PAYMENTS;
        let is_enough = own_payments >= ENOUGH_PAYMENTS || is_large;

        let has_seen_customers = self.seen_customers >= ENOUGH_CUSTOMERS;
        let trade = self.by_seen_customers.units.0;
        let unexcused = own.saturating_sub(self.excused_own_money());
        let has_real_trade =
            has_seen_customers && trade.saturating_mul(REAL_TRADE_PARTS) >= unexcused.0;
        match is_mostly_own && is_enough && !has_real_trade {
            true => Some(Verdict::SelfDealt),
            false => has_seen_customers.then_some(Verdict::Mixed),
        }
    }

    /// The own money that an established seller's ordinary business explains: one refunded order,
    /// and one wallet that makes a customer's average payment every hour.
    fn excused_own_money(&self) -> Units {
        if self.seen_customers < ESTABLISHED_CUSTOMERS {
            return Units(0);
        }
        let seen = self.by_seen_customers;
        let average_payment = seen.units.0 / u128::from(seen.count.max(1));
        let hours = u128::from(self.window_seconds / 3600);
        let hourly_monitor = Units(average_payment.saturating_mul(hours));
        self.largest_refunded_order + self.largest_own_regular.min(hourly_monitor)
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    fn totals((count, units): (u64, u128)) -> Totals {
        Totals {
            count,
            units: Units(units),
            ..Totals::default()
        }
    }

    #[test]
    fn demand_2_verdicts_change_exactly_at_their_thresholds() {
        for (payments, own, customers, by_customers, top, expected) in [
            ((0, 0), (0, 0), 0, (0, 0), 0, NoPayments),
            ((24, 240), (24, 240), 0, (0, 0), 0, NoOutsideBuyers),
            ((25, 250), (13, 10), 5, (12, 240), 50, SelfDealt),
            ((26, 250), (1, 126), 5, (25, 124), 50, SelfDealt),
            ((50, 200), (25, 100), 5, (25, 100), 94, OutsideDemand),
            ((24, 100), (0, 0), 5, (24, 100), 95, TooLittleEvidence),
            ((25, 100), (0, 0), 2, (25, 100), 95, Concentrated),
            ((25, 100), (0, 0), 4, (25, 100), 94, TooLittleEvidence),
        ] {
            let evidence = Evidence {
                payments: totals(payments),
                own: totals(own),
                customers,
                by_customers: totals(by_customers),
                top_customer: Units(top),
                ..Evidence::default()
            };
            assert_eq!(
                evidence.verdict(Rules::V2),
                expected,
                "{payments:?} {own:?}"
            );
        }
    }

    /// Thirty customers paid 1,000 units in 100 payments, and the seen ones paid all of that.
    fn beside_customers(own: (u64, u128), seen_customers: u64) -> Evidence {
        Evidence {
            window_seconds: 100 * 3600,
            payments: totals((100 + own.0, 1000 + own.1)),
            own: totals(own),
            mostly_own_payments: own.0,
            unrefunded_own_payments: own.0,
            customers: 30,
            by_customers: totals((100, 1000)),
            seen_customers,
            by_seen_customers: totals((100, 1000)),
            ..Evidence::default()
        }
    }

    #[test]
    fn own_money_counts_by_value_and_is_weighed_against_seen_customers() {
        for (own, seen, expected) in [
            ((5000, 1000), 5, OutsideDemand),
            ((5000, 1000), 4, FundingUnseen),
            ((25, 1001), 5, Mixed),
            ((25, 1001), 4, SelfDealt),
            ((24, 1001), 4, FundingUnseen),
            ((25, 9000), 5, Mixed),
            ((25, 9001), 5, SelfDealt),
            ((24, 9001), 5, Mixed),
        ] {
            let verdict = beside_customers(own, seen).verdict(Rules::V3);
            assert_eq!(verdict, expected, "{own:?} beside {seen} seen customers");
        }
    }

    #[test]
    fn an_established_seller_is_excused_one_order_and_an_hourly_monitor() {
        for (own, seen, expected) in [
            (60_000, 20, Mixed),
            (60_001, 20, SelfDealt),
            (60_000, 19, SelfDealt),
        ] {
            let evidence = Evidence {
                largest_refunded_order: Units(50_000),
                largest_own_regular: Units(5000),
                ..beside_customers((500, own), seen)
            };
            assert_eq!(evidence.verdict(Rules::V3), expected, "{own} {seen}");
        }
    }
}
