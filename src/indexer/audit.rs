//! The standing audit: do the indexed transfers explain how some balances, and the supply, changed?
//!
//! It catches what no proof of a single answer can: logs that are missing from its middle, and
//! whatever an earlier release stored wrong.

use std::fmt;
use std::sync::Arc;

use alloy::primitives::Address;
use serde::{Deserialize, Serialize};

use super::balances::{self, TokenBalance};
use super::inspect;
use super::log_reader::{LogFilter, LogReader};
use super::prove::RangeReading;
use crate::chain::rpc::Rpc;
use crate::chain::{BlockRange, RangeSet};
use crate::store::transfer::BlockId;
use crate::store::{Index, Snapshot, StoreError};

const WALLETS_A_ROUND: usize = 3;
/// A day of Base. It bounds the time that summing a busy wallet's flows takes.
const MOST_BLOCKS: u64 = 432_000;
/// Nodes without an archive may keep the state of only the last 128 blocks.
const SHALLOW_STATE: u64 = 100;
const SAMPLED_BLOCKS: usize = 8;
/// A mismatch is narrowed to this many blocks, in at most this many halvings.
const NARROW_ENOUGH: u64 = 32;
const MOST_HALVINGS: u32 = 48;
/// Where no state is served, about this many transfers are asked for again.
const TRANSFERS_COMPARED: u64 = 200;

/// Blocks whose logs did not explain a balance. They count as unread until some endpoint's do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dispute {
    pub blocks: BlockRange,
    account: TokenBalance,
    /// The change of the balance, according to `eth_call`.
    change: i128,
}

impl Dispute {
    /// If the logs still disagree, the balance is read again, since the first reading may have been
    /// the wrong one.
    pub async fn is_settled_by(&self, reading: &RangeReading, rpc: &Rpc) -> bool {
        if reading.proven.blocks() != self.blocks.blocks() {
            return false;
        }
        let logged = self.account.change_by(&reading.transfers);
        logged == self.change
            || balances::changes(rpc, &[self.account], self.blocks).await == Some(vec![logged])
    }
}

impl fmt::Display for Dispute {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            blocks, account, ..
        } = self;
        write!(out, "its logs for blocks {blocks} do not explain {account}")
    }
}

pub enum AuditFinding {
    Matched(BlockRange),
    /// No endpoint served what it takes, or the chain or the index changed meanwhile.
    Unchecked,
    Mismatch {
        /// To be read again.
        blocks: RangeSet,
        disputes: Vec<Dispute>,
    },
}

pub struct Round {
    pub rpc: Arc<Rpc>,
    pub readers: Vec<Arc<LogReader>>,
    pub index: Arc<Index>,
    pub trusted_block: BlockId,
    /// The addresses that the operator cares most about.
    pub watch: Vec<Address>,
    /// The blocks to choose from.
    pub among: RangeSet,
}

/// Blocks over which the state and the index disagree about one account.
#[derive(Clone, Copy)]
struct Suspect {
    blocks: BlockRange,
    change: i128,
}

impl Round {
    pub async fn run(self) -> Result<AuditFinding, StoreError> {
        let Some(range) = choose_range(&self.among) else {
            return Ok(AuditFinding::Unchecked);
        };
        let mut finding = self.compare_balances(range).await?;
        let is_new = range.to + SHALLOW_STATE > self.trusted_block.number;
        if matches!(finding, AuditFinding::Unchecked) && is_new && range.blocks() > SHALLOW_STATE {
            finding = self.compare_balances(range.newest(SHALLOW_STATE)).await?;
        }
        if matches!(finding, AuditFinding::Unchecked) {
            finding = self.compare_logs(range).await?;
        }
        if let AuditFinding::Mismatch { .. } = finding {
            let headers = self.rpc.headers(&[self.trusted_block.number]).await;
            if !headers
                .iter()
                .flatten()
                .any(|h| h.hash == self.trusted_block.hash)
            {
                return Ok(AuditFinding::Unchecked);
            }
        }
        Ok(finding)
    }

    async fn compare_balances(&self, range: BlockRange) -> Result<AuditFinding, StoreError> {
        let watch = self.watch.clone();
        let choosing = move |index: &Snapshot| choose_accounts(index, range, &watch);
        let accounts = self.index.read_async(choosing).await?;
        let Some(changes) = balances::changes(&self.rpc, &accounts, range).await else {
            return Ok(AuditFinding::Unchecked);
        };
        for (account, change) in accounts.into_iter().zip(changes) {
            let blocks = range;
            match self.indexed(account, range).await? {
                Some(indexed) if indexed == change => {}
                // A node that ignores the block of a call also shows no change.
                Some(_) if change != 0 => {
                    return self.narrow(account, Suspect { blocks, change }).await;
                }
                _ => return Ok(AuditFinding::Unchecked),
            }
        }
        Ok(AuditFinding::Matched(range))
    }

    async fn indexed(
        &self,
        account: TokenBalance,
        range: BlockRange,
    ) -> Result<Option<i128>, StoreError> {
        let summing = move |index: &Snapshot| account.indexed_change(index, range);
        self.index.read_async(summing).await
    }

    async fn change(&self, account: TokenBalance, range: BlockRange) -> Option<i128> {
        balances::changes(&self.rpc, &[account], range).await?.pop()
    }

    async fn disagrees(&self, account: TokenBalance, suspect: Suspect) -> Result<bool, StoreError> {
        let indexed = self.indexed(account, suspect.blocks).await?;
        Ok(indexed.is_some_and(|indexed| indexed != suspect.change))
    }

    /// Halves the widest suspect again and again, and keeps the halves that disagree.
    async fn narrow(
        &self,
        account: TokenBalance,
        whole: Suspect,
    ) -> Result<AuditFinding, StoreError> {
        let mut suspects = vec![whole];
        for _ in 0..MOST_HALVINGS {
            suspects.sort_by_key(|suspect| suspect.blocks.blocks());
            let Some(widest) = suspects.pop_if(|s| s.blocks.blocks() > NARROW_ENOUGH) else {
                break;
            };
            let newer = widest.blocks.newest(widest.blocks.blocks() / 2);
            let Some(change) = self.change(account, newer).await else {
                suspects.push(widest);
                break;
            };
            let older = widest.blocks.oldest(newer.from - widest.blocks.from);
            for (blocks, change) in [(older, widest.change - change), (newer, change)] {
                let half = Suspect { blocks, change };
                if self.disagrees(account, half).await? {
                    suspects.push(half);
                }
            }
        }
        let (mut wrong, mut disputes) = (RangeSet::default(), Vec::new());
        for Suspect { blocks, change } in suspects {
            // Read the balance a second time, so that one wrong response cannot delete blocks.
            if self.change(account, blocks).await == Some(change) {
                wrong.insert(blocks);
                let dispute = Dispute {
                    blocks,
                    account,
                    change,
                };
                disputes.extend((blocks.blocks() <= NARROW_ENOUGH).then_some(dispute));
            }
        }
        Ok(match wrong.blocks() {
            0 => AuditFinding::Unchecked,
            _ => AuditFinding::Mismatch {
                blocks: wrong,
                disputes,
            },
        })
    }

    /// Asks for a few blocks again, of any endpoint. Only a transfer that the index lacks counts.
    async fn compare_logs(&self, within: BlockRange) -> Result<AuditFinding, StoreError> {
        let Some(reader) = fastrand::choice(&self.readers) else {
            return Ok(AuditFinding::Unchecked);
        };
        let sizes = |index: &Snapshot| Ok((index.coverage().blocks(), index.transfers()));
        let (blocks, transfers) = self.index.read_async(sizes).await?;
        let by_size = (TRANSFERS_COMPARED * blocks / transfers.max(1)).max(NARROW_ENOUGH / 2);
        let width = by_size.min(reader.learnt().width.blocks());
        let to = fastrand::u64(within.oldest(width).to..=within.to);
        let range = BlockRange { to, ..within }.newest(width);
        let Ok(answer) = reader.ask(range, &LogFilter::Everything, false).await else {
            return Ok(AuditFinding::Unchecked);
        };
        let comparing = move |index: &Snapshot| {
            let stored = index.transfers_in(range)?;
            let served = inspect::claimed(index, answer.transfers)?;
            let is_stored = |position| {
                stored
                    .binary_search_by_key(&position, |t| t.position)
                    .is_ok()
            };
            Ok(match served.iter().all(|t| is_stored(t.position)) {
                true if served.is_empty() => AuditFinding::Unchecked,
                true => AuditFinding::Matched(range),
                false => AuditFinding::Mismatch {
                    blocks: range.into(),
                    disputes: Vec::new(),
                },
            })
        };
        self.index.read_async(comparing).await
    }
}

/// A range around a block that is chosen at random.
fn choose_range(among: &RangeSet) -> Option<BlockRange> {
    let mut place = fastrand::u64(..=among.blocks().checked_sub(1)?);
    for &range in among.ranges() {
        if place < range.blocks() {
            let to = range.to.min(range.from + place + MOST_BLOCKS / 2);
            return Some(BlockRange { to, ..range }.newest(MOST_BLOCKS));
        }
        place -= range.blocks();
    }
    None
}

/// The supply, one watched address, the busiest party to a few blocks, and others at random.
fn choose_accounts(
    index: &Snapshot,
    range: BlockRange,
    watch: &[Address],
) -> Result<Vec<TokenBalance>, StoreError> {
    let mut parties = Vec::new();
    for _ in 0..SAMPLED_BLOCKS {
        let drawn = fastrand::u64(range.from..=range.to);
        if let Some(block) = index.last_hash_up_to(drawn)? {
            let transfers = index.transfers_in(BlockRange::single(block.number))?;
            parties.extend(transfers.iter().flat_map(|t| [t.from, t.to]));
        }
    }
    parties.sort_unstable();
    let busiest = parties
        .chunk_by(|a, b| a == b)
        .max_by_key(|same| same.len());
    let busiest = busiest.map(|same| same[0]);
    fastrand::shuffle(&mut parties);
    let wallets = fastrand::choice(watch)
        .copied()
        .into_iter()
        .chain(busiest)
        .chain(parties);
    let wallets = wallets.filter(|address| !address.is_zero());
    let mut accounts = Vec::new();
    for account in [TokenBalance::Supply]
        .into_iter()
        .chain(wallets.map(TokenBalance::Wallet))
    {
        if accounts.len() > WALLETS_A_ROUND {
            break;
        }
        if !accounts.contains(&account) && account.is_read(index, range)? {
            accounts.push(account);
        }
    }
    Ok(accounts)
}
