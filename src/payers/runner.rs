//! Keeps recent answers. Identical queries share one computation, which stops when its last caller
//! leaves.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};
use serde::Serialize;

use super::watchlist::Interest;
use super::workers::{Lane, Workers};
use super::{Context, Query, QueryError};
use crate::config::Scope;
use crate::util::shares::Holder;
use crate::util::sync::Lock;

pub const LONGEST_KEPT: Duration = Duration::from_millis(2500);
const CACHE_BYTES: usize = 6 << 20;

/// A value, and its JSON as every way in gives it.
#[derive(Debug)]
pub struct Answer<T> {
    pub value: T,
    pub json: Bytes,
}

type Answered<T> = Result<Arc<Answer<T>>, QueryError>;
type Computation<T> = BoxFuture<'static, Answered<T>>;

/// Answers one kind of query.
pub struct Runner<T> {
    workers: Arc<Workers>,
    interest: Interest,
    compute: fn(&Context, &Query) -> Result<T, QueryError>,
    recent: Mutex<Recent<T>>,
}

/// What holds for one generation of the index, and for [`LONGEST_KEPT`] at most: answers state
/// their lag, and another process may change the index.
struct Recent<T> {
    generation: u64,
    running: HashMap<(Query, Lane), WeakShared<Computation<T>>>,
    since: Instant,
    answers: HashMap<Query, Arc<Answer<T>>>,
    bytes: usize,
}

impl<T: Serialize + Send + Sync + 'static> Runner<T> {
    pub fn new(
        workers: Arc<Workers>,
        interest: Interest,
        compute: fn(&Context, &Query) -> Result<T, QueryError>,
    ) -> Arc<Self> {
        let recent = Recent {
            generation: 0,
            running: HashMap::default(),
            since: Instant::now(),
            answers: HashMap::default(),
            bytes: 0,
        };
        Arc::new(Self {
            workers,
            interest,
            compute,
            recent: Mutex::new(recent),
        })
    }

    pub async fn ask(&self, query: Query, lane: Lane, holder: Holder) -> Answered<T> {
        let Some(generation) = self.workers.index.generation() else {
            return self.computation(query, lane, holder).await;
        };

        let mut is_own = false;
        let computation = {
            let mut recent = self.recent.locked();
            recent.move_to(generation);
            if let Some(answer) = recent.answers.get(&query) {
                return Ok(answer.clone());
            }
            recent.join_or_start((query.clone(), lane), || {
                is_own = true;
                self.computation(query.clone(), lane, holder)
            })
        };
        let answer = match computation.await {
            // Another caller's share is no reason to refuse this one.
            Err(error) if !is_own && error.is_about_a_share() => {
                self.computation(query.clone(), lane, holder).await?
            }
            outcome => outcome?,
        };
        self.recent.locked().keep(generation, query, &answer);
        Ok(answer)
    }

    fn computation(&self, query: Query, lane: Lane, holder: Holder) -> Computation<T> {
        let (workers, compute) = (self.workers.clone(), self.compute);
        // A report pins its demand to the block that its summary has just seen.
        let is_full_scope = workers.watchlist.scope == Scope::All;
        let interest = match (query.to_block, lane) {
            _ if is_full_scope && self.interest == Interest::Window => Interest::None,
            (Some(_), Lane::Queries) => Interest::Pinned,
            _ => self.interest,
        };
        let shared = workers.clone();
        let work = move |context: &Context| {
            let (list, question) = (&shared.watchlist, (&query, interest, holder));
            let compute = |context: &Context| compute(context, &query);
            let (value, wait) = list.answer(&shared.index, context, question, compute)?;
            // A check must go on, and its report says what was not read.
            if let Some(wait) = wait.filter(|_| lane == Lane::Queries) {
                return Err(QueryError::WatchlistShareUsed(wait));
            }
            let json = serde_json::to_vec(&value).unwrap_or_default().into();
            Ok(Arc::new(Answer { value, json }))
        };
        async move { workers.run(lane, holder, work).await }.boxed()
    }
}

impl<T: Send + Sync + 'static> Recent<T> {
    fn move_to(&mut self, generation: u64) {
        if generation == self.generation && self.since.elapsed() < LONGEST_KEPT {
            return;
        }
        let same_index = generation == self.generation;
        self.running
            .retain(|_, work| same_index && work.upgrade().is_some());
        self.answers.clear();
        (self.generation, self.since, self.bytes) = (generation, Instant::now(), 0);
    }

    fn join_or_start(
        &mut self,
        key: (Query, Lane),
        start: impl FnOnce() -> Computation<T>,
    ) -> Shared<Computation<T>> {
        if let Some(running) = self.running.get(&key).and_then(WeakShared::upgrade) {
            return running;
        }
        let started = start().shared();
        self.running
            .extend(started.downgrade().map(|weak| (key, weak)));
        started
    }

    fn keep(&mut self, generation: u64, query: Query, answer: &Arc<Answer<T>>) {
        let fits = self.bytes + answer.json.len() <= CACHE_BYTES;
        if fits && generation == self.generation {
            self.bytes += answer.json.len();
            self.answers.insert(query, answer.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    use tokio::time::timeout;

    use super::*;
    use crate::payers::workers::{LONGEST_QUERY, QUICK};
    use crate::store::Index;
    use crate::{chain, config};

    static STARTED: AtomicU32 = AtomicU32::new(0);
    static STOPPED: AtomicU32 = AtomicU32::new(0);

    /// Reads for ever, unless it is interrupted or asks for no rows.
    fn endless(context: &Context, query: &Query) -> Result<u8, QueryError> {
        assert_eq!(query.offset, 0, "a panic that the test asks for");
        if query.limit == 0 {
            return Ok(0);
        }
        STARTED.fetch_add(1, SeqCst);
        let mut flows = context.index.raw_flows(
            &[],
            crate::store::Direction::Sent,
            chain::BlockRange::single(0).into(),
        )?;
        loop {
            flows
                .advance()
                .inspect_err(|_| _ = STOPPED.fetch_add(1, SeqCst))?;
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    #[tokio::test]
    async fn costly_queries_share_work_hold_up_no_cheap_one_and_stop_when_left() {
        let folder = tempfile::tempdir().unwrap();
        let workers = Workers::new(
            Index::open(folder.path()).unwrap(),
            &config::Config::default(),
        );
        let runner = Runner::new(Arc::new(workers), Interest::None, endless);
        let [greedy, other] = [1, 2].map(|last| Holder::Network([192, 0, 2, last].into()));
        let ask = |limit, offset, holder| {
            let (runner, query) = (
                runner.clone(),
                Query {
                    limit,
                    offset,
                    ..Query::about([])
                },
            );
            tokio::spawn(async move { runner.ask(query, Lane::Queries, holder).await })
        };
        let callers = [1, 1, 1, 1, 2, 2].map(|limit| ask(limit, 0, greedy));
        tokio::time::sleep(QUICK * 3).await;
        let third = ask(3, 0, greedy).await.unwrap();
        assert!(matches!(third, Err(QueryError::ShareUsed)));
        assert!(ask(0, 0, other).await.unwrap().is_ok());
        assert!(matches!(
            ask(0, 1, other).await.unwrap(),
            Err(QueryError::Crashed)
        ));
        assert_eq!((STARTED.load(SeqCst), STOPPED.load(SeqCst)), (3, 1));
        callers.iter().for_each(|caller| caller.abort());
        let all_stopped = async {
            while STOPPED.load(SeqCst) < 3 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        assert!(timeout(LONGEST_QUERY / 2, all_stopped).await.is_ok());
    }
}
