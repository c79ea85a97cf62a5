//! The tasks that the writer has been sent, and has not reported as done.

use std::collections::VecDeque;

use crate::indexer::watch::Read;
use crate::indexer::write_queue::{Task, WriteQueue};

/// About 35 MB of transfers: one commit being written, and the next being gathered.
const MOST_WAITING_CHUNKS: usize = 16;

pub(super) struct Writes {
    pub queue: WriteQueue,
    /// One entry for each task, in order. That of a commit says what it stores.
    pending: VecDeque<Option<Read>>,
}

impl Writes {
    pub fn new(queue: WriteQueue) -> Self {
        let pending = VecDeque::new();
        Self { queue, pending }
    }

    pub fn send(&mut self, task: Task) {
        self.pending.push_back(match &task {
            Task::Commit(chunk) => Some((chunk.range, chunk.watched.clone())),
            _ => None,
        });
        self.queue.send(task);
    }

    /// Drops the oldest `tasks`, and gives the number of commits among them.
    pub fn note_done(&mut self, tasks: usize) -> usize {
        self.pending.drain(..tasks).flatten().count()
    }

    pub fn commits(&self) -> impl Iterator<Item = &Read> {
        self.pending.iter().flatten()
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
