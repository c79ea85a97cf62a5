//! Reads headers from whichever endpoint has them.

use std::time::Duration;

use crate::chain::Header;
use crate::chain::rpc::{AllFailed, Fault, Rpc};
use crate::store::transfer::BlockId;

const HEADERS_AT_ONCE: usize = 200;
const HEADER_PAUSES_MS: [u64; 6] = [200, 200, 400, 800, 1600, 3200];

pub fn id_of(header: &Header) -> BlockId {
    BlockId {
        number: header.number,
        hash: header.hash,
    }
}

/// Newest first, each once.
pub async fn read(rpc: &Rpc, blocks: &[u64]) -> Result<Vec<Header>, AllFailed> {
    let mut blocks = blocks.to_vec();
    blocks.sort_unstable_by(|a, b| b.cmp(a));
    blocks.dedup();
    let mut headers = Vec::with_capacity(blocks.len());
    for some in blocks.chunks(HEADERS_AT_ONCE) {
        headers.extend(read_with_retries(rpc, some).await?);
    }
    Ok(headers)
}

/// Temporary errors are retried, since giving up would discard the logs that were already read.
async fn read_with_retries(rpc: &Rpc, blocks: &[u64]) -> Result<Vec<Header>, AllFailed> {
    for pause in HEADER_PAUSES_MS {
        match rpc.headers(blocks).await {
            Err(errors) if !errors.are_about_the_block() && !errors.all(&Fault::OverBudget) => {}
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_millis(pause)).await;
    }
    rpc.headers(blocks).await
}
