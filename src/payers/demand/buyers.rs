//! Buyers while they are being judged, and the part of that which all versions do alike.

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
    /// The part of what it paid that was the subjects' money.
    pub own: Units,
    /// The part of that which the subjects had paid back to it. Only `demand/3` looks for refunds.
    pub refunded: Units,
    /// Whether all of its own money reached it before its first payment in the history, and so was
    /// no refund.
    pub was_funded_in_advance: bool,
    /// Its funder, that one's funder, and so on.
    pub trail: Vec<Link>,
    pub standing: Standing,
    /// The funder that its cluster is named for. `demand/1` does not say.
    pub cluster: Option<AddressId>,
    /// Whether its money was followed back to a hub. Only `demand/3` asks, and only of outside buyers.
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
    /// Ascending.
    pub buyers: Vec<Buyer>,
    /// By funder.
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

    /// Clusters are found afterwards, among those that this leaves `Unlinked`.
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

    /// Whether it tries many sellers, by the frozen rules, which count a router as one seller.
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
