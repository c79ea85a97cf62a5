//! Bitcoin block headers from Esplora or bitcoind, and what they say of a proof.

use std::time::Duration;

use alloy::primitives::B256;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::ots::{BlockAttestation, OtsProof};
use super::tree::sha256;
use crate::config::{self, SecretUrl};
use crate::net::{OperatorClient, ReplyLimits};
use crate::util::json;
use crate::util::text::clean;

const MAX_ANSWER_BYTES: usize = 4096;
/// A proof names one block for each calendar, so more than this is only a way to waste requests.
const MOST_CLAIMS_CHECKED: usize = 16;

/// An Esplora server or a bitcoind node. It is trusted to say which block is at a height.
pub struct HeaderSource {
    url: SecretUrl,
    is_bitcoind: bool,
    client: OperatorClient,
    timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BitcoinBlock {
    pub height: u64,
    /// As its miner stated it, in Unix seconds.
    pub time: u64,
}

#[derive(Debug, PartialEq)]
pub enum ProofFinding {
    /// The lowest block that holds the proof's root.
    Confirmed(BitcoinBlock),
    /// It names no Bitcoin block.
    Pending,
    Uncheckable(String),
    Wrong(String),
}

pub struct BitcoinHeader([u8; 80]);

impl BitcoinHeader {
    fn holds(&self, claim: &BlockAttestation) -> bool {
        self.0[36..68] == claim.root
    }

    fn time(&self) -> u64 {
        u32::from_le_bytes([68, 69, 70, 71].map(|place| self.0[place])).into()
    }

    /// In the byte order that nodes show.
    pub fn hash(&self) -> B256 {
        let mut hash = sha256(sha256(&self.0).as_slice());
        hash.reverse();
        hash
    }
}

impl HeaderSource {
    /// The operator's own node is preferred to an explorer.
    pub fn of(settings: &config::AnchorSettings, client: &OperatorClient) -> Option<Self> {
        let url = settings.bitcoind_url.as_ref();
        Some(Self {
            url: url.or(settings.esplora_url.as_ref())?.clone(),
            is_bitcoind: url.is_some(),
            client: client.clone(),
            timeout: settings.timeout.0,
        })
    }

    pub async fn header(&self, height: u64) -> Result<BitcoinHeader> {
        let reading = tokio::time::timeout(self.timeout, self.read(height)).await;
        let header = reading.context("no answer in time").flatten();
        header.with_context(|| format!("cannot read Bitcoin block {height} from {}", self.url))
    }

    async fn read(&self, height: u64) -> Result<BitcoinHeader> {
        let hash = match self.is_bitcoind {
            true => self.call("getblockhash", json!([height])).await?,
            false => self.get(&["block-height", &height.to_string()]).await?,
        };
        let hash: B256 = hash.parse().ok().context("the answer is no block hash")?;
        let name = alloy::hex::encode(hash);
        let header = match self.is_bitcoind {
            true => self.call("getblockheader", json!([name, false])).await?,
            false => self.get(&["block", &name, "header"]).await?,
        };
        let header = alloy::hex::decode_to_array(header).ok().map(BitcoinHeader);
        let header = header.context("the answer is no header")?;
        ensure!(header.hash() == hash, "the header is not that block's");
        Ok(header)
    }

    async fn get(&self, path: &[&str]) -> Result<String> {
        let url = self.url.join(path);
        let reply = self.client.get(&url).send(self.limits()).await?;
        ensure!(reply.status == 200, "HTTP {}", reply.status);
        Ok(String::from_utf8_lossy(&reply.body).trim().to_owned())
    }

    async fn call(&self, method: &str, params: Value) -> Result<String> {
        let call = json!({"jsonrpc": "1.0", "id": 0, "method": method, "params": params});
        let request = self.client.post_json(&self.url, call.to_string());
        let reply = request.send(self.limits()).await?;
        let answer = json::lenient(&reply.body).unwrap_or_default();
        match (
            answer["result"].as_str(),
            answer["error"]["message"].as_str(),
        ) {
            (Some(result), _) => Ok(result.to_owned()),
            (None, Some(message)) => bail!(clean(&self.url.scrub(message), 200)),
            (None, None) => bail!("HTTP {} with no result", reply.status),
        }
    }

    fn limits(&self) -> ReplyLimits {
        ReplyLimits::total(self.timeout, MAX_ANSWER_BYTES)
    }
}

/// One true claim is enough. A proof is wrong only if all of them were checked and are false.
pub async fn judge(proof: &OtsProof, source: Option<&HeaderSource>) -> ProofFinding {
    let claims = proof.claims();
    let Some(lowest) = claims.first() else {
        return ProofFinding::Pending;
    };
    let Some(source) = source else {
        return ProofFinding::Uncheckable(
            "neither anchor.esplora_url nor bitcoind_url is set".into(),
        );
    };
    let mut unread = (claims.len() > MOST_CLAIMS_CHECKED)
        .then(|| format!("only its lowest {MOST_CLAIMS_CHECKED} blocks were checked"));
    for claim in claims.iter().take(MOST_CLAIMS_CHECKED) {
        match source.header(claim.height).await {
            Ok(header) if header.holds(claim) => {
                return ProofFinding::Confirmed(BitcoinBlock {
                    height: claim.height,
                    time: header.time(),
                });
            }
            Ok(_) => {}
            Err(error) => unread = Some(format!("{error:#}")),
        }
    }
    match unread {
        Some(cause) => ProofFinding::Uncheckable(cause),
        None => ProofFinding::Wrong(format!(
            "it does not lead to the Merkle root of Bitcoin block {}",
            lowest.height
        )),
    }
}
