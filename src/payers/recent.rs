//! Caches answers for as long as the index stays the same.

use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures_util::FutureExt;

use super::workers::{Lane, Work, Workers};
use super::{Context, InFlight, QueryError};
use crate::util::shares::Holder;
use crate::util::sync::Lock;

/// Entries expire because answers state their lag, and another process may write to the index.
const LONGEST_KEPT: Duration = Duration::from_millis(2500);
const MOST_BYTES: usize = 6 << 20;

/// An answer cache. Identical concurrent requests also share one computation, which stops when its
/// last caller leaves.
pub struct Recent<K, V> {
    workers: Arc<Workers>,
    bytes_of: fn(&V) -> usize,
    running: InFlight<(K, Lane, u64), Arc<V>>,
    kept: Mutex<Kept<K, V>>,
}

/// The answers for one generation of the index.
struct Kept<K, V> {
    generation: u64,
    since: Instant,
    answers: HashMap<K, Arc<V>>,
    bytes: usize,
}

impl<K, V> Recent<K, V>
where
    K: Clone + Eq + Hash + Send + Sync + 'static,
    V: Send + Sync + 'static,
{
    pub fn new(workers: Arc<Workers>, bytes_of: fn(&V) -> usize) -> Self {
        Self {
            workers,
            bytes_of,
            running: InFlight::default(),
            kept: Mutex::new(Kept {
                generation: 0,
                since: Instant::now(),
                answers: HashMap::default(),
                bytes: 0,
            }),
        }
    }

    /// Runs `work` on a worker, unless the answer for `key` is cached or is being computed.
    pub async fn get(
        &self,
        key: K,
        (lane, holder): (Lane, Holder),
        work: impl Work<V>,
    ) -> Result<Arc<V>, QueryError> {
        let generation = self.workers.index.generation();
        if let Some(answer) = generation.and_then(|now| self.kept.locked().get(now, &key)) {
            return Ok(answer);
        }
        let (workers, work) = (self.workers.clone(), Arc::new(work));
        let start = move || {
            let (workers, work) = (workers.clone(), work.clone());
            let work = move |context: &Context| work(context).map(Arc::new);
            async move { workers.run(lane, holder, work).await }.boxed()
        };
        // During a commit the index has no generation, so the answer cannot be cached or shared.
        let Some(generation) = generation else {
            return start().await;
        };
        let question = (key.clone(), lane, generation);
        let answer = self.running.join(question, start).await?;
        let (mut kept, bytes) = (self.kept.locked(), (self.bytes_of)(&answer));
        if kept.generation == generation && kept.bytes + bytes <= MOST_BYTES {
            kept.bytes += bytes;
            kept.answers.insert(key, answer.clone());
        }
        Ok(answer)
    }
}

impl<K: Eq + Hash, V> Kept<K, V> {
    fn get(&mut self, generation: u64, key: &K) -> Option<Arc<V>> {
        if generation != self.generation || self.since.elapsed() >= LONGEST_KEPT {
            self.answers.clear();
            (self.generation, self.since, self.bytes) = (generation, Instant::now(), 0);
        }
        self.answers.get(key).cloned()
    }
}
