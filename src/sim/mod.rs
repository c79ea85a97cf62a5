//! A simulated Base, its JSON-RPC node, sellers and calendars, for the demo, tests and benchmarks.
//! It is no part of coldread's stable interface.

mod bitcoin;
mod busy;
mod calendar;
mod chain;
mod faults;
pub mod loopback;
pub mod market;
mod node;
mod render;
pub mod schemes;
mod scripted;
mod senders;
pub mod web;

pub use bitcoin::Bitcoin;
pub use busy::{Busy, RealMarket};
pub use calendar::{Calendar, Conduct, Requests};
pub use chain::{Chain, Event, Log, Logged, LoggedEvent, Transfer, base_block_at, wallet};
pub use faults::{ByHash, Canned, Faults, LogTimes, LostLog, Transactions};
pub use node::{Node, Traffic};
pub use scripted::Scripted;
pub use senders::{FACILITATORS, sender_of};
