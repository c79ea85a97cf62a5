//! Reads who sent some transactions, when somebody asks. Each costs a call, and is then stored.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use alloy::primitives::{Address, B256};
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::{Activity, transactions};
use crate::chain::rpc::{Rpc, in_background, today};
use crate::store::{Index, StoreError};

const CALLS_A_STEP: usize = 50;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(30);

pub struct Senders {
    pub known: HashMap<B256, Address>,
    /// Why some are missing, unless it is that no endpoint has them.
    pub problem: Option<String>,
}

pub struct SenderReader {
    /// `None` if the settings name no endpoint for Base.
    rpc: Option<Arc<Rpc>>,
    index: Arc<Index>,
    calls_per_day: u64,
    /// Held by the one reading that runs.
    last_failure: Arc<Mutex<Option<(Instant, String)>>>,
}

#[derive(Deserialize)]
struct TransactionSender {
    from: Address,
}

impl SenderReader {
    pub fn new(rpc: Option<Arc<Rpc>>, index: Arc<Index>, calls_per_day: u64) -> Arc<Self> {
        Arc::new(Self {
            rpc,
            index,
            calls_per_day,
            last_failure: Arc::default(),
        })
    }

    /// For a one-off command: counts the calls that the indexer has made today against this
    /// process's budgets.
    pub async fn count_the_indexers_calls(&self) -> Result<(), StoreError> {
        let activity = self.index.read_async(Activity::saved_in).await?;
        self.rpc.iter().for_each(|rpc| activity.resume_calls(rpc));
        Ok(())
    }

    /// Waits at most `patience`, then gives the senders that are known. Reading continues in the
    /// background.
    pub async fn senders(
        self: &Arc<Self>,
        wanted: Vec<B256>,
        patience: Duration,
    ) -> Result<Senders, StoreError> {
        let wanted = Arc::<[B256]>::from(wanted);
        let (known, missing) = self.stored(wanted.clone()).await?;
        let problem = None;
        if missing.is_empty() {
            return Ok(Senders { known, problem });
        }
        let reading = timeout(patience, self.clone().in_turn(wanted.clone())).await;
        let problem = reading.unwrap_or(Some("they are being read; ask again shortly".into()));
        let (known, _) = self.stored(wanted).await?;
        Ok(Senders { known, problem })
    }

    /// The senders that are known, and the transactions that are still to be asked for.
    async fn stored(
        &self,
        wanted: Arc<[B256]>,
    ) -> Result<(HashMap<B256, Address>, Vec<B256>), StoreError> {
        let read = self.index.read_async(move |index| {
            let (mut known, mut missing) = (HashMap::new(), Vec::new());
            for &tx in wanted.iter() {
                match index.sender_of(tx, today())? {
                    Some(sender) => known.extend(sender.map(|sender| (tx, sender))),
                    None => missing.push(tx),
                }
            }
            Ok((known, missing))
        });
        read.await
    }

    /// Gives the problem, if there is one.
    async fn in_turn(self: Arc<Self>, wanted: Arc<[B256]>) -> Option<String> {
        let mut failure = self.last_failure.clone().lock_owned().await;
        let reading = tokio::spawn(async move {
            failure.take_if(|(at, _)| at.elapsed() > PAUSE_AFTER_FAILURE);
            if failure.is_none()
                && let Err(problem) = in_background(self.read(wanted)).await
            {
                *failure = Some((Instant::now(), format!("{problem:#}")));
            }
            failure.as_ref().map(|(_, problem)| problem.clone())
        });
        reading
            .await
            .unwrap_or_else(|_| Some("the reading crashed".into()))
    }

    async fn read(&self, wanted: Arc<[B256]>) -> anyhow::Result<()> {
        let (_, missing) = self.stored(wanted).await?;
        let asked = self
            .index
            .read_async(|index| index.senders_asked_on(today()));
        let allowed = self.calls_per_day.saturating_sub(asked.await?) as usize;
        let due = &missing[..missing.len().min(allowed)];
        // The first goes alone, so that an endpoint that lacks the method costs one call.
        let (first, rest) = due.split_at(due.len().min(1));
        for step in first.chunks(1).chain(rest.chunks(CALLS_A_STEP)) {
            let (found, index) = (self.ask(step).await?, self.index.clone());
            tokio::task::spawn_blocking(move || index.save_senders(&found, today())).await??;
        }
        anyhow::ensure!(
            due.len() == missing.len(),
            "the {} calls of volume.calls_per_day are used up, until midnight UTC",
            self.calls_per_day
        );
        Ok(())
    }

    async fn ask(&self, hashes: &[B256]) -> anyhow::Result<Vec<(B256, Option<Address>)>> {
        let found = transactions::fetch::<TransactionSender>(self.rpc.as_deref(), hashes).await?;
        let senders = found
            .into_iter()
            .map(|(tx, found)| (tx, found.map(|found| found.from)));
        Ok(senders.collect())
    }
}
