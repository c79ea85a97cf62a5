//! Reads one range of blocks, and returns it only as far as it is shown to be whole and canonical.

use std::sync::Arc;

use alloy::primitives::B256;
use serde_json::{Value, json};

use super::block_times::{self, Known, Times};
use super::decode::{Decoded, RawLog, decode};
use super::store::{Index, StoreError};
use super::transfer::{BlockId, Chunk};
use crate::chain::clock::Run;
use crate::chain::rpc::{AllFailed, Call, Endpoint, Fault, Rpc, RpcError};
use crate::chain::{AUTHORIZATION_TOPIC, BASE_USDC, BlockRange, Header, TRANSFER_TOPIC};

pub struct Job {
    pub range: BlockRange,
    pub endpoint: Arc<Endpoint>,
    /// The request may reach this many blocks past the range to take in a known log.
    pub reach: u64,
    pub head: BlockId,
    pub rpc: Arc<Rpc>,
    pub index: Arc<Index>,
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// The endpoint that was asked for logs is at fault.
    #[error(transparent)]
    Logs(#[from] RpcError),
    #[error(transparent)]
    Headers(#[from] AllFailed),
    /// This block, which the stored chain holds, is no longer the node's.
    #[error("block {} was replaced", .0.number)]
    Reorg(BlockId),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Job {
    /// The chunk ends early if the answer had no log in its last blocks: a node that is
    /// behind answers so, without an error. Those blocks are then asked for again.
    pub async fn run(self) -> Result<Chunk, FetchError> {
        let after = self.range.to + 1;
        let above = self
            .index
            .read_async(move |index| index.first_hash_from(after));
        let above = above.await?;
        let anchor = above.map_or(self.head, |(block, _)| block);
        // Seeing a log that is known to follow the range proves that the node had all of it.
        let has_logs = above.is_some_and(|(_, has_logs)| has_logs);
        let witnessed = has_logs && anchor.number <= self.range.to + self.reach;
        let to = if witnessed {
            anchor.number
        } else {
            self.range.to
        };

        let asked = BlockRange { to, ..self.range };
        let mut logs = self.logs(range_filter(asked), asked).await?;
        let last_logged = logs.blocks.last().map(|(block, _)| *block);
        if witnessed && last_logged.is_none_or(|block| block.number < to) {
            self.check_anchor(anchor).await?;
            return Err(self.short_answer(to).into());
        }
        let to = last_logged.map_or(self.range.to, |block| block.number.min(self.range.to));
        let range = BlockRange { to, ..self.range };

        let mut wanted = vec![range.from, range.to, anchor.number];
        wanted.extend(last_logged.map(|block| block.number));
        let headers = self.headers(wanted).await?;
        let hash_of = |number| headers.iter().find(|h| h.number == number).map(|h| h.hash);
        if hash_of(anchor.number) != Some(anchor.hash) {
            return Err(FetchError::Reorg(anchor));
        }
        let last = BlockId {
            number: range.to,
            hash: hash_of(range.to).unwrap_or_default(),
        };
        match last_logged {
            None => self.confirm_empty(last).await?,
            Some(block) if hash_of(block.number) != Some(block.hash) => {
                let message = format!("its logs for block {} are from another fork", block.number);
                return Err(self.endpoint.error(Fault::Behind, &message).into());
            }
            Some(_) => {}
        }

        let times = self.times(range, &logs, &headers, anchor).await?;
        logs.transfers.retain(|t| t.position.block() <= range.to);
        let logged = logs.blocks.iter().map(|(block, _)| *block);
        let blocks = logged.filter(|block| block.number < range.to).chain([last]);
        Ok(Chunk {
            range,
            blocks: blocks.collect(),
            transfers: logs.transfers,
            times,
            proven: last_logged.is_some(),
        })
    }

    async fn logs(&self, filter: Value, asked: BlockRange) -> Result<Decoded, RpcError> {
        let call = Call::new("eth_getLogs", json!([filter]));
        let reply = self.endpoint.send(&call).await?;
        let endpoint = self.endpoint.clone();
        let decoding = tokio::task::spawn_blocking(move || {
            let logs: Vec<RawLog> = endpoint.read(&reply)?;
            decode(&logs, asked).map_err(|bad| endpoint.error(Fault::Unknown, &bad.to_string()))
        });
        let stopped = |_| {
            self.endpoint
                .error(Fault::Transient, "decoding was stopped")
        };
        decoding.await.map_err(stopped)?
    }

    /// Asking by hash fails on a node that lacks the block, where asking by number may not.
    async fn confirm_empty(&self, block: BlockId) -> Result<(), RpcError> {
        let only = BlockRange::single(block.number);
        match self.logs(hash_filter(block.hash), only).await {
            Ok(logs) if logs.blocks.is_empty() => Ok(()),
            Ok(_) => Err(self.short_answer(block.number)),
            // It may not take queries by hash. The range stays unproven either way.
            Err(error) if matches!(error.fault, Fault::Unknown | Fault::TooWide { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn short_answer(&self, block: u64) -> RpcError {
        let message = format!("its answer left out the logs of block {block}");
        self.endpoint.error(Fault::Behind, &message)
    }

    async fn headers(&self, mut blocks: Vec<u64>) -> Result<Vec<Header>, AllFailed> {
        blocks.sort_unstable();
        blocks.dedup();
        self.rpc.headers(&blocks).await
    }

    async fn check_anchor(&self, anchor: BlockId) -> Result<(), FetchError> {
        let headers = self.rpc.headers(&[anchor.number]).await?;
        match headers.iter().all(|header| header.hash == anchor.hash) {
            true => Ok(()),
            false => Err(FetchError::Reorg(anchor)),
        }
    }

    async fn times(
        &self,
        range: BlockRange,
        logs: &Decoded,
        headers: &[Header],
        anchor: BlockId,
    ) -> Result<Vec<Run>, FetchError> {
        let mut known = known_times(logs, headers);
        let mut asked_more = false;
        let runs = loop {
            match block_times::resolve(range, &known) {
                Times::Exact(runs) => break runs,
                Times::Need(blocks) => {
                    let headers = self.headers(blocks).await?;
                    known.extend(headers.iter().map(|h| (h.number, h.timestamp)));
                    asked_more = true;
                }
            }
        };
        if asked_more {
            self.check_anchor(anchor).await?;
        }
        Ok(runs)
    }
}

/// The headers' times, and the logs' own unless they disagree with the headers.
fn known_times(logs: &Decoded, headers: &[Header]) -> Known {
    let certain = headers
        .iter()
        .map(|header| (header.number, header.timestamp));
    let logged = logs.blocks.iter();
    let mut known: Known = logged
        .filter_map(|(block, time)| Some((block.number, (*time)?)))
        .collect();
    let mut agree = true;
    for (block, time) in certain.clone() {
        agree &= known
            .insert(block, time)
            .is_none_or(|logged| logged == time);
    }
    match agree && known.values().is_sorted() {
        true => known,
        false => certain.collect(),
    }
}

fn usdc_filter() -> Value {
    json!({"address": BASE_USDC, "topics": [[TRANSFER_TOPIC, AUTHORIZATION_TOPIC]]})
}

fn range_filter(range: BlockRange) -> Value {
    let mut filter = usdc_filter();
    filter["fromBlock"] = format!("{:#x}", range.from).into();
    filter["toBlock"] = format!("{:#x}", range.to).into();
    filter
}

fn hash_filter(hash: B256) -> Value {
    let mut filter = usdc_filter();
    filter["blockHash"] = json!(hash);
    filter
}
