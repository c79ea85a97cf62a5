//! What a simulated chain is made of.

use alloy::primitives::{Address, B256, keccak256};

use crate::chain::clock::{self, BASE_SCHEDULE};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub from: Address,
    pub to: Address,
    pub units: u128,
    pub authorized: bool,
}

impl Transfer {
    pub fn plain(from: Address, to: Address, units: u128) -> Self {
        Self {
            from,
            to,
            units,
            authorized: false,
        }
    }

    pub fn authorized(from: Address, to: Address, units: u128) -> Self {
        Self {
            authorized: true,
            ..Self::plain(from, to, units)
        }
    }
}

/// A transfer with its position in the chain. An authorized one follows an `AuthorizationUsed` log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Logged {
    pub block: u64,
    pub time: u64,
    pub log_index: u64,
    pub tx: B256,
    pub transfer: Transfer,
}

/// A log of some contract other than USDC.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub address: Address,
    pub topics: Vec<B256>,
    pub data: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LoggedEvent {
    pub block: u64,
    pub time: u64,
    pub log_index: u64,
    pub tx: B256,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Log {
    Transfer(Transfer),
    Event(Event),
}

impl From<Transfer> for Log {
    fn from(transfer: Transfer) -> Self {
        Self::Transfer(transfer)
    }
}

/// One block's logs.
#[derive(Clone, Default)]
pub(super) struct Contents {
    pub transfers: Vec<Logged>,
    pub events: Vec<LoggedEvent>,
    pub next_index: u64,
}

impl Contents {
    pub fn add(&mut self, block: u64, time: u64, tx: B256, logs: impl IntoIterator<Item = Log>) {
        for log in logs {
            let is_authorized = matches!(log, Log::Transfer(transfer) if transfer.authorized);
            let log_index = self.next_index + u64::from(is_authorized);
            self.next_index = log_index + 1;
            match log {
                Log::Transfer(transfer) => self.transfers.push(Logged {
                    block,
                    time,
                    log_index,
                    tx,
                    transfer,
                }),
                Log::Event(event) => self.events.push(LoggedEvent {
                    block,
                    time,
                    log_index,
                    tx,
                    event,
                }),
            }
        }
    }
}

pub trait Chain: Send + Sync {
    fn first(&self) -> u64;
    /// The oldest block whose balances are kept.
    fn first_state(&self) -> u64 {
        self.first()
    }
    fn head(&self) -> u64;
    fn time(&self, block: u64) -> u64;
    /// Its last eight bytes are the block's number.
    fn hash(&self, block: u64) -> B256;
    /// Visits the transfers of these blocks in order, each with its block's hash.
    fn each_transfer(&self, from: u64, to: u64, visit: &mut dyn FnMut(&Logged, B256));
    /// Visits at least the transfers to or from `parties`. A long chain may override this for
    /// speed.
    fn each_transfer_of(
        &self,
        _parties: &[Address],
        from: u64,
        to: u64,
        visit: &mut dyn FnMut(&Logged, B256),
    ) {
        self.each_transfer(from, to, visit);
    }
    /// Visits other contracts' logs in order.
    fn each_event(&self, _from: u64, _to: u64, _visit: &mut dyn FnMut(&LoggedEvent, B256)) {}
    fn calldata(&self, _tx: B256) -> Vec<u8> {
        Vec::new()
    }
}

/// A deterministic address derived from a name.
pub fn wallet(name: &str) -> Address {
    Address::from_word(keccak256(name))
}

/// Base's newest block at `time`.
pub fn base_block_at(time: u64) -> u64 {
    let after = BASE_SCHEDULE
        .iter()
        .find_map(|run| run.first_block_after(time));
    after.unwrap_or(0).saturating_sub(1)
}

pub(super) fn base_time(block: u64) -> u64 {
    clock::time_of(&BASE_SCHEDULE, block).unwrap_or(0)
}

/// Deterministic pseudo-random bytes derived from a seed.
pub(super) fn noise<const N: usize>(seed: u64) -> [u8; N] {
    let mut bytes = [0; N];
    fastrand::Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)).fill(&mut bytes);
    bytes
}

pub(super) fn block_hash(block: u64, fork: u64) -> B256 {
    let mut hash = noise(block ^ fork << 40);
    hash[24..].copy_from_slice(&block.to_be_bytes());
    hash.into()
}
