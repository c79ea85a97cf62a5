//! Anchoring, against simulated calendars and a simulated Bitcoin.

mod added;
mod batches;
mod faults;
mod reports;
mod schedule;
mod sources;

use sha2::{Digest, Sha256};

const DATE: &str = "2026-11-01";
const NEXT_DATE: &str = "2026-11-02";

/// The digest of a report that was made elsewhere.
fn digest(name: impl ToString) -> String {
    alloy::hex::encode(Sha256::digest(name.to_string()))
}
