//! What a buyer bought from every seller in the window. It shows whether the buyer is a crawler,
//! and how much of its spending here is backed by its spending at reference sellers.

use foldhash::{HashMap, HashSet};

use super::graph::Graph;
use super::memo::Habits;
use super::rules::{CRAWLER_SELLERS, prorate};
use crate::chain::Units;
use crate::payers::demand::budget::Stop;
use crate::store::{AddressId, Direction, Kind};

pub struct Purchases {
    buyer: AddressId,
    by_seller: HashMap<AddressId, Units>,
    /// How many sellers the buyer paid. A split payment counts once, because its recipient could
    /// otherwise make the buyer look like a crawler.
    sellers_paid: usize,
    /// False if reading stopped early, once the buyer had paid enough sellers to be a crawler.
    is_all: bool,
}

impl Purchases {
    /// Reads only enough purchases to recognise a crawler. A crawler pays thousands of sellers, and
    /// most sellers have crawlers among their buyers.
    pub fn read(graph: &Graph, buyer: AddressId) -> Result<Self, Stop> {
        let first = Self::read_up_to(graph, buyer, CRAWLER_SELLERS + CRAWLER_SELLERS / 4)?;
        match first.is_all || first.sellers_paid >= CRAWLER_SELLERS {
            true => Ok(first),
            false => Self::read_all(graph, buyer),
        }
    }

    fn read_all(graph: &Graph, buyer: AddressId) -> Result<Self, Stop> {
        Self::read_up_to(graph, buyer, usize::MAX)
    }

    fn read_up_to(graph: &Graph, buyer: AddressId, enough: usize) -> Result<Self, Stop> {
        let (purchases, is_all) = graph.purchases_in_window(buyer, enough)?;
        let mut by_seller = HashMap::<AddressId, Units>::default();
        let mut first_payments = HashSet::default();
        for sales in purchases {
            let is_new = !by_seller.contains_key(&sales.peer);
            if sales.peer != buyer {
                *by_seller.entry(sales.peer).or_default() += sales.totals.units;
                first_payments.extend(is_new.then_some(sales.totals.first));
            }
        }
        Ok(Self {
            buyer,
            by_seller,
            sellers_paid: first_payments.len(),
            is_all,
        })
    }

    pub fn habits(&self, graph: &Graph, references: &[AddressId]) -> Habits {
        let habits = Habits {
            sellers_paid: self.sellers_paid,
            may_use_a_reference: !self.is_all
                || references
                    .iter()
                    .any(|seller| self.by_seller.contains_key(seller)),
        };
        if let Some(memo) = graph.memo {
            memo.habits.keep(self.buyer, habits);
        }
        habits
    }

    /// This buyer's contribution to the subjects' backing.
    ///
    /// Amounts come from the buyer's purchases, where each dollar has one seller. So the backing
    /// that a buyer gives to all sellers never exceeds its stake: its net spending at reference
    /// sellers.
    pub fn backing(mut self, graph: &Graph, references: &[AddressId]) -> Result<Units, Stop> {
        if !self.is_all {
            let all = Self::read_all(graph, self.buyer)?;
            // `habits` also updates the scan's cache, which may save this read for the next seller.
            return match all.habits(graph, references).may_use_a_reference {
                true => all.backing(graph, references),
                false => Ok(Units(0)),
            };
        }
        let is_reference =
            |seller: AddressId| references.contains(&seller) && !graph.is_subject(seller);
        let returned = self.returned_by_seller(graph)?;
        let (mut stake, mut elsewhere) = (Units(0), Units(0));
        let (mut paid_here, mut returned_here) = (Units(0), Units(0));
        for subject in graph.subjects() {
            paid_here += self.by_seller.remove(subject).unwrap_or_default();
            returned_here += returned.get(subject).copied().unwrap_or_default();
        }
        for (seller, paid) in self.by_seller {
            let net = paid.saturating_sub(returned.get(&seller).copied().unwrap_or_default());
            match is_reference(seller) {
                true => stake += net,
                false => elsewhere += net,
            }
        }
        let net_here = paid_here.saturating_sub(returned_here);
        Ok(prorate(net_here, stake, net_here + elsewhere))
    }

    /// The total that each of the buyer's sellers, and each subject, sent to it in the history.
    fn returned_by_seller(&self, graph: &Graph) -> Result<HashMap<AddressId, Units>, Stop> {
        let mut returned = HashMap::<AddressId, Units>::default();
        graph.skim(self.buyer, Direction::Received, |flow| {
            // A routed transfer was sent both by the router and by the wallet that paid the router.
            let payer = match flow.kind {
                Kind::Forwarded { origin } if origin != flow.peer => Some(origin),
                _ => None,
            };
            for sender in payer.into_iter().chain([flow.peer]) {
                if self.by_seller.contains_key(&sender) || graph.is_subject(sender) {
                    *returned.entry(sender).or_default() += flow.totals.units;
                }
            }
            true
        })?;
        Ok(returned)
    }
}
