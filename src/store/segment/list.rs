//! Walks one wallet's groups in one segment, in order of peer and label.

use std::ops::Range;
use std::rc::Rc;

use rusqlite::Connection;

use super::{Group, LONG_LABEL, Label, MANY, Part, SegmentId};
use crate::store::packing::Unpack;
use crate::store::transfer::{Position, PositionRange};
use crate::store::{Event, Result, StoreError, Totals};

pub struct List {
    segment: SegmentId,
    base: u64,
    /// The page or overflow row that is being read, and what is left of the list in it.
    bytes: Rc<[u8]>,
    unread: Range<usize>,
    /// The page, and where in it the numbers of the unread overflow rows lie.
    page: Rc<[u8]>,
    rows: Range<usize>,
    /// The current group, with its totals over the whole segment.
    pub group: Group,
    events: Events,
}

enum Events {
    Inline(Range<usize>),
    Overflow(u32),
}

impl List {
    pub(super) fn new(
        segment: SegmentId,
        base: u64,
        page: Rc<[u8]>,
        entry: Range<usize>,
    ) -> Result<Self> {
        let mut bytes = slice(&page, &entry)?;
        let row_count = bytes.number()?;
        let rows_start = entry.end - bytes.0.len();
        for _ in 0..row_count {
            bytes.number()?;
        }
        let groups_start = entry.end - bytes.0.len();
        Ok(Self {
            segment,
            base,
            bytes: page.clone(),
            unread: groups_start..entry.end,
            page,
            rows: rows_start..groups_start,
            group: Group::default(),
            events: Events::Inline(0..0),
        })
    }

    /// Moves to the next group. False at the end.
    #[inline]
    pub fn advance(&mut self, db: &Connection) -> Result<bool> {
        if self.unread.is_empty() && !self.load_next_row(db)? {
            return Ok(false);
        }
        let mut bytes = slice(&self.bytes, &self.unread)?;
        let head = bytes.number()?;
        let label = match head & LONG_LABEL {
            LONG_LABEL => Label(LONG_LABEL + bytes.number()?),
            short => Label(short),
        };
        let end = self.unread.end;
        let totals;
        if head & MANY == 0 {
            let start = end - bytes.0.len();
            totals = unpack_event(&mut bytes, self.base, label)?.into();
            self.events = Events::Inline(start..end - bytes.0.len());
        } else {
            totals = unpack_totals(&mut bytes, self.base)?;
            let place = bytes.number()?;
            let start = end - bytes.0.len();
            self.events = match place & 1 {
                0 => Events::Inline(start..start + bytes.bytes(place as usize >> 1)?.len()),
                _ => Events::Overflow((place >> 1) as u32),
            };
        }
        self.unread.start = end - bytes.0.len();
        let peer = self.group.peer.after(head >> 3);
        self.group = Group {
            peer,
            label,
            totals,
        };
        Ok(true)
    }

    fn load_next_row(&mut self, db: &Connection) -> Result<bool> {
        if self.rows.is_empty() {
            return Ok(false);
        }
        let mut numbers = slice(&self.page, &self.rows)?;
        let row = numbers.number()? as u32;
        self.rows.start = self.rows.end - numbers.0.len();
        self.bytes = self.segment.read(db, Part::Overflow, row)?;
        self.unread = 0..self.bytes.len();
        Ok(true)
    }

    /// The current group's totals in `stretch`. Events are read only if its edge cuts the group.
    #[inline]
    pub fn totals_in(&self, db: &Connection, stretch: PositionRange) -> Result<Totals> {
        let whole = self.group.totals;
        if stretch.contains(whole.first) && stretch.contains(whole.last) {
            return Ok(whole);
        }
        let mut totals = Totals::default();
        if whole.first < stretch.end && whole.last >= stretch.start {
            self.each_event(db, stretch, |event| totals.add(event.into()))?;
        }
        Ok(totals)
    }

    /// Whether the current group has any event in `stretch`.
    #[inline]
    pub fn reaches(&self, db: &Connection, stretch: PositionRange) -> Result<bool> {
        let whole = &self.group.totals;
        let an_end_does = stretch.contains(whole.first) || stretch.contains(whole.last);
        Ok(an_end_does || self.totals_in(db, stretch)?.count > 0)
    }

    #[inline]
    pub fn each_event(
        &self,
        db: &Connection,
        stretch: PositionRange,
        mut visit: impl FnMut(Event),
    ) -> Result<()> {
        let row;
        let mut bytes = match &self.events {
            Events::Inline(place) => slice(&self.bytes, place)?,
            Events::Overflow(number) => {
                row = self.segment.read(db, Part::Overflow, *number)?;
                Unpack(&row)
            }
        };
        let mut block = self.base;
        while !bytes.is_empty() {
            let event = unpack_event(&mut bytes, block, self.group.label)?;
            block = event.position.block();
            if stretch.contains(event.position) {
                visit(event);
            }
        }
        Ok(())
    }
}

#[inline]
fn slice<'a>(bytes: &'a [u8], range: &Range<usize>) -> Result<Unpack<'a>> {
    match bytes.get(range.clone()) {
        Some(part) => Ok(Unpack(part)),
        None => Err(StoreError::Damaged),
    }
}

#[inline]
fn unpack_position(bytes: &mut Unpack, previous_block: u64) -> Result<Position> {
    Ok(Position::new(
        previous_block + bytes.number()?,
        bytes.number()?,
    ))
}

#[inline]
fn unpack_event(bytes: &mut Unpack, previous_block: u64, label: Label) -> Result<Event> {
    Ok(Event {
        position: unpack_position(bytes, previous_block)?,
        units: bytes.units()?,
        backing_distance: match label.is_long() {
            true => bytes.number()? as u32,
            false => 0,
        },
    })
}

fn unpack_totals(bytes: &mut Unpack, base: u64) -> Result<Totals> {
    let count = bytes.number()?;
    let units = bytes.units()?;
    let first = unpack_position(bytes, base)?;
    let last = unpack_position(bytes, first.block())?;
    Ok(Totals {
        count,
        units,
        first,
        last,
    })
}
