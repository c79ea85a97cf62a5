//! JSON-RPC endpoints of one chain, with failover between them.

mod allowance;
mod budget;
mod endpoint;
mod fault;
mod wire;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::de::DeserializeOwned;

pub use allowance::{Allowance, Period};
pub use budget::{in_background, today};
pub use endpoint::{Endpoint, RpcError};
pub use fault::Fault;
pub use wire::Call;

use super::Header;
use crate::config::Endpoints;
use crate::net::OperatorClient;
use crate::util::backoff::Backoff;
use crate::util::sync::Lock;

pub struct Rpc {
    members: Vec<Member>,
}

struct Member {
    endpoint: Arc<Endpoint>,
    /// One for urgent calls and one for background calls, so that background failures never delay
    /// urgent calls.
    health: [Mutex<EndpointHealth>; 2],
}

struct EndpointHealth {
    backoff: Backoff,
    last_error: Option<RpcError>,
}

/// Why each endpoint failed, in order.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.iter().map(RpcError::to_string).collect::<Vec<_>>().join("; "))]
pub struct AllFailed(pub Vec<RpcError>);

impl AllFailed {
    pub fn all(&self, fault: &Fault) -> bool {
        self.0.iter().all(|error| error.fault == *fault)
    }

    /// Whether some endpoint is working, and only lacks the block.
    pub fn are_about_the_block(&self) -> bool {
        let mut faults = self.0.iter().map(|error| &error.fault);
        faults.any(|fault| matches!(fault, Fault::Behind | Fault::Pruned))
    }
}

impl Rpc {
    /// `silence` is how long an endpoint may send nothing before the next is tried.
    pub fn new(
        chain_id: u64,
        urls: &Endpoints,
        client: &OperatorClient,
        silence: Duration,
    ) -> Self {
        let endpoint = |url| Endpoint::new(url, chain_id, client.clone(), silence).into();
        Self::of(urls.0.iter().map(endpoint))
    }

    pub fn of(endpoints: impl IntoIterator<Item = Arc<Endpoint>>) -> Self {
        let members = endpoints.into_iter().map(|endpoint| Member {
            endpoint,
            health: [(); 2].map(|()| {
                Mutex::new(EndpointHealth {
                    backoff: Backoff::new(Duration::from_millis(200), Duration::from_secs(15)),
                    last_error: None,
                })
            }),
        });
        Self {
            members: members.collect(),
        }
    }

    pub fn endpoints(&self) -> impl Iterator<Item = &Arc<Endpoint>> {
        self.members.iter().map(|member| &member.endpoint)
    }

    /// Those that are not backing off, in order.
    pub fn working_endpoints(&self) -> Vec<Arc<Endpoint>> {
        let working = self.members.iter().filter(|m| m.resting().is_none());
        working.map(|member| member.endpoint.clone()).collect()
    }

    /// Asks each endpoint that is not backing off, in order, until one answers.
    /// A revert is an answer: it ends the search, as the last error.
    pub async fn first_answer<T, F>(&self, ask: impl Fn(Arc<Endpoint>) -> F) -> Result<T, AllFailed>
    where
        F: Future<Output = Result<T, RpcError>>,
    {
        let mut errors = Vec::new();
        for member in &self.members {
            if let Some(error) = member.resting() {
                errors.push(error);
                continue;
            }
            match ask(member.endpoint.clone()).await {
                Ok(answer) => {
                    member.health().backoff.succeed();
                    return Ok(answer);
                }
                Err(error) => {
                    let reverted = matches!(error.fault, Fault::Reverted(_));
                    member.note(&error);
                    errors.push(error);
                    if reverted {
                        break;
                    }
                }
            }
        }
        Err(AllFailed(errors))
    }

    pub async fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T, AllFailed> {
        self.first_answer(|endpoint| async move { endpoint.call(call).await })
            .await
    }

    /// The headers of `blocks`, in the same order, all from one endpoint.
    pub async fn headers(&self, blocks: &[u64]) -> Result<Vec<Header>, AllFailed> {
        self.first_answer(|endpoint| async move { endpoint.headers(blocks).await })
            .await
    }
}

impl Member {
    fn health(&self) -> MutexGuard<'_, EndpointHealth> {
        self.health[usize::from(budget::is_background())].locked()
    }

    fn resting(&self) -> Option<RpcError> {
        let health = self.health();
        let error = health.last_error.as_ref();
        error.filter(|_| health.backoff.is_waiting()).cloned()
    }

    fn note(&self, error: &RpcError) {
        if error.retry_after.is_some() {
            for health in &self.health {
                let mut health = health.locked();
                health.backoff.fail(error.retry_after);
                health.last_error.get_or_insert_with(|| error.clone());
            }
        }
        let mut health = self.health();
        // These are about one request: the endpoint itself is working.
        if matches!(
            error.fault,
            Fault::Reverted(_) | Fault::Behind | Fault::Pruned | Fault::OverBudget
        ) {
            return health.backoff.succeed();
        }
        if health
            .last_error
            .as_ref()
            .is_none_or(|last| last.fault != error.fault)
        {
            tracing::warn!(%error, "an RPC endpoint failed");
        }
        health.backoff.fail(error.retry_after);
        health.last_error = Some(error.clone());
    }
}
