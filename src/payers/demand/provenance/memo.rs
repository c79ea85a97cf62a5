//! What a pass over many sellers keeps of the wallets that it reads. The busiest wallets deal
//! with nearly every seller, and would otherwise be read again for each.

use std::cell::{Cell, RefCell};

use foldhash::HashMap;

use super::rules::Share;
use crate::chain::Units;
use crate::payers::demand::rules::Link;
use crate::store::AddressId;
use crate::store::transfer::Position;

/// About 13 MB, 10 MB and 3 MB. A table that is full starts over.
const MOST_TURNOVERS: usize = 450_000;
const MOST_LISTED: usize = 100_000;
const MOST_HABITS: usize = 100_000;

/// Holds for one window whose history was read whole, and depends on no subject.
#[derive(Default)]
pub struct Memo {
    /// The least that a wallet's turnover can be, and whether that is all of it.
    turnovers: RefCell<HashMap<AddressId, (u64, bool)>>,
    pub supplies: ListCache<Supply>,
    pub sources: SourceCache,
    habits: RefCell<HashMap<AddressId, Habits>>,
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
    pub sellers_paid: usize,
    pub uses_a_reference: bool,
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
        let &(least, is_exact) = self.turnovers.borrow().get(&wallet)?;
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
        let mut turnovers = self.turnovers.borrow_mut();
        if turnovers.len() >= MOST_TURNOVERS {
            turnovers.clear();
        }
        turnovers.insert(wallet, kept);
    }

    pub fn habits(&self, buyer: AddressId) -> Option<Habits> {
        self.habits.borrow().get(&buyer).copied()
    }

    pub fn keep_habits(&self, buyer: AddressId, habits: Habits) {
        let mut kept = self.habits.borrow_mut();
        if kept.len() >= MOST_HABITS {
            kept.clear();
        }
        kept.insert(buyer, habits);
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
