//! `demand/1`: each buyer's largest funder, followed for four steps. It is frozen, since signed
//! reports must recompute for ever.

mod funding;
mod rules;
pub mod wording;

use foldhash::HashMap;

use self::funding::Funders;
use super::budget::Stop;
use super::buyers::{Buyer, Group, Inquiry, Judged};
use super::rules::{SMALLEST_CLUSTER, Standing};
use crate::chain::Units;
use crate::store::{AddressId, Direction, Totals};

pub fn judge(inquiry: &Inquiry, paid: Vec<(AddressId, Totals)>) -> Result<Judged, Stop> {
    let mut buyers = follow_the_money(inquiry, paid)?;
    forgive_small_refunds(inquiry, &mut buyers)?;
    for buyer in &mut buyers {
        let source = buyer.trail.last();
        let is_funded = source.is_some_and(|link| inquiry.is_subject(link.funder));
        buyer.standing = inquiry.standing(buyer, is_funded, || inquiry.sweeps(buyer))?;
        if buyer.standing.is_own() {
            buyer.own = buyer.paid.units;
        }
    }
    let clusters = cluster(&mut buyers);
    Ok(Judged { buyers, clusters })
}

fn follow_the_money(inquiry: &Inquiry, paid: Vec<(AddressId, Totals)>) -> Result<Vec<Buyer>, Stop> {
    let mut funders = Funders::new(
        inquiry.context,
        inquiry.period.history_blocks(),
        inquiry.subjects,
        &paid,
    )?;
    let mut buyers = Vec::with_capacity(paid.len());
    for &(wallet, paid) in &paid {
        buyers.push(Buyer {
            trail: rules::trail(&mut funders, wallet, &paid)?,
            ..Buyer::new(wallet, paid)
        });
    }
    Ok(buyers)
}

/// Unlinks buyers from a subject that sent their intermediary under 80% of what they paid. One
/// small refund to an intermediary must not mark all the buyers behind it as seller-funded.
fn forgive_small_refunds(inquiry: &Inquiry, buyers: &mut [Buyer]) -> Result<(), Stop> {
    #[derive(Default)]
    struct Through {
        funded: Units,
        paid: Units,
    }
    let go_between = |buyer: &Buyer| rules::go_between(&buyer.trail, |w| inquiry.is_subject(w));
    let mut through = HashMap::<AddressId, Through>::default();
    for buyer in buyers.iter() {
        if let Some(wallet) = go_between(buyer) {
            through.entry(wallet).or_default().paid += buyer.paid.units;
        }
    }
    if through.is_empty() {
        return Ok(());
    }
    let mut flows = inquiry.context.index.raw_flows(
        inquiry.subjects,
        Direction::Sent,
        inquiry.period.history(),
    )?;
    while let Some(flow) = flows.advance()? {
        if let Some(group) = through.get_mut(&flow.peer).filter(|_| flow.kind.is_real()) {
            group.funded += flow.totals.units;
        }
    }
    for buyer in buyers {
        let group = go_between(buyer).and_then(|wallet| through.get(&wallet));
        if group.is_some_and(|group| !rules::explains(group.funded, group.paid)) {
            buyer.trail.pop();
        }
    }
    Ok(())
}

fn cluster(buyers: &mut [Buyer]) -> HashMap<AddressId, Group> {
    let first_funder = |buyer: &Buyer| {
        let link = buyer
            .trail
            .first()
            .filter(|_| buyer.standing == Standing::Unlinked);
        link.map(|link| link.funder)
    };
    let mut sizes = HashMap::<AddressId, u64>::default();
    for funder in buyers.iter().filter_map(first_funder) {
        *sizes.entry(funder).or_default() += 1;
    }
    let mut clusters = HashMap::<AddressId, Group>::default();
    for buyer in buyers {
        if let Some(funder) = first_funder(buyer).filter(|funder| sizes[funder] >= SMALLEST_CLUSTER)
        {
            buyer.standing = Standing::SameFunder;
            clusters.entry(funder).or_default().add(buyer);
        }
    }
    clusters
}
