//! The self-checks for sellers.
