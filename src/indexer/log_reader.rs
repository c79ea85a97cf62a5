//! The `eth_getLogs` requests that the indexer makes of one endpoint, and what they teach about it.

mod split;

use std::sync::{Arc, Mutex, MutexGuard};

use alloy::primitives::{Address, B256, Bloom, BloomInput};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::decode::{BadLogs, Decoded, Logs, RawLog};
use super::markers;
use super::stream::take_logs;
use super::width::Width;
use crate::chain::rpc::{Call, Endpoint, Fault, RpcError};
use crate::chain::{AUTHORIZATION_TOPIC, BASE_USDC, BlockRange, Header, Quantity, TRANSFER_TOPIC};
use crate::store::contracts::Contracts;
use crate::util::sync::Lock;

const BOTH_EVENTS: [B256; 2] = [TRANSFER_TOPIC, AUTHORIZATION_TOPIC];
/// Of one answer's blocks that may have lost a log, this many are requested a second time.
const MOST_DOUBTS_CHECKED: usize = 8;

/// Which logs a request asks for.
#[derive(Clone)]
pub enum LogFilter {
    /// USDC's transfers and authorizations, and the schemes' markers.
    Everything,
    Markers,
    MarkersAndAuthorizations,
    SentBy(Vec<Address>),
    /// Authorizations do not name the recipient, so none comes with these.
    ReceivedBy(Vec<Address>),
}

impl LogFilter {
    /// `filter` names the blocks, and `emitters` the schemes' contracts.
    fn request(&self, mut filter: Value, emitters: &[Address]) -> Call {
        let words = |list: &[Address]| Vec::from_iter(list.iter().map(Address::into_word));
        let with_markers = |of_usdc: &[B256]| {
            let usdc = of_usdc.first().map(|_| BASE_USDC);
            let addresses = Vec::from_iter(usdc.into_iter().chain(emitters.iter().copied()));
            let topics = [of_usdc, &markers::TOPICS].concat();
            (json!(addresses), json!([topics]))
        };
        (filter["address"], filter["topics"]) = match self {
            Self::Everything => with_markers(&BOTH_EVENTS),
            Self::MarkersAndAuthorizations => with_markers(&[AUTHORIZATION_TOPIC]),
            Self::Markers => with_markers(&[]),
            Self::SentBy(senders) => (json!(BASE_USDC), json!([BOTH_EVENTS, words(senders)])),
            Self::ReceivedBy(recipients) => (
                json!(BASE_USDC),
                json!([TRANSFER_TOPIC, null, words(recipients)]),
            ),
        };
        Call::new("eth_getLogs", json!([filter]))
    }

    fn has_markers(&self) -> bool {
        matches!(
            self,
            Self::Everything | Self::Markers | Self::MarkersAndAuthorizations
        )
    }

    fn has_transfers(&self) -> bool {
        !matches!(self, Self::Markers | Self::MarkersAndAuthorizations)
    }
}

fn span(range: BlockRange) -> Value {
    json!({"fromBlock": format!("{:#x}", range.from), "toBlock": format!("{:#x}", range.to)})
}

pub struct LogReader {
    pub endpoint: Arc<Endpoint>,
    pub contracts: Arc<Contracts>,
    learnt: Mutex<Learnt>,
}

pub struct Learnt {
    pub width: Width,
    /// Filtered answers are small, so only a cap on the range narrows these.
    pub filtered_width: Width,
    /// The most logs that one answer had.
    pub largest_answer: usize,
    /// The most blocks of a request whose answer had logs.
    pub widest_with_logs: u64,
    /// An answer was seen to stop after this many logs, with no error.
    pub cuts_at: Option<usize>,
    /// It was caught leaving out the logs of blocks far below the head.
    pub omits_history: bool,
    /// Its last answer refused blocks that were asked for with no margin.
    pub is_refusing: bool,
    /// The most contract addresses that it takes in one request, if it has refused more.
    address_cap: Option<usize>,
    /// The most contract addresses of a request that it has answered.
    most_addresses_served: usize,
}

/// All of one block's logs, whichever contract wrote them.
pub struct BlockLogs {
    pub bloom: Bloom,
    /// How many of them [`LogFilter::Everything`] asks for.
    pub wanted: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AnyLog {
    log_index: Quantity,
    address: Address,
    topics: Vec<B256>,
}

impl LogReader {
    pub fn new(endpoint: Arc<Endpoint>, most_blocks: u64, contracts: Arc<Contracts>) -> Self {
        let learnt = Learnt {
            width: Width::growing_to(most_blocks),
            filtered_width: Width::starting_at(most_blocks),
            largest_answer: 0,
            widest_with_logs: 0,
            cuts_at: None,
            omits_history: false,
            is_refusing: false,
            address_cap: None,
            most_addresses_served: 0,
        };
        Self {
            endpoint,
            contracts,
            learnt: Mutex::new(learnt),
        }
    }

    pub fn learnt(&self) -> MutexGuard<'_, Learnt> {
        self.learnt.locked()
    }

    /// One response, which may be incomplete. With `waits`, it retries after a rate limit.
    pub async fn ask(
        &self,
        range: BlockRange,
        filter: &LogFilter,
        waits: bool,
    ) -> Result<Decoded, RpcError> {
        let answer = match filter.has_markers() {
            true => self.ask_every_contract(range, filter, waits).await?,
            false => self.ask_contracts(range, filter, &[], waits).await?,
        };
        if matches!(filter, LogFilter::Everything) {
            self.check_doubts(range, &answer).await?;
        }
        let is_filtered = !matches!(filter, LogFilter::Everything);
        tracing::debug!(blocks = %range, is_filtered, logs = answer.logs(), "answered");
        let mut learnt = self.learnt();
        let is_small = answer.logs() * 3 < learnt.largest_answer;
        match filter {
            LogFilter::Everything => {
                learnt.width.served(range.blocks(), is_small);
                learnt.filtered_width.widen_to(range.blocks());
            }
            _ => learnt.filtered_width.served(range.blocks(), false),
        }
        learnt.is_refusing = false;
        learnt.largest_answer = learnt.largest_answer.max(answer.logs());
        if answer.logs() > 0 {
            learnt.widest_with_logs = learnt.widest_with_logs.max(range.blocks());
        }
        Ok(answer)
    }

    /// One request, for USDC and these contracts.
    async fn ask_contracts(
        &self,
        range: BlockRange,
        filter: &LogFilter,
        emitters: &[Address],
        waits: bool,
    ) -> Result<Decoded, RpcError> {
        let call = filter.request(span(range), emitters);
        let ask = || async {
            let answer = self.ask_once(&call, range).await?;
            // The last block may merely be cut off, and no answer proves its last block.
            let is_before_last = |block: &u64| answer.span().is_some_and(|span| *block < span.to);
            let lost = filter.has_transfers().then(|| answer.block_with_lost_log());
            match lost.flatten().filter(is_before_last) {
                Some(block) => Err(self.bad_logs(&BadLogs::LostLog(block))),
                None => Ok(answer),
            }
        };
        let answer = self.endpoint.with_retries(waits, ask).await;
        answer.inspect_err(|error| tracing::debug!(blocks = %range, %error, "not answered"))
    }

    /// A marker with no transfer is either about another token, or has lost its transfer.
    /// A second request for its block tells which.
    async fn check_doubts(&self, range: BlockRange, answer: &Decoded) -> Result<(), RpcError> {
        let last_block = answer.span().map_or(range.to, |span| span.to);
        let mut doubts = answer.blocks_in_doubt();
        doubts.retain(|block| *block < last_block);
        for block in doubts.into_iter().take(MOST_DOUBTS_CHECKED) {
            let again =
                self.ask_every_contract(BlockRange::single(block), &LogFilter::Everything, true);
            if again.await?.logs() > answer.logs_in(block) {
                return Err(self.bad_logs(&BadLogs::LostLog(block)));
            }
        }
        Ok(())
    }

    fn bad_logs(&self, cause: &BadLogs) -> RpcError {
        let fault = match *cause {
            BadLogs::Contradiction(block) | BadLogs::LostLog(block) => Fault::BadBlock(block),
            BadLogs::Malformed(_) | BadLogs::Outside(_) => Fault::Unknown,
        };
        self.endpoint.error(fault, &cause.to_string())
    }

    async fn ask_once(&self, call: &Call, range: BlockRange) -> Result<Decoded, RpcError> {
        let mut logs = Logs::of(self.contracts.clone());
        let mut drain = |body: &mut Vec<u8>| take_logs(body, &mut logs);
        let reply = self.endpoint.send_draining(call, Some(&mut drain)).await?;
        let rest: Vec<RawLog> = self.endpoint.read(&reply)?;
        rest.iter().for_each(|log| logs.add(log));
        logs.decode(range).map_err(|cause| self.bad_logs(&cause))
    }

    /// `None` from an endpoint that takes no request without a contract's address.
    pub async fn block_logs(&self, block: u64) -> Result<Option<BlockLogs>, RpcError> {
        let call = Call::new("eth_getLogs", json!([span(BlockRange::single(block))]));
        let Some(mut logs) = self.optional::<Vec<AnyLog>>(&call).await? else {
            return Ok(None);
        };
        logs.sort_unstable_by_key(|log| log.log_index.0);
        logs.dedup_by_key(|log| log.log_index);
        let mut found = BlockLogs {
            bloom: Bloom::ZERO,
            wanted: 0,
        };
        for log in logs {
            found.bloom.accrue_raw_log(log.address, &log.topics);
            let topics: &[B256] = match log.address {
                BASE_USDC => &BOTH_EVENTS,
                other if self.contracts.emitters().any(|at| at == other) => &markers::TOPICS,
                _ => &[],
            };
            found.wanted += usize::from(log.topics.first().is_some_and(|t| topics.contains(t)));
        }
        Ok(Some(found))
    }

    /// Whether a block may hold a transfer or a marker, as [`Header::may_hold_transfer`] tells.
    pub fn may_have_logs(&self, header: &Header) -> Option<bool> {
        let bloom = header.logs_bloom?;
        let shows = |bytes: &[u8]| bloom.contains_input(BloomInput::Raw(bytes));
        let has_marker = self.contracts.emitters().any(|at| shows(at.as_slice()))
            && markers::TOPICS.iter().any(|topic| shows(topic.as_slice()));
        Some(has_marker || header.may_hold_transfer()?)
    }

    /// Asking by hash fails on a node that lacks the block, where asking by number may not.
    pub async fn has_logs_by_hash(&self, hash: B256) -> Result<bool, RpcError> {
        let emitters = self.emitter_groups().into_iter().next().unwrap_or_default();
        let call = LogFilter::Everything.request(json!({"blockHash": hash}), &emitters);
        let logs = self.optional::<Vec<IgnoredAny>>(&call).await?;
        Ok(logs.is_some_and(|logs| !logs.is_empty()))
    }

    /// For a kind of request that not every endpoint takes.
    async fn optional<T>(&self, call: &Call) -> Result<Option<T>, RpcError>
    where
        T: serde::de::DeserializeOwned,
    {
        match self
            .endpoint
            .with_retries(true, || self.endpoint.call(call))
            .await
        {
            Err(error) if is_about_the_request(&error) => Ok(None),
            answer => answer.map(Some),
        }
    }
}

/// The message for logs that an endpoint omitted from a successful response.
pub fn left_out(blocks: BlockRange) -> String {
    format!("it leaves out logs of blocks {blocks}, with no error")
}

fn is_about_the_request(error: &RpcError) -> bool {
    matches!(
        error.fault,
        Fault::Unknown | Fault::TooWide { .. } | Fault::TooManyAddresses
    )
}
