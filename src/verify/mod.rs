//! Verifies a report that anyone made: its digest, its signature, and whether it still applies.

mod frozen;
pub mod live;
pub mod proof;
pub mod recompute;
mod trust;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::{Signature, VerifyingKey};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::report::envelope::{digest_of, signed_message};
use crate::util::json::{self, Document};
use proof::{ProofStatus, ProofVerdict};
use trust::KeyStanding;
pub use trust::{Trust, parse_key};

/// The most that a file or a request may hold.
pub const MAX_ENVELOPE_BYTES: usize = 1 << 20;
const WRONG_PROOF: &str = "the proof is wrong";

#[derive(Debug, Default, Serialize, utoipa::ToSchema)]
pub struct VerifyVerdict {
    /// Missing if there is no report or no signature to judge.
    #[serde(skip_serializing_if = "Option::is_none")]
    valid: Option<bool>,
    pub digest_ok: bool,
    pub signature_ok: bool,
    pub key_known: Option<bool>,
    #[serde(skip)]
    pub is_revoked: bool,
    pub problems: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recomputed_digest: Option<String>,
}

impl VerifyVerdict {
    pub fn is_valid(&self) -> bool {
        self.valid == Some(true)
    }

    /// Whether the report is valid, or would be but for a wrong timestamp proof.
    pub fn holds_apart_from_proof(&self) -> bool {
        self.is_valid() || self.problems == [WRONG_PROOF]
    }
}

/// A JSON document that may contain an envelope: a report with its digest and signature.
pub enum Received {
    Readable(Value),
    /// JSON that different parsers would read differently, so no signature over it can be trusted.
    Ambiguous(&'static str),
}

impl From<Document> for Received {
    fn from(document: Document) -> Self {
        match document.repeated_key {
            Some(_) => Self::Ambiguous(
                "the JSON has a duplicate key, so two readers could see two different reports",
            ),
            None => Self::Readable(document.value),
        }
    }
}

impl Received {
    /// Fails only if the bytes are not JSON at all.
    pub fn read(bytes: &[u8]) -> serde_json::Result<Self> {
        match json::read(bytes) {
            Ok(document) => Ok(document.into()),
            Err(_) if serde_json::from_slice::<IgnoredAny>(bytes).is_ok() => Ok(Self::Ambiguous(
                "the JSON has no canonical form: a lone surrogate, a huge number, \
                 nesting over 127 deep, or over 150,000 values",
            )),
            Err(error) => Err(error),
        }
    }

    /// The document itself, or its `envelope`.
    pub fn envelope(&self) -> &Value {
        match self {
            Self::Readable(document) if document.get("report").is_none() => &document["envelope"],
            Self::Readable(document) => document,
            Self::Ambiguous(_) => &Value::Null,
        }
    }

    /// What the report hashes to, in hex.
    pub fn digest(&self) -> Option<String> {
        let report = &self.envelope()["report"];
        report.is_object().then(|| digest_of(report))
    }

    /// The key that the envelope says it was signed with.
    pub fn claimed_key(&self) -> Option<VerifyingKey> {
        parse_key(self.envelope()["signature"]["public_key"].as_str()?).ok()
    }

    /// Like [`Self::judge`], with a timestamp proof. A proof from before a key's revocation keeps
    /// the report valid, and a wrong proof makes it invalid.
    pub fn judge_with(&self, mut trust: Trust, proof: Option<&ProofVerdict>) -> VerifyVerdict {
        if let Some(time) = proof.and_then(|proof| proof.time) {
            trust.ignore_revocations_after(time);
        }
        let mut verdict = self.judge(&trust);
        if proof.is_some_and(|proof| proof.status == ProofStatus::Wrong) {
            verdict.valid = Some(false);
            verdict.problems.push(WRONG_PROOF);
        }
        verdict
    }

    /// Judges the envelope as it was received, unknown fields included.
    pub fn judge(&self, trust: &Trust) -> VerifyVerdict {
        match self {
            Self::Readable(_) => judge(self.envelope(), self.claimed_key(), trust),
            Self::Ambiguous(problem) => VerifyVerdict {
                valid: Some(false),
                problems: vec![problem],
                ..VerifyVerdict::default()
            },
        }
    }
}

fn judge(envelope: &Value, key: Option<VerifyingKey>, trust: &Trust) -> VerifyVerdict {
    let (report, signature) = (&envelope["report"], &envelope["signature"]);
    if !report.is_object() {
        return VerifyVerdict {
            problems: vec!["there is no report"],
            ..VerifyVerdict::default()
        };
    }
    let digest = digest_of(report);
    let digest_ok = envelope["digest"]["hex"] == digest;
    let mut problems = Vec::new();
    if !digest_ok {
        problems.push("the report does not hash to its digest: it was changed");
    }
    if !signature.is_object() {
        problems.push("there is no signature");
        return VerifyVerdict {
            digest_ok,
            problems,
            recomputed_digest: Some(digest),
            ..VerifyVerdict::default()
        };
    }

    let signature_ok = key.is_some_and(|key| is_signed(&key, &digest, signature));
    if !signature_ok {
        problems.push("the signature is not the named key's Ed25519 signature over this report");
    }
    let kid = signature["key_id"].as_str().unwrap_or_default();
    let standing = key.map_or(KeyStanding::Unknown, |key| trust.standing(kid, &key));
    match standing {
        KeyStanding::Trusted => {}
        // Whoever stole a key can write any date, so `checked_at` cannot show that the report is
        // older than the revocation.
        KeyStanding::Revoked => {
            problems.push("the key is revoked, and nothing proves that the report is older")
        }
        KeyStanding::Unknown => problems.push("the key is not one that this verifier trusts"),
    }
    VerifyVerdict {
        valid: Some(problems.is_empty()),
        digest_ok,
        signature_ok,
        key_known: Some(standing == KeyStanding::Trusted),
        is_revoked: standing == KeyStanding::Revoked,
        problems,
        recomputed_digest: Some(digest),
    }
}

fn is_signed(key: &VerifyingKey, digest: &str, signature: &Value) -> bool {
    let bytes = signature["value"]
        .as_str()
        .and_then(|value| URL_SAFE_NO_PAD.decode(value).ok());
    let value = bytes.and_then(|bytes| Signature::from_slice(&bytes).ok());
    let message = signed_message(digest);
    signature["alg"] == "Ed25519"
        && value.is_some_and(|value| key.verify_strict(message.as_bytes(), &value).is_ok())
}
