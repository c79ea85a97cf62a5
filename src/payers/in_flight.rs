//! Deduplicates concurrent requests: callers with the same key share one computation.

use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};
use tokio::sync::oneshot;

use super::QueryError;
use crate::util::sync::Lock;

type Computation<T> = BoxFuture<'static, Result<T, QueryError>>;

/// Starts a computation. It is called only if none is running for the same key.
pub trait Start<T>: Fn() -> Computation<T> + Send + Sync + 'static {}
impl<T, F: Fn() -> Computation<T> + Send + Sync + 'static> Start<T> for F {}

pub struct InFlight<K, T>(Mutex<HashMap<K, WeakShared<Computation<T>>>>);

impl<K, T> Default for InFlight<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K, T> InFlight<K, T>
where
    K: Clone + Eq + Hash + Send + Sync + 'static,
    T: Clone + Send + Sync + 'static,
{
    /// The computation stops when its last caller leaves.
    pub async fn join(&self, key: K, start: impl Start<T>) -> Result<T, QueryError> {
        loop {
            let (computation, is_own) = self.find_or_start(&key, &start);
            match computation.await {
                // The caller that started it hit its own quota. Retry under this caller's quota.
                Err(error) if !is_own && error.is_about_a_share() => {}
                outcome => return outcome,
            }
        }
    }

    /// As [`Self::join`], but the computation goes on for `grace` after this caller has left, so
    /// that a caller who timed out can come back for the result.
    pub async fn join_with_grace(
        self: &Arc<Self>,
        key: K,
        grace: Duration,
        start: impl Start<T>,
    ) -> Result<T, QueryError> {
        let (this, (mut sender, receiver)) = (self.clone(), oneshot::channel());
        tokio::spawn(async move {
            let deserted = sender.closed().then(|()| tokio::time::sleep(grace));
            let outcome = tokio::select! {
                outcome = this.join(key, start) => outcome,
                () = deserted => return,
            };
            let _ = sender.send(outcome);
        });
        receiver.await.unwrap_or(Err(QueryError::Crashed))
    }

    /// Also returns whether this call started the computation.
    fn find_or_start(&self, key: &K, start: &impl Start<T>) -> (Shared<Computation<T>>, bool) {
        let unfinished = |weak: &WeakShared<_>| weak.upgrade().filter(|it| it.peek().is_none());
        let mut running = self.0.locked();
        if let Some(computation) = running.get(key).and_then(unfinished) {
            return (computation, false);
        }
        if running.len() == running.capacity() {
            running.retain(|_, weak| unfinished(weak).is_some());
        }
        let started = start().shared();
        running.extend(started.downgrade().map(|weak| (key.clone(), weak)));
        (started, true)
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::sync::mpsc::unbounded_channel;
    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn an_abandoned_computation_is_dropped_only_after_the_grace_period() {
        let (moment, long) = (Duration::from_millis(20), Duration::from_secs(30));
        for (grace, wait, is_dropped) in [(long, moment, false), (moment, long, true)] {
            let (alive, mut watcher) = unbounded_channel::<()>();
            let start = move || {
                let alive = alive.clone();
                pending().inspect(move |_| drop(alive)).boxed()
            };
            let in_flight = Arc::new(InFlight::<u8, u8>::default());
            let asking = in_flight.join_with_grace(0, grace, start);
            assert!(timeout(moment, asking).await.is_err());
            assert_eq!(timeout(wait, watcher.recv()).await.is_ok(), is_dropped);
        }
    }
}
