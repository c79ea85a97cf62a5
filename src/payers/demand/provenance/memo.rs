//! A cache of facts about wallets, shared by all sellers in a scan. Most buyers and funders deal
//! with several sellers, and would otherwise be read again for each.

use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry;

use alloy::primitives::Address;
use foldhash::HashMap;

use super::rules::Share;
use crate::chain::Units;
use crate::payers::demand::rules::Link;
use crate::store::transfer::Position;
use crate::store::{AddressId, Snapshot, StoreError, WalletSet};

/// About 13 MB, 3 MB and 1 MB. A table that fills up is cleared.
const MOST_TURNOVERS: usize = 450_000;
const MOST_HABITS: usize = 100_000;
const MOST_POSSIBLE_HUBS: usize = 100_000;
const MOST_BYTES_OF_LISTS: usize = 20 << 20;
/// The overhead of the hash table and the allocator for each list.
const BYTES_A_LIST: usize = 56;

/// Valid for one fully read history, whoever the subjects are. Each entry depends only on its own
/// wallet's flows, so it can be invalidated alone.
#[derive(Default)]
pub struct Memo {
    /// A lower bound on each wallet's turnover, and whether the bound is exact.
    turnovers: Bounded<(u64, bool), MOST_TURNOVERS>,
    pub supplies: ListCache<Supply>,
    pub sources: SourceCache,
    pub habits: Bounded<Habits, MOST_HABITS>,
    pub payee_counts: PayeeCounts,
    /// For the few addresses that every answer looks up, such as the reference sellers.
    wallets: RefCell<HashMap<Address, Option<AddressId>>>,
}

/// One value for each of up to `MOST` wallets.
pub struct Bounded<T, const MOST: usize>(RefCell<HashMap<AddressId, T>>);

/// How many wallets received at least 1 USDC from a wallet.
#[derive(Clone, Copy)]
pub enum PayeeCount {
    /// Too few for a hub, whoever the seller's buyers are.
    Few,
    AtLeast(u32),
}

/// Nearly every wallet has few payees. Those take as little as a bit each, and are never cleared.
#[derive(Default)]
pub struct PayeeCounts {
    few: RefCell<WalletSet>,
    at_least: Bounded<u32, MOST_POSSIBLE_HUBS>,
}

/// A short list for each wallet.
pub struct ListCache<T> {
    lists: RefCell<HashMap<AddressId, Box<[T]>>>,
    bytes: Cell<usize>,
}

pub type SourceCache = ListCache<Source>;

/// How a buyer spent its money in the window.
#[derive(Clone, Copy)]
pub struct Habits {
    /// Counting may stop once the buyer has paid enough sellers to be a crawler.
    pub sellers_paid: usize,
    pub may_use_a_reference: bool,
}

/// All that one wallet sent to another by one route.
#[derive(Clone, Copy)]
pub struct Source {
    pub sender: AddressId,
    pub units: Units,
    pub first: Position,
}

/// The larger of all that a wallet sent and all that it received.
#[derive(Clone, Copy)]
pub enum Turnover {
    Exactly(Units),
    AtLeast(Units),
    /// The trace ends here whatever the amount: the wallet pays only the subjects, is the zero
    /// address, or is not read yet.
    DeadEnd,
}

/// What one funder sent to a wallet.
#[derive(Clone, Copy)]
pub struct Supply {
    pub link: Link,
    /// The funder's share of the wallet's turnover.
    pub share: Share,
    pub first: Position,
    /// What the funder is known to have sent before the position that was last queried.
    pub sent_so_far: Units,
}

impl Memo {
    /// Invalidates a wallet whose flows in the history have changed.
    pub fn forget(&mut self, wallet: AddressId) {
        self.turnovers.0.get_mut().remove(&wallet);
        self.payee_counts.forget(wallet);
        self.supplies.forget(wallet);
        self.sources.forget(wallet);
    }

    /// Drops what depends on the window, or on which addresses the index knows.
    pub fn forget_the_window(&mut self) {
        self.habits.0.get_mut().clear();
        self.wallets.get_mut().clear();
    }

    /// The cached turnover, if the cache can tell whether it exceeds `largest`.
    pub fn turnover(&self, wallet: AddressId, largest: Units) -> Option<Turnover> {
        let (least, is_exact) = self.turnovers.get(wallet)?;
        match Units(least.into()) {
            least if least > largest => Some(Turnover::AtLeast(least)),
            all => is_exact.then_some(Turnover::Exactly(all)),
        }
    }

    pub fn keep_turnover(&self, wallet: AddressId, turnover: Turnover) {
        let (units, is_exact) = match turnover {
            Turnover::Exactly(units) => (units, true),
            Turnover::AtLeast(units) => (units, false),
            Turnover::DeadEnd => return,
        };
        let kept = u64::try_from(units.0).map_or((u64::MAX, false), |units| (units, is_exact));
        self.turnovers.keep(wallet, kept);
    }

    /// The ids of those `addresses` that the index has seen.
    pub fn wallets_of(
        &self,
        index: &Snapshot,
        addresses: &[Address],
    ) -> Result<Vec<AddressId>, StoreError> {
        let (mut known, mut wallets) = (self.wallets.borrow_mut(), Vec::new());
        for &address in addresses {
            wallets.extend(match known.entry(address) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert(index.wallet_of(address)?),
            });
        }
        Ok(wallets)
    }
}

impl<T, const MOST: usize> Default for Bounded<T, MOST> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Copy, const MOST: usize> Bounded<T, MOST> {
    pub fn get(&self, wallet: AddressId) -> Option<T> {
        self.0.borrow().get(&wallet).copied()
    }

    pub fn keep(&self, wallet: AddressId, value: T) {
        let mut kept = self.0.borrow_mut();
        if kept.len() >= MOST {
            kept.clear();
        }
        kept.insert(wallet, value);
    }
}

impl PayeeCounts {
    pub fn get(&self, wallet: AddressId) -> Option<PayeeCount> {
        match self.few.borrow().contains(wallet) {
            true => Some(PayeeCount::Few),
            false => self.at_least.get(wallet).map(PayeeCount::AtLeast),
        }
    }

    pub fn keep(&self, wallet: AddressId, count: PayeeCount) {
        match count {
            PayeeCount::Few => self.few.borrow_mut().insert(wallet),
            PayeeCount::AtLeast(payees) => self.at_least.keep(wallet, payees),
        }
    }

    fn forget(&mut self, wallet: AddressId) {
        self.few.get_mut().remove(wallet);
        self.at_least.0.get_mut().remove(&wallet);
    }
}

impl<T> Default for ListCache<T> {
    fn default() -> Self {
        Self {
            lists: RefCell::default(),
            bytes: Cell::default(),
        }
    }
}

impl<T: Copy> ListCache<T> {
    pub fn get(&self, wallet: AddressId) -> Option<Vec<T>> {
        Some(self.lists.borrow().get(&wallet)?.to_vec())
    }

    pub fn keep(&self, wallet: AddressId, list: &[T]) {
        let mut lists = self.lists.borrow_mut();
        if self.bytes.get() >= MOST_BYTES_OF_LISTS {
            lists.clear();
            self.bytes.set(0);
        }
        self.bytes.update(|bytes| bytes + bytes_of(list));
        lists.insert(wallet, list.into());
    }

    fn forget(&mut self, wallet: AddressId) {
        if let Some(list) = self.lists.get_mut().remove(&wallet) {
            *self.bytes.get_mut() -= bytes_of(&list);
        }
    }
}

fn bytes_of<T>(list: &[T]) -> usize {
    BYTES_A_LIST + size_of_val(list)
}
