//! Turns an `eth_getLogs` answer into transfers. Logs may come in any order, and twice.

use std::fmt;

use alloy::hex;
use alloy::primitives::{Address, B256, FixedBytes, U256};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::transfer::{BlockId, Position, Transfer};
use crate::chain::{AUTHORIZATION_TOPIC, BASE_USDC, BlockRange, Quantity, TRANSFER_TOPIC, Units};

/// Borrows from the answer's bytes, since this is the indexer's hot path.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RawLog<'a> {
    address: &'a str,
    #[serde(deserialize_with = "first_topics", borrow)]
    topics: [&'a str; 3],
    data: &'a str,
    block_number: Quantity,
    block_hash: &'a str,
    block_timestamp: Option<Quantity>,
    transaction_hash: &'a str,
    log_index: Quantity,
    removed: Option<bool>,
}

#[derive(Debug, Default)]
pub struct Decoded {
    /// Ascending: the blocks that have a log, each with its time if the logs gave one.
    pub blocks: Vec<(BlockId, Option<u64>)>,
    pub transfers: Vec<Transfer>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadLogs {
    #[error("a log in block {0} is malformed")]
    Malformed(u64),
    #[error("a log from block {0} lies outside the blocks that were asked for")]
    Outside(u64),
    #[error("the logs of block {0} contradict each other")]
    Contradiction(u64),
}

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Transfer(Transfer),
    Authorization { by: Address, tx: B256 },
}

pub fn decode(logs: &[RawLog], asked: BlockRange) -> Result<Decoded, BadLogs> {
    let live = logs.iter().filter(|log| log.removed != Some(true));
    let mut logs: Vec<&RawLog> = live.collect();
    logs.sort_by_key(|log| (log.block_number.0, log.log_index.0));
    let mut decoded = Decoded::default();
    decoded.transfers.reserve(logs.len());
    for block in logs.chunk_by(|a, b| a.block_number == b.block_number) {
        decoded.add_block(block, asked)?;
    }
    Ok(decoded)
}

impl Decoded {
    fn add_block(&mut self, logs: &[&RawLog], asked: BlockRange) -> Result<(), BadLogs> {
        let first = logs[0];
        let number = first.block_number.0;
        if !asked.contains(number) {
            return Err(BadLogs::Outside(number));
        }
        let hash = fixed(first.block_hash).ok_or(BadLogs::Malformed(number))?;
        let mut previous: Option<(u64, Event)> = None;
        for log in logs {
            let index = log.log_index.0;
            let Some(event) = log.event().ok_or(BadLogs::Malformed(number))? else {
                continue;
            };
            let twin = previous.filter(|(earlier, _)| *earlier == index);
            let same_block = log.block_hash.eq_ignore_ascii_case(first.block_hash);
            if !same_block || twin.is_some_and(|(_, twin)| twin != event) {
                return Err(BadLogs::Contradiction(number));
            }
            if let (Event::Transfer(mut transfer), None) = (event, twin) {
                let (by, tx) = (transfer.from, transfer.tx);
                let permit = (index.wrapping_sub(1), Event::Authorization { by, tx });
                transfer.authorized = previous == Some(permit);
                self.transfers.push(transfer);
            }
            previous = Some((index, event));
        }
        let time = first.block_timestamp.map(|time| time.0);
        let time = time.filter(|time| *time > 0);
        self.blocks.push((BlockId { number, hash }, time));
        Ok(())
    }
}

impl RawLog<'_> {
    /// `None` if malformed, `Some(None)` if it is another event or another token's.
    fn event(&self) -> Option<Option<Event>> {
        if Address::from(fixed(self.address)?) != BASE_USDC {
            return Some(None);
        }
        let party = |topic: usize| fixed(self.topics[topic]).map(Address::from_word);
        let tx = fixed(self.transaction_hash)?;
        let event = match fixed(self.topics[0])? {
            TRANSFER_TOPIC if self.log_index.0 > Position::LAST_LOG => return None,
            TRANSFER_TOPIC => Event::Transfer(Transfer {
                position: Position::new(self.block_number.0, self.log_index.0),
                tx,
                from: party(1)?,
                to: party(2)?,
                units: amount(self.data)?,
                authorized: false,
            }),
            AUTHORIZATION_TOPIC => Event::Authorization { by: party(1)?, tx },
            _ => return Some(None),
        };
        Some(Some(event))
    }
}

fn fixed<const N: usize>(text: &str) -> Option<FixedBytes<N>> {
    hex::decode_to_array(text).ok().map(FixedBytes)
}

fn amount(data: &str) -> Option<Units> {
    let units = U256::from_be_bytes(fixed::<32>(data)?.0).try_into().ok()?;
    Some(Units(units)).filter(|units| *units <= Units::LARGEST_TRANSFER)
}

/// The first three topics, with `""` for any that is missing, and no allocation.
fn first_topics<'de, D: Deserializer<'de>>(input: D) -> Result<[&'de str; 3], D::Error> {
    struct Topics;

    impl<'de> Visitor<'de> for Topics {
        type Value = [&'de str; 3];

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("a list of topics")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let mut topics = [""; 3];
            for slot in &mut topics {
                match list.next_element()? {
                    Some(topic) => *slot = topic,
                    None => return Ok(topics),
                }
            }
            while list.next_element::<IgnoredAny>()?.is_some() {}
            Ok(topics)
        }
    }

    input.deserialize_seq(Topics)
}

#[cfg(test)]
mod tests;
