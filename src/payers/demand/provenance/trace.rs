//! Follows the subjects' money forward. A wallet passes on the share that this money is of its
//! turnover, so an exchange dilutes it to nothing and a relay does not.

use foldhash::HashMap;

use super::circle::Circle;
use super::graph::Graph;
use super::memo::Turnover;
use super::payouts::{Payout, Payouts};
use super::rules::{ROUNDS, Share, Traced, WHOLE};
use crate::chain::Units;
use crate::payers::demand::budget::Stop;
use crate::payers::demand::rules::Link;
use crate::store::transfer::Position;
use crate::store::{AddressId, Direction};

/// Processing a payout in memory is far cheaper than reading one, so several cost one step.
const PAYOUTS_A_STEP: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Reached {
    /// The subjects' money that came here.
    pub all: Traced,
    /// The part of `all` that had not already passed through a buyer.
    pub fresh: Traced,
    /// The last transfer that brought any of the subjects' money.
    pub last: Position,
    /// A lower bound on the wallet's turnover. The trace stops here until `all` is 5% of it.
    diluted_by: Units,
}

/// A wallet that passes the subjects' money on.
struct Relay {
    turnover: Units,
    /// The round in which the wallet became a relay, or 0 for a subject.
    since: u8,
    share: Share,
    fresh_share: Share,
    payouts: Vec<Payout>,
}

#[derive(Default)]
pub struct Trace {
    reached: HashMap<AddressId, Reached>,
    relays: HashMap<AddressId, Relay>,
}

struct Tracer<'a> {
    graph: &'a Graph<'a>,
    payouts: Payouts<'a>,
    pairs: usize,
    trace: Trace,
}

impl Trace {
    pub fn run(graph: &Graph, is_buyer: impl Fn(AddressId) -> bool) -> Result<Self, Stop> {
        let mut tracer = Tracer {
            graph,
            payouts: Payouts::new(graph),
            pairs: 0,
            trace: Self::default(),
        };
        let mut rises = Vec::new();
        for &subject in graph.subjects() {
            tracer.add_relay(subject, Units(0), 0)?;
            rises.push((subject, WHOLE, WHOLE));
        }
        for round in 1..=ROUNDS {
            let changed = tracer.pass_on(rises.drain(..))?;
            // What the last round brings is not passed on, so those wallets need not be read.
            for wallet in changed.into_iter().filter(|_| round < ROUNDS) {
                if let Some((share, fresh)) = tracer.shares(wallet, round)? {
                    rises.push((wallet, share, if is_buyer(wallet) { 0 } else { fresh }));
                }
            }
        }
        Ok(tracer.trace)
    }

    pub fn reached(&self, wallet: AddressId) -> Option<Reached> {
        self.reached.get(&wallet).copied()
    }

    /// All that the subjects sent to other wallets.
    pub fn sent_by_subjects(&self) -> Units {
        let subjects = self.relays.values().filter(|relay| relay.since == 0);
        let payouts = subjects.flat_map(|subject| &subject.payouts);
        payouts.map(|payout| payout.units).sum()
    }

    /// Frees what [`Self::into_paths`] does not need.
    pub fn without_amounts(self) -> Self {
        Self {
            reached: HashMap::default(),
            ..self
        }
    }

    pub fn into_paths(self, circle: Option<Circle>) -> Paths {
        let mut paths = Paths {
            circle,
            ..Paths::default()
        };
        for (&funder, relay) in &self.relays {
            for payout in &relay.payouts {
                let source = Source {
                    carried: Traced::of(payout.units, relay.share),
                    link: payout.link(funder),
                };
                source.offer(&mut paths.largest, payout.to);
                let onward = self.relays.get(&payout.to);
                if onward.is_some_and(|onward| relay.since < onward.since) {
                    source.offer(&mut paths.nearer, payout.to);
                }
            }
        }
        paths
    }
}

impl Tracer<'_> {
    /// Applies the relays' new shares. Returns the wallets that received more, sorted by id.
    fn pass_on(
        &mut self,
        rises: impl Iterator<Item = (AddressId, Share, Share)>,
    ) -> Result<Vec<AddressId>, Stop> {
        let mut changed = Vec::new();
        for (wallet, share, fresh_share) in rises {
            let Some(relay) = self.trace.relays.get_mut(&wallet) else {
                continue;
            };
            let (more, more_fresh) = (share - relay.share, fresh_share - relay.fresh_share);
            if more == 0 && more_fresh == 0 {
                continue;
            }
            (relay.share, relay.fresh_share) = (share, fresh_share);
            let steps = relay.payouts.len().div_ceil(PAYOUTS_A_STEP);
            self.graph.steps.spend(steps as u64)?;
            for payout in &relay.payouts {
                let reached = self.trace.reached.entry(payout.to).or_default();
                reached.all.add(Traced::of(payout.units, more));
                reached.fresh.add(Traced::of(payout.units, more_fresh));
                reached.last = reached.last.max(payout.last);
                changed.push(payout.to);
            }
        }
        changed.sort_unstable();
        changed.dedup();
        Ok(changed)
    }

    /// The shares of a wallet's turnover that are `all` and `fresh`. `None` if the trace ends
    /// there.
    fn shares(&mut self, wallet: AddressId, round: u8) -> Result<Option<(Share, Share)>, Stop> {
        let reached = self.trace.reached(wallet).unwrap_or_default();
        let largest = reached.all.largest_turnover();
        let turnover = match self.trace.relays.get(&wallet) {
            Some(relay) => relay.turnover,
            None if reached.diluted_by > largest => return Ok(None),
            None => match turnover_of(self.graph, wallet, largest)? {
                Turnover::Exactly(turnover) => {
                    self.add_relay(wallet, turnover, round)?;
                    turnover
                }
                Turnover::AtLeast(turnover) => return Ok(self.stop_at(wallet, turnover)),
                Turnover::DeadEnd => return Ok(self.stop_at(wallet, Units(u128::MAX))),
            },
        };
        let (all, fresh) = (reached.all, reached.fresh);
        Ok(Some((all.share_of(turnover), fresh.share_of(turnover))))
    }

    fn stop_at(&mut self, wallet: AddressId, turnover: Units) -> Option<(Share, Share)> {
        self.trace.reached.get_mut(&wallet)?.diluted_by = turnover;
        None
    }

    fn add_relay(&mut self, wallet: AddressId, turnover: Units, since: u8) -> Result<(), Stop> {
        let payouts = self.payouts.of(wallet)?;
        self.pairs += payouts.len();
        self.graph.hold(self.pairs)?;
        let relay = Relay {
            turnover,
            since,
            share: 0,
            fresh_share: 0,
            payouts,
        };
        self.trace.relays.insert(wallet, relay);
        Ok(())
    }
}

fn turnover_of(graph: &Graph, wallet: AddressId, largest: Units) -> Result<Turnover, Stop> {
    let Some(memo) = graph.memo else {
        return read_turnover(graph, wallet, largest);
    };
    if let Some(known) = memo.turnover(wallet, largest) {
        return Ok(known);
    }
    let turnover = read_turnover(graph, wallet, largest)?;
    memo.keep_turnover(wallet, turnover);
    Ok(turnover)
}

/// The result is exact only if the turnover is at most `largest`.
fn read_turnover(graph: &Graph, wallet: AddressId, largest: Units) -> Result<Turnover, Stop> {
    if graph.is_zero_address(wallet) {
        return Ok(Turnover::DeadEnd);
    }
    // Counting past `largest` avoids a recount in each later round that traces more money here.
    let enough = largest + largest;
    let (mut sent, mut pays_others) = (Units(0), false);
    graph.skim(wallet, Direction::Sent, |flow| {
        sent += flow.totals.units;
        pays_others |= !graph.is_subject(flow.peer);
        sent <= enough
    })?;
    if sent > largest {
        return Ok(Turnover::AtLeast(sent));
    }
    if !pays_others {
        return Ok(Turnover::DeadEnd);
    }
    let received = graph.total(wallet, Direction::Received, enough)?;
    Ok(if received > largest {
        Turnover::AtLeast(received)
    } else {
        Turnover::Exactly(sent.max(received))
    })
}

#[derive(Clone, Copy)]
struct Source {
    carried: Traced,
    link: Link,
}

impl Source {
    fn offer(self, best: &mut HashMap<AddressId, Self>, to: AddressId) {
        let rank = |s: &Self| (s.carried, s.link.last, s.link.router.is_some());
        let kept = best.entry(to).or_insert(self);
        if rank(&self) > rank(kept) {
            *kept = self;
        }
    }
}

/// The way by which most of the subjects' money came to each wallet.
#[derive(Default)]
pub struct Paths {
    largest: HashMap<AddressId, Source>,
    /// For each relay, its largest source among the earlier relays. These links never form a cycle.
    nearer: HashMap<AddressId, Source>,
    /// Supplies the paths to the circle's members that the trace did not reach.
    circle: Option<Circle>,
}

impl Paths {
    /// The trail from the wallet's funder back to a subject. Empty if no own money reached the
    /// wallet.
    pub fn to(&self, wallet: AddressId) -> Vec<Link> {
        if let Some(circle) = &self.circle
            && !self.largest.contains_key(&wallet)
        {
            return circle.path_to(wallet);
        }
        let from = |first: Option<&Source>| {
            let next = |link: &Link| self.nearer.get(&link.funder).map(|source| source.link);
            Vec::from_iter(std::iter::successors(first.map(|source| source.link), next))
        };
        let path = from(self.largest.get(&wallet));
        match path.iter().any(|link| link.funder == wallet) {
            true => from(self.nearer.get(&wallet)),
            false => path,
        }
    }
}
