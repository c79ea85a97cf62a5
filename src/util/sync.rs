//! Locking a mutex that another thread's panic has poisoned.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub trait Lock<T> {
    /// Locks, ignoring poisoning. Our mutexes guard caches and counters, which stay usable after a
    /// panic.
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Lock<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
