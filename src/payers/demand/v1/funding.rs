//! Looks up funders and hubs in the store for `demand/1`, and caches the results.

use std::ops::ControlFlow;

use alloy::primitives::Address;
use foldhash::{HashMap, HashSet};

use super::rules::{self, Funding};
use crate::chain::BlockRange;
use crate::payers::Context;
use crate::payers::demand::budget::{Steps, Stop};
use crate::payers::demand::rules::Link;
use crate::store::transfer::{Position, PositionRange};
use crate::store::{AddressId, Direction, Event, Totals};

/// After this many look-ups, a wallet's funder over time is precomputed. Otherwise the cost would
/// grow as trails × inflows.
const ASKS_BEFORE_TIMELINE: u32 = 8;
const MOST_TIMELINE_EVENTS: u64 = 500_000;
/// A look-up that ends inside a busy pair's transfers reads at most about this many of them.
const MOST_EVENTS_A_CUT: u64 = 200_000;
const EVENTS_A_STEP: u64 = 16;

pub struct Funders<'a> {
    context: &'a Context<'a>,
    history: BlockRange,
    subjects: &'a [AddressId],
    buyers: &'a [(AddressId, Totals)],
    hubs: HashMap<AddressId, bool>,
    /// How many times each funder's own funder has been looked up.
    asks: HashMap<AddressId, u32>,
    /// Each wallet's largest funder after each transfer that changed it, in chain order.
    timelines: HashMap<AddressId, Vec<Link>>,
    timeline_events: u64,
    steps: Steps,
}

impl<'a> Funders<'a> {
    pub fn new(
        context: &'a Context<'a>,
        history: BlockRange,
        subjects: &'a [AddressId],
        buyers: &'a [(AddressId, Totals)],
    ) -> Result<Self, Stop> {
        let mint = context.index.wallet_of(Address::ZERO)?;
        let subjects_are_none = subjects.iter().map(|&subject| (subject, false));
        Ok(Self {
            context,
            history,
            subjects,
            buyers,
            hubs: subjects_are_none
                .chain(mint.map(|mint| (mint, true)))
                .collect(),
            asks: HashMap::default(),
            timelines: HashMap::default(),
            timeline_events: 0,
            steps: Steps::default(),
        })
    }

    fn read_funder(&mut self, wallet: AddressId, point: Position) -> Result<Option<Link>, Stop> {
        let before = PositionRange {
            end: point,
            ..self.history.into()
        };
        let mut flows = self
            .context
            .index
            .raw_flows(&[wallet], Direction::Received, before)?;
        let mut leader: Option<(AddressId, Totals)> = None;
        let mut sender = (wallet, Totals::default());
        while let Some(flow) = flows.advance()? {
            if !flow.kind.is_real() || flow.peer == wallet {
                continue;
            }
            self.steps
                .spend(1 + flow.totals.count.min(MOST_EVENTS_A_CUT) / EVENTS_A_STEP)?;
            if flow.peer != sender.0 {
                sender = (flow.peer, Totals::default());
            }
            sender.1.add(flow.totals);
            if leader.is_none_or(|(_, best)| rules::outfunds(&sender.1, &best)) {
                leader = Some(sender);
            }
        }
        Ok(leader.map(link))
    }

    /// `None` if the wallet's inflows would exceed the memory limit.
    fn read_timeline(&mut self, wallet: AddressId) -> Result<Option<Vec<Link>>, Stop> {
        let mut inflows: Vec<(AddressId, Event)> = Vec::new();
        let mut flows =
            self.context
                .index
                .raw_flows(&[wallet], Direction::Received, self.history.into())?;
        while let Some(flow) = flows.advance()? {
            if !flow.kind.is_real() || flow.peer == wallet {
                continue;
            }
            let held = self.timeline_events + inflows.len() as u64 + flow.totals.count;
            if held > MOST_TIMELINE_EVENTS {
                return Ok(None);
            }
            self.context.index.permit_rows(held as usize)?;
            self.steps.spend(flow.totals.count)?;
            flows.each_event(|event| inflows.push((flow.peer, event)))?;
        }
        inflows.sort_unstable_by_key(|(_, event)| event.position);
        let mut sent = HashMap::<AddressId, Totals>::default();
        let mut best = Totals::default();
        let mut timeline = Vec::new();
        for (sender, event) in inflows {
            let totals = sent.entry(sender).or_default();
            totals.add(event.into());
            if rules::outfunds(totals, &best) {
                best = *totals;
                timeline.push(link((sender, best)));
            }
        }
        self.timeline_events += timeline.len() as u64;
        Ok(Some(timeline))
    }

    /// Stops once `wallet` has so many payees that it is a hub even if every buyer is among them.
    fn read_is_hub(&mut self, wallet: AddressId) -> Result<bool, Stop> {
        let is_buyer = |payee| {
            self.buyers
                .binary_search_by_key(&payee, |buyer| buyer.0)
                .is_ok()
        };
        let (mut payees, mut buyers) = (HashSet::default(), 0);
        self.context
            .index
            .each_raw_recipient(wallet, self.history.into(), |payee, kind| {
                if kind.is_real() && payees.insert(payee) {
                    buyers += usize::from(is_buyer(payee));
                }
                match rules::is_hub(payees.len(), self.buyers.len()) {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                }
            })?;
        self.steps.spend(payees.len() as u64)?;
        Ok(rules::is_hub(payees.len(), buyers))
    }
}

fn link((funder, totals): (AddressId, Totals)) -> Link {
    Link {
        funder,
        units: totals.units,
        last: totals.last,
        router: None,
    }
}

impl Funding for Funders<'_> {
    type Error = Stop;

    fn is_subject(&self, wallet: AddressId) -> bool {
        self.subjects.contains(&wallet)
    }

    fn funder(&mut self, wallet: AddressId, point: Position) -> Result<Option<Link>, Stop> {
        if point.block() < self.history.from {
            return Ok(None);
        }
        if self.hubs.contains_key(&wallet) {
            let asks = self.asks.entry(wallet).or_default();
            *asks += 1;
            if *asks == ASKS_BEFORE_TIMELINE {
                let timeline = self.read_timeline(wallet)?;
                self.timelines
                    .extend(timeline.map(|timeline| (wallet, timeline)));
            }
        }
        match self.timelines.get(&wallet) {
            Some(timeline) => {
                let before = &timeline[..timeline.partition_point(|link| link.last < point)];
                Ok(before.last().copied())
            }
            None => self.read_funder(wallet, point),
        }
    }

    fn is_hub(&mut self, wallet: AddressId) -> Result<bool, Stop> {
        if let Some(&known) = self.hubs.get(&wallet) {
            return Ok(known);
        }
        let is_hub = self.read_is_hub(wallet)?;
        self.hubs.insert(wallet, is_hub);
        Ok(is_hub)
    }
}
