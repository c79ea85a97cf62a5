//! Reads some addresses' transfers by topic filter.
//!
//! Such an answer is mostly empty, and would prove nothing. So each filter also names a party to
//! a known transfer at either end of the range, and the answer must have both.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use alloy::primitives::Address;

use super::{Prover, RangeFailure, RangeReading, TRIES};
use crate::chain::BlockRange;
use crate::chain::rpc::Fault;
use crate::indexer::fetch_error::ReadError;
use crate::indexer::landmarks::Landmark;
use crate::indexer::log_reader::LogFilter;
use crate::store::Direction;
use crate::store::marker::Marker;
use crate::store::transfer::{Position, Side, Transfer};
use crate::util::sync::Lock;

/// geth takes 1,000 values at one topic position, and the two ends need theirs.
const ADDRESSES_A_FILTER: usize = 998;
/// Blocks that hold a payment are read together if they lie within this many of the first.
const NEIGHBOURING_BLOCKS: u64 = 10;
/// So few are read whole, in fewer calls than filters and their ends would take.
const FEW_TRANSFERS: f64 = 100.0;
const SAMPLE_GROWTH: u64 = 16;
const PIECE_GROWTH: u64 = 4;
const SAMPLES_AN_END: u32 = 3;
const KEPT_FOR: Duration = Duration::from_secs(10);
const MOST_KEPT_READINGS: usize = 64;
const MOST_KEPT_TRANSFERS: usize = 2000;

/// The blocks that are still to be read, if reading should go on.
type BlocksLeft = Result<Option<BlockRange>, ReadError>;

#[derive(Default)]
struct Parties {
    senders: BTreeSet<Address>,
    recipients: BTreeSet<Address>,
    /// The recipients whose payments are wanted with the rest of their blocks.
    paid: BTreeSet<Address>,
    /// The senders whose authorized transfers are wanted so too.
    spending: BTreeSet<Address>,
}

impl Parties {
    fn of(watched: &[(Address, Side)]) -> Self {
        let mut parties = Self::default();
        for &(address, side) in watched {
            match side {
                Side::Sent | Side::Spent => parties.senders.insert(address),
                Side::Received | Side::Paid => parties.recipients.insert(address),
            };
            parties.paid.extend((side == Side::Paid).then_some(address));
            parties
                .spending
                .extend((side == Side::Spent).then_some(address));
        }
        parties
    }

    fn paying_blocks<'a>(&self, transfers: impl Iterator<Item = &'a Transfer>) -> BTreeSet<u64> {
        let pays = |t: &&Transfer| {
            let is_spent = t.authorized && self.spending.contains(&t.from);
            is_spent || t.units.is_real() && self.paid.contains(&t.to)
        };
        transfers.filter(pays).map(|t| t.position.block()).collect()
    }

    fn keep_own(&self, transfers: &mut Vec<Transfer>, markers: &[Marker]) {
        let mut paying = self.paying_blocks(transfers.iter());
        paying.extend(marked_blocks(markers, transfers, &self.spending));
        transfers.retain(|t| {
            self.senders.contains(&t.from)
                || self.recipients.contains(&t.to)
                || paying.contains(&t.position.block())
        });
    }
}

/// The blocks that hold a step of a channel or an escrow, or a payment over Permit2 by a spender.
pub(super) fn marked_blocks(
    markers: &[Marker],
    transfers: &[Transfer],
    spenders: &BTreeSet<Address>,
) -> BTreeSet<u64> {
    let is_spent = |(at, _): (Position, _)| {
        let place = transfers.binary_search_by_key(&at, |t| t.position);
        place.is_ok_and(|place| spenders.contains(&transfers[place].from))
    };
    let counts =
        |marker: &&Marker| marker.needs_transfers() || marker.payment().is_some_and(is_spent);
    let marked = markers.iter().filter(counts);
    marked.map(|marker| marker.position.block()).collect()
}

/// Ranges that hold all of `blocks`, each to be read in one request.
pub(super) fn neighbourhoods(blocks: &BTreeSet<u64>) -> Vec<BlockRange> {
    let mut ranges = Vec::<BlockRange>::new();
    for &block in blocks {
        match ranges.last_mut() {
            Some(last) if block < last.from + NEIGHBOURING_BLOCKS => last.to = block,
            _ => ranges.push(BlockRange::single(block)),
        }
    }
    ranges
}

/// Which end of a range to search from.
#[derive(Clone, Copy)]
enum RangeEnd {
    Oldest,
    Newest,
}

struct FilteredRead<'a> {
    prover: Prover<'a>,
    parties: Parties,
    reading: RangeReading,
    /// How many blocks the last filtered request had.
    width: u64,
}

impl Prover<'_> {
    /// May stop early, as [`Self::read_all`] may.
    pub async fn read_watched(
        &self,
        range: BlockRange,
        watched: &[(Address, Side)],
    ) -> Result<RangeReading, ReadError> {
        let mut search = FilteredRead {
            prover: *self,
            parties: Parties::of(watched),
            reading: RangeReading::default(),
            width: range.blocks(),
        };
        let (began, mut rest) = (Instant::now(), Some(range));
        while let Some(blocks) = rest
            && !search.reading.is_enough(began)
        {
            rest = match search.read_some(blocks).await {
                Ok(rest) => rest,
                Err(error) => {
                    let failure = self.filtered_failure(blocks, search.width, error)?;
                    search.reading.failures.extend(failure);
                    None
                }
            };
        }
        Ok(search.reading)
    }

    /// A range that was too wide is no failure. The width is lowered and the remaining blocks are
    /// scheduled again, since reading them without a filter may now be cheaper.
    pub(super) fn filtered_failure(
        &self,
        blocks: BlockRange,
        width: u64,
        error: ReadError,
    ) -> Result<Option<RangeFailure>, ReadError> {
        let error = self.blame(error, blocks)?;
        Ok(match error.fault {
            Fault::TooWide { hint } if error.retry_after.is_none() => {
                self.reader.learnt().filtered_width.refused(width, hint);
                None
            }
            _ => Some(RangeFailure {
                width,
                is_filtered: true,
                ..RangeFailure::of(blocks, error)
            }),
        })
    }

    pub(super) async fn read_all_or_recall(
        &self,
        range: BlockRange,
    ) -> Result<RangeReading, ReadError> {
        let covers = |known: &&(Instant, RangeReading)| {
            known.0.elapsed() < KEPT_FOR && known.1.proven.gaps_in(range).blocks() == 0
        };
        let recalled = self.memory.recent.locked().iter().find(covers).cloned();
        if let Some((_, mut reading)) = recalled {
            reading.proven = range.into();
            reading.sampled = reading.sampled.overlap(&reading.proven);
            let transfers = &mut reading.transfers;
            transfers.retain(|t| range.contains(t.position.block()));
            return Ok(reading);
        }
        let reading = self.read_all(range).await?;
        if reading.failures.is_empty() && reading.transfers.len() <= MOST_KEPT_TRANSFERS {
            let mut recent = self.memory.recent.locked();
            recent.insert(0, (Instant::now(), reading.clone()));
            recent.truncate(MOST_KEPT_READINGS);
        }
        Ok(reading)
    }
}

impl FilteredRead<'_> {
    /// Reads the oldest part of `blocks`.
    async fn read_some(&mut self, blocks: BlockRange) -> BlocksLeft {
        let density = self.prover.memory.landmarks().density();
        let is_small = density.is_some_and(|d| d * blocks.blocks() as f64 <= FEW_TRANSFERS);
        if is_small {
            return self.read_whole(blocks, blocks).await;
        }
        let Some(low) = self.low_end(blocks).await? else {
            return self.read_until_a_log(blocks).await;
        };
        let Some(high) = self.high_end(blocks, &low).await? else {
            return self.read_whole(blocks, blocks).await;
        };
        let ends = [low, high];
        let proven = BlockRange {
            to: blocks.to.min(ends[1].block - 1),
            ..blocks
        };
        let Some(transfers) = self.between(&ends, proven).await? else {
            for end in ends {
                self.prover.memory.forget(BlockRange::single(end.block));
            }
            return self.read_whole(blocks, blocks).await;
        };
        self.reading.accept(proven, &transfers);
        let is_at_head = ends[0].block + self.allowed_width() > self.prover.head;
        let waits = self.prover.waits_for_next_log && is_at_head;
        Ok(BlockRange::new(proven.to + 1, blocks.to).filter(|_| !waits))
    }

    /// Reads ever larger pieces whole, until one has a log that a filtered request can start at.
    async fn read_until_a_log(&mut self, mut blocks: BlockRange) -> BlocksLeft {
        let mut size = self.prover.memory.landmarks().margin() * SAMPLE_GROWTH;
        loop {
            let piece = blocks.oldest(size);
            let rest = self.read_whole(piece, blocks).await?;
            let has_log = self
                .reading
                .logged
                .range(piece.from..=piece.to)
                .next()
                .is_some();
            match rest {
                Some(rest) if !has_log => (blocks, size) = (rest, size * PIECE_GROWTH),
                _ => return Ok(rest),
            }
        }
    }

    /// Reads `piece`, the oldest part of `blocks`, with no filter.
    async fn read_whole(&mut self, piece: BlockRange, blocks: BlockRange) -> BlocksLeft {
        let mut all = self.prover.read_all_or_recall(piece).await?;
        self.parties.keep_own(&mut all.transfers, &all.markers);
        self.reading.join(&all)?;
        for &range in all.proven.ranges() {
            self.reading.proven.insert(range);
            self.reading.accept_markers(range, &all.markers);
        }
        self.reading.transfers.append(&mut all.transfers);
        let goes_on = match all.failures.last_mut() {
            None => all.proven.newest() == Some(piece.to),
            Some(last) if last.error.fault == Fault::Incomplete => true,
            Some(refusal) => {
                // A refused range is halved from its newest block, so it must extend to the end.
                refusal.blocks.to = blocks.to;
                false
            }
        };
        self.reading.failures.append(&mut all.failures);
        Ok(BlockRange::new(piece.to + 1, blocks.to).filter(|_| goes_on))
    }

    fn allowed_width(&self) -> u64 {
        self.prover.reader.learnt().filtered_width.blocks()
    }

    /// How far outside `blocks` an end may lie.
    fn slack(&self, blocks: BlockRange) -> u64 {
        let margin = self.prover.memory.landmarks().margin();
        blocks
            .blocks()
            .max(margin * 4)
            .min(self.allowed_width() / 4)
    }

    /// A known transfer no later than the first block.
    async fn low_end(&mut self, blocks: BlockRange) -> Result<Option<Landmark>, ReadError> {
        let slack = self.slack(blocks);
        // An end inside the stored chain also ties the answer to that chain.
        let newest = match self.reading.proven.blocks() {
            0 => blocks.from.saturating_sub(slack.min(1)),
            _ => blocks.from,
        };
        let below = BlockRange::new(blocks.from.saturating_sub(slack), newest);
        self.landmark(below, RangeEnd::Newest).await
    }

    /// One after the last block. Failing that, as late a one as a request from `low` can reach.
    async fn high_end(
        &mut self,
        blocks: BlockRange,
        low: &Landmark,
    ) -> Result<Option<Landmark>, ReadError> {
        let limit = (low.block + self.allowed_width() - 1).min(self.prover.head);
        let above = BlockRange::new(blocks.to + 1, limit.min(blocks.to + self.slack(blocks)));
        let mut high = self.landmark(above, RangeEnd::Oldest).await?;
        let mut inside = BlockRange::new(blocks.from + 1, limit.min(blocks.to));
        high = high.or_else(|| self.on_an_earlier_track(inside?));
        for _ in 0..SAMPLES_AN_END {
            let (None, Some(part)) = (&high, inside) else {
                break;
            };
            high = self
                .landmark(Some(part.newest(part.blocks() / 4)), RangeEnd::Newest)
                .await?;
            inside = BlockRange::new(part.from, part.from.midpoint(part.to) - 1);
        }
        Ok(high)
    }

    /// A known transfer with another a full request after it, as an earlier pass over these blocks
    /// left them. One short request to get there saves a sample for each request after it.
    fn on_an_earlier_track(&self, within: BlockRange) -> Option<Landmark> {
        let width = self.allowed_width();
        let landmarks = self.prover.memory.landmarks();
        let has_next = |landmark: &&Landmark| {
            let reach = BlockRange::new(landmark.block + 1, landmark.block + width - 1);
            reach.is_some_and(|reach| landmarks.within(reach.newest(width / 64)).next().is_some())
        };
        landmarks.within(within).rev().find(has_next).cloned()
    }

    /// One that is known, else one from a small sample of whole blocks.
    async fn landmark(
        &mut self,
        within: Option<BlockRange>,
        end: RangeEnd,
    ) -> Result<Option<Landmark>, ReadError> {
        let Some(within) = within else {
            return Ok(None);
        };
        let mut size = self.prover.memory.landmarks().margin() + 1;
        for _ in 0..SAMPLES_AN_END {
            if let Some(quiet) = self.known(within, end, true) {
                return Ok(Some(quiet));
            }
            let most = self.prover.reader.learnt().width.blocks();
            let sample = match end {
                RangeEnd::Oldest => within.oldest(size.min(most)),
                RangeEnd::Newest => within.newest(size.min(most)),
            };
            let (filter, reading) = (&LogFilter::Everything, &mut self.reading);
            match self.prover.ask(sample, filter, reading).await {
                Err(ReadError::Logs(error)) if error.retry_after.is_none() => break,
                answer => answer?,
            };
            if sample == within {
                break;
            }
            size *= SAMPLE_GROWTH;
        }
        Ok(self
            .known(within, end, true)
            .or_else(|| self.known(within, end, false)))
    }

    /// Naming a busy party would bring all of its transfers, unless they are wanted anyway.
    fn known(&self, within: BlockRange, end: RangeEnd, must_be_quiet: bool) -> Option<Landmark> {
        let landmarks = self.prover.memory.landmarks();
        let is_cheap = |landmark: &Landmark, way, own: &BTreeSet<Address>| {
            let party = landmarks.quietest(landmark, way);
            own.is_empty() || party.is_some_and(|p| own.contains(&p) || !landmarks.may_be_busy(p))
        };
        let mut found = landmarks.within(within).filter(|landmark| {
            let is_quiet = is_cheap(landmark, Direction::Sent, &self.parties.senders)
                && is_cheap(landmark, Direction::Received, &self.parties.recipients);
            is_quiet || !must_be_quiet
        });
        match end {
            RangeEnd::Oldest => found.next().cloned(),
            RangeEnd::Newest => found.next_back().cloned(),
        }
    }

    /// The watched transfers of `proven`. `None` if the answers do not show that they are all.
    async fn between(
        &mut self,
        ends: &[Landmark; 2],
        proven: BlockRange,
    ) -> Result<Option<Vec<Transfer>>, ReadError> {
        let mut found = BTreeMap::<Position, Transfer>::new();
        // Only the senders' answers have authorizations, so they come last and win.
        for way in [Direction::Received, Direction::Sent] {
            let own = match way {
                Direction::Received => Vec::from_iter(self.parties.recipients.iter().copied()),
                Direction::Sent => Vec::from_iter(self.parties.senders.iter().copied()),
            };
            for some in own.chunks(ADDRESSES_A_FILTER) {
                let Some(transfers) = self.filter(some, way, ends, proven).await? else {
                    return Ok(None);
                };
                found.extend(transfers.into_iter().map(|t| (t.position, t)));
            }
        }
        for range in neighbourhoods(&self.parties.paying_blocks(found.values())) {
            let Some(transfers) = self.whole_blocks(range).await? else {
                return Ok(None);
            };
            found.extend(transfers.into_iter().map(|t| (t.position, t)));
        }
        let mut transfers = Vec::from_iter(found.into_values());
        self.parties.keep_own(&mut transfers, &[]);
        Ok(Some(transfers))
    }

    async fn whole_blocks(
        &mut self,
        range: BlockRange,
    ) -> Result<Option<Vec<Transfer>>, ReadError> {
        let prover = self.prover.without_waiting();
        let all = prover.read_all_or_recall(range).await?;
        self.reading.join(&all)?;
        Ok((all.proven.blocks() == range.blocks()).then_some(all.transfers))
    }

    async fn filter(
        &mut self,
        addresses: &[Address],
        way: Direction,
        ends: &[Landmark; 2],
        proven: BlockRange,
    ) -> Result<Option<Vec<Transfer>>, ReadError> {
        let mut named = addresses.to_vec();
        for end in ends {
            named.extend(self.prover.memory.landmarks().quietest(end, way));
        }
        named.sort_unstable();
        named.dedup();
        let filter = match way {
            Direction::Sent => LogFilter::SentBy(named),
            Direction::Received => LogFilter::ReceivedBy(named),
        };
        let mut request = BlockRange {
            from: ends[0].block,
            to: ends[1].block,
        };
        let (mut transfers, mut cursor, mut short_answers) = (Vec::new(), proven.from, 0);
        while cursor <= proven.to {
            self.width = request.blocks();
            let answer = match self.prover.ask(request, &filter, &mut self.reading).await {
                Err(ReadError::Logs(error)) if matches!(error.fault, Fault::BadBlock(_)) => {
                    return Ok(None);
                }
                answer => answer?,
            };
            match answer.span().filter(|logged| logged.from <= cursor) {
                Some(logged) if logged.to > request.from => {
                    if let Some(whole) = BlockRange::new(cursor, proven.to.min(logged.to - 1)) {
                        transfers.extend_from_slice(answer.transfers_in(whole));
                    }
                    (request.from, cursor) = (logged.to, cursor.max(logged.to));
                }
                _ if self.may_be_too_wide(request, short_answers) => {
                    let message = "it answers a wide range with no logs and no error";
                    let fault = Fault::TooWide { hint: None };
                    return Err(self.prover.reader.endpoint.error(fault, message).into());
                }
                _ if short_answers + 1 == TRIES => return Ok(None),
                _ => short_answers += 1,
            }
        }
        Ok(Some(transfers))
    }

    fn may_be_too_wide(&self, request: BlockRange, short_answers: u32) -> bool {
        let widest = self.prover.reader.learnt().widest_with_logs;
        short_answers >= TRIES / 2 && request.blocks() > widest.max(super::walk::NARROW) * 2
    }
}
