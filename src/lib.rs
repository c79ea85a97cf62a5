//! coldread tells a buyer, before paying an x402 endpoint, what the evidence says.
//!
//! Its interface is the command line and the HTTP API; this library only backs the binary.

mod admin;
mod agents;
mod anchor;
mod api;
mod app;
mod chain;
mod cli;
mod config;
mod daemon;
mod db;
mod decision;
mod directory;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod indexer;
mod net;
mod payers;
mod report;
mod selfcheck;
mod sellers;
#[doc(hidden)]
pub mod sim;
mod store;
mod trade;
mod util;
mod verify;
mod x402;

pub use cli::run;
