//! `demand/2` and `demand/3`: follow the value that left the subjects, and then look for fleets
//! among the other buyers. `demand/3` adds closed circles, crawlers, seen funding and backing.

mod circle;
mod fleets;
mod funders;
mod graph;
mod hubs;
mod memo;
mod origins;
mod own_money;
mod payouts;
mod purchases;
mod rules;
mod trace;
pub mod wording;

pub use memo::Memo;
pub use rules::prorate;
pub use trace::Paths;

use self::circle::Circle;
use self::graph::Graph;
use self::hubs::Hubs;
use self::origins::Origins;
use self::purchases::Purchases;
use self::trace::Trace;
use super::Rules;
use super::budget::Stop;
use super::buyers::{Buyer, Inquiry, Judged};
use super::rules::Standing;
use crate::chain::Units;
use crate::store::{AddressId, Totals};

/// What these rules find besides each buyer's standing.
pub struct Provenance {
    trace: Trace,
    circle: Option<Circle>,
    /// The part of the outside buyers' payments that earlier inflows cover. Only for `demand/2`.
    pub funding_seen: Units,
    /// `None` under `demand/2`.
    pub backing: Option<Units>,
}

impl Provenance {
    pub fn into_paths(self) -> Paths {
        self.trace.into_paths(self.circle)
    }
}

pub fn judge(
    inquiry: &Inquiry,
    memo: Option<&Memo>,
    paid: Vec<(AddressId, Totals)>,
) -> Result<(Judged, Provenance), Stop> {
    let is_third_version = inquiry.rules == Rules::V3;
    let graph = Graph::new(inquiry, memo)?;
    let wallets = Vec::from_iter(paid.iter().map(|(wallet, _)| *wallet));
    let mut hubs = Hubs::new(&graph, &wallets);
    let new = |(wallet, paid)| Buyer::new(wallet, paid);
    let mut buyers = Vec::from_iter(paid.into_iter().map(new));

    // With no buyer, it does not matter where the money went.
    let trace = match buyers.is_empty() {
        true => Trace::default(),
        false => Trace::run(&graph, |wallet| wallets.binary_search(&wallet).is_ok())?,
    };
    own_money::assign(inquiry, &trace, None, &mut buyers)?;
    let circle = match is_third_version
        && circle::is_worth_seeking(&graph, trace.sent_by_subjects(), &buyers)?
    {
        true => Circle::find(&graph, &mut hubs)?,
        false => None,
    };
    if circle.is_some() {
        own_money::assign(inquiry, &trace, circle.as_ref(), &mut buyers)?;
    }
    let trace = trace.without_amounts();

    let mut backing = None;
    if is_third_version {
        own_money::find_refunds(inquiry, &graph, &mut buyers)?;
        backing = Some(weigh_purchases(inquiry, &graph, &mut buyers)?);
    } else {
        for buyer in &mut buyers {
            let is_funded = rules::is_seller_funded(buyer.own, buyer.paid.units);
            buyer.standing = inquiry.standing(buyer, is_funded, || inquiry.sweeps(buyer))?;
        }
    }
    let fleets = fleets::find(&graph, &mut hubs, &mut buyers)?;
    if is_third_version {
        let origins = Origins::new(&graph)?;
        for buyer in buyers
            .iter_mut()
            .filter(|buyer| buyer.standing.is_outside())
        {
            buyer.is_seen = Some(origins.is_seen(buyer, &mut hubs)?);
        }
    }
    let judged = Judged {
        buyers,
        clusters: fleets.clusters,
    };
    let provenance = Provenance {
        trace,
        circle,
        funding_seen: fleets.funding_seen,
        backing,
    };
    Ok((judged, provenance))
}

/// Gives each buyer its standing under `demand/3`, and returns the subjects' backing.
fn weigh_purchases(inquiry: &Inquiry, graph: &Graph, buyers: &mut [Buyer]) -> Result<Units, Stop> {
    let (references, mut backing) = (inquiry.reference_sellers, Units(0));
    for buyer in buyers {
        if inquiry.is_subject(buyer.wallet) {
            buyer.standing = Standing::Subject;
            continue;
        }
        let mut purchases = None;
        let habits = match graph.memo.and_then(|memo| memo.habits.get(buyer.wallet)) {
            Some(habits) => habits,
            None => purchases
                .insert(Purchases::read(graph, buyer.wallet)?)
                .habits(graph, references),
        };
        let is_crawler = rules::is_crawler(habits.sellers_paid, buyer.paid.units);
        let sweeps = is_crawler || rules::tries_many(habits.sellers_paid, buyer.paid.count);
        let is_funded = rules::is_seller_funded(buyer.own, buyer.paid.units);
        buyer.standing = inquiry.standing(buyer, is_funded, || Ok(sweeps))?;
        // Backing ignores the standing, which a stranger's transfers can change.
        if habits.may_use_a_reference && !is_crawler && !inquiry.sweepers.contains(&buyer.wallet) {
            let purchases = purchases.map_or_else(|| Purchases::read(graph, buyer.wallet), Ok)?;
            backing += purchases.backing(graph, references)?;
        }
    }
    Ok(backing)
}
