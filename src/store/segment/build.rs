//! Encodes a segment into rows. It needs no database, and so can run beside the thread that writes.

use super::overflow::Overflow;
use super::{LONG_LABEL, Label, MANY, Row, members};
use crate::store::flow::classify;
use crate::store::packing::Pack;
use crate::store::transfer::Transfer;
use crate::store::{AddressId, Direction, Event, Result, Totals};

/// A row of this size fills one SQLite page.
const ROW_BYTES: usize = 4030;
/// How much of a list stays inline in its page: enough for most checks of how many peers it has.
const INLINE_LIST_BYTES: usize = 400;
const INLINE_EVENT_BYTES: usize = 200;

/// Takes events sorted by direction, wallet, peer, label and position. The caller closes each
/// group, list and page as it ends.
#[derive(Default)]
pub struct Builder {
    /// Finished rows. A merge drains them as it goes, so memory does not grow with the segment.
    pub finished: Vec<Row>,
    /// Block numbers are stored as distances from this.
    base: u64,
    overflow: Overflow,
    members: [Vec<AddressId>; 2],
    page: Vec<u8>,
    page_wallet: AddressId,
    list: ListDraft,
    totals: Totals,
    events: Vec<u8>,
    scratch: Vec<u8>,
}

#[derive(Default)]
struct ListDraft {
    peer: AddressId,
    inline: Vec<u8>,
    /// The groups that did not fit inline and are not in an overflow row yet.
    rest: Vec<u8>,
    rows: Vec<u32>,
}

impl Builder {
    pub fn new(base: u64) -> Self {
        Self {
            base,
            ..Self::default()
        }
    }

    #[inline]
    pub fn push(&mut self, label: Label, event: Event) {
        let previous = match self.totals.count {
            0 => self.base,
            _ => self.totals.last.block(),
        };
        self.events.put(event.position.block() - previous);
        self.events.put(event.position.log_index());
        self.events.put_units(event.units);
        if label.is_long() {
            self.events.put(event.backing_distance.into());
        }
        self.totals.add(event.into());
    }

    pub fn close_group(&mut self, peer: AddressId, label: Label) {
        let totals = std::mem::take(&mut self.totals);
        let many = totals.count > 1;
        let distance = u64::from(peer.0 - self.list.peer.0);
        self.list.peer = peer;
        let mut group = std::mem::take(&mut self.scratch);
        group.clear();
        group.put(distance << 3 | if many { MANY } else { 0 } | label.0.min(LONG_LABEL));
        if label.is_long() {
            group.put(label.0 - LONG_LABEL);
        }
        if many {
            self.pack_many(&mut group, totals);
        } else {
            group.extend_from_slice(&self.events);
        }
        self.events.clear();
        self.append_group(&group);
        self.scratch = group;
    }

    fn pack_many(&mut self, group: &mut Vec<u8>, totals: Totals) {
        group.put(totals.count);
        group.put_units(totals.units);
        group.put(totals.first.block() - self.base);
        group.put(totals.first.log_index());
        group.put(totals.last.block() - totals.first.block());
        group.put(totals.last.log_index());
        if self.events.len() <= INLINE_EVENT_BYTES {
            group.put((self.events.len() as u64) << 1);
            group.extend_from_slice(&self.events);
        } else {
            let row = self.overflow.add(self.events.clone(), &mut self.finished);
            group.put(u64::from(row) << 1 | 1);
        }
    }

    fn append_group(&mut self, group: &[u8]) {
        if self.list.inline.len() < INLINE_LIST_BYTES {
            self.list.inline.extend_from_slice(group);
            return;
        }
        if self.list.rest.len() + group.len() > ROW_BYTES {
            self.spill_list();
        }
        self.list.rest.extend_from_slice(group);
    }

    fn spill_list(&mut self) {
        let row = self
            .overflow
            .add(self.list.rest.clone(), &mut self.finished);
        self.list.rows.push(row);
        self.list.rest.clear();
    }

    /// Does nothing if the wallet got no group.
    pub fn close_list(&mut self, direction: Direction, wallet: AddressId) {
        if self.list.inline.is_empty() {
            return;
        }
        if !self.list.rest.is_empty() {
            self.spill_list();
        }
        self.scratch.clear();
        self.scratch.put(self.list.rows.len() as u64);
        for row in self.list.rows.drain(..) {
            self.scratch.put(row.into());
        }
        self.scratch.append(&mut self.list.inline);
        self.list.peer = AddressId::default();

        const ENTRY_HEAD_BYTES: usize = 8;
        if self.page.len() + self.scratch.len() + ENTRY_HEAD_BYTES > ROW_BYTES {
            self.close_page(direction);
        }
        if self.page.is_empty() {
            self.page.put(self.base);
        }
        self.page.put((wallet.0 - self.page_wallet.0).into());
        self.page.put(self.scratch.len() as u64);
        self.page.extend_from_slice(&self.scratch);
        self.page_wallet = wallet;
        self.members[direction as usize].push(wallet);
    }

    /// A page's number is its last wallet, so one seek finds any wallet's page.
    pub fn close_page(&mut self, direction: Direction) {
        if !self.page.is_empty() {
            let last = std::mem::take(&mut self.page_wallet);
            self.finished.push(Row {
                part: direction.into(),
                number: last.0,
                bytes: self.page.clone(),
            });
            self.page.clear();
        }
    }

    /// The rows that have not been taken yet.
    pub fn finish(mut self) -> Result<Vec<Row>> {
        self.finished.extend(self.overflow.finish());
        for (direction, wallets) in Direction::BOTH.into_iter().zip(self.members) {
            self.finished.push(members::encode(direction, wallets)?);
        }
        Ok(self.finished)
    }
}

/// Encodes a segment of ascending transfers, none before block `base`.
pub fn encode_transfers(base: u64, transfers: &[Transfer<AddressId>]) -> Result<Vec<Row>> {
    let labelled = classify(transfers).into_iter();
    let events = Vec::from_iter(labelled.map(|(kind, event)| (kind.into(), event)));
    let ends = transfers
        .iter()
        .map(|transfer| (transfer.from, transfer.to));
    encode(base, ends, &events)
}

/// Encodes a segment of events, none before block `base`. `ends` has each one's sender and recipient.
pub fn encode(
    base: u64,
    ends: impl Iterator<Item = (AddressId, AddressId)> + Clone,
    events: &[(Label, Event)],
) -> Result<Vec<Row>> {
    let mut builder = Builder::new(base);
    for direction in Direction::BOTH {
        let wallet_first = |(from, to)| match direction {
            Direction::Sent => (from, to),
            Direction::Received => (to, from),
        };
        // One integer for both ends sorts several times faster than a tuple.
        let pair =
            |(wallet, peer): (AddressId, AddressId)| u64::from(wallet.0) << 32 | u64::from(peer.0);
        let mut order: Vec<(u64, usize)> =
            ends.clone().map(wallet_first).map(pair).zip(0..).collect();
        order.sort_unstable_by_key(|&(pair, _)| pair);
        // A separate loop lets the CPU overlap the memory latency of these scattered reads.
        let with_event = |(pair, index): (u64, usize)| (pair, events[index].0, events[index].1);
        let mut sorted = Vec::from_iter(order.into_iter().map(with_event));
        for list in sorted.chunk_by_mut(|a, b| a.0 >> 32 == b.0 >> 32) {
            for same_peer in list.chunk_by_mut(|a, b| a.0 == b.0) {
                same_peer.sort_unstable_by_key(|&(_, label, event)| (label, event.position));
                for group in same_peer.chunk_by(|a, b| a.1 == b.1) {
                    let (pair, label, _) = group[0];
                    for &(.., event) in group {
                        builder.push(label, event);
                    }
                    builder.close_group(AddressId(pair as u32), label);
                }
            }
            builder.close_list(direction, AddressId((list[0].0 >> 32) as u32));
        }
        builder.close_page(direction);
    }
    builder.finish()
}
