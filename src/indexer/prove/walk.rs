//! Reads every transfer of a range, oldest first. Each request starts at the last one's last log.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Instant;

use super::quiet::BlockEvidence;
use super::{LONGEST_LAG, Prover, RangeFailure, RangeReading, TRIES};
use crate::chain::BlockRange;
use crate::chain::rpc::Fault;
use crate::indexer::decode::Decoded;
use crate::indexer::fetch_error::ReadError;
use crate::indexer::log_reader::{LogFilter, left_out};

/// A margin that took in no log grows by this factor.
const MARGIN_GROWTH: u64 = 16;
/// No endpoint is known to hide logs because a range is this wide.
pub(super) const NARROW: u64 = 50;

/// A request that may reach past a gateway's head ends this much earlier, then four times as much.
const FIRST_RETREAT: u64 = 8;
const RETREAT_GROWTH: u64 = 4;

type WalkStep = Result<ControlFlow<()>, ReadError>;

struct RangeWalk<'a> {
    prover: Prover<'a>,
    reading: RangeReading,
    range: BlockRange,
    /// No request goes outside these blocks.
    bounds: BlockRange,
    /// The first block that is neither proven nor given up.
    cursor: u64,
    /// Where the next request starts, if the endpoint's width allows.
    start: u64,
    margin: u64,
    last_block: Option<LastBlock>,
    short_answers: u32,
    /// The blocks just before the cursor were given up, and no log has come since.
    is_in_omission: bool,
    /// How much earlier the next request ends if one near the head comes back empty. `None` once
    /// that has not helped.
    retreat: Option<u64>,
    /// While requests end early for that reason: their last block.
    reachable: Option<u64>,
}

/// The last block with logs in an answer, which may have been cut.
#[derive(Clone, Copy)]
struct LastBlock {
    number: u64,
    logs: usize,
    logs_in_answer: usize,
}

impl Prover<'_> {
    /// May stop early, so that what it has is stored soon.
    pub async fn read_all(&self, range: BlockRange) -> Result<RangeReading, ReadError> {
        let (began, mut walk) = (Instant::now(), RangeWalk::new(*self, range));
        while walk.cursor <= range.to.min(walk.last_allowed()) && !walk.should_stop(began) {
            let request = walk.next_request();
            let step = match walk.step(request).await {
                Err(error) => walk.on_error(request, error)?,
                Ok(step) => step,
            };
            if step.is_break() {
                break;
            }
        }
        Ok(walk.reading)
    }
}

impl<'a> RangeWalk<'a> {
    fn new(prover: Prover<'a>, range: BlockRange) -> Self {
        let is_refusing = prover.reader.learnt().is_refusing;
        let landmarks = prover.memory.landmarks();
        let margin = landmarks.margin();
        let near = range.from.checked_sub(1).map(|to| BlockRange {
            from: range.from.saturating_sub(margin * 4),
            to,
        });
        let known = near.and_then(|near| landmarks.within(near).next_back());
        Self {
            prover,
            reading: RangeReading::default(),
            range,
            bounds: match is_refusing {
                true => range,
                false => BlockRange {
                    from: 0,
                    to: prover.head.max(range.to),
                },
            },
            cursor: range.from,
            start: known.map_or(range.from.saturating_sub(margin), |known| known.block),
            margin,
            last_block: None,
            short_answers: 0,
            is_in_omission: false,
            retreat: Some(FIRST_RETREAT),
            reachable: None,
        }
    }

    /// A slow walk that is past its middle goes on to the end. Its short remainder would otherwise
    /// be a job of its own, with all of a job's headers.
    fn should_stop(&self, began: Instant) -> bool {
        match self.cursor > self.range.from.midpoint(self.range.to) {
            true => self.reading.is_large(),
            false => self.reading.is_enough(began),
        }
    }

    fn width(&self) -> u64 {
        let by_size = self.prover.memory.landmarks().blocks_a_request();
        let allowed = self.prover.reader.learnt().width.blocks();
        allowed.min(by_size + by_size / 16)
    }

    /// The blocks from `start` on that one request can have.
    fn reach(&self, start: u64) -> BlockRange {
        let width = self.width();
        let lowest = self.cursor.saturating_sub((width - 1) / 2);
        let from = start.max(lowest).max(self.bounds.from);
        let to = (from + width - 1).min(self.last_allowed());
        BlockRange { from, to }
    }

    fn last_allowed(&self) -> u64 {
        self.bounds.to.min(self.reachable.unwrap_or(u64::MAX))
    }

    /// A gateway that lags answers `[]` for all of a range that ends past its own head. So a
    /// request near the head that lacks even its known logs is repeated with an earlier end.
    fn retreats(&mut self, request: BlockRange) -> bool {
        let is_near_head = request.to + LONGEST_LAG > self.prover.head;
        let Some(retreat) = self.retreat.filter(|_| is_near_head) else {
            return false;
        };
        if request.to <= self.cursor || retreat > LONGEST_LAG {
            (self.retreat, self.reachable) = (None, None);
            return false;
        }
        self.reachable = Some(request.to.saturating_sub(retreat).max(self.cursor));
        self.retreat = Some(retreat * RETREAT_GROWTH);
        true
    }

    fn knows_a_log_in(&self, request: BlockRange) -> bool {
        let landmarks = self.prover.memory.landmarks();
        let mut logged = self.reading.logged.range(request.from..=request.to);
        logged.next().is_some() || landmarks.within(request).next().is_some()
    }

    fn next_request(&self) -> BlockRange {
        let reach = self.reach(self.start);
        let to = reach.to.min(self.range.to.saturating_add(self.margin));
        BlockRange { to, ..reach }
    }

    async fn step(&mut self, request: BlockRange) -> WalkStep {
        let answer = self
            .prover
            .ask(request, &LogFilter::Everything, &mut self.reading);
        let answer = answer.await?;
        if answer.logs() == 0 && self.knows_a_log_in(request) && self.retreats(request) {
            return Ok(Continue(()));
        }
        let earlier = self.last_block.filter(|last| last.number == self.cursor);
        let logs_here = answer.logs_in(self.cursor);
        match earlier {
            Some(earlier) if logs_here < earlier.logs => {
                if logs_here == 0 {
                    self.prover.caught(self.cursor);
                }
                return Ok(self.on_short_answer(request, request.to));
            }
            Some(earlier) if logs_here > earlier.logs => {
                self.prover.reader.learnt().cuts_at = Some(earlier.logs_in_answer);
            }
            _ => {}
        }
        let Some(logged) = answer.span().filter(|logged| logged.to >= self.cursor) else {
            return self.on_no_later_log(request, &answer).await;
        };
        if logged.from > self.cursor {
            if self.reaches_lower(request) {
                return Ok(Continue(()));
            }
            self.decide_empty(request, logged.from - 1).await?;
            if self.cursor != logged.from || self.cursor > self.range.to {
                return Ok(Continue(()));
            }
        }
        self.is_in_omission = false;
        self.on_logs(request, &answer, logged).await
    }

    /// The answer has a log at or before the cursor, and one at or after it.
    async fn on_logs(
        &mut self,
        request: BlockRange,
        answer: &Decoded,
        logged: BlockRange,
    ) -> WalkStep {
        let last = LastBlock {
            number: logged.to,
            logs: answer.logs_in(logged.to),
            logs_in_answer: answer.logs(),
        };
        let earlier = self.last_block.replace(last);
        let earlier = earlier.filter(|earlier| earlier.number == last.number);
        let has_advanced = logged.to > self.cursor;
        if has_advanced {
            self.accept(logged.to - 1, answer);
        }
        self.start = self.cursor;
        let is_near_head = logged.to + self.margin >= self.prover.head;
        if self.waits(request) && (is_near_head || !has_advanced) {
            return Ok(Break(()));
        }
        if logged.from < logged.to {
            return Ok(Continue(()));
        }
        // The same cap cannot end two answers at the same log if only one had earlier logs.
        let is_whole = |earlier: &LastBlock| {
            earlier.logs == last.logs && earlier.logs_in_answer > earlier.logs
        };
        let proof = earlier.filter(is_whole);
        self.last_block = proof.or(Some(last));
        if self.reaches_higher(request) {
            return Ok(Continue(()));
        }
        let evidence = match proof {
            _ if answer.block_with_lost_log().is_some() => BlockEvidence::Short,
            Some(_) => BlockEvidence::Whole,
            None => self.prover.lone_block(last.number, last.logs).await?,
        };
        match evidence {
            BlockEvidence::Whole => self.accept(last.number, answer),
            BlockEvidence::Short => return Ok(self.on_short_answer(request, last.number)),
            BlockEvidence::Lacking(reason) => self.give_up(last.number, &reason),
        }
        self.is_in_omission = false;
        self.decide_empty(request, request.to).await?;
        Ok(Continue(()))
    }

    async fn on_no_later_log(&mut self, request: BlockRange, answer: &Decoded) -> WalkStep {
        if let Some(logged) = answer.span() {
            // The logs in the margin may have filled a cap on results.
            if logged.from < logged.to && !self.waits(request) {
                self.start = logged.to;
                return Ok(Continue(()));
            }
            if self.reaches_higher(request) {
                return Ok(Continue(()));
            }
        }
        if self.waits(request) {
            return Ok(Break(()));
        }
        self.decide_empty(request, request.to).await?;
        Ok(Continue(()))
    }

    fn waits(&self, request: BlockRange) -> bool {
        self.prover.waits_for_next_log && request.to == self.prover.head
    }

    /// Moves the next request's start down to look for an earlier log, if it can go lower.
    fn reaches_lower(&mut self, request: BlockRange) -> bool {
        let depth = (self.cursor - request.from).max(1) * MARGIN_GROWTH;
        let start = self.reach(self.cursor.saturating_sub(depth)).from;
        let is_first = self.cursor == self.range.from && self.short_answers == 0;
        if is_first && start < request.from {
            self.start = start;
            return true;
        }
        false
    }

    fn reaches_higher(&mut self, request: BlockRange) -> bool {
        let can_grow = request.to < self.reach(request.from).to;
        if can_grow {
            self.margin = self.margin.saturating_mul(MARGIN_GROWTH);
        }
        can_grow
    }

    /// Judges the blocks from the cursor to `last`, in which the answer had no log.
    async fn decide_empty(&mut self, request: BlockRange, last: u64) -> Result<(), ReadError> {
        let Some(stretch) = BlockRange::new(self.cursor, last.min(self.range.to)) else {
            return Ok(());
        };
        let evidence = match self.is_in_omission {
            true => BlockEvidence::Lacking(left_out(stretch)),
            false => {
                self.prover
                    .quiet_stretch(stretch, &mut self.reading)
                    .await?
            }
        };
        match evidence {
            BlockEvidence::Whole => self.accept(stretch.to, &Decoded::default()),
            _ if self.reading.logged.is_empty() && self.retreats(request) => return Ok(()),
            BlockEvidence::Lacking(reason) => self.give_up(stretch.to, &reason),
            BlockEvidence::Short => {
                // A cap may have been used up by a large block before the cursor.
                if self.short_answers > 0 {
                    self.start = self.cursor;
                }
                let _ = self.on_short_answer(request, stretch.to);
                return Ok(());
            }
        }
        self.reading.has_seam = true;
        Ok(())
    }

    fn on_short_answer(&mut self, request: BlockRange, last: u64) -> ControlFlow<()> {
        self.short_answers += 1;
        let mut learnt = self.prover.reader.learnt();
        // Some endpoints answer a range that is too wide with no logs and no error.
        let safe = learnt.widest_with_logs.max(NARROW);
        if self.short_answers > 1 && request.blocks() > safe {
            learnt.width.refused(request.blocks(), Some(safe));
        }
        drop(learnt);
        if self.short_answers >= TRIES {
            let blocks = BlockRange {
                from: self.cursor,
                to: last.min(self.range.to),
            };
            self.give_up(blocks.to, &left_out(blocks));
        }
        Continue(())
    }

    fn accept(&mut self, last: u64, answer: &Decoded) {
        let blocks = BlockRange {
            from: self.cursor,
            to: last.min(self.range.to),
        };
        self.reading.accept(blocks, answer.transfers_in(blocks));
        self.reading.accept_markers(blocks, &answer.markers);
        self.move_past(last);
    }

    fn give_up(&mut self, last: u64, reason: &str) {
        let blocks = BlockRange {
            from: self.cursor,
            to: last,
        };
        let failures = &mut self.reading.failures;
        match failures.last_mut().filter(|_| self.is_in_omission) {
            Some(before) => before.blocks.to = last,
            None => failures.push(RangeFailure::of(blocks, self.prover.incomplete(reason))),
        }
        (self.is_in_omission, self.reading.has_seam) = (true, true);
        self.move_past(last);
    }

    fn move_past(&mut self, last: u64) {
        (self.cursor, self.start) = (last + 1, last + 1);
        self.short_answers = 0;
    }

    /// Keeps further requests clear of a block whose logs stay contradictory.
    fn avoid(&mut self, block: u64, reason: &str) {
        if block > self.cursor {
            self.bounds.to = block - 1;
            return;
        }
        self.bounds.from = block + 1;
        if block == self.cursor {
            self.give_up(block, reason);
            self.is_in_omission = false;
        }
    }

    fn on_error(&mut self, request: BlockRange, error: ReadError) -> WalkStep {
        let blocks = BlockRange {
            from: self.cursor,
            ..self.range
        };
        let is_about_logs = matches!(error, ReadError::Logs(_));
        let error = self.prover.blame(error, blocks)?;
        let has_margin = request.overlap(self.range) != Some(request);
        match error.fault {
            Fault::TooWide { hint } if request.blocks() > 1 && error.retry_after.is_none() => {
                let width = &mut self.prover.reader.learnt().width;
                width.refused(request.blocks(), hint);
                return Ok(Continue(()));
            }
            // The error may be about the margin around the range, so ask again without it.
            Fault::Pruned | Fault::Behind if has_margin && is_about_logs => {
                self.bounds = self.bounds.overlap(self.range).unwrap_or(self.range);
                return Ok(Continue(()));
            }
            Fault::BadBlock(block) if request.contains(block) => {
                self.avoid(block, &error.message);
                return Ok(Continue(()));
            }
            Fault::Pruned if is_about_logs => self.prover.reader.learnt().is_refusing = true,
            _ => {}
        }
        self.reading.failures.push(RangeFailure {
            width: request.blocks(),
            ..RangeFailure::of(blocks, error)
        });
        Ok(Break(()))
    }
}
