//! The gate, the market checks and their paywall.
