//! Settings: one file, environment overrides, and checks at start.

mod anchor;
mod load;
mod reports;
mod sections;
pub mod selfcheck;
#[cfg(test)]
mod tests;
pub mod trade;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use anchor::{Anchor, Origin};
pub use load::{ConfigError, load, load_file_alone};
pub use reports::Reports;
pub use sections::{Api, Indexer, Outbound, Payers, Scope};
pub use values::{ChainId, Endpoints, Retain, SecretUrl, Span};

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub data_dir: PathBuf,
    pub rpc: BTreeMap<ChainId, Endpoints>,
    pub indexer: Indexer,
    pub payers: Payers,
    pub api: Api,
    pub reports: Reports,
    pub anchor: Anchor,
    pub outbound: Outbound,
    pub selfcheck: selfcheck::SelfCheck,
    pub gate: trade::Gate,
    pub market: trade::Market,
    pub paywall: trade::Paywall,
}

const DEFAULT_RPC: [(u64, &[&str]); 3] = [
    (
        8453,
        &[
            "https://base-rpc.publicnode.com",
            "https://base.gateway.tenderly.co",
            "https://mainnet.base.org",
        ],
    ),
    (1, &["https://ethereum-rpc.publicnode.com"]),
    (42161, &["https://arbitrum-one-rpc.publicnode.com"]),
];

impl Default for Config {
    fn default() -> Self {
        let rpc = DEFAULT_RPC.iter().map(|(chain, urls)| {
            let urls = urls.iter().filter_map(|url| url.parse().ok()).collect();
            (ChainId(*chain), Endpoints(urls))
        });
        Self {
            data_dir: "data".into(),
            rpc: rpc.collect(),
            indexer: Indexer::default(),
            payers: Payers::default(),
            api: Api::default(),
            reports: Reports::default(),
            anchor: Anchor::default(),
            outbound: Outbound::default(),
            selfcheck: selfcheck::SelfCheck::default(),
            gate: trade::Gate::default(),
            market: trade::Market::default(),
            paywall: trade::Paywall::default(),
        }
    }
}

impl Config {
    /// Makes each relative path relative to `folder`, where the settings file is.
    fn rebase_paths(&mut self, folder: &Path) {
        self.data_dir = folder.join(&self.data_dir);
        self.anchor.rebase_paths(folder);
        if let Some(file) = &mut self.outbound.ca_file {
            *file = folder.join(&*file);
        }
    }

    /// Rules that a value's type cannot state. The message starts with the key.
    fn check(&self) -> Result<(), String> {
        self.indexer.check()?;
        self.payers.check()?;
        self.market.check()?;
        self.paywall.check()?;
        self.reports.check()?;
        self.anchor.check()?;
        self.outbound.check()?;
        self.api.check()
    }
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}
