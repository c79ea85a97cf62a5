//! A report with its digest and signature.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::Report;
use super::keys::Signer;
use crate::util::json;

pub const KEYS_PATH: &str = "/.well-known/coldread-keys.json";
pub const SIGNED_MESSAGE: &str = "coldread-report-v1:<digest.hex>";

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Envelope {
    /// The only signed member. It is kept as text, so that no later release can change it.
    #[schema(value_type = Report)]
    pub(super) report: Box<RawValue>,
    pub digest: ReportDigest,
    pub signature: ReportSignature,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ReportDigest {
    alg: String,
    canonicalization: String,
    pub hex: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ReportSignature {
    alg: String,
    pub key_id: String,
    public_key: String,
    signed_message: String,
    value: String,
    keys_url: String,
}

/// The SHA-256 of a report's canonical form.
pub fn digest_of(report: &Value) -> String {
    json::sha256_hex(json::canonical(report))
}

/// The bytes that are signed. The prefix keeps the key from signing anything else.
pub fn signed_message(digest: &str) -> String {
    SIGNED_MESSAGE.replace("<digest.hex>", digest)
}

impl Envelope {
    pub fn seal(report: &Report, signer: &Signer, base_url: &str) -> anyhow::Result<Self> {
        let report = serde_json::value::to_raw_value(report)?;
        // Hash what a verifier will read, by the same path.
        let hex = digest_of(&json::strict(report.get().as_bytes())?);
        let signature = ReportSignature {
            alg: "Ed25519".into(),
            key_id: signer.record.kid.clone(),
            public_key: signer.record.public_key.clone(),
            signed_message: SIGNED_MESSAGE.into(),
            value: signer.sign(&signed_message(&hex)),
            keys_url: format!("{base_url}{KEYS_PATH}"),
        };
        let digest = ReportDigest {
            alg: "sha256".into(),
            canonicalization: "JCS (RFC 8785)".into(),
            hex,
        };
        Ok(Self {
            report,
            digest,
            signature,
        })
    }
}
