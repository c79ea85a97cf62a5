//! Fetches the transaction senders of a few payments to each unconfirmed payee, largest payee
//! first.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::{Address, B256};
use anyhow::{Result, bail};

use super::confirmation::has_a_facilitator;
use super::market::Market;
use super::sample;
use super::table::{self, PAYMENTS_TO_READ};
use crate::chain::rpc::today;
use crate::indexer::SenderReader;
use crate::store::{Snapshot, StoreError};

const PAYEES_AT_ONCE: usize = 50;
/// A payee that was no x402 seller may become one, so its newest payment is read this often.
const DAYS_BETWEEN_READINGS: u64 = 7;

struct Payee {
    address: Address,
    /// Transactions whose senders have yet to be fetched, taken from the end.
    unread: Vec<B256>,
    senders: Vec<Address>,
    has_an_unknown_sender: bool,
}

/// Ends when every payee of the stored tables was tried, or today's calls are used up.
pub async fn read_senders(market: &Arc<Market>, reader: &Arc<SenderReader>) -> Result<()> {
    let (index, settings) = (&market.workers.index, &market.config.volume);
    // Reserve some of the daily RPC calls for the facilitator sample, which a caller waits for.
    let left_for_a_sample =
        (sample::most_drawn(settings.sample) as u64).min(settings.calls_per_day / 5);
    let allowed = settings.calls_per_day - left_for_a_sample;
    let calls_left = async || -> Result<usize, StoreError> {
        let asked = index.read_async(|index| index.senders_asked_on(today()));
        Ok(allowed.saturating_sub(asked.await?) as usize)
    };
    if calls_left().await? == 0 {
        return Ok(());
    }
    let mut waiting = index.read_async(move |index| due(index, allowed)).await?;
    let facilitators = settings.names().into_keys().collect();
    while !waiting.is_empty() {
        // Start only as many payees as the remaining calls cover, rounded up.
        let affordable = calls_left().await?.div_ceil(PAYMENTS_TO_READ);
        if affordable == 0 {
            break;
        }
        let count = affordable.min(PAYEES_AT_ONCE).min(waiting.len());
        let payees = Vec::from_iter(waiting.drain(..count));
        let payees = index.read_async(move |index| with_transactions(index, payees));
        let (found, problem) = read_some(payees.await?, reader, &facilitators).await?;
        let index = index.clone();
        tokio::task::spawn_blocking(move || index.save_payee_senders(&found, today())).await??;
        if let Some(problem) = problem {
            bail!(problem);
        }
    }
    Ok(())
}

fn due(index: &Snapshot, most: u64) -> Result<Vec<table::PayeeToRead>, StoreError> {
    let read_before = today().saturating_sub(DAYS_BETWEEN_READINGS);
    table::payees_to_read(index.connection(), read_before, most)
}

fn with_transactions(
    index: &Snapshot,
    payees: Vec<table::PayeeToRead>,
) -> Result<Vec<Payee>, StoreError> {
    let mut found = Vec::new();
    for (address, positions) in payees {
        let mut unread = Vec::new();
        for position in positions {
            // Its block may have been replaced or pruned since the table was made.
            unread.extend(index.transaction_if_stored(position)?);
        }
        found.push(Payee {
            address,
            unread,
            senders: Vec::new(),
            has_an_unknown_sender: false,
        });
    }
    Ok(found)
}

/// Returns a (payee, sender) pair for each sender of each payee that could be classified, and the
/// problem that stopped the fetching, if any.
async fn read_some(
    mut payees: Vec<Payee>,
    reader: &Arc<SenderReader>,
    facilitators: &BTreeSet<Address>,
) -> Result<(Vec<(Address, Address)>, Option<String>)> {
    let mut found = Vec::new();
    payees.retain(|payee| !payee.unread.is_empty());
    // Most payees are confirmed by their first transaction, so each round asks for one of each.
    while !payees.is_empty() {
        let wanted = payees.iter().filter_map(|payee| payee.unread.last());
        let wanted = Vec::from_iter(wanted.copied());
        let senders = reader.senders(wanted, Duration::MAX).await?;
        payees.retain_mut(|payee| {
            match payee.unread.pop().and_then(|tx| senders.known.get(&tx)) {
                Some(&sender) => payee.senders.push(sender),
                None => payee.has_an_unknown_sender = true,
            }
            let is_confirmed = has_a_facilitator(&payee.senders, facilitators);
            if is_confirmed || (payee.unread.is_empty() && !payee.has_an_unknown_sender) {
                found.extend(payee.senders.iter().map(|&sender| (payee.address, sender)));
            }
            !is_confirmed && !payee.unread.is_empty()
        });
        if senders.problem.is_some() {
            return Ok((found, senders.problem));
        }
    }
    Ok((found, None))
}
