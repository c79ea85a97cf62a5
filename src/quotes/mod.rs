//! Venue quotes and their verdicts.
