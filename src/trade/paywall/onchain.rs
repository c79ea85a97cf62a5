//! What became of an authorization, asked of the chain when the facilitator cannot say.

use alloy::primitives::{Address, B256, Bytes, U256, keccak256};
use alloy::sol;
use serde::Deserialize;
use serde_json::json;

use crate::chain::pinned::{Chains, Outage, Pinned};
use crate::chain::rpc::Call;
use crate::chain::{AUTHORIZATION_TOPIC, TRANSFER_TOPIC};
use crate::x402::payment::{Authorization, Coin};

/// Narrow enough for public providers.
const BLOCKS_PER_SEARCH: u64 = 500;
const MOST_SEARCHES: usize = 8;

sol! {
    function authorizationState(address authorizer, bytes32 nonce) returns (bool used);
}

pub enum Fate {
    /// It moved the money to us, in this transaction.
    Paid(B256),
    /// It can never pay us: it has expired, or its nonce went on something else.
    Void,
    Open,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReceiptLog {
    address: Address,
    topics: Vec<B256>,
    data: Bytes,
    transaction_hash: B256,
}

#[derive(Deserialize)]
struct TransactionReceipt {
    logs: Vec<ReceiptLog>,
}

/// `from_block` was the head before the authorization was first sent for settling.
pub async fn fate(
    chains: &Chains,
    coin: Coin,
    authorization: &Authorization,
    from_block: u64,
) -> Result<Fate, Outage> {
    let chain = chains.pin(coin.chain_id).await?;
    let state = authorizationStateCall {
        authorizer: authorization.from,
        nonce: authorization.nonce,
    };
    let outcomes = chain.read(&[chain.view(coin.address, &state)]).await?;
    let is_used = outcomes
        .first()
        .and_then(|outcome| outcome.decode::<authorizationStateCall>());
    let has_expired = U256::from(chain.block.timestamp) >= authorization.valid_before;
    match is_used.ok_or_else(|| Outage("USDC did not say whether the payment was used".into()))? {
        false if has_expired => return Ok(Fate::Void),
        false => return Ok(Fate::Open),
        true => {}
    }
    // A payer can cancel a nonce or spend it elsewhere, so a used one proves nothing yet.
    let Some(transaction) = use_of(&chain, coin, authorization, from_block).await? else {
        return Ok(Fate::Open);
    };
    let ask_receipt = Call::new("eth_getTransactionReceipt", json!([transaction]));
    let receipt: TransactionReceipt = chain.rpc.call(&ask_receipt).await?;
    let mut pairs = receipt.logs.windows(2);
    Ok(match pairs.any(|logs| pays(logs, coin, authorization)) {
        true => Fate::Paid(transaction),
        false => Fate::Void,
    })
}

/// The transaction that used or cancelled the nonce.
async fn use_of(
    chain: &Pinned<'_>,
    coin: Coin,
    authorization: &Authorization,
    from_block: u64,
) -> Result<Option<B256>, Outage> {
    let head = chain.block.number;
    let cancelled = keccak256("AuthorizationCanceled(address,bytes32)");
    let events = [AUTHORIZATION_TOPIC, cancelled];
    let starts = (from_block..=head).step_by(BLOCKS_PER_SEARCH as usize);
    for first in starts.take(MOST_SEARCHES) {
        let filter = json!({
            "address": coin.address,
            "topics": [events, authorization.from.into_word(), authorization.nonce],
            "fromBlock": U256::from(first),
            "toBlock": U256::from(head.min(first + BLOCKS_PER_SEARCH - 1)),
        });
        let search = Call::new("eth_getLogs", json!([filter]));
        let logs: Vec<ReceiptLog> = chain.rpc.call(&search).await?;
        if let Some(log) = logs.first() {
            return Ok(Some(log.transaction_hash));
        }
    }
    Ok(None)
}

/// USDC logs the use of an authorization, and then its transfer.
fn pays(logs: &[ReceiptLog], coin: Coin, authorization: &Authorization) -> bool {
    let [used, transfer] = logs else {
        return false;
    };
    let (from, to) = (authorization.from.into_word(), authorization.to.into_word());
    logs.iter().all(|log| log.address == coin.address)
        && used.topics == [AUTHORIZATION_TOPIC, from, authorization.nonce]
        && transfer.topics == [TRANSFER_TOPIC, from, to]
        && transfer.data[..] == authorization.value.to_be_bytes::<32>()
}
