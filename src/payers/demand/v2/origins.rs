//! Whether a buyer's money can be followed back to a hub, such as an exchange. Money whose origin
//! was not read may be the seller's own.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::funders::sender_of;
use super::graph::Graph;
use super::hubs::Hubs;
use super::rules::LEVELS;
use crate::chain::Units;
use crate::payers::demand::budget::Stop;
use crate::payers::demand::buyers::Buyer;
use crate::store::transfer::Position;
use crate::store::{AddressId, Direction};

/// Only this many of a wallet's largest sources are followed.
const MOST_SOURCES: usize = 20;
/// The search for one buyer ends after this many wallets, the buyer included.
const MOST_WALLETS: usize = 64;
/// The cache of sources starts over once it holds this many, which takes about 5 MB.
const MOST_CACHED_SOURCES: usize = 150_000;

/// All that one wallet sent to another by one route.
#[derive(Clone, Copy)]
struct Source {
    sender: AddressId,
    units: Units,
    first: Position,
}

/// A wallet in the tree of one buyer's sources.
struct Branch {
    wallet: AddressId,
    steps: u8,
    /// The place in the tree of the wallet that this one sent money to.
    recipient: Option<usize>,
    /// The part of that money which has not been followed to a hub yet.
    unexplained: Units,
}

pub struct Origins<'a> {
    graph: &'a Graph<'a>,
    cache: HashMap<AddressId, Vec<Source>>,
    cached_sources: usize,
}

impl<'a> Origins<'a> {
    pub fn new(graph: &'a Graph<'a>) -> Self {
        Self {
            graph,
            cache: HashMap::default(),
            cached_sources: 0,
        }
    }

    /// Whether half of what the buyer paid came from hubs. The search is breadth first.
    pub fn is_seen(&mut self, buyer: &Buyer, hubs: &mut Hubs) -> Result<bool, Stop> {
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
                if is_in_tree || source.first > buyer.paid.last {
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

    fn sources_of(&mut self, wallet: AddressId) -> Result<Vec<Source>, Stop> {
        if let Some(sources) = self.cache.get(&wallet) {
            return Ok(sources.clone());
        }
        let sources = largest_sources(self.graph, wallet)?;
        if self.cached_sources >= MOST_CACHED_SOURCES {
            self.cache.clear();
            self.cached_sources = 0;
        }
        self.cached_sources += sources.len().max(1);
        self.cache.insert(wallet, sources.clone());
        Ok(sources)
    }
}

/// Credits a hub's transfer to the buyer, taking the smallest amount on the way down to it.
fn explain(tree: &mut [Branch], place: usize, from_hub: Units) {
    let way_down = std::iter::successors(Some(place), |&place| tree[place].recipient);
    let way_down = Vec::from_iter(way_down);
    let amounts = way_down.iter().map(|&place| tree[place].unexplained);
    let smallest = amounts.fold(from_hub, Units::min);
    for place in way_down {
        tree[place].unexplained.0 -= smallest.0;
    }
}

/// Largest first, and without the subjects. A tie goes to the source that sent first.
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
        if sender == wallet || graph.is_subject(sender) {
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
