//! Which wallets a segment names: an exact list, and a filter that spares most look-ups.

use rusqlite::Connection;

use super::{Part, SegmentId};
use crate::indexer::store::packing::{Pack, Unpack};
use crate::indexer::store::{Result, Wallet};

const LIST_ROW: u32 = 0;
const FILTER_ROW: u32 = 1;
/// Eight bits for each wallet, with about 3% false positives.
const WALLETS_PER_WORD: usize = 8;

pub(super) fn write(db: &Connection, segment: SegmentId, mut wallets: Vec<Wallet>) -> Result<()> {
    wallets.sort();
    wallets.dedup();
    let mut list = Vec::new();
    let mut words = vec![0; wallets.len() / WALLETS_PER_WORD + 1];
    let mut previous = 0;
    for wallet in wallets {
        list.put((wallet.0 - previous).into());
        previous = wallet.0;
        let (word, bits) = slot(wallet, words.len());
        words[word] |= bits;
    }
    let filter: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
    segment.write(db, Part::Members, LIST_ROW, &list)?;
    segment.write(db, Part::Members, FILTER_ROW, &filter)
}

pub fn each_member(
    db: &Connection,
    segment: SegmentId,
    mut visit: impl FnMut(Wallet),
) -> Result<()> {
    let packed = segment.read(db, Part::Members, LIST_ROW)?;
    let mut bytes = Unpack(&packed);
    let mut wallet = Wallet::default();
    while !bytes.is_empty() {
        wallet = wallet.after(bytes.number()?);
        visit(wallet);
    }
    Ok(())
}

/// A Bloom filter whose four bits for a wallet share one word.
pub struct Filter(Box<[u64]>);

impl Filter {
    pub fn read(db: &Connection, segment: SegmentId) -> Result<Self> {
        let packed = segment.read(db, Part::Members, FILTER_ROW)?;
        let words = packed.as_chunks().0.iter().copied();
        Ok(Self(words.map(u64::from_le_bytes).collect()))
    }

    #[inline]
    pub fn may_hold(&self, wallet: Wallet) -> bool {
        let (word, bits) = slot(wallet, self.0.len());
        self.0.get(word).is_none_or(|word| word & bits == bits)
    }
}

/// Part of the stored format: changing it needs a new schema version.
#[inline]
fn slot(wallet: Wallet, words: usize) -> (usize, u64) {
    let spread = u64::from(wallet.0).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let hash = (spread ^ spread >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = ((hash >> 32) * words as u64) >> 32;
    let bit = |shift: u32| 1 << (hash >> shift & 63);
    (word as usize, bit(8) | bit(14) | bit(20) | bit(26))
}
