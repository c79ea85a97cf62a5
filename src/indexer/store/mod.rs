//! The transfer store. `docs/storage.md` describes its layout.

mod addresses;
mod blocks;
mod change;
mod checkpoint;
mod compact;
mod counters;
mod flow;
mod flows;
mod packing;
mod reader;
mod scan;
mod segment;
mod snapshot;
mod spans;
#[cfg(test)]
mod tests;
mod times;
mod unproven;
mod watched;
mod writer;

pub use addresses::Wallet;
pub use flow::{Direction, Event, Flow, Kind, Totals};
pub use flows::Flows;
pub use reader::{Index, Interrupt};
pub use snapshot::Snapshot;
pub use spans::Coverage;
pub use writer::Writer;

use crate::db::Database;

const DATABASE: Database = Database {
    name: "index",
    version: 1,
    durable: false,
};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the index cannot be used: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("the index is damaged; stop coldread, delete index.sqlite and let it sync again")]
    Damaged,
    #[error("the query was stopped")]
    Interrupted,
    #[error("{0:#}")]
    Open(anyhow::Error),
}

impl StoreError {
    /// Whether the same write may work later, as when the disk is full or the file is busy.
    pub fn is_passing(&self) -> bool {
        use rusqlite::ErrorCode::{DatabaseBusy, DiskFull, SystemIoFailure};
        let Self::Sqlite(error) = self else {
            return false;
        };
        matches!(
            error.sqlite_error_code(),
            Some(DatabaseBusy | DiskFull | SystemIoFailure)
        )
    }
}

type Result<T> = std::result::Result<T, StoreError>;
