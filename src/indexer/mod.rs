//! Follows Base, backfills its USDC transfers, and keeps them in the store.
//! `docs/indexing.md` explains how it behaves.

mod activity;
mod audit;
pub mod balances;
mod block_times;
pub mod cost;
mod decode;
mod endpoint_pool;
mod fetch;
mod fetch_error;
mod head;
mod headers;
pub mod inspect;
mod landmarks;
mod log_reader;
mod markers;
mod meter;
mod older_channels;
mod prove;
mod reads;
mod refusals;
mod run;
mod senders;
mod start;
mod status;
mod stream;
pub mod timeline;
mod transactions;
mod watch;
mod width;
mod write_queue;

pub use activity::{Activity, Backfill, QuestionProgress};
#[cfg(any(test, feature = "fuzz"))]
pub use decode::is_compact_log;
pub use run::{Goal, Indexer};
pub use senders::{SenderReader, Senders};
pub use status::IndexStatus;
#[cfg(any(test, feature = "fuzz"))]
pub use stream::decode_in_pieces;
pub use watch::{ListQuestions, PlannedQuestion};
pub use write_queue::BeforePruning;
