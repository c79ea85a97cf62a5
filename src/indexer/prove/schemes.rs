//! Reads the schemes' logs where the transfers are not read with them: for blocks that an earlier
//! release stored, and for those that are read by filter.
//!
//! These logs are too sparse to prove the ends of an answer. So the ends are asked for again with
//! USDC's authorizations, which are few beside the transfers and lie in many blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use alloy::primitives::Address;

use super::filtered::{marked_blocks, neighbourhoods};
use super::quiet::SMALLEST_CUT;
use super::walk::NARROW;
use super::{Prover, RangeFailure, RangeReading};
use crate::chain::rpc::Fault;
use crate::chain::{BlockRange, RangeSet};
use crate::indexer::decode::Decoded;
use crate::indexer::fetch_error::ReadError;
use crate::indexer::log_reader::{LogFilter, left_out};
use crate::store::marker::{Marker, Notice};
use crate::store::transfer::{Position, Side, Transfer};
use crate::store::{Index, Snapshot, StoreError};

/// How many blocks past both ends each try reaches, and which logs it asks for.
const TRIES: [(u64, &LogFilter); 4] = [
    (0, &LogFilter::Markers),
    (16, &LogFilter::MarkersAndAuthorizations),
    (256, &LogFilter::MarkersAndAuthorizations),
    (0, &LogFilter::MarkersAndAuthorizations),
];
/// So few blocks are unlikely to hold two markers, and start at the second try.
const FEW_BLOCKS: u64 = 400;

/// What the index holds of blocks in which an answer had no log.
#[derive(Default)]
struct Witness {
    /// The first transfer and the last, with their senders.
    ends: Vec<(Position, Address)>,
    authorized: Vec<Position>,
}

struct MarkerRead<'a> {
    prover: Prover<'a>,
    index: &'a Arc<Index>,
    reading: &'a mut RangeReading,
    markers: BTreeMap<Position, Marker>,
    /// Every log of the answers about the current piece.
    seen: BTreeSet<Position>,
    /// How many blocks the last request had.
    width: u64,
    /// The schemes' own logs spanned little of some piece, so later pieces skip the first try.
    are_markers_sparse: bool,
}

impl Prover<'_> {
    /// Adds the markers of the blocks that `reading` has proven, and takes from it those blocks
    /// whose markers cannot be shown to be whole.
    pub async fn add_markers(
        &self,
        reading: &mut RangeReading,
        index: &Arc<Index>,
    ) -> Result<(), ReadError> {
        let mut open = reading.proven.clone();
        if self.reader.contracts.emitters().next().is_none() {
            reading.with_markers = open;
            return Ok(());
        }
        open = open.without(&reading.with_markers);
        let mut search = MarkerRead {
            prover: *self,
            index,
            markers: BTreeMap::from_iter(reading.markers.iter().map(|m| (m.position, *m))),
            reading,
            seen: BTreeSet::new(),
            width: 0,
            are_markers_sparse: false,
        };
        let began = Instant::now();
        while let Some(&blocks) = open.ranges().first() {
            let width = search.allowed_width();
            let piece = blocks.oldest(width - 2 * TRIES[1].0.min(width / 8));
            match search.read_piece(piece, piece != blocks).await {
                Ok(done) => open.remove(done),
                Err(error) => {
                    let failure = self.filtered_failure(blocks, search.width, error)?;
                    search.reading.failures.extend(failure);
                    break;
                }
            }
            if search.reading.transfers.is_empty() && search.reading.is_enough(began) {
                break;
            }
        }
        reading.markers = search.markers.into_values().collect();
        reading.proven = reading.proven.overlap(&reading.with_markers);
        Ok(())
    }

    /// Adds every transfer of the blocks whose markers need them. `kept` are the markers that were
    /// read before, and `whole` is stored with all its transfers already.
    pub async fn add_marked_blocks(
        &self,
        reading: &mut RangeReading,
        kept: &[Marker],
        watched: &[(Address, Side)],
        whole: &RangeSet,
    ) -> Result<(), ReadError> {
        let spenders = watched.iter().filter(|(_, side)| *side == Side::Spent);
        let spenders = spenders.map(|(address, _)| *address).collect();
        let kept = kept.iter().filter(|marker| !marker.needs_transfers());
        let markers = Vec::from_iter(kept.chain(&reading.markers).copied());
        let mut blocks = marked_blocks(&markers, &reading.transfers, &spenders);
        blocks.retain(|&block| {
            let is_in = |set: &RangeSet| set.range_holding(block).is_some();
            is_in(&reading.proven) && !is_in(&reading.unfiltered) && !is_in(whole)
        });
        let mut found = BTreeMap::<Position, Transfer>::new();
        for range in neighbourhoods(&blocks) {
            let mut all = self.without_waiting().read_all_or_recall(range).await?;
            reading.join(&all)?;
            found.extend(all.transfers.iter().map(|t| (t.position, *t)));
            if all.proven.blocks() < range.blocks() {
                reading.failures.append(&mut all.failures);
                reading.proven.remove(BlockRange {
                    to: reading.proven.newest().unwrap_or(range.to),
                    ..range
                });
                break;
            }
        }
        found.retain(|at, _| blocks.contains(&at.block()));
        for transfer in reading.transfers.drain(..) {
            found.entry(transfer.position).or_insert(transfer);
        }
        reading.transfers = found.into_values().collect();
        Ok(())
    }
}

impl MarkerRead<'_> {
    fn allowed_width(&self) -> u64 {
        self.prover.reader.learnt().filtered_width.blocks()
    }

    /// Gives the part of `piece` that it has dealt with. If another piece follows, the blocks from
    /// the last log on are left to that one, whose request then starts at a log and needs no other.
    async fn read_piece(
        &mut self,
        piece: BlockRange,
        has_next: bool,
    ) -> Result<BlockRange, ReadError> {
        self.seen.clear();
        let afresh = |blocks: BlockRange| (blocks, usize::from(blocks.blocks() <= FEW_BLOCKS));
        let first_try = afresh(piece).1.max(self.are_markers_sparse.into());
        let (mut open, mut done) = (vec![(piece, first_try)], piece);
        while let Some((blocks, turn)) = open.pop() {
            let (reach, filter) = TRIES[turn];
            let request = self.around(blocks, reach);
            let answer = match self.ask(request, filter).await {
                // The error may be about the extra blocks at the ends, so ask again without them.
                Err(ReadError::Logs(error))
                    if request != blocks
                        && matches!(error.fault, Fault::Pruned | Fault::Behind) =>
                {
                    open.push((blocks, TRIES.len() - 1));
                    continue;
                }
                answer => answer?,
            };
            let spanned = answer.span().and_then(|logged| {
                BlockRange::new(logged.from, logged.to.checked_sub(1)?)?.overlap(blocks)
            });
            let spans_most = spanned.is_some_and(|spanned| spanned.blocks() * 2 > blocks.blocks());
            self.are_markers_sparse |= turn == 0 && !spans_most;
            if let Some(proven) = spanned {
                let leaves_rest = has_next && spans_most && blocks == piece;
                if leaves_rest {
                    done.to = proven.to;
                }
                self.reading.with_markers.insert(proven);
                let waits = self.prover.waits_for_next_log && request.to == self.prover.head;
                let is_due = |rest: &BlockRange| rest.to < proven.from || !(waits || leaves_rest);
                open.extend(blocks.without(proven).filter(is_due).map(afresh));
            } else if turn + 1 < TRIES.len() {
                open.push((blocks, turn + 1));
            } else if let Some(lone) = answer.span().filter(|_| answer.logs() >= SMALLEST_CUT) {
                self.read_whole(lone).await?;
                open.extend(blocks.without(lone).map(|rest| (rest, turn)));
            } else {
                self.judge_quiet(blocks).await?;
            }
        }
        Ok(done)
    }

    fn around(&self, blocks: BlockRange, reach: u64) -> BlockRange {
        let reach = reach.min(self.allowed_width().saturating_sub(blocks.blocks()) / 2);
        BlockRange {
            from: blocks.from.saturating_sub(reach),
            to: (blocks.to + reach).min(self.prover.head.max(blocks.to)),
        }
    }

    async fn ask(&mut self, request: BlockRange, filter: &LogFilter) -> Result<Decoded, ReadError> {
        self.width = request.blocks();
        let answer = self.prover.ask(request, filter, self.reading).await?;
        self.seen.extend(answer.positions());
        // A claim comes with no transfer, so nothing shows that it is from the same fork as the
        // other responses.
        let is_claim = |marker: &Marker| matches!(marker.notice, Notice::Claimed { .. });
        self.reading.has_seam |= answer.markers.iter().any(is_claim);
        let markers = answer.markers.iter();
        self.markers.extend(markers.map(|m| (m.position, *m)));
        Ok(answer)
    }

    /// A block with so many logs that a cap may have cut them.
    async fn read_whole(&mut self, block: BlockRange) -> Result<(), ReadError> {
        let prover = self.prover.without_waiting();
        let mut all = prover.read_all_or_recall(block).await?;
        self.reading.join(&all)?;
        self.markers
            .extend(all.markers.iter().map(|m| (m.position, *m)));
        if all.proven.blocks() > 0 {
            self.reading.with_markers.insert(block);
        }
        self.reading.failures.append(&mut all.failures);
        Ok(())
    }

    /// No answer has had two logs to put these blocks between. They count as read if the
    /// endpoint is seen to have logs there, and left out no authorization that is stored.
    async fn judge_quiet(&mut self, blocks: BlockRange) -> Result<(), ReadError> {
        let witness = move |index: &Snapshot| Witness::read(index, blocks);
        let witness = self.index.read_async(witness).await?;
        let was_seen = |at: &Position| self.seen.contains(&at.just_before());
        let is_whole = witness.authorized.iter().all(was_seen)
            && match witness.ends.is_empty() {
                true => self.has_logs_that_headers_show(blocks).await?,
                false => self.has_stored_transfers(blocks, &witness.ends).await?,
            };
        let endpoint = &self.prover.reader.endpoint;
        let widest = self.prover.reader.learnt().widest_with_logs;
        let message = left_out(blocks);
        if is_whole {
            self.reading.with_markers.insert(blocks);
            self.reading.has_seam = true;
        } else if blocks.blocks() > widest.max(NARROW) * 2 {
            self.width = blocks.blocks();
            return Err(endpoint
                .error(Fault::TooWide { hint: None }, &message)
                .into());
        } else {
            let error = endpoint.error(Fault::Incomplete, &message);
            self.reading.failures.push(RangeFailure::of(blocks, error));
        }
        Ok(())
    }

    /// Whether the endpoint returns transfers that the index already holds. An explicit error
    /// counts as yes, since it is not evidence that the endpoint drops logs.
    async fn has_stored_transfers(
        &mut self,
        blocks: BlockRange,
        ends: &[(Position, Address)],
    ) -> Result<bool, ReadError> {
        let senders = LogFilter::SentBy(ends.iter().map(|(_, sender)| *sender).collect());
        match self.ask(blocks, &senders).await {
            Ok(_) => Ok(ends.iter().all(|(at, _)| self.seen.contains(at))),
            Err(ReadError::Logs(error))
                if matches!(error.fault, Fault::Pruned | Fault::Unknown) =>
            {
                Ok(true)
            }
            Err(error) => Err(error),
        }
    }

    async fn has_logs_that_headers_show(&mut self, blocks: BlockRange) -> Result<bool, ReadError> {
        let headers = self.prover.headers(&[blocks.from, blocks.to]).await?;
        self.reading.note_headers(&headers);
        for header in headers {
            if self.prover.reader.may_have_logs(&header) == Some(true) {
                let block = BlockRange::single(header.number);
                if self.ask(block, &LogFilter::Everything).await?.logs() == 0 {
                    return self.prover.is_false_alarm(&header).await;
                }
            }
        }
        Ok(true)
    }
}

impl Witness {
    fn read(index: &Snapshot, blocks: BlockRange) -> Result<Self, StoreError> {
        let (mut witness, mut ends) = (Self::default(), Vec::new());
        index.each_transfer(blocks, None, |transfer, _| {
            ends.truncate(1);
            ends.push((transfer.position, transfer.from));
            let authorized = transfer.authorized.then_some(transfer.position);
            witness.authorized.extend(authorized);
            Ok::<_, StoreError>(())
        })?;
        for (position, sender) in ends {
            witness.ends.push((position, index.address_of(sender)?));
        }
        Ok(witness)
    }
}
