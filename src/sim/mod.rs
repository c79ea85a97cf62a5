//! A simulated Base and its JSON-RPC node, for the demo, tests and benchmarks.
//! It is no part of coldread's stable interface.

mod busy;
mod chain;
mod faults;
pub mod market;
mod node;
mod render;
mod scripted;
pub mod web;

pub use busy::Busy;
pub use chain::{Chain, Logged, Transfer, base_block_at, wallet};
pub use faults::{ByHash, Canned, Faults, LogTimes};
pub use node::{Node, Traffic};
pub use scripted::Scripted;
