//! Whether a buyer's money can be followed back to a hub, such as an exchange. Money whose origin
//! was not read may be the seller's own.

use std::cmp::Reverse;

use super::funders::sender_of;
use super::graph::Graph;
use super::hubs::Hubs;
use super::memo::{Source, SourceCache};
use super::rules::LEVELS;
use crate::chain::Units;
use crate::payers::demand::budget::Stop;
use crate::payers::demand::buyers::Buyer;
use crate::store::{AddressId, Direction};

/// Only this many of a wallet's largest sources are followed.
const MOST_SOURCES: usize = 20;
/// The search for one buyer ends after this many wallets, the buyer included.
const MOST_WALLETS: usize = 64;

/// A wallet in the tree of one buyer's sources.
struct Branch {
    wallet: AddressId,
    steps: u8,
    /// The index in the tree of the wallet that this one sent money to.
    recipient: Option<usize>,
    /// The part of what this wallet sent that has not been traced to a hub yet.
    unexplained: Units,
}

pub struct Origins<'a> {
    graph: &'a Graph<'a>,
    /// The scan's shared cache, if it is valid for these subjects.
    shared: Option<&'a SourceCache>,
    own: SourceCache,
}

impl<'a> Origins<'a> {
    pub fn new(graph: &'a Graph<'a>) -> Result<Self, Stop> {
        Ok(Self {
            graph,
            shared: graph.memo_of_funding()?.map(|memo| &memo.sources),
            own: SourceCache::default(),
        })
    }

    /// Whether half of what the buyer paid came from hubs. The search is breadth first.
    pub fn is_seen(&self, buyer: &Buyer, hubs: &mut Hubs) -> Result<bool, Stop> {
        let mut tree = vec![Branch {
            wallet: buyer.wallet,
            steps: 0,
            recipient: None,
            unexplained: Units(buyer.paid.units.0.div_ceil(2)),
        }];
        let mut place = 0;
        while let Some(&Branch { wallet, steps, .. }) = tree.get(place) {
            for source in self.sources_of(wallet)? {
                self.graph.steps.spend(1)?;
                let is_in_tree = tree.iter().any(|branch| branch.wallet == source.sender);
                let is_too_late = source.first > buyer.paid.last;
                if is_in_tree || is_too_late || self.graph.is_subject(source.sender) {
                    continue;
                }
                if hubs.is_hub(source.sender)? {
                    explain(&mut tree, place, source.units);
                    if tree[0].unexplained == Units(0) {
                        return Ok(true);
                    }
                } else if steps + 1 < LEVELS && tree.len() < MOST_WALLETS {
                    tree.push(Branch {
                        wallet: source.sender,
                        steps: steps + 1,
                        recipient: Some(place),
                        unexplained: source.units,
                    });
                }
            }
            place += 1;
        }
        Ok(false)
    }

    fn sources_of(&self, wallet: AddressId) -> Result<Vec<Source>, Stop> {
        let cache = self.shared.unwrap_or(&self.own);
        if let Some(sources) = cache.get(wallet) {
            return Ok(sources);
        }
        let sources = largest_sources(self.graph, wallet)?;
        cache.keep(wallet, &sources);
        Ok(sources)
    }
}

/// Credits a hub's transfer to the buyer, capped by the smallest amount on the path between them.
fn explain(tree: &mut [Branch], place: usize, from_hub: Units) {
    let way_down = std::iter::successors(Some(place), |&place| tree[place].recipient);
    let way_down = Vec::from_iter(way_down);
    let amounts = way_down.iter().map(|&place| tree[place].unexplained);
    let smallest = amounts.fold(from_hub, Units::min);
    for place in way_down {
        tree[place].unexplained.0 -= smallest.0;
    }
}

/// Largest first. A tie goes to the source that sent first.
fn largest_sources(graph: &Graph, wallet: AddressId) -> Result<Vec<Source>, Stop> {
    let keep_largest = |sources: &mut Vec<Source>| {
        sources.sort_unstable_by_key(|source| (Reverse(source.units), source.first));
        sources.truncate(MOST_SOURCES);
    };
    let mut sources = Vec::<Source>::new();
    // One sender's direct transfers come as consecutive flows, one for each kind of transfer.
    let mut direct: Option<Source> = None;
    graph.each_flow(wallet, Direction::Received, graph.history, |flow, _| {
        let (sender, router) = sender_of(graph, flow);
        if sender == wallet {
            return Ok(());
        }
        let source = Source {
            sender,
            units: flow.totals.units,
            first: flow.totals.first,
        };
        match &mut direct {
            _ if router.is_some() => sources.push(source),
            Some(direct) if direct.sender == sender => {
                direct.units += source.units;
                direct.first = direct.first.min(source.first);
            }
            _ => sources.extend(direct.replace(source)),
        }
        if sources.len() >= 4 * MOST_SOURCES {
            keep_largest(&mut sources);
        }
        Ok(())
    })?;
    sources.extend(direct);
    keep_largest(&mut sources);
    Ok(sources)
}
