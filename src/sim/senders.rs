//! Who sends the simulated chain's transactions.

use alloy::primitives::{Address, B256, address};

use super::chain::wallet;

/// These are among the built-in facilitators, so that simulated payments count as x402.
pub const FACILITATORS: [Address; 4] = [
    address!("0x001ddabba5782ee48842318bd9ff4008647c8d9c"),
    address!("0x179761d9eed0f0d1599330cc94b0926e68ae87f1"),
    address!("0x15e2e2da7539ef1f652aa3c1d6142a535aa3d7ea"),
    address!("0x2bb201f1bb056eb738718bd7a3ad1bef24b883bb"),
];

/// The simulator keeps no table of senders, so a transaction's hash says who sent it.
const NOT_X402: [u8; 4] = *b"swap";

/// The facilitators send 8, 4, 3 and 1 of every 16 transactions.
pub fn sender_of(tx: B256) -> Address {
    match tx[31] % 16 {
        _ if tx.ends_with(&NOT_X402) => wallet("relayer"),
        ..8 => FACILITATORS[0],
        8..12 => FACILITATORS[1],
        12..15 => FACILITATORS[2],
        _ => FACILITATORS[3],
    }
}

/// The hash of a transaction that no facilitator sends, as with a gasless swap.
pub(super) fn sent_by_a_relayer(mut tx: B256) -> B256 {
    tx[28..].copy_from_slice(&NOT_X402);
    tx
}
