//! What every scan and every reader of a table needs besides the index.

use std::collections::BTreeSet;
use std::sync::Arc;

use alloy::primitives::{Address, B256, keccak256};

use super::confirmation::Confirmations;
use crate::config::Config;
use crate::db::DatabaseFile;
use crate::payers::{QueryError, Workers};
use crate::store::StoreError;

/// Reads the payees that a listing or a report names. Does blocking I/O.
pub type NamedPayees = Box<dyn Fn() -> anyhow::Result<BTreeSet<Address>> + Send + Sync>;

pub struct Market {
    pub workers: Arc<Workers>,
    pub config: Arc<Config>,
    /// Holds the daily totals, which are kept after their blocks are pruned.
    pub reports_file: Arc<DatabaseFile>,
    /// A table that was made under other settings, or by another release, is not used.
    pub settings_fingerprint: B256,
    named_payees: NamedPayees,
}

impl Market {
    pub fn new(
        workers: Arc<Workers>,
        config: Arc<Config>,
        reports_file: Arc<DatabaseFile>,
        named_payees: NamedPayees,
    ) -> Arc<Self> {
        let payers = &config.payers;
        let settings = (
            env!("CARGO_PKG_VERSION"),
            payers.window.seconds(),
            &payers.known_sweepers,
            &payers.reference_sellers,
            &config.contracts,
            config.volume.sample,
        );
        Arc::new(Self {
            settings_fingerprint: keccak256(format!("{settings:?}")),
            workers,
            config,
            reports_file,
            named_payees,
        })
    }

    /// Does blocking I/O.
    pub fn confirmations(&self) -> Result<Confirmations, QueryError> {
        let named = (self.named_payees)().map_err(StoreError::Open)?;
        Ok(Confirmations::new(named, &self.config.volume))
    }
}
