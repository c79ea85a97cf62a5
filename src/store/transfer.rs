//! Transfers, and their places in the chain.

use alloy::primitives::{Address, B256};
use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

use crate::chain::{BlockRange, Units};

const LOG_BITS: u32 = 24;

/// A log's place in the chain. It orders by block, then log index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(u64);

impl Position {
    pub const LAST_LOG: u64 = (1 << LOG_BITS) - 1;

    pub fn new(block: u64, log_index: u64) -> Self {
        Self(block << LOG_BITS | log_index & Self::LAST_LOG)
    }

    pub fn block(self) -> u64 {
        self.0 >> LOG_BITS
    }

    pub fn log_index(self) -> u64 {
        self.0 & Self::LAST_LOG
    }

    /// The previous log in its block. For log 0, a position that no real log has.
    pub fn just_before(self) -> Self {
        Self::new(self.block(), self.log_index().wrapping_sub(1))
    }
}

impl ToSql for Position {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.0.cast_signed().to_sql(to)
    }
}

impl FromSql for Position {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        value.as_i64().map(|number| Self(number.cast_unsigned()))
    }
}

/// The positions from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PositionRange {
    pub start: Position,
    pub end: Position,
}

impl PositionRange {
    pub const ALL: Self = Self {
        start: Position(0),
        end: Position(i64::MAX as u64),
    };

    pub fn contains(self, position: Position) -> bool {
        self.start <= position && position < self.end
    }

    pub fn overlap(self, other: Self) -> Option<Self> {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        (start < end).then_some(Self { start, end })
    }
}

impl From<BlockRange> for PositionRange {
    fn from(blocks: BlockRange) -> Self {
        Self {
            start: Position::new(blocks.from, 0),
            end: Position::new(blocks.to + 1, 0),
        }
    }
}

impl From<Position> for PositionRange {
    fn from(start: Position) -> Self {
        let end = Position(start.0.saturating_add(1));
        Self { start, end }
    }
}

/// `W` names a wallet: its address outside the store, its id inside.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer<W = Address> {
    pub position: Position,
    pub tx: B256,
    pub from: W,
    pub to: W,
    pub units: Units,
    /// The log just before it is `AuthorizationUsed` for its sender.
    pub authorized: bool,
}

impl<W> Transfer<W> {
    /// Whether both are of one transaction.
    #[inline]
    pub fn is_with(&self, other: &Self) -> bool {
        self.tx == other.tx && self.position.block() == other.position.block()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BlockId {
    pub number: u64,
    pub hash: B256,
}

/// Which of an address's transfers are read, in watchlist scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    Sent = 0,
    Received = 1,
    /// Those received, with the rest of their blocks: enough to tell which are payments.
    Paid = 2,
    /// Those sent, with the rest of the blocks of the authorized ones: enough to tell what
    /// routers passed on.
    Spent = 3,
}

pub type Watched = std::sync::Arc<[(Address, Side)]>;
