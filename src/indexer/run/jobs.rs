//! The fetch jobs that are running, and the endpoints that they run on.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use super::setup::Setup;
use crate::chain::rpc::in_background;
use crate::chain::{BlockRange, Header, RangeSet};
use crate::indexer::audit::Dispute;
use crate::indexer::endpoint_pool::{Assignment, EndpointPool, JobKind, Lane};
use crate::indexer::fetch::{Fetched, Job};
use crate::indexer::fetch_error::ReadError;
use crate::indexer::prove::ProverMemory;
use crate::indexer::reads::Reads;
use crate::store::transfer::BlockId;
use crate::util::backoff::Backoff;

pub(super) type FinishedJob = (Assignment, Result<Fetched, ReadError>);

pub(super) struct Jobs {
    pub pool: EndpointPool,
    pub memory: Arc<ProverMemory>,
    pub running: JoinSet<FinishedJob>,
    /// One for each running job.
    claims: Vec<Assignment>,
    /// The ranges of the jobs that are still waiting for their logs.
    awaiting_logs: Vec<BlockRange>,
    pub logs_read: (UnboundedSender<BlockRange>, UnboundedReceiver<BlockRange>),
    /// By [`Lane`]. Holds back new jobs while no endpoint serves headers.
    header_backoffs: [Backoff; 2],
}

impl Jobs {
    pub fn new(pool: EndpointPool) -> Self {
        let backoff = || Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
        Self {
            pool,
            memory: Arc::default(),
            running: JoinSet::new(),
            claims: Vec::new(),
            awaiting_logs: Vec::new(),
            logs_read: unbounded_channel(),
            header_backoffs: [backoff(), backoff()],
        }
    }

    pub fn is_empty(&self) -> bool {
        self.claims.is_empty()
    }

    pub fn has_one_in(&self, lane: Lane) -> bool {
        self.claims.iter().any(|claim| claim.lane == lane)
    }

    /// Whether that many log requests are in flight. As many jobs again may be reading headers.
    pub fn fill(&self, requests: usize) -> bool {
        self.awaiting_logs.len() >= requests || self.claims.len() >= 2 * requests
    }

    pub fn ranges(&self) -> impl Iterator<Item = BlockRange> {
        self.claims.iter().map(|claim| claim.range)
    }

    /// Finds an endpoint for every transfer of the newest of `blocks`.
    pub fn assign_whole(&self, blocks: &RangeSet, lane: Lane) -> Option<Assignment> {
        let most_blocks = self.memory.landmarks().blocks_a_request();
        self.assign(
            blocks,
            JobKind {
                lane,
                is_filtered: false,
                most_blocks,
            },
        )
    }

    /// Finds one for their scheme logs. The caller may add addresses.
    pub fn assign_filtered(
        &self,
        blocks: &RangeSet,
        lane: Lane,
        most_blocks: u64,
    ) -> Option<Assignment> {
        let request = JobKind {
            lane,
            is_filtered: true,
            most_blocks,
        };
        Some(Assignment {
            reads: Reads::SchemeLogs,
            ..self.assign(blocks, request)?
        })
    }

    pub fn assign_dispute(&self, dispute: Dispute) -> Option<Assignment> {
        self.pool.assign_dispute(dispute, &self.claims)
    }

    fn assign(&self, blocks: &RangeSet, request: JobKind) -> Option<Assignment> {
        if self.header_backoffs[request.lane as usize].is_waiting() {
            return None;
        }
        self.pool.assign(blocks, request, &self.claims)
    }

    pub fn start(
        &mut self,
        claim: Assignment,
        setup: &Setup,
        head: Header,
        trusted_block: BlockId,
        waits_for_next_log: bool,
    ) {
        let job = Job {
            range: claim.range,
            reader: claim.reader.clone(),
            reads: claim.reads.clone(),
            dispute: claim.dispute,
            head,
            trusted_block,
            waits_for_next_log,
            logs_read: self.logs_read.0.clone(),
            memory: self.memory.clone(),
            rpc: setup.rpc.clone(),
            index: setup.index.clone(),
        };
        self.awaiting_logs.push(claim.range);
        self.claims.push(claim.clone());
        self.running.spawn(async move {
            let outcome = match claim.lane {
                Lane::Head => job.run().await,
                Lane::History => in_background(job.run()).await,
            };
            (claim, outcome)
        });
    }

    pub fn note_logs_read(&mut self, range: BlockRange) {
        self.awaiting_logs.retain(|other| *other != range);
    }

    pub fn note_finished(&mut self, claim: &Assignment) {
        self.note_logs_read(claim.range);
        self.claims.retain(|other| other.range != claim.range);
    }

    pub fn header_backoff(&mut self, lane: Lane) -> &mut Backoff {
        &mut self.header_backoffs[lane as usize]
    }

    pub fn abandon(&mut self) {
        self.running = JoinSet::new();
        self.claims.clear();
        self.awaiting_logs.clear();
    }
}
