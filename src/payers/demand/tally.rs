//! Sums judged buyers up into the figures of an answer, and the evidence for its verdict.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::answer::{ByStanding, Cluster, Figures, Share};
use super::buyers::{Buyer, Group, Judged};
use super::rules::{self, Standing, is_over_half};
use super::verdict::{Evidence, PAYMENTS_IN_ONE_ORDER};
use crate::payers::QueryError;
use crate::payers::ranking::Ranking;
use crate::payers::window::Clock;
use crate::store::{AddressId, Snapshot};

const MOST_CLUSTERS: usize = 100;

pub fn sum_up(
    index: &Snapshot,
    clock: &Clock,
    judged: &Judged,
    figures: &mut Figures,
) -> Result<Evidence, QueryError> {
    let mut evidence = Evidence::default();
    let mut groups = [Group::default(); 5];
    let mut seen_clusters = HashSet::default();
    for buyer in &judged.buyers {
        groups[buyer.standing as usize].add(buyer);
        evidence.payments.add(buyer.paid);
        add_own_money(&mut evidence, buyer);
        seen_clusters.extend(buyer.cluster.filter(|_| buyer.is_seen == Some(true)));
    }
    let buyers = judged.buyers.iter();
    let alone = buyers.filter(|buyer| buyer.standing == Standing::Unlinked);
    let alone = alone.map(|buyer| (buyer.paid, buyer.is_seen == Some(true)));
    let clusters = judged.clusters.iter();
    let together = clusters.map(|(funder, group)| (group.paid, seen_clusters.contains(funder)));
    let mut returning = 0;
    for (paid, is_seen) in alone.chain(together) {
        let (first, last) = clock.span(paid.first, paid.last)?;
        returning += u64::from(rules::is_returning(first, last));
        evidence.customers += 1;
        evidence.by_customers.add(paid);
        evidence.top_customer = evidence.top_customer.max(paid.units);
        if is_seen {
            evidence.seen_customers += 1;
            evidence.by_seen_customers.add(paid);
        }
    }
    let clusters = judged.clusters.iter();
    let largest = clusters.max_by_key(|(_, group)| (group.paid.units, Reverse(group.paid.first)));
    if let Some((&funder, group)) = largest {
        evidence.largest_cluster = Some((index.address_of(funder)?, group.paid.units));
    }
    let [subject, seller_funded, sweeper, same_funder, unlinked] = groups.map(share);
    figures.by_standing = Some(ByStanding {
        is_partial: false,
        subject,
        seller_funded,
        sweeper,
        same_funder,
        unlinked,
    });
    figures.customers = Some(evidence.customers);
    figures.returning_customers = Some(returning);
    figures.clusters = Some(cluster_rows(index, &judged.clusters)?);
    Ok(evidence)
}

fn add_own_money(evidence: &mut Evidence, buyer: &Buyer) {
    evidence.own.units += buyer.own;
    if buyer.standing.is_own() {
        evidence.own.count += buyer.paid.count;
    }
    if is_over_half(buyer.own, buyer.paid.units) {
        evidence.mostly_own_payments += buyer.paid.count;
    }
    evidence.refunded += buyer.refunded;
    let unrefunded = buyer.own.saturating_sub(buyer.refunded);
    if is_over_half(unrefunded, buyer.paid.units) {
        evidence.unrefunded_own_payments += buyer.paid.count;
    }
    if buyer.was_funded_in_advance {
        evidence.advanced += buyer.own;
    }
    let is_refund = buyer.paid.count <= PAYMENTS_IN_ONE_ORDER && !buyer.was_funded_in_advance;
    let largest = match is_refund {
        true => &mut evidence.largest_refunded_order,
        false => &mut evidence.largest_own_regular,
    };
    *largest = unrefunded.max(*largest);
}

fn share(group: Group) -> Share {
    Share {
        buyers: group.buyers,
        payments: group.paid.count,
        units: group.paid.units,
    }
}

fn cluster_rows(
    index: &Snapshot,
    clusters: &HashMap<AddressId, Group>,
) -> Result<Vec<Cluster>, QueryError> {
    let mut ranking = Ranking::new(0, MOST_CLUSTERS);
    for (&funder, &group) in clusters {
        ranking.offer(group.buyers, || index.address_of(funder), share(group))?;
    }
    let (page, _) = ranking.finish();
    Ok(page
        .map(|(funder, share)| Cluster { funder, share })
        .collect())
}
