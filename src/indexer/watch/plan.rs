//! Works out which addresses' transfers are still to be read, and how far each question is.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy::primitives::Address;

use crate::chain::{BlockRange, RangeSet};
use crate::indexer::cost::Passes;
use crate::store::transfer::Side;
use crate::store::{Direction, Need, Snapshot, StoreError};

/// An address that may turn out busy is read this far at first. Each later job aims at this
/// many of its transfers, and reads at least this many times the blocks that it has.
const FIRST_BLOCKS: u64 = 128;
const TRANSFERS_A_JOB: u64 = 500;
const GROWTH: u64 = 4;
/// The most blocks of one job of a sweep. An address joins the sweep once it is quiet enough.
pub const SWEEP_BLOCKS: u64 = 60_000;
/// An address that lacks no more blocks than this does not wait for the sweep to come round.
const FEW_BLOCKS: u64 = 5000;
/// An answer may end a little before the newest block, and its window then starts earlier too.
const SLACK_BLOCKS: u64 = 1000;

/// A question, and the transfers that its answer rests on as far as they are known so far.
pub struct PlannedQuestion {
    pub subjects: Vec<Address>,
    pub needs: Vec<Need>,
    /// It is past the limits on callers' questions, so nothing is read for it.
    pub is_too_large: bool,
}

/// Lists the questions, the most urgent first.
pub type ListQuestions =
    Arc<dyn Fn(&Snapshot) -> Result<Vec<PlannedQuestion>, StoreError> + Send + Sync>;

type NeedKey = (Address, Side);

/// One side of one address's transfers.
pub(super) struct OpenNeed {
    pub key: NeedKey,
    needed: RangeSet,
    /// What short windows need of that. It does not wait for the sweep to come round.
    for_short_windows: RangeSet,
    pub unread: RangeSet,
    /// The part of `unread` for a short job, ahead of the sweep.
    pub due: RangeSet,
    /// The widest job that it may join.
    pub widest: u64,
    pub joins_the_sweep: bool,
    /// New blocks are to be read for it as they come.
    pub follows_the_head: bool,
}

/// How far the reading for one question is.
pub struct QuestionWork {
    pub subjects: Vec<Address>,
    pub is_too_large: bool,
    /// Blocks to go over, each counted once for every pass that is expected.
    pub work_left: u64,
    pub work: u64,
    /// The newest block up to which nothing is missing, if that is a recent one.
    pub whole_to: Option<u64>,
}

#[derive(Default)]
pub struct ReadPlan {
    pub(super) needs: Vec<OpenNeed>,
    pub standings: Vec<QuestionWork>,
    pub(super) newest_block: u64,
}

impl ReadPlan {
    /// Nothing outside `wanted` is read, whatever is needed.
    pub fn make(
        index: &Snapshot,
        questions: Vec<PlannedQuestion>,
        wanted: BlockRange,
        passes: Passes,
    ) -> Result<Self, StoreError> {
        let mut plan = Self {
            newest_block: index.timed().newest().unwrap_or(0),
            ..Self::default()
        };
        let mut places = BTreeMap::new();
        for need in questions.iter().flat_map(|question| &question.needs) {
            let from = need.blocks.from.saturating_sub(SLACK_BLOCKS);
            let key = (need.address, need.side);
            let place = *places.entry(key).or_insert(plan.needs.len());
            if place == plan.needs.len() {
                plan.needs.push(OpenNeed::new(key));
            }
            if let Some(blocks) = (BlockRange {
                from,
                ..need.blocks
            })
            .overlap(wanted)
            {
                plan.needs[place].needed.insert(blocks);
                if need.blocks.blocks() <= SWEEP_BLOCKS {
                    plan.needs[place].for_short_windows.insert(blocks);
                }
            }
        }
        for need in &mut plan.needs {
            need.needed = need.needed.overlap(index.timed());
            need.unread = index
                .unread(need.key.0, need.key.1, wanted)?
                .overlap(&need.needed);
            need.schedule(index, plan.newest_block)?;
        }
        plan.hold_back_inflows(&places);
        for question in questions {
            let keys = question.needs.iter().map(|need| (need.address, need.side));
            let needs = Vec::from_iter(keys.map(|key| &plan.needs[places[&key]]));
            plan.standings
                .push(QuestionWork::of(question, &needs, index, wanted, passes));
        }
        Ok(plan)
    }

    /// What a wallet sends may show that it is a hub, whose inflows no rule needs. So those wait
    /// until it is seen to be quiet.
    fn hold_back_inflows(&mut self, places: &BTreeMap<NeedKey, usize>) {
        for (&(address, side), &place) in places {
            let outflows = [Side::Sent, Side::Spent].map(|side| places.get(&(address, side)));
            let may_be_busy = outflows
                .into_iter()
                .flatten()
                .any(|&at| self.needs[at].may_be_busy());
            if side.direction() == Direction::Received && may_be_busy {
                let need = &mut self.needs[place];
                (need.due, need.joins_the_sweep) = (RangeSet::default(), false);
            }
        }
    }
}

impl OpenNeed {
    fn new(key: NeedKey) -> Self {
        Self {
            key,
            needed: RangeSet::default(),
            for_short_windows: RangeSet::default(),
            unread: RangeSet::default(),
            due: RangeSet::default(),
            widest: u64::MAX,
            joins_the_sweep: false,
            follows_the_head: false,
        }
    }

    fn may_be_busy(&self) -> bool {
        self.widest < self.unread.blocks().min(SWEEP_BLOCKS)
    }

    /// A busy address is read in small steps, since the rules may need only its first transfers.
    fn schedule(&mut self, index: &Snapshot, newest_block: u64) -> Result<(), StoreError> {
        let (unread, needed) = (self.unread.blocks(), self.needed.blocks());
        if unread > FIRST_BLOCKS {
            let growth = (TRANSFERS_A_JOB / (self.transfers_read(index)? + 1)).max(GROWTH);
            self.widest = ((needed - unread) * growth).max(FIRST_BLOCKS);
        }
        self.follows_the_head = self.needed.newest() >= Some(newest_block) && !self.may_be_busy();
        self.joins_the_sweep = unread > FEW_BLOCKS && !self.may_be_busy();
        if self.joins_the_sweep {
            self.due = self.unread.overlap(&self.for_short_windows);
            return Ok(());
        }
        let mut left = self.widest;
        for gap in self.unread.ranges().iter().rev() {
            if left > 0 {
                self.due.insert(gap.newest(left));
                left = left.saturating_sub(gap.blocks());
            }
        }
        Ok(())
    }

    /// How many transfers it has in the blocks that were read, counted no further than it matters.
    fn transfers_read(&self, index: &Snapshot) -> Result<u64, StoreError> {
        let (wallet, mut count) = (index.wallet_of(self.key.0)?, 0);
        let needed = self.needed.ranges().iter();
        for read in needed.flat_map(|&range| self.unread.gaps_in(range).ranges().to_vec()) {
            let mut flows =
                index.raw_flows(wallet.as_slice(), self.key.1.direction(), read.into())?;
            while count < TRANSFERS_A_JOB
                && let Some(flow) = flows.advance()?
            {
                count += flow.totals.count;
            }
        }
        Ok(count)
    }
}

impl QuestionWork {
    fn of(
        question: PlannedQuestion,
        needs: &[&OpenNeed],
        index: &Snapshot,
        wanted: BlockRange,
        passes: Passes,
    ) -> Self {
        let unread_by = |counts: &dyn Fn(NeedKey) -> bool| -> RangeSet {
            let counted = needs.iter().filter(|need| counts(need.key));
            counted
                .flat_map(|need| need.unread.ranges())
                .copied()
                .collect()
        };
        let by_way = Direction::BOTH.map(|way| unread_by(&|(_, side)| side.direction() == way));
        let of_subjects = unread_by(&|(address, _)| question.subjects.contains(&address));
        let newest = index.timed().newest().unwrap_or(wanted.to);
        let stored = BlockRange {
            to: newest.clamp(wanted.from, wanted.to),
            ..wanted
        };
        let untimed = index.timed().gaps_in(stored).blocks();
        // No answer needs the blocks behind a gap yet, but it will once the gap is read.
        let mut behind_gaps = index.timed().overlap(&stored.into());
        if let Some(&unbroken) = index.timed().ranges().last() {
            behind_gaps.remove(unbroken);
        }
        let needed_later = behind_gaps.without(index.coverage()).blocks();
        // Where a subject is unread, its buyers are still unknown, and no samples have been taken.
        let work_left = untimed * passes.all()
            + needed_later * passes.after_times()
            + by_way.iter().map(RangeSet::blocks).sum::<u64>()
            + of_subjects.blocks() * (Passes::SWEEP + passes.samples);
        let first_missing = by_way.iter().filter_map(RangeSet::oldest).min();
        let whole_to = first_missing.map_or(newest, |block| block.saturating_sub(1));
        Self {
            subjects: question.subjects,
            is_too_large: question.is_too_large,
            work_left,
            work: (index.coverage().gaps_in(stored).blocks() * passes.all()).max(work_left),
            whole_to: (whole_to + SLACK_BLOCKS >= newest).then_some(whole_to),
        }
    }
}
