//! Why a range of blocks could not be read.

use crate::chain::rpc::{AllFailed, Endpoint, Fault, RpcError};
use crate::store::StoreError;
use crate::store::transfer::BlockId;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The endpoint that was asked for logs is at fault.
    #[error(transparent)]
    Logs(#[from] RpcError),
    #[error(transparent)]
    Headers(#[from] AllFailed),
    /// This block, which was taken to be canonical, is no longer the node's.
    #[error("block {} was replaced", .0.number)]
    Reorg(BlockId),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl ReadError {
    /// Turns missing headers into this endpoint's refusal of the blocks, since their logs are of no
    /// use without headers. Gives back any error that is not the endpoint's fault.
    pub fn blamed_on(self, endpoint: &Endpoint, is_old: bool) -> Result<RpcError, Self> {
        // A refusal of old blocks may come in any wording.
        let is_refusal = |errors: &AllFailed| {
            let is_unknown = errors.0.iter().any(|error| error.fault == Fault::Unknown);
            errors.are_about_the_block() || is_old && is_unknown
        };
        match self {
            Self::Logs(error) => Ok(error),
            Self::Headers(errors) if is_refusal(&errors) => {
                let fault = if is_old { Fault::Pruned } else { Fault::Behind };
                Ok(endpoint.error(fault, &format!("no endpoint has the headers ({errors})")))
            }
            other => Err(other),
        }
    }
}
