//! Writes logs and headers as a node does. Logs are written by hand, so that the node is not
//! what a benchmark measures.

use alloy::hex;
use alloy::primitives::{Address, B256, Bloom, U256};
use serde_json::{Value, json};

use super::chain::{Chain, Logged, LoggedEvent};
use super::faults::LogTimes;
use crate::chain::{AUTHORIZATION_TOPIC, BASE_USDC, TRANSFER_TOPIC};

/// Each list is sorted, and lets anything pass if it is empty.
pub struct Filter {
    pub addresses: Vec<Address>,
    pub topics: [Vec<B256>; 3],
}

impl Filter {
    fn passes(&self, address: Address, topics: &[B256]) -> bool {
        let mut places = self.topics.iter().enumerate();
        let is_allowed = |(place, values): (usize, &Vec<B256>)| {
            let is_among = |topic| values.binary_search(topic).is_ok();
            values.is_empty() || topics.get(place).is_some_and(is_among)
        };
        (self.addresses.is_empty() || self.addresses.contains(&address)) && places.all(is_allowed)
    }
}

/// Where a log lies.
struct Place {
    block: u64,
    hash: B256,
    time: u64,
    tx: B256,
    index: u64,
}

/// A JSON array that is being written.
pub struct Logs {
    text: Vec<u8>,
    /// Where each log starts in `text`.
    starts: Vec<usize>,
    times: LogTimes,
    filter: Filter,
    /// Logs past this many are dropped.
    most: usize,
    /// The block and index of a log to leave out.
    pub to_lose: Option<(u64, u64)>,
    pub has_lost_one: bool,
}

impl Logs {
    pub fn new(times: LogTimes, filter: Filter, most: usize) -> Self {
        Self {
            text: Vec::new(),
            starts: Vec::new(),
            times,
            filter,
            most,
            to_lose: None,
            has_lost_one: false,
        }
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    pub fn add(&mut self, logged: &Logged, block_hash: B256) {
        let transfer = logged.transfer;
        let (from, to) = (transfer.from.into_word(), transfer.to.into_word());
        let place = |index| Place {
            block: logged.block,
            hash: block_hash,
            time: logged.time,
            tx: logged.tx,
            index,
        };
        if transfer.authorized {
            let topics = [AUTHORIZATION_TOPIC, from, logged.tx];
            self.log(place(logged.log_index - 1), BASE_USDC, &topics, &[]);
        }
        let value = U256::from(transfer.units).to_be_bytes::<32>();
        let topics = [TRANSFER_TOPIC, from, to];
        self.log(place(logged.log_index), BASE_USDC, &topics, &value);
    }

    pub fn add_event(&mut self, logged: &LoggedEvent, block_hash: B256) {
        let place = Place {
            block: logged.block,
            hash: block_hash,
            time: logged.time,
            tx: logged.tx,
            index: logged.log_index,
        };
        let event = &logged.event;
        self.log(place, event.address, &event.topics, &event.data);
    }

    fn log(&mut self, logged: Place, address: Address, topics: &[B256], data: &[u8]) {
        if self.count() >= self.most || !self.filter.passes(address, topics) {
            return;
        }
        if self.to_lose == Some((logged.block, logged.index)) {
            self.has_lost_one = true;
            return;
        }
        self.starts.push(self.text.len());
        self.hex(r#"{"address":"0x"#, address.as_slice());
        let mut before = r#"","topics":["0x"#;
        for topic in topics {
            self.hex(std::mem::replace(&mut before, r#"","0x"#), topic.as_slice());
        }
        self.hex(r#""],"data":"0x"#, &[]);
        data.chunks(32).for_each(|word| self.hex("", word));
        self.hex(r#"","blockHash":"0x"#, logged.hash.as_slice());
        self.hex(r#"","transactionHash":"0x"#, logged.tx.as_slice());
        self.number(r#"","blockNumber":"0x"#, logged.block);
        match self.times {
            LogTimes::Present => self.number(r#"","blockTimestamp":"0x"#, logged.time),
            LogTimes::Zero => self.number(r#"","blockTimestamp":"0x"#, 0),
            LogTimes::Absent => {}
        }
        self.number(r#"","transactionIndex":"0x"#, logged.index);
        self.number(r#"","logIndex":"0x"#, logged.index);
        self.text.extend_from_slice(br#"","removed":false},"#);
    }

    fn hex(&mut self, before: &str, bytes: &[u8]) {
        let mut digits = [0; 64];
        let digits = &mut digits[..bytes.len() * 2];
        let _ = hex::encode_to_slice(bytes, digits);
        self.text.extend_from_slice(before.as_bytes());
        self.text.extend_from_slice(digits);
    }

    fn number(&mut self, before: &str, number: u64) {
        self.text.extend_from_slice(before.as_bytes());
        let digit = |place: u32| hex::HEX_CHARS_LOWER[(number >> (4 * place)) as usize % 16];
        let places = 0..(number | 1).ilog2() / 4 + 1;
        self.text.extend(places.rev().map(digit));
    }

    pub fn scramble(&mut self, random: &mut fastrand::Rng) {
        let ends = self.starts.iter().skip(1).copied().chain([self.text.len()]);
        let places = self.starts.iter().zip(ends);
        let mut logs: Vec<&[u8]> = places.map(|(&start, end)| &self.text[start..end]).collect();
        logs.extend_from_within(..logs.len() / 3);
        random.shuffle(&mut logs);
        self.text = logs.concat();
    }

    /// The array's items, without its brackets.
    pub fn into_items(mut self) -> Vec<u8> {
        self.text.pop();
        self.text
    }
}

/// A block header, including the fields that other indexers require.
pub fn header(chain: &dyn Chain, block: u64) -> Value {
    let parent = match block == chain.first() {
        true => B256::ZERO,
        false => chain.hash(block - 1),
    };
    let mut bloom = Bloom::ZERO;
    chain.each_transfer(block, block, &mut |logged, _| {
        let (from, to) = (
            logged.transfer.from.into_word(),
            logged.transfer.to.into_word(),
        );
        bloom.accrue_raw_log(BASE_USDC, &[TRANSFER_TOPIC, from, to]);
        if logged.transfer.authorized {
            bloom.accrue_raw_log(BASE_USDC, &[AUTHORIZATION_TOPIC, logged.tx]);
        }
    });
    chain.each_event(block, block, &mut |logged, _| {
        bloom.accrue_raw_log(logged.event.address, &logged.event.topics);
    });
    json!({
        "logsBloom": bloom,
        "number": format!("{block:#x}"),
        "hash": chain.hash(block),
        "parentHash": parent,
        "timestamp": format!("{:#x}", chain.time(block)),
        "miner": Address::ZERO,
        "sha3Uncles": B256::ZERO,
        "stateRoot": B256::ZERO,
        "transactionsRoot": B256::ZERO,
        "receiptsRoot": B256::ZERO,
        "difficulty": "0x0",
        "gasLimit": "0x0",
        "gasUsed": "0x0",
        "size": "0x0",
        "extraData": "0x",
        "transactions": [],
        "uncles": [],
    })
}
