//! Finds the outside buyers that have one owner, by walking up from each through its funders.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::funders::{Funders, Start};
use super::graph::Graph;
use super::hubs::Hubs;
use super::rules::{self, LEAST_SHARE, LEVELS, OWNERS_SHARE, Share, WHOLE};
use crate::chain::Units;
use crate::payers::demand::Rules;
use crate::payers::demand::budget::Stop;
use crate::payers::demand::buyers::{Buyer, Group};
use crate::payers::demand::rules::{Link, SMALLEST_CLUSTER, Standing};
use crate::store::AddressId;

pub struct Fleets {
    /// Keyed by the wallet that is on the most members' walks.
    pub clusters: HashMap<AddressId, Group>,
    /// The part of the outside buyers' payments that earlier inflows cover. Only for `demand/2`.
    pub funding_seen: Units,
}

/// A wallet on a buyer's walk.
struct Step {
    wallet: AddressId,
    level: u8,
    /// The share of the buyer's money that is attributed to this wallet.
    weight: Share,
    /// The index in the walk of the wallet that this one funded, and the transfers that did so.
    funded: Option<(usize, Link)>,
}

/// A wallet belongs to the group of the first buyer whose walk touched it.
struct Claim {
    group: usize,
    walks: u32,
    level: u8,
    order: usize,
}

struct Walker<'a, 'h> {
    graph: &'a Graph<'a>,
    funders: Funders<'a>,
    hubs: &'a mut Hubs<'h>,
}

/// Gives each `Unlinked` buyer its trail, and makes the members of clusters `SameFunder`.
pub fn find(graph: &Graph, hubs: &mut Hubs, buyers: &mut [Buyer]) -> Result<Fleets, Stop> {
    let mut walker = Walker {
        graph,
        funders: Funders::new(graph)?,
        hubs,
    };
    let mut outside = Vec::from_iter(buyers.iter_mut());
    outside.retain(|buyer| buyer.standing == Standing::Unlinked);
    let mut funding_seen = Units(0);
    if graph.rules() == Rules::V2 {
        for buyer in &outside {
            funding_seen += walker.funders.read_buyer(buyer.wallet, buyer.paid)?;
        }
    }

    // A newcomer joins one earlier group and never two, so that no stranger can merge customers.
    outside.sort_unstable_by_key(|buyer| buyer.paid.first);
    let mut claims = HashMap::<AddressId, Claim>::default();
    let (mut groups, mut group_of) = (Vec::<Group>::new(), Vec::new());
    for buyer in &mut outside {
        let walk = walker.walk(buyer)?;
        let (group, trail) = join(&walk, &mut claims, groups.len());
        graph.hold(claims.len() / 2)?;
        if group == groups.len() {
            groups.push(Group::default());
        }
        groups[group].add(buyer);
        group_of.push(group);
        buyer.trail = trail;
    }
    let names = name_clusters(&groups, &claims);
    for (buyer, group) in outside.into_iter().zip(group_of) {
        if groups[group].buyers >= SMALLEST_CLUSTER {
            buyer.standing = Standing::SameFunder;
            buyer.cluster = names.get(&group).copied();
        }
    }
    let cluster = |(group, name): (usize, AddressId)| (name, groups[group]);
    Ok(Fleets {
        clusters: names.into_iter().map(cluster).collect(),
        funding_seen,
    })
}

impl Walker<'_, '_> {
    /// The buyer, then its funders level by level. A wallet is listed once, at its lowest level.
    fn walk(&mut self, buyer: &Buyer) -> Result<Vec<Step>, Stop> {
        let began = Start::of(buyer.paid);
        let mut walk = vec![Step {
            wallet: buyer.wallet,
            level: 0,
            weight: WHOLE,
            funded: None,
        }];
        let mut below = 0..1;
        for level in 1..=LEVELS {
            let mut found = Vec::<Step>::new();
            for place in below {
                let Step { wallet, weight, .. } = walk[place];
                for supply in self.funders.before(wallet, &began)? {
                    self.graph.steps.spend(1)?;
                    let step = Step {
                        wallet: supply.link.funder,
                        level,
                        weight: carried(weight, supply.share),
                        funded: Some((place, supply.link)),
                    };
                    match found.iter_mut().find(|known| known.wallet == step.wallet) {
                        Some(known) => known.weight = WHOLE.min(known.weight + step.weight),
                        None => found.push(step),
                    }
                }
            }
            let start = walk.len();
            for step in found {
                let is_met = walk.iter().any(|met| met.wallet == step.wallet);
                let is_over = is_met || step.weight < LEAST_SHARE;
                if !is_over
                    && !self.graph.is_subject(step.wallet)
                    && !self.hubs.is_hub(step.wallet)?
                {
                    walk.push(step);
                }
            }
            below = start..walk.len();
        }
        Ok(walk)
    }
}

/// A funder large enough to be the owner inherits the wallet's whole weight. A smaller funder
/// inherits only its share.
fn carried(weight: Share, share: Share) -> Share {
    match share >= OWNERS_SHARE {
        true => weight,
        false => rules::portion(Units(weight.into()), share).0 as Share,
    }
}

/// Adds a buyer to the oldest group that its walk touches, or else to `new_group`. Returns the
/// group, and the buyer's trail to a wallet that it shares with the group.
fn join(
    walk: &[Step],
    claims: &mut HashMap<AddressId, Claim>,
    new_group: usize,
) -> (usize, Vec<Link>) {
    let touched = || walk.iter().filter(|step| step.weight >= OWNERS_SHARE);
    let group_at = |step: &Step| claims.get(&step.wallet).map(|claim| claim.group);
    let joined = touched().filter_map(group_at).min();
    let shared = touched().filter(|step| group_at(step) == joined);
    let farthest = shared.min_by_key(|step| Reverse(step.level));
    let downward = |(place, _): &(usize, Link)| walk[*place].funded;
    let way_down = std::iter::successors(farthest.and_then(|step| step.funded), downward);
    let mut trail = Vec::from_iter(way_down.map(|(_, link)| link));
    trail.reverse();
    trail.shrink_to_fit();

    let group = joined.unwrap_or(new_group);
    for step in touched() {
        let order = claims.len();
        let claim = claims.entry(step.wallet).or_insert(Claim {
            group,
            walks: 0,
            level: step.level,
            order,
        });
        claim.walks += u32::from(claim.group == group);
    }
    (group, trail)
}

/// Names each cluster after the wallet on most of its walks. A tie goes to the wallet nearest the
/// buyers, and then to the one found first.
fn name_clusters(
    groups: &[Group],
    claims: &HashMap<AddressId, Claim>,
) -> HashMap<usize, AddressId> {
    let rank = |claim: &Claim| (Reverse(claim.walks), claim.level, claim.order);
    let mut names = HashMap::default();
    for (&wallet, claim) in claims {
        if groups[claim.group].buyers >= SMALLEST_CLUSTER {
            let offered = (rank(claim), wallet);
            let name = names.entry(claim.group).or_insert(offered);
            *name = offered.min(*name);
        }
    }
    let named = names.into_iter();
    named.map(|(group, (_, wallet))| (group, wallet)).collect()
}
