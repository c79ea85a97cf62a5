//! Reads one range of blocks, and returns it only as far as it is shown to be whole and canonical.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedSender;

use super::audit::Dispute;
use super::block_times::{self, Known, Times};
use super::fetch_error::ReadError;
use super::headers::{self, id_of};
use super::log_reader::LogReader;
use super::prove::{LONGEST_LAG, Prover, ProverMemory, RangeFailure, RangeReading};
use super::reads::Reads;
use crate::chain::clock::{self, Run};
use crate::chain::rpc::{Fault, Rpc};
use crate::chain::{BlockRange, Header, RangeSet};
use crate::store::Chunk;
use crate::store::marker::Marker;
use crate::store::transfer::BlockId;
use crate::store::{Index, Snapshot, StoreError};

pub struct Job {
    pub range: BlockRange,
    pub reader: Arc<LogReader>,
    pub reads: Reads,
    /// The range is accepted only if its transfers settle this.
    pub dispute: Option<Dispute>,
    pub head: Header,
    /// The newest block that is known to lie on one chain with all that is stored.
    pub trusted_block: BlockId,
    pub waits_for_next_log: bool,
    /// Receives the range as soon as its logs have arrived, so that the next request need not wait
    /// for its headers.
    pub logs_read: UnboundedSender<BlockRange>,
    pub memory: Arc<ProverMemory>,
    pub rpc: Arc<Rpc>,
    pub index: Arc<Index>,
}

/// Blocks in neither list were not reached, and are asked for again.
#[derive(Default)]
pub struct Fetched {
    pub chunks: Vec<Chunk>,
    pub failures: Vec<RangeFailure>,
    /// As [`RangeReading::sampled`].
    pub sampled: RangeSet,
}

/// What the index holds in and just before a job's range.
struct StoredRange {
    block_before: Option<BlockId>,
    times: Vec<Run>,
    is_timed: bool,
    whole: RangeSet,
    /// Those of blocks that were read by filter. `None` unless the scheme logs of all the range were read.
    markers: Option<Vec<Marker>>,
}

impl StoredRange {
    fn read(index: &Snapshot, range: BlockRange) -> Result<Self, StoreError> {
        let before = range.from.saturating_sub(1);
        let last = index.last_hash_up_to(before)?;
        let has_markers = index.schemes_read().gaps_in(range).blocks() == 0;
        Ok(Self {
            whole: index.coverage().clone(),
            markers: has_markers.then(|| index.kept_markers(range)).transpose()?,
            block_before: last.filter(|block| block.number + 1 == range.from),
            times: index.times(BlockRange {
                from: before,
                ..range
            })?,
            is_timed: index.timed().gaps_in(range).blocks() == 0,
        })
    }
}

impl Job {
    pub async fn run(self) -> Result<Fetched, ReadError> {
        let range = self.range;
        let stored = self
            .index
            .read_async(move |index| StoredRange::read(index, range));
        let mut stored = stored.await?;
        // Only a filtered chunk adds to what is stored. A whole one replaces it.
        stored.is_timed &= self.reads.is_filtered();
        stored.markers.take_if(|_| !self.reads.is_filtered());
        let mut reading = self.read(&stored).await?;
        if reading.failures.is_empty() {
            let _ = self.logs_read.send(range);
        }
        let mut fetched = Fetched {
            chunks: Vec::new(),
            failures: std::mem::take(&mut reading.failures),
            sampled: reading.sampled.overlap(&reading.proven),
        };
        match self.chunks(reading, &stored).await {
            Ok(chunks) => fetched.chunks = chunks,
            Err(error) => {
                let is_old = range.to + LONGEST_LAG < self.head.number;
                let error = error.blamed_on(&self.reader.endpoint, is_old)?;
                fetched.failures = vec![RangeFailure::of(range, error)];
            }
        }
        Ok(fetched)
    }

    async fn read(&self, stored: &StoredRange) -> Result<RangeReading, ReadError> {
        let prover = Prover {
            reader: &self.reader,
            rpc: &self.rpc,
            memory: &self.memory,
            head: self.head.number,
            waits_for_next_log: self.waits_for_next_log,
        };
        let mut reading = match &self.reads {
            Reads::Everything => prover.read_all(self.range).await?,
            Reads::SchemeLogs => RangeReading {
                proven: self.range.into(),
                has_seam: true,
                ..RangeReading::default()
            },
            Reads::Addresses(watched) => prover.read_watched(self.range, watched).await?,
        };
        if let Some(watched) = &self.reads.addresses() {
            match stored.markers {
                Some(_) => reading.markers.clear(),
                None => prover.add_markers(&mut reading, &self.index).await?,
            }
            let kept = stored.markers.as_deref().unwrap_or_default();
            let adding = prover.add_marked_blocks(&mut reading, kept, watched, &stored.whole);
            if let Err(error) = adding.await {
                let error = error.blamed_on(&self.reader.endpoint, false)?;
                reading.failures = vec![RangeFailure::of(self.range, error)];
                reading.proven = RangeSet::default();
            }
        }
        if let Some(dispute) = &self.dispute
            && !dispute.is_settled_by(&reading, &self.rpc).await
        {
            let error = reading.failures.pop().map(|failure| failure.error);
            let refusal = || {
                self.reader
                    .endpoint
                    .error(Fault::Incomplete, &dispute.to_string())
            };
            reading = RangeReading {
                failures: vec![RangeFailure::of(self.range, error.unwrap_or_else(refusal))],
                ..RangeReading::default()
            };
        }
        // A log carries its block's hash, so ending at such a block needs no header request.
        if let Some(last) = reading.proven.newest()
            && self.waits_for_next_log
            && last < self.range.to
        {
            let logged = reading.logged.range(..=last).next_back();
            let from = logged.map_or(0, |(block, _)| block + 1);
            reading.proven.remove(BlockRange { from, ..self.range });
        }
        Ok(reading)
    }

    async fn chunks(
        &self,
        mut reading: RangeReading,
        stored: &StoredRange,
    ) -> Result<Vec<Chunk>, ReadError> {
        let pieces = reading.proven.ranges().to_vec();
        let mut known = self.logged_times(&reading, stored);
        let mut all_times = Vec::new();
        let mut headers = BTreeMap::new();
        for &piece in &pieces {
            all_times.push(match stored.is_timed {
                true => stored.times.clone(),
                false => self.times(piece, &mut known, &mut headers).await?,
            });
        }
        self.check_chain(&reading, stored, &mut headers).await?;

        let mut chunks = Vec::new();
        let mut transfers = std::mem::take(&mut reading.transfers);
        for (&range, times) in pieces.iter().zip(all_times).rev() {
            transfers.truncate(transfers.partition_point(|t| t.position.block() <= range.to));
            let first = transfers.partition_point(|t| t.position.block() < range.from);
            let own = match first {
                0 => std::mem::take(&mut transfers),
                _ => transfers.split_off(first),
            };
            let mut numbers: Vec<u64> = own.iter().map(|t| t.position.block()).collect();
            numbers.extend((!stored.is_timed).then_some(range.to));
            numbers.dedup();
            let id_of = |number| {
                let logged = reading.logged.get(&number).map(|logged| logged.id);
                logged.or_else(|| headers.get(&number).map(id_of))
            };
            let markers = || Marker::within(&reading.markers, range).to_vec();
            chunks.push(Chunk {
                range,
                markers: stored.markers.is_none().then(markers),
                blocks: numbers.into_iter().filter_map(id_of).collect(),
                transfers: own,
                times,
                watched: self.reads.addresses(),
            });
        }
        Ok(chunks)
    }

    /// Shows that the reading lies on one chain with all that is stored. Reads each piece's last
    /// header too, unless a log gave its hash.
    async fn check_chain(
        &self,
        reading: &RangeReading,
        stored: &StoredRange,
        headers: &mut BTreeMap<u64, Header>,
    ) -> Result<(), ReadError> {
        let logged_trusted_block = reading.logged.get(&self.trusted_block.number);
        let contradicts_trusted_block =
            logged_trusted_block.is_some_and(|logged| logged.id != self.trusted_block);
        let Some(last) = reading.proven.newest() else {
            return match contradicts_trusted_block {
                true => Err(ReadError::Reorg(self.trusted_block)),
                false => Ok(()),
            };
        };
        let ends = reading.proven.ranges().iter().map(|piece| piece.to);
        let is_unknown = |end: &u64| {
            !stored.is_timed && !reading.logged.contains_key(end) && !headers.contains_key(end)
        };
        let mut wanted: Vec<u64> = ends.filter(is_unknown).collect();
        // A header comes in a request of its own, so perhaps from another fork than the logs.
        let needs_no_header =
            wanted.is_empty() && headers.is_empty() && reading.header_times.is_empty();
        let is_tied = reading.holds(self.trusted_block) && !reading.has_seam && needs_no_header;
        let is_old = last + LONGEST_LAG < self.head.number;
        // Such a reading stores no new hash, and a later reorg there would remove it anyway.
        let is_empty = reading.transfers.is_empty() && reading.markers.is_empty();
        let adds_nothing = stored.is_timed && is_empty && is_old;
        let (mut ours, mut theirs) = (Vec::new(), None);
        if !is_tied && !adds_nothing {
            ours.push(self.trusted_block);
            ours.extend((last > self.trusted_block.number).then(|| id_of(&self.head)));
            let newest_logged = reading.logged.range(..=last).next_back();
            theirs = newest_logged.map(|(_, logged)| logged.id);
        }
        let joins = |block: &BlockId| !stored.is_timed && !reading.holds(*block);
        ours.extend(stored.block_before.filter(joins));

        wanted.extend(
            theirs
                .map(|b| b.number)
                .filter(|n| !headers.contains_key(n)),
        );
        // A stored block's header confirms only what was read before it. So near the head, where
        // forks happen, those headers are read last.
        let mut own: Vec<u64> = ours.iter().map(|block| block.number).collect();
        wanted.retain(|number| !own.contains(number));
        if is_old {
            own.append(&mut wanted);
        }
        for numbers in [wanted, own] {
            let fresh = headers::read(&self.rpc, &numbers).await?;
            headers.extend(fresh.into_iter().map(|header| (header.number, header)));
        }

        let differs = |block: &BlockId| headers.get(&block.number).map(id_of) != Some(*block);
        if let Some(block) = ours.into_iter().find(differs) {
            return Err(ReadError::Reorg(block));
        }
        let Some(block) = theirs.filter(differs) else {
            return Ok(());
        };
        self.memory.forget(self.range);
        let message = format!("its logs for block {} are from another fork", block.number);
        Err(self.reader.endpoint.error(Fault::Behind, &message).into())
    }

    /// The times that need no request.
    fn logged_times(&self, reading: &RangeReading, stored: &StoredRange) -> KnownTimes {
        let mut certain = reading.header_times.clone();
        if let Some(before) = self.range.from.checked_sub(1) {
            certain.extend(clock::time_of(&stored.times, before).map(|time| (before, time)));
        }
        // The head's timestamp was read only once, so it is stored only if it fits Base's schedule.
        let (number, time) = (self.head.number, self.head.timestamp);
        if number == self.range.to && clock::is_on_base_schedule(number, time) {
            certain.insert(number, time);
        }
        let logged = reading.logged.values();
        let logged = logged.filter_map(|block| Some((block.id.number, block.time?)));
        KnownTimes {
            certain,
            logged: logged.collect(),
        }
    }

    async fn times(
        &self,
        range: BlockRange,
        known: &mut KnownTimes,
        headers: &mut BTreeMap<u64, Header>,
    ) -> Result<Vec<Run>, ReadError> {
        loop {
            let needed = match block_times::resolve(range, &known.all()) {
                Times::Exact(runs) => return Ok(runs),
                Times::Need(blocks) => blocks,
            };
            for header in headers::read(&self.rpc, &needed).await? {
                known.certain.insert(header.number, header.timestamp);
                headers.insert(header.number, header);
            }
        }
    }
}

struct KnownTimes {
    /// From headers, and from the index.
    certain: Known,
    logged: Known,
}

impl KnownTimes {
    /// The logs' own times count unless they disagree with the others.
    fn all(&self) -> Known {
        let (mut all, mut agree) = (self.logged.clone(), true);
        for (&block, &time) in &self.certain {
            agree &= all.insert(block, time).is_none_or(|logged| logged == time);
        }
        match agree && all.values().is_sorted() {
            true => all,
            false => self.certain.clone(),
        }
    }
}
