//! The transfer store. `docs/storage.md` describes its layout.

mod address_filter;
mod address_ids;
mod addresses;
mod blocks;
mod bulk;
mod change;
mod checkpoint;
mod checksum;
mod chunk;
mod compact;
pub mod contracts;
mod counters;
mod deposits;
mod flow;
mod flow_stream;
mod interner;
mod layout;
pub mod marker;
mod memory_permit;
mod overlay;
mod packing;
mod range_table;
mod reader;
pub mod rebuild;
mod reliance;
pub mod repair;
mod replacements;
pub mod sales;
mod scan;
mod scheme;
mod segment;
mod senders;
mod snapshot;
mod spans;
#[cfg(test)]
mod tests;
mod times;
pub mod transfer;
mod wallet_set;
mod watched;
mod writer;

pub use addresses::AddressId;
pub use chunk::Chunk;
pub use flow::{Direction, Event, Flow, Kind, Totals};
pub use flow_stream::FlowStream;
pub use reader::{Index, Interrupt};
pub use reliance::Need;
pub use sales::{Edition, Role, Sale, SaleTotals, SalesReader};
pub use scheme::Scheme;
pub use snapshot::Snapshot;
pub use spans::Coverage;
pub use wallet_set::WalletSet;
pub use watched::live_expiries;
pub use writer::Writer;

pub use crate::db::INDEX as DATABASE;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the index cannot be used: {0}")]
    Sqlite(rusqlite::Error),
    #[error("the index is damaged; stop coldread and run `coldread reindex --all`")]
    Damaged,
    #[error(
        "indexing is paused: a long read of index.sqlite, such as a backup or an open SQLite \
         shell, keeps its write-ahead log from starting over"
    )]
    LogHeld,
    #[error("the query was stopped")]
    Interrupted,
    #[error("{0:#}")]
    Open(anyhow::Error),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match crate::db::is_damage(&error) {
            true => Self::Damaged,
            false => Self::Sqlite(error),
        }
    }
}

impl StoreError {
    /// If it shows damage, `/ready` and the log then say so, and the daemon tries a repair.
    pub fn note_damage(&self) {
        if let Self::Damaged = self {
            DATABASE.name.note_damage();
        }
    }

    /// Whether the same write may work later, as when the disk is full or the file is busy.
    pub fn is_passing(&self) -> bool {
        use rusqlite::ErrorCode::{DatabaseBusy, DiskFull, SystemIoFailure};
        let Self::Sqlite(error) = self else {
            return matches!(self, Self::LogHeld);
        };
        matches!(
            error.sqlite_error_code(),
            Some(DatabaseBusy | DiskFull | SystemIoFailure)
        )
    }
}

type Result<T> = std::result::Result<T, StoreError>;
