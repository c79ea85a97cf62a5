//! What earlier answers showed of the chain: where logs are, how dense they lie, and who is busy.
//!
//! These only guide the next request. A proof rests on what that request's own answer holds.

use std::collections::BTreeMap;

use alloy::primitives::{Address, B256};
use foldhash::HashMap;

use super::decode::{Decoded, LoggedBlock};
use crate::chain::BlockRange;
use crate::store::Direction;
use crate::store::transfer::Transfer;

/// Just under the commonest cap on results, and about 11 MB of JSON.
pub const TRANSFERS_A_REQUEST: f64 = 17_500.0;
/// Enough for each filtered pass over 37 days to reuse those of the pass before: about 25 MB.
const MOST_LANDMARKS: usize = 65_536;
const PARTIES_A_LANDMARK: usize = 6;
/// A filtered answer with more transfers than this may be due to a busy party.
const FEW_FILTERED: usize = 16;
const MOST_COUNTED_ADDRESSES: usize = 20_000;
const COUNTED_TRANSFERS: usize = 500;
/// The decay factor of the moving averages: the weight that earlier responses keep at each new one.
const MEMORY: f64 = 0.8;
/// A margin of this many average gaps between logs holds no log only one time in 400.
const GAPS_A_MARGIN: f64 = 6.0;
const BUSY_ONE_IN: u64 = 10;
const FIRST_MARGIN: u64 = 4;
/// Three minutes of Base. A test chain has bursts, and then nothing for days.
const TRANSFERS_OF_A_BUSY_CHAIN: usize = 10_000;
const SURPRISING_TRANSFERS: f64 = 30.0;

/// A block that is known to hold transfers.
#[derive(Clone)]
pub struct Landmark {
    pub block: u64,
    pub hash: B256,
    /// Some of its senders and recipients.
    parties: Vec<[Address; 2]>,
}

#[derive(Default)]
pub struct Landmarks {
    by_block: BTreeMap<u64, Landmark>,
    appearances: HashMap<Address, u32>,
    /// How many transfers those are from.
    counted: u64,
    blocks: f64,
    logged_blocks: f64,
    transfers: f64,
    transfers_ever: usize,
    /// Transfers a block when most blocks last had logs. False answers cannot lower it.
    busy_density: f64,
    /// Whether the header of a block with a transfer said so. Some test nodes' do not.
    pub blooms_are_true: Option<bool>,
}

impl Landmarks {
    /// Takes an answer to a request for every transfer of `asked`.
    pub fn note(&mut self, asked: BlockRange, answer: &Decoded) {
        // An empty answer may be false, and a long one may have been cut.
        let (blocks, mut edges) = match &answer.blocks[..] {
            [] => return,
            [first, .., before, last] => {
                let blocks = last.id.number - first.id.number + 1;
                (blocks, vec![first, before, last])
            }
            few => (asked.blocks(), few.iter().collect()),
        };
        self.blocks = self.blocks * MEMORY + blocks as f64;
        self.logged_blocks = self.logged_blocks * MEMORY + answer.blocks.len() as f64;
        self.transfers = self.transfers * MEMORY + answer.transfers.len() as f64;
        self.transfers_ever += answer.transfers.len();
        let is_steady = self.logged_blocks * 2.0 > self.blocks;
        if is_steady && self.transfers_ever >= TRANSFERS_OF_A_BUSY_CHAIN {
            self.busy_density = self.transfers / self.blocks;
        }
        self.count(answer);
        if answer.transfers.len() <= COUNTED_TRANSFERS {
            let busyness = |t: &&Transfer| {
                self.appearances
                    .get(&t.from)
                    .max(self.appearances.get(&t.to))
            };
            let quietest = answer.transfers.iter().min_by_key(busyness);
            let holds_it =
                |b: &&LoggedBlock| Some(b.id.number) == quietest.map(|t| t.position.block());
            edges.extend(answer.blocks.iter().find(holds_it));
        }
        for edge in edges {
            let transfers = answer.transfers_in(BlockRange::single(edge.id.number));
            let parties = transfers.iter().map(|t| [t.from, t.to]);
            let landmark = Landmark {
                block: edge.id.number,
                hash: edge.id.hash,
                parties: parties.take(PARTIES_A_LANDMARK).collect(),
            };
            if !landmark.parties.is_empty() {
                self.by_block.insert(landmark.block, landmark);
            }
        }
        if self.by_block.len() > MOST_LANDMARKS {
            self.by_block.retain(|_, _| fastrand::bool());
        }
    }

    fn count(&mut self, answer: &Decoded) {
        self.counted += answer.transfers.len().min(COUNTED_TRANSFERS) as u64;
        if self.appearances.len() > MOST_COUNTED_ADDRESSES {
            self.counted /= 2;
            self.appearances.retain(|_, count| {
                *count /= 2;
                *count > 0
            });
        }
        for transfer in answer.transfers.iter().take(COUNTED_TRANSFERS) {
            for party in [transfer.from, transfer.to] {
                let count = self.appearances.entry(party).or_default();
                *count = count.saturating_add(1);
            }
        }
    }

    pub fn remove(&mut self, range: BlockRange) {
        self.by_block.retain(|block, _| !range.contains(*block));
    }

    pub fn within(&self, range: BlockRange) -> impl DoubleEndedIterator<Item = &Landmark> {
        let found = self.by_block.range(range.from..=range.to);
        found.map(|(_, landmark)| landmark)
    }

    /// Transfers a block, lately.
    pub fn density(&self) -> Option<f64> {
        (self.blocks > 0.0).then(|| self.transfers / self.blocks)
    }

    /// Whether the chain has been seen to be as busy as Base, so that `range` cannot be empty.
    pub fn must_hold_transfers(&self, range: BlockRange) -> bool {
        self.busy_density * range.blocks() as f64 >= SURPRISING_TRANSFERS
    }

    /// How many blocks hold a request's worth of transfers.
    pub fn blocks_a_request(&self) -> u64 {
        (TRANSFERS_A_REQUEST / self.density().unwrap_or(0.0).max(1.0)).ceil() as u64
    }

    /// How far past a range a request must reach to take in a log.
    pub fn margin(&self) -> u64 {
        if self.logged_blocks == 0.0 {
            return FIRST_MARGIN;
        }
        let empty_between = self.blocks / self.logged_blocks - 1.0;
        (empty_between * GAPS_A_MARGIN).round() as u64 + 1
    }

    /// The sender or recipient that adds the fewest logs to a filtered answer.
    pub fn quietest(&self, landmark: &Landmark, way: Direction) -> Option<Address> {
        let parties = landmark.parties.iter().map(|pair| pair[way as usize]);
        parties.min_by_key(|party| self.appearances.get(party))
    }

    /// Whether it is party to a large share of all transfers, or too few were seen to tell.
    pub fn may_be_busy(&self, address: Address) -> bool {
        let appearances = self.appearances.get(&address).copied().unwrap_or(0);
        u64::from(appearances) * BUSY_ONE_IN > self.counted
    }

    /// Notes an address that filled a filtered answer, so that a quieter one is named next time.
    pub fn note_filtered(&mut self, answer: &Decoded) {
        if answer.transfers.len() > FEW_FILTERED {
            self.count(answer);
        }
    }

    pub fn busiest(&self, count: usize) -> Vec<Address> {
        let mut all: Vec<_> = self.appearances.iter().collect();
        all.sort_unstable_by_key(|(_, appearances)| std::cmp::Reverse(**appearances));
        let addresses = all.into_iter().map(|(address, _)| *address);
        addresses.filter(|a| !a.is_zero()).take(count).collect()
    }
}
