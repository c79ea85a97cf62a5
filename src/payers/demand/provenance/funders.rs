//! Who supplied a wallet's money. Each wallet is read once.

use std::cell::Cell;

use foldhash::HashMap;

use super::graph::Graph;
use super::memo::{Memo, Supply};
use super::rules::{self, LEAST_SHARE, OWNERS_SHARE, Share, WHOLE, share_of};
use crate::chain::Units;
use crate::payers::demand::budget::Stop;
use crate::payers::demand::rules::Link;
use crate::store::transfer::{Position, PositionRange};
use crate::store::{AddressId, Direction, Flow, FlowStream, Kind, Totals};

/// At most 20 funders can each have a 5% share, so the list is pruned at this length.
const MOST_CANDIDATES: usize = 64;
const EVENTS_A_STEP: u64 = 16;

/// When and how a buyer began to pay.
pub struct Start {
    paid: Totals,
    /// Loaded only when needed, because that means reading a block.
    first_payment: Cell<Option<Units>>,
}

impl Start {
    pub fn of(paid: Totals) -> Self {
        let first_payment = Cell::new((paid.count == 1).then_some(paid.units));
        Self {
            paid,
            first_payment,
        }
    }

    fn average_payment(&self) -> Units {
        Units(self.paid.units.0 / u128::from(self.paid.count.max(1)))
    }

    fn first_payment(&self, graph: &Graph) -> Result<Units, Stop> {
        if let Some(units) = self.first_payment.get() {
            return Ok(units);
        }
        let units = graph.payment_at(self.paid.first)?;
        self.first_payment.set(Some(units));
        Ok(units)
    }
}

pub struct Funders<'a> {
    graph: &'a Graph<'a>,
    memo: Option<&'a Memo>,
    supplies: HashMap<AddressId, Box<[Supply]>>,
    held: usize,
}

impl<'a> Funders<'a> {
    pub fn new(graph: &'a Graph<'a>) -> Result<Self, Stop> {
        Ok(Self {
            graph,
            memo: graph.memo_of_funding()?,
            supplies: HashMap::default(),
            held: 0,
        })
    }

    /// Loads a buyer's funders. Returns how much of `paid` it had received before its last payment.
    pub fn read_buyer(&mut self, buyer: AddressId, paid: Totals) -> Result<Units, Stop> {
        let point = paid.last;
        let mut received = Units(0);
        let graph = self.graph;
        self.read(buyer, |flow, stream| {
            if flow.totals.last < point {
                received += flow.totals.units;
            } else if flow.totals.first < point {
                graph.steps.spend(flow.totals.count / EVENTS_A_STEP)?;
                stream.each_event(|event| {
                    if event.position < point {
                        received += event.units;
                    }
                })?;
            }
            Ok(())
        })?;
        Ok(received.min(paid.units))
    }

    /// The funders of `wallet`, largest first, that had sent their share of the buyer's first
    /// payment before it was made. This stops anyone from becoming a funder by sending money later.
    ///
    /// Calls must be in order of `start`'s time.
    pub fn before(&mut self, wallet: AddressId, start: &Start) -> Result<Vec<Supply>, Stop> {
        if !self.supplies.contains_key(&wallet) {
            match self.memo.and_then(|memo| memo.supplies.get(wallet)) {
                Some(supplies) => self.hold(wallet, supplies)?,
                None => self.read(wallet, |_, _| Ok(()))?,
            }
        }
        let (graph, point, mut early) = (self.graph, start.paid.first, Vec::new());
        for supply in self.supplies.get_mut(&wallet).into_iter().flatten() {
            if supply.first >= point {
                continue;
            }
            let part_of = |payment| rules::portion(payment, supply.share.min(OWNERS_SHARE));
            let usual = part_of(start.average_payment());
            if supply.link.last < point {
                supply.sent_so_far = supply.link.units;
            } else if supply.sent_so_far < usual {
                supply.sent_so_far = sent_before(graph, wallet, supply.link, point)?;
            }
            let sent = supply.sent_so_far;
            if sent >= usual || sent >= part_of(start.first_payment(graph)?) {
                early.push(*supply);
            }
        }
        Ok(early)
    }

    fn read(
        &mut self,
        wallet: AddressId,
        mut see: impl FnMut(Flow, &FlowStream) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let graph = self.graph;
        let (mut supplies, mut received) = (Vec::<Supply>::new(), Units(0));
        graph.each_flow(
            wallet,
            Direction::Received,
            graph.history,
            |flow, stream| {
                received += flow.totals.units;
                let supply = Supply::of(graph, flow);
                if supply.link.funder == wallet {
                    return Ok(());
                }
                add(&mut supplies, supply, received);
                see(flow, stream)
            },
        )?;
        let supplies = keep_the_large(graph, wallet, supplies, received)?;
        if let Some(memo) = self.memo {
            memo.supplies.keep(wallet, &supplies);
        }
        self.hold(wallet, supplies)
    }

    fn hold(&mut self, wallet: AddressId, supplies: Vec<Supply>) -> Result<(), Stop> {
        self.held += supplies.len();
        self.supplies.insert(wallet, supplies.into());
        self.graph.hold(self.held / 2)
    }
}

/// The original sender of a flow, and its router if any. A subject is never treated as a router.
pub fn sender_of(graph: &Graph, flow: Flow) -> (AddressId, Option<AddressId>) {
    match flow.kind {
        Kind::Forwarded { origin } if origin != flow.peer && !graph.is_subject(flow.peer) => {
            (origin, Some(flow.peer))
        }
        _ => (flow.peer, None),
    }
}

impl Supply {
    fn of(graph: &Graph, flow: Flow) -> Self {
        let (funder, router) = sender_of(graph, flow);
        Self {
            link: Link {
                funder,
                units: flow.totals.units,
                last: flow.totals.last,
                router,
            },
            share: 0,
            first: flow.totals.first,
            sent_so_far: Units(0),
        }
    }

    fn is_from(&self, link: Link) -> bool {
        (self.link.funder, self.link.router) == (link.funder, link.router)
    }

    fn sender(&self) -> AddressId {
        self.link.router.unwrap_or(self.link.funder)
    }
}

/// Adds a flow to the candidate funders. Flows arrive grouped by sender, so the totals of earlier
/// senders are final, and the small ones can be pruned.
fn add(supplies: &mut Vec<Supply>, new: Supply, received: Units) {
    if let Some(known) = supplies.iter_mut().find(|known| known.is_from(new.link)) {
        known.link.units += new.link.units;
        known.link.last = known.link.last.max(new.link.last);
        known.first = known.first.min(new.first);
        return;
    }
    if supplies.len() >= MOST_CANDIDATES {
        let least = rules::portion(received, LEAST_SHARE);
        let may_grow =
            |known: &Supply| known.link.router.is_none() && known.sender() == new.sender();
        supplies.retain(|known| known.link.units >= least || may_grow(known));
    }
    supplies.push(new);
}

/// Keeps the funders of a quarter or more of the turnover. Those of 5% or more are kept too, if
/// together they supplied half.
fn keep_the_large(
    graph: &Graph,
    wallet: AddressId,
    mut supplies: Vec<Supply>,
    received: Units,
) -> Result<Vec<Supply>, Stop> {
    supplies.sort_unstable_by_key(|supply| (std::cmp::Reverse(supply.link.units), supply.first));
    let Some(largest) = supplies.first().map(|supply| supply.link.units) else {
        return Ok(supplies);
    };
    let enough = Units(largest.0.saturating_mul((WHOLE / LEAST_SHARE).into()));
    let sent = graph.total(wallet, Direction::Sent, enough)?;
    if sent > enough {
        return Ok(Vec::new());
    }
    for supply in &mut supplies {
        supply.share = share_of(supply.link.units, sent.max(received));
    }
    supplies.retain(|supply| supply.share >= LEAST_SHARE);
    let shares = supplies.iter().map(|supply| supply.share);
    let in_parts: Share = shares.filter(|share| *share < OWNERS_SHARE).sum();
    supplies.retain(|supply| supply.share >= OWNERS_SHARE || in_parts >= WHOLE / 2);
    Ok(supplies)
}

fn sent_before(graph: &Graph, to: AddressId, link: Link, end: Position) -> Result<Units, Stop> {
    let before = PositionRange {
        end,
        ..graph.history
    };
    let mut sent = Units(0);
    graph.each_flow(to, Direction::Received, before, |flow, _| {
        if Supply::of(graph, flow).is_from(link) {
            sent += flow.totals.units;
        }
        graph.steps.spend(flow.totals.count / EVENTS_A_STEP)
    })?;
    Ok(sent)
}
