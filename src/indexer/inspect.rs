//! Transfers in the plainest form, from the store and from an endpoint, so that they can be compared.

mod trial;

use std::sync::Arc;

use alloy::primitives::Address;

pub use self::trial::Trial;
use super::fetch_error::ReadError;
use super::log_reader::{LogFilter, LogReader};
use super::prove::{Prover, ProverMemory};
use crate::chain::BlockRange;
use crate::chain::rpc::{Endpoint, Fault, Rpc, RpcError};
use crate::config::Config;
use crate::store::transfer::Side;
pub use crate::store::transfer::Transfer;
use crate::store::{Snapshot, StoreError};

/// One endpoint, asked as the indexer asks it.
pub struct Inspector {
    rpc: Rpc,
    reader: LogReader,
    memory: ProverMemory,
}

impl Inspector {
    pub fn new(endpoint: Arc<Endpoint>, config: &Config) -> Self {
        let contracts = Arc::new((&config.contracts).into());
        Self {
            rpc: Rpc::of([endpoint.clone()]),
            reader: LogReader::new(endpoint, config.indexer.chunk_blocks, contracts),
            memory: ProverMemory::default(),
        }
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.reader.endpoint
    }

    /// One answer, which may be short.
    pub async fn ask(&self, range: BlockRange) -> Result<Vec<Transfer>, RpcError> {
        let answer = self.reader.ask(range, &LogFilter::Everything, true).await?;
        self.memory.landmarks().note(range, &answer);
        Ok(answer.transfers)
    }

    /// Asks for the transfers of a sender that has none, so that only the range can be refused.
    pub async fn ask_for_nothing(&self, range: BlockRange) -> Result<(), RpcError> {
        let nobody = LogFilter::SentBy(vec![Address::repeat_byte(0xc0)]);
        self.reader.ask(range, &nobody, true).await.map(drop)
    }

    fn prover(&self, head: u64) -> Prover<'_> {
        Prover {
            reader: &self.reader,
            rpc: &self.rpc,
            memory: &self.memory,
            head,
            waits_for_next_log: false,
        }
    }

    /// Fails unless the endpoint's logs of `range` are shown to be whole.
    pub async fn prove(&self, range: BlockRange, head: u64) -> Result<(), RpcError> {
        match self.prover(head).read_all(range).await {
            Ok(mut reading) => reading.failures.pop().map_or(Ok(()), |f| Err(f.error)),
            Err(ReadError::Logs(error)) => Err(error),
            Err(other) => Err(self.endpoint().error(Fault::Transient, &other.to_string())),
        }
    }
}

/// Keeps what the index claims to have read: in watchlist scope, only some addresses' transfers.
pub fn claimed(index: &Snapshot, transfers: Vec<Transfer>) -> Result<Vec<Transfer>, StoreError> {
    let mut kept = Vec::new();
    for transfer in transfers {
        let block = transfer.position.block();
        let was_read = |address, side| {
            let unread = index.unread(address, side, BlockRange::single(block));
            unread.map(|unread| unread.blocks() == 0)
        };
        if index.coverage().range_holding(block).is_some() || was_read(transfer.to, Side::Paid)? {
            kept.push(transfer);
        } else if was_read(transfer.from, Side::Sent)? || was_read(transfer.to, Side::Received)? {
            // Its authorization may not have been read.
            kept.push(Transfer {
                authorized: false,
                ..transfer
            });
        }
    }
    Ok(kept)
}
