//! The `spans` table: which blocks were read, and which segment holds their transfers.

use rusqlite::Connection;

use super::Result;
use super::range_table::SCHEME_RANGES;
use super::segment::SegmentId;
use crate::chain::{BlockRange, RangeSet};

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub blocks: BlockRange,
    pub segment: SegmentId,
    pub transfers: u64,
    /// It has every address's transfers, not only watched ones'.
    pub whole: bool,
}

/// What has been read.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// The blocks read for every address.
    pub whole: RangeSet,
    /// The blocks read for at least some addresses, whose timestamps are therefore known.
    pub timed: RangeSet,
    /// The timed blocks whose scheme logs were read.
    pub schemes: RangeSet,
}

impl Coverage {
    pub(super) fn read(db: &Connection, spans: &[Span]) -> Result<Self> {
        let whole = spans.iter().filter(|span| span.whole);
        Ok(Self {
            whole: whole.map(|span| span.blocks).collect(),
            timed: spans.iter().map(|span| span.blocks).collect(),
            schemes: SCHEME_RANGES.all(db)?,
        })
    }
}

pub struct SpanTable(&'static str);

pub const SPANS: SpanTable = SpanTable("spans");
/// The spans of the sales segments. Here `Span::transfers` counts sales and fees.
pub const SALE_SPANS: SpanTable = SpanTable("sale_spans");

impl SpanTable {
    /// Ascending.
    pub fn all(&self, db: &Connection) -> Result<Vec<Span>> {
        let mut select =
            db.prepare_cached(&format!("SELECT * FROM {} ORDER BY from_block", self.0))?;
        let spans = select.query_map([], |row| {
            Ok(Span {
                blocks: BlockRange {
                    from: row.get(0)?,
                    to: row.get(1)?,
                },
                segment: SegmentId(row.get(2)?),
                transfers: row.get(3)?,
                whole: row.get(4)?,
            })
        })?;
        Ok(spans.collect::<rusqlite::Result<_>>()?)
    }

    pub fn insert(&self, db: &Connection, span: Span) -> Result<()> {
        let mut insert =
            db.prepare_cached(&format!("INSERT INTO {} VALUES (?, ?, ?, ?, ?)", self.0))?;
        insert.execute((
            span.blocks.from,
            span.blocks.to,
            span.segment.0,
            span.transfers,
            span.whole,
        ))?;
        Ok(())
    }

    /// Puts `new` in the place of `old`, and drops the segments that no span names any more.
    pub fn replace(&self, db: &Connection, old: &[Span], new: &[Span]) -> Result<()> {
        let delete = format!("DELETE FROM {} WHERE from_block = ?", self.0);
        for span in old {
            db.prepare_cached(&delete)?.execute([span.blocks.from])?;
        }
        for &span in new {
            self.insert(db, span)?;
        }
        let live = self.all(db)?;
        for span in old {
            if live.iter().all(|other| other.segment != span.segment) {
                span.segment.delete(db)?;
            }
        }
        Ok(())
    }
}
