//! Mints minus burns in the index, against the change in USDC's own `totalSupply()`.

use std::sync::Arc;

use anyhow::Result;

use super::logs::ProbedEndpoint;
use super::{Diagnostic, Grade, read_again};
use crate::chain::BlockRange;
use crate::indexer::balances::{self, TokenBalance};
use crate::store::{Index, Snapshot};

const NARROW_ENOUGH: u64 = 200;

/// Checks the newest blocks of `covered`, going back as far as some endpoint still has the state.
pub async fn check(
    index: &Arc<Index>,
    sources: &[ProbedEndpoint],
    covered: BlockRange,
) -> Result<Diagnostic> {
    // The supply before the first block would need a block that may not exist.
    let mut width = covered.blocks() - 1;
    while width > 0 {
        let range = covered.newest(width);
        match adds_up(index, sources, range).await? {
            Some(true) => {
                let detail = format!("mints minus burns match totalSupply() over blocks {range}");
                return Ok(Grade::Ok.of("supply", detail));
            }
            Some(false) => {
                let range = narrow(index, sources, range).await?;
                let detail = format!("mints minus burns miss totalSupply() in blocks {range}");
                return Ok(Grade::Fail.of("supply", detail).fix(read_again(range)));
            }
            None => width /= 4,
        }
    }
    let unserved =
        Grade::Unchecked.of("supply", "no endpoint serves totalSupply() at those blocks");
    Ok(unserved.fix("run it again with the index up to date, or add an archive endpoint"))
}

/// Halves a range that does not add up, for as long as just one half is at fault.
async fn narrow(
    index: &Arc<Index>,
    sources: &[ProbedEndpoint],
    mut range: BlockRange,
) -> Result<BlockRange> {
    while range.blocks() > NARROW_ENOUGH {
        let newer = range.newest(range.blocks() / 2);
        let older = BlockRange {
            to: newer.from - 1,
            ..range
        };
        range = match (
            adds_up(index, sources, older).await?,
            adds_up(index, sources, newer).await?,
        ) {
            (Some(false), Some(true)) => older,
            (Some(true), Some(false)) => newer,
            _ => break,
        };
    }
    Ok(range)
}

/// `None` if either side cannot be read.
async fn adds_up(
    index: &Arc<Index>,
    sources: &[ProbedEndpoint],
    range: BlockRange,
) -> Result<Option<bool>> {
    let endpoints = sources.iter().map(|source| source.inspector.endpoint());
    for endpoint in endpoints {
        if let Some(change) = balances::changes_at(endpoint, &[TokenBalance::Supply], range).await {
            let summing = move |index: &Snapshot| TokenBalance::Supply.indexed_change(index, range);
            let stored = index.read_async(summing).await?;
            return Ok(stored.map(|stored| change == [stored]));
        }
    }
    Ok(None)
}
