//! Where a wallet's money went. What a router forwards counts as sent by the router's payer.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::graph::{Graph, STEPS_A_BLOCK};
use super::rules::prorate;
use crate::chain::Units;
use crate::payers::demand::budget::{MOST_PAIRS, Stop};
use crate::payers::demand::rules::Link;
use crate::store::sales::Relayed;
use crate::store::transfer::Position;
use crate::store::{AddressId, Direction, Flow, FlowStream, Kind, Totals};

/// All that one wallet sent to another.
#[derive(Clone, Copy)]
pub struct Payout {
    pub to: AddressId,
    pub units: Units,
    pub last: Position,
    /// The router that passed on the last transfer.
    pub router: Option<AddressId>,
}

impl Payout {
    fn new(to: AddressId, totals: Totals, router: Option<AddressId>) -> Self {
        Self {
            to,
            units: totals.units,
            last: totals.last,
            router,
        }
    }

    /// Converts the payout to an entry of a buyer's trail.
    pub fn link(self, funder: AddressId) -> Link {
        Link {
            funder,
            units: self.units,
            last: self.last,
            router: self.router,
        }
    }

    fn add(&mut self, other: Self) {
        let units = self.units + other.units;
        let latest = if other.last < self.last { *self } else { other };
        *self = Self { units, ..latest };
    }
}

/// The cache entry for a wallet that was paid with an authorization, and so may be a router.
enum Payee {
    /// Too many payouts to load so far. `asked` is the cost of the look-ups made for it, and
    /// `tried` is the limit at which loading last gave up.
    Busy { asked: u64, tried: u64 },
    /// Everything that the wallet forwarded, sorted by payer.
    Read(Vec<(AddressId, Payout)>),
}

pub struct Payouts<'a> {
    graph: &'a Graph<'a>,
    payees: HashMap<AddressId, Payee>,
    legs_held: usize,
}

impl<'a> Payouts<'a> {
    pub fn new(graph: &'a Graph<'a>) -> Self {
        Self {
            graph,
            payees: HashMap::default(),
            legs_held: 0,
        }
    }

    /// One payout for each recipient, except the subjects and the wallet itself.
    pub fn of(&mut self, wallet: AddressId) -> Result<Vec<Payout>, Stop> {
        let mut payouts = self.including_subjects(wallet)?;
        payouts.retain(|payout| !self.graph.is_subject(payout.to));
        Ok(payouts)
    }

    /// One payout for each recipient, except the wallet itself.
    pub fn including_subjects(&mut self, wallet: AddressId) -> Result<Vec<Payout>, Stop> {
        let graph = self.graph;
        let mut payouts = Vec::new();
        let mut passed_on = HashMap::<AddressId, Vec<Payout>>::default();
        let mut legs = 0;
        graph.each_flow(wallet, Direction::Sent, graph.history, |flow, stream| {
            let direct = Payout::new(flow.peer, flow.totals, None);
            match flow.kind {
                Kind::Authorized if !graph.is_subject(flow.peer) => {
                    let routed = self.passed_on_for(wallet, flow, stream)?;
                    let routed = backed_by(direct.units, routed);
                    let units = Units(direct.units.0 - sum(&routed).0);
                    payouts.extend(routed.into_iter().chain([Payout { units, ..direct }]));
                }
                // A subject is never treated as a router, or it could hide funding by forwarding
                // it.
                Kind::Forwarded { origin } if origin != wallet && !graph.is_subject(wallet) => {
                    passed_on.entry(origin).or_default().push(direct);
                    legs += 1;
                }
                _ => payouts.push(direct),
            }
            graph.hold(payouts.len() + legs)
        })?;
        if legs > 0 {
            payouts.extend(self.unbacked(wallet, &passed_on)?);
        }
        payouts.retain(|payout| payout.units > Units(0));
        let mut payouts = along_long_routes(wallet, by_recipient(payouts), &graph.relayed(wallet)?);
        payouts.retain(|payout| payout.units > Units(0) && payout.to != wallet);
        Ok(payouts)
    }

    /// What a router forwarded beyond what each payer gave it, which counts as the router's own
    /// money.
    fn unbacked(
        &self,
        router: AddressId,
        passed_on: &HashMap<AddressId, Vec<Payout>>,
    ) -> Result<Vec<Payout>, Stop> {
        let (graph, mut own) = (self.graph, Vec::new());
        graph.each_flow(router, Direction::Received, graph.history, |flow, _| {
            if let (Kind::Authorized, Some(legs)) = (flow.kind, passed_on.get(&flow.peer)) {
                let backed = backed_by(flow.totals.units, legs.clone());
                own.extend(legs.iter().zip(backed).map(|(leg, backed)| Payout {
                    units: Units(leg.units.0 - backed.units.0),
                    ..*leg
                }));
            }
            Ok(())
        })?;
        Ok(own)
    }

    /// What the payee of `paid` forwarded for `payer`, by recipient. The index has no look-up by
    /// payer, so this reads the payee's payouts or the payer's blocks, whichever is cheaper.
    fn passed_on_for(
        &mut self,
        payer: AddressId,
        paid: Flow,
        stream: &FlowStream,
    ) -> Result<Vec<Payout>, Stop> {
        let unknown = Payee::Busy { asked: 0, tried: 0 };
        let mut payee = self.payees.remove(&paid.peer).unwrap_or(unknown);
        if let Payee::Busy { asked, tried } = &mut payee {
            *asked += paid.totals.count * STEPS_A_BLOCK;
            if *asked >= *tried * 2 {
                *tried = *asked;
                // The relevant legs are all in blocks where the payer sent a transfer, so the
                // answer need not depend on the router's history being complete.
                let (index, most) = (self.graph.index, *tried);
                payee = index
                    .without_relying(|| self.read_whole(paid.peer, most))?
                    .unwrap_or(payee);
            }
        }
        let legs = match &payee {
            Payee::Read(all) => {
                let from = all.partition_point(|(origin, _)| *origin < payer);
                let own = all[from..]
                    .iter()
                    .take_while(|(origin, _)| *origin == payer);
                own.map(|(_, leg)| *leg).collect()
            }
            Payee::Busy { .. } => self.read_blocks(payer, paid, stream)?,
        };
        self.payees.insert(paid.peer, payee);
        Ok(by_recipient(legs))
    }

    fn read_whole(&mut self, router: AddressId, mut most: u64) -> Result<Option<Payee>, Stop> {
        let mut legs = Vec::new();
        let is_whole = self.graph.skim(router, Direction::Sent, |flow| {
            if let Kind::Forwarded { origin } = flow.kind {
                legs.push((origin, Payout::new(flow.peer, flow.totals, Some(router))));
            }
            most -= 1;
            most > 0 && self.legs_held + legs.len() <= MOST_PAIRS
        })?;
        if !is_whole {
            return Ok(None);
        }
        self.legs_held += legs.len();
        self.graph.hold(self.legs_held)?;
        legs.sort_unstable_by_key(|(origin, _)| *origin);
        Ok(Some(Payee::Read(legs)))
    }

    fn read_blocks(
        &self,
        payer: AddressId,
        paid: Flow,
        stream: &FlowStream,
    ) -> Result<Vec<Payout>, Stop> {
        self.graph.steps.afford(paid.totals.count * STEPS_A_BLOCK)?;
        let (router, mut blocks, mut legs) = (paid.peer, Vec::new(), Vec::new());
        stream.each_event(|event| blocks.push(event.position.block()))?;
        blocks.sort_unstable();
        blocks.dedup();
        for block in blocks {
            let found = self.graph.first_legs_in(block, payer, router)?;
            legs.extend(found.into_iter().map(|leg| Payout {
                to: leg.to,
                units: leg.units,
                last: leg.position,
                router: Some(router),
            }));
            self.graph.hold(legs.len())?;
        }
        Ok(legs)
    }
}

/// Credits what a later router on a route forwarded to the original payer, not to that router.
fn along_long_routes(wallet: AddressId, payouts: Vec<Payout>, legs: &[Relayed]) -> Vec<Payout> {
    if legs.is_empty() {
        return payouts;
    }
    let mut payouts = BTreeMap::from_iter(payouts.into_iter().map(|payout| (payout.to, payout)));
    for leg in legs {
        let is_payer = leg.origin == wallet;
        let Some(earlier) = payouts.get_mut(if is_payer { &leg.from } else { &leg.to }) else {
            continue;
        };
        let units = leg.units.min(earlier.units);
        earlier.units.0 -= units.0;
        if is_payer && units > Units(0) {
            let moved = Payout {
                to: leg.to,
                units,
                last: leg.position,
                router: Some(leg.from),
            };
            let known = payouts.entry(leg.to).and_modify(|known| known.add(moved));
            known.or_insert(moved);
        }
    }
    payouts.into_values().collect()
}

fn sum(payouts: &[Payout]) -> Units {
    payouts.iter().map(|payout| payout.units).sum()
}

/// Scales the legs down, if together they are more than their payer gave the router.
fn backed_by(given: Units, mut legs: Vec<Payout>) -> Vec<Payout> {
    let passed_on = sum(&legs);
    for leg in &mut legs {
        leg.units = prorate(leg.units, given, passed_on);
    }
    legs
}

fn by_recipient(mut payouts: Vec<Payout>) -> Vec<Payout> {
    payouts.sort_unstable_by_key(|payout| (payout.to, payout.last));
    payouts.dedup_by(|later, kept| {
        if later.to == kept.to {
            kept.add(*later);
        }
        later.to == kept.to
    });
    payouts
}
