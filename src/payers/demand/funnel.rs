//! Sorts what reached the subjects into payments, by buyer, and other inflows.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::budget::{MOST_BUYERS, Stop};
use super::{Rules, rules};
use crate::store::transfer::{Position, PositionRange};
use crate::store::{
    AddressId, Event, Flow, FlowStream, Kind, Scheme, Snapshot, StoreError, Totals,
};

/// Bounds memory: a routed flow with more transfers is processed in several passes.
const MOST_EVENTS_HELD: u64 = 400_000;

#[derive(Default)]
pub struct Funnel {
    pub payments: Totals,
    /// The payments under each scheme except EIP-3009, whose total is the remainder.
    pub by_scheme: BTreeMap<Scheme, Totals>,
    pub other_inflows: Totals,
    /// Each buyer and what it paid, sorted by wallet id.
    pub buyers: Vec<(AddressId, Totals)>,
}

/// Incoming transfers from one sender that are not x402 payments.
pub enum Other<'a> {
    /// Every transfer in the stream's current flow.
    Flow(&'a FlowStream<'a>, Flow),
    One(AddressId, Event),
}

pub fn read(
    index: &Snapshot,
    subjects: &[AddressId],
    window: PositionRange,
    rules: Rules,
    mut on_other: impl FnMut(Other) -> Result<(), Stop>,
) -> Result<Funnel, Stop> {
    let mut funnel = Funnel::default();
    let inflows = || rules.inflows(index, subjects, window, subjects);
    let first_legs = match subjects.len() > 1 {
        true => first_legs_of_long_routes(inflows()?, subjects)?,
        false => HashMap::default(),
    };
    let mut flows = inflows()?;
    while let Some(flow) = flows.advance()? {
        index.permit_rows(funnel.buyers.len())?;
        match rules::buyer(flow.kind, flow.peer, subjects) {
            Some(buyer) if flow.kind == Kind::Authorized || subjects.len() == 1 => {
                funnel.add_payments(buyer, flow.totals)?;
                funnel.add_schemes(flows.added());
            }
            Some(origin) => {
                let is_first = |leg: &Event| first_legs.get(&leg.backing()) == Some(&leg.position);
                funnel.add_schemes(flows.added().filter(|(leg, _)| is_first(leg)));
                index.permit_rows(flow.totals.count as usize)?;
                let parts = flow.totals.count.div_ceil(MOST_EVENTS_HELD);
                for part in 0..parts {
                    let is_in_part = |event: &Event| event.position.block() % parts == part;
                    let (routed, rest) = first_on_each_backing(&flows, &first_legs, is_in_part)?;
                    funnel.add_payments(origin, routed)?;
                    for event in rest {
                        funnel.other_inflows.add(event.into());
                        on_other(Other::One(flow.peer, event))?;
                    }
                }
            }
            None => {
                funnel.other_inflows.add(flow.totals);
                on_other(Other::Flow(&flows, flow))?;
            }
        }
    }
    funnel.merge_buyers()?;
    Ok(funnel)
}

/// Splits a routed flow into payments and other inflows. Only the first leg of each authorized
/// transfer is a payment, so a router that splits one between two subjects is counted once.
fn first_on_each_backing(
    flows: &FlowStream,
    across_routers: &HashMap<Position, Position>,
    counts: impl Fn(&Event) -> bool,
) -> Result<(Totals, Vec<Event>), StoreError> {
    let mut firsts = HashMap::<Position, Position>::default();
    flows.each_event(|event| {
        if counts(&event) {
            let earliest = across_routers
                .get(&event.backing())
                .unwrap_or(&event.position);
            let first = firsts.entry(event.backing()).or_insert(*earliest);
            *first = event.position.min(*first);
        }
    })?;
    let (mut routed, mut rest) = (Totals::default(), Vec::new());
    flows.each_event(|event| match firsts.get(&event.backing()) {
        Some(first) if *first == event.position => routed.add(event.into()),
        Some(_) => rest.push(event),
        None => {}
    })?;
    Ok((routed, rest))
}

/// Maps the authorized transfer behind each multi-router route to its first leg to any subject.
/// Such a route may reach two subjects through different routers, and must count once.
fn first_legs_of_long_routes(
    mut flows: FlowStream,
    subjects: &[AddressId],
) -> Result<HashMap<Position, Position>, StoreError> {
    let mut firsts = HashMap::from_iter(flows.added_backings().map(|at| (at, None::<Position>)));
    while !firsts.is_empty()
        && let Some(flow) = flows.advance()?
    {
        if flow.kind != Kind::Authorized && rules::buyer(flow.kind, flow.peer, subjects).is_some() {
            flows.each_event(|leg| {
                if let Some(first) = firsts.get_mut(&leg.backing()) {
                    *first = Some(leg.position.min(first.unwrap_or(leg.position)));
                }
            })?;
        }
    }
    let found = firsts.into_iter();
    Ok(found.filter_map(|(at, first)| Some((at, first?))).collect())
}

impl Funnel {
    fn add_schemes(&mut self, payments: impl Iterator<Item = (Event, Scheme)>) {
        for (payment, scheme) in payments {
            if scheme != Scheme::Exact {
                self.by_scheme
                    .entry(scheme)
                    .or_default()
                    .add(payment.into());
            }
        }
    }

    fn add_payments(&mut self, buyer: AddressId, paid: Totals) -> Result<(), Stop> {
        if paid.count == 0 {
            return Ok(());
        }
        self.payments.add(paid);
        self.buyers.push((buyer, paid));
        if self.buyers.len() > MOST_BUYERS + MOST_BUYERS / 25 {
            self.merge_buyers()?;
        }
        Ok(())
    }

    /// Merges duplicates: a buyer has one entry for each router that it paid through.
    fn merge_buyers(&mut self) -> Result<(), Stop> {
        self.buyers.sort_unstable_by_key(|(buyer, _)| *buyer);
        self.buyers.dedup_by(|(later, paid), (earlier, sum)| {
            if later == earlier {
                sum.add(*paid);
            }
            later == earlier
        });
        match self.buyers.len() > MOST_BUYERS {
            true => Err(Stop::TooManyBuyers),
            false => Ok(()),
        }
    }
}
