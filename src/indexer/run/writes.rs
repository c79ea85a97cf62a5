//! The tasks that the writer has been sent, and has not reported as done.

use std::collections::VecDeque;

use crate::indexer::watch::Read;
use crate::indexer::write_queue::{Task, WriteQueue};
use crate::store::Coverage;

/// About 35 MB of transfers: one commit being written, and the next being gathered.
const MOST_WAITING_CHUNKS: usize = 16;

pub(super) struct Writes {
    pub queue: WriteQueue,
    /// As of the writer's last report.
    pub coverage: Coverage,
    /// Why the writer is retrying a write, if it is.
    pub error: Option<String>,
    /// One entry for each task, in order. The entry of a commit says which blocks it stores.
    pending: VecDeque<Option<Read>>,
}

impl Writes {
    pub fn new(queue: WriteQueue, coverage: Coverage) -> Self {
        Self {
            queue,
            coverage,
            error: None,
            pending: VecDeque::new(),
        }
    }

    pub fn send(&mut self, task: Task) {
        self.pending.push_back(match &task {
            Task::Commit(chunk) => Some((chunk.range, chunk.watched.clone())),
            _ => None,
        });
        self.queue.send(task);
    }

    /// Drops the oldest `tasks`, and gives the number of commits among them.
    pub fn note_done(&mut self, tasks: usize, coverage: Coverage) -> usize {
        (self.coverage, self.error) = (coverage, None);
        self.pending.drain(..tasks).flatten().count()
    }

    pub fn commits(&self) -> impl Iterator<Item = &Read> {
        self.pending.iter().flatten()
    }

    pub fn has_commits(&self) -> bool {
        self.commits().next().is_some()
    }

    /// While the writer is stuck, periodic tasks would only pile up.
    pub fn can_write(&self) -> bool {
        self.error.is_none()
    }

    pub fn is_writing(&self) -> bool {
        self.has_commits() && self.can_write()
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn is_behind(&self) -> bool {
        self.commits().count() >= MOST_WAITING_CHUNKS
    }

    pub fn ends_in_a_commit(&self) -> bool {
        self.pending.back().is_some_and(Option::is_some)
    }
}
