//! Whether to pay: a decision about a 402, and the gate's check of what is about to be signed.
//!
//! Both gather the same `evidence`, and share the rules in `limits`, `payees` and `budget`. In those
//! rules a block is a refusal and a caution is a question for a person.

mod budget;
pub mod decide;
mod evidence;
mod faults;
pub mod gate;
mod limits;
mod payees;

pub use budget::Spending;
