//! Ranges of blocks, and sets of them. The indexer finds its remaining work by subtracting the set
//! that it has from the set that it wants.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The blocks from `from_block` to `to_block`, both included. Never empty.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
)]
pub struct BlockRange {
    #[serde(rename = "from_block")]
    pub from: u64,
    #[serde(rename = "to_block")]
    pub to: u64,
}

impl BlockRange {
    pub fn new(from: u64, to: u64) -> Option<Self> {
        (from <= to).then_some(Self { from, to })
    }

    pub fn single(block: u64) -> Self {
        Self {
            from: block,
            to: block,
        }
    }

    pub fn blocks(self) -> u64 {
        self.to - self.from + 1
    }

    pub fn contains(self, block: u64) -> bool {
        self.from <= block && block <= self.to
    }

    pub fn overlap(self, other: Self) -> Option<Self> {
        Self::new(self.from.max(other.from), self.to.min(other.to))
    }

    /// Its newest `count` blocks, and at least one.
    pub fn newest(self, count: u64) -> Self {
        let from = self.to - (count.clamp(1, self.blocks()) - 1);
        Self { from, to: self.to }
    }

    /// Its oldest `count` blocks, and at least one.
    pub fn oldest(self, count: u64) -> Self {
        let to = self.from + (count.clamp(1, self.blocks()) - 1);
        Self {
            from: self.from,
            to,
        }
    }

    /// The parts of this range that lie below and above `cut`.
    pub fn without(self, cut: Self) -> impl Iterator<Item = Self> {
        let last_below = cut.from.checked_sub(1);
        let below = last_below.and_then(|last| Self::new(self.from, last.min(self.to)));
        let first_above = cut.to.checked_add(1);
        let above = first_above.and_then(|first| Self::new(first.max(self.from), self.to));
        below.into_iter().chain(above)
    }
}

impl std::str::FromStr for BlockRange {
    type Err = &'static str;

    /// `FROM-TO`, or one block.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (from, to) = text.split_once('-').unwrap_or((text, text));
        let block = |text: &str| text.parse().ok().filter(|n| *n <= super::Quantity::LARGEST);
        let range = block(from)
            .zip(block(to))
            .and_then(|(from, to)| Self::new(from, to));
        range.ok_or("expected two block numbers, the lower first, such as 100-200")
    }
}

impl fmt::Display for BlockRange {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}-{}", self.from, self.to)
    }
}

/// Ascending ranges that neither overlap nor touch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RangeSet(Vec<BlockRange>);

impl RangeSet {
    pub fn ranges(&self) -> &[BlockRange] {
        &self.0
    }

    pub fn blocks(&self) -> u64 {
        self.0.iter().map(|range| range.blocks()).sum()
    }

    pub fn oldest(&self) -> Option<u64> {
        self.0.first().map(|range| range.from)
    }

    pub fn newest(&self) -> Option<u64> {
        self.0.last().map(|range| range.to)
    }

    /// From its oldest block to its newest, gaps included.
    pub fn span(&self) -> Option<BlockRange> {
        BlockRange::new(self.oldest()?, self.newest()?)
    }

    pub fn newest_up_to(&self, block: u64) -> Option<u64> {
        let range = self.0.iter().rfind(|range| range.from <= block)?;
        Some(range.to.min(block))
    }

    pub fn range_holding(&self, block: u64) -> Option<BlockRange> {
        self.0.iter().copied().find(|range| range.contains(block))
    }

    pub fn insert(&mut self, mut new: BlockRange) {
        let start = self.0.partition_point(|old| old.to + 1 < new.from);
        let end = self.0.partition_point(|old| old.from <= new.to + 1);
        for old in self.0.drain(start..end) {
            new.from = new.from.min(old.from);
            new.to = new.to.max(old.to);
        }
        self.0.insert(start, new);
    }

    pub fn insert_all(&mut self, other: &Self) {
        other.0.iter().for_each(|&range| self.insert(range));
    }

    pub fn remove(&mut self, cut: BlockRange) {
        self.0 = self.0.iter().flat_map(|old| old.without(cut)).collect();
    }

    pub fn overlap(&self, other: &Self) -> Self {
        let shared = |&own: &BlockRange| {
            let start = other.0.partition_point(|range| range.to < own.from);
            other.0[start..]
                .iter()
                .map_while(move |range| range.overlap(own))
        };
        Self(self.0.iter().flat_map(shared).collect())
    }

    pub fn touches(&self, range: BlockRange) -> bool {
        self.0.iter().any(|own| own.overlap(range).is_some())
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        other.0.iter().for_each(|&cut| rest.remove(cut));
        rest
    }

    pub fn joined(&self, other: &Self) -> Self {
        self.0.iter().chain(&other.0).copied().collect()
    }

    /// The parts of `wanted` that this set lacks.
    pub fn gaps_in(&self, wanted: BlockRange) -> Self {
        let mut gaps = Self(vec![wanted]);
        for &range in &self.0 {
            gaps.remove(range);
        }
        gaps
    }
}

impl From<BlockRange> for RangeSet {
    fn from(range: BlockRange) -> Self {
        Self(vec![range])
    }
}

impl FromIterator<BlockRange> for RangeSet {
    fn from_iter<I: IntoIterator<Item = BlockRange>>(ranges: I) -> Self {
        let mut set = Self::default();
        for range in ranges {
            set.insert(range);
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_agrees_with_a_list_of_flags() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut set, mut flags) = (RangeSet::default(), [false; 60]);
        for _ in 0..2000 {
            let from = random.u64(0..50);
            let range = BlockRange::new(from, from + random.u64(0..10)).unwrap();
            let adding = random.bool();
            flags[range.from as usize..=range.to as usize].fill(adding);
            match adding {
                true => set.insert(range),
                false => set.remove(range),
            }
            let gaps = set.gaps_in(BlockRange { from: 0, to: 59 });
            for (block, flag) in (0..).zip(flags) {
                assert_eq!(set.range_holding(block).is_some(), flag);
                assert_eq!(gaps.range_holding(block).is_some(), !flag);
            }
            assert!(set.ranges().windows(2).all(|r| r[0].to + 1 < r[1].from));
        }
    }
}
