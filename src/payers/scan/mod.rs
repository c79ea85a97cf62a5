//! A pass over the whole market. It takes many short snapshots that all end at one block, so
//! that it never keeps the write-ahead log from starting over.

mod cache;

use std::time::{Duration, Instant};

pub use cache::{ScanCache, Scanned, Shown};

use super::demand::{Period, Rules};
use super::workers::Workers;
use super::{Context, Pins, Query, QueryError, Window};
use crate::store::Interrupt;
use crate::store::transfer::BlockId;

const SNAPSHOT_TIME: Duration = Duration::from_secs(1);

/// What tells one scan from another.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Basis {
    pub window_seconds: Option<u64>,
    pub to_block: Option<u64>,
    pub rules: Rules,
    /// As in [`Pins`].
    is_stale: bool,
    read_from: u64,
}

impl Basis {
    pub fn of(query: &Query) -> Self {
        Self {
            window_seconds: query.window_seconds,
            to_block: query.to_block,
            rules: query.rules,
            is_stale: query.pins.is_stale,
            read_from: query.pins.read_from,
        }
    }

    /// How the later pages of this window's table ask for it.
    fn pinned_to(self, window: &Window) -> Self {
        Self {
            window_seconds: Some(window.seconds),
            to_block: Some(window.to_block),
            is_stale: window.is_stale,
            read_from: window.read_from(),
            ..self
        }
    }

    fn query(self) -> Query {
        Query {
            window_seconds: self.window_seconds,
            to_block: self.to_block,
            rules: self.rules,
            pins: Pins {
                is_stale: self.is_stale,
                read_from: self.read_from,
                ..Pins::default()
            },
            ..Query::about([])
        }
    }
}

pub struct Scan<'a> {
    pub workers: &'a Workers,
    interrupt: &'a Interrupt,
    pub period: Period,
    pub basis: Basis,
    pub computed_at: String,
    end: Option<BlockId>,
}

impl<'a> Scan<'a> {
    fn begin(
        workers: &'a Workers,
        interrupt: &'a Interrupt,
        basis: Basis,
    ) -> Result<Self, QueryError> {
        workers.read(interrupt, |context| {
            let mut period = Period::read(context, &basis.query())?;
            period.require_schemes(context.index, basis.rules);
            Ok(Self {
                workers,
                interrupt,
                end: context.index.last_hash_up_to(period.window.to_block)?,
                period,
                basis,
                computed_at: context.timestamp(),
            })
        })
    }

    pub fn read<T>(
        &self,
        work: impl FnOnce(&Context) -> Result<T, QueryError>,
    ) -> Result<T, QueryError> {
        self.workers.read(self.interrupt, work)
    }

    /// Calls `step` until it returns false, on a fresh snapshot every second.
    pub fn in_snapshots(
        &self,
        mut step: impl FnMut(&Context, &Period) -> Result<bool, QueryError>,
    ) -> Result<(), QueryError> {
        let mut pinned = self.basis.pinned_to(&self.period.window).query();
        pinned.pins.read_from = self.basis.read_from;
        let mut more = true;
        while more {
            self.read(|context| {
                let period = Period::read(context, &pinned)?;
                let started = Instant::now();
                while more && started.elapsed() < SNAPSHOT_TIME {
                    more = step(context, &period)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn is_chain_unchanged(&self) -> Result<bool, QueryError> {
        let to_block = self.period.window.to_block;
        self.read(|context| Ok(context.index.last_hash_up_to(to_block)? == self.end))
    }
}
