//! Carries each report's digest to a proof in Bitcoin, through OpenTimestamps.
//! `docs/anchoring.md` explains how it behaves.

pub mod bitcoin;
mod calendar;
mod digest_list;
mod folder;
mod ots;
mod publish;
mod pull;
mod run;
mod schedule;
mod stamp;
mod store;
#[cfg(test)]
mod tests;
mod tree;
mod upgrade;

use std::sync::Arc;

use crate::config::{self, Config};
use crate::db::DatabaseFile;
use crate::net::OperatorClient;
use bitcoin::HeaderSource;
pub use calendar::Calendars;
#[cfg(any(test, feature = "fuzz"))]
pub use digest_list::JsonList;
pub use digest_list::{DigestList, MAX_LIST_FILE_BYTES, parse_digest};
pub use folder::{Folder, MAX_PROOF_BYTES, read_proof_file};
pub use ots::{BadProof, OtsProof};
pub use pull::Sources;
pub use run::{RunSteps, RunSummary};
pub use store::{AnchorPage, AnchorStore, Anchoring, SourceState};

/// Makes anchoring runs.
pub struct Anchorer {
    file: Arc<DatabaseFile>,
    folder: Folder,
    settings: config::AnchorSettings,
    calendars: Calendars,
    sources: Sources,
    headers: Option<HeaderSource>,
}

impl Anchorer {
    pub fn new(config: &Config, client: &OperatorClient, file: Arc<DatabaseFile>) -> Self {
        Self {
            file,
            folder: Folder::of(&config.data_dir),
            settings: config.anchor.clone(),
            calendars: Calendars::new(&config.anchor, client),
            sources: Sources::new(&config.anchor, client),
            headers: HeaderSource::of(&config.anchor, client),
        }
    }
}
