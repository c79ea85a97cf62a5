//! Whose money each sale was, by what the demand rules find of its buyer at its seller.

use std::ops::AddAssign;

use foldhash::HashMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::buyers::Buyer;
use super::provenance::prorate;
use super::{Demand, Pass, Period, Standing};
use crate::chain::Units;
use crate::payers::{Context, Query, QueryError};
use crate::store::AddressId;

/// Buyers with a link that are held for all sellers together. Later sellers stay unjudged.
const MOST_LINKED_BUYERS: usize = 500_000;

/// The value of some payments, in three parts that add up to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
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

/// What was found of one seller's buyers. The default has found nothing.
#[derive(Default)]
pub struct Judgement {
    /// Whether a buyer with no link would have shown one, had there been any.
    is_settled: bool,
    /// Those that are anything but unlinked with no own money.
    linked: HashMap<AddressId, Linked>,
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
        }
    }

    /// `None` where a buyer that the seller funded would look the same.
    pub fn standing_of(&self, buyer: AddressId) -> Option<Standing> {
        let linked = self.linked.get(&buyer);
        let standing = linked.map_or(Standing::Unlinked, |linked| linked.standing);
        (self.is_settled || !standing.is_outside()).then_some(standing)
    }

    /// Gives each of a buyer's payments its part of that buyer's own money, with no unit lost.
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
    /// Once set, no further seller is judged.
    pub is_closed: bool,
    /// Sellers that were not judged for want of time or memory.
    pub passed_over: u64,
}

impl Standings {
    pub fn at(
        &mut self,
        context: &Context,
        period: &Period,
        seller: AddressId,
    ) -> Result<&mut Judgement, QueryError> {
        if !self.sellers.contains_key(&seller) {
            let judgement = match self.is_closed || self.linked_buyers > MOST_LINKED_BUYERS {
                true => None,
                false => self.judge(context, period, seller)?,
            };
            self.passed_over += u64::from(judgement.is_none());
            let judgement = judgement.unwrap_or_default();
            self.linked_buyers += judgement.linked.len();
            self.sellers.insert(seller, judgement);
        }
        Ok(self.sellers.entry(seller).or_default())
    }

    /// `None` if the seller is past demand's budget.
    fn judge(
        &mut self,
        context: &Context,
        period: &Period,
        seller: AddressId,
    ) -> Result<Option<Judgement>, QueryError> {
        let query = Query::about([context.index.address_of(seller)?]);
        let (demand, buyers) = self.pass.demand_and_buyers(context, &query, period)?;
        Ok(buyers.map(|buyers| Judgement::of(&demand, &buyers)))
    }
}
