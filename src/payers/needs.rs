//! What an answer lacked, as the index recorded it while the rules ran.

use std::cell::Cell;

use super::{Context, Window};
use crate::store::StoreError;

#[derive(Default)]
pub struct Needs {
    /// The oldest stored block that lacks transfers which the answer relies on.
    pub(super) first_missing: Cell<Option<u64>>,
}

impl Context<'_> {
    /// Whether what was computed since the last call relies on transfers that are still unread.
    pub fn lacks_transfers(&self) -> Result<bool, StoreError> {
        let (missing, first) = (self.index.take_first_missing()?, &self.needs.first_missing);
        first.set(first.get().into_iter().chain(missing).min());
        Ok(missing.is_some())
    }
}

impl Window {
    /// Marks the window partial if its answer relies on transfers that are still unread.
    pub fn note_missing(&mut self, context: &Context) -> Result<(), StoreError> {
        self.lacks_others |= context.lacks_transfers()?;
        Ok(())
    }
}
