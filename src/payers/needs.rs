//! Tracks which unread transfers an answer depends on, as the snapshot recorded while rules ran.

use std::cell::{Cell, OnceCell};

use alloy::primitives::Address;

use super::{Context, Window};
use crate::indexer::Activity;
use crate::store::StoreError;

/// The state of one attempt at an answer.
#[derive(Default)]
pub struct Needs {
    /// The oldest stored block that lacks transfers which the answer relies on.
    pub(super) first_missing: Cell<Option<u64>>,
    /// Whether some window had gaps, or was stale.
    pub(super) is_short: Cell<bool>,
    /// If set, windows end at this block instead of the newest stored one.
    pub(super) end_block: Option<u64>,
    /// `None` unless a caller is waiting for an answer about some addresses.
    pub(super) asked: Option<Asked>,
    /// The indexer's last saved status, and whether it is running. Each is loaded on first use.
    pub(super) activity: OnceCell<Activity>,
    pub(super) is_indexer_running: OnceCell<bool>,
}

#[derive(Clone)]
pub(super) struct Asked {
    pub subjects: Vec<Address>,
    pub listing: Listing,
}

/// Whether a query is on the watchlist, whose history the indexer fetches first.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Listing {
    Listed,
    /// The list, or the caller's share of it, is full.
    Refused,
    NotOffered,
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
        if context.lacks_transfers()? {
            self.lacks_others = true;
            self.add_prospect(context)?;
        }
        if self.prospect.is_none() && !self.scheme_gaps.is_empty() {
            self.prospect = Some(context.prospect_of_scheme_logs()?);
        }
        Ok(())
    }
}
