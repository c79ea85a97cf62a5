//! The pre-signing gate.
