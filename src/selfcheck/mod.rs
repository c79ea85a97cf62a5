//! Checks that sellers run on themselves.
