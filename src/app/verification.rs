//! The operator's own verification of a report, which may use the network and the index.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ed25519_dalek::VerifyingKey;
use serde::Serialize;

use super::App;
use crate::anchor::bitcoin::HeaderSource;
use crate::chain::BASE;
use crate::config::SecretUrl;
use crate::net::ReplyLimits;
use crate::report::envelope::KEYS_PATH;
use crate::report::stored::StoredAnswer;
use crate::util::text;
use crate::verify::live::{self, Live};
use crate::verify::proof::{self, ProofVerdict};
use crate::verify::recompute::{Recomputed, recompute};
use crate::verify::{MAX_ENVELOPE_BYTES, Received, Trust, VerifyVerdict};

const KEY_NOT_LISTED: &str = "the online keys file does not list this report's key, \
    so it cannot say whether that is revoked";

pub struct VerifyInput {
    pub envelope: Received,
    /// Trusted besides the built-in and local ones.
    pub keys: Vec<VerifyingKey>,
    /// An installation, or its keys file.
    pub revocations_from: Option<SecretUrl>,
    /// An `.ots` file.
    pub proof: Option<Vec<u8>>,
    pub live: bool,
    pub recompute: bool,
    pub timeout: Duration,
}

#[derive(Serialize)]
pub struct Verification {
    pub valid: bool,
    #[serde(flatten)]
    about: Option<ReportDetails>,
    problems: Vec<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<&'static str>,
    #[serde(flatten)]
    pub live: Option<Live>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recompute: Option<Recomputed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<ProofVerdict>,
}

/// The last four fields are copied from the report, so they can be trusted only if it is valid.
#[derive(Serialize)]
struct ReportDetails {
    digest: String,
    digest_ok: bool,
    signature_ok: bool,
    key_ok: bool,
    key_id: Option<String>,
    checked_at: Option<String>,
    subject: Option<String>,
    overall: Option<String>,
}

impl App {
    /// It writes no file.
    pub async fn verify_fully(&self, input: VerifyInput) -> Result<Verification> {
        let (trust, warnings) = self.trust_for(&input).await?;
        let file = input.proof.as_deref();
        let proof = self
            .check_proof(&input.envelope, file, input.timeout)
            .await?;
        let verdict = input.envelope.judge_with(trust, proof.as_ref());

        let envelope = input.envelope.envelope();
        let claims = StoredAnswer::read(envelope);
        let (mut live, mut recomputed) = (None, None);
        if input.live && verdict.is_valid() {
            let guard = self.parts.guard()?;
            live = Some(live::compare(&claims.report, &guard, input.timeout).await);
        }
        if input.recompute && verdict.is_valid() {
            let chains = self.parts.chains().ok();
            let base = chains.as_ref().and_then(|chains| chains.get(BASE));
            let base = base.map(|rpc| &**rpc);
            recomputed = Some(recompute(&envelope["report"], &self.config, base).await);
        }
        Ok(Verification {
            valid: verdict.is_valid(),
            about: ReportDetails::of(claims, &verdict),
            problems: verdict.problems,
            warnings,
            live,
            recompute: recomputed,
            proof,
        })
    }

    pub async fn fetch_report(&self, url: &SecretUrl, timeout: Duration) -> Result<String> {
        let bytes = self.download(url, timeout).await;
        let bytes = bytes.with_context(|| format!("cannot fetch the report from {url}"))?;
        text::decode(&bytes).context("the report is not UTF-8 text")
    }

    /// The keys to trust, and any warnings about them.
    async fn trust_for(&self, input: &VerifyInput) -> Result<(Trust, Vec<&'static str>)> {
        let mut trust = Trust::local(&self.parts.keys())?;
        input.keys.iter().for_each(|key| trust.add(*key));
        let Some(url) = &input.revocations_from else {
            return Ok((trust, Vec::new()));
        };
        let keys_file = self.download(&keys_url(url)?, input.timeout).await;
        let listed = keys_file
            .and_then(|bytes| trust.revoke_from(&bytes))
            .with_context(|| format!("cannot read the keys file at {url}"))?;
        let unlisted = input
            .envelope
            .claimed_key()
            .filter(|key| !listed.contains(key));
        Ok((trust, Vec::from_iter(unlisted.map(|_| KEY_NOT_LISTED))))
    }

    pub(super) async fn check_proof(
        &self,
        envelope: &Received,
        file: Option<&[u8]>,
        timeout: Duration,
    ) -> Result<Option<ProofVerdict>> {
        let (Some(file), Some(digest)) = (file, envelope.digest()) else {
            return Ok(None);
        };
        let headers = HeaderSource::of(&self.config.anchor, &self.parts.client()?);
        Ok(Some(
            proof::check(file, &digest, headers.as_ref(), timeout).await,
        ))
    }

    /// The operator typed this URL, so it may be a private one.
    async fn download(&self, url: &SecretUrl, timeout: Duration) -> Result<Vec<u8>> {
        let client = self.parts.client()?;
        let limits = ReplyLimits::total(timeout, MAX_ENVELOPE_BYTES);
        let reply = client.get(url).send(limits).await?;
        ensure!(reply.is_ok(), "HTTP {}", reply.status);
        Ok(reply.body)
    }
}

impl ReportDetails {
    fn of(claims: StoredAnswer, verdict: &VerifyVerdict) -> Option<Self> {
        let shown = |claim: String| (!claim.is_empty()).then(|| text::clean(&claim, 2048));
        Some(Self {
            digest: verdict.recomputed_digest.clone()?,
            digest_ok: verdict.digest_ok,
            signature_ok: verdict.signature_ok,
            key_ok: verdict.key_known == Some(true),
            key_id: shown(claims.signature.key_id),
            checked_at: shown(claims.report.checked_at),
            subject: shown(claims.report.subject.url),
            overall: shown(claims.report.overall.text),
        })
    }
}

/// Takes the keys file's own URL, or the installation's.
fn keys_url(given: &SecretUrl) -> Result<SecretUrl> {
    let mut url = given.expose().clone();
    if !url.path().ends_with(".json") {
        url.set_path(&format!("{}{KEYS_PATH}", url.path().trim_end_matches('/')));
    }
    url.as_str().parse().map_err(anyhow::Error::msg)
}
