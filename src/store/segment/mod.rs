//! A segment: the transfers of adjacent blocks, sorted by wallet, once for each direction.
//!
//! A *page* holds the *lists* of wallets with adjacent ids. A list holds one *group* for each
//! peer and label: its totals, then its events. Long lists and long runs of events go on in
//! overflow rows, which are read only when a question needs them.

mod build;
mod list;
mod members;
mod overflow;
mod page;

use std::rc::Rc;

use rusqlite::Connection;

pub use build::{Builder, encode, encode_transfers};
pub use list::List;
pub use members::{member_bytes, read_members};
pub use page::Pages;

use super::{AddressId, Direction, Flow, Kind, Result, StoreError, Totals, checksum};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SegmentId(pub u64);

/// A row of the `pages` table that is yet to be stored.
pub struct Row {
    part: Part,
    number: u32,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Part {
    Sent,
    Received,
    Overflow,
    /// The senders, then the recipients, each as a Roaring bitmap.
    Members,
}

impl From<Direction> for Part {
    fn from(direction: Direction) -> Self {
        match direction {
            Direction::Sent => Self::Sent,
            Direction::Received => Self::Received,
        }
    }
}

/// A group starts with `peer id delta << 3 | MANY | min(label, LONG_LABEL)`. For a label of
/// `LONG_LABEL` or more, the excess follows, and each event also stores its `backing_distance`.
const MANY: u64 = 4;
const LONG_LABEL: u64 = 3;

/// What tells one peer's groups apart: a transfer's [`Kind`], or a heading among sales.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(pub u64);

#[derive(Clone, Copy, Default)]
pub struct Group {
    pub peer: AddressId,
    pub label: Label,
    pub totals: Totals,
}

impl Label {
    fn is_long(self) -> bool {
        self.0 >= LONG_LABEL
    }
}

impl From<Kind> for Label {
    #[inline]
    fn from(kind: Kind) -> Self {
        Self(match kind {
            Kind::Dust => 0,
            Kind::Plain => 1,
            Kind::Authorized => 2,
            Kind::Forwarded { origin } => LONG_LABEL + u64::from(origin.0),
        })
    }
}

impl From<Label> for Kind {
    #[inline]
    fn from(label: Label) -> Self {
        match label.0 {
            0 => Self::Dust,
            1 => Self::Plain,
            2 => Self::Authorized,
            long => Self::Forwarded {
                origin: AddressId((long - LONG_LABEL) as u32),
            },
        }
    }
}

impl From<Group> for Flow {
    #[inline]
    fn from(group: Group) -> Self {
        Self {
            peer: group.peer,
            kind: group.label.into(),
            totals: group.totals,
        }
    }
}

impl SegmentId {
    fn key(self, part: Part, number: u32) -> u64 {
        self.0 << 34 | (part as u64) << 32 | u64::from(number)
    }

    pub fn of_key(key: u64) -> Self {
        Self(key >> 34)
    }

    pub fn is_key_of_bitmap(key: u64) -> bool {
        key >> 32 & 3 == Part::Members as u64
    }

    /// A new segment, with no rows yet.
    pub fn create(db: &Connection) -> Result<Self> {
        db.execute("INSERT INTO segments DEFAULT VALUES", [])?;
        Ok(Self(db.last_insert_rowid().cast_unsigned()))
    }

    pub fn store(self, db: &Connection, mut rows: Vec<Row>) -> Result<()> {
        // SQLite appends a row much faster than it inserts one between others.
        rows.sort_unstable_by_key(|row| self.key(row.part, row.number));
        let mut insert = db.prepare_cached("INSERT INTO pages VALUES (?, ?, ?)")?;
        for row in rows {
            let key = self.key(row.part, row.number);
            insert.execute((key, &row.bytes, checksum::of(&row.bytes)))?;
            if let Part::Members = row.part {
                let sql = "UPDATE segments SET member_bytes = member_bytes + ? WHERE id = ?";
                db.prepare_cached(sql)?.execute((row.bytes.len(), self.0))?;
            }
        }
        Ok(())
    }

    /// The first row of `part` whose number is `number` or more.
    fn read_from(
        self,
        db: &Connection,
        part: Part,
        number: u32,
    ) -> Result<Option<(u32, Rc<[u8]>)>> {
        let sql = "SELECT key, packed, checksum FROM pages WHERE key BETWEEN ? AND ? ORDER BY key LIMIT 1";
        let mut select = db.prepare_cached(sql)?;
        let mut rows = select.query((self.key(part, number), self.key(part, u32::MAX)))?;
        let Some(row) = rows.next()? else {
            return Ok(None);
        };
        let packed = checksum::checked(row, 1, matches!(part, Part::Members))?;
        Ok(Some((row.get::<_, u64>(0)? as u32, packed.into())))
    }

    fn read(self, db: &Connection, part: Part, number: u32) -> Result<Rc<[u8]>> {
        match self.read_from(db, part, number)? {
            Some((found, packed)) if found == number => Ok(packed),
            _ => Err(StoreError::Damaged),
        }
    }

    pub fn delete(self, db: &Connection) -> Result<()> {
        let keys = (self.key(Part::Sent, 0), self.key(Part::Members, u32::MAX));
        db.execute("DELETE FROM pages WHERE key BETWEEN ? AND ?", keys)?;
        db.execute("DELETE FROM segments WHERE id = ?", [self.0])?;
        Ok(())
    }
}
