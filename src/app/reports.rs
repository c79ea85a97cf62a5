//! Operations that make, count and verify reports.

use std::time::Instant;

use chrono::{NaiveDate, Utc};
use schemars::JsonSchema;
use serde::Deserialize;

use super::caller::{Caller, Transport};
use super::error::{Error, ErrorKind, Result};
use super::{App, blocking};
use crate::anchor::AnchorStore;
use crate::net::host_of;
use crate::report::keys::KeyRecord;
use crate::report::{CheckError, CheckInput, CheckRequest, Checked, DayDigests, Report, Stats};
use crate::verify::proof::ProofVerdict;
use crate::verify::{Received, Trust, VerifyVerdict};

#[derive(Deserialize, JsonSchema)]
pub struct DayInput {
    /// A UTC day
    #[schemars(extend("format" = "date"))]
    pub date: String,
}

/// A signature covers the envelope as it was sent, so it is never read into a type.
#[derive(JsonSchema)]
pub struct EnvelopeInput {
    /// {report, digest, signature}, unchanged
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub envelope: Received,
}

impl App {
    pub async fn check(&self, caller: Caller, input: CheckInput) -> Result<(Report, Checked)> {
        let request = CheckRequest::parse(input).map_err(Error::bad_request)?;
        let checker = self.parts.checker()?;
        checker.vet(&request)?;
        let _ticket = self.admission.checks.admit(caller).await?;
        let host = host_of(&request.url).to_owned();
        let for_host = self.admission.checked_hosts.admit(&host);
        for_host.map_err(|wait| Error::limited("this host has been checked too often", wait))?;

        let (started, index) = (Instant::now(), self.index_if_sound(caller));
        let index = index.map(|index| index.payers);
        let outcome = checker.check(request, caller.asker(), index.as_ref()).await;
        if let Err(CheckError::Internal(_)) = outcome {
            // If the data folder was removed, report that, and not the missing signing key.
            self.parts.reports_file.confirm()?;
        }
        let (report, checked) = outcome?;
        if caller.transport != Transport::Command {
            let (overall, ms) = (report.overall.name(), started.elapsed().as_millis());
            tracing::info!(host, overall, ms, stored = checked.stored, "checked");
        }
        if checked.stored {
            self.list_checked(caller, &report, &checked.envelope).await;
        }
        Ok((report, checked))
    }

    /// A revoked key's report is valid if this installation anchored it before the revocation.
    pub async fn verify(&self, caller: Caller, input: EnvelopeInput) -> Result<VerifyVerdict> {
        self.judge(caller, input.envelope, None).await
    }

    /// It is rate-limited like a check, since it fetches a Bitcoin header. `file` is an `.ots`
    /// file.
    pub async fn verify_with_proof(
        &self,
        caller: Caller,
        EnvelopeInput { envelope }: EnvelopeInput,
        file: &[u8],
    ) -> Result<(VerifyVerdict, Option<ProofVerdict>)> {
        let _ticket = self.admission.checks.admit(caller).await?;
        let timeout = self.config.anchor.timeout.0;
        let proof = self.check_proof(&envelope, Some(file), timeout).await?;
        Ok((self.judge(caller, envelope, proof.clone()).await?, proof))
    }

    async fn judge(
        &self,
        caller: Caller,
        envelope: Received,
        proof: Option<ProofVerdict>,
    ) -> Result<VerifyVerdict> {
        let keys = self.parts.keys();
        let judging = self.look_up(caller, move |anchors| {
            let mut trust = Trust::local(&keys)?;
            if let Some(digest) = envelope.digest()
                && let Some(time) = anchors.existed_by(digest.parse()?)?
            {
                trust.ignore_revocations_after(time);
            }
            Ok(envelope.judge_with(trust, proof.as_ref()))
        });
        judging.await
    }

    /// For a report that was signed just now. It spends no limit, and opens no database.
    pub fn verify_own(&self, envelope: &Received) -> Result<VerifyVerdict> {
        Ok(envelope.judge(&Trust::local(&self.parts.keys())?))
    }

    pub async fn digests(&self, caller: Caller, input: DayInput) -> Result<DayDigests> {
        let (day, store) = (parse_day(&input.date)?, self.parts.reports.clone());
        let ticket = self.admission.lookups.admit(caller).await?;
        blocking(ticket, move || store.digests(day)).await
    }

    pub async fn stats(&self, caller: Caller) -> Result<Stats> {
        let store = self.parts.reports.clone();
        let ticket = self.admission.lookups.admit(caller).await?;
        blocking(ticket, move || store.stats(Utc::now())).await
    }

    pub async fn keys(&self, caller: Caller) -> Result<Vec<KeyRecord>> {
        let keys = self.parts.keys();
        let ticket = self.admission.status.admit(caller).await?;
        blocking(ticket, move || keys.records()).await
    }

    pub(super) async fn look_up<T: Send + 'static>(
        &self,
        caller: Caller,
        read: impl FnOnce(&AnchorStore) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T> {
        let file = self.parts.reports_file.clone();
        let ticket = self.admission.lookups.admit(caller).await?;
        blocking(ticket, move || read(&AnchorStore::of(&file)?)).await
    }
}

pub fn parse_day(text: &str) -> Result<NaiveDate> {
    let day = text.parse::<NaiveDate>().ok();
    day.filter(|day| text.len() == 10 && day.to_string() == text)
        .ok_or_else(|| Error::bad_request("date: expected a UTC day as YYYY-MM-DD"))
}

impl From<CheckError> for Error {
    fn from(error: CheckError) -> Self {
        match error {
            CheckError::Internal(cause) => cause.into(),
            CheckError::Refused(_) => {
                metrics::counter!("coldread_guard_refusals_total").increment(1);
                Self::new(ErrorKind::NotPublic, error)
            }
            CheckError::UnknownChain(_) => Self::bad_request(error),
        }
    }
}
