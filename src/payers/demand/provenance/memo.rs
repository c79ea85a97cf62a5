//! What a pass over many sellers keeps of the wallets that it reads. The busiest wallets deal
//! with nearly every seller, and would otherwise be read again for each.

use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry;

use alloy::primitives::Address;
use foldhash::HashMap;

use super::rules::Share;
use crate::chain::Units;
use crate::payers::demand::rules::Link;
use crate::store::transfer::Position;
use crate::store::{AddressId, Snapshot, StoreError};

/// About 13 MB, 10 MB, 3 MB and 4 MB. A table that is full starts over.
const MOST_TURNOVERS: usize = 450_000;
const MOST_LISTED: usize = 100_000;
const MOST_HABITS: usize = 100_000;
const MOST_PAYEE_COUNTS: usize = 200_000;

/// Holds for one window whose history was read whole, and depends on no subject.
#[derive(Default)]
pub struct Memo {
    /// The least that a wallet's turnover can be, and whether that is all of it.
    turnovers: Bounded<(u64, bool), MOST_TURNOVERS>,
    pub supplies: ListCache<Supply>,
    pub sources: SourceCache,
    pub habits: Bounded<Habits, MOST_HABITS>,
    pub payee_counts: Bounded<PayeeCount, MOST_PAYEE_COUNTS>,
    /// For the few addresses that every answer looks up, such as the reference sellers.
    wallets: RefCell<HashMap<Address, Option<AddressId>>>,
}

/// One value for each of up to `MOST` wallets.
pub struct Bounded<T, const MOST: usize>(RefCell<HashMap<AddressId, T>>);

/// How many wallets got a hub's payout from a wallet.
#[derive(Clone, Copy)]
pub enum PayeeCount {
    /// So few that it is no hub, whoever asks.
    Few,
    AtLeast(u32),
}

/// A short list for each wallet.
pub struct ListCache<T> {
    lists: RefCell<HashMap<AddressId, Box<[T]>>>,
    held: Cell<usize>,
}

pub type SourceCache = ListCache<Source>;

/// How a buyer spent its money in the window.
#[derive(Clone, Copy)]
pub struct Habits {
    /// It is exact only up to a crawler's number of sellers.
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
    /// No amount would be followed further: it pays only the subjects, or is not read yet.
    DeadEnd,
}

/// What one funder sent to a wallet.
#[derive(Clone, Copy)]
pub struct Supply {
    pub link: Link,
    /// Of the wallet's turnover.
    pub share: Share,
    pub first: Position,
    /// What it is known to have sent before the point that was last asked about.
    pub sent_so_far: Units,
}

impl Memo {
    /// `None` unless what is kept tells whether it is `largest` at most.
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

    /// The wallets of those `addresses` that the index has seen.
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

impl<T> Default for ListCache<T> {
    fn default() -> Self {
        Self {
            lists: RefCell::default(),
            held: Cell::default(),
        }
    }
}

impl<T: Copy> ListCache<T> {
    pub fn get(&self, wallet: AddressId) -> Option<Vec<T>> {
        Some(self.lists.borrow().get(&wallet)?.to_vec())
    }

    pub fn keep(&self, wallet: AddressId, list: &[T]) {
        let mut lists = self.lists.borrow_mut();
        if self.held.get() >= MOST_LISTED {
            lists.clear();
            self.held.set(0);
        }
        self.held.update(|held| held + list.len().max(1));
        lists.insert(wallet, list.into());
    }
}
