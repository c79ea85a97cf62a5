//! Keeps up with the head, and decides which blocks are wanted and which must go.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::{Goal, Indexer};
use crate::chain::rpc::Fault;
use crate::chain::{BlockRange, Header, Quantity};
use crate::config::{self, Retain};
use crate::indexer::endpoint_pool::Lane;
use crate::indexer::fetch_error::FetchError;
use crate::indexer::head::{HeadCheck, HeadReading, ONE_FETCH, Relation};
use crate::indexer::headers::id_of;
use crate::indexer::start::{self, Start};
use crate::indexer::timeline::{self, Boundary, Moment};
use crate::indexer::write_queue::Task;
use crate::store::Chunk;
use crate::store::transfer::BlockId;

/// A head that stays lower for this long means that the chain was cut back, not that a node lags.
const ROLLBACK_AFTER: Duration = Duration::from_secs(10);
/// A node further behind than this is taken to be resyncing, and costs no stored block.
const DEEPEST_ROLLBACK: u64 = 10_000;
const START_RETRY: Duration = Duration::from_secs(30);
/// Pruning waits until this share of `retain` has gone stale, and takes this many blocks at once.
const PRUNE_PARTS: u64 = 1000;
const BLOCKS_A_PRUNE: u64 = 200_000;
/// The newest blocks wait about this long for a later log, and then are proven by other means.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const WAITED_LOOKS: std::ops::RangeInclusive<u32> = 2..=10;
/// A watchlist's round takes over twice the calls of full scope's, so it comes less often.
const POLLS_A_WATCHLIST_ROUND: u32 = 4;

pub(super) struct Follower {
    pub looking: JoinSet<Result<News, FetchError>>,
    pub next_look: Instant,
    /// When the last check that succeeded began.
    pub last_sure: Option<Instant>,
    pub head: Option<Header>,
    sure_time: u64,
    /// The newest block that is known to lie on one chain with all that is stored.
    pub trusted_block: Option<BlockId>,
    /// Whether a job for the newest blocks has ended since a look last moved the trusted block.
    pub has_read_head: bool,
    /// Blocks that were read since the last look. Those left over wait for a later log.
    pub waiting: Option<BlockRange>,
    /// Whether each of the last three looks saw a new head, the newest last.
    moved: [bool; 3],
    looks_without_progress: u32,
    most_waited_looks: u32,
    pub suspect: Option<BlockId>,
    pub shorter_since: Option<Instant>,
    pub error: Option<String>,
    first_head: Option<u64>,
    /// Where the backfill starts, and when to look for that again if it is a guess.
    start: Option<(u64, Option<Instant>)>,
    /// Where the history of questions starts, if that is before the backfill and has been needed.
    question_start: Option<u64>,
    retained_from: u64,
}

pub(super) struct News {
    began: Instant,
    /// The trusted block that the head was compared with.
    trusted_block: Option<BlockId>,
    sighting: HeadReading,
    /// `Err` holds a guess.
    start: Option<Result<Start, u64>>,
    question_start: Option<Result<Start, u64>>,
    retained: Option<Boundary>,
}

impl Follower {
    pub fn new(poll: Duration) -> Self {
        let looks = LONGEST_WAIT.div_duration_f64(poll) as u32;
        Self {
            looking: JoinSet::new(),
            next_look: Instant::now(),
            last_sure: None,
            head: None,
            sure_time: 0,
            trusted_block: None,
            has_read_head: false,
            waiting: None,
            moved: [false; 3],
            looks_without_progress: 0,
            most_waited_looks: looks.clamp(*WAITED_LOOKS.start(), *WAITED_LOOKS.end()),
            suspect: None,
            shorter_since: None,
            error: None,
            first_head: None,
            start: None,
            question_start: None,
            retained_from: 0,
        }
    }

    /// Whether a later log is likely to come soon.
    pub fn expects_more(&self) -> bool {
        let moves = self.moved.iter().filter(|moved| **moved).count();
        moves > 1 && self.looks_without_progress <= self.most_waited_looks
    }

    /// Whether the blocks after `newest` are only those that came since the last few polls.
    pub fn is_keeping_up(&self, newest: u64) -> bool {
        let is_near = self
            .head
            .is_some_and(|head| head.number <= newest + ONE_FETCH);
        is_near && self.moved[2] && self.expects_more()
    }

    pub fn note_stored(&mut self, chunk: &Chunk, lane: Lane) {
        if lane == Lane::Head {
            self.looks_without_progress = 0;
            let known = self.trusted_block.iter().chain(chunk.blocks.last());
            self.trusted_block = known.max_by_key(|block| block.number).copied();
        }
    }
}

impl Indexer {
    /// Every block since the earlier of the backfill's start and the oldest stored, within `retain`.
    pub(super) fn wanted(&self) -> Option<BlockRange> {
        let follower = &self.follower;
        let (start, _) = follower.start?;
        let from = start.min(self.read_in_scope().oldest().unwrap_or(start));
        let head = follower.head?.number;
        let to = match self.goal {
            Goal::Follow => head,
            Goal::CatchUp => head.min(follower.first_head?),
        };
        BlockRange::new(from.max(follower.retained_from).min(to), to)
    }

    /// The same, and as far back as the history of watched and asked-about addresses is read.
    pub(super) fn wanted_for_questions(&self) -> Option<BlockRange> {
        let (wanted, follower) = (self.wanted()?, &self.follower);
        let starts = [follower.question_start, self.coverage.timed.oldest()];
        let from = starts.into_iter().flatten().fold(wanted.from, u64::min);
        BlockRange::new(from.max(follower.retained_from).min(wanted.from), wanted.to)
    }

    pub(super) fn knows_where_questions_start(&self) -> bool {
        let settings = &self.settings;
        let is_same = settings.watch_backfill_seconds() == settings.backfill.seconds();
        is_same || self.follower.question_start.is_some()
    }

    pub(super) fn lacks_question_start(&self) -> bool {
        self.watchlist.has_questions() && !self.knows_where_questions_start()
    }

    pub(super) fn look_if_due(&mut self) {
        let needs_question_start = self.lacks_question_start();
        let follower = &mut self.follower;
        let now = Instant::now();
        let is_urgent =
            needs_question_start && follower.error.is_none() && follower.shorter_since.is_none();
        if !follower.looking.is_empty() || follower.next_look > now && !is_urgent {
            return;
        }
        follower.next_look = now + self.settings.poll.0;
        let previous = follower.head.map(|head| Moment {
            block: head.number,
            time: follower.sure_time,
        });
        let head_check = HeadCheck {
            rpc: self.rpc.clone(),
            index: self.index.clone(),
            trusted_block: follower.trusted_block,
            suspect: follower.suspect.take(),
            previous,
            may_presume: self.goal == Goal::Follow,
        };
        let known_start = |(_, retry): (u64, Option<Instant>)| retry.is_none_or(|at| at > now);
        let needs_start = !follower.start.is_some_and(known_start);
        let settings = self.settings.clone();
        follower.looking.spawn(async move {
            let sighting = head_check.look().await?;
            let head = sighting.head;
            let tip = Moment {
                block: head.number,
                time: sighting.sure_time,
            };
            let find = async |is_needed, seconds| match is_needed {
                true => Some(find_start(&head_check, head, tip.time.saturating_sub(seconds)).await),
                false => None,
            };
            let start = find(needs_start, settings.backfill.seconds()).await;
            let question_start =
                find(needs_question_start, settings.watch_backfill_seconds()).await;
            Ok(News {
                began: now,
                trusted_block: head_check.trusted_block,
                retained: find_retained(&head_check, tip, &settings).await?,
                sighting,
                start,
                question_start,
            })
        });
    }

    pub(super) fn on_news(&mut self, news: Result<News, FetchError>) -> Result<()> {
        let news = match news {
            Ok(news) => news,
            Err(FetchError::Store(error)) if !error.is_passing() => return Err(error.into()),
            Err(FetchError::Headers(errors)) if errors.all(&Fault::WrongChain) => bail!(errors),
            Err(error) => {
                self.follower.error = Some(format!("cannot read the chain's head: {error}"));
                return Ok(());
            }
        };
        self.follower.error = None;
        self.follower.last_sure = Some(news.began);
        self.auditor.looks_since_round += 1;
        if self.accept_head(news.sighting, news.trusted_block) {
            self.space_watchlist_rounds(news.began);
            self.accept_start(news.start);
            self.accept_question_start(news.question_start);
            self.prune(news.retained.filter(|_| self.can_write()));
        }
        if self.can_write() {
            self.writes.send(Task::Refresh);
        }
        Ok(())
    }

    fn space_watchlist_rounds(&mut self, looked_at: Instant) {
        if !self.reads_everything() && self.follower.moved[2] && self.follower.suspect.is_none() {
            self.follower.next_look = looked_at + self.settings.poll.0 * POLLS_A_WATCHLIST_ROUND;
        }
    }

    /// False while it is unclear whether a node lags or the chain got shorter.
    fn accept_head(&mut self, sighting: HeadReading, compared: Option<BlockId>) -> bool {
        let HeadReading {
            head,
            sure_time,
            relation,
        } = sighting;
        match relation {
            Relation::Presumed => {}
            Relation::Extends | Relation::Apart => {
                // Blocks that were read meanwhile were not compared with this head.
                let is_reading = self.jobs.has_one_in(Lane::Head);
                if self.follower.trusted_block == compared && !is_reading {
                    self.follower.trusted_block = None;
                }
            }
            Relation::ForkedBelow(blocks) => {
                tracing::warn!(%blocks, "stored blocks are from another fork; reading them again");
                self.forget(blocks);
            }
            Relation::Forked { first_wrong } => self.unwind(first_wrong),
            Relation::Shorter { first_unsure } => {
                let depth = self
                    .coverage
                    .timed
                    .newest()
                    .unwrap_or(0)
                    .saturating_sub(head.number);
                if depth > DEEPEST_ROLLBACK {
                    let error = format!("every endpoint is {depth} blocks behind the index");
                    self.follower.error = Some(error);
                }
                let since = self.follower.shorter_since.get_or_insert_with(Instant::now);
                if since.elapsed() < ROLLBACK_AFTER || depth > DEEPEST_ROLLBACK {
                    return false;
                }
                self.unwind(first_unsure);
            }
        }
        self.follower.shorter_since = None;
        self.follower.first_head.get_or_insert(head.number);
        let follower = &mut self.follower;
        if follower.trusted_block.is_none() {
            (follower.trusted_block, follower.has_read_head) = (Some(id_of(&head)), false);
        }
        let has_moved = follower.head.is_some_and(|last| last.number != head.number);
        follower.moved = [follower.moved[1], follower.moved[2], has_moved];
        follower.looks_without_progress = follower.looks_without_progress.saturating_add(1);
        (follower.head, follower.sure_time) = (Some(head), sure_time);
        follower.waiting = None;
        true
    }

    fn unwind(&mut self, first_wrong: u64) {
        tracing::warn!(
            from_block = first_wrong,
            "the chain has changed; reading it again"
        );
        self.abandon_jobs();
        self.follower.trusted_block = None;
        if self
            .follower
            .start
            .is_some_and(|(start, _)| first_wrong <= start)
        {
            self.follower.start = None;
            self.follower.question_start = None;
            self.follower.retained_from = 0;
            self.follower.next_look = Instant::now();
        }
        self.forget(BlockRange {
            from: first_wrong,
            to: Quantity::LARGEST,
        });
    }

    fn accept_start(&mut self, start: Option<Result<Start, u64>>) {
        match start {
            Some(Ok(Start { block, is_genesis })) => {
                self.follower.start = Some((block, None));
                if is_genesis {
                    self.writes.send(Task::SetFirstBlock(block));
                }
            }
            Some(Err(guess)) => {
                self.follower.start = Some((guess, Some(Instant::now() + START_RETRY)));
            }
            None => {}
        }
    }

    fn accept_question_start(&mut self, start: Option<Result<Start, u64>>) {
        let Some(start) = start else {
            return;
        };
        if let Ok(Start {
            block,
            is_genesis: true,
        }) = start
        {
            self.writes.send(Task::SetFirstBlock(block));
        }
        self.follower.question_start = Some(start.map_or_else(|guess| guess, |start| start.block));
        self.watchlist.start_over();
    }

    /// The block before the boundary stays, since it shows where a window of `retain` starts.
    fn prune(&mut self, retained: Option<Boundary>) {
        let (Some(boundary), Some(oldest)) = (retained, self.coverage.timed.oldest()) else {
            return;
        };
        let keep_from = boundary.block().saturating_sub(1);
        let (stale_to, is_due) = match boundary {
            Boundary::BeforeAll(_) => return,
            Boundary::InGap(_) => {
                // The estimate must not cut the backfill short, so its start is looked for again.
                if let Some((start, retry)) = &mut self.follower.start {
                    *retry = Some(Instant::now());
                    self.follower.retained_from = keep_from.min(*start);
                }
                (keep_from, true)
            }
            Boundary::Exact(_) => {
                self.follower.retained_from = keep_from;
                let stale = keep_from.saturating_sub(oldest);
                let is_due = stale > self.coverage.timed.blocks() / PRUNE_PARTS;
                (keep_from.saturating_sub(1), is_due)
            }
        };
        if !is_due {
            return;
        }
        let stale = self
            .coverage
            .timed
            .overlap(&BlockRange::new(oldest, stale_to).into_iter().collect());
        for range in stale.ranges() {
            for from in (range.from..=range.to).step_by(BLOCKS_A_PRUNE as usize) {
                let to = range.to.min(from + BLOCKS_A_PRUNE - 1);
                self.drop_blocks(BlockRange { from, to }, Task::Prune);
            }
        }
    }
}

async fn find_start(head_check: &HeadCheck, head: Header, time: u64) -> Result<Start, u64> {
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
) -> Result<Option<Boundary>, FetchError> {
    let Retain::For(retain) = settings.retain else {
        return Ok(None);
    };
    let time = tip.time.saturating_sub(retain.seconds());
    let boundary = head_check
        .index
        .read_async(move |index| timeline::first_block_after(index, time, tip));
    Ok(Some(boundary.await?))
}
