//! One buyer's payments to the subjects and its fundings, transfer by transfer, so that anyone can
//! check its standing on an explorer.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use alloy::primitives::{Address, B256};
use serde::Serialize;
use utoipa::ToSchema;

use super::{BuyerRow, Period, Rules, Standing, compute_in, rules};
use crate::chain::Units;
use crate::payers::reach::wallets_of;
use crate::payers::window::time_at;
use crate::payers::{BadInput, Completeness, Context, Query, QueryError, Window};
use crate::store::transfer::{Position, Side};
use crate::store::{AddressId, Flow, FlowStream, Kind, Snapshot, StoreError};

const DEEPEST_ROW: usize = 20_000;

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = BuyerStatement)]
pub struct Statement {
    pub rules: Rules,
    pub status: Completeness,
    /// Why it is `partial`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[schema(value_type = Vec<String>)]
    pub pay_to: Vec<Address>,
    #[schema(value_type = String)]
    pub address: Address,
    pub window: Window,
    pub history_from_block: u64,
    pub history_complete: bool,
    /// `null` if it made no payment, or if it rests on funding that was not read.
    pub standing: Option<Standing>,
    /// Its row in the demand. `null` if no payment of its was found, or past the budget.
    pub summary: Option<BuyerRow>,
    /// In the window, newest first.
    pub payments: Vec<Entry>,
    /// How many come after those shown.
    pub payments_truncated: u64,
    /// The real transfers to it in the history, newest first.
    pub fundings: Vec<Entry>,
    pub fundings_truncated: u64,
}

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = BuyerTransfer)]
pub struct Entry {
    pub block: u64,
    pub log_index: u64,
    /// Unix seconds.
    pub time: u64,
    #[schema(value_type = String)]
    pub tx: B256,
    #[schema(value_type = String)]
    pub from: Address,
    #[schema(value_type = String)]
    pub to: Address,
    pub units: Units,
    /// The router that passed it on.
    #[schema(value_type = Option<String>)]
    pub router: Option<Address>,
}

/// `query.buyer` names the buyer. The query's offset and limit apply to each list.
pub fn compute(context: &Context, query: &Query) -> Result<Statement, QueryError> {
    if query.offset + query.limit > DEEPEST_ROW {
        let problem = format!("only the newest {DEEPEST_ROW} transfers can be paged");
        let field = "offset";
        return Err(BadInput { field, problem }.into());
    }
    let (index, address) = (context.index, query.buyer.unwrap_or_default());
    let period = Period::read(context, query)?;
    let (history, window) = (period.history(), period.window.positions());
    index.rely_on(address, Side::Paid, period.history_blocks());
    let its_row = Query {
        limit: 1,
        offset: 0,
        standing: None,
        ..query.clone()
    };
    let demand = compute_in(context, &its_row, period)?;

    let subjects = wallets_of(index, &query.subjects)?;
    let (mut payments, mut fundings) = (Newest::new(query), Newest::new(query));
    if let Some(buyer) = index.wallet_of(address)? {
        let payer = |flow: &Flow| rules::buyer(flow.kind, flow.peer, &subjects);
        let inflows = |to, within| query.rules.inflows(index, &[to], within, &subjects);
        for &subject in &subjects {
            payments.read(inflows(subject, window)?, subject, |flow| {
                payer(flow).filter(|payer| *payer == buyer)
            })?;
        }
        fundings.read(inflows(buyer, history)?, buyer, |flow| {
            let funder = payer(flow).unwrap_or(flow.peer);
            Some(funder).filter(|funder| flow.kind.is_real() && *funder != buyer)
        })?;
    }
    let summary = demand.figures.buyers.iter().flatten().next().cloned();
    let standing = summary.as_ref().and_then(|row| demand.standing_of(row));
    let (payments, payments_truncated) = payments.finish(index, query.offset)?;
    let (fundings, fundings_truncated) = fundings.finish(index, query.offset)?;
    Ok(Statement {
        rules: demand.rules,
        status: demand.status,
        reason: demand.reason,
        pay_to: demand.pay_to,
        address,
        window: demand.window,
        history_from_block: demand.history_from_block,
        history_complete: demand.history_complete,
        standing,
        summary,
        payments,
        payments_truncated,
        fundings,
        fundings_truncated,
    })
}

struct KeptTransfer {
    from: AddressId,
    to: AddressId,
    units: Units,
    router: Option<AddressId>,
}

/// Keeps only the newest transfers of a stream.
struct Newest {
    kept: BTreeMap<Reverse<Position>, KeptTransfer>,
    capacity: usize,
    seen: u64,
}

impl Newest {
    fn new(query: &Query) -> Self {
        Self {
            kept: BTreeMap::new(),
            capacity: query.offset + query.limit,
            seen: 0,
        }
    }

    /// Adds the flows to `to`. `source` returns a flow's original sender, or `None` to skip the
    /// flow.
    fn read(
        &mut self,
        mut flows: FlowStream,
        to: AddressId,
        source: impl Fn(&Flow) -> Option<AddressId>,
    ) -> Result<(), StoreError> {
        while let Some(flow) = flows.advance()? {
            let Some(from) = source(&flow) else {
                continue;
            };
            let is_routed = matches!(flow.kind, Kind::Forwarded { .. }) && from != flow.peer;
            let router = is_routed.then_some(flow.peer);
            flows.each_event(|event| {
                let units = event.units;
                let found = KeptTransfer {
                    from,
                    to,
                    units,
                    router,
                };
                self.seen += 1;
                self.kept.insert(Reverse(event.position), found);
                if self.kept.len() > self.capacity {
                    self.kept.pop_last();
                }
            })?;
        }
        Ok(())
    }

    /// The page, and the number of transfers after it.
    fn finish(self, index: &Snapshot, offset: usize) -> Result<(Vec<Entry>, u64), StoreError> {
        let after = self.seen - self.kept.len() as u64;
        let mut page = Vec::new();
        for (Reverse(position), found) in self.kept.into_iter().skip(offset) {
            let block = position.block();
            let router = found.router.map(|router| index.address_of(router));
            page.push(Entry {
                block,
                log_index: position.log_index(),
                time: time_at(index, position)?,
                tx: index.transaction_at(position)?,
                from: index.address_of(found.from)?,
                to: index.address_of(found.to)?,
                units: found.units,
                router: router.transpose()?,
            });
        }
        Ok((page, after))
    }
}
