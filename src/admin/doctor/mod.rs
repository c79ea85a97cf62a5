//! Tries what an installation depends on, and says what to change. It changes nothing itself.

mod alerts;
mod anchoring;
mod audit;
mod clock;
mod endpoints;
mod history;
mod logs;
pub(super) mod projection;
mod services;
mod storage;
mod supply;

use anyhow::Result;
use serde::Serialize;

pub(super) use self::endpoints::survey;
pub(super) use self::logs::ProbedEndpoint;
pub(super) use self::storage::size_of;
use crate::chain::{self, BlockRange};
use crate::config::Config;
use crate::directory::Directory;
use crate::indexer;
use crate::net::OperatorClient;
use crate::store::{Index, Interrupt, Snapshot};

pub struct Depth {
    /// Audit all of these, and not samples.
    pub blocks: Option<BlockRange>,
    pub samples: u16,
    /// Read an index of any size for damage.
    pub deep: bool,
    /// Send a test event.
    pub webhook: bool,
}

#[derive(Serialize)]
pub struct Diagnosis {
    /// Whether no check failed.
    pub ok: bool,
    pub checks: Vec<Diagnostic>,
}

#[derive(Serialize)]
pub struct Diagnostic {
    pub name: &'static str,
    pub status: Grade,
    pub detail: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Ok,
    /// It could not be tried, which is not the same as fine.
    Unchecked,
    Warn,
    Fail,
}

impl Grade {
    fn of(self, name: &'static str, detail: impl ToString) -> Diagnostic {
        Diagnostic {
            name,
            status: self,
            detail: detail.to_string(),
            fix: None,
        }
    }
}

impl Diagnostic {
    fn fix(self, fix: impl ToString) -> Self {
        let fix = Some(fix.to_string());
        Self { fix, ..self }
    }
}

pub async fn examine(config: &Config, depth: &Depth, directory: &Directory) -> Result<Diagnosis> {
    let client = OperatorClient::new()?;
    let (mut survey, calendars, sources, services) = tokio::join!(
        endpoints::survey(config, &client),
        anchoring::check(&config.anchor, &client),
        anchoring::check_sources(config, &client),
        services::check(config, &client)
    );
    if let Some(main) = projection::main_endpoint(&survey.sources) {
        survey.sources[main]
            .try_backfill(config.indexer.backfill.seconds(), &config.indexer)
            .await;
    }
    let mut checks = survey.checks;
    checks.extend(projection::check(
        &survey.sources,
        config,
        index_status(config).as_ref(),
    ));
    checks.push(clock::check(&survey.clock_readings));
    checks.extend(calendars);
    checks.extend(sources);
    checks.extend(services);
    checks.extend(alerts::check(config, directory, &client, depth.webhook).await);
    checks.extend(storage::check(config, depth.deep));
    checks.push(history::check(config).await);
    checks.extend(audit::check(&config.data_dir, &survey.sources, depth).await);
    Ok(Diagnosis {
        ok: checks.iter().all(|check| check.status != Grade::Fail),
        checks,
    })
}

/// `None` if there is no index, or it cannot be read. The storage checks say which.
fn index_status(config: &Config) -> Option<indexer::IndexStatus> {
    let index = Index::exists(&config.data_dir).then(|| Index::open(&config.data_dir));
    let read = |index: &Snapshot| indexer::IndexStatus::read(index, chain::now());
    index?.ok()?.read(&Interrupt::default(), read).ok()
}

fn read_again(range: BlockRange) -> String {
    format!("coldread reindex {range}")
}
