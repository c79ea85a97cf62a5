//! What only the operator may do. These take no caller, since only commands reach them.

use std::path::Path;

use chrono::{DateTime, Utc};
use ed25519_dalek::SigningKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::App;
use super::error::{Error, Result};
use super::queries::{address_in, dates, window_seconds};
use crate::admin::backup::{self, BackupSummary};
use crate::admin::doctor::{self, Depth, Diagnosis};
use crate::admin::export::{ExportProgress, ExportRequest, ExportTable, Exporter};
use crate::chain::{BlockRange, Quantity};
use crate::payers::demand::Rules;
use crate::report::keys::secret;
use crate::store::{Interrupt, repair};

pub enum KeyChange {
    Import {
        key: Box<SigningKey>,
        kid: Option<String>,
    },
    Rotate,
    Revoke {
        kid: String,
        at: DateTime<Utc>,
    },
}

#[derive(Serialize)]
pub struct Forgotten {
    /// `null` for the whole index.
    pub blocks: Option<BlockRange>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ExportInput {
    /// Only transfers from or to this address; in the other tables, only what it received
    address: Option<String>,
    /// How far back to go, such as 28h or 30d
    #[schemars(title = "duration")]
    window: Option<String>,
    /// End at this block instead of the newest
    #[schemars(range(max = Quantity::LARGEST))]
    to_block: Option<u64>,
    /// Start with this UTC day, such as 2026-10-01
    #[schemars(title = "date")]
    from: Option<String>,
    /// End with this UTC day
    #[schemars(title = "date")]
    to: Option<String>,
    /// The version of the rules for the verdicts of sellers: demand/3 (the default), demand/2 or demand/1
    #[schemars(title = "version")]
    rules: Option<Rules>,
}

impl ExportInput {
    pub fn of(self, table: ExportTable) -> Result<ExportRequest> {
        let dates = dates([&self.from, &self.to], &self.window, self.to_block)?;
        let address = self.address.map(|text| address_in("address", &text));
        Ok(ExportRequest {
            table,
            address: address.transpose()?,
            window_seconds: window_seconds(self.window.as_deref())?,
            to_block: self.to_block,
            dates,
            rules: self.rules.unwrap_or_default(),
            judged_over: None,
        })
    }
}

impl App {
    pub async fn doctor(&self, depth: &Depth) -> Result<Diagnosis> {
        Ok(doctor::examine(&self.config, depth, &self.parts.directory).await?)
    }

    pub fn backup(&self, folder: &Path, with_index: bool) -> Result<BackupSummary> {
        Ok(backup::make(&self.config.data_dir, folder, with_index)?)
    }

    pub fn restore(&self, folder: &Path) -> Result<BackupSummary> {
        Ok(backup::restore(folder, &self.config.data_dir)?)
    }

    /// Marks `blocks` as unread, so that the indexer downloads them again. With `None`, deletes the
    /// whole index.
    pub fn reindex(&self, blocks: Option<BlockRange>) -> Result<Forgotten> {
        match blocks {
            Some(range) => {
                repair::forget(&self.config.data_dir, range).map_err(anyhow::Error::from)?
            }
            None => repair::delete(&self.config.data_dir)?,
        }
        Ok(Forgotten { blocks })
    }

    pub fn change_keys(&self, change: KeyChange) -> Result<()> {
        let folder = self.parts.keys();
        match change {
            KeyChange::Import { key, kid } => folder.import(&key, kid.as_deref())?,
            KeyChange::Rotate => folder.import(&secret::random()?, None)?,
            KeyChange::Revoke { kid, at } => {
                if folder.records()?.iter().all(|record| record.kid != kid) {
                    return Err(Error::bad_request(
                        "no key has that id; `coldread keys show` lists them",
                    ));
                }
                folder.revoke(&kid, at)?;
            }
        }
        Ok(())
    }

    pub fn exporter(
        &self,
        interrupt: Interrupt,
        progress: impl Fn(ExportProgress) + Send + 'static,
    ) -> Exporter {
        Exporter {
            sellers: self.parts.sellers.clone(),
            interrupt,
            progress: Box::new(progress),
        }
    }
}
