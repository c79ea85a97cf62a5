//! A repeatable sample of a window's transactions, and what it says of their senders.
//!
//! The sample is the transactions with the lowest hashes, so two installations draw the same one,
//! and a sliding window keeps most of it. A few payments carry most of the value, so the largest
//! transactions are also included, and are counted exactly instead of being scaled up.

use std::collections::BTreeMap;

use alloy::primitives::B256;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::chain::Units;
use crate::payers::demand::{Split, prorate};
use crate::sellers::sum::Sum;
use crate::store::transfer::Position;
use crate::store::{AddressId, Sale};

/// One of the largest transactions is added for every this many sampled by hash.
const DRAWN_FOR_ONE_LARGE: usize = 5;

/// How many transactions a sample of this size has at most, with the large ones.
pub fn most_drawn(size: usize) -> usize {
    size + size / DRAWN_FOR_ONE_LARGE
}

/// Builds the sample from sales, which must be added in chain order.
#[derive(Default)]
pub struct Drawing {
    size: usize,
    lowest: BTreeMap<B256, Vec<Sale>>,
    largest: BTreeMap<(Units, B256), Vec<Sale>>,
    current_tx: B256,
    current_sales: Vec<Sale>,
    transactions: u64,
}

/// The transactions that were drawn, while their sellers are being judged.
#[derive(Default)]
pub struct Drawn {
    transactions: u64,
    /// Those that were taken for their value come first.
    sums: Vec<(B256, Sum)>,
    taken_for_value: usize,
    /// For each seller, its sampled sales, each with its transaction's index in `sums`.
    by_seller: HashMap<AddressId, HashMap<Position, usize>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    /// The number of transactions in the whole window.
    pub transactions: u64,
    largest: Vec<(B256, Sum)>,
    by_hash: Vec<(B256, Sum)>,
    /// The total of all sales outside `largest`. `by_hash` is scaled up to this.
    rest: Sum,
}

/// One group's estimated total, and the number of sampled transactions behind it.
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    pub sum: Sum,
    pub sampled: u64,
}

impl Drawing {
    pub fn new(size: usize) -> Self {
        Self {
            size,
            ..Self::default()
        }
    }

    #[inline]
    pub fn add(&mut self, tx: B256, sale: Sale) {
        if tx != self.current_tx {
            self.end_transaction();
            self.current_tx = tx;
        }
        self.current_sales.push(sale);
    }

    fn end_transaction(&mut self) {
        let (tx, sales) = (self.current_tx, &self.current_sales);
        if sales.is_empty() {
            return;
        }
        self.transactions += 1;
        let highest = self.lowest.last_key_value().map(|(highest, _)| *highest);
        if self.lowest.len() < self.size || Some(tx) < highest {
            self.lowest.insert(tx, sales.clone());
            if self.lowest.len() > self.size {
                self.lowest.pop_last();
            }
        }
        let (most, value) = (
            self.size / DRAWN_FOR_ONE_LARGE,
            sales.iter().map(|sale| sale.units).sum(),
        );
        let smallest = self
            .largest
            .first_key_value()
            .map(|(smallest, _)| *smallest);
        if self.largest.len() < most || smallest.is_some_and(|smallest| (value, tx) > smallest) {
            self.largest.insert((value, tx), sales.clone());
            if self.largest.len() > most {
                self.largest.pop_first();
            }
        }
        self.current_sales.clear();
    }

    pub fn finish(mut self) -> Drawn {
        self.end_transaction();
        let mut drawn = Drawn {
            transactions: self.transactions,
            taken_for_value: self.largest.len(),
            ..Drawn::default()
        };
        for (_, tx) in self.largest.keys() {
            self.lowest.remove(tx);
        }
        let largest = self.largest.into_iter().rev();
        for (tx, sales) in largest
            .map(|((_, tx), sales)| (tx, sales))
            .chain(self.lowest)
        {
            for sale in sales {
                let of_its_seller = drawn.by_seller.entry(sale.seller).or_default();
                of_its_seller.insert(sale.position, drawn.sums.len());
            }
            drawn.sums.push((tx, Sum::default()));
        }
        drawn
    }
}

impl Drawn {
    /// The seller's sampled sales, each with the transaction index to pass to [`Self::add`].
    pub fn sales_of(&self, seller: AddressId) -> Option<&HashMap<Position, usize>> {
        self.by_seller.get(&seller)
    }

    pub fn add(&mut self, place: usize, sales: Sum) {
        self.sums[place].1 += sales;
    }

    /// `all` is the sum of every sale in the window.
    pub fn into_sample(mut self, all: Sum) -> Sample {
        let by_hash = self.sums.split_off(self.taken_for_value);
        let mut rest = measures(all);
        for (_, sum) in &self.sums {
            for (left, part) in rest.iter_mut().zip(measures(*sum)) {
                *left = left.saturating_sub(part);
            }
        }
        Sample {
            transactions: self.transactions,
            largest: self.sums,
            by_hash,
            rest: sum_of(rest),
        }
    }
}

impl Sample {
    /// The largest first, as they matter most if not all can be read.
    pub fn hashes(&self) -> impl Iterator<Item = B256> {
        self.largest.iter().chain(&self.by_hash).map(|(tx, _)| *tx)
    }

    /// Splits the window's total among groups, with no rounding loss. The key `None` gets the part
    /// whose group is unknown.
    pub fn estimate<G: Ord>(
        &self,
        group_of: impl Fn(B256) -> Option<G>,
    ) -> BTreeMap<Option<G>, Estimate> {
        let mut groups = BTreeMap::<Option<G>, Estimate>::new();
        for &(tx, sum) in &self.by_hash {
            groups.entry(group_of(tx)).or_default().add(sum);
        }
        let mut scaled = Vec::from_iter(groups.values().map(|group| measures(group.sum)));
        let mut unseen = measures(self.rest);
        for (measure, whole) in unseen.iter_mut().enumerate() {
            let drawn: u128 = scaled.iter().map(|group| group[measure]).sum();
            if drawn == 0 {
                continue;
            }
            let (mut so_far, mut given) = (0, 0);
            for group in &mut scaled {
                so_far += group[measure];
                let due = prorate(Units(*whole), Units(so_far), Units(drawn)).0;
                (group[measure], given) = (due - given, due);
            }
            *whole = 0;
        }
        for (group, measures) in groups.values_mut().zip(scaled) {
            group.sum = sum_of(measures);
        }
        if unseen != [0; 4] {
            groups.entry(None).or_default().sum += sum_of(unseen);
        }
        for &(tx, sum) in &self.largest {
            groups.entry(group_of(tx)).or_default().add(sum);
        }
        groups
    }
}

impl Estimate {
    fn add(&mut self, transaction: Sum) {
        self.sum += transaction;
        self.sampled += 1;
    }
}

/// The four quantities of a sum, which are scaled up independently.
fn measures(Sum { payments, money }: Sum) -> [u128; 4] {
    [
        payments.into(),
        money.outside_units.0,
        money.own_units.0,
        money.unjudged_units.0,
    ]
}

fn sum_of([payments, outside, own, unjudged]: [u128; 4]) -> Sum {
    Sum {
        payments: payments as u64,
        money: Split {
            outside_units: Units(outside),
            own_units: Units(own),
            unjudged_units: Units(unjudged),
        },
    }
}
