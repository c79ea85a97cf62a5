//! Writes a segment as a stream, so that memory does not follow its size.

use rusqlite::Connection;

use super::{LONG_LABEL, Label, MANY, Part, SegmentId, members};
use crate::store::flow::classify;
use crate::store::packing::Pack;
use crate::store::transfer::Transfer;
use crate::store::{AddressId, Direction, Event, Result, Totals};

/// A row of this size fills one SQLite page.
const ROW_BYTES: usize = 4030;
/// How much of a list stays in its page: enough for most questions about breadth.
const INLINE_LIST_BYTES: usize = 400;
const INLINE_EVENT_BYTES: usize = 200;

/// Takes events sorted by direction, wallet, peer, label and position, each level closed in turn.
pub struct Builder<'a> {
    db: &'a Connection,
    id: SegmentId,
    /// Block numbers are stored as distances from this.
    base: u64,
    overflow_rows: u32,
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

impl<'a> Builder<'a> {
    pub fn new(db: &'a Connection, base: u64) -> Result<Self> {
        db.execute("INSERT INTO segments DEFAULT VALUES", [])?;
        Ok(Self {
            db,
            id: SegmentId(db.last_insert_rowid().cast_unsigned()),
            base,
            overflow_rows: 0,
            members: Default::default(),
            page: Vec::new(),
            page_wallet: AddressId::default(),
            list: ListDraft::default(),
            totals: Totals::default(),
            events: Vec::new(),
            scratch: Vec::new(),
        })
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

    pub fn close_group(&mut self, peer: AddressId, label: Label) -> Result<()> {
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
            self.pack_many(&mut group, totals)?;
        } else {
            group.extend_from_slice(&self.events);
        }
        self.events.clear();
        self.append_group(&group)?;
        self.scratch = group;
        Ok(())
    }

    fn pack_many(&mut self, group: &mut Vec<u8>, totals: Totals) -> Result<()> {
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
            let row = self.next_overflow_row();
            self.id.write(self.db, Part::Overflow, row, &self.events)?;
            group.put(u64::from(row) << 1 | 1);
        }
        Ok(())
    }

    fn append_group(&mut self, group: &[u8]) -> Result<()> {
        if self.list.inline.len() < INLINE_LIST_BYTES {
            self.list.inline.extend_from_slice(group);
            return Ok(());
        }
        if self.list.rest.len() + group.len() > ROW_BYTES {
            self.spill_list()?;
        }
        self.list.rest.extend_from_slice(group);
        Ok(())
    }

    fn spill_list(&mut self) -> Result<()> {
        let row = self.next_overflow_row();
        self.id
            .write(self.db, Part::Overflow, row, &self.list.rest)?;
        self.list.rows.push(row);
        self.list.rest.clear();
        Ok(())
    }

    fn next_overflow_row(&mut self) -> u32 {
        self.overflow_rows += 1;
        self.overflow_rows
    }

    /// Does nothing if the wallet got no group.
    pub fn close_list(&mut self, direction: Direction, wallet: AddressId) -> Result<()> {
        if self.list.inline.is_empty() {
            return Ok(());
        }
        if !self.list.rest.is_empty() {
            self.spill_list()?;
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
            self.close_page(direction)?;
        }
        if self.page.is_empty() {
            self.page.put(self.base);
        }
        self.page.put((wallet.0 - self.page_wallet.0).into());
        self.page.put(self.scratch.len() as u64);
        self.page.extend_from_slice(&self.scratch);
        self.page_wallet = wallet;
        self.members[direction as usize].push(wallet);
        Ok(())
    }

    /// A page's number is its last wallet, so one seek finds any wallet's page.
    pub fn close_page(&mut self, direction: Direction) -> Result<()> {
        if !self.page.is_empty() {
            let last = std::mem::take(&mut self.page_wallet);
            self.id
                .write(self.db, direction.into(), last.0, &self.page)?;
            self.page.clear();
        }
        Ok(())
    }

    pub fn finish(self) -> Result<SegmentId> {
        members::write(self.db, self.id, self.members)?;
        Ok(self.id)
    }
}

/// Makes a segment of ascending transfers, none before block `base`.
pub fn write_transfers(
    db: &Connection,
    base: u64,
    transfers: &[Transfer<AddressId>],
) -> Result<SegmentId> {
    let labelled = classify(transfers).into_iter();
    let events = Vec::from_iter(labelled.map(|(kind, event)| (kind.into(), event)));
    let ends = transfers
        .iter()
        .map(|transfer| (transfer.from, transfer.to));
    write(db, base, ends, &events)
}

/// Makes a segment of events, none before block `base`. `ends` has each one's sender and recipient.
pub fn write(
    db: &Connection,
    base: u64,
    ends: impl Iterator<Item = (AddressId, AddressId)> + Clone,
    events: &[(Label, Event)],
) -> Result<SegmentId> {
    let mut builder = Builder::new(db, base)?;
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
        // In a loop of their own, the scattered reads wait for memory together.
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
                    builder.close_group(AddressId(pair as u32), label)?;
                }
            }
            builder.close_list(direction, AddressId((list[0].0 >> 32) as u32))?;
        }
        builder.close_page(direction)?;
    }
    builder.finish()
}
