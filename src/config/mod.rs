//! Settings: one file, environment overrides, and checks at start.

mod agents;
mod anchor;
mod contracts;
mod digest_source;
mod directory;
mod endpoints;
mod example;
mod load;
mod reports;
mod sections;
pub mod selfcheck;
#[cfg(test)]
mod tests;
pub mod trade;
mod values;
mod volume;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use agents::AgentSettings;
pub use anchor::{AnchorSettings, Origin};
pub use contracts::Contracts;
pub use digest_source::DigestSource;
pub use directory::{AlertFormat, Alerts, WebhookKeys};
pub use endpoints::{BudgetedUrl, Endpoints};
pub use load::{ConfigError, load, load_file_alone};
pub use reports::Reports;
pub use sections::{Api, IndexerSettings, Outbound, PayersSettings, Scope, VERDICT_HISTORY};
use values::with_home;
pub use values::{ChainId, Retain, SecretUrl, Span, parse_socket};
pub use volume::VolumeSettings;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub data_dir: PathBuf,
    pub rpc: BTreeMap<ChainId, Endpoints>,
    pub indexer: IndexerSettings,
    pub contracts: Contracts,
    pub payers: PayersSettings,
    pub volume: VolumeSettings,
    pub api: Api,
    pub agents: BTreeMap<String, AgentSettings>,
    pub payments: agents::PaymentsSettings,
    pub reports: Reports,
    pub anchor: AnchorSettings,
    pub directory: directory::DirectorySettings,
    pub monitor: directory::MonitorSettings,
    pub alerts: Alerts,
    pub outbound: Outbound,
    pub selfcheck: selfcheck::SelfCheckSettings,
    pub gate: trade::GateSettings,
    pub market: trade::MarketSettings,
    pub paywall: trade::PaywallSettings,
}

impl Config {
    /// Expands `~`, and makes each relative path relative to `folder`, where the settings file is.
    fn with_paths_from(mut self, folder: &Path) -> Self {
        self.data_dir = folder.join(with_home(&self.data_dir));
        self.anchor.rebase_paths(folder);
        if let Some(file) = &mut self.outbound.ca_file {
            *file = folder.join(with_home(file));
        }
        self
    }

    /// Rules that a value's type cannot state. The message starts with the key.
    fn check(&self) -> Result<(), String> {
        self.indexer.check()?;
        self.contracts.check()?;
        self.payers.check()?;
        self.volume.check()?;
        self.market.check()?;
        self.paywall.check()?;
        agents::check(&self.agents, &self.api.tokens)?;
        self.payments.check()?;
        self.reports.check()?;
        self.anchor.check()?;
        self.directory.check()?;
        self.monitor.check()?;
        self.outbound.check()?;
        self.api.check()
    }
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}
