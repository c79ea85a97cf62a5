//! The log on stderr. `COLDREAD_LOG` sets its level, and `COLDREAD_LOG_FORMAT=json` its form.

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::output;

#[derive(Clone, Copy)]
pub enum LogFormat {
    Text,
    Json,
}

/// Libraries' log lines are filtered out, since they may hold whole URLs with their keys.
pub fn start() -> LogFormat {
    let setting = |name| std::env::var(name).unwrap_or_default();
    let level = Some(setting("COLDREAD_LOG")).filter(|level| !level.is_empty());
    let level = level.and_then(|level| level.parse().ok());
    let ours = Targets::new().with_target("coldread", level.unwrap_or(LevelFilter::INFO));
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    let (logs, lines) = match setting("COLDREAD_LOG_FORMAT").eq_ignore_ascii_case("json") {
        true => (LogFormat::Json, lines.json().flatten_event(true).boxed()),
        false => (LogFormat::Text, lines.boxed()),
    };
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(ours)
        .try_init();
    logs
}

impl LogFormat {
    /// Says why the command failed.
    pub fn report_failure(self, error: &anyhow::Error) {
        match self {
            Self::Json if tracing::enabled!(tracing::Level::ERROR) => tracing::error!("{error:#}"),
            _ => output::complain(&format!("error: {error:#}")),
        }
    }
}
