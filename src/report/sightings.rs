//! What this installation itself saw at a URL, and which of its changes still matter. Pure.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::chain::Units;

/// A change matters for this many seconds.
pub(super) const WEEK: i64 = 7 * 86_400;
const MOST_EARLIER_PRICES: usize = 16;
const MOST_ROTATING_NETWORKS: usize = 40;

pub fn is_steep_rise(earlier: Units, now: Units) -> bool {
    now.0 > earlier.0.saturating_mul(10)
}

/// The payTos of one URL. Times are Unix seconds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Payees {
    /// When the steady payTos were last seen.
    seen_at: i64,
    /// Each, with what was there before it.
    steady: BTreeMap<String, Option<Replaced>>,
    /// The networks whose payTo changes with each request, and when that was last seen.
    rotating: BTreeMap<String, i64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Replaced {
    pay_tos: Vec<String>,
    last_seen: i64,
    noticed: i64,
}

/// How a payTo compares with those of the last seven days.
#[derive(Debug, PartialEq)]
pub enum PayToHistory {
    NotSeen,
    Same,
    Rotates,
    /// These were named, and it was not. They are the seller's text.
    Differs(Vec<String>),
}

impl Payees {
    pub fn is_blank(&self) -> bool {
        self.steady.is_empty() && self.rotating.is_empty()
    }

    /// Whether this was among the payTos when they were last seen.
    pub(super) fn names(&self, pay_to: &str) -> bool {
        self.steady.contains_key(pay_to)
    }

    pub fn see(&mut self, steady: &BTreeSet<String>, rotating: &BTreeSet<String>, now: i64) {
        self.rotating.retain(|_, seen| now - *seen <= WEEK);
        for network in rotating {
            if self.rotating.len() < MOST_ROTATING_NETWORKS || self.rotating.contains_key(network) {
                self.rotating.insert(network.clone(), now);
            }
        }
        if steady.is_empty() {
            return;
        }
        let replaced = (!self.steady.is_empty()).then(|| Replaced {
            pay_tos: self.steady.keys().cloned().collect(),
            last_seen: self.seen_at,
            noticed: now,
        });
        let past = |pay_to: &String| self.steady.get(pay_to).unwrap_or(&replaced).clone();
        self.steady = steady.iter().map(|new| (new.clone(), past(new))).collect();
        self.seen_at = now;
    }

    /// Checking a URL again after a swap does not make the new payTo the known one.
    pub fn history_of(&self, network: &str, pay_to: &str, now: i64) -> PayToHistory {
        match self.steady.get(pay_to) {
            _ if self.rotates_on(network, now) => PayToHistory::Rotates,
            _ if self.steady.is_empty() || now - self.seen_at > WEEK => PayToHistory::NotSeen,
            None => PayToHistory::Differs(self.steady.keys().cloned().collect()),
            Some(Some(old)) if now - old.last_seen <= WEEK => {
                PayToHistory::Differs(old.pay_tos.clone())
            }
            Some(_) => PayToHistory::Same,
        }
    }

    /// What was there before this payTo, if it was first noticed in the last seven days.
    pub fn lately_replaced(&self, network: &str, pay_to: &str, now: i64) -> Option<&[String]> {
        let old = self.steady.get(pay_to)?.as_ref()?;
        (now - old.noticed <= WEEK && !self.rotates_on(network, now)).then_some(&old.pay_tos[..])
    }

    fn rotates_on(&self, network: &str, now: i64) -> bool {
        let seen = self.rotating.get(network);
        seen.is_some_and(|seen| now - seen <= WEEK)
    }
}

/// One price over time.
#[derive(Clone, Serialize, Deserialize)]
pub struct PriceHistory {
    pub current: Units,
    /// Ascending, each with the time at which it was seen to end.
    earlier: Vec<(Units, i64)>,
}

impl PriceHistory {
    pub fn new(current: Units) -> Self {
        Self {
            current,
            earlier: Vec::new(),
        }
    }

    pub fn see(&mut self, units: Units, now: i64) {
        if units == self.current {
            return;
        }
        let ended = std::mem::replace(&mut self.current, units);
        self.earlier
            .retain(|&(price, at)| price < ended && now - at <= WEEK);
        self.earlier.truncate(MOST_EARLIER_PRICES - 1);
        self.earlier.push((ended, now));
    }

    /// The lowest price of the last seven days, if this one is over ten times that.
    pub fn steep_rise_from(&self, now: i64) -> Option<Units> {
        Some(self.lowest(now)).filter(|lowest| is_steep_rise(*lowest, self.current))
    }

    pub(super) fn lowest(&self, now: i64) -> Units {
        let earlier = self.earlier.iter().find(|(_, at)| now - at <= WEEK);
        earlier.map_or(self.current, |&(price, _)| price.min(self.current))
    }
}

#[cfg(test)]
mod tests {
    use super::PayToHistory::*;
    use super::*;

    const DAY: i64 = 86_400;

    fn set(names: &str) -> BTreeSet<String> {
        names.split_whitespace().map(str::to_owned).collect()
    }

    #[test]
    fn a_changed_pay_to_is_reported_for_seven_days_however_often_it_is_seen() {
        let mut payees = Payees::default();
        assert_eq!(payees.history_of("base", "a", 0), NotSeen);
        for (day, steady) in [(0, "a"), (2, "b c"), (3, "b"), (8, "b")] {
            payees.see(&set(steady), &set(""), day * DAY);
            if day == 3 {
                let then = payees.history_of("base", "b", 7 * DAY);
                assert_eq!(then, Differs(vec!["a".into()]));
            }
        }
        assert_eq!(payees.history_of("base", "b", 8 * DAY), Same);
        assert!(payees.lately_replaced("base", "b", 9 * DAY).is_some());
        assert!(payees.lately_replaced("base", "b", 9 * DAY + 1).is_none());
        assert_eq!(payees.history_of("base", "z", 15 * DAY + 1), NotSeen);

        payees.see(&set("b"), &set("solana"), 9 * DAY);
        assert_eq!(payees.history_of("solana", "z", 9 * DAY), Rotates);
        assert_eq!(
            payees.history_of("base", "z", 9 * DAY),
            Differs(vec!["b".into()])
        );
    }

    #[test]
    fn small_rises_add_up_within_seven_days() {
        let mut price = PriceHistory::new(Units(100));
        for (day, units, from) in [
            (1, 1000, None),
            (2, 1001, Some(100)),
            (8, 1001, Some(100)),
            (9, 1001, None),
            (10, 5, None),
            (11, 51, Some(5)),
        ] {
            price.see(Units(units), day * DAY);
            assert_eq!(price.steep_rise_from(day * DAY), from.map(Units), "{day}");
        }
    }
}
