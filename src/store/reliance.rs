//! Records which transfers a reader relied on, so that it can be told whether they were all read.
//!
//! Some blocks are fetched only for a few addresses ("filtered" blocks). Rules need not know that:
//! reading a wallet's transfers to the end assumes that none are missing, and is recorded here. A
//! rule that stops early has found what it looked for, so more transfers would change nothing.

use std::cell::{Cell, RefCell};

use alloy::primitives::Address;
use foldhash::HashSet;

use super::transfer::{PositionRange, Side};
use super::{AddressId, Direction, Result, Snapshot};
use crate::chain::BlockRange;

/// One address's transfers in a range of blocks, which an answer depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Need {
    pub address: Address,
    pub side: Side,
    pub blocks: BlockRange,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Party {
    Wallet(AddressId),
    Address(Address),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Entry(Party, Side, BlockRange);

#[derive(Default)]
pub(super) struct Reliance {
    /// Set while every reader sees only the blocks that were read for every address.
    hides_filtered: Cell<bool>,
    entries: RefCell<Vec<Entry>>,
    /// `Some` during `list_needs`, which the indexer uses to find out what to fetch.
    listed: RefCell<Option<Vec<Need>>>,
}

impl Reliance {
    pub(super) fn hides_filtered(&self) -> bool {
        self.hides_filtered.get()
    }

    pub(super) fn record(&self, entries: impl IntoIterator<Item = Entry>) {
        self.entries.borrow_mut().extend(entries);
    }
}

impl Side {
    pub fn direction(self) -> Direction {
        match self {
            Self::Sent | Self::Spent => Direction::Sent,
            Self::Received | Self::Paid => Direction::Received,
        }
    }

    pub(super) fn raw(way: Direction) -> Self {
        match way {
            Direction::Sent => Self::Sent,
            Direction::Received => Self::Received,
        }
    }

    /// The side that has enough of each block to tell which transfers are sales.
    pub(super) fn with_sales(way: Direction) -> Self {
        match way {
            Direction::Sent => Self::Spent,
            Direction::Received => Self::Paid,
        }
    }
}

impl Snapshot<'_> {
    /// Whether some blocks were read only for a few addresses, whether or not they are hidden.
    pub fn has_filtered_blocks(&self) -> bool {
        let coverage = self.stored_coverage();
        coverage.whole != coverage.timed
    }

    /// While hidden, [`Self::timed`] leaves filtered blocks out. Returns the previous setting.
    pub fn hide_filtered_blocks(&self, is_hidden: bool) -> bool {
        self.reliance.hides_filtered.replace(is_hidden)
    }

    /// Whether some of the address's inflows were ever read by filter.
    pub fn was_read_by_filter(&self, address: Address) -> Result<bool> {
        Ok(super::watched::ranges(self.db, address, Side::Paid)?.blocks() > 0)
    }

    /// Records a dependency by address, for an address that may not have an id in the index yet.
    pub fn rely_on(&self, address: Address, side: Side, blocks: BlockRange) {
        if self.is_recording() {
            self.reliance
                .record([Entry(Party::Address(address), side, blocks)]);
        }
    }

    /// The entry for reading a wallet's transfers to their end. `None` if nothing can be missing.
    #[inline]
    pub(super) fn entry(
        &self,
        wallet: AddressId,
        side: Side,
        within: PositionRange,
    ) -> Option<Entry> {
        // The default id stands for an address that the index has never seen.
        if !self.is_recording() || wallet == AddressId::default() {
            return None;
        }
        let ends_between_blocks = within.end.log_index() == 0;
        let last = within.end.block().checked_sub(ends_between_blocks.into())?;
        let blocks = BlockRange::new(within.start.block(), last)?;
        Some(Entry(Party::Wallet(wallet), side, blocks))
    }

    #[inline]
    fn is_recording(&self) -> bool {
        let may_lack = !self.reliance.hides_filtered() && self.has_filtered_blocks();
        may_lack || self.reliance.listed.borrow().is_some()
    }

    /// The oldest stored block that lacks transfers which were relied on since the last call.
    pub fn take_first_missing(&self) -> Result<Option<u64>> {
        let (mut seen, mut first_missing) = (HashSet::default(), None);
        for entry @ Entry(party, side, blocks) in self.reliance.entries.take() {
            let mut listed = self.reliance.listed.borrow_mut();
            let is_whole = listed.is_none() && self.coverage().gaps_in(blocks).blocks() == 0;
            if is_whole || !seen.insert(entry) {
                continue;
            }
            let address = match party {
                Party::Wallet(wallet) => self.address_of(wallet)?,
                Party::Address(address) => address,
            };
            if let Some(listed) = &mut *listed {
                listed.push(Need {
                    address,
                    side,
                    blocks,
                });
            }
            let unread = self.unread(address, side, blocks)?.overlap(self.timed());
            first_missing = first_missing.into_iter().chain(unread.oldest()).min();
        }
        Ok(first_missing)
    }

    /// Runs `read` without recording dependencies, for transfers that are recorded some other way.
    pub fn without_relying<T>(&self, read: impl FnOnce() -> T) -> T {
        let recorded = self.reliance.entries.borrow().len();
        let outcome = read();
        self.reliance.entries.borrow_mut().truncate(recorded);
        outcome
    }

    /// Runs `read`, and lists all that it relied on, in the order that it did.
    pub fn list_needs<T>(&self, read: impl FnOnce() -> T) -> Result<(T, Vec<Need>)> {
        self.reliance.entries.take();
        self.reliance.listed.replace(Some(Vec::new()));
        let outcome = read();
        self.take_first_missing()?;
        Ok((outcome, self.reliance.listed.take().unwrap_or_default()))
    }
}
