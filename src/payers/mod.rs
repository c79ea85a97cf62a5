//! Who paid an address, and how. `docs/payers.md` states the rules.
//!
//! The rules are pure functions of a [`Context`]. [`Payers`] runs them for async callers.

mod asked;
mod context;
mod daily_spend;
pub mod days;
pub mod demand;
mod error;
mod figure;
mod in_flight;
mod lookalikes;
mod needs;
mod number;
mod payee_lists;
mod profile;
mod prospect;
mod query;
mod ranking;
mod reach;
mod recent;
mod runner;
mod service;
pub mod summary;
pub mod wallet;
mod watchlist;
pub mod window;
mod workers;

pub use crate::util::input::BadInput;
pub use context::Context;
pub use daily_spend::{DailySpend, PaidTo, Signed};
pub use error::QueryError;
pub use figure::{Amount, Figure};
pub use in_flight::InFlight;
pub use lookalikes::look_alike;
pub use profile::Profile;
pub use prospect::{Prospect, Reading};
pub use query::{Pins, Query};
pub use recent::Recent;
pub use runner::Answer;
pub use service::{BuyerAnswer, DemandAnswer, Payers, PayersAnswer, TrendAnswer, WalletAnswer};
pub use summary::Summary;
pub use watchlist::{Interest, list_own_questions, list_questions};
pub use window::{Completeness, Window, can_show_a_return, unseen_claims};
pub use workers::{InterruptOnDrop, Lane, Workers};
