//! Reads first, by filter, what the answers about some addresses rest on.
//!
//! A plan works those answers out and notes what they relied on, so a rule that has been decided
//! asks for nothing more. Long histories are read in *sweeps* from the newest block to the oldest.
//! Every request of a sweep names all addresses that lack its blocks, so one that turns up on the
//! way joins at once, and has the rest read in the next sweep.

mod plan;
mod shares_left;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use alloy::primitives::Address;
use tokio::task::JoinSet;

pub use self::plan::{ListQuestions, PlannedQuestion, QuestionWork, ReadPlan};
use self::plan::{OpenNeed, SWEEP_BLOCKS};
use self::shares_left::SharesLeft;
use super::activity::{QuestionProgress, WatchlistState};
use super::cost::Passes;
use super::endpoint_pool::Assignment;
use super::reads::Reads;
use crate::chain::{BlockRange, RangeSet};
use crate::store::transfer::Watched;
use crate::store::{Index, Snapshot, StoreError};

const ADDRESSES_A_JOB: usize = 4000;
/// While jobs run, the pause between two plans is this many times as long as the last one took.
const PAUSE_FACTOR: u32 = 4;
/// With less work than this left for a question, only the newest blocks are being added to it.
const LEAST_HISTORY_WORK: u64 = 2000;

/// Blocks that were read, and for which addresses. `None` is all of them.
pub type Read = (BlockRange, Option<Watched>);

pub struct Watchlist {
    list_questions: ListQuestions,
    poll: Duration,
    plan: ReadPlan,
    pub planning: JoinSet<Result<ReadPlan, StoreError>>,
    /// When the last plan was begun, and how long it took. `None` before the first is done.
    last_plan: Option<(Instant, Duration)>,
    planning_since: Instant,
    /// What was read that the newest plan's snapshot may not show.
    read_since: Vec<Read>,
    /// Something was read by filter that the plan in use does not show.
    is_plan_behind: bool,
    /// While it has work: when that began, or when something was last read by filter.
    busy_since: Option<Instant>,
    /// The blocks that the current sweep has read.
    swept: RangeSet,
    /// By subjects: the newest block at which their answer was seen to be whole.
    whole_to: BTreeMap<Vec<Address>, u64>,
    shares_left: SharesLeft,
}

impl Watchlist {
    pub fn new(
        list_questions: ListQuestions,
        poll: Duration,
        earlier: &[QuestionProgress],
    ) -> Self {
        let whole_to = |known: &QuestionProgress| Some((known.subjects.clone(), known.whole_to?));
        Self {
            list_questions,
            poll,
            plan: ReadPlan::default(),
            planning: JoinSet::new(),
            last_plan: None,
            planning_since: Instant::now(),
            read_since: Vec::new(),
            is_plan_behind: false,
            busy_since: None,
            swept: RangeSet::default(),
            whole_to: earlier.iter().filter_map(whole_to).collect(),
            shares_left: SharesLeft::resuming(earlier),
        }
    }

    /// After something was read, and at each poll, since a caller may have asked about someone new.
    pub fn wants_a_plan(&self, is_idle: bool) -> bool {
        let Some((began, took)) = self.last_plan else {
            return self.planning.is_empty();
        };
        let has_rested = began.elapsed() > took * (PAUSE_FACTOR + 1);
        let is_due = match self.read_since.is_empty() {
            true => has_rested && began.elapsed() > self.poll,
            false => has_rested || is_idle,
        };
        is_due && self.planning.is_empty()
    }

    /// `unwritten` is what was read but is not stored yet. With `is_final`, `wanted` reaches as far
    /// back as any question is read.
    pub fn start_planning(
        &mut self,
        index: Arc<Index>,
        wanted: BlockRange,
        is_final: bool,
        passes: Passes,
        unwritten: Vec<Read>,
    ) {
        (self.read_since, self.planning_since) = (unwritten, Instant::now());
        let list_questions = self.list_questions.clone();
        let make = move |index: &Snapshot| {
            let whole = index.coverage().range_holding(wanted.from);
            let lacks_nothing = whole.is_some_and(|whole| Some(whole.to) == index.timed().newest());
            match is_final && lacks_nothing {
                true => Ok(ReadPlan::default()),
                false => ReadPlan::make(index, list_questions(index)?, wanted, passes),
            }
        };
        self.planning
            .spawn(async move { index.read_async(make).await });
    }

    /// Gives the work that was done since the last plan, in the unit of [`QuestionWork::work_left`].
    pub fn adopt(&mut self, plan: ReadPlan) -> u64 {
        let work_done = self.shares_left.update(&plan.standings);
        let earlier = std::mem::take(&mut self.whole_to);
        for standing in &plan.standings {
            let block = standing
                .whole_to
                .or(earlier.get(&standing.subjects).copied());
            self.whole_to
                .extend(block.map(|block| (standing.subjects.clone(), block)));
        }
        self.plan = plan;
        self.is_plan_behind = self
            .read_since
            .iter()
            .any(|(_, addresses)| addresses.is_some());
        self.last_plan = Some((self.planning_since, self.planning_since.elapsed()));
        for read in self.read_since.clone() {
            self.strike_off(&read);
        }
        work_done
    }

    /// Whether some question lacks more than the newest blocks.
    pub fn has_history_left(&self) -> bool {
        self.shares_left.most_work() >= LEAST_HISTORY_WORK
    }

    /// Drops what the plan says to read, since it was made for other blocks.
    pub fn start_over(&mut self) {
        self.plan.needs.clear();
        (self.planning, self.last_plan) = (JoinSet::new(), None);
    }

    /// Whether the plan shows all that was read.
    pub fn is_up_to_date(&self) -> bool {
        self.last_plan.is_some() && self.read_since.is_empty() && self.planning.is_empty()
    }

    /// Whether something is left to read for a question, or the next plan may find that it is.
    pub fn is_busy(&self) -> bool {
        let has_unread = self.plan.needs.iter().any(|need| need.unread.blocks() > 0);
        self.last_plan.is_none() || self.is_plan_behind || has_unread
    }

    /// Gives the time since which it has had work and made no progress.
    pub fn note_busy(&mut self, is_busy: bool) -> Option<Instant> {
        self.busy_since = is_busy.then(|| self.busy_since.unwrap_or_else(Instant::now));
        self.busy_since
    }

    pub fn has_questions(&self) -> bool {
        self.plan
            .standings
            .iter()
            .any(|standing| !standing.is_too_large)
    }

    /// What to read of blocks that have no time yet. New ones are read for every address that is
    /// kept up.
    pub fn reads_for_untimed(&self, range: BlockRange) -> Reads {
        let is_kept_up = |need: &&OpenNeed| {
            let is_new = range.from > self.plan.newest_block;
            is_new && need.follows_the_head && range.blocks() <= need.widest
        };
        let kept_up = self.plan.needs.iter().filter(is_kept_up);
        Reads::of(kept_up.map(|need| need.key).collect())
    }

    /// The next job. `assign` finds an endpoint for the newest of some blocks, up to a number.
    pub fn claim(
        &mut self,
        assign: impl Fn(RangeSet, u64) -> Option<Assignment>,
    ) -> Option<Assignment> {
        self.claim_short_job(&assign)
            .or_else(|| self.claim_in_sweep(&assign))
    }

    fn claim_short_job(
        &self,
        assign: impl Fn(RangeSet, u64) -> Option<Assignment>,
    ) -> Option<Assignment> {
        let due = || self.plan.needs.iter().filter(|need| need.due.blocks() > 0);
        let mut tried = BTreeSet::new();
        let mut distinct = due().filter(|need| tried.insert(need.due.ranges()));
        let claim = distinct.find_map(|need| assign(need.due.clone(), SWEEP_BLOCKS))?;
        let range = claim.range;
        let fits = |need: &&OpenNeed| range.blocks() <= need.widest && need.due.touches(range);
        Some(shared_by(claim, due().filter(fits)))
    }

    fn claim_in_sweep(
        &mut self,
        assign: impl Fn(RangeSet, u64) -> Option<Assignment>,
    ) -> Option<Assignment> {
        let joining = || self.plan.needs.iter().filter(|need| need.joins_the_sweep);
        let open: RangeSet = joining()
            .flat_map(|need| need.unread.ranges())
            .copied()
            .collect();
        let claim = match assign(open.without(&self.swept), SWEEP_BLOCKS) {
            Some(claim) => claim,
            None => {
                let first_of_next_sweep = assign(open, SWEEP_BLOCKS)?;
                self.swept = RangeSet::default();
                first_of_next_sweep
            }
        };
        let range = claim.range;
        Some(shared_by(
            claim,
            joining().filter(|need| need.unread.touches(range)),
        ))
    }

    pub fn note_read(&mut self, read: Read) {
        if self.strike_off(&read) {
            self.swept.insert(read.0);
        }
        if read.1.is_some() {
            (self.is_plan_behind, self.busy_since) = (true, None);
        }
        self.read_since.push(read);
    }

    /// Says whether it was read for an address that is in the sweep.
    fn strike_off(&mut self, (range, addresses): &Read) -> bool {
        let keys = addresses
            .as_ref()
            .map(|keys| BTreeSet::from_iter(keys.iter()));
        let mut is_of_the_sweep = false;
        for need in &mut self.plan.needs {
            if keys.as_ref().is_none_or(|keys| keys.contains(&need.key)) {
                need.due.remove(*range);
                need.unread.remove(*range);
                is_of_the_sweep |= need.joins_the_sweep;
            }
        }
        is_of_the_sweep
    }

    /// The blocks in which some address is still to be read.
    pub fn unread(&self) -> RangeSet {
        let needs = self.plan.needs.iter();
        needs
            .flat_map(|need| need.unread.ranges())
            .copied()
            .collect()
    }

    /// `seconds_for` says how long some work takes.
    pub fn progress(&self, seconds_for: impl Fn(u64) -> Option<u64>) -> Vec<QuestionProgress> {
        let progress = |standing: &QuestionWork| QuestionProgress {
            subjects: standing.subjects.clone(),
            is_too_large: standing.is_too_large,
            percent: self.shares_left.percent_done(&standing.subjects),
            seconds_left: seconds_for(self.shares_left.work(&standing.subjects)),
            whole_to: self.whole_to.get(&standing.subjects).copied(),
        };
        self.plan.standings.iter().map(progress).collect()
    }

    /// A question's subjects count as being read until nothing is left for the question. That
    /// includes the blocks' times and scheme logs, which are read for no address in particular.
    pub fn state(&self) -> WatchlistState {
        let needs = self.plan.needs.iter();
        let needs = needs.map(|need| (need.key.0, need.unread.blocks() > 0));
        let standings = self.plan.standings.iter().filter(|s| !s.is_too_large);
        let subjects = standings.flat_map(|standing| {
            let subjects = standing.subjects.iter();
            subjects.map(|&subject| (subject, standing.work_left > 0))
        });
        let mut is_being_read = BTreeMap::<Address, bool>::new();
        for (address, is_unread) in needs.chain(subjects) {
            *is_being_read.entry(address).or_default() |= is_unread;
        }
        WatchlistState {
            addresses: is_being_read.len(),
            addresses_left: is_being_read.values().filter(|unread| **unread).count(),
        }
    }
}

fn shared_by<'a>(claim: Assignment, needs: impl Iterator<Item = &'a OpenNeed>) -> Assignment {
    Assignment {
        reads: Reads::of(needs.take(ADDRESSES_A_JOB).map(|need| need.key).collect()),
        ..claim
    }
}
