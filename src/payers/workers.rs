//! Runs queries off the async threads, a few for each caller at a time.
//!
//! Nothing tells a costly query from a cheap one but running it. So each starts on a quick
//! worker, and moves to one for costly queries if it outlasts [`QUICK`].

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::watchlist::{Interest, Watchlist};
use super::{Context, Query, QueryError};
use crate::chain;
use crate::config;
use crate::store::{Index, Interrupt};
use crate::util::shares::{Holder, Permit, Pool, Resource};
use crate::util::sync::Lock;

pub const QUICK: Duration = Duration::from_millis(100);
const LONGEST_QUEUE_WAIT: Duration = Duration::from_secs(3);
/// Also bounds how long a reader can keep the write-ahead log from starting over.
pub const LONGEST_QUERY: Duration = Duration::from_secs(15);

/// Each lane has workers of its own, so that a burst of queries cannot hold up a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    Queries,
    Checks,
}

pub struct Workers {
    pub index: Arc<Index>,
    pub settings: config::PayersSettings,
    pub watchlist: Watchlist,
    lanes: [Places; 2],
}

struct Places {
    quick: Pool,
    costly: Pool,
}

/// Work on a blocking thread, which is interrupted if this is dropped.
struct Attempt<T> {
    task: JoinHandle<Result<T, QueryError>>,
    /// The thread holds it too, so a place is free only once the work has really ended.
    place: Arc<Mutex<Option<Permit>>>,
    _guard: InterruptOnDrop,
}

impl<T> Attempt<T> {
    /// `None` if it is still running.
    async fn outcome_within(&mut self, time: Duration) -> Option<Result<T, QueryError>> {
        let ended = timeout(time, &mut self.task).await.ok()?;
        Some(ended.unwrap_or(Err(QueryError::Crashed)))
    }

    async fn outcome(mut self) -> Result<T, QueryError> {
        let outcome = self.outcome_within(LONGEST_QUERY).await;
        outcome.unwrap_or(Err(QueryError::TooSlow))
    }
}

#[derive(Default)]
pub struct InterruptOnDrop(pub Interrupt);

impl Drop for InterruptOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}

pub trait Work<T>: Fn(&Context) -> Result<T, QueryError> + Send + Sync + 'static {}
impl<T, F: Fn(&Context) -> Result<T, QueryError> + Send + Sync + 'static> Work<T> for F {}

impl Workers {
    pub fn new(index: Arc<Index>, config: &config::Config) -> Self {
        Self {
            index,
            settings: config.payers.clone(),
            watchlist: Watchlist::of(config),
            lanes: [(); 2].map(|()| Places {
                quick: Pool::new(Resource::Queries, 6, 4),
                costly: Pool::new(Resource::Queries, 3, 2),
            }),
        }
    }

    /// Waits briefly for a worker of `lane`. The work may be interrupted, and then run again.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        lane: Lane,
        holder: Holder,
        work: impl Work<T>,
    ) -> Result<T, QueryError> {
        let Places { quick, costly } = &self.lanes[lane as usize];
        let work = Arc::new(move |context: &Context| {
            if lane == Lane::Checks {
                context.index.mark_urgent();
            }
            work(context)
        });
        let place = quick.take(holder, 1, LONGEST_QUEUE_WAIT).await?;
        let mut attempt = self.start(work.clone(), Some(place));
        if let Some(outcome) = attempt.outcome_within(QUICK).await {
            return outcome;
        }
        if let Ok(place) = costly.try_take(holder, 1) {
            *attempt.place.locked() = Some(place);
            return attempt.outcome().await;
        }
        drop(attempt);
        let place = costly.take(holder, 1, LONGEST_QUEUE_WAIT).await?;
        self.start(work, Some(place)).outcome().await
    }

    /// Blocks.
    pub fn read<T>(
        &self,
        interrupt: &Interrupt,
        work: impl FnOnce(&Context) -> Result<T, QueryError>,
    ) -> Result<T, QueryError> {
        self.index.read(interrupt, |index| {
            index.hide_filtered_blocks(self.watchlist.scope == config::Scope::All);
            work(&Context {
                index,
                settings: &self.settings,
                now: chain::now(),
                needs: Default::default(),
            })
        })
    }

    /// The best answer about `query`'s subjects. If their history is unread, it is read first.
    pub fn answer_about<T>(
        &self,
        context: &Context,
        question: (&Query, Interest, Holder),
        compute: impl Fn(&Context) -> Result<T, QueryError>,
    ) -> Result<T, QueryError> {
        Ok(self
            .watchlist
            .answer(&self.index, context, question, compute)?
            .0)
    }

    /// For work that is known to be slight.
    pub async fn run_now<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl Work<T>,
    ) -> Result<T, QueryError> {
        self.start(Arc::new(work), None).outcome().await
    }

    fn start<T: Send + 'static>(
        self: &Arc<Self>,
        work: Arc<impl Work<T>>,
        place: Option<Permit>,
    ) -> Attempt<T> {
        let (guard, place) = (InterruptOnDrop::default(), Arc::new(Mutex::new(place)));
        let (workers, interrupt, held) = (self.clone(), guard.0.clone(), place.clone());
        let task = tokio::task::spawn_blocking(move || {
            let _held = held;
            workers.read(&interrupt, &*work)
        });
        Attempt {
            task,
            place,
            _guard: guard,
        }
    }
}
