//! A chain whose transfers, pace and reorgs are given by hand.

use std::collections::BTreeMap;
use std::sync::Mutex;

use alloy::primitives::B256;

use super::chain::{Chain, Contents, Log, Logged, LoggedEvent, Transfer};
use super::chain::{base_block_at, base_time, block_hash, noise};
use super::senders::sent_by_a_relayer;
use crate::chain::clock::Run;
use crate::util::sync::Lock;

pub struct Scripted(Mutex<State>);

#[derive(Clone)]
struct State {
    first: u64,
    head: u64,
    blocks: BTreeMap<u64, Contents>,
    /// The block timing from each key on. Before the first entry, Base's schedule applies.
    paces: BTreeMap<u64, Run>,
    /// The id of the fork that starts at each key.
    forks: BTreeMap<u64, u64>,
    calldata: BTreeMap<B256, Vec<u8>>,
    /// Rises with every transaction and fork, so that no hash comes twice.
    serial: u64,
}

impl Scripted {
    /// A chain from block 0 on Base's schedule, whose head has the time `now`.
    pub fn base(now: u64) -> Self {
        Self::with(0, base_block_at(now))
    }

    /// A chain with only block `first`, which then grows by `blocks` blocks every `seconds`.
    pub fn starting(first: u64, time: u64, blocks: u64, seconds: u64) -> Self {
        let chain = Self::with(first, first);
        let pace = Run::steady(first, u64::MAX, time, blocks, seconds);
        chain.0.locked().paces.insert(first, pace);
        chain
    }

    fn with(first: u64, head: u64) -> Self {
        Self(Mutex::new(State {
            first,
            head,
            blocks: BTreeMap::new(),
            paces: BTreeMap::new(),
            forks: BTreeMap::new(),
            calldata: BTreeMap::new(),
            serial: 0,
        }))
    }

    /// Adds a transaction to `block`, which no indexer may have read yet.
    pub fn put(&self, block: u64, transfers: &[Transfer]) {
        self.0.locked().put(block, transfers);
    }

    /// As [`Self::put`], for a transaction that no facilitator sends, such as a gasless swap.
    pub fn put_relayed(&self, block: u64, transfers: &[Transfer]) {
        self.0
            .locked()
            .put_with(block, transfers, sent_by_a_relayer);
    }

    /// Mines one block that holds these transactions.
    pub fn mine(&self, transactions: &[&[Transfer]]) -> u64 {
        self.0.locked().mine(transactions)
    }

    /// As [`Self::put`], for a transaction in which other contracts log too.
    pub fn put_logs(&self, block: u64, logs: &[Log]) {
        self.0.locked().put(block, logs);
    }

    /// As [`Self::put_logs`], for a transaction whose calldata a node serves.
    pub fn put_call(&self, block: u64, logs: &[Log], calldata: Vec<u8>) {
        let mut state = self.0.locked();
        let tx = state.put(block, logs);
        state.calldata.insert(tx, calldata);
    }

    /// Adds logs to the transaction of `block`'s last transfer. No hash changes.
    pub fn append_logs(&self, block: u64, logs: &[Log]) {
        if let Some(contents) = self.0.locked().blocks.get_mut(&block)
            && let Some(&last) = contents.transfers.last()
        {
            contents.add(block, last.time, last.tx, logs.iter().cloned());
        }
    }

    pub fn mine_logs(&self, transactions: &[&[Log]]) -> u64 {
        self.0.locked().mine(transactions)
    }

    /// Mines up to `block`, with whatever was put there.
    pub fn mine_to(&self, block: u64) {
        let mut state = self.0.locked();
        state.head = state.head.max(block);
    }

    /// The next block comes `jump` seconds after the head; then `blocks` come every `seconds`.
    pub fn change_pace(&self, jump: u64, blocks: u64, seconds: u64) {
        let mut state = self.0.locked();
        let (next, time) = (state.head + 1, state.time(state.head) + jump);
        state
            .paces
            .insert(next, Run::steady(next, u64::MAX, time, blocks, seconds));
    }

    /// Replaces the newest `depth` blocks with `length` empty ones, after adding `transfers` to the first.
    pub fn reorg(&self, depth: u64, length: u64, transfers: &[Transfer]) {
        let mut state = self.0.locked();
        let first_new = state.head + 1 - depth.min(state.head - state.first);
        state.blocks.split_off(&first_new);
        state.paces.split_off(&first_new);
        state.forks.split_off(&first_new);
        state.serial += 1;
        let fork = state.serial;
        state.forks.insert(first_new, fork);
        state.head = first_new + length - 1;
        state.put(first_new, transfers);
    }

    /// A copy of the chain as it was, or is, with this block as its head.
    pub fn up_to(&self, block: u64) -> Self {
        let mut state = self.0.locked().clone();
        state.head = state.head.min(block);
        Self(Mutex::new(state))
    }

    /// Every transfer up to the head, in order.
    pub fn transfers(&self) -> Vec<Logged> {
        let mut all = Vec::new();
        self.each_transfer(0, u64::MAX, &mut |logged, _| all.push(*logged));
        all
    }
}

impl State {
    fn time(&self, block: u64) -> u64 {
        let pace = self.paces.range(..=block).next_back();
        pace.map_or_else(|| base_time(block), |(_, run)| run.time_of(block))
    }

    fn hash(&self, block: u64) -> B256 {
        let fork = self.forks.range(..=block).next_back();
        block_hash(block, fork.map_or(0, |(_, fork)| *fork))
    }

    fn mine<L: Clone + Into<Log>>(&mut self, transactions: &[&[L]]) -> u64 {
        self.head += 1;
        for logs in transactions {
            self.put(self.head, logs);
        }
        self.head
    }

    fn put<L: Clone + Into<Log>>(&mut self, block: u64, logs: &[L]) -> B256 {
        self.put_with(block, logs, |tx| tx)
    }

    fn put_with<L: Clone + Into<Log>>(
        &mut self,
        block: u64,
        logs: &[L],
        mark_hash: fn(B256) -> B256,
    ) -> B256 {
        self.serial += 1;
        let (time, tx) = (self.time(block), mark_hash(noise(!self.serial).into()));
        let contents = self.blocks.entry(block).or_default();
        contents.add(block, time, tx, logs.iter().cloned().map(Into::into));
        tx
    }

    /// The contents of the mined blocks in this range, each with its block hash.
    fn between(&self, from: u64, to: u64) -> impl Iterator<Item = (&Contents, B256)> {
        let later = self.blocks.range(from..);
        let mined = later.take_while(move |(block, _)| **block <= to.min(self.head));
        mined.map(|(&block, contents)| (contents, self.hash(block)))
    }
}

impl Chain for Scripted {
    fn first(&self) -> u64 {
        self.0.locked().first
    }

    fn head(&self) -> u64 {
        self.0.locked().head
    }

    fn time(&self, block: u64) -> u64 {
        self.0.locked().time(block)
    }

    fn hash(&self, block: u64) -> B256 {
        self.0.locked().hash(block)
    }

    fn each_transfer(&self, from: u64, to: u64, visit: &mut dyn FnMut(&Logged, B256)) {
        for (contents, hash) in self.0.locked().between(from, to) {
            contents.transfers.iter().for_each(|log| visit(log, hash));
        }
    }

    fn calldata(&self, tx: B256) -> Vec<u8> {
        self.0
            .locked()
            .calldata
            .get(&tx)
            .cloned()
            .unwrap_or_default()
    }

    fn each_event(&self, from: u64, to: u64, visit: &mut dyn FnMut(&LoggedEvent, B256)) {
        for (contents, hash) in self.0.locked().between(from, to) {
            contents.events.iter().for_each(|log| visit(log, hash));
        }
    }
}
