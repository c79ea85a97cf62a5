//! Decides whether blocks are complete when no response has logs on both sides of them.
//!
//! Base has logs in nearly every block, so on Base this is needed only for the newest block and for
//! false responses. A test chain may be empty for days.

use std::sync::atomic::Ordering;

use super::{LONGEST_LAG, Prover, RangeReading};
use crate::chain::{BlockRange, Header, Quantity};
use crate::indexer::balances::{self, TokenBalance};
use crate::indexer::fetch_error::ReadError;
use crate::indexer::log_reader::LogFilter;

/// A stretch this short has all its headers read, as has this much of one that ends at the head.
const SHORT_STRETCH: u64 = 32;
const BLOCKS_A_SAMPLE: u64 = 128;
const SAMPLES: std::ops::RangeInclusive<u64> = 4..=32;
/// On a busy chain the first few headers decide, so reading starts small.
const FIRST_HEADERS: usize = 4;
const MOST_HEADERS_AT_ONCE: usize = 200;
/// How many headers one process reads because an endpoint serves no old balances. After that, empty
/// stretches are only sampled.
pub const MOST_SCANNED_HEADERS: u64 = 30_000;
const WALLETS_COMPARED: usize = 5;
const REPEATS_WITHOUT_EVIDENCE: u32 = 3;
/// No endpoint is taken to cut its answers at fewer logs.
pub(super) const SMALLEST_CUT: usize = 5;

pub(super) enum BlockEvidence {
    Whole,
    /// The endpoint has logs that its answer left out.
    Short,
    /// The endpoint does not supply the blocks, for this reason.
    Lacking(String),
}

enum Blooms {
    Clear,
    /// They are absent, or do not show transfers that are known.
    Useless,
    Show(BlockEvidence),
}

impl Prover<'_> {
    /// Whether a block, which an answer had alone with this many logs, has no more.
    pub(super) async fn lone_block(
        &self,
        block: u64,
        logs: usize,
    ) -> Result<BlockEvidence, ReadError> {
        let (cuts_at, largest) = {
            let learnt = self.reader.learnt();
            (learnt.cuts_at, learnt.largest_answer)
        };
        let cut = || format!("it cuts answers at {logs} logs, and block {block} may have more");
        if cuts_at == Some(logs) {
            return Ok(BlockEvidence::Lacking(cut()));
        }
        if logs < SMALLEST_CUT {
            return Ok(BlockEvidence::Whole);
        }
        let Some(all) = self.reader.block_logs(block).await? else {
            return Ok(BlockEvidence::Whole);
        };
        if all.wanted > logs || all.bloom.is_zero() {
            return Ok(BlockEvidence::Short);
        }
        if logs < largest {
            return Ok(BlockEvidence::Whole);
        }
        // The header's Bloom filter covers all of the block's logs, so any extra bit in it belongs
        // to a log that the endpoint did not return.
        let header = self.headers(&[block]).await?.pop();
        Ok(match header.and_then(|header| header.logs_bloom) {
            Some(bloom) if !all.bloom.contains(&bloom) => BlockEvidence::Lacking(cut()),
            _ => BlockEvidence::Whole,
        })
    }

    /// Whether blocks that an answer had no log of are empty.
    pub(super) async fn quiet_stretch(
        &self,
        stretch: BlockRange,
        reading: &mut RangeReading,
    ) -> Result<BlockEvidence, ReadError> {
        let is_short = stretch.blocks() <= SHORT_STRETCH;
        if !is_short && self.has_logs(stretch, reading).await? {
            return Ok(BlockEvidence::Short);
        }
        let reads_all = is_short || self.reader.learnt().omits_history;
        let blocks = match reads_all {
            true => newest_first(stretch),
            false => self.sample(stretch),
        };
        let has_blooms = match self.search(&blocks, reading).await? {
            Blooms::Show(evidence) => return Ok(evidence),
            Blooms::Clear if reads_all => return Ok(BlockEvidence::Whole),
            Blooms::Clear => true,
            Blooms::Useless => false,
        };
        if self.has_logs(stretch, reading).await? {
            return Ok(BlockEvidence::Short);
        }
        if !reads_all {
            reading.sampled.insert(stretch);
        }
        match self.changed_account(stretch).await {
            Some(None) => Ok(BlockEvidence::Whole),
            Some(Some(account)) if !has_blooms => Ok(BlockEvidence::Lacking(format!(
                "it has no logs for blocks {stretch}, in which {account} changed"
            ))),
            None if !has_blooms => self.without_evidence(stretch, reading).await,
            None if !self.may_scan(stretch) => Ok(BlockEvidence::Whole),
            _ => match self.search(&newest_first(stretch), reading).await? {
                Blooms::Show(evidence) => Ok(evidence),
                Blooms::Clear => {
                    reading.sampled.remove(stretch);
                    Ok(BlockEvidence::Whole)
                }
                Blooms::Useless => self.without_evidence(stretch, reading).await,
            },
        }
    }

    /// Asks again, since another node may answer.
    async fn has_logs(
        &self,
        range: BlockRange,
        reading: &mut RangeReading,
    ) -> Result<bool, ReadError> {
        let has_logs = self
            .ask(range, &LogFilter::Everything, reading)
            .await?
            .logs()
            > 0;
        if has_logs {
            self.caught(range.to);
        }
        Ok(has_logs)
    }

    /// Lag hides the newest blocks, and pruning those just before the first log that was seen.
    fn sample(&self, stretch: BlockRange) -> Vec<u64> {
        let newest = match stretch.to + LONGEST_LAG >= self.head {
            true => SHORT_STRETCH,
            false => FIRST_HEADERS as u64,
        };
        let count = (stretch.blocks() / BLOCKS_A_SAMPLE).clamp(*SAMPLES.start(), *SAMPLES.end());
        let anywhere = (0..count).map(|_| fastrand::u64(stretch.from..=stretch.to));
        let mut blocks = newest_first(stretch.newest(newest));
        blocks.extend(anywhere);
        blocks
    }

    fn may_scan(&self, stretch: BlockRange) -> bool {
        let scanned = &self.memory.scanned_headers;
        scanned.fetch_add(stretch.blocks(), Ordering::Relaxed) < MOST_SCANNED_HEADERS
    }

    async fn search(
        &self,
        mut blocks: &[u64],
        reading: &mut RangeReading,
    ) -> Result<Blooms, ReadError> {
        if !self.blooms_may_be_true().await {
            return Ok(Blooms::Useless);
        }
        let mut size = FIRST_HEADERS;
        while !blocks.is_empty() {
            let (now, later) = blocks.split_at(size.min(blocks.len()));
            let headers = self.headers(now).await?;
            reading.note_headers(&headers);
            for header in &headers {
                let evidence = match self.reader.may_have_logs(header) {
                    None => return Ok(Blooms::Useless),
                    Some(false) => continue,
                    Some(true) => self.suspect_block(header, reading).await?,
                };
                if !matches!(evidence, BlockEvidence::Whole) {
                    return Ok(Blooms::Show(evidence));
                }
            }
            (blocks, size) = (later, (size * 8).min(MOST_HEADERS_AT_ONCE));
        }
        Ok(Blooms::Clear)
    }

    /// Whether this chain's Bloom filters can be trusted. They are tested once, on a block that is
    /// known to hold a transfer.
    async fn blooms_may_be_true(&self) -> bool {
        let everywhere = BlockRange {
            from: 0,
            to: Quantity::LARGEST,
        };
        let (known, landmark) = {
            let landmarks = self.memory.landmarks();
            let newest = landmarks.within(everywhere).next_back().cloned();
            (landmarks.blooms_are_true, newest)
        };
        let (None, Some(landmark)) = (known, landmark) else {
            return known.unwrap_or(true);
        };
        let headers = self.rpc.headers(&[landmark.block]).await;
        let mut headers = headers.into_iter().flatten();
        let header = headers.find(|header| header.hash == landmark.hash);
        let are_true = header.map(|header| header.may_hold_transfer() == Some(true));
        self.memory.landmarks().blooms_are_true = are_true;
        are_true.unwrap_or(true)
    }

    /// For a block whose Bloom filter matches although no log was returned. Other contracts' logs
    /// can set the same bits, but then the endpoint must return those logs.
    async fn suspect_block(
        &self,
        header: &Header,
        reading: &mut RangeReading,
    ) -> Result<BlockEvidence, ReadError> {
        let block = header.number;
        let all = self.reader.block_logs(block).await?;
        let explains = |bloom| header.logs_bloom.as_ref() == Some(bloom);
        let has_logs = match &all {
            Some(all) if all.wanted > 0 => true,
            Some(all) if explains(&all.bloom) => return Ok(BlockEvidence::Whole),
            _ => self.has_logs(BlockRange::single(block), reading).await?,
        };
        self.caught(block);
        Ok(match has_logs {
            true => BlockEvidence::Short,
            false => BlockEvidence::Lacking(format!(
                "it has no logs for block {block}, whose header shows some; they may be pruned"
            )),
        })
    }

    /// Whether other contracts' logs set the bits of a block in which an answer had none.
    pub(super) async fn is_false_alarm(&self, header: &Header) -> Result<bool, ReadError> {
        let evidence = self
            .suspect_block(header, &mut RangeReading::default())
            .await?;
        Ok(matches!(evidence, BlockEvidence::Whole))
    }

    /// The first balance that changed in the stretch. The outer `None`: the state is not served.
    async fn changed_account(&self, stretch: BlockRange) -> Option<Option<TokenBalance>> {
        let wallets = self.memory.landmarks().busiest(WALLETS_COMPARED);
        let mut accounts = vec![TokenBalance::Supply];
        accounts.extend(wallets.into_iter().map(TokenBalance::Wallet));
        let changes = balances::changes_at(&self.reader.endpoint, &accounts, stretch).await?;
        let mut both = accounts.into_iter().zip(changes);
        Some(
            both.find(|(_, change)| *change != 0)
                .map(|(account, _)| account),
        )
    }

    async fn without_evidence(
        &self,
        stretch: BlockRange,
        reading: &mut RangeReading,
    ) -> Result<BlockEvidence, ReadError> {
        for _ in 0..REPEATS_WITHOUT_EVIDENCE {
            if self.has_logs(stretch, reading).await? {
                return Ok(BlockEvidence::Short);
            }
        }
        if self.memory.landmarks().must_hold_transfers(stretch) {
            self.caught(stretch.to);
            return Ok(BlockEvidence::Lacking(format!(
                "it has no logs for blocks {stretch} of a busy chain, \
                 and neither logsBloom nor balances to show that there are none"
            )));
        }
        for last in self.headers(&[stretch.to]).await? {
            if self.reader.has_logs_by_hash(last.hash).await? {
                return Ok(BlockEvidence::Short);
            }
        }
        Ok(BlockEvidence::Whole)
    }
}

fn newest_first(range: BlockRange) -> Vec<u64> {
    (range.from..=range.to).rev().collect()
}
