//! Watchlist scope: reads, in rounds, only what the answers about some addresses rest on.
//!
//! Each round starts by working those answers out and noting what they needed. So a rule that
//! has been decided, as for a hub, asks for nothing more.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use alloy::primitives::Address;

use super::activity::WatchlistState;
use super::endpoint_pool::Assignment;
use crate::chain::{BlockRange, RangeSet};
use crate::store::Chunk;
use crate::store::transfer::Side;
use crate::store::{Direction, Need, Snapshot, StoreError};

/// An address that may turn out busy is read this far at first. Each later round aims at this
/// many of its transfers, and reads at least this many times the blocks that it has.
const FIRST_BLOCKS: u64 = 128;
const TRANSFERS_A_ROUND: u64 = 500;
const GROWTH: u64 = 4;
const ADDRESSES_A_JOB: usize = 4000;
const LONGEST_ROUND: Duration = Duration::from_secs(2);

/// Says what is needed, the most urgent first.
pub type ListNeeds = Arc<dyn Fn(&Snapshot) -> Result<Vec<Need>, StoreError> + Send + Sync>;

#[derive(Clone)]
struct OpenNeed {
    key: (Address, Side),
    needed: RangeSet,
    unread: RangeSet,
    /// The part of `unread` for this round.
    due: RangeSet,
    /// The widest request that it may join.
    widest: u64,
}

#[derive(Default)]
pub struct OpenNeeds {
    needs: Vec<OpenNeed>,
    newest_block: u64,
}

impl OpenNeeds {
    /// Nothing outside `wanted` is read, whatever is needed.
    pub fn make(
        index: &Snapshot,
        list_needs: &ListNeeds,
        wanted: BlockRange,
    ) -> Result<Self, StoreError> {
        let (mut needs, mut places) = (Vec::<OpenNeed>::new(), BTreeMap::new());
        for listed in list_needs(index)? {
            let (key, Some(blocks)) =
                ((listed.address, listed.side), listed.blocks.overlap(wanted))
            else {
                continue;
            };
            let place = *places.entry(key).or_insert(needs.len());
            if place == needs.len() {
                needs.push(OpenNeed::new(key));
            }
            needs[place].needed.insert(blocks);
        }
        for need in &mut needs {
            let unread = index.unread(need.key.0, need.key.1, wanted)?;
            need.set_unread(index, unread.overlap(&need.needed).overlap(index.timed()))?;
        }
        Ok(Self {
            needs,
            newest_block: index.timed().newest().unwrap_or(0),
        })
    }
}

impl OpenNeed {
    fn new(key: (Address, Side)) -> Self {
        Self {
            key,
            needed: RangeSet::default(),
            unread: RangeSet::default(),
            due: RangeSet::default(),
            widest: u64::MAX,
        }
    }

    /// What an address received is always needed whole; the other sides may be decided early.
    fn set_unread(&mut self, index: &Snapshot, unread: RangeSet) -> Result<(), StoreError> {
        if self.key.1 != Side::Received && unread.blocks() > FIRST_BLOCKS {
            let growth = (TRANSFERS_A_ROUND / (self.transfers(index)? + 1)).max(GROWTH);
            self.widest = ((self.needed.blocks() - unread.blocks()) * growth).max(FIRST_BLOCKS);
        }
        let mut left = self.widest;
        for gap in unread.ranges().iter().rev() {
            if left > 0 {
                self.due.insert(gap.newest(left));
                left = left.saturating_sub(gap.blocks());
            }
        }
        self.unread = unread;
        Ok(())
    }

    /// How many of its transfers are stored, counted no further than it matters.
    fn transfers(&self, index: &Snapshot) -> Result<u64, StoreError> {
        let Some((from, to)) = self.needed.oldest().zip(self.needed.newest()) else {
            return Ok(0);
        };
        let way = match self.key.1 {
            Side::Sent | Side::Spent => Direction::Sent,
            Side::Received | Side::Paid => Direction::Received,
        };
        let wallet = index.wallet_of(self.key.0)?;
        let mut flows = index.raw_flows(wallet.as_slice(), way, BlockRange { from, to }.into())?;
        let mut count = 0;
        while count < TRANSFERS_A_ROUND
            && let Some(flow) = flows.advance()?
        {
            count += flow.totals.count;
        }
        Ok(count)
    }
}

pub struct Watchlist {
    pub list_needs: ListNeeds,
    poll: Duration,
    open: OpenNeeds,
    /// `None` if something was written since the plan was made.
    planned_at: Option<Instant>,
    round_began: Instant,
}

impl Watchlist {
    pub fn new(list_needs: ListNeeds, poll: Duration) -> Self {
        Self {
            list_needs,
            poll,
            open: OpenNeeds::default(),
            planned_at: None,
            round_began: Instant::now(),
        }
    }

    /// Also at each poll, since a caller may have asked about someone new.
    pub fn wants_a_plan(&self) -> bool {
        self.planned_at.is_none_or(|at| at.elapsed() > self.poll)
    }

    pub fn adopt(&mut self, open: OpenNeeds) {
        self.open = open;
        self.round_began = Instant::now();
        self.planned_at = Some(self.round_began);
    }

    pub fn start_over(&mut self) {
        (self.open, self.planned_at) = (OpenNeeds::default(), None);
    }

    /// Whether a plan was made after the last write.
    pub fn has_plan(&self) -> bool {
        self.planned_at.is_some()
    }

    /// Blocks with no time yet. New ones are read for all that is kept up, at once.
    pub fn claim_untimed(
        &self,
        untimed: RangeSet,
        assign: impl Fn(RangeSet) -> Option<Assignment>,
    ) -> Option<Assignment> {
        let (claim, newest) = (assign(untimed)?, self.open.newest_block);
        let is_kept_up = |need: &&OpenNeed| {
            let is_whole = need.unread.blocks() == 0 && need.needed.newest() >= Some(newest);
            is_whole && claim.range.from > newest
        };
        let kept_up = self.open.needs.iter().filter(is_kept_up);
        Some(Assignment {
            watched: Some(kept_up.map(|need| need.key).collect()),
            ..claim
        })
    }

    /// The most urgent need, with all others that can share its requests.
    pub fn claim_needed(
        &self,
        assign: impl Fn(RangeSet) -> Option<Assignment>,
    ) -> Option<Assignment> {
        if self.round_began.elapsed() > LONGEST_ROUND {
            return None;
        }
        let due = || self.open.needs.iter().filter(|need| need.due.blocks() > 0);
        let claim = due().find_map(|need| assign(need.due.clone()))?;
        let range = claim.range;
        let fits = |need: &&OpenNeed| {
            let mut due = need.due.ranges().iter();
            range.blocks() <= need.widest && due.any(|due| due.overlap(range).is_some())
        };
        let sharing = due().filter(fits).take(ADDRESSES_A_JOB);
        Some(Assignment {
            watched: Some(sharing.map(|need| need.key).collect()),
            ..claim
        })
    }

    pub fn note_read(&mut self, chunk: &Chunk) {
        let read: BTreeSet<_> = chunk.watched.iter().flat_map(|keys| keys.iter()).collect();
        for need in &mut self.open.needs {
            if chunk.watched.is_none() || read.contains(&need.key) {
                need.due.remove(chunk.range);
            }
        }
        self.planned_at = None;
    }

    /// The blocks in which some address is still to be read.
    pub fn unread(&self) -> impl Iterator<Item = BlockRange> {
        let needs = self.open.needs.iter();
        needs.flat_map(|need| need.unread.ranges()).copied()
    }

    pub fn state(&self) -> WatchlistState {
        let addresses = |all: bool| {
            let needs = self
                .open
                .needs
                .iter()
                .filter(|need| all || need.unread.blocks() > 0);
            needs.map(|need| need.key.0).collect::<BTreeSet<_>>().len()
        };
        WatchlistState {
            addresses: addresses(true),
            addresses_left: addresses(false),
        }
    }
}
