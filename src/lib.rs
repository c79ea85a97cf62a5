//! coldread tells a buyer, before paying an x402 endpoint, what the evidence says.

mod chain;
mod config;
mod db;
mod limits;
mod net;
mod sync;
mod text;

/// Runs the command line and gives its exit code.
pub fn run() -> std::process::ExitCode {
    std::process::ExitCode::SUCCESS
}
