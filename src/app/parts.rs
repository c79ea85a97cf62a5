//! Every client, chain and database, each built once and only when it is first needed.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::agents::{PaymentStore, Roster};
use crate::chain::BASE;
use crate::chain::pinned::Chains;
use crate::config::Config;
use crate::db::{self, DatabaseFile};
use crate::decision::gate::Gate;
use crate::directory::Directory;
use crate::indexer::SenderReader;
use crate::net::{Guard, OperatorClient};
use crate::payers::Payers;
use crate::report::keys::KeyFolder;
use crate::report::{Checker, ReportStore};
use crate::selfcheck::{ownership, repo, x402};
use crate::sellers::Sellers;
use crate::store::Index;
use crate::trade::market::MarketChecks;
use crate::trade::paywall::Paywall;
use crate::util::sync::Lock;

/// The public fields cost nothing to build, and touch no file until they are used.
pub struct AppParts {
    config: Arc<Config>,
    pub index_file: Arc<DatabaseFile>,
    pub reports_file: Arc<DatabaseFile>,
    pub index: Arc<Index>,
    pub payers: Payers,
    pub sellers: Sellers,
    pub reports: Arc<ReportStore>,
    pub directory: Arc<Directory>,
    pub payments: Arc<PaymentStore>,
    roster: Lazy<Arc<Roster>>,
    client: Lazy<OperatorClient>,
    guard: Lazy<Arc<Guard>>,
    chains: Lazy<Arc<Chains>>,
    checker: Lazy<Arc<Checker>>,
    sender_reader: Lazy<Arc<SenderReader>>,
    gate: Lazy<Arc<Gate>>,
    market: Lazy<Arc<MarketChecks>>,
    paywall: Lazy<Option<Arc<Paywall>>>,
    prover: Lazy<Arc<ownership::OwnershipProver>>,
    x402_checker: Lazy<Arc<x402::X402Checker>>,
    repo_checker: Lazy<Option<Arc<repo::RepoChecker>>>,
}

/// A value that is built on first use. After a failure, the next use tries again.
struct Lazy<T>(Mutex<Option<T>>);

impl<T: Clone> Lazy<T> {
    fn new() -> Self {
        Self(Mutex::new(None))
    }

    fn get(&self, build: impl FnOnce() -> Result<T>) -> Result<T> {
        match &mut *self.0.locked() {
            Some(built) => Ok(built.clone()),
            empty => Ok(empty.insert(build()?).clone()),
        }
    }
}

impl AppParts {
    pub fn new(config: Arc<Config>) -> Self {
        let index_file = DatabaseFile::new(db::INDEX, &config.data_dir);
        let reports_file = DatabaseFile::new(db::REPORTS, &config.data_dir);
        let index = Index::in_file(index_file.clone());
        let payers = Payers::new(index.clone(), &config);
        let directory = Directory::new(config.clone(), reports_file.clone());
        let listed = directory.clone();
        let named_payees = Box::new(move || listed.named_payees());
        Self {
            sellers: Sellers::new(
                payers.clone(),
                config.clone(),
                reports_file.clone(),
                named_payees,
            ),
            payers,
            reports: ReportStore::new(reports_file.clone(), &config).into(),
            directory,
            payments: PaymentStore::new(reports_file.clone(), config.payments.retain).into(),
            roster: Lazy::new(),
            index,
            index_file,
            reports_file,
            client: Lazy::new(),
            guard: Lazy::new(),
            chains: Lazy::new(),
            checker: Lazy::new(),
            sender_reader: Lazy::new(),
            gate: Lazy::new(),
            market: Lazy::new(),
            paywall: Lazy::new(),
            prover: Lazy::new(),
            x402_checker: Lazy::new(),
            repo_checker: Lazy::new(),
            config,
        }
    }

    pub fn open_all(&self) -> Result<()> {
        self.roster()?;
        self.paywall()?;
        self.gate()?;
        self.market()?;
        if self.config.selfcheck.ownership {
            self.prover()?;
        }
        self.repo_checker()?;
        self.checker().map(drop)
    }

    pub fn keys(&self) -> KeyFolder {
        KeyFolder::of(&self.config.data_dir)
    }

    pub fn roster(&self) -> Result<Arc<Roster>> {
        self.roster.get(|| Ok(Roster::of(&self.config)?.into()))
    }

    /// For URLs that the operator set.
    pub fn client(&self) -> Result<OperatorClient> {
        self.client.get(OperatorClient::new)
    }

    /// For all other URLs.
    pub fn guard(&self) -> Result<Arc<Guard>> {
        self.guard
            .get(|| Guard::new(&self.config.outbound).map(Arc::new))
    }

    pub fn chains(&self) -> Result<Arc<Chains>> {
        self.chains
            .get(|| Ok(Chains::new(&self.config, &self.client()?).into()))
    }

    /// Makes the signing key and `reports.sqlite` if there are none.
    pub fn checker(&self) -> Result<Arc<Checker>> {
        self.checker.get(|| {
            Checker::open(
                &self.config,
                self.guard()?,
                self.chains()?,
                self.reports.clone(),
            )
        })
    }

    pub fn sender_reader(&self) -> Result<Arc<SenderReader>> {
        self.sender_reader.get(|| {
            let rpc = self.chains()?.get(BASE).cloned();
            let calls_per_day = self.config.volume.calls_per_day;
            Ok(SenderReader::new(rpc, self.index.clone(), calls_per_day))
        })
    }

    pub fn gate(&self) -> Result<Arc<Gate>> {
        self.gate
            .get(|| Gate::open(&self.config, self.chains()?, self.reports.clone()).map(Arc::new))
    }

    pub fn market(&self) -> Result<Arc<MarketChecks>> {
        self.market.get(|| {
            Ok(MarketChecks::new(&self.config.market, self.chains()?, self.client()?).into())
        })
    }

    /// `None` if the market checks are free.
    pub fn paywall(&self) -> Result<Option<Arc<Paywall>>> {
        self.paywall.get(|| {
            let file = self.reports_file.clone();
            Ok(Paywall::open(&self.config, self.chains()?, self.client()?, file)?.map(Arc::new))
        })
    }

    pub fn prover(&self) -> Result<Arc<ownership::OwnershipProver>> {
        self.prover.get(|| {
            ownership::OwnershipProver::open(self.guard()?, &self.config.data_dir).map(Arc::new)
        })
    }

    pub fn x402_checker(&self) -> Result<Arc<x402::X402Checker>> {
        self.x402_checker.get(|| {
            Ok(x402::X402Checker::new(
                self.guard()?,
                &self.config.selfcheck,
                &self.config.contracts,
            )
            .into())
        })
    }

    /// `None` unless there is a GitHub token, or the settings allow anonymous calls.
    pub fn repo_checker(&self) -> Result<Option<Arc<repo::RepoChecker>>> {
        self.repo_checker.get(|| {
            let (guard, settings) = (self.guard()?, &self.config.selfcheck);
            let access = repo::GitHubAccess::from_env(settings)?;
            Ok(access.map(|access| repo::RepoChecker::new(guard, access, settings).into()))
        })
    }
}
