//! Finds the parties of channels that were opened before the index starts.
//!
//! A deposit or a claim passes the channel's configuration to the contract, and the channel's id
//! is the hash of that. So whatever in the calldata has that hash is the configuration, however
//! the call was wrapped and whichever endpoint served it.

use std::sync::Arc;

use alloy::primitives::{Address, B256, Bytes};
use alloy::sol_types::{SolStruct, SolValue, eip712_domain};
use foldhash::HashMap;
use serde::Deserialize;

use super::markers::batch::ChannelConfig;
use super::transactions;
use crate::chain::rpc::Rpc;
use crate::chain::{BASE, BASE_USDC};
use crate::store::contracts::Contract;
use crate::store::marker::Terms;
use crate::store::sales::{ChannelIdentity, ChannelLookup, account_of};
use crate::store::{Index, StoreError};

const CHANNELS_A_ROUND: usize = 25;
/// A channel that could not be identified is asked about again after this many seconds.
const RETRY_SECONDS: u64 = 3600;
const CONFIG_BYTES: usize = 7 * 32;

#[derive(Deserialize)]
struct TransactionInput {
    #[serde(default)]
    input: Bytes,
}

/// Asks about the next few unknown channels. Empty if none is due.
pub async fn look_up(rpc: Arc<Rpc>, index: Arc<Index>) -> Result<Vec<ChannelLookup>, StoreError> {
    let now = chrono::Utc::now().timestamp().unsigned_abs();
    let due = index.read_async(move |index| {
        let recently = now.saturating_sub(RETRY_SECONDS)..=now;
        let channels = index.unknown_channels(recently, CHANNELS_A_ROUND)?;
        let contracts = index
            .contracts()
            .those(|kind| kind == Contract::BatchSettlement);
        Ok((channels, Vec::from_iter(contracts)))
    });
    let (channels, contracts) = due.await?;
    let mut identities = HashMap::default();
    // A channel's second transaction is fetched only if its first did not name it.
    for attempt in 0..2 {
        let unknown = channels
            .iter()
            .filter(|channel| !identities.contains_key(&channel.account));
        let mut hashes = Vec::from_iter(
            unknown.filter_map(|channel| channel.transactions.get(attempt).copied()),
        );
        hashes.sort_unstable();
        hashes.dedup();
        if hashes.is_empty() {
            break;
        }
        match transactions::fetch::<TransactionInput>(Some(&rpc), &hashes).await {
            Ok(found) => {
                for transaction in found.into_iter().filter_map(|(_, found)| found) {
                    identities.extend(channels_named_in(&transaction.input, &contracts));
                }
            }
            Err(error) => {
                tracing::warn!("the parties of some older channels cannot be read: {error:#}");
                break;
            }
        }
    }
    let lookups = channels.iter().map(|channel| ChannelLookup {
        account: channel.account,
        identity: identities.get(&channel.account).copied(),
        asked_at: now,
    });
    Ok(lookups.collect())
}

/// Every run of bytes that could be a configuration, by the account that it would be.
fn channels_named_in(calldata: &[u8], contracts: &[Address]) -> Vec<(B256, ChannelIdentity)> {
    let mut named = Vec::new();
    for config in calldata.windows(CONFIG_BYTES).filter_map(config_in) {
        for &contract in contracts {
            let terms = Terms {
                payer: config.payer,
                receiver: config.receiver,
            };
            let identity = match config.token == BASE_USDC {
                true => ChannelIdentity::Usdc { terms, contract },
                false => ChannelIdentity::OtherToken,
            };
            named.push((
                account_of(contract, channel_id(&config, contract)),
                identity,
            ));
        }
    }
    named
}

/// Nearly every offset fails the first test, which costs far less than decoding.
fn config_in(bytes: &[u8]) -> Option<ChannelConfig> {
    let (padding, token) = bytes.get(4 * 32..5 * 32)?.split_at(12);
    let is_zero = |bytes: &[u8]| bytes.iter().all(|byte| *byte == 0);
    if !is_zero(padding) || is_zero(token) {
        return None;
    }
    ChannelConfig::abi_decode_validate(bytes).ok()
}

fn channel_id(config: &ChannelConfig, contract: Address) -> B256 {
    config.eip712_signing_hash(&eip712_domain! {
        name: "x402 Batch Settlement",
        version: "1",
        chain_id: BASE,
        verifying_contract: contract,
    })
}
