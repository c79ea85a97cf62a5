//! Keeps up with the head, and decides which blocks are wanted and which must go.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::setup::{Goal, Setup};
use super::writes::Writes;
use crate::chain::rpc::Fault;
use crate::chain::{BlockRange, Header, Quantity, RangeSet};
use crate::config::{self, Retain};
use crate::indexer::endpoint_pool::Lane;
use crate::indexer::fetch_error::ReadError;
use crate::indexer::head::{HeadCheck, HeadReading, ONE_FETCH, Relation};
use crate::indexer::headers::id_of;
use crate::indexer::start::{self, BackfillStart};
use crate::indexer::timeline::{self, Boundary, Moment};
use crate::store::Chunk;
use crate::store::transfer::BlockId;

/// A head that stays lower for this long means that the chain was cut back, not that a node lags.
const ROLLBACK_AFTER: Duration = Duration::from_secs(10);
/// A node further behind than this is taken to be resyncing, and no stored block is dropped for it.
const DEEPEST_ROLLBACK: u64 = 10_000;
const START_RETRY: Duration = Duration::from_secs(30);
/// Pruning waits until one stored block in this many has expired.
const PRUNE_ONE_IN: u64 = 1000;
const BLOCKS_A_PRUNE: u64 = 200_000;
/// The newest blocks wait about this long for a later log, and then are proven by other means.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// The bounds on that wait, in head checks.
const WAITED_CHECKS: std::ops::RangeInclusive<u32> = 2..=10;
/// A poll in watchlist scope takes over twice the calls of one in full scope, so it is rarer.
const WATCHLIST_POLL_FACTOR: u32 = 4;
/// With its margin, this fits an endpoint's first request.
const FIRST_NEW_BLOCKS: u64 = 100;

pub(super) struct Follower {
    pub running: JoinSet<Result<HeadReport, ReadError>>,
    next_check: Instant,
    /// When the last check that succeeded began.
    last_checked: Option<Instant>,
    pub head: Option<Header>,
    /// See [`HeadReading::sure_time`].
    sure_time: u64,
    /// The newest block that is known to lie on one chain with all that is stored.
    pub trusted_block: Option<BlockId>,
    /// Whether a job for the newest blocks has ended since a check last moved the trusted block.
    has_read_head: bool,
    /// Blocks that were read since the last check. Any that are still unproven wait for a later log.
    pub waiting: Option<BlockRange>,
    /// Whether each of the last three checks saw a new head, the newest last.
    moved: [bool; 3],
    checks_without_progress: u32,
    most_waited_checks: u32,
    /// A block that a fetch found replaced, for the next check to look at.
    suspect: Option<BlockId>,
    /// Since when the head has been below the newest stored block.
    shorter_since: Option<Instant>,
    pub error: Option<String>,
    first_head: Option<u64>,
    /// Where the backfill starts, and when to search for that again if it is a guess.
    start: Option<(u64, Option<Instant>)>,
    /// Where the history of questions starts, if that is before the backfill and has been needed.
    question_start: Option<u64>,
    retained_from: u64,
}

/// The result of one head check.
pub(super) struct HeadReport {
    began: Instant,
    /// The trusted block that the head was compared with.
    compared_with: Option<BlockId>,
    reading: HeadReading,
    /// `None` if it was not searched for. `Err` holds a guess.
    start: Option<Result<BackfillStart, u64>>,
    question_start: Option<Result<BackfillStart, u64>>,
    /// The first block within `retain`.
    retained: Option<Boundary>,
}

/// What a head check means for the rest of the indexer.
pub(super) enum ChainEvent {
    /// These blocks, up to the head, were replaced. Running jobs may be reading the old ones.
    Reorg(BlockRange),
    /// These older stored blocks are from another fork.
    OtherFork(BlockRange),
    /// These are older than `retain`.
    Expired(BlockRange),
    /// The chain has no block before this one.
    Genesis(u64),
    QuestionStartFound,
}

impl Follower {
    pub fn new(poll: Duration) -> Self {
        let checks = LONGEST_WAIT.div_duration_f64(poll) as u32;
        Self {
            running: JoinSet::new(),
            next_check: Instant::now(),
            last_checked: None,
            head: None,
            sure_time: 0,
            trusted_block: None,
            has_read_head: false,
            waiting: None,
            moved: [false; 3],
            checks_without_progress: 0,
            most_waited_checks: checks.clamp(*WAITED_CHECKS.start(), *WAITED_CHECKS.end()),
            suspect: None,
            shorter_since: None,
            error: None,
            first_head: None,
            start: None,
            question_start: None,
            retained_from: 0,
        }
    }

    /// Every block since the earlier of the backfill's start and the oldest stored, within `retain`.
    pub fn wanted(&self, goal: Goal, stored: &RangeSet) -> Option<BlockRange> {
        let (start, _) = self.start?;
        let from = start.min(stored.oldest().unwrap_or(start));
        let head = self.head?.number;
        let to = match goal {
            Goal::Follow => head,
            Goal::CatchUp => head.min(self.first_head?),
        };
        BlockRange::new(from.max(self.retained_from).min(to), to)
    }

    /// Extends `wanted` as far back as the history of watched and asked-about addresses is read.
    pub fn extend_for_questions(&self, wanted: BlockRange, timed: &RangeSet) -> Option<BlockRange> {
        let starts = [self.question_start, timed.oldest()];
        let from = starts.into_iter().flatten().fold(wanted.from, u64::min);
        BlockRange::new(from.max(self.retained_from).min(wanted.from), wanted.to)
    }

    pub fn knows_question_start(&self, settings: &config::IndexerSettings) -> bool {
        let is_same = settings.watch_backfill_seconds() == settings.backfill.seconds();
        is_same || self.question_start.is_some()
    }

    /// The blocks after the trusted block. After a start or a jump, also the last few before it.
    pub fn new_blocks(&self) -> BlockRange {
        let next = self.trusted_block.map_or(0, |block| block.number + 1);
        let earlier = if self.has_read_head {
            0
        } else {
            FIRST_NEW_BLOCKS
        };
        BlockRange {
            from: next.saturating_sub(earlier),
            to: Quantity::LARGEST,
        }
    }

    /// Whether a later log is likely to come soon.
    pub fn expects_more(&self) -> bool {
        let moves = self.moved.iter().filter(|moved| **moved).count();
        moves > 1 && self.checks_without_progress <= self.most_waited_checks
    }

    /// Whether the blocks after `newest` are only those that came in the last few polls.
    pub fn is_keeping_up(&self, newest: u64) -> bool {
        let is_near = |head: Header| head.number <= newest + ONE_FETCH;
        self.head.is_some_and(is_near) && self.moved[2] && self.expects_more()
    }

    pub fn suspects_a_rollback(&self) -> bool {
        self.shorter_since.is_some()
    }

    pub fn note_stored(&mut self, chunk: &Chunk, lane: Lane) {
        if lane == Lane::Head {
            self.checks_without_progress = 0;
            let known = self.trusted_block.iter().chain(chunk.blocks.last());
            self.trusted_block = known.max_by_key(|block| block.number).copied();
        }
    }

    /// Blocks of a job that failed are retried at once, and do not wait for the next check.
    pub fn note_head_job(&mut self, is_complete: bool) {
        self.has_read_head = true;
        self.waiting.take_if(|_| !is_complete);
    }

    pub fn suspect_reorg_at(&mut self, block: BlockId) {
        self.suspect = Some(block);
        self.next_check = Instant::now();
    }

    /// Whether a check that began after `time` has succeeded. If none has, starts one.
    pub fn confirm_since(&mut self, time: Instant, setup: &Setup) -> bool {
        let is_confirmed = self.last_checked > Some(time);
        if !is_confirmed && self.running.is_empty() && self.error.is_none() {
            self.next_check = Instant::now();
            self.check_head_if_due(setup, false);
        }
        is_confirmed
    }

    pub fn check_head_if_due(&mut self, setup: &Setup, needs_question_start: bool) {
        let now = Instant::now();
        let is_urgent = needs_question_start && self.error.is_none() && !self.suspects_a_rollback();
        if !self.running.is_empty() || self.next_check > now && !is_urgent {
            return;
        }
        self.next_check = now + setup.poll();
        let head_check = HeadCheck {
            rpc: setup.rpc.clone(),
            index: setup.index.clone(),
            trusted_block: self.trusted_block,
            suspect: self.suspect.take(),
            previous: self.head.map(|head| Moment {
                block: head.number,
                time: self.sure_time,
            }),
            may_presume: setup.follows(),
        };
        let known_start = |(_, retry): (u64, Option<Instant>)| retry.is_none_or(|at| at > now);
        let needs_start = !self.start.is_some_and(known_start);
        let settings = setup.settings.clone();
        self.running.spawn(async move {
            let reading = head_check.look().await?;
            let head = reading.head;
            let tip = Moment {
                block: head.number,
                time: reading.sure_time,
            };
            let find = async |is_needed, seconds| match is_needed {
                true => Some(find_start(&head_check, head, tip.time.saturating_sub(seconds)).await),
                false => None,
            };
            Ok(HeadReport {
                began: now,
                compared_with: head_check.trusted_block,
                start: find(needs_start, settings.backfill.seconds()).await,
                question_start: find(needs_question_start, settings.watch_backfill_seconds()).await,
                retained: find_retained(&head_check, tip, &settings).await?,
                reading,
            })
        });
    }

    /// Fails if no retry could help.
    pub fn note_failed_check(&mut self, error: ReadError) -> Result<()> {
        match error {
            ReadError::Store(error) if !error.is_passing() => return Err(error.into()),
            ReadError::Headers(errors) if errors.all(&Fault::WrongChain) => bail!(errors),
            error => self.error = Some(format!("cannot read the chain's head: {error}")),
        }
        Ok(())
    }

    /// `is_reading_head` says that a job for the newest blocks is running.
    pub fn accept(
        &mut self,
        report: HeadReport,
        setup: &Setup,
        writes: &Writes,
        is_reading_head: bool,
    ) -> Vec<ChainEvent> {
        (self.error, self.last_checked) = (None, Some(report.began));
        let (reading, stored) = (report.reading, &writes.coverage.timed);
        let mut events = Vec::new();
        match reading.relation {
            Relation::Presumed => {}
            Relation::Extends | Relation::Apart => {
                // Blocks that were read meanwhile were not compared with this head.
                if self.trusted_block == report.compared_with && !is_reading_head {
                    self.trusted_block = None;
                }
            }
            Relation::ForkedBelow(blocks) => {
                tracing::warn!(%blocks, "stored blocks are from another fork; reading them again");
                events.push(ChainEvent::OtherFork(blocks));
            }
            Relation::Forked { first_wrong } => events.push(self.unwind(first_wrong)),
            Relation::Shorter { first_unsure } => match self.is_rollback(reading.head, stored) {
                true => events.push(self.unwind(first_unsure)),
                false => return events,
            },
        }
        self.accept_head(reading);
        if !setup.reads_everything() && self.moved[2] && self.suspect.is_none() {
            self.next_check = report.began + setup.poll() * WATCHLIST_POLL_FACTOR;
        }

        let starts = [report.start, report.question_start].into_iter();
        let genesis = starts.flatten().flatten().filter(|start| start.is_genesis);
        events.extend(genesis.map(|start| ChainEvent::Genesis(start.block)));
        match report.start {
            Some(Ok(start)) => self.start = Some((start.block, None)),
            Some(Err(guess)) => self.start = Some((guess, Some(Instant::now() + START_RETRY))),
            None => {}
        }
        if let Some(start) = report.question_start {
            self.question_start = Some(start.map_or_else(|guess| guess, |start| start.block));
            events.push(ChainEvent::QuestionStartFound);
        }

        let retained = report.retained.filter(|_| writes.can_write());
        let expired = retained.and_then(|boundary| self.expired(boundary, stored));
        for range in stored.overlap(&expired.into_iter().collect()).ranges() {
            for from in (range.from..=range.to).step_by(BLOCKS_A_PRUNE as usize) {
                let to = range.to.min(from + BLOCKS_A_PRUNE - 1);
                events.push(ChainEvent::Expired(BlockRange { from, to }));
            }
        }
        events
    }

    /// For a head below the newest stored block. False while a lagging node could be the cause.
    fn is_rollback(&mut self, head: Header, stored: &RangeSet) -> bool {
        let depth = stored.newest().unwrap_or(0).saturating_sub(head.number);
        if depth > DEEPEST_ROLLBACK {
            self.error = Some(format!("every endpoint is {depth} blocks behind the index"));
        }
        let since = self.shorter_since.get_or_insert_with(Instant::now);
        since.elapsed() >= ROLLBACK_AFTER && depth <= DEEPEST_ROLLBACK
    }

    fn accept_head(
        &mut self,
        HeadReading {
            head, sure_time, ..
        }: HeadReading,
    ) {
        self.shorter_since = None;
        self.first_head.get_or_insert(head.number);
        if self.trusted_block.is_none() {
            (self.trusted_block, self.has_read_head) = (Some(id_of(&head)), false);
        }
        let has_moved = self.head.is_some_and(|last| last.number != head.number);
        self.moved = [self.moved[1], self.moved[2], has_moved];
        self.checks_without_progress = self.checks_without_progress.saturating_add(1);
        (self.head, self.sure_time) = (Some(head), sure_time);
        self.waiting = None;
    }

    fn unwind(&mut self, from_block: u64) -> ChainEvent {
        tracing::warn!(from_block, "the chain has changed; reading it again");
        self.trusted_block = None;
        if self.start.is_some_and(|(start, _)| from_block <= start) {
            self.start = None;
            self.question_start = None;
            self.retained_from = 0;
            self.next_check = Instant::now();
        }
        ChainEvent::Reorg(BlockRange {
            from: from_block,
            to: Quantity::LARGEST,
        })
    }

    /// The blocks to prune now. The block before the boundary stays, since it shows where a window
    /// of `retain` starts.
    fn expired(&mut self, boundary: Boundary, stored: &RangeSet) -> Option<BlockRange> {
        let oldest = stored.oldest()?;
        let keep_from = boundary.block().saturating_sub(1);
        match boundary {
            Boundary::BeforeAll(_) => None,
            Boundary::InGap(_) => {
                // The estimate must not cut the backfill short, so its start is searched for again.
                if let Some((start, retry)) = &mut self.start {
                    *retry = Some(Instant::now());
                    self.retained_from = keep_from.min(*start);
                }
                BlockRange::new(oldest, keep_from)
            }
            Boundary::Exact(_) => {
                self.retained_from = keep_from;
                let is_due = keep_from.saturating_sub(oldest) > stored.blocks() / PRUNE_ONE_IN;
                BlockRange::new(oldest, keep_from.saturating_sub(1)).filter(|_| is_due)
            }
        }
    }
}

async fn find_start(head_check: &HeadCheck, head: Header, time: u64) -> Result<BackfillStart, u64> {
    start::find(&head_check.rpc, head, time)
        .await
        .map_err(|error| {
            tracing::warn!(%error, "cannot find where the backfill starts; guessing for now");
            start::guess(head, time)
        })
}

async fn find_retained(
    head_check: &HeadCheck,
    tip: Moment,
    settings: &config::IndexerSettings,
) -> Result<Option<Boundary>, ReadError> {
    let Retain::For(retain) = settings.retain else {
        return Ok(None);
    };
    let time = tip.time.saturating_sub(retain.seconds());
    let boundary = head_check
        .index
        .read_async(move |index| timeline::first_block_after(index, time, tip));
    Ok(Some(boundary.await?))
}
