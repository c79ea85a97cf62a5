//! Finds the block where the backfill starts, by the headers' own times.

use alloy::primitives::B256;
use serde_json::json;

use crate::chain::Header;
use crate::chain::clock::{self, BASE_SCHEDULE};
use crate::chain::rpc::{AllFailed, Call, Rpc};

/// Each round of the search cuts its range into this many parts.
const FAN: u64 = 8;

#[derive(Clone, Copy)]
pub struct BackfillStart {
    pub block: u64,
    /// The chain has no earlier block.
    pub is_genesis: bool,
}

/// The last block at or before `time`. Reading it too shows that a window after it is whole.
pub async fn find(rpc: &Rpc, head: Header, time: u64) -> Result<BackfillStart, AllFailed> {
    let found = |block| BackfillStart {
        block,
        is_genesis: false,
    };
    if head.timestamp <= time {
        return Ok(found(head.number));
    }
    // A chain may keep Base's schedule and yet begin after the guess.
    if let Some(guess) = scheduled(head, time)
        && let Ok([last, next]) = rpc.headers(&[guess, guess + 1]).await.as_deref()
        && (last.timestamp..next.timestamp).contains(&time)
    {
        return Ok(found(guess));
    }
    let mut after = head.number;
    let mut step = FAN * FAN;
    let mut before = loop {
        let probe = header_or_genesis(rpc, after.saturating_sub(step)).await?;
        if probe.timestamp <= time {
            break probe.number;
        }
        if probe.number == 0 || probe.number > after.saturating_sub(step) {
            return Ok(BackfillStart {
                block: probe.number,
                is_genesis: true,
            });
        }
        after = probe.number;
        step = step.saturating_mul(FAN);
    };
    while before + 1 < after {
        let stride = (after - before).div_ceil(FAN) as usize;
        let probes: Vec<u64> = (before..after).step_by(stride).skip(1).collect();
        for header in rpc.headers(&probes).await? {
            match header.timestamp <= time {
                true => before = header.number,
                false => after = after.min(header.number),
            }
        }
    }
    Ok(found(before))
}

/// Where the start would be at Base's pace, for when no endpoint has headers that old.
pub fn guess(head: Header, time: u64) -> u64 {
    let pace = BASE_SCHEDULE[1].step_blocks;
    let blocks = (head.timestamp.saturating_sub(time) + 1) * pace;
    scheduled(head, time).unwrap_or(head.number.saturating_sub(blocks))
}

fn scheduled(head: Header, time: u64) -> Option<u64> {
    let on_schedule = clock::is_on_base_schedule(head.number, head.timestamp);
    clock::first_scheduled_after(time)
        .filter(|_| on_schedule)?
        .checked_sub(1)
}

/// A test chain may start at a high number, with no blocks below it.
async fn header_or_genesis(rpc: &Rpc, block: u64) -> Result<Header, AllFailed> {
    let errors = match rpc.headers(&[block]).await {
        Ok(headers) => return Ok(headers[0]),
        Err(errors) => errors,
    };
    let earliest = Call::new("eth_getBlockByNumber", json!(["earliest", false]));
    match rpc.call::<Option<Header>>(&earliest).await {
        Ok(Some(first)) if first.number > block && first.parent_hash == Some(B256::ZERO) => {
            Ok(first)
        }
        _ => Err(errors),
    }
}
