//! Trust reports: gather the evidence, judge it, sign the result and store it.

mod access;
mod anchor;
pub mod brief;
mod discovery;
mod document;
mod endpoint;
pub mod envelope;
mod evidence;
mod freshness;
mod history;
mod identity;
mod integrity;
pub mod keys;
mod lint;
mod live_challenge;
mod overall;
pub mod overview;
pub mod packing;
mod parts;
mod payers;
mod request;
mod seen_terms;
mod sightings;
mod signals;
mod store;
pub mod stored;
mod survey;
pub mod terms;
#[cfg(test)]
mod tests;
mod usage;
mod wording;

use std::sync::Arc;

use chrono::Utc;
use serde::Serialize;
use utoipa::ToSchema;

use crate::chain::pinned::Chains;
use crate::config::{self, Config};
use crate::db::{self, DiskLow, Lost};
use crate::net::{Guard, Refusal, Session};
use crate::payers::Payers;
pub use access::{LinkSecret, ReportLink, ReportReader, has_caller_input};
pub use anchor::{Anchor, AnchorState, AnchorStatus};
pub use discovery::{Discovery, DiscoveryStatus};
pub use document::Report;
pub use endpoint::Probe;
pub use envelope::Envelope;
use evidence::CheckEvidence;
pub use freshness::{MAX_AGE_HOURS, evm_pay_tos};
pub use history::{REMEMBERED_ENTRIES, Sighting};
use identity::Registries;
pub use identity::{Binding, ipfs_request};
pub use integrity::{check_store, drop_unreadable_reports};
use keys::KeyFolder;
pub use lint::{AnswerLint, Finding, Level, LintVerdict};
pub use overall::Overall;
use payers::IndexParts;
pub use payers::{MAX_SUBJECTS, MOST_OTHER_PAY_TOS};
pub use request::{CheckInput, CheckRequest};
pub use seen_terms::{Operation, SeenAtUrl};
pub use sightings::{PayToHistory, is_steep_rise};
pub use signals::{Severity, Signal, offers_signal};
use store::Saved;
pub use store::{DATABASE, DayDigests, KeptReport, ReportLookup, ReportStore};
pub use survey::Survey;
use usage::Usage;
pub use usage::{Asker, Stats, client_class};

const NEVER_ANCHORED: &str = "a report that is not stored is never anchored";

/// Makes reports.
pub struct Checker {
    guard: Arc<Guard>,
    registries: Registries,
    contracts: config::Contracts,
    keys: KeyFolder,
    store: Arc<ReportStore>,
    settings: config::Reports,
    base_url: String,
    is_anchoring_on: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error("url: {0}")]
    Refused(#[from] Refusal),
    #[error("chain_id: this installation has no RPC endpoint for chain {0}")]
    UnknownChain(u64),
    #[error(transparent)]
    Internal(#[from] anyhow::Error),
}

/// The answer to a check. Nothing beside the envelope is signed.
#[derive(Debug, Serialize, ToSchema)]
pub struct Checked {
    #[serde(flatten)]
    pub envelope: Envelope,
    /// True only once the report is safe on disk.
    pub stored: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored_note: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    /// For a private report, it holds the secret that opens it.
    pub report_url: Option<String>,
    /// Whether only `report_url`, or a token, opens the stored report.
    pub private: bool,
    #[serde(skip)]
    pub link: ReportLink,
    pub anchor: Anchor,
}

impl Checker {
    /// Makes the signing key and the store if they are not there yet.
    pub fn open(
        config: &Config,
        guard: Arc<Guard>,
        chains: Arc<Chains>,
        store: Arc<ReportStore>,
    ) -> anyhow::Result<Arc<Self>> {
        let keys = KeyFolder::of(&config.data_dir);
        store.create()?;
        keys.start(store.has_reports()?)?;
        Ok(Arc::new(Self {
            guard,
            registries: Registries::new(config, chains),
            contracts: config.contracts.clone(),
            keys,
            store,
            settings: config.reports.clone(),
            base_url: config.api.base_url(),
            is_anchoring_on: config.anchor.is_on(),
        }))
    }

    /// Refuses what can be refused without any lookup.
    pub fn vet(&self, request: &CheckRequest) -> Result<(), CheckError> {
        self.guard.vet(&request.url)?;
        match &request.agent {
            Some(agent) if !self.registries.knows(agent.chain_id) => {
                Err(CheckError::UnknownChain(agent.chain_id))
            }
            _ => Ok(()),
        }
    }

    /// `index` is `None` if it could not be opened.
    pub async fn check(
        self: &Arc<Self>,
        request: CheckRequest,
        asker: Asker,
        index: Option<&Payers>,
    ) -> Result<(Report, Checked), CheckError> {
        self.vet(&request)?;
        let session = Session::new(&self.guard, self.settings.deadline.0);
        let (evidence, payers) =
            CheckEvidence::gather(&session, &self.registries, &self.contracts, index, request)
                .await?;
        // The seller controls how much there is to judge, so judging runs on a blocking thread too.
        let checker = self.clone();
        let finishing =
            tokio::task::spawn_blocking(move || checker.finish(evidence, payers, asker));
        Ok(finishing.await.map_err(anyhow::Error::from)??)
    }

    /// Judges, signs and stores.
    fn finish(
        &self,
        mut evidence: CheckEvidence,
        payers: IndexParts,
        asker: Asker,
    ) -> anyhow::Result<(Report, Checked)> {
        let report_id = uuid::Uuid::new_v4().to_string();
        let sightings = evidence.sightings();
        evidence.history = sightings.first().and_then(|sighting| {
            let history = self.store.history(sighting, Utc::now());
            history
                .inspect_err(|error| {
                    tracing::error!("earlier reports could not be read: {error:#}")
                })
                .ok()
        });
        let report = Report::judge(&evidence, payers, &self.settings, report_id);
        let envelope = Envelope::seal(&report, &self.keys.signer()?, &self.base_url)?;
        let usage = Usage {
            asker,
            host: report.subject.host.clone(),
            overall: report.overall,
        };
        let secret = evidence.request.is_private().then(LinkSecret::random);
        let link = ReportLink {
            digest: envelope.digest.hex.parse()?,
            secret: secret.transpose()?,
        };
        let saved = self.store.save(
            &envelope,
            link.secret,
            evidence.checked_at,
            &usage,
            &sightings,
        );
        Ok((report, Checked::new(envelope, link, saved, self)))
    }
}

impl Checked {
    /// For a check whose store and key are thrown away.
    pub fn discard(&mut self) {
        (self.stored, self.report_url) = (false, None);
        self.stored_note =
            Some("That key was made for this check, and neither it nor the report was kept.");
        self.anchor.note = Some(NEVER_ANCHORED);
    }

    fn new(
        envelope: Envelope,
        link: ReportLink,
        saved: anyhow::Result<Saved>,
        checker: &Checker,
    ) -> Self {
        let stored_note = match saved {
            Ok(Saved::Durably) => None,
            Ok(Saved::OverDailyCap) => {
                Some("Today's cap on stored reports is reached. Keep this copy: it still verifies.")
            }
            Ok(Saved::OverCallersShare) => Some(
                "Your share of today's stored reports is used up. Keep this copy: it still verifies.",
            ),
            Err(error) if error.is::<DiskLow>() => {
                Some("This server's disk is nearly full. Keep this copy: it still verifies.")
            }
            Err(error) if error.is::<Lost>() => {
                tracing::error!(%error, "a report could not be stored");
                Some("This server has lost reports.sqlite. Keep this copy: it still verifies.")
            }
            Err(error) => {
                let damage = db::damage_in(&error);
                tracing::error!(
                    error = format!("{error:#}"),
                    damage,
                    "a report could not be stored"
                );
                Some("The report could not be stored. Keep this copy: it still verifies.")
            }
        };
        let (stored, base_url) = (stored_note.is_none(), &checker.base_url);
        let mut anchor = Anchor::pending(checker.is_anchoring_on);
        if !stored {
            anchor.note = Some(NEVER_ANCHORED);
        }
        Self {
            report_url: stored.then(|| link.url(base_url)),
            private: link.secret.is_some(),
            link,
            anchor,
            envelope,
            stored,
            stored_note,
        }
    }
}
