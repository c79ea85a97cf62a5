//! The thread that owns the writer. It takes tasks in order, and tidies the store between them.

use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::chain::BlockRange;
use crate::db::{Disk, Writing};
use crate::store::Chunk;
use crate::store::sales::ChannelLookup;
use crate::store::{Coverage, Interrupt, StoreError, Writer};

/// A backfill's chunks wait for company, since sharing a segment spares them a merge.
const LINGER: Duration = Duration::from_millis(150);
const LINGERING_TRANSFERS: std::ops::Range<usize> = 5_000..120_000;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// It is given the blocks that are about to be pruned, and may read them. It blocks.
pub type BeforePruning = Box<dyn Fn(BlockRange, &Interrupt) + Send>;

pub enum Task {
    Commit(Chunk),
    Forget(BlockRange),
    Prune(BlockRange),
    SetFirstBlock(u64),
    IdentifyChannels(Vec<ChannelLookup>),
    SaveActivity(String),
    /// Changes nothing. Its report shows what other processes have changed.
    Refresh,
    /// Changes nothing, but says that no chunk is on its way to join those before it.
    Flush,
}

pub enum Report {
    /// The oldest `tasks` are done.
    Done {
        tasks: usize,
        coverage: Coverage,
    },
    /// A write failed and is being tried again.
    Stuck(String),
    Failed(StoreError),
}

pub struct WriteQueue {
    tasks: mpsc::Sender<Task>,
    pub reports: UnboundedReceiver<Report>,
    interrupt: Interrupt,
    thread: JoinHandle<()>,
}

impl WriteQueue {
    pub fn start(
        writer: Writer,
        disk: Disk,
        before_pruning: BeforePruning,
    ) -> std::io::Result<Self> {
        let (tasks, inbox) = mpsc::channel();
        let (outbox, reports) = unbounded_channel();
        let interrupt = Interrupt::default();
        let mut worker = Worker {
            writer,
            before_pruning,
            disk,
            outbox,
            interrupt: interrupt.clone(),
        };
        let thread = std::thread::Builder::new().name("index-writer".into());
        let thread = thread.spawn(move || {
            if let Err(error) = worker.run(&inbox) {
                let _ = worker.outbox.send(Report::Failed(error));
            }
        })?;
        Ok(Self {
            tasks,
            reports,
            interrupt,
            thread,
        })
    }

    /// If the thread has ended, `reports` says so.
    pub fn send(&self, task: Task) {
        let _ = self.tasks.send(task);
    }

    /// Waits for the tasks that were sent. `hurry` gives up a merge or a write that is stuck.
    pub async fn finish(self, hurry: bool) {
        if hurry {
            self.interrupt.raise();
        }
        drop(self.tasks);
        let _ = tokio::task::spawn_blocking(|| self.thread.join()).await;
    }
}

struct Worker {
    writer: Writer,
    before_pruning: BeforePruning,
    disk: Disk,
    outbox: UnboundedSender<Report>,
    interrupt: Interrupt,
}

fn gather(first: Task, inbox: &mpsc::Receiver<Task>) -> Vec<Task> {
    let (mut batch, mut next, mut transfers) = (Vec::new(), Some(first), 0);
    let mut last_chunk = Instant::now();
    while let Some(task) = next {
        if let Task::Commit(chunk) = &task {
            transfers += chunk.transfers.len();
            last_chunk = Instant::now();
        }
        let is_last = matches!(task, Task::Flush);
        batch.push(task);
        next = match transfers {
            _ if is_last => None,
            _ if transfers < LINGERING_TRANSFERS.start => inbox.try_recv().ok(),
            _ if transfers >= LINGERING_TRANSFERS.end => None,
            _ => inbox
                .recv_timeout(LINGER.saturating_sub(last_chunk.elapsed()))
                .ok(),
        };
    }
    batch
}

impl Worker {
    fn run(&mut self, inbox: &mpsc::Receiver<Task>) -> Result<(), StoreError> {
        while let Ok(first) = inbox.recv() {
            let batch = gather(first, inbox);
            let tasks = batch.len();
            let changes_spans =
                |task: &Task| matches!(task, Task::Commit(_) | Task::Forget(_) | Task::Prune(_));
            let untidy = batch.iter().any(changes_spans);
            self.apply(batch)?;
            let coverage = self.writer.coverage()?;
            let _ = self.outbox.send(Report::Done { tasks, coverage });
            if untidy {
                self.tidy()?;
            }
        }
        self.writer.list_addresses()
    }

    /// Chunks that are waiting together share one transaction.
    fn apply(&mut self, batch: Vec<Task>) -> Result<(), StoreError> {
        let mut chunks = Vec::new();
        for task in batch {
            match task {
                Task::Commit(chunk) => chunks.push(chunk),
                Task::Forget(range) => {
                    self.commit(&mut chunks)?;
                    self.persist(|writer| writer.forget(range))?;
                }
                Task::Prune(range) => {
                    self.commit(&mut chunks)?;
                    (self.before_pruning)(range, &self.interrupt);
                    self.interrupt.check()?;
                    self.persist(|writer| writer.prune(range))?;
                }
                Task::SetFirstBlock(block) => {
                    self.persist(|writer| writer.set_first_block(block))?
                }
                Task::IdentifyChannels(lookups) => {
                    self.persist(|writer| writer.identify_channels(&lookups))?
                }
                Task::SaveActivity(state) => self.persist(|writer| writer.save_activity(&state))?,
                Task::Refresh | Task::Flush => {}
            }
        }
        self.commit(&mut chunks)
    }

    fn commit(&mut self, chunks: &mut Vec<Chunk>) -> Result<(), StoreError> {
        if !chunks.is_empty() {
            self.persist(|writer| writer.commit(chunks))?;
            chunks.clear();
        }
        Ok(())
    }

    /// Order matters after a reorg, so a failed write is repeated and never skipped.
    fn persist(
        &mut self,
        write: impl Fn(&mut Writer) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut is_saved = false;
        loop {
            match write(&mut self.writer) {
                Err(error) if error.is_passing() => {
                    is_saved = is_saved || self.writer.save_problem(&error.to_string()).is_ok();
                    let _ = self.outbox.send(Report::Stuck(error.to_string()));
                    self.interrupt.check()?;
                    std::thread::sleep(RETRY_PAUSE);
                }
                outcome => return outcome,
            }
        }
    }

    fn tidy(&mut self) -> Result<(), StoreError> {
        while self.disk.has_room_for(Writing::Refetchable).is_ok() {
            match self.writer.tidy(&self.interrupt) {
                Ok(true) => {}
                Ok(false) | Err(StoreError::Interrupted) => break,
                Err(error) if error.is_passing() => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
