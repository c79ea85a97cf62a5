//! The contracts whose logs are trusted. The index stores the set that it was built with.

use std::collections::BTreeMap;

use alloy::primitives::{Address, B64, keccak256};
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use crate::config;
use crate::store::{Result, StoreError};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contract {
    ExactPermit2,
    Upto,
    BatchSettlement,
    AuthCapture,
    Collector,
    /// A collector that `demand/2` does not know.
    AllowanceCollector,
    GatewayWallet,
    GatewayMinter,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contracts(BTreeMap<Address, Contract>);

impl From<&config::Contracts> for Contracts {
    fn from(settings: &config::Contracts) -> Self {
        // A later list wins, so an address also configured in `collectors` stays a collector.
        let lists = [
            (Contract::AllowanceCollector, &settings.allowance_collectors),
            (Contract::ExactPermit2, &settings.exact_permit2),
            (Contract::Upto, &settings.upto),
            (Contract::BatchSettlement, &settings.batch_settlement),
            (Contract::AuthCapture, &settings.auth_capture),
            (Contract::Collector, &settings.collectors),
            (Contract::GatewayWallet, &settings.gateway_wallet),
            (Contract::GatewayMinter, &settings.gateway_minter),
        ];
        let mut contracts = BTreeMap::new();
        for (contract, addresses) in lists {
            contracts.extend(addresses.iter().map(|&address| (address, contract)));
        }
        Self(contracts)
    }
}

impl Contracts {
    pub fn at(&self, address: Address) -> Option<Contract> {
        self.0.get(&address).copied()
    }

    /// The contracts whose logs are fetched.
    pub fn emitters(&self) -> impl Iterator<Item = Address> {
        self.those(|contract| {
            !matches!(
                contract,
                Contract::Collector | Contract::AllowanceCollector | Contract::GatewayWallet
            )
        })
    }

    pub fn those(&self, counts: fn(Contract) -> bool) -> impl Iterator<Item = Address> {
        let wanted = self.0.iter().filter(move |(_, kind)| counts(**kind));
        wanted.map(|(address, _)| *address)
    }

    /// The contracts that `demand/2` knows. They alone decide which logs are read, and how.
    pub(super) fn of_demand_2(&self) -> Self {
        let mut known = self.clone();
        known
            .0
            .retain(|_, contract| *contract != Contract::AllowanceCollector);
        known
    }

    /// Two installations with the same fingerprint trust the same contracts.
    pub(super) fn fingerprint(&self) -> B64 {
        B64::from_slice(&keccak256(self.text())[..8])
    }

    fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Empty until an indexer has stored its contracts.
    pub(super) fn read(db: &Connection) -> Result<Self> {
        let mut select = db.prepare_cached("SELECT list FROM contracts")?;
        let text: Option<String> = select.query_row([], |row| row.get(0)).optional()?;
        let parse = |text: String| serde_json::from_str(&text).map_err(|_| StoreError::Damaged);
        text.map_or(Ok(Self::default()), parse)
    }

    pub(super) fn write(&self, db: &Connection) -> Result<()> {
        db.execute("REPLACE INTO contracts VALUES (1, ?)", [self.text()])?;
        Ok(())
    }
}
