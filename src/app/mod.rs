//! The operations. Routes, tools, pages, commands and the daemon all call these, and nothing
//! else builds a client, a chain or a database.
//!
//! An operation is a method of [`App`] that takes a [`Caller`] and one input type, passes
//! [`admission`], and fails with an [`Error`].

mod admin;
mod admission;
mod anchors;
mod caller;
mod decisions;
mod directory;
mod error;
mod gate_usage;
mod parts;
mod payments;
mod queries;
mod reports;
mod selfchecks;
mod status;
mod storage;
mod stored_reports;
mod tasks;
mod trade;
mod verification;
mod views;

use std::sync::Arc;

pub use admin::{ExportInput, Forgotten, KeyChange};
pub use admission::Ticket;
pub use anchors::{AddDigestsInput, AddedDigests};
pub use caller::{Caller, Transport};
pub use directory::{EventsInput, FindInput, ListingInput};
pub use error::{Error, ErrorKind, Result};
pub use gate_usage::GateCalls;
pub use payments::PaymentsInput;
pub use queries::{
    AddressInput, BuyerInput, DemandInput, MOST_FILE_ROWS, RowRange, SellersInput,
    too_many_for_a_file,
};
pub use reports::{EnvelopeInput, parse_day};
pub use status::ServerStatus;
pub use stored_reports::{AnchoredReport, ListReportsInput, ReportInput, ReportList};
pub use tasks::TaskState;
pub use trade::{MAX_MARKET_BYTES, MarketInput};
pub use verification::{Verification, VerifyInput};
pub use views::{TrendInput, VolumeInput, WalletInput};

use self::admission::Admission;
use self::gate_usage::GateCounter;
use self::parts::AppParts;
use self::tasks::Tasks;
use crate::config::Config;
use crate::db;

pub struct App {
    pub config: Arc<Config>,
    pub admission: Admission,
    pub tasks: Tasks,
    parts: AppParts,
    gate_usage: GateCounter,
}

impl App {
    /// Opens nothing. Each part is built when an operation first needs it.
    pub fn new(config: Config) -> Arc<Self> {
        let config = Arc::new(config);
        Arc::new(Self {
            admission: Admission::new(&config),
            tasks: Tasks::default(),
            parts: AppParts::new(config.clone()),
            gate_usage: GateCounter::new(),
            config,
        })
    }

    /// For the daemon, which should fail at start and not at its first request.
    pub fn open_all(&self) -> Result<()> {
        // Of the three files, only that of the reports is read here.
        let name_the_file = |failure| match db::damage_in(&failure) {
            Some(_) => db::REPORTS.name.damaged_in(&self.config.data_dir).into(),
            None => failure,
        };
        Ok(self.parts.open_all().map_err(name_the_file)?)
    }
}

/// Runs `work` on a blocking thread. The thread holds the ticket, so the work still counts against
/// the limits if the client disconnects.
async fn blocking<T: Send + 'static>(
    ticket: Ticket,
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T> {
    let task = tokio::task::spawn_blocking(move || {
        let _ticket = ticket;
        work()
    });
    Ok(task.await.map_err(Error::internal)??)
}
