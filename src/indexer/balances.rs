//! How a balance changed over some blocks: by the token's own state, and by transfers.

use alloy::primitives::{Address, B256, U256};
use alloy::sol_types::SolCall;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::chain::rpc::{Call, Endpoint, Rpc};
use crate::chain::{BASE_USDC, BlockRange};
use crate::store::transfer::{Side, Transfer};
use crate::store::{Direction, Snapshot, StoreError};

alloy::sol! {
    function totalSupply();
    function balanceOf(address);
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenBalance {
    /// Mints come from the zero address, and burns go to it.
    Supply,
    Wallet(Address),
}

impl TokenBalance {
    /// The address whose transfers move it, and the sign of those that the address receives.
    fn holder(self) -> (Address, i128) {
        match self {
            Self::Supply => (Address::ZERO, -1),
            Self::Wallet(address) => (address, 1),
        }
    }

    fn call(self, block: u64) -> Call {
        let data = match self {
            Self::Supply => totalSupplyCall.abi_encode(),
            Self::Wallet(address) => balanceOfCall(address).abi_encode(),
        };
        let call = json!({"to": BASE_USDC, "data": alloy::hex::encode_prefixed(data)});
        Call::new("eth_call", json!([call, format!("{block:#x}")]))
    }

    pub fn change_by(self, transfers: &[Transfer]) -> i128 {
        let (holder, sign) = self.holder();
        let moved = |transfer: &Transfer| {
            let way = i128::from(transfer.to == holder) - i128::from(transfer.from == holder);
            sign * way * transfer.units.0.cast_signed()
        };
        transfers.iter().map(moved).sum()
    }

    /// Whether all that it sent and received in `range` was read.
    pub fn is_read(self, index: &Snapshot, range: BlockRange) -> Result<bool, StoreError> {
        let unread = |side| index.unread(self.holder().0, side, range);
        Ok(unread(Side::Sent)?.blocks() + unread(Side::Received)?.blocks() == 0)
    }

    /// `None` unless it [`Self::is_read`].
    pub fn indexed_change(
        self,
        index: &Snapshot,
        range: BlockRange,
    ) -> Result<Option<i128>, StoreError> {
        if !self.is_read(index, range)? {
            return Ok(None);
        }
        let (holder, sign) = self.holder();
        let (wallet, mut change) = (index.wallet_of(holder)?, 0_i128);
        for (way, sign) in [(Direction::Received, sign), (Direction::Sent, -sign)] {
            let mut flows = index.raw_flows(wallet.as_slice(), way, range.into())?;
            while let Some(flow) = flows.advance()? {
                change += sign * flow.totals.units.0.cast_signed();
            }
        }
        Ok(Some(change))
    }
}

impl std::fmt::Display for TokenBalance {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Supply => write!(out, "the supply"),
            Self::Wallet(address) => write!(out, "the balance of {address:#x}"),
        }
    }
}

/// In the order of `accounts`. `None` if the endpoint does not serve the state at both ends.
pub async fn changes_at(
    endpoint: &Endpoint,
    accounts: &[TokenBalance],
    range: BlockRange,
) -> Option<Vec<i128>> {
    let ends = [range.to, range.from.saturating_sub(1)];
    let calls = accounts.iter().flat_map(|a| ends.map(|end| a.call(end)));
    let calls: Vec<Call> = calls.collect();
    // The likeliest to be refused goes first and alone, so that a refusal costs one call. Results
    // are parsed as 32 bytes, so that the empty result of a missing contract is not read as zero.
    let (hardest, others) = calls.split_last()?;
    let last: B256 = endpoint.call(hardest).await.ok()?;
    let mut words: Vec<B256> = endpoint.batch(others).await.ok()?;
    words.push(last);
    let amount = |word: B256| i128::try_from(U256::from_be_bytes(word.0)).ok();
    let change = |pair: &[B256]| Some(amount(pair[0])? - amount(pair[1])?);
    words.chunks_exact(2).map(change).collect()
}

/// From the first endpoint that has the state.
pub async fn changes(rpc: &Rpc, accounts: &[TokenBalance], range: BlockRange) -> Option<Vec<i128>> {
    for endpoint in rpc.working_endpoints() {
        if let Some(changes) = changes_at(&endpoint, accounts, range).await {
            return Some(changes);
        }
    }
    None
}
