//! Bounds the total memory of reads, by letting only one read at a time hold many rows.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Interrupt, Result, StoreError};

/// About 5 MB of the largest kind of row.
pub const FEW_ROWS: usize = 20_000;
const LOOK_AGAIN: Duration = Duration::from_millis(2);
/// The row limit of the reserve permit.
const RESERVE_ROWS: usize = 5 * FEW_ROWS;

pub struct MemoryPermit {
    large: Arc<Semaphore>,
    /// A second, smaller permit for urgent reads, so that a long read cannot delay a buyer.
    reserve: Arc<Semaphore>,
}

/// Permission to hold up to `most_rows` rows in memory.
pub struct Turn {
    pub most_rows: usize,
    _place: OwnedSemaphorePermit,
}

impl Default for MemoryPermit {
    fn default() -> Self {
        Self {
            large: Semaphore::new(1).into(),
            reserve: Semaphore::new(1).into(),
        }
    }
}

impl MemoryPermit {
    /// Blocks the thread until a permit is free. The large permit is granted in order of arrival.
    pub fn acquire(&self, rows: usize, is_urgent: bool, interrupt: &Interrupt) -> Result<Turn> {
        let turn = |most_rows, _place| Turn { most_rows, _place };
        let mut large = pin!(self.large.clone().acquire_owned());
        loop {
            if let Some(place) = large.as_mut().now_or_never() {
                let place = place.map_err(|_| StoreError::Interrupted)?;
                return Ok(turn(usize::MAX, place));
            }
            if is_urgent
                && rows <= RESERVE_ROWS
                && let Ok(place) = self.reserve.clone().try_acquire_owned()
            {
                return Ok(turn(RESERVE_ROWS, place));
            }
            interrupt.check()?;
            std::thread::sleep(LOOK_AGAIN);
        }
    }
}
