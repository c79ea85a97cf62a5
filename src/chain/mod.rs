//! Basic types of the chain: blocks, their times, amounts, and the RPC endpoints that serve them.

mod amount;
pub mod clock;
mod header;
pub mod pinned;
mod range;
pub mod rpc;

use alloy::primitives::{Address, B256, address, b256};

pub use amount::{Units, as_digits};
pub use header::{Header, Quantity};
pub use range::{BlockRange, RangeSet};

pub const BASE: u64 = 8453;
pub const BASE_USDC: Address = address!("0x833589fcd6edb6e08f4c7c32d4f71b54bda02913");

/// `Transfer(address,address,uint256)`
pub const TRANSFER_TOPIC: B256 =
    b256!("0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef");
/// `AuthorizationUsed(address,bytes32)`
pub const AUTHORIZATION_TOPIC: B256 =
    b256!("0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5");

const BURN_ADDRESSES: [Address; 4] = [
    Address::ZERO,
    address!("0x0000000000000000000000000000000000000001"),
    address!("0x000000000000000000000000000000000000dead"),
    address!("0xdead00000000000000000000000000000000dead"),
];

/// Whether nobody has its key, so that money sent there is lost.
pub fn is_burn(address: Address) -> bool {
    BURN_ADDRESSES.contains(&address)
}

/// The wall clock, in Unix seconds.
pub fn now() -> u64 {
    u64::try_from(chrono::Utc::now().timestamp()).unwrap_or(0)
}
