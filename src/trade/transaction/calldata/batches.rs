//! Calls that hold other calls: a contract's own multicall, Multicall3, and smart wallets.

use alloy::primitives::{Address, B256, Bytes, U256};
use serde::Serialize;

use super::{CallAction, Data};
use crate::trade::market::Raw;

pub const MOST_CALLS: usize = 64;
pub const MOST_DEPTH: usize = 4;
/// The first byte of an ERC-7579 mode.
const BATCH_MODE: u8 = 1;

#[derive(Debug, Serialize)]
pub struct InnerCall {
    pub target: Address,
    pub value: Raw,
    #[serde(flatten)]
    pub action: CallAction,
}

/// How much of the limits one transaction has used.
#[derive(Default)]
pub struct CallCount {
    calls: usize,
    depth: usize,
}

/// A target, the ether sent, and the data.
type Packed = (Address, U256, Bytes);

pub fn decode(data: Data, room: &mut CallCount) -> Option<CallAction> {
    let (mut deadline, is_relay) = (None, !is_own_multicall(data));
    let to_itself = |all: Vec<Bytes>| {
        Vec::from_iter(all.into_iter().map(|call| (data.target, U256::ZERO, call)))
    };
    let packed = match data.selector {
        // multicall: bare, with a deadline, and with a block's hash
        0xac9650d8 => data.read::<(Vec<Bytes>,)>().map(|(all,)| to_itself(all)),
        0x5ae401dc => data.read::<(U256, Vec<Bytes>)>().map(|(until, all)| {
            deadline = Some(Raw(until));
            to_itself(all)
        }),
        0x1f0464d1 => data
            .read::<(B256, Vec<Bytes>)>()
            .map(|(_, all)| to_itself(all)),
        _ => match relayed(data)? {
            Some(packed) => Some(packed),
            None => return Some(CallAction::Unknown),
        },
    };
    let calls = match packed {
        Some(packed) => Some(unpack(packed, room)?),
        None => None,
    };
    Some(CallAction::Multicall {
        calls,
        deadline,
        is_relay,
    })
}

fn is_own_multicall(data: Data) -> bool {
    matches!(data.selector, 0xac9650d8 | 0x5ae401dc | 0x1f0464d1)
}

/// `None` if the arguments do not fit, and `Some(None)` if it is no known way to call others.
fn relayed(data: Data) -> Option<Option<Vec<Packed>>> {
    let unpaid = |(target, call): (Address, Bytes)| (target, U256::ZERO, call);
    Some(Some(match data.selector {
        // Multicall3's aggregate and blockAndAggregate, their try… forms, aggregate3, aggregate3Value
        0x252dba42 | 0xc3077fa9 => {
            let (all,) = data.read::<(Vec<(Address, Bytes)>,)>()?;
            all.into_iter().map(unpaid).collect()
        }
        0xbce38bd7 | 0x399542e9 => {
            let (_, all) = data.read::<(U256, Vec<(Address, Bytes)>)>()?;
            all.into_iter().map(unpaid).collect()
        }
        0x82ad56cb => {
            let (all,) = data.read::<(Vec<(Address, U256, Bytes)>,)>()?;
            all.into_iter()
                .map(|(to, _, call)| unpaid((to, call)))
                .collect()
        }
        0x174dea71 => {
            let (all,) = data.read::<(Vec<(Address, U256, U256, Bytes)>,)>()?;
            all.into_iter()
                .map(|(to, _, wei, call)| (to, wei, call))
                .collect()
        }
        // A wallet's execute, and three forms of executeBatch
        0xb61d27f6 => vec![data.read::<Packed>()?],
        0x34fcd5be => data.read::<(Vec<Packed>,)>()?.0,
        0x18dfb3c7 => {
            let (targets, calls) = data.read::<(Vec<Address>, Vec<Bytes>)>()?;
            targets.into_iter().zip(calls).map(unpaid).collect()
        }
        0x47e1da2a => {
            let (targets, wei, calls) = data.read::<(Vec<Address>, Vec<U256>, Vec<Bytes>)>()?;
            let wei = wei.into_iter().chain(std::iter::repeat(U256::ZERO));
            let all = targets.into_iter().zip(wei).zip(calls);
            all.map(|((to, wei), call)| (to, wei, call)).collect()
        }
        // The execute of ERC-7579 and ERC-7821
        0xe9ae5c53 => {
            let (mode, inner) = data.read::<(B256, Bytes)>()?;
            let inner = Data {
                arguments: &inner,
                ..data
            };
            match (mode[0], inner.read::<(Vec<Packed>,)>()) {
                (BATCH_MODE, Some((all,))) => all,
                (0, _) => vec![single_mode(inner.arguments)?],
                _ => return Some(None),
            }
        }
        _ => return Some(None),
    }))
}

/// One call, packed without padding.
fn single_mode(bytes: &[u8]) -> Option<Packed> {
    let (target, rest) = bytes.split_first_chunk::<20>()?;
    let (wei, call) = rest.split_first_chunk::<32>()?;
    Some((
        target.into(),
        U256::from_be_bytes(*wei),
        call.to_vec().into(),
    ))
}

fn unpack(packed: Vec<Packed>, room: &mut CallCount) -> Option<Vec<InnerCall>> {
    room.calls += packed.len();
    room.depth += 1;
    if room.calls > MOST_CALLS || room.depth > MOST_DEPTH {
        return None;
    }
    let mut calls = Vec::new();
    for (target, value, bytes) in packed {
        let action = match Data::new(target, &bytes, value) {
            Some(data) => data.action(room)?,
            None if bytes.is_empty() => CallAction::Send,
            None => CallAction::Unknown,
        };
        calls.push(InnerCall {
            target,
            value: Raw(value),
            action,
        });
    }
    room.depth -= 1;
    Some(calls)
}
