//! Checks an OpenTimestamps proof, which shows that a report existed by a certain time.

use std::time::Duration;

use serde::Serialize;

use crate::anchor::bitcoin::{self, HeaderSource, ProofFinding};
use crate::anchor::{BadProof, OtsProof};
use crate::util::time::iso_time;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofStatus {
    Confirmed,
    Pending,
    /// Nothing is known against it, but it cannot be checked now.
    Unchecked,
    Wrong,
}

#[derive(Clone, Debug, Serialize)]
pub struct ProofVerdict {
    pub status: ProofStatus,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    bitcoin_height: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    existed_by: Option<String>,
    /// `existed_by`, in Unix seconds.
    #[serde(skip)]
    pub time: Option<u64>,
}

/// `digest` is the one that the report hashes to, in hex.
pub async fn check(
    file: &[u8],
    digest: &str,
    headers: Option<&HeaderSource>,
    timeout: Duration,
) -> ProofVerdict {
    let finding = match OtsProof::from_file(file) {
        Ok(proof) if alloy::hex::encode(proof.digest()) == digest => {
            let judging = tokio::time::timeout(timeout, bitcoin::judge(&proof, headers));
            let late = |_| ProofFinding::Uncheckable("no block header came in time".into());
            judging.await.unwrap_or_else(late)
        }
        Ok(_) => ProofFinding::Wrong("it is for another digest".into()),
        Err(error @ BadProof::Unsupported) => ProofFinding::Uncheckable(error.to_string()),
        Err(error) => ProofFinding::Wrong(error.to_string()),
    };
    let block = match finding {
        ProofFinding::Confirmed(block) => Some(block),
        _ => None,
    };
    let (status, detail) = match finding {
        ProofFinding::Confirmed(block) => (
            ProofStatus::Confirmed,
            format!("the report existed by Bitcoin block {}", block.height),
        ),
        ProofFinding::Pending => (
            ProofStatus::Pending,
            "the proof reaches no Bitcoin block yet; fetch it again later, or run `ots upgrade`"
                .into(),
        ),
        ProofFinding::Uncheckable(cause) => (
            ProofStatus::Unchecked,
            format!("the proof cannot be checked: {cause}"),
        ),
        ProofFinding::Wrong(cause) => (ProofStatus::Wrong, format!("the proof is wrong: {cause}")),
    };
    ProofVerdict {
        status,
        detail,
        bitcoin_height: block.map(|block| block.height),
        existed_by: block.map(|block| iso_time(block.time)),
        time: block.map(|block| block.time),
    }
}
