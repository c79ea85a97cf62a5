//! What all snapshots of one index version share: its spans, and the wallets in each segment.

use std::sync::{Arc, Mutex, OnceLock};

use foldhash::{HashMap, HashSet};
use rusqlite::Connection;

use super::contracts::Contracts;
use super::segment::{SegmentId, member_bytes, read_members};
use super::spans::{Coverage, SALE_SPANS, SPANS, Span};
use super::transfer::{BlockId, PositionRange};
use super::{AddressId, Direction, Result, WalletSet, blocks, times};
use crate::chain::Quantity;
use crate::chain::clock::Run;

/// The newest segments' members stay in memory, up to this much.
const MOST_MEMBER_BYTES: u64 = 40 << 20;
const MOST_SALE_MEMBER_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub struct Layout {
    pub version: u64,
    pub entries: Vec<Entry>,
    pub sale_entries: Vec<Entry>,
    pub coverage: Coverage,
    pub contracts: Contracts,
    /// Cached because nearly every query ends at the newest block. `None` if unreadable, so that
    /// the query hits the error itself.
    pub newest_hash: Option<BlockId>,
    pub newest_run: Option<Run>,
    /// Caches the senders found to have many payees in a range. The busiest pay nearly everyone.
    pub broad_senders: Mutex<HashSet<(AddressId, PositionRange)>>,
}

pub struct Entry {
    pub span: Span,
    /// The segment's wallets, by direction. Loaded lazily, and reused by later layouts.
    members: Option<Arc<[OnceLock<WalletSet>; 2]>>,
}

impl Layout {
    pub fn next(&self, db: &Connection, version: u64) -> Result<Self> {
        let (spans, mut sizes) = (SPANS.all(db)?, member_bytes(db)?);
        let sale_spans = SALE_SPANS.all(db)?;
        Ok(Self {
            version,
            entries: entries(&spans, &self.entries, &mut sizes, MOST_MEMBER_BYTES),
            sale_entries: entries(
                &sale_spans,
                &self.sale_entries,
                &mut sizes,
                MOST_SALE_MEMBER_BYTES,
            ),
            coverage: Coverage::read(db, &spans)?,
            contracts: Contracts::read(db)?,
            newest_hash: blocks::last_up_to(db, Quantity::LARGEST).unwrap_or_default(),
            newest_run: times::last_up_to(db, Quantity::LARGEST).unwrap_or_default(),
            broad_senders: Mutex::default(),
        })
    }
}

/// The newest segments keep their members in memory, up to `most_bytes`.
fn entries(
    spans: &[Span],
    known: &[Entry],
    sizes: &mut HashMap<SegmentId, u64>,
    most_bytes: u64,
) -> Vec<Entry> {
    let known = known.iter();
    let mut kept: HashMap<_, _> = known
        .filter_map(|old| Some((old.span.segment, old.members.clone()?)))
        .collect();
    let (mut entries, mut bytes) = (Vec::with_capacity(spans.len()), 0);
    for &span in spans.iter().rev() {
        // Removing blocks can split a span in two that share a segment. Count its size once.
        bytes += sizes.remove(&span.segment).unwrap_or(0);
        let fits = bytes <= most_bytes;
        let members = fits.then(|| kept.entry(span.segment).or_default().clone());
        entries.push(Entry { span, members });
    }
    entries.reverse();
    entries
}

impl Entry {
    /// Whether the segment has `wallet`. Always true if it is too old for its members to be cached.
    #[inline]
    pub fn may_hold(&self, db: &Connection, wallet: AddressId, way: Direction) -> Result<bool> {
        let Some(members) = &self.members else {
            return Ok(true);
        };
        let slot = &members[way as usize];
        let members = match slot.get() {
            Some(members) => members,
            None => {
                let members = read_members(db, self.span.segment, way)?;
                slot.get_or_init(|| members)
            }
        };
        Ok(members.contains(wallet))
    }
}
