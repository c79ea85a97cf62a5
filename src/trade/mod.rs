//! The money code that never reads the index: policies, checks of a transaction, quotes and sales.

pub mod answer;
pub mod bridge;
pub mod catalogue;
pub mod field;
pub mod findings;
mod hosts;
pub mod market;
pub mod order;
pub mod paywall;
pub mod policy;
pub mod sent;
pub mod transaction;
