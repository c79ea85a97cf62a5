//! The data of a range of blocks, as it passes from an RPC endpoint to the store.

use super::marker::Marker;
use super::transfer::{BlockId, Transfer, Watched};
use crate::chain::BlockRange;
use crate::chain::clock::Run;

/// Everything that was read about a range of blocks.
#[derive(Debug)]
pub struct Chunk {
    pub range: BlockRange,
    /// Ascending: each block that has a transfer, and the range's last unless that is stored.
    pub blocks: Vec<BlockId>,
    /// Ascending.
    pub transfers: Vec<Transfer>,
    /// Ascending: all that the schemes' contracts logged. `None` if that was not asked for.
    pub markers: Option<Vec<Marker>>,
    pub times: Vec<Run>,
    /// Set if only these addresses' transfers were asked for.
    pub watched: Option<Watched>,
}
