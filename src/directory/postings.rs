//! The search index: for each term, the set of listings that have it.
//!
//! A listing is known here by its slot, a small number that `filing.rs` gives it. So a set is a
//! bitmap, and combining sets and counting their members takes microseconds.
//!
//! The table is sorted first by shard, which is a run of slots. New listings then write to one
//! small part of it, however large the rest is.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

pub type Slot = u32;

/// A row is then well under a disk sector, so the check of its page notices any zeroed sector.
const SLOTS_IN_A_SHARD: u32 = 2048;
const BITMAP_BYTES: usize = SLOTS_IN_A_SHARD as usize / 8;

/// A listing meets it by having a term in any of these ranges.
#[derive(Clone)]
pub struct Condition(pub Vec<RangeInclusive<String>>);

impl Condition {
    pub fn exactly(term: String) -> Self {
        Self(vec![term.clone()..=term])
    }
}

/// A set of listings.
#[derive(Clone)]
pub struct Slots(Vec<Shard>);

/// A bit for each slot of one shard.
#[derive(Clone, Copy, PartialEq)]
struct Shard([u8; BITMAP_BYTES]);

impl Slots {
    /// Every slot of every shard in use, the vacant ones included.
    pub fn all(db: &Connection) -> Result<Self> {
        let mut select = db.prepare_cached("SELECT max(slot) FROM cards")?;
        let last: Option<Slot> = select.query_row([], |row| row.get(0))?;
        let shards = last.map_or(0, |last| last / SLOTS_IN_A_SHARD + 1);
        Ok(Self(vec![Shard([u8::MAX; BITMAP_BYTES]); shards as usize]))
    }

    /// Keeps only the listings that meet `condition`.
    pub fn narrow(&mut self, db: &Connection, condition: &Condition) -> Result<()> {
        let sql = "SELECT slots FROM postings WHERE shard = ? AND term BETWEEN ? AND ?";
        let mut select = db.prepare_cached(sql)?;
        for (number, shard) in self.0.iter_mut().enumerate() {
            if *shard == Shard::EMPTY {
                continue;
            }
            let mut meeting = Shard::EMPTY;
            for terms in &condition.0 {
                let mut rows = select.query(params![number, terms.start(), terms.end()])?;
                while let Some(row) = rows.next()? {
                    meeting.add_stored(row.get_ref(0)?.as_blob()?);
                }
            }
            shard.intersect(&meeting);
        }
        Ok(())
    }

    pub fn contains(&self, slot: Slot) -> bool {
        let shard = self.0.get((slot / SLOTS_IN_A_SHARD) as usize);
        shard.is_some_and(|shard| shard.contains(slot))
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(Shard::count).sum()
    }
}

impl Shard {
    const EMPTY: Self = Self([0; BITMAP_BYTES]);

    fn byte_and_bit(slot: Slot) -> (usize, u8) {
        ((slot % SLOTS_IN_A_SHARD / 8) as usize, 1 << (slot % 8))
    }

    fn contains(&self, slot: Slot) -> bool {
        let (byte, bit) = Self::byte_and_bit(slot);
        self.0[byte] & bit != 0
    }

    fn set(&mut self, slot: Slot, is_member: bool) {
        let (byte, bit) = Self::byte_and_bit(slot);
        match is_member {
            true => self.0[byte] |= bit,
            false => self.0[byte] &= !bit,
        }
    }

    fn intersect(&mut self, other: &Self) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own &= other;
        }
    }

    fn count(&self) -> u64 {
        let words = self.0.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        words.map(|word| u64::from(word.count_ones())).sum()
    }

    /// Adds the members of a set in the form that [`Self::to_stored`] gives.
    fn add_stored(&mut self, stored: &[u8]) {
        if stored.len() == BITMAP_BYTES {
            for (own, other) in self.0.iter_mut().zip(stored) {
                *own |= other;
            }
        } else {
            for offset in stored.as_chunks().0 {
                self.set(u16::from_le_bytes(*offset).into(), true);
            }
        }
    }

    /// The bitmap or, if that is shorter, each member's offset in two bytes.
    fn to_stored(self) -> Vec<u8> {
        if self.count() as usize * 2 >= BITMAP_BYTES {
            return self.0.to_vec();
        }
        let mut offsets = Vec::new();
        for (first, bytes) in (0_u16..).step_by(64).zip(self.0.as_chunks().0) {
            let mut word = u64::from_le_bytes(*bytes);
            while word != 0 {
                offsets.extend((first + word.trailing_zeros() as u16).to_le_bytes());
                word &= word - 1;
            }
        }
        offsets
    }
}

/// Changes to the index, gathered so that each row is written once. The key is a shard and a term.
#[derive(Default)]
pub struct Changes(BTreeMap<(u32, String), Vec<(Slot, bool)>>);

impl Changes {
    /// Notes that a listing's terms went from `old` to `new`. Both must be sorted.
    pub fn replace(&mut self, slot: Slot, old: &[&str], new: &[&str]) {
        for (terms, others, is_member) in [(old, new, false), (new, old, true)] {
            for term in terms {
                if others.binary_search(term).is_err() {
                    let row = (slot / SLOTS_IN_A_SHARD, (*term).to_owned());
                    self.0.entry(row).or_default().push((slot, is_member));
                }
            }
        }
    }

    pub fn write(self, db: &Connection) -> Result<()> {
        let mut select =
            db.prepare_cached("SELECT slots FROM postings WHERE shard = ? AND term = ?")?;
        let mut replace = db.prepare_cached("REPLACE INTO postings VALUES (?, ?, ?)")?;
        let mut delete = db.prepare_cached("DELETE FROM postings WHERE shard = ? AND term = ?")?;
        for ((number, term), changes) in self.0 {
            let stored = select.query_row(params![number, term], |row| row.get(0));
            let stored: Vec<u8> = stored.optional()?.unwrap_or_default();
            let mut shard = Shard::EMPTY;
            shard.add_stored(&stored);
            for (slot, is_member) in changes {
                shard.set(slot, is_member);
            }
            match shard == Shard::EMPTY {
                true => delete.execute(params![number, term])?,
                false => replace.execute(params![number, term, shard.to_stored()])?,
            };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The terms range from rare to common, so rows pass through both stored forms.
    #[test]
    fn sets_follow_random_changes_across_shards() {
        const TERMS: [(&str, u32); 4] = [("a", 2), ("ab", 16), ("b", 17), ("c", 900)];
        const SLOTS: u32 = 2 * SLOTS_IN_A_SHARD + 300;
        let folder = tempfile::tempdir().unwrap();
        let db = crate::db::DIRECTORY.open(folder.path()).unwrap();
        let last_card = "INSERT INTO cards VALUES (?, NULL, 0, 0, 0, 0, '')";
        db.execute(last_card, [SLOTS - 1]).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let mut model = vec![Vec::new(); SLOTS as usize];
        for _ in 0..6 {
            let mut changes = Changes::default();
            for (slot, terms) in (0..).zip(&mut model) {
                if random.bool() {
                    let drawn = TERMS
                        .iter()
                        .filter(|(_, one_in)| random.u32(..*one_in) == 0);
                    let new = Vec::from_iter(drawn.map(|(term, _)| *term));
                    changes.replace(slot, terms, &new);
                    *terms = new;
                }
            }
            changes.write(&db).unwrap();

            for (first, last) in [("a", "a"), ("a", "az"), ("b", "b"), ("c", "z"), ("d", "z")] {
                let mut found = Slots::all(&db).unwrap();
                let condition = Condition(vec![first.to_owned()..=last.to_owned()]);
                found.narrow(&db, &condition).unwrap();
                let is_in_range = |term: &&str| (first..=last).contains(term);
                let has_one = |slot: &Slot| model[*slot as usize].iter().any(is_in_range);
                let expected = Vec::from_iter((0..SLOTS).filter(has_one));
                let members = Vec::from_iter((0..SLOTS).filter(|slot| found.contains(*slot)));
                assert_eq!(members, expected, "{first} to {last}");
                assert_eq!(found.count(), expected.len() as u64);
            }
        }
    }
}
