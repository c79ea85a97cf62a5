//! Puts a search's matches in order, from a copy in memory of every listing's place.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rusqlite::Connection;

use super::filing::FIRST_FAILING_PLACE;
use super::postings::{Slot, Slots};
use super::shown::ResultGroup;
use super::tables::counter;
use crate::db::all_rows;

/// At most this many listings of one host, or of one payTo, are in the leading group of results.
pub const LEADING_PER_HOST: usize = 3;
pub const LEADING_PER_PAY_TO: usize = 5;

/// The rows of `cards`, best first. It takes 32 bytes for each listing.
#[derive(Default)]
pub struct RankOrder {
    entries: Vec<RankedCard>,
    /// The `index_version` that it reflects.
    version: u64,
}

struct RankedCard {
    place: i64,
    slot: Slot,
    host_hash: i64,
    pay_to_hash: i64,
}

impl RankOrder {
    /// Makes it reflect this snapshot, by reading only the cards that have changed.
    pub fn catch_up(&mut self, db: &Connection) -> Result<()> {
        let version = counter(db, "index_version")?;
        if version == self.version {
            return Ok(());
        }
        if version < self.version {
            // A search with a newer snapshot has already updated it, so rebuild it for this older
            // one.
            *self = Self::default();
        }
        let sql = "SELECT place, slot, host_hash, pay_to_hash FROM cards WHERE version > ?";
        let changed = all_rows(db, sql, [self.version], |row| {
            let (place, slot, host_hash, pay_to_hash) = row.try_into()?;
            Ok(RankedCard {
                place,
                slot,
                host_hash,
                pay_to_hash,
            })
        })?;

        let slots = HashSet::from_iter(changed.iter().map(|entry| entry.slot));
        self.entries.retain(|entry| !slots.contains(&entry.slot));
        self.entries.extend(changed);
        // The stable sort is quick on a list that is nearly in order.
        self.entries.sort_by_key(|entry| (entry.place, entry.slot));
        self.version = version;
        Ok(())
    }

    /// The first `wanted` matches, in the order of the results.
    pub fn first(&self, matches: &Slots, wanted: usize) -> Vec<(Slot, ResultGroup)> {
        let wanted = wanted.min(matches.count() as usize);
        let is_match = |entry: &&RankedCard| matches.contains(entry.slot);
        let is_working = |entry: &RankedCard| entry.place < FIRST_FAILING_PLACE;
        let (working, failing) = (self.entries).split_at(self.entries.partition_point(is_working));

        let (mut ranked, mut further, mut leaders) = (Vec::new(), Vec::new(), Leaders::default());
        for entry in working.iter().filter(is_match) {
            if ranked.len() == wanted {
                break;
            } else if leaders.admit(entry) {
                ranked.push((entry.slot, ResultGroup::Leading));
            } else if further.len() < wanted {
                further.push((entry.slot, ResultGroup::Further));
            }
        }
        let failing = failing.iter().filter(is_match);
        let failing = failing.map(|entry| (entry.slot, ResultGroup::Failing));
        let missing = wanted - ranked.len();
        ranked.extend(further.into_iter().chain(failing).take(missing));
        ranked
    }
}

/// How many leading listings each host and each payTo has so far.
#[derive(Default)]
struct Leaders {
    of_host: HashMap<i64, usize>,
    of_pay_to: HashMap<i64, usize>,
    /// A large seller's listings come in a row, and this saves looking up each of them.
    last_refused: Option<(i64, i64)>,
}

impl Leaders {
    /// Counts the listing as a leader, unless its host or its payTo has had its share.
    fn admit(&mut self, entry: &RankedCard) -> bool {
        let seller = Some((entry.host_hash, entry.pay_to_hash));
        if seller == self.last_refused {
            return false;
        }
        let of_host = self.of_host.entry(entry.host_hash).or_default();
        let of_pay_to = self.of_pay_to.entry(entry.pay_to_hash).or_default();
        if *of_host >= LEADING_PER_HOST || *of_pay_to >= LEADING_PER_PAY_TO {
            self.last_refused = seller;
            return false;
        }
        *of_host += 1;
        *of_pay_to += 1;
        true
    }
}
