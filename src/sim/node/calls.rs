//! The JSON-RPC methods of the simulated node.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use alloy::primitives::{Address, B256};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Shared;
use crate::chain::{BASE, BASE_USDC, Quantity};
use crate::sim::faults::{ByHash, Canned, LogTimes, Transactions};
use crate::sim::render::{self, Filter, Logs};
use crate::sim::senders::sender_of;
use crate::sim::{Logged, LoggedEvent};
use crate::util::sync::Lock;

pub enum CallOutcome {
    /// A body, in pieces so that a large one is not copied.
    Json(Vec<Vec<u8>>),
    Canned(Canned),
    Hang,
}

/// `Err` replaces the whole HTTP response, even within a batch.
type Pieces = Result<Vec<Vec<u8>>, CallOutcome>;

pub fn answer(node: &Shared, request: &[u8]) -> CallOutcome {
    let request = serde_json::from_slice::<Value>(request);
    let calls = request
        .iter()
        .flat_map(Value::as_array)
        .map(Vec::len)
        .next();
    let pieces = node
        .let_in(calls.unwrap_or(1))
        .and_then(|()| match request {
            Ok(Value::Array(calls)) => batch(node, &calls),
            Ok(call) => one(node, &call),
            Err(_) => refuse(-32700, "not JSON"),
        });
    pieces.map_or_else(|other| other, CallOutcome::Json)
}

pub fn refuse<T>(code: i64, message: &str) -> Result<T, CallOutcome> {
    Err(CallOutcome::Canned(Canned::error(200, code, message)))
}

fn batch(node: &Shared, calls: &[Value]) -> Pieces {
    if let Some((most, refusal)) = &node.faults.locked().batch_cap
        && calls.len() > *most
    {
        node.note_fired("batch_cap");
        return Err(CallOutcome::Canned(refusal.clone()));
    }
    let mut answers = Vec::new();
    for call in calls {
        answers.push(one(node, call)?.concat());
    }
    // A batch may be answered in any order.
    answers.reverse();
    Ok(vec![[b"[", &answers.join(&b',')[..], b"]"].concat()])
}

fn one(node: &Shared, call: &Value) -> Pieces {
    let opening = format!(r#"{{"jsonrpc":"2.0","id":{},"result":"#, call["id"]);
    let first_param = &call["params"][0];
    let result = match call["method"].as_str().unwrap_or_default() {
        "eth_chainId" => {
            let other = node.faults.locked().chain_id;
            let other = other.inspect(|_| node.note_fired("chain_id"));
            json!(format!("{:#x}", other.unwrap_or(BASE)))
        }
        "eth_blockNumber" => json!(format!("{:#x}", node.chain.head())),
        "eth_getBlockByNumber" => node.header(first_param)?,
        "eth_call" => node.state(&call["params"])?,
        "eth_getTransactionByHash" => node.transaction(first_param)?,
        "eth_getLogs" => {
            let items = node.logs(first_param)?.into_items();
            return Ok(vec![format!("{opening}[").into(), items, b"]}".into()]);
        }
        _ => return refuse(-32601, "no such method"),
    };
    Ok(vec![format!("{opening}{result}}}").into()])
}

/// Parses a filter field: one value or a list. An empty result matches anything.
fn allowed<T: DeserializeOwned + Ord>(given: &Value) -> Vec<T> {
    let one = || Vec::from_iter(T::deserialize(given).ok());
    let mut values = Vec::deserialize(given).unwrap_or_else(|_| one());
    values.sort_unstable();
    values
}

impl Shared {
    /// Counts a request's calls, and may refuse it whole.
    fn let_in(&self, calls: usize) -> Result<(), CallOutcome> {
        self.traffic.locked().calls += calls as u64;
        let (limit, garbling) = {
            let faults = self.faults.locked();
            (faults.calls_a_second, faults.garbling)
        };
        if let Some(limit) = limit {
            let mut admitted = self.admitted.locked();
            admitted.retain(|at| at.elapsed() < Duration::from_secs(1));
            if admitted.len() + calls > limit {
                self.traffic.locked().rate_limited += 1;
                return Err(CallOutcome::Canned(Canned::error(
                    429,
                    -32005,
                    "too many requests",
                )));
            }
            admitted.extend(std::iter::repeat_n(Instant::now(), calls));
        }
        let is_garbled = self.random.locked().f64() < garbling;
        let trouble = match self.flakes() {
            true => Canned::passing_trouble,
            false if is_garbled => {
                self.note_fired("garbling");
                Canned::garbled
            }
            false => return Ok(()),
        };
        Err(CallOutcome::Canned(trouble(&mut self.random.locked())))
    }

    pub(super) fn note_fired(&self, fault: &'static str) {
        self.traffic.locked().faults_fired.insert(fault);
    }

    fn flakes(&self) -> bool {
        let flakiness = self.faults.locked().flakiness;
        self.random.locked().f64() < flakiness
    }

    pub(super) fn block_number(&self, tag: &Value) -> u64 {
        match Quantity::deserialize(tag) {
            Ok(Quantity(number)) => number,
            Err(_) if tag == "earliest" => self.chain.first(),
            Err(_) => self.chain.head(),
        }
    }

    fn header(&self, tag: &Value) -> Result<Value, CallOutcome> {
        self.traffic.locked().headers += 1;
        let (block, mut faults) = (self.block_number(tag), self.faults.locked());
        if let Some((_, refusal)) = faults.headers_from.as_ref().filter(|from| block < from.0) {
            return Err(CallOutcome::Canned(refusal.clone()));
        }
        if !(self.chain.first()..=self.chain.head()).contains(&block) {
            return Ok(Value::Null);
        }
        let mut header = render::header(&*self.chain, block);
        if faults.lacks_blooms {
            header["logsBloom"].take();
        }
        if tag == "latest" {
            self.traffic.locked().polls += 1;
            let time = self.chain.time(block) + std::mem::take(&mut faults.next_head_ahead);
            header["timestamp"] = json!(format!("{time:#x}"));
        }
        Ok(header)
    }

    /// Makes up a transaction for any hash, without checking that it is on the chain.
    fn transaction(&self, hash: &Value) -> Result<Value, CallOutcome> {
        self.traffic.locked().transactions += 1;
        match (B256::deserialize(hash), self.faults.locked().transactions) {
            (Ok(hash), Transactions::Served) => Ok(
                json!({"hash": hash, "from": sender_of(hash), "input": alloy::hex::encode_prefixed(self.chain.calldata(hash))}),
            ),
            (_, Transactions::Unsupported) => refuse(-32601, "no such method"),
            _ => Ok(Value::Null),
        }
    }

    /// The blocks that the backend for one log request has, and the most logs that it gives.
    fn backend(&self) -> (RangeInclusive<u64>, usize) {
        let lag = match self.flakes() {
            true => self.random.locked().u64(1..40),
            false => 0,
        };
        let (head, faults) = (self.chain.head(), self.faults.locked());
        if self.random.locked().u64(..faults.faulty_one_in.max(1)) > 0 {
            return (0..=head.saturating_sub(lag), usize::MAX);
        }
        let newest = head.saturating_sub(lag.max(faults.logs_lag));
        let newest = newest.min(faults.logs_stop_at.unwrap_or(u64::MAX));
        (
            faults.logs_start_at..=newest,
            faults.logs_cut_at.unwrap_or(usize::MAX),
        )
    }

    fn logs(&self, filter: &Value) -> Result<Logs, CallOutcome> {
        let (held, cut_at) = self.backend();
        let (oldest, newest) = held.into_inner();
        let hidden = self.faults.locked().hides.clone();
        let (from, to) = match B256::deserialize(&filter["blockHash"]) {
            Ok(hash) => self.by_hash(hash, newest)?,
            Err(_) => self.admit(
                self.block_number(&filter["fromBlock"]),
                self.block_number(&filter["toBlock"]),
            )?,
        };
        let (times, cap, scrambles) = {
            let faults = self.faults.locked();
            (
                faults.log_times,
                faults.result_cap.unwrap_or(usize::MAX),
                faults.scrambles,
            )
        };
        let topics = [0, 1, 2].map(|place| allowed(&filter["topics"][place]));
        if topics.iter().any(|values: &Vec<B256>| values.len() > 1000) {
            return refuse(-32000, "too many topics");
        }
        let addresses = allowed(&filter["address"]);
        let address_cap = self.faults.locked().address_cap.clone();
        if let Some((_, refusal)) = address_cap.filter(|(most, _)| addresses.len() > *most) {
            self.note_fired("address_cap");
            return Err(CallOutcome::Canned(refusal));
        }
        let parties = Vec::from_iter(topics[1..].concat().into_iter().map(Address::from_word));
        let has_usdc = addresses.is_empty() || addresses.contains(&BASE_USDC);
        let has_others = addresses != [BASE_USDC];
        let mut logs = Logs::new(times, Filter { addresses, topics }, cut_at);
        if to > newest && newest < self.chain.head() {
            self.note_fired("logs_lag");
            if self.faults.locked().is_blank_past_its_head {
                return Ok(logs);
            }
        }
        let loses = self.faults.locked().loses.filter(|lost| lost.answers > 0);
        logs.to_lose = loses.map(|lost| (lost.block, lost.log_index));
        let mut fits_to = from;
        let mut has_room = |logs: &Logs, block: u64| {
            let fits = logs.count() <= cap && !hidden.as_ref().is_some_and(|h| h.contains(&block));
            if fits {
                fits_to = block.saturating_sub(1).max(from);
            }
            fits
        };
        let (first, last, mut events) = (from.max(oldest), to.min(newest), Vec::new());
        let mut keep = |event: &LoggedEvent, hash| events.push((event.clone(), hash));
        if has_others {
            self.chain.each_event(first, last, &mut keep);
        }
        let mut events = events.into_iter().peekable();
        let mut add = |logged: &Logged, hash| {
            let place = (logged.block, logged.log_index);
            while let Some((event, hash)) = events.next_if(|(e, _)| (e.block, e.log_index) < place)
            {
                if has_room(&logs, event.block) {
                    logs.add_event(&event, hash);
                }
            }
            if has_room(&logs, logged.block) {
                logs.add(logged, hash);
            }
        };
        match &parties[..] {
            _ if !has_usdc => {}
            [] => self.chain.each_transfer(first, last, &mut add),
            parties => self.chain.each_transfer_of(parties, first, last, &mut add),
        }
        for (event, hash) in events {
            if has_room(&logs, event.block) {
                logs.add_event(&event, hash);
            }
        }
        if logs.count() > cap {
            self.note_fired("result_cap");
            let hint = format!("retry with the range {from}-{fits_to}");
            return refuse(-32602, &format!("more than {cap} results, {hint}"));
        }
        if logs.has_lost_one {
            self.note_fired("loses");
            if let Some(lost) = &mut self.faults.locked().loses {
                lost.answers = lost.answers.saturating_sub(1);
            }
        }
        if times != LogTimes::Present && logs.count() > 0 {
            self.note_fired("log_times");
        }
        if scrambles && logs.count() > 1 {
            self.note_fired("scrambles");
            logs.scramble(&mut self.random.locked());
        }
        let answer = (!parties.is_empty(), logs.count());
        self.traffic.locked().log_answers.push(answer);
        self.traffic.locked().logs_sent += logs.count() as u64;
        let hook = self.faults.locked().during_next_logs.take();
        if let Some(hook) = hook {
            hook();
        }
        Ok(logs)
    }

    /// The block range for a `blockHash` filter. An empty range gives no logs and no error.
    fn by_hash(&self, hash: B256, newest: u64) -> Result<(u64, u64), CallOutcome> {
        let block = u64::from_be_bytes(hash.0.last_chunk().copied().unwrap_or_default());
        let is_known = block <= newest && self.chain.hash(block) == hash;
        let by_hash = self.faults.locked().by_hash;
        if !is_known || by_hash == ByHash::Unsupported {
            self.note_fired("by_hash");
        }
        match by_hash {
            ByHash::Unsupported => refuse(-32602, "invalid params"),
            _ if is_known => Ok((block, block)),
            ByHash::Fails => refuse(-32000, "unknown block"),
            ByHash::AnswersEmpty => Ok((1, 0)),
        }
    }

    fn admit(&self, from: u64, to: u64) -> Result<(u64, u64), CallOutcome> {
        let width = to.saturating_sub(from) + 1;
        self.traffic
            .locked()
            .log_requests
            .push((std::time::Instant::now(), width));
        let mut faults = self.faults.locked();
        let canned = |refusal: &Canned| Err(CallOutcome::Canned(refusal.clone()));
        let next = faults.next_log_answers.pop_front();
        let (fault, outcome) = match (&next, &faults.refuses, &faults.range_cap) {
            (Some(answer), ..) => ("next_log_answers", canned(answer)),
            (_, Some((blocks, refusal)), _) if from <= *blocks.end() && *blocks.start() <= to => {
                ("refuses", canned(refusal))
            }
            (.., Some((most, refusal))) if width > *most => ("range_cap", canned(refusal)),
            _ if faults.hangs_over.is_some_and(|most| width > most) => {
                ("hangs_over", Err(CallOutcome::Hang))
            }
            _ if faults.empty_over.is_some_and(|most| width > most) => ("empty_over", Ok((1, 0))),
            _ => return Ok((from, to)),
        };
        self.note_fired(fault);
        outcome
    }
}
