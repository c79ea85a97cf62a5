//! Splits a log request for an endpoint that takes only a few contract addresses at once.
//!
//! The schemes' logs are too sparse to show that an answer is whole. So every part also asks for
//! USDC logs, and counts only for the blocks in which it repeats those of the first part.

use alloy::primitives::Address;

use super::{LogFilter, LogReader, left_out};
use crate::chain::BlockRange;
use crate::chain::rpc::{Fault, RpcError};
use crate::indexer::decode::Decoded;

/// USDC and one of the schemes' contracts.
const FEWEST_ADDRESSES: usize = 2;
/// Beside a larger first part, the others repeat only the authorizations, which are few.
const MOST_REPEATED_LOGS: usize = 500;
const TRIES_A_PART: u32 = 4;
const AUTHORIZATIONS: LogFilter = LogFilter::MarkersAndAuthorizations;

impl LogReader {
    /// The schemes' contracts, in groups that each fit one request together with USDC.
    pub fn emitter_groups(&self) -> Vec<Vec<Address>> {
        let emitters = Vec::from_iter(self.contracts.emitters());
        match self.learnt().address_cap {
            Some(cap) => emitters.chunks(cap - 1).map(<[_]>::to_vec).collect(),
            None => vec![emitters],
        }
    }

    /// One answer for all contracts, from as many requests as the endpoint needs.
    pub(super) async fn ask_every_contract(
        &self,
        range: BlockRange,
        filter: &LogFilter,
        waits: bool,
    ) -> Result<Decoded, RpcError> {
        loop {
            let groups = self.emitter_groups();
            let (first, others) = (&groups[0], &groups[1..]);
            let filter = match filter {
                LogFilter::Markers if !others.is_empty() => &AUTHORIZATIONS,
                filter => filter,
            };
            let addresses = first.len() + 1;
            let mut answer = match self.ask_contracts(range, filter, first, waits).await {
                Ok(answer) => answer,
                Err(error) if self.is_over_address_cap(&error, range, addresses).await => {
                    self.learnt().address_cap = Some(fewer_than(addresses));
                    continue;
                }
                Err(error) => return Err(error),
            };
            if !matches!(filter, LogFilter::Markers) {
                let served = &mut self.learnt().most_addresses_served;
                *served = addresses.max(*served);
            }
            for emitters in others {
                self.add_part(&mut answer, range, filter, emitters).await?;
            }
            return Ok(answer);
        }
    }

    /// Whether the error is due to a cap on contract addresses. If its message does not say, two
    /// small requests decide: there is a cap if one for USDC alone succeeds, and one for all the
    /// contracts gets the same error.
    async fn is_over_address_cap(
        &self,
        error: &RpcError,
        range: BlockRange,
        addresses: usize,
    ) -> bool {
        if addresses <= FEWEST_ADDRESSES.max(self.learnt().most_addresses_served) {
            return false;
        }
        match error.fault {
            Fault::TooManyAddresses => true,
            Fault::Unknown | Fault::Unavailable | Fault::TooWide { hint: None }
                if error.retry_after.is_none() =>
            {
                let (block, emitters) = (range.newest(1), &self.emitter_groups()[0]);
                let ask = |emitters| self.ask_contracts(block, &AUTHORIZATIONS, emitters, false);
                if ask(&[]).await.is_err() {
                    return false;
                }
                let Err(again) = ask(emitters).await else {
                    self.learnt().most_addresses_served = addresses;
                    return false;
                };
                again.message == error.message
            }
            _ => false,
        }
    }

    /// Adds the markers of `emitters` to `answer`, for all blocks of `range`.
    async fn add_part(
        &self,
        answer: &mut Decoded,
        range: BlockRange,
        filter: &LogFilter,
        emitters: &[Address],
    ) -> Result<(), RpcError> {
        let is_large = filter.has_transfers() && answer.logs() > MOST_REPEATED_LOGS;
        let (mut open, mut failures) = (vec![(range, is_large)], 0);
        while let Some((blocks, is_light)) = open.pop() {
            let witness = if is_light { &AUTHORIZATIONS } else { filter };
            let part = self.ask_contracts(blocks, witness, emitters, true).await?;
            let repeats = |blocks| part.repeats(answer, blocks, witness.has_transfers());
            let proven = match !is_light && repeats(blocks) {
                true => Some(blocks),
                false => before_last_block(&part).filter(|&spanned| repeats(spanned)),
            };
            match proven {
                Some(proven) => {
                    answer.add_markers_of(&part, proven);
                    open.extend(blocks.without(proven).map(|rest| (rest, false)));
                }
                None if failures < TRIES_A_PART => {
                    failures += 1;
                    open.push((blocks, false));
                }
                None => {
                    return Err(self.endpoint.error(Fault::Incomplete, &left_out(blocks)));
                }
            }
        }
        Ok(())
    }
}

/// The blocks that an answer proves by itself.
fn before_last_block(answer: &Decoded) -> Option<BlockRange> {
    let span = answer.span()?;
    BlockRange::new(span.from, span.to.checked_sub(1)?)
}

/// Halving the schemes' contracts gives parts of even size.
fn fewer_than(addresses: usize) -> usize {
    (addresses - 1).div_ceil(2) + 1
}
