//! Anchoring, against simulated calendars and a simulated Bitcoin.

mod batches;
mod faults;
mod reports;
mod schedule;

const DATE: &str = "2026-11-01";
const NEXT_DATE: &str = "2026-11-02";
