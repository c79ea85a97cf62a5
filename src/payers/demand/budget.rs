//! Limits on the work and memory of one demand answer. Past a limit, the verdict is `incomplete`.
//! Dust counts towards no limit, so nobody can push an address over one for free.

use std::cell::Cell;

use crate::payers::QueryError;
use crate::store::StoreError;

pub const MOST_BUYERS: usize = 250_000;
/// Limit on the subjects' counterparties, which are held in memory to detect look-alikes.
pub const MOST_COUNTERPARTIES: usize = 1_000_000;
/// Limit on the (sender, recipient) pairs held in memory while following the money.
pub const MOST_PAIRS: usize = 400_000;
/// Limit on the work of following the money. Reading one pair of wallets costs one step.
const MOST_STEPS: u64 = 10_000_000;

#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error("it has more than {MOST_BUYERS} buyers in the window")]
    TooManyBuyers,
    #[error("it has dealt with more than {MOST_COUNTERPARTIES} wallets")]
    TooManyCounterparties,
    #[error("following its buyers' funding takes more than {MOST_STEPS} steps")]
    TooManySteps,
    #[error("its money, or its buyers', moves between more than {MOST_PAIRS} pairs of wallets")]
    TooManyPairs,
    #[error(transparent)]
    Failed(#[from] QueryError),
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.into())
    }
}

#[derive(Default)]
pub struct Steps(Cell<u64>);

impl Steps {
    pub fn spend(&self, steps: u64) -> Result<(), Stop> {
        self.afford(steps)?;
        self.0.update(|spent| spent + steps);
        Ok(())
    }

    /// Fails early if `steps` more would exceed the budget. It spends nothing.
    pub fn afford(&self, steps: u64) -> Result<(), Stop> {
        match self.0.get() + steps > MOST_STEPS {
            true => Err(Stop::TooManySteps),
            false => Ok(()),
        }
    }
}
