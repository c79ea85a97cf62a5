//! coldread tells a buyer, before paying an x402 endpoint, what the evidence says.

/// Runs the command line and gives its exit code.
pub fn run() -> std::process::ExitCode {
    std::process::ExitCode::SUCCESS
}
