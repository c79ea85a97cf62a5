//! `coldread serve`

use anyhow::Result;

use super::UsageError;
use super::init::{BudgetArgs, reach};
use crate::admin::doctor::Grade;
use crate::admin::init;
use crate::config::{BudgetedUrl, Config};
use crate::daemon::{self, Daemon};

/// An alternative to `--rpc` that keeps an API key out of the process list.
const RPC_VARIABLE: &str = "COLDREAD_RPC";

#[derive(clap::Args)]
pub struct Args {
    /// Try this Base endpoint, and serve with the settings that `init` would write for it
    /// [env: COLDREAD_RPC]
    #[arg(long, value_name = "URL")]
    rpc: Option<String>,
    #[command(flatten)]
    budget: BudgetArgs,
}

impl Args {
    fn endpoint(&self) -> Result<Option<BudgetedUrl>, UsageError> {
        let from_environment = std::env::var(RPC_VARIABLE).ok();
        match (&self.rpc, from_environment.filter(|url| !url.is_empty())) {
            (Some(url), _) => self.budget.for_url(url, "--rpc").map(Some),
            (None, Some(url)) => self.budget.for_url(&url, RPC_VARIABLE).map(Some),
            (None, None) if self.budget.is_given() => Err(UsageError(format!(
                "a budget needs --rpc URL or {RPC_VARIABLE}; in a settings file, it goes beside the URL"
            ))),
            (None, None) => Ok(None),
        }
    }
}

pub async fn run(args: Args, mut config: Config) -> Result<()> {
    let stop = daemon::stop_signal()?;
    if let Some(endpoint) = args.endpoint()? {
        tracing::info!("trying {}", endpoint.url);
        let fitting = init::fit_to_endpoint(&mut config, endpoint);
        let Some(plan) = stop.run_until_cancelled(fitting).await.transpose()? else {
            return Ok(());
        };
        for check in &plan.checks {
            let fix = check.fix.as_ref().map(|fix| format!(" ({fix})"));
            let line = format!(
                "{}: {}{}",
                check.name,
                check.detail,
                fix.unwrap_or_default()
            );
            match check.status {
                Grade::Ok => tracing::info!("{line}"),
                _ => tracing::warn!("{line}"),
            }
        }
        tracing::info!("this server {}", reach(&plan));
    }
    Daemon::start(config).await?.run(stop).await
}
