//! The questions that one unchanging view of the index answers.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use alloy::primitives::Address;
use rusqlite::{Connection, OptionalExtension};

use super::compact::LARGEST_TIER;
use super::contracts::Contracts;
use super::counters::Counter;
use super::layout::{Entry, Layout};
use super::memory_permit::{FEW_ROWS, MemoryPermit, Turn};
use super::reliance::Reliance;
use super::segment::{Group, List, Pages, read_members};
use super::{AddressId, Coverage, Direction, FlowStream, Interrupt, Kind, Result, StoreError};
use super::{WalletSet, addresses, blocks, times, watched};
use crate::chain::clock::Run;
use crate::chain::{BlockRange, RangeSet};
use crate::store::transfer::{BlockId, PositionRange, Side, Transfer};
use crate::util::sync::Lock;

/// About 1.5 MB.
const MOST_BROAD_SENDERS: usize = 50_000;

/// The two sets of segments.
#[derive(Clone, Copy)]
pub(super) enum Shelf {
    Transfers,
    Sales,
}

pub struct Snapshot<'a> {
    pub(super) db: &'a Connection,
    layout: &'a Layout,
    memory_permit: &'a MemoryPermit,
    turn: RefCell<Option<Turn>>,
    is_urgent: Cell<bool>,
    interrupt: &'a Interrupt,
    pub(super) reliance: &'a Reliance,
    /// For each shelf and span, the page that was read last in each direction.
    pages: RefCell<[Vec<[Pages; 2]>; 2]>,
}

impl<'a> Snapshot<'a> {
    pub(super) fn new(
        db: &'a Connection,
        layout: &'a Layout,
        memory_permit: &'a MemoryPermit,
        interrupt: &'a Interrupt,
        reliance: &'a Reliance,
    ) -> Self {
        let unopened =
            |entry: &Entry| Direction::BOTH.map(|way| Pages::new(entry.span.segment, way));
        let shelves = [&layout.entries, &layout.sale_entries];
        let pages = shelves.map(|entries| entries.iter().map(unopened).collect());
        Self {
            db,
            layout,
            memory_permit,
            turn: RefCell::default(),
            is_urgent: Cell::default(),
            interrupt,
            reliance,
            pages: RefCell::new(pages),
        }
    }

    /// To be called while rows pile up in memory. For many, it waits until no other snapshot has many.
    #[inline]
    pub fn permit_rows(&self, rows: usize) -> Result<()> {
        if rows <= FEW_ROWS {
            return Ok(());
        }
        let mut turn = self.turn.borrow_mut();
        if turn.as_ref().is_none_or(|turn| rows > turn.most_rows) {
            let (permit, is_urgent) = (self.memory_permit, self.is_urgent.get());
            *turn = Some(permit.acquire(rows, is_urgent, self.interrupt)?);
        }
        Ok(())
    }

    /// For a buyer who is waiting: a read of moderate size then does not wait for a large one.
    pub fn mark_urgent(&self) {
        self.is_urgent.set(true);
    }

    /// The blocks that were read for every address.
    pub fn coverage(&self) -> &'a RangeSet {
        &self.layout.coverage.whole
    }

    /// The blocks that were read at all, some perhaps only for a few addresses.
    pub fn timed(&self) -> &'a RangeSet {
        match self.reliance.hides_filtered() {
            true => self.coverage(),
            false => &self.layout.coverage.timed,
        }
    }

    pub(super) fn stored_coverage(&self) -> &'a Coverage {
        &self.layout.coverage
    }

    /// The blocks whose scheme logs were read.
    pub fn schemes_read(&self) -> &'a RangeSet {
        &self.layout.coverage.schemes
    }

    /// The contracts that those were read with.
    pub fn contracts(&self) -> &'a Contracts {
        &self.layout.contracts
    }

    pub(super) fn check_interrupt(&self) -> Result<()> {
        self.interrupt.check()
    }

    /// The blocks of `range` in which this side of an address's transfers was not read.
    pub fn unread(&self, address: Address, side: Side, range: BlockRange) -> Result<RangeSet> {
        let mut gaps = self.coverage().gaps_in(range);
        if gaps.blocks() > 0 {
            let read = watched::ranges(self.db, address, side)?;
            read.ranges().iter().for_each(|&read| gaps.remove(read));
        }
        Ok(gaps)
    }

    /// Whether this side of a wallet's transfers was read for all of `range`.
    #[inline]
    pub fn is_read(&self, wallet: AddressId, side: Side, range: BlockRange) -> Result<bool> {
        let holds_it = |read: &RangeSet| {
            read.range_holding(range.from)
                .is_some_and(|r| r.to >= range.to)
        };
        if holds_it(self.coverage()) || !holds_it(self.timed()) {
            return Ok(holds_it(self.coverage()));
        }
        Ok(self.unread(self.address_of(wallet)?, side, range)?.blocks() == 0)
    }

    /// What callers have asked about, the latest first, with when each expires.
    pub fn questions(&self, now: u64, keep_seconds: u64) -> Result<Vec<(String, u64)>> {
        watched::questions(self.db, now, keep_seconds)
    }

    pub fn transfers(&self) -> u64 {
        let spans = self.layout.entries.iter();
        spans.map(|entry| entry.span.transfers).sum()
    }

    /// It rises with every commit.
    pub fn version(&self) -> u64 {
        self.layout.version
    }

    /// About how many sales are stored.
    pub fn stored_sales(&self) -> u64 {
        let spans = self.layout.sale_entries.iter();
        spans.map(|entry| entry.span.transfers).sum()
    }

    /// For the seller tables, which are kept in the index so that one snapshot shows both.
    pub fn connection(&self) -> &'a Connection {
        self.db
    }

    pub fn disk_bytes(&self) -> Result<u64> {
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        Ok(self.db.query_row(sql, [], |row| row.get(0))?)
    }

    /// The chain's first block: zero, unless the indexer has found that it starts later.
    pub fn first_block(&self) -> Result<u64> {
        Counter::FirstBlock.get(self.db)
    }

    /// Whether some process is indexing now.
    pub fn is_being_filled(&self) -> bool {
        let folder = self
            .db
            .path()
            .and_then(|file| std::path::Path::new(file).parent());
        folder.is_some_and(super::Writer::is_running)
    }

    pub fn activity(&self) -> Result<Option<String>> {
        let mut select = self.db.prepare_cached("SELECT state FROM activity")?;
        Ok(select.query_row([], |row| row.get(0)).optional()?)
    }

    pub fn wallet_of(&self, address: Address) -> Result<Option<AddressId>> {
        addresses::wallet_of(self.db, address)
    }

    pub fn address_of(&self, wallet: AddressId) -> Result<Address> {
        addresses::address_of(self.db, wallet)
    }

    /// The next few wallets after `wallet`, ascending. Empty at the end.
    pub fn wallets_after(&self, wallet: AddressId) -> Result<Vec<AddressId>> {
        addresses::wallets_after(self.db, wallet)
    }

    /// The times of the blocks of `range` that were read.
    pub fn times(&self, range: BlockRange) -> Result<Vec<Run>> {
        match self.layout.newest_run {
            Some(run) if run.blocks.contains(range.from) => Ok(vec![run]),
            _ => times::overlapping(self.db, range),
        }
    }

    /// The last run that starts at or before `time`, and the one after it.
    pub fn runs_around(&self, time: u64) -> Result<(Option<Run>, Option<Run>)> {
        if let Some(run) = self.layout.newest_run.filter(|run| run.time <= time) {
            return Ok((Some(run), None));
        }
        let before = times::last_started_by(self.db, time)?;
        let next = before.map_or(0, |run| run.blocks.to + 1);
        Ok((before, times::first_from(self.db, next)?))
    }

    /// The newest block up to `block` whose hash is stored.
    pub fn last_hash_up_to(&self, block: u64) -> Result<Option<BlockId>> {
        match self.layout.newest_hash {
            Some(newest) if newest.number <= block => Ok(Some(newest)),
            _ => blocks::last_up_to(self.db, block),
        }
    }

    /// The oldest block from `block` on whose hash is stored, and whether it has a transfer.
    pub fn first_hash_from(&self, block: u64) -> Result<Option<(BlockId, bool)>> {
        let found = blocks::first_from(self.db, block)?;
        Ok(found.map(|block| (block.id, !block.transfers.is_empty())))
    }

    /// Every stored transfer of a short range, in chain order.
    pub fn transfers_in(&self, range: BlockRange) -> Result<Vec<Transfer>> {
        let mut found = Vec::new();
        self.each_transfer(range, None, |stored, _| {
            found.push(addresses::named(self.db, stored)?);
            Ok::<_, StoreError>(())
        })?;
        Ok(found)
    }

    /// What `wallets` together sent to, or got from, each peer, by USDC's logs alone. Rules read
    /// [`Self::sales`] instead; only the summary and `demand/1` are defined on these.
    pub fn raw_flows(
        &self,
        wallets: &[AddressId],
        way: Direction,
        stretch: PositionRange,
    ) -> Result<FlowStream<'a>> {
        self.groups(Shelf::Transfers, wallets, Side::raw(way), stretch)
    }

    pub(super) fn groups(
        &self,
        shelf: Shelf,
        wallets: &[AddressId],
        side: Side,
        stretch: PositionRange,
    ) -> Result<FlowStream<'a>> {
        let (mut flows, way) = (FlowStream::new(self.db, self.interrupt), side.direction());
        for &wallet in wallets {
            if let Some(entry) = self.entry(wallet, side, stretch) {
                flows.record_at_end(self.reliance, entry);
            }
            for index in self.spans_over(shelf, stretch) {
                if let Some((list, part)) = self.list(shelf, index, wallet, way, stretch)? {
                    flows.add(list, part);
                }
            }
        }
        Ok(flows)
    }

    /// Whether [`Self::note_broad_sender`] was told so, for this version of the index.
    pub fn is_broad_sender(&self, sender: AddressId, stretch: PositionRange) -> bool {
        let known = self.layout.broad_senders.locked();
        known.contains(&(sender, stretch))
    }

    pub fn note_broad_sender(&self, sender: AddressId, stretch: PositionRange) {
        let mut known = self.layout.broad_senders.locked();
        if known.len() < MOST_BROAD_SENDERS {
            known.insert((sender, stretch));
        }
    }

    /// Visits the recipients of `sender`'s transfers until `visit` breaks, reading no further
    /// than that. One may come more than once. Senders are quickest in ascending order.
    #[inline]
    pub fn each_raw_recipient(
        &self,
        sender: AddressId,
        stretch: PositionRange,
        mut visit: impl FnMut(AddressId, Kind) -> ControlFlow<()>,
    ) -> Result<()> {
        self.interrupt.check()?;
        // Most visitors soon have enough, and one large segment gives them that in one read.
        let newest_first = self.spans_over(Shelf::Transfers, stretch).rev();
        let is_large = |index: &usize| self.layout.entries[*index].span.transfers >= LARGEST_TIER;
        let small = newest_first.clone().filter(|index| !is_large(index));
        for index in newest_first.filter(is_large).chain(small) {
            let Some((mut list, part)) =
                self.list(Shelf::Transfers, index, sender, Direction::Sent, stretch)?
            else {
                continue;
            };
            while list.advance(self.db)? {
                if list.reaches(self.db, part)?
                    && visit(list.group.peer, list.group.label.into()).is_break()
                {
                    return Ok(());
                }
            }
        }
        self.reliance
            .record(self.entry(sender, Side::Sent, stretch));
        Ok(())
    }

    /// Visits a wallet's groups until `visit` breaks, reading no further than that. A peer and
    /// label come once for each segment that has them, with that segment's totals.
    #[inline]
    pub(super) fn each_group(
        &self,
        shelf: Shelf,
        wallet: AddressId,
        side: Side,
        stretch: PositionRange,
        visit: impl FnMut(Group) -> ControlFlow<()>,
    ) -> Result<()> {
        if self.skim_groups(shelf, wallet, side.direction(), stretch, visit)? {
            self.reliance.record(self.entry(wallet, side, stretch));
        }
        Ok(())
    }

    /// As [`Self::each_group`], without relying on there being no more. Says whether it saw them all.
    #[inline]
    pub(super) fn skim_groups(
        &self,
        shelf: Shelf,
        wallet: AddressId,
        way: Direction,
        stretch: PositionRange,
        mut visit: impl FnMut(Group) -> ControlFlow<()>,
    ) -> Result<bool> {
        for index in self.spans_over(shelf, stretch) {
            self.interrupt.check()?;
            let Some((mut list, part)) = self.list(shelf, index, wallet, way, stretch)? else {
                continue;
            };
            while list.advance(self.db)? {
                let totals = list.totals_in(self.db, part)?;
                let group = Group {
                    totals,
                    ..list.group
                };
                if totals.count > 0 && visit(group).is_break() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The recipients in every segment that has some of `stretch`.
    pub(super) fn recipients_on(&self, shelf: Shelf, stretch: PositionRange) -> Result<WalletSet> {
        let mut recipients = WalletSet::default();
        for entry in &self.entries(shelf)[self.spans_over(shelf, stretch)] {
            recipients.add_all(read_members(
                self.db,
                entry.span.segment,
                Direction::Received,
            )?);
        }
        Ok(recipients)
    }

    fn entries(&self, shelf: Shelf) -> &'a [Entry] {
        match shelf {
            Shelf::Transfers => &self.layout.entries,
            Shelf::Sales => &self.layout.sale_entries,
        }
    }

    fn spans_over(&self, shelf: Shelf, stretch: PositionRange) -> std::ops::Range<usize> {
        let spans = self.entries(shelf);
        let start = spans.partition_point(|entry| entry.span.blocks.to < stretch.start.block());
        let end = spans.partition_point(|entry| entry.span.blocks.from <= stretch.end.block());
        start..end
    }

    #[inline]
    fn list(
        &self,
        shelf: Shelf,
        index: usize,
        wallet: AddressId,
        way: Direction,
        stretch: PositionRange,
    ) -> Result<Option<(List, PositionRange)>> {
        let entry = &self.entries(shelf)[index];
        let Some(part) = stretch.overlap(entry.span.blocks.into()) else {
            return Ok(None);
        };
        if !entry.may_hold(self.db, wallet, way)? {
            return Ok(None);
        }
        let pages = &mut self.pages.borrow_mut()[shelf as usize][index][way as usize];
        Ok(pages.list_of(self.db, wallet)?.map(|list| (list, part)))
    }
}
