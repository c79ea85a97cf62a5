//! Short-lived receipts, which let an executor confirm a verdict before it signs.

use std::path::Path;

use alloy::primitives::B256;
use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::Sha256;
use utoipa::ToSchema;

use super::intent::Intent;
use crate::chain::Header;
use crate::db;
use crate::trade::findings::{Findings, Verdict};
use crate::trade::sent::IntentKind;
use crate::util::json;
use crate::util::time::timestamp;

pub const SPEC: &str = "verify402/preflight-receipt@1";
const SECRET_VARIABLE: &str = "PREFLIGHT_SECRET";
const SECRET_FILE: &str = "preflight.secret";

/// What a receipt vouches for.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ReceiptClaim)]
pub struct Claim {
    kind: IntentKind,
    verdict: Verdict,
    intent_hash: String,
    block_number: Option<u64>,
    #[schema(value_type = Option<String>)]
    block_hash: Option<B256>,
    pub expires_at: String,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    spec: &'static str,
    pub id: String,
    #[serde(flatten)]
    pub claim: Claim,
    issued_at: String,
    ttl_seconds: u16,
    checked: Vec<&'static str>,
    not_checked: Vec<&'static str>,
    algorithm: &'static str,
    signature: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ReceiptFlaw)]
enum Flaw {
    MissingReceipt,
    UnknownSpec,
    MissingSignature,
    BadSignature,
    BadExpiry,
    Expired,
    IntentMismatch,
    Blocked,
}

/// For an authentic receipt it also repeats the kind, verdict, intent hash, block and expiry.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct ReceiptStanding {
    /// Ours, unexpired, not a BLOCK, and for the intent if one was given.
    valid: bool,
    reason: Option<Flaw>,
    /// This installation issued it, whatever it says.
    authentic: bool,
    /// Null if no intent was given.
    intent_matches: Option<bool>,
    /// Valid, and shown to be for this intent.
    sign_allowed: bool,
    requires_ack: bool,
    #[serde(rename = "expiredAt", skip_serializing_if = "Option::is_none")]
    expired_at: Option<String>,
    #[serde(flatten)]
    #[schema(value_type = Object)]
    claim: Option<Claim>,
}

/// Issues and checks receipts.
pub struct Notary(Hmac<Sha256>);

impl Notary {
    /// Takes the secret from the environment, else from `data_dir`, where it is made once.
    pub fn open(data_dir: &Path) -> Result<Self> {
        let secret = match std::env::var_os(SECRET_VARIABLE).filter(|secret| !secret.is_empty()) {
            Some(secret) => secret.into_encoded_bytes(),
            None => db::kept_secret(data_dir, SECRET_FILE)?.into_bytes(),
        };
        Ok(Self(Hmac::new_from_slice(&secret)?))
    }

    pub fn issue(
        &self,
        intent: &Intent,
        findings: &Findings,
        block: Option<Header>,
        ttl_seconds: u16,
        now: DateTime<Utc>,
    ) -> Receipt {
        let mut receipt = Receipt {
            spec: SPEC,
            id: format!("pf_{:016x}", fastrand::u64(..)),
            claim: Claim {
                kind: intent.kind(),
                verdict: findings.verdict(),
                intent_hash: intent.hash(),
                block_number: block.map(|block| block.number),
                block_hash: block.map(|block| block.hash),
                expires_at: timestamp(now + TimeDelta::seconds(ttl_seconds.into())),
            },
            issued_at: timestamp(now),
            ttl_seconds,
            checked: findings.checked.clone(),
            not_checked: findings.not_checked.clone(),
            algorithm: "hmac-sha256",
            signature: String::new(),
        };
        receipt.signature = alloy::hex::encode(self.mac(&json!(receipt)).finalize().into_bytes());
        receipt
    }

    /// `request` is `{receipt, intent}`, or a bare receipt.
    pub fn verify(&self, request: &Value, now: DateTime<Utc>) -> ReceiptStanding {
        let is_wrapped = request.get("receipt").is_some() || request.get("intent").is_some();
        let receipt = match is_wrapped {
            true => &request["receipt"],
            false => request,
        };
        let (claim, expiry) = match self.authenticate(receipt) {
            Ok(found) => found,
            Err(flaw) => {
                return ReceiptStanding {
                    reason: Some(flaw),
                    ..ReceiptStanding::default()
                };
            }
        };
        let intent = Some(&request["intent"]).filter(|intent| !intent.is_null());
        let intent_matches = intent.map(|intent| {
            Intent::parse(intent).is_ok_and(|intent| intent.hash() == claim.intent_hash)
        });
        let reason = match claim.verdict {
            _ if expiry <= now => Some(Flaw::Expired),
            _ if intent_matches == Some(false) => Some(Flaw::IntentMismatch),
            Verdict::Block => Some(Flaw::Blocked),
            Verdict::Pass | Verdict::Caution => None,
        };
        ReceiptStanding {
            valid: reason.is_none(),
            reason,
            authentic: true,
            intent_matches,
            sign_allowed: reason.is_none() && intent_matches.is_some(),
            requires_ack: claim.verdict == Verdict::Caution,
            expired_at: (expiry <= now).then(|| claim.expires_at.clone()),
            claim: Some(claim),
        }
    }

    fn authenticate(&self, receipt: &Value) -> Result<(Claim, DateTime<Utc>), Flaw> {
        if receipt.as_object().is_none_or(|members| members.is_empty()) {
            return Err(Flaw::MissingReceipt);
        }
        if receipt["spec"] != SPEC {
            return Err(Flaw::UnknownSpec);
        }
        let signature = receipt["signature"]
            .as_str()
            .filter(|signature| !signature.is_empty());
        let signature =
            alloy::hex::decode(signature.ok_or(Flaw::MissingSignature)?).unwrap_or_default();
        self.mac(receipt)
            .verify_slice(&signature)
            .map_err(|_| Flaw::BadSignature)?;
        let expiry = DateTime::deserialize(&receipt["expiresAt"]).map_err(|_| Flaw::BadExpiry)?;
        Ok((
            Claim::deserialize(receipt).map_err(|_| Flaw::UnknownSpec)?,
            expiry,
        ))
    }

    fn mac(&self, receipt: &Value) -> Hmac<Sha256> {
        let mut signed = receipt.as_object().cloned().unwrap_or_default();
        signed.remove("signature");
        self.0.clone().chain_update(json::canonical(&signed.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_receipt_ends_at_its_expiry() {
        let notary = Notary(Hmac::new_from_slice(b"secret").unwrap());
        let intent = Intent::parse(&json!({"kind": "payment"})).unwrap();
        let issued = DateTime::from_timestamp(1_800_000_000, 0).unwrap();
        let mut receipt = json!(notary.issue(&intent, &Findings::default(), None, 15, issued));
        let after = |millis| notary.verify(&receipt, issued + TimeDelta::milliseconds(millis));
        assert!(after(14_999).valid);
        assert_eq!(after(15_000).reason, Some(Flaw::Expired));
        assert_eq!(
            after(15_000).expired_at.unwrap(),
            "2027-01-15T08:00:15.000Z"
        );

        receipt["expiresAt"] = "soon".into();
        receipt["signature"] =
            alloy::hex::encode(notary.mac(&receipt).finalize().into_bytes()).into();
        assert_eq!(
            notary.verify(&receipt, issued).reason,
            Some(Flaw::BadExpiry)
        );
    }
}
