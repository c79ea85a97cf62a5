//! The transfers to and from a wallet that are neither payments, nor steps of a scheme, nor dust.

use super::Funding;
use crate::chain::BlockRange;
use crate::payers::ranking::Ranking;
use crate::payers::window::time_at;
use crate::payers::{Query, QueryError};
use crate::store::{AddressId, Direction, Flow, Kind, Snapshot, StoreError};

/// One page of the wallet's funders, or of the wallets it funded, and the number of rows after it.
pub fn ranked(
    index: &Snapshot,
    wallet: AddressId,
    way: Direction,
    history: BlockRange,
    query: &Query,
) -> Result<(Vec<(AddressId, Funding)>, u64), QueryError> {
    let mut ranking = Ranking::for_page(query);
    let mut flows = index.sales().flows(&[wallet], way, history.into(), &[])?;
    while let Some(flow) = flows.advance()? {
        if flow.kind == Kind::Plain && flow.peer != wallet {
            let score = (flow.totals.units, flow.totals.count);
            ranking.offer(score, || index.address_of(flow.peer), flow)?;
        }
    }
    let (page, after) = ranking.finish();
    let rows = page.map(|(address, Flow { peer, totals, .. })| {
        let funding = Funding {
            address,
            transfers: totals.count,
            units: totals.units,
            first_seen: time_at(index, totals.first)?,
            last_seen: time_at(index, totals.last)?,
            tx: index.transaction_at(totals.last)?,
        };
        Ok((peer, funding))
    });
    Ok((rows.collect::<Result<_, StoreError>>()?, after))
}
