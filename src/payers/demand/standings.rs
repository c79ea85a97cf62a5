//! Splits each sale into outside, own and unjudged money, using the demand analysis of its seller.

use std::ops::AddAssign;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::buyers::Buyer;
use super::provenance::prorate;
use super::{Demand, Pass, Period, Standing};
use crate::chain::Units;
use crate::payers::{Context, Figure, Query, QueryError};
use crate::store::transfer::{Position, PositionRange};
use crate::store::{AddressId, Direction};

/// Memory limit on the linked buyers held for all sellers. Past it, further sellers stay unjudged.
const MOST_LINKED_BUYERS: usize = 500_000;

/// The value of some payments, in three parts that add up to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = MoneySplit)]
pub struct Split {
    /// No link to the seller was found.
    pub outside_units: Units,
    /// It came from the seller, or went back from the seller to the buyer.
    pub own_units: Units,
    /// What would tell was not read.
    pub unjudged_units: Units,
}

/// A [`Split`] in a row, whose parts are `null` if the row's figures are.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct RowSplit {
    pub outside_units: Option<Units>,
    pub own_units: Option<Units>,
    pub unjudged_units: Option<Units>,
}

impl RowSplit {
    pub fn parts(self) -> [Option<Units>; 3] {
        [self.outside_units, self.own_units, self.unjudged_units]
    }

    /// As [`Self::parts`]. If any money is unjudged, the outside and own parts are lower bounds.
    pub fn figures(self, is_all_read: bool) -> [Figure<Units>; 3] {
        let is_all_judged = is_all_read && self.unjudged_units == Some(Units(0));
        [
            Figure::of_units(self.outside_units, is_all_judged),
            Figure::of_units(self.own_units, is_all_judged),
            Figure::of_units(self.unjudged_units, is_all_read),
        ]
    }
}

impl From<Option<Split>> for RowSplit {
    fn from(split: Option<Split>) -> Self {
        Self {
            outside_units: split.map(|split| split.outside_units),
            own_units: split.map(|split| split.own_units),
            unjudged_units: split.map(|split| split.unjudged_units),
        }
    }
}

impl Split {
    pub fn total(self) -> Units {
        self.outside_units + self.own_units + self.unjudged_units
    }
}

impl AddAssign for Split {
    fn add_assign(&mut self, other: Self) {
        self.outside_units += other.outside_units;
        self.own_units += other.own_units;
        self.unjudged_units += other.unjudged_units;
    }
}

/// The demand analysis's findings about one seller's buyers. The default leaves them all unjudged.
#[derive(Default)]
pub struct Judgement {
    /// Whether enough was read that finding no link means that a buyer's money is outside money.
    is_settled: bool,
    /// The buyers that have own money, or a standing other than `Unlinked`.
    linked: HashMap<AddressId, Linked>,
    pub newest_payment: Option<Position>,
}

struct Linked {
    standing: Standing,
    paid: Units,
    own: Units,
    split_so_far: Units,
}

impl Judgement {
    pub(super) fn of(demand: &Demand, buyers: &[Buyer]) -> Self {
        if demand.window.lacks_others {
            return Self::default();
        }
        let has_link = |buyer: &&Buyer| buyer.standing != Standing::Unlinked || buyer.own.0 > 0;
        let linked = buyers.iter().filter(has_link).map(|buyer| {
            let linked = Linked {
                standing: buyer.standing,
                paid: buyer.paid.units,
                own: buyer.own,
                split_so_far: Units(0),
            };
            (buyer.wallet, linked)
        });
        Self {
            is_settled: demand.window.is_whole() && !demand.is_funding_unseen(),
            linked: linked.collect(),
            newest_payment: buyers.iter().map(|buyer| buyer.paid.last).max(),
        }
    }

    /// `None` if unread or unseen funding could hide that the seller funded this buyer.
    pub fn standing_of(&self, buyer: AddressId) -> Option<Standing> {
        let linked = self.linked.get(&buyer);
        let standing = linked.map_or(Standing::Unlinked, |linked| linked.standing);
        (self.is_settled || !standing.is_outside()).then_some(standing)
    }

    #[inline]
    pub fn has_own_money(&self, buyer: AddressId) -> bool {
        (self.linked.get(&buyer)).is_some_and(|linked| linked.own > Units(0))
    }

    /// Splits one payment in proportion to its buyer's own money. The running total keeps rounding
    /// from losing units.
    pub fn split(&mut self, buyer: AddressId, units: Units) -> Split {
        let mut own_units = Units(0);
        if let Some(linked) = self.linked.get_mut(&buyer) {
            let before = prorate(linked.own, linked.split_so_far, linked.paid);
            linked.split_so_far += units;
            let after = prorate(linked.own, linked.split_so_far, linked.paid);
            own_units = units.min(Units(after.0 - before.0));
        }
        let rest = Units(units.0 - own_units.0);
        let (outside_units, unjudged_units) = match self.is_settled {
            true => (rest, Units(0)),
            false => (Units(0), rest),
        };
        Split {
            outside_units,
            own_units,
            unjudged_units,
        }
    }
}

/// The judgements of many sellers over one period, each made when it is first needed.
#[derive(Default)]
pub struct Standings {
    sellers: HashMap<AddressId, Judgement>,
    linked_buyers: usize,
    pass: Pass,
    /// Set if the caller splits only the payments from this position on, not the whole window's.
    pub first_split: Option<Position>,
}

impl Standings {
    pub fn at(
        &mut self,
        context: &Context,
        period: &Period,
        seller: AddressId,
    ) -> Result<&mut Judgement, QueryError> {
        if !self.sellers.contains_key(&seller) {
            let judgement = match self.linked_buyers > MOST_LINKED_BUYERS {
                true => Judgement::default(),
                false => self.judge(context, period, seller)?,
            };
            self.linked_buyers += judgement.linked.len();
            self.sellers.insert(seller, judgement);
        }
        Ok(self.sellers.entry(seller).or_default())
    }

    fn judge(
        &mut self,
        context: &Context,
        period: &Period,
        seller: AddressId,
    ) -> Result<Judgement, QueryError> {
        let (index, window) = (context.index, &period.window);
        let query = Query::about([index.address_of(seller)?]);
        let mut judgement = self
            .pass
            .judge(context, &query, period)?
            .1
            .unwrap_or_default();
        // Split the earlier payments first, so that rounding matches a split of the whole window.
        if let Some(end) = self.first_split.filter(|_| !judgement.linked.is_empty()) {
            let earlier = PositionRange {
                end,
                ..window.positions()
            };
            let way = Direction::Received;
            index
                .sales()
                .each_sale_of(seller, way, earlier, window.to_block, |sale| {
                    judgement.split(sale.buyer, sale.units);
                })?;
        }
        Ok(judgement)
    }
}
