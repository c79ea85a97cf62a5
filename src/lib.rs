//! coldread tells a buyer, before paying an x402 endpoint, what the evidence says.
//!
//! Its interface is the command line and the HTTP API; this library only backs the binary.

#![forbid(unsafe_code)]

mod anchor;
mod api;
mod backup;
mod chain;
mod cli;
mod config;
mod daemon;
mod db;
mod doctor;
mod export;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod gate;
mod indexer;
mod json;
mod limits;
mod net;
mod payers;
mod quotes;
mod report;
mod selfcheck;
#[doc(hidden)]
pub mod sim;
mod sync;
mod text;
mod verify;
mod x402;

pub use cli::run;
