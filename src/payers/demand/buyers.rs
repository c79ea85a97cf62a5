//! The working state of each buyer, and the classification steps that all rule versions share.

use foldhash::HashMap;

use super::Rules;
use super::budget::Stop;
use super::period::Period;
use super::rules::{Link, SWEEPER_PAYEES, SWEEPER_PAYMENTS, Standing};
use crate::chain::Units;
use crate::payers::Context;
use crate::payers::reach::{raw_payees_up_to, sellers_up_to};
use crate::store::{AddressId, Kind, Totals};

pub struct Buyer {
    pub wallet: AddressId,
    pub paid: Totals,
    /// The part of `paid` that was the subjects' own money.
    pub own: Units,
    /// The part of `own` that was refunds. Only `demand/3` looks for refunds.
    pub refunded: Units,
    /// Whether the buyer received all of `own` before its first payment in the history, which rules
    /// out a refund.
    pub was_funded_in_advance: bool,
    /// The buyer's funder, that funder's funder, and so on.
    pub trail: Vec<Link>,
    pub standing: Standing,
    /// The funder that the buyer's cluster is named after. Always `None` under `demand/1`.
    pub cluster: Option<AddressId>,
    /// Whether the buyer's money was traced back to a hub. Set only by `demand/3`, for outside
    /// buyers.
    pub is_seen: Option<bool>,
}

impl Buyer {
    pub fn new(wallet: AddressId, paid: Totals) -> Self {
        Self {
            wallet,
            paid,
            own: Units(0),
            refunded: Units(0),
            was_funded_in_advance: false,
            trail: Vec::new(),
            standing: Standing::Unlinked,
            cluster: None,
            is_seen: None,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Group {
    pub buyers: u64,
    pub paid: Totals,
}

impl Group {
    pub fn add(&mut self, buyer: &Buyer) {
        self.buyers += 1;
        self.paid.add(buyer.paid);
    }
}

pub struct Judged {
    /// Sorted by wallet id.
    pub buyers: Vec<Buyer>,
    /// Keyed by the funder that each cluster is named after.
    pub clusters: HashMap<AddressId, Group>,
}

/// Whose buyers are judged, and over which blocks.
pub struct Inquiry<'a> {
    pub context: &'a Context<'a>,
    pub period: &'a Period,
    pub rules: Rules,
    pub subjects: &'a [AddressId],
    pub sweepers: &'a [AddressId],
    pub reference_sellers: &'a [AddressId],
}

impl Inquiry<'_> {
    pub fn is_subject(&self, wallet: AddressId) -> bool {
        self.subjects.contains(&wallet)
    }

    /// Never returns `SameFunder`: clusters are found later, among the `Unlinked` buyers.
    pub fn standing(
        &self,
        buyer: &Buyer,
        is_funded: bool,
        sweeps: impl FnOnce() -> Result<bool, Stop>,
    ) -> Result<Standing, Stop> {
        Ok(if self.is_subject(buyer.wallet) {
            Standing::Subject
        } else if is_funded {
            Standing::SellerFunded
        } else if self.sweepers.contains(&buyer.wallet) || sweeps()? {
            Standing::Sweeper
        } else {
            Standing::Unlinked
        })
    }

    /// The sweeper test of `demand/1` and `demand/2`: few payments here, and many sellers paid. A
    /// router counts as one seller.
    pub fn sweeps(&self, buyer: &Buyer) -> Result<bool, Stop> {
        if buyer.paid.count > SWEEPER_PAYMENTS {
            return Ok(false);
        }
        let (context, window) = (self.context, &self.period.window);
        let (index, within) = (context.index, window.positions());
        let is_authorized = |kind| kind == Kind::Authorized;
        let payees = match self.rules {
            Rules::V1 => {
                raw_payees_up_to::<SWEEPER_PAYEES>(index, buyer.wallet, within, is_authorized)?
            }
            Rules::V2 | Rules::V3 => {
                sellers_up_to::<SWEEPER_PAYEES>(self.rules.sales(index), buyer.wallet, within)?
            }
        };
        Ok(payees == SWEEPER_PAYEES)
    }
}
