//! Reads a range's logs, and keeps only the blocks that are shown to be whole.
//!
//! A node may answer short without an error: pruning drops the start of an answer, and lag or
//! a cap drops its end. Behind a balancer, each request may meet another node. So an answer
//! proves only the blocks from its own first log up to, and not including, that of its last.

mod filtered;
mod quiet;
mod schemes;
mod walk;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub use self::quiet::MOST_SCANNED_HEADERS;
use super::decode::{Decoded, LoggedBlock};
use super::fetch_error::ReadError;
use super::headers;
use super::landmarks::{Landmarks, TRANSFERS_A_REQUEST};
use super::log_reader::{LogFilter, LogReader};
use crate::chain::rpc::{Fault, Rpc, RpcError};
use crate::chain::{BlockRange, Header, RangeSet};
use crate::store::marker::Marker;
use crate::store::transfer::{BlockId, Transfer};
use crate::util::sync::Lock;

/// A node that merely lags is no further than this behind the head.
pub const LONGEST_LAG: u64 = 1000;
/// A request whose response is known to be incomplete is sent this many times, since a load
/// balancer may pass it to another node.
const TRIES: u32 = 6;
/// A reading stops after this time or this many transfers, so that it is stored soon and uses
/// little memory.
const LONGEST_READING: Duration = Duration::from_secs(8);
const MOST_TRANSFERS: usize = 2 * TRANSFERS_A_REQUEST as usize;

/// What all readings of one indexer share.
#[derive(Default)]
pub struct ProverMemory {
    landmarks: Mutex<Landmarks>,
    /// Small ranges that were read whole, since the next filtered job may want them again.
    recent: Mutex<Vec<(Instant, RangeReading)>>,
    /// How many headers were read only because an endpoint has no old state.
    scanned_headers: AtomicU64,
}

impl ProverMemory {
    /// Uses up the allowance of headers for empty stretches, so that a short trial reads none.
    pub fn forbid_header_scans(&self) {
        let scanned = &self.scanned_headers;
        scanned.store(MOST_SCANNED_HEADERS, Ordering::Relaxed);
    }

    /// How many headers would have been read since [`Self::forbid_header_scans`].
    pub fn headers_not_scanned(&self) -> u64 {
        let scanned = self.scanned_headers.load(Ordering::Relaxed);
        scanned.saturating_sub(MOST_SCANNED_HEADERS)
    }

    pub fn landmarks(&self) -> MutexGuard<'_, Landmarks> {
        self.landmarks.locked()
    }

    pub fn forget(&self, range: BlockRange) {
        self.landmarks().remove(range);
        self.recent.locked().clear();
    }
}

#[derive(Clone, Copy)]
pub struct Prover<'a> {
    pub reader: &'a LogReader,
    pub rpc: &'a Rpc,
    pub memory: &'a ProverMemory,
    pub head: u64,
    /// Leave the blocks from the newest log onwards to the next poll. Its later logs will prove
    /// them complete without any extra request.
    pub waits_for_next_log: bool,
}

#[derive(Clone, Default)]
pub struct RangeReading {
    pub proven: RangeSet,
    /// Blocks that were judged by samples and balances, and not by every header.
    pub sampled: RangeSet,
    /// Ascending: those of `proven`.
    pub transfers: Vec<Transfer>,
    /// The blocks that were read with no filter.
    pub unfiltered: RangeSet,
    /// The blocks whose markers are all in `markers`, which ascend.
    pub with_markers: RangeSet,
    pub markers: Vec<Marker>,
    /// Every block that an answer had logs of, in the range or beside it.
    pub logged: BTreeMap<u64, LoggedBlock>,
    /// The times in the headers that were read on the way.
    pub header_times: BTreeMap<u64, u64>,
    /// Some answer shares no block with the next, so they may come from different forks.
    pub has_seam: bool,
    pub failures: Vec<RangeFailure>,
}

/// Blocks that this endpoint did not supply.
#[derive(Clone)]
pub struct RangeFailure {
    pub blocks: BlockRange,
    /// The request that failed: how many blocks it had, and whether it was filtered.
    pub width: u64,
    pub is_filtered: bool,
    pub error: RpcError,
}

impl RangeFailure {
    pub fn of(blocks: BlockRange, error: RpcError) -> Self {
        Self {
            blocks,
            width: blocks.blocks(),
            is_filtered: false,
            error,
        }
    }
}

impl RangeReading {
    pub fn holds(&self, block: BlockId) -> bool {
        let logged = self.logged.get(&block.number);
        logged.is_some_and(|logged| logged.id == block)
    }

    fn accept(&mut self, range: BlockRange, transfers: &[Transfer]) {
        self.proven.insert(range);
        self.transfers.extend_from_slice(transfers);
    }

    /// Takes the markers of an answer with no filter.
    fn accept_markers(&mut self, range: BlockRange, markers: &[Marker]) {
        self.unfiltered.insert(range);
        self.with_markers.insert(range);
        self.markers
            .extend_from_slice(Marker::within(markers, range));
    }

    /// Takes in what another reading saw on its way.
    fn join(&mut self, other: &Self) -> Result<(), ReadError> {
        self.has_seam |= other.has_seam;
        self.header_times.extend(&other.header_times);
        self.sampled.insert_all(&other.sampled);
        self.note_blocks(other.logged.values())
    }

    fn is_enough(&self, began: Instant) -> bool {
        let is_late = self.proven.blocks() > 0 && began.elapsed() > LONGEST_READING;
        is_late || self.is_large()
    }

    fn is_large(&self) -> bool {
        self.transfers.len() > MOST_TRANSFERS
    }

    fn note_headers(&mut self, headers: &[Header]) {
        let times = headers.iter().map(|h| (h.number, h.timestamp));
        self.header_times.extend(times);
    }

    fn note_blocks<'a>(
        &mut self,
        blocks: impl IntoIterator<Item = &'a LoggedBlock>,
    ) -> Result<(), ReadError> {
        for block in blocks {
            let earlier = self.logged.insert(block.id.number, *block);
            if let Some(earlier) = earlier.filter(|earlier| earlier.id != block.id) {
                return Err(ReadError::Reorg(earlier.id));
            }
        }
        Ok(())
    }
}

impl Prover<'_> {
    fn without_waiting(self) -> Self {
        Self {
            waits_for_next_log: false,
            ..self
        }
    }

    async fn ask(
        &self,
        range: BlockRange,
        filter: &LogFilter,
        reading: &mut RangeReading,
    ) -> Result<Decoded, ReadError> {
        // Before any answer, a rate limit is better met by another endpoint.
        let waits = !reading.logged.is_empty();
        let answer = self.reader.ask(range, filter, waits).await?;
        reading.note_blocks(&answer.blocks)?;
        match filter {
            LogFilter::Everything => self.memory.landmarks().note(range, &answer),
            _ => self.memory.landmarks().note_filtered(&answer),
        }
        Ok(answer)
    }

    async fn headers(&self, blocks: &[u64]) -> Result<Vec<Header>, ReadError> {
        Ok(headers::read(self.rpc, blocks).await?)
    }

    /// An endpoint with logs of a block but no header is of no use for it.
    fn blame(&self, error: ReadError, blocks: BlockRange) -> Result<RpcError, ReadError> {
        error.blamed_on(&self.reader.endpoint, blocks.to + LONGEST_LAG < self.head)
    }

    fn incomplete(&self, message: &str) -> RpcError {
        self.reader.endpoint.error(Fault::Incomplete, message)
    }

    /// Notes that the logs of `block` were left out of an answer that had room for them.
    fn caught(&self, block: u64) {
        if block + LONGEST_LAG < self.head {
            self.reader.learnt().omits_history = true;
        }
    }
}
