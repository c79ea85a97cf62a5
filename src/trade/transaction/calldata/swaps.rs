//! Swaps through Uniswap's routers.

use alloy::primitives::aliases::U24;
use alloy::primitives::{Address, Bytes, U256};
use serde::Serialize;

use super::tokens::{self, PermitBatch, PermitSingle, Pull};
use super::{CallAction, Data, MOST_CALLS};
use crate::trade::market::Raw;

/// A token's 20 bytes and a fee's 3, in a v3 path.
const HOP_BYTES: usize = 23;
/// The other bits of a Universal Router command are flags.
const COMMAND_BITS: u8 = 0x3f;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    UniswapV2,
    UniswapV2EthIn,
    UniswapV3,
    Unverified,
}

/// With an exact output, `amount_in` is the most that is spent.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SwapTerms {
    pub amount_in: Raw,
    pub amount_out_minimum: Raw,
    pub recipient: Address,
    /// Zero if there is none.
    pub deadline: Raw,
    #[serde(flatten)]
    route: SwapRoute,
    /// SwapRouter02 reads the recipient 1 as the sender, and 2 as itself.
    #[serde(skip)]
    pub has_aliases: bool,
}

#[derive(Debug, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum SwapRoute {
    Path {
        path: Vec<Address>,
    },
    Pool {
        token_in: Address,
        token_out: Address,
        fee: u32,
    },
}

pub fn decode(data: Data) -> Option<CallAction> {
    let (protocol, terms) = match data.selector {
        // swapExactTokensForTokens and …ForETH, then their fee-on-transfer forms
        0x38ed1739 | 0x18cbafe5 | 0x5c11d795 | 0x791ac947 => {
            let (spent, got, path, to, deadline) =
                data.read::<(U256, U256, Vec<Address>, Address, U256)>()?;
            let terms = SwapTerms::new((spent, got), to, Some(deadline), SwapRoute::Path { path });
            (Protocol::UniswapV2, terms)
        }
        // swapExactETHForTokens, and its fee-on-transfer form
        0x7ff36ab5 | 0xb6f9de95 => {
            let (got, path, to, deadline) = data.read::<(U256, Vec<Address>, Address, U256)>()?;
            let terms = SwapTerms::new(
                (data.value, got),
                to,
                Some(deadline),
                SwapRoute::Path { path },
            );
            (Protocol::UniswapV2EthIn, terms)
        }
        // exactInputSingle
        0x414bf389 => {
            let (token_in, token_out, fee, to, deadline, spent, got, _) =
                data.read::<(Address, Address, U24, Address, U256, U256, U256, U256)>()?;
            let route = SwapRoute::pool(token_in, token_out, fee);
            let terms = SwapTerms::new((spent, got), to, Some(deadline), route);
            (Protocol::UniswapV3, terms)
        }
        // v2's exact-output swaps, and the first v3 router's other swaps
        0x8803dbee | 0x4a25d94a | 0xfb3bdb41 | 0xc04b8d59 | 0xdb3e2198 | 0xf28c0498 => {
            return Some(unverified(Vec::new()));
        }
        // The Universal Router's execute, with and without a deadline
        0x3593564c | 0x24856bc3 => return universal(data).map(unverified),
        _ => return second_router(data),
    };
    Some(swap(protocol, terms))
}

/// SwapRouter02, whose deadline is that of the multicall around a swap.
fn second_router(data: Data) -> Option<CallAction> {
    let is_exact_output = matches!(data.selector, 0x5023b4df | 0x09b81346 | 0x42712a67);
    let payout = |recipient| Some(CallAction::Payout { recipient });
    let (protocol, (exact, limit), to, route) = match data.selector {
        // exactInputSingle, exactOutputSingle
        0x04e45aaf | 0x5023b4df => {
            let (token_in, token_out, fee, to, exact, limit, _) =
                data.read::<(Address, Address, U24, Address, U256, U256, U256)>()?;
            let route = SwapRoute::pool(token_in, token_out, fee);
            (Protocol::UniswapV3, (exact, limit), to, route)
        }
        // exactInput, and exactOutput, whose path runs backwards
        0xb858183f | 0x09b81346 => {
            let ((packed, to, exact, limit),) = data.read::<((Bytes, Address, U256, U256),)>()?;
            let token = |hop: &[u8]| hop.first_chunk::<20>().map(Address::from);
            let mut path = packed
                .chunks(HOP_BYTES)
                .map(token)
                .collect::<Option<Vec<_>>>()?;
            if is_exact_output {
                path.reverse();
            }
            (
                Protocol::UniswapV3,
                (exact, limit),
                to,
                SwapRoute::Path { path },
            )
        }
        // swapExactTokensForTokens, swapTokensForExactTokens
        0x472b43f3 | 0x42712a67 => {
            let (exact, limit, path, to) = data.read::<(U256, U256, Vec<Address>, Address)>()?;
            (
                Protocol::UniswapV2,
                (exact, limit),
                to,
                SwapRoute::Path { path },
            )
        }
        // unwrapWETH9 and sweepToken to a recipient; the same to the sender; refundETH
        0x49404b7c => return payout(Some(data.read::<(U256, Address)>()?.1)),
        0xdf2ab5bb => return payout(Some(data.read::<(Address, U256, Address)>()?.2)),
        0x49616997 | 0xe90a182f => return payout(None),
        0x12210e8a => return Some(CallAction::Refund),
        _ => return Some(CallAction::Unknown),
    };
    let amounts = match is_exact_output {
        true => (limit, exact),
        false => (exact, limit),
    };
    Some(swap(protocol, SwapTerms::new(amounts, to, None, route)))
}

/// The commands that grant or pull through Permit2.
fn universal(data: Data) -> Option<Vec<CallAction>> {
    let (commands, inputs) = data.read::<(Bytes, Vec<Bytes>)>().unwrap_or_default();
    if commands.len() > MOST_CALLS {
        return None;
    }
    let mut steps = Vec::new();
    for (command, input) in commands.iter().zip(&inputs) {
        let input = Data {
            arguments: input,
            ..data
        };
        steps.push(match command & COMMAND_BITS {
            0x02 => tokens::transfers([input.read::<(Address, Address, U256)>()?]),
            0x03 => tokens::batch(input.read::<(PermitBatch,)>()?.0),
            0x0a => tokens::single(input.read::<(PermitSingle,)>()?.0),
            0x0d => tokens::pulls(input.read::<(Vec<Pull>,)>()?.0),
            _ => continue,
        });
    }
    Some(steps)
}

fn swap(protocol: Protocol, terms: SwapTerms) -> CallAction {
    CallAction::Swap {
        protocol,
        terms: Some(terms),
        steps: Vec::new(),
    }
}

fn unverified(steps: Vec<CallAction>) -> CallAction {
    CallAction::Swap {
        protocol: Protocol::Unverified,
        terms: None,
        steps,
    }
}

impl SwapTerms {
    fn new(
        (spent, got): (U256, U256),
        to: Address,
        deadline: Option<U256>,
        route: SwapRoute,
    ) -> Self {
        Self {
            amount_in: Raw(spent),
            amount_out_minimum: Raw(got),
            recipient: to,
            deadline: Raw(deadline.unwrap_or_default()),
            route,
            has_aliases: deadline.is_none(),
        }
    }
}

impl SwapRoute {
    fn pool(token_in: Address, token_out: Address, fee: U24) -> Self {
        Self::Pool {
            token_in,
            token_out,
            fee: fee.to(),
        }
    }
}
