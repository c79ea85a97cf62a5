//! Merges lists from many segments into one stream of flows, in order of peer and kind.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rusqlite::Connection;

use super::overlay::{Added, Overlay};
use super::reliance::{Entry, Reliance};
use super::segment::{Group, Label, List};
use super::{AddressId, Event, Flow, Interrupt, Result, Scheme, Totals};
use crate::store::transfer::{Position, PositionRange};

pub struct FlowStream<'a> {
    db: &'a Connection,
    interrupt: &'a Interrupt,
    /// Each list, with the range of positions to read from it.
    lists: Vec<(List, PositionRange)>,
    waiting: BinaryHeap<Reverse<Turn>>,
    /// The lists whose groups make up the current flow, in the order that they were added.
    current: Vec<usize>,
    joined: Option<Box<Joined>>,
    /// Dependencies to record in [`Reliance`] once the stream has been read to its end.
    relied_on: Vec<(&'a Reliance, Entry)>,
}

type Key = (AddressId, Label);

/// The state of merging an [`Overlay`] into the stream.
struct Joined {
    overlay: Overlay,
    /// The lists' next key, held back while earlier flows that exist only in the overlay are read.
    held_back: Option<Option<Key>>,
    /// What the overlay adds to the current flow.
    added: Added,
}

/// Peer, label and list in one integer, which is much cheaper to compare than a tuple.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn(u128);

impl Turn {
    fn of(group: &Group, list: usize) -> Self {
        Self(u128::from(group.peer.0) << 96 | u128::from(group.label.0) << 32 | list as u128)
    }

    fn list(self) -> usize {
        self.0 as u32 as usize
    }

    fn is_with(self, other: Self) -> bool {
        self.0 >> 32 == other.0 >> 32
    }
}

impl<'a> FlowStream<'a> {
    pub(super) fn new(db: &'a Connection, interrupt: &'a Interrupt) -> Self {
        Self {
            db,
            interrupt,
            lists: Vec::new(),
            waiting: BinaryHeap::new(),
            current: Vec::new(),
            joined: None,
            relied_on: Vec::new(),
        }
    }

    pub(super) fn with(mut self, overlay: Overlay) -> Self {
        self.joined = Some(Box::new(Joined {
            overlay,
            held_back: None,
            added: Added::default(),
        }));
        self
    }

    pub(super) fn add(&mut self, list: List, stretch: PositionRange) {
        self.current.push(self.lists.len());
        self.lists.push((list, stretch));
    }

    pub(super) fn record_at_end(&mut self, reliance: &'a Reliance, entry: Entry) {
        self.relied_on.push((reliance, entry));
    }

    /// Makes a finished stream ready for other lists.
    pub(super) fn clear(&mut self) {
        self.lists.clear();
    }

    /// The next flow that has a transfer in the requested range.
    pub fn advance(&mut self) -> Result<Option<Flow>> {
        Ok(self.next_group()?.map(Flow::from))
    }

    #[inline]
    pub(super) fn next_group(&mut self) -> Result<Option<Group>> {
        while let Some((peer, label)) = self.next_joined_key()? {
            let mut totals = Totals::default();
            match &self.joined {
                Some(joined) if joined.overlay.touches(peer) => {
                    self.each_event(|event| totals.add(event.into()))?;
                }
                _ => {
                    for (list, stretch) in self.current_lists() {
                        totals.add(list.totals_in(self.db, *stretch)?);
                    }
                    if let Some(joined) = &self.joined {
                        totals.add(joined.added.totals);
                    }
                }
            }
            if totals.count > 0 {
                return Ok(Some(Group {
                    peer,
                    label,
                    totals,
                }));
            }
        }
        for (reliance, entry) in self.relied_on.drain(..) {
            reliance.record([entry]);
        }
        Ok(None)
    }

    #[inline]
    fn next_joined_key(&mut self) -> Result<Option<Key>> {
        let held_back = self.joined.as_mut().and_then(|at| at.held_back.take());
        let listed = held_back.map_or_else(|| self.next_key(), Ok)?;
        let Some(joined) = &mut self.joined else {
            return Ok(listed);
        };
        let added = &mut joined.overlay.added;
        let key = listed.iter().chain(added.keys().next()).min().copied();
        joined.added = key.and_then(|key| added.remove(&key)).unwrap_or_default();
        joined.held_back = (listed != key).then_some(listed);
        Ok(key)
    }

    /// The next peer and label, even if it has no transfer in the requested range.
    #[inline]
    pub(super) fn next_key(&mut self) -> Result<Option<(AddressId, Label)>> {
        self.interrupt.check()?;
        for index in self.current.drain(..) {
            let (list, _) = &mut self.lists[index];
            if list.advance(self.db)? {
                self.waiting.push(Reverse(Turn::of(&list.group, index)));
            }
        }
        let Some(Reverse(first)) = self.waiting.pop() else {
            return Ok(None);
        };
        self.current.push(first.list());
        while let Some(&Reverse(next)) = self.waiting.peek()
            && next.is_with(first)
        {
            self.waiting.pop();
            self.current.push(next.list());
        }
        let group = &self.lists[first.list()].0.group;
        Ok(Some((group.peer, group.label)))
    }

    /// Visits the transfers of the current flow. Those of one wallet's packed flows come oldest first.
    #[inline]
    pub fn each_event(&self, mut visit: impl FnMut(Event)) -> Result<()> {
        let overlay = self.joined.as_ref().map(|joined| &joined.overlay);
        for (list, stretch) in self.current_lists() {
            list.each_event(self.db, *stretch, |event| {
                if overlay.is_none_or(|overlay| !overlay.removes(event.position)) {
                    visit(event);
                }
            })?;
        }
        self.added().for_each(|(event, _)| visit(event));
        Ok(())
    }

    /// The transfers that the overlay adds to the current flow.
    pub fn added(&self) -> impl Iterator<Item = (Event, Scheme)> {
        self.joined.iter().flat_map(|joined| joined.added.events())
    }

    /// The positions of the payments behind the overlay's forwarded transfers not yet visited.
    pub fn added_backings(&self) -> impl Iterator<Item = Position> {
        let added = self.joined.iter().flat_map(|at| at.overlay.added.values());
        let events = added.flat_map(Added::events);
        let legs = events.filter(|(leg, _)| leg.backing_distance > 0);
        legs.map(|(leg, _)| leg.backing())
    }

    fn current_lists(&self) -> impl Iterator<Item = &(List, PositionRange)> {
        let is_held_back = self
            .joined
            .as_ref()
            .is_some_and(|at| at.held_back.is_some());
        let current = if is_held_back { &[] } else { &self.current[..] };
        current.iter().map(|&index| &self.lists[index])
    }
}
