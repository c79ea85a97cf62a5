//! Fetches transactions by hash, for what their logs do not say.

use alloy::primitives::B256;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::chain::rpc::{Call, Rpc};

/// Asks each endpoint for what those before it lack. Their failures here are not held against
/// them, since the indexer needs other methods. `None` stands for a transaction that none has.
pub async fn fetch<T: DeserializeOwned>(
    rpc: Option<&Rpc>,
    hashes: &[B256],
) -> anyhow::Result<Vec<(B256, Option<T>)>> {
    let mut found = Vec::from_iter(hashes.iter().map(|&tx| (tx, None)));
    let (mut failures, mut was_answered) = (Vec::new(), false);
    for endpoint in rpc.map(Rpc::working_endpoints).unwrap_or_default() {
        let lacking = Vec::from_iter(found.iter_mut().filter(|(_, known)| known.is_none()));
        let call = |tx: B256| Call::new("eth_getTransactionByHash", json!([tx]));
        let calls = Vec::from_iter(lacking.iter().map(|(tx, _)| call(*tx)));
        if calls.is_empty() {
            break;
        }
        match endpoint.batch::<Option<T>>(&calls).await {
            Ok(answers) => {
                was_answered = true;
                for ((_, transaction), answer) in lacking.into_iter().zip(answers) {
                    *transaction = answer;
                }
            }
            Err(error) => failures.push(error.to_string()),
        }
    }
    match (was_answered, failures.is_empty()) {
        (true, _) => Ok(found),
        (false, true) => anyhow::bail!("no endpoint for Base is working"),
        (false, false) => anyhow::bail!(failures.join("; ")),
    }
}
