//! Turns an `eth_getLogs` answer into transfers and markers. Logs may come in any order, and twice.

mod compact;
mod lost_logs;
mod parts;

use std::fmt;
use std::sync::Arc;

use alloy::hex;
use alloy::primitives::{Address, B256, FixedBytes, U256};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::markers;
use crate::chain::{AUTHORIZATION_TOPIC, BASE_USDC, BlockRange, Quantity, TRANSFER_TOPIC, Units};
use crate::store::contracts::Contracts;
use crate::store::marker::Marker;
use crate::store::transfer::{BlockId, Position, Transfer};

/// Borrows from the answer's bytes, since this is the indexer's hot path.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct RawLog<'a> {
    address: &'a str,
    #[serde(deserialize_with = "first_topics", borrow)]
    topics: [&'a str; 4],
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
    /// Ascending: the blocks that have a log.
    pub blocks: Vec<LoggedBlock>,
    pub transfers: Vec<Transfer>,
    pub markers: Vec<Marker>,
    /// Ascending: where each log that was asked for lies.
    positions: Vec<Position>,
    /// Ascending: where the `AuthorizationUsed` logs lie.
    authorizations: Vec<Position>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoggedBlock {
    pub id: BlockId,
    /// If its logs gave one.
    pub time: Option<u64>,
}

impl Decoded {
    pub fn logs(&self) -> usize {
        self.positions.len()
    }

    pub fn positions(&self) -> &[Position] {
        &self.positions
    }

    pub fn logs_in(&self, block: u64) -> usize {
        let up_to = self.positions.partition_point(|at| at.block() <= block);
        up_to - self.positions.partition_point(|at| at.block() < block)
    }

    /// From the first block that has a log to the last.
    pub fn span(&self) -> Option<BlockRange> {
        BlockRange::new(
            self.positions.first()?.block(),
            self.positions.last()?.block(),
        )
    }

    pub fn transfers_in(&self, range: BlockRange) -> &[Transfer] {
        let before = |block| {
            self.transfers
                .partition_point(|t| t.position.block() < block)
        };
        &self.transfers[before(range.from)..before(range.to + 1)]
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadLogs {
    #[error("a log in block {0} is malformed")]
    Malformed(u64),
    #[error("a log from block {0} lies outside the blocks that were asked for")]
    Outside(u64),
    #[error("the logs of block {0} contradict each other")]
    Contradiction(u64),
    #[error("it leaves out a log of block {0}: a payment there has no transfer")]
    LostLog(u64),
}

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Transfer(Transfer),
    Authorization {
        by: Address,
        tx: B256,
    },
    /// Of a scheme's contract. Markers are large and few, so they are kept apart.
    Marker,
}

/// Logs as they come, from one answer.
#[derive(Default)]
pub struct Logs {
    contracts: Arc<Contracts>,
    markers: Vec<Marker>,
    events: Vec<(Position, Event)>,
    /// One entry for each run of logs from the same block.
    blocks: Vec<LoggedBlock>,
    count: usize,
    malformed_in: Option<u64>,
}

impl Logs {
    pub fn of(contracts: Arc<Contracts>) -> Self {
        Self {
            contracts,
            ..Self::default()
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn add(&mut self, log: &RawLog) {
        self.count += 1;
        if log.removed != Some(true) && self.try_add(log).is_none() {
            self.malformed_in = Some(log.block_number.0);
        }
    }

    fn try_add(&mut self, log: &RawLog) -> Option<()> {
        let block = BlockId {
            number: log.block_number.0,
            hash: fixed(log.block_hash)?,
        };
        if self.blocks.last().is_none_or(|last| last.id != block) {
            let time = log.block_timestamp.map(|time| time.0);
            let time = time.filter(|time| *time > 0);
            self.blocks.push(LoggedBlock { id: block, time });
        }
        let index = Some(log.log_index.0).filter(|index| *index <= Position::LAST_LOG)?;
        let position = Position::new(block.number, index);
        let event = match Address::from(fixed(log.address)?) {
            BASE_USDC => log.event(position)?,
            other => self.add_marker(log, other, position)?,
        };
        self.events.extend(event.map(|event| (position, event)));
        Some(())
    }

    /// Anyone can log the same topics, so only a configured contract's count.
    fn add_marker(
        &mut self,
        log: &RawLog,
        emitter: Address,
        at: Position,
    ) -> Option<Option<Event>> {
        let Some(contract) = self.contracts.at(emitter) else {
            return Some(None);
        };
        let given = log.topics.iter().take_while(|topic| !topic.is_empty());
        let topics: Vec<B256> = given.map(|topic| fixed(topic)).collect::<Option<_>>()?;
        if !topics.first().is_some_and(|t| markers::TOPICS.contains(t)) {
            return Some(None);
        }
        let (topics, data) = (&topics[..], &hex::decode(log.data).ok()?[..]);
        if let Some(notice) = (markers::Log { topics, data }).notice(contract) {
            self.markers.push(Marker {
                position: at,
                tx: fixed(log.transaction_hash)?,
                contract: emitter,
                notice,
            });
        }
        Some(Some(Event::Marker))
    }

    pub fn decode(mut self, asked: BlockRange) -> Result<Decoded, BadLogs> {
        if let Some(block) = self.malformed_in {
            return Err(BadLogs::Malformed(block));
        }
        self.blocks.sort_by_key(|block| block.id.number);
        self.blocks.dedup_by_key(|block| block.id);
        let mut numbers = self.blocks.iter().map(|block| block.id.number);
        if let Some(number) = numbers.clone().find(|number| !asked.contains(*number)) {
            return Err(BadLogs::Outside(number));
        }
        let mut previous = None;
        if let Some(number) = numbers.find(|number| previous.replace(*number) == Some(*number)) {
            return Err(BadLogs::Contradiction(number));
        }
        if !self.events.is_sorted_by_key(|(position, _)| *position) {
            self.events.sort_unstable_by_key(|(position, _)| *position);
        }
        let mut positions: Vec<Position> = self.events.iter().map(|(at, _)| *at).collect();
        positions.dedup();
        self.markers.sort_by_key(|marker| marker.position);
        self.markers.dedup();
        let mut pairs = self.markers.windows(2);
        if let Some(twins) = pairs.find(|pair| pair[0].position == pair[1].position) {
            return Err(BadLogs::Contradiction(twins[0].position.block()));
        }
        let is_authorization = |(_, event): &&_| matches!(event, Event::Authorization { .. });
        let authorizations = self.events.iter().filter(is_authorization);
        let mut authorizations = Vec::from_iter(authorizations.map(|(at, _)| *at));
        authorizations.dedup();
        Ok(Decoded {
            authorizations,
            markers: self.markers,
            positions,
            transfers: transfers(&self.events)?,
            blocks: self.blocks,
        })
    }
}

fn transfers(events: &[(Position, Event)]) -> Result<Vec<Transfer>, BadLogs> {
    let mut transfers = Vec::with_capacity(events.len());
    let mut previous = None;
    for twins in events.chunk_by(|a, b| a.0 == b.0) {
        let (position, event) = &twins[0];
        if twins[1..].iter().any(|(_, twin)| twin != event) {
            return Err(BadLogs::Contradiction(position.block()));
        }
        if let Event::Transfer(transfer) = event {
            let (by, tx) = (transfer.from, transfer.tx);
            let authorization = (position.just_before(), Event::Authorization { by, tx });
            let authorized = previous == Some(&authorization);
            transfers.push(Transfer {
                authorized,
                ..*transfer
            });
        }
        previous = twins.first();
    }
    Ok(transfers)
}

impl<'a> RawLog<'a> {
    /// The log at the start of `text`, and what follows it.
    pub fn read(text: &'a str) -> Option<(Self, &'a str)> {
        compact::read_log(text).or_else(|| Self::read_any_json(text))
    }

    fn read_any_json(text: &'a str) -> Option<(Self, &'a str)> {
        let mut values = serde_json::Deserializer::from_str(text).into_iter();
        let log = values.next()?.ok()?;
        Some((log, text.get(values.byte_offset()..)?))
    }

    /// `None` if malformed, `Some(None)` if it is another of USDC's events.
    fn event(&self, position: Position) -> Option<Option<Event>> {
        let party = |topic: usize| fixed(self.topics[topic]).map(Address::from_word);
        let tx = fixed(self.transaction_hash)?;
        let event = match fixed(self.topics[0])? {
            TRANSFER_TOPIC => Event::Transfer(Transfer {
                position,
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

/// The first four topics, with `""` for any that is missing, and no allocation.
fn first_topics<'de, D: Deserializer<'de>>(input: D) -> Result<[&'de str; 4], D::Error> {
    struct Topics;

    impl<'de> Visitor<'de> for Topics {
        type Value = [&'de str; 4];

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("a list of topics")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let mut topics = [""; 4];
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

/// Whether `text` starts with a log in the compact form. The JSON parser must then read the same,
/// unless it refuses a control character.
#[cfg(any(test, feature = "fuzz"))]
pub fn is_compact_log(text: &str) -> bool {
    let compact = compact::read_log(text);
    if compact.is_some() && !text.contains(char::is_control) {
        assert_eq!(compact, RawLog::read_any_json(text));
    }
    compact.is_some()
}

#[cfg(test)]
mod tests;
